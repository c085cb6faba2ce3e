"""The scale that people rate on, and its map to unit scale."""

import contextlib
from typing import NamedTuple

import numpy as np

from causal.contingency import DIRECTIONS
from induce.causal.reading.judgements import Range
from induce.causal.responses import MOST_LIKERT_POINTS, Likert
from induce.io import slips
from induce.io.table import Codes, Numbers, Table
from induce.messages import InputError, check_range, log
from induce.response import Response

USUAL_RANGE = (-100.0, 100.0)
_SMALL_SCALE = 0.101
PREVENTIVE, EITHER = DIRECTIONS.index("preventive"), DIRECTIONS.index("either")


class RatingScale(NamedTuple):
    """A scale from −100 to 100 gives prevention a negative rating. One from 0 up never does."""

    low: float
    high: float
    is_declared: bool

    @property
    def zero(self) -> float:
        return max(self.low, 0)

    @property
    def unit(self) -> float:
        return self.high - self.zero

    @property
    def floor(self) -> float:
        """The low end, in unit scale."""
        return (self.low - self.zero) / self.unit

    def signs(self, direction: Codes) -> Numbers:
        return np.where((direction == PREVENTIVE) & (self.low < 0), -1.0, 1.0)

    def to_unit(self, ratings: Numbers, direction: Codes) -> Numbers:
        return self.signs(direction) * (ratings - self.zero) / self.unit

    def to_display(self, values: Numbers, direction: Codes) -> Numbers:
        ratings = self.zero + self.signs(direction) * self.unit * values
        # A point of the scale should come back as the whole number that it is.
        whole = np.round(ratings) + 0
        return np.where(np.abs(ratings - whole) < 1e-13 * self.unit, whole, ratings)

    def columns(self, direction: Codes) -> dict[str, np.ndarray]:
        """What a response model is told of each question."""
        ones = np.ones(len(direction))
        return {"either": direction == EITHER, "floor": self.floor * ones, "step": ones / self.unit}

    @property
    def is_likert(self) -> bool:
        """Whether its points can be whole numbers, and are few enough to be counted."""
        is_whole = self.low % 1 == 0 and self.high % 1 == 0
        return is_whole and self.high - self.low < MOST_LIKERT_POINTS

    def check_suits(self, response: Response) -> None:
        """Refuse the response model `likert` on any other scale."""
        if isinstance(response, Likert) and not self.is_likert:
            raise InputError(
                f"Likert ratings need a scale of up to {MOST_LIKERT_POINTS} whole numbers, and not "
                f"{self.low:g} to {self.high:g}. Give it with --rating-range, such as 1 7."
            )

    def note_lost_prevention(self, direction: Codes) -> None:
        """Warn, where no fit has placed it, that two-way questions have no middle here."""
        if self.low >= 0 and np.any(direction == EITHER):
            half = self.unit / 2
            log.warning(
                f"For two-way questions, a scale from {self.low:g} leaves no room for prevention, "
                "which is rated like no effect. If they were one-way, give their direction. If the "
                f"middle means no effect, use a range of {-half:g} to {half:g}."
            )

    def note_misfit(self, table: Table, option: str = "--rating-range") -> None:
        """Warn of ratings that lie off this scale, or on very little of it."""
        ratings = table.numbers("rating")
        shares = (ratings - self.low) / (self.high - self.low)
        # Ratings of 1 to 7, or of 0 to 10, can be mistaken for ratings out of 100.
        is_all_small = not (np.abs(ratings) > self.high / 10).any()
        tiny = _SMALL_SCALE if is_all_small and self.is_declared else slips.TINY_SHARE
        slips.note_misfit(table, "rating", ratings, shares, option, tiny)


def rating_scale(table: Table, given: Range | None) -> RatingScale:
    """The scale from the table's `rating_min` and `rating_max`, or else the given range."""
    if given is not None:
        check_range("rating", given)
    low, high = table.ends("rating", given or USUAL_RANGE)
    is_declared = given is not None or table.has("rating_max")
    if given is not None and (low, high) != tuple(given):
        log.warning(f"The table's own rating_min and rating_max are used: {low:g} to {high:g}.")
    if low < 0 and low != -high:
        raise InputError(
            f"A rating range is centred on 0, as −100 to 100 is, or has no negative part. "
            f"Shift {low:g} to {high:g}, and the ratings with it."
        )
    return RatingScale(low, high, is_declared)


def note_if_off_declared_scale(table: Table) -> None:
    """Warn of ratings off their scale, in a verb that needs no scale and so refuses none."""
    with contextlib.suppress(InputError):
        if table.has("rating_max"):
            rating_scale(table, None).note_misfit(table, "rating_min and rating_max")


def unused_parameters(direction: Codes) -> tuple[str, ...]:
    """The rating map's parameters that none of these questions depends on."""
    is_either = direction == EITHER
    if is_either.all():
        return "intercept", "slope"
    return () if is_either.any() else ("either_intercept", "either_slope")
