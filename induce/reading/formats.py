"""One file's cells, under their column names and indexed by row as a spreadsheet counts."""

import csv
import gzip
import io
import itertools
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import chardet
import clevercsv
import numpy as np
import pandas as pd

from induce.messages import InputError, counted

IsRole = Callable[[str], bool]
_CERTAIN = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_ENCODINGS = (*_CERTAIN, "cp1251", "cp1252")
_UNREADABLE = (
    ValueError,
    KeyError,
    EOFError,
    SyntaxError,
    csv.Error,
    clevercsv.Error,
    zlib.error,
    zipfile.BadZipFile,
)
_VALUE = r"[-+]?[\d.,]*\d|yes|no|true|false"
_TOP_ROWS, _SAMPLE = 50, 2**16
_ADVICE = "Save it as CSV, .xlsx or Parquet, with a name above every column."


class Sheet(NamedTuple):
    cells: pd.DataFrame
    notes: list[str]
    delimiter: str | None = None


def read_sheet(path: Path, is_role: IsRole) -> Sheet:
    """Cells stay text, except in Parquet."""
    try:
        if path.suffix.lower() == ".parquet":
            cells = pd.read_parquet(path)
            cells = cells.reset_index(drop=not any(cells.index.names))
            return Sheet(cells.set_axis(pd.RangeIndex(2, len(cells) + 2)), [])
        reader = _workbook if path.suffix.lower() == ".xlsx" else _delimited
        cells, notes, delimiter = reader(path, is_role)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from error
    except pd.errors.EmptyDataError as error:
        raise InputError(f"{path} is empty. {_ADVICE}") from error
    except _UNREADABLE as error:
        cause = str(error).strip().removeprefix("Error tokenizing data. C error: ").rstrip(".")
        raise InputError(f"{path} is not a readable table: {cause}. {_ADVICE}") from error
    if above := cells.index[0] - 1:
        notes.append(f"Set aside: {counted(above, 'row')} above the column names")
    names = list(cells.iloc[0].str.strip())
    return Sheet(cells.iloc[1:].set_axis(names, axis="columns"), notes, delimiter)


def _workbook(path: Path, is_role: IsRole) -> Sheet:
    # openpyxl warns of styles and extensions, which hold no data.
    with (
        warnings.catch_warnings(action="ignore", category=UserWarning),
        pd.ExcelFile(path, engine="openpyxl") as book,
    ):
        # Only a formula's error arrives as missing, and it must not pass for an empty cell.
        cells = pd.read_excel(book, header=None, dtype=str, na_filter=False).fillna("#ERROR!")
        notes = ["Only the first sheet is read"] if len(book.sheet_names) > 1 else []
    if cells.empty:
        raise pd.errors.EmptyDataError
    top = _header(cells.head(_TOP_ROWS).to_numpy().tolist(), is_role)
    if len(columns := _uncalculated(path, cells)):
        names = cells.iloc[top].reindex(columns).dropna().str.strip()
        if roles := list(filter(is_role, names)):
            raise InputError(
                f"{path}, column {roles[0]!r}: its formulas have no stored values. Open the file "
                "in a spreadsheet program and save it, or replace them with values."
            )
        notes.append("Formulas with no stored values are read as empty")
    return Sheet(cells.set_axis(cells.index + 1).iloc[top:], notes)


def _uncalculated(path: Path, cells: pd.DataFrame) -> pd.Index:
    """The columns with formulas, if none of those has a value, as when a script wrote them."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        options: dict[str, Any] = {"engine": "openpyxl", "engine_kwargs": {"data_only": False}}
        written = pd.read_excel(path, header=None, dtype=str, na_filter=False, **options)
    values = cells.reindex_like(written).fillna("")
    is_formula = written.notna() & (written != values)
    has_values = (is_formula & (values != "")).any(axis=None)
    return written.columns[is_formula.any() & (not has_values)]


def _delimited(path: Path, is_role: IsRole) -> Sheet:
    raw = gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
    encoding = chardet.detect(raw, max_bytes=len(raw) + 1, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError(f"{path} is not plain text: it holds control codes. {_ADVICE}")
    sample = raw[:_SAMPLE].decode(encoding, "ignore")
    dialect = clevercsv.Detector().detect(sample, delimiters=",;\t")
    delimiter = (dialect and dialect.delimiter) or ","
    rows = csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter, skipinitialspace=True)
    top = _header(itertools.islice(rows, _TOP_ROWS), is_role)
    # As a row of data, the header keeps its repeated names and sets the number of columns.
    cells = pd.read_csv(
        io.TextIOWrapper(io.BytesIO(raw), encoding),  # pandas miscounts blank lines ending in CR.
        sep=delimiter,
        header=None,
        skiprows=top,
        skipinitialspace=True,
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
    )
    is_guess = encoding.lower() not in _CERTAIN
    notes = [f"The text is read as {encoding}, so check any accents"] if is_guess else []
    if raw.count(b"\n") > top + len(cells) and (row := _swallowing(cells, delimiter)) is not None:
        notes.append(
            f"A quoted cell in row {row + top + 1} seems to hold more rows: check its quotes"
        )
    return Sheet(cells.set_axis(cells.index + top + 1), notes, delimiter)


def _swallowing(cells: pd.DataFrame, delimiter: str) -> int | None:
    """The first row with a cell in which some further line has a whole row's delimiters."""
    whole_row = f"\n([^\n{delimiter}]*{delimiter}){{{min(max(cells.shape[1] - 1, 1), 100)}}}"
    found = np.flatnonzero(cells.apply(lambda text: text.str.count(whole_row)).any(axis=1))
    return int(found[0]) if len(found) else None


def _header(rows: Iterable[Sequence[str]], is_role: IsRole) -> int:
    """The first row that names the most roles, of those with no values if there are any."""

    def merit(row: Sequence[str]) -> tuple[bool, int, bool]:
        words = {each.strip() for each in row}
        roles, has_value = (
            sum(map(is_role, words)),
            any(re.fullmatch(_VALUE, w, re.I) for w in words),
        )
        return roles > 1 and not has_value, roles, any(row)

    merits = list(map(merit, rows))
    return merits.index(max(merits)) if merits else 0
