"""Response models for function learning. A prediction's column `x` holds the stimuli."""

import abc
import functools
import math
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.scipy.special import gammaln
from jax.scipy.stats import norm
from jaxtyping import Array, Bool, PRNGKeyArray

from induce import response
from induce.datasets.learned import learned
from induce.model import Prediction
from induce.response import Answers, normal_log_prob, response_sd, with_noise
from induce.settings import parameter
from jaxgp.arithmetic.matern import MaternErrors
from jaxgp.arrays import safe_log
from jaxgp.kernels import Scalar

Mask = Bool[Array, " q"]
_OFF_DISPLAY, _NEAR = 0.005, 0.05
_OVERSHOOT = 0.05
"""How far past each end a lapse may aim, so that one stray response on an end is no disaster."""
_LEAST_VARIATION = 0.02
"""People fan out a little even from feedback that never varied."""
_MOST_REACH = 0.12
"""The fanning stops here, where people are about as far apart as guesses over the display."""


def _jitter() -> Any:
    return parameter(0.02, 1e-3, 10, "The size of a response's own error", typical=(0.005, 0.05))


class Response(response.Response):
    """How a learner's mean becomes a response. A subclass gives `log_prob` and `sample`.

    Examples:
        >>> class Logistic(induce.function.Response):
        ...     def log_prob(self, prediction, responses, mask):
        ...         each = jax.scipy.stats.logistic.logpdf(responses, prediction.mean, 0.1)
        ...         return jnp.sum(each, where=mask)
        ...
        ...     def sample(self, prediction, key):
        ...         return prediction.mean + 0.1 * jax.random.logistic(key, prediction.mean.shape)
        >>> len(induce.function.simulate("delosh1997:linear:8", "last_y", response=Logistic()))
        245
    """


class LeastSquares(Response):
    """The learner's mean, plus independent normal errors."""

    spreads: ClassVar = ("response_sd",)

    response_sd: float = response_sd()

    def log_prob(self, prediction: Prediction, responses: Answers, mask: Mask) -> Scalar:
        return normal_log_prob(responses - prediction.mean, self.response_sd, mask)

    def sample(self, prediction: Prediction, key: PRNGKeyArray) -> Answers:
        return with_noise(prediction.mean, self.response_sd, key)


class Independent(Response):
    """The learner's mean plus independent normal errors, or a lapse anywhere on the display.

    A response that is off the display by d has a lapse's density times 0.005 / (1 + d)², so that a
    wild one counts as a lapse and does not inflate the sd.
    """

    spreads: ClassVar = ("response_sd", "lapse")

    response_sd: float = response_sd()
    lapse: float = parameter(0.02, 0, 0.99, "The probability of a lapse", typical=(0.01, 0.15))

    def log_prob(self, prediction: Prediction, responses: Answers, mask: Mask) -> Scalar:
        meant = jnp.log1p(-self.lapse) + norm.logpdf(responses, prediction.mean, self.response_sd)
        beyond = jnp.maximum(-responses, responses - 1)
        off_display = math.log(_OFF_DISPLAY) - 2 * jnp.log1p(jnp.abs(beyond))
        slipped = safe_log(jnp.asarray(self.lapse)) + jnp.where(beyond > 0, off_display, 0)
        return jnp.sum(jnp.where(mask, jnp.logaddexp(meant, slipped), 0))

    def sample(self, prediction: Prediction, key: PRNGKeyArray) -> Answers:
        return self._aims(prediction, key, overshoot=0)

    def expected(self, prediction: Prediction) -> Answers:
        return (1 - self.lapse) * jnp.asarray(prediction.mean) + self.lapse / 2

    def _aims(self, prediction: Prediction, key: PRNGKeyArray, overshoot: float) -> Answers:
        """Noisy answers, and lapses that reach this far past each end of the display."""
        meant_key, lapse_key, place_key = jax.random.split(key, 3)
        meant = with_noise(prediction.mean, self.response_sd, meant_key)
        has_lapsed = jax.random.uniform(lapse_key, meant.shape) < self.lapse
        anywhere = jax.random.uniform(place_key, meant.shape, float, -overshoot, 1 + overshoot)
        return jnp.where(has_lapsed, anywhere, meant)


