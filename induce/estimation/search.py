"""Maximum likelihood from many starts, for several subsets of the observations at once.

The starts race on the model's coarse version, and on a sample of any large set of observations.
Their optima go on to all the observations, and the best few of those to the model itself.
"""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from induce import messages
from induce.estimation.learning import Precision
from induce.estimation.likelihood import Likelihood, Scores
from induce.estimation.optimiser import (
    SAME_OPTIMUM,
    TOLERANCE,
    Evaluation,
    Minima,
    Points,
    minimise,
)
from induce.estimation.plateaus import promising_points
from induce.estimation.problems import Problems
from induce.execution.episodes import Indices
from induce.messages import InputError, check_count
from induce.model import Status
from induce.progress import announce, stage

Counted = Bool[np.ndarray, "fits units"]
_SCREENED_PER_START, _FINALISTS = 8, 3
_ROUGHLY = 1e-3
"""The tolerance, in nats, of a search that will be polished, and of polishing a coarse one."""
_COARSE_MARGIN = 0.5
"""In nats: how far behind a coarse optimum may be, and still be polished."""
_MEAN_TOLERANCE, _DENSITY_TOLERANCE = 0.002, 0.05


class Estimates(NamedTuple):
    """One fit for each subset of the observations."""

    likelihood: Likelihood
    points: Float[np.ndarray, "fits groups free"]
    scores: Scores
    converged: Bool[np.ndarray, "fits groups"]
    agreeing: Int[np.ndarray, "fits groups"]
    """How many starts ended at the best optimum."""
    precision: Precision
    """That of the scores."""
    enough: Precision
    """The least that gives the first fit's curvature."""


def check_starts(starts: int) -> None:
    check_count("starts", starts, 1, 1000)


def maximum(likelihood: Likelihood, starts: int) -> Estimates:
    """One fit, to every observation."""
    return estimate(likelihood, np.ones((1, len(likelihood.group)), bool), starts)


def estimate(likelihood: Likelihood, counted: Counted, starts: int) -> Estimates:
    learning, shape = likelihood.learning, (len(counted), likelihood.groups)
    if learning.is_long:
        announce(_cost(likelihood, starts, len(counted)))
    with stage(f"Fitting {likelihood.candidate.label}"):
        problems = Problems.of(likelihood, counted, by_group=True)
        finalists, agreeing = _finalists(problems, counted, starts)
        precision = learning.usual
        while True:
            finalists = _polished(problems._replace(precision=precision), finalists)
            points = finalists.point[:, 0].reshape(*shape, -1 if likelihood.candidate.free else 0)
            scores, needed = _checked(likelihood, points, precision)
            if np.array_equal(needed.version, precision.version):
                break
            precision = needed
    if (failed := np.any(scores.status == Status.NOT_FINITE, axis=0)).any():
        data, first = likelihood.data, likelihood.members[np.argmax(failed), 0]
        raise InputError(
            f"{data.table.place(data.rows[first])}: {likelihood.candidate.label} gives no "
            "finite likelihood there. Check for values far out of scale."
        )
    converged, agreeing = finalists.converged[:, 0].reshape(shape), agreeing.reshape(shape)
    enough = _enough(problems, finalists.at(slice(None), 0), precision)
    return Estimates(likelihood, points, scores, converged, agreeing, precision, enough)


def starting_points(
    likelihood: Likelihood, starts: int, same_spreads: bool = True
) -> Float[np.ndarray, "count free"]:
    """Points to screen, spread over the typical ranges. The first holds the model's own values.

    With the `same_spreads` of responses, the learner's parameters alone decide the screening.
    """
    from scipy.stats import qmc  # It is slow to import.

    respondent, names = likelihood.candidate.respondent, likelihood.candidate.free
    count = starts * _SCREENED_PER_START
    points = qmc.Halton(max(len(names), 1), seed=likelihood.context.seed).random(count)
    for place, name in enumerate(names):
        scale, value = respondent.parameters[name], respondent.settings[name]
        low, high = scale._position(scale.typical)
        points[:, place] = low + (high - low) * points[:, place]
        rows = slice(None) if same_spreads and name in respondent.response.spreads else 0
        points[rows, place] = (low + high) / 2 if value is None else scale._position(value)
    return np.clip(points[:, : len(names)], 0.01, 0.99)


