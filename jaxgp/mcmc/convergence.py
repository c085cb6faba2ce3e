"""Diagnostics of Markov chains that, unlike NumPyro's, run under `jit` and `vmap`."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Chains = Float[Array, "chains draws"]


def split_r_hat(draws: Chains) -> Float[Array, ""]:
    """Gelman and Rubin's statistic over the halves of each chain; 1 for a constant."""
    half = draws.shape[1] // 2
    within, pooled = _variances(jnp.concatenate([draws[:, :half], draws[:, -half:]]))
    return jnp.where(jnp.ptp(draws) == 0, 1, jnp.sqrt(pooled / within))


def effective_sample_size(draws: Chains) -> Float[Array, ""]:
    """The effective number of draws, by Geyer's initial monotone sequence; all for a constant."""
    length = draws.shape[1]
    spectrum = jnp.fft.rfft(draws - jnp.mean(draws, axis=1, keepdims=True), 2 * length)
    covariances = jnp.mean(jnp.fft.irfft(jnp.abs(spectrum) ** 2)[:, :length], axis=0) / length
    within, pooled = _variances(draws)
    correlations = (1 - (within - covariances) / pooled).at[0].set(1)
    pairs = jnp.sum(correlations[: length // 2 * 2].reshape(-1, 2), axis=1)
    time = 2 * (pairs[0] + jnp.sum(jax.lax.cummin(jnp.maximum(pairs[1:], 0)))) - 1
    return draws.size / jnp.where(jnp.ptp(draws) == 0, 1, time)


def _variances(draws: Chains) -> tuple[Float[Array, ""], Float[Array, ""]]:
    length = draws.shape[1]
    within = jnp.mean(jnp.var(draws, axis=1, ddof=1))
    between = jnp.var(jnp.mean(draws, axis=1), ddof=1) if len(draws) > 1 else 0
    return within, within * (length - 1) / length + between
