"""Maximum likelihood from many starts, for several subsets of the observations at once."""

import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from induce.estimation.lbfgs import SAME_OPTIMUM, Losses, Minima, Objective, Open, Points, descend
from induce.estimation.likelihood import Likelihood
from induce.estimation.plateaus import PROBES, promising_points
from induce.estimation.scoring import Scores
from induce.messages import InputError, check_count
from induce.model import Status
from induce.progress import stage

Counted = Bool[np.ndarray, "fits units"]
_SCREENED_PER_START = 8
_MEAN_TOLERANCE, _DENSITY_TOLERANCE = 0.002, 0.05


class Estimates(NamedTuple):
    """One fit for each subset. `likelihood` is the last that was used, after any refinement."""

    likelihood: Likelihood
    shared: Float[np.ndarray, "fits shared"]
    own: Float[np.ndarray, "fits groups own"]
    scores: Scores
    converged: Bool[np.ndarray, "fits groups"]
    agreeing: Int[np.ndarray, "fits groups"]
    """How many starts ended at the best optimum."""


def check_starts(starts: int) -> None:
    check_count("starts", starts, 1, 1000)


def estimate(likelihood: Likelihood, counted: Counted, starts: int) -> Estimates:
    with stage(f"Fitting {likelihood.candidate.label}"):
        search = _Search(likelihood, counted)
        found = search.from_many(starts)
        while np.any(found.scores.status == Status.IMPRECISE):
            if (finer := found.likelihood.refined()) is None:
                break
            search = _Search(finer, counted)
            check = finer(found.shared, found.own, counted).scores
            if _agree(found.scores, check, finer.candidate.respondent.response.draws):
                # Agreement outweighs a grid's doubts about itself, unless it is the last resort.
                has_finer = finer.candidate.respondent.model.refined() is not None
                status = check.status * ~(has_finer & (check.status == Status.IMPRECISE))
                return found._replace(scores=found.scores._replace(status=status))
            found = search.polished(found.shared, found.own, found.agreeing)
    return found


def maximum(likelihood: Likelihood, starts: int) -> Estimates:
    """One fit, to every observation."""
    return estimate(likelihood, np.ones((1, len(likelihood.first_of_unit)), bool), starts)


def _agree(coarse: Scores, fine: Scores, draws: bool) -> bool:
    if draws and np.abs(coarse.log_likelihood - fine.log_likelihood).max() > _DENSITY_TOLERANCE:
        return False
    return bool(np.abs(coarse.expected - fine.expected).max() <= _MEAN_TOLERANCE)


