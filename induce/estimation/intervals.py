"""Standard errors and intervals of a maximum-likelihood fit, from differences of its gradient."""

import functools
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy.special import ndtri, stdtrit

from induce.estimation.lbfgs import Losses, Open, Points
from induce.estimation.likelihood import totals
from induce.estimation.profile import Loss, PerParameter, interval_ends
from induce.estimation.search import Estimates
from induce.progress import stage
from induce.settings import Parameter

FEWEST_CLUSTERS = 20
_STEP = 1e-5
"""A longer one leaks the curvature across a narrow ridge into that along it."""
_AT_BOUND = 1e-3
_MOST_WIDENING = 3
_FLAT = 12.0
"""The precision of a flat distribution over a whole scale. It keeps every variance finite."""

Matrices = Float[np.ndarray, "... k k"]


class _Block(NamedTuple):
    """The shared parameters, as one problem; or the individual ones, as a problem per group."""

    position: PerParameter
    gradient: PerParameter
    is_flat: np.ndarray
    converged: Open


def describe(found: Estimates, only: range | None = None) -> tuple[pd.DataFrame, str]:
    """A row for each parameter of the first fit, which counts every unit; and the method's name.

    The column `group` is −1 for a shared parameter. `only` chooses the groups to describe.
    """
    likelihood, shared, own = found.likelihood, found.shared[0], found.own[0]
    candidate, split, size = likelihood.candidate, len(shared), len(shared) + own.shape[1]
    # Groups are independent given the shared values, so one step serves them all.
    steps = np.concatenate([np.eye(size), -np.eye(size), np.zeros((1, size))]) * _STEP
    shared_at = np.clip(shared + steps[:, :split], 0, 1)
    own_at = np.clip(own + steps[:, None, split:], 0, 1)
    everything = np.ones((len(steps), len(likelihood.first_of_unit)), bool)
    scores, shared_gradients, own_gradients = likelihood(shared_at, own_at, everything)
    places = np.concatenate([shared_at[:, None].repeat(len(own), axis=1), own_at], axis=2)
    widths = np.einsum("igi->ig", places[:size] - places[size:-1])
    top = -(shared_gradients[:split] - shared_gradients[size : size + split]) / widths[:split, :1]
    rest = (-(own_gradients[:size] - own_gradients[size:-1]) / widths[..., None]).swapaxes(0, 1)

    shared_in, own_in = ~_is_held(shared), ~_is_held(own)
    cross = rest[:, :split] * shared_in[None, :, None] * own_in[:, None]
    own_covariance = _inverse(_apart(rest[:, split:], own_in))
    lean = cross @ own_covariance
    shared_covariance = _inverse(_apart(top, shared_in) - np.sum(lean @ cross.mT, axis=0))
    own_covariance += lean.mT @ shared_covariance @ lean
    links = (shared_covariance @ lean) ** 2
    shared_flat = _is_flat(shared_covariance, links.sum(axis=(0, 2)))
    own_flat = _is_flat(own_covariance, links.sum(axis=1))

    plain = shared_covariance[None], own_covariance
    participant = likelihood.data.participant
    group = likelihood.group[np.unique(participant, return_index=True)[1]]
    clusters, method, quantile = int(np.bincount(group).min()), "curvature", ndtri(0.975)
    if clusters >= FEWEST_CLUSTERS and not (candidate.shared and candidate.individual):
        changes = scores.log_likelihood[:size] - scores.log_likelihood[size:-1]
        pulls = (totals(changes, participant[likelihood.first_of_unit]) / widths[:, group]).T
        spread = np.zeros((len(own), size, size))
        np.add.at(spread, group, pulls[:, :, None] * pulls[:, None] * clusters / (clusters - 1))
        if split:
            shared_covariance = _sandwich(shared_covariance, spread[0], shared_in)
        else:
            own_covariance = _sandwich(own_covariance, spread, own_in)
        method, quantile = "cluster-robust", stdtrit(clusters - 1, 0.975)

    is_done = found.converged[0]
    blocks = (
        _Block(shared[None], shared_gradients[-1:], shared_flat[None], is_done.all(keepdims=True)),
        _Block(own, own_gradients[-1], own_flat, is_done),
    )
    covariances = zip(plain, (shared_covariance[None], own_covariance), strict=True)
    parts = []
    for block, both, is_shared in zip(blocks, covariances, (True, False), strict=True):
        if not (names := candidate.shared if is_shared else candidate.individual):
            continue
        groups = np.array([-1]) if is_shared else np.arange(len(own))
        is_wanted = (groups < 0) | np.isin(groups, groups if only is None else only)
        loss = functools.partial(_loss, found, is_shared)
        is_learners = np.isin(names, list(candidate.respondent.model.parameters))
        with stage("Finding intervals"):
            numbers = _intervals(block, loss, *both, quantile, is_learners, is_wanted)
        for i, name in enumerate(names):
            scale = candidate.respondent.parameters[name]
            rows = _rows(scale, block.converged, *(each[:, i] for each in numbers))
            parts.append(rows.assign(parameter=name, group=groups)[is_wanted])
    return pd.concat(parts, ignore_index=True), method


