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
"""In nats: losses that are closer than this count as one optimum."""
EDGE = 1e-9
"""On a bound itself, a weight or a lapse rate of zero would have no gradient."""
NEAR_MINIMUM = np.zeros(())
"""A `correction` that adds nothing, and only says that each start is near its minimum."""
_FIRST_RADIUS, _LARGEST_RADIUS = 0.3, 1.0
_HEAD_START, _PATIENCE = 6, 10
"""After the first number of steps, a search is left if the second would not let it catch up."""
_FAR_FROM_OPTIMUM = 0.3
"""In nats: after a step that gains more, the curvature is the information alone."""


class Evaluation(NamedTuple):
    """An objective's value at each of some points."""

    loss: Losses
    gradient: Points
    information: Matrices
    """An estimate of the loss's curvature that is never negative."""


class Objective(Protocol):
    """A loss for each of several problems, which are numbered from 0."""

    def __call__(self, points: Points, problem: Int[np.ndarray, " searches"], /) -> Evaluation:
        """Evaluate some points, each of which belongs to one of the problems."""


class Minima(NamedTuple):
    """Where some searches are. The first two axes are the problems and the searches of each.

    A search that was not wanted has an infinite loss.
    """

    point: Points
    loss: Losses
    gradient: Points
    information: Matrices
    correction: Matrices
    """What the search has learned to add to the information, to get the curvature."""
    converged: Flags

    def at(self, *index: Any) -> "Minima":
        """The searches at this index."""
        return Minima(*(each[index] for each in self))

    def beside(self, other: "Minima") -> "Minima":
        """These searches and then the `other` ones, within each problem."""
        return Minima(*(np.concatenate(both, axis=1) for both in zip(self, other, strict=True)))


class _Proposal(NamedTuple):
    """The next step of each of some searches."""

    point: Points
    length: Losses
    promise: Losses
    """The gain that the curvature predicts, in nats."""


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
    """Search from every start at once. One that cannot catch up with its problem's best is left.

    Args:
        objective: The losses to minimise.
        starts: Where each problem's searches begin.
        is_free: Which coordinates may move. It broadcasts against `starts`.
        wanted: Which searches to make at all.
        tolerance: The gain, in nats, below which a search has converged.
        correction: That of an earlier search. With it, a start is trusted to be near its minimum.
        steps: The most steps to take.
        good_enough: A loss at which a search ends.
    """
    searches = _Searches(objective, starts, is_free, wanted, correction)
    if not searches.is_open.any():
        return searches.found
    with stage("Searching", int(searches.is_open.sum()), is_steady=False) as advance:
        for count in range(steps or MOST_STEPS):
            proposal = searches.proposal()
            goes_on = searches.close_finished(proposal, tolerance, good_enough, count)
            advance(int(np.sum(~goes_on)))
            if not goes_on.any():
                break
            searches.attempt(_Proposal(*(each[goes_on] for each in proposal)))
    return searches.found


