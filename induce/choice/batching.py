"""Rounds of picks, as episodes for a chooser to answer."""

import dataclasses
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, Int, PRNGKeyArray

from induce.choice.episode import Episode
from induce.choice.models.chooser import Chooser
from induce.execution.batch import Inputs
from induce.execution.devices import Context
from induce.execution.episodes import Episodes, Indices, Shape, Tags, starts_of, tagged
from induce.execution.predictions import predictions
from induce.io.covariates import Identities
from induce.model import Prediction


@dataclasses.dataclass
class Rounds(Episodes):
    """The arrays of `Episode`, with a row for each round. Every pick is a query, given ones too."""

    options: Float[np.ndarray, "options d"]
    picks: Int[np.ndarray, "rounds n"]
    rewards: Float[np.ndarray, "rounds n"]
    queries: Indices
    identities: Identities
    environments: Float[np.ndarray, "rounds options"] | None = None
    beliefs: Prediction | None = None
    """Those before every pick, one round after another."""

    def __post_init__(self) -> None:
        self.kinds, self.sizes = np.zeros_like(self.queries), self.queries[:, None]
        self.parts = {"round": tagged(np.arange(len(self.queries)))}
        self.first_slot = starts_of(self.queries)

    def take(self, which: Indices) -> "Rounds":
        """Some rounds that have been played."""
        arrays = self.picks, self.rewards, self.queries, self.identities
        return Rounds(self.options, *(each[which] for each in arrays))

    def believed(self, chooser: Chooser, context: Context) -> "Rounds":
        """The rounds with the learner's beliefs, for a policy to be tried on again and again."""
        beliefs = predictions(chooser, self, context, question=_beliefs)
        return dataclasses.replace(self, beliefs=beliefs)

    def contents(self, model: Chooser) -> Tags:
        return self.parts["round"]

    def footprint(self, model: Chooser, shape: Shape) -> int:
        return model.footprint(shape[1], len(self.options))

    def slots(self, shape: Shape) -> int:
        # Rounds are usually of one length, and the work grows with its square.
        return min(shape[1], self.picks.shape[1])

    def padded(self, which: Indices, shape: Shape, shared: tuple[str, ...]) -> Episode:
        turn = np.minimum(np.arange(self.slots(shape)), self.queries[which, None] - 1)
        slots = self.first_slot[which, None] + turn
        arrays: list[Any] = [
            np.broadcast_to(self.options, (len(which), *self.options.shape)),
            self.picks[which[:, None], turn],
            self.rewards[which[:, None], turn],
            None if self.environments is None else self.environments[which],
            jax.tree.map(lambda each: each[slots], self.beliefs),
        ]
        return Episode(*arrays)


def _beliefs(chooser: Any, cache: None, inputs: Inputs, key: PRNGKeyArray) -> Prediction:
    return chooser.beliefs(inputs.episode, key)