class Censored(Independent):
    """As `independent`, and then clipped to the display: responses pile up at its ends."""

    def log_prob(self, prediction: Prediction, responses: Answers, mask: Mask) -> Scalar:
        meant = response.clipped_log_probs(responses, prediction.mean, self.response_sd, 0)
        is_inside = (responses > 0) & (responses < 1)
        slipped = self.lapse * jnp.where(is_inside, 1, _OVERSHOOT) / (1 + 2 * _OVERSHOOT)
        terms = jnp.logaddexp(jnp.log1p(-self.lapse) + meant, safe_log(slipped))
        return jnp.sum(jnp.where(mask, terms, 0))

    def sample(self, prediction: Prediction, key: PRNGKeyArray) -> Answers:
        return jnp.clip(self._aims(prediction, key, _OVERSHOOT), 0, 1)

    def expected(self, prediction: Prediction) -> Answers:
        meant = response.clipped_mean(prediction.mean, self.response_sd, 0)
        return (1 - self.lapse) * meant + self.lapse / 2


class Draw(Response):
    """One draw from the learner's own distribution, plus jitter."""

    joint: ClassVar = True
    draws: ClassVar = True
    spreads: ClassVar = ("jitter",)

    jitter: float = _jitter()

    def log_prob(self, prediction: Prediction, responses: Answers, mask: Mask) -> Scalar:
        return prediction.log_prob(responses, self.jitter, mask)

    def sample(self, prediction: Prediction, key: PRNGKeyArray) -> Answers:
        return with_noise(prediction.columns["draw"], self.jitter, key)


class _StudentProcess(Response):
    """The learner's mean, plus a residual that is multivariate t along an episode."""

    joint: ClassVar = True

    degrees_of_freedom: eqx.AbstractVar[float]

    def log_prob(self, prediction: Prediction, responses: Answers, mask: Mask) -> Scalar:
        count, nu = jnp.sum(mask), self.degrees_of_freedom
        misfit, log_size = self._misfit_and_log_size(prediction, responses - prediction.mean, mask)
        constant = gammaln((nu + count) / 2) - gammaln(nu / 2) - count / 2 * jnp.log(nu * jnp.pi)
        return constant - log_size / 2 - (nu + count) / 2 * jnp.log1p(misfit / nu)

    def sample(self, prediction: Prediction, key: PRNGKeyArray) -> Answers:
        (errors_key, size_key), nu = jax.random.split(key), self.degrees_of_freedom
        scale = self._errors(prediction).covariance()
        scale += sum(jnp.outer(shape, shape) for shape in self._shapes(prediction))
        factor = jnp.linalg.cholesky(scale, symmetrize_input=False)
        residual = factor @ jax.random.normal(errors_key, (len(factor),))
        return residual * jnp.sqrt(nu / jax.random.chisquare(size_key, nu)) + prediction.mean

    @abc.abstractmethod
    def _errors(self, prediction: Prediction) -> MaternErrors:
        """The smooth part of the residual, and each response's own error."""

    def _shapes(self, prediction: Prediction) -> list[Answers]:
        """Further parts of the residual, each with a fixed shape and a random size."""
        return []

    def _misfit_and_log_size(
        self, prediction: Prediction, residual: Answers, mask: Mask
    ) -> tuple[Scalar, Scalar]:
        """rᵀ S⁻¹ r and log |S|, for the residual's scale matrix S."""
        vectors = jnp.stack([*self._shapes(prediction), residual])
        vectors, log_size = self._errors(prediction).whitened(vectors, mask)
        while len(vectors) > 1:
            # A shape u turns the white errors' covariance into I + uuᵀ. Whiten them again.
            shape, vectors = vectors[0], vectors[1:]
            stretch = jnp.sqrt(1 + jnp.sum(shape**2))
            vectors -= jnp.outer(vectors @ shape, shape) / (stretch * (1 + stretch))
            log_size += 2 * jnp.log(stretch)
        return jnp.sum(vectors**2), log_size


