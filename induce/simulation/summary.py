"""Means and intervals over simulated people, gathered a piece at a time."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

_MOMENTS = ["value_count", "value_mean", "value_variance"]
_SUMS = ["n", "mean", "var"]


def moments_of(measures: pd.DataFrame) -> pd.DataFrame:
    """For each cell, the moments over people of each one's mean there."""
    cell = list(measures.columns.drop(["participant", "value"]))
    means = measures.groupby([*cell, "participant"], dropna=False)["value"].mean()
    cells = means.groupby(cell, dropna=False)
    columns = dict(zip(_MOMENTS, (cells.count(), cells.mean(), cells.var(ddof=0)), strict=True))
    return pd.DataFrame(columns).reset_index()


class Moments:
    """The running count, mean and variance over people in each cell."""

    def __init__(self) -> None:
        self._sums: Any = None

    def add(self, moments: pd.DataFrame) -> None:
        """Merge in what `moments_of` gave for some more people."""
        batch = moments.rename(columns=dict(zip(_MOMENTS, _SUMS, strict=True)))
        # A stored piece may lack a column that names the cells of a new one.
        both = batch if self._sums is None else pd.concat([self._sums.reset_index(), batch])
        both = both.set_index(cell := list(both.columns.drop(_SUMS))).fillna(0)

        def average(values: pd.Series) -> pd.Series:
            sums = pd.DataFrame({"of": values * both["n"], "n": both["n"]})
            sums = sums.groupby(cell, dropna=False).transform("sum")
            return sums["of"] / sums["n"]

        mean = average(both["mean"])
        merged = both.assign(mean=mean, var=average(both["var"] + (both["mean"] - mean) ** 2))
        self._sums = merged.groupby(cell, dropna=False).agg(
            {"n": "sum", "mean": "first", "var": "first"}
        )

    def summary(self) -> pd.DataFrame:
        count, mean = self._sums["n"], self._sums["mean"]
        sd = np.sqrt(self._sums["var"] * count / (count - 1))
        reach = stdtrit(count - 1, 0.975) * sd / np.sqrt(count)
        columns = {"participants": count, "mean": mean, "sd": sd}
        return pd.DataFrame(columns | {"lower": mean - reach, "upper": mean + reach}).reset_index()
