"""Standard errors and intervals of a maximum-likelihood fit, from differences of its gradient."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from induce.estimation.likelihood import totals
from induce.estimation.profile import PerParameter, interval_ends
from induce.estimation.search.maximum import Estimates
from induce.estimation.search.optimiser import Evaluation, Flags, Matrices, Objective, Points
from induce.estimation.search.problems import Problems
from induce.execution.episodes import Indices
from induce.progress import stage
from induce.settings import Parameter

FEWEST_CLUSTERS = 20
_STEP = 1e-5
"""A longer one leaks the curvature across a narrow ridge into that along it."""
_AT_BOUND = 1e-3
_MOST_WIDENING = 3
_SCREENED = 8, 128
"""The episodes and responses that pick where an end is tested from. The test is on them all."""
FLAT = 12.0
"""The precision of a flat distribution over a whole scale. It keeps every variance finite."""


class _Block(NamedTuple):
    """The shared parameters, as one problem; or the individual ones, as a problem per group."""

    position: PerParameter
    gradient: PerParameter
    is_flat: np.ndarray
    converged: Flags


class Description(NamedTuple):
    table: pd.DataFrame
    """A row for each parameter. The column `group` is −1 for a shared one."""
    method: str
    covariance: Matrices
    """Of the shared parameters' positions."""


def describe(found: Estimates, only: range | None = None) -> Description:
    """The first fit, which counts every unit. `only` chooses the groups to describe."""
    likelihood, point = found.likelihood, found.points[0]
    candidate, size = likelihood.candidate, point.shape[1]
    split = len(candidate.shared)
    shared, individual = point[0, :split], point[:, split:]
    # Groups are independent given the shared values, so one step serves them all.
    steps = np.concatenate([np.eye(size), -np.eye(size), np.zeros((1, size))]) * _STEP
    places = np.clip(point + steps[:, None], 1e-9, 1 - 1e-9)
    by_unit = likelihood.at(places, found.enough, with_gradient=True).gradient
    gradients = np.stack([totals(each, likelihood.group) for each in by_unit], axis=2)
    widths = np.einsum("igi->ig", places[:size] - places[size:-1])
    curvature = ((gradients[size:-1] - gradients[:size]) / widths[..., None]).swapaxes(0, 1)
    top, rest = curvature[:, :split, :split].sum(axis=0), curvature[:, :, split:]

    shared_in, individual_in = ~is_held(shared), ~is_held(individual)
    cross = rest[:, :split] * shared_in[None, :, None] * individual_in[:, None]
    individual_covariance = inverse(apart(rest[:, split:], individual_in))
    lean = cross @ individual_covariance
    shared_covariance = inverse(apart(top, shared_in) - np.sum(lean @ cross.mT, axis=0))
    individual_covariance += lean.mT @ shared_covariance @ lean
    links = (shared_covariance @ lean) ** 2
    shared_flat = is_flat(shared_covariance, links.sum(axis=(0, 2)))
    individual_flat = is_flat(individual_covariance, links.sum(axis=1))

    plain = shared_covariance[None], individual_covariance
    participant = likelihood.data.participant[likelihood.members[:, 0]]
    group = likelihood.group[np.unique(participant, return_index=True)[1]]
    clusters, method, quantile = int(np.bincount(group).min()), "curvature", ndtri(0.975)
    if clusters >= FEWEST_CLUSTERS and not (candidate.shared and candidate.individual):
        pulls = totals(by_unit[:, -1], participant).T
        spread = np.zeros((len(individual), size, size))
        np.add.at(spread, group, pulls[:, :, None] * pulls[:, None] * clusters / (clusters - 1))
        if split:
            shared_covariance = sandwich(shared_covariance, spread[0], shared_in)
        else:
            individual_covariance = sandwich(individual_covariance, spread, individual_in)
        method, quantile = "cluster-robust", stdtrit(clusters - 1, 0.975)

    is_done, gradient = found.converged[0], gradients[-1]
    shared_gradient = gradient[:, :split].sum(axis=0, keepdims=True)
    blocks = (
        _Block(shared[None], shared_gradient, shared_flat[None], is_done.all(keepdims=True)),
        _Block(individual, gradient[:, split:], individual_flat, is_done),
    )
    covariances = zip(plain, (shared_covariance[None], individual_covariance), strict=True)
    every = np.ones((1, len(likelihood.group)), bool)
    problems = Problems.of(likelihood, every, by_group=True)._replace(precision=found.enough)
    screening, parts = problems.sampled(*_SCREENED), []
    for block, both, is_shared in zip(blocks, covariances, (True, False), strict=True):
        if not (names := candidate.shared if is_shared else candidate.individual):
            continue
        groups = np.array([-1]) if is_shared else np.arange(len(individual))
        is_wanted = (groups < 0) | np.isin(groups, groups if only is None else only)
        losses = [_objective(found, each, is_shared) for each in (problems, screening)]
        is_learners = np.isin(names, list(candidate.respondent.model.parameters))
        with stage("Finding intervals"):
            numbers = _intervals(block, losses, *both, quantile, is_learners, is_wanted)
        for i, name in enumerate(names):
            scale = candidate.respondent.parameters[name]
            rows = parameter_rows(scale, block.converged, *(each[:, i] for each in numbers))
            parts.append(rows.assign(parameter=name, group=groups)[is_wanted])
    return Description(pd.concat(parts, ignore_index=True), method, shared_covariance)


