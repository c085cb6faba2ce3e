"""Studies that are simulated from some candidates, with every candidate fitted to them all."""

from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, PRNGKeyArray

from induce.estimation.candidates import Candidate
from induce.estimation.formulas.marginal import Conditions
from induce.estimation.formulas.profiles import AroundMaximum
from induce.estimation.formulas.regression import Coefficients, Regression
from induce.estimation.formulas.search import solve_whole
from induce.estimation.formulas.summary import parameters_of, spreads
from induce.estimation.formulas.terms import is_effect
from induce.estimation.formulas.uncertainty import FEWEST_PEOPLE_LEFT
from induce.estimation.intervals import describe
from induce.estimation.likelihood import Likelihood, totals
from induce.estimation.observations import Observations
from induce.estimation.search.maximum import maximum
from induce.execution.devices import Context
from induce.execution.run_folder import Tables
from induce.io.results import status_names
from induce.io.table import Codes
from induce.io.text import TEXT
from induce.messages import InputError
from induce.simulation.effects import Assignment, Effects, Truth, matching, with_stated
from induce.simulation.experiment import Cohort, Experiment
from induce.simulation.population import personal_keys
from induce.verbs.saved.fit import full_names

_ESTIMATES: dict[str, Any] = {
    "model": TEXT,
    "study": int,
    "parameter": TEXT,
    **dict.fromkeys(("true", "estimate", "se", "lower", "upper"), float),
    "status": TEXT,
}
_EFFECTS, _SPREADS = (-0.25, 0.25), (0.05, 0.3)
"""The ranges of true contrasts and of true sds, as shares of a parameter's typical range."""


class Fits(NamedTuple):
    """One candidate's fit to each study."""

    log_likelihood: Float[np.ndarray, " studies"]
    is_sound: Bool[np.ndarray, " studies"]
    """Whether the fit converged, and the model answered precisely."""
    free_parameters: int
    estimates: pd.DataFrame | None
    """Those in the studies that the candidate itself made, with their places as `study`."""


class _Simulated(NamedTuple):
    """Some studies, as one table of responses."""

    cohort: Cohort
    data: Observations
    is_answered: Bool[np.ndarray, " rows"]
    """The cohort's rows that have a response."""
    study: Codes
    """The place of each response's study among these."""
    statuses: pd.DataFrame
    """How many of the model's answers had each status."""


