"""The race among the starts.

They run on the model's coarse version, and on a sample of any large set of observations. Their
optima go on to all the observations, and the best few of those are polished on the model itself.
"""

from typing import Any

import numpy as np
from jaxtyping import Bool

from induce.estimation.search.optimiser import (
    SAME_OPTIMUM,
    TOLERANCE,
    Evaluation,
    Flags,
    Losses,
    Matrices,
    Minima,
    Points,
    minimise,
)
from induce.estimation.search.plateaus import promising_points
from induce.estimation.search.problems import Problems
from induce.estimation.search.starts import (
    SD_AND_LAPSE,
    has_policy_to_profile,
    neighbours,
    other_errors,
    starting_points,
)
from induce.execution.episodes import Indices, distinct

Counted = Bool[np.ndarray, "fits units"]
"""The units that each fit is fitted to. Only the folds of a comparison leave any out."""
_FINALISTS = 3
_SAMPLE, _STARTS_PER_SAMPLE = (24, 512), 8
"""The episodes and the responses that this many starts race on."""
_QUICKLY_SCORED = 2**13
"""So many independent responses take about as long to score as a sample of them."""
_ROUGHLY = 1e-3
"""The tolerance, in nats, of a search that will be polished, and of polishing a coarse one."""
_CLOSELY = 1e-5
"""That of the last search on a coarse version, where steps are cheap."""
_VERY_ROUGHLY, _PROFILE_STEPS = 0.1, 12
"""For the policy that is fitted at each starting point."""
_PROFILE_MARGIN, _HILLTOP_MARGIN = 2.5, 10
"""In nats for each start: how far behind such a point may be, and still be searched from."""
_MOST_PLAIN_SPREADS = 2
_ERRORS_MARGIN = 0.15
"""In nats for each response: how far behind other errors may be, and still be searched from."""
_COARSE_MARGIN = 0.5
"""In nats: how far behind a coarse optimum may be, and still be polished."""


def finalists_of(problems: Problems, counted: Counted, starts: int) -> tuple[Minima, Indices]:
    """Each problem's best few optima, and how many starts found the first."""
    likelihood = problems.likelihood
    candidate, count = likelihood.candidate, len(problems.sizes)
    if not candidate.free:
        nothing = minimise(problems, np.zeros((count, 1, 0)), wanted=False)
        return nothing._replace(converged=np.ones((count, 1), bool)), np.full(count, starts)
    is_individual = np.isin(candidate.free, candidate.individual)
    is_probed = is_individual & np.isin(candidate.free, list(candidate.respondent.model.parameters))

    tried = starting_points(likelihood, starts)[None]
    if candidate.shared:
        everyone = Problems.of(likelihood, counted, by_group=False)
        found, agreeing = raced(everyone.guided(counted), tried, True, starts)
        found, agreeing = _after_other_spreads(everyone, found, agreeing, True, starts)
        if not candidate.individual:
            return _to_ends_of_ridges(everyone, found), agreeing
        # Each group then starts from everyone's values, among others.
        alike = found.point[:, :1].repeat(likelihood.groups, axis=0)
        points = starting_points(likelihood, starts, same_spreads=bool(is_probed.any()))
        tried = np.hstack([alike, np.where(is_individual, points, alike)])
    found, agreeing = raced(problems.guided(counted), tried, is_individual, starts)
    found, agreeing = _after_other_spreads(problems, found, agreeing, is_individual, starts)

    if is_probed.any() and not has_policy_to_profile(likelihood):
        found, is_better = _after_probing(problems, found, is_probed, is_individual, starts)
        agreeing = np.where(is_better, 1, agreeing)
    if candidate.shared:
        # Each of these steps refits every group, so they are too dear to take closely.
        return _together(problems, found, _ROUGHLY), agreeing
    return _to_ends_of_ridges(problems, found), agreeing


def _after_other_spreads(
    problems: Problems, found: Minima, agreeing: Indices, is_free: Any, starts: int
) -> tuple[Minima, Indices]:
    """The best optima once the spreads have raced too, at each problem's best learner.

    The starts all had the same spreads, and a response model with several can have two optima:
    errors may be put down to a slow drift or to a quick one, and to wide noise or to lapses.
    Large studies try only the latter.
    """
    likelihood = problems.likelihood
    candidate, best = likelihood.candidate, found.at(slice(None), slice(1))
    is_spread = np.isin(candidate.free, candidate.respondent.response.spreads) & is_free
    sample = _sample_of(problems, starts)
    if is_spread.sum() > _MOST_PLAIN_SPREADS and sample is problems:
        points = starting_points(likelihood, starts, same_spreads=False)
        others = raced(problems, np.where(is_spread, points, best.point), is_spread, starts)[0]
        points, is_wanted = others.point, others.loss < best.loss - SAME_OPTIMUM
    elif {*SD_AND_LAPSE} <= {*np.array(candidate.free)[is_spread]}:
        points, is_wanted = _best_of_other_errors(sample, best.point)
    else:
        return found, agreeing
    if not is_wanted.any():
        return found, agreeing
    further = minimise(problems, points, is_free, is_wanted, _ROUGHLY)
    is_better = further.loss.min(axis=1) < best.loss[:, 0] - SAME_OPTIMUM
    return best_of(found.beside(further))[0], np.where(is_better, 1, agreeing)


