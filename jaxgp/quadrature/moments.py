"""Sums of one type's predictions over its grid."""

import functools
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxgp.arithmetic.first_order import Derivatives, MatrixChange, Regression, WeightChange, einsum
from jaxgp.arithmetic.gain_sums import over_ratios
from jaxgp.arithmetic.gains import gains as gains_at
from jaxgp.arithmetic.turns import map_in_turns
from jaxgp.quadrature.grid import TypeGrid
from jaxgp.quadrature.noise import Grid
from jaxgp.quadrature.spectrum import Spectrum

_MOST_PAIRED = 32
"""Up to this many eigenvalues, shared sums over their pairs beat a mean at every node."""
_STEPS = 64

Gains = Float[Array, "shapes ratios k"]
Data = Float[Array, "shapes k"]
Queries = Float[Array, "shapes k q"]
Sums = tuple[Float[Array, "signs classes q"], Float[Array, "classes q"]]


def mean_sum(grid: TypeGrid, mass: Grid, x: Float[Array, "q d"]) -> Float[Array, " q"]:
    """Σ mass × E[f(x)]."""
    spectrum, ratio = grid.spectrum, jnp.exp(grid.log_ratio)
    coefficients = over_ratios(mass, spectrum.eigen.values, ratio) * spectrum.data
    derivatives = Derivatives(_coefficients_by_matrix, _coefficients_by_weights)
    coefficients = spectrum.with_derivatives(coefficients, derivatives, ratio, mass)
    return spectrum.expand(coefficients, x) + jnp.sum(mass) * spectrum.function_type.mean_at(x)


def _coefficients_by_matrix(change: MatrixChange, regression: Regression, mass: Grid) -> Data:
    return -jnp.sum(change * regression.gain_products(mass) * regression.data[:, None], axis=2)


def _coefficients_by_weights(change: WeightChange, regression: Regression, mass: Grid) -> Data:
    pulls = einsum("lrm,lrk->lmk", regression.errors(), mass[..., None] * regression.gains)
    return einsum("m,lmk->lk", change, pulls * regression.basis)


def moment_sums(
    grid: TypeGrid, mass: Grid, noise_mass: Grid, x: Float[Array, "q d"], shared: bool
) -> Sums:
    """Σ mass × E[f(x)] under each of the ratio axis's signs, and Σ mass × E[f(x)²].

    Each is summed within the shapes' parity classes. `noise_mass` is the mass times E[σ²].
    """
    spectrum, ratio, along = grid.spectrum, jnp.exp(grid.log_ratio), grid.resolution.ratio_signs
    gains = gains_at(spectrum.eigen.values, ratio)
    data, queries = spectrum.data, spectrum.queries(x)

    def in_classes(array: Array) -> Array:
        return array.reshape(len(grid.resolution.class_signs), -1, *array.shape[1:])

    def contract(left: Float[Array, "shapes k"], right: Float[Array, "shapes k q"]) -> Array:
        return einsum("clk,clkq->cq", in_classes(left), in_classes(right))

    signed_gains = (gains * signs[None, :, None] for signs in along)
    first = jnp.stack(
        [contract(einsum("lr,lrk->lk", mass, each) * data, queries) for each in signed_gains]
    )
    squares = _squared_means(spectrum, mass, gains, queries, shared)
    second = jnp.sum(in_classes(squares), axis=1)

    # A finite kernel's variance is σ² Σ gain × query²; any other's falls from its prior.
    scale = jnp.ones_like(ratio) if spectrum.is_finite else -(ratio**2)
    second += contract(einsum("lr,lrk->lk", noise_mass, scale[None, :, None] * gains), queries**2)
    if not spectrum.is_finite:
        amplitudes = einsum("lr,r->l", noise_mass, ratio**2)
        second += contract(amplitudes[:, None], spectrum.prior_variances(x)[:, None])

    derivatives = Derivatives(
        *(functools.partial(it, in_classes) for it in (_moments_by_matrix, _moments_by_weights))
    )
    first, second = spectrum.with_derivatives(
        (first, second), derivatives, ratio, queries, mass, noise_mass
    )
    offset, totals = spectrum.function_type.mean_at(x)[None], grid.class_sums(mass)[..., None]
    second += offset * (2 * first[0] + offset * totals[0])
    return first + offset[None] * totals, second


