"""Widens the intervals that the curvature makes too short, by the profile likelihood.

An end is too near if the other parameters can make up for it, as along a curved ridge, or where a
logarithmic scale is flat. So it moves out while they are refitted. That search can be stranded on a
plateau, so each end is then tested: a good fit just beyond it is sought from other starts.
"""

from collections.abc import Callable

import numpy as np
from jaxtyping import Bool, Float

from induce.estimation.lbfgs import Losses, Open, Points, descend

PerParameter = Float[np.ndarray, "problems k"]
Loss = Callable[[Points, Open], tuple[Losses, Points]]

_ROUNDS, _STEPS, _LONGEST_STEP = 8, 30, 0.25
_TESTS, _STARTS = 4, 16
_MARGIN = 0.1
"""How far beyond an end it is tested, as a share of its distance from the estimate."""
_WORTH_REFITTING = 5
"""The most that a test's start may have risen, in multiples of the rise that ends an interval."""


def interval_ends(
    loss: Loss,
    position: PerParameter,
    covariance: Float[np.ndarray, "problems k k"],
    reach: PerParameter,
    drop: PerParameter,
    is_irregular: Bool[np.ndarray, "problems k"],
    is_held: Bool[np.ndarray, "problems k"],
    is_learners: Bool[np.ndarray, " k"],
    wanted: Bool[np.ndarray, " problems"],
) -> tuple[PerParameter, PerParameter, Bool[np.ndarray, "problems k"]]:
    """The two positions, at least `reach` away, at which the best loss has risen by about `drop`.

    The third result marks the intervals that were still growing when the search stopped.
    """
    ends = _Ends(loss, position, covariance, reach, drop, wanted)
    # The covariance leaves out what happens when a parameter comes off its bound.
    is_as_predicted = ends.is_as_predicted & ~is_held.any(axis=1)
    is_open = wanted & ends.is_inside & ~is_as_predicted
    is_doubtful = wanted & (is_open.any(axis=0) | is_irregular.any(axis=1))
    is_untested = is_doubtful & np.tile(is_learners, 2)[:, None]
    for test in range(_TESTS):
        is_open = ends.follow(is_open)
        is_open |= ends.beaten(is_untested & ends.is_inside & ~is_open, is_learners, test)
        if not (is_untested := is_open).any():
            break
    is_short = ends.follow(is_open) | is_open & ends.is_inside
    low, high = np.split(np.clip(ends.centre + ends.side * ends.distance, 0, 1), 2)
    return low.T, high.T, np.logical_or(*np.split(is_short, 2)).T


