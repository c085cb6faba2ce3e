"""Counts rows of single trials into the tables that are judged."""

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from induce.causal.reading import several
from induce.causal.reading.sequences import Sequences, in_episodes
from induce.causal.reading.tables import Tables
from induce.io import slips
from induce.io.table import Codes, Flags, Numbers, Table
from induce.io.text import TEXT, is_blank, plain
from induce.messages import InputError, log

IS_PRESENT = {"1": 1, "0": 0, "yes": 1, "no": 0, "true": 1, "false": 0}
_MARK_RATINGS = (
    "For ratings along the way, add a column judged that names the cause on each rated row."
)
_HALF_A_TRIAL = (
    "leaves half a trial. Write 1 or 0. On a row that only asks for a rating, leave the causes and "
    "the effect all empty."
)


class CountedTrials:
    """A judgement follows each episode; or each row with a `judged` cause; or each trial."""

    def __init__(self, table: Table, by_trial: bool) -> None:
        named = several.cause_roles(table)
        self._table, self._names, self._roles = table, tuple(named), [*named.values()] or ["cause"]
        several.check_size(table, self._names)
        self._causes, self._effect, self._is_trial = _outcomes(table, self._roles)
        self._episode, identities = table.episodes()
        self._named_in_row = judged = _judged_in_rows(table, self._names)
        is_asked = judged is not None and not by_trial
        self._is_by_row = by_trial or is_asked

        if judged is not None and is_asked:
            self.rows = np.flatnonzero(judged >= 0)
            self._judged = judged[self.rows]
        else:
            firsts = np.unique(self._episode, return_index=True)[1]
            rows = np.flatnonzero(self._is_trial) if by_trial else firsts
            self.rows = rows.repeat(len(self._roles))
            self._judged = np.tile(np.arange(len(self._roles)), len(rows))
        if len(self.rows) == 0:
            raise InputError(f"{table.name} has no {'judged cause' if is_asked else 'trial'}.")
        self.identities = identities[self._episode[self.rows]]
        self._note_pooled_conditions()
        self._note_test_trials()
        slips.note_unsorted_trials(table, self._episode)
        self._note_episodes_without(self._is_trial, "trial")
        if is_asked:
            self._note_episodes_without(self.rows, "judged cause, and so no row")

    def values(self, role: str, values: Numbers) -> Numbers:
        """Each judgement's rating or prior. A prior holds for its cause until another is stated."""
        table, judged = self._table, np.full(len(values), 0 if len(self._roles) == 1 else -1)
        if self._named_in_row is not None and (self._names or role == "rating"):
            judged = self._named_in_row
        complaint = "is of no one cause. Name the cause in a column judged."
        table.refuse(~np.isnan(values) & (judged < 0), role, complaint)
        if not self._is_by_row:
            cure = _MARK_RATINGS if role == "rating" else ""
            by_episode = table.per_episode(role, values, self._episode, cure)
            if role == "rating":
                self._note_early_ratings(~np.isnan(values))
            return by_episode[self._episode[self.rows]]
        is_about = judged[:, None] == np.arange(len(self._roles))
        stated = pd.DataFrame(np.where(is_about, values[:, None], np.nan))
        if role == "prior":
            stated = stated.groupby(self._episode).ffill().groupby(self._episode).bfill()
        return stated.to_numpy()[self.rows, self._judged]

    def tables(self, directions: Codes, otherwise: str, priors: Numbers) -> Tables:
        priors = self.values("prior", priors)
        is_set = np.zeros_like(self._effect)
        if self._names:
            causes, order = self._several(otherwise), self._sequences(is_set)
            return Tables(causes.marginal(), causes.directions(), priors, None, causes, order)
        cell, intervened = 2 * (1 - self._causes[:, 0]) + 1 - self._effect, None
        if self._table.has("intervened"):
            is_set = self._table.choices("intervened", IS_PRESENT, 0)
            intervened = self._counts(cell + 4 * is_set, 8)[:, 4:]
        counts, order = self._counts(cell, 4), self._sequences(is_set)
        return Tables(counts, self._direction(directions), priors, intervened, None, order)

    def inputs(self) -> pd.DataFrame:
        """For each judgement, the columns that describe it."""
        table = self._table
        if self._is_by_row:
            is_kept = np.arange(table.cells.shape[1]) != table.position("judged")
            rows = table.cells.iloc[self.rows]
            return rows.loc[:, is_kept].reset_index(drop=True) if self._names else rows
        labels = [table.position(role) for role in ("participant", "task", "direction")]
        counted = [table.position(role) for role in (*self._roles, "effect", "intervened")]
        kept, varying = [], []
        for place, (name, column) in enumerate(table.cells.items()):
            filled = column.mask(is_blank(column))
            is_constant = filled.astype(TEXT).groupby(self._episode).nunique().max() <= 1
            if place in labels or (place not in counted and is_constant):
                kept.append(filled.groupby(self._episode).first())
            elif place not in counted:
                varying.append(repr(name))
        if varying:
            log.warning(
                f"These columns vary within an episode, and are left out: {', '.join(varying)}."
            )
        whole = pd.concat(kept, axis="columns") if kept else pd.DataFrame(index=range(1))
        return whole.take(self._episode[self.rows]).reset_index(drop=True)

    def _sequences(self, is_set: Codes) -> Sequences:
        is_trial = self._is_trial
        length = self._counts(np.zeros_like(self._effect), 1)[:, 0].astype(int)
        columns = self._causes[is_trial], self._effect[is_trial], is_set[is_trial]
        return in_episodes(columns, self._episode[is_trial], self._episode[self.rows], length)

    def _note_episodes_without(self, rows: Codes | Flags, lack: str) -> None:
        """Warn of episodes that have none of these rows."""
        if (bare := np.setdiff1d(self._episode, self._episode[rows])).size:
            first = self._table.place(int(np.argmax(self._episode == bare[0])))
            log.warning(f"{first} starts an episode with no {lack} ({len(bare):,} in all).")

    def _note_early_ratings(self, is_rated: Flags) -> None:
        """Warn of an episode whose rating stands among its trials, and not before or after them."""
        turn = pd.Series(self._is_trial).groupby(self._episode).cumsum()
        last_rated = turn.where(is_rated).groupby(self._episode).transform("max")
        last_trial = turn.groupby(self._episode).transform("max")
        is_early = is_rated & (last_rated > 1) & (last_rated < last_trial)
        if is_early.any():
            log.warning(
                f"{self._table.place(int(np.argmax(is_early)), 'rating')} is taken to follow all "
                f"of its episode's trials, though some come after it. {_MARK_RATINGS}"
            )

    def _note_test_trials(self) -> None:
        """In function learning a test row teaches nothing, so users may expect the same here."""
        if not self._table.has("phase"):
            return
        is_test = plain(self._table.column("phase")).isin(["test", "transfer"]).to_numpy()
        if (is_learned := is_test & self._is_trial).any():
            log.warning(
                f"{self._table.places(is_learned, 'phase')}: a test is learned from like any other "
                "trial. If people saw no outcome there, leave the causes and the effect empty."
            )

    def _note_pooled_conditions(self) -> None:
        effect = np.where(self._is_trial, self._effect, np.nan)
        slips.note_pooled_conditions(self._table, self._episode, 1.0 * self._causes, effect, None)

    def _several(self, otherwise: str) -> several.Several:
        """The outcomes under each pattern of causes that occurs, up to each judgement."""
        present, places = np.unique(self._causes[self._is_trial], axis=0, return_inverse=True)
        present = present if len(present) else np.zeros((1, len(self._names)))
        several.check_size(self._table, self._names, 2 * len(present) * len(self.rows))
        pattern = np.zeros(len(self._table), int)
        pattern[self._is_trial] = places
        counts = self._counts(2 * pattern + 1 - self._effect, 2 * len(present))
        own = several.own_directions(self._table, self._names)
        roles = [
            [*several.direction_roles(self._table, name), "direction"][0] for name in self._names
        ]
        directions = np.column_stack(list(map(self._direction, own.T, roles)))
        outcomes = counts.reshape(len(counts), -1, 2)
        preventive = several.prevents(directions, otherwise)
        return several.Several(self._names, present == 1, outcomes, preventive, self._judged)

    def _direction(self, codes: Codes, role: str = "direction") -> Codes:
        cure = f"For causes that differ, add direction_{self._names[0]}." if self._names else ""
        stated = np.where(codes < 0, np.nan, codes)
        first = self._table.per_episode(role, stated, self._episode, cure)
        return np.nan_to_num(first, nan=-1).astype(int)[self._episode[self.rows]]

    def _counts(self, cell: Codes, cells: int) -> Float[np.ndarray, "judgements cells"]:
        """Each cell's trials in the judgement's episode, as far as its row or else to the end."""
        size, turn = len(cell), np.arange(len(cell))
        keys = np.sort(((self._episode * cells + cell) * size + turn)[self._is_trial])
        starts = (self._episode[self.rows, None] * cells + np.arange(cells)) * size
        ends = starts + (self.rows[:, None] + 1 if self._is_by_row else size)
        return (np.searchsorted(keys, ends) - np.searchsorted(keys, starts)).astype(float)


def _judged_in_rows(table: Table, names: tuple[str, ...]) -> Codes | None:
    """The cause that each row asks about, or −1. It is None if no column says.

    One cause may go by any name. A column that is all filled then marks rows only on request.
    """
    if not table.has("judged"):
        return None
    if names:
        return several.judged_causes(table, names, -1)
    is_filled = ~np.asarray(is_blank(table.column("judged")))
    marks_rows = is_filled.any() and (not is_filled.all() or "judged" in table.renamed)
    return is_filled - 1 if marks_rows else None


def _outcomes(
    table: Table, roles: list[str]
) -> tuple[Int[np.ndarray, "rows causes"], Codes, Flags]:
    """The causes, the effect, and whether the row is a trial at all."""
    columns = {role: table.choices(role, IS_PRESENT, -1) for role in (*roles, "effect")}
    is_trial = np.max(list(columns.values()), axis=0) >= 0
    for role, own in columns.items():
        table.refuse((own < 0) & is_trial, role, _HALF_A_TRIAL)
    return np.column_stack([columns[role] for role in roles]), columns["effect"], is_trial
