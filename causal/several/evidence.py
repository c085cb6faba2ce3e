"""Each graph's evidence, with uniform priors on the strengths and an ever-present background."""

import functools
import math

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.nn import log_sigmoid, logsumexp, softmax
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray

from causal import lattice
from causal.several.grid import on_grid
from causal.several.patterns import Patterns, graphs

MOST_ON_GRID = 3
_NODES = {1: 128, 2: 48, 3: 24}
_DRAWS, _NEWTON_STEPS, _ADAPTATIONS = 256, 12, 2
_LOGISTIC_SCALE = 1.1 * math.sqrt(3) / math.pi
"""A little wider than the unit variance, so that no weight is very large."""


class GraphEvidence(eqx.Module):
    """What the trials say of each graph, in the order of `GraphPosterior.graphs`.

    Args:
        log_evidence: log P(trials given the graph).
        strengths: The mean strength of each link.
        checks: Other estimates of `log_evidence`, from which its error follows.

    Examples:
        >>> together = causal.Patterns.of([[1, 1]], effects=[1])
        >>> causal.fixed_evidence(together).log_evidence.shape
        (4,)
    """

    log_evidence: Float[Array, " graphs"]
    strengths: Float[Array, "graphs causes"]
    """Each link's posterior mean; 0 where the graph lacks it."""
    checks: Float[Array, "checks graphs"]
    """Other estimates of the log evidence, whose root mean square gap from it is its error."""


