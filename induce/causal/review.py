"""What every verb asks of a causal table: which models suit it, and where they fall short."""

from collections.abc import Collection, Mapping
from typing import Any

import equinox as eqx
import numpy as np

from causal.contingency import DIRECTIONS
from causal.priors import StrengthPrior, log_mass_ratio
from causal.several.evidence import MOST_ON_GRID
from induce.catalogue import note_idle_settings
from induce.causal.episode import INTERVENTIONS, OTHER_CAUSES, PRIORS, Model
from induce.causal.models import IN_ORDER
from induce.causal.models.bayesian import Support
from induce.causal.models.networks import SeveralCauses
from induce.causal.models.people import MOST_IMBALANCE, PeopleSupport
from induce.causal.reading.ratings import unused_parameters
from induce.causal.reading.tables import Tables
from induce.field import Field, Reading
from induce.io.results import UNDEFINED
from induce.io.table import Flags
from induce.messages import counted, log
from induce.model import Prediction, Status, hooks

_MOST_BIAS = 0.03
"""In nats of support. The check of a prior's mass is itself not much more exact."""


class TableReading(Reading):
    """A table of judgements, as any verb has read it."""

    tables: Tables

    @property
    def has_direction_column(self) -> bool:
        return bool(self.table.roles(r"direction(_\w+|\d+)?"))

    @property
    def is_all_generative(self) -> bool:
        return bool(np.all(self.tables.direction == DIRECTIONS.index("generative")))

    def suited(self, field: Field) -> Field:
        if self.tables.sequences is not None:
            field = field._replace(compared=(*field.compared, *IN_ORDER))
        if self.tables.several is not None:
            models: dict[str, Any] = {"several_causes": SeveralCauses, **field.models}
            return field._replace(models=models, compared=("several_causes", *field.compared))
        if self.tables.intervened is not None:
            return field._replace(compared=("hidden_cause", *field.compared))
        return field

    def unused_parameters(self) -> tuple[str, ...]:
        return unused_parameters(self.tables.direction)

    def review(self, models: Mapping[str, Model]) -> None:
        super().review(models)
        for model in models.values():
            self.tables.seen_by(model)  # It refuses a model that needs an order that is not here.
            _note_unnormalised_prior(model, self.tables)
            note_unequal_groups(model, self.tables)
        note_idle_settings(models, lambda model: _idle_settings(model, self.tables))
        seen = {name for model in models.values() for name in model.inputs_used or ()}
        if PRIORS in seen and not self.table.has("prior"):
            for name in self.table.cells.filter(regex="(?i)^prior.?(rating|belief)").columns[:1]:
                log.warning(
                    f"The column {name!r} is not used. If it is the belief that people stated "
                    f"beforehand, add --column prior={name} and --prior-range LO HI."
                )
        if self.tables.causes > 1 and OTHER_CAUSES not in seen:
            log.warning(
                f"{', '.join(models)} may judge each cause by its own table, as if there were no "
                "others. The model several_causes weighs them together."
            )

    def review_rivals(self, models: Mapping[str, Model]) -> None:
        for name in _inputs(self.tables):
            _note_different_inputs(name, models)

    def review_formulas(self, parameters: Collection[str]) -> None:
        has_both_kinds_of_question = not self.unused_parameters()
        if not has_both_kinds_of_question:
            return
        for name in ("intercept", "slope"):
            if name in parameters and f"either_{name}" not in parameters:
                log.warning(
                    f"The formula for {name} does not reach the two-way questions, which have "
                    f"either_{name} instead. Add a formula for that if they should vary too."
                )

    def check_fit(self, reading: Mapping[str, Any]) -> None:
        if reading.get("has_priors") and np.isnan(self.tables.prior).all():
            log.warning(
                "The fitted data had stated priors, and this table has none. If it should, name "
                "their column with --column prior=NAME."
            )
        lacks_directions = self.is_all_generative and not self.has_direction_column
        if reading.get("has_directions") and lacks_directions:
            log.warning(
                "The fitted data had preventive or two-way questions. This table has no direction "
                "column, so every question is taken as generative. If that is wrong, add the "
                "column or --direction."
            )


