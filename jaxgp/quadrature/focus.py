"""An axis whose nodes crowd around a few narrow peaks, such as those of a period.

The nodes are those of the usual rule in t = u + Σ share × asinh((u − centre) / scale). That map is
smooth, so the odd and the even nodes still check each other.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxgp.quadrature.rules import stretched_fejer

_SHARES = (0.4, 0.2, 0.2, 0.2)
"""Of the nodes that go to the highest peaks, against 1 for those that are spread evenly."""
_HALVINGS = 52


class Focus(NamedTuple):
    """Peaks on an axis from 0 to 1."""

    centres: Float[Array, " peaks"]
    scales: Float[Array, " peaks"]

    @staticmethod
    def nowhere() -> "Focus":
        return Focus(jnp.full(len(_SHARES), 0.5, float), jnp.full(len(_SHARES), 100, float))

    def rule(self, size: int) -> tuple[Float[Array, " size"], Float[Array, " size"]]:
        """Nodes and weights."""
        levels, weights = stretched_fejer(size)

        def stretched(u: Float[Array, " n"]) -> Float[Array, " n"]:
            ends = jnp.append(u, jnp.array([0.0, 1.0]))[:, None]
            t = jnp.arcsinh((ends - self.centres[None]) / self.scales[None])
            return (u + ((t[:-2] - t[-2:-1]) / (t[-1:] - t[-2:-1])) @ np.array(_SHARES)) / 2

        def halve(step: int, u: Array) -> Array:
            return u + jnp.sign(levels - stretched(u)) * 0.5 ** (step + 2.0)

        nodes = jax.lax.fori_loop(0, _HALVINGS, halve, jnp.full(size, 0.5, self.centres.dtype))
        return nodes, weights / jax.jvp(stretched, (nodes,), (jnp.ones_like(nodes),))[1]

    def sharpened(self, log_masses: Float[Array, " size"]) -> "Focus":
        """A new focus, on the highest peaks that were found at this one's own nodes."""
        nodes, weights = self.rule(len(log_masses))
        heights = jnp.pad(log_masses - jnp.log(weights), 1, constant_values=-jnp.inf)
        is_peak = (heights[1:-1] >= heights[:-2]) & (heights[1:-1] >= heights[2:])
        best, places = jax.lax.top_k(jnp.where(is_peak, heights[1:-1], -jnp.inf), len(_SHARES))
        places = jnp.where(jnp.isfinite(best), places, places[0])
        return Focus(nodes[places], weights[places])
