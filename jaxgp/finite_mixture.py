"""Exact inference in a mixture of a few Gaussian processes whose hyperparameters are all fixed.

The learner that was learned from people, `gp_people`, is such a mixture.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Bool, Float


class Components(NamedTuple):
    """What each pair of a noise and a kernel expects at some queries."""

    offset: Float[Array, "noises kernels q"]
    """The posterior mean minus the prior's."""
    variance: Float[Array, "noises kernels q"]
    log_evidence: Float[Array, "noises kernels"]
    """Up to a constant that all share."""


def whiteners(
    grams: Float[Array, "kernels m m"], noises: Float[Array, " noises"], real: Bool[Array, " m"]
) -> Float[Array, "noises kernels m m"]:
    """L⁻¹, where L Lᵀ is the feedback's covariance. Its first k rows serve the first k stimuli."""

    def one(gram: Array, noise: Array) -> Array:
        covariance = jnp.where(real[:, None] & real[None], gram, 0)
        covariance += jnp.diag(jnp.where(real, noise**2, 1))
        factor = jnp.linalg.cholesky(covariance, symmetrize_input=False)
        return solve_triangular(factor, jnp.eye(len(real)), lower=True)

    return jax.vmap(jax.vmap(one, (0, None)), (None, 0))(grams, noises)


def conditioned(
    whitener: Float[Array, "noises kernels m m"],
    residuals: Float[Array, "kernels m"],
    cross: Float[Array, "kernels m q"],
    prior_variance: Float[Array, "kernels q"],
    known: Bool[Array, " m"],
) -> Components:
    """Each component's predictions and evidence, given the feedback at the `known` stimuli.

    Those must come first. `residuals` is the feedback less its prior mean.
    """
    whitened = jnp.einsum("nkij,kj->nki", whitener, known[None] * residuals) * known[None, None]
    dual = jnp.einsum("nkij,nki->nkj", whitener, whitened)
    explained = jnp.einsum("nkij,kjq->nkiq", whitener, cross) ** 2
    log_scale = jnp.log(jnp.diagonal(whitener, axis1=2, axis2=3))
    # An einsum would put the queries first, and then copy the result to turn it round.
    offset = (dual.swapaxes(0, 1) @ cross).swapaxes(0, 1)
    return Components(
        offset,
        prior_variance[None] - jnp.einsum("nkiq,i->nkq", explained, 1.0 * known),
        log_scale @ known - jnp.sum(whitened**2, axis=2) / 2,
    )
