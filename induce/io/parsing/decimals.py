"""A comma is decimal beside semicolons, or where some number shows that it is."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from induce.io.parsing.formats import Sheet
from induce.io.text import TEXT
from induce.messages import InputError

COMMAS_READ = "Commas in numbers are read as decimal marks"
_DECIMAL_COMMA = r"\s*[+−-]?\d*,\d+([eE][+-]?\d+)?\s*"
_THOUSANDS = r"\s*[+−-]?[1-9]\d{0,2}%s\d{3}\s*"
_PAIR = r"[1-9],[1-9]\d?"
"""It may as well be a label, such as that of an order."""


def pointed(text: pd.Series) -> pd.Series:
    """The cells, with a point in each that is a number with a decimal comma."""
    return text.mask(text.str.fullmatch(_DECIMAL_COMMA), text.str.replace(",", "."))


def has_decimal_commas(text: pd.Series, is_usual: bool) -> bool:
    """Whether a column with no role has them, in a file where that `is_usual` or is not."""
    commas = text[text.str.fullmatch(_DECIMAL_COMMA)].drop_duplicates()
    # Labels such as 1,1 and 1,10 would become one number.
    if commas.empty or commas.str.rstrip("0").duplicated().any():
        return False
    return is_usual or not commas.str.fullmatch(f"({_THOUSANDS % ','}|{_PAIR})").all()


def with_decimal_points(
    sheet: Sheet, is_numeric: Callable[[str], bool], path: Path
) -> pd.DataFrame:
    """The sheet's cells. What was done is added to its notes."""
    cells = sheet.cells.copy(deep=False)
    texts = {
        place: column.astype(TEXT).fillna("")
        for place, (name, column) in enumerate(cells.items())
        if is_numeric(str(name)) and pd.api.types.is_string_dtype(column.dropna())
    }

    def holding(mark: str) -> pd.Series:
        found = [each[each.str.contains(mark, regex=False)] for each in texts.values()]
        return pd.concat([pd.Series(dtype=TEXT), *found])

    commas = holding(",")
    if (commas := commas[commas.str.fullmatch(_DECIMAL_COMMA)]).empty:
        dots = holding(".") if sheet.delimiter == ";" else commas
        if len(dots) and dots.str.fullmatch(_THOUSANDS % r"\.").all():
            sheet.notes.append(f"The dot in {dots.iloc[0]} is read as decimal, not as thousands")
        return cells
    is_sure = sheet.delimiter == ";" or not commas.str.fullmatch(_THOUSANDS % ",").all()
    for place, text in texts.items():
        if (unclear := text.str.fullmatch(_THOUSANDS % (r"\." if is_sure else ","))).any():
            raise InputError(
                f"{path}, row {unclear.idxmax()}, column {text.name!r}: "
                f"{text[unclear].iloc[0]!r} may have a decimal mark or a thousands mark. Save "
                "the numbers with decimal points, and with no marks between thousands."
            )
        cells.isetitem(place, pointed(text).array)
    sheet.notes.append(COMMAS_READ)
    return cells
