"""Environments of rewards, which simulated people search."""

from pathlib import Path

import numpy as np
import pandas as pd
from jaxtyping import Float

from induce.choice.cohort import PickCohort
from induce.choice.plot import draw_summary
from induce.choice.reading.options import distinct_options, is_grid, numbers_of, read_stimuli
from induce.choice.reading.picks import MOST_PICKS, rewards_by_trial
from induce.choice.reading.scales import ENDS, scales_of
from induce.estimation.formulas.parsing import parse_all
from induce.execution.devices import Context
from induce.execution.episodes import distinct
from induce.io.covariates import EpisodeRows
from induce.io.sources import Files
from induce.io.table import Codes, IfPresent
from induce.io.text import as_text
from induce.messages import InputError, check_count, check_feedback_noise, counted, log
from induce.simulation.experiment import Experiment
from induce.simulation.turns import Turns, carried_columns
from induce.verbs.request import Request

_USUAL_ROUNDS, _USUAL_LENGTH = 8, 0.4
_DRAWN_SD = 0.25
"""In unit scale, where the rewards of the published tasks run from about −0.5 to 0.5."""
_WRITTEN = ("environment", "trial", "y_true", "mean", "sd", "p_choice", "status", "value")


class PickExperiment(Experiment):
    """Options as a design, with a reward for each in each task or a GP to draw rewards from."""

    def __init__(self, request: Request) -> None:
        self.picks, self.revealed = request.picks, request.revealed
        self.noise = request.feedback_noise
        table, self.x_roles, x = read_stimuli(request.source, request.columns)
        self.table, self.options = table, distinct_options(table, x)
        check_feedback_noise(self.noise)
        check_count("revealed", self.revealed, 0, min(len(self.options), MOST_PICKS - 1))
        check_count("picks", self.picks, 1, MOST_PICKS - self.revealed)

        if table.has("phase"):
            log.warning(
                "The design's phase is not used. Each round's --revealed options are random."
            )
        task, self.tasks = table.episodes()
        self.episode_rows = EpisodeRows(table, np.arange(len(table)), self.tasks[task])
        self.first_rows, option = distinct(task)[0], self._placed(x, task)
        self.environments: Float[np.ndarray, "tasks options"] | None = None
        """The rewards in unit scale, unless they are drawn for each round."""
        if np.isnan(table.numbers("y")).all():
            self._prepare_to_draw_rewards(request)
        else:
            self._take_rewards(request, task, option)

        self.played = self._played(request.rounds)
        """The design's tasks, each as often as it is played."""
        self.turns = Turns(self.tasks[self.played, 0], np.zeros_like(self.played), request.order)
        self.lists = self.turns.lists
        self.longest = self.turns.longest * (self.revealed + self.picks)
        self.carried = self._carried(task)
        self._observed = _observed_rewards(request)
        if table.has("task"):
            _note_formulas_of_tasks(request)

    def _prepare_to_draw_rewards(self, request: Request) -> None:
        self.factor = self._factor(request.environment_length)
        x_range, y_range = request.x_range, request.y_range or (0, 1)
        if request.reuse and self.noise and not (request.y_range or self.table.has("y_max")):
            log.warning(
                "The fit has no single y scale, so rewards are drawn on one from 0 to 1, and "
                "--feedback-noise is in those units. See --y-range LO HI."
            )
        if not x_range and is_grid(request.source):
            x_range = float(self.options.min()), float(self.options.max())
        no_rewards = np.zeros(len(self.table))
        self.scales = scales_of(self.table, self.options, no_rewards, x_range, y_range)
        if is_grid(request.source) and not request.asked["x_range"]:
            _note_grid_off_scale(int(self.options.max()), *self.scales.x)

    def _take_rewards(self, request: Request, task: Codes, option: Codes) -> None:
        y = self.table.numbers("y")
        self.table.refuse(~np.isfinite(y), "y", "is no reward. Give one for every option.")
        if request.environment_length is not None:
            log.warning("--environment-length has no effect, since the table has the rewards.")
        self.scales = scales_of(self.table, self.options, y, request.x_range, request.y_range)
        self.environments = np.zeros((len(self.tasks), len(self.options)))
        self.environments[task, option] = self.scales.unit_y(y)

    def cohort(self, numbers: Codes, context: Context) -> PickCohort:
        return PickCohort(self, numbers, context)

    def measures(self, table: pd.DataFrame) -> pd.DataFrame:
        chosen = table[table["phase"] == "choice"]
        return chosen[["participant", "trial"]].assign(value=chosen["y"])

    def pooled_in_summary(self, factors: list[str]) -> list[str]:
        return ["environment" if self.table.role_of(it) == "task" else it for it in factors]

    def draw(self, path: Path, summary: pd.DataFrame, title: str, apart: list[str]) -> None:
        draw_summary(path, summary, apart, self._observed, title)

    def _placed(self, x: Float[np.ndarray, "rows d"], task: Codes) -> Codes:
        """Each row's option. Every task must list each one once."""
        option, count = numbers_of(x, self.options), len(self.options)
        is_faulty = pd.Series(task * count + option).duplicated().to_numpy()
        if (is_faulty := is_faulty | (np.bincount(task) < count)[task]).any():
            row = int(np.argmax(is_faulty))
            times = np.bincount(option[task == task[row]], minlength=count)
            wrong = int(np.argmax(times != 1))
            raise InputError(
                f"{self.table.place(row)}: a task must list each of the {count:,} options once. "
                f"This one has {self.options[wrong].tolist()} {counted(times[wrong], 'time')}. "
                "People's own picks are no design, as they lack the rewards that were passed over."
            )
        return option

    def _factor(self, length: float | None) -> Float[np.ndarray, "options options"]:
        """The matrix that turns independent normal numbers into a draw from the GP."""
        length = _USUAL_LENGTH * np.ptp(self.options) if length is None else length
        if not 0 < length < np.inf:
            raise InputError(f"The environment's length must be above 0, not {length!r}.")
        squares = np.sum(((self.options[:, None] - self.options) / length) ** 2, axis=2)
        return _DRAWN_SD * np.linalg.cholesky(np.exp(-squares) + 1e-8 * np.eye(len(squares)))

    def _played(self, rounds: int | None) -> Codes:
        """The tasks of one list after another. A list repeats its tasks to fill the `rounds`."""
        if rounds is None and len(self.tasks) > 1:
            return np.arange(len(self.tasks))
        check_count("rounds", rounds := _USUAL_ROUNDS if rounds is None else rounds, 1, 1000)
        owners = self.tasks[:, 0]
        if (most := np.bincount(owners).max()) > rounds:
            log.warning(f"Only the first {rounds} of the design's {most} tasks will be played.")
        return np.concatenate(
            [np.resize(np.flatnonzero(owners == it), rounds) for it in np.unique(owners)]
        )

    def _carried(self, task: Codes) -> pd.DataFrame:
        """For each task, its name and the columns that describe it as a whole."""
        table, roles = self.table, ("participant", "task", "phase", "y", *ENDS, *self.x_roles)
        others = carried_columns(table, table.cells, roles, (*roles, *_WRITTEN))
        is_constant = [as_text(it).groupby(task).nunique().max() == 1 for _, it in others.items()]
        carried = others.loc[:, is_constant].iloc[self.first_rows]
        if table.has("task"):
            carried.insert(0, "environment", table.column("task").array.take(self.first_rows))
        return carried


def _note_grid_off_scale(last: int, low: float, high: float) -> None:
    """Warn if a grid covers under half of a saved fit's x range, as it does one in pixels."""
    if min(last, high) - max(0, low) < (high - low) / 2:
        log.warning(
            f"The grid counts from 0 to {last}, on the fit's x range of {low:g} to {high:g}. If it "
            f"should span that range, add --x-range 0 {last}."
        )


def _note_formulas_of_tasks(request: Request) -> None:
    is_written = "summary" in request.asked  # Only `simulate` gives its trials to the user.
    if is_written and any("task" in each.columns for each in parse_all(request.formulas)):
        log.warning(
            "In the output, task numbers the rounds and the design's task is named environment. "
            "So write environment in the formula when you fit it."
        )


def _observed_rewards(request: Request) -> pd.DataFrame | None:
    """Real people's rewards, for the plot."""
    if (observed := request.get("observed")) is None:
        return None
    if request.plot is None:
        log.warning("--observed has no effect without --plot.")
    columns = {role: IfPresent(name) for role, name in (request.columns or {}).items()}
    if request.reuse is not None and isinstance(observed, str | Path):
        observed = Files(observed, missing=request.reuse.fit.reading.get("missing", ()))
    return rewards_by_trial(observed, columns)