class _Search:
    def __init__(self, likelihood: Likelihood, counted: Counted) -> None:
        self.likelihood, self.counted = likelihood, counted
        self.shared_count = len(likelihood.candidate.shared)

    def from_many(self, starts: int) -> Estimates:
        candidate, fits = self.likelihood.candidate, len(self.counted)
        points = starting_points(self.likelihood, starts)
        shared, own = self._tied(points[:1].repeat(fits, axis=0))
        agreeing = np.full(own.shape[:2], starts)
        if not candidate.free:
            return self._result(shared, own, np.array(True), agreeing)
        if candidate.shared:
            best, agreeing = self._all_alike(points, starts)
            shared, own = self._tied(best.points[:, 0])
        if candidate.individual:
            best, agreeing = self._each_alone(points[:, self.shared_count :], shared, own, starts)
            own = best.points
        if candidate.shared and candidate.individual:
            return self.polished(shared, own, agreeing)
        return self._result(shared, own, best.converged, agreeing)

    def polished(self, shared: np.ndarray, own: np.ndarray, agreeing: np.ndarray) -> Estimates:
        """Every parameter at once, from one start."""
        if not self.likelihood.candidate.free:
            return self._result(shared, own, np.array(True), agreeing)
        if not self.shared_count:
            best = descend(self._separate(shared, 1), own, 1)
            return self._result(shared, best.points, best.converged, agreeing)

        def split(points: Points) -> tuple[np.ndarray, np.ndarray]:
            first, rest = np.split(points[:, 0], [self.shared_count], axis=1)
            return first, rest.reshape(len(points), *own.shape[1:])

        def objective(points: Points, lanes: np.ndarray, _: Open) -> tuple[Losses, Points]:
            losses, shared_gradient, own_gradient = self._losses(*split(points), lanes)
            gradients = np.hstack([shared_gradient, own_gradient.reshape(len(lanes), -1)])
            return losses.sum(axis=1, keepdims=True), gradients[:, None]

        start = np.hstack([shared, own.reshape(len(own), -1)])[:, None]
        best = descend(objective, start, 1)
        return self._result(*split(best.points), best.converged, agreeing)

    def _all_alike(self, points: np.ndarray, starts: int) -> tuple[Minima, np.ndarray]:
        """With every group at the same values."""

        def objective(points: Points, lanes: np.ndarray, _: Open) -> tuple[Losses, Points]:
            losses, shared_gradient, own_gradient = self._losses(
                *self._tied(points[:, 0]), lanes // starts
            )
            gradients = np.hstack([shared_gradient, own_gradient.sum(axis=1)])
            return losses.sum(axis=1, keepdims=True), gradients[:, None]

        screened = self._screen(*self._tied(points), np.arange(len(self.counted)))
        chosen = np.argsort(screened.sum(axis=2), axis=1)[:, :starts]
        finalists = max(starts // 4, 2) if self.likelihood.is_costly else None
        minima = descend(objective, points[chosen.reshape(-1, 1)], starts, finalists)
        return _best(minima, starts)

    def _each_alone(
        self, points: np.ndarray, shared: np.ndarray, own: np.ndarray, starts: int
    ) -> tuple[Minima, np.ndarray]:
        """Each group's own values, at fixed shared ones. The first start is `own`."""
        spread = points[:, None].repeat(own.shape[1], axis=1)
        beginnings = []
        for fit, values in enumerate(shared):
            screened = self._screen(np.tile(values, (len(points), 1)), spread, np.array([fit]))[0]
            ranked = points[np.argsort(screened, axis=0)]
            beginnings.append(
                np.concatenate([own[fit : fit + bool(self.shared_count)], ranked])[:starts]
            )
        objective = self._separate(shared, starts)
        minima = descend(objective, np.concatenate(beginnings), starts)
        best, agreeing = _best(minima, starts)
        further = self._past_plateaus(shared, best)
        return further, np.where(further.losses < best.losses - SAME_OPTIMUM, 1, agreeing)

    def _past_plateaus(self, shared: np.ndarray, best: Minima) -> Minima:
        candidate, one_each = self.likelihood.candidate, self._separate(shared, 1)
        is_movable = np.isin(candidate.individual, list(candidate.respondent.model.parameters))
        if not is_movable.any():
            return best

        def rise(fit: int, points: Points, is_open: Open) -> Losses:
            losses, lanes = np.zeros(is_open.shape), is_open.any(axis=1)
            losses[lanes] = one_each(points[lanes], np.full(lanes.sum(), fit), is_open[lanes])[0]
            return losses - best.losses[fit]

        probes = (
            promising_points(functools.partial(rise, fit), points, is_movable)
            for fit, points in enumerate(best.points)
        )
        starts, wanted = map(np.concatenate, zip(*probes, strict=True))
        if not wanted.any():
            return best
        found = descend(self._separate(shared, PROBES), starts, 1, wanted=wanted)
        found = _best(found._replace(losses=np.where(wanted, found.losses, np.inf)), PROBES)[0]
        is_better = found.losses < best.losses - SAME_OPTIMUM / 10
        return Minima(
            np.where(is_better[..., None], found.points, best.points),
            np.where(is_better, found.losses, best.losses),
            np.where(is_better, found.converged, best.converged),
        )

    def _separate(self, shared: np.ndarray, starts: int) -> Objective:
        def objective(points: Points, lanes: np.ndarray, wanted: Open) -> tuple[Losses, Points]:
            fits = lanes // starts
            losses, _, gradients = self._losses(shared[fits], points, fits, wanted)
            return losses, gradients

        return objective

    def _screen(self, shared: np.ndarray, own: np.ndarray, fits: np.ndarray) -> np.ndarray:
        """Each fit's loss at each point, by group. One evaluation serves every fit."""
        terms = self.likelihood(shared, own, self.counted[[0] * len(own)]).scores.log_likelihood
        return np.stack(
            [-self.likelihood.by_group(np.where(self.counted[i], terms, 0)) for i in fits]
        )

    def _losses(
        self, shared: np.ndarray, own: np.ndarray, fits: np.ndarray, wanted: Open | None = None
    ) -> tuple[np.ndarray, ...]:
        scores, shared_gradient, own_gradient = self.likelihood(
            shared, own, self.counted[fits], wanted
        )
        terms = np.where(self.counted[fits], scores.log_likelihood, 0)
        return -self.likelihood.by_group(terms), -shared_gradient, -own_gradient

    def _tied(self, points: Float[np.ndarray, "lanes free"]) -> tuple[np.ndarray, np.ndarray]:
        own = points[:, None, self.shared_count :].repeat(self.likelihood.groups, axis=1)
        return points[:, : self.shared_count], own

    def _result(
        self, shared: np.ndarray, own: np.ndarray, converged: np.ndarray, agreeing: np.ndarray
    ) -> Estimates:
        scores = self.likelihood(shared, own, self.counted).scores
        if (failed := np.any(scores.status == Status.NOT_FINITE, axis=0)).any():
            data, first = self.likelihood.data, self.likelihood.first_of_unit[np.argmax(failed)]
            raise InputError(
                f"{data.table.place(data.rows[first])}: {self.likelihood.candidate.label} gives no "
                "finite likelihood there. Check for values far out of scale."
            )
        flags = (np.broadcast_to(each, own.shape[:2]) for each in (converged, agreeing))
        return Estimates(self.likelihood, shared, own, scores, *flags)


def starting_points(likelihood: Likelihood, starts: int) -> Float[np.ndarray, "count free"]:
    """Points to screen, spread over the typical ranges. The first holds the model's own values."""
    from scipy.stats import qmc  # It is slow to import.

    respondent, names = likelihood.candidate.respondent, likelihood.candidate.free
    count = starts * _SCREENED_PER_START
    points = qmc.Halton(max(len(names), 1), seed=likelihood.context.seed).random(count)
    for place, name in enumerate(names):
        scale, value = respondent.parameters[name], respondent.settings[name]
        low, high = scale._position(scale.typical)
        points[:, place] = low + (high - low) * points[:, place]
        lanes = slice(None) if name in respondent.response.spreads else 0
        points[lanes, place] = (low + high) / 2 if value is None else scale._position(value)
    return np.clip(points[:, : len(names)], 0.01, 0.99)


def _best(minima: Minima, starts: int) -> tuple[Minima, Int[np.ndarray, "fits problems"]]:
    points, losses, converged = (each.reshape(-1, starts, *each.shape[1:]) for each in minima)
    lowest = losses.min(axis=1, keepdims=True)
    # Of equals, one that has converged.
    chosen = np.argmin(losses + 1e-3 * ~converged, axis=1)
    at = np.arange(len(chosen))[:, None], chosen, np.arange(chosen.shape[1])[None]
    agreeing = np.sum(losses <= lowest + SAME_OPTIMUM, axis=1)
    return Minima(points[at], losses[at], converged[at]), agreeing
