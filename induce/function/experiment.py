"""A design of function learning, which simulated people are run through."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
from jaxtyping import Array, Float

from induce.estimation.candidates import Respondent
from induce.execution.devices import Context
from induce.function.batching.answers import answer
from induce.function.batching.questions import Questions, chosen_rows, questions_of
from induce.function.observations import TrialObservations
from induce.function.plot import draw_summary
from induce.function.reading.built_in import design_table, is_built_in
from induce.function.reading.scale import displays, scale_columns, scales
from induce.function.reading.trials import read_trials
from induce.io.results import answers_by_row
from induce.io.text import TEXT, as_text
from induce.messages import check_feedback_noise, log
from induce.model import Prediction
from induce.simulation.answering import sampled
from induce.simulation.experiment import Experiment
from induce.simulation.population import personal_keys
from induce.simulation.turns import Turns, carried_columns
from induce.verbs.request import Request

_ENDS = ("x_min", "x_max", "y_min", "y_max")
_WRITTEN = ("participant", "task", "trial", "block", "phase", "x", "y", "y_true", *_ENDS)
_ANSWERS = ("mean", "sd", "response", "status", "measure", "value")
_MOST_CONDITIONS = 20


class TrialExperiment(Experiment):
    def __init__(self, request: Request) -> None:
        design, rows, order = request.source, request.rows, request.order
        check_feedback_noise(feedback_noise := request.feedback_noise)
        # A built-in design has its own display and columns, whatever a saved fit had.
        option = request.asked.get if is_built_in(design) else request.get
        ranges = option("x_range"), option("y_range")
        self._trials = trials = read_trials(design_table(design, ranges), option("columns"))
        table, training, episode = trials.table, trials.is_training, trials.episode
        trials.refuse_faults()
        self._rows, self._chosen, self._noise = rows, chosen_rows(trials, rows), feedback_noise
        self._scales = scales(trials, *ranges)
        self._questions = questions_of(trials, self._scales, trials.count_earlier(training))
        self._width = int(trials.count_all(self._chosen).max())

        kind = pd.Series(2 * table.labels("block") + training)
        starts = (kind != kind.groupby(episode).shift()).to_numpy()
        run = episode * (len(table) + 1) + trials.count_earlier(starts) + starts
        self._turns = Turns(trials.identities[episode, 0], run, order)
        self.lists, self.longest = self._turns.lists, self._turns.longest
        self._has_blocks = table.has("block")
        self._block = trials.count_earlier(starts & training) + (starts & training)

        roles = ("participant", "task", "block", "phase", "y", "response", *_ENDS, *trials.x_roles)
        self._carried = carried_columns(table, table.cells, roles, (*roles, *_WRITTEN, *_ANSWERS))
        is_condition = [
            column.nunique() <= _MOST_CONDITIONS and column.groupby(episode).nunique().max() == 1
            for _, column in self._carried.astype(TEXT).items()
        ]
        self._conditions = list(self._carried.columns[is_condition])
        if table.has("task"):
            self._carried.insert(0, "task", table.column("task").array)
            self._conditions.insert(0, "task")
        if self._pools_displays():
            self._conditions += _ENDS
        has_choice = pd.Series(run[training]).duplicated().any()
        self._reorders = order == "shuffled" and has_choice and not is_built_in(design)

    def review(self, models: Mapping[str, Any]) -> None:
        super().review(models)
        ordered = [label for label, model in models.items() if not model.ignores_order()]
        if self._reorders and ordered:
            log.warning(
                f"Each person's trials are shuffled, and {', '.join(ordered)} may depend on their "
                "order. To keep the table's order, as a time series needs, add --order given."
            )

    def _pools_displays(self) -> bool:
        """Whether episodes of one condition have different scales, which a summary keeps apart."""
        if not any(map(self._trials.table.has, _ENDS)):
            return False
        display = pd.Series(displays(self._scales)[self._trials.episode])
        keys = [as_text(self._carried[name]).to_numpy() for name in self._conditions]
        return bool(display.groupby([0 * display, *keys]).nunique().max() > 1)

    def run(self, respondent: Any, own_values: pd.DataFrame, context: Context) -> pd.DataFrame:
        trials, numbers, y_scale = self._trials, own_values.index.to_numpy(), self._scales[1]
        rows, person, turn = self._turns.deal(numbers, context.key)
        original, training = trials.episode[rows], trials.is_training[rows]
        starts = (np.diff(original, prepend=-1) != 0) | (turn == 0)
        episode, first = np.cumsum(starts) - 1, np.flatnonzero(starts)
        identities = np.column_stack([numbers[person], trials.identities[original, 1]])[first]

        y = np.where(training, trials.y[rows], np.nan)
        if self._noise:
            errors = _normal(personal_keys(context.key, numbers, "feedback"), self.longest)
            y += self._noise * np.asarray(errors)[person, turn]
        earlier = np.cumsum(training) - training
        seen = earlier - earlier[first][episode]
        questions = Questions(
            episode,
            self._questions.x[rows],
            y_scale.to_unit(y[:, None], original)[:, 0],
            training,
            seen,
            identities,
            lambda row: trials.table.place(rows[row]),
        )
        outputs = self._answers(respondent, questions, self._chosen[rows], own_values, context)
        for name in ("mean", "response"):
            outputs[name] = y_scale.to_display(outputs[name], original)
        if "sd" in outputs:
            outputs["sd"] *= y_scale.span[original, 0]

        table: dict[Any, Any] = {
            "participant": numbers[person] + 1,
            **{name: column.array.take(rows) for name, column in self._carried.items()},
            "trial": np.arange(len(rows)) - first[episode] + 1,
            "block": self._block[rows] if self._has_blocks else seen + training,
            "phase": pd.array(["test", "train"], dtype=TEXT).take(training.astype(int)),
            **dict(zip(trials.x_roles, trials.x[rows].T, strict=True)),
            "y": y,
            "y_true": trials.y[rows],
            **scale_columns(self._scales, original),
        }
        return pd.DataFrame(table | outputs, index=person, copy=False)

    def _answers(
        self,
        respondent: Respondent,
        questions: Questions,
        asked: np.ndarray,
        own_values: pd.DataFrame,
        context: Context,
    ) -> dict[str, Any]:
        """In unit scale, and NaN on the rows that are not asked."""
        model: Any = respondent.model
        response, responses = respondent.response, np.full(len(asked), np.nan)
        if not asked.any():
            # One answer shows which columns the model gives.
            first = np.arange(len(asked)) == 0
            some = self._answers(respondent, questions, first, own_values, context)
            return {name: responses.copy() for name in some} | {"status": asked.astype(int)}
        answers = answer(model, questions, asked, context, own_values, draws=response.draws)
        drawn = {"draw": answers.columns["draw"]} if response.draws else {}
        told = Prediction(answers.mean, answers.status, columns={"x": questions.x[asked], **drawn})
        episodes = questions.episode[asked], questions.identities
        responses[asked] = sampled(response, told, *episodes, own_values, self._width, context)
        whole = answers_by_row(Prediction(answers.mean, answers.status, sd=answers.sd), asked)
        return {
            "mean": whole.mean,
            **({} if whole.sd is None else {"sd": whole.sd}),
            "response": np.where(np.isnan(whole.mean), np.nan, responses),
            "status": whole.status * asked,
        }

    def measures(self, table: pd.DataFrame) -> pd.DataFrame:
        table, stimuli = table[table["response"].notna()], self._trials.x_roles
        training = (table["phase"] == "train").to_numpy()
        return table[["participant", *self._conditions, "phase", "block"]].assign(
            **{name: np.where(training, np.nan, table[name]) for name in stimuli},
            measure=pd.array(["response", "absolute_error"], dtype=TEXT).take(training.astype(int)),
            value=np.where(
                training, np.abs(table["response"] - table["y_true"]), table["response"]
            ),
        )

    def observations(self, table: pd.DataFrame) -> TrialObservations:
        return TrialObservations(read_trials(table, None), self._rows, None)

    def draw(self, path: Path, summary: pd.DataFrame, title: str) -> None:
        draw_summary(summary, self._conditions, self._trials.x_roles, path, title)


@functools.partial(jax.jit, static_argnums=1)
def _normal(keys: Array, size: int) -> Float[Array, "n size"]:
    return jax.vmap(lambda key: jax.random.normal(key, (size,)))(keys)
