"""Which version of the model, from coarse to finest, each episode needs at an optimum."""

import numpy as np

from induce.estimation.learning import HALFWAY, Precision
from induce.estimation.likelihood import Likelihood, Scores, totals
from induce.estimation.search.optimiser import Flags, Minima, Points
from induce.estimation.search.problems import Problems
from induce.execution.episodes import Indices
from induce.model import Status

_MEAN_TOLERANCE, _DENSITY_TOLERANCE = 0.002, 0.05


def checked_scores(
    likelihood: Likelihood, points: Points, precision: Precision
) -> tuple[Scores, Precision]:
    """The scores; and a finer precision in any imprecise episode whose answers it would change."""
    learning, scores = likelihood.learning, likelihood.at(points, precision)
    finer, episode = learning.finer(precision), learning.episode[likelihood.rows]
    can_improve = np.any(finer[episode] > precision[episode], axis=1)
    fit, unit = np.nonzero((scores.status == Status.IMPRECISE) & can_improve)
    if not len(unit):
        return scores, precision
    point = fit * likelihood.groups + likelihood.group[unit]
    flat = points.reshape(len(points) * likelihood.groups, -1)
    check = likelihood.scores(flat, point, unit, finer)
    agree = np.abs(check.expected - scores.expected[fit, unit]).max(axis=1) <= _MEAN_TOLERANCE
    if likelihood.candidate.respondent.response.draws:
        agree &= (
            np.abs(check.log_likelihood - scores.log_likelihood[fit, unit]) <= _DENSITY_TOLERANCE
        )
    # Agreement outweighs a grid's doubts about itself, unless it is the last resort.
    is_last = np.any((learning.finer(finer) == finer)[episode[unit]], axis=1)
    scores.status[fit, unit] = check.status * (is_last | (check.status != Status.IMPRECISE))
    version = precision.copy()
    version[episode[unit[~agree]]] = finer[episode[unit[~agree]]]
    return scores, version


def enough_for_curvature(problems: Problems, best: Minima, precision: Precision) -> Precision:
    """In each group, the cheapest version that judges the information as `precision` does."""
    likelihood, learning = problems.likelihood, problems.likelihood.learning
    searched = np.flatnonzero(np.isfinite(best.loss))
    if np.array_equal(problems.precision, precision) or not len(searched):
        return precision

    def episodes_of(groups: Indices) -> Indices:
        return learning.episode[likelihood.rows[np.isin(likelihood.group, groups)]]

    def misjudged(groups: Indices, version: Precision) -> Indices:
        rough = problems._replace(precision=version)(best.point[groups], groups).information
        before, after = np.linalg.diagonal(rough), np.linalg.diagonal(best.information[groups])
        is_right = np.all(is_alike(before, after), axis=1)
        if likelihood.candidate.respondent.response.draws:
            is_right &= _has_same_densities(likelihood, best.point, version, precision)[groups]
        return groups[~is_right]

    version = learning.rough.copy()
    groups = misjudged(searched, version)
    if len(groups) and learning.has_halfway:
        version[episodes_of(groups)] = HALFWAY
        groups = misjudged(groups, version)
    version[episodes_of(groups)] = precision[episodes_of(groups)]
    return version


def _has_same_densities(
    likelihood: Likelihood, points: Points, version: Precision, precision: Precision
) -> Flags:
    """Whether each group's draws have the same log densities under both, on average.

    A whole curve pins the length down, so a coarse grid can spoil the curvature of its density
    while the information still agrees.
    """
    rough, exact = (likelihood.at(points[None], it).log_likelihood for it in (version, precision))
    return totals(np.abs(rough - exact) - _DENSITY_TOLERANCE, likelihood.group)[0] <= 0


def is_alike(rough: np.ndarray, exact: np.ndarray) -> np.ndarray:
    """Whether two measures of the information agree within a fifth, or are both next to none."""
    return np.abs(rough - exact) <= 0.2 * exact + 4
