"""Sets of units that are each fitted apart: a fold's training data, a participant's, or both."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool

from induce.estimation.learning import Precision
from induce.estimation.likelihood import MOST_RESPONSES, Likelihood
from induce.estimation.search.optimiser import Evaluation, Points
from induce.execution.episodes import Indices, ranges, starts_of

_FEWEST_GUIDED = 3


class Problems(NamedTuple):
    """An objective. The loss is minus the log likelihood."""

    likelihood: Likelihood
    units: Indices
    """Those of one problem after another."""
    sizes: Indices
    precision: Precision
    guides: "tuple[Problems, Indices] | None" = None
    """Fewer and smaller problems; and for each of these, one of those that has only its units."""

    @staticmethod
    def of(
        likelihood: Likelihood, counted: Bool[np.ndarray, "fits units"], by_group: bool
    ) -> "Problems":
        """One for each fit, or for each group in each fit."""
        fit, unit = counted.nonzero()
        problem = fit * likelihood.groups + likelihood.group[unit] if by_group else fit
        units = unit[np.argsort(problem, kind="stable")]
        return Problems(likelihood, units, np.bincount(problem), likelihood.learning.rough)

    def guided(self, counted: Bool[np.ndarray, "fits units"]) -> "Problems":
        """With two guides for all the folds: what the odd ones all count, and the even ones.

        So what a guide finds owes nothing to the responses that its folds hold out.
        """
        likelihood, groups = self.likelihood, len(self.sizes) // len(counted)
        if len(counted) <= _FEWEST_GUIDED:
            return self
        halves = np.stack([counted[0::2].all(axis=0), counted[1::2].all(axis=0)])
        guides = Problems.of(likelihood, halves, by_group=groups > 1)
        if len(guides.sizes) < 2 * groups or not guides.sizes.all():
            return self
        fit, group = np.divmod(np.arange(len(self.sizes)), groups)
        return self._replace(guides=(guides, fit % 2 * groups + group))

    def __call__(self, points: Points, problem: Indices) -> Evaluation:
        responses = np.cumsum(self.sizes[problem]) * self.likelihood.members.shape[1]
        ends = np.flatnonzero(np.diff(responses // MOST_RESPONSES)) + 1
        parts = map(self._evaluate, np.split(points, ends), np.split(problem, ends))
        return Evaluation(*map(np.concatenate, zip(*parts, strict=True)))

    def sampled(self, least_episodes: int = 24, least_responses: int = 512) -> "Problems":
        """With a random part of each large problem: enough to tell good starts from bad."""
        likelihood, first = self.likelihood, self.likelihood.members[self.units, 0]
        rng, episodes = np.random.default_rng(likelihood.context.seed), likelihood.data.episode
        frame = pd.DataFrame(
            {
                "problem": np.arange(len(self.sizes)).repeat(self.sizes),
                "turn": rng.permutation(episodes.max() + 1)[episodes[first]],
                "responses": np.sum(likelihood.members[self.units] >= 0, axis=1),
            }
        )
        by_episode = frame.groupby(["problem", "turn"])["responses"]
        sizes = by_episode.sum()
        by_problem = sizes.groupby("problem")
        is_needed = by_problem.cumcount() < least_episodes
        is_needed |= by_problem.cumsum() - sizes < least_responses
        is_needed |= is_needed.groupby("problem").transform("mean") > 0.5
        if (is_kept := is_needed.to_numpy()[by_episode.ngroup()]).all():
            return self
        kept = np.bincount(frame["problem"][is_kept])
        return self._replace(units=self.units[is_kept], sizes=kept)

    def _evaluate(self, points: Points, problem: Indices) -> Evaluation:
        sizes = self.sizes[problem]
        unit = self.units[ranges(starts_of(self.sizes)[problem], sizes)]
        point, starts = np.arange(len(points)).repeat(sizes), starts_of(sizes)
        scores = self.likelihood.scores(points, point, unit, self.precision, True)
        # The information is the sum of the outer products of the units' gradients.
        information = np.zeros((len(points), *2 * points.shape[1:]))
        with np.errstate(invalid="ignore", over="ignore"):
            for place, gradient in enumerate(scores.gradient):
                sums = np.add.reduceat(gradient * scores.gradient[place:], starts, axis=1).T
                information[:, place, place:] = information[:, place:, place] = sums
            loss = -np.add.reduceat(scores.log_likelihood, starts)
            return Evaluation(
                loss, -np.add.reduceat(scores.gradient, starts, axis=1).T, information
            )
