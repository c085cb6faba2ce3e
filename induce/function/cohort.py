"""The trials that some simulated people get, and their answers to them."""

import functools
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
import pandas as pd
from jaxtyping import Array, Float

from induce.execution.devices import Context
from induce.function.batching.answered import AnsweredQuestions
from induce.function.batching.answers import answer
from induce.function.batching.questions import Questions
from induce.io.results import answers_by_row
from induce.io.table import Codes, Flags, Numbers
from induce.io.text import TEXT
from induce.model import Prediction
from induce.simulation.answering import sampled
from induce.simulation.experiment import Cohort
from induce.simulation.population import personal_keys

if TYPE_CHECKING:
    from induce.function.experiment import TrialExperiment


class TrialCohort(Cohort):
    """The rows of the design that some simulated people get, each in their own order."""

    def __init__(self, design: "TrialExperiment", numbers: Codes, context: Context) -> None:
        self._design, self._context, trials = design, context, design.trials
        rows, self.person, turn = design.turns.deal(numbers, context.key)
        self._rows = rows
        original, training = trials.episode[rows], trials.is_training[rows]
        starts = (np.diff(original, prepend=-1) != 0) | (turn == 0)
        episode, first = np.cumsum(starts) - 1, np.flatnonzero(starts)
        self._trial = np.arange(len(rows)) - first[episode] + 1

        self._y = np.where(training, trials.y[rows], np.nan)
        if design.feedback_noise:
            errors = _normal(personal_keys(context.key, numbers, "feedback"), design.longest)
            self._y += design.feedback_noise * np.asarray(errors)[self.person, turn]
        self.origins = trials.identities[original]
        self.identities = np.column_stack([numbers[self.person], self.origins[:, 1]])
        earlier = np.cumsum(training) - training
        self._questions = Questions(
            episode,
            design.unit_x[rows],
            design.scales.y.to_unit(self._y[:, None], original)[:, 0],
            training,
            earlier - earlier[first][episode],
            self.identities[first],
            lambda row: trials.table.place(rows[row]),
        )

    def answers(self, respondent: Any, individual_values: pd.DataFrame) -> dict[str, Numbers]:
        if (asked := self._design.chosen[self._rows]).any():
            return self._answers(respondent, individual_values, asked)
        # One answer shows which columns the model gives.
        some = self._answers(respondent, individual_values, np.arange(len(asked)) == 0)
        empty = {name: np.full(len(asked), np.nan) for name in some}
        return empty | {"status": np.zeros(len(asked), int)}

    def table(self, answers: dict[str, Numbers]) -> pd.DataFrame:
        design, rows, training = self._design, self._rows, self._questions.is_training
        trials, y_scale, original = design.trials, design.scales.y, design.trials.episode[rows]
        shown = {name: y_scale.to_display(answers[name], original) for name in ("mean", "response")}
        if "sd" in answers:
            shown["sd"] = answers["sd"] * y_scale.span[original, 0]
        has_blocks = trials.table.has("block")
        table: dict[Any, Any] = {
            "participant": self.identities[:, 0] + 1,
            **{name: column.array.take(rows) for name, column in design.carried.items()},
            "trial": self._trial,
            "block": design.block[rows] if has_blocks else self._questions.seen + training,
            "phase": pd.array(["test", "train"], dtype=TEXT).take(training.astype(int)),
            **dict(zip(trials.x_roles, trials.x[rows].T, strict=True)),
            "y": self._y,
            "y_true": trials.y[rows],
            **design.range_columns(original),
        }
        return pd.DataFrame(table | answers | shown, copy=False)

    def observations(self, responses: Numbers) -> AnsweredQuestions:
        is_answered = np.isfinite(responses)
        return AnsweredQuestions(self._questions, is_answered, responses[is_answered])

    def _answers(self, respondent: Any, values: pd.DataFrame, asked: Flags) -> dict[str, Any]:
        (model, response), questions, context = respondent, self._questions, self._context
        answers = answer(model, questions, asked, context, values, draws=response.draws)
        drawn = {"draw": answers.columns["draw"]} if response.draws else {}
        told = Prediction(
            answers.mean, answers.status, columns=questions.told(response, asked) | drawn
        )
        episodes = questions.episode[asked], questions.identities
        responses = np.full(len(asked), np.nan)
        responses[asked] = sampled(response, told, *episodes, values, self._design.width, context)
        whole = answers_by_row(Prediction(answers.mean, answers.status, sd=answers.sd), asked)
        return {
            "mean": whole.mean,
            **({} if whole.sd is None else {"sd": whole.sd}),
            "response": np.where(np.isnan(whole.mean), np.nan, responses),
            "status": whole.status * asked,
        }


@functools.partial(jax.jit, static_argnums=1)
def _normal(keys: Array, size: int) -> Float[Array, "n size"]:
    return jax.vmap(lambda key: jax.random.normal(key, (size,)))(keys)
