"""Divides a table's queries into jobs: one call each of a model's `predict`.

Jobs are ragged, and are held as ranges of flat arrays until a chunk of them is packed.
"""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int, UInt64

from induce.function.episode import Design, Episode

MOST_QUERIES = 1024
PerJob = Int[np.ndarray, " jobs"]


class Rows(NamedTuple):
    """Training trials or queries, in unit scale and in the table's order."""

    episode: Int[np.ndarray, " rows"]
    x: Float[np.ndarray, "rows d"]


class Shape(NamedTuple):
    trials: int
    stimuli: int
    queries: int


class Jobs:
    """`slot` numbers each query's answer. Equal queries share one, unless kept `apart`."""

    def __init__(
        self,
        training: Rows,
        y: Float[np.ndarray, " n"],
        queries: Rows,
        seen: Int[np.ndarray, " q"],
        trial_by_trial: bool,
        *,
        apart: bool = False,
        most_queries: int = MOST_QUERIES,
    ) -> None:
        numbers, self._points = _number_points(np.concatenate([training.x, queries.x]))
        order = np.argsort(training.episode, kind="stable")
        episode, stimulus = training.episode[order], numbers[order]
        # One more entry, for padding to point at.
        self._stimulus, self._y = np.append(stimulus, len(self._points)), np.append(y[order], 0)

        asked = np.stack([queries.episode, seen, numbers[len(y) :]])
        order = np.lexsort(asked[::-1])
        is_new = _changes(asked[:, order]) | apart
        self.slot = np.empty_like(order)
        self.slot[order] = np.cumsum(is_new) - 1
        asked = asked[:, order[is_new]]
        self._seen, self._query = asked[1:]

        starts = _changes(asked[: 1 if trial_by_trial else 2])
        places = np.arange(len(starts))
        starts = (places - np.maximum.accumulate(places * starts)) % most_queries == 0
        self.job_of_slot, self._first_slot = np.cumsum(starts) - 1, np.flatnonzero(starts)
        self.episode: PerJob = asked[0, starts]
        self._first_trial = np.searchsorted(episode, self.episode)

        self.queries: PerJob = np.bincount(self.job_of_slot)
        self.trials: PerJob = self._seen[self._first_slot + self.queries - 1]
        self._is_final = bool(np.all(self._seen == self.trials[self.job_of_slot]))
        is_first = ~pd.Series(episode * len(self._points) + stimulus).duplicated().to_numpy()
        self.stimuli: PerJob = _range_sums(is_first.astype(int), self._first_trial, self.trials)

        # A sum of random tags identifies a multiset, with one clash in about 2⁶⁴ pairs.
        tags = np.random.default_rng(0).integers(2**64, size=len(self._points), dtype=np.uint64)
        self.design_tag: UInt64[np.ndarray, " jobs"] = _range_sums(
            tags[stimulus], self._first_trial, self.trials
        )
        # Queries are answered in place, so their order counts too.
        turns = (places - self._first_slot[self.job_of_slot]).astype(np.uint64)
        self.query_tag: UInt64[np.ndarray, " jobs"] = _range_sums(
            pd.util.hash_array(tags[self._query] + turns), self._first_slot, self.queries
        )

    def pack(self, jobs: PerJob, shape: Shape) -> tuple[Episode, Int[np.ndarray, "jobs q"]]:
        """These jobs as one stack of padded episodes, and the slots of their answers."""
        mask = np.arange(shape.trials) < self.trials[jobs, None]
        trial = np.where(mask, self._first_trial[jobs, None] + np.arange(shape.trials), -1)
        design, shown = self._designs(self._stimulus[trial], mask, shape.stimuli)
        places = np.minimum(np.arange(shape.queries), self.queries[jobs, None] - 1)
        slots = self._first_slot[jobs, None] + places
        queries = self._points[self._query[slots]]
        arrays: list[Any] = [shown, self._y[trial], mask, queries, self._seen[slots]]
        episodes = dataclasses.replace(Episode(design, *arrays), final=self._is_final)
        return episodes, np.where(places == np.arange(shape.queries), slots, -1)

    def _designs(
        self, stimulus: Int[np.ndarray, "jobs n"], mask: np.ndarray, size: int
    ) -> tuple[Design, Int[np.ndarray, "jobs n"]]:
        """Each job's distinct stimuli in ascending order, and its trials' places among them."""
        count, owner = len(mask), np.nonzero(mask)[0]
        inverse, keys = pd.factorize(owner * len(self._points) + stimulus[mask], sort=True)
        repeats = np.bincount(inverse)
        owner, point = np.divmod(keys, len(self._points))
        rank = np.arange(len(keys)) - np.searchsorted(owner, owner)
        stimuli, totals = np.zeros((count, size, self._points.shape[1])), np.zeros((count, size))
        stimuli[owner, rank], totals[owner, rank] = self._points[point], repeats
        shown = np.zeros_like(stimulus)
        shown[mask] = rank[inverse]
        arrays: list[Any] = [stimuli, totals]
        return Design(*arrays), shown


def _number_points(
    x: Float[np.ndarray, "rows d"],
) -> tuple[Int[np.ndarray, " rows"], Float[np.ndarray, "points d"]]:
    """Each row's rank among the distinct points, and those points."""
    numbers = pd.factorize(x[:, 0], sort=True)[0]
    for column in x.T[1:]:
        numbers = pd.factorize(numbers * len(x) + pd.factorize(column, sort=True)[0], sort=True)[0]
    points = np.empty((numbers.max() + 1, x.shape[1]))
    points[numbers] = x
    return numbers, points


def _changes(keys: Int[np.ndarray, "keys n"]) -> np.ndarray:
    return np.append(True, np.any(keys[:, 1:] != keys[:, :-1], axis=0))


def _range_sums(values: np.ndarray, starts: PerJob, lengths: PerJob) -> np.ndarray:
    totals = np.concatenate([np.zeros(1, values.dtype), np.cumsum(values)])
    return totals[starts + lengths] - totals[starts]
