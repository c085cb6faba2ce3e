"""Finds the coefficients of some formulas by maximum likelihood."""

import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from induce.estimation.formulas.marginal import Conditions, Marginal, People
from induce.estimation.formulas.regression import Coefficients, Regression
from induce.estimation.likelihood import Scores
from induce.estimation.search.maximum import announce_cost, refuse_failures
from induce.estimation.search.optimiser import SAME_OPTIMUM, Minima, Points, minimise
from induce.estimation.search.precision import checked_scores
from induce.estimation.search.race import Counted, best_of, raced
from induce.estimation.search.starts import scattered, starting_points
from induce.messages import log
from induce.progress import stage

_TOLERANCE = 1e-4
"""In nats."""
_FIRST_SPREAD = 0.2
_MOST_ROUNDS, _STEPS_IN_A_ROUND = 16, 25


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


def solve_whole(conditions: Conditions, starts: int | Coefficients) -> Solution:
    """One fit of each study, to all of its observations."""
    return solve(conditions, conditions.likelihood.every_unit, starts)


def solve(conditions: Conditions, counted: Counted, starts: int | Coefficients) -> Solution:
    """Fit each study in each set of `counted` units.

    `starts` is a number of them, or else one that is known to be near each optimum.
    """
    likelihood = conditions.likelihood
    marginal = Marginal(conditions, counted, likelihood.learning.rough)
    announce_cost(likelihood, starts if isinstance(starts, int) else 1, len(counted))
    with stage(f"Fitting {likelihood.candidate.label}"), likelihood.compiling_ahead():
        point, agreeing = _starting_points(marginal, starts)
        found, people, scores = _polished(marginal, _searched(marginal, point))
    refuse_failures(likelihood, scores)
    if conditions.studies == 1 and not marginal.is_sound.all():
        log.warning(
            "Many people's random terms are too far from normal to be integrated out. Consider "
            "fewer random terms, or --method nuts."
        )
    converged = found.converged[:, 0] & marginal.is_sound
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


def _searched(marginal: Marginal, point: Points) -> Minima:
    """Search on from each problem's point.

    With random terms it goes in rounds, each with the nodes placed anew, until one hardly moves.
    """
    if not marginal.conditions.regression.random:
        return minimise(marginal, point[:, None], tolerance=_TOLERANCE)
    found, is_open = minimise(marginal, point[:, None], wanted=False), np.ones(len(point), bool)
    for _ in range(_MOST_ROUNDS):
        marginal.place_nodes(found.point[is_open, 0], np.flatnonzero(is_open))
        further = minimise(
            marginal,
            found.point,
            wanted=is_open[:, None],
            tolerance=_TOLERANCE,
            correction=found.correction,
            steps=_STEPS_IN_A_ROUND,
        )
        move, curvature = further.point - found.point, further.information + further.correction
        gain = np.einsum("nsa,nsab,nsb->n", move, curvature, move) / 2
        for kept, new in zip(found, further, strict=True):
            kept[is_open] = new[is_open]
        is_open &= ~found.converged[:, 0] | (gain > SAME_OPTIMUM)
        if not is_open.any():
            break
    return found._replace(converged=found.converged & ~is_open[:, None])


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
        people = marginal.people(best, np.arange(len(best)))
        scores, precision = checked_scores(
            likelihood, _positions(marginal, best, people), precision
        )
        if np.array_equal(precision, marginal.cells.precision):
            return found, people, scores


def _without_deviations(marginal: Marginal, starts: int) -> tuple[Points, np.ndarray]:
    """The best fit of the fixed terms. It starts from the best fits with no formula at all."""
    likelihood, regression = marginal.conditions.likelihood, marginal.conditions.regression
    points = starting_points(likelihood, starts)[None]
    pooled, at_pooled_best = raced(marginal.pooled(), points, True, starts)
    turn = np.arange(max(starts // 2, 1))
    is_repeat = turn >= np.isfinite(pooled.loss).sum(axis=1, keepdims=True)
    origins = pooled.at(np.arange(len(is_repeat))[:, None], np.where(is_repeat, 0, turn))
    tried = _with_no_effects(regression, origins.point)

    # Repeats of the best go on with effects of a typical size, in all directions.
    is_term = np.array([term != "" for _, term in regression.fixed])
    reach = regression.typical_widths() * np.pad(is_term, (0, regression.size - len(is_term)))
    offsets = reach * (scattered(len(turn), regression.size, likelihood.context.seed) - 0.5)
    tried = np.clip(tried + offsets * (is_repeat & (turn > 0))[..., None], 0, 1)
    is_fixed = np.arange(regression.size) < len(regression.fixed)
    objective = functools.partial(marginal, is_random=False)
    found = minimise(objective, tried, is_fixed, tolerance=10 * _TOLERANCE)

    # The first search stands for all the starts that reached its optimum. None counts twice.
    is_best = found.loss <= found.loss.min(axis=1, keepdims=True) + SAME_OPTIMUM
    is_other = origins.loss > origins.loss[:, :1] + SAME_OPTIMUM
    starts_behind = np.where(turn == 0, at_pooled_best[:, None], is_other)
    agreeing = np.maximum(np.sum(is_best * starts_behind, axis=1), 1)
    return best_of(found)[0].point[:, 0], agreeing


def _with_no_effects(regression: Regression, positions: Points) -> Points:
    """The points of the regression's cube that give every episode these positions."""
    values = {}
    for place, name in enumerate(regression.parameters):
        # A parameter on its bound has no gradient on the scale of its link.
        edge = 0.05 if name in regression.terms else 0
        values[name] = regression.scales[name]._value(positions[..., place].clip(edge, 1 - edge))
    return regression.point(regression.without_effects(values))


def _positions(
    marginal: Marginal, point: Points, people: People
) -> Float[np.ndarray, "sets groups free"]:
    """Each group's parameters in each set. Someone with no units there has no deviations."""
    conditions, regression = marginal.conditions, marginal.conditions.regression
    coefficients = regression.coefficients(point)
    problem = np.arange(0, len(point), conditions.studies)[:, None] + conditions.study
    deviations = np.zeros((len(problem), marginal.participant.max() + 1, len(regression.random)))
    factors = regression.factor(coefficients)[marginal.problem]
    places = marginal.problem // conditions.studies, marginal.participant
    deviations[places] = np.einsum("nab,nb->na", factors, people.means)
    levels = conditions.matrices.levels(
        coefficients[problem], deviations[:, conditions.participant]
    )
    return regression.positions(levels)
