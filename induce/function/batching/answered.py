"""Questions that people have answered, divided into as few episodes as a model allows."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from jaxtyping import UInt64

from induce.estimation.observations import Observations, PerResponse, in_fine_steps
from induce.execution.episodes import Episodes, combinations
from induce.execution.layout import within_limits
from induce.function.batching.questions import Questions
from induce.function.episode import Model
from induce.io.table import Codes, Flags
from induce.model import hooks
from induce.response import Response

Rounding = Callable[[np.ndarray], np.ndarray]


class AnsweredQuestions(Observations):
    """Responses to the `asked` rows of some trials, whether real or simulated."""

    def __init__(self, questions: Questions, asked: Flags, observed: PerResponse) -> None:
        self._questions, self._asked, self.observed = questions, asked, observed
        self.columns = {"x": questions.x[asked]}
        episode = questions.episode[asked]
        self.episode = pd.factorize(episode)[0]
        self.identities = questions.identities[episode]
        self.participant = pd.factorize(self.identities[:, 0])[0]

    def episodes(self, model: Model, owner: Codes, apart: bool) -> tuple[Episodes, Codes]:
        if apart:
            questions, episodes = self._questions, self._questions.drawn(model, self._asked)
        else:
            questions = self._merged(model, owner)
            for most in (2048, 512, 128):
                episodes = questions.episodes(model, self._asked, most_queries=most)
                if within_limits(model, episodes).all():
                    break
        questions.check_memory(model, episodes)
        return episodes, episodes.slot

    def told(self, response: Response) -> dict[str, np.ndarray]:
        return self._questions.told(response, self._asked)

    def check_model(self, model: Model) -> None:
        self._questions.episodes(model, self._asked)

    def place(self, response: int) -> str:
        return self._questions.place(np.flatnonzero(self._asked)[response])

    def trainings(self) -> Codes:
        """A number that responses share if their episodes have the same training."""
        episode = self._questions.episode[self._asked]
        return combinations(self._histories(False, in_fine_steps)[episode])

    def _merged(self, model: Model, owner: Codes) -> Questions:
        """One episode stands for all that have its training and its parameters."""
        questions, count = self._questions, len(self._questions.identities)
        answering = questions.episode[self._asked]
        trials = np.bincount(questions.episode[questions.is_training], minlength=count)
        is_final = np.all(questions.seen[self._asked] == trials[answering])
        owners = np.full(count, -1)
        owners[answering] = owner
        is_orderless = is_final and hooks(model).ignores_order()
        kinds = combinations(self._histories(not is_orderless), owners)
        episode = np.unique(kinds, return_index=True)[1][kinds][questions.episode]
        is_training = questions.is_training & (episode == questions.episode)
        return questions._replace(episode=episode, is_training=is_training)

    def _histories(
        self, in_order: bool, rounded: Rounding = np.asarray
    ) -> UInt64[np.ndarray, " episodes"]:
        """A hash of each episode's training."""
        sums = np.zeros(len(self._questions.identities), np.uint64)
        np.add.at(
            sums,
            self._questions.episode[self._questions.is_training],
            self._tags(in_order, rounded),
        )
        return sums

    def _tags(self, in_order: bool, rounded: Rounding) -> UInt64[np.ndarray, " trials"]:
        """A hash of each training trial."""
        questions, training = self._questions, self._questions.is_training
        turn = questions.earlier_trials() * in_order
        values = pd.DataFrame(rounded(np.column_stack([questions.x, questions.y, turn])[training]))
        return pd.util.hash_array(pd.util.hash_pandas_object(values, index=False).to_numpy())
