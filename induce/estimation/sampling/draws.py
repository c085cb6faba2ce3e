"""NUTS's draws as a DataTree in ArviZ's layout, and as a table."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Float
from numpyro.diagnostics import effective_sample_size, split_gelman_rubin
from scipy.special import expit, ndtri
from scipy.stats import rankdata

from induce.estimation.likelihood import Likelihood
from induce.estimation.sampling.nuts import Draws
from induce.settings import Parameter

MOST_R_HAT, LEAST_ESS = 1.05, 100
_SAMPLES = ("chain", "draw")
_VAGUE = 0.5**0.5
"""A likelihood as wide as the typical range leaves a posterior of this share of that width."""


def variables_of(draws: Draws, likelihood: Likelihood, participants: list[str]) -> xr.Dataset:
    """Each parameter's draws, in its own units."""
    candidate = likelihood.candidate
    scales, posterior = candidate.respondent.parameters, {}
    for place, name in enumerate(candidate.free):
        centre = np.asarray(scales[name]._value(expit(draws.centres[..., place])))
        if name in candidate.shared:
            posterior[name] = _SAMPLES, centre
            continue
        place -= len(candidate.shared)
        values = np.asarray(scales[name]._value(expit(draws.individual[..., place])))
        posterior[f"{name}_median"] = _SAMPLES, centre
        posterior[f"{name}_spread"] = _SAMPLES, draws.spreads[..., place]
        posterior[name] = (*_SAMPLES, "participant"), values  # type: ignore[assignment]
    return xr.Dataset(posterior, {"participant": participants} if candidate.individual else {})


def as_tree(
    posterior: xr.Dataset,
    log_likelihood: Float[np.ndarray, "chains draws units"],
    statistics: dict[str, np.ndarray],
    likelihood: Likelihood,
    row_labels: pd.Index,
) -> xr.DataTree:
    """The groups that ArviZ expects, with each observation labelled by its row of the table."""
    samples = dict(zip(_SAMPLES, map(np.arange, log_likelihood.shape[:2]), strict=True))
    unit = "episode" if likelihood.candidate.respondent.response.joint else "observation"
    rows = {"row": ("observation", names := _row_names(row_labels))}
    units = samples | {"first_row": (unit, names[likelihood.members[:, 0]])}
    groups = {
        "posterior": posterior.assign_coords(samples),
        "sample_stats": xr.Dataset({k: (_SAMPLES, v) for k, v in statistics.items()}, samples),
        "log_likelihood": xr.Dataset({"response": ((*_SAMPLES, unit), log_likelihood)}, units),
        "observed_data": xr.Dataset({"response": ("observation", likelihood.data.observed)}, rows),
    }
    return xr.DataTree.from_dict(groups)


def _row_names(index: pd.Index) -> np.ndarray:
    """Among several files, a row is named by its file and its number."""
    return np.array([":".join(map(str, it)) if isinstance(it, tuple) else str(it) for it in index])


def summarise(posterior: xr.Dataset, scales: Mapping[str, Parameter]) -> pd.DataFrame:
    """A row for each parameter. The column `group` is −1 for what all share."""
    parts = []
    for name, variable in posterior.data_vars.items():
        rows = summary_of(variable.to_numpy().reshape(*variable.shape[:2], -1))
        if scale := scales.get(str(name)) or scales.get(str(name).removesuffix("_median")):
            rows = marking_vague(rows, scale)
        parts.append(
            rows.assign(parameter=str(name), group=rows.index if variable.ndim == 3 else -1)
        )
    table = pd.concat(parts, ignore_index=True)
    return table.sort_values("group", key=lambda group: group >= 0, kind="stable")


def summary_of(values: Float[np.ndarray, "chains draws quantities"]) -> pd.DataFrame:
    """Medians and central 95% intervals."""
    pooled = np.concatenate(values)
    lower, estimate, upper = np.quantile(pooled, [0.025, 0.5, 0.975], axis=0)
    r_hat = ess = np.zeros(0)
    if values.size:
        # Chains can agree on the centre and not on the spread (Vehtari et al., 2021).
        scores, distances = _normal_scores(values), _normal_scores(np.abs(values - estimate))
        with np.errstate(invalid="ignore", divide="ignore"):
            r_hat = np.fmax(split_gelman_rubin(scores), split_gelman_rubin(distances))
            ess = effective_sample_size(scores)
    columns = {
        "estimate": estimate,
        "se": pooled.std(axis=0),
        "lower": lower,
        "upper": upper,
        "status": np.where((r_hat < MOST_R_HAT) & (ess >= LEAST_ESS), "ok", "not_converged"),
        "r_hat": r_hat,
        "ess": ess,
    }
    return pd.DataFrame(columns)


def marking_vague(rows: pd.DataFrame, scale: Parameter) -> pd.DataFrame:
    """One parameter's rows, `unidentified` where the data hardly narrow its usual prior."""
    ends = rows[["lower", "upper"]].to_numpy()
    # The logit stretches a narrow interval beside a bound, so the plain width must be large too.
    shares = (
        np.ptp(measure(ends), axis=1) / np.ptp(measure(scale.typical))
        for measure in (scale._position, scale._logit)
    )
    # Under a wide prior of the user's, an interval can be long only because it runs towards zero.
    is_typical = (rows["lower"] < scale.typical[1]) & (scale.typical[0] < rows["upper"])
    is_vague = (np.minimum(*shares) > _VAGUE) & is_typical & (rows["status"] == "ok")
    return rows.assign(status=rows["status"].mask(is_vague, "unidentified"))


def _normal_scores(
    values: Float[np.ndarray, "chains draws quantities"],
) -> Float[np.ndarray, "chains draws quantities"]:
    """Those of the draws' ranks, on which the checks do not depend on a parameter's scale."""
    ranks = rankdata(np.concatenate(values), axis=0)
    return ndtri((ranks - 0.5) / len(ranks)).reshape(values.shape)
