"""Joins files into one table. Whatever is set aside or read as something else gets a note."""

import collections
import hashlib
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from induce.io.conditions import Condition
from induce.io.parsing.decimals import COMMAS_READ, with_decimal_points
from induce.io.parsing.formats import IsRole, read_sheet
from induce.io.reshaping import (
    extra_header_rows,
    joined,
    lengthened,
    rows_matched,
    some_of,
    wide_pattern,
)
from induce.io.sources import Files
from induce.io.text import MISSING, TEXT, as_text, folded, is_blank, plain, unescaped
from induce.messages import InputError, counted, log

PEOPLE = r"(subj|participant|person|worker).*|sub|id|pid|sid|ppt"
"""What a column that tells people apart is often called."""
# pandas 2 anchors a pattern without putting brackets around its alternatives.
_TOTAL = r"((grand )?totals?:?|sum)"
_STATISTIC = r"(mean|average|median|sd|stdev|min|max|count):?"
_FRACTION = r"-?\d+,\d*[1-9]\d*"
"""A number that is not whole, with a decimal comma."""
_MOST_NAMED = 12
_MOST_SUMMARIES = 8


class Reader:
    """Turns files or a DataFrame into cells, and gathers the notes about them.

    `labels` are the names of the columns that hold labels, from participant to judged. `answer` is
    the name of the column that takes the cells of a wide file.
    """

    def __init__(self, is_role: IsRole, labels: tuple[str, ...], answer: str) -> None:
        self._answer, self._design = answer, pd.DataFrame()
        self._is_role, self._labels = is_role, [name.casefold() for name in labels]
        self._participant, self._judged = self._labels[0], self._labels[-1]
        self._aside: collections.Counter[str] = collections.Counter()
        self._emptied: collections.Counter[str] = collections.Counter()
        self._notes: dict[str, list[Path]] = collections.defaultdict(list)
        self._matched: set[tuple[Condition, str]] = set()
        self._used_of_design: set[int] = set()
        self.has_decimal_commas = False
        """Whether some file is of a kind in which a comma marks decimals."""

    def frame(self, cells: pd.DataFrame) -> pd.DataFrame:
        """A DataFrame's cells, without its empty rows."""
        cells = self._without_blanks(cells)
        self._report()
        return cells

    def files(self, files: Files) -> pd.DataFrame:
        """The cells of all the files as one table. Several files are indexed by file and row."""
        is_many = len(files.paths) > 1
        people = _names(files.paths) if is_many else [None]
        try:
            if files.join is not None:
                alone = Files(files.join, missing=files.missing, encoding=files.encoding)
                self._design = self._file(files.join, None, alone)
            parts = {
                path: self._file(path, person, files)
                for path, person in zip(files.paths, people, strict=True)
            }
        finally:
            self._report()  # A guess about a file may be what explains an error.
        parts = {path: cells for path, cells in parts.items() if len(cells)}
        self._report_options(files)
        if not parts:
            cure = "Check --where." if files.where else "Add them below the column names."
            raise InputError(f"{files} has no rows of data. {cure}")
        if not is_many:
            return parts[files.paths[0]]
        _note_copies(parts)
        return self._joined(parts)

    def _file(self, path: Path, person: str | None, files: Files) -> pd.DataFrame:
        """One file's cells. `person` is whose they are, if the file is one of several."""
        pattern = None if files.wide is None else wide_pattern(files.wide)
        named = {str(it).casefold() for it in (*(it.column for it in files.where), *self._design)}
        named |= {"responseid", "startdate"}  # Qualtrics writes these above its columns.

        def is_heading(name: str) -> bool:
            is_wide = pattern is not None and bool(pattern.fullmatch(name))
            return is_wide or self._is_role(name) or name.casefold() in named

        sheet = read_sheet(path, is_heading, files.encoding)
        for note in sheet.notes:
            self._notes[note].append(path)
        cells, sheet = self._without_blanks(sheet.cells), sheet._replace(notes=[])
        cells = cells if sheet.delimiter is None else unescaped(cells)
        is_data = np.arange(len(cells)) >= extra_header_rows(cells, pattern)
        cells = self._without_totals(self._keep(cells, is_data, "of further headings"), path)
        if pattern is not None:
            cells = self._lengthened(cells, pattern, person, path)
        if person is not None:
            cells = self._with_participant(cells, person, path)
        cells = self._without_codes(cells, files.missing) if files.missing else cells

        # Rows that are set aside need no match in the design.
        added = {str(it).casefold() for it in self._design} - {str(it).casefold() for it in cells}
        later = [each for each in files.where if each.column.casefold() in added]
        unfiltered, earlier = cells, [each for each in files.where if each not in later]
        cells = self._meeting(earlier, cells, path)
        cells = with_decimal_points(sheet._replace(cells=cells), self._is_numeric, path)
        self.has_decimal_commas |= sheet.delimiter == ";" or COMMAS_READ in sheet.notes
        if files.join is not None:
            # Rows that were set aside count too. The others may now be spelled with points.
            for each in (unfiltered, cells):
                self._used_of_design.update(rows_matched(each, self._design))
            cells = self._meeting(later, joined(cells, self._design, path, files.join), path)
        if person and cells.empty:
            sheet.notes.append("No row is left to read")
        for note in sheet.notes:
            self._notes[note].append(path)
        return cells

    def _lengthened(
        self, cells: pd.DataFrame, pattern: re.Pattern[str], person: str | None, path: Path
    ) -> pd.DataFrame:
        """A wide file made long. Each row is one person's, unless something says otherwise."""
        long, note = lengthened(cells, pattern, self._answer, path)
        self._notes[note].append(path)
        names = {str(name).casefold() for name in long.columns}
        if self._participant in names or "participant" in names or (person and len(cells) == 1):
            return long
        remedy = pooling_remedy(cells) or "To name them, add --column participant=NAME"
        self._notes[f"Each row is taken as one participant, counted from 1. {remedy}"].append(path)
        numbers = cells.index.get_indexer(long.index) + 1
        return long.assign(participant=[f"{person}:{it}" if person else str(it) for it in numbers])

    def _meeting(
        self, conditions: list[Condition], cells: pd.DataFrame, path: Path
    ) -> pd.DataFrame:
        """The rows that meet all the conditions."""
        kept = np.ones(len(cells), bool)
        for each in conditions:
            fails = kept & ~self._meets(each, cells, path)
            self._aside[f"failing --where {each.text}"] += int(fails.sum())
            kept &= ~fails
        return cells[kept]

    def _meets(self, condition: Condition, cells: pd.DataFrame, path: Path) -> np.ndarray:
        """Whether each row meets one condition."""
        text = condition.column_of(cells, path)
        matches = condition.matches(text)
        found = np.flatnonzero(matches.any(axis=1))
        self._matched |= {(condition, condition.values[place]) for place in found}
        both = ",".join(condition.values)
        if re.fullmatch(_FRACTION, both) and text.isin(plain(pd.Series([both]))).any():
            note = f"--where takes {both} for two values. For one number, write a decimal point"
            self._notes[note].append(path)
        # A word such as "none" may be the label of a control condition.
        if "" in condition.values and not self._is_numeric(condition.column):
            for word in text[text.isin(MISSING) & (text != "")].unique():
                self._notes[f"--where {condition.text} takes {word!r} for an empty cell"].append(
                    path
                )
        return matches.any(axis=0) != condition.is_negated

    def _without_codes(self, cells: pd.DataFrame, codes: tuple[str, ...]) -> pd.DataFrame:
        """The cells, with the codes for no value emptied in the columns that have a role."""
        cells, names = cells.copy(), [str(name).casefold() for name in cells.columns]
        # Most rows judge no cause, so that column holds codes too; but none is a cause's name.
        no_causes = [
            code for code in codes if not any(it.endswith(code.casefold()) for it in names)
        ]
        for place, (name, column) in enumerate(list(cells.items())):
            if names[place] == self._judged or self._is_numeric(str(name)):
                is_code = _is_among(column, no_causes if names[place] in self._labels else codes)
                self._emptied[str(name)] += int(is_code.sum())
                cells.isetitem(place, column.mask(is_code).array)
        return cells

    def _is_numeric(self, name: str) -> bool:
        return self._is_role(name) and name.casefold() not in self._labels

    def _keep(self, cells: pd.DataFrame, kept: np.ndarray, reason: str) -> pd.DataFrame:
        self._aside[reason] += int(np.sum(~kept))
        return cells if kept.all() else cells[kept]

    def _without_blanks(self, cells: pd.DataFrame) -> pd.DataFrame:
        """The cells without empty rows, and without empty columns that have no name."""
        blank = np.ones(len(cells), bool)
        for _, column in cells.items():
            blank[blank] = is_blank(column[blank])
        kept = [name != "" or not is_blank(column).all() for name, column in cells.items()]
        return self._keep(cells.loc[:, kept], ~blank, "with nothing in them")

    def _without_totals(self, cells: pd.DataFrame, path: Path) -> pd.DataFrame:
        """The cells without a closing total and the statistics below it.

        A row above the total may name a task or a person, so it is kept.
        """
        labels = _summary_labels(cells)
        is_aside = labels.str.fullmatch(_TOTAL).cummax().to_numpy(bool)
        if not is_aside.all():
            note = f"The row labelled {labels.iloc[0]!r} is read as data. If it is not, use --where"
            self._notes[note].append(path)
        return self._keep(cells, np.arange(len(cells)) < len(cells) - is_aside.sum(), "of totals")

    def _with_participant(self, cells: pd.DataFrame, person: str, path: Path) -> pd.DataFrame:
        """One file of many, with its name as the participant if it has no column for that."""
        cells = cells.set_axis([name or f"column_{i + 1}" for i, name in enumerate(cells)], axis=1)
        names = {str(name).casefold(): str(name) for name in cells.columns}
        if len(names) < cells.shape[1]:
            raise InputError(f"{path} has two columns of one name. Rename one.")
        own = names.get(self._participant, names.get("participant", "participant"))
        if own in cells and not is_blank(cells[own]).all():
            return cells
        self._notes[f"The file's name is taken as the {own}"].append(path)
        if remedy := pooling_remedy(cells):
            self._notes[f"All of a file's rows are taken as one person's. {remedy}"].append(path)
        return cells.assign(**{own: person})

    def _joined(self, parts: dict[Path, pd.DataFrame]) -> pd.DataFrame:
        """The files' rows one after another, once their columns are known to agree."""
        spellings: dict[str, str] = {}
        for path, cells in parts.items():
            names = [spellings.setdefault(str(it).casefold(), str(it)) for it in cells.columns]
            parts[path] = cells.set_axis(names, axis="columns")
        own = spellings.get(self._participant) or spellings["participant"]
        for name in [own, *filter(self._is_role, spellings.values())]:
            if lacking := [path for path, cells in parts.items() if name not in cells]:
                raise InputError(
                    f"{lacking[0]} has no column {name!r}, which other files have. Add it, or "
                    "leave the file out."
                )
        people = {path: folded(as_text(it[own])).drop_duplicates() for path, it in parts.items()}
        owners = pd.concat(people.values())
        if owners.duplicated().any():
            person = owners[owners.duplicated()].iloc[0]
            files = [path.name for path, its in people.items() if (its == person).any()]
            log.warning(
                f"The participant {person!r} is in several files, which are read as one history, "
                f"in this order: {', '.join(files[:_MOST_NAMED])}. If they are different people, "
                "relabel."
            )
        # Signed and unsigned numbers would be joined as floats, which merges long identifiers.
        if {it[own].dtype.kind for it in parts.values()} >= {"i", "u"}:
            parts = {path: it.astype({own: TEXT}) for path, it in parts.items()}
        return pd.concat({str(path): cells for path, cells in parts.items()})

    def _report_options(self, files: Files) -> None:
        """Say what `missing` did, and which parts of `where` and `join` met no row."""
        if files.missing:
            found = [f"{counted(n, 'cell')} of {name!r}" for name, n in self._emptied.items() if n]
            log.warning(f"Read as empty by --missing: {'; '.join(found) or 'no cell'}.")
        for each in files.where:
            if unseen := [it for it in each.values if it and (each, it) not in self._matched]:
                is_emptied = unseen[0] in files.missing
                why = " --missing empties it first, so name no value." if is_emptied else ""
                log.warning(f"No row has {unseen[0]!r}, which --where {each.text} names.{why}")
        if unused := [str(row) for row in self._design.index if row not in self._used_of_design]:
            log.warning(
                f"No data match {counted(len(unused), 'row')} of {files.join} ({some_of(unused)}). "
                "If people were asked about those, check the names of their columns."
            )

    def _report(self) -> None:
        for note, paths in self._notes.items():
            others = f" and {counted(len(paths) - 1, 'other file')}" if len(paths) > 1 else ""
            log.warning(f"{note} ({paths[0]}{others}).")
        if reasons := [f"{counted(n, 'row')} {why}" for why, n in self._aside.items() if n]:
            log.warning(f"Set aside: {'; '.join(reasons)}.")


