"""Draws of the parameters of the people in a table, from a fit's uncertainty."""

from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from induce.estimation.formulas.fitted import Fitted
from induce.execution.episodes import distinct, tagged
from induce.io.table import Codes
from induce.io.text import places_among
from induce.messages import log
from induce.settings import Parameter
from induce.simulation.replicates import Values
from induce.verbs.observed import ObservedTable
from induce.verbs.saved.reuse import Reuse, note_strangers


def parameter_draws(
    reuse: Reuse, data: ObservedTable, count: int, seed: int
) -> tuple[Codes, Values]:
    """Each response's group, and each fitted parameter's draws in each group.

    A posterior gives evenly spaced draws of its own. Any other fit gives them from its curvature.
    """
    fitted, rng = reuse.fitted, np.random.default_rng(seed)
    covariates = data.covariates(() if fitted is None else fitted.regression.columns)
    first, group = _groups(reuse, data, covariates)
    # Someone with no name is not the fit's participant 1.
    names = data.participant_names() if data.table.has_labels("participant") else [""]
    person = data.participant[first]
    if (draws := _evenly_spaced(reuse.fit.posterior, count)) is None:
        _note_unrelated_errors(reuse)

    values = {}
    if fitted is not None:
        coefficients, deviations = _coefficients(fitted, draws, names, count, rng)
        matrices = fitted.regression.matrices(covariates.iloc[first])
        levels = matrices.levels(coefficients[:, None], deviations[:, person])
        values = fitted.regression.values(levels)
    stand_ins = _stand_ins(reuse, names, count, rng)
    for name, scale in reuse.respondent.parameters.items():
        rows = reuse.fit.parameters[reuse.fit.parameters["parameter"] == name]
        if name in values or name in reuse.settings or rows.empty:
            continue
        drawn = _drawn(reuse, rows, scale, None if draws is None else draws[name], count, rng)
        places = np.zeros((1, len(person)), int)
        if name in reuse.people:
            row_of_each = pd.Index(rows["participant"]).get_indexer(reuse.people.index)
            places = row_of_each[stand_ins[:, person]]
        values[name] = np.take_along_axis(drawn, places, axis=1)
    return group, {name: each for name, each in values.items() if name not in reuse.settings}


def _note_unrelated_errors(reuse: Reuse) -> None:
    """Warn where a saved fit does not hold how its estimates' errors offset each other."""
    fit, fitted = reuse.fit, reuse.fitted
    if fitted is None:
        is_drawn = (fit.parameters["participant"] == "") | (fit.method == "nuts")
        is_lacking = is_drawn.sum() > 1
    else:
        is_lacking = bool(fitted.regression.random) and fitted.deviation_slopes is None
    if is_lacking:
        cure = "Use its .nc file." if fit.method == "nuts" else "Fit the model again."
        log.warning(
            "This fit does not hold how its estimates' errors offset each other, so the bands may "
            f"be far too wide, and a misfit may pass. {cure}"
        )


def _groups(reuse: Reuse, data: ObservedTable, covariates: pd.DataFrame) -> tuple[Codes, Codes]:
    """The first response of each set that has the same parameters, and each response's set."""
    has_random_terms = reuse.fitted is not None and bool(reuse.fitted.regression.random)
    people_differ = has_random_terms or not reuse.people.empty
    conditions = (pd.factorize(column)[0] for _, column in covariates.items())
    return distinct(tagged(data.participant * people_differ, *conditions))


def _evenly_spaced(posterior: Any, count: int) -> Any:
    """That many of a posterior's draws, along a first axis; or None if there is no posterior."""
    if posterior is None:
        return None
    draws = posterior["posterior"].to_dataset().stack(sample=("chain", "draw"))
    kept = np.arange(count) * draws.sizes["sample"] // count
    return draws.isel(sample=kept).transpose("sample", ...)


def _stand_ins(
    reuse: Reuse, names: list[str], count: int, rng: np.random.Generator
) -> Int[np.ndarray, "draws people"]:
    """Each person's place among the fitted ones. A stranger takes a random one in each draw."""
    places = places_among(names, reuse.people.index)
    if reuse.people.empty or places.min() >= 0:
        return np.tile(places, (count, 1))
    note_strangers(names, places, "simulated as random ones of its people")
    return np.where(places < 0, rng.integers(len(reuse.people), size=(count, len(names))), places)


def _drawn(
    reuse: Reuse,
    rows: pd.DataFrame,
    scale: Parameter,
    draws: Any,
    count: int,
    rng: np.random.Generator,
) -> Float[np.ndarray, "draws rows"]:
    """Draws for each of a parameter's rows in the fit."""
    if draws is not None:
        return draws.to_numpy().reshape(count, -1).clip(scale.lower, scale.upper)
    # People's own maxima already differ by their errors, so more would spread them too far.
    is_own_maximum = (rows["participant"] != "") & (reuse.fit.method != "nuts")
    is_varied = (rows["status"] == "ok") & ~is_own_maximum
    position = scale._position(rows["estimate"].to_numpy())
    sd = rows["se"].where(is_varied, 0) / scale._stretch(position)
    drawn = scale._value(rng.normal(position, sd, (count, len(sd))).clip(0, 1))
    return drawn.clip(scale.lower, scale.upper)


def _coefficients(
    fitted: Fitted, draws: Any, names: list[str], count: int, rng: np.random.Generator
) -> tuple[Float[np.ndarray, "draws size"], Float[np.ndarray, "draws people deviations"]]:
    """Draws of the coefficients and of people's deviations. Strangers come from the population."""
    regression, places = fitted.regression, places_among(names, fitted.participants)
    errors = _normal(fitted.covariance, count, rng)
    coefficients = fitted.coefficients + errors
    deviations = fitted.deviations + _normal(fitted.deviation_covariance, count, rng)
    if (slopes := fitted.deviation_slopes) is not None:
        deviations += np.einsum("paf,df->dpa", slopes, errors[:, : len(regression.fixed)])
    if draws is not None:
        for place, name in enumerate(regression.plain):
            coefficients[:, place] = regression.scales[name]._position(draws[name].to_numpy())
        for name in regression.terms:
            coefficients[:, regression.places(name)] = draws[name].to_numpy()
            if random := regression.random_places(name):
                deviations[..., random] = draws[f"{name}_deviation"].to_numpy()
    standard = rng.normal(size=(count, len(names), len(regression.random)))
    everyone = standard @ regression.factor(coefficients).mT
    everyone[:, places >= 0] = deviations[:, places[places >= 0]]
    return coefficients, everyone


def _normal(covariance: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draws around zero. The covariance may be singular, and its sds of any sizes."""
    sds = np.sqrt(np.linalg.diagonal(covariance).clip(0))
    units = np.where(sds > 0, sds, 1)
    values, axes = np.linalg.eigh(covariance / units[..., None] / units[..., None, :])
    # Computers differ in their choice of axes. The symmetric root is the same for every choice.
    root = axes * np.sqrt(values.clip(0))[..., None, :] @ axes.mT
    return sds * np.einsum("...ab,d...b->d...a", root, rng.normal(size=(count, *values.shape)))
