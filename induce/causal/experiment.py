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
from induce.causal.episode import PRIORS
from induce.causal.observations import RatedTables
from induce.causal.plot import draw_summary
from induce.causal.reading.judgements import HITS, Judgements, read_judgements
from induce.causal.reading.ratings import rating_scale
from induce.causal.reading.several import COUNTED
from induce.causal.reading.tables import CELLS, INTERVENED, Tables
from induce.causal.review import TableReading, as_shown
from induce.execution.devices import Context
from induce.execution.predictions import predictions
from induce.io.results import answers_by_row
from induce.io.table import Codes, Numbers
from induce.messages import InputError, log
from induce.model import Prediction
from induce.response import Response
from induce.simulation.answering import sampled
from induce.simulation.experiment import Cohort, Experiment
from induce.simulation.population import personal_keys
from induce.simulation.turns import Turns, carried_columns
from induce.verbs.request import Request

_SCALED = [name + end for name in ("prior", "rating") for end in ("", "_min", "_max")]
_ROLES = ("participant", "direction", "judged", "intervened", *CELLS, *INTERVENED, *_SCALED)
_WRITTEN = ("trial", "condition", "mean", "status", "value")


class RatingExperiment(TableReading, Experiment):
    """A table of judgements as a design. Each participant in it is one list that people may get."""

    def __init__(self, request: Request) -> None:
        judgements, self.resample = read_judgements(request), request.resample
        self.table, self.tables = judgements.table, judgements.tables
        self.episode_rows, self.origins = judgements.episode_rows, judgements.identities
        _check_counts(judgements, self.resample)
        self.scale = rating_scale(self.table, request.rating_range)
        if request.reuse is None and "either_intercept" not in (request.settings or {}):
            self.scale.note_lost_prevention(self.tables.direction)
        is_cumulative = _is_cumulative(judgements)
        run = np.arange(len(self.origins)) * is_cumulative
        self.turns = Turns(self.origins[:, 0], run, request.get("order", "given"))
        self.lists, self.longest = self.turns.lists, self.turns.longest
        if self.resample:
            if self.tables.several is not None:
                raise InputError(
                    "Judgements of several causes share their trials. Omit --resample."
                )
            if is_cumulative:
                raise InputError("Ratings along the way share their trials. Omit --resample.")
            self.tables = self.tables._replace(sequences=None)

        self.carried = other_columns(judgements)
        self.condition = pd.Series(self.tables.conditions() + 1)
        described = self.described(self.tables).set_axis(self.condition)
        self._conditions = described[~described.index.duplicated()]

    def review_response(self, response: Response) -> None:
        self.scale.check_suits(response)

    def cohort(self, numbers: Codes, context: Context) -> "RatingCohort":
        return RatingCohort(self, numbers, context)

    def measures(self, table: pd.DataFrame) -> pd.DataFrame:
        planned = self._conditions.iloc[table["condition"] - 1].reset_index(names="condition")
        return planned.assign(participant=table["participant"].array, value=table["rating"].array)

    def note_pooled_summary(self, model: Any) -> None:
        tables = self.tables.seen_by(model)
        if model.inputs_used is not None and PRIORS not in model.inputs_used:
            tables = tables._replace(prior=np.zeros(len(tables.prior)))
        if pd.Series(tables.questions()).groupby(self.condition).nunique().max() > 1:
            log.warning(
                "Some means pool ratings of the same counts under different stated priors, or "
                "orders of trials. To keep them apart, add --by with a column such as task."
            )

    def pooled_in_summary(self, factors: list[str]) -> list[str]:
        assert self.episode_rows is not None
        levels = self.episode_rows.covariates(factors, self.origins).groupby(self.condition)
        pooled = [name for name in factors if levels[name].nunique().max() > 1]
        return [self.table.renamed.get(it, it) if it == "task" else it for it in pooled]

    def draw(self, path: Path, summary: pd.DataFrame, title: str, apart: list[str]) -> None:
        draw_summary(summary, apart, path, title)

    def order_of(self, rows: Codes) -> dict[str, np.ndarray]:
        """The column that lets a fit know the order of the trials."""
        several, sequences = self.tables.several, self.tables.sequences
        assert sequences is not None
        return {
            "sequence": sequences.take(rows).written(("C",) if several is None else several.names)
        }

    def described(self, tables: Tables) -> pd.DataFrame:
        """The columns that tell a reader of the output which judgement each row is."""
        counts = tables.described(self.tables.is_whole)
        counts.insert(0, "direction", pd.Index(DIRECTIONS).take(tables.direction))
        return counts


