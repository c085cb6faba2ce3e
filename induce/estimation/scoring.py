"""The compiled parts of a likelihood: what it asks of the learner, and then of the response model.

A unit is one observation: a response or, under a joint response model, an episode's responses.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from induce.execution.batch import Inputs
from induce.model import Model, Prediction, hooks, shortcut
from induce.response import Response
from induce.settings import with_settings


def mean_alone(model: Model, cache: Any, inputs: Inputs, key: PRNGKeyArray) -> Prediction:
    prediction = shortcut(model, "predict_mean", cache, inputs.episode, key)
    return Prediction(jnp.asarray(prediction.mean, float), prediction.status)


def density_of_draw(model: Model, cache: Any, inputs: Inputs, key: PRNGKeyArray) -> Prediction:
    """The responses' log density is the first answer, and the learner's own mean is a column."""
    assert inputs.responses is not None and inputs.is_asked is not None
    prediction = shortcut(model, "predict_mean", cache, inputs.episode, key)
    jitter = inputs.values["jitter"]
    density, status = hooks(prediction).log_prob_and_status(
        inputs.responses, jitter, inputs.is_asked
    )
    answers = jnp.zeros_like(inputs.responses).at[0].set(density)
    return Prediction(answers, status, columns={"mean": prediction.mean})


class Unit(NamedTuple):
    """One unit's responses, padded with repeats of the first."""

    answers: Float[Array, " width"]
    """What the learner gave, under `mean_alone` or `density_of_draw`."""
    mean: Float[Array, " width"]
    observed: Float[Array, " width"]
    mask: Bool[Array, " width"]
    columns: dict[str, Array]


def unit_score(
    response: Response, unit: Unit, values: dict[str, Any]
) -> tuple[Float[Array, ""], Float[Array, " width"]]:
    """The unit's log likelihood, and its expected responses."""
    response = with_settings(response, values)
    expected = response.expected(Prediction(unit.mean, columns=unit.columns))
    if response.draws:
        return jnp.sum(unit.answers, where=unit.mask), expected
    prediction = Prediction(unit.answers, columns=unit.columns)
    return response.log_prob(prediction, unit.observed, unit.mask), expected


def unit_scores(response: Response, units: Unit, values: dict[str, Any]) -> Any:
    """Each `unit_score`, with its derivatives in the learner's answers and in the `values`."""

    def one(unit: Unit, values: dict[str, Any]) -> Any:
        def score(answers: Array, values: dict[str, Any]) -> Any:
            return unit_score(response, unit._replace(answers=answers), values)

        return jax.value_and_grad(score, (0, 1), has_aux=True)(unit.answers, values)

    return jax.vmap(one)(units, values)
