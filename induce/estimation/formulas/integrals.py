"""Each person's likelihood with their deviations integrated out, for all people at once.

The nodes are placed once for many steps of a search. Meanwhile they follow the person's posterior
by a fixed rule, so that the sum is a smooth function of the coefficients, with an exact gradient.
Where a person's responses say much, the nodes keep their levels. Where they say little, the nodes
keep their deviations.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from induce.estimation.formulas.nodes import (
    Integrand,
    Loadings,
    Normals,
    Summands,
    as_centres,
    summands_at,
    summed_by,
)
from induce.estimation.formulas.regression import Levels

_FIRST_TERM, _FURTHER_TERM = 8, 24
"""The fewest nodes for one random term, and for each further one."""
_MOST_DOUBLINGS, _MOST_MOVES, _MOST_HALVINGS = 3, 12, 40
_MATCHED = 0.3
"""In sds: a normal stays once the moments that its nodes give are this near it."""
_ENOUGH_NATS, _ENOUGH_SDS = 0.02, 0.1
"""Nodes are enough if twice as many change the log likelihood and the moments by less than this."""


class Nodes(NamedTuple):
    """Where some people's nodes were placed, and how they move when the coefficients do."""

    normals: Normals
    counts: Int[np.ndarray, " people"]
    errors: Float[np.ndarray, " people"]
    """In nats: the gap between the last two sums that were compared."""
    levels: Float[np.ndarray, "cells parameters 1+q"]
    """Those at the centre of the normal, and then their changes along each z."""
    ties: Loadings
    """How hard each deviation is pulled back, when a node leaves those levels."""

    @staticmethod
    def unplaced(people: int, cells: int, parameters: int, size: int) -> "Nodes":
        """Nodes on the prior."""
        priors = np.tile(np.eye(size, size + 1, 1), (people, 1, 1))
        levels, ties = np.zeros((cells, parameters, 1 + size)), np.zeros((cells, parameters, size))
        return Nodes(priors, np.zeros(people, int), np.zeros(people), levels, ties)

    def take(self, people: np.ndarray, cells: np.ndarray) -> "Nodes":
        """Those of some people, who have these cells."""
        of_people = self.normals[people], self.counts[people], self.errors[people]
        return Nodes(*of_people, self.levels[cells], self.ties[cells])

    def put(self, people: np.ndarray, cells: np.ndarray, nodes: "Nodes") -> None:
        """Replace those of some people."""
        for kept, at, new in zip(self, (people, people, people, cells, cells), nodes, strict=True):
            kept[at] = new


class Integrals(NamedTuple):
    """Each person's marginal log likelihood, with their posterior and the derivatives."""

    log_likelihood: Float[np.ndarray, " people"]
    posteriors: Normals
    by_level: Levels
    by_loading: Loadings


def placed(integrand: Integrand) -> Nodes:
    """Nodes on each person's posterior, as many as that person needs.

    They always start from the prior, so that nobody stays on a peak that another has outgrown.
    """
    person, size = integrand.person, integrand.loadings.shape[2]
    nodes = Nodes.unplaced(person[-1] + 1, *integrand.loadings.shape)
    is_open, fewest = np.ones(person[-1] + 1, bool), _FIRST_TERM + _FURTHER_TERM * (size - 1)
    for count in fewest * 2 ** np.arange(_MOST_DOUBLINGS):
        some = integrand.of(is_open)
        normals, log_likelihood, ties = _matched(some, nodes.normals[is_open], 2 * count)
        fewer = summands_at(some, normals, count)
        errors = np.abs(fewer.log_likelihood - log_likelihood)
        is_enough = (errors < _ENOUGH_NATS) & (_mismatch(fewer) < _ENOUGH_SDS)

        at_nodes = some.loadings @ normals[some.person] + as_centres(some.levels, size)
        counts = np.where(is_enough, count, 2 * count)
        nodes.put(is_open, is_open[person], Nodes(normals, counts, errors, at_nodes, ties))
        is_open[is_open] = ~is_enough
        if not is_open.any():
            break
    return nodes


