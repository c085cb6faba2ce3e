"""At each node of a grid, what each trial's feedback is expected to be from those before it.

A Kalman filter serves where stimuli repeat often, and one Cholesky factor of all the trials
elsewhere. Variances are in units of σ².
"""

import math

import jax
import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Bool, Float, Int

from jaxgp.arithmetic.first_order import einsum
from jaxgp.arithmetic.turns import map_in_turns
from jaxgp.quadrature.grid import TypeGrid

PerTrial = Float[Array, " n"]
Steps = tuple[Float[Array, "n nodes"], Float[Array, "n nodes"]]
"""The expected departure from the prior mean on each trial, and the function's variance there."""

_SHAPES_AT_ONCE = 4
"""The filter's time goes in reading and writing its state, which has to stay in the cache."""
_TRIALS_AT_ONCE = 2
"""So many share one pass over the state, if they divide the number of trials."""


def one_step_ahead(
    grid: TypeGrid, index: Int[Array, " n"], y: PerTrial, real: Bool[Array, " n"]
) -> tuple[Float[Array, "n shapes ratios"], Float[Array, "n shapes ratios"]]:
    """The function's mean and variance at each trial's stimulus, at every node."""
    spectrum, scales = grid.spectrum, jnp.exp(2 * grid.log_ratio)
    stimuli, trials = spectrum.trials.stimuli, len(index)
    offset = spectrum.function_type.mean_at(stimuli)[index]

    residuals, shapes = y - offset, len(grid.misfit)

    def with_features(features: Float[Array, "m k"]) -> Steps:
        prior = jnp.eye(features.shape[1])[..., None] * scales[None, None]
        return _filtered(prior, features[index], residuals, real)

    def with_repeats(grams: Float[Array, "few m m"]) -> Steps:
        prior = jnp.moveaxis(grams, 0, -1)[..., None] * scales[None, None, None]
        return _filtered(prior.reshape(*grams.shape[1:], -1), index, residuals, real)

    def with_few_repeats(gram: Float[Array, "m m"]) -> Steps:
        return _factorised(gram[index][:, index], scales, residuals, real)

    matrices = spectrum.at_each_shape(
        lambda k: k.features(stimuli) if spectrum.is_finite else k(stimuli)
    )
    if spectrum.is_finite:
        steps = jax.lax.map(with_features, matrices)
    elif _is_filter_cheaper(len(stimuli), trials):
        few = math.gcd(shapes, _SHAPES_AT_ONCE)
        steps = map_in_turns(with_repeats, matrices.reshape(-1, few, *matrices.shape[1:]))
    else:
        steps = jax.lax.map(with_few_repeats, matrices)
    means, variances = (each.swapaxes(0, 1).reshape(trials, shapes, -1) for each in steps)
    return offset[:, None, None] + means, jnp.maximum(variances, 0)


def _is_filter_cheaper(stimuli: int, trials: int) -> bool:
    """For each trial, a filter's work grows as stimuli², and a factor's as trials and trials²."""
    return stimuli**2 < trials * (2 + trials / 45)


def _filtered(
    prior: Float[Array, "k k nodes"],
    probes: Float[Array, "n k"] | Int[Array, " n"],
    residuals: PerTrial,
    real: Bool[Array, " n"],
) -> Steps:
    """Each trial observes the state through a row of features, or at one of its places."""
    size, few = len(prior), math.gcd(len(real), _TRIALS_AT_ONCE)

    def update(state: Float[Array, "k k+1 nodes"], trials: tuple) -> tuple[Array, Steps]:
        """The state is the covariance with the mean as a last column, so one product moves both."""
        changes: list[tuple[Array, Array]] = []
        steps = []
        for probe, residual, is_real in zip(*trials, strict=True):
            pending = sum(_observed(probe, gain)[None] * row for gain, row in changes)
            row = (_observed(probe, state) - pending).at[size].add(-residual)
            variance = _observed(probe, row[:size])
            changes.append((row[:size] * (is_real / (1 + variance))[None], row))
            steps.append((residual + row[size], variance))
        state -= sum(gain[:, None] * row[None] for gain, row in changes)
        return state, jax.tree.map(lambda *each: jnp.stack(each), *steps)

    start = jnp.pad(prior, ((0, 0), (0, 1), (0, 0)))
    turns = tuple(each.reshape(-1, few, *each.shape[1:]) for each in (probes, residuals, real))
    means, variances = jax.lax.scan(update, start, turns)[1]
    return means.reshape(len(real), -1), variances.reshape(len(real), -1)


def _observed(probe: Float[Array, " k"] | Int[Array, ""], array: Float[Array, "k ..."]) -> Array:
    return einsum("k,k...->...", probe, array) if probe.ndim else array[probe]


def _factorised(
    gram: Float[Array, "n n"],
    scales: Float[Array, " ratios"],
    residuals: PerTrial,
    real: Bool[Array, " n"],
) -> Steps:
    """At each ratio, every trial's prediction from the earlier ones, by one Cholesky factor."""
    gram = jnp.where(real[:, None] & real[None], gram, 0)

    def at_ratio(scale: Float[Array, ""]) -> tuple[PerTrial, PerTrial]:
        factor = jnp.linalg.cholesky(jnp.eye(len(gram)) + scale * gram, symmetrize_input=False)
        roots = jnp.diag(factor)
        return residuals - roots * solve_triangular(factor, residuals, lower=True), roots**2 - 1

    means, variances = jax.lax.map(at_ratio, scales)
    return means.T, variances.T
