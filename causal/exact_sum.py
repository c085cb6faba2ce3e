"""Support for small tables under uniform priors, as a finite sum of positive terms.

With n = a + b + 1, P(data | link) = B(a + 1, b + 1) Σₖ C(n, k) B(c + k + 1, d + n − k) over
k = 0…a. Each term is the one before times a ratio of whole numbers.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln
from jaxtyping import Array, ArrayLike, Bool, Float

from causal.density import Density
from causal.moving_grid import integrate_on_moving_grid
from causal.priors import IndependentPrior

LARGEST_GROUP = 100
_FIRST_TERM = 2.0**-100
"""Terms grow by up to 2²⁰⁰, which then fits even in float32."""

Counts = Float[Array, " 4"]


def is_small(counts: ArrayLike) -> Bool[np.ndarray, "*tables"]:
    """Whether the counts are whole, in groups of up to 100."""
    known = np.asarray(counts, float)
    whole = np.all(known == np.round(known), axis=-1)
    return whole & np.all(known[..., ::2] + known[..., 1::2] <= LARGEST_GROUP, axis=-1)


def integrate_exactly(counts: Counts) -> tuple[Array, Array, Array]:
    """The log Bayes factor for a generative link, the mean strength, and whether both hold."""
    a, b, c, d = counts
    suits = jnp.all(counts == jnp.round(counts)) & (jnp.maximum(a + b, c + d) <= LARGEST_GROUP)
    return *_summed(counts), suits


@jax.custom_jvp
def _summed(counts: Counts) -> tuple[Array, Array]:
    """A link's log Bayes factor and its mean strength, with each term made from the one before."""
    a, b, c, d = counts
    n = a + b + 1

    def add(sums: tuple[Array, Array, Array], k: Array) -> tuple[tuple, None]:
        term, mass, moment = sums
        ratio = jnp.where(k < a, (n - k) * (c + k + 1) / ((k + 1) * (d + n - k - 1)), 0)
        strength = (a + 1 - k) / jnp.maximum(n + 1 - k, 1)
        return (term * ratio, mass + term, moment + term * strength), None

    start = jnp.full_like(a, _FIRST_TERM), jnp.zeros_like(a), jnp.zeros_like(a)
    (_, mass, moment), _ = jax.lax.scan(add, start, jnp.arange(LARGEST_GROUP + 1, dtype=a.dtype))
    above = gammaln(jnp.stack([a + 1, b + 1, c + 1, d + n]))
    below = gammaln(jnp.stack([n + 1, a + c + 1, b + d + 1]))
    return jnp.log(mass) - np.log(_FIRST_TERM).item() + above.sum() - below.sum(), moment / mass


@_summed.defjvp
def _summed_jvp(primals: tuple[Counts], tangents: tuple[Counts]) -> tuple[tuple, tuple]:
    """The sum exists only at whole counts, so its gradient is that of the integral."""

    def integral(counts: Counts) -> tuple[Array, Array]:
        return integrate_on_moving_grid(Density(counts, IndependentPrior(), False))[:2]

    return _summed(*primals), jax.jvp(integral, primals, tangents)[1]
