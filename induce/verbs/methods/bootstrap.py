"""The intervals of the gaps between models, from resampling clusters of responses."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from scipy.special import ndtri, stdtrit

from induce.estimation.covariance import FEWEST_CLUSTERS
from induce.estimation.likelihood import totals
from induce.execution.episodes import distinct, tagged
from induce.io.table import Codes

_RESAMPLES = 2000
_MOST_CELLS = 2000
"""More cells are merged at random, which saves time and keeps their expected variance."""
Terms = Float[np.ndarray, "entries n"]
Resampled = Float[np.ndarray, "resamples entries"]
"""The first is of the data as they are."""
Means = Callable[[Terms], Resampled]
"""Each entry's mean of some terms, over the responses that it answers."""
Covered = Bool[np.ndarray, "entries n"]


class Bootstrap:
    """Resamples the same clusters for every entry.

    Under two clusterings the variances add, less that of the cells in which they cross, which both
    have counted (Cameron, Gelbach & Miller, 2011). The interval is never shorter than either's own.
    """

    def __init__(self, is_covered: Covered, clusterings: list[Codes], seed: int) -> None:
        if len(clusterings) == 2:
            cells, cell = distinct(tagged(*clusterings))
            merged = np.random.default_rng(seed).permutation(len(cells)) % _MOST_CELLS
            clusterings = [*clusterings, merged[cell]]
        self._ways = [(_means(is_covered, it, seed), int(it.max()) + 1) for it in clusterings]

    def columns(self, name: str, gaps_of: Callable[[Means], Resampled]) -> dict[str, np.ndarray]:
        """A gap for each entry, and the ends of its 95% interval."""
        reaches = []
        for means, clusters in self._ways:
            gaps = gaps_of(means)
            reaches.append(_reaches(gaps, clusters))
        down, up = reaches[0]
        if len(reaches) > 1:
            first, second, cells = np.square(reaches)
            down, up = np.sqrt(np.max([first + second - cells, first, second], axis=0))
        return {name: gaps[0], f"{name}_lower": gaps[0] - down, f"{name}_upper": gaps[0] + up}


def _means(is_covered: Covered, cluster: Codes, seed: int) -> Means:
    count = cluster.max() + 1

    def sums(terms: Terms) -> Resampled:
        by_cluster = totals(np.where(is_covered, terms, 0), cluster)
        generator = np.random.default_rng(seed)
        draws = (generator.integers(count, size=count) for _ in range(_RESAMPLES * (count > 1)))
        resampled = (by_cluster @ np.bincount(each, minlength=count) for each in draws)
        return np.stack([by_cluster.sum(axis=1), *resampled])

    sizes = sums(1.0 * is_covered)
    return lambda terms: sums(terms) / np.where(sizes > 0, sizes, np.nan)


def _reaches(gaps: Resampled, clusters: int) -> Float[np.ndarray, "2 entries"]:
    """How far each gap's interval extends below it and above it.

    Resampling alone gives too short an interval, so it is widened to that of a paired t test.
    """
    resampled, freedom = pd.DataFrame(gaps[1:]), max(clusters - 1, 1)
    sds = stdtrit(freedom, 0.975) * np.sqrt(clusters / freedom)
    if clusters < FEWEST_CLUSTERS:
        return np.tile(sds * resampled.std().to_numpy(), (2, 1))
    lower, upper = resampled.quantile([0.025, 0.975]).to_numpy()
    return np.stack([gaps[0] - lower, upper - gaps[0]]) * sds / ndtri(0.975)
