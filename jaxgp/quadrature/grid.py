"""One type's likelihood on a grid of its hyperparameters.

The grid has an axis for each shape hyperparameter and one for the ratio ρ of amplitude to noise.
When amplitude and noise are both unknown, each node also has a short window of values for σ.
"""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jaxgp.arithmetic.elementary import exp
from jaxgp.arithmetic.turns import few_products, fold_in_turns
from jaxgp.function_types import FunctionType
from jaxgp.posterior import Nodes
from jaxgp.priors import Prior, is_fixed, log_bounds, log_density
from jaxgp.quadrature.focus import Focus
from jaxgp.quadrature.noise import Grid, noise_window
from jaxgp.quadrature.resolution import Resolution
from jaxgp.quadrature.rules import gauss_legendre, stretched_fejer
from jaxgp.quadrature.spectrum import Eigen, Spectrum, free_amplitude, shape_paths
from jaxgp.trials import Trials

Axis = tuple[Float[Array, " nodes"], Float[Array, " nodes"]]
"""Logarithms of the nodes and of their weights."""


class TypeGrid(eqx.Module):
    """The likelihood σ⁻ⁿ exp(−misfit / 2σ²) exp(log_base) at every shape and ratio."""

    spectrum: Spectrum
    noise: Prior
    amplitude: Prior
    log_ratio: Float[Array, " ratios"]
    log_weights: Grid
    count: Float[Array, ""]
    misfit: Grid
    log_base: Grid
    resolution: Resolution = eqx.field(static=True)

    def __init__(
        self,
        function_type: FunctionType,
        noise: Prior,
        trials: Trials,
        resolution: Resolution,
        eigen: Eigen | None = None,
        foci: dict[str, Focus] | None = None,
    ) -> None:
        shapes, log_shape_weights = _shape_nodes(function_type, resolution, foci or {})
        self.spectrum = Spectrum(function_type, shapes, trials, eigen)
        self.noise, self.resolution = noise, resolution
        path = free_amplitude(function_type)
        self.amplitude = function_type.priors[path] if path else jnp.ones(())
        self.log_ratio, log_ratio_weights = _ratio_axis(self.amplitude, noise, resolution.ratios)
        self.misfit, log_determinant = self.spectrum.likelihood_terms(jnp.exp(self.log_ratio))
        self.log_weights = log_shape_weights[:, None] + log_ratio_weights[None]
        self.count = trials.count
        self.log_base = self.log_weights + trials.log_normaliser - log_determinant / 2

    def with_likelihood(
        self, count: Float[Array, ""], misfit: Grid, log_determinant: Grid
    ) -> "TypeGrid":
        """These nodes with the likelihood of other, unweighted trials.

        Do not predict from the result, whose `spectrum` still holds the old trials.
        """
        shape = self.misfit.shape
        log_size = count * jnp.log(2 * jnp.pi) + log_determinant.reshape(shape)
        counts = jnp.broadcast_to(count, self.count.shape)
        changes = counts, misfit.reshape(shape), self.log_weights - log_size / 2
        return eqx.tree_at(lambda grid: (grid.count, grid.misfit, grid.log_base), self, changes)

    def integrate_noise(self) -> tuple[Float[Array, ""], Grid, Grid]:
        """A log scale, and in its units each node's mass and its mass times E[σ²]."""
        log_ratio = self.log_ratio[None]
        start, peak, width = self._window(self.misfit, log_ratio, self.resolution.drop)
        highest = self.log_base + self._log_integrand(peak, self.misfit, log_ratio)
        log_scale = jax.lax.stop_gradient(jnp.max(highest))
        if not self.resolution.noises:
            mass = exp(highest - log_scale)
            return log_scale, mass, mass * exp(2 * peak)

        # The two sums travel as one complex number, or XLA would work out each term twice.
        def add(sums: Array, node: tuple) -> Array:
            log_noise = start + width * node[0]
            log_term = self._log_integrand(log_noise, self.misfit, log_ratio)
            term = node[1] * exp(self.log_base - log_scale + log_term)
            return sums + jax.lax.complex(term, term / exp(-2 * log_noise))

        # A few nodes at a time, so that no array is larger than the grid.
        rule = tuple(each.astype(highest.dtype) for each in _window_rule(self.resolution.noises))
        sums = fold_in_turns(add, 0j * jnp.zeros_like(highest), rule, at_once=4)
        return log_scale, sums.real * width, sums.imag * width

    def rough_marginals(self) -> list[Float[Array, " size"]]:
        """Along each shape axis, the log mass with σ at its best: enough to find the peaks."""
        log_ratio = self.log_ratio[None]
        peak = self._window(self.misfit, log_ratio, self.resolution.drop)[1]
        rows = jax.nn.logsumexp(
            self.log_base + self._log_integrand(peak, self.misfit, log_ratio), 1
        )
        return [jax.nn.logsumexp(each, axis=1) for each in self.resolution.along_each_axis(rows)]

    def class_sums(self, mass: Grid) -> Float[Array, "signs classes"]:
        """The mass in each parity class of shapes, under each of the ratio axis's signs."""
        rows = few_products(mass, self.resolution.ratio_signs)
        return jnp.sum(rows.reshape(len(self.resolution.class_signs), -1, rows.shape[1]), axis=1).T

    def noise_error(self, mass: Grid) -> Float[Array, ""]:
        """The relative error of the integral over σ, from a finer rule at typical nodes."""
        if not self.resolution.noises:
            return jnp.zeros(())
        rows = jnp.cumsum(jnp.sum(mass, axis=1))
        # Four shapes, at the 1/8, 3/8, 5/8 and 7/8 quantiles of the mass.
        shapes = jnp.sum(rows[None] < rows[-1] * jnp.arange(1.0, 8, 2)[:, None] / 8, axis=1)
        ratios = jnp.argmax(mass[shapes], axis=1)
        misfit, log_ratio = self.misfit[shapes, ratios], self.log_ratio[ratios]
        sums = []
        for factor in (1, 3):
            size, drop = factor * self.resolution.noises, factor * self.resolution.drop
            log_noise, log_weights = self._noise_nodes(misfit, log_ratio, size, drop)
            tilted = jnp.stack([log_weights, log_weights + 2 * log_noise])
            sums.append(jax.nn.logsumexp(tilted, axis=-1))
        return jnp.mean(jnp.max(jnp.abs(sums[0] - sums[1]), axis=0))

    def nodes(self, log_offset: Float[Array, ""]) -> Nodes:
        """Every setting of the hyperparameters, with `log_offset` added to its log mass."""
        log_noise, log_weights = self._noise_nodes(
            self.misfit, self.log_ratio[None], self.resolution.noises, self.resolution.drop
        )
        log_weights += self.log_base[..., None] + log_offset
        values = {path: nodes[:, None, None] for path, nodes in self.spectrum.shapes.items()}
        if path := free_amplitude(self.spectrum.function_type):
            values[path] = jnp.exp(log_noise + self.log_ratio[None, :, None])
        return jax.tree.map(
            lambda array: jnp.broadcast_to(array, log_weights.shape).ravel(),
            Nodes(values, jnp.exp(log_noise), log_weights),
        )

    def draw(self, mass: Grid, key: PRNGKeyArray) -> Nodes:
        """One of `nodes`, without listing them all."""
        shape_key, ratio_key, noise_key = jax.random.split(key, 3)
        shape = jax.random.choice(shape_key, len(mass), p=jnp.sum(mass, axis=1))
        ratio = jax.random.choice(ratio_key, mass.shape[1], p=mass[shape])
        log_ratio, rule = self.log_ratio[ratio], (self.resolution.noises, self.resolution.drop)
        log_noises, log_weights = self._noise_nodes(self.misfit[shape, ratio], log_ratio, *rule)
        log_noise = log_noises[jax.random.categorical(noise_key, log_weights)]
        values = {path: nodes[shape] for path, nodes in self.spectrum.shapes.items()}
        if path := free_amplitude(self.spectrum.function_type):
            values[path] = jnp.exp(log_noise + log_ratio)
        return Nodes(values, jnp.exp(log_noise), jnp.zeros(()))

    def _noise_nodes(
        self, misfit: Array, log_ratio: Array, size: int, drop: float
    ) -> tuple[Float[Array, "*nodes window"], Float[Array, "*nodes window"]]:
        misfit, log_ratio = misfit[..., None], log_ratio[..., None]
        start, _, width = self._window(misfit, log_ratio, drop)
        positions, weights = (jnp.array(part, ndmin=misfit.ndim) for part in _window_rule(size))
        log_noise = start + width * positions
        log_weights = jnp.log(weights * width) if size else 0
        return log_noise, log_weights + self._log_integrand(log_noise, misfit, log_ratio)

    def _window(self, misfit: Array, log_ratio: Array, drop: float) -> tuple[Array, Array, Array]:
        """The start, peak and width of the range of log σ."""
        if self.resolution.noises:
            window = noise_window(misfit, self.count, log_ratio, self.noise, self.amplitude, drop)
            return window[0], window[1], window[2] - window[0]
        only = jnp.log(self.noise) if is_fixed(self.noise) else -log_ratio
        only = jnp.broadcast_to(only, log_ratio.shape)
        return only, only, jnp.zeros(())

    def _log_integrand(self, log_noise: Array, misfit: Array, log_ratio: Array) -> Array:
        log_prior = log_density(self.noise, log_noise)
        log_prior += log_density(self.amplitude, log_noise + log_ratio)
        return log_prior - self.count * log_noise - misfit / 2 * exp(-2 * log_noise)


