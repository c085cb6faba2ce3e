"""Compiles the verbs' hot functions."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal

import equinox as eqx
import jax

from induce import progress
from induce.execution.compiling import trace_cache
from induce.execution.compiling.deep_calls import with_deep_stack

Effort = Literal["least", "less", "full"]
"""How hard the CPU's compiler tries. With less, a program is ready sooner and may run slower."""
COMPILER_OPTIONS: dict[str, Any] = {
    "xla_cpu_prefer_vector_width": 512,
    # Trying many versions of each kernel is most of compiling for a card, and gains nothing here.
    "xla_gpu_autotune_level": 0,
    "xla_gpu_enable_triton_gemm": False,
}
_OLDER_EMITTERS: dict[str, Any] = {"xla_cpu_use_fusion_emitters": False}
"""Where JAX has them, they compile a third sooner, but a learning curve runs 3 times slower."""
_folders: list[Path | None] = []
"""One for each verb that is running. Its threads must see it too."""
_tracing = threading.RLock()
"""Python traces no faster in two threads. In turn, one compiles while the next traces."""


@contextlib.contextmanager
def kept_in(folder: Path | None) -> Iterator[None]:
    """Until the block ends, each `program` keeps its traces in this folder, or else nowhere."""
    _folders.append(folder)
    try:
        yield
    finally:
        _folders.remove(folder)


def program(function: Callable[..., Any], keeps_traces: bool = True) -> Callable[..., Any]:
    """`equinox.filter_jit` for a call from the host, which may say what `effort` it is worth.

    Its traces are kept in the folder that `kept_in` names.
    """

    @functools.wraps(function)
    def traced(*arguments: Any) -> Any:
        progress.compiling_begins()
        folder = _folders[-1] if _folders and all(_folders) else None
        with _tracing:
            if folder is None or not keeps_traces:
                return with_deep_stack(lambda: function(*arguments))
            return with_deep_stack(lambda: trace_cache.call_stored(folder, function, arguments))

    @functools.cache
    def compiled(effort: Effort) -> Callable[..., Any]:
        options = dict(COMPILER_OPTIONS)
        if effort != "full" and _has_older_emitters():
            options |= _OLDER_EMITTERS
        if effort == "least":
            options["xla_backend_optimization_level"] = 0
        return eqx.filter_jit(traced, compiler_options=options)  # type: ignore[call-overload]

    @functools.wraps(function)
    def call(*arguments: Any, effort: Effort = "full") -> Any:
        try:
            return compiled(effort)(*arguments)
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