def _cost(likelihood: Likelihood, starts: int, fits: int) -> str:
    candidate, learning = likelihood.candidate, likelihood.learning
    return (
        f"Fitting {candidate.label}, with {', '.join(candidate.free)} free. Each step in "
        f"{', '.join(learning.varied)} learns up to "
        f"{messages.counted(len(learning.owner), 'episode')} again, for "
        f"{messages.counted(starts * fits, 'start')}. To save time, fix some of those with --set."
    )


def _finalists(problems: Problems, counted: Counted, starts: int) -> tuple[Minima, Indices]:
    """Each problem's best few optima, and how many starts found the first."""
    likelihood = problems.likelihood
    candidate, count = likelihood.candidate, len(problems.sizes)
    if not candidate.free:
        nothing = minimise(problems, np.zeros((count, 1, 0)), wanted=False)
        return nothing._replace(converged=np.ones((count, 1), bool)), np.full(count, starts)
    is_individual = np.isin(candidate.free, candidate.individual)
    is_movable = is_individual & np.isin(candidate.free, likelihood.learning.varied)
    tried = starting_points(likelihood, starts)[None]
    if candidate.shared:
        everyone = Problems.of(likelihood, counted, by_group=False)
        found, agreeing = _raced(everyone, tried, True, starts)
        if not candidate.individual:
            return found, agreeing
        # Each group then starts from everyone's values, among others.
        alike = found.point[:, :1].repeat(likelihood.groups, axis=0)
        points = starting_points(likelihood, starts, same_spreads=bool(is_movable.any()))
        tried = np.hstack([alike, np.where(is_individual, points, alike)])
    found, agreeing = _raced(problems, tried, is_individual, starts)

    if is_movable.any():
        probes, wanted = promising_points(problems, found.at(slice(None), 0), is_movable)
        further = minimise(problems, probes, is_individual, wanted, _ROUGHLY)
        is_better = further.loss.min(axis=1) < found.loss[:, 0] - SAME_OPTIMUM
        agreeing = np.where(is_better, 1, agreeing)
        both = Minima(*(np.concatenate(it, axis=1) for it in zip(found, further, strict=True)))
        found = _best(both)[0]
    if candidate.shared:
        found = _together(problems, found, _ROUGHLY)
    return found, agreeing


def _raced(problems: Problems, tried: Points, is_free: Any, starts: int) -> tuple[Minima, Indices]:
    """The searches from the best of the `tried` points."""
    few, count = problems.sampled(), len(problems.sizes)
    tried = np.broadcast_to(tried, (count, *tried.shape[1:]))
    problem = np.indices(tried.shape[:2])[0]
    losses = few(tried.reshape(problem.size, -1), problem.ravel()).loss.reshape(problem.shape)
    chosen = tried[problem[:, :1], np.argsort(losses, axis=1, kind="stable")[:, :starts]]
    found = minimise(few, chosen, is_free, tolerance=_ROUGHLY)
    if few is problems:
        return _best(found)
    # A sample can rank optima wrongly, so each distinct one goes on.
    found, agreeing = _best(found, starts)
    whole = minimise(problems, found.point, is_free, np.isfinite(found.loss), _ROUGHLY)
    is_sample_right = whole.loss[:, 0] <= whole.loss.min(axis=1) + SAME_OPTIMUM
    found, others = _best(whole)
    return found, others + is_sample_right * (agreeing - 1)


def _best(found: Minima, most: int = _FINALISTS) -> tuple[Minima, Indices]:
    """The few best distinct optima in order, and how many searches reached the first."""
    problem = np.arange(len(found.loss))[:, None]
    # Of equals, one that has converged.
    found = found.at(problem, np.argsort(found.loss + _ROUGHLY * ~found.converged, axis=1))
    agreeing = np.sum(found.loss <= found.loss[:, :1] + SAME_OPTIMUM, axis=1)
    is_repeat = found.loss[:, 1:] < found.loss[:, :-1] + SAME_OPTIMUM / 5
    found.loss[:, 1:][is_repeat] = np.inf
    kept = np.argsort(np.isinf(found.loss), axis=1, kind="stable")[:, :most]
    return found.at(problem, kept), agreeing