def _window_rule(size: int) -> tuple[np.ndarray, np.ndarray]:
    return gauss_legendre(max(size, 1))


def _axis(start: Array, end: Array, size: int, focus: Focus | None = None) -> Axis:
    positions, weights = stretched_fejer(size) if focus is None else focus.rule(size)
    return start + (end - start) * positions, jnp.log((end - start) * weights)


def _shape_nodes(
    function_type: FunctionType, resolution: Resolution, foci: dict[str, Focus]
) -> tuple[dict[str, Float[Array, " shapes"]], Float[Array, " shapes"]]:
    """The product of the shape axes, and its log weights with the priors in them."""
    values, log_weights = {}, jnp.zeros(1)
    axes = zip(shape_paths(function_type), resolution.shapes, resolution.shape_indices, strict=True)
    for path, size, places in axes:
        prior = function_type.priors[path]
        nodes, weights = _axis(*log_bounds(prior), size, foci.get(path))
        values[path] = jnp.exp(nodes)[places]
        log_weights += (weights + log_density(prior, nodes))[places]
    return values, log_weights


def _ratio_axis(amplitude: Prior, noise: Prior, size: int) -> Axis:
    """The nodes in log ρ, over every ratio of amplitude to noise that the two priors allow."""
    (scale_low, scale_high), (noise_low, noise_high) = log_bounds(amplitude), log_bounds(noise)
    start, end = scale_low - noise_high, scale_high - noise_low
    if is_fixed(amplitude) and is_fixed(noise):
        return start[None], jnp.zeros(1)
    if is_fixed(amplitude) or is_fixed(noise):
        return _axis(start, end, size)
    # The integrand has a kink where the lower bounds meet, and clean data pile up there.
    kink = scale_low - noise_low
    below, above = _axis(start, kink, size // 2), _axis(kink, end, size // 2)
    return jnp.concatenate([below[0], above[0]]), jnp.concatenate([below[1], above[1]])
