"""Joins files into one table. Whatever is set aside or read as something else gets a note."""

import collections
import os
from pathlib import Path

import numpy as np
import pandas as pd

from induce.messages import InputError, counted, log
from induce.reading.formats import IsRole, Sheet, read_sheet
from induce.reading.sources import Condition, Files
from induce.reading.text import MISSING, as_text, folded, is_blank, unescaped

_DECIMAL_COMMA = r"\s*[+-]?\d*,\d+([eE][+-]?\d+)?\s*"
_THOUSANDS = r"\s*[+-]?[1-9]\d{0,2}%s\d{3}\s*"
_TOTAL = r"(grand )?totals?:?|sum"


class Reader:
    """`labels` are the names of the columns that hold labels, starting with the participant's."""

    def __init__(self, is_role: IsRole, labels: tuple[str, ...]) -> None:
        self._is_role, self._labels = is_role, [name.casefold() for name in labels]
        self._participant = labels[0]
        self._aside: collections.Counter[str] = collections.Counter()
        self._notes: dict[str, list[Path]] = collections.defaultdict(list)

    def frame(self, cells: pd.DataFrame) -> pd.DataFrame:
        cells = self._without_blanks(cells)
        self._report()
        return cells

    def files(self, files: Files) -> pd.DataFrame:
        """Several files are indexed by file and row."""
        parts = {path: self._file(path, files.where) for path in files.paths}
        cells = parts[files.paths[0]] if len(parts) == 1 else self._joined(parts)
        self._report()
        return cells

    def _file(self, path: Path, where: tuple[Condition, ...]) -> pd.DataFrame:
        named = {each.column.casefold() for each in where}
        sheet = read_sheet(path, lambda name: self._is_role(name) or name.casefold() in named)
        cells = self._without_blanks(sheet.cells)
        if len(cells) > 1 and _is_total(cells):
            cells = self._keep(cells, np.arange(len(cells)) < len(cells) - 1, "of totals")
        for each in where:
            cells = self._keep(cells, _meets(cells, each, path), f"failing --where {each.text}")
        if cells.empty:
            self._report()
            cure = "Check --where." if where else "Add them below the column names."
            raise InputError(f"{path} has no rows of data. {cure}")
        cells = self._with_decimal_points(sheet._replace(cells=cells), path)
        for note in sheet.notes:
            self._notes[note].append(path)
        return cells if sheet.delimiter is None else unescaped(cells)

    def _keep(self, cells: pd.DataFrame, kept: np.ndarray, reason: str) -> pd.DataFrame:
        self._aside[reason] += int(np.sum(~kept))
        return cells if kept.all() else cells[kept]

    def _without_blanks(self, cells: pd.DataFrame) -> pd.DataFrame:
        """Rows with nothing in them, and columns with nothing in them and no name."""
        blank = np.ones(len(cells), bool)
        for _, column in cells.items():
            blank[blank] = is_blank(column[blank])
        kept = [name != "" or not is_blank(column).all() for name, column in cells.items()]
        return self._keep(cells.loc[:, kept], ~blank, "with nothing in them")

    def _with_decimal_points(self, sheet: Sheet, path: Path) -> pd.DataFrame:
        """A comma is decimal beside semicolons, or where some number shows that it is."""
        cells = sheet.cells
        texts = {
            place: column
            for place, (name, column) in enumerate(cells.items())
            if self._is_role(str(name)) and str(name).casefold() not in self._labels
            if isinstance(column.dtype, pd.StringDtype)
        }
        found = [it[it.str.contains(",", regex=False)] for it in texts.values()]
        commas = pd.concat([pd.Series(dtype="str"), *found])
        if (commas := commas[commas.str.fullmatch(_DECIMAL_COMMA)]).empty:
            return cells
        is_sure = sheet.delimiter == ";" or not commas.str.fullmatch(_THOUSANDS % ",").all()
        for place, text in texts.items():
            if (unclear := text.str.fullmatch(_THOUSANDS % (r"\." if is_sure else ","))).any():
                raise InputError(
                    f"{path}, row {unclear.idxmax()}, column {text.name!r}: "
                    f"{text[unclear].iloc[0]!r} may have a decimal mark or a thousands mark. Save "
                    "the numbers with decimal points, and with no marks between thousands."
                )
            has_comma = text.str.fullmatch(_DECIMAL_COMMA)
            cells.isetitem(place, text.mask(has_comma, text.str.replace(",", ".")).array)
        sheet.notes.append("Commas in numbers are read as decimal marks")
        return cells

    def _joined(self, parts: dict[Path, pd.DataFrame]) -> pd.DataFrame:
        spellings: dict[str, str] = {}
        for (path, cells), person in zip(parts.items(), _names(list(parts)), strict=True):
            names = [spellings.setdefault(str(it).casefold(), str(it)) for it in cells.columns]
            if len(set(names)) < len(names):
                raise InputError(f"{path} has two columns of one name. Rename one.")
            own = spellings.setdefault(self._labels[0], self._participant)
            parts[path] = cells = cells.set_axis(names, axis="columns")
            if own not in cells or is_blank(cells[own]).all():
                parts[path] = cells.assign(**{own: person})
                self._notes[f"The file's name is taken as the {own}"].append(path)
        for name in filter(self._is_role, spellings.values()):
            if lacking := [path for path, cells in parts.items() if name not in cells]:
                raise InputError(
                    f"{lacking[0]} has no column {name!r}, which other files have. Add it, or "
                    "leave the file out."
                )
        owners = pd.concat([folded(as_text(it[own])).drop_duplicates() for it in parts.values()])
        if owners.duplicated().any():
            log.warning(
                f"The participant {owners[owners.duplicated()].iloc[0]!r} is in several files, "
                "which are read as one history, in order. If they are different people, relabel."
            )
        return pd.concat({str(path): cells for path, cells in parts.items()})

    def _report(self) -> None:
        for note, paths in self._notes.items():
            others = f" and {counted(len(paths) - 1, 'other file')}" if len(paths) > 1 else ""
            log.warning(f"{note} ({paths[0]}{others}).")
        if reasons := [f"{counted(n, 'row')} {why}" for why, n in self._aside.items() if n]:
            log.warning(f"Set aside: {'; '.join(reasons)}.")


