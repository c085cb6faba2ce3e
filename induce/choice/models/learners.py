"""The built-in learners of rewards."""

from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from induce.choice.episode import Model, Option, Options, Scalar
from induce.function.models import gp
from induce.model import Capability, Prediction
from induce.settings import parameter, settings_of
from jaxgp.arithmetic.elementary import exp

PerOption = Float[Array, " options"]
_SOURCE = "Wu, Schulz, Speekenbrink, Nelson & Meder (2018)"
_LEAST_VARIANCE = 1e-14
"""Rounding must not take a variance to zero, where its root has no gradient."""


def _prior_mean() -> Any:
    about = "The reward that is expected before any is seen"
    return parameter(0, -10, 10, about, typical=(-0.2, 0.8), fitted=False)


class _Posterior(NamedTuple):
    """A GP's beliefs about every option, after the first `seen` picks."""

    options: Options
    mean: PerOption
    variance: PerOption
    explained: Float[Array, "picks options"]
    """L⁻¹ K(picks, options), where L is the Cholesky factor of the picks so far."""
    seen: Int[Array, ""]


class RBF(Model):
    """One Gaussian process, so that a reward tells of the options near it.

    Its kernel is amplitude² exp(−d² / length²), at a distance d.

    Examples:
        >>> picks = pd.DataFrame({"x": [0, 1], "y": [1, 0]})
        >>> induce.choice.predict(picks, induce.choice.RBF(length=1))["mean"].round(2).tolist()
        [0.0, 0.37]
    """

    capabilities: ClassVar = Capability.GRADIENT
    source: ClassVar = _SOURCE

    length: float = parameter(0.3, 0.005, 250, "How far a reward generalises", typical=(0.1, 2.5))
    amplitude: float = parameter(
        1, 0.01, 100, "The sd of a reward before any is seen", typical=(0.2, 2), fitted=False
    )
    noise: float = parameter(
        0.01, 1e-4, 100, "The sd of a reward's noise", typical=(0.01, 0.3), fitted=False
    )
    prior_mean: float = _prior_mean()

    def start(self, options: Options, picks: int) -> _Posterior:
        ones, nothing = jnp.ones(len(options)), jnp.zeros((picks, len(options)))
        prior = self.prior_mean * ones, self.amplitude**2 * ones
        return _Posterior(options, *prior, nothing, jnp.zeros((), int))

    def learn(self, state: _Posterior, option: Option, reward: Scalar) -> _Posterior:
        # Each pick adds one row to the factor, so the whole round costs one decomposition.
        options, mean, variance, explained, seen = state
        squares = sum((axis - axis[option]) ** 2 for axis in options.T)
        kernel = self.amplitude**2 * exp(-squares / jnp.square(self.length))
        surprise_sd = jnp.sqrt(variance[option] + self.noise**2)
        row = (kernel - explained[:, option] @ explained) / surprise_sd
        mean += row * (reward - mean[option]) / surprise_sd
        variance = jnp.maximum(variance - row**2, _LEAST_VARIANCE)
        return _Posterior(options, mean, variance, explained.at[seen].set(row), seen + 1)

    def beliefs(self, state: _Posterior) -> Prediction:
        return Prediction(state.mean, sd=jnp.sqrt(state.variance))


class MeanTracker(Model):
    """Each option apart: a normal prior on its mean reward, and normal noise.

    Examples:
        >>> picks = pd.DataFrame({"x": [0, 1, 0], "y": [1, 0, 1]})
        >>> model = induce.choice.MeanTracker(noise=1)
        >>> induce.choice.predict(picks, model)["mean"].round(2).tolist()
        [0.0, 0.0, 0.83]
    """

    capabilities: ClassVar = Capability.GRADIENT
    source: ClassVar = _SOURCE

    noise: float = parameter(1, 0.005, 150, "The sd of a reward's noise", typical=(0.1, 5))
    prior_variance: float = parameter(
        5, 1e-3, 1000, "A reward's variance before any is seen", typical=(0.5, 10), fitted=False
    )
    prior_mean: float = _prior_mean()

    def start(self, options: Options, picks: int) -> tuple[PerOption, PerOption]:
        ones = jnp.ones(len(options))
        return self.prior_mean * ones, jnp.sqrt(self.prior_variance) * ones

    def learn(
        self, state: tuple[PerOption, PerOption], option: Option, reward: Scalar
    ) -> tuple[PerOption, PerOption]:
        (mean, sd), is_picked = state, jnp.arange(len(state[0])) == option
        gain = sd[option] ** 2 / (sd[option] ** 2 + self.noise**2)
        learned = mean[option] + gain * (reward - mean[option]), self.noise * jnp.sqrt(gain)
        return jnp.where(is_picked, learned[0], mean), jnp.where(is_picked, learned[1], sd)

    def beliefs(self, state: tuple[PerOption, PerOption]) -> Prediction:
        return Prediction(state[0], sd=state[1])


class GP(gp.GP):
    """The mixture of lines, parabolas and smooth functions, as in function learning.

    It infers its own length and noise, so a fit frees none of its parameters unless they are named.

    Args:
        learner: A `jaxgp.Learner`, in place of the paper's.

    Examples:
        >>> picks = pd.DataFrame({"x": [0, 1, 2, 3], "y": [0, 2, 4, 6]})
        >>> model = induce.choice.GP(mixture="L")
        >>> induce.choice.predict(picks, model)["mean"].round().iloc[-1].item()
        6.0
    """

    def free_by_default(self) -> list[str]:
        return [name for name in super().free_by_default() if name not in settings_of(gp.GP)]


class NoLearning(Model):
    """A baseline: every option seems alike, whatever the rewards.

    Examples:
        >>> picks = pd.DataFrame({"x": [0, 1], "y": [1, 0]})
        >>> induce.choice.predict(picks, induce.choice.NoLearning())["p_choice"].tolist()
        [0.5, 0.5]
    """

    def start(self, options: Options, picks: int) -> None:
        return None

    def learn(self, state: None, option: Option, reward: Scalar) -> None:
        return None

    def beliefs(self, state: None) -> Prediction:
        return Prediction(0.0, sd=0.0)

    def idle_settings(self) -> dict[str, str]:
        return dict.fromkeys(("bonus", "temperature"), "where all options seem alike")
