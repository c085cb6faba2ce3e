"""Response models for causal ratings.

Ratings are in unit scale, with 1 for the strongest link of the kind that was asked about. A
prediction's column `either` marks two-way questions, `floor` is the scale's other end, and `step`
is the size of one rating point.
"""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax.scipy.stats import norm
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from induce import response
from induce.model import Prediction
from induce.response import Answers, normal_log_prob, response_sd, with_noise
from induce.settings import document_settings, parameter

Mask = Bool[Array, " q"]
Scalar = Float[Array, ""]
MOST_LIKERT_POINTS = 21


def _intercept(question: str) -> Any:
    return parameter(0, -10, 10, f"α of the map, for {question}", typical=(-0.2, 0.4))


def _slope(question: str) -> Any:
    return parameter(1, 1e-4, 1000, f"β of the map, for {question}", typical=(0.1, 1))


class Response(response.Response):
    """How a judgement v becomes a rating: through α + β sign(v) |v|^γ, and then some noise.

    A subclass gives `log_prob` and `sample`, and has the parameters of this map beside its own.

    Examples:
        >>> class Exact(induce.causal.Response):
        ...     def log_prob(self, prediction, responses, mask):
        ...         return jnp.sum(jnp.log(responses == self.expected(prediction)), where=mask)
        ...
        ...     def sample(self, prediction, key):
        ...         return self.expected(prediction)
        >>> table = pd.DataFrame({"a": [6], "b": [2], "c": [2], "d": [6]})
        >>> induce.causal.simulate(table, "delta_p", response=Exact())["rating"].item()
        50.0
    """

    spreads: ClassVar = ("response_sd",)

    intercept: float = _intercept("one-way questions")
    slope: float = _slope("one-way questions")
    either_intercept: float = _intercept("two-way questions")
    either_slope: float = _slope("two-way questions")
    gamma: float = parameter(1, 0.1, 10, "γ in α + β sign(v) |v|^γ", typical=(0.4, 1.5))
    response_sd: float = response_sd()

    def expected(self, prediction: Prediction) -> Answers:
        """The mapped judgement, clipped to the scale."""
        return jnp.clip(self.mapped(prediction), prediction.columns["floor"], 1)

    def mapped(self, prediction: Prediction) -> Answers:
        """α + β sign(v) |v|^γ, for each judgement v in `prediction.mean`."""
        value, either = jnp.asarray(prediction.mean), prediction.columns["either"]
        # Rounding error around zero would be magnified by a small γ.
        is_zero = jnp.abs(value) < 1e-9
        power = jnp.where(is_zero, 0, jnp.where(is_zero, 1, jnp.abs(value)) ** self.gamma)
        slope = jnp.where(either, self.either_slope, self.slope)
        intercept = jnp.where(either, self.either_intercept, self.intercept)
        return intercept + slope * jnp.sign(value) * power


document_settings([Response])


class LeastSquares(Response):
    """The mapped judgement, clipped to the scale, plus normal errors. It suits mean ratings."""

    def log_prob(self, prediction: Prediction, responses: Answers, mask: Mask) -> Scalar:
        return normal_log_prob(responses - self.expected(prediction), self.response_sd, mask)

    def sample(self, prediction: Prediction, key: PRNGKeyArray) -> Answers:
        return with_noise(self.expected(prediction), self.response_sd, key)


class Censored(Response):
    """The mapped judgement plus a normal error, then clipped: ratings pile up at the ends."""

    def log_prob(self, prediction: Prediction, responses: Answers, mask: Mask) -> Scalar:
        floor, sd = prediction.columns["floor"], self.response_sd
        terms = response.clipped_log_probs(responses, self.mapped(prediction), sd, floor)
        return jnp.sum(jnp.where(mask, terms, 0))

    def sample(self, prediction: Prediction, key: PRNGKeyArray) -> Answers:
        unclipped = with_noise(self.mapped(prediction), self.response_sd, key)
        return jnp.clip(unclipped, prediction.columns["floor"], 1)

    def expected(self, prediction: Prediction) -> Answers:
        return response.clipped_mean(
            self.mapped(prediction), self.response_sd, prediction.columns["floor"]
        )


class Likert(Response):
    """The mapped judgement plus a normal error, then rounded to the nearest point of the scale."""

    def log_prob(self, prediction: Prediction, responses: Answers, mask: Mask) -> Scalar:
        floor, step, sd = prediction.columns["floor"], prediction.columns["step"], self.response_sd
        point = self._nearest_point(prediction, responses)
        error, half = (point - self.mapped(prediction)) / sd, step / 2 / sd
        # Only the lower tail keeps its digits, so the step is mirrored into that.
        near, far = norm.logcdf(half - jnp.abs(error)), norm.logcdf(-half - jnp.abs(error))
        terms = near + jnp.log(-jnp.expm1(far - near))
        # Each end also takes all that lies beyond it.
        terms = jnp.where(point < floor + step / 2, norm.logcdf(half + error), terms)
        terms = jnp.where(point > 1 - step / 2, norm.logcdf(half - error), terms)
        return jnp.sum(jnp.where(mask, terms, 0))

    def sample(self, prediction: Prediction, key: PRNGKeyArray) -> Answers:
        aim = with_noise(self.mapped(prediction), self.response_sd, key)
        return self._nearest_point(prediction, aim)

    def expected(self, prediction: Prediction) -> Answers:
        floor, step = prediction.columns["floor"], prediction.columns["step"]

        def chance_of_passing(point: Scalar) -> Answers:
            boundary = floor + step * (point + 0.5)
            return (boundary < 1) * norm.cdf(self.mapped(prediction), boundary, self.response_sd)

        # A rating rises by one step for each boundary between points that it passes.
        chances = jax.vmap(chance_of_passing)(jnp.arange(MOST_LIKERT_POINTS - 1.0))
        return floor + step * jnp.sum(chances, axis=0)

    def _nearest_point(self, prediction: Prediction, values: Answers) -> Answers:
        step = prediction.columns["step"]
        return jnp.round(jnp.clip(values, prediction.columns["floor"], 1) / step) * step


RESPONSES: dict[str, type[Response]] = {
    "censored": Censored,
    "likert": Likert,
    "least_squares": LeastSquares,
}
