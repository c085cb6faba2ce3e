"""Contingency tables, as episodes for a model to judge."""

import numpy as np
from jaxtyping import Int

from causal.several.evidence import MOST_ON_GRID
from induce.causal.episode import Episode, Model
from induce.causal.reading.tables import Tables
from induce.execution.episodes import Episodes, Indices, Shape, Tags, tagged
from induce.execution.layout import prepares


class TableEpisodes(Episodes):
    """Each table is an episode with the same few `queries`."""

    def __init__(
        self, tables: Tables, identities: Int[np.ndarray, "tables 2"], queries: int = 1
    ) -> None:
        self._tables, self.identities, self.kinds = tables, identities, tables.kinds()
        self.queries = np.full(len(identities), queries)
        self.sizes = np.zeros((len(identities), 0), int)
        evidence = () if tables.several is None else tables.several.evidence().T
        self.parts = {"patterns": tagged(0 * self.kinds, *evidence)}

    def contents(self, model: Model) -> Tags:
        return tagged(self._tables.questions())

    def padded(self, which: Indices, shape: Shape, shared: tuple[str, ...]) -> Episode:
        return self._tables.take(which).episodes(shape[0])

    def footprint(self, model: Model, shape: Shape) -> int:
        # Each further cause doubles the number of graphs.
        growth = 2 ** max(self._tables.causes - MOST_ON_GRID + 1, 0)
        return model.footprint(bool(shape[0] & 1)) * (growth if prepares(model) else 1)
