"""Notes on how well some models suit some tables."""

from collections.abc import Mapping

import numpy as np

from causal.several.evidence import MOST_ON_GRID
from induce.catalogue import note_idle_settings
from induce.causal.episode import INTERVENTIONS, OTHER_CAUSES, PRIORS, Model
from induce.causal.networks import SeveralCauses
from induce.causal.tables import Tables
from induce.messages import log


def review(tables: Tables, models: Mapping[str, Model]) -> None:
    """`models` are by label, and are to be compared if there are several."""
    note_idle_settings(models, lambda model: _idle_settings(model, tables))
    inputs = _inputs(tables)
    if len(models) > 1:
        for each in inputs:
            _note_unequal(each, models)
    seen = {name for model in models.values() for name in model._inputs or ()}
    if OTHER_CAUSES in inputs and OTHER_CAUSES not in seen:
        names = ", ".join(type(model).__name__ for model in models.values())
        log.warning(
            f"{names} may judge each cause by its own table, as if there were no others. The model "
            "several_causes weighs them together."
        )


def _inputs(tables: Tables) -> list[str]:
    """What the tables hold beyond their four counts."""
    is_present = {
        PRIORS: np.isfinite(tables.prior).any(),
        OTHER_CAUSES: tables.causes > 1,
        INTERVENTIONS: tables.intervened is not None and tables.intervened.any(),
    }
    return [name for name, flag in is_present.items() if flag]


def _note_unequal(name: str, models: Mapping[str, Model]) -> None:
    labels: dict[str, list[str]] = {"used by": [], "ignored by": [], "perhaps used by": []}
    for label, model in models.items():
        if model._inputs is None:
            labels["perhaps used by"].append(label)
        else:
            labels["used by" if name in model._inputs else "ignored by"].append(label)
    if len(kinds := [f"{use} {', '.join(each)}" for use, each in labels.items() if each]) > 1:
        log.warning(
            f"These models see different inputs: {name} are {'; and '.join(kinds)}. A model may "
            "lead for that reason alone."
        )


def _idle_settings(model: Model, tables: Tables) -> dict[str, str]:
    idle, is_stated = dict[str, str](), np.isfinite(tables.prior)
    if not is_stated.any():
        idle |= dict.fromkeys(("prior_weight", "prior_doubt"), "without a column of stated priors")
    if is_stated.all() and tables.causes == 1:
        idle["link_probability"] = "where every row states a prior"
    if isinstance(model, SeveralCauses) and tables.causes <= MOST_ON_GRID:
        idle["draw_seed"] = f"with up to {MOST_ON_GRID} causes"
    return idle
