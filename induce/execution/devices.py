"""Where, and in what precision, the verbs compute."""

import contextlib
import math
import os
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, PartitionSpec
from jaxtyping import PRNGKeyArray

from induce.messages import InputError, check_choice, check_seed
from induce.progress import reporting

Devices = tuple[jax.Device, ...]
_NUMBERS_ON_CPU, _NUMBERS_IN_CACHE = 2**24, 2**20
_BYTES_PER_NUMBER = 128
"""Eight, and a margin for gradients, temporaries and the chunks that wait their turn."""
_MOST_THREADS = 16


class Context(NamedTuple):
    """What every verb is told about how to run."""

    seed: int
    devices: Devices
    threads: int
    """How many chunks of work run side by side."""

    @property
    def key(self) -> PRNGKeyArray:
        return jax.random.key(self.seed)

    @property
    def room(self) -> int:
        """About how many numbers a chunk of work may hold on each device."""
        if self.devices[0].platform == "cpu":
            return _NUMBERS_ON_CPU
        memory = min((each.memory_stats() or {}).get("bytes_limit", 2**32) for each in self.devices)
        return 2 ** int(math.log2(memory / _BYTES_PER_NUMBER))

    @property
    def working_room(self) -> int:
        """How many of them to work on at once, where the episodes have no work to share."""
        return _NUMBERS_IN_CACHE if self.devices[0].platform == "cpu" else self.room


@contextlib.contextmanager
def running(seed: int, device: str | None, progress: bool) -> Iterator[Context]:
    check_seed(seed)
    with computing_on(device) as first, reporting(progress):
        devices = tuple(jax.local_devices(backend=first.platform))
        yield Context(seed, devices, _threads(devices))


@contextlib.contextmanager
def computing_on(device: str | None) -> Iterator[jax.Device]:
    """Float64 on the named device, or on JAX's first choice, until the block ends.

    JAX keeps these settings per thread.
    """
    if device is not None:
        check_choice("device", device, ("cpu", "gpu"))
    try:
        chosen = jax.local_devices(backend=device)[0]
    except RuntimeError as error:
        if device != "gpu":
            raise
        raise InputError(
            "A GPU was asked for, and JAX finds none. Use --device cpu or, on a machine with an "
            'NVIDIA card, install its support from a clone with: pip install ".[cuda]"'
        ) from error
    with jax.enable_x64(True), jax.default_device(chosen):
        yield chosen


def sharded(batched: Callable[..., Any], devices: Devices) -> Callable[..., Any]:
    """The same function, with the first axis of its arguments and results shared among devices."""
    if len(devices) == 1:
        return batched
    mesh, split = Mesh(np.array(devices), ("episodes",)), PartitionSpec("episodes")
    return jax.shard_map(batched, mesh=mesh, in_specs=split, out_specs=split, check_vma=False)


def _threads(devices: Devices) -> int:
    """XLA keeps few of a CPU's cores busy with one chunk, and a card needs its next one ready."""
    if len(devices) > 1:
        return 1  # Programs that exchange gradients must start on every device in one order.
    if devices[0].platform != "cpu":
        return 2
    # A cluster's scheduler can allow fewer cores than there are.
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_THREADS)