class _Searches:
    """The state of `minimise`. Each method deals with the searches that are still open."""

    def __init__(
        self,
        objective: Objective,
        starts: Points,
        is_free: Any,
        wanted: Any,
        correction: Matrices | None,
    ) -> None:
        shape, size = starts.shape[:2], starts.shape[2]
        self._objective, self._is_free = objective, np.broadcast_to(is_free, starts.shape)
        self._radius = np.full(shape, _FIRST_RADIUS)
        self._pace = np.full(shape, np.inf if correction is None else 0.0)
        """What each search's last step gained."""
        self.found = found = Minima(
            point=np.where(is_free, starts.clip(EDGE, 1 - EDGE), starts),
            loss=np.full(shape, np.inf),
            gradient=np.zeros(starts.shape),
            information=np.zeros((*starts.shape, size)),
            correction=np.zeros((*starts.shape, size)) + (0 if correction is None else correction),
            converged=np.zeros(shape, bool),
        )
        if (wanted := np.broadcast_to(wanted, shape)).any():
            first = _sound(objective(found.point[wanted], wanted.nonzero()[0]))
            found.loss[wanted], found.gradient[wanted], found.information[wanted] = first
        self.is_open = np.isfinite(found.loss)

    def proposal(self) -> _Proposal:
        at = self.is_open.nonzero()
        return _proposal(self.found.at(*at), self._is_free[at], self._radius[at])

    def close_finished(
        self, proposal: _Proposal, tolerance: float, good_enough: float, steps_taken: int
    ) -> Flags:
        """Close those that have converged or are too far behind, and tell which go on."""
        at, promise = self.is_open.nonzero(), proposal.promise
        loss, pace = self.found.loss[at], self._pace[at]
        has_converged = (promise < tolerance) & (pace < tolerance) | (promise < tolerance / 1000)
        has_converged |= loss < good_enough
        behind = loss - self.found.loss.min(axis=1)[at[0]]
        is_lost = behind > 1 + _PATIENCE * np.maximum(promise, pace)
        goes_on = ~has_converged & ~(is_lost & (steps_taken >= _HEAD_START))
        self.found.converged[at], self.is_open[at] = has_converged, goes_on
        return goes_on

    def attempt(self, proposal: _Proposal) -> None:
        """Evaluate the proposed points, learn from them, and move to those that are better."""
        at, found = self.is_open.nonzero(), self.found
        here, there = found.at(*at), _sound(self._objective(proposal.point, at[0]))
        gain = here.loss - there.loss
        self._radius[at] = _next_radius(self._radius[at], proposal.length, gain / proposal.promise)
        self._pace[at] = np.where(gain > 0, gain, np.minimum(self._pace[at], proposal.promise))
        found.correction[at] = _corrected(here, proposal.point, there, self._is_free[at])

        is_better = gain > 0
        moved = tuple(each[is_better] for each in at)
        found.point[moved] = proposal.point[is_better]
        found.loss[moved], found.gradient[moved], found.information[moved] = (
            each[is_better] for each in there
        )


def promise_at(points: Points, found: Evaluation, is_free: Flags, radius: float) -> Losses:
    """What the first step of a search from each point would promise to gain."""
    no_correction = np.zeros_like(found.information)
    here = Minima(points, *_sound(found), no_correction, np.zeros(len(points), bool))
    is_free = np.broadcast_to(is_free, points.shape)
    return _proposal(here, is_free, np.full(len(points), radius)).promise


def _sound(evaluation: Evaluation) -> Evaluation:
    """A point with no finite loss or gradient is as bad as can be."""
    loss, gradient, information = evaluation
    is_finite = np.isfinite(loss) & np.isfinite(information).all(axis=(1, 2))
    return Evaluation(
        np.where(is_finite, loss, np.inf),
        np.where(is_finite[:, None], gradient, 0),
        np.where(is_finite[:, None, None], information, 0),
    )


def _proposal(here: Minima, is_free: Flags, radius: Losses) -> _Proposal:
    """The best point within the radius, if the loss were quadratic in the angles."""
    angle = np.arcsin(np.clip(2 * here.point - 1, -1, 1))
    stretch, bend = is_free * np.cos(angle) / 2, is_free * -np.sin(angle) / 2
    curvature = (here.information + here.correction) * _outer(stretch, stretch)
    curvature += (here.gradient * bend + ~is_free)[:, None] * np.eye(angle.shape[1])
    values, vectors = np.linalg.eigh(curvature)
    pull = -_times(vectors.mT, here.gradient * stretch)
    step = _step_within(radius, pull, values)
    promise = np.sum(pull * step - values * step**2 / 2, axis=1)
    moved = np.clip((1 + np.sin(angle + _times(vectors, step))) / 2, EDGE, 1 - EDGE)
    return _Proposal(np.where(is_free, moved, here.point), np.linalg.norm(step, axis=1), promise)


def _step_within(radius: Losses, pull: Points, values: Points) -> Points:
    """Newton's step along the curvature's eigenvectors, damped until it fits within the radius.

    The damping is itself found by Newton's method (Moré & Sorensen, 1983).
    """
    damping = np.max(np.abs(pull) / radius[:, None] - values, axis=1, initial=0)
    for _ in range(6):
        stiffness = np.maximum(values + damping[:, None], np.abs(pull) / radius[:, None] + 1e-100)
        step = pull / stiffness
        length = np.linalg.norm(step, axis=1)
        excess = np.maximum(length / radius - 1, 0)
        damping += excess * length**2 / (np.sum(step**2 / stiffness, axis=1) + 1e-100)
    return step


def _next_radius(radius: Losses, length: Losses, share_kept: Losses) -> Losses:
    """Widen a trust region whose last step kept most of its promise, and narrow one that failed."""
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
