"""The two functions of every eigenvalue and ratio that a grid needs.

They are its largest arrays, so their derivatives in the ratio are written out. The eigenvalues
count as constants: `Spectrum.with_derivatives` stands in for them.
"""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxgp.arithmetic.elementary import log
from jaxgp.arithmetic.gain_sums import over_eigenvalues

Eigenvalues = Float[Array, "shapes k"]
Ratios = Float[Array, " ratios"]


@jax.custom_jvp
def gains(eigenvalues: Eigenvalues, ratio: Ratios) -> Float[Array, "shapes ratios k"]:
    """1 / (λ + ρ⁻²)."""
    return 1 / (eigenvalues[:, None, :] + ratio[None, :, None] ** -2)


@gains.defjvp
def _gains_jvp(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    values = gains(*primals)
    return values, values**2 * (2 * tangents[1] / primals[1] ** 3)[None, :, None]


@jax.custom_jvp
def log_determinant(eigenvalues: Eigenvalues, ratio: Ratios) -> Float[Array, "shapes ratios"]:
    """Σ log(1 + λρ²), with one logarithm for as many factors as cannot overflow."""
    together = min(10 if eigenvalues.dtype == jnp.float64 else 2, eigenvalues.shape[1])
    padded = jnp.pad(eigenvalues, ((0, 0), (0, -eigenvalues.shape[1] % together)))
    groups = padded.T.reshape(together, -1, len(padded), 1)
    factors = (1 + each * (ratio**2)[None, None] for each in groups)
    return jnp.sum(log(functools.reduce(jnp.multiply, factors)), axis=0)


@log_determinant.defjvp
def _log_determinant_jvp(
    primals: tuple[Array, Array], tangents: tuple[Array, Array]
) -> tuple[Array, Array]:
    eigenvalues, ratio = primals
    derivatives = over_eigenvalues(eigenvalues, *primals)
    return log_determinant(*primals), derivatives * (2 * tangents[1] / ratio)[None]
