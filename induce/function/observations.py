"""People's responses in a table of trials, as the verbs that fit see them."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from jaxtyping import UInt64

from induce.estimation.observations import Chosen, Observations, PerResponse, coarsened
from induce.execution.episodes import Episodes
from induce.execution.layout import within_limits
from induce.function.batching.questions import chosen_rows, questions_of, trials_seen
from induce.function.episode import Model
from induce.function.other_people import others_mean, paired
from induce.function.plot import draw_fit
from induce.function.reading.scale import Range, Scale, common_range, displays, scales
from induce.function.reading.trials import TrialTable, read_trials
from induce.io.table import Codes
from induce.messages import InputError, counted, log
from induce.response import Response
from induce.verbs.request import Request

_FAR = 20
"""A distance from the display's centre, in its widths, that suggests a slip or a code."""
_CORRELATED = 0.5
Rounding = Callable[[np.ndarray], np.ndarray]


class TrialObservations(Observations):
    def __init__(
        self,
        trials: TrialTable,
        rows: str | None,
        given: str | None,
        x_range: Range | None = None,
        y_range: Range | None = None,
    ) -> None:
        self.trials, self.table = trials, trials.table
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
        self._asked = is_answered & is_valid
        self.rows, self.missing = np.flatnonzero(self._asked), int(np.sum(chosen & ~self._asked))
        self._scales = scales(trials, x_range, y_range)
        self._questions = questions_of(trials, self._scales, seen)

        episode = trials.episode[self.rows]
        self.observed = self._scales[1].to_unit(trials.response[self.rows, None], episode)[:, 0]
        self.columns, self.signs = {"x": self._questions.x[self.rows]}, np.ones(len(episode))
        self.episode = pd.factorize(episode)[0]
        self.participant = pd.factorize(trials.identities[episode, 0])[0]
        given = given or ("earlier" if trials.is_training[self.rows].any() else None)
        self.reading = {
            "x_range": common_range(trials, "x", x_range),
            "y_range": common_range(trials, "y", y_range),
            "given": given,
        }
        self.report_missing("response")
        # Beyond a declared range, every response has had its note.
        is_declared = y_range is not None or self.table.has("y_max")
        if not is_declared and (is_far := np.abs(self.observed - 0.5) > _FAR).any():
            log.warning(
                f"{self.table.place(self.rows[np.argmax(is_far)], 'response')} lies far outside "
                f"the y range ({counted(int(is_far.sum()), 'such response')}), and can dominate a "
                "fit. If it is a code for no answer, add --missing CODE."
            )

    @classmethod
    def requested(cls, request: Request) -> "TrialObservations":
        trials = read_trials(request.source, request.columns)
        return cls(trials, request.rows, request.given, request.x_range, request.y_range)

    @functools.cached_property
    def strata(self) -> Codes:  # type: ignore[override]
        """People with the same training; or, if most have their own, with the same task."""
        history = pd.factorize(self._histories(False, coarsened)[self.trials.episode[self.rows]])[0]
        company = pd.Series(self.participant).groupby(history).transform("nunique")
        if np.mean(company > 1) >= 0.5:
            return history
        return pd.factorize(self.table.labels("task")[self.rows])[0]

    def episodes(self, model: Model, owner: Codes, apart: bool) -> tuple[Episodes, Codes]:
        questions, trials = self._questions, self.trials
        if not apart:
            is_final = np.all((questions.seen == trials.count_all(trials.is_training))[self.rows])
            is_unordered = is_final and model.ignores_order()
            owners = np.full(len(trials.identities), -1)
            owners[trials.episode[self.rows]] = owner
            kinds = paired(self._histories(not is_unordered), owners)
            # One episode stands for all with its training and its parameters.
            episode = np.unique(kinds, return_index=True)[1][kinds][trials.episode]
            is_training = trials.is_training & (episode == trials.episode)
            questions = questions._replace(episode=episode, is_training=is_training)
        for most in (2048, 512, 128)[: 1 if apart else None]:
            episodes = questions.episodes(model, self._asked, apart=apart, most_queries=most)
            if within_limits(model, episodes).all():
                break
        questions.check_memory(model, episodes)
        return episodes, episodes.slot

    def other_people(self, known: Chosen) -> PerResponse:
        return others_mean(
            self.columns["x"], self.observed, self._evidence, self.participant, known
        )

    @functools.cached_property
    def _evidence(self) -> Codes:
        """A number that responses share if they follow the same trials on the same display."""
        episode, training = self.trials.episode, self.trials.is_training
        by_episode = np.argsort(episode[training], kind="stable")
        sums = np.cumsum(np.append(np.uint64(0), self._tags(False, coarsened)[by_episode]))
        first = np.searchsorted(episode[training][by_episode], episode[self.rows])
        seen = sums[first + self._questions.seen[self.rows]] - sums[first]
        return paired(seen, displays(self._scales)[episode[self.rows]])

    def check_model(self, model: Model) -> None:
        self._questions.episodes(model, self._asked)

    def baselines(self, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(n for n in names if n != "joined_dots" or len(self.trials.x_roles) == 1)

    def check_residuals(self, fitted: PerResponse, response: Response) -> None:
        order = np.lexsort((self.columns["x"][:, 0], self.episode))
        errors, is_pair = (self.observed - fitted)[order], np.diff(self.episode[order]) == 0
        if response.joint or is_pair.sum() < 30:
            return
        neighbours = pd.DataFrame({"first": errors[:-1], "second": errors[1:]})[is_pair]
        if (correlation := neighbours.corr().to_numpy()[0, 1]) > _CORRELATED:
            log.warning(
                f"Errors at neighbouring stimuli correlate at {correlation:.2f}, and this response "
                "model takes them as independent, so its likelihood, AIC and BIC overstate the "
                "evidence. Consider --response smooth."
            )

    def draw(self, path: Path, fitted: PerResponse, title: str) -> None:
        episode = self.trials.episode[self.rows]
        values = self._scales[1].to_display(fitted, episode)
        display = displays(self._scales)[episode]
        units = None if np.all(display == display[0]) else (fitted, self.observed)
        draw_fit(self.trials, self.rows, values, units, paired(self.strata, display), path, title)

    def _narrow(self, kept: Chosen) -> Codes:
        episodes = np.unique(self.trials.episode[self.rows[kept]])
        rows = np.flatnonzero(np.isin(self.trials.episode, episodes))
        self.trials, self._asked = self.trials.take(rows), self._asked[rows]
        self._scales = tuple(Scale(*(ends[episodes] for ends in each)) for each in self._scales)  # type: ignore[assignment]
        self._questions = questions_of(self.trials, self._scales, self._questions.seen[rows])
        return rows

    def _histories(
        self, in_order: bool, rounded: Rounding = np.asarray
    ) -> UInt64[np.ndarray, " episodes"]:
        """A hash of each episode's training."""
        sums = np.zeros(len(self.trials.identities), np.uint64)
        np.add.at(sums, self.trials.episode[self.trials.is_training], self._tags(in_order, rounded))
        return sums

    def _tags(self, in_order: bool, rounded: Rounding) -> UInt64[np.ndarray, " trials"]:
        """A hash of each training trial."""
        questions, training = self._questions, self.trials.is_training
        turn = self.trials.count_earlier(training) * in_order
        values = pd.DataFrame(rounded(np.column_stack([questions.x, questions.y, turn])[training]))
        return pd.util.hash_array(pd.util.hash_pandas_object(values, index=False).to_numpy())
