"""Chooses the few shapes of batch that some episodes run in, since each shape is compiled.

A batch is a rectangle of episodes. Those in one row share their design, so the model prepares it
once. They also share whatever else they have in common, such as their queries or parameters.
"""

import functools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool

from induce.execution.compiling.programs import Effort
from induce.execution.devices import Context
from induce.execution.episodes import Episodes, Indices, Shape, Tags, tagged
from induce.model import Model, hooks

LARGEST_FOOTPRINT = 2**28
"""That of one episode: 2 GiB in float64."""
COMPILATION = 2**27
"""Compiling the simplest program takes about as long as working through this total footprint."""
_ONE_MORE_SHAPE = 16 * COMPILATION
"""The same for a program like the GP's."""
_BRIEF = COMPILATION // 32
"""Less work than this runs unoptimised, which is several times as slow but compiles sooner."""
_BRIEF_IF_PREPARED, _FULL_EFFORT_IF_PREPARED = COMPILATION // 2, 8 * COMPILATION
"""A model that prepares designs has a larger program, whose compiling takes more work to repay."""
_SMALLEST_BATCH = 2**19
"""A footprint that takes no time to speak of. Filling it lets small tables share programs."""
_PREPARATION = 16
"""About how many episodes can be answered in the time that their design takes to prepare."""
_WIDTHS = (1, 4, 16, *(2**power for power in range(6, 17)))
_MOST_TURNS = 8
MOST_LARGE_EPISODES = _MOST_TURNS**2
"""How many are in a search's batch, at most, if each one fills the memory by itself."""
_ANSWERS_IN_A_SEARCH_BATCH = 2**15
_WORTH_SHARING = 1.3
"""Sharing one more part may take this many times the padded rows."""


class Layout(NamedTuple):
    """The form of the batches that one compiled program takes."""

    shape: Shape
    """What each episode is padded to."""
    footprint: int
    """About how many numbers the model holds for one episode, with its gradients."""
    shared: tuple[str, ...]
    """The parts that the episodes of a row have in common. `values` is the parameters."""
    rows: int
    width: int
    at_once: tuple[int, int]
    """How many rows, and how many episodes of each, are worked on together."""
    effort: Effort
    skips_padding: bool
    """Whether the program stops at the last real row, so that a batch need not be full."""


class Load(NamedTuple):
    """How heavily some episodes will be used."""

    runs: int = 1
    """About how many times each is answered."""
    together: int = 1
    """How many of those times are usually asked for at once."""
    gradients: int = 0
    gains_from_rows: bool = True
    """Whether the episodes of one design save work by being in one row."""


def layouts(
    model: Model, episodes: Episodes, which: Indices, setting: Indices, load: Load, context: Context
) -> Iterator[tuple[Layout, Indices]]:
    """Plan the batches for the episodes `which`, whose parameters `setting` numbers.

    Each layout comes with the places in `which` that it serves.
    """
    footprint = functools.cache(functools.partial(episodes.footprint, model))
    parts = {name: tags[which] for name, tags in episodes.parts.items()}
    design = pd.factorize(next(iter(parts.values())))[0]
    preparation = _preparation(model, load)

    def cost(shape: Shape, places: Indices) -> float:
        work = _best_width(design[places], preparation, _WIDTHS[-1])[1] / (1 + preparation)
        is_possible = footprint(shape) <= LARGEST_FOOTPRINT
        return load.runs * footprint(shape) * work if is_possible else np.inf

    is_common = np.bincount(design)[design] >= preparation
    for shape, places in _merged(list(_by_size(episodes, which, is_common)), cost):
        tags = {name: each[places] for name, each in (parts | {"values": setting}).items()}
        yield _layout(model, episodes, shape, tags, load, context), places


def _preparation(model: Model, load: Load) -> float:
    """The work of starting a row, in episodes. In a search, sharing parameters saves a little."""
    if not load.gains_from_rows:
        return 0.0
    if prepares(model):
        return _PREPARATION
    return 0.5 if load.runs > 1 else 0.0