class Studies:
    """The studies of one recovery.

    They are numbered through the first candidate's `repeats`, then the second's, and so on. A
    candidate is known by its place in the list.
    """

    def __init__(
        self,
        experiment: Experiment,
        candidates: list[Candidate],
        participants: int,
        repeats: int,
        groups: Any,
        effects: Effects,
    ) -> None:
        self._experiment, self._candidates = experiment, candidates
        self._participants, self._repeats, self._effects = participants, repeats, effects or {}
        formulas = [formula for each in candidates for formula in each.formulas]
        if not formulas and (groups or effects):
            raise InputError("--groups and --effect are for the terms of a formula. Add --formula.")
        self._assignment = Assignment(experiment, formulas, groups) if formulas else None
        self._regressions = {
            place: Regression(
                each.respondent.parameters, each.shared, each.formulas, self._assignment.known()
            )
            for place, each in enumerate(candidates)
            if each.formulas and self._assignment
        }
        for text in self._effects:
            if not any(matching(each, text) for each in self._regressions.values()):
                raise InputError(f"No formula has a term {text!r}.")
        if self._assignment:
            if participants < (least := self._assignment.cells + FEWEST_PEOPLE_LEFT):
                raise InputError(f"These formulas need at least {least} participants in a study.")
            self._assignment.note_evening()

    def run(
        self, truths: dict[int, pd.DataFrame], criterion: str, starts: int, context: Context
    ) -> Tables:
        """Simulate some studies, and fit every candidate to them.

        For each candidate that makes any, `truths` has a row of parameters per study's number.
        """
        numbers = np.concatenate([each.index for each in truths.values()])
        coefficients = {
            place: self._true_coefficients(self._regressions[place], true, context.key)
            for place, true in truths.items()
            if place in self._regressions
        }
        studies = self._simulated(numbers, truths, coefficients, context)
        penalty = np.log(np.bincount(studies.study)) if criterion == "bic" else 2

        fits, estimates = [], [pd.DataFrame(columns=list(_ESTIMATES)).astype(_ESTIMATES)]
        for place, candidate in enumerate(self._candidates):
            made = np.flatnonzero(numbers // self._repeats == place)
            if candidate.formulas:
                conditions = self._conditions(place, studies, starts, context)
                found = _with_formulas(conditions, starts, made, coefficients.get(place))
            else:
                true = truths.get(place)
                found = _without_formulas(candidate, studies, starts, made, true, context)
            fits.append(_criteria(candidate, found, criterion, penalty))
            if found.estimates is not None:
                repeat = numbers[found.estimates["study"]] % self._repeats + 1
                estimates.append(found.estimates.assign(model=candidate.label, study=repeat))
        return {
            "fits": pd.concat(fits),
            "estimates": pd.concat(estimates)[list(_ESTIMATES)],
            "statuses": studies.statuses,
        }

    def _simulated(
        self,
        numbers: Codes,
        truths: dict[int, pd.DataFrame],
        coefficients: dict[int, Coefficients],
        context: Context,
    ) -> _Simulated:
        answers = pd.concat(
            self._answers(place, true, coefficients.get(place), context)
            for place, true in truths.items()
        )
        responses = answers["response"].to_numpy()
        cohort = self._experiment.cohort(self._people(numbers), context)
        data, is_answered = cohort.observations(responses), np.isfinite(responses)
        study = cohort.person[is_answered] // self._participants
        if len(np.unique(study)) < len(numbers):
            raise InputError(
                "A simulated study has no finite response. Check the models' settings."
            )
        for candidate in self._candidates:
            data.check_model(candidate.respondent.model)
        statuses = pd.Series(status_names(answers["status"].to_numpy()), name="status")
        return _Simulated(cohort, data, is_answered, study, statuses.value_counts().reset_index())

    def _people(self, studies: Codes) -> Codes:
        """The numbers of the participants in one study after another."""
        size = self._participants
        if self._assignment is None:
            return (studies[:, None] * size + np.arange(size)).ravel()
        return self._assignment.balanced(studies, np.array([size]))

    def _answers(
        self, place: int, true: pd.DataFrame, coefficients: Coefficients | None, context: Context
    ) -> pd.DataFrame:
        """The responses in the studies that one candidate makes."""
        people = self._people(true.index.to_numpy())
        study = np.arange(len(true)).repeat(self._participants)
        cohort = self._experiment.cohort(people, context)
        values = true.iloc[study].set_axis(people)
        if coefficients is not None and self._assignment is not None:
            truth = Truth(self._regressions[place], self._assignment, coefficients[study])
            values = truth.values(cohort, values, context)
        return pd.DataFrame(cohort.answers(self._candidates[place].respondent, values))

    def _true_coefficients(
        self, regression: Regression, true: pd.DataFrame, key: PRNGKeyArray
    ) -> Coefficients:
        """Draw each study's contrasts and sds around its `true` levels, but for stated ones."""
        stated = {text: it for text, it in self._effects.items() if matching(regression, text)}
        # A contrast that is drawn also moves the intercept, so that the mean level stays.
        undrawn = {term for text in stated for term in matching(regression, text)}
        keys = personal_keys(key, true.index.to_numpy(), "effects")
        chances = jax.vmap(lambda key: jax.random.uniform(key, (regression.size,)))(keys)
        is_contrast = [
            is_effect(term) and (name, term) not in undrawn for name, term in regression.fixed
        ]
        is_sd = np.equal(*regression.entries)
        low, high = np.hstack([np.outer(_EFFECTS, is_contrast), np.outer(_SPREADS, is_sd)])
        offsets = (low + (high - low) * np.asarray(chances)) * regression.typical_widths()
        coefficients = regression.without_effects(
            {name: true[name].to_numpy() for name in regression.parameters}
        )
        changes, spread = offsets @ regression.basis.T, slice(len(regression.fixed), None)
        # The true random terms are uncorrelated as they are written.
        changes[:, spread] = (
            offsets[:, spread] * regression.largest_spreads()[regression.entries[0]]
        )
        return with_stated(regression, coefficients + changes, stated)

    def _conditions(
        self, place: int, studies: _Simulated, starts: int, context: Context
    ) -> Conditions:
        """The studies, laid out for a fit under one candidate's formulas."""
        assert self._assignment is not None
        candidate, regression = self._candidates[place], self._regressions[place]
        covariates = self._assignment.covariates(studies.cohort)[studies.is_answered]
        regression.check_random_terms(covariates, studies.data.participant)
        return Conditions(
            candidate, regression, studies.data, covariates, studies.study, context, starts
        )


def _criteria(candidate: Candidate, fits: Fits, criterion: str, penalty: Any) -> pd.DataFrame:
    """A row for each study. `penalty` is the criterion's charge for one free parameter."""
    score = fits.free_parameters * penalty - 2 * fits.log_likelihood
    return pd.DataFrame({"model": candidate.label, criterion: score, "is_sound": fits.is_sound})


def _without_formulas(
    candidate: Candidate,
    studies: _Simulated,
    starts: int,
    made: Codes,
    true: pd.DataFrame | None,
    context: Context,
) -> Fits:
    """Fit each study apart, as one would a participant. The candidate `made` some of them."""
    separate = candidate._replace(shared=(), individual=candidate.free)
    likelihood = Likelihood(separate, studies.data, studies.study, context, starts)
    found, estimates = maximum(likelihood, starts), None
    if candidate.free and true is not None:
        # Any better fit that this meets stays out of the criterion, or it would favour the truth.
        table = describe(found, range(made[0], made[-1] + 1)).table
        estimates = table.rename(columns={"group": "study"})
        estimates["true"] = true[list(candidate.free)].to_numpy().T.ravel()
    log_likelihood = totals(found.scores.log_likelihood, likelihood.group)[0]
    is_precise = totals(found.scores.status, likelihood.group)[0] == 0
    return Fits(log_likelihood, found.converged[0] & is_precise, len(candidate.free), estimates)


def _with_formulas(
    conditions: Conditions, starts: int, made: Codes, true: Coefficients | None
) -> Fits:
    """Fit each study apart under a candidate's formulas. The candidate `made` some of them."""
    regression, group = conditions.regression, conditions.likelihood.group
    solution, estimates = solve_whole(conditions, starts), None
    if true is not None:
        is_made = np.isin(np.arange(conditions.studies), made)
        rows = parameters_of(AroundMaximum(solution, is_made), conditions.studies)
        rows = rows[rows["study"].isin(made) & ~rows["term"].str.startswith("cor(")]
        names = pd.MultiIndex.from_tuples(regression.fixed + regression.random)
        places = names.get_indexer(rows.set_index(["parameter", "term"]).index)
        values = _as_reported(regression, true)[rows["study"] - made[0], places]
        estimates = rows.assign(parameter=full_names(rows), true=values)
    is_precise = totals(solution.scores.status, conditions.study[group])[0] == 0
    is_sound = solution.converged & is_precise
    return Fits(solution.log_likelihood, is_sound, regression.size, estimates)


def _as_reported(regression: Regression, true: Coefficients) -> Float[np.ndarray, "studies terms"]:
    """The fixed terms and the random terms' sds, on the scales that a fit reports them on."""
    values = np.hstack([true[:, : len(regression.fixed)], spreads(regression, true)])
    for place, name in enumerate(regression.plain):
        values[:, place] = regression.scales[name]._value(values[:, place])
    return values
