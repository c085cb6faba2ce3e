"""Contingency tables, and the measures that follow from their proportions.

A table is the last axis of `counts`: a (cause, effect), b (cause, no effect), c (no cause, effect)
and d (neither). Counts are real numbers. An undefined measure is NaN.
"""

import functools
import typing
import warnings

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

Direction = typing.Literal["generative", "preventive", "either"]
DIRECTIONS: tuple[Direction, ...] = typing.get_args(Direction)

Tables = Float[Array, "*tables 4"]
Measure = Float[Array, "*tables"]


def as_tables(counts: ArrayLike) -> Tables:
    """Counts in the caller's precision. One that is negative or infinite becomes NaN."""
    tables = jnp.asarray(counts, dtype=float)
    if tables.shape[-1:] != (4,):
        raise ValueError(f"The last axis holds the counts a, b, c and d: not {tables.shape}.")
    if tables.dtype != jnp.float64:
        _warn_of_single_precision()
    return jnp.where((tables >= 0) & jnp.isfinite(tables), tables, jnp.nan)


def check_direction(direction: str) -> None:
    if direction not in DIRECTIONS:
        raise ValueError(f"A direction is one of {', '.join(DIRECTIONS)}: not {direction!r}.")


def delta_p(counts: ArrayLike) -> Measure:
    """ΔP = P(effect | cause) − P(effect | no cause).

    Args:
        counts: a, b, c and d, along the last axis.

    Examples:
        >>> round(causal.delta_p([6, 2, 2, 6]).item(), 3)
        0.5
    """
    a, b, c, d = jnp.unstack(as_tables(counts), axis=-1)
    return ratio(a * d - b * c, (a + b) * (c + d))


def power(counts: ArrayLike, direction: Direction = "generative") -> Measure:
    """Cheng's causal power: ΔP / (1 − p₀) or, for a preventive cause, −ΔP / p₀.

    `"either"` is generative power where ΔP > 0, and minus preventive power elsewhere.

    Args:
        counts: a, b, c and d, along the last axis.
        direction: The question asked: `"generative"`, `"preventive"` or `"either"`.

    Examples:
        >>> round(causal.power([6, 2, 2, 6]).item(), 3)
        0.667
    """
    check_direction(direction)
    a, b, c, d = jnp.unstack(as_tables(counts), axis=-1)
    if direction == "preventive":
        return ratio(b * c - a * d, (a + b) * c)
    excess = a * d - b * c
    room = d if direction == "generative" else jnp.where(excess > 0, d, c)
    return ratio(excess, (a + b) * room)


def chi_square(counts: ArrayLike) -> Measure:
    """Pearson's χ², with no continuity correction; 0 when a margin is empty.

    Args:
        counts: a, b, c and d, along the last axis.

    Examples:
        >>> round(causal.chi_square([6, 2, 2, 6]).item(), 3)
        4.0
    """
    a, b, c, d = jnp.unstack(as_tables(counts), axis=-1)
    excess, groups, outcomes = a * d - b * c, (a + b) * (c + d), (a + c) * (b + d)
    return (a + b + c + d) * ratio(excess, groups, 0) * ratio(excess, outcomes, 0)


def ratio(above: Measure, below: Measure, undefined: float = jnp.nan) -> Measure:
    return jnp.where(below == 0, undefined, above / jnp.where(below == 0, 1, below))


@functools.cache
def _warn_of_single_precision() -> None:
    warnings.warn(
        "causal is running in float32, where support has few correct digits. "
        'Start your program with jax.config.update("jax_enable_x64", True).',
        stacklevel=4,
    )
