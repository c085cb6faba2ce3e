"""How far a sum over a grid can be trusted."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxgp.quadrature.grid import TypeGrid
from jaxgp.quadrature.noise import Grid

_GAP_PER_ERROR = 4.0
"""A cautious ratio of the gap between the half rules to the error of the whole rule."""
_SPIKE_ERROR = 100.0
"""The factor by which the mass of an unresolved peak may be wrong."""


def evidence_error(grid: TypeGrid, mass: Grid) -> Float[Array, ""]:
    """The estimated error of one type's evidence, as a fraction of it."""
    sums = grid.resolution.signed(grid.class_sums(mass).T).ravel()
    error = error_from_gaps(sums) / sums[0] + grid.noise_error(mass)
    return jnp.where(_is_spike(grid, mass), _SPIKE_ERROR, error)


def error_from_gaps(sums: Float[Array, "signs ..."]) -> Float[Array, "..."]:
    """The error that alternating sums imply. The first of `sums` is the plain one."""
    return jnp.max(jnp.abs(sums[1:]), axis=0, initial=0) / _GAP_PER_ERROR


def _is_spike(grid: TypeGrid, mass: Grid) -> Bool[Array, ""]:
    """Whether two neighbours on some axis hold nearly all the mass: they can hide any gap."""
    rows, resolution = jnp.sum(mass, axis=1), grid.resolution
    marginals = [jnp.sum(mass, axis=0)] if resolution.ratios > 1 else []
    marginals += [jnp.sum(each, axis=1) for each in resolution.along_each_axis(rows)]
    pairs = jnp.array([jnp.max(each[1:] + each[:-1]) for each in marginals], mass.dtype)
    return jnp.any(pairs > 0.9 * jnp.sum(rows))
