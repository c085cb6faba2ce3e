"""Sorts tables by what is fixed when a model is compiled."""

from collections.abc import Iterator

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Bool, Int

from induce.causal.episode import Episode, Model
from induce.causal.reading.tables import Tables, combinations
from induce.execution.devices import Context
from induce.execution.runner import Chunk, chunk_size, in_chunks
from induce.settings import at_typical


class Batches:
    """The runner's view of some tables: each is an episode with the same few `queries`."""

    def __init__(
        self, tables: Tables, identities: Int[np.ndarray, "tables 2"], queries: int = 1
    ) -> None:
        self.size, self._tables, self._identities = queries * len(identities), tables, identities
        self._kinds, self._queries = tables.kinds(), queries

    def within_limits(self, model: Model) -> Bool[np.ndarray, " size"]:
        return np.ones(self.size, bool)

    def chunks(
        self, model: Model, wanted: Bool[np.ndarray, " size"], varied: list[str], context: Context
    ) -> Iterator[Chunk]:
        members, several = np.flatnonzero(wanted[:: self._queries]), self._tables.several
        shares = several is not None and not varied and model.prepares_slowly(len(several.names))
        design = combinations(*several.evidence().T) if several and shares else 0 * self._kinds
        groups = (design * (self._kinds.max() + 1) + self._kinds)[members]
        order = np.argsort(groups, kind="stable")
        for group in np.split(members[order], np.flatnonzero(np.diff(groups[order])) + 1):
            kind = self._kinds[group[0]]
            footprint = at_typical(model, varied).footprint(bool(kind & 1))
            # Where each episode is slow, repeats that only fill a chunk are not worth their time.
            least = 1 if footprint > 2**16 and not shares else 64
            size = chunk_size(footprint, max(len(group), least), context)
            for rows, is_real in in_chunks(group, size):
                shared, own = None, self._tables.take(rows).episodes(kind)
                if shares:
                    shared, own = _split(own)
                slots = rows[:, None] * self._queries + np.arange(self._queries)
                slots[~is_real], key = -1, (design[rows[0]],) if shares else None
                yield Chunk(shared, own, key, self._identities[rows], slots, footprint)


def _split(episodes: Episode) -> tuple[Episode, Episode]:
    is_shared = jax.tree.map_with_path(lambda path, _: "patterns" in str(path), episodes)
    shared, own = eqx.partition(episodes, is_shared)
    return jax.tree.map(lambda values: values[0], shared), own
