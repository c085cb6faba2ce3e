"""One file's cells, under their column names and indexed by row as a spreadsheet counts."""

import csv
import gzip
import io
import itertools
import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import chardet
import clevercsv
import pandas as pd
import python_calamine

from induce.messages import InputError, counted

IsRole = Callable[[str], bool]
_CERTAIN = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_ENCODINGS = (*_CERTAIN, "cp1251", "cp1252")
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
        reader = _workbook if path.suffix.lower() in (".xlsx", ".xls", ".ods") else _delimited
        cells, notes, delimiter = reader(path, is_role)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from error
    except pd.errors.EmptyDataError as error:
        raise InputError(f"{path} is empty. {_ADVICE}") from error
    except (ValueError, EOFError, csv.Error, zlib.error, python_calamine.CalamineError) as error:
        cause = str(error).strip().removeprefix("Error tokenizing data. C error: ").rstrip(".")
        raise InputError(f"{path} is not a readable table: {cause}. {_ADVICE}") from error
    if above := cells.index[0] - 1:
        notes.append(f"Set aside: {counted(above, 'row')} above the column names")
    names = list(cells.iloc[0].str.strip())
    return Sheet(cells.iloc[1:].set_axis(names, axis="columns"), notes, delimiter)


def _workbook(path: Path, is_role: IsRole) -> Sheet:
    with pd.ExcelFile(path, engine="calamine") as book:
        cells = pd.read_excel(book, header=None, dtype=str, na_filter=False)
        notes = ["Only the first sheet is read"] if len(book.sheet_names) > 1 else []
    if cells.empty:
        raise pd.errors.EmptyDataError
    top = _header(cells.head(_TOP_ROWS).to_numpy().tolist(), is_role)
    return Sheet(cells.set_axis(cells.index + 1).iloc[top:], notes)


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
        io.BytesIO(raw),
        sep=delimiter,
        encoding=encoding,
        header=None,
        skiprows=top,
        skipinitialspace=True,
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
    )
    is_guess = encoding.lower() not in _CERTAIN
    notes = [f"The text is read as {encoding}, so check any accents"] if is_guess else []
    return Sheet(cells.set_axis(cells.index + top + 1), notes, delimiter)


def _header(rows: Iterable[Sequence[str]], is_role: IsRole) -> int:
    """The first row that names the most roles, and is not blank."""
    scores = [(len({it.strip() for it in row if is_role(it.strip())}), any(row)) for row in rows]
    return scores.index(max(scores)) if scores else 0
