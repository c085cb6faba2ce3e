"""Each graph's evidence by Gauss–Legendre quadrature, on the strengths that the trials allow.

Many trials confine the strengths to a small window. A grid of half the size finds that window, and
the whole grid is then spent on it. It is exact for fewer trials than twice its size.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from causal.several.patterns import Patterns, graphs

_NEGLIGIBLE = 30
"""In nats below the likeliest node."""
_MOST_AT_ONCE = 2**17
"""A grid with more nodes than this takes one strength of the background at a time."""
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
    """The log evidence and the mean strengths, on nodes that a first, coarser pass has placed."""
    whole = jnp.zeros((1 + patterns.causes, 1)), jnp.ones((1 + patterns.causes, 1))
    nodes, masses, _ = _marginals(jax.lax.stop_gradient(patterns), *whole, size // 2)
    matters = masses > jnp.max(masses, axis=1, keepdims=True) * math.exp(-_NEGLIGIBLE)
    # The window reaches to the next node on either side of those that matter.
    fenced = jnp.hstack([whole[0], nodes, whole[1]])
    low = jnp.min(fenced[:, :-2], axis=1, keepdims=True, where=matters, initial=1)
    high = jnp.max(fenced[:, 2:], axis=1, keepdims=True, where=matters, initial=0)
    nodes, masses, log_scale = _marginals(patterns, low, high, size)
    total = jnp.sum(masses[0])
    return log_scale + jnp.log(total), jnp.sum(masses * nodes, axis=1)[1:] / total


def _marginals(
    patterns: Patterns, low: Float[Array, "axes 1"], high: Float[Array, "axes 1"], size: int
) -> tuple[ByNode, ByNode, Float[Array, ""]]:
    """Each strength's nodes in a window, the evidence that lies at each, and its log scale."""
    roots, weights = np.polynomial.legendre.leggauss(size)
    nodes, axes = low + (high - low) * (roots[None] + 1) / 2, np.arange(patterns.causes)
    others = [tuple(np.delete(axes, each).tolist()) for each in axes]
    strengths = [jnp.expand_dims(nodes[1 + each], others[each]) for each in axes]
    # Where the same causes are present, the chances are the same.
    kinds = graphs(patterns.causes)
    is_kind = jnp.all(kinds[:, None] == patterns.present[None], axis=2)
    outcomes = jnp.sum(is_kind[..., None] * patterns.outcomes[None], axis=1)
    log_prior = sum(np.expand_dims(np.log(weights), each) for each in others)

    def at(background: Float[Array, ""]) -> tuple[Float[Array, ""], Float[Array, " 1+sums"]]:
        log_mass = jnp.asarray(log_prior)
        for present, (effects, lacks) in zip(kinds, outcomes, strict=True):
            acting = [(strengths[each], patterns.preventive[each]) for each in axes[present]]
            effect, lack = _chances(background, acting)
            log_mass += effects * jnp.log(effect) + lacks * jnp.log(lack)
        peak = jax.lax.stop_gradient(jnp.max(log_mass))
        mass = jnp.exp(log_mass - peak)
        return peak, jnp.hstack([jnp.sum(mass), *(jnp.sum(mass, each) for each in others)])

    is_small = size ** (1 + patterns.causes) <= _MOST_AT_ONCE
    peaks, sums = jax.vmap(at)(nodes[0]) if is_small else jax.lax.map(at, nodes[0])
    sums *= (weights * jnp.exp(peaks - jnp.max(peaks)))[:, None]
    masses = jnp.vstack([sums[:, 0], jnp.sum(sums[:, 1:], axis=0).reshape(-1, size)])
    return nodes, masses, jnp.max(peaks) + jnp.sum(jnp.log((high - low) / 2))


def _chances(background: Array, acting: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """P(effect) and P(no effect), from each present cause's strength and whether it prevents.

    Each strength has an axis of its own, so only trials with every cause need the whole grid.
    """
    # Each chance is kept beside its complement, since 1 − p would lose a small one to rounding.
    generated, not_generated = background, 1 - background
    prevented, not_prevented = jnp.zeros(()), jnp.ones(())
    for strength, prevents in acting:
        generating, preventing = strength * ~prevents, strength * prevents
        generated = generated + not_generated * generating
        not_generated = not_generated * (1 - generating)
        prevented = prevented + not_prevented * preventing
        not_prevented = not_prevented * (1 - preventing)
    return generated * not_prevented, not_generated + generated * prevented
