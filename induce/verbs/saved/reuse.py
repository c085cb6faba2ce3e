"""Puts a fit to work on other data."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from induce import user_code
from induce.catalogue import CUSTOM, chosen, stored_name
from induce.estimation.candidates import (
    Respondent,
    ResponseChoice,
    check_named,
    combined,
    respondent_of,
    split_model,
)
from induce.estimation.formulas.fitted import Fitted
from induce.execution.episodes import distinct, tagged
from induce.field import Field, Reading
from induce.io.covariates import Identities, by_identity
from induce.io.table import IfPresent, Table
from induce.messages import InputError, counted, log
from induce.model import Model
from induce.options import FileName
from induce.settings import settings_of
from induce.simulation.population import Distributions, Population
from induce.verbs.saved.fit import Fit, with_terms

_REMEMBERED = ("x_range", "y_range", "given", "direction", "rating_range", "prior_range")


class Reuse:
    """A fit's respondent, under any further settings, with any that vary at their middle."""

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
        text = next(m for m in (model, fit._learner, fit.model) if m is not None)
        name = split_model(text)[0]
        if fit.model.startswith(CUSTOM) and isinstance(name, str) and not user_code.is_named(name):
            raise InputError(_needs_own("model", fit.model))
        model = chosen("model", name, field.models, field.model_base)
        if stored_name(model, field.models) != fit.model:
            raise InputError(f"This fit is of the model {fit.model}. Leave out --model.")
        response = response or fit._response or fit.response
        is_lacking = isinstance(response, str) and response.startswith(CUSTOM)
        self.lacking_response = _needs_own("response", fit.response) if is_lacking else None
        if not is_lacking:
            response = chosen("response model", response, field.responses, field.response_base)
            if stored_name(response, field.responses) != fit.response:
                raise InputError(f"This fit has {fit.response} responses. Leave out --response.")
        if fit.statistics["status"] != "ok":
            log.warning(f"This fit has the status {fit.statistics['status']}.")

        settings, rows = combined(text, settings), with_terms(fit.parameters)
        self.settings, following = settings, rows["parameter"][rows["term"] != ""]
        rows = rows[~rows["parameter"].isin(following)]
        individual = rows[(rows["participant"] != "") & ~rows["parameter"].isin(settings)]
        self.people = individual.pivot(index="participant", columns="parameter", values="estimate")
        summaries = {
            f"{n}_{end}"
            for n in rows["parameter"][rows["participant"] != ""]
            for end in ("median", "spread")
        }
        self.hierarchy = {
            k: v for k, v in fit.estimates.items() if k in summaries and fit.method == "nuts"
        }
        plain = {*rows["parameter"]} - {*self.hierarchy}
        shared = {name: value for name, value in fit.estimates.items() if name in plain}
        self._medians = medians = {
            n: self.hierarchy.get(f"{n}_median", self.people[n].median()) for n in self.people
        }
        values = fit.settings | shared | {str(k): v for k, v in medians.items()} | settings
        self.fitted = _fitted(fit, model, response, is_lacking)
        if self.fitted is not None:
            values = self.fitted.averages() | values
        if is_lacking:
            # The learner can still predict, so the usual response model stands in.
            response, kept = None, {*settings_of(model), *settings}
            values = {name: value for name, value in values.items() if name in kept}
        self.respondent: Respondent = respondent_of(field, model, response, values)
        check_named(text, self.respondent.parameters)
        self._unfitted = [n for n in fit.reading.get("unused", ()) if n not in settings]

    def completed(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """With the fit's way of reading a table, wherever these options name no other."""
        reading, named = self.fit.reading, dict(options["columns"] or {})
        unset = {name: reading.get(name) for name in _REMEMBERED if options.get(name) is None}
        usual = reading.get("columns", {})
        columns = {role: IfPresent(it) for role, it in usual.items() if it not in named.values()}
        return {**options, **unset, "columns": columns | named}

    def check_covers(self, reading: Reading) -> None:
        """Refuse questions of a kind that the fitted data had none of."""
        reading.check_fit(self.fit.reading)
        unused = reading.unused_parameters()
        if needed := [name for name in self._unfitted if name not in unused]:
            raise InputError(
                f"The fitted data had no question of this direction. Set {' and '.join(needed)}, "
                "or fit data that have some."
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
        values = self.people.reindex(participant_names(reading.table)).reset_index(drop=True)
        note_strangers(int(np.sum(values.isna().any(axis=1))))
        return values.fillna(self._medians)

    def _by_episode(self, reading: Reading, identities: Identities | None) -> pd.DataFrame:
        if reading.episode_rows is None or identities is None:
            raise InputError(
                f"This needs one value of {', '.join(self.following)}. Give it with --set."
            )
        assert self.fitted is not None
        regression, identities = (
            self.fitted.regression,
            identities[distinct(tagged(*identities.T))[0]],
        )
        matrices = regression.matrices(
            reading.episode_rows.covariates(regression.columns, identities)
        )
        places = self.fitted.places_of(participant_names(reading.table))
        note_strangers(int(np.sum(places < 0)) if regression.random else 0)
        deviations = np.vstack([self.fitted.deviations, np.zeros(len(regression.random))])
        levels = matrices.levels(self.fitted.coefficients, deviations[places[identities[:, 0]]])
        return pd.DataFrame(regression.values(levels), by_identity(identities))[self.following]


def participant_names(table: Table) -> list[str]:
    """By number."""
    rows = np.arange(len(table))
    return table.labelled("participant", rows)[1] if table.has_labels("participant") else [""]


def note_strangers(count: int) -> None:
    if count:
        log.warning(
            f"Not in the fit, and given its median values: {counted(count, 'participant')}."
        )


def _fitted(fit: Fit, model: Model, response: Any, is_lacking: bool) -> Fitted | None:
    if is_lacking and fit.formulas:
        raise InputError(_needs_own("response", fit.response))
    if is_lacking or fit._coefficients is None:
        return None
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
