"""The rows that a learner is to answer and the trials that it learns from, in unit scale."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from induce.estimation.likelihood import LONGEST_CURVE
from induce.execution.layout import within_limits
from induce.function.batching.episodes import Rows, TrialEpisodes
from induce.function.episode import Model
from induce.function.reading.scale import Scales
from induce.function.reading.trials import TrialTable
from induce.io.runs import count_earlier
from induce.io.table import Codes, Flags, Numbers
from induce.messages import InputError, check_choice, counted, log
from induce.model import Capability, require
from induce.response import Response
from jaxgp.rivals.training import FIRST_RESPONSE

_EQUALLY_NEAR = 1e-6
"""Rounding must not choose between the two neighbours of a stimulus that lies midway."""
_SD_OF_A_GUESS = 12**-0.5
"""That of a value anywhere on the display. It stands in until two trials have been seen."""


class Questions(NamedTuple):
    """One entry per row of a table."""

    episode: Codes
    x: Float[np.ndarray, "rows d"]
    y: Numbers
    is_training: Flags
    seen: Codes
    """How many of its episode's training trials a row is predicted from."""
    identities: Int[np.ndarray, "episodes 2"]
    place: Callable[[int], str]
    """Names a row, for a message."""

    def earlier_trials(self) -> Codes:
        """For each row, how many training trials of its episode come before it."""
        return count_earlier(self.is_training, self.episode)

    def told(self, response: Response, asked: Flags) -> dict[str, np.ndarray]:
        """What a response model is told of each of these rows."""
        return {"x": self.x[asked], **(self.nearest(asked) if response.needs_nearest else {})}

    def nearest(self, asked: Flags) -> dict[str, Numbers]:
        """The distance to the closest trials that were seen, up to 1, and their mean feedback.

        With them comes the sd of all the feedback that was seen.
        """
        training = np.flatnonzero(self.is_training)
        training = training[np.argsort(self.episode[training], kind="stable")]
        # With the most experienced rows first, those that saw any one trial are a leading slice.
        order = np.argsort(-self.seen[asked], kind="stable")
        rows = np.flatnonzero(asked)[order]
        x, first = self.x[rows], np.searchsorted(self.episode[training], self.episode[rows])
        stimuli, y = self.x[training], self.y[training]
        distance, (total, trials) = np.full(len(rows), np.inf), np.zeros((2, len(rows)))
        for turn, count in enumerate(len(rows) - np.cumsum(np.bincount(self.seen[rows]))[:-1]):
            trial = first[:count] + turn
            its_distance = np.linalg.norm(x[:count] - stimuli[trial], axis=1)
            near = np.flatnonzero(its_distance <= distance[:count] + _EQUALLY_NEAR)
            is_tie = its_distance[near] >= distance[near] - _EQUALLY_NEAR
            total[near] = total[near] * is_tie + y[trial[near]]
            trials[near] = trials[near] * is_tie + 1
            distance[near] = np.minimum(distance[near], its_distance[near])
        feedback = np.where(trials > 0, total / np.maximum(trials, 1), FIRST_RESPONSE)
        seen, back = self.seen[rows], np.argsort(order)
        sd, has_sd = np.full(len(rows), _SD_OF_A_GUESS), seen > 1
        sd[has_sd] = _running_sd(y, self.episode[training])[(first + seen - 1)[has_sd]]
        return {
            "nearest_distance": distance[back].clip(max=1),
            "nearest_feedback": feedback[back],
            "feedback_sd": sd[back],
        }

    def episodes(self, model: Model, asked: Flags, **options: Any) -> TrialEpisodes:
        if self.x.shape[1] > 1:
            require(model, Capability.SEVERAL_DIMENSIONS, "take stimuli of several dimensions")
        training = self.is_training
        episodes = TrialEpisodes(
            Rows(self.episode[training], self.x[training]),
            self.y[training],
            Rows(self.episode[asked], self.x[asked]),
            self.seen[asked],
            self.identities,
            trial_by_trial=Capability.TRIAL_BY_TRIAL in model.capabilities,
            **options,
        )
        limit = f"the model's limit of {model.most_stimuli} distinct stimuli"
        self._refuse(episodes, episodes.stimuli > (model.most_stimuli or np.inf), limit)
        limit = f"the model's limit of {model.most_trials} trials"
        self._refuse(episodes, episodes.trials > (model.most_trials or np.inf), limit, "Use fewer")
        return episodes

    def drawn(self, model: Model, asked: Flags) -> TrialEpisodes:
        """Episodes that are never divided, so that one draw can answer all of their queries."""
        if (counts := np.bincount(self.episode[asked])).max() > LONGEST_CURVE:
            raise InputError(
                f"{self.place(int(np.argmax(self.episode == counts.argmax())))} starts an episode "
                f"of {counts.max():,} responses, and this response model takes up to "
                f"{LONGEST_CURVE:,}. Tell the episodes apart with participant and task columns."
            )
        return self.episodes(model, asked, apart=True, most_queries=LONGEST_CURVE)

    def check_memory(self, model: Model, episodes: TrialEpisodes) -> None:
        """Refuse an episode that is too large for the model."""
        self._refuse(
            episodes, ~within_limits(model, episodes), "what this model can hold in memory"
        )

    def _refuse(
        self, episodes: TrialEpisodes, refused: Flags, limit: str, cure: str = "Round x"
    ) -> None:
        """Raise an error that names the largest of the `refused` episodes, if there are any."""
        if refused.any():
            worst = int(np.argmax(refused * (1 + episodes.stimuli)))
            row = int(np.argmax(self.episode == episodes.source[worst]))
            raise InputError(
                f"{self.place(row)} starts an episode of {episodes.trials[worst]} training "
                f"trials over {episodes.stimuli[worst]} distinct stimuli, which is past {limit}. "
                f"{cure}, or tell the episodes apart with participant and task columns."
            )


