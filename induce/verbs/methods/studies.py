"""Studies that are simulated from some candidates, with every candidate fitted to them all."""

from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from jaxtyping import PRNGKeyArray

from induce.estimation.candidates import Candidate
from induce.estimation.formulas.marginal import Conditions
from induce.estimation.formulas.regression import Coefficients, Regression
from induce.estimation.formulas.search import solve, uncertainty
from induce.estimation.formulas.summary import Curvature, parameters_of, spreads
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
from induce.simulation.experiment import Experiment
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

    log_likelihood: np.ndarray
    is_sound: np.ndarray
    size: int
    rows: pd.DataFrame | None
    """The estimates in the studies that it made, with their places as `study`."""


class Studies:
    """They are numbered through the first candidate's `repeats`, and then the second's."""

    def __init__(
        self,
        experiment: Experiment,
        candidates: list[Candidate],
        participants: int,
        repeats: int,
        groups: Any,
        effects: Effects,
    ) -> None:
        self._experiment, self._candidates, self._participants = (
            experiment,
            candidates,
            participants,
        )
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
        self._repeats, self._effects = repeats, effects or {}
        for text in self._effects:
            if not any(matching(each, text) for each in self._regressions.values()):
                raise InputError(f"No formula has a term {text!r}.")
        if self._assignment and participants < (least := self._assignment.cells + 2):
            raise InputError(f"These formulas need at least {least} participants in a study.")

    def run(
        self, truths: dict[int, pd.DataFrame], criterion: str, starts: int, context: Context
    ) -> Tables:
        """`truths` has the values of the studies that each candidate makes, by its place."""
        numbers = np.concatenate([each.index for each in truths.values()])
        coefficients = {
            place: self._drawn(self._regressions[place], true, context.key)
            for place, true in truths.items()
            if place in self._regressions
        }
        answers = [
            self._answers(place, true, coefficients.get(place), context)
            for place, true in truths.items()
        ]
        responses, statuses = (
            pd.concat(answers)[name].to_numpy() for name in ("response", "status")
        )
        cohort = self._experiment.cohort(self._people(numbers), context)
        data, is_answered = cohort.observations(responses), np.isfinite(responses)
        study = cohort.person[is_answered] // self._participants
        if len(np.unique(study)) < len(numbers):
            raise InputError(
                "A simulated study has no finite response. Check the models' settings."
            )
        for candidate in self._candidates:
            data.check_model(candidate.respondent.model)
        penalty = np.log(np.bincount(study)) if criterion == "bic" else 2

        fits, estimates = [], [pd.DataFrame(columns=list(_ESTIMATES)).astype(_ESTIMATES)]
        for place, candidate in enumerate(self._candidates):
            made = np.flatnonzero(np.isin(numbers, truths[place].index if place in truths else []))
            if self._assignment and candidate.formulas:
                covariates = self._assignment.covariates(cohort)[is_answered]
                self._regressions[place].check_random_terms(covariates, data.participant)
                conditions = Conditions(
                    candidate, self._regressions[place], data, covariates, study, context, starts
                )
                found = _with_formulas(conditions, starts, made, coefficients.get(place))
            else:
                found = _without_formulas(
                    candidate, data, study, starts, made, truths.get(place), context
                )
            facts = {
                criterion: found.size * penalty - 2 * found.log_likelihood,
                "is_sound": found.is_sound,
            }
            fits.append(pd.DataFrame({"model": candidate.label, **facts}))
            if found.rows is not None:
                number = numbers[found.rows["study"]] % self._repeats + 1
                estimates.append(found.rows.assign(model=candidate.label, study=number))
        return {
            "fits": pd.concat(fits),
            "estimates": pd.concat(estimates)[list(_ESTIMATES)],
            "statuses": pd.Series(status_names(statuses), name="status")
            .value_counts()
            .reset_index(),
        }

    def _people(self, studies: Codes) -> Codes:
        size = self._participants
        if self._assignment is None:
            return (studies[:, None] * size + np.arange(size)).ravel()
        return self._assignment.balanced(studies, np.full(len(studies), size), size)

    def _answers(
        self, place: int, true: pd.DataFrame, coefficients: Coefficients | None, context: Context
    ) -> pd.DataFrame:
        numbers, study = (
            self._people(true.index.to_numpy()),
            np.arange(len(true)).repeat(self._participants),
        )
        cohort, values = (
            self._experiment.cohort(numbers, context),
            true.iloc[study].set_axis(numbers),
        )
        if coefficients is not None and self._assignment is not None:
            truth = Truth(self._regressions[place], self._assignment)
            values = truth.values(cohort, values, coefficients[study], context)
        return pd.DataFrame(cohort.answers(self._candidates[place].respondent, values))

    def _drawn(self, regression: Regression, true: pd.DataFrame, key: PRNGKeyArray) -> Coefficients:
        """A study's drawn value of a parameter is its mean level, unless terms are stated."""
        keys = personal_keys(key, true.index.to_numpy(), "effects")
        chances = np.asarray(
            jax.vmap(lambda key: jax.random.uniform(key, (regression.size,)))(keys)
        )
        is_contrast = [term not in ("", "Intercept") for _, term in regression.fixed]
        is_sd = np.equal(*regression.entries)
        low, high = np.hstack([np.outer(_EFFECTS, is_contrast), np.outer(_SPREADS, is_sd)])
        offsets = (low + (high - low) * chances) * regression.typical_widths()
        coefficients = regression.without_effects(
            {name: true[name].to_numpy() for name in regression.parameters}
        )
        stated = {text: it for text, it in self._effects.items() if matching(regression, text)}
        return with_stated(regression, coefficients + offsets @ regression.basis.T, stated)


def _without_formulas(
    candidate: Candidate,
    data: Observations,
    study: Codes,
    starts: int,
    made: Codes,
    true: pd.DataFrame | None,
    context: Context,
) -> Fits:
    separate = candidate._replace(shared=(), individual=candidate.free)
    likelihood = Likelihood(separate, data, study, context, starts)
    found, rows = maximum(likelihood, starts), None
    if candidate.free and true is not None:
        rows = describe(found, range(made[0], made[-1] + 1)).table.rename(
            columns={"group": "study"}
        )
        rows["true"] = true[list(candidate.free)].to_numpy().T.ravel()
    is_sound = found.converged[0] & (totals(found.scores.status, likelihood.group)[0] == 0)
    return Fits(
        totals(found.scores.log_likelihood, likelihood.group)[0],
        is_sound,
        len(candidate.free),
        rows,
    )


def _with_formulas(
    conditions: Conditions, starts: int, made: Codes, true: Coefficients | None
) -> Fits:
    regression, group = conditions.regression, conditions.likelihood.group
    solution, rows = solve(conditions, np.ones((1, len(group)), bool), starts), None
    if true is not None:
        rows = parameters_of(Curvature(solution, uncertainty(solution)), conditions.studies)
        rows = rows[rows["study"].isin(made) & ~rows["term"].str.startswith("cor(")]
        values = np.hstack([true[:, : len(regression.fixed)], spreads(regression, true)])
        for place, name in enumerate(regression.plain):
            values[:, place] = regression.scales[name]._value(values[:, place])
        names = pd.MultiIndex.from_tuples(regression.fixed + regression.random)
        places = names.get_indexer(rows.set_index(["parameter", "term"]).index)
        rows = rows.assign(parameter=full_names(rows), true=values[rows["study"] - made[0], places])
    is_sound = solution.converged & (
        totals(solution.scores.status, conditions.study[group])[0] == 0
    )
    return Fits(solution.log_likelihood, is_sound, regression.size, rows)
