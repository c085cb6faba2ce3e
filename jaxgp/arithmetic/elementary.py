"""exp, log and sin² as polynomials, for a grid's innermost loops.

On a CPU, XLA's own are several times slower in float64: its log takes one number at a time. These
agree with them to rounding. Each is a JAX primitive, so it is traced as one operation and picks its
method after `vmap`. A small array, or any other device, gets XLA's own.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jax.lax import bitcast_convert_type
from jaxtyping import Array, Float

Reals = Float[Array, "*shape"]

FEWEST_FOR_POLYNOMIAL = 1024
"""On fewer numbers, it would take longer to compile than it saves."""
_FRACTION_BITS, _BIAS = 52, 1023
_LOG_2_HEAD = float(np.float32(math.log(2)))
_LOG_2_TAIL = -1.904654299957768e-09
"""The head is short, so that its multiples are exact."""
_EXP_SERIES = [1 / math.factorial(order) for order in range(13)]
_ARTANH_SERIES = [1 / order for order in range(1, 21, 2)]
_SINE_SERIES = [(-1) ** (order // 2) / math.factorial(order) for order in range(1, 23, 2)]


def exp(x: Reals) -> Reals:
    return _exp.bind(x)


def log(x: Reals) -> Reals:
    return _log.bind(x)


def squared_sine(cycles: Reals) -> Reals:
    """sin²(π cycles), whose period is 1."""
    return _squared_sine.bind(cycles)


def _primitive(
    name: str, plain: Callable[[Reals], Reals], fast: Callable[[Reals], Reals]
) -> Primitive:
    """An elementwise operation that is `fast` on a CPU's large float64 arrays, or else `plain`."""

    def on_cpu(x: Reals) -> Reals:
        return fast(x) if x.dtype == jnp.float64 and x.size >= FEWEST_FOR_POLYNOMIAL else plain(x)

    primitive = Primitive(name)
    primitive.def_impl(plain)
    primitive.def_abstract_eval(lambda x: x)
    mlir.register_lowering(primitive, mlir.lower_fun(plain, multiple_results=False))
    mlir.register_lowering(primitive, mlir.lower_fun(on_cpu, multiple_results=False), "cpu")
    batching.defvectorized(primitive)
    return primitive


def _polynomial_exp(x: Reals) -> Reals:
    """2ᵏ exp(x − k log 2), which is infinite from 709.44 up."""
    x = jnp.clip(x, -709, 710)
    k = jnp.floor(x / math.log(2) + 0.5)
    # The sum's lowest bits are the exponent of 2ᵏ; at the clipped ends, of 0 and infinity.
    exponent = bitcast_convert_type(k + (2.0**_FRACTION_BITS + _BIAS), jnp.int64)
    power = bitcast_convert_type(exponent << _FRACTION_BITS, x.dtype)
    return power * _polynomial(_EXP_SERIES, x - k * _LOG_2_HEAD - k * _LOG_2_TAIL)


def _polynomial_log(x: Reals) -> Reals:
    """k log 2 + 2 artanh((m − 1) / (m + 1)), where x = 2ᵏ m and m is within √2 of 1."""
    bits = bitcast_convert_type(x, jnp.int64)
    k = (bits - np.float64(0.5**0.5).view(np.int64)) >> _FRACTION_BITS
    m = bitcast_convert_type(bits - (k << _FRACTION_BITS), x.dtype)
    s = (m - 1) / (m + 1)
    value = k.astype(jnp.int32) * math.log(2) + 2 * s * _polynomial(_ARTANH_SERIES, s * s)
    special = jnp.where(x == 0, -jnp.inf, jnp.where(x > 0, x, jnp.nan))
    return jnp.where((x > 0) & (x < jnp.inf), value, special)


def _angle(cycles: Reals) -> Reals:
    """π cycles, less whole multiples of π, which would only cost the sine its last digits."""
    return math.pi * (cycles - jnp.floor(cycles + 0.5))


def _polynomial_squared_sine(cycles: Reals) -> Reals:
    angle = _angle(cycles)
    return (angle * _polynomial(_SINE_SERIES, angle * angle)) ** 2


def _polynomial(coefficients: Sequence[float], x: Reals) -> Reals:
    """A polynomial's value by Estrin's scheme, whose products do not wait for one another."""
    terms: list[Any] = list(coefficients)
    while len(terms) > 1:
        pairs = [low + high * x for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = pairs + terms[2 * len(pairs) :], x * x
    return terms[0]


def _exp_jvp(primals: Sequence[Reals], changes: Sequence[Reals]) -> tuple[Reals, Reals]:
    value = _stored_exp.bind(*primals)
    return value, changes[0] * value


_exp = _primitive("polynomial_exp", jnp.exp, _polynomial_exp)
# XLA stores the result of a division. Any other it would work out again for each derivative.
_stored_exp = _primitive("stored_exp", jnp.exp, lambda x: 1 / _polynomial_exp(-x))
_log = _primitive("polynomial_log", jnp.log, _polynomial_log)
_squared_sine = _primitive(
    "polynomial_squared_sine", lambda x: jnp.sin(_angle(x)) ** 2, _polynomial_squared_sine
)
ad.primitive_jvps[_exp] = ad.primitive_jvps[_stored_exp] = _exp_jvp
ad.defjvp(_log, lambda change, x: change / x)
ad.defjvp(_squared_sine, lambda change, x: change * (math.pi * jnp.sin(2 * math.pi * x)))
