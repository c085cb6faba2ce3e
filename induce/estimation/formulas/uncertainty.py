"""How uncertain the coefficients of some formulas are, by the curvature at their maximum."""

import copy
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.special import chdtri, stdtrit

from induce.estimation.covariance import (
    apart,
    at_least,
    inverse,
    is_held,
    sandwich,
    steps_for,
)
from induce.estimation.formulas.leverage import Leverage, uncovered_part
from induce.estimation.formulas.marginal import Conditions, Marginal, People
from induce.estimation.formulas.regression import Regression
from induce.estimation.formulas.search import Solution
from induce.estimation.search.optimiser import Matrices, Points
from induce.estimation.search.precision import is_alike
from induce.progress import stage

Gradients = Float[np.ndarray, "studies size quantities"]
PerQuantity = Float[np.ndarray, "studies quantities"]
FEWEST_PEOPLE_LEFT = 2
"""Beyond one for each term between people. With fewer, errors cannot be clustered."""
_BY_CHANCE = 0.25
"""The p value from which a clustered error counts as the larger. A stricter one lets false alarms
through, since a small group's spread is itself so uncertain."""
_SURELY, _MUCH_LARGER = 0.01, 1.3
"""The p value and the ratio of errors from which the model's own error is worth a warning."""


class Errors(NamedTuple):
    """The errors of some quantities."""

    variance: PerQuantity
    freedom: PerQuantity
    """The degrees of freedom of a t test."""
    is_one_persons: Bool[np.ndarray, "studies quantities"]
    """Where the error leaves out how one person may differ from others like them."""

    @property
    def quantile(self) -> PerQuantity:
        """How many sds a 95% interval reaches on each side."""
        return stdtrit(self.freedom, 0.975)

    @property
    def reach(self) -> PerQuantity:
        return self.quantile * np.sqrt(self.variance)


class Uncertainty(NamedTuple):
    """What the curvature tells of each study's fit, as a point in the unit cube."""

    by_curvature: Matrices
    """The covariance, if the model is right about how people differ."""
    clustered: Matrices
    """The covariance from how they did differ, before any correction for their leverage."""
    pulls: Points
    """How far each person draws their study's point."""
    leverage: Leverage
    within: Float[np.ndarray, "size size"]
    """Projects onto the sums of terms that differences within people would settle."""
    people: Int[np.ndarray, " problems"]
    freedom: Float[np.ndarray, " problems"]
    """The people, less the terms between them."""
    gradient: Points
    method: str
    marginal: Marginal
    """The likelihood, on the cheapest version of the model that has this curvature."""

    def errors(self, gradient: Gradients) -> Errors:
        """Those of the quantities that have these gradients."""
        plain = variances(self._usual_covariance, gradient)
        if self.method == "curvature":
            return Errors(plain, np.full(plain.shape, np.inf), np.zeros(plain.shape, bool))
        robust, freedom, is_one_persons = clustered = self._clustered_errors(gradient)
        if self.method == "cluster-robust":
            return clustered
        is_spread = gradient[:, len(self.marginal.conditions.regression.fixed) :].any(axis=1)
        freedom = freedom.clip(max=self.freedom[:, None])
        is_larger = ~is_spread & (robust > plain * chdtri(freedom, _BY_CHANCE) / freedom)
        # An effect within people rests on those who met it, however many others there are.
        is_clustered = is_larger | self.is_within(gradient)
        return Errors(
            np.where(is_clustered, np.maximum(robust, plain), plain),
            np.where(is_clustered, freedom, self.freedom[:, None]),
            is_one_persons,
        )

    def is_understated(self, gradient: Gradients) -> Bool[np.ndarray, "studies quantities"]:
        """Whether people differ in each quantity far more than the model allows."""
        robust, freedom, _ = self._clustered_errors(gradient)
        freedom = freedom.clip(max=self.freedom[:, None])
        least = np.maximum(chdtri(freedom, _SURELY) / freedom, _MUCH_LARGER**2)
        return robust > least * variances(self.by_curvature, gradient)

    def is_within(self, gradient: Gradients) -> Bool[np.ndarray, "studies quantities"]:
        """Whether differences within people would settle each quantity."""
        return np.isclose(variances(self.within, gradient), np.sum(gradient**2, axis=1), atol=0)

    def errors_of_axes(self) -> Errors:
        size = self.gradient.shape[1]
        return self.errors(np.broadcast_to(np.eye(size), self.by_curvature.shape))

    def covariance(self) -> Matrices:
        """A single covariance, in which each axis has the variance of its own test."""
        return at_least(self._usual_covariance, self.errors_of_axes().variance)

    def _clustered_errors(self, gradient: Gradients) -> Errors:
        variance, study = variances(self.clustered, gradient), self.leverage.study
        plain = variances(self.by_curvature, gradient)
        freedom, is_one_persons = np.empty_like(variance), np.empty(variance.shape, bool)
        # One quantity at a time, since each needs a matrix for every person.
        for place, weights in enumerate(np.moveaxis(gradient, 2, 0)):
            found = self.leverage.correction(weights)
            squares = np.sum(self.pulls * weights[study], axis=1) ** 2
            variance[:, place] += np.bincount(study, (found.factors - 1) * squares)
            variance[:, place] += found.unseen * plain[:, place]
            freedom[:, place], is_one_persons[:, place] = found.freedom, found.is_one_persons
        return Errors(variance, freedom, is_one_persons)

    @property
    def _usual_covariance(self) -> Matrices:
        if self.method == "marginal":
            # The fitted means take up some of the spread between people.
            return self.by_curvature * (self.people / self.freedom)[:, None, None]
        return self.clustered if self.method == "cluster-robust" else self.by_curvature