def _layout(
    model: Model,
    episodes: Episodes,
    shape: Shape,
    tags: dict[str, Tags],
    load: Load,
    context: Context,
) -> Layout:
    """The batch for some episodes of one shape, whose parts have these `tags`."""
    count, size = len(tags["values"]), episodes.footprint(model, shape) * (1 + load.gradients)
    in_memory, in_cache = (how_many_fit(size, capacity) for capacity in context.capacities)
    most = _most_in_a_batch(count, in_memory, in_cache, load)
    shared, width, rows = _sharing(tags, _preparation(model, load), max(most, _PREPARATION))
    skips_padding = load.runs > 1
    most_rows = max(most // width, 1)
    if skips_padding:
        # Longer batches save calls from Python, until padding them costs the host as much.
        answers = most_rows * width * episodes.slots(shape)
        most_rows *= min(how_many_fit(answers, _ANSWERS_IN_A_SEARCH_BATCH), _MOST_TURNS)
    rows = _rounded_rows(rows * load.together, size * width, most_rows)

    shares_preparation = prepares(model) and ("values" in shared or load.runs > 1)
    at_once = max(in_cache // width, 1), in_memory if shares_preparation else in_cache
    work = load.runs * max(count, rows * width) * size * hooks(model).footprint_passes()
    effort = _effort(model, work * context.pieces, load) if context.is_cpu else "full"
    return Layout(shape, size, shared, rows, width, at_once, effort, skips_padding)


def _most_in_a_batch(count: int, in_memory: int, in_cache: int, load: Load) -> int:
    """The largest batch for `count` episodes, of which so many fit in memory and in the cache."""
    if load.runs > 1:
        # The last few searches of a fit should not wait for a large batch of padding.
        return max(min(in_memory, 4 * in_cache), min(count // 4, _MOST_TURNS))
    # A long run's batches take several turns on the device, which saves work on the host.
    return in_memory * min(how_many_fit(4 * in_memory, count), _MOST_TURNS)


def _rounded_rows(needed: int, row_size: int, most: int) -> int:
    """The rows of a batch, rounded up so that tables of about one size share a program."""
    power_of_four = 4 ** math.ceil(math.log2(needed) / 2)
    return min(max(power_of_four, how_many_fit(row_size, _SMALLEST_BATCH)), most)


def _effort(model: Model, work: int, load: Load) -> Effort:
    """How hard a CPU's compiler should try, for this total footprint."""
    # A search can take many more steps than were foreseen.
    if work <= (_BRIEF_IF_PREPARED if prepares(model) and load.runs == 1 else _BRIEF):
        return "least"
    worth_full_effort = _FULL_EFFORT_IF_PREPARED if prepares(model) else COMPILATION
    # The small batches of a search run no faster for the full effort.
    return "less" if work <= worth_full_effort or load.runs > 1 else "full"


def prepares(model: Model) -> bool:
    """Whether the model has work that the episodes of one design can share."""
    return type(model).prepare is not Model.prepare


def within_limits(model: Model, episodes: Episodes) -> Bool[np.ndarray, " episodes"]:
    """The episodes that this model can answer in reasonable memory."""
    allowed = np.zeros(len(episodes.queries), bool)
    for shape, members in _by_size(episodes, np.arange(len(allowed)), allowed):
        allowed[members] = episodes.footprint(model, shape) <= LARGEST_FOOTPRINT
    return allowed


def how_many_fit(size: int, capacity: int) -> int:
    """The most things of this size that fit, rounded down to a power of two, and at least one."""
    return 2 ** int(math.log2(max(capacity // size, 1)))


def _by_size(
    episodes: Episodes, which: Indices, apart: Bool[np.ndarray, " n"]
) -> Iterator[tuple[Shape, Indices]]:
    """Episodes whose sizes are within a factor of two, with a shape that holds them all."""
    sizes, kinds = episodes.sizes[which], episodes.kinds[which]
    classes = 2 * kinds + apart
    for size in sizes.T:
        classes = 64 * classes + np.ceil(np.log2(np.maximum(size, 8))).astype(int)
    for each in np.sort(pd.unique(classes)):
        places = np.flatnonzero(classes == each)
        yield (int(kinds[places[0]]), *map(_rounded_up, sizes[places].max(axis=0))), places


def _rounded_up(size: int) -> int:
    """The next of 4, 8, …, 32, 40, 48, 56, 64, 80, …: at most a quarter more, past 16."""
    step = max(4, 2 ** (int(size - 1).bit_length() - 3))
    return max(-(-int(size) // step), 1) * step


def _merged(
    classes: list[tuple[Shape, Indices]], cost: Callable[[Shape, Indices], float]
) -> list[tuple[Shape, Indices]]:
    """Pad episodes to a larger shape wherever that wastes less time than compiling their own.

    The smallest go first, so that many small wastes are judged together.
    """
    merged: list[tuple[Shape, Indices]] = []
    for shape, places in sorted(classes, key=lambda each: each[0]):
        for number, (other, others) in reversed(list(enumerate(merged))):
            union = tuple(map(max, shape, other)), np.concatenate([others, places])
            apart = cost(shape, places) + cost(other, others)
            if shape[0] == other[0] and cost(*union) <= apart + _ONE_MORE_SHAPE:
                merged[number] = union
                break
        else:
            merged.append((shape, places))
    return merged


def _sharing(
    tags: dict[str, Tags], preparation: float, most: int
) -> tuple[tuple[str, ...], int, int]:
    """The parts to share, the width of a row, and the number of rows."""
    design, *others = tags
    shared, (width, work, rows) = [design], _best_width(tags[design], preparation, most)
    limit = _WORTH_SHARING * work
    for name in reversed(others if width > 1 else ()):
        tried = _best_width(tagged(*(tags[each] for each in (*shared, name))), preparation, most)
        if tried[1] <= limit:
            shared, (width, work, rows) = [*shared, name], tried
    return tuple(shared) if width > 1 else (design, "values"), width, rows


def _best_width(tags: np.ndarray, preparation: float, most: int) -> tuple[int, float, int]:
    """The width of row that takes least work, that work in episodes, and the number of rows."""
    if not preparation:
        return 1, len(tags), len(tags)
    sizes, counts = np.unique(np.bincount(pd.factorize(tags)[0]), return_counts=True)
    widths = np.array([width for width in _WIDTHS if width <= most])
    rows = -(-sizes // widths[:, None]) @ counts
    best = np.argmin(work := rows * (widths + preparation))
    return int(widths[best]), float(work[best]), int(rows[best])
