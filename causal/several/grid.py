"""Each graph's evidence by Gauss–Legendre quadrature, on the strengths that the trials allow.

Many trials confine the strengths to a small window. A grid of half the size finds that window, and
the whole grid is then spent on it. It is exact for fewer trials than twice its size.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.nn import logsumexp, softmax
from jaxtyping import Array, Float

from causal.several.patterns import Patterns, graphs

_NEGLIGIBLE = 30
"""In nats below the likeliest node."""
ByNode = Float[Array, "1+causes nodes"]
"""A row for the background's strength, and then one for each cause's."""


def on_grid(
    patterns: Patterns, size: int
) -> tuple[Float[Array, " graphs"], Float[Array, "graphs causes"]]:
    """The log evidence, and each link's mean strength."""

    def smaller(links: Any, kept: Any) -> tuple[Array, Array]:
        # A cause that is never present stands for a missing link.
        present = (patterns.present & links[None])[:, kept]
        fewer = Patterns(present, patterns.outcomes, patterns.preventive[kept])
        log_evidence, strengths = _with_every_link(fewer, size)
        return log_evidence, jnp.zeros(patterns.causes).at[kept].set(strengths) * links

    # Every graph but the last lacks a link, and so needs one axis fewer.
    links = graphs(patterns.causes)[:-1]
    others = jax.vmap(smaller)(links, np.argsort(links, axis=1)[:, 1:])
    last = _with_every_link(patterns, size)
    return jnp.append(others[0], last[0]), jnp.vstack([others[1], last[1]])


def _with_every_link(
    patterns: Patterns, size: int
) -> tuple[Float[Array, ""], Float[Array, " causes"]]:
    whole = jnp.zeros((1 + patterns.causes, 1)), jnp.ones((1 + patterns.causes, 1))
    nodes, masses = _marginals(jax.lax.stop_gradient(patterns), *whole, size // 2)
    matters = masses > jnp.max(masses, axis=1, keepdims=True) - _NEGLIGIBLE
    # The window reaches to the next node on either side of those that matter.
    fenced = jnp.hstack([whole[0], nodes, whole[1]])
    low = jnp.min(fenced[:, :-2], axis=1, keepdims=True, where=matters, initial=1)
    high = jnp.max(fenced[:, 2:], axis=1, keepdims=True, where=matters, initial=0)
    nodes, masses = _marginals(patterns, low, high, size)
    return logsumexp(masses[0]), jnp.sum(softmax(masses, axis=1) * nodes, axis=1)[1:]


def _marginals(
    patterns: Patterns, low: Float[Array, "axes 1"], high: Float[Array, "axes 1"], size: int
) -> tuple[ByNode, ByNode]:
    """Each strength's nodes in a window, and the log of the evidence that lies at each."""
    roots, weights = np.polynomial.legendre.leggauss(size)
    nodes = low + (high - low) * (roots[None] + 1) / 2
    log_weights, log_failures = jnp.log((high - low) * weights[None] / 2), jnp.log1p(-nodes)
    shape, axes = (size,) * patterns.causes, np.arange(patterns.causes)
    places = 1 + axes[None], jnp.indices(shape).reshape(patterns.causes, size**patterns.causes).T
    failures, log_prior = log_failures[places], jnp.sum(log_weights[places], axis=1)

    def add(total: Array, background: Array) -> tuple[Array, Array]:
        every = jnp.column_stack([jnp.full(len(failures), background[0]), failures])
        mass = background[1] + log_prior + patterns.log_likelihood(every)
        return jnp.logaddexp(total, mass), logsumexp(mass)

    backgrounds = jnp.column_stack([log_failures[0], log_weights[0]])
    total, by_background = jax.lax.scan(add, jnp.full(len(failures), -jnp.inf), backgrounds)
    by_cause = [logsumexp(total.reshape(shape), tuple(np.delete(axes, each))) for each in axes]
    return nodes, jnp.stack([by_background, *by_cause])
