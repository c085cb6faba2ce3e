"""Which of a design's rows each simulated person gets, and in what order."""

from collections.abc import Collection

import jax
import numpy as np
import pandas as pd
from jaxtyping import Array, Float, Int, PRNGKeyArray

from induce.io.results import making_way
from induce.io.table import Codes, Table
from induce.messages import check_choice
from induce.simulation.population import personal_keys


class Turns:
    """Simulated people take the design's participants in turn. Rows are shuffled within a `run`."""

    def __init__(self, participant: Codes, run: Codes, order: str) -> None:
        check_choice("order", order, ("shuffled", "given"))
        rows, sizes = np.lexsort((run, participant)), np.bincount(participant)
        self.lists, self.longest = len(sizes), int(sizes.max())
        self._is_real = np.arange(self.longest) < sizes[:, None]
        self._rows = np.zeros(self._is_real.shape, int)
        self._rows[self._is_real] = rows
        self._runs = np.where(self._is_real, run[self._rows], np.inf)
        self._is_shuffled = order == "shuffled"

    def deal(self, numbers: Codes, key: PRNGKeyArray) -> tuple[Codes, Codes, Codes]:
        """For each trial: its row of the design, its person's place in `numbers`, and its turn."""
        lists = numbers % self.lists
        rows = self._rows[lists]
        if self._is_shuffled:
            keys = personal_keys(key, numbers, "order")
            rows = np.asarray(_shuffled(keys, lists, self._rows, self._runs))
        person, turn = np.nonzero(self._is_real[lists])
        return rows[person, turn], person, turn


@jax.jit
def _shuffled(
    keys: Array,
    lists: Int[Array, " people"],
    rows: Int[Array, "lists turns"],
    runs: Float[Array, "lists turns"],
) -> Int[Array, "people turns"]:
    """Each person's list of rows, in a random order within each run."""
    chances = jax.vmap(lambda key: jax.random.uniform(key, rows.shape[1:]))(keys)
    return jax.lax.sort((runs[lists], chances, rows[lists]), num_keys=2)[2]


def carried_columns(
    table: Table, cells: pd.DataFrame, roles: Collection[str], taken: Collection[str]
) -> pd.DataFrame:
    """A design's columns that have none of these roles, under names that are not `taken`."""
    used = [table.column(role).name for role in roles if table.has(role)]
    others = cells.loc[:, [name not in used and name not in roles for name in cells.columns]]
    names = [str(name) for name in others.columns]
    truths = [name for name in names if name.startswith("true_")]
    return making_way(others.set_axis(names, axis="columns"), {*taken, *truths})