def _matched(
    integrand: Integrand, normals: Normals, count: int
) -> tuple[Normals, Float[np.ndarray, " people"], Loadings]:
    """Move each normal to the moments that its nodes give, until it stays.

    The log likelihoods and the ties come from the last of those sums.
    """
    normals, is_open = normals.copy(), np.ones(len(normals), bool)
    log_likelihood, ties = np.zeros(len(normals)), np.zeros(integrand.loadings.shape)
    for _ in range(_MOST_MOVES):
        some = integrand.of(is_open)
        summands = summands_at(some, normals[is_open], count)
        log_likelihood[is_open], evened = summands.log_likelihood, _evened(summands)
        ties[is_open[integrand.person]] = _ties(some, evened)
        normals[is_open] = evened.posteriors(normals[is_open])
        is_open[is_open] = _mismatch(summands) > _MATCHED
        if not is_open.any():
            break
    return normals, log_likelihood, ties


def _mismatch(summands: Summands) -> Float[np.ndarray, " people"]:
    """In sds: how far the posterior's moments are from the normal that the nodes are on."""
    size = summands.points.shape[1] - 1
    return np.linalg.norm(summands.moments - np.eye(size, size + 1, 1), axis=(1, 2))


def _evened(summands: Summands) -> Summands:
    """The summands, tempered until enough nodes share the mass that its moments mean something."""
    fewest = 3 * (summands.points.shape[1] - 1)
    for _ in range(_MOST_HALVINGS):
        is_uneven = 1 / np.sum(summands.shares**2, axis=1) < fewest
        if not is_uneven.any():
            break
        summands = summands._replace(log_ratios=summands.log_ratios / (1 + is_uneven[:, None]))
    return summands


def _ties(integrand: Integrand, summands: Summands) -> Loadings:
    """The posterior covariance of the gradients in the levels with those in the deviations.

    For a sharp peak that is the likelihood's curvature, and it never makes a node unstable.
    """
    person, shares = integrand.person, summands.shares
    by_deviation = summed_by(integrand.loadings.mT @ summands.gradients, person)
    by_deviation -= by_deviation @ shares[..., None]
    return summands.gradients @ (by_deviation * shares[:, None]).mT[person]


def integrals(integrand: Integrand, nodes: Nodes) -> Integrals:
    """The sums at some nodes, which may have been placed under other coefficients."""
    shapes = nodes.counts.shape, nodes.normals.shape, integrand.levels.shape, nodes.ties.shape
    whole = Integrals(*map(np.empty, shapes))
    for count in np.unique(nodes.counts):
        people = nodes.counts == count
        cells = people[integrand.person]
        part = _integrals(integrand.of(people), nodes.take(people, cells), count)
        for kept, at, new in zip(whole, (people, people, cells, cells), part, strict=True):
            kept[at] = new
    return whole


def _integrals(integrand: Integrand, nodes: Nodes, count: int) -> Integrals:
    """The same, for people who have the same number of nodes.

    A node that was placed at u₀ moves to where u = u₀ + tiesᵀ (its levels then − its levels now).
    """
    _, levels, loadings, person = integrand
    size = loadings.shape[2]
    stiffness = np.eye(size) + summed_by(nodes.ties.mT @ loadings, person)
    pull = summed_by(nodes.ties.mT @ (nodes.levels - as_centres(levels, size)), person)
    normals = np.linalg.solve(stiffness, nodes.normals + pull)
    summands = summands_at(integrand, normals, count)

    weighted = summands.shares[..., None] * summands.points
    by_levels = summands.gradients @ weighted[person]
    by_normal = summed_by(loadings.mT @ by_levels, person) - normals @ summands.points.T @ weighted
    by_normal[..., 1:] += np.linalg.inv(normals[..., 1:]).mT
    # The nodes' own movement takes back part of any change in the levels.
    by_levels -= nodes.ties @ np.linalg.solve(stiffness.mT, by_normal)[person]
    by_loading = by_levels @ normals[person].mT
    return Integrals(
        summands.log_likelihood, summands.posteriors(normals), by_levels[..., 0], by_loading
    )
