"""Finds the coefficients of some formulas, and how uncertain they are."""

import copy
import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from induce.estimation.covariance import apart, inverse, is_held, sandwich
from induce.estimation.formulas.marginal import Conditions, Marginal, People
from induce.estimation.formulas.regression import Coefficients, Regression
from induce.estimation.likelihood import Scores
from induce.estimation.search.maximum import announce_cost, refuse_failures
from induce.estimation.search.optimiser import Matrices, Minima, Points, minimise
from induce.estimation.search.precision import checked_scores, is_alike
from induce.estimation.search.race import Counted, best_of, raced
from induce.estimation.search.starts import scattered, starting_points
from induce.progress import stage

_TOLERANCE = 1e-4
"""In nats."""
_FIRST_SPREAD = 0.2
_STEP, _TIGHTLY = 1e-4, 1e-6
"""For differences of the gradient, which need each person's normal very near its best."""
FEWEST_PEOPLE_LEFT = 2
"""Beyond one for each term between people. With fewer, errors cannot be clustered."""


class Solution(NamedTuple):
    """One fit for each study in each set of units."""

    marginal: Marginal
    point: Float[np.ndarray, "problems size"]
    people: People
    scores: Scores
    """Of every unit under each set's fit, given its person's deviations."""
    converged: Bool[np.ndarray, " problems"]
    agreeing: Int[np.ndarray, " problems"]

    @property
    def coefficients(self) -> Coefficients:
        return self.marginal.conditions.regression.coefficients(self.point)

    @property
    def log_likelihood(self) -> Float[np.ndarray, " problems"]:
        return np.bincount(self.people.problem, self.people.log_likelihood)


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


def solve(conditions: Conditions, counted: Counted, starts: int | Coefficients) -> Solution:
    """Fit each study in each set of `counted` units.

    `starts` is a number of them, or else one that is known to be near each optimum.
    """
    likelihood = conditions.likelihood
    marginal = Marginal(conditions, counted, likelihood.learning.rough)
    announce_cost(likelihood, starts if isinstance(starts, int) else 1, len(counted))
    with stage(f"Fitting {likelihood.candidate.label}"), likelihood.learning.compiling_ahead():
        point, agreeing = _starting_points(marginal, starts)
        found = minimise(marginal, point[:, None], tolerance=_TOLERANCE)
        found, people, scores = _polished(marginal, found)
    refuse_failures(likelihood, scores)
    converged = found.converged[:, 0] & people.are_settled()
    return Solution(marginal, found.point[:, 0], people, scores, converged, agreeing)


def _starting_points(marginal: Marginal, starts: int | Coefficients) -> tuple[Points, np.ndarray]:
    """Where each problem's search begins, and how many starts agreed on its fixed terms."""
    regression = marginal.conditions.regression
    if isinstance(starts, int):
        point, agreeing = _without_deviations(marginal, starts)
    else:
        point, agreeing = regression.point(starts).clip(0, 1), np.ones(len(starts), int)
    # With no spread between people, the likelihood has no gradient in that spread.
    spreads = slice(len(regression.fixed), None)
    typical = {name: scale.typical[0] for name, scale in regression.scales.items()}
    usual = regression.point(regression.without_effects(typical, _FIRST_SPREAD))[spreads]
    is_unknown = isinstance(starts, int) | (point[:, spreads] < 1e-6)
    point[:, spreads] = np.where(is_unknown, usual, point[:, spreads])
    return point, agreeing


def _polished(marginal: Marginal, found: Minima) -> tuple[Minima, People, Scores]:
    """Search on with finer versions of the model, until no episode needs a finer one."""
    likelihood = marginal.conditions.likelihood
    precision = likelihood.learning.usual
    while True:
        if not np.array_equal(precision, marginal.cells.precision):
            marginal.at_precision(precision)
            found = minimise(
                marginal, found.point, tolerance=_TOLERANCE, correction=found.correction
            )
        best = found.point[:, 0]
        people = marginal.people(best, np.arange(len(best)), _TIGHTLY)
        marginal.normals = people.normals.copy()
        scores, precision = checked_scores(likelihood, _positions(marginal, best), precision)
        if np.array_equal(precision, marginal.cells.precision):
            return found, people, scores


