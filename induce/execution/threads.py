"""Runs independent tasks side by side, with few enough under way that memory stays flat."""

import collections
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from induce.execution.devices import Context, computing_on

Result = TypeVar("Result")
Task = tuple[Callable[[], Result], float]
"""A call, and how many of the places for tasks it takes up."""


def in_order(
    submit: Callable[[Any], Any], tasks: Iterable[Task[Result]], places: Callable[[], int]
) -> Iterator[Result]:
    """The tasks' results. `submit` starts a call, and gives its future."""
    waiting: collections.deque[tuple[Any, float]] = collections.deque()
    try:
        for call, size in tasks:
            while waiting and size + sum(each for _, each in waiting) > places():
                yield waiting.popleft()[0].result()
            waiting.append((submit(call), size))
        while waiting:
            yield waiting.popleft()[0].result()
    finally:
        for future, _ in waiting:
            future.cancel()


def in_threads(tasks: Iterable[Task[Result]], context: Context) -> Iterator[Result]:
    """`in_order`, on this machine. The caller makes the next tasks while these run."""

    def scoped(call: Callable[[], Result]) -> Result:
        with computing_on(context.devices[0].platform):
            return call()

    if isinstance(tasks, Sequence) and len(tasks) == 1:
        yield scoped(tasks[0][0])  # Starting a thread can take as long as a small task.
        return
    with ThreadPoolExecutor(context.threads) as pool:
        yield from in_order(
            lambda call: pool.submit(scoped, call), tasks, lambda: 2 * context.threads
        )
