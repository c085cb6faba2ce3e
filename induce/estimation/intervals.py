"""The table of a maximum-likelihood fit: each estimate's standard error, interval and status."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool

from induce.estimation.covariance import Block, PerParameter, covariances_of, is_held
from induce.estimation.profile import interval_ends
from induce.estimation.search.maximum import Estimates
from induce.estimation.search.optimiser import Evaluation, Flags, Matrices, Objective, Points
from induce.estimation.search.problems import Problems
from induce.execution.episodes import Indices
from induce.progress import stage
from induce.settings import Parameter

_MOST_WIDENING = 3
"""An interval that the profile widens by more than this factor lies on a ridge."""
_MOST_OF_A_SCALE = 0.6
"""An interval that spans more of a scale than this, or than the typical range, says little."""
_SCREENED = 8, 128
"""The episodes and responses that pick where an end is tested from. The test is on them all."""


class Description(NamedTuple):
    """A fit's estimates with their uncertainty."""

    table: pd.DataFrame
    """A row for each parameter in each group. The column `group` is −1 for a shared one."""
    method: str
    covariance: Matrices
    """That of the shared parameters' positions."""


class Intervals(NamedTuple):
    """Estimates with their intervals, on the scale of positions. The arrays have one shape."""

    position: np.ndarray
    sd: np.ndarray
    """It is NaN on a bound."""
    low: np.ndarray
    high: np.ndarray
    is_ridge: np.ndarray
    is_short: np.ndarray
    """Whether the interval was still growing when its search stopped."""


def describe(found: Estimates, only: range | None = None) -> Description:
    """Describe the first fit, which counts every unit. `only` chooses the groups to describe."""
    likelihood, known = found.likelihood, covariances_of(found)
    candidate, parts = likelihood.candidate, []
    with stage("Finding intervals"):
        if candidate.shared:
            rows = _rows(found, known.shared, known.quantile, candidate.shared, np.array([True]))
            parts.append(rows.assign(group=-1))
        if candidate.individual:
            groups = np.arange(likelihood.groups)
            wanted = np.isin(groups, groups if only is None else only)
            parts.append(
                _rows(found, known.individual, known.quantile, candidate.individual, wanted)
            )
    table = pd.concat(parts, ignore_index=True)
    return Description(table, known.method, known.shared.covariance[0])


def _rows(
    found: Estimates, block: Block, quantile: float, names: tuple[str, ...], wanted: Flags
) -> pd.DataFrame:
    """A row for each of a block's parameters, in each of its `wanted` problems."""
    likelihood, respondent = found.likelihood, found.likelihood.candidate.respondent
    every_unit = np.ones((1, len(likelihood.group)), bool)
    problems = Problems.of(likelihood, every_unit, by_group=True)._replace(precision=found.enough)
    is_shared = names == likelihood.candidate.shared
    objective = _objective(found, problems, is_shared)
    screening = _objective(found, problems.sampled(*_SCREENED), is_shared)
    is_learners = np.isin(names, list(respondent.model.parameters))
    intervals = _intervals(block, objective, screening, quantile, is_learners, wanted)

    parts = []
    for place, name in enumerate(names):
        its_intervals = Intervals(*(each[:, place] for each in intervals))
        rows = parameter_rows(respondent.parameters[name], block.converged, its_intervals)
        parts.append(rows.assign(parameter=name, group=np.arange(len(rows)))[wanted])
    return pd.concat(parts)


def _objective(found: Estimates, problems: Problems, is_shared: bool) -> Objective:
    """The loss over the shared parameters or the individual ones, with the others held still."""
    likelihood, split = found.likelihood, len(found.likelihood.candidate.shared)
    moved = slice(split) if is_shared else slice(split, None)

    def objective(points: Points, problem: Indices) -> Evaluation:
        # A shared point is tried in every group, and an individual one in its own alone.
        everyone = np.tile(np.arange(likelihood.groups), (len(points), 1))
        groups = everyone if is_shared else problem[:, None]
        whole = found.points[0, groups]
        whole[..., moved] = points[:, None]
        loss, gradient, information = (
            each.reshape(*groups.shape, *each.shape[1:]).sum(axis=1)
            for each in problems(whole.reshape(groups.size, -1), groups.ravel())
        )
        return Evaluation(loss, gradient[:, moved], information[:, moved, moved])

    return objective


def _intervals(
    block: Block,
    objective: Objective,
    screening: Objective,
    quantile: float,
    is_learners: Bool[np.ndarray, " k"],
    wanted: Flags,
) -> Intervals:
    """Start from the curvature's intervals, and widen those that the profile shows too short."""
    position, variance = block.position, np.linalg.diagonal(block.covariance)
    held = is_held(position)
    reach = reach_of(position, block.gradient, variance, quantile)
    # Where clustering inflates a variance, the likelihood must fall further at the interval's end.
    inflation = np.maximum(variance / np.linalg.diagonal(block.by_curvature), 1)
    low, high, is_short = interval_ends(
        objective,
        screening,
        position,
        block.by_curvature,
        reach,
        drop=quantile**2 / 2 * inflation,
        # The covariance leaves out what happens when a parameter comes off its bound.
        is_irregular=np.any(block.is_flat | held, axis=1),
        is_learners=is_learners,
        wanted=wanted & block.converged,
    )
    is_ridge = block.is_flat | (high - low > 2 * _MOST_WIDENING * reach)
    sd = np.where(held, np.nan, np.sqrt(variance))
    return Intervals(position, sd, low, high, is_ridge, is_short)


def reach_of(
    position: PerParameter, gradient: PerParameter, variance: PerParameter, quantile: float
) -> PerParameter:
    """How far an interval extends on each side, by the curvature."""
    # On a bound the likelihood also falls along its gradient, which shortens the interval.
    lead = np.abs(gradient) * variance * is_held(position)
    return np.sqrt(lead**2 + quantile**2 * variance) - lead


def parameter_rows(scale: Parameter, converged: Flags, intervals: Intervals) -> pd.DataFrame:
    """One parameter's rows, in its own units. A row's status is the first trouble that it has."""
    position, sd, low, high, is_ridge, is_short = intervals
    values = scale._value(np.array([low, high, position]))
    lower, upper, estimate = values.clip(scale.lower, scale.upper)
    is_vague = high - low > min(np.ptp(scale._position(scale.typical)), _MOST_OF_A_SCALE)
    troubles = {
        "not_converged": ~converged,
        "interval_short": is_short,
        "at_bound": np.isnan(sd),
        "unidentified": is_vague | is_ridge,
    }
    return pd.DataFrame(
        {
            "estimate": estimate,
            "se": sd * scale._stretch(position),
            "lower": lower,
            "upper": upper,
            "status": np.select([*troubles.values()], [*troubles], "ok"),
        }
    )
