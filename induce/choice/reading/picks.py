"""A table of picks, checked and gathered into rounds."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from induce.choice.batching import Rounds
from induce.choice.reading.options import (
    ROLES,
    note_fewer_on_offer,
    numbers_of,
    offered,
    read_stimuli,
)
from induce.choice.reading.scales import Points, Scales, scales_of
from induce.io import slips
from induce.io.covariates import EpisodeRows
from induce.io.runs import count_earlier
from induce.io.sources import Source
from induce.io.table import Codes, Flags, Numbers, Table
from induce.io.text import as_text
from induce.messages import InputError, log
from induce.verbs.request import Request

MOST_PICKS = 512
_TINY_SHARE, _MOST_WIDTHS_OUT = 0.05, 3
"""The y range is a unit and a prior mean, so rewards may well lie somewhat outside it."""
_IS_CHOICE = {"choice": 1, "given": 0}
_ROUND = r"(round|block|game|episode)\w*"


class PickTable(NamedTuple):
    """A table of picks, both row by row and as rounds."""

    table: Table
    x_roles: list[str]
    options: Points
    """In the table's units, in ascending order."""
    scales: Scales
    rounds: Rounds
    round: Codes
    turn: Codes
    y: Numbers
    is_choice: Flags
    """These four have an entry for each row."""

    @property
    def episode_rows(self) -> EpisodeRows:
        return EpisodeRows(self.table, np.arange(len(self.y)), self.rounds.identities[self.round])

    def trials(self) -> Codes:
        """For each row, the number of choices that its round has had by then."""
        return count_earlier(self.is_choice, self.round) + self.is_choice

    def reading(self) -> dict[str, Any]:
        """What a fit remembers."""
        return {
            "x_range": self.scales.x,
            "y_range": self.scales.y,
            "options": self.options.tolist(),
        }


def read_picks(request: Request) -> PickTable:
    """Read and check the request's table, with the options and the ranges that it gives."""
    table, x_roles, x = read_stimuli(request.source, request.columns)
    table.require("y")
    y, (episode, identities) = table.numbers("y"), table.episodes()
    complaint = "is no reward, and every pick needs one. Fill it in, or remove the row."
    table.refuse(~np.isfinite(y), "y", complaint)
    is_choice = _choices(table)
    slips.note_roles_in_other_case(table)
    slips.note_totals(table, [*x.T, y])
    _note_merged_or_unsorted(table, episode)

    options, origin = offered(request, table, x)
    pick = numbers_of(x, options)
    table.refuse(pick < 0, x_roles[0], f"starts a pick that is not among the options of {origin}.")
    turn = _turns(table, episode)
    scales = scales_of(table, options, y, request.x_range, request.y_range)
    slips.note_misfit(table, "y", y, scales.unit_y(y), "--y-range", _TINY_SHARE, _MOST_WIDTHS_OUT)
    note_fewer_on_offer(pick, episode, len(options))
    rounds = Rounds(
        scales.unit_x(options),
        _by_round(pick, episode, turn),
        _by_round(scales.unit_y(y), episode, turn),
        np.bincount(episode),
        identities,
    )
    return PickTable(table, x_roles, options, scales, rounds, episode, turn, y, is_choice)


def _turns(table: Table, episode: Codes) -> Codes:
    """Each pick's place in its round."""
    turn = pd.Series(episode).groupby(episode).cumcount().to_numpy()
    if turn.max() >= MOST_PICKS:
        raise InputError(
            f"{table.place(int(np.argmax(turn == MOST_PICKS)))}: a round has over {MOST_PICKS} "
            "picks, which is the limit. Tell the rounds apart with participant and task columns."
        )
    return turn


def _by_round(values: np.ndarray, episode: Codes, turn: Codes) -> np.ndarray:
    """The values with a row for each round, padded with zeros."""
    rows = np.zeros((episode.max() + 1, turn.max() + 1), values.dtype)
    rows[episode, turn] = values
    return rows


def rewards_by_trial(source: Source, columns: Mapping[str, str] | None) -> pd.DataFrame:
    """The `participant`, `trial` and reward `y` of each choice in a table of picks."""
    table = Table(source, ROLES, columns)
    table.require("y")
    is_choice, (episode, identities) = _choices(table), table.episodes()
    trial = count_earlier(is_choice, episode) + 1
    rows = {"participant": identities[episode, 0], "trial": trial, "y": table.numbers("y")}
    return pd.DataFrame(rows)[is_choice].dropna().reset_index(drop=True)


def _choices(table: Table) -> Flags:
    if not table.has("phase"):
        return np.ones(len(table), bool)
    if not (is_choice := table.choices("phase", _IS_CHOICE, 1) == 1).any():
        raise InputError(f"{table.name} has no pick with the phase 'choice'.")
    return is_choice


def _note_merged_or_unsorted(table: Table, episode: Codes) -> None:
    """Warn of an unused column that suggests rounds read as one, or picks out of order."""
    for column in table.unused_columns():
        name, values = str(column.name), as_text(column)
        if re.fullmatch(_ROUND, name, re.I) and values.groupby(episode).nunique().max() > 1:
            log.warning(
                f"The column {name!r} changes within what is read as one round. If learning starts "
                f"afresh there, add --column task={name}."
            )
        elif re.fullmatch(slips.TRIAL_NUMBER, name, re.I):
            steps = pd.to_numeric(values.astype(object), errors="coerce").groupby(episode).diff()
            if (falls := (steps < 0).to_numpy()).any():
                log.warning(
                    f"{table.place(int(np.argmax(falls)))}: {name!r} falls within a round. Picks "
                    "are read in the table's order, so sort them, or tell rounds apart by task."
                )
