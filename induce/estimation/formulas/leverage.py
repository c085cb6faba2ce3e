"""Corrects clustered errors for people who weigh heavily on a term, as those of a small group do.

A fit leans towards such people, so their gradients understate how much they differ, and the error
rests on only a few of them. The correction is that of Bell and McCaffrey (2002), known as CR2. It
takes each formula as a linear regression, and so depends on the design alone.
"""

import numpy as np
from jaxtyping import Float

from induce.estimation.formulas.nodes import summed_by
from induce.estimation.search.optimiser import Matrices, Points
from induce.execution.episodes import Indices

_ROUNDING = 1e-9


class Leverage:
    """Each person's share in settling the coefficients of their study.

    `products` holds XᵀX for each person's own rows X of the design, and `study` ascends.
    """

    def __init__(self, products: Matrices, study: Indices) -> None:
        self._study = study
        self._whitening = _inverse_root(summed_by(products, study))[study]
        self._share = self._whitening @ products @ self._whitening
        self._stretch = _inverse_root(np.eye(products.shape[-1]) - self._share)

    def corrected(self, gradients: Points) -> Points:
        """People's gradients, enlarged by as much as the fit has shrunk them on average."""
        stretched = self._stretch @ self._whitening @ gradients[..., None]
        return np.linalg.solve(self._whitening, stretched)[..., 0]

    def freedom(self, weights: Float[np.ndarray, "studies size"]) -> Float[np.ndarray, " studies"]:
        """Satterthwaite's degrees of freedom for the error of a weighted sum of the coefficients.

        People's pulls on the sum have the covariance Ω = diag(own) − absorbed absorbedᵀ, and the
        result is tr(Ω)² / tr(Ω²).
        """
        pulls = self._stretch @ self._whitening @ weights[self._study, :, None]
        absorbed = self._share @ pulls
        own, lost = ((each.mT @ absorbed)[:, 0, 0] for each in (pulls, absorbed))
        trace = summed_by(own - lost, self._study)
        overlap = np.sum(summed_by(absorbed @ absorbed.mT, self._study) ** 2, axis=(1, 2))
        squares = summed_by(own**2 - 2 * own * lost, self._study) + overlap
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.fmax(trace**2 / squares, 1)


def _inverse_root(matrices: Matrices) -> Matrices:
    """It is zero where a matrix is, as for a term that one person settles alone."""
    values, vectors = np.linalg.eigh(matrices)
    scales = (values > _ROUNDING) / np.sqrt(values.clip(_ROUNDING))
    return vectors * scales[:, None] @ vectors.mT
