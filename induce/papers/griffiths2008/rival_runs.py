"""The trial-by-trial learners on the paper's designs. Their unit scale is DeLosh's display."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

import jaxgp
from induce.function.models import CATALOGUE
from induce.papers.griffiths2008.designs import (
    DELOSH_UNIT,
    STIMULI,
    Designs,
    transfer_means,
    transfer_queries,
    trial_orders,
)
from induce.papers.griffiths2008.search import Optimum, searcher
from induce.settings import Parameter

FITTED_ORDERS, SCORED_ORDERS, EXAM_ORDERS = 3, 32, 8
DISPLAY_HEIGHT = 250 / DELOSH_UNIT


def _associative(model: Callable[..., Any], gamma: Array, learning_rate: Array) -> Any:
    """ALM or EXAM with one γ in DeLosh's units, given as it is on the input."""
    return model(gamma, gamma * DISPLAY_HEIGHT**2, learning_rate)


def _free_parameters(name: str) -> dict[str, Parameter]:
    known = CATALOGUE[name]().parameters
    if "input_gamma" not in known:
        return known
    upper = known["output_gamma"].upper / DISPLAY_HEIGHT**2
    gamma = dataclasses.replace(known["input_gamma"], upper=upper)
    return {"gamma": gamma, "learning_rate": known["learning_rate"]}


RIVALS: dict[str, Callable[..., Any]] = {
    "alm": functools.partial(_associative, jaxgp.ALM),
    "poly": functools.partial(jaxgp.Hybrid, "polynomial"),
    "fourier": functools.partial(jaxgp.Hybrid, "fourier"),
    "logistic": functools.partial(jaxgp.Hybrid, "logistic"),
}


class Difficulty(NamedTuple):
    """Mean absolute deviations in each row of Table 1, averaged over trial orders."""

    during_training: Float[np.ndarray, " 13"]
    after_training: Float[np.ndarray, " 13"]
    optimum: Optimum


class Extrapolation(NamedTuple):
    transfer: Float[np.ndarray, "3 queries"]
    optima: list[Optimum]


def rival_difficulty(designs: Designs, name: str, seed: int) -> Difficulty:
    """At the parameters that minimise the error over ten blocks. Human difficulty plays no part."""

    def errors(values: dict[str, Any], orders: Array) -> Float[Array, "13 2"]:
        def episode(x: Array, y: Array, order: Array) -> Float[Array, " 2"]:
            # Each trial before its feedback, and then each stimulus after the last.
            asked, count = jnp.concatenate([order, jnp.arange(len(x))]), len(order)
            seen = jnp.minimum(jnp.arange(len(asked)), count)
            model, feedback = RIVALS[name](**values), y[order] / DISPLAY_HEIGHT
            responses = DISPLAY_HEIGHT * model.predict(x[order], feedback, x[asked], seen=seen)
            misses = jnp.abs(responses - y[asked])
            return jnp.stack([jnp.mean(misses[:count]), jnp.mean(misses[count:])])

        def task(design: tuple[Array, Array]) -> Float[Array, " 2"]:
            return jnp.mean(jax.vmap(episode, (None, None, 0))(*design, orders), axis=0)

        # One task at a time keeps the gradient's record of the trials small.
        return jax.lax.map(jax.checkpoint(task), (designs.x, designs.y))[designs.task_of_row]

    def loss(values: dict[str, Any], orders: Array) -> Float[Array, ""]:
        return jnp.mean(errors(values, orders)[:, 0])

    fitted, scored = np.split(trial_orders(FITTED_ORDERS + SCORED_ORDERS, seed), [FITTED_ORDERS])
    optimum = searcher(loss, _free_parameters(name), levels=4)(fitted)
    during, after = np.asarray(jax.jit(errors)(optimum.values, scored)).T
    return Difficulty(during, after, optimum)


def exam_extrapolation(designs: Designs, seed: int) -> Extrapolation:
    """EXAM with γ and the learning rate fitted to people's means, function by function."""
    orders, responses = trial_orders(EXAM_ORDERS, seed), transfer_means()[1] / DELOSH_UNIT

    @jax.jit
    def means(values: dict[str, Any], x: Array, y: Array, queries: Array) -> Float[Array, " q"]:
        model, y = _associative(jaxgp.EXAM, **values), y / DISPLAY_HEIGHT
        each = jax.vmap(lambda order: model.predict(x[order], y[order], queries, size=STIMULI).mean)
        return DISPLAY_HEIGHT * jnp.mean(each(orders), axis=0)

    def loss(values: dict[str, Any], x: Array, y: Array, queries: Array, human: Array) -> Array:
        return jnp.sqrt(jnp.mean((means(values, x, y, queries[: len(human)]) - human) ** 2))

    search = searcher(loss, _free_parameters("exam"), levels=5)
    tasks = designs.x[designs.delosh_tasks], designs.y[designs.delosh_tasks], transfer_queries()
    optima = list(map(search, *tasks, responses))
    return Extrapolation(np.stack(list(map(means, (o.values for o in optima), *tasks))), optima)
