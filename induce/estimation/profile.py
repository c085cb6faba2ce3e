"""Widens the intervals that the curvature makes too short, by the profile likelihood.

An end is too near if the other parameters can make up for it, as along a curved ridge, or where a
logarithmic scale is flat. So it moves out while they are refitted. That search can be stranded on a
plateau, so a far end is then tested: a good fit just beyond it is sought from other starts.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from induce.estimation.covariance import PerParameter
from induce.estimation.search.optimiser import (
    NEAR_MINIMUM,
    SAME_OPTIMUM,
    Evaluation,
    Flags,
    Losses,
    Matrices,
    Objective,
    Points,
    minimise,
)
from induce.estimation.search.starts import scattered
from induce.execution.episodes import Indices

SCREENED = 8, 128
"""The episodes and responses that pick where an end is tested from. The test is on them all."""
_ROUNDS, _LONGEST_STEP = 12, 0.25
_SHORTEST_STEP = 0.02
"""As a share of the distance. An end that is pinned down this closely stays on the far side."""
_STEPS, _TOLERANCE = 20, 0.02
"""Of one refit, whose loss is in multiples of the drop."""
_TESTS, _STARTS = 4, 16
_WITHIN = 0.85
"""An end at which the loss has risen by less than this share of the drop moves on."""
_LEAST_EXPECTED, _MOST_EXPECTED = 0.7, 1.5
"""An end whose rise is between these is trusted without a refit."""
_OFF_RIDGE, _FAR_OFF_RIDGE = 3, 30
"""Rises that show a step to have left the ridge. A first step is retried only past the second."""
_WELL_WITHIN = 0.25
"""A refit that gets below this share need not finish."""
_FAR = 0.01
"""An end that is nearer than this is too well settled for another optimum to lie beyond it."""
_MARGIN = 0.1
"""How far beyond an end it is tested, as a share of its distance from the estimate."""
_WORTH_REFITTING = 5
"""The most that a test's start may have risen, in multiples of the drop."""


class Profile(NamedTuple):
    """What the search for each problem's intervals found."""

    low: PerParameter
    high: PerParameter
    is_short: Bool[np.ndarray, "problems k"]
    """Whether the interval was still growing when the search stopped."""
    best: PerParameter
    """The estimate, unless the search came upon a clearly better fit."""


def interval_ends(
    objective: Objective,
    screening: Objective,
    position: PerParameter,
    covariance: Matrices,
    reach: PerParameter,
    drop: PerParameter,
    is_irregular: Bool[np.ndarray, " problems"],
    is_learners: Bool[np.ndarray, " k"],
    wanted: Bool[np.ndarray, "problems 2k"],
) -> Profile:
    """The two positions, at least `reach` away, at which the best loss has risen by `drop`.

    `screening` is a cheaper objective that ranks points alike. Where a problem `is_irregular`,
    every end is refitted. Elsewhere an end is trusted if the loss has risen there as expected.
    `wanted` marks the lower ends to seek, and then the upper ones.
    """
    ends = _Ends(objective, position, covariance, reach, drop, wanted.sum(axis=1) > 0)
    is_open = wanted & ends.is_inside
    rise = ends.rises(ends.along(ends.distance), is_open & ~is_irregular[:, None])
    is_open &= is_irregular[:, None] | (rise < _LEAST_EXPECTED) | (rise > _MOST_EXPECTED)
    is_untested = is_open.any(axis=1, keepdims=True) & wanted & np.tile(is_learners, 2)
    for test in range(_TESTS):
        is_open = ends.follow(is_open)
        is_untested = is_untested & ends.is_inside & (ends.distance > _FAR)
        is_open |= ends.beaten(screening, is_untested & ~is_open, is_learners, test)
        is_untested = is_open
        if not is_open.any():
            break
    is_short = (ends.follow(is_open) | is_open) & ends.is_inside
    low, high = np.split(np.clip(ends.centre + ends.side * ends.distance, 0, 1), 2, axis=1)
    return Profile(low, high, np.logical_or(*np.split(is_short, 2, axis=1)), ends.best_point)


