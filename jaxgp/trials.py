"""Training trials, reduced to what a Gaussian process can learn from them."""

import dataclasses

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from jaxgp.arrays import as_points, as_real


class Trials(eqx.Module):
    """Sufficient statistics of n trials over m distinct stimuli.

    A trial of weight w has noise variance σ² / w. A trial of weight zero is padding: its
    stimulus and feedback are ignored, whatever they hold.

    Args:
        stimuli: The distinct stimuli, one to a row.
        weights: The total weight at each.
        means: The weighted mean feedback at each.
        scatter: The weighted sum of squares around those means.
        count: The number of trials.
        log_weight: The sum of the trials' log weights.

    Examples:
        >>> trials = jaxgp.Trials.collapse([0.2, 0.2, 0.6], [1.0, 3.0, 5.0])
        >>> trials.weights.tolist(), trials.means.tolist()
        ([2.0, 1.0], [2.0, 5.0])
    """

    stimuli: Float[Array, "m d"]
    weights: Float[Array, " m"]
    """The total weight at each stimulus: its number of trials, unless they were weighted."""
    means: Float[Array, " m"]
    scatter: Float[Array, ""]
    """The weighted sum of squares of the feedback around `means`."""
    count: Float[Array, ""]
    log_weight: Float[Array, ""]
    """The sum of the trials' log weights."""

    @staticmethod
    def collapse(
        x: ArrayLike, y: ArrayLike, weights: ArrayLike | None = None, *, size: int | None = None
    ) -> "Trials":
        """Merge the trials that share a stimulus, which changes no likelihood or prediction.

        `size` is the most distinct stimuli. By default it is their number or, where `x` or
        `weights` is traced, the number of trials. Too small a size gives NaN results.
        """
        points = as_points(x)
        weights = jnp.ones(len(points)) if weights is None else as_real(weights)
        if not as_real(y).shape == weights.shape == points.shape[:1]:
            raise ValueError(
                f"{len(points)} stimuli need as many feedback values and weights, "
                f"not shapes {as_real(y).shape} and {weights.shape}."
            )
        if len(points) == 0:
            points, y, weights = jnp.zeros((1, points.shape[1])), jnp.zeros(1), jnp.zeros(1)
        index, distinct = _number_stimuli(points, weights)
        if size is None:
            size = len(points) if isinstance(distinct, jax.core.Tracer) else max(int(distinct), 1)
        # Averaging the repeats shares a stimulus's gradient among them.
        real = (weights != 0)[:, None]
        repeats = jax.ops.segment_sum(as_real(real), index, size)
        stimuli = jax.ops.segment_sum(jnp.where(real, points, 0), index, size)
        stimuli = stimuli / jnp.maximum(repeats, 1)
        return Trials.from_index(
            stimuli, index, jnp.where(distinct > size, jnp.nan, as_real(y)), weights
        )

    @staticmethod
    def from_index(
        stimuli: ArrayLike, index: Int[Array, " n"], y: ArrayLike, weights: ArrayLike
    ) -> "Trials":
        """Collapse trials whose stimuli are already numbered: trial i showed stimuli[index[i]].

        The numbers count from 0. One that is not among the stimuli gives NaN results.
        """
        points, weights = as_points(stimuli), as_real(weights)
        real = weights != 0
        index = jnp.where(real, jnp.asarray(index), 0)
        is_listed = (index >= 0) & (index < len(points))
        feedback = jnp.where(is_listed, jnp.where(real, as_real(y), 0), jnp.nan)
        totals = jax.ops.segment_sum(weights, index, len(points))
        means = jax.ops.segment_sum(weights * feedback, index, len(points))
        means = means / jnp.where(totals == 0, 1, totals)
        return Trials(
            stimuli=jnp.where((totals == 0)[:, None], 0, points),
            weights=totals,
            means=means,
            scatter=jnp.sum(weights * (feedback - means[index]) ** 2),
            count=jnp.sum(as_real(real)),
            log_weight=jnp.sum(jnp.log(jnp.where(real, weights, 1))),
        )

    @staticmethod
    def with_recency(
        stimuli: ArrayLike, index: Int[Array, " n"], y: ArrayLike, mask: ArrayLike, rate: ArrayLike
    ) -> "Trials":
        """`from_index`, with each trial's noise variance times exp(rate × the trials after it)."""
        real = as_real(jnp.broadcast_to(mask, len(index)))
        log_weights = -as_real(rate) * (jnp.sum(real) - jnp.cumsum(real))
        # Smaller weights would change no mean, but would underflow in the gradient.
        trials = Trials.from_index(stimuli, index, y, real * jnp.exp(jnp.maximum(log_weights, -60)))
        # What the rate cannot change is computed without it, so that `vmap` shares it.
        points = as_points(stimuli)
        is_shown = jax.ops.segment_sum(real, index, len(points)) > 0
        return dataclasses.replace(
            trials,
            stimuli=jnp.where(is_shown[:, None], points, 0),
            count=jnp.sum(real),
            log_weight=jnp.sum(real * log_weights),
        )

    def joined(self, other: "Trials") -> "Trials":
        """Both sets of trials. A stimulus that is in each is listed twice.

        That is exact too, unless the learner ignores repeats: it would count that stimulus twice.
        """
        return jax.tree.map(lambda a, b: jnp.concatenate([a, b]) if a.ndim else a + b, self, other)

    def once_each(self) -> "Trials":
        """One trial per distinct stimulus, with its average feedback."""
        shown = as_real(self.weights != 0)
        zero = jnp.zeros_like(self.count)
        return Trials(self.stimuli, shown, self.means, zero, jnp.sum(shown), zero)

    @property
    def root_weights(self) -> Float[Array, " m"]:
        padding = self.weights == 0
        return jnp.where(padding, 0, jnp.sqrt(jnp.where(padding, 1, self.weights)))

    @property
    def log_normaliser(self) -> Float[Array, ""]:
        """The part of the log likelihood that no hyperparameter changes."""
        return 0.5 * (self.log_weight - self.count * jnp.log(2 * jnp.pi))


@jax.jit
def _number_stimuli(
    points: Float[Array, "n d"], weights: Float[Array, " n"]
) -> tuple[Int[Array, " n"], Int[Array, ""]]:
    """Each trial's rank among the distinct stimuli, and their number. Padding sorts last."""
    padding = weights == 0
    order = jnp.lexsort((*points.T, padding))
    ordered = points[order]
    differs = jnp.any(ordered[1:] != ordered[:-1], axis=1)
    first = jnp.concatenate([jnp.ones(1, bool), differs]) & ~padding[order]
    return jnp.zeros_like(order).at[order].set(jnp.cumsum(first) - 1), jnp.sum(first)
