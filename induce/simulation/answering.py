"""Applies a response model to a learner's answers, with each participant's own parameters."""

import functools
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Float, Int

from induce.execution.batch import depends_on
from induce.execution.compiling.programs import program
from induce.execution.devices import Context
from induce.execution.runner import in_double_precision
from induce.io.covariates import Identities, rows_for
from induce.io.table import Codes, Numbers
from induce.messages import log
from induce.model import Prediction
from induce.response import Response
from induce.settings import is_built_in, with_settings
from induce.simulation.population import personal_keys


def expected(
    response: Response,
    answers: Prediction,
    identities: Identities,
    individual_values: pd.DataFrame | None,
) -> Numbers:
    """The mean response to each answer. `identities` has their episodes'."""
    return np.asarray(
        _expected(response, answers, _values(response, individual_values, identities))
    )


def sampled(
    response: Response,
    answers: Prediction,
    episode: Codes,
    identities: Int[np.ndarray, "episodes 2"],
    individual_values: pd.DataFrame,
    width: int,
    context: Context,
) -> Numbers:
    """A response to each answer. `episode` ascends, and none has over `width` answers."""
    present, starts, sizes = np.unique(episode, return_index=True, return_counts=True)
    places = starts[:, None] + np.minimum(np.arange(width), sizes[:, None] - 1)
    people, tasks = identities[present].T
    padded = jax.tree.map(lambda values: values[places], answers)
    keys = personal_keys(context.key, people, "responses")
    values = _values(response, individual_values, identities[present])
    if not is_built_in(response):
        _note_ignored_key(response, *jax.tree.map(lambda each: each[0], (padded, values)))
    # Only linked errors, which factorise a matrix for each episode, are enough work for a card.
    context = context if response.joint and not response.draws else context.on_host()
    at_once = max(context.capacities[0] // (8 * width ** (1 + response.joint)), 1)
    episodes = padded, values, keys, tasks
    with jax.default_device(context.devices[0]):
        drawn = _sampled(in_double_precision(response), episodes, at_once)
    return np.asarray(drawn)[np.arange(width) < sizes[:, None]]


def _note_ignored_key(response: Response, answers: Prediction, values: dict[str, Any]) -> None:
    """NumPy's random numbers are drawn once, as the program is compiled."""
    answers, response = jax.tree.map(jnp.asarray, answers), with_settings(response, values)
    if not depends_on(functools.partial(response.sample, answers), jax.random.key(0)):
        log.warning(
            f"{type(response).__name__}.sample does not use its key, so everyone gets the same "
            "errors, if any. Draw them with jax.random or NumPyro, and not with NumPy."
        )


def _values(
    response: Response, individual_values: pd.DataFrame | None, identities: Identities
) -> dict[str, Any]:
    if individual_values is None:
        return {}
    rows = rows_for(individual_values, identities)
    names = [name for name in response.parameters if name in individual_values]
    return {name: individual_values[name].to_numpy(float)[rows] for name in names}


@eqx.filter_jit
def _expected(response: Response, answers: Prediction, values: Any) -> Float[Array, " n"]:
    return jax.vmap(
        lambda answer, its_values: with_settings(response, its_values).expected(answer)
    )(answers, values)


@functools.partial(program, keeps_traces=False)
def _sampled(response: Response, episodes: Any, at_once: int) -> Float[Array, "episodes width"]:
    def one(episode: Any) -> Array:
        answers, its_values, key, task = episode
        return jnp.asarray(
            with_settings(response, its_values).sample(answers, jax.random.fold_in(key, task))
        )

    return jax.lax.map(one, episodes, batch_size=at_once)
