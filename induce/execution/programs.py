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
_OLDER_EMITTERS: dict[str, Any] = {"xla_cpu_use_fusion_emitters": False}
"""They compile a third sooner, in the versions of JAX that still have them."""
_folders: list[Path | None] = []
"""One for each verb that is running. Its threads must see it too."""


@contextlib.contextmanager
def kept_in(folder: Path | None) -> Iterator[None]:
    """Until the block ends, each `program` keeps its traces in this folder, or else nowhere."""
    _folders.append(folder)
    try:
        yield
    finally:
        _folders.remove(folder)


def program(function: Callable[..., Any], keeps_traces: bool = True) -> Callable[..., Any]:
    """`equinox.filter_jit` for a call from the host, which says `is_brief` if it will run little.

    Its traces are kept in the folder that `kept_in` names.
    """

    @functools.wraps(function)
    def traced(*arguments: Any) -> Any:
        progress.compiling_begins()
        folder = _folders[-1] if _folders and all(_folders) else None
        if folder is None or not keeps_traces:
            return function(*arguments)
        return trace_cache.call_stored(folder, function, arguments)

    @functools.cache
    def compiled(is_brief: bool) -> Callable[..., Any]:
        options = COMPILER_OPTIONS | (_OLDER_EMITTERS if _has_older_emitters() else {})
        if is_brief:
            options["xla_backend_optimization_level"] = 0
        return eqx.filter_jit(traced, compiler_options=options)  # type: ignore[call-overload]

    @functools.wraps(function)
    def call(*arguments: Any, is_brief: bool = False) -> Any:
        try:
            return compiled(is_brief)(*arguments)
        finally:
            progress.compiling_ends()

    return call


@functools.cache
def _has_older_emitters() -> bool:
    try:
        jax.jit(lambda: 0).lower().compile(_OLDER_EMITTERS)
    except jax.errors.JaxRuntimeError:
        return False
    return True
