"""What a result says of itself. Traced code cannot raise, so it returns one of these."""

import enum

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Int


class Status(enum.IntEnum):
    """Larger codes are worse, so the maximum of several describes them all.

    Examples:
        >>> jaxgp.Status.IMPRECISE.unless(jnp.array([True, False])).tolist()
        [0, 1]
    """

    OK = 0
    IMPRECISE = 1
    """A grid's error estimate is above tolerance."""
    NOT_CONVERGED = 2
    """A sampler or an optimiser failed its convergence check."""
    NOT_FINITE = 3
    """The input or the result holds a NaN or an infinity."""

    def unless(self, condition: ArrayLike) -> Int[Array, "..."]:
        """This code where `condition` is false, and OK elsewhere."""
        return jnp.where(condition, 0, int(self))
