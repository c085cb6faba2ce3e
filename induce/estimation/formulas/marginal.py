"""The likelihood of a regression's coefficients, for several sets of observations at once."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from induce.estimation.candidates import Candidate
from induce.estimation.formulas.integrals import Nodes, integrals, placed
from induce.estimation.formulas.nodes import Integrand, Normals, summed_by
from induce.estimation.formulas.regression import Coefficients, DesignMatrices, Levels, Regression
from induce.estimation.learning import Precision
from induce.estimation.likelihood import Likelihood
from induce.estimation.observations import Observations
from induce.estimation.search.optimiser import Evaluation, Flags, Matrices, Points
from induce.estimation.search.problems import Problems
from induce.estimation.search.race import Counted
from induce.execution.devices import Context
from induce.execution.episodes import Indices, distinct, ranges, starts_of, tagged

_LARGEST_ERROR, _MOST_UNSOUND = 0.3, 0.1
"""A fit is in doubt if more than this share of its people's integrals are, by so many nats."""


class Conditions:
    """Observations in groups, each of which has one value of every parameter.

    `covariates` has a row for each response, and `study` numbers the sets that are fitted apart.
    """

    def __init__(
        self,
        candidate: Candidate,
        regression: Regression,
        data: Observations,
        covariates: pd.DataFrame,
        study: Int[np.ndarray, " n"],
        context: Context,
        searches: int,
    ) -> None:
        condition = [pd.factorize(column)[0] for _, column in covariates.items()]
        first, group = distinct(
            tagged(study, data.participant * bool(regression.random), *condition)
        )
        self.regression, self.matrices = regression, regression.matrices(covariates.iloc[first])
        self.study, self.participant = study[first], data.participant[first]
        """Those of each group."""
        self.studies = int(study.max()) + 1
        if self.studies > 1:
            candidate = candidate._replace(shared=(), individual=candidate.free)
        self.likelihood = Likelihood(candidate, data, group, context, searches)


class People(NamedTuple):
    """What each person adds to some problems, one problem after another."""

    problem: Indices
    """The place of their problem among those that were asked about."""
    log_likelihood: Float[np.ndarray, " people"]
    gradient: Float[np.ndarray, "people size"]
    information: Matrices
    normals: Normals
    """They have the moments of each person's posterior."""

    @property
    def means(self) -> Float[np.ndarray, "people deviations"]:
        """The posterior means of their standardised deviations."""
        return self.normals[..., 0]

    def summed(self, values: np.ndarray) -> np.ndarray:
        """Add up a row of values for each person, within each problem."""
        return summed_by(values, self.problem)


class _Cells(NamedTuple):
    """The cells of the problems at some points, in the order of points and then of people."""

    place: Indices
    """Each cell's place among those of all the problems."""
    person: Indices
    """It ascends from 0, with a new number for each person at each point."""
    people: Indices
    """Each of those people's place among those of all the problems."""
    point: Indices
    """The point that each of them is at."""
    design: DesignMatrices
    coefficients: Coefficients

    @property
    def levels(self) -> Levels:
        """Each cell's parameters, if its person had no deviations."""
        return np.einsum("cpk,ck->cp", self.design.fixed, self.coefficients)


