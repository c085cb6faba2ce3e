"""Which rows count."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool

from induce.io.text import MISSING, places_among, plain
from induce.messages import InputError


class Condition(NamedTuple):
    """One `--where`: a column, and the values that it must have or must not."""

    text: str
    column: str
    is_negated: bool
    values: tuple[str, ...]

    @staticmethod
    def parse(text: str) -> "Condition":
        if not (match := re.fullmatch(r"\s*([^=]*?[^=!\s])\s*(!?)==?(.*)", text)):
            raise InputError(f"--where takes COLUMN=VALUE or COLUMN!=VALUE: not {text!r}.")
        return Condition(text, match[1], bool(match[2]), tuple(match[3].split(",")))

    def column_of(self, cells: pd.DataFrame, path: Path) -> pd.Series:
        """The cells that the condition is about, in a form that ignores their spelling."""
        (place,) = places_among([self.column], map(str, cells.columns))
        if place < 0:
            raise InputError(
                f"{path} has no column {self.column!r} for --where. Its columns are: "
                f"{', '.join(map(repr, cells.columns[:30]))}."
            )
        return plain(cells.iloc[:, place])

    def matches(self, text: pd.Series) -> Bool[np.ndarray, "values rows"]:
        # A workbook's date comes with the time of midnight.
        wanted = ([it, f"{it} 00:00:00"] if it else MISSING for it in plain(pd.Series(self.values)))
        return np.array([text.isin(spellings) for spellings in wanted])
