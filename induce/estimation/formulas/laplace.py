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

from induce.execution.episodes import Indices

Levels = Float[np.ndarray, "cells parameters"]
Loadings = Float[np.ndarray, "cells parameters q"]
Normals = Float[np.ndarray, "people q 1+q"]
"""Each person's m, and then their lower triangular C."""
CellScores = Callable[[Levels, Indices], tuple[Float[np.ndarray, " cells"], Levels]]
"""From some levels, and the cell that each is for, to the log likelihoods and their gradients."""

_MOST_STEPS, _LONGEST_STEP = 60, 1.5
_LEAST_PRECISION = 0.25
"""As a share of the last step's, so that a normal at most doubles its width in a step."""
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


class _Averages(NamedTuple):
    """Over the points of each cell's normal."""

    height: Float[np.ndarray, " cells"]
    moments: Float[np.ndarray, "cells parameters 1+q"]
    """Of the gradient, and of the gradient times the point's offset."""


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

    The search is Newton's method. A step that loses is tried again at a quarter of its length.
    """
    size = normals.shape[1]
    offsets = np.sqrt(size) * np.vstack([np.eye(size), -np.eye(size)])
    points = np.column_stack([np.ones(len(offsets)), offsets])

    def averages(normals: Normals, cells: Indices) -> _Averages:
        moves = np.moveaxis(loadings[cells] @ normals[person[cells]] @ points.T, -1, 0)
        heights, gradients = scores(
            np.concatenate(levels[cells] + moves), np.tile(cells, len(points))
        )
        moments = np.moveaxis(gradients.reshape(moves.shape), 0, -1) @ points / len(points)
        return _Averages(heights.reshape(len(points), -1).mean(axis=0), moments)

    here, share = averages(normals, np.arange(len(person))), np.ones(len(normals))
    heights = collections.deque([np.full(len(normals), -np.inf)], _PATIENCE + 1)
    for _ in range(_MOST_STEPS):
        heights.append(summed_by(here.height, person) - _cost(normals))
        trial, distance = _stepped(normals, summed_by(loadings.mT @ here.moments, person), share)
        is_stuck = (distance > _SETTLED) & (heights[-1] - heights[0] < _LEAST_GAIN)
        if not (is_open := (distance > tolerance) & (share > 1e-3) & ~is_stuck).any():
            break
        there = averages(trial, cells := np.flatnonzero(is_open[person]))
        gain = np.bincount(person[cells], there.height - here.height[cells], len(normals))
        is_better = is_open & (gain + _cost(normals) - _cost(trial) > -_ROUNDING)
        for kept, new in zip(here, there, strict=True):
            kept[cells[is_better[person[cells]]]] = new[is_better[person[cells]]]
        normals = np.where(is_better[:, None, None], trial, normals)
        share = np.where(is_better, np.minimum(2 * share, 1), share / np.where(is_open, 4, 1))
    # At a maximum over the normals, their own movement adds nothing to a derivative.
    total = summed_by(here.height, person) - _cost(normals)
    derivatives = here.moments[..., 0], here.moments @ normals[person].mT
    return Integrals(total, *derivatives, normals, distance <= _SETTLED)


def _stepped(
    normals: Normals,
    moments: Float[np.ndarray, "people q 1+q"],
    share: Float[np.ndarray, " people"],
) -> tuple[Normals, Float[np.ndarray, " people"]]:
    """The normals after a share of Newton's step, and the length of the whole step in sds."""
    roots = normals[..., 1:]
    whitened = np.nan_to_num(roots.mT @ (moments - normals), posinf=0, neginf=0)
    values, axes = np.linalg.eigh(-whitened[..., 1:])  # It reads the lower triangle alone.
    values = values.clip(_LEAST_PRECISION)
    step = axes / values[:, None] @ axes.mT @ whitened[..., :1]
    distance = np.sqrt(
        np.sum(step * whitened[..., :1], axis=(1, 2)) + np.sum(np.log(values) ** 2, axis=1)
    )
    step = roots @ step
    length = np.linalg.norm(step, axis=(1, 2)) / _LONGEST_STEP
    mean = normals[..., :1] + step * (share / length.clip(1))[:, None, None]
    narrowing = np.linalg.cholesky(
        axes / values.clip(max=1e8)[:, None] ** share[:, None, None] @ axes.mT
    )
    return np.concatenate([mean, roots @ narrowing], axis=2), distance


def _cost(normals: Normals) -> Float[np.ndarray, " people"]:
    """The divergence of each normal from the prior."""
    squares = np.sum(normals**2, axis=(1, 2)) - normals.shape[1]
    return squares / 2 - np.sum(np.log(np.linalg.diagonal(normals[..., 1:])), axis=1)


def summed_by(values: np.ndarray, owner: Indices) -> np.ndarray:
    """Add up the rows that have the same owner. The owners ascend."""
    return np.add.reduceat(values, np.flatnonzero(np.diff(owner, prepend=-1)))
