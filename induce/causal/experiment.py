"""A list of contingency tables, which simulated people rate."""

from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Float, Int

from causal.contingency import DIRECTIONS
from induce.causal.batching import TableEpisodes
from induce.causal.observations import RatingObservations
from induce.causal.plot import draw_summary
from induce.causal.reading.judgements import read_judgements
from induce.causal.reading.ratings import rating_scale
from induce.causal.reading.several import COUNTED
from induce.causal.reading.tables import CELLS, INTERVENED, Tables
from induce.causal.review import TableReading, as_shown, requested_judgements
from induce.execution.devices import Context
from induce.execution.predictions import predictions
from induce.io.results import answers_by_row
from induce.messages import InputError
from induce.model import Prediction
from induce.simulation.answering import sampled
from induce.simulation.experiment import Experiment
from induce.simulation.population import personal_keys
from induce.simulation.turns import Turns, carried_columns
from induce.verbs.request import Request

_SCALED = [name + end for name in ("prior", "rating") for end in ("", "_min", "_max")]
_ROLES = ("participant", "direction", "judged", "intervened", *CELLS, *INTERVENED, *_SCALED)
_WRITTEN = ("trial", "condition", "mean", "status", "value")


class RatingExperiment(TableReading, Experiment):
    def __init__(self, request: Request) -> None:
        judgements, resample = requested_judgements(request), request.resample
        table, self.tables, self._resample = judgements.table, judgements.tables, resample
        counts = self.tables.counts
        if (faulty := ~np.isfinite(counts) | (resample & (counts != counts.round()))).any():
            raise InputError(
                f"{table.place(judgements.rows[np.argmax(faulty.any(axis=1))])} needs four counts, "
                "and whole ones to be resampled. Fill them in, or remove the row."
            )
        self._scale = rating_scale(table, request.rating_range)
        order = request.get("order", "given")
        self._turns = Turns(judgements.identities[:, 0], np.zeros(len(counts), int), order)
        self.lists, self.longest = self._turns.lists, self._turns.longest
        several = self.tables.several
        if resample and several is not None:
            raise InputError("Judgements of several causes share their trials. Omit --resample.")
        own = rf"{COUNTED}|cause_\w+|cause\d+|direction_\w+|effect"
        roles = (*_ROLES, *(table.roles(own) if several else ()))
        self._carried = carried_columns(table, judgements.inputs, roles, (*roles, *_WRITTEN))
        self._condition = pd.Series(self.tables.conditions() + 1)
        self._conditions = self._described(self.tables).set_axis(self._condition)
        self._conditions = self._conditions[~self._conditions.index.duplicated()]

    def run(self, respondent: Any, own_values: pd.DataFrame, context: Context) -> pd.DataFrame:
        numbers, scale = own_values.index.to_numpy(), self._scale
        rows, person, turn = self._turns.deal(numbers, context.key)
        tables, identities = self.tables.take(rows), np.column_stack([numbers[person], turn])
        if self._resample:
            keys = personal_keys(context.key, numbers, "outcomes")[person]
            tables = _with_new_outcomes(tables, keys, turn)
        answers = predictions(
            respondent.model, TableEpisodes(tables, identities), context, own_values
        )
        answers = answers_by_row(answers, np.ones(len(rows), bool))
        told = Prediction(answers.mean, answers.status, columns=scale.columns(tables.direction))
        episodes = np.arange(len(rows)), identities
        ratings = sampled(respondent.response, told, *episodes, own_values, 1, context)
        shown = as_shown(answers, respondent.model, tables)
        priors = {"prior": tables.prior, "prior_min": 0, "prior_max": 1}
        table: dict[Any, Any] = {
            "participant": numbers[person] + 1,
            **{name: column.array.take(rows) for name, column in self._carried.items()},
            "trial": turn + 1,
            "condition": self._condition.to_numpy()[rows],
            **{name: column.array for name, column in self._described(tables).items()},
            **(priors if np.isfinite(self.tables.prior).any() else {}),
            **({} if tables.several is None else tables.several.columns()),
            "rating_min": scale.low,
            "rating_max": scale.high,
            "mean": shown.mean,
            "rating": scale.to_display(ratings, tables.direction),
            "status": shown.status,
        }
        return pd.DataFrame(table, index=person)

    def measures(self, table: pd.DataFrame) -> pd.DataFrame:
        planned = self._conditions.loc[table["condition"]].reset_index(names="condition")
        return planned.assign(participant=table["participant"].array, value=table["rating"].array)

    def observations(self, table: pd.DataFrame) -> RatingObservations:
        return RatingObservations(read_judgements(table, None, None, None), None)

    def draw(self, path: Path, summary: pd.DataFrame, title: str) -> None:
        draw_summary(summary, path, title)

    def _described(self, tables: Tables) -> pd.DataFrame:
        counts = tables.described(self.tables.is_whole)
        counts.insert(0, "direction", pd.Index(DIRECTIONS).take(tables.direction))
        return counts


def _with_new_outcomes(tables: Tables, keys: Array, turn: Int[np.ndarray, " n"]) -> Tables:
    if tables.intervened is None:
        return tables._replace(counts=np.asarray(_resampled(keys, turn, tables.counts)))
    observed = np.asarray(_resampled(keys, turn, tables.counts - tables.intervened))
    intervened = np.asarray(_resampled(keys, turn + 2**30, tables.intervened))
    return tables._replace(counts=observed + intervened, intervened=intervened)


@jax.jit
@jax.vmap
def _resampled(key: Array, turn: Int[Array, ""], counts: Float[Array, " 4"]) -> Float[Array, " 4"]:
    """New outcomes for the same two groups, at the table's rates."""
    effects, sizes = counts[::2], counts[::2] + counts[1::2]
    rates = effects / jnp.maximum(sizes, 1)
    drawn = jax.random.binomial(jax.random.fold_in(key, turn), sizes, rates)
    return jnp.stack([drawn, sizes - drawn], axis=1).ravel()
