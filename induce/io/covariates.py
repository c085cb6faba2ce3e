"""The columns that a formula names: one number or level for each episode."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Int

from induce.io.parsing.decimals import has_decimal_commas, pointed
from induce.io.table import Codes, Numbers, Table
from induce.io.text import MISSING, as_text, folded
from induce.messages import InputError, log

Identities = Int[np.ndarray, "n 2"]
"""The numbers of a participant, and of an episode among theirs."""
_DRESSED_NUMBER = r"[-+−$£€]?\d[\d.,' ]*[%€]?"
"""One with a unit, or with marks between its thousands."""
_NO_NUMBER = (
    "is not a number. Correct it, or set such rows aside with --where. If the column holds labels, "
    "add a letter to each of its numbers."
)


class EpisodeRows(NamedTuple):
    """Some rows of a table, and the episode that each is part of."""

    table: Table
    rows: Codes
    identities: Identities
    further_advice: str = ""
    """What else may be done about a column that differs within an episode."""

    def covariates(self, names: Iterable[str], wanted: Identities) -> pd.DataFrame:
        """A row for each wanted episode. A column of words is categorical."""
        episode, known = pd.factorize(_as_one_number(self.identities))
        places = _places_among(known, _as_one_number(wanted))
        columns = {name: self._column(name, episode, places) for name in dict.fromkeys(names)}
        return pd.DataFrame(columns, index=range(len(places)))

    def _column(self, name: str, episode: Codes, wanted: Codes) -> np.ndarray | pd.Categorical:
        """A column's value in each `wanted` episode. One with none or several is refused."""
        table, role = self.table, self.table.role_of(name)
        table.note_if_hidden(name)
        values, levels = self._coded(role)
        first = pd.Series(values).groupby(episode).first().to_numpy()
        faulty = np.zeros(len(table), bool)
        faulty[self.rows] = ~np.isnan(values) & (values != first[episode])
        complaint = (
            "differs from earlier rows of its episode, and a formula needs one value for each."
        )
        if not table.is_role(role):
            complaint += f" If these are separate conditions, add --column task={name}."
        table.refuse(faulty, role, complaint + self.further_advice)
        faulty[self.rows] = np.isin(episode, wanted) & ~np.isfinite(first[episode])
        remedy = f"Fill it in, or set such rows aside with --where {table.column(role).name}!="
        table.refuse(faulty, role, f"leaves a formula with no value. {remedy}")
        if levels is None:
            return first[wanted]
        return pd.Categorical.from_codes(first[wanted].astype(int), pd.Index(levels, dtype=object))

    def _coded(self, role: str) -> tuple[np.ndarray, list[str] | None]:
        """Each row's number or NaN; and for a factor, the level that each number stands for."""
        column = self.table.column(role)
        text = as_text(column.iloc[self.rows])
        is_declared = isinstance(column.dtype, pd.CategoricalDtype)
        if is_declared or (numbers := self._as_numbers(role, text)) is None:
            return self._as_factor(role, text)
        for code in self.table.filters.get("missing", ()):
            if np.any(numbers == pd.to_numeric(code, errors="coerce")):
                log.warning(
                    f"A formula takes {code} in {column.name!r} as a number, since --missing does "
                    f"not reach that column. If it is a code, add --where {column.name}!={code}"
                )
        return numbers, None

    def _as_numbers(self, role: str, text: pd.Series) -> Numbers | None:
        """Each row's number or NaN, unless the column is one of labels."""
        table, text = self.table, text.mask(text.str.lower().isin(MISSING), "")
        has_commas = has_decimal_commas(text, table.has_decimal_commas)
        written = pointed(text) if has_commas else text
        numbers = pd.to_numeric(written.str.replace("−", "-").astype(object), errors="coerce")
        is_word = numbers.isna() & (text != "")
        # A few words among many numbers are slips.
        if text[numbers.notna()].nunique() <= 3 * text[is_word].nunique():
            _note_dressed_numbers(table.column(role).name, text[text != ""].drop_duplicates())
            return None
        table.refuse(np.isin(np.arange(len(table)), self.rows[is_word]), role, _NO_NUMBER)
        if not has_commas:
            return table.numbers(role)[self.rows]
        log.warning(f"Commas in {table.column(role).name!r} are read as decimal marks.")
        return numbers.to_numpy(float)

    def _as_factor(self, role: str, text: pd.Series) -> tuple[np.ndarray, list[str]]:
        """Each row's place among the levels, or NaN; and the levels in their order."""
        column = self.table.column(role)
        # Here `none` is a condition's name.
        is_labelled = ~text.isin(["", "NA"]).to_numpy()
        if not is_labelled.any():
            raise InputError(f"The column {column.name!r} is empty. Fill it in.")
        codes, words = self.table.labelled(role, self.rows[is_labelled])
        order = folded(pd.Series(words, dtype=text.dtype)).argsort().to_numpy()
        if isinstance(column.dtype, pd.CategoricalDtype):
            declared = pd.Index(as_text(pd.Series(column.cat.categories)))
            order = np.argsort(declared.get_indexer(pd.Index(words)))
        values = np.full(len(text), np.nan)
        values[is_labelled] = np.argsort(order)[codes]
        return values, [words[place] for place in order]


def _note_dressed_numbers(name: Hashable, labels: pd.Series) -> None:
    if len(labels) > 2 and labels.str.fullmatch(_DRESSED_NUMBER).all():
        log.warning(
            f"The values of {name!r}, such as {max(labels, key=len)!r}, are taken as labels. For a "
            "covariate, write plain numbers such as 1250.5."
        )


def rows_for(values: pd.DataFrame, identities: Identities) -> Codes:
    """Each episode's row of some values, which are indexed by participant or else by identity."""
    known = values.index.to_frame().to_numpy()
    if known.shape[1] == 1:
        return _places_among(known[:, 0], identities[:, 0])
    return _places_among(_as_one_number(known), _as_one_number(identities))


def _places_among(known: Codes, wanted: Codes) -> Codes:
    # A new index: pieces share their tables, and pandas 2's first look-up is not safe in threads.
    return pd.Index(known).get_indexer(pd.Index(wanted))


def _as_one_number(identities: Identities) -> Codes:
    return identities[:, 0] * 2**31 + identities[:, 1]


def by_identity(identities: Identities) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays(list(identities.T))
