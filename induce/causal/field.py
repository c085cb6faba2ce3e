"""Causal induction, as the verbs know it."""

from typing import Any

from induce.causal.episode import Model
from induce.causal.models import CATALOGUE
from induce.causal.responses import RESPONSES
from induce.causal.tables import Tables
from induce.messages import log
from induce.study.field import Field

_BASELINES = ("direction_only",)
_FOR_OTHER_DESIGNS = ("several_causes", "superlead", "hidden_cause")
_RIVALS = tuple(name for name in CATALOGUE if name not in _BASELINES + _FOR_OTHER_DESIGNS)

CAUSAL = Field(
    "causal",
    Model,
    CATALOGUE,
    RESPONSES,
    rivals=(*_RIVALS, "support:sample_size"),
    baselines=_BASELINES,
)


def field_for(tables: Tables) -> Field:
    """With the defaults that suit these tables: several causes are judged together."""
    if tables.several is not None:
        models = {"several_causes": CATALOGUE["several_causes"], **CATALOGUE}
        return CAUSAL._replace(models=models, rivals=("several_causes", *CAUSAL.rivals))
    if tables.intervened is not None:
        return CAUSAL._replace(rivals=("hidden_cause", *CAUSAL.rivals))
    return CAUSAL


def note_if_blind(model: Any, tables: Tables) -> None:
    if tables.several and len(tables.several.names) > 1 and not model._sees_other_causes:
        log.warning(
            f"{type(model).__name__} may judge each cause by its own table, as if there were no "
            "others. The model several_causes weighs them together."
        )
