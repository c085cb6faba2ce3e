"""People's ratings of contingency tables, as the verbs that fit see them."""

from pathlib import Path

import numpy as np
import pandas as pd
from jaxtyping import Int

from induce.causal.batching import TableEpisodes
from induce.causal.episode import Model
from induce.causal.plot import as_stimuli, draw_fit
from induce.causal.reading.judgements import read_judgements
from induce.causal.reading.ratings import (
    EITHER,
    PREVENTIVE,
    RatingScale,
    rating_scale,
    unused_parameters,
)
from induce.causal.reading.tables import Tables
from induce.causal.responses import Censored, Likert
from induce.causal.review import TableReading, is_undefined
from induce.estimation.observations import Chosen, Observations, PerResponse, in_fine_steps, on_ends
from induce.execution.episodes import combinations, distinct
from induce.io.table import Codes
from induce.messages import InputError, counted, log
from induce.response import Response
from induce.simulation.statistics import Situations
from induce.verbs.observed import ObservedTable
from induce.verbs.request import Request

_FEW_POINTS = 11


class RatedTables(Observations):
    """Ratings with their tables, whether real or simulated. Each is an episode of its own."""

    def __init__(
        self,
        tables: Tables,
        identities: Int[np.ndarray, "n 2"],
        observed: PerResponse,
        scale: RatingScale,
    ) -> None:
        self.tables, self.identities, self.observed = tables, identities, observed
        self.columns = scale.columns(tables.direction)
        self.participant = pd.factorize(identities[:, 0])[0]
        self.episode = np.arange(len(observed))

    def episodes(self, model: Model, owner: Codes, apart: bool) -> tuple[TableEpisodes, Codes]:
        tables = self.tables.seen_by(model)
        first, slot = distinct(combinations(tables.questions(), owner))
        return TableEpisodes(tables.take(first), self.identities[first]), slot

    def place(self, response: int) -> str:
        participant, trial = self.identities[response] + 1
        return f"Trial {trial} of participant {participant}"


