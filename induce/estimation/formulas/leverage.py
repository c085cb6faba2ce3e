"""Corrects clustered errors for people who weigh heavily on a term, as those of a small group do.

A fit leans towards such people, so their pulls on it understate how much they differ, and the error
rests on only a few of them. The correction takes each formula as a linear model. For terms
between people it is CR2, of Bell and McCaffrey (2002).

Each pull is enlarged by a number. CR2's matrices would mix errors along a learner's ridges, which
are huge, into those of the terms.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from induce.estimation.formulas.nodes import summed_by
from induce.estimation.search.optimiser import Matrices
from induce.execution.episodes import Indices

_ROUNDING = 1e-9


class Correction(NamedTuple):
    """That of one weighted sum of each study's coefficients."""

    factors: Float[np.ndarray, " people"]
    """They multiply the squares of people's pulls, which the fit has shrunk by as much."""
    freedom: Float[np.ndarray, " studies"]
    """Satterthwaite's degrees of freedom for the total of those squares. It is NaN if the sum rests
    wholly on people who each settle a term alone, since they show no spread."""


class Leverage:
    """Each person's share in settling the coefficients of their study.

    `information` has a matrix for each person, and their `study` ascends.
    """

    def __init__(self, information: Matrices, study: Indices) -> None:
        values, vectors = np.linalg.eigh(summed_by(information, study))
        self._whitening = vectors / np.sqrt(values.clip(_ROUNDING))[:, None]
        self._shares = self._whitening[study].mT @ information @ self._whitening[study]
        self.study = study

    def correction(self, weights: Float[np.ndarray, "studies size"]) -> Correction:
        """People's pulls on the sum have the covariance diag(own) − absorbed absorbedᵀ.

        With Ω for that covariance once it is corrected, the degrees of freedom are tr(Ω)² / tr(Ω²).
        """
        study, direction = self.study, np.einsum("na,nab->nb", weights, self._whitening)
        direction /= np.linalg.norm(direction, axis=1, keepdims=True) + 1e-300
        absorbed = np.einsum("pab,pb->pa", self._shares, direction[study])
        own, lost = np.sum(absorbed * direction[study], axis=1), np.sum(absorbed**2, axis=1)
        # Nothing is left of a person who has no bearing on the sum, or who settles a term alone.
        is_left = own - lost > _ROUNDING
        factors = np.divide(own, own - lost, out=np.ones_like(own), where=is_left)

        outer = factors[:, None, None] * absorbed[:, :, None] * absorbed[:, None]
        squares = np.sum(summed_by(outer, study) ** 2, axis=(1, 2))
        squares += summed_by(factors**2 * own * (own - 2 * lost), study)
        # Those who are left stand in for the others too, as in a test of a single case.
        share_left = summed_by(own * is_left, study)
        factors = np.divide(factors, share_left[study], out=factors, where=is_left)
        freedom = np.maximum(share_left**2 / squares.clip(_ROUNDING**2), 1)
        return Correction(factors, np.where(share_left > 0, freedom, np.nan))
