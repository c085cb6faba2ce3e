"""The sampler's global proposal: a coarse histogram of the posterior in log θ.

"A line with much noise" and "a curve with little" are separate modes, which a random walk does
not cross. The histogram only proposes, so its errors cost speed and never bias.
"""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jaxgp.priors import log_density
from jaxgp.quadrature.spectrum import Spectrum, free_amplitude, shape_paths
from jaxgp.solving.coordinates import NOISE, Position
from jaxgp.solving.joint import Joint

MOST_CELLS, _MOST_SHAPES = 32**3, 2048
_UNIFORM_SHARE = 0.05


class _Histogram(eqx.Module):
    """Cells around evenly spaced points that include the bounds, where clean data pile up."""

    lower: Float[Array, " axes"]
    step: Float[Array, " axes"]
    shares: Float[Array, " cells"]
    cumulative: Float[Array, " cells"]
    log_evidence: Float[Array, ""]
    places: tuple[int, ...] = eqx.field(static=True)
    size: int = eqx.field(static=True)

    def __init__(self, joint: Joint, index: int) -> None:
        function_type, places = joint.learner.types[index], joint.places(index)
        paths, amplitude = shape_paths(function_type), free_amplitude(function_type)
        scales = [places[amplitude]] if amplitude else []
        if joint.active[index, NOISE]:
            scales.append(NOISE)
        self.places = (*(places[path] for path in paths), *scales)
        self.size = _cells_per_axis(len(self.places), len(paths))
        lower, upper = (bound[np.array(self.places, int)] for bound in joint.bounds)
        self.lower, self.step = lower, (upper - lower) / (self.size - 1)

        def mesh(start: int, count: int) -> dict[int, Array]:
            steps = np.indices((self.size,) * count).reshape(count, self.size**count)
            axes = enumerate(steps, start)
            return {self.places[i]: lower[i] + self.step[i] * each for i, each in axes}

        shapes, sizes = mesh(0, len(paths)), mesh(len(paths), len(scales))
        log_noise = sizes.get(NOISE, joint.bounds[0][NOISE, None])
        log_amplitude = sizes[places[amplitude]] if amplitude else 0
        values = {path: jnp.exp(shapes[places[path]]) for path in paths}
        spectrum = Spectrum(function_type, values, joint.trials)
        misfit, log_determinant = spectrum.likelihood_terms(jnp.exp(log_amplitude - log_noise))
        log_mass = -(misfit * jnp.exp(-2 * log_noise)[None] + log_determinant) / 2
        log_mass += jnp.sum(jnp.log(self.step)) - joint.trials.count * log_noise[None]
        for place, axis in shapes.items():
            log_mass += log_density(joint.priors[place], axis)[:, None]
        for place, axis in sizes.items():
            log_mass += log_density(joint.priors[place], axis)[None]
        self.log_evidence = jax.nn.logsumexp(log_mass)
        self.shares = _flattened(log_mass.ravel())
        self.cumulative = jnp.cumsum(self.shares)

    def sample(self, key: PRNGKeyArray, position: Position) -> Position:
        uniforms = jax.random.uniform(key, (1 + len(self.places),))
        cell = jnp.searchsorted(self.cumulative, uniforms[0] * self.cumulative[-1])
        start, end = self._edges(cell // self._strides % self.size)
        point = self.lower + self.step * (start + (end - start) * uniforms[1:])
        return position.at[np.array(self.places, int)].set(point)

    def log_density(self, position: Position) -> Float[Array, ""]:
        steps = jnp.round((position[np.array(self.places, int)] - self.lower) / self.step)
        start, end = self._edges(steps)
        share = self.shares[jnp.sum(steps.astype(int) * self._strides)]
        return jnp.log(share) - jnp.sum(jnp.log((end - start) * self.step))

    @property
    def _strides(self) -> Int[np.ndarray, " axes"]:
        return self.size ** np.arange(len(self.places))[::-1]

    def _edges(self, steps: Array) -> tuple[Array, Array]:
        return jnp.maximum(steps - 0.5, 0), jnp.minimum(steps + 0.5, self.size - 1)


class GlobalProposal(eqx.Module):
    """A distribution over a type and its active coordinates."""

    histograms: tuple[_Histogram, ...]
    type_shares: Float[Array, " types"]

    def __init__(self, joint: Joint) -> None:
        self.histograms = tuple(_Histogram(joint, i) for i in range(len(joint.learner.types)))
        log_evidence = jnp.stack([each.log_evidence for each in self.histograms])
        self.type_shares = _flattened(joint.learner.log_type_prior + log_evidence)

    def sample(self, key: PRNGKeyArray, position: Position) -> tuple[Int[Array, ""], Position]:
        """A type, and `position` with that type's active coordinates drawn afresh."""
        type_key, cell_key = jax.random.split(key)
        index = jax.random.choice(type_key, len(self.histograms), p=self.type_shares)
        positions = jnp.stack([each.sample(cell_key, position) for each in self.histograms])
        return index, positions[index]

    def log_density(self, index: Int[Array, ""], position: Position) -> Float[Array, ""]:
        densities = jnp.stack([each.log_density(position) for each in self.histograms])
        return jnp.log(self.type_shares[index]) + densities[index]


def _cells_per_axis(axes: int, shape_axes: int) -> int:
    limits = (MOST_CELLS ** (1 / max(axes, 1)), _MOST_SHAPES ** (1 / max(shape_axes, 1)))
    return max(round(min(256, *limits)), 2)


def _flattened(log_mass: Float[Array, " n"]) -> Float[Array, " n"]:
    """The square root, mixed with a uniform, so that no mode is proposed too rarely."""
    return (1 - _UNIFORM_SHARE) * jax.nn.softmax(log_mass / 2) + _UNIFORM_SHARE / len(log_mass)
