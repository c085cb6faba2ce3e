"""Integrates out each person's deviations by a Laplace approximation, for all people at once.

A person's standardised deviations u are standard normal, and move their levels by A u. Their
posterior is taken as normal, with mean m and covariance C Cᵀ. Laplace's conditions, no gradient and
a precision equal to the curvature, are met on average over that normal and not at its centre alone
(Opper & Archambeau, 2009). That maximises a bound on the marginal log likelihood,

    E[ℓ] − (|m|² + |C|² − q) / 2 + log det C,

which is exact where ℓ is quadratic. The curvature at the mode itself would not do: with lapses, a
person's posterior can have a flat top, which puts a spike in the likelihood and traps the search.

A *cell* is one person in one condition. The average is over the 2q points m ± √q C.
"""

import collections
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from induce.estimation.formulas.steps import (
    NEAR,
    Flags,
    Normals,
    Steps,
    corrected,
    moved,
    newton_step,
    taught,
)
from induce.execution.episodes import Indices

Levels = Float[np.ndarray, "cells parameters"]
Loadings = Float[np.ndarray, "cells parameters q"]
CellScores = Callable[[Levels, Indices], tuple[Float[np.ndarray, " cells"], Levels]]
"""From some levels, and the cell that each is for, to the log likelihoods and their gradients."""

_MOST_STEPS = 60
_ROUNDING = 1e-10
_SETTLED, _PATIENCE, _LEAST_GAIN = 0.1, 8, 0.05
"""A normal that is further than this many sds from its best is left, once this many steps have
gained under this many nats. It happens where a posterior is a thin, curved ridge."""


class Integrals(NamedTuple):
    """Each person's marginal log likelihood, and the normal that gives it."""

    log_likelihood: Float[np.ndarray, " people"]
    by_level: Levels
    by_loading: Loadings
    """The derivatives of the log likelihoods."""
    normals: Normals
    is_settled: Bool[np.ndarray, " people"]


class _State(NamedTuple):
    """Everyone's normal, with what its points tell."""

    normals: Normals
    bound: Float[np.ndarray, " people"]
    newton: Steps
    distance: Float[np.ndarray, " people"]
    """From the best normal, in sds."""
    moments: Float[np.ndarray, "cells parameters 1+q"]
    """The averages of each cell's gradient, and of that gradient times the point's offset."""

    def taking(self, other: "_State", is_taken: Flags, person: Indices) -> "_State":
        """This state, with the `other` one's for some people."""
        result = _State(*map(np.copy, self))
        for kept, new in zip(result[:-1], other[:-1], strict=True):
            kept[is_taken] = new[is_taken]
        result.moments[is_taken[person]] = other.moments[is_taken[person]]
        return result


def priors(people: int, size: int) -> Normals:
    """A standard normal for each person."""
    return np.tile(np.eye(size, size + 1, 1), (people, 1, 1))


def integrals(
    scores: CellScores,
    levels: Levels,
    loadings: Loadings,
    person: Int[np.ndarray, " cells"],
    normals: Normals,
    tolerance: float,
) -> Integrals:
    """Find each person's best normal, starting from `normals`, to within `tolerance` sds.

    `person` has each cell's owner, and ascends from 0.

    A step that loses is tried again at a quarter of its length.
    """
    points = _points(normals.shape[1])

    def evaluated(normals: Normals, is_wanted: Flags) -> _State:
        """The state at these normals. It means nothing for the people who are not wanted."""
        cells = np.flatnonzero(is_wanted[person])
        moves = np.moveaxis(loadings[cells] @ normals[person[cells]] @ points.T, -1, 0)
        tried = np.concatenate(levels[cells] + moves)
        heights, gradients = scores(tried, np.tile(cells, len(points)))

        height = heights.reshape(len(points), -1).mean(axis=0)
        bound = np.bincount(person[cells], height, len(normals)) - _cost(normals)
        moments = np.zeros((*levels.shape, points.shape[1]))
        moments[cells] = np.moveaxis(gradients.reshape(moves.shape), 0, -1) @ points / len(points)
        step = newton_step(normals, summed_by(loadings.mT @ moments, person))
        return _State(normals, bound, *step, moments)

    here, share = evaluated(normals, np.ones(len(normals), bool)), np.ones(len(normals))
    correction = np.tile(np.eye(here.newton.shape[1]), (len(normals), 1, 1))
    bounds = collections.deque([np.full(len(normals), -np.inf)], _PATIENCE + 1)
    for _ in range(_MOST_STEPS):
        bounds.append(here.bound)
        is_stuck = (here.distance > _SETTLED) & (bounds[-1] - bounds[0] < _LEAST_GAIN)
        if not (is_open := (here.distance > tolerance) & (share > 1e-3) & ~is_stuck).any():
            break
        step = corrected(here.newton, correction) * share[:, None]
        there = evaluated(moved(here.normals, step), is_open)
        is_near = is_open & (np.maximum(here.distance, there.distance) < NEAR)
        correction = taught(correction, step, here.newton - there.newton, is_near)
        is_better = is_open & (there.bound - here.bound > -_ROUNDING)
        here = here.taking(there, is_better, person)
        share = np.where(is_better, np.minimum(2 * share, 1), share / np.where(is_open, 4, 1))
    # At a maximum over the normals, their own movement adds nothing to a derivative.
    derivatives = here.moments[..., 0], here.moments @ here.normals[person].mT
    return Integrals(here.bound, *derivatives, here.normals, here.distance <= _SETTLED)


def _points(size: int) -> Float[np.ndarray, "points 1+q"]:
    """The points that a normal is averaged over, as the weights on its m and on its C's columns."""
    offsets = np.sqrt(size) * np.vstack([np.eye(size), -np.eye(size)])
    return np.column_stack([np.ones(len(offsets)), offsets])


def _cost(normals: Normals) -> Float[np.ndarray, " people"]:
    """The divergence of each normal from the prior."""
    squares = np.sum(normals**2, axis=(1, 2)) - normals.shape[1]
    return squares / 2 - np.sum(np.log(np.linalg.diagonal(normals[..., 1:])), axis=1)


def summed_by(values: np.ndarray, owner: Indices) -> np.ndarray:
    """Add up the rows that have the same owner. The owners ascend."""
    return np.add.reduceat(values, np.flatnonzero(np.diff(owner, prepend=-1)))