def _is_total(cells: pd.DataFrame) -> bool:
    """Whether the last row alone is labelled so."""
    places = map(int, np.flatnonzero(folded(as_text(cells.iloc[-1])).str.fullmatch(_TOTAL)))
    return any(folded(as_text(cells.iloc[:, at])).str.fullmatch(_TOTAL).sum() == 1 for at in places)


def _meets(cells: pd.DataFrame, condition: Condition, path: Path) -> np.ndarray:
    names = [str(name).casefold() for name in cells.columns]
    if condition.column.casefold() not in names:
        raise InputError(
            f"{path} has no column {condition.column!r} for --where. Its columns are: "
            f"{', '.join(map(repr, cells.columns[:30]))}."
        )
    column = cells.iloc[:, names.index(condition.column.casefold())]
    text, wanted = (
        folded(as_text(each)).str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)
        for each in (column, pd.Series(condition.values))
    )
    is_met = text.isin(wanted) | (text.isin(MISSING) & ("" in set(wanted)))
    return is_met.to_numpy() != condition.is_negated


def _names(paths: list[Path]) -> list[str]:
    """Each file's name without its ending or, where those clash, its path among the others."""
    stems = [Path(path.name.removesuffix(".gz")).stem for path in paths]
    if len({stem.casefold() for stem in stems}) == len(stems):
        return stems
    root = os.path.commonpath([path.resolve() for path in paths])
    return [path.resolve().relative_to(root).as_posix() for path in paths]
