"""Runs any model over many episodes, a chunk at a time, refining those that need it."""

import functools
import math
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple, Protocol

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from induce.execution.devices import Context, Devices, sharded
from induce.execution.programs import program
from induce.execution.threads import Task, in_threads
from induce.model import Model, Prediction, Status
from induce.progress import stage
from induce.settings import with_settings

_TURNS, _LONG_RUN = 4, 16
Extra = Callable[[Prediction, Any, PRNGKeyArray], dict[str, Array]]


class Chunk(NamedTuple):
    """Episodes of one shape. Each leaf of an episode is in `shared` or, stacked, in `own`."""

    shared: Any
    own: Any
    design_key: Hashable
    """Equal for chunks that share a design; None where each episode has its own."""
    identities: Int[np.ndarray, "episodes 2"]
    """The numbers of the participant, and of the episode among theirs."""
    slots: Int[np.ndarray, "episodes q"]
    """Where each answer goes; −1 for padding."""
    footprint: int
    """That of each episode."""


class Work(Protocol):
    """Queries, numbered from 0 to `size`, and the episodes that they belong to."""

    size: int

    def chunks(
        self, model: Any, wanted: Bool[np.ndarray, " size"], varied: list[str], context: Context
    ) -> Iterator[Chunk]:
        """The episodes with a wanted query. The `varied` parameters differ between people."""

    def within_limits(self, model: Any) -> Bool[np.ndarray, " size"]:
        """The queries whose episodes this model can answer in reasonable memory."""


def chunk_size(footprint: int, count: int, context: Context) -> int:
    """For each device, a power of two that fills its room or a power of four that is enough.

    A chunk of a long run fills its room several times in turn, which saves work on the host.
    """
    devices, fitting = len(context.devices), how_many_fit(footprint, context.room)
    if count >= _LONG_RUN * _TURNS * devices * fitting:
        return _TURNS * devices * fitting
    return devices * min(4 ** math.ceil(math.log2(math.ceil(count / devices)) / 2), fitting)


def how_many_fit(footprint: int, room: int) -> int:
    """A power of two, and at least one."""
    return 2 ** int(math.log2(max(room // footprint, 1)))


def in_chunks(
    members: Int[np.ndarray, " n"], size: int
) -> Iterator[tuple[Int[np.ndarray, " size"], Bool[np.ndarray, " size"]]]:
    """Runs of exactly `size` members, the last filled with repeats, and which are not repeats."""
    for start in range(0, len(members), size):
        places = start + np.arange(size)
        yield members[np.minimum(places, len(members) - 1)], places < len(members)


def run(
    model: Model,
    work: Work,
    context: Context,
    own_values: pd.DataFrame | None = None,
    extra: Extra | None = None,
) -> Prediction:
    """One prediction that holds every query's answers, as NumPy arrays.

    `own_values` has a row for each participant's number, and a column for each parameter that
    varies. `extra` gives more columns.
    """
    names = [] if own_values is None else [name for name in own_values if name in model.parameters]
    varied = None if own_values is None or not names else own_values[names]
    answers, wanted, label = None, np.ones(work.size, bool), "Predicting"
    while True:
        with stage(label, int(wanted.sum())) as advance:
            chunks = work.chunks(model, wanted, names, context)
            for slots, result in in_threads(_tasks(model, chunks, varied, extra, context), context):
                answers = answers or jax.tree.map(lambda a: np.empty(work.size, a.dtype), result)
                real = slots >= 0
                places = slots[real]
                for whole, part in zip(*map(jax.tree.leaves, (answers, result)), strict=True):
                    whole[places] = part[real]
                advance(int(wanted[places].sum()))
        assert answers is not None
        if (finer := model.refined()) is None:
            return answers
        wanted = (answers.status == Status.IMPRECISE) & work.within_limits(finer)
        if not wanted.any():
            return answers
        model, label = finer, "Refining"


def _tasks(
    model: Model,
    chunks: Iterator[Chunk],
    varied: pd.DataFrame | None,
    extra: Extra | None,
    context: Context,
) -> Iterator[Task[tuple[Int[np.ndarray, "episodes q"], Prediction]]]:
    """For each chunk, a call that gives its slots and their answers."""
    model, key, room = jax.tree.map(_in_double_precision, model), context.key, context.room

    def shares_cache(chunk: Chunk) -> bool:
        return chunk.design_key is not None and varied is None

    def answer(chunk: Chunk, cache: Any, values: dict[Any, np.ndarray]) -> Any:
        episodes = chunk.shared, (chunk.own, values), chunk.identities
        is_shared = shares_cache(chunk)
        at_once = how_many_fit(chunk.footprint, room if is_shared else context.working_room)
        form = is_shared, min(at_once, len(chunk.slots)), chunk.slots.shape[1], extra
        answers = _predict(model, cache, key, *episodes, *form, context.devices)
        return chunk.slots, jax.device_get(answers)

    cache, prepared = None, None
    for chunk in chunks:
        rows = pd.DataFrame() if varied is None else varied.loc[chunk.identities[:, 0]]
        values = {name: column.to_numpy(float) for name, column in rows.items()}
        if chunk.design_key != prepared:
            cache = _prepare(model, chunk.shared.design) if shares_cache(chunk) else None
            prepared = chunk.design_key
        yield functools.partial(answer, chunk, cache, values), max(chunk.footprint / room, 1)


@program
def _prepare(model: Model, design: Any) -> Any:
    return model.prepare(design)


@program
def _predict(
    model: Model,
    cache: Any,
    key: PRNGKeyArray,
    shared: Any,
    own: Any,
    identities: Int[np.ndarray, "episodes 2"],
    is_shared: bool,
    at_once: int,
    queries: int,
    extra: Extra | None,
    devices: Devices,
) -> Prediction:
    def one(parts: Any, identity: Int[Array, " 2"]) -> Prediction:
        episode = parts[0] if shared is None else eqx.combine(shared, parts[0])
        learner, own_key = with_settings(model, parts[1]), episode_key(key, identity)
        full = learner.predict(
            cache if is_shared else learner.prepare(episode.design), episode, own_key
        )
        columns = full.columns | (extra(full, episode, own_key) if extra else {})
        finite = jnp.isfinite(full.mean) & jnp.isfinite(0.0 if full.sd is None else full.sd)
        status = jnp.maximum(full.status, Status.NOT_FINITE.unless(finite))
        plain = Prediction(
            full.mean, status, sd=full.sd, columns=columns, diagnostics=full.diagnostics
        )
        return jax.tree.map(lambda values: jnp.broadcast_to(values, (queries,)), plain)

    def many(*episodes: Any) -> Prediction:
        return jax.lax.map(lambda each: one(*each), episodes, batch_size=at_once)

    return sharded(many, devices)(own, jnp.asarray(identities))


def episode_key(key: PRNGKeyArray, identity: Int[Array, " 2"]) -> PRNGKeyArray:
    return jax.random.fold_in(jax.random.fold_in(key, identity[0]), identity[1])


def _in_double_precision(leaf: Any) -> Any:
    """As arrays, parameters can change without compiling again."""
    is_real = isinstance(leaf, float) or eqx.is_inexact_array(leaf)
    return jnp.asarray(leaf, jnp.float64) if is_real else leaf