class RatingObservations(TableReading, ObservedTable, RatedTables):
    """The rated judgements of a user's table, in unit scale."""

    role, error_words = "rating", " rating points"
    error_label = "in rating points"

    def __init__(self, request: Request) -> None:
        judgements = read_judgements(request)
        self.table, ratings = judgements.table, judgements.rating
        self.table.require("rating")
        self.episode_rows = judgements.episode_rows
        self._scale = scale = rating_scale(self.table, request.rating_range)
        is_used = ~np.isnan(ratings) & np.isfinite(judgements.tables.counts).all(axis=1)
        if not is_used.any():
            raise InputError(f"{self.table.name} has no rating of a whole table. Fill some in.")
        self.rows, self.missing = judgements.rows[is_used], int(np.sum(~is_used))
        tables, self._ratings = judgements.tables.take(is_used), ratings[is_used]
        observed = on_ends(scale.to_unit(self._ratings, direction := tables.direction), scale.floor)
        super().__init__(tables, judgements.identities[is_used], observed, scale)
        self.signs, self.error_unit = scale.signs(direction), scale.unit
        contexts = [name for name in ("study", "experiment") if self.table.has(name)]
        self.strata = combinations(
            direction, *(self.table.column(n).iloc[self.rows] for n in contexts)
        )
        self.reading = {
            "direction": request.direction,
            "prior_range": request.prior_range,
            "rating_range": (scale.low, scale.high),
            "unused": self.unused_parameters(),
            "has_priors": bool(np.isfinite(self.tables.prior).any()),
            "has_directions": not self.is_all_generative,
        }
        self.report_missing("rating")
        self._check_scale()
        if not request.direction and not self.has_direction_column:
            self._note_if_only_preventing()

    def review_response(self, response: Response) -> None:
        self._scale.check_suits(response)
        is_whole, steps = self._ratings % 1 == 0, self._scale.high - self._scale.low
        if isinstance(response, Likert):
            is_between = np.isin(np.arange(len(self.table)), self.rows[~is_whole])
            self.table.refuse(is_between, "rating", "is no point of a Likert scale.")
        is_coarse = is_whole.all() and self._scale.is_likert and steps < _FEW_POINTS
        if is_coarse and isinstance(response, Censored):
            log.warning(
                f"These ratings are on a scale of only {steps + 1:g} points, and are scored as "
                "exact. That biases estimates, and can make groups seem to differ. Consider "
                "--response likert."
            )

    def other_people(self, known: Chosen) -> PerResponse:
        tables = self.tables._replace(counts=in_fine_steps(self.tables.counts))
        question = tables.for_means(self.participant).conditions()
        own = combinations(question, self.participant)

        def sum_of_others(values: PerResponse) -> PerResponse:
            return np.bincount(question, values)[question] - np.bincount(own, values)[own]

        total, count = sum_of_others(known * self.observed), sum_of_others(1.0 * known)
        return total / np.where(count > 0, count, np.nan)

    def undefined_judgements(self, model: Model) -> int:
        return int(is_undefined(model, self.tables).sum())

    def check_folds(self, fold: Int[np.ndarray, " n"]) -> None:
        if (pd.Series(fold).groupby(self.tables.direction == EITHER).nunique() < 2).any():
            raise InputError(
                "One fold holds all the one-way questions, or all the two-way ones, so their "
                "rating map cannot be fitted without it. Hold out another column."
            )

    def bearing_on(self, parameter: str) -> Chosen:
        directions = np.unique(self.tables.direction)
        used = [it for it in directions if parameter not in unused_parameters(np.array([it]))]
        return np.isin(self.tables.direction, used)

    def situations(self) -> Situations:
        scale, ones = self._scale, np.ones(len(self.rows))
        return Situations(
            self.role,
            zero=scale.zero * ones,
            unit=self.signs * scale.unit,
            low=scale.low * ones,
            high=scale.high * ones,
            stimulus=as_stimuli(self.tables.for_means(self.participant)),
            sequence=self.participant,
            place=ones * self.rows,
        )

    def draw(self, path: Path, fitted: PerResponse, title: str) -> None:
        direction = self.tables.direction
        values = {"fitted": self._scale.to_display(fitted, direction), "rating": self._ratings}
        table = self.tables.for_means(self.participant).conditions()
        draw_fit(pd.DataFrame(values | {"direction": direction, "table": table}), path, title)

    def _narrow(self, kept: Chosen) -> Codes:
        self.tables, self.identities = self.tables.take(kept), self.identities[kept]
        self._ratings, self.strata = self._ratings[kept], self.strata[kept]
        return np.unique(self.rows[kept])

    def _note_if_only_preventing(self) -> None:
        a, b, c, d = self.tables.counts.T
        lead = a * d - b * c  # It has the sign of ΔP.
        if (lead <= 0).all() and (lead < 0).any():
            log.warning(
                "No table shows the cause raising the effect, and all are taken as questions about "
                "generating it. If people were asked about prevention, add --direction preventive."
            )

    def _check_scale(self) -> None:
        """Refuse ratings far off the scale, and warn of those that suggest another scale."""
        (low, high, is_declared), ratings = self._scale, self._ratings
        excess = np.maximum(low - ratings, ratings - high) / (high - low)
        if excess.max() > 1:
            worst = int(np.argmax(excess))
            raise InputError(
                f"{self.table.place(self.rows[worst])}: the rating {ratings[worst]:g} is outside "
                f"the range {low:g} to {high:g} ({counted(int(np.sum(excess > 0)), 'such rating')}"
                "). Give the scale with --rating-range LO HI, or a code for none with --missing."
            )
        self._scale.note_misfit(self.table)
        if not is_declared and (ratings.min() >= 0 or np.abs(ratings).max() <= 10):
            log.warning(
                f"No rating range is declared, so it is taken as −100 to 100, though the ratings "
                f"span {ratings.min():g} to {ratings.max():g}. Give it with --rating-range LO HI."
            )
        preventive = ratings[self.tables.direction == PREVENTIVE]
        if low < 0 and len(preventive) and preventive.min() >= 0 < preventive.max():
            log.warning(
                "No preventive rating is negative, as prevention is on this scale. If a higher "
                f"rating means more prevention, use --rating-range 0 {high:g}."
            )