def other_columns(judgements: Judgements) -> pd.DataFrame:
    """A design's columns, but for those that an output writes in its own way."""
    table, tables, roles = judgements.table, judgements.tables, list(_ROLES)
    if tables.several is not None:
        roles += table.roles(rf"{COUNTED}|cause_\w+|cause\d+|direction_\w+|effect")
    if tables.written is not None:
        roles.append("sequence")
    if not table.has("a"):
        roles += HITS
    return carried_columns(table, judgements.inputs, roles, (*roles, *_WRITTEN))


def _is_cumulative(judgements: Judgements) -> bool:
    """Whether someone rates again after more of the same trials, so the ratings have an order."""
    if (trials := judgements.tables.sequences) is None:
        return False
    lengths = pd.Series(trials.length).groupby([judgements.identities[:, 0], trials.first])
    return bool(lengths.nunique().max() > 1)


def _check_counts(judgements: Judgements, resample: bool) -> None:
    counts = judgements.tables.counts
    if (faulty := ~np.isfinite(counts) | (resample & (counts != counts.round()))).any():
        place = judgements.table.place(judgements.rows[np.argmax(faulty.any(axis=1))])
        raise InputError(
            f"{place} needs four counts, and whole ones to be resampled. Fill them in, or remove "
            "the row."
        )


class RatingCohort(Cohort):
    """The tables that some simulated people rate, each in their own order."""

    def __init__(self, design: RatingExperiment, numbers: Codes, context: Context) -> None:
        self._design, self._context = design, context
        self._rows, self.person, turn = design.turns.deal(numbers, context.key)
        self.identities = np.column_stack([numbers[self.person], turn])
        self._tables, self.origins = design.tables.take(self._rows), design.origins[self._rows]
        if design.resample:
            keys = personal_keys(context.key, numbers, "outcomes")[self.person]
            self._tables = _with_new_outcomes(self._tables, keys, turn)

    def answers(self, respondent: Any, individual_values: pd.DataFrame) -> dict[str, Numbers]:
        (model, response), tables, context = respondent, self._tables, self._context
        seen = tables.seen_by(model, individual_values)
        episodes = TableEpisodes(seen, self.identities)
        self._needs_sequence = seen.sequences is not None and tables.written is None
        answers = predictions(model, episodes, context, individual_values)
        answers = answers_by_row(answers)
        columns = self._design.scale.columns(tables.direction)
        told = Prediction(answers.mean, answers.status, columns=columns)
        each_row = np.arange(len(self._rows)), self.identities
        ratings = sampled(response, told, *each_row, individual_values, 1, context)
        shown = as_shown(answers, model, tables)
        return {"mean": shown.mean, "response": ratings, "status": shown.status}

    def table(self, answers: dict[str, Numbers]) -> pd.DataFrame:
        design, tables, rows = self._design, self._tables, self._rows
        participant, trial = self.identities.T + 1
        priors = {"prior": tables.prior, "prior_min": 0, "prior_max": 1}
        table: dict[Any, Any] = {
            "participant": participant,
            **{name: column.array.take(rows) for name, column in design.carried.items()},
            "trial": trial,
            "condition": design.condition.to_numpy()[rows],
            **{name: column.array for name, column in design.described(tables).items()},
            **(design.order_of(rows) if self._needs_sequence else {}),
            **(priors if np.isfinite(design.tables.prior).any() else {}),
            **({} if tables.several is None else tables.several.columns()),
            "rating_min": design.scale.low,
            "rating_max": design.scale.high,
            "mean": answers["mean"],
            "rating": design.scale.to_display(answers["response"], tables.direction),
            "status": answers["status"],
        }
        return pd.DataFrame(table)

    def observations(self, responses: Numbers) -> RatedTables:
        is_rated = np.isfinite(responses)
        rated = self._tables.take(is_rated), self.identities[is_rated], responses[is_rated]
        return RatedTables(*rated, self._design.scale)


def _with_new_outcomes(tables: Tables, keys: Array, turn: Int[np.ndarray, " n"]) -> Tables:
    """The tables with outcomes drawn afresh, for observed and for intervened trials apart."""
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