def uncertainty(solution: Solution) -> Uncertainty:
    """The uncertainty of the fits to the first set of units, from differences of gradients."""
    conditions = solution.marginal.conditions
    point = solution.point[: conditions.studies]
    people = People(*(each[solution.people.problem < len(point)] for each in solution.people))
    with stage("Finding intervals"):
        curvature = _curvature(solution.marginal, point, people)
    is_inside, gradient = ~is_held(point), people.summed(people.gradient)
    covariance = by_curvature = inverse(apart(curvature, is_inside))

    sizes = np.bincount(people.problem)
    freedom = sizes - _terms_between_people(conditions)
    if freedom.min() < FEWEST_PEOPLE_LEFT:
        unlimited = np.full(len(point), np.inf)
        return Uncertainty(covariance, by_curvature, unlimited, gradient, "curvature")
    method = "marginal" if conditions.regression.random else "cluster-robust"
    if method == "cluster-robust":
        spread = people.summed(people.gradient[:, :, None] * people.gradient[:, None])
        covariance = sandwich(covariance, spread, is_inside)
        covariance = (covariance + covariance.mT) / 2
    # The fitted means take up some of the spread between people.
    covariance = covariance * (sizes / freedom)[:, None, None]
    return Uncertainty(covariance, by_curvature, freedom, gradient, method)


def _curvature(marginal: Marginal, point: Points, here: People) -> Matrices:
    """The curvature by differences of the gradient, each step going towards an axis's middle."""
    marginal, here = _cheapest_adequate(marginal, point, here)
    steps, changes = np.where(point < 0.5, _STEP, -_STEP), []
    for axis in np.eye(point.shape[1]):
        there = marginal.people(point + steps * axis, np.arange(len(point)), _TIGHTLY)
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
    roughly = coarse.people(point, np.arange(len(point)), _TIGHTLY)
    coarse.normals = roughly.normals
    before, after = (it.summed(np.linalg.diagonal(it.information)) for it in (roughly, here))
    is_adequate = np.all(is_alike(before, after) | is_held(point))
    return (coarse, roughly) if is_adequate else (marginal, here)


def _without_deviations(marginal: Marginal, starts: int) -> tuple[Points, np.ndarray]:
    """The best fit of the fixed terms. It starts from the best fits with no formula at all."""
    likelihood, regression = marginal.conditions.likelihood, marginal.conditions.regression
    pooled = raced(marginal.pooled(), starting_points(likelihood, starts)[None], True, starts)[0]
    turn = np.arange(max(starts // 2, 1))
    is_repeat = turn >= np.isfinite(pooled.loss).sum(axis=1, keepdims=True)
    positions = np.take_along_axis(pooled.point, np.where(is_repeat, 0, turn)[..., None], axis=1)
    tried = _with_no_effects(regression, positions)

    # Repeats of the best go on with effects of a typical size, in all directions.
    is_term = np.array([term != "" for _, term in regression.fixed])
    reach = regression.typical_widths() * np.pad(is_term, (0, regression.size - len(is_term)))
    offsets = reach * (scattered(len(turn), regression.size, likelihood.context.seed) - 0.5)
    tried = np.clip(tried + offsets * (is_repeat & (turn > 0))[..., None], 0, 1)
    is_fixed = np.arange(regression.size) < len(regression.fixed)
    objective = functools.partial(marginal, is_random=False)
    found, agreeing = best_of(minimise(objective, tried, is_fixed, tolerance=10 * _TOLERANCE))
    return found.point[:, 0], agreeing


def _with_no_effects(regression: Regression, positions: Points) -> Points:
    """The points of the regression's cube that give every episode these positions."""
    values = {}
    for place, name in enumerate(regression.parameters):
        # A parameter on its bound has no gradient on the scale of its link.
        edge = 0.05 if name in regression.terms else 0
        values[name] = regression.scales[name]._value(positions[..., place].clip(edge, 1 - edge))
    return regression.point(regression.without_effects(values))


def _positions(marginal: Marginal, point: Points) -> Float[np.ndarray, "sets groups free"]:
    """Each group's parameters in each set. Someone with no units there has no deviations."""
    conditions, regression = marginal.conditions, marginal.conditions.regression
    coefficients = regression.coefficients(point)
    problem = np.arange(0, len(point), conditions.studies)[:, None] + conditions.study
    deviations = np.zeros((len(problem), marginal.participant.max() + 1, len(regression.random)))
    factors = regression.factor(coefficients)[marginal.problem]
    places = marginal.problem // conditions.studies, marginal.participant
    deviations[places] = np.einsum("nab,nb->na", factors, marginal.normals[..., 0])
    levels = conditions.matrices.levels(
        coefficients[problem], deviations[:, conditions.participant]
    )
    return regression.positions(levels)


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
