"""Corrects clustered errors for people who weigh heavily on a term, as those of a small group do.

A fit leans towards such people, so their pulls on it understate how much they differ, and the error
rests on only a few of them. The correction takes each formula as a linear model. For terms
between people it is CR2, of Bell and McCaffrey (2002).

Each pull is enlarged by a number. CR2's matrices would mix errors along a learner's ridges, which
are huge, into those of the terms.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from induce.estimation.formulas.nodes import summed_by
from induce.estimation.search.optimiser import Matrices
from induce.execution.episodes import Indices

_ROUNDING = 1e-9
_LEAST_SHARE = 1e-6


class Correction(NamedTuple):
    """That of one weighted sum of each study's coefficients."""

    factors: Float[np.ndarray, " people"]
    """They multiply the squares of people's pulls, which the fit has shrunk by as much."""
    freedom: Float[np.ndarray, " studies"]
    """Satterthwaite's degrees of freedom for the total of those squares."""
    unseen: Float[np.ndarray, " studies"]
    """The share of the sum's variance that is due to people who each settle a term alone. The fit
    meets them exactly, so they have no pull."""
    is_one_persons: Bool[np.ndarray, " studies"]
    """Whether the sum rests on such a person, in a way that no random term allows for."""


class Leverage:
    """Each person's share in settling the coefficients of their study.

    `information` has a matrix for each person, and their `study` ascends. `uncovered` is the part
    of it that no random term could explain away.
    """

    def __init__(self, information: Matrices, uncovered: Matrices, study: Indices) -> None:
        values, vectors = np.linalg.eigh(summed_by(information, study))
        self._whitening = vectors / np.sqrt(values.clip(_ROUNDING))[:, None]
        shares = self._whitening[study].mT @ information @ self._whitening[study]
        alone = _settled_alone(shares)
        self._shares, self._unseen, self.study = shares - alone, summed_by(alone, study), study
        directions = self._whitening[study] @ alone
        self._uncovered = summed_by(directions.mT @ uncovered @ directions, study)

    def correction(self, weights: Float[np.ndarray, "studies size"]) -> Correction:
        """People's pulls on the sum have the covariance diag(own) − absorbed absorbedᵀ.

        With Ω for that covariance once it is corrected, the degrees of freedom are tr(Ω)² / tr(Ω²).
        """
        study, direction = self.study, np.einsum("na,nab->nb", weights, self._whitening)
        direction /= np.linalg.norm(direction, axis=1, keepdims=True) + 1e-300
        absorbed = np.einsum("pab,pb->pa", self._shares, direction[study])
        own, lost = np.sum(absorbed * direction[study], axis=1), np.sum(absorbed**2, axis=1)
        # Nothing is left of a person who has no bearing on the sum.
        is_left = own - lost > _ROUNDING
        factors = np.divide(own, own - lost, out=np.ones_like(own), where=is_left)

        outer = factors[:, None, None] * absorbed[:, :, None] * absorbed[:, None]
        squares = np.sum(summed_by(outer, study) ** 2, axis=(1, 2))
        squares += summed_by(factors**2 * own * (own - 2 * lost), study)
        share_left = summed_by(own * is_left, study)
        freedom = np.maximum(share_left**2 / squares.clip(_ROUNDING**2), 1)
        unseen, uncovered = (
            np.einsum("na,nab,nb->n", direction, each, direction)
            for each in (self._unseen, self._uncovered)
        )
        freedom = np.where(share_left > 0, freedom, np.inf)
        return Correction(factors, freedom, unseen, uncovered > _LEAST_SHARE)


def uncovered_part(joint: Matrices, size: int, study: Indices) -> Matrices:
    """What each person would tell of the `size` terms if the random terms had unlimited spreads.

    `joint` is their information on the terms and then on their deviations. A deviation counts only
    if other people have it too, since they must show its spread.
    """
    links, own = joint[:, :size, size:], joint[:, size:, size:]
    total = summed_by(own, study)[study]
    scale = 1 / np.sqrt(np.linalg.diagonal(total).clip(_ROUNDING))[:, :, None]
    values, vectors = np.linalg.eigh(scale * (total - own) * scale.mT)
    shown = scale * vectors * (values > _ROUNDING)[:, None]
    links, own = links @ shown, shown.mT @ own @ shown
    return joint[:, :size, :size] - links @ np.linalg.pinv(own, _ROUNDING, True) @ links.mT


def _settled_alone(shares: Matrices) -> Matrices:
    """For each person, the projection onto the sums that nobody else tells anything about."""
    alone, is_heavy = np.zeros_like(shares), np.linalg.trace(shares) > 1 - _LEAST_SHARE
    values, vectors = np.linalg.eigh(shares[is_heavy])
    alone[is_heavy] = (vectors * (values > 1 - _LEAST_SHARE)[:, None]) @ vectors.mT
    return alone
