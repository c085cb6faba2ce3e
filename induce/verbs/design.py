"""The verb `design`."""

import abc
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from induce.estimation.candidates import candidates_of, review_candidates
from induce.execution.devices import Context
from induce.field import Reading
from induce.simulation.information import Contest
from induce.verbs.request import Request


class Choice(NamedTuple):
    """The design that a field chose, and how much it tells."""

    design: pd.DataFrame
    gain: float
    """Its expected information gain in bits, on simulated studies that did not choose it."""
    random_gain: float
    """The mean gain of random choices."""


class Pool(Reading, abc.ABC):
    """The candidate questions, from which a field's own search chooses a design."""

    @abc.abstractmethod
    def choose(self, contest: Contest, context: Context) -> Choice:
        """The questions that best tell the contest's models apart."""

    @abc.abstractmethod
    def draw(self, path: Path, labels: list[str]) -> None:
        """Plot what each model expects of the design that was chosen."""


def design(request: Request) -> pd.DataFrame:
    """Choose the questions that best tell the candidates apart, from the field's pool of them."""
    assert request.field.pool is not None
    pool: Pool = request.field.pool(request)
    field, unused = pool.suited(request.field), pool.unused_parameters()
    candidates = candidates_of(field, request.models, request.response, request.settings, unused)
    contest = Contest(candidates, request.vary, request.participants, request.draws)
    review_candidates(pool, candidates)
    choice = pool.choose(contest, request.context)
    request.draw(pool.draw, [each.label for each in candidates])
    return contest.report(*choice)
