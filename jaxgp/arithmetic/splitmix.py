"""Random keys that are quick to compile, for a sampler that draws in dozens of places.

On a CPU, each use of JAX's own generator is a loop that takes about a second to compile. This one
is a few multiplications: SplitMix64 (Steele, Lea & Flood, 2014), with Stafford's mixing constants.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.random import define_prng_impl
from jaxtyping import Array, Integer, PRNGKeyArray, UInt, UInt32, UInt64

_STRIDE = np.uint64(0x9E3779B97F4A7C15)
_MULTIPLIERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_FOR_KEYS = np.uint64(2**63)
"""Half a cycle on, so that a key's children are unrelated to its own draws."""


def quick_key(key: PRNGKeyArray) -> PRNGKeyArray:
    """A key to use in place of this one. Without 64-bit numbers, it is the same key."""
    if not jax.config.read("jax_enable_x64"):
        return key
    return jax.random.wrap_key_data(jax.random.bits(key, (2,), jnp.uint32), impl=_GENERATOR)


def _outputs(state: UInt64[Array, ""], places: Integer[Array, "*shape"]) -> UInt64[Array, "*shape"]:
    mixed = state + (places.astype(jnp.uint64) + 1) * _STRIDE
    for shift, multiplier in zip((30, 27), _MULTIPLIERS, strict=True):
        mixed = (mixed ^ (mixed >> shift)) * multiplier
    return mixed ^ (mixed >> 31)


def _state(key: UInt32[Array, "2"]) -> UInt64[Array, ""]:
    return jnp.sum(key.astype(jnp.uint64) << _halves())


def _key(state: Integer[Array, "*shape"]) -> UInt32[Array, "*shape 2"]:
    shifts = _halves().reshape(*(1,) * state.ndim, 2)
    return (state.astype(jnp.uint64)[..., None] >> shifts).astype(jnp.uint32)


def _halves() -> UInt64[Array, "2"]:
    return 32 * jnp.arange(2, dtype=jnp.uint64)


def _places(shape: tuple[int, ...]) -> Integer[Array, "*shape"]:
    return jnp.arange(math.prod(shape)).reshape(shape)


def _children(key: UInt32[Array, "2"], places: Integer[Array, "*n"]) -> UInt32[Array, "*n 2"]:
    return _key(_outputs(_state(key) + _FOR_KEYS, places))


def _bits(key: UInt32[Array, "2"], width: int, shape: tuple[int, ...]) -> UInt[Array, "*shape"]:
    return _outputs(_state(key), _places(shape)).astype(f"uint{width}")


_GENERATOR = define_prng_impl(
    key_shape=(2,),
    seed=_key,
    split=lambda key, shape: _children(key, _places(shape)),
    random_bits=_bits,
    fold_in=lambda key, number: _children(key, jnp.asarray(number)),
    name="splitmix64",
    tag="mix",
)