class _Ends:
    """Arrays have a row for each lower end and then each upper one, and a column per problem.

    `distance` is that of the end from the estimate. `near` is the farthest distance at which the
    other parameters are known to fit well, as they do at `near_points`.
    """

    def __init__(
        self,
        loss: Loss,
        position: PerParameter,
        covariance: Float[np.ndarray, "problems k k"],
        reach: PerParameter,
        drop: PerParameter,
        wanted: Bool[np.ndarray, " problems"],
    ) -> None:
        size, self.loss, self.position = position.shape[1], loss, position
        self.pinned = np.tile(np.eye(size, dtype=bool), (2, 1))[:, None]
        self.side, self.drop = np.repeat([[-1], [1]], size, axis=0), np.tile(drop.T, (2, 1))
        self.centre, self.distance = np.tile(position.T, (2, 1)), np.tile(reach.T, (2, 1))
        self.limit = np.where(self.side < 0, self.centre, 1 - self.centre)
        lines = (covariance / np.linalg.diagonal(covariance)[..., None]).swapaxes(0, 1)
        self.heading = self.side[..., None] * np.tile(lines, (2, 1, 1))
        self.shortest, self.near, self.near_rise = self.distance, 0 * self.distance, self.drop / 100
        self.near_points = np.broadcast_to(position, self.heading.shape)

        losses = loss(np.concatenate([position[None], self._along(self.distance)]), wanted)[0]
        self.best, rise = losses[0], losses[1:] - losses[0]
        self.is_as_predicted = (rise > 0.7 * self.drop) & (rise < 1.5 * self.drop)

    @property
    def is_inside(self) -> Open:
        return self.distance < self.limit

    def follow(self, is_open: Open) -> Open:
        """Moves the open ends along their ridges, and gives those that are still moving."""
        drop = self.drop
        for _ in range(_ROUNDS):
            if not is_open.any():
                break
            points, rise = self._refitted(self._along(self.distance), is_open)
            step, is_within = self.distance - self.near, is_open & (rise < 0.85 * drop)
            # A step that leaves the ridge can strand the search, so it is tried at half length.
            is_lost = is_open & (rise > 3 * drop)
            is_past = is_open & (rise > drop) & ~is_lost
            growth = np.where(is_past, rise / self.near_rise, 2)
            crossing = self.near + np.log(drop / self.near_rise) / np.log(growth) * step
            self.distance = np.where(is_past, crossing, self.distance)

            secant = (points - self.near_points) / np.where(is_within, step, 1)[..., None]
            self._accept(is_within, self.distance, points, rise, secant)
            may_retry = is_lost & ((self.near > 0) | (rise > 30 * drop))
            is_open = (is_within & (self.near < self.limit)) | may_retry
            self._step(is_open, np.where(is_lost, step / 2, self._onward(step)))
        self.distance = np.maximum(self.distance, self.shortest)
        return is_open

    def beaten(self, wanted: Open, is_learners: Bool[np.ndarray, " k"], seed: int) -> Open:
        """The ends beyond which a good fit is found. They then go on from there."""
        from scipy.stats import qmc  # It is slow to import.

        if not wanted.any():
            return wanted
        beyond = np.minimum((1 + _MARGIN) * self.distance, self.limit)
        starts = points = self._along(beyond)
        rise = self._rise(points, wanted)
        for scattered in qmc.Halton(len(is_learners), seed=seed).random(_STARTS):
            tried = np.where(is_learners & ~self.pinned, scattered, starts)
            its_rise = self._rise(tried, wanted)
            points = np.where((its_rise < rise)[..., None], tried, points)
            rise = np.fmin(its_rise, rise)
        wanted = wanted & (rise < _WORTH_REFITTING * self.drop)
        points, rise = self._refitted(points, wanted)
        is_beaten = wanted & (rise < 0.85 * self.drop)
        self._accept(is_beaten, beyond, points, rise, self.side[..., None] * self.pinned)
        self._step(is_beaten, self._onward(beyond / 3))
        self.distance = np.maximum(self.distance, self.shortest)
        return is_beaten & (self.near < self.limit)

    def _along(self, distance: Losses) -> Points:
        return np.clip(self.near_points + (distance - self.near)[..., None] * self.heading, 0, 1)

    def _accept(
        self, chosen: Open, distance: Losses, points: Points, rise: Losses, heading: Points
    ) -> None:
        self.near = np.where(chosen, distance, self.near)
        self.near_rise = np.where(chosen, rise, self.near_rise)
        self.near_points = np.where(chosen[..., None], points, self.near_points)
        self.heading = np.where(chosen[..., None], heading, self.heading)

    def _onward(self, step: Losses) -> Losses:
        """The next step: as far as a parabola predicts, within limits."""
        predicted = self.near * (np.sqrt(self.drop / self.near_rise) - 1)
        return np.minimum(np.minimum(predicted, 3 * step), _LONGEST_STEP)

    def _step(self, chosen: Open, step: Losses) -> None:
        self.distance = np.where(chosen, np.minimum(self.near + step, self.limit), self.distance)

    def _rise(self, points: Points, wanted: Open) -> Losses:
        rows, rise = wanted.any(axis=1), np.full(wanted.shape, np.inf)
        rise[rows] = self.loss(points[rows], wanted[rows])[0] - self.best
        return rise

    def _refitted(self, points: Points, is_open: Open) -> tuple[Points, Losses]:
        def objective(moved: Points, rows: np.ndarray, groups: Open) -> tuple[Losses, Points]:
            losses, gradients = self.loss(np.where(self.pinned[rows], points[rows], moved), groups)
            return losses - self.best, gradients * ~self.pinned[rows]

        if not is_open.any():
            return points, self.drop
        # A parameter exactly on its bound would not move off it.
        found = descend(objective, points.clip(1e-3, 1 - 1e-3), 1, wanted=is_open, steps=_STEPS)
        points = np.where(self.pinned, points, found.points)
        rise = np.maximum(found.losses, self.drop / 100)
        # A good point on one parameter's profile lies within every parameter's interval.
        is_good = is_open[..., None] & (rise[..., None] < np.split(self.drop, 2)[0].T)
        offsets = np.where(is_good, points - self.position, 0)
        farthest = np.hstack([-offsets.min(axis=0), offsets.max(axis=0)]).T
        self.shortest = np.maximum(self.shortest, farthest)
        return points, rise
