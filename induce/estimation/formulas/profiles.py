"""The intervals and tests of a fit with formulas, from its curvature and its profile likelihood.

The curvature alone misleads in two ways. Where a learner's other parameters can make up for a term,
that term seems far better known than it is. And where a condition's value is near zero, a logarithm
is so flat that even a huge effect seems uncertain.
"""

import functools
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from scipy.special import ndtri, stdtr

from induce.estimation.covariance import FLAT, is_flat, is_held
from induce.estimation.formulas.marginal import Marginal
from induce.estimation.formulas.regression import Coefficients
from induce.estimation.formulas.search import Solution
from induce.estimation.formulas.summary import Quantities
from induce.estimation.formulas.uncertainty import uncertainty
from induce.estimation.intervals import MOST_WIDENING, Intervals, parameter_rows, reach_of
from induce.estimation.profile import SCREENED, Profile, interval_ends
from induce.estimation.search.optimiser import SAME_OPTIMUM, Evaluation, Matrices, Objective, Points
from induce.execution.episodes import Indices
from induce.progress import stage

Gradients = Float[np.ndarray, "studies size quantities"]
PerQuantity = Float[np.ndarray, "studies quantities"]
_LEAST_SHARE = 0.01
"""A quantity is on a bound if this much of it depends on an axis that is."""
_MOST_PROFILED = 50
"""Of the coefficients, and of the rows of one table. The memory grows as the fourth power."""
_STRAIGHT = 0.25
"""Over this much change in the levels, a logarithm or a logit is about straight."""
_DROP = ndtri(0.975) ** 2 / 2


class AroundMaximum:
    """A `Belief` about the coefficients, for each study that was fitted by maximum likelihood.

    Only the `wanted` studies are profiled. If it only matters whether intervals hold some
    `targets`, as in a test, then only the ends that could decide that are sought.
    """

    def __init__(
        self, solution: Solution, wanted: Any = True, targets: Coefficients | None = None
    ) -> None:
        self.known = known = uncertainty(solution)
        self.regression, count = solution.marginal.conditions.regression, len(known.freedom)
        self._point, self._targets = solution.point[:count], targets
        # A search can also stop at a kink, with more still to gain.
        gradient = known.gradient * ~is_held(self._point)
        promise = np.einsum("na,nab,nb->n", gradient, known.by_curvature, gradient) / 2
        self._converged = solution.converged[:count] & (promise < SAME_OPTIMUM)
        self._wanted = self._converged & wanted
        is_odd = is_flat(known.by_curvature) | is_held(self._point)
        self._is_irregular = is_odd[:, : len(self.regression.fixed)].any(axis=1)

    def about(self, quantities: Quantities) -> pd.DataFrame:
        steps, known = 1e-6 * np.eye(self.regression.size), self.known
        estimate, above, below = (
            quantities(self.regression.coefficients(self._point[:, None] + each))
            for each in (0, steps, -steps)
        )
        estimate, gradient = estimate[:, 0], (above - below) / 2e-6
        variance = _variances(known.covariance, gradient)
        reach = known.quantile[:, None] * np.sqrt(variance)
        gaps = None if self._targets is None else quantities(self._targets)[:, None] - estimate
        down, up, is_short = self._profiled(gradient, reach, gaps)

        unsettled = FLAT * np.sum((known.by_curvature @ gradient) ** 2, axis=1)
        on_bounds = np.sum(gradient**2 * is_held(self._point)[..., None], axis=1)
        is_bound = on_bounds > _LEAST_SHARE * np.sum(gradient**2, axis=1)
        troubles = {
            "not_converged": np.broadcast_to(~self._converged[:, None], estimate.shape),
            "at_bound": is_bound,
            "interval_short": is_short,
            "unidentified": (unsettled > variance / 2) | (down + up > 2 * MOST_WIDENING * reach),
        }
        # The test agrees with the interval's end on the side of zero.
        with np.errstate(invalid="ignore", divide="ignore"):
            t = known.quantile[:, None] * np.abs(estimate) / np.where(estimate > 0, down, up)
        columns = {
            "estimate": estimate,
            "se": np.where(is_bound, np.nan, np.sqrt(variance)),
            "lower": estimate - down,
            "upper": estimate + up,
            "status": np.select([*troubles.values()], [*troubles], "ok"),
            "p_value": np.where(is_bound, np.nan, 2 * stdtr(known.freedom[:, None], -t)),
        }
        return pd.DataFrame({name: each.ravel() for name, each in columns.items()})

    def about_plain(self, name: str) -> pd.DataFrame:
        place, known = self.regression.plain.index(name), self.known
        position, variance = self._point[:, place], known.covariance[:, place, place]
        reach = reach_of(position, known.gradient[:, place], variance, known.quantile)
        sd = np.where(is_held(position), np.nan, np.sqrt(variance))
        low, high, is_short = (each[:, place] for each in self.plain_profile[:3])
        is_ridge = is_flat(known.by_curvature)[:, place] | (high - low > 2 * MOST_WIDENING * reach)
        intervals = Intervals(position, sd, low, high, is_ridge, is_short)
        return parameter_rows(self.regression.scales[name], self._converged, intervals)

    @functools.cached_property
    def plain_profile(self) -> Profile:
        """That of the parameters that have no formula."""
        known, regression = self.known, self.regression
        learner = known.marginal.conditions.likelihood.candidate.respondent.model
        is_plain = np.arange(regression.size) < len(regression.plain)
        is_learners = is_plain.copy()
        is_learners[is_plain] = np.isin(regression.plain, list(learner.parameters))
        variance = np.linalg.diagonal(known.covariance)
        with stage("Finding intervals"):
            return interval_ends(
                known.marginal,
                _screening(known.marginal),
                self._point,
                known.by_curvature,
                reach_of(self._point, known.gradient, variance, known.quantile[:, None]),
                _DROP * np.maximum(variance / np.linalg.diagonal(known.by_curvature), 1),
                self._is_irregular,
                is_learners,
                wanted=self._wanted[:, None] & np.tile(is_plain, 2),
            )

    def _profiled(
        self,
        gradient: Gradients,
        reach: PerQuantity,
        gaps: Float[np.ndarray, "targets studies quantities"] | None,
    ) -> tuple[PerQuantity, PerQuantity, Bool[np.ndarray, "studies quantities"]]:
        """How far each sum of terms can fall and rise, and whether that search stopped short.

        Any other quantity keeps the `reach` of its curvature.
        """
        known, spreads = self.known, slice(len(self.regression.fixed), None)
        is_sum = gradient.any(axis=1) & ~gradient[:, spreads].any(axis=1) & (reach > 0)
        is_sum &= self._wanted[:, None] & (max(gradient.shape[1:]) <= _MOST_PROFILED)
        first = np.minimum(reach, self._straight_reach(gradient))
        sides = np.stack([is_sum, is_sum])
        if gaps is not None:
            sides &= np.stack([gaps < -first / 2, gaps > first / 2]).any(axis=1)
        distances, is_short = np.stack([reach, reach]), np.zeros(reach.shape, bool)
        study, quantity = at = np.nonzero(sides[0] | sides[1])
        if not len(study):
            return reach, reach, is_short
        sides = sides[:, study, quantity]

        is_bent, by_curvature = (first < reach)[at], _variances(known.by_curvature, gradient)[at]
        # A profile refits the spreads, so where Student's t is its floor, it must not use t too.
        drop = np.where(is_bent, known.quantile[study] ** 2 / 2, _DROP)
        drop *= np.maximum((reach[at] / known.quantile[study]) ** 2 / by_curvature, 1)
        sums = _Sums(known.marginal, study, gradient.mT[at])
        with stage("Finding intervals"):
            found, is_short[at] = sums.ends(
                self._point[study],
                known.by_curvature[study],
                first[at],
                drop,
                is_irregular=self._is_irregular[study] | is_bent,
                sides=sides,
            )
        distances[:, study, quantity] = np.where(sides, found, reach[at])
        return distances[0], distances[1], is_short

    def _straight_reach(self, gradient: Gradients) -> PerQuantity:
        """How far each quantity can move before its link bends, which spoils the curvature."""
        per_axis = np.full(self.regression.size, np.inf)
        for name, link in self.regression.links.items():
            if link.name != "identity":
                per_axis[self.regression.places(name)] = _STRAIGHT / np.ptp(link.ends)
        return per_axis[np.abs(gradient).argmax(axis=1)] * (
            np.linalg.norm(gradient, axis=1) + 1e-300
        )


