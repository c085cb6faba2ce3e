"""Learners that correct their errors trial by trial.

A context cue is present on every trial, beside the causes. Each result has a row for the state
before any trial and one after each, and a column for the context and then for each cause.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

Strengths = Float[Array, " cues"]
History = Float[Array, "1+trials 1+causes"]


def learn_rescorla_wagner(
    causes: ArrayLike,
    effects: ArrayLike,
    *,
    effect_rate: ArrayLike = 0.2,
    no_effect_rate: ArrayLike = 0.2,
    context_salience: ArrayLike = 1.0,
    absent_salience: ArrayLike = 0.0,
    initial_strength: ArrayLike = 0.0,
) -> History:
    """The Rescorla–Wagner rule: each present cue gains salience × rate × (effect − ΣV).

    The sum is over the present cues, and a cause's salience is 1.

    Args:
        causes: For each trial in order, whether each cause was present.
        effects: Whether the effect followed.
        effect_rate: The rate on trials with the effect.
        no_effect_rate: The rate on the others.
        context_salience: That of the context.
        absent_salience: A cause that has been met, and is absent, has minus this salience, as in
            the revision by Van Hamme and Wasserman (1994).
        initial_strength: That of each cause before any trial. The context starts at 0.

    Returns:
        The strengths V before any trial and after each. The context's column comes first.

    Examples:
        >>> causal.learn_rescorla_wagner([[1]], [1], effect_rate=0.5).tolist()
        [[0.0, 0.0], [0.5, 0.5]]
    """
    cues, rates = _cues(causes), jnp.where(jnp.asarray(effects, bool), effect_rate, no_effect_rate)
    is_missed = (jnp.cumsum(cues, axis=0) > 0) & (cues == 0)
    saliences = (cues - absent_salience * is_missed).at[:, 0].set(context_salience)
    return _corrected(cues, effects, rates[:, None] * saliences, initial_strength, jnp.sum, jnp.inf)


def learn_noisy_or(
    causes: ArrayLike,
    effects: ArrayLike,
    *,
    effect_rate: ArrayLike = 0.2,
    no_effect_rate: ArrayLike = 0.2,
    context_salience: ArrayLike = 1.0,
    initial_strength: ArrayLike = 0.0,
) -> History:
    """Rescorla–Wagner with a noisy-OR for the sum, so that strengths tend to causal powers.

    The effect is expected with probability (1 − Π(1 − V)) Π(1 + V), where the first product is over
    the present cues of positive strength, and the second over the negative ones (Danks, Griffiths &
    Tenenbaum, 2003). Strengths are kept between −1 and 1.

    Args:
        causes: For each trial in order, whether each cause was present.
        effects: Whether the effect followed.
        effect_rate: The rate on trials with the effect.
        no_effect_rate: The rate on the others.
        context_salience: That of the context.
        initial_strength: That of each cause before any trial. The context starts at 0.

    Returns:
        The strengths V before any trial and after each. The context's column comes first.

    Examples:
        >>> causal.learn_noisy_or([[1], [1]], [1, 1], effect_rate=0.5)[-1].tolist()
        [0.625, 0.625]
    """

    def expected(present: Strengths) -> Array:
        return (1 - jnp.prod(1 - present.clip(min=0))) * jnp.prod(1 + present.clip(max=0))

    cues, rates = _cues(causes), jnp.where(jnp.asarray(effects, bool), effect_rate, no_effect_rate)
    steps = rates[:, None] * cues.at[:, 0].set(context_salience)
    return _corrected(cues, effects, steps, initial_strength, expected, 1)


def learn_kalman(
    causes: ArrayLike,
    effects: ArrayLike,
    *,
    noise: ArrayLike = 1.0,
    drift: ArrayLike = 0.0,
    context_sd: ArrayLike = 1.0,
    initial_strength: ArrayLike = 0.0,
) -> tuple[History, History]:
    """The Kalman filter: the exact posterior, if the effect is ΣV plus normal noise.

    Each cause's strength has a normal prior with sd 1, and drifts after each trial.

    Args:
        causes: For each trial in order, whether each cause was present.
        effects: Whether the effect followed.
        noise: The sd of the effect around the sum of the present cues' strengths.
        drift: The sd of each strength's step between trials.
        context_sd: The prior sd of the context's strength, and its drift as a share of the others'.
        initial_strength: The prior mean of each cause's strength. The context's is 0.

    Returns:
        The strengths' means and their sds, before any trial and after each.

    Examples:
        >>> means, sds = causal.learn_kalman([[1]], [1], context_sd=0)
        >>> means[-1].tolist()
        [0.0, 0.5]
    """
    cues = _cues(causes)
    prior = jnp.diag(jnp.ones(cues.shape[1]).at[0].set(jnp.square(context_sd)))

    def step(belief: tuple[Array, Array], trial: tuple[Array, Array]) -> tuple[tuple, tuple]:
        (mean, covariance), (present, effect) = belief, trial
        shared = jnp.sum(covariance * present[None], axis=1)
        gain = shared / (jnp.sum(shared * present) + jnp.square(noise))
        mean = mean + gain * (effect - jnp.sum(mean * present))
        covariance = covariance - jnp.outer(gain, shared)
        return (mean, covariance + jnp.square(drift) * prior), (mean, jnp.diag(covariance))

    first = _initial(cues, initial_strength)
    means, variances = jax.lax.scan(step, (first, prior), (cues, jnp.asarray(effects, float)))[1]
    return jnp.vstack([first, means]), jnp.sqrt(jnp.vstack([jnp.diag(prior), variances]))


def _cues(causes: ArrayLike) -> Float[Array, "trials 1+causes"]:
    if (present := jnp.asarray(causes, float)).ndim != 2:
        raise ValueError("Give a row of causes for each trial.")
    return jnp.column_stack([jnp.ones(len(present)), present])


def _initial(cues: Float[Array, "trials cues"], strength: ArrayLike) -> Strengths:
    return jnp.zeros(cues.shape[1]).at[1:].set(strength)


def _corrected(
    cues: Float[Array, "trials cues"],
    effects: ArrayLike,
    steps: Float[Array, "trials cues"],
    initial_strength: ArrayLike,
    expected: Callable[[Strengths], Array],
    limit: float,
) -> History:
    """The strengths after each trial. `steps` is the share of its error that goes to each cue."""

    def step(strengths: Strengths, trial: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        present, effect, share = trial
        strengths += share * (effect - expected(strengths * present))
        return (strengths.clip(-limit, limit),) * 2

    first = _initial(cues, initial_strength)
    return jnp.vstack(
        [first, jax.lax.scan(step, first, (cues, jnp.asarray(effects, float), steps))[1]]
    )
