"""A design of function learning, which simulated people are run through."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from induce.execution.devices import Context
from induce.execution.episodes import tagged
from induce.function.batching.questions import chosen_rows
from induce.function.cohort import TrialCohort
from induce.function.plot import draw_summary
from induce.function.reading.built_in import design_table, is_built_in
from induce.function.reading.review import TrialReading
from induce.function.reading.scale import dimension_columns, displays, scale_columns, scales
from induce.function.reading.trials import TrialTable, read_trials
from induce.io.results import making_way
from induce.io.table import Codes, Numbers
from induce.io.text import TEXT, as_text
from induce.messages import check_feedback_noise, log
from induce.model import hooks
from induce.simulation.experiment import Experiment
from induce.simulation.statistics import merged
from induce.simulation.turns import Turns, carried_columns
from induce.verbs.request import Request

_ENDS = ("x_min", "x_max", "y_min", "y_max")
_WRITTEN = ("participant", "task", "trial", "block", "phase", "x", "y", "y_true", *_ENDS)
_ANSWERS = ("mean", "sd", "response", "status", "measure", "value")
_MOST_CONDITIONS = 20


class TrialExperiment(TrialReading, Experiment):
    """A table of trials as a design. Each of its participants is one list that people may get."""

    def __init__(self, request: Request) -> None:
        design, self.feedback_noise = request.source, request.feedback_noise
        check_feedback_noise(self.feedback_noise)
        # A built-in design has its own display and columns, whatever a saved fit had.
        option = request.asked.get if is_built_in(design) else request.get
        ranges = option("x_range"), option("y_range")
        self.trials = trials = read_trials(design_table(design, ranges), option("columns"))
        trials.refuse_faults()
        self.table, self.episode_rows, self.y_range = trials.table, trials.episode_rows, ranges[1]
        self.chosen = chosen_rows(trials, request.rows)
        if request.reuse is not None:
            self._note_other_rows(request.reuse.fit.reading, request.rows)
        self.width = int(trials.count_all(self.chosen).max())
        """The most answers in one episode."""
        self.scales = scales(trials, *ranges)
        self.unit_x = self.scales.x.to_unit(trials.x, trials.episode)

        run, self.block = _runs_and_blocks(trials)
        self.turns = Turns(trials.identities[trials.episode, 0], run, request.order)
        self.lists, self.longest = self.turns.lists, self.turns.longest
        can_be_shuffled = pd.Series(run[trials.is_training]).duplicated().any()
        self._reorders = request.order == "shuffled" and can_be_shuffled and not is_built_in(design)

        self.carried, self._conditions = _carried_and_conditions(trials)
        if self.table.has("block"):
            labels = self.table.column("block")
            self._note_divided_blocks()
            if np.any(pd.to_numeric(as_text(labels).to_numpy(object), "coerce") != self.block):
                self.carried = making_way(self.carried, ["block_input"])
                self.carried["block_input"] = labels.array
        if self._pools_displays():
            self._conditions += self.range_columns(trials.episode[:1])

    def range_columns(self, episode: Codes) -> dict[str, Numbers]:
        """The columns that declare these episodes' scales, by dimension too if the design did."""
        own = dimension_columns(self.scales.x, episode) if self.trials.own_ends else {}
        return scale_columns(self.scales, episode) | own

    def review(self, models: Mapping[str, Any]) -> None:
        super().review(models)
        ordered = [label for label, model in models.items() if not hooks(model).ignores_order()]
        if self._reorders and ordered:
            log.warning(
                f"Each person's trials are shuffled, and {', '.join(ordered)} may depend on their "
                "order. To keep the table's order, as a time series needs, add --order given."
            )

    def _note_other_rows(self, reading: Mapping[str, Any], rows: str | None) -> None:
        """Warn if these people do not answer as those of a saved fit, read in this way, did."""
        answers_training = self.trials.is_training[self.chosen].any()
        if rows is None and reading.get("rows") in ("train", "all") and not answers_training:
            log.warning(
                f"The fit was made with --rows {reading['rows']}, and these people answer only the "
                "test trials. To simulate the same study, add that again."
            )
        if reading.get("given") == "all" and answers_training:
            log.warning(
                "The fit was made with --given all, but simulated people answer each training "
                "trial from the earlier ones alone."
            )

    def _note_divided_blocks(self) -> None:
        """Warn where tests, or trials with no feedback, come among one block's training trials."""
        training = self.trials.is_training
        of_design = self.trials.episode[training], self.table.labels("block")[training]
        parts = pd.Series(self.block[training]).groupby([*of_design]).nunique().max()
        if parts > 2:
            log.warning(
                f"Trials with no feedback divide a block into up to {parts} parts. Each part is "
                "shuffled by itself, and counts as a block. Your own labels are in block_input."
            )

    def _pools_displays(self) -> bool:
        """Whether episodes of one condition have different scales, which a summary keeps apart."""
        if not (self.trials.own_ends or any(map(self.table.has, _ENDS))):
            return False
        return self._most_in_a_condition(displays(self.scales)) > 1

    def note_pooled_summary(self, model: Any) -> None:
        trials = self.trials
        points = pd.Series(tagged(*trials.x.T, trials.y))
        trainings = (points * trials.is_training).groupby(trials.episode).sum().to_numpy()
        if 1 < (most := self._most_in_a_condition(trainings)) <= _MOST_CONDITIONS:
            log.warning(
                f"Some means pool people who had {most} different trainings. To keep them apart, "
                "name each in a column of the design, and add --by with it."
            )

    def _most_in_a_condition(self, by_episode: np.ndarray) -> int:
        """The most distinct values among the episodes of any one of a summary's conditions."""
        values = pd.Series(by_episode[self.trials.episode])
        keys = [
            as_text(self.carried[it]).to_numpy() for it in self._conditions if it in self.carried
        ]
        return int(values.groupby([np.zeros(len(values)), *keys]).nunique().max())

    def cohort(self, numbers: Codes, context: Context) -> TrialCohort:
        return TrialCohort(self, numbers, context)

    def measures(self, table: pd.DataFrame) -> pd.DataFrame:
        table = table[table["response"].notna()]
        distinct = (x[~pd.Index(x).duplicated()] for x in self.trials.x.T)
        designed = zip(self.trials.x_roles, distinct, strict=True)
        stimuli = {name: table[name].map(pd.Series(merged(x), x)) for name, x in designed}
        training = (table["phase"] == "train").to_numpy()
        return table[["participant", *self._conditions, "phase", "block"]].assign(
            **{name: np.where(training, np.nan, x) for name, x in stimuli.items()},
            measure=pd.array(["response", "absolute_error"], dtype=TEXT).take(training.astype(int)),
            value=np.where(
                training, np.abs(table["response"] - table["y_true"]), table["response"]
            ),
        )

    def draw(self, path: Path, summary: pd.DataFrame, title: str, apart: list[str]) -> None:
        draw_summary(summary, apart, self._conditions, self.trials.x_roles, path, title)