def questions_of(trials: TrialTable, scales: Scales, seen: Codes) -> Questions:
    """A table's trials in unit scale, with each row to be answered after `seen` training trials."""
    x = scales.x.to_unit(trials.x, trials.episode)
    y = scales.y.to_unit(trials.y[:, None], trials.episode)
    for values in (x, y):
        # No valid query sees a faulty trial, so any number can hold its place.
        is_faulty = ~np.isfinite(values)
        values[is_faulty] = np.nan_to_num(values[is_faulty])
    known = trials.is_training, seen, trials.identities, trials.table.place
    return Questions(trials.episode, x, y[:, 0], *known)


def chosen_rows(trials: TrialTable, rows: str | None) -> Flags:
    """The rows that `--rows` asks for: by default the tests, or the training if there are none."""
    training = trials.is_training
    rows = rows or ("train" if training.all() else "test")
    choices = {"test": ~training, "train": training, "all": np.ones_like(training)}
    check_choice("choice of rows", rows, choices)
    if not choices[rows].any():
        raise InputError(
            f"{trials.table.name} has no {rows} rows. A test row has the phase 'test' or, with no "
            "phase column, an empty y. Add some, or use --rows all."
        )
    return choices[rows]


def trials_seen(trials: TrialTable, chosen: Flags, given: str | None) -> tuple[Codes, Flags]:
    """How many training trials each row is predicted from, and whether they and it are whole."""
    if given is not None:
        check_choice("choice of given trials", given, ("earlier", "all"))
    training = trials.is_training
    sees_all = training if given is None else np.full_like(training, given == "all")
    seen, faults = trials.count_earlier(training, sees_all), trials.faults
    is_valid = np.isfinite(trials.x).all(axis=1)
    if (faulty := np.any(list(faults.values()), axis=0)).any():
        is_valid &= trials.count_earlier(training & faulty, sees_all) == 0
        trials.table.set_aside(faults, ~is_valid[chosen])
    early = chosen & ~training & (seen == 0)
    if early.any() and (early := early & (trials.count_all(training) > 0)).any():
        log.warning(
            f"{trials.table.place(int(np.argmax(early)))}: a test trial comes before all of its "
            f"episode's training, so it is predicted from none "
            f"({counted(early.sum(), 'such row')}). If the file was sorted, use --given all."
        )
    return seen, is_valid


def _running_sd(y: Numbers, episode: Codes) -> Numbers:
    """The sd of each trial's feedback and that of the earlier trials in its episode."""
    # Measured from the first value, feedback that never varies has an sd of exactly zero.
    change = y - pd.Series(y).groupby(episode).transform("first")
    sums = pd.DataFrame({"n": 1, "change": change, "square": change**2}).groupby(episode).cumsum()
    variance = sums["square"] / sums["n"] - (sums["change"] / sums["n"]) ** 2
    return np.sqrt(variance.to_numpy())
