"""The covariance of a fit's estimates, from the curvature of its likelihood.

All of it is on the scale of positions, which run from 0 to 1 between each parameter's bounds.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import fdtri, ndtri, stdtrit

from induce.estimation.likelihood import Likelihood, totals
from induce.estimation.search.maximum import Estimates
from induce.estimation.search.optimiser import EDGE, Flags, Matrices

FEWEST_CLUSTERS = 20
_FEWEST_TO_TEST, _BY_CHANCE = 3, 0.02
"""The people and the p value from which they are seen to differ."""
FLAT = 12.0
"""The precision of a flat distribution over a whole scale. It keeps every variance finite."""
_STEP, _STEP_IN_SDS = 1e-5, 3e-3
"""The longest for a difference. More would leak the curvature across a ridge into that along it."""
_AT_BOUND = 1e-3
PerParameter = Float[np.ndarray, "problems k"]


class Block(NamedTuple):
    """The shared parameters, as one problem; or the individual ones, as a problem per group."""

    position: PerParameter
    gradient: PerParameter
    by_curvature: Matrices
    """The covariance, if the response model is right."""
    covariance: Matrices
    """The same, made robust to clustering where the participants allow."""
    is_flat: Bool[np.ndarray, "problems k"]
    converged: Flags
    quantile: float = float(ndtri(0.975))
    """How many sds a 95% interval reaches on each side."""


class Covariances(NamedTuple):
    """What the curvature tells of one fit."""

    shared: Block
    individual: Block
    method: str
    given_people: Matrices
    """That of the shared parameters, if each group's own are held at their estimates."""


def covariances_of(found: Estimates) -> Covariances:
    """The covariances of the first fit, which counts every unit."""
    likelihood, point = found.likelihood, found.points[0]
    candidate, split = likelihood.candidate, len(likelihood.candidate.shared)
    curvature, gradient_by_unit = _curvature(found)
    gradient = totals(gradient_by_unit, likelihood.group).T
    shared, individual = _blocks(point, gradient, curvature, found.converged[0], split)

    participant, group = _clusters(likelihood)
    group = np.zeros_like(group) if candidate.shared else group
    if (clusters := int(np.bincount(group).min())) >= _FEWEST_TO_TEST:
        # Each participant's gradient is one observation of how the estimates could move.
        pulls = totals(gradient_by_unit, participant).T
        spread = np.zeros((group.max() + 1, *curvature.shape[1:]))
        np.add.at(spread, group, pulls[:, :, None] * pulls[:, None] * clusters / (clusters - 1))
        is_usual = clusters >= FEWEST_CLUSTERS and not (candidate.shared and candidate.individual)
        if is_usual and candidate.shared:
            shared = _clustered(shared, spread, clusters)
        elif is_usual:
            individual = _clustered(individual, spread, clusters)
        elif candidate.shared and _do_people_differ(shared, gradient_by_unit[:split], participant):
            # Few people give a noisy estimate, which is trusted only where it is the larger.
            shared = _clustered(shared, spread[:, :split, :split], clusters)
            larger = at_least(shared.by_curvature, np.linalg.diagonal(shared.covariance))
            shared = shared._replace(covariance=larger)
    is_clustered = any(each.covariance is not each.by_curvature for each in (shared, individual))
    method = "cluster-robust" if is_clustered else "curvature"
    among_shared = curvature[:, :split, :split].sum(axis=0, keepdims=True)
    given_people = (
        _given_people(shared, among_shared) if candidate.individual else shared.covariance
    )
    return Covariances(shared, individual, method, given_people[0])


def _given_people(shared: Block, curvature: Matrices) -> Matrices:
    """The covariance from this curvature alone, widened as clustering widened the errors."""
    plain = inverse(apart(curvature, ~is_held(shared.position)))
    widening = np.linalg.diagonal(shared.covariance) / np.linalg.diagonal(shared.by_curvature)
    return at_least(plain, widening * np.linalg.diagonal(plain))


def _curvature(found: Estimates) -> tuple[Matrices, Float[np.ndarray, "free units"]]:
    """Each group's curvature, by central differences, and each unit's gradient at the estimate."""
    likelihood, point = found.likelihood, found.points[0]
    at_estimate = likelihood.at(point[None], found.enough, with_gradient=True).gradient[:, 0]
    information = totals(at_estimate**2, likelihood.group).T
    shared = slice(len(likelihood.candidate.shared))
    information[:, shared] = information[:, shared].sum(axis=0)
    # Groups are independent given the shared values, so one step serves them all.
    steps = np.eye(point.shape[1])[:, None] * steps_for(information)
    places = np.clip(point + np.concatenate([steps, -steps]), EDGE, 1 - EDGE)
    by_unit = likelihood.at(places, found.enough, with_gradient=True).gradient
    above, below = np.split(np.stack([totals(it, likelihood.group) for it in by_unit], axis=2), 2)
    widths = np.einsum("igi->ig", np.subtract(*np.split(places, 2)))
    return ((below - above) / widths[..., None]).swapaxes(0, 1), at_estimate


def steps_for(information: np.ndarray) -> np.ndarray:
    """The step of a difference along each axis, given the information about that axis alone."""
    return np.fmin(_STEP, _STEP_IN_SDS / np.sqrt(information + FLAT))


