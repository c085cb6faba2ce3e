"""Tries a user's model on one episode before a run, to name the mistakes that it shows."""

import functools
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from induce.execution.batch import depends_on
from induce.execution.compiling.programs import program
from induce.execution.episodes import Episodes, Indices, Shape
from induce.messages import InputError, log
from induce.model import Model, Prediction, has_own_predict

_ROUNDING = 1e-6


def rehearse(model: Model, episodes: Episodes, which: Indices, shape: Shape) -> None:
    """Check a user's `predict` on one of the episodes `which`, that are padded to this shape."""
    if not has_own_predict(model):
        return
    sizes = episodes.sizes[which]
    # A mistake shows best where every axis is padded, and there is much that is real too.
    number = int(which[np.lexsort([sizes.prod(axis=1), np.sum(sizes < shape[1:], axis=1)])[-1]])
    padded = episodes.one(number, shape)
    _check_form(model, padded, episodes.slots(shape))
    # A subclass of a built-in model may take seconds to compile.
    if episodes.shape_of(number) != shape and not _extends_built_in(model):
        exact = episodes.one(number, episodes.shape_of(number))
        _note_padding(model, exact, padded, int(episodes.queries[number]))


def _extends_built_in(model: Model) -> bool:
    parents = [kind for kind in type(model).__mro__ if kind.__module__.startswith("induce.")]
    return not getattr(parents[0].predict, "__isabstractmethod__", False)  # type: ignore[attr-defined]


def _check_form(model: Model, episode: Any, queries: int) -> None:
    """Refuse anything but a `Prediction` with one mean, or one for each query."""
    name = type(model).__name__
    answer = eqx.filter_eval_shape(_answer, model, episode, jax.random.key(0))
    if not isinstance(answer, Prediction):
        raise InputError(f"{name}.predict must return its answers as induce.Prediction(answers).")
    if (shape := np.shape(answer.mean)) not in ((), (1,), (queries,)):
        raise InputError(
            f"{name} gives a mean of the shape {shape}. It needs one number, or one for each "
            f"query, which here is {queries}."
        )


def _note_padding(model: Model, exact: Any, padded: Any, queries: int) -> None:
    """Warn if the answers in one episode change when it is padded."""
    key = jax.random.key(0)
    if depends_on(functools.partial(_mean, model, padded), key):
        return  # Random numbers change with the shape.
    try:
        without = np.ravel(_compiled_mean(model, exact, key, effort="least"))
    except Exception:
        return  # The model needs more trials than are real, and no run will ask it for fewer.
    with_padding = np.ravel(_compiled_mean(model, padded, key, effort="least"))[:queries]
    if not np.allclose(without, with_padding, _ROUNDING, _ROUNDING, equal_nan=True):
        log.warning(
            f"The answers of {type(model).__name__} change when an episode is padded with dummy "
            "trials and queries, so they are wrong. Leave out the trials whose mask is false, "
            "count trials with mask.sum(), and answer each query by itself."
        )


@eqx.filter_jit
def _answer(model: Model, episode: Any, key: PRNGKeyArray) -> Any:
    return model.predict(model.prepare(episode.design), episode, key)


def _mean(model: Model, episode: Any, key: PRNGKeyArray) -> Float[Array, "*q"]:
    return jnp.asarray(_answer(model, episode, key).mean, float)


_compiled_mean = program(_mean, keeps_traces=False)
