"""The intervals and tests of a fit with formulas, from its curvature and its profile likelihood.

The curvature alone misleads in two ways. Where a learner's other parameters can make up for a term,
that term seems far better known than it is. And where a condition's value is near zero, a logarithm
is so flat that even a huge effect seems uncertain.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from scipy.special import ndtri, stdtr

from induce.estimation.covariance import FLAT, is_flat, is_held
from induce.estimation.formulas.marginal import Marginal
from induce.estimation.formulas.regression import Coefficients
from induce.estimation.formulas.search import Solution
from induce.estimation.formulas.summary import Quantities
from induce.estimation.formulas.uncertainty import (
    Errors,
    Gradients,
    PerQuantity,
    uncertainty,
    variances,
)
from induce.estimation.intervals import MOST_WIDENING, Intervals, parameter_rows, reach_of
from induce.estimation.profile import SCREENED, Profile, interval_ends
from induce.estimation.search.optimiser import SAME_OPTIMUM, Flags, Objective
from induce.estimation.sums import Sums
from induce.execution.episodes import Indices
from induce.progress import stage

_LEAST_SHARE = 0.01
"""A quantity is on a bound if this much of it depends on an axis that is."""
_MOST_PROFILED = 50
"""Of the coefficients, and of the rows of one table. The memory grows as the fourth power."""
_STRAIGHT = 0.1
"""Over this much change in the levels, a logarithm or a logit is about straight."""
_LEAST_INFLATION = 0.01
"""Clustering can shrink the variance of a term within people, and the drop with it. A smaller drop
than this would be lost in the tolerance of the search."""
_DROP = ndtri(0.975) ** 2 / 2


class _Reaches(NamedTuple):
    """How far some quantities' intervals reach from their estimates."""

    down: np.ndarray
    up: np.ndarray
    to_zero: np.ndarray
    """How far zero is, on a scale that has the interval's end at 1."""
    is_short: np.ndarray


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
        self._of_axes = known.errors_of_axes()
        self._profiled_sums: dict[tuple[Any, ...], list[Any]] = {}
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
        errors = known.errors(gradient)
        variance, reach = errors.variance, errors.reach
        targets = None if self._targets is None else quantities(self._targets)
        down, up, to_zero, is_short = self._profiled(estimate, gradient, errors, targets)

        unsettled = FLAT * np.sum((known.by_curvature @ gradient) ** 2, axis=1)
        on_bounds = np.sum(gradient**2 * is_held(self._point)[..., None], axis=1)
        is_bound = on_bounds > _LEAST_SHARE * np.sum(gradient**2, axis=1)
        troubles = {
            "not_converged": np.broadcast_to(~self._converged[:, None], estimate.shape),
            "at_bound": is_bound,
            "one_person": errors.is_one_persons,
            "interval_short": is_short,
            "unidentified": (unsettled > variance / 2) | (down + up > 2 * MOST_WIDENING * reach),
        }
        t, is_tested = errors.quantile * to_zero, ~errors.is_one_persons & ~is_bound
        columns = {
            "estimate": estimate,
            "se": np.where(is_bound, np.nan, np.sqrt(variance)),
            "lower": estimate - down,
            "upper": estimate + up,
            "status": np.select([*troubles.values()], [*troubles], "ok"),
            "p_value": np.where(is_tested, 2 * stdtr(errors.freedom, -t), np.nan),
            "df": np.where(is_tested & np.isfinite(errors.freedom), errors.freedom, np.nan),
        }
        return pd.DataFrame({name: each.ravel() for name, each in columns.items()})

    def about_plain(self, name: str) -> pd.DataFrame:
        place, known = self.regression.plain.index(name), self.known
        errors = Errors(*(each[:, place] for each in self._of_axes))
        position, variance = self._point[:, place], errors.variance
        reach = reach_of(position, known.gradient[:, place], variance, errors.quantile)
        sd = np.where(is_held(position), np.nan, np.sqrt(variance))
        ends = self.plain_profile
        low, high, is_short = ends.low[:, place], ends.high[:, place], ends.is_short[:, place]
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
        variance, quantile = self._of_axes.variance, self._of_axes.quantile
        with stage("Finding intervals"):
            return interval_ends(
                known.marginal,
                _screening(known.marginal),
                self._point,
                known.by_curvature,
                reach_of(self._point, known.gradient, variance, quantile),
                _DROP * np.maximum(variance / np.linalg.diagonal(known.by_curvature), 1),
                self._is_irregular,
                is_learners,
                wanted=self._wanted[:, None] & np.tile(is_plain, 2),
            )

    def _profiled(
        self, estimate: PerQuantity, gradient: Gradients, errors: Errors, targets: Any
    ) -> _Reaches:
        """Those of each sum of terms, by its profile. Any other quantity keeps its `reach`."""
        spreads, reach = slice(len(self.regression.fixed), None), errors.reach
        is_sum = gradient.any(axis=1) & ~gradient[:, spreads].any(axis=1) & (reach > 0)
        is_sum &= self._wanted[:, None]
        if max(gradient.shape[1:]) > _MOST_PROFILED:
            # As a profile would, this widens a clustered error that came out small by chance.
            plain = np.sqrt(2 * _DROP * self._least_variances(gradient))
            reach, is_sum = np.maximum(reach, plain * is_sum), np.zeros_like(is_sum)
        first, sides = np.minimum(reach, self._straight_reach(gradient)), np.stack([is_sum, is_sum])
        if targets is not None:
            gaps = targets[:, None] - estimate
            sides &= np.stack([gaps < -first / 2, gaps > first / 2]).any(axis=1)
        with np.errstate(invalid="ignore", divide="ignore"):
            reaches = _Reaches(
                reach.copy(), reach.copy(), np.abs(estimate) / reach, np.zeros_like(is_sum)
            )
        # A term is often a condition or a contrast too, and is then profiled only once.
        sum_at = {
            (study, place): (study, *sides[:, study, place], *_rounded(gradient[study, :, place]))
            for study, place in np.argwhere(sides[0] | sides[1])
        }
        if new := {it: cell for cell, it in sum_at.items() if it not in self._profiled_sums}:
            cells, chosen = sorted(new.values()), np.zeros_like(is_sum)
            chosen[*np.transpose(cells)] = True
            with stage("Finding intervals"):
                found = self._of_sums(chosen, estimate, gradient, errors, first, sides[:, chosen])
            for cell, *row in zip(cells, *found, strict=True):
                self._profiled_sums[sum_at[cell]] = row
        for cell, its_sum in sum_at.items():
            for whole, value in zip(reaches, self._profiled_sums[its_sum], strict=True):
                whole[cell] = value
        return reaches

    def _of_sums(
        self,
        chosen: Bool[np.ndarray, "studies quantities"],
        estimate: PerQuantity,
        gradient: Gradients,
        errors: Errors,
        first: PerQuantity,
        sides: Bool[np.ndarray, "2 sums"],
    ) -> _Reaches:
        """Profile the `chosen` quantities to the wanted `sides`, each from its `first` distance."""
        known, study = self.known, chosen.nonzero()[0]
        estimate, reach, first = estimate[chosen], errors.reach[chosen], first[chosen]
        is_bent, quantile = first < reach, errors.quantile[chosen]
        variance = np.maximum(errors.variance, self._least_variances(gradient))
        inflation = variance[chosen] / variances(known.by_curvature, gradient)[chosen]
        drop = self._drops(study, is_bent, quantile**2, inflation)
        sums = Sums(known.marginal, study, gradient.mT[chosen], self._point, known.by_curvature)
        found, is_short = sums.ends(first, drop, self._is_irregular[study] | is_bent, sides)
        down, up = np.where(sides, found, reach)

        # A profile that is no parabola may level off beyond its end, and is then tried at zero.
        inward = np.where(estimate > 0, down, up)
        is_doubted = (np.abs(estimate) > inward) & ~np.isclose(inward, reach, 0.01, 0)
        at_zero = np.sqrt(sums.rises(-estimate, is_doubted) / drop)
        down, up = np.where(at_zero < 1, np.maximum([down, up], [estimate, -estimate]), [down, up])
        return _Reaches(down, up, np.minimum(np.abs(estimate) / inward, at_zero), is_short)

    def _least_variances(self, gradient: Gradients) -> PerQuantity:
        """Between people, a clustered error is smaller than the curvature's only by chance."""
        share = np.where(self.known.is_within(gradient), _LEAST_INFLATION, 1)
        return share * variances(self.known.by_curvature, gradient)

    def _drops(
        self, study: Indices, is_bent: Flags, squared: np.ndarray, inflation: np.ndarray
    ) -> np.ndarray:
        """How far the log likelihood must fall at the ends of some sums' intervals.

        A bent interval has no floor at Student's t, so its drop must follow that t, `squared`.
        """
        people, freedom = self.known.people[study], self.known.freedom[study]
        drop = np.where(is_bent, squared / 2, _DROP) * inflation
        if not self.regression.random:
            return drop
        # A profile refits the spread between people, and this ratio is then equal to a t test.
        is_refitted = is_bent & (inflation < 1.01 * people / freedom)
        return np.where(is_refitted, people / 2 * np.log1p(squared / freedom), drop)

    def _straight_reach(self, gradient: Gradients) -> PerQuantity:
        """How far each quantity can move before its link bends, which spoils the curvature."""
        per_axis = np.full(self.regression.size, np.inf)
        for name, link in self.regression.links.items():
            if link.name != "identity":
                per_axis[self.regression.places(name)] = _STRAIGHT / np.ptp(link.ends)
        length = np.linalg.norm(gradient, axis=1) + 1e-300
        return length * per_axis[np.abs(gradient).argmax(axis=1)]


def _rounded(gradient: Float[np.ndarray, " size"]) -> list[float]:
    """A sum's direction and size to five digits. A covariate's units can make it of any size."""
    length = np.linalg.norm(gradient)
    return [*(gradient / length).round(5), np.log(length).round(5)]


def _screening(marginal: Marginal) -> Objective:
    """The likelihood of a sample of each study's episodes, if its people did not differ."""
    counted = np.zeros((1, len(marginal.conditions.likelihood.group)), bool)
    counted[0, marginal.pooled().sampled(*SCREENED).units] = True
    sample = Marginal(marginal.conditions, counted, marginal.cells.precision)
    return functools.partial(sample, is_random=False)
