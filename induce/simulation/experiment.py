"""A design, as the verbs that simulate see it in any field."""

import abc
from pathlib import Path
from typing import Any

import pandas as pd

from induce.estimation.observations import Observations
from induce.field import Reading


class Experiment(Reading, abc.ABC):
    """A design that simulated people can be run through."""

    lists: int
    """The number of participants in the design, whose trials the simulated ones take in turn."""
    longest: int
    """The most rows that one person has."""

    @abc.abstractmethod
    def run(self, respondent: Any, own_values: pd.DataFrame, context: Any) -> pd.DataFrame:
        """The table of the participants whose numbers index `own_values`.

        Its index is each one's place in `own_values`, and its `status` holds codes.
        """

    @abc.abstractmethod
    def measures(self, table: pd.DataFrame) -> pd.DataFrame:
        """From such a table: `participant`, `value`, and the columns that name a cell."""

    @abc.abstractmethod
    def observations(self, table: pd.DataFrame) -> Observations:
        """Such a table, as a fit reads it."""

    @abc.abstractmethod
    def draw(self, path: Path, summary: pd.DataFrame, title: str) -> None:
        """Plot each cell's mean and interval."""
