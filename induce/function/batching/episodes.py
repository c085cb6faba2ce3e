"""Divides a table's queries into episodes as a model sees them: one call each of its `predict`.

They are ragged, and are held as ranges of flat arrays until a batch of them is padded.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from induce.execution.episodes import (
    Episodes,
    Indices,
    Shape,
    Tags,
    first_places,
    ranges,
    ranked,
    tagged,
)
from induce.function.episode import Design, Episode, Model
from induce.io.runs import Runs
from induce.model import hooks

MOST_QUERIES = 1024


class Rows(NamedTuple):
    """Training trials or queries, in unit scale and in the table's order."""

    episode: Int[np.ndarray, " rows"]
    x: Float[np.ndarray, "rows d"]


class TrialEpisodes(Episodes):
    """The episodes of function learning, as flat arrays of trials and of queries.

    A model that learns trial by trial gets one episode for each of the table's. Any other gets one
    for each number of trials `seen`. `slot` numbers each query's answer, and equal queries share
    one unless they are kept `apart`.
    """

    def __init__(
        self,
        training: Rows,
        y: Float[np.ndarray, " n"],
        queries: Rows,
        seen: Int[np.ndarray, " q"],
        identities: Int[np.ndarray, "episodes 2"],
        trial_by_trial: bool,
        *,
        apart: bool = False,
        most_queries: int = MOST_QUERIES,
    ) -> None:
        numbers, self._points = _number_points(np.concatenate([training.x, queries.x]))
        episode = self._take_training(training.episode, numbers[: len(y)], y)
        asked_in = self._take_queries(queries.episode, seen, numbers[len(y) :], apart)
        together = Runs(asked_in) if trial_by_trial else Runs(asked_in, self._seen)
        self._first_slot = np.flatnonzero(together.turns() % most_queries == 0)

        self.queries = np.diff(self._first_slot, append=len(asked_in))
        self.source = asked_in[self._first_slot]
        """The table's episode that each is part of."""
        self.identities, self.kinds = identities[self.source], np.zeros_like(self.source)
        self._first_trial = np.searchsorted(episode, self.source)
        self.trials = self._seen[self._first_slot + self.queries - 1]
        self._is_final = bool(np.all(self._seen == self.trials.repeat(self.queries)))
        self.stimuli = self._distinct_stimuli(episode)
        self.sizes = np.column_stack([self.trials, self.stimuli, self.queries])

    def _take_training(self, episode: Indices, point: Indices, y: np.ndarray) -> Indices:
        """Keep the trials in the order of their episodes, and give the episode of each."""
        if np.any(episode[1:] < episode[:-1]):
            order = np.argsort(episode, kind="stable")
            episode, point, y = episode[order], point[order], y[order]
        # One more entry, for padding to point at.
        self._stimulus, self._y = np.append(point, len(self._points)), np.append(y, 0)
        self._turn = Runs(episode).turns()
        return episode

    def _take_queries(
        self, episode: Indices, seen: Indices, point: Indices, apart: bool
    ) -> Indices:
        """Keep the queries that need an answer of their own, in order, and give their episodes."""
        moment = ranked(episode * (seen.max() + 1) + seen)[0]
        query = moment * len(self._points) + point
        order = np.argsort(query, kind="stable")
        is_new = (np.diff(query[order], prepend=-1) > 0) | apart
        self.slot = np.empty_like(order)
        self.slot[order] = np.cumsum(is_new) - 1
        kept = order[is_new]
        self._seen, self._query = seen[kept], point[kept]
        return episode[kept]

    def _distinct_stimuli(self, episode: Indices) -> Indices:
        """How many each episode's trials have. `episode` is the table's, for each trial."""
        pair = ranked(episode * len(self._points) + self._stimulus[:-1])[0]
        first_showings = np.sort(first_places(pair))
        before = np.searchsorted(first_showings, self._first_trial)
        return np.searchsorted(first_showings, self._first_trial + self.trials) - before

    @functools.cached_property
    def parts(self) -> dict[str, Tags]:  # type: ignore[override]
        # A sum of tags identifies things in any order, unless their turns are among them.
        points, turns = self._tags_of_points_and_turns()
        shown, turn = points[self._stimulus[:-1]], ranges(np.zeros_like(self.queries), self.queries)
        return {
            "design": self._over_trials(shown),
            "mask": tagged(self.trials),
            "shown": self._over_trials(shown * turns[self._turn]),
            "queries": np.add.reduceat(points[self._query] * turns[turn], self._first_slot),
        }

    def contents(self, model: Model) -> Tags:
        points, turns = self._tags_of_points_and_turns()
        trials = tagged(self._y[:-1]) * points[self._stimulus[:-1]]
        if not (self._is_final and hooks(model).ignores_order()):
            trials *= turns[self._turn]
        queries = np.add.reduceat(points[self._query] * turns[self._seen], self._first_slot)
        return tagged(self._over_trials(trials), queries)

    def _tags_of_points_and_turns(self) -> tuple[Tags, Tags]:
        """Each is hashed once, however many rows have it. Being odd, they multiply without loss."""
        turns = np.arange(max(self._turn.max(initial=0) + 2, self.queries.max()))
        return tagged(np.arange(len(self._points))) | 1, tagged(~turns) | 1

    def footprint(self, model: Model, shape: Shape) -> int:
        return model.footprint(*shape[1:])

    def padded(self, which: Indices, shape: Shape, shared: tuple[str, ...]) -> Episode:
        _, trials, stimuli, queries = shape
        mask = np.arange(trials) < self.trials[which, None]
        trial = np.where(mask, self._first_trial[which, None] + np.arange(trials), -1)
        design, shown = self._designs(self._stimulus[trial], stimuli)
        turn = np.minimum(np.arange(queries), self.queries[which, None] - 1)
        slots = self._first_slot[which, None] + turn
        training: tuple[Any, Any, Any] = shown, self._y[trial], mask
        asked: tuple[Any, Any] = self._points[self._query[slots]], self._seen[slots]
        is_shared = {"queries", "values"} <= {*shared}
        return Episode(design, *training, *asked, is_shared, self._is_final)

    def _over_trials(self, values: np.ndarray) -> np.ndarray:
        """The sum of some values over each episode's trials."""
        totals = np.zeros(len(values) + 1, values.dtype)
        np.cumsum(values, out=totals[1:])
        return totals[self._first_trial + self.trials] - totals[self._first_trial]

    def _designs(
        self, stimulus: Int[np.ndarray, "episodes n"], size: int
    ) -> tuple[Design, Int[np.ndarray, "episodes n"]]:
        """Each episode's distinct stimuli in ascending order, and its trials' places among them."""
        count, padding = len(stimulus), len(self._points)
        pair, pairs = ranked((np.arange(count)[:, None] * (padding + 1) + stimulus).ravel())
        owner, point = np.divmod(pairs, padding + 1)
        is_real = point < padding
        rank = Runs(owner).turns() * is_real
        stimuli, repeats = np.zeros((count, size, self._points.shape[1])), np.zeros((count, size))
        places = owner[is_real], rank[is_real]
        stimuli[places], repeats[places] = self._points[point[is_real]], np.bincount(pair)[is_real]
        arrays: list[Any] = [stimuli, repeats]
        return Design(*arrays), rank[pair].reshape(stimulus.shape)


def _number_points(
    x: Float[np.ndarray, "rows d"],
) -> tuple[Int[np.ndarray, " rows"], Float[np.ndarray, "points d"]]:
    """Each row's rank among the distinct points, and those points."""
    numbers, *others = map(_number_values, x.T)
    for other in others:
        numbers = ranked(numbers * (other.max() + 1) + other)[0]
    points = np.empty((numbers.max() + 1, x.shape[1]))
    points[numbers] = x
    return numbers, points


def _number_values(column: Float[np.ndarray, " rows"]) -> Int[np.ndarray, " rows"]:
    codes, values = pd.factorize(column)
    return np.unique(_rounded(values), return_inverse=True)[1][codes]


def _rounded(x: Float[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
    """Stimuli in unit scale without their last digits, so that 0.1 × 3 is a repeat of 0.3."""
    with np.errstate(over="ignore"):
        return np.where(np.abs(x) < 1e3, x.round(12), x)