def uncertainty(solution: Solution) -> Uncertainty:
    """The uncertainty of the fits to the first set of units, from differences of gradients."""
    conditions = solution.marginal.conditions
    point = solution.point[: conditions.studies]
    people = People(*(each[solution.people.problem < len(point)] for each in solution.people))
    with stage("Finding intervals"):
        marginal, here = _cheapest_adequate(solution.marginal, point, people)
        curvature = _curvature(marginal, point, here)
    is_inside, gradient = ~is_held(point), people.summed(people.gradient)
    by_curvature = inverse(apart(curvature, is_inside))

    spread = people.summed(people.gradient[:, :, None] * people.gradient[:, None])
    robust = sandwich(by_curvature, spread, is_inside)
    moving = by_curvature * is_inside[..., None]
    pulls = np.einsum("pab,pb->pa", moving[people.problem], people.gradient)
    uncovered = uncovered_part(marginal.design_information(point), point.shape[1], people.problem)
    leverage = Leverage(marginal.usual_information(point, here), uncovered, people.problem)

    sizes, within = np.bincount(people.problem), _within_people(conditions)
    freedom = (sizes - _terms_between_people(conditions.regression, within)).clip(1)
    method = "cluster-robust" if freedom.min() >= FEWEST_PEOPLE_LEFT else "curvature"
    method = "marginal" if conditions.regression.random else method
    clustered = (robust + robust.mT) / 2
    return Uncertainty(
        by_curvature, clustered, pulls, leverage, within, sizes, freedom, gradient, method, marginal
    )


def variances(covariance: Matrices, gradient: Gradients) -> PerQuantity:
    """Those of some quantities, by the delta method."""
    return np.sum(gradient * (covariance @ gradient), axis=1).clip(0)


def _curvature(marginal: Marginal, point: Points, here: People) -> Matrices:
    """The curvature by differences of the gradient."""
    steps, changes = _steps(point, here), []
    for axis in np.eye(point.shape[1]):
        there = marginal.people(point + steps * axis, np.arange(len(point)))
        changes.append(here.summed(here.gradient - there.gradient))
    return np.stack(changes, axis=1) / steps[..., None]


def deviation_slopes(
    marginal: Marginal, point: Points
) -> Float[np.ndarray, "people deviations fixed"]:
    """How each person's estimated deviations move with the fixed coefficients of a single fit.

    Someone's own responses pin down the sum of the two, so a higher intercept lowers everyone's.
    """
    regression, problem = marginal.conditions.regression, np.zeros(1, int)
    here, fixed = marginal.people(point, problem), len(regression.fixed)
    steps = _steps(point, here)[0]
    moved = (marginal.people(point + step, problem).means for step in np.diag(steps)[:fixed])
    by_axis = np.stack([means - here.means for means in moved], axis=2) / steps[:fixed]
    factor = regression.factor(regression.coefficients(point[0]))
    return factor @ by_axis @ np.linalg.inv(regression.basis[:fixed, :fixed])


def _steps(point: Points, here: People) -> Points:
    """Those of a difference along each axis, which go towards its middle."""
    lengths = steps_for(here.summed(np.linalg.diagonal(here.information)))
    return np.where(point < 0.5, lengths, -lengths)


def _cheapest_adequate(marginal: Marginal, point: Points, here: People) -> tuple[Marginal, People]:
    """The model's coarse version in place of this one, if it judges the information alike."""
    likelihood = marginal.conditions.likelihood
    rough, response = likelihood.learning.rough, likelihood.candidate.respondent.response
    # The information of draws can agree where their curvature does not.
    if response.draws or np.array_equal(rough, marginal.cells.precision):
        return marginal, here
    coarse = copy.copy(marginal)
    coarse.at_precision(rough)
    roughly = coarse.people(point, np.arange(len(point)))
    before, after = (it.summed(np.linalg.diagonal(it.information)) for it in (roughly, here))
    is_adequate = np.all(is_alike(before, after) | is_held(point))
    return (coarse, roughly) if is_adequate else (marginal, here)


def _within_people(conditions: Conditions) -> Float[np.ndarray, "size size"]:
    """The projection onto the sums of each formula's terms that differ within some person."""
    likelihood, regression = conditions.likelihood, conditions.regression
    participant = likelihood.data.participant[likelihood.members[:, 0]]
    usual = np.zeros(participant.max() + 1, int)
    usual[participant] = likelihood.group
    pairs = np.unique([likelihood.group, usual[participant]], axis=1)
    fixed = conditions.matrices.fixed
    changes = (fixed[pairs[0]] - fixed[pairs[1]]).reshape(-1, regression.size) @ regression.basis
    _, sizes, directions = np.linalg.svd(changes, full_matrices=False)
    return directions[sizes > 1e-6].T @ directions[sizes > 1e-6]


def _terms_between_people(regression: Regression, within: Float[np.ndarray, "size size"]) -> int:
    """The most terms, or sums of terms, of one formula that never differ within a person."""
    between = 1 - np.diag(within)
    return max(1, *(round(between[regression.places(name)].sum()) for name in regression.terms))
