"""Draws from the learner's posterior over the strengths, given that there is a link."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray
from numpyro.infer import MCMC, NUTS

from causal.contingency import Direction, as_tables
from causal.density import Density, as_generative
from causal.priors import IndependentPrior, StrengthPrior


class Strengths(eqx.Module):
    """Draws of w₀ and w₁, and whether to trust them.

    Args:
        background: The draws of w₀.
        cause: The draws of w₁.
        r_hat: The worst split R-hat.
        divergences: The number of draws that diverged.
        ok: Whether the chains passed their checks.

    Examples:
        >>> drawn = causal.sample_strengths(jax.random.key(0), [6, 2, 2, 6], chains=2, draws=100)
        >>> drawn.cause.size
        200
    """

    background: Float[Array, "chains draws"]
    cause: Float[Array, "chains draws"]
    r_hat: Float[Array, ""]
    divergences: Int[Array, ""]
    ok: Bool[Array, ""]
    """Whether split R-hat is within 1.05 and under 1% of the draws diverged."""


@eqx.filter_jit
def sample_strengths(
    key: PRNGKeyArray,
    counts: ArrayLike,
    direction: Direction = "generative",
    *,
    prior: StrengthPrior | None = None,
    chains: int = 4,
    warmup: int = 500,
    draws: int = 1000,
) -> Strengths:
    """Draws of both strengths given a link, by NumPyro's NUTS. Batch tables with `jax.vmap`.

    Args:
        key: A random key.
        counts: a, b, c and d.
        direction: `"generative"` or `"preventive"`.
        prior: A `StrengthPrior`. It is uniform by default.
        chains: The number of chains.
        warmup: The adapting steps in each.
        draws: The draws that each keeps.

    Examples:
        >>> drawn = causal.sample_strengths(jax.random.key(0), [6, 2, 2, 6], chains=2, draws=100)
        >>> bool(0.4 < drawn.cause.mean() < 0.7)
        True
    """
    table, preventive = as_tables(counts), direction == "preventive"
    if table.ndim != 1 or direction not in ("generative", "preventive"):
        raise ValueError(
            "Strengths are sampled for one table, and a generative or preventive link."
        )
    density = Density(as_generative(table, preventive), prior or IndependentPrior(), preventive)

    def chain(key: PRNGKeyArray) -> tuple[Float[Array, "draws 2"], Bool[Array, " draws"]]:
        start_key, run_key = jax.random.split(key)
        kernel = NUTS(potential_fn=lambda at: -density.with_link(*at), target_accept_prob=0.95)
        sampler = MCMC(kernel, num_warmup=warmup, num_samples=draws, progress_bar=False)
        sampler.run(run_key, init_params=jax.random.logistic(start_key, (2,)))
        return sampler.get_samples(), sampler.get_extra_fields()["diverging"]

    logits, diverging = jax.vmap(chain)(jax.random.split(key, chains))
    halves = logits[:, : draws // 2 * 2].reshape(2 * chains, -1, 2)
    spread = jnp.var(jnp.mean(halves, axis=1), axis=0, ddof=1) + jnp.mean(jnp.var(halves, 1), 0)
    r_hat = jnp.max(jnp.sqrt(spread / jnp.mean(jnp.var(halves, axis=1, ddof=1), axis=0)))
    return Strengths(
        background=jax.nn.sigmoid(density.as_stated(logits[..., 0])),
        cause=jax.nn.sigmoid(logits[..., 1]),
        r_hat=r_hat,
        divergences=jnp.sum(diverging),
        ok=(r_hat <= 1.05) & (jnp.mean(diverging, dtype=float) < 0.01),
    )