def _runs_and_blocks(trials: TrialTable) -> tuple[Codes, Codes]:
    """Each row's run, within which trials may be shuffled, and its block of training.

    A run is the neighbouring rows of an episode that have one phase and one label of `block`.
    """
    kind = pd.Series(2 * trials.table.labels("block") + trials.is_training)
    starts_run = (kind != kind.groupby(trials.episode).shift()).to_numpy()
    starts_block = starts_run & trials.is_training
    run = trials.episode * (len(kind) + 1) + trials.count_earlier(starts_run) + starts_run
    return run, trials.count_earlier(starts_block) + starts_block


def _carried_and_conditions(trials: TrialTable) -> tuple[pd.DataFrame, list[str]]:
    """The design's columns that the output keeps, and those of them that name conditions."""
    table = trials.table
    roles = ("participant", "task", "block", "phase", "y", "response", *_ENDS, *trials.x_roles)
    roles += tuple(trials.own_ends)
    carried = carried_columns(table, table.cells, roles, (*roles, *_WRITTEN, *_ANSWERS))
    is_condition = [
        column.nunique() <= _MOST_CONDITIONS and column.groupby(trials.episode).nunique().max() == 1
        for _, column in carried.astype(TEXT).items()
    ]
    conditions = list(carried.columns[is_condition])
    if table.has("task"):
        carried.insert(0, "task", table.column("task").array)
        conditions.insert(0, "task")
    return carried, conditions