def _squared_means(
    spectrum: Spectrum, mass: Grid, gains: Gains, queries: Queries, shared: bool
) -> Float[Array, "shapes q"]:
    """Σ mass × mean² over the ratios, by whichever way is cheapest."""
    data = spectrum.data
    if shared and data.shape[1] <= _MOST_PAIRED:
        return _squares_by_pairs(mass, gains, spectrum.eigen.values, data, queries)
    if spectrum.is_finite:
        coefficients = gains * data[:, None]
        outer = einsum("lri,lrj->lij", mass[..., None] * coefficients, coefficients)
        return jnp.sum(einsum("lij,ljq->liq", outer, queries) * queries, axis=1)
    return _squares_by_nodes(mass, gains, data, queries)


def _squares_by_pairs(
    mass: Grid, gains: Gains, eigenvalues: Data, data: Data, queries: Queries
) -> Float[Array, "shapes q"]:
    """That sum over pairs of eigenvalues: one product, whose right-hand side a batch shares.

    Two gains have the product gᵢ gⱼ = (gᵢ − gⱼ) / (λⱼ − λᵢ), so pairs need no sum over the ratios.
    """
    i, j = np.triu_indices(data.shape[1])
    close = jnp.finfo(data.dtype).eps ** (1 / 3)

    def at_shape(sums: Array, squares: Array, values: Array, data: Array, queries: Array) -> Array:
        fall, gap = sums[i] - sums[j], values[j] - values[i]
        pairs = fall * (1 / jnp.where(gap == 0, 1, gap))
        # Rounding swamps the difference of two close gains, whose product is their mean square.
        pairs = jnp.where(jnp.abs(fall) <= close * sums[i], (squares[i] + squares[j]) / 2, pairs)
        pairs *= data[i] * data[j] * np.where(i == j, 1.0, 2.0)
        return einsum("p,pq->q", pairs, queries[i] * queries[j])

    sums, squares = (einsum("lr,lrk->lk", mass, each) for each in (gains, gains**2))
    return _over_shapes(at_shape, sums, squares, eigenvalues, data, queries)


def _squares_by_nodes(
    mass: Grid, gains: Gains, data: Data, queries: Queries
) -> Float[Array, "shapes q"]:
    """The same sum from the mean at every node."""

    def at_shape(mass: Array, gains: Array, data: Array, queries: Array) -> Float[Array, " q"]:
        return jnp.sum(mass[:, None] * einsum("rk,kq->rq", gains * data[None], queries) ** 2, 0)

    return _over_shapes(at_shape, mass, gains, data, queries)


def _over_shapes(function: Callable[..., Array], *arrays: Array) -> Array:
    at_once = len(arrays[0]) // _STEPS if len(arrays[0]) > _STEPS else None
    return map_in_turns(lambda parts: function(*parts), arrays, at_once)


def _moments_by_matrix(
    in_classes: Callable[[Array], Array],
    change: MatrixChange,
    regression: Regression,
    queries: Queries,
    mass: Grid,
    noise_mass: Grid,
) -> Sums:
    """The gains change by −gains × change × gains."""
    pulls = -einsum("lij,lrj->lri", change, regression.coefficients)
    signed = noise_mass if regression.is_finite else -noise_mass * regression.ratio[None] ** 2
    coupling = change * regression.gain_products(signed)
    return _moment_changes(in_classes, regression, pulls, coupling, queries, mass)


def _moments_by_weights(
    in_classes: Callable[[Array], Array],
    change: WeightChange,
    regression: Regression,
    queries: Queries,
    mass: Grid,
    noise_mass: Grid,
) -> Sums:
    changed = change[None, :, None] * regression.basis
    pulls = einsum("lrm,lmk->lrk", regression.errors(), changed)
    coupling = einsum("lmi,lmj->lij", changed, regression.basis)
    coupling *= regression.gain_products(noise_mass)
    return _moment_changes(in_classes, regression, pulls, coupling, queries, mass)


def _moment_changes(
    in_classes: Callable[[Array], Array],
    regression: Regression,
    pulls: Gains,
    coupling: Float[Array, "shapes k k"],
    queries: Queries,
    mass: Grid,
) -> Sums:
    """The change in both sums, when the coefficients move by gains × `pulls`.

    The variances then fall by the `coupling` between the queries.
    """
    means = einsum("lrk,lkq->lrq", regression.coefficients, queries)
    moved = einsum("lrk,lkq->lrq", regression.gains * pulls, queries)
    variance = -jnp.sum(einsum("lij,ljq->liq", coupling, queries) * queries, axis=1)
    first = einsum("lr,lrq->lq", mass, moved)
    second = 2 * einsum("lr,lrq->lq", mass, means * moved) + variance
    return jnp.sum(in_classes(first), axis=1)[None], jnp.sum(in_classes(second), axis=1)
