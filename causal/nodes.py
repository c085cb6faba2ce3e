"""Nodes on a logit axis that follow a peak of any width and reach far into its tails.

They are evenly spaced in t = asinh((x − centre) / scale), where the trapezoid rule converges
exponentially.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

Scalar = Float[Array, ""]
Axis = tuple[Float[Array, " nodes"], Float[Array, " nodes"]]
"""Nodes, and the logarithms of their weights."""

_DROP = 26.0
"""How far below its peak, in nats, a density is followed."""
_WIDEST_SCALE = 1.5
"""The logistic function bends over about this distance, however flat the density is."""
_FARTHEST = 300.0
_SCAN_POINTS, _SCANS = 40, 8


def fixed_nodes(size: int) -> Axis:
    """Nodes around zero, for any density that falls at least as fast as the logistic one."""
    scale = 2.0
    t = np.linspace(-1, 1, size) * np.arcsinh(_DROP / scale)
    return jnp.asarray(scale * np.sinh(t)), jnp.asarray(np.log(scale * np.cosh(t) * (t[1] - t[0])))


def around_peak(
    log_density: Callable[[Array], Array], centre: Scalar, scale: Scalar, size: int
) -> Axis:
    """Nodes for a density with one peak, whose place and width are roughly known."""
    scale, sides = jnp.minimum(scale, _WIDEST_SCALE), jnp.array([-1.0, 1.0])
    floor, farthest = log_density(centre) - _DROP, jnp.arcsinh(_FARTHEST / scale)

    def halve(_: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
        half_widths, step = state
        is_past = log_density(centre + sides * scale * jnp.sinh(half_widths - step)) < floor
        return jnp.where(is_past, half_widths - step, half_widths), step / 2

    half_widths, _ = jax.lax.fori_loop(0, 6, halve, (jnp.full(2, farthest), farthest / 2))
    t = jnp.linspace(-half_widths[0], half_widths[1], size)
    return centre + scale * jnp.sinh(t), jnp.log(scale * jnp.cosh(t) * (t[1] - t[0]))


def around_peak_and_edge(
    log_density: Callable[[Array], Array], edge: Scalar, edge_scale: Scalar, size: int
) -> Axis:
    """Nodes for a density whose peak is unknown, and which may fall sharply at `edge`."""
    start, end, centre, scale = _locate(log_density)
    inside = jnp.clip(edge, start, end)
    edge, edge_scale = inside, jnp.hypot(edge_scale, edge - inside)

    # Here t is the sum of two asinh terms, whose inverse is the root of a quadratic.
    ends = jnp.stack([start, end])
    first, last = jnp.arcsinh((ends - centre) / scale) + jnp.arcsinh((ends - edge) / edge_scale)
    t = jnp.linspace(first, last, size)
    ratio, offset = edge_scale / scale, (edge - centre) / scale
    leading = ratio**2 + 2 * ratio * jnp.cosh(t) + 1
    root = jnp.sinh(t) * jnp.sqrt(offset**2 + leading) - offset * (ratio + jnp.cosh(t))
    nodes = edge + edge_scale * root / leading
    density = 1 / jnp.hypot(scale, nodes - centre) + 1 / jnp.hypot(edge_scale, nodes - edge)
    return nodes, jnp.log((t[1] - t[0]) / density)


def _locate(log_density: Callable[[Array], Array]) -> tuple[Scalar, Scalar, Scalar, Scalar]:
    """The ends, centre and scale of the mass, by scanning ever narrower ranges."""

    def narrow(ends: Array, _: None) -> tuple[Array, tuple[Array, Array]]:
        points = jnp.linspace(ends[0], ends[1], _SCAN_POINTS)
        values, step = log_density(points), points[1] - points[0]
        kept = values >= jnp.max(values) - _DROP
        start = jnp.min(points, where=kept, initial=jnp.inf) - step
        end = jnp.max(points, where=kept, initial=-jnp.inf) + step
        return jnp.clip(jnp.stack([start, end]), ends[0], ends[1]), (points, values)

    whole = jnp.array([-_FARTHEST, _FARTHEST])
    (start, end), (points, values) = jax.lax.scan(narrow, whole, length=_SCANS)
    points, weights = points[-1], jax.nn.softmax(values[-1])
    centre = jnp.sum(weights * points)
    variance = jnp.sum(weights * (points - centre) ** 2) + (points[1] - points[0]) ** 2 / 4
    return start, end, centre, jnp.minimum(jnp.sqrt(variance), _WIDEST_SCALE)
