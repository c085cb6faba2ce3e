"""The judgements in a table, as `predict` asks for them."""

from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Float, Int

import causal
from causal.contingency import DIRECTIONS
from induce.causal.batching import TableEpisodes
from induce.causal.episode import Model
from induce.causal.plot import as_stimuli, draw_beliefs, draw_judgements
from induce.causal.reading.judgements import read_judgements
from induce.causal.reading.ratings import note_if_off_declared_scale, rating_scale
from induce.causal.review import TableReading, as_shown
from induce.execution.devices import Context
from induce.execution.predictions import predictions
from induce.io.results import answers_by_row, status_column
from induce.io.table import Numbers
from induce.messages import log
from induce.model import Prediction, hooks
from induce.response import Response
from induce.verbs.predict import Queries
from induce.verbs.reporting.conditions import Means
from induce.verbs.request import Request


class JudgementQueries(TableReading, Queries):
    """Each judgement in a user's table is a query."""

    def __init__(self, request: Request) -> None:
        self._judgements = read = read_judgements(request)
        self.table, self.inputs, self.tables = read.table, read.inputs, read.tables
        self.identities, self._by_trial = read.identities, request.by_trial
        self.episode_rows, self.rows = read.episode_rows, read.rows

    def fitted(
        self,
        request: Request,
        model: Model,
        answers: Prediction,
        individual_values: pd.DataFrame | None,
    ) -> dict[str, Numbers]:
        if request.reuse is None and hooks(model).learned_response() is None:
            note_if_off_declared_scale(self.table)
            if request.rating_range is not None:
                log.warning("--rating-range has no effect in predict without --fit.")
        else:
            self._scale = rating_scale(self.table, request.rating_range)
            if not self._scale.is_declared:
                log.warning(
                    "fitted is on a scale of −100 to 100. For another, add --rating-range LO HI."
                )
            if request.reuse is None:
                self._scale.note_lost_prevention(self.tables.direction)
            is_the_fits = request.reuse and request.asked["rating_range"] is None
            self._scale.note_misfit(
                self.table, "the range of the fit" if is_the_fits else "--rating-range"
            )
        return super().fitted(request, model, answers, individual_values)

    def answers(
        self, model: Model, individual_values: pd.DataFrame | None, context: Context
    ) -> Prediction:
        is_valid = np.isfinite(self.tables.counts).all(axis=1)
        episodes = TableEpisodes(
            self.tables.seen_by(model).take(is_valid), self._judgements.identities[is_valid]
        )
        return answers_by_row(predictions(model, episodes, context, individual_values), is_valid)

    def outputs(self, model: Model, answers: Any, fitted: dict[str, Numbers]) -> dict[str, Any]:
        # Adding zero turns −0.0 into 0.0.
        measures = np.asarray(_measures(self.tables.counts, self.tables.direction)) + 0
        shown, self._mean_column = as_shown(answers, model, self.tables), model.mean_column
        return {
            **dict(zip(("delta_p", "power", "chi_square"), measures, strict=True)),
            model.mean_column: shown.mean,
            **({} if answers.sd is None else {"sd": answers.sd}),
            **answers.columns,
            **fitted,
            "status": status_column(shown.status),
            **answers.diagnostics,
        }

    def told(self, response: Response) -> dict[str, np.ndarray]:
        self._scale.check_suits(response)
        return self._scale.columns(self.tables.direction)

    def to_display(self, responses: Numbers) -> Numbers:
        return self._scale.to_display(responses, self.tables.direction)

    def draw(self, path: Path, outputs: dict[str, Any]) -> None:
        names = list(outputs)[: list(outputs).index("status")]
        plot = draw_beliefs if self._by_trial else draw_judgements
        plot(self._judgements, {name: outputs[name] for name in names}, path)

    def means(self, outputs: dict[str, Any]) -> Means:
        """Without a fit, the model's judgements are not on the scale of the ratings."""
        read, name = self._judgements, "fitted" if "fitted" in outputs else self._mean_column
        ratings = read.rating if name == "fitted" else np.nan * read.rating
        model, measure = {"Model": outputs[name]}, f"Mean {'rating' if name == 'fitted' else name}"
        person = read.identities[:, 0]
        return Means(as_stimuli(self.tables.for_means(person)), person, ratings, model, measure)


@jax.jit
def _measures(
    counts: Float[Array, "rows 4"], direction: Int[Array, " rows"]
) -> Float[Array, "3 rows"]:
    power = jnp.choose(direction, [causal.power(counts, each) for each in DIRECTIONS], mode="clip")
    return jnp.stack([causal.delta_p(counts), power, causal.chi_square(counts)])
