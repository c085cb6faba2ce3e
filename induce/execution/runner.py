"""The one way to run a model over episodes: in batches, on every device."""

import functools
import math
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from induce.execution.batch import Batch, Form, Inputs, Question, answer_batch, depends_on
from induce.execution.compiling.programs import program
from induce.execution.devices import Context
from induce.execution.episodes import Episodes, Indices, distinct, in_rows, starts_of, tagged
from induce.execution.guards.rehearsal import rehearse
from induce.execution.layout import MOST_LARGE_EPISODES, Layout, Load, layouts
from induce.execution.threads import Starter, in_threads
from induce.model import Model
from induce.settings import at_typical, with_settings

Places = Int[np.ndarray, "rows width"]
_answer_batch = program(answer_batch)
_FEW_TO_SHARE = 16


class Asked(NamedTuple):
    """Some episodes, each under a setting of the parameters. An episode may come many times."""

    which: Indices
    setting: Indices
    values: dict[str, Float[np.ndarray, " settings"]]
    responses: Float[np.ndarray, " slots"] | None = None
    """For every answer of every episode, what a person responded."""

    def take(self, places: Indices) -> "Asked":
        return self._replace(which=self.which[places], setting=self.setting[places])


class Runner:
    """Runs one model on some episodes.

    Its batches are laid out for a `usual` request, and it then answers any other about the same
    episodes without compiling again. With a `load`, it will be used many times, and so it keeps the
    padded episodes.
    """

    def __init__(
        self,
        model: Model,
        episodes: Episodes,
        usual: Asked,
        context: Context,
        load: Load | None = None,
    ) -> None:
        self._episodes, self._usual, self._context = episodes, usual, context
        self._compiling: list[Future[Any]] = []
        self._first_slot = starts_of(episodes.queries)
        self._typical = at_typical(model, usual.values)
        self.arrays = in_double_precision(model), np.asarray(context.seed)
        """The model and the seed, as the program takes them."""
        self._layouts: list[Layout] = []
        self._layout_of = np.zeros(len(episodes.queries), int)
        plan = self._plan(load or Load())
        wide = [each for each in plan if each[0].width > 1]
        if load is not None and wide and all(self._is_needless_row(*each) for each in wide):
            plan = self._plan(load._replace(gains_from_rows=False))
        layout, places = max(plan, key=lambda each: len(each[1]))
        rehearse(in_double_precision(self._typical), episodes, usual.which[places], layout.shape)
        for number, (layout, places) in enumerate(plan):
            self._layouts.append(layout)
            self._layout_of[usual.which[places]] = number
        self._kept: dict[int, tuple[Any, Any]] = {}
        """By the number of a layout, since two can be equal and yet hold different episodes."""
        self._place, self._design = np.zeros((2, len(episodes.queries)), int)
        if load is not None:
            self._keep(usual)

    def answers(
        self,
        question: Question,
        asked: Asked,
        differentiated: tuple[str, ...] = (),
        advance: Callable[[int], None] = lambda _: None,
    ) -> Any:
        """One `Prediction` of NumPy arrays, with the answers of one episode after another."""
        for compiling in self._compiling:
            compiling.result()
        answer = functools.partial(self._answer, question, differentiated)
        capacity, size = self._context.capacities[0], self._episodes.queries[asked.which].sum()
        tasks = (
            (functools.partial(answer, *each), max(each[0].footprint / capacity, 1))
            for each in self.batches(asked)
        )
        whole = None
        for slots, part in in_threads(tasks, self._context):
            whole = whole or jax.tree.map(lambda a: np.empty((size, *a.shape[3:]), a.dtype), part)
            # A model may give whole numbers for one kind of episode, and fractions for another.
            whole = jax.tree.map(
                lambda a, b: a.astype(np.promote_types(a.dtype, b.dtype), copy=False), whole, part
            )
            real = np.flatnonzero(slots >= 0)
            places = _as_slice_if_possible(slots.take(real))
            for target, source in zip(*map(jax.tree.leaves, (whole, part)), strict=True):
                target[places] = source.reshape(slots.size, *source.shape[3:]).take(real, axis=0)
            advance(len(real))
        return whole

    def compile_ahead(
        self, start: Starter, question: Question, differentiated: tuple[str, ...]
    ) -> None:
        """Starts on one batch of each layout, so that their programs compile side by side."""
        first = distinct(self._layout_of[self._usual.which])[0]
        self._compiling = [
            start(functools.partial(self._answer, question, differentiated, *each))
            for each in self.batches(self._usual.take(first))
        ]

    def batches(
        self, asked: Asked, tight: bool = False
    ) -> Iterator[tuple[Layout, Batch, Int[np.ndarray, "rows width q"]]]:
        """The batches for a request, each with the slots of its answers, which are −1 for padding.

        `tight` batches have no more rows than this request needs.
        """
        queries = self._episodes.queries[asked.which]
        first_slot, layout_of = starts_of(queries), self._layout_of[asked.which]
        for number, layout in enumerate(self._layouts):
            if not len(members := np.flatnonzero(layout_of == number)):
                continue
            rows = self._rows(layout, asked, members)
            fewest_batches = math.ceil(len(rows) / layout.rows)
            height = math.ceil(len(rows) / fewest_batches) if tight else layout.rows
            filled = height
            if layout.skips_padding and not tight:
                filled = _even_share(len(rows), layout, self._context.processors)
            turns = np.arange(self._episodes.slots(layout.shape))
            for start in range(0, len(rows), filled):
                places, some = np.full((height, layout.width), -1), rows[start : start + filled]
                places[: len(some)] = some
                is_real = (places[..., None] >= 0) & (turns < queries[places][..., None])
                slots = np.where(is_real, first_slot[places][..., None] + turns, -1)
                # Padding repeats the first episode of its row, or else of the batch.
                first = np.where(places[:, :1] >= 0, places[:, :1], places[0, 0])
                places = np.where(places >= 0, places, first)
                yield layout, self._batch(number, asked, places), slots

    def _plan(self, load: Load) -> list[tuple[Layout, Indices]]:
        asked = self._usual.which, self._usual.setting
        return list(layouts(self._typical, self._episodes, *asked, load, self._context))

    def _is_needless_row(self, layout: Layout, places: Indices) -> bool:
        """Whether a row would only add padding: its episodes run singly, on a kept design."""
        if not self._context.is_cpu or layout.at_once != (1, 1) or "queries" in layout.shared:
            return False
        # Without rows, each episode has its own copy of the prepared design. NUTS holds them all.
        copies = max(len(self._usual.which), MOST_LARGE_EPISODES)
        return self._can_keep(self._padded(layout, self._usual.which[places[:1]]).design, copies)

    def _answer(
        self,
        question: Question,
        differentiated: tuple[str, ...],
        layout: Layout,
        batch: Batch,
        slots: np.ndarray,
    ) -> tuple[np.ndarray, Any]:
        form = Form(question, slots.shape[2], layout.at_once, differentiated)
        filled = np.asarray(np.sum(slots[:, 0, 0] >= 0)) if layout.skips_padding else None
        result = _answer_batch(*self.arrays, batch, form, filled, effort=layout.effort)
        return slots, jax.device_get(result)

    def _rows(self, layout: Layout, asked: Asked, members: Indices) -> Places:
        """Deal the `members` of a request into rows that share what the layout says."""
        if layout.width == 1:
            return members[:, None]
        which, setting = asked.which[members], asked.setting[members]
        tags = (
            setting if name == "values" else self._episodes.parts[name][which]
            for name in layout.shared
        )
        rows = in_rows(pd.factorize(tagged(*tags))[0], layout.width)
        return np.where(rows >= 0, members[rows], -1)

    def _batch(self, number: int, asked: Asked, places: Places) -> Batch:
        """The arrays of one batch, with a single copy of whatever a row shares."""
        which, setting = asked.which[places], asked.setting[places]
        layout = self._layouts[number]
        if number in self._kept:
            padded, caches = self._kept[number]
            episode = jax.tree.map(lambda each: each[self._place[which]], padded)
            cache = jax.tree.map(lambda each: each[self._design[which[:, 0]]], caches)
        else:
            padded, cache = self._padded(layout, which.ravel()), None
            episode = jax.tree.map(lambda each: each.reshape(*which.shape, *each.shape[1:]), padded)
        values = {name: each[setting] for name, each in asked.values.items()}
        inputs = Inputs(episode, values, self._episodes.identities[which])
        if asked.responses is not None:
            turns = np.arange(self._episodes.slots(layout.shape))
            is_asked = turns < self._episodes.queries[which][..., None]
            slots = self._first_slot[which][..., None] + turns * is_asked
            inputs = inputs._replace(responses=asked.responses[slots], is_asked=is_asked)
        # Episodes with the same queries have the same padding.
        shared = (*layout.shared, "is_asked") if "queries" in layout.shared else layout.shared

        def is_shared(path: tuple[Any, ...], _: Any) -> bool:
            return any(getattr(step, "name", None) in shared for step in path)

        by_row, by_episode = eqx.partition(inputs, jax.tree.map_with_path(is_shared, inputs))
        return Batch(jax.tree.map(lambda each: each[:, 0], by_row), by_episode, cache)

    def _padded(self, layout: Layout, which: Indices) -> Any:
        shared = layout.shared if layout.width >= _FEW_TO_SHARE else ()
        return self._episodes.padded(which, layout.shape, shared)

    def _keep(self, usual: Asked) -> None:
        """Pad the episodes once, and prepare their designs once if no parameter changes that."""
        which, designs = np.unique(usual.which), next(iter(self._episodes.parts.values()))
        for number, layout in enumerate(self._layouts):
            members = which[self._layout_of[which] == number]
            self._place[members], padded = np.arange(len(members)), self._padded(layout, members)
            _, first, self._design[members] = np.unique(
                designs[members], return_index=True, return_inverse=True
            )
            each_design = jax.tree.map(lambda each, rows=first: each[rows], padded.design)
            self._kept[number] = padded, self._caches(each_design, len(first))

    def _caches(self, designs: Any, count: int) -> Any:
        """Each design's `prepare`, or None if it cannot be kept."""
        if not self._can_keep(designs, count):
            return None
        with jax.default_device(self._context.devices[0]):
            return jax.device_get(_prepare_each(in_double_precision(self._typical), designs))

    def _can_keep(self, designs: Any, count: int) -> bool:
        """Whether `prepare` fits in memory for so many designs, and no parameter changes it."""
        if designs is None:
            return False
        model, one = in_double_precision(self._typical), jax.tree.map(lambda each: each[0], designs)
        shapes = jax.tree.leaves(eqx.filter_eval_shape(_prepare, model, one))
        size = count * sum(getattr(each, "size", np.inf) for each in shapes)
        if not 0 < size <= 2 * self._context.capacities[0]:
            return False
        # The nameless value is there because `vmap` needs at least one array.
        settings = {name: each[0] for name, each in self._usual.values.items()} | {"": 0.0}
        return not depends_on(lambda it: _prepare(with_settings(self._typical, it), one), settings)


def _even_share(rows: int, layout: Layout, processors: int) -> int:
    """The real rows in each batch, in whole turns, so that every processor has as much to do."""
    batches = processors * math.ceil(rows / (processors * layout.rows))
    turn = layout.at_once[0]
    return min(turn * math.ceil(rows / (batches * turn)), layout.rows)


def _as_slice_if_possible(places: Indices) -> Indices | slice:
    """Consecutive places as a slice, which NumPy fills ten times as fast."""
    return slice(places[0], places[-1] + 1) if np.all(np.diff(places) == 1) else places


def in_double_precision(tree: Any) -> Any:
    """A model with its numbers as float64 arrays, which can change without compiling again."""

    def converted(leaf: Any) -> Any:
        is_real = isinstance(leaf, float) or eqx.is_inexact_array(leaf)
        return np.asarray(leaf, np.float64) if is_real else leaf

    return jax.tree.map(converted, tree)


@eqx.filter_jit
def _prepare(model: Model, design: Any) -> Any:
    return model.prepare(design)


@program
def _prepare_each(model: Model, designs: Any) -> Any:
    return jax.lax.map(functools.partial(_prepare, model), designs)
