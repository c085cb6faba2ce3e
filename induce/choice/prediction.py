"""The picks in a table, as `predict` asks about them."""

from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
from jaxtyping import PRNGKeyArray

from induce.catalogue import label_of
from induce.choice.models.chooser import Chooser, described, probabilities
from induce.choice.plot import draw_prediction
from induce.choice.reading.picks import read_picks
from induce.estimation.respondent import respondent_of, review
from induce.execution.batch import Inputs
from induce.execution.devices import Context
from induce.execution.predictions import predictions
from induce.io.results import answers_by_row, status_column
from induce.io.table import Numbers
from induce.messages import InputError
from induce.model import Prediction
from induce.verbs.predict import Queries
from induce.verbs.reporting.conditions import Means
from induce.verbs.request import Request


class PickQueries(Queries):
    """Each choice in a user's table is a query."""

    def __init__(self, request: Request) -> None:
        self._picks = picks = read_picks(request)
        self.table, self.episode_rows = picks.table, picks.episode_rows
        self.rows = np.flatnonzero(picks.is_choice)
        self.inputs = self.table.cells.iloc[self.rows]
        self.identities = picks.rounds.identities[picks.round[self.rows]]

    def model_for(self, request: Request) -> Chooser:
        if (reuse := request.reuse) is not None and reuse.lacking_response:
            raise InputError(reuse.lacking_response)
        given = request.model, request.response, request.settings or {}
        respondent: Any = (
            respondent_of(request.field, *given) if reuse is None else reuse.respondent
        )
        review(self, {label_of(respondent.model, request.field.models): respondent})
        return Chooser(*respondent)

    def answers(
        self, model: Chooser, individual_values: pd.DataFrame | None, context: Context
    ) -> Prediction:
        picks, self._run = self._picks, (model, individual_values, context)
        found = predictions(model, picks.rounds, context, individual_values, _of_each_pick)
        slots = (picks.rounds.first_slot[picks.round] + picks.turn)[self.rows]
        found = jax.tree.map(lambda each: each[slots], found)
        return answers_by_row(found)

    def fitted(self, request: Request, *results: Any) -> dict[str, Numbers]:
        return {}

    def outputs(self, model: Chooser, answers: Any, fitted: dict[str, Numbers]) -> dict[str, Any]:
        scales = self._picks.scales
        self._prospect = scales.shown(answers.columns["prospect"], 0, self.rows)["mean"]
        return scales.shown(answers.mean, answers.sd, self.rows) | {
            "p_choice": answers.columns["p_choice"],
            "status": status_column(answers.status),
        }

    def means(self, outputs: dict[str, Any]) -> Means:
        picks, rows = self._picks, self.rows
        earned, expected = (
            picks.scales.comparable(y, rows) for y in (picks.y[rows], self._prospect)
        )
        model = {"What the model expects of its own pick": expected}
        trial = pd.Series(picks.trials()[rows], name="trial")
        person = picks.rounds.identities[picks.round[rows], 0]
        return Means(trial, person, earned, model, picks.scales.measure("Mean reward"))

    def draw(self, path: Path, outputs: dict[str, Any]) -> None:
        """The map is of the first round, before its last choice."""
        picks, (model, values, context) = self._picks, self._run
        row = self.rows[picks.round[self.rows] == picks.round[self.rows[0]]][-1]
        alone = picks.rounds.take(picks.round[[row]])
        found = predictions(model, alone, context, values, _of_every_option)
        beliefs = jax.tree.map(lambda each: each[picks.turn[row]], found)
        maps = picks.scales.shown(beliefs.mean, beliefs.sd, row) | beliefs.columns
        draw_prediction(path, picks, self.means(outputs), outputs["p_choice"], row, maps)


def _of_every_option(chooser: Any, cache: None, inputs: Inputs, key: PRNGKeyArray) -> Prediction:
    beliefs = chooser.beliefs(inputs.episode, key)
    columns = {"p_choice": probabilities(chooser.policy, beliefs, inputs.episode)}
    return Prediction(beliefs.mean, beliefs.status, sd=beliefs.sd, columns=columns)


def _of_each_pick(chooser: Any, cache: None, inputs: Inputs, key: PRNGKeyArray) -> Prediction:
    found = _of_every_option(chooser, cache, inputs, key)
    return jax.vmap(described)(found, found.columns["p_choice"], inputs.episode.picks)
