"""A list of contingency tables, which simulated people rate."""

from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Float, Int

from causal.contingency import DIRECTIONS
from induce.causal.batches import Batches
from induce.causal.judgements import Judgements, Range, read_judgements
from induce.causal.observations import RatingObservations
from induce.causal.ratings import rating_scale, unused_parameters
from induce.causal.several import COUNTED
from induce.causal.tables import CELLS, INTERVENED, Tables
from induce.causal.undefined import as_shown
from induce.devices import Context
from induce.messages import InputError
from induce.model import Prediction
from induce.results import answers_by_row
from induce.runner import run
from induce.study.field import Experiment
from induce.study.population import personal_keys
from induce.study.responding import sampled
from induce.study.turns import Turns, carried_columns

_SCALED = [name + end for name in ("prior", "rating") for end in ("", "_min", "_max")]
_ROLES = ("participant", "direction", "judged", "intervened", *CELLS, *INTERVENED, *_SCALED)
_WRITTEN = ("trial", "condition", "mean", "status", "value")


class RatingExperiment(Experiment):
    def __init__(
        self, judgements: Judgements, rating_range: Range | None, order: str, resample: bool
    ) -> None:
        table, self._tables, self._resample = judgements.table, judgements.tables, resample
        counts = self._tables.counts
        if (faulty := ~np.isfinite(counts) | (resample & (counts != counts.round()))).any():
            raise InputError(
                f"{table.place(judgements.rows[np.argmax(faulty.any(axis=1))])} needs four counts, "
                "and whole ones to be resampled. Fill them in, or remove the row."
            )
        self._scale = rating_scale(table, rating_range)
        self._turns = Turns(judgements.identities[:, 0], np.zeros(len(counts), int), order)
        self.lists, self.longest = self._turns.lists, self._turns.longest
        several = self._tables.several
        if resample and several is not None:
            raise InputError("Judgements of several causes share their trials. Omit --resample.")
        own = rf"{COUNTED}|cause_\w+|cause\d+|direction_\w+|effect"
        roles = (*_ROLES, *(table.roles(own) if several else ()))
        self._carried = carried_columns(table, judgements.inputs, roles, (*roles, *_WRITTEN))
        self._condition = pd.Series(self._tables.conditions() + 1)
        self._conditions = self._described(self._tables).set_axis(self._condition)
        self._conditions = self._conditions[~self._conditions.index.duplicated()]

    def run(self, respondent: Any, own_values: pd.DataFrame, context: Context) -> pd.DataFrame:
        numbers, scale = own_values.index.to_numpy(), self._scale
        rows, person, turn = self._turns.deal(numbers, context.key)
        tables, identities = self._tables.take(rows), np.column_stack([numbers[person], turn])
        if self._resample:
            keys = personal_keys(context.key, numbers, "outcomes")[person]
            tables = _with_new_outcomes(tables, keys, turn)
        answers = run(respondent.model, Batches(tables, identities), context, own_values)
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
            **(priors if np.isfinite(self._tables.prior).any() else {}),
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

    def unused_parameters(self) -> tuple[str, ...]:
        return unused_parameters(self._tables.direction)

    def draw(self, summary: pd.DataFrame, path: Path, title: str) -> None:
        from induce.causal.plot import draw_summary  # Matplotlib is slow to import.

        draw_summary(summary, path, title)

    def _described(self, tables: Tables) -> pd.DataFrame:
        counts = tables.described(self._tables.is_whole)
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
