"""Sorts tables by what is fixed when a model is compiled."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from causal.contingency import DIRECTIONS
from causal.exact_sum import is_small
from induce.causal.episode import Episode, Model
from induce.devices import Context
from induce.runner import Chunk, chunk_size, in_chunks


class Tables(NamedTuple):
    """What a model is told of each judgement."""

    counts: Float[np.ndarray, "size 4"]
    direction: Int[np.ndarray, " size"]
    """A place in `DIRECTIONS`."""
    prior: Float[np.ndarray, " size"]
    """NaN where none was stated."""

    def take(self, rows: np.ndarray) -> "Tables":
        return Tables(*(each[rows] for each in self))

    def kinds(self) -> Int[np.ndarray, " size"]:
        return 4 * self.direction + 2 * np.isfinite(self.prior) + is_small(self.counts)

    def episodes(self, kind: int) -> Episode:
        """These tables, which are all of one kind, as a stack."""
        arrays: list[Any] = [self.counts, self.prior if kind & 2 else None]
        return Episode(arrays[0], arrays[1], DIRECTIONS[kind // 4], bool(kind & 1))


class Batches:
    """The runner's view of some tables: each is an episode with one query."""

    def __init__(self, tables: Tables, identities: Int[np.ndarray, "size 2"]) -> None:
        self.size, self._tables, self._identities = len(identities), tables, identities
        self._kinds = tables.kinds()

    def within_limits(self, model: Model) -> Bool[np.ndarray, " size"]:
        return np.ones(self.size, bool)

    def chunks(
        self, model: Model, wanted: Bool[np.ndarray, " size"], varied: list[str], context: Context
    ) -> Iterator[Chunk]:
        for kind in np.unique(self._kinds[wanted]):
            members = np.flatnonzero(wanted & (self._kinds == kind))
            footprint = model._footprint(bool(kind & 1), varied)
            size = chunk_size(footprint, max(len(members), 64), context)
            for rows, is_real in in_chunks(members, size):
                own, slots = self._tables.take(rows).episodes(kind), np.where(is_real, rows, -1)
                yield Chunk(None, own, None, self._identities[rows], slots[:, None], footprint)