def _best_of_other_errors(problems: Problems, best: Points) -> tuple[Points, Flags]:
    """Each problem's best point with each kind of `other_errors`, and whether that may win."""
    tried, is_wanted = other_errors(problems.likelihood, best)
    flat = np.hstack([best, tried.reshape(len(tried), -1, tried.shape[-1])])
    losses = np.nan_to_num(_losses(problems, flat), nan=np.inf)
    behind = (losses[:, 1:] - losses[:, :1]).reshape(tried.shape[:-1])
    points = np.take_along_axis(tried, behind.argmin(axis=2)[..., None, None], axis=2)[:, :, 0]
    return points, is_wanted & (behind.min(axis=2) < _ERRORS_MARGIN * problems.sizes[:, None])


def _after_probing(
    problems: Problems, found: Minima, is_probed: Flags, is_free: Any, starts: int
) -> tuple[Minima, Flags]:
    """The best optima once the plateaus have been probed, and where that found a better one."""
    likelihood = problems.likelihood
    first_units = distinct(likelihood.data.episode[likelihood.members[:, 0]])[0]
    episodes = np.resize(np.bincount(likelihood.group[first_units]), len(problems.sizes))
    best = found.at(slice(None), 0)
    probes, wanted = promising_points(problems, best, is_probed, starts, episodes)
    further = minimise(problems, probes, is_free, wanted, _ROUGHLY)
    is_better = further.loss.min(axis=1) < best.loss - SAME_OPTIMUM
    return best_of(found.beside(further))[0], is_better


def raced(problems: Problems, tried: Points, is_free: Any, starts: int) -> tuple[Minima, Indices]:
    """Search from the best of the `tried` points, and give what `best_of` does."""
    sample = _sample_of(problems, starts)
    if has_policy_to_profile(problems.likelihood):
        tried = _with_policy_fitted(sample, tried, is_free)
        order, is_wanted = _hilltops_first(sample, _losses(sample, tried), is_free, starts)
    else:
        order = np.argsort(_losses(sample, tried), axis=1, kind="stable")[:, :starts]
        is_wanted = np.ones(order.shape, bool)
    chosen = np.take_along_axis(tried, order[..., None], axis=1)
    found = minimise(sample, chosen, is_free, is_wanted, _ROUGHLY)
    if sample is problems:
        return best_of(found)

    # A sample can rank optima wrongly, so each distinct one goes on.
    found, agreeing = best_of(found, starts)
    whole = minimise(problems, found.point, is_free, np.isfinite(found.loss), _ROUGHLY)
    is_sample_right = whole.loss[:, 0] <= whole.loss.min(axis=1) + SAME_OPTIMUM
    found, others = best_of(whole)
    return found, others + is_sample_right * (agreeing - 1)


