"""Puts a fit to work on other data."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from induce.catalogue import choose_model
from induce.messages import InputError, counted, log
from induce.model import Model
from induce.reading.sources import FileName
from induce.study.field import Field
from induce.study.fit import Fit
from induce.study.fitting import stored_name
from induce.study.respondent import Respondent, check_named, combined, respondent_of, split_model
from induce.table import IfPresent, Table


def learner_of(
    field: Field, model: str | Model | None, settings: Mapping[str, Any], fit: Fit | FileName | None
) -> tuple[Any, "Reuse | None"]:
    """The model that `predict` runs: the named one, or a fit's."""
    if fit is not None:
        reuse = Reuse(field, fit, model, settings)
        field.review({reuse.fit.model: reuse.respondent.model})
        return reuse.respondent.model, reuse
    model = next(iter(field.models)) if model is None else model
    name = split_model(model)[0]
    learner = choose_model(name, combined(model, settings), field.models, field.base)
    check_named(model, learner.parameters)
    field.review({type(learner).__name__: learner})
    return learner, None


class Reuse:
    """A fit's respondent, under any further settings, with individual parameters at the median."""

    def __init__(
        self,
        field: Field,
        fit: Fit | FileName,
        model: str | Model | None,
        settings: Mapping[str, Any],
    ) -> None:
        self.fit = fit = fit if isinstance(fit, Fit) else Fit.load(fit)
        if fit.field != field.name:
            raise InputError(f"This fit is of a {fit.field} model. Use it with: induce {fit.field}")
        text = next(m for m in (model, fit._learner, fit.model) if m is not None)
        model = split_model(text)[0]
        if isinstance(model, str) and fit.model.startswith("custom:"):
            name = fit.model.removeprefix("custom:")
            raise InputError(f"This fit is of your own {name}. In Python, pass one as the model.")
        if fit.model != (model if isinstance(model, str) else stored_name(field, model)):
            raise InputError(f"This fit is of the model {fit.model}. Leave out --model.")
        if fit.statistics["status"] != "ok":
            log.warning(f"This fit has the status {fit.statistics['status']}.")

        settings, rows = combined(text, settings), fit.parameters
        own = rows[(rows["participant"] != "") & ~rows["parameter"].isin(settings)]
        self.people = own.pivot(index="participant", columns="parameter", values="estimate")
        summaries = {
            f"{n}_{end}"
            for n in rows["parameter"][rows["participant"] != ""]
            for end in ("median", "spread")
        }
        self.hierarchy = {
            k: v for k, v in fit.estimates.items() if k in summaries and fit.method == "nuts"
        }
        shared = {k: v for k, v in fit.estimates.items() if k not in self.hierarchy}
        medians = {
            n: self.hierarchy.get(f"{n}_median", self.people[n].median()) for n in self.people
        }
        values = fit.settings | shared | {str(k): v for k, v in medians.items()} | settings
        self.respondent: Respondent = respondent_of(field, model, fit.response, values)
        check_named(text, self.respondent.parameters)
        self._unfitted = [n for n in fit.reading.get("unused", ()) if n not in settings]

    def option(self, name: str, given: Any) -> Any:
        """An option for reading the table: the one given, or else the fit's."""
        return self.fit.reading.get(name) if given is None else given

    def columns(self, given: Mapping[str, str] | None) -> dict[str, str]:
        """The names for roles: those given and, where the table has them, the fit's."""
        given, usual = dict(given or {}), self.fit.reading.get("columns", {})
        return {r: IfPresent(n) for r, n in usual.items() if n not in given.values()} | given

    def check_covers(self, unused: Collection[str], priors: np.ndarray) -> None:
        """Refuse questions of a kind that the fitted data had none of."""
        if self.fit.reading.get("has_priors") and np.isnan(priors).all():
            log.warning(
                "The fitted data had stated priors, and this table has none. If it should, name "
                "their column with --column prior=NAME."
            )
        if needed := [name for name in self._unfitted if name not in unused]:
            raise InputError(
                f"The fitted data had no question of this direction. Set {' and '.join(needed)}, "
                "or fit data that have some."
            )

    def own_values(self, table: Table) -> pd.DataFrame | None:
        """The individual parameters of a table's participants, by number."""
        if self.people.empty:
            return None
        rows = np.arange(len(table))
        names = table.labelled("participant", rows)[1] if table.has_labels("participant") else [""]
        values = self.people.reindex(names).reset_index(drop=True)
        if strangers := int(np.sum(values.isna().any(axis=1))):
            log.warning(
                f"Not in the fit, and given its median values: {counted(strangers, 'participant')}."
            )
        return values.fillna({name: self.respondent.settings[str(name)] for name in values})
