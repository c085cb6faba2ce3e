"""A table whose column `sequence` gives the trials that each of its rows is about."""

import contextlib
import itertools
from typing import NamedTuple

import numpy as np
import pandas as pd

from induce.causal.reading import several
from induce.causal.reading.sequences import Script, Sequences
from induce.causal.reading.tables import Tables
from induce.execution.episodes import combinations, distinct, ranges, starts_of
from induce.io.table import Codes, Flags, Numbers, Table
from induce.io.text import as_text, plain
from induce.messages import InputError, log

_NOTATION = "Write trials as in AB+ 3A- ? B+, with a capital or a (name) for each cause."


class Scripted(NamedTuple):
    """One entry for each judgement."""

    tables: Tables
    rows: Codes
    stages: np.ndarray | None
    """The name or the number of its `?`, if one row stands for several."""


class Scripts:
    """The parsed `sequence` of each of a table's rows. `is_set` marks those of interventions."""

    def __init__(self, table: Table, is_set: Flags) -> None:
        self._table, self._scripts, self._is_set = table, list[Script](), is_set
        texts = as_text(table.column("sequence"))
        self._first_rows, self._script = distinct(combinations(texts, is_set))
        for number, text in enumerate(texts.iloc[self._first_rows]):
            try:
                self._scripts.append(Script.parse(text))
            except ValueError as error:
                table.refuse(self._script == number, "sequence", f"{error}. {_NOTATION}")
        self._trials = [trial for each in self._scripts for trial in each.trials]
        self._names = tuple(sorted({name for causes, _ in set(self._trials) for name in causes}))
        for first, second in itertools.pairwise(sorted(self._names, key=str.casefold)):
            if first.casefold() == second.casefold():
                raise InputError(
                    f"{table.name} has the causes {first} and {second}. Spell them alike."
                )
        self._ratings = np.array([len(each.ratings) for each in self._scripts])[self._script]

    def judgements(self, directions: Codes, otherwise: str, priors: Numbers) -> Scripted:
        """A design's row stands for each of its ratings, and for each cause unless it names one."""
        table, names, rows, stages = self._table, self._names, np.arange(len(self._table)), None
        if not names:
            raise InputError(f"No sequence in {table.name} has a cause. {_NOTATION}")
        several.check_size(table, names)
        self._note_phases_apart()
        if table.has("rating") or (table.has("stage") and self._is_named()):
            mark = self._marks_of_rows()
        else:
            rows, mark = rows.repeat(self._ratings), ranges(np.zeros_like(rows), self._ratings)
            stages = np.array([*map(self._stage, rows.tolist(), mark.tolist())])
        if len(names) > 1 and not table.has("judged") and not table.has("rating"):
            judged = np.tile(np.arange(len(names)), len(rows))
            rows, mark = rows.repeat(len(names)), mark.repeat(len(names))
            stages = None if stages is None else stages.repeat(len(names))
        elif len(names) > 1 or table.has("judged"):
            judged = several.judged_causes(table, names, None if len(names) > 1 else 0)[rows]
        else:
            judged = np.zeros_like(rows)
        sequences = self._sequences(names, rows, mark)
        stages = stages if self._ratings.max() > 1 else None
        if len(names) == 1:
            counts = _counts(sequences, judged)
            intervened = counts * self._is_set[rows, None] if table.has("intervened") else None
            tables = Tables(counts, directions[rows], priors[rows], intervened, None, sequences)
            return Scripted(tables, rows, stages)
        own = several.own_directions(table, names, self._script)
        preventive = several.prevents(own, otherwise)[rows]
        causes = several.Several(names, *self._patterns(sequences), preventive, judged)
        tables = Tables(
            causes.marginal(), causes.directions(), priors[rows], None, causes, sequences
        )
        return Scripted(tables, rows, stages)

    def beside(self, tables: Tables) -> Sequences | None:
        """The order of the trials that some tables count, if these are those trials."""
        rows, causes = np.arange(len(tables.counts)), tables.several
        names = (self._names or ("C",))[:1] if causes is None else causes.names
        if self._ratings.max() > 1 or not {*self._names} <= {*names}:
            return None
        sequences = self._sequences(names, rows, np.zeros_like(rows))
        counts = _counts(sequences, np.zeros_like(rows) if causes is None else causes.judged)
        if (differs := np.any(counts != tables.counts, axis=1)).any():
            log.warning(
                f"{self._table.places(differs, 'sequence')}: the sequence disagrees with the "
                "counts, so only the counts are used."
            )
        if tables.intervened is not None:
            # The notation cannot say which trials of a mixed table were interventions.
            differs |= np.any(tables.intervened != counts * self._is_set[:, None], axis=1)
        return None if differs.any() else sequences

    def _note_phases_apart(self) -> None:
        """Warn of a task whose phases each have a row, since nothing carries over between rows."""
        table = self._table
        if not table.has("phase"):
            return
        rows = pd.DataFrame({"script": self._script, "phase": combinations(table.column("phase"))})
        first = rows.groupby(table.episodes()[0]).transform("first")
        pairs = pd.DataFrame({"earlier": first["script"], "later": rows["script"]})
        for row, earlier, later in (
            pairs[rows["phase"] != first["phase"]].drop_duplicates().itertuples()
        ):
            # One phase's sequence may well repeat the other's trials, and go further.
            shorter, longer = sorted(
                [self._scripts[earlier].trials, self._scripts[later].trials], key=len
            )
            if longer[: len(shorter)] != shorter:
                log.warning(
                    f"{table.place(row, 'sequence')}: each row's sequence is learned from scratch. "
                    "If this one leaves out the trials of an earlier phase, write those first."
                )
                return

    def _is_named(self) -> bool:
        return all(name for each in self._scripts for _, name in each.ratings)

    def _stage(self, row: int, mark: int) -> str:
        return self._scripts[self._script[row]].ratings[mark][1] or str(mark + 1)

    def _marks_of_rows(self) -> Codes:
        """Which `?` each row answers: the one that its stage names, or else the next."""
        table, script = self._table, self._script
        if table.has("stage"):
            mark = self._marks_named(table.column("stage"))
            if self._is_named() or not np.isnan(mark).any():
                self._refuse_repeated_names()
                table.refuse(np.isnan(mark), "stage", "names no ? of its sequence.")
                return mark.astype(int)
        asked = combinations(table.episodes()[0], table.labels("judged"), script)
        mark = pd.Series(asked).groupby(asked).cumcount().to_numpy() * (self._ratings > 1)
        table.refuse(
            (self._ratings > 1) & (np.bincount(asked)[asked] != self._ratings),
            "sequence",
            "needs a row for each ?, for each participant, task and judged cause. Or name every "
            "one, as in ?PRE and ?POST, to match a column stage.",
        )
        if not table.has("stage") and self._is_named():
            self._refuse_other_order(mark, asked)
        if table.has("stage") and (self._ratings == 1).all() and len(asked) > asked.max() + 1:
            log.warning(
                "Each sequence has one rating, so every stage is predicted from the same trials. "
                "If they came at different times, mark each in the sequence, as in ?PRE AB+ ?POST."
            )
        if table.has("stage") and (is_several := self._ratings > 1).any():
            stages = as_text(table.column("stage"))[asked == asked[np.argmax(is_several)]]
            log.warning(
                f"Each ? takes the next row, so the stages come as {', '.join(stages[:10])}. If "
                f"that is not their order, name each in the sequence, as in ?PRE AB+ ?POST."
            )
        return mark

    def _marks_named(self, column: pd.Series) -> Numbers:
        """The `?` of each row's sequence that has the name or number in this column, or NaN."""
        known = {
            (number, name.lower() or str(mark + 1)): mark
            for number, each in enumerate(self._scripts)
            for mark, (_, name) in enumerate(each.ratings)
        }
        wanted = pd.MultiIndex.from_arrays([self._script, plain(column)])
        return pd.Series(known).reindex(wanted).to_numpy()

    def _refuse_repeated_names(self) -> None:
        names = ([name.lower() for _, name in each.ratings if name] for each in self._scripts)
        has_repeats = np.array([len(set(each)) < len(each) for each in names])
        complaint = "gives two ratings one name, so stage cannot tell them apart. Rename one."
        self._table.refuse(has_repeats[self._script], "sequence", complaint)

    def _refuse_other_order(self, mark: Codes, asked: Codes) -> None:
        """Refuse to take rows in turn, if some column names their `?`s in another order."""
        first_names = [name.lower() for _, name in self._scripts[self._script[0]].ratings]
        for column in self._table.unused_columns():
            if str(column.iloc[0]).strip().lower() not in first_names:
                continue
            named = self._marks_named(column)
            rows = pd.DataFrame({"named": named, "is_moved": named != mark}).groupby(asked)
            names_each_once = rows["named"].nunique() == rows.size()
            if (names_each_once & rows["is_moved"].any()).any():
                raise InputError(
                    f"The column {column.name!r} names the ?s of the sequences, and the rows are "
                    "not in their order. Rename it to stage."
                )

    def _sequences(self, names: tuple[str, ...], rows: Codes, mark: Codes) -> Sequences:
        """The trials before one `mark`, or rating, in the script of each of these rows."""
        causes = np.array([[name in it for name in names] for it, _ in self._trials], bool)
        effect = np.array([it for _, it in self._trials], bool)
        sizes = np.array([(len(each.trials), len(each.ratings)) for each in self._scripts]).T
        first, first_mark = (starts_of(each)[self._script[rows]] for each in sizes)
        lengths = np.array([length for each in self._scripts for length, _ in each.ratings])
        intervened = self._is_set[self._first_rows].repeat(sizes[0])
        shown = causes.reshape(len(effect), len(names)), effect, intervened
        sequences = Sequences(*shown, first, lengths[first_mark + mark])
        return sequences._replace(text=sequences.written(names))

    def _patterns(self, sequences: Sequences) -> tuple[np.ndarray, np.ndarray]:
        present, pattern = np.unique(sequences.causes, axis=0, return_inverse=True)
        size = 2 * len(present) * max(len(pattern), len(sequences.first))
        several.check_size(self._table, self._names, size)
        cells = (2 * pattern + ~sequences.effect)[:, None] == np.arange(2 * len(present))
        return present, sequences.totals(1.0 * cells).reshape(-1, len(present), 2)


def with_order(table: Table, tables: Tables) -> Tables:
    """Beside counts, a column `sequence` may also be a mere label."""
    intervened = np.zeros_like(tables.counts) if tables.intervened is None else tables.intervened
    with contextlib.suppress(InputError):
        return tables._replace(
            sequences=Scripts(table, np.any(intervened > 0, axis=1)).beside(tables)
        )
    return tables


def _counts(sequences: Sequences, judged: Codes) -> np.ndarray:
    cell = 2 * ~sequences.causes + ~sequences.effect[:, None]
    return sequences.totals(1.0 * (cell[..., None] == np.arange(4)))[np.arange(len(judged)), judged]
