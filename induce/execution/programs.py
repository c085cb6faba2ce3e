"""Compiles the verbs' hot functions."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import equinox as eqx
import jax

from induce import progress
from induce.execution import trace_cache

COMPILER_OPTIONS = {"xla_cpu_prefer_vector_width": 512}
_folders: list[Path] = []


@contextlib.contextmanager
def kept_in(folder: Path) -> Iterator[None]:
    """Until the block ends, each `program` keeps its traces in this folder."""
    _folders.append(folder)
    try:
        yield
    finally:
        _folders.pop()


def program(function: Callable[..., Any]) -> Callable[..., Any]:
    """`jitted`, with its traces kept in the folder that `kept_in` names."""

    @functools.wraps(function)
    def traced(*arguments: Any) -> Any:
        if not _folders or jax.local_device_count() > 1:
            return function(*arguments)
        return trace_cache.call_stored(_folders[-1], function, arguments)

    return jitted(traced, compiler_options=COMPILER_OPTIONS)


def jitted(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """`equinox.filter_jit`, for a function that is called from the host. It reports compiling."""

    @functools.wraps(function)
    def traced(*arguments: Any) -> Any:
        progress.compiling_begins()
        return function(*arguments)

    compiled = eqx.filter_jit(traced, **options)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        try:
            return compiled(*arguments)
        finally:
            progress.compiling_ends()

    return call
