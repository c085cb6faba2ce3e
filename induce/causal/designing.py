"""The contingency tables that `design` chooses from, and its search among them."""

import functools
from pathlib import Path

import jax
import numpy as np
import pandas as pd

from causal.contingency import DIRECTIONS
from induce.causal.batching import TableEpisodes
from induce.causal.episode import Model
from induce.causal.experiment import other_columns
from induce.causal.reading.judgements import read_judgements
from induce.causal.reading.ratings import RatingScale, rating_scale
from induce.causal.reading.tables import CELLS, Tables
from induce.causal.review import TableReading, is_undefined, note_unequal_groups
from induce.execution.devices import Context
from induce.execution.episodes import distinct
from induce.execution.predictions import predictions
from induce.field import Field
from induce.io.results import note_undefined
from induce.io.table import is_simulated
from induce.io.text import TEXT
from induce.messages import InputError, check_count
from induce.model import Prediction
from induce.response import Response
from induce.simulation.information import (
    Contest,
    improved,
    information_gain,
    random_choice,
    with_repeats,
)
from induce.verbs.design import Choice, Pool
from induce.verbs.reporting.plots import draw_design
from induce.verbs.request import Request

_POOL, _MOST_CANDIDATES, _LARGEST_GROUP = 2000, 20_000, 100
_STARTS = 16


class TablePool(TableReading, Pool):
    """The distinct tables among the candidates that have all four counts."""

    def __init__(self, request: Request) -> None:
        self._count, self._budget = request.tables, request.trials
        check_count("tables", self._count, 1, 500)
        check_count("trials", self._budget, 2 * self._count, 10**9)
        self._rng, source = np.random.default_rng(request.seed), request.source
        source = _any_tables(self._budget // self._count, self._rng) if source is None else source
        judgements = read_judgements(request, source)
        self.table = judgements.table
        self._scale = rating_scale(self.table, request.rating_range)
        is_complete = np.isfinite(judgements.tables.counts).all(axis=1)
        complete = judgements.tables.take(is_complete)._replace(sequences=None)
        first, table_of_row = distinct(complete.questions())
        self.tables = complete.take(first)
        others = other_columns(judgements)[is_complete]
        if is_simulated(judgements.inputs.columns):
            others = others.filter(judgements.inputs.columns)  # Its results would be renamed.
        describes_tables = others.astype(TEXT).groupby(table_of_row).nunique(False).max() == 1
        self._labels = others.loc[:, describes_tables].iloc[first]
        if len(self.tables.counts) > _MOST_CANDIDATES:
            raise InputError(f"There are over {_MOST_CANDIDATES:,} candidates. Give fewer.")

    def suited(self, field: Field) -> Field:
        return field._replace(compared=("chi_square", "support"))

    def review_response(self, response: Response) -> None:
        self._scale.check_suits(response)

    def choose(self, contest: Contest, context: Context) -> Choice:
        """The best of some random choices are improved, one table at a time."""
        answer = functools.partial(_answers, self.tables, self._scale, context)
        asked = with_repeats(len(self.tables.counts), self._count)
        costs = np.maximum(self.tables.counts.sum(axis=1), 1)[asked]
        outcomes = contest.outcomes(answer, asked, context)
        starts = [
            random_choice(self._rng, costs, self._count, self._budget) for _ in range(_STARTS)
        ]
        merit = functools.partial(information_gain, outcomes)
        # A few tables are quick to improve, and the most likely to end on a poor optimum.
        leading = sorted(starts, key=merit, reverse=True)[: max(2 * _STARTS // self._count - 1, 1)]
        best = np.sort(
            max((improved(outcomes, it, costs, self._budget) for it in leading), key=merit)
        )
        self._chosen = self.tables.take(asked[best])
        self._expected = np.asarray(outcomes.expected)[..., best]
        for each in contest.candidates:
            note_undefined(each.label, int(is_undefined(each.respondent.model, self._chosen).sum()))
            note_unequal_groups(each.respondent.model, self._chosen, "chosen table")
        fresh = contest.outcomes(answer, asked, context, fresh=True)
        gain = functools.partial(information_gain, fresh)
        random_gain = float(np.mean(list(map(gain, starts))))
        labels = self._labels.iloc[asked[best]].reset_index(drop=True)
        return Choice(_as_table(self._chosen, self._scale).join(labels), gain(best), random_gain)

    def draw(self, path: Path, labels: list[str]) -> None:
        table = _as_table(self._chosen, self._scale)
        telling = ["direction", *self._chosen.described(whole=False), "prior"]
        differs = table.nunique(dropna=False) > 1
        table = table[[name for name in telling if name in CELLS or differs.get(name)]]
        shown = self._scale.to_display(self._expected, self._chosen.direction)
        draw_design(table, shown, labels, "Rating", path)


def _any_tables(largest: int, rng: np.random.Generator) -> pd.DataFrame:
    sizes = rng.integers(1, min(largest, _LARGEST_GROUP) + 1, (_POOL, 2))
    effects = rng.integers(sizes + 1)
    counts = np.stack([effects, sizes - effects], axis=2).reshape(-1, 4)
    return pd.DataFrame(np.unique(counts, axis=0), columns=[*CELLS])


def _answers(
    pool: Tables, scale: RatingScale, context: Context, model: Model, values: pd.DataFrame
) -> Prediction:
    is_varied, size = any(name in values for name in model.parameters), len(pool.counts)
    people = values.index.to_numpy()[: None if is_varied else 1]
    rows = np.tile(np.arange(size), len(people))
    episodes = TableEpisodes(pool.take(rows), np.column_stack([people.repeat(size), rows]))
    answers = predictions(model, episodes, context, values)
    answers = jax.tree.map(lambda each: each.reshape(-1, size), answers)
    return Prediction(answers.mean, answers.status, columns=scale.columns(pool.direction))


def _as_table(tables: Tables, scale: RatingScale) -> pd.DataFrame:
    table = tables.described(tables.is_whole)
    table.insert(0, "direction", pd.Index(DIRECTIONS).take(tables.direction))
    return table.assign(
        **({"prior": tables.prior} if np.isfinite(tables.prior).any() else {}),
        **({} if tables.several is None else tables.several.columns()),
        **({"rating_min": scale.low, "rating_max": scale.high} if scale.is_declared else {}),
    )
