"""A hidden common cause, which can explain an observed contingency but not one that was made."""

from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.nn import logsumexp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from causal import lattice
from causal.contingency import Direction, Measure, as_tables, check_direction
from causal.graphs import Posterior, weigh_graphs

TOLERANCE = 0.02
_BLOCK = 2**12


class SampledPosterior(Posterior):
    """The learner's beliefs after each table, as estimated from draws.

    Args:
        support: The log odds of a link.
        p_link: The probability of a link.
        strength: The mean strength, given a link.
        ok: Whether the numbers are within their tolerance.
        error: The standard error of `support`.

    Examples:
        >>> found = causal.infer_with_hidden_cause(jax.random.key(0), [6, 2, 2, 6])
        >>> bool(found.error < 0.03)
        True
    """

    error: Measure
    """The standard error of `support`. It is `ok` up to 0.02, or 1% of the log Bayes factor."""


def infer_with_hidden_cause(
    key: PRNGKeyArray,
    observed: ArrayLike,
    intervened: ArrayLike | None = None,
    direction: Direction = "generative",
    *,
    link_probability: ArrayLike | None = None,
    level: int = 0,
) -> SampledPosterior:
    """Support for C → E, where a hidden H may cause both by noisy-OR. Batch with `jax.vmap`.

    H's base rate, the backgrounds of C and of E, and all strengths are uniform. `observed` counts
    the trials on which C arose by itself, and `intervened` those on which it was set from outside.
    There are 2¹⁶ points at `level` 0, and eight times as many at each further one.

    Args:
        key: A random key, which shifts the points.
        observed: a, b, c and d of the observed trials.
        intervened: Those of the interventions, if there were any.
        direction: The question asked: `"generative"`, `"preventive"` or `"either"`.
        link_probability: The belief in a link beforehand.
        level: The number of points, from 0 up.

    Examples:
        >>> found = causal.infer_with_hidden_cause(jax.random.key(0), [6, 2, 2, 6])
        >>> round(found.support.item(), 1)
        0.7
    """
    check_direction(direction)
    tables = jnp.stack(
        [as_tables(observed), as_tables(jnp.zeros(4) if intervened is None else intervened)]
    )
    if tables.shape != (2, 4):
        raise ValueError("A hidden cause is inferred for one pair of tables. Use jax.vmap.")
    return _infer(key, tables, direction, link_probability, level)


@eqx.filter_jit
def _infer(
    key: PRNGKeyArray,
    tables: Float[Array, "2 4"],
    direction: Direction,
    link_probability: ArrayLike | None,
    level: int,
) -> SampledPosterior:
    """Integrate the six probabilities on shifted lattices, whose spread gives the error."""
    numbers, shifts = jnp.arange(2 * 8**level * _BLOCK).reshape(-1, _BLOCK), lattice.shifts(key, 6)

    def integrals(link: Callable[[Array, Array], Array]) -> Float[Array, "2 copies"]:
        """The logarithms of the evidence, and of the evidence times the link's strength."""

        def block(some: Array) -> Array:
            w = jax.vmap(lattice.points, (None, 0))(some, shifts)
            terms = _log_likelihood(tables, w, link)
            return jnp.stack([logsumexp(terms, axis=1), logsumexp(terms, axis=1, b=w[..., 5])])

        return logsumexp(jax.lax.map(block, numbers), axis=0)

    without, errors = integrals(lambda rate, _: rate)[0], []

    def integrate(preventive: bool) -> tuple[Array, Array, Array]:
        sums = integrals(lambda rate, w: rate * (1 - w) if preventive else rate + (1 - rate) * w)
        evidence, weighted = logsumexp(sums, axis=1)
        errors.append(lattice.standard_error(sums[0] - without))
        log_factor = evidence - logsumexp(without)
        is_precise = errors[-1] <= jnp.maximum(TOLERANCE, 0.01 * jnp.abs(log_factor))
        return log_factor, jnp.exp(weighted - evidence), is_precise

    found = weigh_graphs(integrate, direction, link_probability, 1.0)
    error = jnp.linalg.norm(jnp.stack(errors))
    return SampledPosterior(found.support, found.p_link, found.strength, found.ok, error)


def _log_likelihood(
    tables: Float[Array, "2 4"], w: Float[Array, "*points 6"], link: Callable[[Array, Array], Array]
) -> Float[Array, "*points"]:
    """The log likelihood of both tables, with the hidden cause summed out."""
    hidden, cause_background, on_cause, background, on_effect, strength = jnp.unstack(w, axis=-1)
    # The chance that H is there and fails to make C; the chance of no C; and P(H) given each.
    hidden_fails = hidden * (1 - on_cause)
    absence = (1 - cause_background) * (1 - hidden * on_cause)
    given_cause = (hidden - hidden_fails * (1 - cause_background)) / (1 - absence)
    given_none = hidden_fails / (1 - hidden * on_cause)

    def effects(counts: Float[Array, " 4"], with_cause: Array, with_none: Array) -> Array:
        """The last two arguments are P(H) on each kind of trial."""
        p1, p0 = (1 - (1 - background) * (1 - h * on_effect) for h in (with_cause, with_none))
        return _binomial(counts[:2], link(p1, strength)) + _binomial(counts[2:], p0)

    causes = _binomial(jnp.sum(tables[0].reshape(2, 2), axis=1), 1 - absence)
    return causes + effects(tables[0], given_cause, given_none) + effects(tables[1], hidden, hidden)


def _binomial(outcomes: Float[Array, " 2"], rate: Array) -> Array:
    margin = jnp.finfo(rate.dtype).eps
    rate = jnp.clip(rate, margin, 1 - margin)
    return outcomes[0] * jnp.log(rate) + outcomes[1] * jnp.log(1 - rate)
