"""The hardware and the libraries that a run used, and how fast the hardware can do arithmetic."""

import importlib.metadata
import os
import platform
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp

from induce.execution.compiling.programs import program
from induce.execution.devices import computing_on
from induce.messages import InputError

_PACKAGES = ("jax", "jaxlib", "numpy", "numpyro", "pandas", "scipy", "scikit-learn", "tinygp")


def peak_memory() -> int:
    """In bytes, of this process or of its largest child."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return max(map(peak_of, usages))


def peak_of(usage: resource.struct_rusage) -> int:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def describe() -> dict[str, Any]:
    """A device that is missing has the name None."""
    installed = {each.name.lower(): each.version for each in importlib.metadata.distributions()}
    names = [name for name in ("induce", *_PACKAGES, "gpytorch", "torch") if name in installed]
    return {
        "hardware": {"cpu": f"{_processor()}, {os.cpu_count()} cores", "gpu": _cards()},
        "versions": {"python": platform.python_version()} | {n: installed[n] for n in names},
        "precision": "float64",
    }


def limits(device: str) -> dict[str, float]:
    """The most operations a second, of each kind, that XLA reaches there in float64."""
    size, side, streams = (
        (2**14, 1024, os.cpu_count() or 1) if device == "cpu" else (2**24, 8192, 1)
    )

    def rate(step: Callable[[Any], Any], shape: tuple[int, ...], count: int, loops: int) -> float:
        looped = program(lambda x: jax.lax.fori_loop(0, loops, lambda _, x: step(x), x))

        def run(_: int) -> None:
            with computing_on(device):
                looped(jnp.full(shape, 1 / shape[0])).block_until_ready()

        def seconds() -> float:
            start = time.perf_counter()
            list(pool.map(run, range(streams)))
            return time.perf_counter() - start

        with ThreadPoolExecutor(streams) as pool:
            return streams * loops * count / min(seconds() for _ in range(5))

    def eight_times(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
        return lambda x: sum(function(x + shift) for shift in range(1, 9))

    return {
        "flops": rate(lambda x: x @ x, (side, side), 2 * side**3, 4),
        "divisions": rate(eight_times(lambda x: 1 / x), (size,), 8 * size, 500),
        "exponentials": rate(eight_times(lambda x: jnp.exp(-x)), (size,), 8 * size, 200),
    }


def _cards() -> str | None:
    try:
        with computing_on("gpu") as card:
            return f"{len(jax.local_devices(backend='gpu'))} × {card.device_kind}"
    except InputError:
        return None


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text().splitlines() if listing.exists() else []
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    return next(names, platform.processor())
