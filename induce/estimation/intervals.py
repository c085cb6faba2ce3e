"""The table of a maximum-likelihood fit: each estimate's standard error, interval and status."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool

from induce.estimation.covariance import Block, PerParameter, covariances_of, is_held
from induce.estimation.profile import SCREENED, interval_ends
from induce.estimation.search.maximum import Estimates, improved
from induce.estimation.search.optimiser import (
    NEAR_MINIMUM,
    Evaluation,
    Flags,
    Matrices,
    Objective,
    Points,
)
from induce.estimation.search.problems import Problems
from induce.estimation.search.race import with_people_refitted
from induce.execution.episodes import Indices
from induce.progress import stage
from induce.settings import Parameter

MOST_RESTARTS = 3
_ROUGHLY = 0.05
"""In nats: the tolerance of refitting all the groups' own parameters."""
MOST_WIDENING = 3
"""An interval that the profile widens by more than this factor lies on a ridge."""
_MOST_OF_A_SCALE = 0.6
"""An interval that spans more of a scale than this, or than the typical range, says little."""


class Description(NamedTuple):
    """A fit's estimates with their uncertainty."""

    found: Estimates
    """The fit that is described, which may be better than the one that was given."""
    table: pd.DataFrame
    """A row for each parameter in each group. The column `group` is −1 for a shared one."""
    method: str
    covariance: Matrices
    """That of the shared parameters' positions, with any individual ones held still."""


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
    """Describe a single fit. `only` chooses the groups to describe.

    The search for intervals ranges widely, and may come upon a better fit than the estimate. The
    fit then goes on from there, and is described again.
    """
    groups = np.arange(found.likelihood.groups)
    with stage("Finding intervals"):
        description, best = _described(found, np.isin(groups, groups if only is None else only))
        for _ in range(MOST_RESTARTS):
            if np.array_equal(best, description.found.points[0]):
                break
            found, has_gained = improved(description.found, best)
            if not has_gained.any():
                break
            again, best = _described(found, has_gained)
            description = again._replace(table=_updated(description.table, again.table))
    return description


def _described(found: Estimates, wanted: Flags) -> tuple[Description, Points]:
    """The description of the `wanted` groups, and the best point that was met for every group."""
    candidate, known = found.likelihood.candidate, covariances_of(found)
    split, best, parts = len(candidate.shared), found.points[0].copy(), []
    if candidate.individual:
        rows, best[:, split:] = _rows(found, known.individual, wanted, False)
        parts.append(rows)
    if candidate.shared:
        rows, best[:, :split] = _rows(found, known.shared, np.array([True]), True)
        parts.insert(0, rows.assign(group=-1))
    table = pd.concat(parts, ignore_index=True)
    return Description(found, table, known.method, known.given_people), best


def _updated(table: pd.DataFrame, newer: pd.DataFrame) -> pd.DataFrame:
    """The table in its own order, with the newer version of each row that has one."""
    keys = ["parameter", "group"]
    latest = pd.concat([table, newer]).drop_duplicates(keys, keep="last")
    return table[keys].merge(latest, how="left")[table.columns]


def _rows(
    found: Estimates, block: Block, wanted: Flags, is_shared: bool
) -> tuple[pd.DataFrame, PerParameter]:
    """A row for each of a block's parameters in each `wanted` problem, and the best points met."""
    likelihood, candidate = found.likelihood, found.likelihood.candidate
    names = candidate.shared if is_shared else candidate.individual
    problems = Problems.of(likelihood, likelihood.every_unit, by_group=True)._replace(
        precision=found.enough
    )
    is_mixed = is_shared and candidate.individual
    objective = _profiled(found, problems) if is_mixed else _objective(found, problems, is_shared)
    intervals, best = _intervals(
        block,
        objective,
        screening=_objective(found, problems.sampled(*SCREENED), is_shared),
        is_learners=np.isin(names, list(candidate.respondent.model.parameters)),
        wanted=wanted,
    )
    parts = []
    for place, name in enumerate(names):
        its_intervals = Intervals(*(each[:, place] for each in intervals))
        rows = parameter_rows(candidate.respondent.parameters[name], block.converged, its_intervals)
        parts.append(rows.assign(parameter=name, group=np.arange(len(rows)))[wanted])
    return pd.concat(parts), best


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


def _profiled(found: Estimates, problems: Problems) -> Objective:
    """The loss over the shared parameters, with each group's own refitted at every point."""
    groups, shared = found.likelihood.groups, slice(len(found.likelihood.candidate.shared))

    def objective(points: Points, _: Indices) -> Evaluation:
        problem = np.tile(np.arange(groups), len(points))
        starts = found.points[0, problem, None]
        starts[:, 0, shared] = points.repeat(groups, axis=0)
        refitted = with_people_refitted(problems, starts, problem, _ROUGHLY, NEAR_MINIMUM)
        loss, gradient, information = refitted[0]
        return Evaluation(loss, gradient[:, shared], information[:, shared, shared])

    return objective


def _intervals(
    block: Block,
    objective: Objective,
    screening: Objective,
    is_learners: Bool[np.ndarray, " k"],
    wanted: Flags,
) -> tuple[Intervals, PerParameter]:
    """Start from the curvature's intervals, and widen those that the profile shows too short."""
    position, variance = block.position, np.linalg.diagonal(block.covariance)
    held = is_held(position)
    reach = reach_of(position, block.gradient, variance, block.quantile)
    # Where clustering inflates a variance, the likelihood must fall further at the interval's end.
    inflation = np.maximum(variance / np.linalg.diagonal(block.by_curvature), 1)
    low, high, is_short, best = interval_ends(
        objective,
        screening,
        position,
        block.by_curvature,
        reach,
        drop=block.quantile**2 / 2 * inflation,
        # The covariance leaves out what happens when a parameter comes off its bound.
        is_irregular=np.any(block.is_flat | held, axis=1),
        is_learners=is_learners,
        wanted=np.tile((wanted & block.converged)[:, None], 2 * position.shape[1]),
    )
    is_ridge = block.is_flat | (high - low > 2 * MOST_WIDENING * reach)
    sd = np.where(held, np.nan, np.sqrt(variance))
    return Intervals(position, sd, low, high, is_ridge, is_short), best


def reach_of(
    position: PerParameter,
    gradient: PerParameter,
    variance: PerParameter,
    quantile: float | np.ndarray,
) -> PerParameter:
    """How far an interval extends on each side, by the curvature."""
    # On a bound the likelihood also falls along its gradient, which shortens the interval.
    lead = np.abs(gradient) * variance * is_held(position)
    return np.sqrt(lead**2 + quantile**2 * variance) - lead


def parameter_rows(scale: Parameter, converged: Flags, intervals: Intervals) -> pd.DataFrame:
    """One parameter's rows, in its own units. A row's status is the first trouble that it has."""
    position, sd, low, high, is_ridge, is_short = intervals
    positions = np.array([low, high, position])
    values = scale._value(positions).clip(scale.lower, scale.upper)
    # A logarithmic scale would miss its own bounds by rounding.
    lower, upper, estimate = np.select(
        [positions <= 0, positions >= 1], [scale.lower, scale.upper], values
    )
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
