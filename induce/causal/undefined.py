"""Judgements that a formula leaves undefined. They are shown as such, and rated as 0."""

from typing import Any

import equinox as eqx
import numpy as np

from causal.contingency import DIRECTIONS
from induce.causal.episode import Model
from induce.causal.tables import Tables
from induce.model import Prediction, Status
from induce.results import UNDEFINED
from induce.table import Flags


def is_undefined(model: Any, tables: Tables) -> Flags:
    flags = np.zeros(len(tables.counts), bool)
    for place in np.unique(tables.direction):
        rows = tables.direction == place
        flags[rows] = model._is_undefined(tables.counts[rows], DIRECTIONS[place])
    return flags


def as_shown(answers: Prediction, model: Model, tables: Tables) -> Any:
    """With no mean, and the status `undefined`, where the model took 0 for want of a judgement."""
    flags = is_undefined(model, tables) & (answers.status == Status.OK)
    shown = np.where(flags, np.nan, answers.mean), np.where(flags, UNDEFINED, answers.status)
    return eqx.tree_at(lambda each: (each.mean, each.status), answers, shown)