def _objective(found: Estimates, problems: Problems, is_shared: bool) -> Objective:
    """Over the shared parameters or the individual ones, with the others at their estimates."""
    likelihood, split = found.likelihood, len(found.likelihood.candidate.shared)
    moved = slice(split) if is_shared else slice(split, None)

    def objective(points: Points, problem: Indices) -> Evaluation:
        groups = (
            np.tile(np.arange(likelihood.groups), (len(points), 1))
            if is_shared
            else problem[:, None]
        )
        whole = found.points[0, groups]
        whole[..., moved] = points[:, None]
        loss, gradient, information = (
            each.reshape(*groups.shape, *each.shape[1:]).sum(axis=1)
            for each in problems(whole.reshape(groups.size, -1), groups.ravel())
        )
        return Evaluation(loss, gradient[:, moved], information[:, moved, moved])

    return objective


def _intervals(
    block: _Block,
    losses: list[Objective],
    plain: Matrices,
    robust: Matrices,
    quantile: float,
    is_learners: np.ndarray,
    wanted: Flags,
) -> tuple[PerParameter, ...]:
    """The position, its sd, its interval's ends, and whether it is on a ridge or stopped short."""
    position, variance = block.position, np.linalg.diagonal(robust)
    held = is_held(position)
    reach = reach_of(position, block.gradient, variance, quantile)
    drop = quantile**2 / 2 * np.maximum(variance / np.linalg.diagonal(plain), 1)
    low, high, is_short = interval_ends(
        losses[0],
        losses[1],
        position,
        plain,
        reach,
        drop,
        # The covariance leaves out what happens when a parameter comes off its bound.
        np.any(block.is_flat | held, axis=1),
        is_learners,
        wanted & block.converged,
    )
    is_ridge = block.is_flat | (high - low > 2 * _MOST_WIDENING * reach)
    return position, np.where(held, np.nan, np.sqrt(variance)), low, high, is_ridge, is_short


def reach_of(
    position: np.ndarray, gradient: np.ndarray, variance: np.ndarray, quantile: float
) -> np.ndarray:
    """How far an interval extends on each side, by the curvature."""
    # On a bound the likelihood also falls along its gradient, which shortens the interval.
    lead = np.abs(gradient) * variance * is_held(position)
    return np.sqrt(lead**2 + quantile**2 * variance) - lead


def parameter_rows(scale: Parameter, converged: Flags, *numbers: np.ndarray) -> pd.DataFrame:
    position, sd, low, high, is_ridge, is_short = numbers
    lower, upper, estimate = scale._value(np.array([low, high, position])).clip(
        scale.lower, scale.upper
    )
    is_vague = high - low > min(np.ptp(scale._position(scale.typical)), 0.6)
    troubles = {
        "not_converged": ~converged,
        "interval_short": is_short,
        "at_bound": np.isnan(sd),
        "unidentified": is_vague | is_ridge,
    }
    return pd.DataFrame(
        {
            "estimate": estimate,
            "se": sd * scale._stretch(position),
            "lower": lower,
            "upper": upper,
            "status": np.select([*troubles.values()], [*troubles], "ok"),
        }
    )


def is_held(position: np.ndarray) -> np.ndarray:
    return np.abs(position - 0.5) >= 0.5 - _AT_BOUND


def apart(matrices: Matrices, is_inside: np.ndarray) -> Matrices:
    """With no link between a parameter on a bound and any other."""
    both = is_inside[..., None] & is_inside[..., None, :]
    return matrices * (both | np.eye(is_inside.shape[-1], dtype=bool))


def inverse(curvature: Matrices) -> Matrices:
    values, vectors = np.linalg.eigh(np.nan_to_num(curvature + curvature.mT) / 2)
    return vectors / (np.maximum(values, 0) + FLAT)[..., None, :] @ vectors.mT


def is_flat(covariance: Matrices, links: np.ndarray) -> np.ndarray:
    """Whether most of each variance is set by `FLAT`, as it is for all that lie on a ridge."""
    return FLAT * (np.sum(covariance**2, axis=-1) + links) > np.linalg.diagonal(covariance) / 2


def sandwich(covariance: Matrices, spread: Matrices, is_inside: np.ndarray) -> Matrices:
    robust = covariance @ (spread + FLAT * np.eye(spread.shape[-1])) @ covariance
    return np.where(is_inside[..., None], robust, covariance)
