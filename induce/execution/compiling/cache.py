"""The folder in which the verbs keep what they have traced and compiled."""

import contextlib
import os
import re
import threading
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import platformdirs
from jax.experimental.compilation_cache import compilation_cache

from induce.execution.compiling import trace_cache
from induce.execution.compiling.programs import kept_in

_FOLDER, _LEAST_SECONDS = "jax_compilation_cache_dir", "jax_persistent_cache_min_compile_time_secs"
_LOG_LEVEL = "jax_logging_level"
_XLA_LEVELS = {"1": "WARNING", "2": "ERROR"}
_LINES_OF_SOURCE = "jax_traceback_in_locations_limit"
"""How many JAX notes for each operation. Only a profiler reads them."""
_JAX_COMPLAINT = r"Error (reading|writing) persistent compilation cache entry for '(\w+)'"
_in_charge = threading.Lock()


@contextlib.contextmanager
def keeping_programs(with_traces: bool = True) -> Iterator[None]:
    """Until the block ends, keep compiled programs on disk and reuse those that are there.

    The folder is the user's cache folder, or else the one that JAX is given. An empty name is none.

    Traces are for the catalogue's models alone: a change in a user's code would go unnoticed.
    """
    own, chosen = platformdirs.user_cache_dir("induce"), jax.config.values[_FOLDER]
    if not (name := os.environ.get("JAX_COMPILATION_CACHE_DIR", chosen or own)):
        yield
        return
    with contextlib.ExitStack() as stack:
        stack.enter_context(kept_in(Path(name) if with_traces else None))
        # Of verbs that run side by side, the first looks after the folder.
        if _in_charge.acquire(blocking=False):
            stack.callback(_in_charge.release)
            stack.callback(_trim, Path(name), is_own=name == own)
            stack.enter_context(_compiling_into(name))
            stack.enter_context(_without_xla_log())
            stack.enter_context(_discarding_damaged(Path(name)))
        yield


def _trim(folder: Path, is_own: bool) -> None:
    # In a folder that the user named, compiled programs may be those of other projects.
    compiled = folder.glob("*-cache") if is_own else ()
    trace_cache.trim([*folder.glob(trace_cache.PATTERN), *compiled])


@contextlib.contextmanager
def _compiling_into(folder: str) -> Iterator[None]:
    """The caller's own settings of JAX come back when the block ends."""

    def apply(settings: dict[str, Any]) -> None:
        for name, value in settings.items():
            jax.config.update(name, value)
        # JAX looks at them only once.
        compilation_cache.reset_cache()

    ours = {_FOLDER: folder, _LEAST_SECONDS: 0, _LINES_OF_SOURCE: 0}
    before = {name: jax.config.values[name] for name in ours}
    apply(ours)
    try:
        yield
    finally:
        apply(before)


@contextlib.contextmanager
def _without_xla_log() -> Iterator[None]:
    """XLA logs false alarms about the processor, as errors, for each program that it loads."""
    chosen = jax.config.values[_LOG_LEVEL]
    is_chosen = chosen not in (None, "NOTSET")
    level = chosen if is_chosen else _XLA_LEVELS.get(os.environ.get("TF_CPP_MIN_LOG_LEVEL", "1"))
    if level not in ("WARNING", "ERROR"):  # The user wants all of the log, or has silenced it.
        yield
        return
    jax.config.update(_LOG_LEVEL, "CRITICAL")
    if not is_chosen:
        # Taking the level back restores Python's loggers, and leaves XLA's as it is.
        jax.config.update(_LOG_LEVEL, chosen)
    try:
        yield
    finally:
        jax.config.update(_LOG_LEVEL, level)  # XLA's own, and then JAX's setting as it was.
        jax.config.update(_LOG_LEVEL, chosen)


@contextlib.contextmanager
def _discarding_damaged(folder: Path) -> Iterator[None]:
    """JAX warns of a damaged program and compiles it again, but never replaces the entry."""
    usual = warnings.showwarning

    def show(message: Warning | str, *details: Any, **more: Any) -> None:
        if not (complaint := re.match(_JAX_COMPLAINT, str(message))):
            usual(message, *details, **more)
            return
        with contextlib.suppress(OSError):
            for entry in folder.glob(f"{complaint[2]}-*-cache"):
                entry.unlink()

    with warnings.catch_warnings():
        warnings.filterwarnings("always", _JAX_COMPLAINT)
        warnings.showwarning = show
        yield
