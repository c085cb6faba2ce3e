"""Puts a fit to work on other data."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logit

from induce import user_code
from induce.catalogue import CUSTOM, chosen, stored_name
from induce.estimation.formulas.fitted import Fitted
from induce.estimation.respondent import (
    Respondent,
    ResponseChoice,
    check_named,
    combined,
    respondent_of,
    split_model,
)
from induce.execution.episodes import distinct, tagged
from induce.field import Field, Reading
from induce.io.conditions import Condition
from induce.io.covariates import Identities, by_identity
from induce.io.table import Codes, IfPresent, Table
from induce.io.text import places_among
from induce.messages import InputError, counted, log
from induce.model import Model
from induce.options import FileName
from induce.response import Response
from induce.settings import settings_of
from induce.simulation.population import Distributions, Population
from induce.verbs.saved import own_code
from induce.verbs.saved.fit import Fit, with_terms

_REMEMBERED = ("x_range", "y_range", "given", "direction", "rating_range", "prior_range")


class Reuse:
    """A saved fit, ready for another verb.

    Its `respondent` has the fitted values, under any further settings. A parameter that differs
    between people or conditions is at its middle there, and `individual_values` gives the rest.
    """

    def __init__(
        self,
        field: Field,
        fit: Fit | FileName,
        model: str | Model | None,
        response: ResponseChoice,
        settings: Mapping[str, Any],
    ) -> None:
        self.fit = fit = fit if isinstance(fit, Fit) else Fit.load(fit)
        if fit.field != field.name:
            raise InputError(f"This fit is of a {fit.field} model. Use it with: induce {fit.field}")
        written = next(each for each in (model, fit._learner, fit.model) if each is not None)
        learner = _model_of(fit, field, split_model(written).model)
        answering = _response_of(fit, field, response)
        self.lacking_response = _needs_own("response", fit.response) if answering is None else None
        """Why responses cannot be simulated, if the user's own response model was not given."""
        if fit.statistics["status"] != "ok":
            log.warning(f"This fit has the status {fit.statistics['status']}.")

        self.settings = combined(written, settings)
        names = split_model(written).model, response or fit._response
        own_code.note_edits(fit, [*filter(None, (learner, answering))], names, self.settings)
        self.people, self.hierarchy, shared = _estimates_of(fit, self.settings)
        self._medians = {
            str(name): self.hierarchy.get(f"{name}_median", self.people[name].median())
            for name in self.people
        }
        self.fitted = _fitted(fit, learner, answering)
        """The coefficients with their uncertainty, if the fit has them."""
        averages = {} if self.fitted is None else self.fitted.averages()
        values = averages | fit.settings | shared | self._medians | self.settings
        known = {*settings_of(learner), *self.settings}
        if answering is None:
            # The learner can still predict, so the usual response model stands in.
            values = {name: value for name, value in values.items() if name in known}
        elif gone := sorted(values.keys() - known - settings_of(answering).keys()):
            raise InputError(
                f"The fit has a value for {', '.join(gone)}, which its model no longer has. "
                "Fit the model again."
            )
        self.respondent: Respondent = respondent_of(field, learner, answering, values)
        check_named(written, self.respondent.parameters)

    def completed(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """The options, with the fit's way of reading a table wherever they name no other."""
        reading, named = self.fit.reading, dict(options["columns"] or {})
        unset = {name: reading.get(name) for name in _REMEMBERED if options.get(name) is None}
        usual = reading.get("columns", {})
        columns = {role: IfPresent(it) for role, it in usual.items() if it not in named.values()}
        return {**options, **unset, "columns": columns | named}

    def check_covers(self, reading: Reading) -> None:
        """Refuse questions of a kind that the fitted data had none of."""
        reading.check_fit(self.fit.reading)
        unfitted = self.fit.reading.get("unused", ())
        not_needed = {*self.settings, *reading.unused_parameters()}
        if needed := [name for name in unfitted if name not in not_needed]:
            raise InputError(
                f"The fitted data had no question of this direction. Set {' and '.join(needed)}, "
                "or fit data that have some."
            )

    def note_other_filters(self, table: Table) -> None:
        """Warn if this table is read without the fitted one's codes, or its filter on a column."""
        conditions, codes = (list(self.fit.reading.get(it) or ()) for it in ("where", "missing"))
        places = places_among(codes, table.filters.get("missing", ()))
        filtered = set(map(_column_of, table.filters.get("where", ())))
        unfiltered = {str(name).casefold() for name in table.cells.columns} - filtered
        lacking = (
            ("where", "rows", [it for it in conditions if _column_of(it) in unfiltered]),
            ("missing", "values", np.compress(places < 0, codes).tolist()),
        )
        for name, noun, texts in lacking:
            if texts and table.is_file:
                options = " ".join(f"--{name} {text}" for text in texts)
                log.warning(
                    f"The fit was made with {options}, and this table is read without. To leave "
                    f"out the same {noun}, add that again."
                )

    def note_replaced_formulas(self) -> None:
        """Warn where a setting takes the place of a formula, and so of all its effects."""
        for name in () if self.fitted is None else self.fitted.regression.terms:
            if name in self.settings:
                log.warning(
                    f"{name} is set to one value for everyone, so the fit's formula for it is not "
                    "used, nor any of its effects."
                )

    def population(self, given: Distributions) -> Population:
        """A hierarchical fit's population, or else the fitted people, but for what is `given`."""
        if not self.hierarchy:
            return Population(self.respondent, given, self.people)
        fitted = {}
        for name in map(str, self.people):
            median, spread = (self.hierarchy[f"{name}_{end}"] for end in ("median", "spread"))
            scale = self.respondent.parameters[name]
            fitted[name] = scale._spread(logit(scale._position(median)), spread)
        return Population(self.respondent, {**fitted, **given})

    @property
    def following(self) -> list[str]:
        """The parameters that follow formulas, and have not been set since."""
        terms = () if self.fitted is None else self.fitted.regression.terms
        return [name for name in terms if name not in self.settings]

    def individual_values(
        self, reading: Reading, identities: Identities | None
    ) -> pd.DataFrame | None:
        """The parameters that differ between a table's participants, or between its episodes."""
        if self.following:
            return self._by_episode(reading, identities)
        if self.people.empty:
            return None
        names = participant_names(reading.table)
        note_strangers(names, places := places_among(names, self.people.index))
        values = self.people.reset_index(drop=True).reindex(places).reset_index(drop=True)
        return values.fillna(self._medians)

    def _by_episode(self, reading: Reading, identities: Identities | None) -> pd.DataFrame:
        """The values that the formulas give each episode."""
        if reading.episode_rows is None or identities is None:
            raise InputError(
                f"This needs one value of {', '.join(self.following)}. Give it with --set."
            )
        assert self.fitted is not None
        regression = self.fitted.regression
        identities = identities[distinct(tagged(*identities.T))[0]]
        covariates = reading.episode_rows.covariates(regression.columns, identities)
        matrices = regression.matrices(covariates)
        places = places_among(names := participant_names(reading.table), self.fitted.participants)
        if regression.random:
            note_strangers(names, places)
        # A stranger's place is −1, which takes the row of zeros.
        deviations = np.vstack([self.fitted.deviations, np.zeros(len(regression.random))])
        levels = matrices.levels(self.fitted.coefficients, deviations[places[identities[:, 0]]])
        return pd.DataFrame(regression.values(levels), by_identity(identities))[self.following]


def _column_of(condition: str) -> str:
    return Condition.parse(condition).column.casefold()


def participant_names(table: Table) -> list[str]:
    """The names of a table's participants, in the order of their numbers."""
    rows = np.arange(len(table))
    return table.labelled("participant", rows)[1] if table.has_labels("participant") else [""]


def note_strangers(names: list[str], places: Codes, fate: str = "given its median values") -> None:
    """Say how many of a table's participants have no place in the fit, and name the first."""
    if len(strangers := np.flatnonzero(places < 0)):
        first = names[strangers[0]]
        who = f"{counted(len(strangers), 'participant')}, starting with {first!r}"
        log.warning(f"Not in the fit, and {fate}: {who if first else 'a table that names nobody'}.")


class _Estimates(NamedTuple):
    """A fit's estimates of the parameters that follow no formula."""

    people: pd.DataFrame
    """A row for each participant, and a column for each individual parameter."""
    hierarchy: dict[str, float]
    """From NUTS, each individual parameter's `_median` and `_spread` in the population."""
    shared: dict[str, float]


def _estimates_of(fit: Fit, settings: Mapping[str, Any]) -> _Estimates:
    """An individual parameter that is among the `settings` no longer differs between people."""
    rows = with_terms(fit.parameters)
    with_formulas = rows["parameter"][rows["term"] != ""]
    rows = rows[~rows["parameter"].isin(with_formulas)]
    individual = rows[rows["participant"] != ""]
    still_individual = individual[~individual["parameter"].isin(settings)]
    people = still_individual.pivot(index="participant", columns="parameter", values="estimate")
    # Someone who had no response about a parameter takes the median of those who had.
    for name, unfitted in fit.reading.get("unfitted_people", {}).items():
        if name in people:
            people.loc[unfitted, name] = people[name].drop(unfitted).median()

    summarised = set(individual["parameter"]) if fit.method == "nuts" else set()
    summaries = {f"{name}_{end}" for name in summarised for end in ("median", "spread")}
    plain = set(rows["parameter"]) - summaries
    return _Estimates(
        people,
        hierarchy={name: value for name, value in fit.estimates.items() if name in summaries},
        shared={name: value for name, value in fit.estimates.items() if name in plain},
    )


def _model_of(fit: Fit, field: Field, choice: str | Model) -> Model:
    """The chosen model, which must be the one that was fitted."""
    is_built_in = isinstance(choice, str) and not user_code.is_named(choice)
    if fit.model.startswith(CUSTOM) and is_built_in:
        raise InputError(_needs_own("model", fit.model))
    model = chosen("model", choice, field.models, field.model_base)
    if stored_name(model, field.models) != fit.model:
        raise InputError(f"This fit is of the model {fit.model}. Leave out --model.")
    return model


def _response_of(fit: Fit, field: Field, choice: ResponseChoice) -> Response | None:
    """The fit's response model, or None if it is the user's own and was not given again."""
    choice = choice or fit._response or fit.response
    if isinstance(choice, str) and choice.startswith(CUSTOM):
        return None
    response = chosen("response model", choice, field.responses, field.response_base)
    if stored_name(response, field.responses) != fit.response:
        raise InputError(f"This fit has {fit.response} responses. Leave out --response.")
    return response


def _fitted(fit: Fit, model: Model, response: Response | None) -> Fitted | None:
    """The fit's coefficients, if it has any that still hold and its response model is at hand."""
    if response is None and fit.formulas:
        raise InputError(_needs_own("response", fit.response))
    is_unchanged = own_code.has_same_scales(fit, [*filter(None, (model, response))])
    if response is None or fit._coefficients is None or not is_unchanged:
        return None
    own_code.check_has_fitted(fit, (model, response))
    try:
        return Fitted.from_record(fit._coefficients, model.parameters | response.parameters)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise InputError("This fit's coefficients are damaged. Fit the model again.") from error


def _needs_own(option: str, stored: str) -> str:
    name = stored.removeprefix(CUSTOM)
    return (
        f"This fit is of your own {name}, and a fit holds no code. Add --{option} FILE.py:{name} "
        f"or, in Python, pass one as the {option}."
    )
