"""Many minimisations over the unit cube at once, each within a trust region of its own.

The curvature is the information, which a likelihood's gradients give for free, plus a correction
that is learned from the last few steps. A step moves the angle u of a position (1 + sin u) / 2,
which reaches a bound at a finite u and has no plateau beside it.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np
from jaxtyping import Bool, Float, Int

from induce.progress import stage

Points = Float[np.ndarray, "*searches k"]
Losses = Float[np.ndarray, "*searches"]
Matrices = Float[np.ndarray, "*searches k k"]
Flags = Bool[np.ndarray, "*searches"]

MOST_STEPS = 400
TOLERANCE = 1e-6
"""In nats: a search has converged when a step gains less than this, and the next promises less."""
SAME_OPTIMUM = 0.1
"""In nats."""
EDGE = 1e-9
"""On a bound itself, a weight or a lapse rate of zero would have no gradient."""
_FIRST_RADIUS, _LARGEST_RADIUS = 0.3, 1.0
_HEAD_START, _PATIENCE = 6, 10
_FAR_FROM_OPTIMUM = 0.3
"""In nats: after a step that gains more, the curvature is the information alone."""


class Evaluation(NamedTuple):
    loss: Losses
    gradient: Points
    information: Matrices
    """An estimate of the loss's curvature that is never negative."""


class Objective(Protocol):
    def __call__(self, points: Points, problem: Int[np.ndarray, " searches"], /) -> Evaluation:
        """At some points, each of which belongs to one of the problems."""


class Minima(NamedTuple):
    """The first two axes are problems and their searches. A search that is unwanted loses inf."""

    point: Points
    loss: Losses
    gradient: Points
    information: Matrices
    correction: Matrices
    converged: Flags

    def at(self, *index: Any) -> "Minima":
        return Minima(*(each[index] for each in self))


def minimise(
    objective: Objective,
    starts: Float[np.ndarray, "problems searches k"],
    is_free: Any = True,
    wanted: Any = True,
    tolerance: float = TOLERANCE,
    correction: Matrices | None = None,
    steps: int | None = None,
    good_enough: float = -np.inf,
) -> Minima:
    """A search that cannot catch up with the best of its problem is left.

    With the `correction` of an earlier search, a start is trusted to be near its minimum.
    A search also ends once its loss is `good_enough`.
    """
    shape, size = starts.shape[:2], starts.shape[2]
    is_free = np.broadcast_to(is_free, starts.shape)
    found = Minima(
        np.where(is_free, starts.clip(EDGE, 1 - EDGE), starts),
        np.full(shape, np.inf),
        np.zeros(starts.shape),
        np.zeros((*starts.shape, size)),
        np.zeros((*starts.shape, size)) + (0 if correction is None else correction),
        np.zeros(shape, bool),
    )
    if not (is_open := np.broadcast_to(wanted, shape).copy()).any():
        return found
    first = _sound(objective(found.point[is_open], is_open.nonzero()[0]))
    found.loss[is_open], found.gradient[is_open], found.information[is_open] = first
    is_open &= np.isfinite(found.loss)
    radius = np.full(shape, _FIRST_RADIUS)
    pace = np.full(shape, np.inf if correction is None else 0.0)

    with stage("Searching", int(is_open.sum())) as advance:
        for count in range(steps or MOST_STEPS):
            at = is_open.nonzero()
            here = found.at(*at)
            trial, length, promise = _proposal(here, is_free[at], radius[at])
            is_calm = (promise < tolerance) & (pace[at] < tolerance) | (promise < tolerance / 1000)
            is_calm |= here.loss < good_enough
            behind = here.loss - found.loss.min(axis=1)[at[0]]
            is_lost = behind > 1 + _PATIENCE * np.maximum(promise, pace[at])
            goes_on = ~is_calm & ~(is_lost & (count >= _HEAD_START))
            found.converged[at], is_open[at] = is_calm, goes_on
            advance(int(np.sum(~goes_on)))
            if not goes_on.any():
                break

            at, here, trial = is_open.nonzero(), here.at(goes_on), trial[goes_on]
            there = _sound(objective(trial, at[0]))
            gain = here.loss - there.loss
            radius[at] = _next_radius(radius[at], length[goes_on], gain / promise[goes_on])
            pace[at] = np.where(gain > 0, gain, np.minimum(pace[at], promise[goes_on]))
            found.correction[at] = _corrected(here, trial, there, is_free[at])
            moved = tuple(each[gain > 0] for each in at)
            for kept, new in zip(found, (trial, *there), strict=False):
                kept[moved] = new[gain > 0]
    return found