def _note_copies(paths: Iterable[Path]) -> None:
    """Warn of a file that was saved twice, as a browser's second download is."""
    first_with: dict[bytes, Path] = {}
    for path in filter(Path.is_file, paths):
        first = first_with.setdefault(hashlib.sha256(path.read_bytes()).digest(), path)
        if first != path:
            log.warning(f"{path} is an exact copy of {first}, and both are read.")
            return


def _is_among(column: pd.Series, codes: Collection[str]) -> np.ndarray:
    """Whether each cell is a code, by spelling or by value, so that -9.99e+02 is the code -999."""
    places, distinct = pd.factorize(column, use_na_sentinel=False)
    words, wanted = (plain(pd.Series(each)).to_numpy(object) for each in (distinct, codes))
    numbers, values = (pd.to_numeric(each, errors="coerce") for each in (words, wanted))
    return (pd.Index(words).isin(wanted) | np.isin(numbers, values))[places]


def pooling_remedy(cells: pd.DataFrame, taken: Collection[str] = ()) -> str | None:
    """Advice, if some column that is not `taken` seems to tell people apart."""
    for name, column in cells.items():
        if name not in taken and re.fullmatch(PEOPLE, str(name), re.I) and column.nunique() > 1:
            return f"If {name!r} tells people apart, add --column participant={name}"
    return None


def _summary_labels(cells: pd.DataFrame) -> pd.Series:
    """The labels of the last rows, for as long as each names a summary that no other row does."""
    if len(cells) < 2:
        return pd.Series(dtype=TEXT)
    column = cells.iloc[:, int(np.argmin(is_blank(cells.iloc[-1])))]
    labels = folded(as_text(column.iloc[1:].tail(_MOST_SUMMARIES)))
    is_summary = labels.str.fullmatch(f"({_TOTAL}|{_STATISTIC})").to_numpy(bool)
    if is_summary[-1]:
        is_alone = ~folded(as_text(column)).duplicated(keep=False).to_numpy()
        is_summary = is_summary & is_alone[-len(labels) :]
    return labels[np.logical_and.accumulate(is_summary[::-1])[::-1]]


def _names(paths: tuple[Path, ...]) -> list[str | None]:
    """Each file's name without its ending or, where those clash, its path among the others."""
    stems = [Path(path.name.removesuffix(".gz")).stem for path in paths]
    if len({stem.casefold() for stem in stems}) == len(stems):
        return [*stems]
    root = os.path.commonpath([path.resolve() for path in paths])
    return [path.resolve().relative_to(root).as_posix() for path in paths]