def _inputs(tables: Tables) -> list[str]:
    """What the tables hold beyond their four counts."""
    is_present = {
        PRIORS: np.isfinite(tables.prior).any(),
        OTHER_CAUSES: tables.causes > 1,
        INTERVENTIONS: tables.intervened is not None and tables.intervened.any(),
    }
    return [name for name, flag in is_present.items() if flag]


def _note_different_inputs(name: str, models: Mapping[str, Model]) -> None:
    """Warn if some of the models use this input and others do not."""
    labels: dict[str, list[str]] = {"used by": [], "ignored by": [], "perhaps used by": []}
    for label, model in models.items():
        if model.inputs_used is None:
            labels["perhaps used by"].append(label)
        else:
            labels["used by" if name in model.inputs_used else "ignored by"].append(label)
    if len(kinds := [f"{use} {', '.join(each)}" for use, each in labels.items() if each]) > 1:
        log.warning(
            f"These models see different inputs: the {name} are {'; and '.join(kinds)}. A model "
            "may lead for that reason alone."
        )


def _note_unnormalised_prior(model: Model, tables: Tables) -> None:
    """Warn if a user's prior on strengths has more mass under one graph than under the other."""
    prior = hooks(model).build_prior() if isinstance(model, Support) else None
    if prior is None or type(prior).__module__ == StrengthPrior.__module__:
        return
    is_preventive = DIRECTIONS[tables.direction[0]] == "preventive"
    if abs(bias := float(log_mass_ratio(prior, is_preventive))) > _MOST_BIAS:
        log.warning(
            f"{type(prior).__name__} is not normalised, which adds {bias:.2f} to every support. "
            "Make with_link and without_link each integrate to 1 over the strengths."
        )


def note_unequal_groups(model: object, tables: Tables, noun: str = "table") -> None:
    """Warn if the judge that was learned from people is taken beyond what it was learned from."""
    if not isinstance(model, PeopleSupport):
        return
    smaller, larger = np.sort(tables.counts.reshape(-1, 2, 2).sum(axis=2)).T
    if count := int(np.sum(larger > MOST_IMBALANCE * np.maximum(smaller, 1))):
        log.warning(
            f"In {counted(count, noun)}, one group is over {MOST_IMBALANCE} times the other. "
            "support_people was learned from no such table, and may see a strong cause in one "
            "with no contingency."
        )


def _idle_settings(model: Model, tables: Tables) -> dict[str, str]:
    """The settings that these tables give no effect, each with the reason."""
    idle, is_stated = dict[str, str](), np.isfinite(tables.prior)
    if not is_stated.any():
        idle |= dict.fromkeys(("prior_weight", "prior_doubt"), "without a column of stated priors")
    if is_stated.all() and tables.causes == 1:
        idle["link_probability"] = "where every row states a prior"
    if isinstance(model, SeveralCauses) and tables.causes <= MOST_ON_GRID:
        idle["draw_seed"] = f"with up to {MOST_ON_GRID} causes"
    return idle


def is_undefined(model: Any, tables: Tables) -> Flags:
    """The judgements that the model's formula leaves undefined, and gives as 0."""
    flags = np.zeros(len(tables.counts), bool)
    for place in np.unique(tables.direction):
        rows = tables.direction == place
        flags[rows] = hooks(model).is_undefined(tables.counts[rows], DIRECTIONS[place])
    return flags


def as_shown(answers: Prediction, model: Model, tables: Tables) -> Any:
    """The answers, with NaN and the status `undefined` where the model has no judgement."""
    flags = is_undefined(model, tables) & (answers.status == Status.OK)
    shown = np.where(flags, np.nan, answers.mean), np.where(flags, UNDEFINED, answers.status)
    return eqx.tree_at(lambda each: (each.mean, each.status), answers, shown)
