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
    """Several fits as one `Objective`, whose loss is minus the log likelihood."""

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
        """A problem for each fit, or for each group in each fit."""
        fit, unit = counted.nonzero()
        problem = fit * likelihood.groups + likelihood.group[unit] if by_group else fit
        units = unit[np.argsort(problem, kind="stable")]
        return Problems(likelihood, units, np.bincount(problem), likelihood.learning.rough)

    def guided(self, counted: Bool[np.ndarray, "fits units"]) -> "Problems":
        """The same problems with two guides: the units that all odd folds count, and all even.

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

    def sampled(self, least_episodes: int, least_responses: int) -> "Problems":
        """A random part of each large problem: whole episodes, enough to meet both numbers."""
        likelihood, episode = self.likelihood, self.likelihood.data.episode
        turn = np.random.default_rng(likelihood.context.seed).permutation(episode.max() + 1)
        members = likelihood.members[self.units]
        units = pd.DataFrame(
            {
                "problem": np.arange(len(self.sizes)).repeat(self.sizes),
                "turn": turn[episode[members[:, 0]]],
                "responses": np.sum(members >= 0, axis=1),
            }
        )
        by_episode = units.groupby(["problem", "turn"])["responses"]
        sizes = by_episode.sum()
        by_problem = sizes.groupby("problem")
        is_needed = by_problem.cumcount() < least_episodes
        is_needed |= by_problem.cumsum() - sizes < least_responses
        # A sample of over half would save too little.
        is_needed |= is_needed.groupby("problem").transform("mean") > 0.5
        if (is_kept := is_needed.to_numpy()[by_episode.ngroup()]).all():
            return self
        return self._replace(
            units=self.units[is_kept], sizes=np.bincount(units["problem"][is_kept])
        )

    def _evaluate(self, points: Points, problem: Indices) -> Evaluation:
        """Score each point's units, and add them up."""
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