def _polished(problems: Problems, found: Minima) -> Minima:
    candidate = problems.likelihood.candidate
    tolerance = 2 * _ROUGHLY if problems.precision.by_differences else TOLERANCE
    if not candidate.free:
        return found
    if candidate.shared and candidate.individual:
        return _together(problems, found, tolerance)
    is_near = found.loss <= found.loss[:, :1] + _COARSE_MARGIN
    return _best(minimise(problems, found.point, True, is_near, tolerance, found.correction))[0]


def _together(problems: Problems, found: Minima, tolerance: float) -> Minima:
    """Searches the shared parameters, with each group's own refitted at every step."""
    candidate, groups = problems.likelihood.candidate, problems.likelihood.groups
    is_individual = np.isin(candidate.free, candidate.individual)
    best = found.at(slice(None), slice(1))
    best = Minima(*(each.copy() for each in best._replace(loss=np.full(best.loss.shape, np.inf))))

    def refitted(points: Points, fit: Indices) -> Evaluation:
        problem = fit[:, None] * groups + np.arange(groups)
        before = best.at(problem.ravel())
        starts = np.where(is_individual, before.point, points.repeat(groups, axis=0)[:, None])
        inner = minimise(
            lambda points, place: problems(points, problem.ravel()[place]),
            starts,
            is_individual,
            tolerance=tolerance / groups,
            correction=before.correction,
        )
        # What the individual parameters can make up for tells nothing about the shared ones.
        own = inner.information * np.outer(is_individual, is_individual) + np.eye(
            len(is_individual)
        )
        links = inner.information * is_individual
        information = inner.information - links @ np.linalg.solve(own, links.mT)
        each = inner.loss, inner.gradient, information, before.loss
        *whole, earlier = (it.reshape(*problem.shape, *it.shape[2:]).sum(axis=1) for it in each)
        is_better = (whole[0] < earlier).repeat(groups)
        for kept, new in zip(best, inner, strict=True):
            kept[problem.ravel()[is_better]] = new[is_better]
        return Evaluation(*whole)

    outer = minimise(refitted, best.point[::groups].copy(), ~is_individual, tolerance=tolerance)
    return best._replace(converged=best.converged & outer.converged.repeat(groups, axis=0))


def _checked(
    likelihood: Likelihood, points: Points, precision: Precision
) -> tuple[Scores, Precision]:
    """The scores; and a finer precision in any imprecise episode whose answers it would change."""
    learning, scores = likelihood.learning, likelihood.at(points, precision)
    finer, episode = learning.finer(precision), learning.episode[likelihood.rows]
    can_improve = np.any(finer.version[episode] > precision.version[episode], axis=1)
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
    is_last = np.any((learning.finer(finer).version == finer.version)[episode[unit]], axis=1)
    scores.status[fit, unit] = check.status * (is_last | (check.status != Status.IMPRECISE))
    version = precision.version.copy()
    version[episode[unit[~agree]]] = finer.version[episode[unit[~agree]]]
    return scores, precision._replace(version=version)


def _enough(problems: Problems, best: Minima, precision: Precision) -> Precision:
    """The coarse version, but in those groups where it misjudges the information."""
    likelihood = problems.likelihood
    if np.array_equal(problems.precision.version, precision.version) or not best.point.size:
        return precision
    groups = np.arange(likelihood.groups)
    rough = problems(best.point[groups], groups).information
    before, after = np.linalg.diagonal(rough), np.linalg.diagonal(best.information[groups])
    is_misjudged = np.any(np.abs(before - after) > 0.2 * after + 4, axis=1)
    version = likelihood.learning.rough.version.copy()
    episodes = likelihood.learning.episode[likelihood.rows[is_misjudged[likelihood.group]]]
    version[episodes] = precision.version[episodes]
    return Precision(version)
