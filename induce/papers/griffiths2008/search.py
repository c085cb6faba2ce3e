"""The minimum of a smooth loss over a few positive parameters."""

import itertools
from collections.abc import Callable, Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy.optimize import minimize

from induce.settings import Parameter

_STARTS = 2


class Optimum(NamedTuple):
    """Where a search ended, and which parameters lie on a bound there."""

    values: dict[str, float]
    loss: float
    converged: bool
    on_bound: list[str]


def searcher(
    loss: Callable[..., Float[Array, ""]], parameters: Mapping[str, Parameter], levels: int
) -> Callable[..., Optimum]:
    """A function from data to the optimum of `loss(values, *data)`, compiled once.

    It tries `levels` values of each parameter's logarithm, and descends from the best points.
    """
    bounds = np.log([(each.lower, each.upper) for each in parameters.values()])
    axes = [low + (high - low) * (np.arange(levels) + 0.5) / levels for low, high in bounds]

    @jax.jit
    @jax.value_and_grad
    def evaluate(logs: Float[Array, " parameters"], *data: Array) -> Float[Array, ""]:
        return jnp.log(loss(dict(zip(parameters, jnp.exp(logs), strict=True)), *data))

    def search(*data: np.ndarray) -> Optimum:
        grid = np.array(list(itertools.product(*axes)))
        starts = grid[np.argsort([evaluate(point, *data)[0] for point in grid])[:_STARTS]]
        options = {"ftol": 1e-6, "gtol": 1e-3, "maxfun": 100}
        ends = (
            minimize(evaluate, start, data, "L-BFGS-B", jac=True, bounds=bounds, options=options)
            for start in starts
        )
        best = min(ends, key=lambda end: end.fun)
        is_held = np.isclose(best.x[:, None], bounds, rtol=0, atol=1e-6).any(axis=1)
        return Optimum(
            dict(zip(parameters, np.exp(best.x).tolist(), strict=True)),
            float(np.exp(best.fun)),
            bool(best.success and np.isfinite(best.fun)),
            list(itertools.compress(parameters, is_held)),
        )

    return search