class _Sums:
    """An `Objective` for each of some weighted sums of a study's coordinates.

    The sum takes the place of its heaviest axis, so that it can be profiled as a parameter is.
    """

    def __init__(
        self, marginal: Marginal, study: Int[np.ndarray, " sums"], weights: Points
    ) -> None:
        self._marginal, self._study, identity = marginal, study, np.eye(weights.shape[1])
        self._is_own = identity[np.abs(weights).argmax(axis=1)] == 1
        self._span = np.abs(weights).sum(axis=1)
        scaled = weights / self._span[:, None]
        self._forward = np.where(self._is_own[..., None], scaled[:, None], identity)
        self._back = np.linalg.inv(self._forward)

    def __call__(self, points: Points, problem: Indices, /) -> Evaluation:
        back = self._back[problem]
        loss, gradient, information = self._marginal(_turned(back, points), self._study[problem])
        return Evaluation(loss, (gradient[:, None] @ back)[:, 0], back.mT @ information @ back)

    def ends(
        self,
        point: Points,
        covariance: Matrices,
        reach: Float[np.ndarray, " sums"],
        drop: Float[np.ndarray, " sums"],
        is_irregular: Bool[np.ndarray, " sums"],
        sides: Bool[np.ndarray, "2 sums"],
    ) -> tuple[Float[np.ndarray, "2 sums"], Bool[np.ndarray, " sums"]]:
        """Each sum's distances, of at least `reach`, to its two ends; and whether any is short."""
        position, own = _turned(self._forward, point), self._is_own
        found = interval_ends(
            self,
            self,
            position,
            self._forward @ covariance @ self._forward.mT,
            np.where(own, (reach / self._span)[:, None], 1),
            np.broadcast_to(drop[:, None], own.shape),
            is_irregular,
            is_learners=np.zeros(own.shape[1], bool),
            wanted=np.hstack(list(sides[..., None] & own)),
        )
        distances = np.stack([position - found.low, found.high - position])[:, own] * self._span
        return np.maximum(distances, reach), found.is_short[own]


def _turned(matrices: Matrices, points: Points) -> Points:
    """The points under some linear maps around the middle of the cube."""
    return 0.5 + (matrices @ (points - 0.5)[..., None])[..., 0]


def _variances(covariance: Matrices, gradient: Gradients) -> PerQuantity:
    """Those of some quantities, by the delta method."""
    return np.sum(gradient * (covariance @ gradient), axis=1).clip(0)


def _screening(marginal: Marginal) -> Objective:
    """The likelihood of a sample of each study's episodes, if its people did not differ."""
    counted = np.zeros((1, len(marginal.conditions.likelihood.group)), bool)
    counted[0, marginal.pooled().sampled(*SCREENED).units] = True
    sample = Marginal(marginal.conditions, counted, marginal.cells.precision)
    return functools.partial(sample, is_random=False)
