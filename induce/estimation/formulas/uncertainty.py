"""How uncertain the coefficients of some formulas are.

The curvature at the maximum gives their covariance. Where a learner's other parameters can make up
for a term, that makes it seem far better known than it is. So the likelihood is also profiled.
"""

import copy
import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import ndtri, stdtrit

from induce.estimation.covariance import apart, inverse, is_flat, is_held, sandwich, steps_for
from induce.estimation.formulas.marginal import Conditions, Marginal, People
from induce.estimation.formulas.search import Solution
from induce.estimation.intervals import reach_of
from induce.estimation.profile import SCREENED, Profile, interval_ends
from induce.estimation.search.optimiser import Matrices, Objective, Points
from induce.estimation.search.precision import is_alike
from induce.progress import stage

FEWEST_PEOPLE_LEFT = 2
"""Beyond one for each term between people. With fewer, errors cannot be clustered."""
Gradients = Float[np.ndarray, "#problems size quantities"]


class Uncertainty(NamedTuple):
    """What the curvature tells of each study's fit."""

    covariance: Matrices
    """Of each problem's point in the unit cube."""
    by_curvature: Matrices
    """The same, with no regard to clustering."""
    freedom: Float[np.ndarray, " problems"]
    """The degrees of freedom of a t test."""
    gradient: Points
    method: str
    marginal: Marginal
    """The likelihood, on the cheapest version of the model that has this curvature."""

    @property
    def quantile(self) -> Float[np.ndarray, " problems"]:
        """How many sds a 95% interval reaches on each side."""
        return stdtrit(self.freedom, 0.975)

    def inflation(self, gradient: Gradients) -> Float[np.ndarray, "problems quantities"]:
        """How many times the curvature's variance each quantity has, and at least once."""
        plain = variances(self.by_curvature, gradient) + 1e-300
        return np.maximum(variances(self.covariance, gradient) / plain, 1)


def variances(
    covariance: Matrices, gradient: Gradients
) -> Float[np.ndarray, "problems quantities"]:
    """Those of some quantities, by the delta method."""
    return np.sum(gradient * (covariance @ gradient), axis=1).clip(0)


def uncertainty(solution: Solution) -> Uncertainty:
    """The uncertainty of the fits to the first set of units, from differences of gradients."""
    conditions = solution.marginal.conditions
    point = solution.point[: conditions.studies]
    people = People(*(each[solution.people.problem < len(point)] for each in solution.people))
    with stage("Finding intervals"):
        marginal, here = _cheapest_adequate(solution.marginal, point, people)
        curvature = _curvature(marginal, point, here)
    is_inside, gradient = ~is_held(point), people.summed(people.gradient)
    covariance = by_curvature = inverse(apart(curvature, is_inside))

    sizes = np.bincount(people.problem)
    freedom = sizes - _terms_between_people(conditions)
    if conditions.regression.random:
        freedom = freedom.clip(1)
    elif freedom.min() < FEWEST_PEOPLE_LEFT:
        unlimited = np.full(len(point), np.inf)
        return Uncertainty(covariance, by_curvature, unlimited, gradient, "curvature", marginal)
    method = "marginal" if conditions.regression.random else "cluster-robust"
    if method == "cluster-robust":
        spread = people.summed(people.gradient[:, :, None] * people.gradient[:, None])
        covariance = sandwich(covariance, spread, is_inside)
        covariance = (covariance + covariance.mT) / 2
    # The fitted means take up some of the spread between people.
    covariance = covariance * (sizes / freedom)[:, None, None]
    return Uncertainty(covariance, by_curvature, freedom, gradient, method, marginal)


def _curvature(marginal: Marginal, point: Points, here: People) -> Matrices:
    """The curvature by differences of the gradient, each step going towards an axis's middle."""
    lengths = steps_for(here.summed(np.linalg.diagonal(here.information)))
    steps, changes = np.where(point < 0.5, lengths, -lengths), []
    for axis in np.eye(point.shape[1]):
        there = marginal.people(point + steps * axis, np.arange(len(point)))
        changes.append(here.summed(here.gradient - there.gradient))
    return np.stack(changes, axis=1) / steps[..., None]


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


def _terms_between_people(conditions: Conditions) -> int:
    """The most terms of one formula that are the same in all of each person's conditions."""
    likelihood, regression = conditions.likelihood, conditions.regression
    participant = likelihood.data.participant[likelihood.members[:, 0]]
    usual = np.zeros(participant.max() + 1, int)
    usual[participant] = likelihood.group
    pairs = np.unique([likelihood.group, usual[participant]], axis=1)
    columns = conditions.matrices.fixed.sum(axis=1)
    is_between = np.all(columns[pairs[0]] == columns[pairs[1]], axis=0)
    return max(1, *(int(is_between[regression.places(name)].sum()) for name in regression.terms))


def profiles(
    known: Uncertainty, point: Points, wanted: Bool[np.ndarray, "studies 2fixed"]
) -> Profile:
    """The profile along the cube's axes, each way that leads to an end of a coefficient's interval.

    `wanted` marks the lower ends to seek, and then the upper ones.
    """
    conditions = known.marginal.conditions
    regression, model = conditions.regression, conditions.likelihood.candidate.respondent.model
    fixed, variance = slice(len(regression.fixed)), np.linalg.diagonal(known.covariance)
    is_learners = np.zeros(regression.size, bool)
    is_learners[: len(regression.plain)] = np.isin(regression.plain, list(model.parameters))
    raises, lowers = regression.basis[fixed] > 1e-9, regression.basis[fixed] < -1e-9
    with stage("Finding intervals"):
        return interval_ends(
            known.marginal,
            _screening(known.marginal),
            point,
            known.by_curvature,
            reach_of(point, known.gradient, variance, known.quantile[:, None]),
            # A profile refits the spreads, so Student's t would count their error twice.
            drop=ndtri(0.975) ** 2 / 2 * known.inflation(np.eye(regression.size)),
            is_irregular=np.any((is_flat(known.by_curvature) | is_held(point))[:, fixed], axis=1),
            is_learners=is_learners,
            wanted=wanted @ np.block([[raises, lowers], [lowers, raises]]),
        )


def _screening(marginal: Marginal) -> Objective:
    """The likelihood of a sample of each study's episodes, if its people did not differ."""
    counted = np.zeros((1, len(marginal.conditions.likelihood.group)), bool)
    counted[0, marginal.pooled().sampled(*SCREENED).units] = True
    sample = Marginal(marginal.conditions, counted, marginal.cells.precision)
    return functools.partial(sample, is_random=False)
