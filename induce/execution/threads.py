"""Runs independent tasks side by side, with few enough under way that memory stays flat."""

import collections
import contextlib
import contextvars
import functools
import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, as_completed
from typing import Any, TypeVar

import jax

from induce.execution.devices import Context

Key = TypeVar("Key")
Result = TypeVar("Result")
Task = tuple[Callable[..., Result], float]
"""A call, and how many of the places for tasks it takes up."""
Starter = Callable[[Callable[[], Any]], Future[Any]]
_PIECES_AT_ONCE = 2
"""Each holds its own batches in memory, and Python traces for only one at a time."""
_abandoned = contextvars.ContextVar[threading.Event | None]("abandoned", default=None)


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


def in_threads(
    tasks: Iterable[Task[Result]], context: Context, stop: Callable[[], None] = lambda: None
) -> Iterator[Result]:
    """`in_order`, on this machine's devices in turn. The caller makes more tasks meanwhile.

    `stop` is called at the end, to cut long tasks short after an error or an interruption.
    """
    devices = itertools.cycle(context.devices)

    tasks = _until_abandoned(tasks)
    if len(first := list(itertools.islice(tasks, 2))) == 1:
        # Starting a thread can take as long as a small task.
        yield _on_device(first[0][0], next(devices))
        return
    with ThreadPoolExecutor(context.threads) as pool, contextlib.ExitStack() as ending:
        ending.callback(stop)
        yield from in_order(
            lambda call: pool.submit(_on_device, call, next(devices)),
            itertools.chain(first, tasks),
            lambda: 2 * context.threads,
        )


def side_by_side(
    pieces: Mapping[Key, Callable[[Context], Result]], context: Context
) -> Iterator[tuple[Key, Result]]:
    """Whole pieces' results, as they end. One compiles, on one core, while another searches."""
    with _starting_pieces(context) as start:
        keys = {start(piece): key for key, piece in pieces.items()}
        yield from ((keys[future], future.result()) for future in as_completed(keys))


def overlapped(pieces: Iterable[Callable[[Context], Result]], context: Context) -> Iterator[Result]:
    """Whole pieces' results, in order. One has its tables built or written while another runs."""
    with _starting_pieces(context) as start:
        yield from in_order(start, ((piece, 1) for piece in pieces), lambda: _PIECES_AT_ONCE + 1)


@contextlib.contextmanager
def _starting_pieces(context: Context) -> Iterator[Callable[[Any], Future[Any]]]:
    """A function that starts a piece as soon as there is a place for it.

    After an error or an interruption, those under way end with the batches that they have begun.
    """
    abandoned, at_once = threading.Event(), min(context.threads, _PIECES_AT_ONCE)
    # A card has memory for only so many batches, whichever piece they belong to.
    share = context if context.is_cpu else context._replace(threads=context.threads // at_once)

    def run(piece: Callable[[Context], Result]) -> Result:
        _abandoned.set(abandoned)
        return piece(share)

    with in_background(context.on_host()._replace(threads=at_once)) as start:
        try:
            # With a copy of this thread's variables, each reports its progress in the same place.
            yield lambda piece: start(functools.partial(contextvars.copy_context().run, run, piece))
        finally:
            abandoned.set()


def _until_abandoned(tasks: Iterable[Task[Result]]) -> Iterator[Task[Result]]:
    for task in tasks:
        if (abandoned := _abandoned.get()) and abandoned.is_set():
            raise CancelledError
        yield task


@contextlib.contextmanager
def in_background(context: Context) -> Iterator[Starter]:
    """A function that starts a call. Those that have not begun when the block ends are dropped."""
    pool = ThreadPoolExecutor(context.threads)
    try:
        yield lambda call: pool.submit(_on_device, call, context.devices[0])
    finally:
        pool.shutdown(cancel_futures=True)


def _on_device(call: Callable[[], Result], device: jax.Device) -> Result:
    with jax.enable_x64(True), jax.default_device(device):
        return call()
