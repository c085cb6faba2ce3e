"""People's picks, as the verbs that fit see them. A response is the number of an option."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from induce.choice.batching import Rounds
from induce.choice.models.chooser import Chooser
from induce.choice.models.learners import NoLearning
from induce.choice.plot import draw_fit
from induce.choice.reading.picks import read_picks
from induce.choice.statistics import pick_statistics
from induce.estimation.observations import Chosen, Observations, PerResponse
from induce.execution.devices import Context
from induce.io.table import Codes
from induce.simulation.statistics import Cells, Sets, Situations
from induce.verbs.observed import ObservedTable
from induce.verbs.reporting.conditions import Means
from induce.verbs.request import Request

_MOST_BELIEFS_KEPT = 2**25


class PickedRounds(Observations):
    """Picks, whether real or simulated. `number` and `turn` locate each one that is scored."""

    def __init__(self, rounds: Rounds, number: Codes, turn: Codes) -> None:
        self.episode, scored = pd.factorize(number)
        self.rounds, self.turn = rounds.take(scored), turn
        self.observed, self.columns = 1.0 * rounds.picks[number, turn], {}
        self.identities = rounds.identities[number]
        self.participant = pd.factorize(self.identities[:, 0])[0]

    def episodes(self, model: Any, owner: Codes, apart: bool) -> tuple[Rounds, Codes]:
        return self.rounds, self.rounds.first_slot[self.episode] + self.turn

    def answering(
        self, respondent: Any, varied: Collection[str], owner: Codes, context: Context
    ) -> tuple[Chooser, Rounds, Codes]:
        chooser, (rounds, slot) = Chooser(*respondent), self.episodes(None, owner, False)
        is_large = rounds.queries.sum() * len(rounds.options) > _MOST_BELIEFS_KEPT
        if is_large or any(name in chooser.learner.parameters for name in varied):
            return chooser, rounds, slot
        # The learner is the same at every step, so it runs once and then makes way.
        return Chooser(NoLearning(), chooser.policy), rounds.believed(chooser, context), slot

    def place(self, response: int) -> str:
        participant, number = self.identities[response] + 1
        return f"Round {number} of participant {participant}"


class PickObservations(ObservedTable, PickedRounds):
    """The choices in a user's table of picks."""

    role, missing, has_errors = "pick", 0, False

    def __init__(self, request: Request) -> None:
        self._picks = picks = read_picks(request)
        self.table, self.episode_rows = picks.table, picks.episode_rows
        self.rows, self.reading = np.flatnonzero(picks.is_choice), picks.reading()
        super().__init__(picks.rounds, picks.round[self.rows], picks.turn[self.rows])
        self.signs, self.strata = np.ones(len(self.rows)), np.zeros_like(self.rows)

    def accuracy(self, errors: PerResponse, log_likelihood: float) -> dict[str, float]:
        return {
            "pseudo_r2": round(1 + log_likelihood / float(np.log(len(self.rounds.options))), 14)
        }

    def situations(self) -> Situations:
        zeros, ones = np.zeros(len(self.rows)), np.ones(len(self.rows))
        return Situations(
            self.role,
            zero=zeros,
            unit=ones,
            low=zeros,
            high=ones,
            stimulus=pd.Series(self._picks.trials()[self.rows], name="trial"),
            sequence=self.episode,
            place=zeros,
        )

    def statistics(self, responses: Sets, panel: Codes) -> Iterator[Cells]:
        return pick_statistics(responses.astype(int), self._picks, self.participant, panel)

    def written(self, responses: PerResponse) -> dict[str, np.ndarray]:
        picked = self._picks.options[responses.astype(int)]
        return dict(zip(self._picks.x_roles, picked.T, strict=True))

    def means(self, expected: Mapping[str, PerResponse]) -> Means:
        trial, nobody = self.situations().stimulus, np.nan * self.observed
        return Means(trial, self.participant, nobody, expected, "Probability of people's pick")

    def draw(self, path: Path, fitted: PerResponse, title: str) -> None:
        draw_fit(path, self._picks, fitted, title)

    def _narrow(self, kept: Chosen) -> Codes:
        picks, rows = self._picks, self.rows[kept]
        PickedRounds.__init__(self, picks.rounds, picks.round[rows], picks.turn[rows])
        del self._picks
        return rows
