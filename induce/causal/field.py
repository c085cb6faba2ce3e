"""Causal induction, as the verbs know it."""

import functools

from induce.causal.episode import Model
from induce.causal.models import CATALOGUE
from induce.causal.responses import RESPONSES
from induce.causal.review import review
from induce.causal.tables import Tables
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
    field = CAUSAL._replace(review=functools.partial(review, tables))
    if tables.several is not None:
        models = {"several_causes": CATALOGUE["several_causes"], **CATALOGUE}
        return field._replace(models=models, rivals=("several_causes", *CAUSAL.rivals))
    if tables.intervened is not None:
        return field._replace(rivals=("hidden_cause", *CAUSAL.rivals))
    return field
