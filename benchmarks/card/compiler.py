"""Catches a verb's program as it would go to a card, and compiles it for an H100."""

import contextlib
import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any
from unittest import mock

import equinox as eqx
import jax
from jax.experimental import topologies

from induce.execution.compiling.programs import COMPILER_OPTIONS
from induce.execution.devices import Context, capacities_of_card

# The H100 SXM's figures, as XLA lists them in openxla/xla (tools/hlo_opt/gpu_specs).
_H100 = {
    "core_count": 132,
    "fpus_per_core": 128,
    "clock_rate_ghz": 1.98,
    "memory_bandwidth": 3_352_320_000_000,
    "device_memory_size": 84_978_434_048,
    "l2_cache_size": 50 * 2**20,
    "threads_per_warp": 32,
    "threads_per_block_limit": 1024,
    "threads_per_core_limit": 2048,
    "shared_memory_per_block": 48 * 1024,
    "shared_memory_per_block_optin": 227 * 1024,
    "shared_memory_per_core": 228 * 1024,
    "registers_per_block_limit": 2**16,
    "registers_per_core_limit": 2**16,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 2**16 - 1,
    "block_dim_limit_z": 2**16 - 1,
    "cuda_compute_capability": "{ major: 9 }",
}
JAX_SHARE = 0.75
"""Of a card's memory, which JAX takes as it starts."""


class _CaughtError(Exception):
    """Ends a verb once it has called the program."""


def caught(
    verb: Callable[[], Any], module: ModuleType, name: str, memory: int
) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    """The module's program and its arguments, if the verb ran on a card with this many bytes.

    The verb runs on the CPU until then.
    """
    program, calls = getattr(module, name), []

    def catch(*arguments: Any, **options: Any) -> Any:
        calls.append(arguments)
        raise _CaughtError

    capacities = capacities_of_card(int(JAX_SHARE * memory))
    as_card = mock.patch.multiple(Context, is_cpu=False, capacities=capacities)
    with as_card, mock.patch.object(module, name, catch), contextlib.suppress(_CaughtError):
        verb()
    return program.__wrapped__, calls[0]


def compiled(function: Callable[..., Any], arguments: tuple[Any, ...]) -> jax.stages.Compiled:
    arrays, static = eqx.partition(arguments, eqx.is_array)
    with jax.enable_x64(True):
        shapes = jax.tree.map(
            lambda each: jax.ShapeDtypeStruct(each.shape, each.dtype, sharding=_card()), arrays
        )
        whole = jax.jit(lambda arrays: function(*eqx.combine(arrays, static)))
        return whole.lower(shapes).compile(COMPILER_OPTIONS)


@functools.cache
def _card() -> jax.sharding.Sharding:
    figures = " ".join(f"{name}: {value}" for name, value in _H100.items())
    libraries = 'platform_name: "CUDA" dnn_version_info { major: 9 }'
    target = f"gpu_device_info {{ {figures} }} {libraries}"
    topology = topologies.get_topology_desc("H100", "cuda", topology="1x1x1", target_config=target)
    return jax.sharding.SingleDeviceSharding(topology.devices[0])
