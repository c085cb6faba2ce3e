"""Maximum likelihood of parameters that follow formulas."""

import functools
from collections.abc import Callable

import numpy as np
import pandas as pd

from induce.estimation.candidates import Candidate
from induce.estimation.covariance import is_flat, is_held
from induce.estimation.formulas.fitted import Fitted
from induce.estimation.formulas.marginal import Conditions
from induce.estimation.formulas.profiles import AroundMaximum
from induce.estimation.formulas.regression import (
    Coefficients,
    Regression,
    first_in_condition,
    per_person,
)
from induce.estimation.formulas.search import Solution, solve_whole
from induce.estimation.formulas.summary import Belief, ByPerson, conditions_of, parameters_of
from induce.estimation.formulas.terms import has_levels
from induce.estimation.formulas.uncertainty import deviation_slopes
from induce.estimation.intervals import MOST_RESTARTS
from induce.estimation.search.optimiser import SAME_OPTIMUM
from induce.execution.devices import Context
from induce.execution.pieces import Run
from induce.execution.run_folder import Tables
from induce.io.table import Codes
from induce.messages import InputError, counted, log
from induce.verbs.methods.outcome import KEPT, Outcome, fitted_values, searches_of, settled
from induce.verbs.observed import ObservedTable

_MOST_NUMBERS, _FEWEST_IN_A_CONDITION = 2**27, 6
_MOST_CODES = 6
OwnValues = Callable[[str, ByPerson, ByPerson], pd.DataFrame]
"""From a parameter, and what multiplies its fixed and its random terms, to a row per person."""


class FormulaFit:
    """A candidate whose individual parameters are those with formulas, on some observations."""

    def __init__(self, candidate: Candidate, data: ObservedTable) -> None:
        self.candidate, self.data, formulas = candidate, data, candidate.formulas
        if any(each.is_random for each in formulas) and data.participant.max() < 2:
            raise InputError(
                "Effects by participant need a participant column, with three or more people."
            )
        columns = [name for each in formulas for name in each.columns]
        if data.role in (data.table.role_of(name).casefold() for name in columns):
            raise InputError(f"A formula cannot use the {data.role} that the model is to explain.")
        self.covariates = data.covariates(columns)
        known = per_person(self.covariates, data.participant)
        self.regression = Regression(
            candidate.respondent.parameters, candidate.shared, formulas, known
        )
        if len(known) * len(candidate.free) * self.regression.size > _MOST_NUMBERS:
            raise InputError(f"{self.regression.size} terms are too many for so many episodes.")
        self.regression.check_random_terms(self.covariates, data.participant)
        self._solution: Solution | None = None

    def note_coded_conditions(self) -> None:
        """Warn of a column such as 1, 2, 3, which a formula takes as an amount."""
        formulas = self.candidate.formulas
        transformed = {name for each in formulas for name in (*each.factors, *each.numeric)}
        for name, column in self.covariates.items():
            if name in transformed or has_levels(column):
                continue
            values = np.unique(column)
            if len(values) <= _MOST_CODES and values[0] in (0, 1) and np.all(np.diff(values) == 1):
                log.warning(
                    f"The column {name!r} is taken as an amount, with one slope and no contrasts. "
                    f"If its {len(values)} numbers are labels of conditions, write C({name}). "
                    f"For a trend with no such note, write center({name})."
                )

    def conditions(self, searches: int, context: Context) -> Conditions:
        """The table as one study, laid out for about this many searches at once."""
        study = np.zeros_like(self.data.participant)
        return Conditions(
            self.candidate, self.regression, self.data, self.covariates, study, context, searches
        )

    def maximum(self, starts: int | Coefficients, context: Context) -> Solution:
        """The fit to every response."""
        conditions = self.conditions(starts if isinstance(starts, int) else 1, context)
        return solve_whole(conditions, starts)

    def check_folds(self, fold: Codes | None, column: str | None) -> None:
        """Refuse folds that hold all the data of some term."""
        for each in () if fold is None else np.unique(fold):
            rest = self.covariates[fold != each].drop_duplicates()
            try:
                self.regression.check_distinct(rest, f" when a fold of {column} is held out")
            except InputError as error:
                raise InputError(f"{error} Another number of --folds may also do.") from error

    def searched(self, starts: int, run: Run, context: Context) -> Outcome:
        """Search and then find the intervals, as two stages that a run folder can keep."""
        optimum = run.step(0, functools.partial(self._optimum, starts), ("optimum",), context)
        described = functools.partial(self._described, optimum["optimum"])
        return Outcome.from_tables(run.step(1, described, KEPT, context))

    def outcome(
        self, solution: Solution, belief: Belief, fitted: Fitted, own_values: OwnValues, method: str
    ) -> Outcome:
        """The tables of a fit, whether the `belief` comes from the curvature or from NUTS."""
        table = parameters_of(belief).drop(columns="study").assign(group=-1)
        table = pd.concat([table, self._people(own_values, table)], ignore_index=True)
        searches = searches_of(solution.log_likelihood, solution.agreeing, solution.scores, method)
        values = fitted_values(solution.marginal.conditions.likelihood, solution.scores)
        return Outcome(table, values, searches, *conditions_of(belief), fitted.record())

    def _optimum(self, starts: int, context: Context) -> Tables:
        self._solution = found = self.maximum(starts, context)
        columns = {"coefficient": found.coefficients[0], "starts_at_best": found.agreeing[0]}
        return {"optimum": pd.DataFrame(columns)}

    def _described(self, optimum: pd.DataFrame, context: Context) -> Tables:
        """The second stage: the tables at the optimum, which another process may have found."""
        solution = self._solution or self.maximum(optimum["coefficient"].to_numpy()[None], context)
        solution = solution._replace(agreeing=optimum["starts_at_best"].to_numpy()[:1])
        solution, belief = _with_intervals(solution)
        regression, known, people = self.regression, belief.known, solution.people
        if known.method == "curvature":
            log.warning(
                "Too few participants to cluster by, so errors take each response as independent."
            )
        else:
            self._note_small_conditions()
        is_ok = ~is_held(solution.point[0]) & ~is_flat(known.by_curvature[0])
        in_cube = known.covariance()[0]
        covariance, to_draw_from = (
            regression.basis @ each @ regression.basis.T
            for each in (in_cube, settled(in_cube, is_ok))
        )
        fitted = Fitted.without_people(regression, solution.coefficients[0], covariance)
        if regression.random:
            factor = regression.factor(fitted.coefficients)
            roots = factor @ people.normals[..., 1:]
            fitted = fitted._replace(
                participants=self.data.participant_names(),
                deviations=people.means @ factor.T,
                deviation_covariance=roots @ roots.mT,
                deviation_slopes=deviation_slopes(known.marginal, solution.point),
            )
        own_values = functools.partial(_around_maximum, fitted)
        outcome = self.outcome(solution, belief, fitted, own_values, known.method)
        return outcome._replace(
            coefficients=fitted._replace(covariance=to_draw_from).record()
        ).tables()

    def _note_small_conditions(self) -> None:
        """Warn of a level, or a cell of an interaction, that rests on a handful of people."""
        crossed = (each for terms in self.regression.terms.values() for each in terms.crossed())
        for names in dict.fromkeys(crossed):
            cells = [self.covariates[name] for name in names]
            people = pd.Series(self.data.participant).groupby(cells, observed=True).nunique()
            if people.min() < _FEWEST_IN_A_CONDITION:
                cell = people.index.to_frame().iloc[people.argmin()]
                log.warning(
                    f"{', '.join(map('{}={}'.format, names, cell))} has only "
                    f"{counted(people.min(), 'participant')}, so its tests are very rough."
                )

    def _people(self, own_values: OwnValues, shared: pd.DataFrame) -> pd.DataFrame | None:
        """Each person's shrunken value, at the mean of their own conditions."""
        parts, statuses = [], shared.set_index(["parameter", "term"])["status"]
        first = first_in_condition(self.covariates, self.data.participant)
        for name in dict.fromkeys(name for name, _ in self.regression.random):
            fixed, random = (
                pd.DataFrame(each).groupby(self.data.participant[first]).mean().to_numpy()
                for each in self.regression.terms[name].columns(self.covariates.iloc[first])
            )
            rows = own_values(name, fixed, random)
            if (statuses == "not_converged").all():
                rows["status"] = "not_converged"
            elif all(statuses[it] == "at_bound" for it in self.regression.random if it[0] == name):
                rows = rows.assign(se=np.nan, status="at_bound")
            parts.append(rows.assign(parameter=name, term="", group=np.arange(len(rows))))
        return pd.concat(parts) if parts else None


