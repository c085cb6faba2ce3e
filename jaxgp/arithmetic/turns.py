"""Loops that suit their device. A CPU wants its work in the cache, and a card few launches."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float


def map_in_turns(function: Callable[[Any], Any], arguments: Any, at_once: int | None = None) -> Any:
    """`jax.vmap(function)(arguments)`. A CPU takes `at_once` entries in each turn, or else one."""

    def in_turns(arguments: Any) -> Any:
        return jax.lax.map(function, arguments, batch_size=at_once)

    return jax.lax.platform_dependent(arguments, cpu=in_turns, default=jax.vmap(function))


def fold_in_turns(step: Callable[[Any, Any], Any], start: Any, entries: Any, at_once: int) -> Any:
    """`step(total, entry)` over a few entries. A CPU takes `at_once` in a turn, and a card all."""

    def with_no_output(total: Any, entry: Any) -> tuple[Any, None]:
        return step(total, entry), None

    def fold(unroll: int | bool) -> Callable[[], Any]:
        return lambda: jax.lax.scan(with_no_output, start, entries, unroll=unroll)[0]

    return jax.lax.platform_dependent(cpu=fold(at_once), default=fold(True))


def few_products(
    rows: Float[Array, "n k"], few: Float[ArrayLike, "few k"]
) -> Float[Array, "n few"]:
    """`rows @ few.T`. A card takes it as plain sums, which join the work that made the rows."""
    others = jnp.asarray(few, rows.dtype)
    return jax.lax.platform_dependent(
        cpu=lambda: rows @ others.T, default=lambda: jnp.sum(rows[:, None] * others[None], axis=2)
    )
