"""One file's cells, under their column names and indexed by row as a spreadsheet counts."""

import csv
import gzip
import io
import itertools
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import chardet
import clevercsv
import numpy as np
import pandas as pd

from induce.io.parsing.workbooks import read_workbook
from induce.io.text import TEXT
from induce.messages import InputError, counted

IsRole = Callable[[str], bool]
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
    """One file's cells, with notes on how it was read. Only a text file has a delimiter."""

    cells: pd.DataFrame
    notes: list[str]
    delimiter: str | None = None


def read_sheet(path: Path, is_role: IsRole, encoding: str | None) -> Sheet:
    """Cells stay text, except in Parquet."""
    try:
        if path.suffix.lower() == ".parquet":
            cells = pd.read_parquet(path)
            cells = cells.reset_index(drop=not any(cells.index.names))
            return Sheet(cells.set_axis(pd.RangeIndex(2, len(cells) + 2)), [])
        if path.suffix.lower() == ".xlsx":
            cells, notes, delimiter = _workbook(path, is_role)
        else:
            cells, notes, delimiter = _delimited(path, is_role, encoding)
    except InputError:
        raise
    except UnicodeError as error:
        tried = encoding or "that was guessed"
        raise InputError(
            f"{path} is not in the encoding {tried}. Name it with --encoding."
        ) from error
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
    """A workbook's first sheet, from its row of column names on."""
    cells, has_more_sheets, uncalculated, percentages = read_workbook(path)
    if cells.empty:
        raise pd.errors.EmptyDataError
    top = _header(cells.head(_TOP_ROWS).to_numpy().tolist(), is_role)

    def roles_in(columns: list[int]) -> list[str]:
        return list(filter(is_role, cells.iloc[top].reindex(columns).dropna().str.strip()))

    if roles := roles_in(uncalculated):
        raise InputError(
            f"{path}, column {roles[0]!r}: its formulas have no stored values. Open the file "
            "in a spreadsheet program and save it, or replace them with values."
        )
    notes = ["Only the first sheet is read"] if has_more_sheets else []
    if uncalculated:
        notes.append("Formulas with no stored values are read as empty")
    notes += [
        f"The column {name!r} is formatted as percent, so a cell that shows 50% is read as 0.5. "
        "Give its range in those units"
        for name in roles_in(percentages)
    ]
    return Sheet(cells.set_axis(cells.index + 1).iloc[top:], notes)


def _decoded(path: Path, encoding: str | None) -> tuple[str, list[str]]:
    """The file's text, and a note if its encoding is a guess."""
    raw = gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
    # The older code pages of DOS and the Mac would often be guessed in place of Windows's.
    reach: dict[str, Any] = {
        "max_bytes": len(raw) + 1,
        "encoding_era": chardet.EncodingEra.MODERN_WEB,
    }
    if (name := encoding or chardet.detect(raw, **reach)["encoding"]) is None:
        raise InputError(f"{path} is not plain text: it holds control codes. {_ADVICE}")
    is_guess = encoding is None and not name.lower().startswith(("ascii", "utf"))
    note = f"The text's encoding is guessed to be {name}. If labels look wrong, add --encoding NAME"
    return raw.decode(name).removeprefix("\ufeff"), [note] if is_guess else []


def _delimited(path: Path, is_role: IsRole, encoding: str | None) -> Sheet:
    """A text file, from its row of column names on. The delimiter is guessed."""
    text, notes = _decoded(path, encoding)
    sample = text[:_SAMPLE]
    dialect = clevercsv.Detector().detect(sample, delimiters=",;\t")
    delimiter = (dialect and dialect.delimiter) or ","
    rows = csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter, skipinitialspace=True)
    top = _header(itertools.islice(rows, _TOP_ROWS), is_role)
    # As a row of data, the header keeps its repeated names and sets the number of columns.
    cells = pd.read_csv(
        io.StringIO(text, newline=None),  # pandas miscounts blank lines ending in CR.
        sep=delimiter,
        header=None,
        skiprows=top,
        skipinitialspace=True,
        dtype=TEXT,
        na_filter=False,
        skip_blank_lines=False,
    )
    if text.count("\n") > top + len(cells) and (row := _swallowing(cells, delimiter)) is not None:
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
        roles = sum(map(is_role, words))
        has_value = any(re.fullmatch(_VALUE, w, re.I) for w in words)
        return roles > 1 and not has_value, roles, any(row)

    merits = list(map(merit, rows))
    return merits.index(max(merits)) if merits else 0
