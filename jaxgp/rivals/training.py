"""What the trial-by-trial learners have in common."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxgp.arrays import as_points, as_real

FIRST_RESPONSE = 0.5
_DISTINCT_DECIMALS = 9


class Training(NamedTuple):
    """Trials in the order shown, with zeros for padding, and the queries to answer."""

    x: Float[Array, " n"]
    y: Float[Array, " n"]
    real: Bool[Array, " n"]
    queries: Float[Array, " q"]
    seen: Int[Array, " #q"]
    """One entry serves all queries, which then share one memory."""

    @staticmethod
    def of(
        x: ArrayLike, y: ArrayLike, queries: ArrayLike, seen: ArrayLike | None, mask: ArrayLike
    ) -> "Training":
        stimuli, probes = _one_dimension(x), _one_dimension(queries)
        if (shape := as_real(y).shape) != stimuli.shape:
            raise ValueError(f"{len(stimuli)} stimuli need as many values, not {shape}.")
        if len(stimuli) == 0:
            stimuli, y, mask = jnp.zeros(1), jnp.zeros(1), False
        real = jnp.broadcast_to(jnp.asarray(mask, bool), stimuli.shape)
        counts = jnp.full(1, len(stimuli)) if seen is None else jnp.broadcast_to(seen, probes.shape)
        trials = (jnp.where(real, values, 0) for values in (stimuli, as_real(y)))
        return Training(next(trials), next(trials), real, probes, counts)

    def exemplars(self, size: int | None) -> tuple[Float[Array, " m"], Int[Array, " m"]]:
        """The distinct stimuli in ascending order, and the trial that first shows each.

        Spare places are first shown never. Too small a `size` gives NaN.
        """
        size = len(self.x) if size is None else size
        # Stimuli that differ only by rounding would give EXAM a slope of noise.
        keys = jnp.where(self.real, jnp.round(self.x, _DISTINCT_DECIMALS), jnp.inf)
        values, first = jnp.unique(keys, return_index=True, size=size + 1, fill_value=jnp.inf)
        stimuli = jnp.where(jnp.isfinite(values[-1]), jnp.nan, self.x[first[:-1]])
        return stimuli, jnp.where(jnp.isinf(values), jnp.iinfo(first.dtype).max, first)[:-1]


def _one_dimension(x: ArrayLike) -> Float[Array, " n"]:
    points = as_points(x)
    if points.shape[1] != 1:
        raise ValueError(f"This learner takes stimuli of one dimension, not {points.shape[1]}.")
    return points[:, 0]
