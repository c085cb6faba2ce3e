"""Response models for causal ratings.

Ratings are in unit scale, with 1 for the strongest link of the kind that was asked about. A
prediction's column `either` marks two-way questions, and `floor` is the scale's other end.
"""

from typing import Any, ClassVar

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from induce import response
from induce.model import Prediction
from induce.response import Answers, normal_log_prob, response_sd, with_noise
from induce.settings import document_settings, parameter

Mask = Bool[Array, " q"]
Scalar = Float[Array, ""]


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


RESPONSES: dict[str, type[Response]] = {"censored": Censored, "least_squares": LeastSquares}
