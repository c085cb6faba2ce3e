"""What a learner of rewards is given, in unit scale and padded to a fixed shape."""

import abc
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from induce import model
from induce.messages import InputError
from induce.model import Prediction

Options = Float[Array, "options d"]
Option = Int[Array, ""]
"""The number of a row of the options."""
Scalar = Float[Array, ""]


class Episode(eqx.Module):
    """One round. Its padding follows the real picks, and so changes nothing that is read."""

    options: Options
    picks: Int[Array, " n"]
    """In a round that is yet to be played, −1 stands for a free pick."""
    rewards: Float[Array, " n"]
    """In a round that is yet to be played, their noise."""
    environment: Float[Array, " options"] | None = None
    """Each option's mean reward, in a round that is yet to be played."""
    beliefs: Prediction | None = None
    """The learner's before each pick, if they are known already."""

    @property
    def design(self) -> None:
        """Rounds share no work, since each has its own picks."""
        return None


class Model(model.Model):
    """A learner of rewards. A subclass declares its parameters, and defines three methods.

    They pass on a state, which is any tuple of arrays whose shapes stay the same.

    Examples:
        >>> class LastReward(induce.choice.Model):
        ...     def start(self, options, picks):
        ...         return jnp.zeros(len(options))
        ...
        ...     def learn(self, state, option, reward):
        ...         return state.at[option].set(reward)
        ...
        ...     def beliefs(self, state):
        ...         return induce.Prediction(state, sd=0.0)
        >>> picks = pd.DataFrame({"x": [1, 2, 1], "y": [8, 0, 6]})
        >>> induce.choice.predict(picks, LastReward())["mean"].tolist()
        [0.0, 0.0, 8.0]
    """

    @abc.abstractmethod
    def start(self, options: Options, picks: int) -> Any:
        """The state before a round of up to this many picks."""

    @abc.abstractmethod
    def learn(self, state: Any, option: Option, reward: Scalar) -> Any:
        """The state after the option of this number has given a reward."""

    @abc.abstractmethod
    def beliefs(self, state: Any) -> Prediction:
        """The `mean` and `sd` of every option's reward."""

    def predict(self, cache: Any, episode: Episode, key: PRNGKeyArray) -> Prediction:
        """The beliefs before each pick, with a row for the pick and a column for each option."""

        def step(state: Any, pick: tuple[Option, Scalar]) -> tuple[Any, Prediction]:
            beliefs = of_every_option(self.beliefs(state), episode.options)
            return self.learn(state, *pick), beliefs

        first = self.start(episode.options, len(episode.picks))
        return jax.lax.scan(step, first, (episode.picks, episode.rewards))[1]

    def footprint(self, picks: int, options: int) -> int:
        """Roughly how many numbers one round holds at once, which sets the size of batches."""
        return 4 * picks * options


def of_every_option(beliefs: Prediction, options: Options) -> Prediction:
    """A learner's beliefs with a mean and an sd for each option, one status, and nothing else."""
    if not isinstance(beliefs, Prediction):
        raise InputError("A learner's beliefs must be given as induce.Prediction(mean, sd=sd).")
    mean, sd = (
        jnp.broadcast_to(jnp.asarray(each, float), len(options))
        for each in (beliefs.mean, 0 if beliefs.sd is None else beliefs.sd)
    )
    return Prediction(mean, jnp.max(jnp.asarray(beliefs.status, int)), sd=sd)