def promise_at(points: Points, found: Evaluation, is_free: Flags, radius: float) -> Losses:
    """What the first step of a search from each point would promise to gain."""
    no_correction = np.zeros_like(found.information)
    here = Minima(points, *_sound(found), no_correction, np.zeros(len(points), bool))
    return _proposal(here, np.broadcast_to(is_free, points.shape), np.full(len(points), radius))[2]


def _sound(evaluation: Evaluation) -> Evaluation:
    """A point with no finite loss or gradient is as bad as can be."""
    loss, gradient, information = evaluation
    is_finite = np.isfinite(loss) & np.isfinite(information).all(axis=(1, 2))
    return Evaluation(
        np.where(is_finite, loss, np.inf),
        np.where(is_finite[:, None], gradient, 0),
        np.where(is_finite[:, None, None], information, 0),
    )


def _proposal(here: Minima, is_free: Flags, radius: Losses) -> tuple[Points, Losses, Losses]:
    """The best point within the radius, its distance, and what it promises to gain."""
    angle = np.arcsin(np.clip(2 * here.point - 1, -1, 1))
    stretch, bend = is_free * np.cos(angle) / 2, is_free * -np.sin(angle) / 2
    curvature = (here.information + here.correction) * _outer(stretch, stretch)
    curvature += (here.gradient * bend + ~is_free)[:, None] * np.eye(angle.shape[1])
    values, vectors = np.linalg.eigh(curvature)
    pull = -_times(vectors.mT, here.gradient * stretch)

    # Newton's method finds the damping that fits the step to the radius (Moré & Sorensen, 1983).
    damping = np.max(np.abs(pull) / radius[:, None] - values, axis=1, initial=0)
    for _ in range(6):
        stiffness = np.maximum(values + damping[:, None], np.abs(pull) / radius[:, None] + 1e-100)
        step = pull / stiffness
        length = np.linalg.norm(step, axis=1)
        excess = np.maximum(length / radius - 1, 0)
        damping += excess * length**2 / (np.sum(step**2 / stiffness, axis=1) + 1e-100)
    promise = np.sum(pull * step - values * step**2 / 2, axis=1)
    moved = np.clip((1 + np.sin(angle + _times(vectors, step))) / 2, EDGE, 1 - EDGE)
    return np.where(is_free, moved, here.point), length, promise


def _next_radius(radius: Losses, length: Losses, share_kept: Losses) -> Losses:
    """It follows how much of its promise the last step kept."""
    wider = np.minimum(np.maximum(radius, 2 * length), _LARGEST_RADIUS)
    return np.select([share_kept > 0.7, share_kept > 0.1], [wider, radius], length / 3)


def _corrected(here: Minima, trial: Points, there: Evaluation, is_free: Flags) -> Matrices:
    """The correction under which the curvature explains how the gradient changed, by BFGS."""
    step, change = trial - here.point, (there.gradient - here.gradient) * is_free
    gain = (here.loss - there.loss)[:, None, None]
    information = np.where(gain > 0, there.information, here.information)
    curvature = np.where(gain > _FAR_FROM_OPTIMUM, information, here.information + here.correction)
    curvature += 1e-6 * np.eye(step.shape[1])
    expected = _times(curvature, step) * is_free
    foreseen, seen = _dot(step, expected) + 1e-100, _dot(step, change)

    # Powell's damping keeps the curvature positive.
    share = np.where(seen < 0.2 * foreseen, 0.8 * foreseen / np.maximum(foreseen - seen, 1e-100), 1)
    change = share[:, None] * change + (1 - share[:, None]) * expected
    curvature -= _outer(expected, expected) / foreseen[:, None, None]
    curvature += _outer(change, change) / (_dot(step, change) + 1e-100)[:, None, None]
    return np.where(np.isfinite(gain), curvature - information, here.correction)


def _dot(first: Points, second: Points) -> Losses:
    return np.sum(first * second, axis=-1)


def _outer(first: Points, second: Points) -> Matrices:
    return first[..., :, None] * second[..., None, :]


def _times(matrices: Matrices, vectors: Points) -> Points:
    return (matrices @ vectors[..., None])[..., 0]
