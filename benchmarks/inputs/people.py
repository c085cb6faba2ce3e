"""Random participants, no two alike, so that no cache or deduplication can help."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

SHARED_STIMULI = np.linspace(0.31, 0.69, 20)
QUERIES = np.linspace(0.01, 0.99, 45)
UNIT_SCALE: dict = {"x_range": (0, 1), "y_range": (0, 1), "progress": False}


class People(NamedTuple):
    x: Float[np.ndarray, "people trials"]
    y: Float[np.ndarray, "people trials"]

    def table(self, queries: Float[np.ndarray, " q"] = QUERIES) -> pd.DataFrame:
        """Each one's training trials, and then a test trial at each query."""
        tests = np.tile(queries, (len(self.x), 1))
        x, y = np.hstack([self.x, tests]), np.hstack([self.y, np.nan * tests])
        participant = np.repeat(np.arange(len(x)), x.shape[1])
        return pd.DataFrame({"participant": participant, "x": x.ravel(), "y": y.ravel()})


def on_one_design(count: int, rng: np.random.Generator) -> People:
    """200 trials over the same 20 stimuli, in each one's own order."""
    return _taught(rng.permuted(np.tile(SHARED_STIMULI, (count, 10)), axis=1), rng)


def on_own_stimuli(count: int, rng: np.random.Generator, stimuli: int, repeats: int = 1) -> People:
    x = np.tile(rng.uniform(0.1, 0.9, (count, stimuli)), repeats)
    return _taught(rng.permuted(x, axis=1), rng)


def _taught(x: Float[np.ndarray, "people trials"], rng: np.random.Generator) -> People:
    """Lines, saturating curves, parabolas and waves, with noise from 0.5% to 10% of the range."""
    a, b = rng.uniform(0.5, 1, (2, len(x), 1))
    functions = [
        (1 - a) + (4 * b - 3) * (x - 0.5),
        a * (1 - np.exp(-4 * b * x)),
        a - 4 * b * (x - 0.5) ** 2,
        0.5 + 0.3 * a * np.sin(20 * b * x),
    ]
    y = np.choose(np.arange(len(x))[:, None] % len(functions), functions)
    return People(x, y + 0.005 * 20 ** rng.random((len(x), 1)) * rng.normal(size=x.shape))
