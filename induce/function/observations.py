"""People's responses in a table of trials, as the verbs that fit see them."""

import functools
from pathlib import Path

import numpy as np
import pandas as pd

from induce.estimation.observations import Chosen, PerResponse, in_fine_steps, on_ends
from induce.execution.episodes import combinations
from induce.function.batching.answered import AnsweredQuestions
from induce.function.batching.questions import chosen_rows, questions_of, trials_seen
from induce.function.other_people import others_mean
from induce.function.plot import draw_fit
from induce.function.reading.conditions import Trainings, stages_of, stimuli_of
from induce.function.reading.review import TrialReading, note_untrained
from induce.function.reading.scale import Range, Scale, Scales, common_range, displays, scales
from induce.function.reading.trials import TrialTable, read_trials
from induce.function.responses import Censored
from induce.io.table import Codes
from induce.io.text import as_text
from induce.messages import InputError, counted, log
from induce.response import Response
from induce.settings import is_built_in
from induce.simulation.statistics import Situations
from induce.verbs.observed import ObservedTable
from induce.verbs.request import Request

_FAR = 20
"""A distance from the display's centre, in its widths, that suggests a slip or a code."""
_CORRELATED = 0.5
_MOST_ON_ENDS = 0.08


class TrialObservations(TrialReading, ObservedTable, AnsweredQuestions):
    """The answered rows of a table of trials, in unit scale."""

    role, kept_apart, error_words = "response", ("task",), " of the y range"
    error_label = "as a share of the y range"

    def __init__(
        self,
        trials: TrialTable,
        rows: str | None,
        given: str | None,
        x_range: Range | None = None,
        y_range: Range | None = None,
    ) -> None:
        self.trials, self.table, self.episode_rows = trials, trials.table, trials.episode_rows
        self.y_range = y_range
        self.table.require("response")
        chosen = chosen_rows(trials, rows)
        self.table.refuse(
            chosen & np.isinf(trials.response), "response", "is not finite. Leave the cell empty."
        )
        is_answered = chosen & np.isfinite(trials.response)
        if not is_answered.any():
            raise InputError(
                f"{self.table.name} has no response on the rows to be fitted. Fill some in, or "
                "choose other rows with --rows."
            )
        # People answer a training trial before they see its feedback.
        seen, is_valid = trials_seen(trials, is_answered, given or "earlier")
        asked = is_answered & is_valid
        self.rows, self.missing = np.flatnonzero(asked), int(np.sum(chosen & ~asked))
        self._scales, self.signs = scales(trials, x_range, y_range), np.ones(len(self.rows))
        observed = self._scales.y.to_unit(trials.response[asked, None], trials.episode[asked])
        super().__init__(questions_of(trials, self._scales, seen), asked, on_ends(observed[:, 0]))
        given = given or ("earlier" if trials.is_training[self.rows].any() else None)
        self.reading = {
            "x_range": common_range(trials, "x", x_range),
            "y_range": common_range(trials, "y", y_range),
            "given": given,
            **({"rows": rows} if rows else {}),
            **({"own_ranges": trials.own_ends} if trials.own_ends else {}),
        }
        self.report_missing("response")
        note_untrained(trials, self.rows)
        if rows is None:
            self._note_unfitted_training(int(np.sum(~chosen & np.isfinite(trials.response))))
        # Beyond a declared range, every response has had its note.
        if not self.has_y_range:
            self._note_far_responses()

    def _note_unfitted_training(self, count: int) -> None:
        if count:
            log.warning(
                f"Only test trials are used, and not the {counted(count, 'response')} on training "
                "trials. To choose, add --rows all or --rows test."
            )

    def review_response(self, response: Response) -> None:
        super().review_response(response)
        share_on_ends = np.isin(self.observed, (0, 1)).mean()
        is_clipped = share_on_ends > _MOST_ON_ENDS and np.all(np.abs(self.observed - 0.5) <= 0.5)
        allows_for_it = isinstance(response, Censored) or not is_built_in(response)
        if is_clipped and self.has_y_range and not allows_for_it:
            log.warning(
                f"{share_on_ends:.0%} of the responses lie on an end of the display, as if it had "
                "stopped them. If so, a model is penalised for answering beyond it, and its "
                "parameters are biased. Consider --response censored."
            )

    def _note_far_responses(self) -> None:
        if (is_far := np.abs(self.observed - 0.5) > _FAR).any():
            log.warning(
                f"{self.table.place(self.rows[np.argmax(is_far)], 'response')} lies far outside "
                f"the y range ({counted(int(is_far.sum()), 'such response')}), and can dominate a "
                "fit. If it is a code for no answer, add --missing CODE."
            )

    @classmethod
    def requested(cls, request: Request) -> "TrialObservations":
        trials = read_trials(request.source, request.columns)
        rows = request.rows or (request.reuse.fit.reading.get("rows") if request.reuse else None)
        return cls(trials, rows, request.given, request.x_range, request.y_range)

    @functools.cached_property
    def strata(self) -> Codes:  # type: ignore[override]
        """The responses that follow the same training."""
        return self.trainings()

    @property
    def _trainings(self) -> Trainings:
        stages = stages_of(self.trials, self.rows, self._questions.seen)
        tasks = self.table.labels("task")[self.rows]
        return Trainings(self.strata, self.participant, tasks, stages)

    def other_people(self, known: Chosen) -> PerResponse:
        return others_mean(
            self.columns["x"], self.observed, self._evidence, self.participant, known
        )

    @functools.cached_property
    def _evidence(self) -> Codes:
        """A number that responses share if they follow the same trials on the same display."""
        episode, training = self.trials.episode, self.trials.is_training
        by_episode = np.argsort(episode[training], kind="stable")
        sums = np.cumsum(np.append(np.uint64(0), self._tags(False, in_fine_steps)[by_episode]))
        first = np.searchsorted(episode[training][by_episode], episode[self.rows])
        seen = sums[first + self._questions.seen[self.rows]] - sums[first]
        return combinations(seen, displays(self._scales)[episode[self.rows]])

    def baselines(self, names: tuple[str, ...]) -> tuple[str, ...]:
        return names if len(self.trials.x_roles) == 1 else ("last_y",)

    def check_residuals(self, fitted: PerResponse, response: Response) -> None:
        order = np.lexsort((self.columns["x"][:, 0], self.episode))
        errors, is_pair = (self.observed - fitted)[order], np.diff(self.episode[order]) == 0
        if response.joint or is_pair.sum() < 30:
            return
        neighbours = pd.DataFrame({"first": errors[:-1], "second": errors[1:]})[is_pair]
        if (correlation := neighbours.corr().to_numpy()[0, 1]) > _CORRELATED:
            log.warning(
                f"Errors at neighbouring stimuli correlate at {correlation:.2f}, and this response "
                "model takes them as independent, so its likelihood, AIC, BIC and any posterior "
                "overstate the evidence. Consider --response smooth."
            )

    def note_pooling(self, panel: Codes) -> None:
        self._trainings.note_pooling(panel)

    def situations(self) -> Situations:
        trials, rows, scale = self.trials, self.rows, self._scales.y
        low, span = (each[trials.episode[rows], 0] for each in scale)
        stimulus, rank = stimuli_of(trials, rows)
        turn = trials.count_earlier(trials.is_training)[rows]
        # Without a column of blocks, the training is divided into five.
        block = 1 + 5 * turn // trials.count_all(trials.is_training)[rows].clip(1)
        if self.table.has("block"):
            block = self._blocks()
        is_training = trials.is_training[rows]
        # Training trials follow each other in time, and test trials along the stimulus.
        return Situations(
            self.role,
            zero=low,
            unit=span,
            low=low,
            high=low + span,
            stimulus=stimulus,
            sequence=2 * self.episode + is_training,
            place=np.where(is_training, rows, rank),
            block=block,
            feedback=np.where(is_training, trials.y[rows], np.nan),
        )

    def _blocks(self) -> np.ndarray:
        """Each response's block: its own number, or for words the order in which they appear."""
        written = as_text(self.table.column("block").iloc[self.rows]).astype(object)
        numbers = pd.to_numeric(written, errors="coerce").to_numpy(float)
        if np.isfinite(numbers[self.trials.is_training[self.rows]]).all():
            return numbers
        return 1 + self.table.labels("block")[self.rows]

    def draw(self, path: Path, fitted: PerResponse, title: str) -> None:
        episode = self.trials.episode[self.rows]
        values = self._scales.y.to_display(fitted, episode)
        display = displays(self._scales)[episode]
        units = None if np.all(display == display[0]) else (fitted, self.observed)
        trainings = self._trainings
        sets = combinations(trainings.kinds, display, trainings.stage)
        seen = self._questions.seen[self.rows]
        draw_fit(self.trials, self.rows, values, units, sets, seen, path, title)

    def _narrow(self, kept: Chosen) -> Codes:
        episodes = np.unique(self.trials.episode[self.rows[kept]])
        rows = np.flatnonzero(np.isin(self.trials.episode, episodes))
        self.trials, self._asked = self.trials.take(rows), self._asked[rows]
        self._scales = Scales(*(Scale(low[episodes], span[episodes]) for low, span in self._scales))
        self._questions = questions_of(self.trials, self._scales, self._questions.seen[rows])
        return rows
