"""One person's likelihood has plateaus, with better optima at their edges and beyond them.

So once the starts have raced, a few more points are probed, and the best are searched from.
"""

import itertools

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.special import expit, logit

from induce.estimation.search.optimiser import (
    EDGE,
    SAME_OPTIMUM,
    Minima,
    Objective,
    promise_at,
)
from induce.estimation.search.starts import scattered

Tried = Float[np.ndarray, "tries problems k"]
Rises = Float[np.ndarray, "tries problems"]
"""How far each loss is above its problem's best, in nats."""
Movable = Bool[np.ndarray, " k"]
Counts = Int[np.ndarray, " problems"]

_SCATTERED_PER_START, _SEARCHES_PER_START = 32, 2
_WORTH_A_SEARCH = 3.0
"""The highest rise from which a search may still do better."""
_LEVEL = 1.0
"""A plateau ends where it has risen by this."""
_RESOLUTION, _LOGIT_RESOLUTION = 0.02, 0.5
_STEP = 0.1


def promising_points(
    objective: Objective, best: Minima, is_movable: Movable, starts: int, episodes: Counts
) -> tuple[Float[np.ndarray, "problems searches k"], Bool[np.ndarray, "problems searches"]]:
    """A few more starts for each problem, and which of them are worth a search.

    Each episode has its cliffs in other places, so a problem of many `episodes` needs fewer probes.
    """
    far = _far_away(objective, best, is_movable, _SCATTERED_PER_START * starts, episodes)
    near = _near_edges(objective, best, is_movable)
    points, rises = map(np.concatenate, zip(far, near, strict=True))
    order = np.argsort(rises, axis=0)
    ranked = np.nan_to_num(np.take_along_axis(rises, order, axis=0), nan=1e9, posinf=1e9)
    # Equal ones lie on one plateau.
    ranked[np.diff(ranked, axis=0, prepend=-np.inf) < SAME_OPTIMUM / 10] = np.inf
    searches = np.maximum(_SEARCHES_PER_START * starts // episodes, 2)
    kept = np.argsort(ranked, axis=0, kind="stable")[: searches.max()]
    chosen = np.take_along_axis(order, kept, axis=0)
    is_promising = np.take_along_axis(ranked, kept, axis=0) < _WORTH_A_SEARCH
    is_promising &= np.arange(len(kept))[:, None] < searches
    return np.take_along_axis(points, chosen[..., None], axis=0).swapaxes(0, 1), is_promising.T


def _far_away(
    objective: Objective, best: Minima, is_movable: Movable, count: int, episodes: Counts
) -> tuple[Tried, Rises]:
    """Points all over the scales, and each way to put two parameters, or the only one, on a bound.

    A narrow optimum is seldom hit, so each is judged by where one step promises to lead.
    """
    places = np.flatnonzero(is_movable)
    points = [*np.where(is_movable, scattered(count, len(is_movable), 0)[:, None], best.point)]
    for pair in itertools.combinations(places, min(len(places), 2)):
        for ends in itertools.product((EDGE, 1 - EDGE), repeat=len(pair)):
            points.append(best.point.copy())
            points[-1][:, list(pair)] = ends
    tried, turn = np.array(points), np.arange(len(points))[:, None]
    is_wanted = (turn * episodes < count) | (turn >= count)
    flat, problem = tried[is_wanted], is_wanted.nonzero()[1]
    found, rises = objective(flat, problem), np.full(is_wanted.shape, np.inf)
    rises[is_wanted] = found.loss - promise_at(flat, found, is_movable, _STEP) - best.loss[problem]
    return tried, rises


def _near_edges(objective: Objective, best: Minima, is_movable: Movable) -> tuple[Tried, Rises]:
    """Bisects each way along each parameter for the plateau's edge, and keeps any better point."""
    moves = np.eye(len(is_movable), dtype=bool)[is_movable].repeat(2, axis=0)[:, None]
    bounds = np.resize([EDGE, 1 - EDGE], len(moves))[:, None, None]
    inside, outside = np.broadcast_arrays(best.point, np.where(moves, bounds, best.point))
    found, lowest = inside, np.zeros(inside.shape[:2])
    trial, is_open = outside, np.ones(lowest.shape, bool)
    while is_open.any():
        rises, problem = np.full(is_open.shape, np.nan), is_open.nonzero()[1]
        rises[is_open] = objective(trial[is_open], problem).loss - best.loss[problem]
        found, lowest = np.where((rises < lowest)[..., None], trial, found), np.fmin(rises, lowest)
        is_inside = (rises < _LEVEL)[..., None]
        inside, outside = np.where(is_inside, trial, inside), np.where(is_inside, outside, trial)
        # Beside a bound, a weight can matter over many powers of ten.
        is_wide = np.abs(outside - inside).max(axis=2) > _RESOLUTION
        near, far = logit(inside), logit(outside)
        trial = np.where(is_wide[..., None], (inside + outside) / 2, expit((near + far) / 2))
        is_open &= is_wide | (np.abs(far - near).max(axis=2) > _LOGIT_RESOLUTION)
    return found, np.where(lowest < -SAME_OPTIMUM / 10, lowest, np.inf)