def _blocks(
    point: PerParameter, gradient: PerParameter, curvature: Matrices, converged: Flags, split: int
) -> tuple[Block, Block]:
    """Invert the curvature by blocks. The first `split` parameters are shared by all groups.

    With S the curvature among the shared ones, and for each group C that across the two kinds and
    I that among its own, the shared ones have the covariance V = (S − Σ C I⁻¹ Cᵀ)⁻¹. A group's
    own have I⁻¹ + (C I⁻¹)ᵀ V (C I⁻¹).
    """
    shared, individual = point[:1, :split], point[:, split:]
    shared_inside, individual_inside = ~is_held(shared), ~is_held(individual)
    among_shared = curvature[:, :split, :split].sum(axis=0, keepdims=True)
    across = curvature[:, :split, split:] * shared_inside[..., None] * individual_inside[:, None]
    given_shared = inverse(apart(curvature[:, split:, split:], individual_inside))
    lean = across @ given_shared
    of_shared = inverse(apart(among_shared, shared_inside) - np.sum(lean @ across.mT, axis=0))
    of_individual = given_shared + lean.mT @ of_shared @ lean

    links = (of_shared @ lean) ** 2
    return (
        Block(
            shared,
            gradient[:, :split].sum(axis=0, keepdims=True),
            by_curvature=of_shared,
            covariance=of_shared,
            is_flat=is_flat(of_shared, links.sum(axis=(0, 2))),
            converged=np.array([converged.all()]),
        ),
        Block(
            individual,
            gradient[:, split:],
            by_curvature=of_individual,
            covariance=of_individual,
            is_flat=is_flat(of_individual, links.sum(axis=1)),
            converged=converged,
        ),
    )


def _clusters(likelihood: Likelihood) -> tuple[np.ndarray, np.ndarray]:
    """Each unit's participant, and each participant's group."""
    participant = likelihood.data.participant[likelihood.members[:, 0]]
    first_unit = np.unique(participant, return_index=True)[1]
    return participant, likelihood.group[first_unit]


def _clustered(block: Block, spread: Matrices, clusters: int) -> Block:
    """The block with errors that are robust to clustering by participant."""
    robust = sandwich(block.by_curvature, spread, ~is_held(block.position))
    return block._replace(covariance=robust, quantile=stdtrit(clusters - 1, 0.975))


def _do_people_differ(
    shared: Block, gradients: Float[np.ndarray, "shared units"], participant: np.ndarray
) -> bool:
    """Whether people pull some estimate apart by more than chance, by an analysis of variance.

    If each has a single unit, the curvature stands for the variance within people.
    """
    is_inside = ~is_held(shared.position[0])
    sizes, units = np.bincount(participant), len(participant)
    means = totals(gradients, participant) / sizes
    between = means**2 @ sizes / (len(sizes) - 1)
    within = np.diag(np.linalg.inv(shared.by_curvature[0])) / units
    if freedom := units - len(sizes):
        within = np.sum((gradients - means[:, participant]) ** 2, axis=1) / freedom
    limit = fdtri(len(sizes) - 1, freedom or 10**6, 1 - _BY_CHANCE)
    return bool(np.any(is_inside & (between > limit * within)))


def at_least(covariance: Matrices, variances: PerParameter) -> Matrices:
    """The covariance with the same correlations, and no variance below these."""
    stretch = np.sqrt(np.maximum(variances / np.linalg.diagonal(covariance), 1))
    return covariance * stretch[..., None] * stretch[:, None]


def is_held(position: np.ndarray) -> np.ndarray:
    """Whether each position is on a bound, where the curvature does not describe the error."""
    return np.abs(position - 0.5) >= 0.5 - _AT_BOUND


def apart(matrices: Matrices, is_inside: np.ndarray) -> Matrices:
    """The matrices with no link between a parameter on a bound and any other."""
    both = is_inside[..., None] & is_inside[..., None, :]
    return matrices * (both | np.eye(is_inside.shape[-1], dtype=bool))


def inverse(curvature: Matrices) -> Matrices:
    """The covariance. A direction that does not curve gets the variance of a flat distribution."""
    values, vectors = np.linalg.eigh(np.nan_to_num(curvature + curvature.mT) / 2)
    return vectors / (np.maximum(values, 0) + FLAT)[..., None, :] @ vectors.mT


def is_flat(covariance: Matrices, links: np.ndarray | float = 0.0) -> np.ndarray:
    """Whether most of each variance is set by `FLAT`, as it is for all that lie on a ridge.

    `links` is the sum of each one's squared covariances with the parameters of the other block.
    """
    return FLAT * (np.sum(covariance**2, axis=-1) + links) > np.linalg.diagonal(covariance) / 2


def sandwich(covariance: Matrices, spread: Matrices, is_inside: np.ndarray) -> Matrices:
    """The robust covariance, where `spread` sums the outer products of the clusters' gradients."""
    robust = covariance @ (spread + FLAT * np.eye(spread.shape[-1])) @ covariance
    return apart(np.where(is_inside[..., None], robust, covariance), is_inside)
