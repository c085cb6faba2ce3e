"""A table of people's responses, as `fit`, `check` and `compare` see it in any field."""

import abc
import copy
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Int

from induce.estimation.observations import Chosen, Observations, PerResponse
from induce.field import Reading
from induce.io.table import Codes
from induce.messages import counted, log
from induce.response import Response
from induce.simulation.statistics import Cells, Sets, Situations, statistics_of
from induce.verbs.reporting.conditions import Means


class ObservedTable(Observations, Reading):
    """Observations that were read from a table, and so can be labelled, checked and plotted."""

    role: str
    """That of the responses' column."""
    rows: Int[np.ndarray, " n"]
    """Each response's place in the table."""
    strata: Int[np.ndarray, " n"]
    """The sets of responses within which a model earns no credit for the mean."""
    signs: PerResponse
    """−1 where unit scale runs against the scale that people used, and otherwise 1."""
    missing: int
    reading: dict[str, Any]
    """The options that the table was read with, which a fit remembers."""
    has_errors: bool = True
    """Whether a response is a number, which can miss its expectation by more or less."""
    error_unit: float = 1.0
    """An error of 1 in unit scale, as it is reported."""
    error_words: str = ""
    """What a plot's title adds to the size of the error, to give its unit."""
    error_label: str = ""
    """That unit, for an axis."""

    def other_people(self, known: Chosen) -> PerResponse:
        """The mean of the `known` responses of others to the same question; NaN if none."""
        return np.full(len(known), np.nan)

    def accuracy(self, errors: PerResponse, log_likelihood: float) -> dict[str, float]:
        """The field's usual measure of a fit, by name. The log likelihood is per response."""
        return {"rmse": self.error_unit * float(np.sqrt(np.mean(errors**2)))}

    def statistics(self, responses: Sets, panel: Codes) -> Iterator[Cells]:
        """The statistics of `check`, for real and simulated responses in the table's units."""
        return statistics_of(responses, self.situations(), self.participant, panel)

    def written(self, responses: PerResponse) -> dict[str, np.ndarray]:
        """The columns, by role, that would hold these responses in the table's units."""
        return {self.role: responses}

    def means(self, expected: Mapping[str, PerResponse]) -> Means:
        """What is drawn for each condition, of people and of some models."""
        situations = self.situations()

        def shown(values: PerResponse) -> PerResponse:
            return situations.comparable(situations.zero + situations.unit * values)

        measure = f"Mean {situations.role}" + ("" if situations.has_one_scale else ", as a share")
        drawn = {name: shown(values) for name, values in expected.items()}
        return Means(situations.learned, self.participant, shown(self.observed), drawn, measure)

    @abc.abstractmethod
    def situations(self) -> Situations:
        """What the statistics of `check` need to know of each response."""

    @abc.abstractmethod
    def draw(self, path: Path, fitted: PerResponse, title: str) -> None:
        """Plot the fit against the data."""

    def of(self, participants: range) -> Self:
        """Some participants' responses, for a search alone, without the rest of the table."""
        kept = (self.participant >= participants.start) & (self.participant < participants.stop)
        part = copy.copy(self)
        part.episode_rows = None
        part.observed, part.signs = self.observed[kept], self.signs[kept]
        part.columns = {name: values[kept] for name, values in self.columns.items()}
        part.participant = self.participant[kept] - participants.start
        part.episode = pd.factorize(self.episode[kept])[0]
        rows = part._narrow(kept)
        part.table, part.rows = self.table.take(rows), np.searchsorted(rows, self.rows[kept])
        return part

    @abc.abstractmethod
    def _narrow(self, kept: Chosen) -> Codes:
        """Keep the field's own arrays for these responses alone, and give the rows they need."""

    def report_missing(self, noun: str) -> None:
        """Say how many responses, which the field calls by this noun, were left out."""
        if self.missing:
            count = counted(self.missing, noun)
            log.warning(f"Missing, and left out: {count}. The other {len(self.rows):,} are used.")

    def baselines(self, names: tuple[str, ...]) -> tuple[str, ...]:
        """Those of the field's baselines that apply."""
        return names

    def undefined_judgements(self, model: Any) -> int:
        """The number of responses for which the model has no judgement, and takes 0."""
        return 0

    def check_residuals(self, fitted: PerResponse, response: Response) -> None:
        """Warn if the errors contradict the response model."""

    def check_folds(self, fold: Int[np.ndarray, " n"]) -> None:
        """Refuse folds that hold all that some parameter depends on."""

    def bearing_on(self, parameter: str) -> Chosen:
        """The responses that can depend on a parameter."""
        return np.ones(len(self.rows), bool)

    def people_without(self, parameters: Iterable[str]) -> dict[str, list[str]]:
        """For each parameter that some people have no response about, those people's names."""
        people = {}
        for parameter in parameters:
            has_none = np.bincount(self.participant, self.bearing_on(parameter)) == 0
            if has_none.any():
                people[parameter] = np.array(self.participant_names())[has_none].tolist()
        return people

    def covariates(self, names: Iterable[str]) -> pd.DataFrame:
        """These columns of each response's episode."""
        assert self.episode_rows is not None
        return self.episode_rows.covariates(names, self.identities)

    def participant_names(self) -> list[str]:
        """Each participant's label, in the order of their numbers."""
        if not self.table.has_labels("participant"):
            return ["1"]
        codes, words = self.table.labelled("participant", self.rows)
        return np.array(words)[codes[np.unique(self.participant, return_index=True)[1]]].tolist()

    def place(self, response: int) -> str:
        return self.table.place(self.rows[response])
