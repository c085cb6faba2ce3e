"""The nodes at which each person's likelihood is summed, to integrate out their deviations.

A person's standardised deviations u are standard normal. Their nodes are u = m + C z, where the z
come from a fixed rule, and the normal with mean m and covariance C Cᵀ matches their posterior
(Naylor & Smith, 1982). Laplace's approximation would not do, since a learner's likelihood is often
flat on one side or has several peaks.

A *cell* is one person in one condition.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.special import logsumexp, ndtri, softmax

from induce.estimation.formulas.regression import Levels
from induce.execution.episodes import Indices

Loadings = Float[np.ndarray, "cells parameters q"]
Normals = Float[np.ndarray, "people q 1+q"]
"""Each person's mean m, and then a root C of their covariance."""
PerNode = Float[np.ndarray, "people nodes"]

_IMPOSSIBLE = -1e300
"""Stands for the log likelihood where there is no finite one."""


class Integrand(NamedTuple):
    """Some people's likelihoods. Deviations u move a cell's levels by `loadings` × u."""

    scores: Callable[[Levels, Indices], tuple[Float[np.ndarray, " cells"], Levels]]
    """From some levels, and the cell that each is for, to log likelihoods and their gradients."""
    levels: Levels
    loadings: Loadings
    person: Int[np.ndarray, " cells"]
    """It ascends from 0."""

    def of(self, is_chosen: Bool[np.ndarray, " people"]) -> "Integrand":
        """The same for some of the people."""
        cells = np.flatnonzero(is_chosen[self.person])
        return Integrand(
            lambda levels, some: self.scores(levels, cells[some]),
            self.levels[cells],
            self.loadings[cells],
            np.cumsum(is_chosen)[self.person[cells]] - 1,
        )


class Summands(NamedTuple):
    """The terms of each person's sum."""

    points: Float[np.ndarray, "nodes 1+q"]
    """Each z, with a 1 before it, so that the nodes are `normals @ points.T`."""
    log_weights: Float[np.ndarray, " nodes"]
    log_ratios: PerNode
    """The log of likelihood × prior over the normal's density."""
    gradients: Float[np.ndarray, "cells parameters nodes"]

    @property
    def log_likelihood(self) -> Float[np.ndarray, " people"]:
        return logsumexp(self.log_ratios + self.log_weights, axis=1)

    @property
    def shares(self) -> PerNode:
        """Each node's share of the person's posterior."""
        return softmax(self.log_ratios + self.log_weights, axis=1)

    @property
    def moments(self) -> Normals:
        """The normal that matches the posterior of z."""
        z, shares = self.points[:, 1:].T, self.shares
        mean = z @ shares[..., None]
        covariance = (z - mean) * shares[:, None] @ (z - mean).mT
        # One node may have all the mass.
        return np.dstack([mean, np.linalg.cholesky(covariance + 1e-9 * np.eye(len(z)))])

    def posteriors(self, normals: Normals) -> Normals:
        """The normals that match the posteriors of u, if the nodes were on these `normals`."""
        return normals[..., 1:] @ self.moments + as_centres(normals[..., 0], normals.shape[1])


def summands_at(integrand: Integrand, normals: Normals, count: int) -> Summands:
    """Evaluate each person's likelihood at so many nodes on their normal."""
    scores, levels, loadings, person = integrand
    points, log_weights = _rule(loadings.shape[2], count)
    deviations = normals @ points.T
    tried = np.moveaxis(levels[..., None] + loadings @ deviations[person], -1, 0)
    heights, gradients = scores(np.concatenate(tried), np.tile(np.arange(len(levels)), count))
    is_finite = np.isfinite(heights) & np.isfinite(gradients).all(axis=1)
    heights = np.where(is_finite, heights, _IMPOSSIBLE).reshape(count, -1).T
    gradients = np.where(is_finite[:, None], gradients, 0).reshape(tried.shape)

    log_ratios = summed_by(heights, person) + np.linalg.slogdet(normals[..., 1:])[1][:, None]
    log_ratios += (np.sum(points[:, 1:] ** 2, axis=1) - np.sum(deviations**2, axis=1)) / 2
    return Summands(points, log_weights, log_ratios, np.moveaxis(gradients, 0, -1))


@functools.cache
def _rule(size: int, count: int) -> tuple[Float[np.ndarray, "n 1+q"], Float[np.ndarray, " n"]]:
    """The points and their log weights, under which z has exactly the mean 0 and the covariance I.

    They are quantiles of a wider normal, at an even lattice. Gauss's rule would leave wider gaps in
    the middle, and its size would grow as a power of the number of deviations.
    """
    width = 1 + 1 / np.sqrt(size)
    # The generalised golden ratio, with x^q = x + 1, spreads a lattice evenly on the other axes.
    golden = np.roots([1, *[0] * (size - 2), -1, -1]).real.max()
    steps = np.append(1 / count, golden ** -np.arange(1.0, size))
    z = width * ndtri((0.5 + np.outer(np.arange(count) - (count - 1) / 2, steps)) % 1)
    weights = softmax(np.sum(z**2, axis=1) * (width**-2 - 1) / 2)
    z = z @ np.linalg.inv(np.linalg.cholesky(z.T * weights @ z)).T
    return np.column_stack([np.ones(count), z]), np.log(weights)


def as_centres(values: Float[np.ndarray, "*n"], size: int) -> Float[np.ndarray, "*n 1+q"]:
    """Values that do not change with z, in the form of a normal's rows."""
    return values[..., None] * np.eye(1, 1 + size)


def summed_by(values: np.ndarray, owner: Indices) -> np.ndarray:
    """Add up the rows that have the same owner. The owners ascend."""
    return np.add.reduceat(values, np.flatnonzero(np.diff(owner, prepend=-1)))