@eqx.filter_jit
def graph_evidence(
    patterns: Patterns, *, key: PRNGKeyArray | None = None, level: int = 0
) -> GraphEvidence:
    """Each graph's evidence, over uniform priors on the strengths.

    It takes a grid for up to three causes, and beyond that importance sampling.

    Each `level` doubles the grid's nodes on every axis, or takes four times the draws.

    Args:
        patterns: The trials.
        key: A random key, for more than three causes.
        level: The fineness, from 0 up.

    Examples:
        >>> together = causal.Patterns.of([[1, 1]], effects=[1])
        >>> jnp.exp(causal.graph_evidence(together).log_evidence).round(3).tolist()
        [0.5, 0.75, 0.75, 0.875]
    """
    if patterns.causes <= MOST_ON_GRID:
        size = _NODES[patterns.causes] * 2**level
        coarser = on_grid(patterns, size * 5 // 6)[0]
        return GraphEvidence(*on_grid(patterns, size), coarser[None])
    if key is None:
        raise ValueError(f"More than {MOST_ON_GRID} causes are sampled. Give a key.")
    links = graphs(patterns.causes)
    sample = functools.partial(_sampled, patterns, draws=_DRAWS * 4**level)
    keys = jax.random.split(key, len(links))
    copies, strengths = jax.lax.map(lambda each: sample(*each), (jnp.asarray(links), keys))
    whole = logsumexp(copies, axis=1) - math.log(lattice.COPIES)
    checks = whole[None] + (copies.T - whole[None]) / math.sqrt(lattice.COPIES - 1)
    return GraphEvidence(whole, strengths, checks)


def fixed_evidence(
    patterns: Patterns, strength: ArrayLike = 1.0, background: ArrayLike = 0.0
) -> GraphEvidence:
    """Each graph's evidence, at known strengths. By default one linked cause is enough.

    A strength or a background outside 0…1 gives NaN.

    Args:
        patterns: The trials.
        strength: That of every link.
        background: The effect's rate with no cause.

    Examples:
        >>> together = causal.Patterns.of([[1, 1]], effects=[1])
        >>> jnp.exp(causal.fixed_evidence(together).log_evidence).round().tolist()
        [0.0, 1.0, 1.0, 1.0]
    """
    strengths = jnp.asarray(strength, float) * graphs(patterns.causes)
    failures = jnp.where(patterns.present[None], 1 - strengths[:, None], 1)
    not_generated, not_prevented = (
        jnp.prod(jnp.where(side[None, None], failures, 1), axis=2)
        for side in (~patterns.preventive, patterns.preventive)
    )
    rate = (1 - (1 - jnp.asarray(background, float)) * not_generated) * not_prevented
    chances, counts = jnp.stack([rate, 1 - rate], axis=2), patterns.outcomes[None]
    terms = counts * jnp.log(jnp.where(chances > 0, chances, 1))
    is_possible = jnp.all((chances > 0) | (counts == 0), axis=(1, 2))
    log_evidence = jnp.where(is_possible, jnp.sum(terms, axis=(1, 2)), -jnp.inf)
    given = jnp.append(strengths, background)
    log_evidence = jnp.where(jnp.all((given >= 0) & (given <= 1)), log_evidence, jnp.nan)
    return GraphEvidence(log_evidence, strengths, log_evidence[None])


def _sampled(
    patterns: Patterns, links: Bool[Array, " causes"], key: PRNGKeyArray, draws: int
) -> tuple[Float[Array, " copies"], Float[Array, " causes"]]:
    """Draws of the strengths' logits, from a proposal that is moved onto their posterior."""
    is_used = jnp.append(True, links)
    size, pairs = len(is_used), is_used[:, None] & is_used[None]

    def weighed(centre: Array, covariance: Array, shift: Array, count: int) -> tuple[Array, Array]:
        factor = _LOGISTIC_SCALE * jnp.linalg.cholesky(jnp.where(pairs, covariance, jnp.eye(size)))
        u = lattice.points(jnp.arange(count), shift)
        logits = centre[None] + (jnp.log(u) - jnp.log1p(-u)) @ factor.T
        log_proposal = jnp.log(u * (1 - u) / jnp.diag(factor)[None])
        terms = _log_density(patterns, is_used, logits)
        return logits, terms - jnp.sum(log_proposal, axis=1, where=is_used[None])

    def adapt(proposal: tuple[Array, Array], shift: Array) -> tuple[tuple[Array, Array], None]:
        logits, terms = weighed(*proposal, shift, 2 * draws)
        shares = softmax(terms)
        centre = shares @ logits
        covariance = (shares[None] * (logits - centre[None]).T) @ (logits - centre[None])
        # Few effective draws say little, so they move the proposal little.
        trust = 1 / (1 + 2 * size * jnp.sum(shares**2))
        return jax.tree.map(lambda a, b: a + trust * (b - a), proposal, (centre, covariance)), None

    adapt_key, draw_key = jax.random.split(key)
    start = _laplace(jax.lax.stop_gradient(patterns), is_used)
    proposal = jax.lax.scan(adapt, start, lattice.shifts(adapt_key, size)[:_ADAPTATIONS])[0]
    logits, terms = jax.lax.map(
        lambda shift: weighed(*jax.lax.stop_gradient(proposal), shift, draws),
        lattice.shifts(draw_key, size),
    )
    means = softmax(terms.ravel()) @ jax.nn.sigmoid(logits.reshape(-1, size))
    return logsumexp(terms, axis=1) - math.log(draws), means[1:] * links


def _log_density(
    patterns: Patterns, is_used: Bool[Array, " d"], logits: Float[Array, "n d"]
) -> Float[Array, " n"]:
    log_failures = log_sigmoid(-logits) * is_used[None]
    log_prior = jnp.sum(logits + 2 * log_failures, axis=1, where=is_used[None])
    return log_prior + patterns.log_likelihood(log_failures)


def _laplace(
    patterns: Patterns, is_used: Bool[Array, " d"]
) -> tuple[Float[Array, " d"], Float[Array, "d d"]]:
    """The peak and its inverse curvature, by Fisher scoring."""

    def chances(logits: Array) -> Float[Array, "patterns 2"]:
        return jnp.concatenate(patterns.log_chances((log_sigmoid(-logits) * is_used)[None])).T

    def step(logits: Array, _: None) -> tuple[Array, Array]:
        gradients, w = jax.jacfwd(chances)(logits), jax.nn.sigmoid(logits)
        expected = jnp.sum(patterns.outcomes, axis=1, keepdims=True) * jnp.exp(chances(logits))
        # The larger of the expected and seen counts keeps steps short where a graph fits badly.
        counts = jnp.maximum(expected, patterns.outcomes)
        curvature = jnp.einsum("po,poi,poj->ij", counts, gradients, gradients)
        covariance = jnp.linalg.inv(curvature + jnp.diag(2 * w * (1 - w)))
        change = covariance @ (jnp.einsum("po,poi->i", patterns.outcomes, gradients) + 1 - 2 * w)
        tries = logits[None] + jnp.clip(change, -2, 2)[None] * jnp.array([[0.1], [0.4], [1], [2]])
        return tries[jnp.argmax(_log_density(patterns, is_used, tries))], covariance

    peak, covariances = jax.lax.scan(step, jnp.zeros(len(is_used)), length=_NEWTON_STEPS)
    return peak, covariances[-1]
