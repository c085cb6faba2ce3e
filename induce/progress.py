"""Says how far a run has come: by bars on a terminal, or else by a plain line now and then."""

import contextlib
import contextvars
import itertools
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress, Task

Item = TypeVar("Item")
PAUSES = (20.0, 20.0, 40.0, 60.0, 120.0)
"""The seconds before each plain line. The last pause repeats."""

_stages = contextvars.ContextVar[Progress | None]("stages", default=None)
_announced = contextvars.ContextVar[set[str]]("announced")
_compiling_threads: set[int] = set()


@contextlib.contextmanager
def reporting(wanted: bool) -> Iterator[None]:
    """Shows the stages that this thread enters until the block ends."""
    console, finished = Console(stderr=True), threading.Event()
    has_bars = console.is_terminal or console.is_jupyter
    stages = Progress(console=console, transient=True, disable=not has_bars)
    token = _stages.set(stages if wanted else None)
    _announced.set(set())
    if wanted and not has_bars:
        threading.Thread(target=_write_lines, args=(stages, finished), daemon=True).start()
    try:
        yield
    finally:
        finished.set()
        stages.live.stop()
        _stages.reset(token)


@contextlib.contextmanager
def stage(
    name: str, total: int | None = None, done: int = 0, is_steady: bool = True
) -> Iterator[Callable[[int], None]]:
    """A part of the work, which may lie within another. It gives a function that counts steps.

    Unless its pace `is_steady`, a line says nothing of its time left.
    """
    if (stages := _stages.get()) is None:
        yield lambda _: None
        return
    task = stages.add_task(name, total=total, completed=done, done_before=done, is_steady=is_steady)
    stages.start()
    try:
        yield lambda steps: stages.advance(task, steps)
    finally:
        stages.remove_task(task)
        if not stages.tasks:
            stages.live.stop()


def announce(text: str) -> None:
    """Says what is about to take long, once in a run, unless progress is hidden."""
    if (stages := _stages.get()) is not None and text not in (said := _announced.get()):
        said.add(text)
        stages.console.print(text, markup=False, highlight=False, emoji=False, soft_wrap=True)


def tracked(items: Iterable[Item], name: str, total: int, done: int = 0) -> Iterator[Item]:
    """The items, as a stage with one step for each."""
    with stage(name, total, done) as advance:
        for item in items:
            yield item
            advance(1)


def compiling_begins() -> None:
    _compiling_threads.add(threading.get_ident())


def compiling_ends() -> None:
    _compiling_threads.discard(threading.get_ident())


def _write_lines(stages: Progress, finished: threading.Event) -> None:
    start = time.monotonic()
    for pause in itertools.chain(PAUSES, itertools.repeat(PAUSES[-1])):
        if finished.wait(pause):
            return
        parts = list(_descriptions(stages.tasks))
        if _compiling_threads:
            parts.append("compiling")
        doing = "; ".join(parts) or "working on the table"
        print(f"After {_duration(time.monotonic() - start)}: {doing}.", file=sys.stderr, flush=True)


def _descriptions(tasks: list[Task]) -> Iterable[str]:
    """Each stage once, though two pieces may be in it. Only the outermost has its time left."""
    outermost = next((task for task in tasks if task.total and task.fields["is_steady"]), None)
    texts: dict[str, str] = {}
    for task in tasks:
        share = f", {task.percentage:.0f}% done" if task.total else ""
        left = f", {_time_left(task)}" if task is outermost else ""
        texts.setdefault(task.description, task.description + share + left)
    return texts.values()


def _time_left(task: Task) -> str:
    if (steps := task.completed - task.fields["done_before"]) > 0:
        return f"about {_duration((task.elapsed or 0) / steps * (task.remaining or 0))} left"
    return "time left not yet known"


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
