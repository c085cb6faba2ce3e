"""Support for any table and prior, on a grid that moves to where the posterior is.

The nodes carry no gradient: a derivative is the same sum over the derivative of the density.
"""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from causal.density import Density
from causal.nodes import Axis, Scalar, around_peak, around_peak_and_edge, fixed_nodes
from causal.priors import IndependentPrior

BACKGROUND_NODES, CAUSE_NODES = 112, 64
_JOINT_CAUSE_NODES = 96
"""A joint prior can pull the peak of w₁ far from where a beta prior has it."""
_FIXED_NODES = 80, 56
_MOST_GAP, _MOST_AT_ENDS, _MOST_AT_A_NODE = 3e-4, 1e-8, 1 / 3


def integrate_on_moving_grid(density: Density) -> tuple[Scalar, Scalar, Bool[Array, ""]]:
    """The log Bayes factor for the link, the mean strength, and whether both are precise."""
    frozen = jax.lax.stop_gradient(density)
    background, outer = _background_axis(frozen)
    cause, inner = jax.vmap(functools.partial(_cause_axis, frozen))(background)
    return _sums(density, (background, outer), (cause, inner), _axis_without_link(frozen))


def integrate_on_fixed_grid(density: Density) -> tuple[Scalar, Scalar, Bool[Array, ""]]:
    """The same on nodes that do not move, which every table shares. They resolve broad peaks."""
    background, (cause, inner) = fixed_nodes(_FIXED_NODES[0]), fixed_nodes(_FIXED_NODES[1])
    return _sums(density, background, (cause[None], inner[None]), background)


def _sums(
    density: Density, backgrounds: Axis, causes: Axis, alone: Axis
) -> tuple[Scalar, Scalar, Bool[Array, ""]]:
    """The log Bayes factor and the mean strength on these nodes, and whether they suffice."""
    (background, outer), (cause, inner) = backgrounds, causes
    log_terms = density.with_link(background[:, None], cause) + outer[:, None] + inner
    log_with, shares = _normalise(log_terms)
    log_without, shares_alone = _normalise(density.without_link(alone[0]) + alone[1])

    marginals = jnp.sum(shares, axis=0), jnp.sum(shares, axis=1), shares_alone
    precise = jnp.all(jnp.stack([_is_resolved(each) for each in marginals]))
    return log_with - log_without, jnp.sum(shares * jax.nn.sigmoid(cause)), precise


def _normalise(log_terms: Float[Array, "*nodes"]) -> tuple[Scalar, Float[Array, "*nodes"]]:
    log_scale = jax.lax.stop_gradient(jnp.max(log_terms))
    terms = jnp.exp(log_terms - log_scale)
    return log_scale + jnp.log(jnp.sum(terms)), terms / jnp.sum(terms)


def _is_resolved(shares: Float[Array, " nodes"]) -> Bool[Array, ""]:
    """The rule's error is about the square of the gap between its odd and even halves."""
    gap = jnp.abs(jnp.sum(shares[::2] - shares[1::2]))
    # A narrow peak that lies midway between two nodes leaves no gap.
    is_broad = jnp.max(shares) <= _MOST_AT_A_NODE
    return is_broad & (gap <= _MOST_GAP) & (shares[0] + shares[-1] <= _MOST_AT_ENDS)


def _background_axis(density: Density) -> Axis:
    def laplace(background: Array) -> Array:
        peak, scale = _cause_peak(density, background)
        return density.with_link(background, peak) + jnp.log(scale)

    # w₀ cannot exceed P(effect | cause), which a large first group pins down sharply.
    a, b = density.counts[:2] + 0.5
    return around_peak_and_edge(laplace, jnp.log(a / b), jnp.sqrt(1 / a + 1 / b), BACKGROUND_NODES)


def _cause_axis(density: Density, background: Scalar) -> Axis:
    peak, scale = _cause_peak(density, background)
    size = CAUSE_NODES if isinstance(density.prior, IndependentPrior) else _JOINT_CAUSE_NODES
    return around_peak(functools.partial(density.with_link, background), peak, scale, size)


def _cause_peak(density: Density, background: Array) -> tuple[Array, Array]:
    """The mode and width of logit w₁ given w₀: exact if the prior is a beta distribution."""
    alpha, beta = _tail_powers(functools.partial(density.log_prior, jnp.zeros(())))
    a, misses = density.counts[0], density.counts[1] + beta
    on, off = jax.nn.sigmoid(background), jax.nn.sigmoid(-background)
    linear = alpha - misses * on + a * off
    larger = jnp.abs(linear) + jnp.sqrt(linear**2 + 4 * misses * alpha * on)
    odds = jnp.where(linear > 0, larger / (2 * misses), 2 * alpha * on / larger)
    curvature = (misses * odds + alpha * on / odds) / (on + odds) * odds / (1 + odds)
    return jnp.log(odds), jax.lax.rsqrt(curvature)


def _axis_without_link(density: Density) -> Axis:
    alpha, beta = _tail_powers(density.log_prior_without_link)
    hits, misses = alpha + jnp.sum(density.counts[::2]), beta + jnp.sum(density.counts[1::2])
    peak, scale = jnp.log(hits / misses), jnp.sqrt(1 / hits + 1 / misses)
    return around_peak(density.without_link, peak, scale, 2 * CAUSE_NODES)


def _tail_powers(log_prior: Callable[[Scalar], Scalar]) -> tuple[Scalar, Scalar]:
    """α and β of the beta distribution that behaves like the prior near 0 and near 1."""
    gradients = jax.vmap(jax.grad(log_prior))(jnp.array([-12.0, 12.0]))
    return jnp.maximum(1 + gradients[0], 0.01), jnp.maximum(1 - gradients[1], 0.01)