def _sample_of(problems: Problems, starts: int) -> Problems:
    """What the starts race on. A sample can lack an optimum, so it must save time to be used."""
    likelihood, learning = problems.likelihood, problems.likelihood.learning
    # More starts on the same sample could not find an optimum that the sample lacks.
    episodes, responses = (size * max(starts // _STARTS_PER_SAMPLE, 1) for size in _SAMPLE)
    saves_learning = not learning.is_quick and len(learning.owner) > episodes
    is_joint = likelihood.candidate.respondent.response.joint
    saves_scoring = is_joint or len(likelihood.data.observed) > _QUICKLY_SCORED
    return problems.sampled(episodes, responses) if saves_learning or saves_scoring else problems


def _losses(problems: Problems, tried: Points) -> Losses:
    """Each problem's loss at each of its points."""
    count = len(problems.sizes)
    tried = np.broadcast_to(tried, (count, *tried.shape[1:]))
    # One point after another, so that folds share the learner's answers at each.
    place, problem = np.indices((tried.shape[1], count)).reshape(2, -1)
    return problems(tried[problem, place], problem).loss.reshape(-1, count).T


def _hilltops_first(
    problems: Problems, losses: Losses, is_free: Any, starts: int
) -> tuple[Indices, Flags]:
    """The places of the points to start from, and which of those are worth a search.

    The best few points are often on one hill, so any that beats its neighbours goes before them.
    """
    points = starting_points(problems.likelihood, starts) * is_free
    # Everyone's values may come before the scattered points, and have no neighbours.
    scattered = losses[:, -len(points) :]
    is_top = np.ones(losses.shape, bool)
    is_top[:, -len(points) :] = np.all(scattered[..., None] <= scattered[:, neighbours(points)], 2)
    behind = losses - losses.min(axis=1, keepdims=True)
    is_lost = behind > starts * np.where(is_top, _HILLTOP_MARGIN, _PROFILE_MARGIN)
    order = np.lexsort([losses, ~is_top, is_lost])[:, :starts]
    return order, ~np.take_along_axis(is_lost, order, axis=1)


def _with_policy_fitted(problems: Problems, tried: Points, is_free: Any) -> Points:
    """The points with the policy fitted at each. Folds share that work through their guides."""
    candidate = problems.likelihood.candidate
    guides, guide = problems, np.arange(len(problems.sizes))
    if problems.guides is not None and len(tried) == 1:
        guides, guide = problems.guides[0].sampled(*_SAMPLE), problems.guides[1]
    shape = len(guides.sizes), *tried.shape[1:]
    is_policy = np.isin(candidate.free, list(candidate.respondent.response.parameters)) & is_free
    # Each point is a problem of its own, so that none is left for being behind.
    found = minimise(
        lambda points, place: guides(points, place // shape[1]),
        np.broadcast_to(tried, shape).reshape(-1, 1, shape[2]),
        is_policy,
        tolerance=_VERY_ROUGHLY,
        steps=_PROFILE_STEPS,
    )
    return found.point.reshape(shape)[guide]


def best_of(found: Minima, most: int = _FINALISTS) -> tuple[Minima, Indices]:
    """The few best distinct optima in order, and how many searches reached the first."""
    problem = np.arange(len(found.loss))[:, None]
    # Of equals, one that has converged.
    found = found.at(problem, np.argsort(found.loss + _ROUGHLY * ~found.converged, axis=1))
    agreeing = np.sum(found.loss <= found.loss[:, :1] + SAME_OPTIMUM, axis=1)
    is_repeat = found.loss[:, 1:] < found.loss[:, :-1] + SAME_OPTIMUM / 5
    found.loss[:, 1:][is_repeat] = np.inf
    kept = np.argsort(np.isinf(found.loss), axis=1, kind="stable")[:, :most]
    return found.at(problem, kept), agreeing


def polished(problems: Problems, found: Minima) -> Minima:
    """Finish the searches that are near the best, on the versions that `problems` now has."""
    candidate = problems.likelihood.candidate
    tolerance = 2 * _ROUGHLY if problems.likelihood.learning.is_coarsened else TOLERANCE
    if not candidate.free:
        return found
    if candidate.shared and candidate.individual:
        return _together(problems, found, tolerance)
    return _searched_on(problems, found, tolerance)


def _to_ends_of_ridges(problems: Problems, found: Minima) -> Minima:
    """Search on closely while the steps are cheap, since a rough search can stall on a flat ridge.

    A model with no coarse version needs none of this, because its polish is strict.
    """
    is_coarse = problems.likelihood.learning.is_coarsened
    return _searched_on(problems, found, _CLOSELY) if is_coarse else found


def _searched_on(problems: Problems, found: Minima, tolerance: float) -> Minima:
    """Go on from the optima that are near each problem's best, and rank them again."""
    is_near = np.isfinite(found.loss) & (found.loss <= found.loss[:, :1] + _COARSE_MARGIN)
    return best_of(minimise(problems, found.point, True, is_near, tolerance, found.correction))[0]


def _together(problems: Problems, found: Minima, tolerance: float) -> Minima:
    """Search the shared parameters, with each group's own refitted at every step."""
    candidate, groups = problems.likelihood.candidate, problems.likelihood.groups
    is_individual = np.isin(candidate.free, candidate.individual)
    best = found.at(slice(None), slice(1))
    best = Minima(*(each.copy() for each in best._replace(loss=np.full(best.loss.shape, np.inf))))

    def refitted(points: Points, fit: Indices) -> Evaluation:
        problem = (fit[:, None] * groups + np.arange(groups)).ravel()
        before = best.at(problem)
        starts = np.where(is_individual, before.point, points.repeat(groups, axis=0)[:, None])
        whole, inner = with_people_refitted(problems, starts, problem, tolerance, before.correction)
        is_better = (whole.loss < before.loss.reshape(-1, groups).sum(axis=1)).repeat(groups)
        for kept, new in zip(best, inner, strict=True):
            kept[problem[is_better]] = new[is_better]
        return whole

    outer = minimise(refitted, best.point[::groups].copy(), ~is_individual, tolerance=tolerance)
    return best._replace(converged=best.converged & outer.converged.repeat(groups, axis=0))


def with_people_refitted(
    problems: Problems, starts: Points, problem: Indices, tolerance: float, correction: Matrices
) -> tuple[Evaluation, Minima]:
    """The loss of some shared values, once each group's own have been searched, and those searches.

    There is one start for each group in turn, under one set of shared values after another.
    """
    candidate, groups = problems.likelihood.candidate, problems.likelihood.groups
    is_individual = np.isin(candidate.free, candidate.individual)
    found = minimise(
        lambda points, place: problems(points, problem[place]),
        starts,
        is_individual,
        tolerance=tolerance / groups,
        correction=correction,
    )
    parts = found.loss, found.gradient, _about_shared(found.information, is_individual)
    return Evaluation(*(it.reshape(-1, groups, *it.shape[2:]).sum(axis=1) for it in parts)), found


def _about_shared(information: Matrices, is_individual: Flags) -> Matrices:
    """The information without what the individual parameters can make up for."""
    among_individual = information * np.outer(is_individual, is_individual)
    links = information * is_individual
    steadied = among_individual + np.eye(len(is_individual))
    return information - links @ np.linalg.solve(steadied, links.mT)
