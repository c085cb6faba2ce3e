"""The population of linear experts (Kalish, Lewandowsky & Kruschke, 2004), reconstructed."""

import functools

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jaxgp.arithmetic.elementary import exp
from jaxgp.arrays import as_real
from jaxgp.kernels import Scalar
from jaxgp.rivals.choices import Choices
from jaxgp.rivals.training import Training

# Lines that cross the display: their angles, and their distances from its centre.
_ANGLES, _OFFSETS = (
    axis.ravel()
    for axis in np.meshgrid(np.radians(np.linspace(-81, 81, 19)), np.linspace(-0.7, 0.7, 41))
)
EXPERTS = len(_ANGLES)
_SLOPES, _MIDDLES = np.tan(_ANGLES), 0.5 + _OFFSETS / np.cos(_ANGLES)
"""Each line's slope, and its height in the middle of the display."""
Reach = Float[Array, "q lessons"]
Lessons = Float[Array, "lessons experts"]
_times = functools.partial(jnp.matmul, precision="highest")


class POLE(eqx.Module):
    """One of many fixed lines answers, with a probability that depends on the stimulus.

    Expert k has strength sₖ ∝ bₖ exp(Σⱼ wⱼₖaⱼ), where aⱼ = exp(−specificity |x − xⱼ|) for each
    distinct stimulus trained so far. At first log bₖ falls by `preference` per unit of distance
    from y = x, in angle and offset. Feedback shifts the strengths to s′ₖ ∝ sₖ exp(−shift_rate Eₖ),
    with Eₖ half the expert's squared error: a step down the gradient of Σ sₖEₖ that keeps them
    positive. Then w moves by learning_rate a (s′ − s)ᵀ / |a|², and log b by bias_rate (s′ − s).

    Args:
        specificity: How narrowly a stimulus excites the exemplars.
        shift_rate: How far feedback shifts the experts' strengths.
        learning_rate: How fast the exemplars learn that shift.
        bias_rate: How fast the experts' biases learn it.
        preference: The initial bias towards y = x.

    Examples:
        >>> jaxgp.POLE().predict([0.3], [0.8], [0.3]).values.shape
        (1, 779)
    """

    specificity: Scalar = eqx.field(default=5.0, converter=as_real)
    shift_rate: Scalar = eqx.field(default=500.0, converter=as_real)
    learning_rate: Scalar = eqx.field(default=10.0, converter=as_real)
    bias_rate: Scalar = eqx.field(default=1.0, converter=as_real)
    preference: Scalar = eqx.field(default=3.0, converter=as_real)

    @eqx.filter_jit
    def predict(
        self,
        x: ArrayLike,
        y: ArrayLike,
        queries: ArrayLike,
        *,
        seen: ArrayLike | None = None,
        mask: ArrayLike = True,
        size: int | None = None,
    ) -> Choices:
        """Each expert's response to each query. The arguments are those of `EXAM.predict`."""
        training = Training.of(x, y, queries, seen, mask)
        logits = _times(*self._learned(training, size))
        return Choices(jax.vmap(_lines)(training.queries), jax.nn.log_softmax(logits))

    @eqx.filter_jit
    def mean(
        self,
        x: ArrayLike,
        y: ArrayLike,
        queries: ArrayLike,
        *,
        seen: ArrayLike | None = None,
        mask: ArrayLike = True,
        size: int | None = None,
    ) -> Float[Array, " q"]:
        """The mean of `predict` alone, with the same arguments. Its gradient is far cheaper."""
        training = Training.of(x, y, queries, seen, mask)
        return _mean(*self._learned(training, size), training.queries)

    def _learned(self, training: Training, size: int | None) -> tuple[Reach, Lessons]:
        """Two factors of the experts' log strengths at each query.

        The lessons are each trial's change, and then the initial biases.
        """
        (stimuli, first), trials = training.exemplars(size), jnp.arange(len(training.x))

        def activations(points: Float[Array, " n"]) -> Float[Array, "n m"]:
            return jnp.exp(-self.specificity * jnp.abs(points[:, None] - stimuli[None]))

        active = jnp.where(first[None] <= trials[:, None], activations(training.x), 0)
        norms = jnp.where(training.real, jnp.sum(active**2, axis=1), 1)
        steps = self.learning_rate * active / norms[:, None]
        log_biases = -self.preference * np.hypot(_ANGLES - np.pi / 4, _OFFSETS)

        def learn(memory: tuple[Array, Array], trial: tuple) -> tuple[tuple[Array, Array], Array]:
            (log_bias, weights), (stimulus, feedback, is_real, units, step) = memory, trial
            logits = log_bias + _times(units, weights)
            shifted = logits - self.shift_rate * (feedback - _lines(stimulus)) ** 2 / 2
            change = jnp.where(is_real, jax.nn.softmax(shifted) - jax.nn.softmax(logits), 0)
            return (log_bias + self.bias_rate * change, weights + jnp.outer(step, change)), change

        blank = log_biases, jnp.zeros((len(stimuli), EXPERTS))
        _, changes = jax.lax.scan(learn, blank, (*training[:3], active, steps))
        # The weights are a sum of changes, so no copy of them is kept for each query.
        reach = _times(activations(training.queries), steps.T)
        reach = jnp.where(trials[None] < training.seen[:, None], reach + self.bias_rate, 0)
        always = jnp.ones((len(reach), 1), reach.dtype)
        return jnp.hstack([reach, always]), jnp.vstack([changes, log_biases])


def _lines(x: Scalar) -> Float[Array, " experts"]:
    return (x - 0.5) * _SLOPES + _MIDDLES


def _weighed(
    reach: Reach, lessons: Lessons, queries: Float[Array, " q"]
) -> tuple[Float[Array, "q experts"], Float[Array, " q"], Float[Array, " q"], Float[Array, " q"]]:
    """The strengths but for a factor, their total, and the mean slope and answer under them."""
    logits = _times(reach, lessons)
    strengths = exp(logits - jax.lax.stop_gradient(logits.max(axis=1, keepdims=True)))
    total, slope, middle = _times(strengths, np.column_stack([_SLOPES**0, _SLOPES, _MIDDLES])).T
    return strengths, total, slope / total, ((queries - 0.5) * slope + middle) / total


@jax.custom_jvp
def _mean(reach: Reach, lessons: Lessons, queries: Float[Array, " q"]) -> Float[Array, " q"]:
    return _weighed(reach, lessons, queries)[-1]


@_mean.defjvp
def _mean_jvp(primals: tuple[Array, ...], changes: tuple[Array, ...]) -> tuple[Array, Array]:
    """Sums over the experts first, so that no parameter needs an array of queries by experts."""
    (reach, lessons, queries), (reach_change, lessons_change, query_change) = primals, changes
    strengths, total, slope, mean = _weighed(*primals)
    pulls = strengths * (jax.vmap(_lines)(queries) - mean[:, None])
    change = reach_change * _times(pulls, lessons.T) + reach * _times(pulls, lessons_change.T)
    return mean, jnp.sum(change, axis=1) / total + slope * query_change
