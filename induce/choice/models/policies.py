"""Policies: the response models that turn a learner's beliefs into a pick."""

import abc
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from induce import response
from induce.choice.episode import Option, Options, Scalar
from induce.model import Prediction
from induce.response import Answers
from induce.settings import parameter
from jaxgp.arithmetic.elementary import exp, log

PerOption = Float[Array, " options"]
_TIE = 1e-12


def _temperature() -> Any:
    # The bounds are those of Schulz et al. (2019). Below them a fit turns the policy into a step,
    # and one reward past the largest that it has met then costs it a whole round.
    return parameter(
        0.1, 0.0067, 150, "How randomly the picks follow the values", typical=(0.02, 0.5)
    )


class Response(response.Response):
    """A policy. A subclass gives the `values` of the options, and P(pick) ∝ exp(value + habit).

    The habit is `repeat` for the last pick itself, and −`locality` × log(1 + d) at a distance d
    from it. A share `lapse` of the picks are uniform. A fit frees these three only if asked.

    Examples:
        >>> class Curious(induce.choice.Response):
        ...     def values(self, beliefs):
        ...         return beliefs.sd
        >>> picks = pd.DataFrame({"x": [0, 1], "y": [1, 0]})
        >>> induce.choice.predict(picks, response=Curious())["p_choice"].round(2).tolist()
        [0.5, 0.73]
    """

    picks: ClassVar = True

    lapse: float = parameter(
        0, 0, 1, "The share of picks that are uniform", typical=(0.01, 0.3), fitted=False
    )
    repeat: float | None = parameter(
        None, -30, 30, "What is added to the log odds of the last pick", typical=(-2, 1)
    )
    locality: float | None = parameter(
        None, -30, 100, "The preference for options near the last pick", typical=(0, 5)
    )

    @abc.abstractmethod
    def values(self, beliefs: Prediction) -> PerOption:
        """Each option's log odds but for a constant, from its `mean` and its `sd`."""

    def log_shares(self, beliefs: Prediction, habit: PerOption) -> PerOption:
        """The log probability of each option, on a pick that is no lapse."""
        return _log_softmax(self.values(beliefs) + habit)

    def log_probability(
        self, beliefs: Prediction, options: Options, last: Option, picked: Any = slice(None)
    ) -> Float[Array, "..."]:
        """The log probability of every option, or of the `picked` one. `last` is −1 at first."""
        habit = jnp.zeros(len(options))
        if self.repeat is not None:
            habit += self.repeat * (jnp.arange(len(options)) == last)
        if self.locality is not None:
            distance = jnp.sqrt(sum((axis - axis[last]) ** 2 for axis in options.T))
            habit -= self.locality * (last >= 0) * log(1 + distance)
        deliberate = self.log_shares(beliefs, habit)[picked] + jnp.log1p(-self.lapse)
        return jnp.logaddexp(deliberate, jnp.log(self.lapse / len(options)))

    # The verbs call these with what a `Chooser` has answered.

    def log_prob(
        self, prediction: Prediction, responses: Answers, mask: Bool[Array, " q"]
    ) -> Scalar:
        return jnp.sum(jnp.asarray(prediction.mean), where=mask)

    def sample(self, prediction: Prediction, key: PRNGKeyArray) -> Answers:
        return prediction.columns["draw"]

    def expected(self, prediction: Prediction) -> Answers:
        return jnp.exp(prediction.mean)


class UCB(Response):
    """The upper confidence bound: P(pick) ∝ exp((mean + bonus × sd) / temperature).

    Examples:
        >>> policy = induce.choice.UCB(bonus=2, temperature=0.5)
        >>> policy.values(induce.Prediction(1.0, sd=0.25))
        3.0
    """

    bonus: float = parameter(0.5, 0, 150, "The worth of an option's uncertainty", typical=(0.1, 1))
    temperature: float = _temperature()

    def values(self, beliefs: Prediction) -> Any:
        return (beliefs.mean + self.bonus * beliefs.sd) / self.temperature  # type: ignore[operator]


class Greedy(Response):
    """No worth in uncertainty: P(pick) ∝ exp(mean / temperature).

    Examples:
        >>> induce.choice.Greedy(temperature=0.5).values(induce.Prediction(1.0, sd=0.25))
        2.0
    """

    temperature: float = _temperature()

    def values(self, beliefs: Prediction) -> Any:
        return beliefs.mean / self.temperature


class EpsilonGreedy(Response):
    """The option with the best mean, but for a share `epsilon` of picks that follow habit alone.

    Which option is best changes in jumps, so the learner's parameters cannot be fitted beside it.

    Examples:
        >>> picks = pd.DataFrame({"x": [0, 0, 1], "y": [1, 1, 0]})
        >>> policy = induce.choice.EpsilonGreedy(epsilon=0.2)
        >>> induce.choice.predict(picks, response=policy)["p_choice"].round(2).tolist()
        [0.5, 0.9, 0.1]
    """

    is_smooth: ClassVar = False

    epsilon: float = parameter(
        0.1, 1e-6, 1, "The share of picks that ignore the beliefs", typical=(0.05, 0.8)
    )

    def values(self, beliefs: Prediction) -> PerOption:
        return jnp.asarray(beliefs.mean)

    def log_shares(self, beliefs: Prediction, habit: PerOption) -> PerOption:
        values = self.values(beliefs)
        is_best = values >= jnp.max(values) - _TIE
        by_habit = self.epsilon * jax.nn.softmax(habit)
        return jnp.log((1 - self.epsilon) * is_best / jnp.sum(is_best) + by_habit)


def _log_softmax(values: PerOption) -> PerOption:
    """JAX's `log_softmax`, with the faster `exp`."""
    values -= jax.lax.stop_gradient(jnp.max(values))
    return values - jnp.log(jnp.sum(exp(values)))
