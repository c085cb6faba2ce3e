"""Where, and in what precision, the verbs compute."""

import contextlib
import math
import os
import threading
from collections.abc import Iterator
from typing import NamedTuple

import jax
import scipy.linalg  # noqa: F401  JAX borrows its BLAS, which must be loaded to be limited.
from jaxtyping import PRNGKeyArray
from threadpoolctl import threadpool_limits

from induce.messages import InputError, check_choice, check_seed
from induce.progress import reporting

Devices = tuple[jax.Device, ...]
_NUMBERS_ON_CPU, _NUMBERS_IN_CACHE = 2**24, 2**20
_BYTES_PER_NUMBER = 128
"""Eight, and a margin for gradients, temporaries and the batches that wait their turn."""
_TURNS_ON_A_CARD = 4
"""One such part of a batch fills a card, so the last searches of a fit can skip the others."""
_MOST_THREADS = 16
BATCHES_PER_CARD = 2
_limiting = threading.Lock()
_limits: list[threadpool_limits] = []
"""One for each verb that is running."""


class Context(NamedTuple):
    """What every verb is told about how to run."""

    seed: int
    devices: Devices
    threads: int
    """How many batches of work run side by side."""
    pieces: int = 1
    """How many like parts of a run share this one's programs, and so repay compiling them well."""

    @property
    def key(self) -> PRNGKeyArray:
        return jax.random.key(self.seed)

    @property
    def is_cpu(self) -> bool:
        return self.devices[0].platform == "cpu"

    @property
    def processors(self) -> int:
        """How many batches are really computed at once. A card's second one only waits its turn."""
        return self.threads if self.is_cpu else len(self.devices)

    @property
    def capacities(self) -> tuple[int, int]:
        """About how many numbers a batch may hold in a device's memory, and work on in one turn."""
        if self.is_cpu:
            return _NUMBERS_ON_CPU, _NUMBERS_IN_CACHE
        memory = min((each.memory_stats() or {}).get("bytes_limit", 2**32) for each in self.devices)
        return capacities_of_card(memory)

    def on_host(self) -> "Context":
        """For work that a CPU ends before a card would have compiled it, or been sent it."""
        if self.is_cpu:
            return self
        try:
            hosts = tuple(jax.local_devices(backend="cpu")[:1])
        except RuntimeError:  # JAX_PLATFORMS leaves the CPU out.
            return self
        return self._replace(devices=hosts, threads=_threads(hosts))


def capacities_of_card(memory: int) -> tuple[int, int]:
    """The `Context.capacities` of a card with this many bytes."""
    numbers = 2 ** int(math.log2(memory / _BYTES_PER_NUMBER))
    return numbers, numbers // _TURNS_ON_A_CARD


@contextlib.contextmanager
def running(
    seed: int, device: str | None, progress: bool, turn: tuple[int, int] = (0, 1)
) -> Iterator[Context]:
    """Set up a verb's device, precision and progress reports, for the length of the block.

    A card gets only what is sent to it, such as batches. The many small steps stay on the host.
    `turn` is this process's place among those that share the machine, and their number.
    """
    check_seed(seed)
    with computing_on(device) as first, reporting(progress), _blas_on_one_thread():
        devices = dealt(tuple(jax.local_devices(backend=first.platform)), *turn)
        context = Context(seed, devices, _threads(devices))
        with jax.default_device(context.on_host().devices[0]):
            yield context


@contextlib.contextmanager
def _blas_on_one_thread() -> Iterator[None]:
    """Batches already fill the cores, and BLAS's own threads would only wait for one another."""
    with _limiting:
        _limits.append(threadpool_limits(1, "blas"))
    try:
        yield
    finally:
        with _limiting:
            # Whichever verb ends, the latest limit goes. So the last restores the user's own.
            _limits.pop().restore_original_limits()


def dealt(devices: Devices, place: int, processes: int) -> Devices:
    """One process's share of the devices. Two have the same only if there are too few."""
    return devices[place % len(devices) :: processes]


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


def _threads(devices: Devices) -> int:
    """XLA keeps few of a CPU's cores busy with one batch, and a card needs its next one ready."""
    if devices[0].platform != "cpu":
        return BATCHES_PER_CARD * len(devices)
    # A cluster's scheduler can allow fewer cores than there are.
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(min(cores or 1, _MOST_THREADS), len(devices))
