"""A row of counts for each program and size of card."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.card.compiler import JAX_SHARE, caught, compiled
from benchmarks.card.counting import counts_of, scratch_of
from benchmarks.card.programs import PROGRAMS
from induce.execution.batch import Batch
from induce.execution.devices import BATCHES_PER_CARD
from induce.messages import without_notes

HEADINGS = ["Program", "Card", "Episodes", "Launches", "Written", "Solver calls", "Peak memory"]


def rows(name: str, gigabytes: list[int]) -> Iterator[tuple[list[str], bool]]:
    """For each size of card: the cells of the table, and whether the program fits."""
    title, verb, module, function = PROGRAMS[name]
    for size in gigabytes:
        with without_notes():
            call = caught(lambda: verb(np.random.default_rng(0)), module, function, size * 10**9)
        program, episodes = compiled(*call), _episodes(call[1])
        text = program.as_text() or ""
        counts, memory = counts_of(text), _peak_bytes(program.memory_analysis()) + scratch_of(text)
        written = _size(counts.written / episodes) + " each" if episodes else _size(counts.written)
        cells = [title, f"{size} GB", f"{episodes:,}" if episodes else ""]
        cells += [f"{counts.launches:,}{'+' * bool(counts.open_loops)}", written]
        cells += [f"{counts.solver_calls:,}", _size(memory)]
        yield cells, BATCHES_PER_CARD * memory <= JAX_SHARE * size * 1e9


def _size(count: float) -> str:
    scale, unit = (1e9, "GB") if count >= 1e9 else (1e6, "MB") if count >= 1e5 else (1e3, "kB")
    return f"{count / scale:,.2f} {unit}"


def _episodes(arguments: tuple[Any, ...]) -> int | None:
    batches = (each for each in arguments if isinstance(each, Batch))
    return next((np.size(each.by_episode.identity) // 2 for each in batches), None)


def _peak_bytes(memory: Any) -> int:
    return memory.argument_size_in_bytes + memory.output_size_in_bytes + memory.temp_size_in_bytes
