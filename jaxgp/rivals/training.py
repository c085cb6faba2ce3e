"""What the trial-by-trial learners have in common."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.scipy.stats import norm
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from jaxgp.arrays import as_points, as_real
from jaxgp.kernels import Scalar

Memory = TypeVar("Memory")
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

    def memories(self, learn: Callable[[Memory, Scalar, Scalar], Memory], blank: Memory) -> Memory:
        """The learner's memory at each query, stacked."""

        def step(memory: Memory, trial: tuple[Array, Array, Array]) -> tuple[Memory, Memory]:
            learned = learn(memory, *trial[:2])
            memory = jax.tree.map(lambda new, old: jnp.where(trial[2], new, old), learned, memory)
            return memory, memory

        _, history = jax.lax.scan(step, blank, (self.x, self.y, self.real))
        return jax.tree.map(
            lambda first, later: jnp.concatenate([first[None], later])[self.seen], blank, history
        )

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


class Choices(eqx.Module):
    """The responses that a learner may give to each query. It chooses afresh for each.

    Args:
        values: The possible responses, with a row for each query.
        log_probabilities: The log probability of each.
        variances: The variance around each, if any.

    Examples:
        >>> coin = jaxgp.Choices(jnp.array([[0.0, 1.0]]), jnp.log(jnp.array([[0.5, 0.5]])))
        >>> round(coin.mean.item(), 6), round(coin.sd.item(), 6)
        (0.5, 0.5)
    """

    values: Float[Array, "q k"]
    log_probabilities: Float[Array, "q k"]
    variances: Float[Array, "q k"] | None = None
    """Those of normal distributions around the values, if they are not exact."""

    @property
    def mean(self) -> Float[Array, " q"]:
        return jnp.sum(jnp.exp(self.log_probabilities) * self.values, axis=1)

    @property
    def sd(self) -> Float[Array, " q"]:
        squares = (self.values - self.mean[:, None]) ** 2 + self._variances
        variance = jnp.sum(jnp.exp(self.log_probabilities) * squares, axis=1)
        return jnp.where(variance == 0, 0, jnp.sqrt(jnp.where(variance == 0, 1, variance)))

    def sample(self, key: PRNGKeyArray, count: int = 1) -> Float[Array, "count q"]:
        # One number per query, so that padding changes no draw.
        totals = jnp.cumsum(jnp.exp(self.log_probabilities), axis=1)[None]
        levels = jax.random.uniform(key, (len(self.values), count)).T[..., None] * totals[..., -1:]
        at = jnp.arange(len(self.values))[None], jnp.sum(totals <= levels, axis=2)
        if self.variances is None:
            return self.values[at]
        normals = jax.random.normal(jax.random.fold_in(key, 1), (len(self.values), count)).T
        return self.values[at] + jnp.sqrt(self.variances[at]) * normals

    def log_prob(self, responses: ArrayLike, jitter: ArrayLike, mask: ArrayLike = True) -> Scalar:
        """The joint density of the unmasked responses, each a choice plus noise of sd `jitter`."""
        if (shape := as_real(responses).shape)[1:]:
            raise ValueError(f"Give one response for each query, and not the shape {shape}.")
        kept = jnp.asarray(mask, bool)
        given = jnp.where(kept, as_real(responses), 0)[:, None]
        sds = jnp.sqrt(as_real(jitter) ** 2 + self._variances)
        terms = self.log_probabilities + norm.logpdf(given, self.values, sds)
        return jnp.sum(jnp.where(kept, jax.nn.logsumexp(terms, axis=1), 0))

    @property
    def _variances(self) -> ArrayLike:
        return 0.0 if self.variances is None else self.variances


def _one_dimension(x: ArrayLike) -> Float[Array, " n"]:
    points = as_points(x)
    if points.shape[1] != 1:
        raise ValueError(f"This learner takes stimuli of one dimension, not {points.shape[1]}.")
    return points[:, 0]
