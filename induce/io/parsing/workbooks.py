"""The first sheet of an .xlsx file, and what its stored values do not show."""

import contextlib
import re
import warnings
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from induce.io.text import TEXT

_LITERAL = r'"[^"]*"|\\.'
"""Text in a number format, where a percent sign does not scale the number."""


class Workbook(NamedTuple):
    """Columns are named by their places, from 0."""

    cells: pd.DataFrame
    has_more_sheets: bool
    uncalculated: list[int]
    """The columns with formulas, if none of those has a value, as when a script wrote them."""
    percentages: list[int]


def read_workbook(path: Path) -> Workbook:
    """The stored values as text, and the columns of percentages or of formulas with no value."""
    import openpyxl  # It is slow to import.

    formulas, percentages = list[tuple[int, int]](), set[int]()
    # openpyxl warns of styles and extensions, which hold no data.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        cells = pd.read_excel(path, header=None, dtype=str, na_filter=False, engine="openpyxl")
        with contextlib.closing(openpyxl.load_workbook(path, read_only=True)) as book:
            sheet, has_more_sheets = book.worksheets[0], len(book.worksheets) > 1
            sheet.reset_dimensions()  # Some programs store them wrongly.
            for cell in (each for row in sheet.rows for each in row if each.value is not None):
                if cell.data_type == "f":
                    formulas.append((cell.row - 1, cell.column - 1))
                if cell.data_type in "nf" and "%" in re.sub(_LITERAL, "", cell.number_format):
                    percentages.add(cell.column - 1)
    # Only a formula's error arrives as missing, and it must not pass for an empty cell.
    cells = cells.astype(TEXT).fillna("#ERROR!")
    values = cells.to_numpy(object)
    has_values = any(values[row : row + 1, column : column + 1].any() for row, column in formulas)
    uncalculated = [] if has_values else sorted({column for _, column in formulas})
    return Workbook(cells, has_more_sheets, uncalculated, sorted(percentages))
