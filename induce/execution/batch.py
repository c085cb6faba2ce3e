"""A batch of episodes, and the one program that puts a question about each to a model."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from induce.execution.guards.handover import handing_over
from induce.messages import InputError
from induce.model import Model, Prediction
from induce.settings import with_settings


class Inputs(NamedTuple):
    """All that goes with one episode."""

    episode: Any
    values: dict[str, Any]
    """Parameters, in place of the model's own."""
    identity: Int[ArrayLike, " 2"]
    responses: Float[ArrayLike, " q"] | None = None
    """What a person answered, if the question is about that."""
    is_asked: Bool[ArrayLike, " q"] | None = None
    """Which of those are real, and not padding."""


class Batch(NamedTuple):
    """Rows of padded episodes. Each array of their `Inputs` is in one of the first two fields."""

    by_row: Inputs
    by_episode: Inputs
    cache: Any
    """Each row's result of the model's `prepare`, if that has been kept."""


Question = Callable[[Model, Any, Inputs, PRNGKeyArray], Prediction]
"""From a model, its cache, an episode's inputs and its key, to what is wanted of that episode."""


class Form(NamedTuple):
    """What is fixed when the program is compiled."""

    question: Question
    queries: int
    at_once: tuple[int, int]
    differentiated: tuple[str, ...] = ()
    """The parameters in which the mean's derivatives are wanted, as the column `gradient`."""


def answer_batch(
    model: Model,
    seed: Int[Array, ""],
    batch: Batch,
    form: Form,
    filled: Int[Array, ""] | None = None,
) -> Prediction:
    """The answers, in arrays whose axes are the rows, the episodes, the queries and any more.

    If only the first rows are `filled`, the others may be left as zeros.
    """
    key = jax.random.key(seed)

    def answer_row(row: Batch, steps: dict[str, Array]) -> Prediction:
        def moved(values: dict[str, Any]) -> dict[str, Any]:
            return {name: it + steps[name] if name in steps else it for name, it in values.items()}

        cache, values = row.cache, row.by_row.values
        is_prepared = cache is not None
        if not is_prepared and all(each is not None for each in values.values()):
            learner = with_settings(model, moved(values))
            cache, is_prepared = learner.prepare(row.by_row.episode.design), True

        def answer(rest: Inputs) -> Prediction:
            inputs = eqx.combine(row.by_row, rest)
            inputs = inputs._replace(values=moved(inputs.values))
            learner = with_settings(model, inputs.values)
            prepared = cache if is_prepared else learner.prepare(inputs.episode.design)
            its_key = episode_key(key, inputs.identity)
            with handing_over(inputs.episode):
                result = form.question(learner, prepared, inputs, its_key)
            return jax.tree.map(
                lambda each: jnp.broadcast_to(each, (form.queries, *jnp.shape(each)[1:])), result
            )

        return mapped(answer, row.by_episode, form.at_once[1])

    def with_gradient(row: Batch) -> Prediction:
        def mean(steps: Float[Array, " k"]) -> tuple[Any, Prediction]:
            result = answer_row(row, dict(zip(form.differentiated, steps, strict=True)))
            return result.mean, result

        # An episode's answers depend on its own parameters alone, so one step serves the row.
        no_steps = jnp.zeros(len(form.differentiated))
        try:
            gradient, result = jax.jacfwd(mean, has_aux=True)(no_steps)
        except TypeError:  # A `custom_vjp`, such as `odeint`, has reverse mode alone.
            gradient, result = jax.jacrev(mean, has_aux=True)(no_steps)
        columns = result.columns | {"gradient": gradient}
        return Prediction(result.mean, result.status, columns=columns)

    each_row = with_gradient if form.differentiated else lambda row: answer_row(row, {})
    if filled is None:
        return mapped(each_row, batch, form.at_once[0])
    return mapped_up_to(filled, each_row, batch, form.at_once[0])


def episode_key(key: PRNGKeyArray, identity: Int[ArrayLike, " 2"]) -> PRNGKeyArray:
    participant, episode = jnp.asarray(identity)
    return jax.random.fold_in(jax.random.fold_in(key, participant), episode)


def depends_on(function: Callable[[Any], Any], argument: Any) -> bool:
    """Whether the function's result could change with its argument, as `vmap` can tell."""
    batched = jax.tree.map(lambda each: jnp.asarray(each)[None], argument)
    try:
        eqx.filter_eval_shape(jax.vmap(function, out_axes=None), batched)
    except InputError:
        raise
    except ValueError:
        return True
    return False


def mapped(function: Callable[[Any], Any], arguments: Any, at_once: int) -> Any:
    """`lax.map`, without a loop or a `vmap` where it needs none, since each takes time to trace."""
    size = len(jax.tree.leaves(arguments)[0])
    if size == 1:
        result = function(jax.tree.map(lambda each: each[0], arguments))
        return jax.tree.map(lambda each: each[None], result)
    if size <= at_once:
        return jax.vmap(function)(arguments)
    return jax.lax.map(function, arguments, batch_size=at_once if at_once > 1 else None)


def mapped_up_to(
    count: Int[Array, ""], function: Callable[[Any], Any], arguments: Any, at_once: int
) -> Any:
    """`mapped`, which stops after the turn that holds the first `count` entries.

    So one compiled program serves a few entries as cheaply as many. The rest come out as zeros.
    """
    size = len(jax.tree.leaves(arguments)[0])
    if size <= at_once:
        return mapped(function, arguments, at_once)

    @jax.jit  # Its one trace then serves both for the shapes and for the loop.
    def answer_turn(some: Any) -> Any:
        return mapped(function, some, at_once)

    def entries(start: Any) -> Any:
        return jax.tree.map(lambda it: jax.lax.dynamic_slice_in_dim(it, start, at_once), arguments)

    def take_turn(turn: Int[Array, ""], results: Any) -> Any:
        # Both the slice and the update move back to fit, if the last turn is short.
        put = functools.partial(
            jax.lax.dynamic_update_slice_in_dim, start_index=turn * at_once, axis=0
        )
        return jax.tree.map(put, results, answer_turn(entries(turn * at_once)))

    shapes = answer_turn.eval_shape(entries(0))
    blank = jax.tree.map(lambda it: jnp.zeros((size, *it.shape[1:]), it.dtype), shapes)
    return jax.lax.fori_loop(0, -(-count // at_once), take_turn, blank)
