"""The functions and stimuli behind Table 1 and Figure 1 of Griffiths et al. (2008).

Byun's (1995) are reconstructed, and used as they are. DeLosh's x and y are both divided by 100.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from induce.datasets.functions import DELOSH, Curve
from induce.datasets.tables import published

STIMULI, BLOCKS = 20, 10
DELOSH_UNIT, TRAINED_RANGE = 100.0, (30.0, 70.0)
CURVE_X = np.linspace(0, 100, 34)

BYUN: dict[str, Callable[[Curve], Curve]] = {
    "linear": lambda x: 0.2 + 1.77 * x,
    "square_root": lambda x: 0.2 + 1.77 * np.sqrt(x),
    "power_positive": lambda x: 0.2 + 1.77 * x**2,
    "power_negative": lambda x: 0.2 + 1.77 * np.sqrt(x),
    "logarithmic": lambda x: 0.2 + 0.64 * np.log(15 * x + 1),
    "logistic": lambda x: 0.2 + 1.77 / (1 + np.exp(-15 * (x - 0.5))),
    "quadratic": lambda x: 1.97 - 7.87 * (x - 0.5) ** 2,
    "cyclic": lambda x: 1.08 + 0.85 * np.cos(10 * np.pi * x),
}


class Designs(NamedTuple):
    """The distinct tasks. Table 1 repeats some, which then get identical cells and tied ranks."""

    x: Float[np.ndarray, "tasks 20"]
    y: Float[np.ndarray, "tasks 20"]
    task_of_row: Int[np.ndarray, " 13"]
    rows: pd.DataFrame
    """Table 1's `study` and `function`, and its `human` difficulty."""

    @property
    def is_doubtful(self) -> pd.Series:
        """The rows where the best straight line shows that the design differs from Byun's."""
        return (self.rows["study"] == "byun1995_2") & (self.rows["function"] != "linear")

    @property
    def delosh_tasks(self) -> Int[np.ndarray, " 3"]:
        return self.task_of_row[self.rows["study"] == "delosh1997"]

    def difficulty(self, means: Float[np.ndarray, "... tasks 20"]) -> Float[np.ndarray, "... 13"]:
        """The mean absolute deviation from the true function, in each row of Table 1."""
        return np.abs(means - self.y).mean(axis=-1)[..., self.task_of_row]


def table1_designs() -> Designs:
    """The training stimuli and the true function in each of Table 1's rows."""
    rows = published("griffiths2008_table1")[["study", "function", "human"]]
    listed = published("delosh1997_training").query(f"density == {STIMULI}")["x"].to_numpy()
    midpoints = (np.arange(STIMULI) + 0.5) / STIMULI
    tasks = [
        np.stack([listed, DELOSH[function](listed)]) / DELOSH_UNIT
        if study == "delosh1997"
        else np.stack([midpoints, BYUN[function](midpoints)])
        for study, function in zip(rows["study"], rows["function"], strict=True)
    ]
    distinct, task_of_row = np.unique(tasks, axis=0, return_inverse=True)
    return Designs(distinct[:, 0], distinct[:, 1], task_of_row.ravel(), rows)


def transfer_means() -> tuple[Float[np.ndarray, "3 42"], Float[np.ndarray, "3 42"]]:
    """The stimuli and people's mean responses for each of DeLosh's functions, in their units."""
    means = published("delosh1997_transfer_means").sort_values("x").set_index("function")
    both = np.stack([means.loc[[function], ["x", "mean_response"]] for function in DELOSH])
    return both[..., 0], both[..., 1]


def transfer_queries() -> Float[np.ndarray, "3 76"]:
    """Where models are asked, in their scale: the stimuli of people's means, then `CURVE_X`."""
    return np.hstack([transfer_means()[0], np.tile(CURVE_X, (3, 1))]) / DELOSH_UNIT


def trial_orders(count: int, seed: int) -> Int[np.ndarray, "count 200"]:
    """Ten blocks of the 20 stimuli, each shuffled."""
    blocks = np.tile(np.arange(STIMULI), (count, BLOCKS, 1))
    return np.random.default_rng(seed).permuted(blocks, axis=2).reshape(count, -1)
