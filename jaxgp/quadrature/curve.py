"""Learning curves: every trial's prediction from those before it, in one pass over the trials.

At each node of a grid, the likelihood of any prefix is a running sum over the trials' surprises
and their variances.
"""

from collections.abc import Sequence

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from jaxgp.arrays import as_real
from jaxgp.learner import Learner
from jaxgp.quadrature.grid import TypeGrid
from jaxgp.quadrature.mixture import mixture_moments, signed_sums, weigh
from jaxgp.quadrature.sequential import PerTrial, one_step_ahead
from jaxgp.quadrature.stacks import by_type
from jaxgp.status import Status


class LearningCurve(eqx.Module):
    """The learner's beliefs just before each trial's feedback.

    Args:
        mean: What it expects on each trial.
        sd: Its uncertainty of that.
        type_probabilities: A row for each trial.
        log_evidence: The log density of the feedback so far.
        status: A `Status` for each trial.

    Examples:
        >>> learner = jaxgp.paper_learner(mixture="L", noise=0.1)
        >>> stimuli, index = jnp.array([0.2, 0.8]), jnp.array([0, 1, 0])
        >>> curve = jaxgp.Quadrature().learning_curve(learner, stimuli, index, stimuli[index])
        >>> bool(curve.sd[2] < curve.sd[0])
        True
    """

    mean: PerTrial
    sd: PerTrial
    type_probabilities: Float[Array, "n types"]
    log_evidence: PerTrial
    status: Int[Array, " n"]


def learning_curve(
    learner: Learner,
    grids: Sequence[TypeGrid],
    index: Int[Array, " n"],
    y: ArrayLike,
    mask: ArrayLike,
) -> LearningCurve:
    """Weigh the nodes afresh before each trial, by how well each has predicted the earlier ones."""
    real = jnp.broadcast_to(jnp.asarray(mask, bool), len(index))
    index, feedback = jnp.where(real, index, 0), jnp.where(real, as_real(y), 0)

    def step(state: tuple, trial: tuple) -> tuple[tuple, LearningCurve]:
        (count, totals), (answers, value, is_real) = state, trial
        now = [
            grid.with_likelihood(count, *total) for grid, total in zip(grids, totals, strict=True)
        ]
        beliefs = weigh(learner, now)
        sums = by_type(_sums, now, beliefs.masses, beliefs.noise_masses, answers)
        mean, variance, precise = (each[0] for each in mixture_moments(sums))
        sd = jnp.sqrt(jnp.maximum(variance, jnp.finfo(variance.dtype).tiny))
        status = jnp.maximum(beliefs.status, Status.IMPRECISE.unless(precise))
        status = jnp.maximum(status, Status.NOT_FINITE.unless(jnp.isfinite(mean + sd)))
        totals = [
            (misfit + is_real * (value - m) ** 2 / (1 + v), log_size + is_real * jnp.log1p(v))
            for (misfit, log_size), (m, v) in zip(totals, answers, strict=True)
        ]
        result = LearningCurve(mean, sd, beliefs.type_probabilities, beliefs.log_evidence, status)
        return (count + is_real, totals), result

    answers = by_type(lambda grid: one_step_ahead(grid, index, feedback, real), grids)
    answers = jax.tree.map(lambda each: each.swapaxes(0, 1), answers)
    # JAX would clamp an index that is not among the stimuli. A count of NaN spoils every answer.
    are_listed = jnp.all((index >= 0) & (index < grids[0].spectrum.trials.weights.shape[-1]))
    count = jnp.where(are_listed, jnp.zeros(()), jnp.nan)
    totals = jax.tree.map(lambda each: jnp.zeros_like(each[0]), answers)
    return jax.lax.scan(step, (count, totals), (answers, feedback, real))[1]


def _sums(
    grid: TypeGrid, mass: Array, noise_mass: Array, answer: tuple[Array, Array]
) -> list[Array]:
    mean, variance = answer
    first, second = (
        grid.class_sums(mass * mean),
        grid.class_sums(mass * mean**2 + noise_mass * variance),
    )
    return signed_sums(grid, mass, first[..., None], second[0, :, None])
