"""The learner's posterior over graphs: is there a link from the cause to the effect?"""

import functools
from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float

from causal.contingency import Direction, Measure, Tables, as_tables, check_direction
from causal.density import Density, as_generative
from causal.exact_sum import integrate_exactly, is_small
from causal.moving_grid import integrate_on_fixed_grid, integrate_on_moving_grid
from causal.priors import IndependentPrior, StrengthPrior

_SUMS_AT_ONCE, _GRIDS_AT_ONCE = 8192, 256


class Posterior(eqx.Module):
    """The learner's beliefs after each table.

    Args:
        support: The log odds of a link. For `"either"`, those of causing against preventing.
        p_link: The probability of a link.
        strength: The mean strength, given a link.
        ok: Whether the numbers are within their tolerance.

    Examples:
        >>> causal.infer([[6, 2, 2, 6], [4, 4, 4, 4]]).p_link.round().tolist()
        [1.0, 0.0]
    """

    support: Measure
    """The log odds of a link. For `"either"`, those of causing against preventing."""
    p_link: Measure
    strength: Measure
    """The mean of w₁ given a link. For `"either"`, prevention counts as negative."""
    ok: Bool[Array, "*tables"]
    """False where a count is invalid or the grid's own check fails."""


def infer(
    counts: ArrayLike,
    direction: Direction = "generative",
    *,
    prior: StrengthPrior | None = None,
    link_probability: ArrayLike | None = None,
    evidence_weight: ArrayLike = 1.0,
    small: bool | None = None,
    quick: bool = False,
) -> Posterior:
    """Causal support (Tenenbaum & Griffiths, 2000) and what follows from it.

    Support is log P(data | link) − log P(data | no link), plus the log prior odds of a link.

    `prior` is on the strengths, and uniform by default. `link_probability` is the belief in a
    link beforehand, for all tables or each; by default the graphs are equally likely. Each log
    Bayes factor is multiplied by `evidence_weight`.

    With no `prior`, whole counts in groups of up to 100 take a fast, exact sum. Traced counts
    cannot be inspected, so promise that with `small=True`. A table that breaks the promise is
    not `ok`. With `quick`, the other tables and priors share one grid, which is `ok` up to a
    few dozen trials.

    Args:
        counts: a, b, c and d, along the last axis.
        direction: The question asked: `"generative"`, `"preventive"` or `"either"`.
        prior: A `StrengthPrior`.
        link_probability: The belief in a link beforehand.
        evidence_weight: The weight of the log Bayes factor.
        small: Whether the counts are whole, in groups of up to 100.
        quick: Whether one coarse grid may serve all other tables.

    Examples:
        >>> round(causal.infer([6, 2, 2, 6]).support.item(), 2)
        1.6
    """
    check_direction(direction)
    tables = as_tables(counts)
    if small is None:
        small = not isinstance(tables, jax.core.Tracer) and bool(is_small(tables).all())
    if prior is None and not small:
        prior = IndependentPrior()
    # As arrays, new values compile nothing.
    belief = None if link_probability is None else jnp.asarray(link_probability, float)
    return _infer(tables, direction, prior, quick, belief, jnp.asarray(evidence_weight, float))


@eqx.filter_jit
def _infer(
    tables: Tables,
    direction: Direction,
    prior: StrengthPrior | None,
    quick: bool,
    link_probability: Measure | None,
    evidence_weight: Measure,
) -> Posterior:
    integrate = functools.partial(_integrate, tables, prior=prior, quick=quick)
    return weigh_graphs(integrate, direction, link_probability, evidence_weight)


def weigh_graphs(
    integrate: Callable[[bool], tuple[Measure, Measure, Bool[Array, "*tables"]]],
    direction: Direction,
    link_probability: ArrayLike | None,
    evidence_weight: ArrayLike,
) -> Posterior:
    """The posterior over graphs for a question in this direction.

    `integrate(preventive)` gives a link's log Bayes factor, its strength, and whether both are
    precise.
    """
    if link_probability is None:
        link_probability = 2 / 3 if direction == "either" else 1 / 2
    log_factor, strength, ok = integrate(direction == "preventive")
    log_odds = jax.scipy.special.logit(jnp.asarray(link_probability, float))
    log_odds = jnp.broadcast_to(log_odds, log_factor.shape)
    log_factor *= evidence_weight
    support = log_factor + log_odds
    if direction == "either":
        log_against, strength_against, ok_against = integrate(True)
        log_against *= evidence_weight
        support, ok = log_factor - log_against, ok & ok_against
        strength = jax.nn.sigmoid(support) * strength - jax.nn.sigmoid(-support) * strength_against
        log_factor = jnp.logaddexp(log_factor, log_against) - jnp.log(2.0)
    p_link = jax.nn.sigmoid(log_factor + log_odds)
    return Posterior(support, p_link, strength, ok & ~jnp.isnan(p_link))


def _integrate(
    tables: Tables, preventive: bool, prior: StrengthPrior | None, quick: bool
) -> tuple[Measure, Measure, Bool[Array, "*tables"]]:
    """Each table's log Bayes factor, strength and precision, by the method that suits the prior."""

    def one(counts: Float[Array, " 4"]) -> tuple[Array, Array, Array]:
        if prior is None:
            return integrate_exactly(counts)
        integrate = integrate_on_fixed_grid if quick else integrate_on_moving_grid
        return integrate(Density(counts, prior, preventive))

    tables = as_generative(tables, preventive)
    if tables.ndim == 1:
        return one(tables)
    at_once = _SUMS_AT_ONCE if prior is None else _GRIDS_AT_ONCE
    results = jax.lax.map(one, tables.reshape(-1, 4), batch_size=at_once)
    return jax.tree.map(lambda values: values.reshape(tables.shape[:-1]), results)
