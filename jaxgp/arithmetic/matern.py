"""Errors that drift smoothly from one stimulus to the next: a Matérn-3/2 process plus noise.

Along one dimension, such a process is Markov in its value and its slope (Hartikainen & Särkkä,
2010). A Kalman filter then gives what a Cholesky factor would, in linear time in place of cubic.
The response models `smooth` and `fanning` have such errors.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, ArrayLike, Bool, Float

Vectors = Float[Array, "vectors q"]
Whitened = tuple[Vectors, Float[Array, ""]]
_ROOT_3 = 3**0.5


class MaternErrors(NamedTuple):
    """Errors with the covariance sdᵢ sdⱼ (1 + r) exp(−r), where r = √3 |xᵢ − xⱼ| / length.

    Each also has noise of its own, which is independent of the others'.
    """

    x: Float[Array, "q d"]
    length: ArrayLike
    sd: Float[ArrayLike, " #q"]
    noise_variance: Float[ArrayLike, " #q"]

    def covariance(self) -> Float[Array, "q q"]:
        distance = jnp.sqrt(jnp.sum((self.x[:, None] - self.x[None]) ** 2, axis=-1))
        scaled_distance = _ROOT_3 * distance / self.length
        sd = jnp.broadcast_to(self.sd, len(self.x))
        shared = jnp.outer(sd, sd) * (1 + scaled_distance) * jnp.exp(-scaled_distance)
        return shared + jnp.diag(jnp.broadcast_to(self.noise_variance, len(self.x)))

    def whitened(self, vectors: Vectors, mask: Bool[Array, " q"]) -> Whitened:
        """Vectors whose dot products are the aᵀ K⁻¹ b of those that were given, and log |K|.

        K is the covariance of the entries where `mask` is true. The others count for nothing.
        """
        real = MaternErrors(
            jnp.where(mask[:, None], self.x, 0),
            self.length,
            jnp.where(mask, self.sd, 0),
            jnp.where(mask, self.noise_variance, 1),
        )
        whiten = _by_filtering if self.x.shape[1] == 1 else _by_factorising
        return whiten(real, jnp.where(mask[None], vectors, 0))


def _by_factorising(errors: MaternErrors, vectors: Vectors) -> Whitened:
    factor = jnp.linalg.cholesky(errors.covariance(), symmetrize_input=False)
    return solve_triangular(factor, vectors.T, lower=True).T, 2 * jnp.sum(jnp.log(jnp.diag(factor)))


class _Belief(NamedTuple):
    """What the filter knows of the process at one stimulus. Its slope is per unit of r.

    At first the value and the slope are independent, with variances of 1. The last three fields
    say how far the observations have lowered that covariance.
    """

    value: Float[Array, " vectors"]
    slope: Float[Array, " vectors"]
    value_explained: Float[Array, ""]
    both_explained: Float[Array, ""]
    slope_explained: Float[Array, ""]

    def moved(self, scaled_distance: Array, fading: Array) -> "_Belief":
        """The belief a distance r further on. `fading` is exp(−r)."""

        def carried(value: Array, slope: Array) -> tuple[Array, Array]:
            drift = scaled_distance * (value + slope)
            return fading * (value + drift), fading * (slope - drift)

        with_value = carried(self.value_explained, self.both_explained)
        with_slope = carried(self.both_explained, self.slope_explained)
        value_explained, both_explained = carried(with_value[0], with_slope[0])
        slope_explained = carried(with_value[1], with_slope[1])[1]
        value, slope = carried(self.value, self.slope)
        return _Belief(value, slope, value_explained, both_explained, slope_explained)

    def observing(
        self, observed: Float[Array, " vectors"], sd: Array, noise_variance: Array
    ) -> tuple["_Belief", tuple[Array, Array]]:
        """The belief after one entry of each vector; and their surprises, with its variance."""
        with_value, with_slope = sd * (1 - self.value_explained), -sd * self.both_explained
        surprise, variance = observed - sd * self.value, sd * with_value + noise_variance
        value_gain, slope_gain = with_value / variance, with_slope / variance
        belief = _Belief(
            self.value + value_gain * surprise,
            self.slope + slope_gain * surprise,
            self.value_explained + value_gain * with_value,
            self.both_explained + value_gain * with_slope,
            self.slope_explained + slope_gain * with_slope,
        )
        return belief, (surprise, variance)


def _by_filtering(errors: MaternErrors, vectors: Vectors) -> Whitened:
    order = jnp.argsort(errors.x[:, 0])
    x = errors.x[order, 0]
    scaled_distance = _ROOT_3 * jnp.diff(x, prepend=x[:1]) / errors.length
    entries = (jnp.asarray(each)[order] for each in (vectors.T, errors.sd, errors.noise_variance))

    def step(belief: _Belief, stimulus: tuple) -> tuple[_Belief, tuple[Array, Array]]:
        move, entry = stimulus
        return belief.moved(*move).observing(*entry)

    blank = _Belief(*jnp.zeros((2, len(vectors))), *jnp.zeros(3))
    moves = scaled_distance, jnp.exp(-scaled_distance)
    surprises, variances = jax.lax.scan(step, blank, (moves, (*entries,)))[1]
    return surprises.T / jnp.sqrt(variances)[None], jnp.sum(jnp.log(variances))
