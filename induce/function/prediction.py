"""The rows of a table of trials, as `predict` asks about them."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from induce.execution.devices import Context
from induce.function.batching.answered import AnsweredQuestions
from induce.function.batching.answers import answer
from induce.function.batching.questions import chosen_rows, questions_of, trials_seen
from induce.function.episode import Model
from induce.function.plot import draw_predictions
from induce.function.reading.conditions import Trainings, stages_of, stimuli_of
from induce.function.reading.review import TrialReading, note_untrained
from induce.function.reading.scale import scales
from induce.function.reading.trials import read_trials
from induce.io.results import answers_by_row, status_column
from induce.io.table import Codes, Numbers
from induce.model import Prediction
from induce.response import Response
from induce.verbs.predict import Queries
from induce.verbs.reporting.conditions import Means
from induce.verbs.request import Request


class TrialQueries(TrialReading, Queries):
    """Each chosen row of a user's table is a query."""

    def __init__(self, request: Request) -> None:
        self._trials = trials = read_trials(request.source, request.columns)
        self._chosen = chosen = chosen_rows(trials, request.rows)
        seen, self._is_valid = trials_seen(trials, chosen, request.given)
        both = scales(trials, request.x_range, request.y_range)
        self._questions, self._y_scale = questions_of(trials, both, seen), both.y
        self._episode = trials.episode[chosen]
        self.table, self.inputs = trials.table, trials.table.cells[chosen]
        self.rows, self.y_range = np.flatnonzero(chosen), request.y_range
        note_untrained(trials, self.rows)
        self.identities = trials.identities[self._episode]
        if request.reuse is not None:
            self.episode_rows = trials.episode_rows

    def answers(
        self, model: Model, individual_values: pd.DataFrame | None, context: Context
    ) -> Prediction:
        asked = self._chosen & self._is_valid
        answers = answer(model, self._questions, asked, context, individual_values)
        return answers_by_row(answers, self._is_valid[self._chosen])

    def outputs(self, model: Model, answers: Any, fitted: dict[str, Numbers]) -> dict[str, Any]:
        spread = (
            {} if answers.sd is None else {"sd": self._y_scale.span[self._episode, 0] * answers.sd}
        )
        return {
            "mean": self.to_display(answers.mean),
            **spread,
            **answers.columns,
            **fitted,
            "n_seen": self._questions.seen[self._chosen],
            "status": status_column(answers.status),
            **answers.diagnostics,
        }

    def told(self, response: Response) -> dict[str, np.ndarray]:
        return self._questions.told(response, self._chosen)

    def to_display(self, responses: Numbers) -> Numbers:
        return self._y_scale.to_display(responses, self._episode)

    def draw(self, path: Path, outputs: dict[str, Any]) -> None:
        draw_predictions(self._trials, self._chosen, outputs, path)

    def note_pooling(self, panel: Codes) -> None:
        stages = stages_of(self._trials, self.rows, self._questions.seen)
        asked = AnsweredQuestions(self._questions, self._chosen, self._trials.response[self.rows])
        tasks = self.table.labels("task")[self.rows]
        Trainings(asked.trainings(), asked.participant, tasks, stages).note_pooling(panel)

    def means(self, outputs: dict[str, Any]) -> Means:
        trials, measure = self._trials, "Mean response"
        values = np.stack([trials.response[self.rows], outputs.get("fitted", outputs["mean"])])
        low, span = (each[self._episode, 0] for each in self._y_scale)
        if np.ptp(low) or np.ptp(span):
            values, measure = (values - low) / span, f"{measure}, as a share"
        # Training rows are answered from less than the whole training, so tests go before them.
        is_test = ~trials.is_training[self.rows]
        stimulus = stimuli_of(trials, self.rows)[0][is_test | ~is_test.any()]
        person = trials.identities[self._episode, 0]
        return Means(stimulus, person, values[0], {"Model": values[1]}, measure)
