"""Minimises a sum of misfits by gradient, with a penalty for leaving the starting values."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy.optimize import minimize

import induce

Values = dict[str, Any]
Misfit = Callable[[Values], Float[Array, ""]]


class Start(NamedTuple):
    value: float
    width: float = 1.0
    """How far it may be expected to move. That is in its logarithm, unless it can be negative."""


def at(part: Any, values: Values) -> Any:
    """A model or a response model, with those of the values that it has."""
    return dataclasses.replace(part, **{n: it for n, it in values.items() if n in part.parameters})


def differentiated(misfit: Callable[..., Float[Array, ""]]) -> Callable[..., tuple[Array, Values]]:
    return jax.jit(jax.value_and_grad(misfit))


def descend(
    misfits: Sequence[Callable[[Values], tuple[Array, Values]]],
    starts: Mapping[str, Start],
    parameters: Mapping[str, induce.Parameter],
    penalty: float,
) -> tuple[dict[str, float], float]:
    """The best values, and their loss. Each of the `misfits` is `differentiated`."""
    is_logged = np.array([parameters[name].lower >= 0 for name in starts])

    def places(values: Any) -> np.ndarray:
        return np.where(is_logged, np.log(np.maximum(values, 1e-6)), values)

    def values_at(place: np.ndarray) -> np.ndarray:
        return np.where(is_logged, np.exp(place), place)

    origin, widths = (
        places([it.value for it in starts.values()]),
        [it.width for it in starts.values()],
    )

    def loss(place: np.ndarray) -> tuple[float, np.ndarray]:
        values, moved = values_at(place), (place - origin) / widths
        found = [each(dict(zip(starts, jnp.asarray(values), strict=True))) for each in misfits]
        gradient = np.sum([[slopes[name] for name in starts] for _, slopes in found], axis=0)
        total = sum(float(misfit) for misfit, _ in found) + penalty * moved @ moved / 2
        return total, gradient * np.where(is_logged, values, 1) + penalty * moved / widths

    ends = [places([getattr(parameters[n], end) for n in starts]) for end in ("lower", "upper")]
    bounds = np.column_stack(ends) + np.array([1e-9, -1e-9])
    best = minimize(loss, origin, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-8)
    if not best.success:
        raise RuntimeError(f"The search did not converge: {best.message}")
    return dict(zip(starts, values_at(best.x).tolist(), strict=True)), best.fun
