"""The profile likelihood of weighted sums of the parameters, such as a contrast of conditions.

Each sum takes the place of its heaviest axis, so that it can be profiled as a parameter is.
"""

import numpy as np
from jaxtyping import Bool, Float

from induce.estimation.profile import interval_ends
from induce.estimation.search.optimiser import (
    NEAR_MINIMUM,
    Evaluation,
    Matrices,
    Objective,
    Points,
    minimise,
)
from induce.execution.episodes import Indices

PerSum = Float[np.ndarray, " sums"]
SumFlags = Bool[np.ndarray, " sums"]
_TOLERANCE, _STEPS = 0.02, 20


class Sums:
    """An `Objective` with a problem for each sum, in that sum's own coordinates.

    Each has a row of `weights`, and belongs to one `problem` of the `objective`. The `points` and
    `covariances` are those of that objective's problems.
    """

    def __init__(
        self,
        objective: Objective,
        problem: Indices,
        weights: Points,
        points: Points,
        covariances: Matrices,
    ) -> None:
        self._objective, self._problem, identity = objective, problem, np.eye(weights.shape[1])
        self._is_own = identity[np.abs(weights).argmax(axis=1)] == 1
        self._span = np.abs(weights).sum(axis=1)
        """How far the sum moves along its own axis, from 0 to 1."""
        scaled = weights / self._span[:, None]
        forward = np.where(self._is_own[..., None], scaled[:, None], identity)
        self._back, self._position = np.linalg.inv(forward), _turned(forward, points[problem])
        self._covariance = forward @ covariances[problem] @ forward.mT

    def __call__(self, points: Points, which: Indices, /) -> Evaluation:
        back = self._back[which]
        loss, gradient, information = self._objective(_turned(back, points), self._problem[which])
        return Evaluation(loss, (gradient[:, None] @ back)[:, 0], back.mT @ information @ back)

    def ends(
        self, reach: PerSum, drop: PerSum, is_irregular: SumFlags, sides: Bool[np.ndarray, "2 sums"]
    ) -> tuple[Float[np.ndarray, "2 sums"], SumFlags]:
        """Each sum's distances, of at least `reach`, to its two ends; and whether any is short."""
        position, own = self._position, self._is_own
        found = interval_ends(
            self,
            self,
            position,
            self._covariance,
            np.where(own, (reach / self._span)[:, None], 1),
            np.broadcast_to(drop[:, None], own.shape),
            is_irregular,
            is_learners=np.zeros(own.shape[1], bool),
            wanted=np.hstack(list(sides[..., None] & own)),
        )
        distances = np.stack([position - found.low, found.high - position])[:, own] * self._span
        return np.maximum(distances, reach), found.is_short[own]

    def rises(self, change: PerSum, wanted: SumFlags) -> PerSum:
        """How far the best loss rises with each sum so changed. It is infinite if not found."""
        own, rises = self._is_own, np.full(len(wanted), np.inf)
        lines = self._covariance[own]
        starts = self._position + lines * (change / self._span / lines[own])[:, None]
        if (wanted := wanted & (np.abs(starts[own] - 0.5) < 0.5)).any():
            # A parameter exactly on its bound would be slow to move off it.
            starts = np.where(own, starts, starts.clip(1e-3, 1 - 1e-3))
            found = minimise(
                self,
                starts[:, None],
                is_free=~own[:, None],
                wanted=wanted[:, None],
                tolerance=_TOLERANCE,
                correction=NEAR_MINIMUM,
                steps=_STEPS,
            )
            best = self(self._position[wanted], np.flatnonzero(wanted)).loss
            rises[wanted] = np.maximum(found.loss[wanted, 0] - best, 0)
        return rises


def _turned(matrices: Matrices, points: Points) -> Points:
    """The points under some linear maps around the middle of the cube."""
    return 0.5 + (matrices @ (points - 0.5)[..., None])[..., 0]
