"""One-dimensional quadrature rules on [0, 1], built on the host.

Each call makes new arrays. JAX remembers the precision in which it first met a NumPy array, so a
kept one would break a process that uses both float32 and float64.
"""

import numpy as np
from jaxtyping import Float

Rule = tuple[Float[np.ndarray, " n"], Float[np.ndarray, " n"]]


def gauss_legendre(size: int) -> Rule:
    nodes, weights = np.polynomial.legendre.leggauss(size)
    return (nodes + 1) / 2, weights / 2


def stretched_fejer(size: int) -> Rule:
    """Fejér's first rule under an arcsine map (Kosloff and Tal-Ezer's).

    The nodes are almost even in the middle, where posteriors peak, and crowd at the ends, where
    they pile up against a bound. The odd and the even nodes each form a rule of half the size,
    and the gap between those two is the error estimate.
    """
    angles = np.pi * (np.arange(size)[::-1] + 0.5) / size
    orders = np.arange(1, size // 2 + 1)
    weights = 1 - 2 * np.cos(2 * np.outer(angles, orders)) @ (1 / (4 * orders**2 - 1))
    stretch = 0.95
    cosines = stretch * np.cos(angles)
    weights /= np.sqrt(1 - cosines**2)
    return (np.arcsin(cosines) / np.arcsin(stretch) + 1) / 2, weights / weights.sum()
