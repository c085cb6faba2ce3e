"""Cells as text: compared without regard to spelling, and kept from being run as formulas."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from jaxtyping import Bool

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none")
_FORMULA = r"[\t\r ]*[=+\-@]"
_SIGNED_NUMBER = r"\s*[+-]([\d.,]*([eE][+-]?\d+)?|[iI]nf)\s*"


def as_text(column: pd.Series) -> pd.Series:
    return column.astype("str").fillna("").str.strip()


def folded(text: pd.Series) -> pd.Series:
    """The same for texts that differ only in letter case, spacing or the coding of accents."""
    return text.str.normalize("NFKC").str.lower().str.replace(r"\s+", " ", regex=True)


def is_blank(column: pd.Series) -> Bool[np.ndarray, " rows"]:
    blank = column.isna() if pd.api.types.is_numeric_dtype(column) else as_text(column) == ""
    return blank.to_numpy()


def escaped(table: pd.DataFrame) -> pd.DataFrame:
    """With an apostrophe before any text that a spreadsheet would take for a formula."""

    def escape(text: pd.Series) -> pd.Series:
        is_formula = text.str.match(_FORMULA)
        if is_formula.any():
            return text.mask(is_formula & ~text.str.fullmatch(_SIGNED_NUMBER), "'" + text)
        return text

    return _each_text(table, escape)


def unescaped(table: pd.DataFrame) -> pd.DataFrame:
    def unescape(text: pd.Series) -> pd.Series:
        is_marked = text.str.startswith("'").any()
        return text.str.replace(f"^'({_FORMULA})", r"\1", regex=True) if is_marked else text

    return _each_text(table, unescape)


def _each_text(table: pd.DataFrame, change: Callable[[pd.Series], pd.Series]) -> pd.DataFrame:
    table = table.set_axis(list(change(pd.Series(table.columns, dtype="str"))), axis="columns")
    for place, (_, column) in enumerate(list(table.items())):
        if column.dtype.kind == "O":
            table.isetitem(place, change(column.astype("str")).array)
    return table
