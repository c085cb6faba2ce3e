"""From a learner's prediction to what a person answers."""

import abc
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax.scipy.stats import norm
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from induce.model import Prediction
from induce.settings import Settable, parameter

Answers = Float[Array, " q"]


class Response(Settable):
    """A response model. It works in unit scale, on the answers of one episode."""

    joint: ClassVar[bool] = False
    """Whether an episode's responses are one observation. Otherwise each is."""
    draws: ClassVar[bool] = False
    """Whether it needs the prediction's own `sample` and `log_prob`."""
    picks: ClassVar[bool] = False
    """Whether it picks among options. It then runs beside the learner, and each answer that it is
    given is already the log probability of a pick."""
    needs_nearest: ClassVar[bool] = False
    """Whether it reads the columns `nearest_distance`, `nearest_feedback` and `feedback_sd`."""
    is_smooth: ClassVar[bool] = True
    """Whether the likelihood has a gradient in the learner's answers."""
    spreads: ClassVar[tuple[str, ...]] = ()
    """Parameters of the noise alone, which the search for starting points leaves alone."""

    @abc.abstractmethod
    def log_prob(
        self, prediction: Prediction, responses: Answers, mask: Bool[Array, " q"]
    ) -> Float[Array, ""]:
        """The log density of the unmasked responses."""

    @abc.abstractmethod
    def sample(self, prediction: Prediction, key: PRNGKeyArray) -> Answers:
        """One person's responses."""

    def expected(self, prediction: Prediction) -> Answers:
        return jnp.asarray(prediction.mean)

    def free_by_default(self) -> list[str]:
        """The parameters that a fit frees without being asked."""
        return [name for name, each in self.parameters.items() if each.fitted]


def response_sd() -> Any:
    return parameter(0.1, 1e-3, 10, "The sd of a response's error", typical=(0.03, 0.2))


def normal_log_prob(errors: Answers, sd: float, mask: Bool[Array, " q"]) -> Float[Array, ""]:
    return jnp.sum(jnp.where(mask, norm.logpdf(errors, 0, sd), 0))


def clipped_log_probs(responses: Answers, centre: Any, sd: float, floor: Any) -> Answers:
    """Each one's log density under a normal that is clipped to floor…1; on an end, its log mass."""
    errors = (jnp.clip(responses, floor, 1) - centre) / sd
    at_end = norm.logcdf(jnp.where(responses >= 1, -errors, errors))
    is_inside = (responses > floor) & (responses < 1)
    return jnp.where(is_inside, norm.logpdf(errors) - jnp.log(sd), at_end)


def clipped_mean(centre: Any, sd: float, floor: Any) -> Answers:
    """The mean of a normal that is clipped to floor…1."""

    def excess(end: Any) -> Answers:
        z = (centre - end) / sd
        return sd * (z * norm.cdf(z) + norm.pdf(z))

    return floor + excess(floor) - excess(1)


def with_noise(values: Any, sd: Any, key: PRNGKeyArray) -> Answers:
    return values + sd * jax.random.normal(key, jnp.shape(values))
