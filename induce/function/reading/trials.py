"""A function-learning table, checked and turned into numbers."""

import itertools
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from induce.io import slips
from induce.io.covariates import EpisodeRows
from induce.io.runs import count_earlier
from induce.io.sources import Source
from induce.io.table import Codes, Flags, Numbers, Table
from induce.messages import log

OWN_ENDS = r"x\d+_min|x\d+_max"
"""The columns that give one dimension a range of its own."""
_ROLES = r"x|x\d+|y|participant|task|block|phase|response|x_min|x_max|y_min|y_max|" + OWN_ENDS
_IS_TRAINING = {"train": 1, "training": 1, "test": 0, "transfer": 0}


class TrialTable(NamedTuple):
    """One entry per row of the table, in the user's units."""

    table: Table
    x_roles: list[str]
    x: Float[np.ndarray, "rows d"]
    y: Numbers
    response: Numbers
    is_training: Flags
    episode: Codes
    identities: Int[np.ndarray, "episodes 2"]

    @property
    def faults(self) -> dict[str, Flags]:
        """The cells, by role, that need a finite number and have none."""
        faults = dict(zip(self.x_roles, ~np.isfinite(self.x.T), strict=True))
        return {**faults, "y": self.is_training & ~np.isfinite(self.y)}

    @property
    def episode_rows(self) -> EpisodeRows:
        return EpisodeRows(self.table, np.arange(len(self.table)), self.identities[self.episode])

    @property
    def own_ends(self) -> list[str]:
        """The table's columns that give one of its dimensions a range of its own."""
        dimensions = [] if self.x_roles == ["x"] else self.x_roles
        names = (f"{role}_{end}" for role in dimensions for end in ("min", "max"))
        return [*filter(self.table.has, names)]

    def refuse_faults(self) -> None:
        for role, faulty in self.faults.items():
            self.table.refuse(
                faulty, role, "is not a finite number. Fill it in, or remove the row."
            )

    def take(self, rows: Codes) -> "TrialTable":
        """Some rows, with their episodes numbered afresh in the same order."""
        present, episode = np.unique(self.episode[rows], return_inverse=True)
        x, y, response = self.x[rows], self.y[rows], self.response[rows]
        known = self.is_training[rows], episode, self.identities[present]
        return TrialTable(self.table.take(rows), self.x_roles, x, y, response, *known)

    def count_earlier(self, flags: Flags, sees_later: Flags | None = None) -> Codes:
        """For each row, how many earlier rows of its episode are flagged, or later ones too."""
        return count_earlier(flags, self.episode, sees_later)

    def count_all(self, flags: Flags) -> Codes:
        """For each row, how many rows of its episode are flagged."""
        return self.count_earlier(flags, np.ones_like(flags))


def read_trials(source: Source, columns: Mapping[str, str] | None) -> TrialTable:
    """Read a table, and give notes on what looks mistaken. `columns` names the roles' columns."""
    table = Table(source, _ROLES, columns)
    x_roles = stimulus_roles(table)
    _warn_of_unused_stimuli(table, x_roles)
    table.require(x_roles[0])
    table.require("y")
    x, y = np.column_stack([table.numbers(role) for role in x_roles]), table.numbers("y")
    is_training = table.choices("phase", _IS_TRAINING) == 1 if table.has("phase") else ~np.isnan(y)
    response = table.numbers("response")
    episode, identities = table.episodes()
    slips.note_roles_in_other_case(table)
    slips.note_unsorted_trials(table, episode)
    slips.note_totals(table, [*x.T, y])
    slips.note_pooled_conditions(table, episode, x, np.where(is_training, y, np.nan), ~is_training)
    return TrialTable(table, x_roles, x, y, response, is_training, episode, identities)


def stimulus_roles(table: Table) -> list[str]:
    """`x`; or `x1`, `x2` and so on, if there is no `x` or a column was named for `x1`."""
    numbered = list(itertools.takewhile(table.has, (f"x{i}" for i in itertools.count(1))))
    return ["x"] if (table.has("x") and "x1" not in table.renamed) or not numbered else numbered


def _warn_of_unused_stimuli(table: Table, x_roles: list[str]) -> None:
    used = [table.position(role) for role in (*x_roles, "y", "response")]
    unused = [
        repr(name)
        for place, name in enumerate(table.cells.columns)
        if place not in used and re.fullmatch(r"x\d+", str(name), re.IGNORECASE)
    ]
    unused += [repr(it) for it in table.roles(OWN_ENDS) if it[:-4].lower() not in x_roles]
    if unused:
        log.warning(
            f"Not part of the stimulus: {', '.join(unused)}. Several dimensions are named x1, x2, "
            "… with no gap, and with no column x."
        )
