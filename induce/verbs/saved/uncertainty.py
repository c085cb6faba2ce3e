"""Draws of the parameters of the people in a table, from a fit's uncertainty."""

from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from induce.estimation.formulas.fitted import Fitted
from induce.execution.episodes import distinct, tagged
from induce.io.table import Codes
from induce.simulation.replicates import Values
from induce.verbs.observed import ObservedTable
from induce.verbs.saved.fit import with_terms
from induce.verbs.saved.reuse import Reuse, note_strangers


def parameter_draws(
    reuse: Reuse, data: ObservedTable, count: int, seed: int
) -> tuple[Codes, Values]:
    """Each response's group, and each fitted parameter's draws in each group.

    A posterior gives evenly spaced draws of its own. Any other fit gives them from its curvature.
    """
    fit, fitted, rng = reuse.fit, reuse.fitted, np.random.default_rng(seed)
    covariates = data.covariates(() if fitted is None else fitted.regression.columns)
    is_personal = not reuse.people.empty or (fitted is not None and bool(fitted.regression.random))
    conditions = (pd.factorize(column)[0] for _, column in covariates.items())
    first, group = distinct(tagged(data.participant * is_personal, *conditions))
    names, person, draws = data.participant_names(), data.participant[first], None
    if fit.posterior is not None:
        draws = fit.posterior["posterior"].to_dataset().stack(sample=("chain", "draw"))
        draws = draws.isel(sample=np.arange(count) * draws.sizes["sample"] // count).transpose(
            "sample", ...
        )

    values = {}
    if fitted is not None:
        coefficients, deviations = _coefficients(fitted, draws, names, count, rng)
        matrices = fitted.regression.matrices(covariates.iloc[first])
        values = fitted.regression.values(
            matrices.levels(coefficients[:, None], deviations[:, person])
        )
    note_strangers(0 if reuse.people.empty else int(np.sum(~np.isin(names, reuse.people.index))))
    rows = with_terms(fit.parameters)
    for name, scale in reuse.respondent.parameters.items():
        its_rows = rows[rows["parameter"] == name].set_index("participant")
        if name in values or its_rows.empty:
            continue
        if draws is not None:
            drawn = draws[name].to_numpy().reshape(count, -1)
        else:
            position = scale._position(its_rows["estimate"].to_numpy())
            sd = its_rows["se"].where(its_rows["status"] == "ok", 0) / scale._stretch(position)
            drawn = scale._value(rng.normal(position, sd, (count, len(sd))).clip(0, 1))
        drawn = np.column_stack([drawn, np.median(drawn, axis=1)]).clip(scale.lower, scale.upper)
        values[name] = drawn[:, its_rows.index.get_indexer(pd.Index(names))[person]]
    return group, {name: each for name, each in values.items() if name not in reuse.settings}


def _coefficients(
    fitted: Fitted, draws: Any, names: list[str], count: int, rng: np.random.Generator
) -> tuple[Float[np.ndarray, "draws size"], Float[np.ndarray, "draws people deviations"]]:
    """Someone who is not in the fit is drawn from its population."""
    regression, places = fitted.regression, fitted.places_of(names)
    coefficients = fitted.coefficients + _normal(fitted.covariance, count, rng)
    deviations = fitted.deviations + _normal(fitted.deviation_covariance, count, rng)
    if draws is not None:
        for place, name in enumerate(regression.plain):
            coefficients[:, place] = regression.scales[name]._position(draws[name].to_numpy())
        for name in regression.terms:
            coefficients[:, regression.places(name)] = draws[name].to_numpy()
            if random := regression.random_places(name):
                deviations[..., random] = draws[f"{name}_deviation"].to_numpy()
    u = rng.normal(size=(count, len(names), len(regression.random)))
    everyone = u @ regression.factor(coefficients).mT
    everyone[:, places >= 0] = deviations[:, places[places >= 0]]
    return coefficients, everyone


def _normal(covariance: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draws around zero. The covariance may be singular."""
    values, axes = np.linalg.eigh(covariance)
    lengths = np.sqrt(values.clip(0)) * rng.normal(size=(count, *values.shape))
    return np.einsum("...ab,d...b->d...a", axes, lengths)
