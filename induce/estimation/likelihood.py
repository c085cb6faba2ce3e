"""Lays out a model's work on some observations, and evaluates many settings of it at once."""

import dataclasses
import functools
import math
from collections.abc import Iterator
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from induce.estimation.candidates import Candidate, Respondent
from induce.estimation.observations import Observations, Stack
from induce.estimation.scoring import Evaluation, Jobs, Scoring, constant_answers, evaluate
from induce.execution.devices import Context
from induce.execution.programs import program
from induce.execution.runner import how_many_fit
from induce.execution.threads import Task, in_threads
from induce.messages import InputError
from induce.model import Model
from induce.settings import with_settings

_FEWEST_LANES, _MOST_LANES = 2, 32
_SHARING_LANES = 8
"""Lanes that run together do only once the work that no parameter changes."""
_SKIPPABLE_SHARE = 16
"""Where searches end one by one, chunks are smaller by this, so that few finished ones run on."""
_LONGEST_CURVE = 2048


class Likelihood:
    """A lane is one setting of the parameters, and `searches` is how many usually come at once."""

    def __init__(
        self,
        candidate: Candidate,
        data: Observations,
        group: Int[np.ndarray, " n"],
        context: Context,
        searches: int,
    ) -> None:
        self.candidate, self.data, self.group, self.context = candidate, data, group, context
        model, response = candidate.respondent
        self.groups, self.searches = int(group.max()) + 1, searches
        self.unit = data.episode if response.joint else np.arange(len(group))
        self.first_of_unit = np.unique(self.unit, return_index=True)[1]

        varied = tuple(name for name in candidate.free if name in model.parameters)
        has_own_jobs = any(name in varied for name in candidate.individual)
        stacks, slot = data.stacks(model, varied, group * has_own_jobs, response.draws)
        is_constant, members = not varied and not response.draws, _members(self.unit)
        room = self._choose_lanes(stacks, members.size * members.shape[1], is_constant)
        self._skips = has_own_jobs and not candidate.shared and self.is_costly
        if self._skips:
            self.narrow, self.lanes, room = 1, 1, context.room // _SKIPPABLE_SHARE

        row_of_slot = np.unique(slot, return_index=True)[1]
        layouts = [_layout(each, room, len(context.devices)) for each in stacks]
        slots = [each.slots[jobs].ravel() for each, jobs in zip(stacks, layouts, strict=True)]
        numbers, places = np.unique(np.concatenate(slots), return_index=True)
        packed = [
            self._packed(each, jobs, row_of_slot, varied)
            for each, jobs in zip(stacks, layouts, strict=True)
        ]
        arrays = packed, places[numbers >= 0][slot], data.observed, data.columns, members
        self.scoring = Scoring(
            candidate.respondent,
            candidate.shared,
            candidate.individual,
            context.devices,
            context.key,
            *jax.tree.map(jnp.asarray, (*arrays, self.unit, group)),
        )
        if is_constant:
            known = constant_answers(self.scoring)
            self.scoring = dataclasses.replace(self.scoring, stacks=[], known=known)

    def refined(self) -> "Likelihood | None":
        model, response = self.candidate.respondent
        if (finer := model.refined()) is None:
            return None
        candidate = self.candidate._replace(respondent=Respondent(finer, response))
        return Likelihood(candidate, self.data, self.group, self.context, self.searches)

    def __call__(
        self,
        shared: np.ndarray,
        own: np.ndarray,
        counted: np.ndarray,
        wanted: Bool[np.ndarray, "#lanes groups"] | None = None,
    ) -> Evaluation:
        """For each lane, the scores and the gradient of the `counted` units' total.

        Those of a group that is not `wanted` may mean nothing.
        """
        is_open = np.broadcast_to(True if wanted is None else wanted, own.shape[:2])

        def some(lanes: np.ndarray) -> Evaluation:
            groups = is_open[lanes].any(axis=0) if self._skips else None
            result = evaluate(self.scoring, shared[lanes], own[lanes], counted[lanes], groups)
            return jax.device_get(result)

        def tasks(start: int = 0) -> Iterator[Task[Evaluation]]:
            while start < len(shared):
                width = self.lanes if 2 * (len(shared) - start) > self.lanes else self.narrow
                lanes = np.minimum(start + np.arange(width), len(shared) - 1)
                yield functools.partial(some, lanes), self._size
                start += width

        parts = in_threads(list(tasks()), self.context)
        return jax.tree.map(lambda *each: np.concatenate(each)[: len(shared)], *parts)

    def by_group(
        self, values: Float[np.ndarray, "lanes units"]
    ) -> Float[np.ndarray, "lanes groups"]:
        return totals(values, self.group[self.first_of_unit])

    def _choose_lanes(self, stacks: list[Stack], scoring: int, is_constant: bool) -> int:
        """Set the two widths in which lanes are compiled, and give the room for each lane."""
        room, work = self.context.room, sum(len(each.slots) * each.footprint for each in stacks)
        lanes = how_many_fit(scoring + work * (not is_constant), room)
        narrow = min(max(lanes, _FEWEST_LANES), _MOST_LANES)
        least = scoring + max(each.footprint for each in stacks)
        wide = max(narrow, _SHARING_LANES * (least * _SHARING_LANES <= 4 * room))
        self.is_costly = narrow == _FEWEST_LANES
        self.narrow, self.lanes = min(narrow, self.searches), min(wide, self.searches)
        self._size = max(least * self.lanes / room, 1)
        return room // self.lanes

    def _packed(
        self,
        stack: Stack,
        layout: Int[np.ndarray, "chunks size"],
        row_of_slot: np.ndarray,
        varied: tuple[str, ...],
    ) -> Jobs:
        question, jobs = (stack.episodes, stack.slots >= 0), layout.ravel()
        is_alike = jax.tree.map(lambda values: bool(np.all(values == values[0])), question)
        alike, own = eqx.partition(question, is_alike)
        model, room = self.candidate.respondent.model, self.context.room
        caches, design = _caches(model, stack.episodes.design, varied, 2 * room)
        arrays: list[Any] = [
            jax.tree.map(lambda values: values[0], alike),
            jax.tree.map(lambda values: values[jobs], own),
            row_of_slot[stack.slots[jobs]],
            stack.identities[jobs],
            np.arange(len(jobs)) < len(stack.slots),
            caches,
            design[jobs] if design is not None and design.any() else None,
        ]
        return Jobs(*arrays, chunks=len(layout), spare=room // (self.lanes * len(layout)))  # type: ignore[misc]


def totals(values: Float[np.ndarray, "lanes n"], codes: Int[np.ndarray, " n"]) -> np.ndarray:
    """Each lane's sum under each code."""
    return np.stack([np.bincount(codes, lane) for lane in values])


def _layout(stack: Stack, room: int, devices: int) -> Int[np.ndarray, "chunks size"]:
    """The jobs' numbers in equal chunks that the devices can share, filled up with repeats."""
    jobs = len(stack.slots)
    chunks = math.ceil(jobs / devices / max(room // stack.footprint, 1))
    size = devices * math.ceil(jobs / devices / chunks)
    return np.minimum(np.arange(chunks * size), jobs - 1).reshape(chunks, size)


def _caches(
    model: Model, designs: Any, varied: tuple[str, ...], room: int
) -> tuple[Any, Int[np.ndarray, " jobs"] | None]:
    """`prepare` for each distinct design, and each job's place among them, if that can be kept."""
    if not (leaves := jax.tree.leaves(designs)):
        return None, None
    rows = np.hstack([each.reshape(len(each), -1) for each in leaves])
    _, first, design = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    values = {name: np.array([model.parameters[name].typical[0]]) for name in varied}
    one = jax.tree.map(lambda each: each[0], designs)
    size = _constant_size(model, values, one)
    if not 0 < size * len(first) <= room:
        return None, None
    return _prepare_each(model, values, jax.tree.map(lambda each: each[first], designs)), design


def _constant_size(model: Model, values: dict[str, np.ndarray], design: Any) -> int:
    """The size of the model's cache; or 0 if it depends on `values`, as `vmap` can tell."""
    try:
        shapes = eqx.filter_eval_shape(_prepare_once, model, values, design)
    except ValueError:
        return 0
    leaves = jax.tree.leaves(shapes)
    return sum(each.size for each in leaves) if all(hasattr(x, "size") for x in leaves) else 0


@eqx.filter_jit
def _prepare_once(model: Model, values: dict[str, np.ndarray], design: Any) -> Any:
    def prepare(own: dict[str, Any]) -> Any:
        return with_settings(model, own).prepare(design)

    return jax.vmap(prepare, out_axes=None, axis_size=1)(values)


@program
def _prepare_each(model: Model, values: dict[str, np.ndarray], designs: Any) -> Any:
    return jax.lax.map(functools.partial(_prepare_once, model, values), designs)


def _members(unit: Int[np.ndarray, " n"]) -> Int[np.ndarray, "units width"]:
    """Each unit's responses, padded with −1."""
    rank = pd.Series(unit).groupby(unit).cumcount().to_numpy()
    if rank.max() >= _LONGEST_CURVE:
        raise InputError(
            f"An episode has {rank.max() + 1:,} responses, and this response model takes up to "
            f"{_LONGEST_CURVE:,}. Tell the episodes apart with participant and task columns."
        )
    members = np.full((unit.max() + 1, rank.max() + 1), -1)
    members[unit, rank] = np.arange(len(unit))
    return members
