"""A design, as the verbs that simulate see it in any field."""

import abc
from pathlib import Path
from typing import Any

import pandas as pd

from induce.estimation.observations import Observations
from induce.execution.devices import Context
from induce.field import Reading
from induce.io.covariates import Identities
from induce.io.table import Codes, Numbers


class Cohort(abc.ABC):
    """The rows that some simulated participants get, one participant after another."""

    person: Codes
    """Each row's participant, as a place among the cohort's numbers."""
    identities: Identities
    origins: Identities
    """Each row's episode, and the episode of the design that it repeats."""

    @abc.abstractmethod
    def answers(self, respondent: Any, individual_values: pd.DataFrame) -> dict[str, Numbers]:
        """The `response` to each row in unit scale, the code of its `status`, and what led to it.

        `individual_values` is by participant or by episode. A row that is not asked has NaN.
        """

    @abc.abstractmethod
    def table(self, answers: dict[str, Numbers]) -> pd.DataFrame:
        """The rows with those answers, in the design's units."""

    @abc.abstractmethod
    def observations(self, responses: Numbers) -> Observations:
        """The responses that are not NaN, as a fit takes them."""


class Experiment(Reading, abc.ABC):
    """A design that simulated people can be run through."""

    lists: int
    """The number of participants in the design, whose trials the simulated ones take in turn."""
    longest: int
    """The most rows that one person has."""

    @abc.abstractmethod
    def cohort(self, numbers: Codes, context: Context) -> Cohort:
        """The participants with these numbers. What one gets depends on no other."""

    @abc.abstractmethod
    def measures(self, table: pd.DataFrame) -> pd.DataFrame:
        """What a summary averages: `participant`, `value`, and the columns that name a cell."""

    def note_pooled_summary(self, model: Any) -> None:
        """Warn if a summary's cells hold questions that the model would answer differently."""
        return None

    def pooled_in_summary(self, factors: list[str]) -> list[str]:
        """Those of the design's columns whose levels share a summary's cell, as `by` names them."""
        return []

    @abc.abstractmethod
    def draw(self, path: Path, summary: pd.DataFrame, title: str, apart: list[str]) -> None:
        """Plot each cell's mean, with a panel for each value of the columns `apart`."""
