"""Rules of thumb for judging a generative cause, with the defaults of Perales & Shanks (2007).

An undefined value is NaN.
"""

from collections.abc import Sequence

import jax.numpy as jnp
from jaxtyping import ArrayLike

from causal.contingency import Measure, as_tables, ratio


def weighted_delta_p(counts: ArrayLike, weight: ArrayLike = 0.81) -> Measure:
    """P(effect | cause) − weight × P(effect | no cause).

    Args:
        counts: a, b, c and d, along the last axis.
        weight: That of the trials without the cause.

    Examples:
        >>> round(causal.weighted_delta_p([6, 2, 2, 6], weight=0.5).item(), 3)
        0.625
    """
    a, b, c, d = jnp.unstack(as_tables(counts), axis=-1)
    return ratio(a * (c + d) - weight * c * (a + b), (a + b) * (c + d))


def evidence_integration(
    counts: ArrayLike, weights: Sequence[ArrayLike] = (0.84, 0.58, 0.39, 0.33)
) -> Measure:
    """(a − b − c + d) / (a + b + c + d), after each count is multiplied by its weight.

    Args:
        counts: a, b, c and d, along the last axis.
        weights: Those of a, b, c and d.

    Examples:
        >>> round(causal.evidence_integration([6, 2, 2, 6]).item(), 3)
        0.567
    """
    cells = jnp.unstack(as_tables(counts), axis=-1)
    a, b, c, d = (cell * weight for cell, weight in zip(cells, weights, strict=True))
    return ratio(a - b - c + d, a + b + c + d)


def rescorla_wagner(counts: ArrayLike, rate_ratio: ArrayLike = 0.865) -> Measure:
    """The cause's weight at equilibrium: ra / (ra + b) − rc / (rc + d).

    r is the learning rate when the effect occurs over that when it does not.

    Args:
        counts: a, b, c and d, along the last axis.
        rate_ratio: r.

    Examples:
        >>> round(causal.rescorla_wagner([6, 2, 2, 6], rate_ratio=1).item(), 3)
        0.5
    """
    a, b, c, d = jnp.unstack(as_tables(counts), axis=-1)
    return ratio((a * d - b * c) * rate_ratio, (rate_ratio * a + b) * (rate_ratio * c + d))


def pci(counts: ArrayLike) -> Measure:
    """The proportion of confirming instances: (a + d − b − c) / N.

    Args:
        counts: a, b, c and d, along the last axis.

    Examples:
        >>> round(causal.pci([6, 2, 2, 6]).item(), 3)
        0.5
    """
    return evidence_integration(counts, (1, 1, 1, 1))


def paris(counts: ArrayLike) -> Measure:
    """The proportion of assumed-to-be-rare instances: a / (a + b + c).

    Args:
        counts: a, b, c and d, along the last axis.

    Examples:
        >>> round(causal.paris([6, 2, 2, 6]).item(), 3)
        0.6
    """
    a, b, c, _ = jnp.unstack(as_tables(counts), axis=-1)
    return ratio(a, a + b + c)


def dual_factor(counts: ArrayLike) -> Measure:
    """a / √((a + b)(a + c)). It is reconstructed: not checked against its original article.

    Args:
        counts: a, b, c and d, along the last axis.

    Examples:
        >>> round(causal.dual_factor([6, 2, 2, 6]).item(), 3)
        0.75
    """
    a, b, c, _ = jnp.unstack(as_tables(counts), axis=-1)
    return ratio(a, jnp.sqrt((a + b) * (a + c)))
