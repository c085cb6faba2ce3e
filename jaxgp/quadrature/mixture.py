"""From each type's grid to the mixture of them all, with a check of the grids' errors."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxgp.kernels import Scalar
from jaxgp.learner import Learner
from jaxgp.quadrature.grid import TypeGrid
from jaxgp.quadrature.grid_error import error_from_gaps, evidence_error
from jaxgp.quadrature.noise import Grid
from jaxgp.quadrature.stacks import by_type, split_by_stack, summed
from jaxgp.status import Status

PROBABILITY_TOLERANCE = 0.01
LOG_EVIDENCE_TOLERANCE = 0.05
MOMENT_TOLERANCE, MOMENT_TOLERANCE_PER_SD = 0.002, 0.02
Masses = Float[Array, "stack shapes ratios"]


class Beliefs(NamedTuple):
    """The learner's posterior over the types, and over the nodes of their grids."""

    type_probabilities: Float[Array, " types"]
    log_evidence: Scalar
    status: Int[Array, ""]
    diagnostics: dict[str, Scalar]
    masses: tuple[Masses, ...]
    """Each node's probability."""
    noise_masses: tuple[Masses, ...]
    """Each node's probability, times E[σ²] there."""


def weigh(learner: Learner, grids: Sequence[TypeGrid], checked: bool = True) -> Beliefs:
    """Normalise the types' grids together. Unless `checked`, the status ignores their precision."""
    log_scales, masses, noise_masses = zip(*by_type(TypeGrid.integrate_noise, grids), strict=True)
    totals = jnp.concatenate([jnp.sum(mass, axis=(1, 2)) for mass in masses])
    log_joint = learner.log_type_prior + jnp.concatenate(log_scales) + jnp.log(totals)
    log_evidence = jax.nn.logsumexp(log_joint)
    probabilities = jnp.exp(log_joint - log_evidence)

    status, diagnostics = Status.NOT_FINITE.unless(jnp.isfinite(log_evidence)), {}
    if checked:
        total_error, probability_error = _errors(
            *jax.lax.stop_gradient((grids, masses, probabilities))
        )
        precise = total_error <= LOG_EVIDENCE_TOLERANCE
        precise &= probability_error <= PROBABILITY_TOLERANCE
        status = jnp.maximum(Status.IMPRECISE.unless(precise), status)
        diagnostics = {"evidence_error": total_error, "probability_error": probability_error}
    shares = [each[:, None, None] for each in split_by_stack(probabilities / totals, grids)]
    return Beliefs(
        probabilities,
        log_evidence,
        status,
        diagnostics,
        tuple(map(jnp.multiply, masses, shares)),
        tuple(map(jnp.multiply, noise_masses, shares)),
    )


def _errors(
    grids: Sequence[TypeGrid], masses: Sequence[Masses], probabilities: Float[Array, " types"]
) -> tuple[Scalar, Scalar]:
    """The estimated errors of the log evidence, and of the types' probabilities."""
    errors = probabilities * jnp.concatenate(by_type(evidence_error, grids, masses))
    return jnp.sum(errors), jnp.sum(errors * (1 - probabilities))


def signed_sums(
    grid: TypeGrid,
    mass: Grid,
    first: Float[Array, "signs classes q"],
    second: Float[Array, "classes q"],
) -> list[Array]:
    """The sums of 1, f and f² over one grid, under each choice of alternating signs."""
    parts = grid.class_sums(mass)[..., None], first, second
    return [grid.resolution.signed(part) for part in parts]


def mixture_moments(
    sums: Sequence[list[Array]],
) -> tuple[Float[Array, " q"], Float[Array, " q"], Bool[Array, " q"]]:
    """The mean, the variance, and whether both are precise, from each type's `signed_sums`."""
    mean, square = summed([(first[:, 0, 0], second[:, 0]) for _, first, second in sums])
    variance = square - mean**2

    def errors(zeroth: Array, first: Array, second: Array) -> tuple[Array, Array]:
        centred = first - mean[None, None] * zeroth
        spread = second - 2 * mean[None] * centred[0] - square[None] * zeroth[0]
        return error_from_gaps(centred.reshape(-1, len(mean))), error_from_gaps(spread)

    mean_error, variance_error = summed([jax.vmap(errors)(*each) for each in sums])
    sd = jnp.sqrt(jnp.abs(variance))
    tolerance = jnp.maximum(MOMENT_TOLERANCE, MOMENT_TOLERANCE_PER_SD * sd)
    precise = (mean_error <= tolerance) & (variance_error <= tolerance * (tolerance + 2 * sd))
    return mean, variance, precise
