"""Sorts jobs into few shapes, since each shape is compiled, and finds what they share."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator

import equinox as eqx
import jax
import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

from induce.execution.devices import Context
from induce.execution.runner import Chunk, chunk_size, in_chunks
from induce.function.batching.jobs import Jobs, PerJob, Shape
from induce.function.episode import Episode, Model

MOST_NUMBERS = 2**28
"""The largest footprint of one episode: 2 GiB in float64."""
_SMALLEST_GROUP = 16
_COMPILATION = 2**27
"""Compiling one more program takes about as long as working through this total footprint."""


class Batches:
    """The runner's view of some jobs."""

    def __init__(self, jobs: Jobs, identities: Int[np.ndarray, "episodes 2"]) -> None:
        self.size = len(jobs.job_of_slot)
        self._jobs, self._identities = jobs, identities

    def within_limits(self, model: Model) -> Bool[np.ndarray, " size"]:
        allowed = np.zeros(len(self._jobs.episode), bool)
        for shape, members in self._by_size(np.arange(len(allowed))):
            allowed[members] = model.footprint(*shape) <= MOST_NUMBERS
        return allowed[self._jobs.job_of_slot]

    def chunks(
        self, model: Model, wanted: Bool[np.ndarray, " size"], varied: list[str], context: Context
    ) -> Iterator[Chunk]:
        footprint = functools.cache(lambda shape: model.footprint(*shape))
        for shape, members in self.by_shape(model, wanted):
            for groups, fields in self._by_sharing(members, footprint(shape)):
                typical = int(np.median([len(group) for group in groups]))
                size = chunk_size(footprint(shape), typical, context)
                for group in groups:
                    design = (shape, self._jobs.design_tag[group[0]]) if fields else None
                    for jobs, is_real in in_chunks(group, size):
                        episodes, slots = self._jobs.pack(jobs, shape)
                        identities = self._identities[self._jobs.episode[jobs]]
                        slots[~is_real] = -1
                        parts = _split(episodes, fields)
                        yield Chunk(*parts, design, identities, slots, footprint(shape))

    def by_shape(
        self, model: Model, wanted: Bool[np.ndarray, " size"], runs: int = 1
    ) -> list[tuple[Shape, PerJob]]:
        """The jobs with a wanted query, under the few shapes that they are padded to.

        The more `runs` there will be, the more shapes are worth compiling.
        """
        sizes = self._by_size(np.unique(self._jobs.job_of_slot[wanted]))
        footprint = functools.cache(lambda shape: model.footprint(*shape))
        return _merged(sizes, footprint, _COMPILATION // runs)

    def _by_size(self, jobs: PerJob) -> Iterator[tuple[Shape, PerJob]]:
        """Jobs whose sizes are within a factor of two, with a shape that holds them all."""
        sizes = np.stack([self._jobs.trials, self._jobs.stimuli, self._jobs.queries])[:, jobs]
        classes = np.ceil(np.log2(np.maximum(sizes.T, 8))).astype(int)
        for members in _groups(classes @ [64**2, 64, 1]):
            yield Shape(*map(_rounded_up, sizes[:, members].max(axis=1))), jobs[members]

    def _by_sharing(
        self, jobs: PerJob, footprint: int
    ) -> Iterator[tuple[list[PerJob], tuple[str, ...]]]:
        """Groups of jobs, and the fields of an episode that are the same throughout each."""
        designs = self._jobs.design_tag
        both = designs + np.uint64(0x9E3779B97F4A7C15) * self._jobs.query_tag
        for tags, fields in ((both, ("design", "queries")), (designs, ("design",))):
            codes = pd.factorize(tags[jobs])[0]
            is_common = np.bincount(codes)[codes] >= _SMALLEST_GROUP
            if is_common.all() or is_common.sum() * footprint >= _COMPILATION:
                common, jobs = jobs[is_common], jobs[~is_common]
                yield [common[each] for each in _groups(codes[is_common])], fields
            if len(jobs) == 0:
                return
        yield [jobs], ()


def _merged(
    sizes: Iterable[tuple[Shape, PerJob]], footprint: Callable[[Shape], int], allowed: int
) -> list[tuple[Shape, PerJob]]:
    """Pads jobs to a larger shape wherever that wastes less time than compiling their own."""
    merged: list[tuple[Shape, PerJob]] = []
    for shape, jobs in sorted(sizes, key=lambda each: -footprint(each[0])):
        for place, (other, others) in reversed(list(enumerate(merged))):
            union, together = Shape(*map(max, shape, other)), np.concatenate([others, jobs])
            apart = len(jobs) * footprint(shape) + len(others) * footprint(other)
            waste = len(together) * footprint(union) - apart
            if waste <= allowed and footprint(union) <= MOST_NUMBERS:
                merged[place] = union, together
                break
        else:
            merged.append((shape, jobs))
    return merged


def _groups(codes: PerJob) -> list[PerJob]:
    order = np.argsort(codes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)


def _rounded_up(size: int) -> int:
    """The next of 4, 8, …, 32, 40, 48, 56, 64, 80, …: at most a quarter more, past 16."""
    step = max(4, 2 ** (int(size - 1).bit_length() - 3))
    return max(-(-int(size) // step), 1) * step


def _split(episodes: Episode, fields: tuple[str, ...]) -> tuple[Episode, Episode]:
    episodes = dataclasses.replace(episodes, shared="queries" in fields)
    is_shared = jax.tree.map_with_path(lambda path, _: path[0].name in fields, episodes)
    shared, own = eqx.partition(episodes, is_shared)
    return jax.tree.map(lambda values: values[0], shared), own