class Marginal:
    """The likelihood of a regression's coefficients, with people's deviations integrated out.

    It is an objective over the unit cube, with a problem for each study in each set of units. A
    *cell* is one person's units of one group, in one problem.
    """

    def __init__(self, conditions: Conditions, counted: Counted, precision: Precision) -> None:
        self.conditions, likelihood = conditions, conditions.likelihood
        subset, unit = counted.nonzero()
        group = likelihood.group[unit]
        problem = subset * conditions.studies + conditions.study[group]
        participant = likelihood.data.participant[likelihood.members[unit, 0]]
        order = np.lexsort([group, participant, problem])
        keys = np.stack([problem, participant, group])[:, order]

        starts = np.flatnonzero(_begins_a_run(*keys))
        self.cells = Problems(likelihood, unit[order], np.diff(starts, append=len(unit)), precision)
        problem, participant, self._group = keys[:, starts]
        is_first = _begins_a_run(problem, participant)
        self._person, self._sizes = np.cumsum(is_first) - 1, np.bincount(problem)
        self.problem, self.participant = problem[is_first], participant[is_first]
        """Those of each person."""
        shape = len(self.problem), len(starts), *conditions.matrices.random.shape[1:]
        self._nodes = Nodes.unplaced(*shape)

    def pooled(self) -> Problems:
        """The same problems, as if no parameter had a formula."""
        sizes = np.add.reduceat(self.cells.sizes, starts_of(self._sizes))
        return self.cells._replace(sizes=sizes)

    def place_nodes(self, points: Points, problem: Indices) -> None:
        """Suit some problems' integrals to a point for each. They serve the points near it too."""
        cells = self._cells(points, problem)
        self._nodes.put(cells.people, cells.place, placed(self._integrand(cells)))

    @property
    def is_sound(self) -> Bool[np.ndarray, " problems"]:
        """Whether nearly everyone's integral can be trusted."""
        unsound = np.bincount(self.problem, self._nodes.errors > _LARGEST_ERROR)
        return unsound <= _MOST_UNSOUND * np.bincount(self.problem)

    def at_precision(self, precision: Precision) -> None:
        """Go on with other versions of the model."""
        self.cells = self.cells._replace(precision=precision)

    def __call__(self, points: Points, problem: Indices, /, is_random: bool = True) -> Evaluation:
        """Evaluate as an `Objective`."""
        people = self.people(points, problem, is_random)
        parts = -people.log_likelihood, -people.gradient, people.information
        return Evaluation(*map(people.summed, parts))

    def people(self, points: Points, problem: Indices, is_random: bool = True) -> People:
        """Each person's part of the likelihood. Unless `is_random`, their deviations are zero."""
        cells = self._cells(points, problem)
        if is_random and self.conditions.regression.random:
            return People(cells.point, *self._integrated(cells))
        return People(
            cells.point, *self._at_no_deviations(cells), self._nodes.normals[cells.people]
        )

    def usual_information(self, points: Points, people: People) -> Matrices:
        """What each of the `people` would tell if their units were as telling as their study's.

        Each formula counts as a linear mixed model of its own, whatever anyone responded.
        """
        regression, cells = self.conditions.regression, self._cells(points, np.arange(len(points)))
        study, units = cells.point[cells.person], self.cells.sizes[cells.place, None]
        factor = regression.factor(cells.coefficients)
        per_unit = np.ones((len(points), len(regression.parameters)))
        if regression.random:
            deviations = (factor @ people.normals[cells.person, :, :1])[..., 0]
            found = self._evaluated(
                cells.design.levels(cells.coefficients, deviations), cells.place
            )
            by_level = np.nan_to_num(np.linalg.diagonal(found.information), posinf=0)
            per_unit = summed_by(by_level, study) / summed_by(units, study)
        # A person's deviations weigh more, the more their units tell.
        loadings = np.sqrt(per_unit)[study, :, None] * cells.design.random @ factor
        rows = np.concatenate([cells.design.fixed @ regression.basis, loadings], axis=2)
        joint, size = summed_by(units[..., None] * rows.mT @ rows, cells.person), regression.size
        links = joint[:, :size, size:]
        own = np.eye(len(regression.random)) + joint[:, size:, size:]
        # Everyone tells as much about a spread.
        spreads = np.diag(np.arange(size) >= len(regression.fixed))
        return joint[:, :size, :size] - links @ np.linalg.solve(own, links.mT) + spreads

    def design_information(self, points: Points) -> Matrices:
        """Each person's information on the terms and then their deviations, by the design alone."""
        cells, basis = self._cells(points, np.arange(len(points))), self.conditions.regression.basis
        rows = np.concatenate([cells.design.fixed @ basis, cells.design.random], axis=2)
        return summed_by(self.cells.sizes[cells.place, None, None] * rows.mT @ rows, cells.person)

    def _cells(self, points: Points, problem: Indices) -> _Cells:
        sizes = self._sizes[problem]
        places = ranges(starts_of(self._sizes)[problem], sizes)
        point = np.arange(len(points)).repeat(sizes)
        is_first = _begins_a_run(point, self._person[places])
        return _Cells(
            places,
            person=np.cumsum(is_first) - 1,
            people=self._person[places[is_first]],
            point=point[is_first],
            design=self.conditions.matrices.take(self._group[places]),
            coefficients=self.conditions.regression.coefficients(points)[point],
        )

    def _at_no_deviations(self, cells: _Cells) -> tuple[np.ndarray, Points, Matrices]:
        """Each person's log likelihood, its gradient and its information."""
        loss, by_level, information = self._evaluated(cells.levels, cells.place)
        changes = cells.design.fixed @ self.conditions.regression.basis
        return (
            summed_by(-loss, cells.person),
            summed_by(-np.einsum("cp,cpk->ck", by_level, changes), cells.person),
            summed_by(changes.mT @ information @ changes, cells.person),
        )

    def _integrand(self, cells: _Cells) -> Integrand:
        def scores(levels: Levels, some: Indices) -> tuple[np.ndarray, Levels]:
            loss, gradient, _ = self._evaluated(levels, cells.place[some])
            return -loss, -gradient

        loadings = cells.design.random @ self.conditions.regression.factor(cells.coefficients)
        return Integrand(scores, cells.levels, loadings, cells.person)

    def _integrated(self, cells: _Cells) -> tuple[np.ndarray, Points, Matrices, Normals]:
        """The same with the deviations integrated out, and then their posteriors."""
        regression, (fixed, random) = self.conditions.regression, cells.design
        found = integrals(self._integrand(cells), self._nodes.take(cells.people, cells.place))
        by_coefficient = np.einsum("cp,cpk->ck", found.by_level, fixed)
        by_factor = random.mT @ found.by_loading
        by_coefficient[:, len(regression.fixed) :] = by_factor[:, *regression.entries]
        gradient = summed_by(by_coefficient, cells.person) @ regression.basis
        information = self._expected_information(cells, found.posteriors[..., :1])
        return found.log_likelihood, gradient, information, found.posteriors

    def _expected_information(
        self, cells: _Cells, means: Float[np.ndarray, "people deviations 1"]
    ) -> Matrices:
        """Each person's, as in a linear mixed model that curves as they do at their `means`.

        The products of people's gradients would be simpler, but mislead a search on few people.
        """
        regression, size = self.conditions.regression, self.conditions.regression.size
        factor = regression.factor(cells.coefficients[_begins_a_run(cells.person)])
        levels = cells.design.levels(cells.coefficients, (factor @ means)[cells.person, :, 0])
        both = np.concatenate(cells.design, axis=2)
        by_cell = both.mT @ self._evaluated(levels, cells.place).information @ both
        joint = summed_by(np.nan_to_num(by_cell, posinf=0, neginf=0), cells.person)

        # What the person's deviations can make up for tells nothing.
        links = joint[..., size:] @ factor
        own = np.eye(len(regression.random)) + factor.mT @ links[:, size:]
        joint -= links @ np.linalg.solve(own, links.mT)
        information, spread = joint[:, :size, :size], slice(len(regression.fixed), None)
        information[:, spread, spread] = _about_factor(regression, factor, joint[:, size:, size:])
        return regression.basis.T @ information @ regression.basis

    def _evaluated(self, levels: Levels, cells: Indices) -> Evaluation:
        """Some cells' losses, with their derivatives in the levels."""
        regression = self.conditions.regression
        loss, gradient, information = self.cells(regression.positions(levels), cells)
        stretch = regression.stretch(levels)
        with np.errstate(invalid="ignore"):
            information = information * stretch[:, :, None] * stretch[:, None]
            return Evaluation(loss, gradient * stretch, information)


def _about_factor(regression: Regression, factor: Matrices, precision: Matrices) -> Matrices:
    """The information ½ tr(P dΣ P dΣ) about the entries of L, where Σ = L Lᵀ.

    P is the `precision` with which a person's responses tell the mean of the deviations.
    """
    row, column = regression.entries
    of_rows = precision[:, row[:, None], row]
    of_columns = (factor.mT @ precision @ factor)[:, column[:, None], column]
    across = (precision @ factor)[:, row[:, None], column]
    return of_rows * of_columns + across * across.mT


def _begins_a_run(*keys: Indices) -> Flags:
    """Whether any of the keys differs from its value in the place before."""
    return np.any(np.diff(keys, prepend=-1) != 0, axis=0)