class Smooth(_StudentProcess):
    """The learner's mean, plus a smooth, heavy-tailed residual: a Matérn-3/2 Student process."""

    spreads: ClassVar = ("residual_sd", "residual_length", "jitter", "degrees_of_freedom")

    residual_sd: float = parameter(0.1, 1e-3, 10, "The residual's scale", typical=(0.03, 0.3))
    residual_length: float = parameter(
        0.3, 0.005, 20, "How far along x the residual persists", typical=(0.1, 1)
    )
    jitter: float = _jitter()
    degrees_of_freedom: float = parameter(4, 1, 1000, "Fewer give heavier tails", typical=(2.5, 20))

    def _errors(self, prediction: Prediction) -> MaternErrors:
        x = prediction.columns["x"]
        return MaternErrors(x, self.residual_length, self.residual_sd, self.jitter**2)


_learned = functools.partial(learned, "gp_people", fitted=True)


class Fanning(_StudentProcess):
    """Smooth residuals that fan out with the distance from what people were taught.

    They fan out faster where the feedback varied more. People also differ in how far they follow
    the learner's mean away from the nearest feedback.
    """

    needs_nearest: ClassVar = True
    spreads: ClassVar = (
        *("spread_near", "spread_fanning", "jitter_near", "jitter_fanning", "spread_length"),
        *("trend_spread", "level_spread", "degrees_of_freedom"),
    )

    spread_near: float = _learned(
        "spread_near", 1e-3, 10, "The residual's scale at a trained stimulus"
    )
    spread_fanning: float = _learned(
        "spread_fanning", 0, 1e4, "How the residual grows with distance"
    )
    jitter_near: float = _learned("jitter_near", 1e-5, 10, "The scale of a response's own error")
    jitter_fanning: float = _learned(
        "jitter_fanning", 0, 1000, "How that error grows with distance", fitted=False
    )
    spread_length: float = _learned(
        "spread_length", 0.005, 20, "How far along x the residual persists"
    )
    trend_spread: float = _learned(
        "trend_spread", 0, 10, "The scale of the share of a trend that a person adds"
    )
    level_spread: float | None = parameter(
        None, 0, 10, "The scale of a shift in all of an episode's answers", typical=(0.02, 0.3)
    )
    degrees_of_freedom: float = parameter(
        8, 1, 1000, "Fewer give heavier tails", typical=(2.5, 20), fitted=False
    )

    def _errors(self, prediction: Prediction) -> MaternErrors:
        distance = prediction.columns["nearest_distance"]
        variation = prediction.columns["feedback_sd"] + _LEAST_VARIATION
        reach = jnp.minimum(variation * distance, _MOST_REACH)
        spread = self.spread_near * jnp.hypot(1, self.spread_fanning * reach)
        own = self.jitter_near**2 * (1 + (self.jitter_fanning * distance) ** 2)
        return MaternErrors(prediction.columns["x"], self.spread_length, spread, own)

    def _shapes(self, prediction: Prediction) -> list[Answers]:
        distance = prediction.columns["nearest_distance"]
        # Among the training stimuli the nearest feedback jumps, and says nothing of a trend.
        is_beyond = distance**2 / (distance**2 + _NEAR**2)
        departure = prediction.mean - prediction.columns["nearest_feedback"]
        trend = self.trend_spread * is_beyond * departure
        if self.level_spread is None:
            return [trend]
        return [trend, self.level_spread * jnp.ones_like(trend)]


RESPONSES: dict[str, type[Response]] = {
    "independent": Independent,
    "least_squares": LeastSquares,
    "censored": Censored,
    "draw": Draw,
    "smooth": Smooth,
    "fanning": Fanning,
}
