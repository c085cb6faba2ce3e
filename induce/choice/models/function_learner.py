"""Lets any learner of functions learn rewards, with the options as its stimuli."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from induce.choice.episode import Model, Option, Options, Scalar
from induce.function import episode as function
from induce.messages import InputError
from induce.model import Capability, Prediction, require


class _History(NamedTuple):
    """The picks and rewards of a round, of which the first `seen` have happened."""

    options: Options
    picks: Int[Array, " n"]
    rewards: Float[Array, " n"]
    seen: Int[Array, ""]


class FunctionLearner(Model):
    """A learner of functions, which learns from the whole round again before each pick."""

    learner: function.Model
    key: PRNGKeyArray

    def start(self, options: Options, picks: int) -> _History:
        if options.shape[1] > 1:
            require(
                self.learner, Capability.SEVERAL_DIMENSIONS, "take options in several dimensions"
            )
        return _History(options, jnp.zeros(picks, int), jnp.zeros(picks), jnp.zeros((), int))

    def learn(self, state: _History, option: Option, reward: Scalar) -> _History:
        options, picks, rewards, seen = state
        return _History(options, picks.at[seen].set(option), rewards.at[seen].set(reward), seen + 1)

    def beliefs(self, state: _History) -> Prediction:
        options, picks, rewards, seen = state
        mask = jnp.arange(len(picks)) < seen
        repeats = jnp.zeros(len(options)).at[picks].add(mask)
        # The options are in ascending order, as a design's stimuli must be.
        tried = jnp.argsort(repeats == 0, stable=True)[: len(picks)]
        design = function.Design(options[tried], repeats[tried])
        shown = jnp.where(mask, jnp.cumsum(repeats > 0)[picks] - 1, 0)
        asked = options, jnp.full(len(options), seen)
        episode = function.Episode(design, shown, rewards, mask, *asked, final=True)
        found = self.learner.predict(self.learner.prepare(design), episode, self.key)
        if found.sd is None:
            name = type(self.learner).__name__
            raise InputError(f"A learner of rewards needs a mean and an sd, and {name} has no sd.")
        return found