def _around_maximum(fitted: Fitted, name: str, fixed: ByPerson, random: ByPerson) -> pd.DataFrame:
    """People's own values, from the errors of their deviations with the fixed terms held still."""
    regression = fitted.regression
    link, places = regression.links[name], regression.random_places(name)
    level = fixed @ fitted.coefficients[regression.places(name)]
    level += np.sum(random * fitted.deviations[:, places], axis=1)
    own = np.einsum(
        "na,nab,nb->n", random, fitted.deviation_covariance[:, places][..., places], random
    )
    between = np.sum((random @ regression.factor(fitted.coefficients)[places]) ** 2, axis=1)
    of_group = fitted.covariance[np.ix_(regression.places(name), regression.places(name))]
    # As far as a value is shrunk towards the group's, it shares that one's error.
    shrinkage = np.minimum((own + 1e-300) / (between + 1e-300), 1)
    sd = np.sqrt(own + shrinkage**2 * np.sum(fixed @ of_group * fixed, axis=1))
    columns = {
        "estimate": link.value(level),
        "se": sd * link.stretch(level) * link.scale._stretch(link.position(level)),
        "lower": link.value(level - 1.96 * sd),
        "upper": link.value(level + 1.96 * sd),
    }
    return pd.DataFrame(columns).assign(status="ok")


def _with_intervals(solution: Solution) -> tuple[Solution, AroundMaximum]:
    """The search for intervals may come upon a better fit, and the fit then goes on from there."""
    conditions, belief = solution.marginal.conditions, AroundMaximum(solution)
    for _ in range(MOST_RESTARTS):
        best = belief.plain_profile.best
        if np.array_equal(best, solution.point):
            break
        other = solve_whole(conditions, conditions.regression.coefficients(best))
        if other.log_likelihood[0] < solution.log_likelihood[0] + SAME_OPTIMUM:
            break
        solution, belief = other, AroundMaximum(other)
    return solution, belief
