"""Evenly spread points for integrals in several dimensions, in randomly shifted copies.

Each copy gives an unbiased estimate, so their spread measures the error.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

COPIES = 8
_PRIMES = (2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31)


def shifts(key: PRNGKeyArray, dimensions: int) -> Float[Array, "copies d"]:
    return jax.random.uniform(key, (COPIES, dimensions))


def points(numbers: Int[Array, " n"], shift: Float[Array, " d"]) -> Float[Array, "n d"]:
    """Richtmyer's sequence in the open unit cube, folded so that any integrand is periodic."""
    steps = np.sqrt(_PRIMES[: len(shift)]) % 1
    folded = jnp.abs(2 * ((numbers[:, None] * steps[None] + shift[None]) % 1) - 1)
    margin = jnp.finfo(folded.dtype).eps
    return jnp.clip(folded, margin, 1 - margin)


def standard_error(estimates: Float[Array, "copies ..."]) -> Float[Array, "..."]:
    return jnp.std(jax.lax.stop_gradient(estimates), axis=0, ddof=1) / COPIES**0.5