class _Ends:
    """The search for the ends of some problems' intervals.

    Arrays have a row per problem, and a column for each lower end and then each upper one.
    `distance` is that of the end from the estimate. `_near` is the farthest distance at which the
    other parameters are known to fit well, as they do at `_near_points`. A rise of the loss is in
    multiples of the drop, so an end lies where it is 1.
    """

    def __init__(
        self,
        objective: Objective,
        position: PerParameter,
        covariance: Matrices,
        reach: PerParameter,
        drop: PerParameter,
        wanted: Bool[np.ndarray, " problems"],
    ) -> None:
        self._objective, size = objective, position.shape[1]
        self.side = np.repeat([-1, 1], size)
        self.centre, self.distance, self._drop = (np.tile(it, 2) for it in (position, reach, drop))
        self._limit = np.where(self.side < 0, self.centre, 1 - self.centre)
        self._shortest = self.distance.copy()
        self._is_pinned = np.tile(np.eye(size, dtype=bool), (2, 1))
        lines = covariance / np.linalg.diagonal(covariance)[..., None]
        self._heading = self.side[:, None] * np.tile(lines, (1, 2, 1))
        self._near, self._near_rise = np.zeros(self.centre.shape), np.full(self.centre.shape, 0.01)
        self._near_points = position[:, None].repeat(2 * size, axis=1)
        self.best_point, self._lowest_rise = position.copy(), np.full(len(position), -SAME_OPTIMUM)
        self._best = np.zeros(len(position))
        if wanted.any():
            self._best[wanted] = objective(position[wanted], np.flatnonzero(wanted)).loss

    @property
    def is_inside(self) -> Flags:
        return self.distance < self._limit

    def along(self, distance: Losses) -> Points:
        """Where the other parameters are expected to fit best at each distance."""
        return np.clip(self._near_points + (distance - self._near)[..., None] * self._heading, 0, 1)

    def rises(self, points: Points, wanted: Flags) -> Losses:
        """How far the loss has risen at each wanted end's point. It is infinite for the others."""
        rise = np.full(wanted.shape, np.inf)
        if wanted.any():
            rise[wanted] = self._relative(points[wanted], np.flatnonzero(wanted)).loss
        return rise

    def follow(self, is_open: Flags) -> Flags:
        """Moves the open ends along their ridges, and gives those that are still moving."""
        for _ in range(_ROUNDS):
            if not is_open.any():
                break
            points, rise = self._refitted(self.along(self.distance), is_open)
            step, is_within = self.distance - self._near, is_open & (rise < _WITHIN)
            # A step that leaves the ridge can strand the search, so it is tried at half length.
            is_lost = is_open & (rise > _OFF_RIDGE)
            is_past = is_open & (rise > 1) & ~is_lost
            growth = np.where(is_past, rise / self._near_rise, 2)
            crossing = self._near - np.log(self._near_rise) / np.log(growth) * step
            self.distance = np.where(is_past, crossing, self.distance)
            is_nearly = is_open & ~is_within & (rise < 1)
            self.distance = np.where(is_nearly, self._extended(rise), self.distance)

            secant = (points - self._near_points) / np.where(is_within, step, 1)[..., None]
            self._accept(is_within, self.distance, points, rise, secant)
            may_retry = is_lost & ((self._near > 0) | (rise > _FAR_OFF_RIDGE))
            may_retry &= step > _SHORTEST_STEP * self.distance
            is_open = (is_within & (self._near < self._limit)) | may_retry
            self._step(is_open, np.where(is_lost, step / 2, self._onward(step)))
        self.distance = np.maximum(self.distance, self._shortest)
        return is_open

    def beaten(
        self, screening: Objective, wanted: Flags, is_learners: Bool[np.ndarray, " k"], seed: int
    ) -> Flags:
        """The ends beyond which a good fit is found. They then go on from there."""
        if not wanted.any():
            return wanted
        beyond = np.minimum((1 + _MARGIN) * self.distance, self._limit)
        points = self.along(beyond)
        starts = scattered(_STARTS, len(is_learners), seed)[:, None, None]
        others = np.where(is_learners & ~self._is_pinned, starts, points)
        tried = np.concatenate([points[None], others])[:, wanted]
        problem = np.tile(wanted.nonzero()[0], len(tried))
        losses = screening(np.concatenate(tried), problem).loss.reshape(tried.shape[:2])
        best = np.nan_to_num(losses, nan=np.inf).argmin(axis=0)
        points[wanted] = tried[best, np.arange(len(best))]

        wanted = self.rises(points, wanted) < _WORTH_REFITTING
        points, rise = self._refitted(points, wanted)
        is_beaten = wanted & (rise < _WITHIN)
        self._accept(is_beaten, beyond, points, rise, self.side[:, None] * self._is_pinned)
        self._step(is_beaten, self._onward(beyond / 3))
        self.distance = np.maximum(self.distance, self._shortest)
        return is_beaten & (self._near < self._limit)

    def _accept(
        self, chosen: Flags, distance: Losses, points: Points, rise: Losses, heading: Points
    ) -> None:
        self._near = np.where(chosen, distance, self._near)
        self._near_rise = np.where(chosen, rise, self._near_rise)
        self._near_points = np.where(chosen[..., None], points, self._near_points)
        self._heading = np.where(chosen[..., None], heading, self._heading)

    def _extended(self, rise: Losses) -> Losses:
        """Where a rise that is nearly 1 reaches it, if it goes on as a power of the distance."""
        with np.errstate(all="ignore"):
            power = np.log(rise / self._near_rise) / np.log(self.distance / self._near)
        return self.distance / rise ** (1 / np.where(self._near > 0, power, 2).clip(0.5, 2))

    def _onward(self, step: Losses) -> Losses:
        """The next step: as far as a parabola predicts, within limits."""
        predicted = self._near * (1 / np.sqrt(self._near_rise) - 1)
        return np.minimum(np.minimum(predicted, 3 * step), _LONGEST_STEP)

    def _step(self, chosen: Flags, step: Losses) -> None:
        self.distance = np.where(chosen, np.minimum(self._near + step, self._limit), self.distance)

    def _refitted(self, points: Points, wanted: Flags) -> tuple[Points, Losses]:
        """The best points and their rises, with each end's own parameter held where it is."""
        # A parameter exactly on its bound would be slow to move off it.
        starts = np.where(self._is_pinned, points.clip(1e-9, 1 - 1e-9), points.clip(1e-3, 1 - 1e-3))
        found = minimise(
            self._relative,
            starts.reshape(wanted.size, 1, -1),
            np.tile(~self._is_pinned, (len(wanted), 1))[:, None],
            wanted.reshape(-1, 1),
            _TOLERANCE,
            correction=NEAR_MINIMUM,
            steps=_STEPS,
            good_enough=_WELL_WITHIN,
        )
        return found.point.reshape(points.shape), found.loss.reshape(wanted.shape).clip(0.01)

    def _relative(self, points: Points, end: Indices) -> Evaluation:
        """The objective in multiples of each end's drop. Every point also informs the others."""
        problem, drop = end // len(self.side), self._drop.flat[end]
        loss, gradient, information = self._objective(points, problem)
        rise = loss - self._best[problem]
        # A good point on the way to one end lies within every parameter's interval.
        offsets = self.side * (np.tile(points, 2) - self.centre[problem])
        np.maximum.at(self._shortest, problem, offsets * (rise[:, None] < self._drop[problem]))
        np.fmin.at(self._lowest_rise, problem, rise)
        is_best = rise == self._lowest_rise[problem]
        self.best_point[problem[is_best]] = points[is_best]
        return Evaluation(rise / drop, gradient / drop[:, None], information / drop[:, None, None])