def _loss(found: Estimates, is_shared: bool, points: Points, wanted: Open) -> tuple[Losses, Points]:
    """Over the shared parameters or the individual ones, with the others at their estimates."""
    likelihood = found.likelihood
    shared, own = (each[:1].repeat(len(points), axis=0) for each in (found.shared, found.own))
    everything = np.ones((len(points), len(likelihood.first_of_unit)), bool)
    if is_shared:
        scores, gradients, _ = likelihood(points[:, 0], own, everything)
        return -scores.log_likelihood.sum(axis=1, keepdims=True), -gradients[:, None]
    scores, _, gradients = likelihood(shared, points, everything, wanted)
    return -likelihood.by_group(scores.log_likelihood), -gradients


def _intervals(
    block: _Block,
    loss: Loss,
    plain: Matrices,
    robust: Matrices,
    quantile: float,
    is_learners: np.ndarray,
    wanted: Open,
) -> tuple[PerParameter, ...]:
    """The position, its sd, its interval's ends, and whether it is on a ridge or stopped short."""
    position, variance = block.position, np.linalg.diagonal(robust)
    is_held = _is_held(position)
    # On a bound the likelihood also falls along its slope, which shortens the interval.
    lead = np.abs(block.gradient) * variance * is_held
    reach = np.sqrt(lead**2 + quantile**2 * variance) - lead
    drop = quantile**2 / 2 * np.maximum(variance / np.linalg.diagonal(plain), 1)
    low, high, is_short = interval_ends(
        loss,
        position,
        plain,
        reach,
        drop,
        block.is_flat,
        is_held,
        is_learners,
        wanted & block.converged,
    )
    is_flat = block.is_flat | (high - low > 2 * _MOST_WIDENING * reach)
    return position, np.where(is_held, np.nan, np.sqrt(variance)), low, high, is_flat, is_short


def _rows(scale: Parameter, converged: Open, *numbers: np.ndarray) -> pd.DataFrame:
    position, sd, low, high, is_flat, is_short = numbers
    lower, upper, estimate, below, above = (
        np.clip(np.asarray(scale._value(each)), scale.lower, scale.upper)
        for each in (low, high, position, position - 1e-6, position + 1e-6)
    )
    is_vague = high - low > min(np.ptp(scale._position(scale.typical)), 0.6)
    troubles = {
        "not_converged": ~converged,
        "interval_short": is_short,
        "at_bound": np.isnan(sd),
        "unidentified": is_vague | is_flat,
    }
    return pd.DataFrame(
        {
            "estimate": estimate,
            "se": sd * (above - below) / 2e-6,
            "lower": lower,
            "upper": upper,
            "status": np.select([*troubles.values()], [*troubles], "ok"),
        }
    )


def _is_held(position: np.ndarray) -> np.ndarray:
    return np.abs(position - 0.5) >= 0.5 - _AT_BOUND


def _apart(matrices: Matrices, is_inside: np.ndarray) -> Matrices:
    """With no link between a parameter on a bound and any other."""
    both = is_inside[..., None] & is_inside[..., None, :]
    return matrices * (both | np.eye(is_inside.shape[-1], dtype=bool))


def _inverse(curvature: Matrices) -> Matrices:
    values, vectors = np.linalg.eigh(np.nan_to_num(curvature + curvature.mT) / 2)
    return vectors / (np.maximum(values, 0) + _FLAT)[..., None, :] @ vectors.mT


def _is_flat(covariance: Matrices, links: np.ndarray) -> np.ndarray:
    """Whether most of each variance is set by `_FLAT`, as it is for all that lie on a ridge."""
    return _FLAT * (np.sum(covariance**2, axis=-1) + links) > np.linalg.diagonal(covariance) / 2


def _sandwich(covariance: Matrices, spread: Matrices, is_inside: np.ndarray) -> Matrices:
    robust = covariance @ (spread + _FLAT * np.eye(spread.shape[-1])) @ covariance
    return np.where(is_inside[..., None], robust, covariance)
