"""Contingency tables, as episodes for a model to judge."""

import numpy as np
from jaxtyping import Int

from causal.several.evidence import MOST_ON_GRID
from induce.causal.episode import Episode, Model
from induce.causal.reading.tables import IS_SMALL, Tables
from induce.execution.episodes import Episodes, Indices, Shape, Tags, tagged
from induce.execution.layout import prepares
from induce.model import hooks


class TableEpisodes(Episodes):
    """Each table is an episode with the same few `queries`. The tables are as a model sees them."""

    def __init__(
        self, tables: Tables, identities: Int[np.ndarray, "tables 2"], queries: int = 1
    ) -> None:
        self._tables, self.identities, self.kinds = tables, identities, tables.kinds()
        self.queries = np.full(len(identities), queries)
        order = tables.sequences
        self.sizes = np.zeros((len(identities), 0), int) if order is None else order.length[:, None]
        evidence = () if tables.several is None else tables.several.evidence().T
        self.parts = {"patterns": tagged(np.zeros_like(self.kinds), *evidence)}

    def contents(self, model: Model) -> Tags:
        return tagged(self._tables.questions())

    def padded(self, which: Indices, shape: Shape, shared: tuple[str, ...]) -> Episode:
        return self._tables.take(which).episodes(*shape)

    def footprint(self, model: Model, shape: Shape) -> int:
        # Each further cause doubles the number of graphs.
        growth = 2 ** max(self._tables.causes - MOST_ON_GRID + 1, 0)
        own = hooks(model).footprint(bool(shape[0] & IS_SMALL)) * (growth if prepares(model) else 1)
        return own + 4 * (1 + self._tables.causes) * sum(shape[1:])

    def slots(self, shape: Shape) -> int:
        return int(self.queries[0])
