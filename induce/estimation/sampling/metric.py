"""The axes along which NUTS moves, chosen so that the posterior looks like a standard normal.

For a normal posterior, the covariance of the gradients is the inverse of that of the points. So a
few dozen points with their gradients tell more of its shape than hundreds without. The idea is
that of PyMC's sampler, nutpie.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Float

Draws = Float[np.ndarray, "draws size"]
_MOST_DIRECTIONS = 16
_DOUBT = 1.0
"""How many draws' worth of belief there is that the coordinates are independent."""


class Metric(NamedTuple):
    """A width for each coordinate, and a further stretch along a few orthogonal directions."""

    widths: Float[np.ndarray, " size"]
    directions: Float[np.ndarray, "size directions"]
    stretches: Float[np.ndarray, " directions"]

    def stretched(self, vector: Float[Array, " size"], power: int = 1) -> Float[Array, " size"]:
        """The vector with the stretches applied, or with a `power` of −1 undone."""
        return vector + self.directions @ ((self.stretches**power - 1) * (vector @ self.directions))


def first_metric(gradient: Float[np.ndarray, " size"], distance: float) -> Metric:
    """A guess from the gradient at one point, which lies about this far from the mode."""
    widths = np.sqrt(distance / np.maximum(np.abs(gradient), distance))
    count = min(len(widths), _MOST_DIRECTIONS)
    return Metric(widths, np.eye(len(widths), count), np.ones(count))


def learned_metric(points: Draws, gradients: Draws, before: Metric) -> Metric:
    """The metric under which the points and their gradients have the same spread."""
    if not np.all(np.ptp(points, axis=0) * np.ptp(gradients, axis=0) > 0):
        return before  # The chain has not moved.
    widths = np.sqrt(points.std(axis=0) / gradients.std(axis=0))
    points = (points - points.mean(axis=0)) / widths
    gradients = (gradients - gradients.mean(axis=0)) * widths

    # The draws tell nothing of the directions that they do not span.
    span = np.linalg.qr(np.vstack([points, gradients]).T)[0]
    of_points, of_gradients = (_scatter(each @ span) for each in (points, gradients))
    variances, directions = np.linalg.eigh(_geometric_ratio(of_points, of_gradients))

    kept = np.argsort(-np.abs(np.log(variances)))[: len(before.stretches)]
    stretches = np.sqrt(variances[kept])
    spare = len(before.stretches) - len(kept)
    directions = np.pad(span @ directions[:, kept], ((0, 0), (0, spare)))
    return Metric(widths, directions, np.pad(stretches, (0, spare), constant_values=1))


def _scatter(deviations: Draws) -> Float[np.ndarray, "size size"]:
    return deviations.T @ deviations + _DOUBT * np.eye(deviations.shape[1])


def _geometric_ratio(above: np.ndarray, below: np.ndarray) -> Float[np.ndarray, "size size"]:
    """The symmetric M with M below M = above: for numbers, the root of their ratio."""
    root, inverse_root = _power(below, 0.5), _power(below, -0.5)
    return inverse_root @ _power(root @ above @ root, 0.5) @ inverse_root


def _power(matrix: np.ndarray, power: float) -> Float[np.ndarray, "size size"]:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.maximum(values, np.finfo(float).eps * values.max()) ** power @ vectors.T
