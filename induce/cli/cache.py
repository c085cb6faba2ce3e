"""The folder in which the command keeps what it has traced and compiled."""

import contextlib
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import platformdirs

from induce.execution import trace_cache
from induce.execution.programs import kept_in

_JAX_COMPLAINT = r"Error (reading|writing) persistent compilation cache entry for '(\w+)'"


@contextlib.contextmanager
def keeping_programs(with_traces: bool = True) -> Iterator[None]:
    """It is the user's cache folder, or else the one that JAX is given. An empty name is none.

    Traces are for the catalogue's models alone: a change in a user's code would go unnoticed.
    """
    own = platformdirs.user_cache_dir("induce")
    if not (name := os.environ.get("JAX_COMPILATION_CACHE_DIR", own)):
        yield
        return
    jax.config.update("jax_compilation_cache_dir", name)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    folder = Path(name)
    try:
        with (
            kept_in(folder) if with_traces else contextlib.nullcontext(),
            _discarding_damaged(folder),
        ):
            yield
    finally:
        # In a folder that the user named, compiled programs may be those of other projects.
        compiled = folder.glob("*-cache") if name == own else ()
        trace_cache.trim([*folder.glob(trace_cache.PATTERN), *compiled])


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
