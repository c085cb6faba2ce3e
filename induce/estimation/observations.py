"""People's responses, as a likelihood sees them in any field."""

import abc
from collections.abc import Collection
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from induce.execution.devices import Context
from induce.execution.episodes import Episodes
from induce.io.covariates import Identities
from induce.io.table import Codes
from induce.settings import at_typical

PerResponse = Float[np.ndarray, " n"]
Chosen = Bool[np.ndarray, " n"]


def in_fine_steps(values: Float[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
    """The values in steps of 0.0001, so that a number equals itself as saved with fewer digits.

    The steps' edges avoid round numbers, which rounding would scatter to either side.
    """
    return np.floor(values * 1e4 + np.pi / 8)


def on_ends(responses: PerResponse, lowest: float = 0) -> PerResponse:
    """Responses in unit scale, with those that miss an end by rounding alone put on it.

    A likelihood jumps there: a rating is censored, and a lapse becomes unlikely.
    """
    is_lowest, is_highest = (np.abs(responses - end) < 1e-6 for end in (lowest, 1))
    return np.select([is_lowest, is_highest], [lowest, 1], responses)


class Observations(abc.ABC):
    """Real or simulated responses in unit scale, and what a model needs to predict them."""

    observed: PerResponse
    columns: dict[str, np.ndarray]
    """What a response model is told of each response."""
    participant: Int[np.ndarray, " n"]
    episode: Int[np.ndarray, " n"]
    """Participants and episodes are numbered from 0, with no gaps."""
    identities: Identities
    """Their numbers in the table."""

    @abc.abstractmethod
    def episodes(self, model: Any, owner: Codes, apart: bool) -> tuple[Episodes, Codes]:
        """What the model is to answer, and the place of each response among those answers.

        Responses with one `owner` have the same parameters, and may share an answer unless they
        are kept `apart`.
        """

    def told(self, response: Any) -> dict[str, np.ndarray]:
        """The `columns`, and any that only this response model needs."""
        return self.columns

    def answering(
        self, respondent: Any, varied: Collection[str], owner: Codes, context: Context
    ) -> tuple[Any, Episodes, Codes]:
        """The model that is to be run, with some parameters varied; and then its `episodes`."""
        model, response = respondent
        return model, *self.episodes(at_typical(model, varied), owner, response.draws)

    @abc.abstractmethod
    def place(self, response: int) -> str:
        """Where a response comes from, for a message."""

    def check_model(self, model: Any) -> None:
        """Refuse a model that cannot take these data, before another has been fitted to them."""
        return None
