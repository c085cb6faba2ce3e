"""Times one workload on one device, and its peers on the CPU. Each needs a process of its own."""

import contextlib
import importlib.util
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from benchmarks.harness import machine
from benchmarks.harness.workload import Peer, Run, Workload
from benchmarks.workloads import WORKLOADS
from induce.execution.devices import computing_on
from induce.messages import without_notes

Figures = dict[str, Any]
_REPEATS, _MOST_REPEATS = 3, 9
_SHORT_RUN, _LONG_RUN = 1.0, 30.0


class _Timing(NamedTuple):
    seconds: float
    compile_seconds: float
    cores: float
    result: Any


def throughput(name: str, device: str, size: int) -> tuple[float, float]:
    """A workload's units a second at one size, and its error. One run compiles, and three count."""
    workload = WORKLOADS[name]
    with computing_on(device), without_notes():
        inputs = workload.inputs(size, np.random.default_rng(0))
        run = workload.set_up(inputs, device)
        first, *timings = (_timed(run) for _ in range(1 + _REPEATS))
    rate = size / float(np.median([each.seconds for each in timings]))
    return rate, workload.error(inputs, first.result)


def measure(name: str, device: str, tiny: bool, with_peers: bool = True) -> Figures:
    """Every timed run has new inputs. The peers get the first few of the last of them."""
    workload, rng, sweep = WORKLOADS[name], np.random.default_rng(0), []
    sizes, repeats = ((1,), 1) if tiny else (workload.sizes, _REPEATS)
    with computing_on(device) as hardware, without_notes():
        for size in sizes:
            timings: list[_Timing] = []
            while _needs_more(timings, repeats):
                inputs = workload.inputs(size, rng)
                timing = _timed(workload.set_up(inputs, device))
                result, amount = timing.result, _amount(workload, timing.result, size)
                timings.append(timing._replace(result=amount))
            steady = timings[1:] if len(timings) > repeats else timings
            costs = {"size": size, "compile_seconds": sum(t.compile_seconds for t in timings)}
            costs["first_run_seconds"] = timings[0].seconds + timings[0].compile_seconds
            sweep.append(costs | _summary(steady) | {"peak_bytes": _peak_bytes(hardware)})
    with computing_on("cpu"):
        peers = [
            _peer(workload, each, inputs, size, repeats)
            for each in workload.peers * (with_peers and device == "cpu")
        ]
        figures: Figures = {"sweep": sweep, "peers": peers, "error": workload.error(inputs, result)}
    if workload.operations is not None:
        counts, limits = workload.operations(), machine.limits(device)
        floor = sum(count / limits[kind] for kind, count in counts.items())
        figures["limit"] = {"operations": counts, "per_second": limits, "seconds_each": floor}
    return figures


def _needs_more(timings: list[_Timing], repeats: int) -> bool:
    """The first run only warms up, unless it is long. Short ones are repeated more."""
    if len(timings) < repeats or repeats == 1:
        return len(timings) < repeats
    if len(timings) == repeats:
        return timings[0].seconds < _LONG_RUN
    return timings[-1].seconds < _SHORT_RUN and len(timings) <= _MOST_REPEATS


def _peer(workload: Workload, peer: Peer, inputs: Any, size: int, repeats: int) -> Figures:
    figures: Figures = {"name": peer.name, "size": min(size, peer.most)}
    figures["target"] = peer.target if repeats > 1 else None
    if peer.needs and not importlib.util.find_spec(peer.needs):
        return figures
    some = jax.tree.map(lambda each: each[: peer.most], inputs)
    run = peer.set_up(some, "cpu")
    warm_up = [_timed(run)] if peer.compiles and repeats > 1 else []
    timings = [_timed(run) for _ in range(min(repeats, peer.repeats))]
    result = timings[-1].result
    timings = [t._replace(result=_amount(workload, t.result, figures["size"])) for t in timings]
    figures["compile_seconds"] = sum(each.compile_seconds for each in warm_up + timings)
    error = workload.error(some, result) if peer.is_comparable else None
    return figures | _summary(timings) | {"error": error}


def _amount(workload: Workload, result: Any, size: int) -> float:
    return size if workload.amount is None else workload.amount(result)


def _summary(timings: list[_Timing]) -> Figures:
    each = [timing.seconds / timing.result for timing in timings]
    return {
        "run_seconds": [timing.seconds for timing in timings],
        "seconds_each": {"median": float(np.median(each)), "least": min(each), "most": max(each)},
        "cores_busy": float(np.median([timing.cores for timing in timings])),
    }


def _timed(run: Run) -> _Timing:
    with _compiling() as spans:
        start, busy = time.perf_counter(), time.process_time()
        result = run()
        seconds, busy = time.perf_counter() - start, time.process_time() - busy
    # The spans nest, and overlap between threads.
    compiling = reached = 0.0
    for begin, end in sorted(spans):
        compiling, reached = compiling + max(end - max(begin, reached), 0), max(reached, end)
    return _Timing(seconds - compiling, compiling, busy / seconds, result)


@contextlib.contextmanager
def _compiling() -> Iterator[list[tuple[float, float]]]:
    """When JAX traces, lowers or compiles."""
    spans = []

    def listen(event: str, start_time: float, end_time: float, **_: Any) -> None:
        if event.startswith("/jax/core/compile/"):
            spans.append((start_time, end_time))

    jax.monitoring.register_event_time_span_listener(listen)
    try:
        yield spans
    finally:
        jax.monitoring.unregister_event_time_span_listener(listen)


def _peak_bytes(device: jax.Device) -> int:
    """On a GPU, its own memory; else that of this process or its largest child, inputs included."""
    if device.platform != "cpu":
        return device.memory_stats()["peak_bytes_in_use"]
    return machine.peak_memory()
