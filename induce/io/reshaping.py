"""Files as labs keep them: with a column for each question, and the design in another table."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from induce.io.text import as_text, plain
from induce.messages import InputError, counted

_VALUE_FIELD = "column"
_END = r"(x\d*|y|rating|prior)_(min|max)"
"""A column that declares a scale, and is never one of a wide file's questions."""
_MOST_SHOWN = 8


def wide_pattern(text: str) -> re.Pattern[str]:
    """The pattern for text such as `{stage}_{judged}`. A field is a run of letters and digits."""
    pieces = re.split(r"\{([^\W\d]\w*)\}", text)
    fields, between = pieces[1::2], pieces[::2]
    is_sound = fields and len({*fields}) == len(fields) and all(between[1:-1])
    if not is_sound or re.search("[{}]", "".join(between)):
        raise InputError(
            "--wide takes the form of the columns' names, with a different name in braces for each "
            f'part that varies, and text between them, as in "{{stage}}_{{judged}}": not {text!r}.'
        )
    groups = [*(rf"(?P<{name}>[^\W_]+)" for name in fields), ""]
    return re.compile("".join(map("{}{}".format, map(re.escape, between), groups)), re.I)


def extra_header_rows(cells: pd.DataFrame, pattern: re.Pattern[str] | None) -> int:
    """Qualtrics puts each question's text below its name, and in a CSV its ImportId below that."""
    top = cells.head(2).apply(as_text)
    has_ids = [row.str.startswith('{"ImportId"').any() for _, row in top.iterrows()]
    if any(has_ids):
        return 1 + int(np.argmax(has_ids))
    asked = top.loc[:, [bool(pattern and pattern.fullmatch(str(name))) for name in top.columns]]
    is_text = asked.apply(lambda column: column.str.contains(r"[^\W\d]{2}.*\s.*\w"))
    return int(
        len(top) > 1 and is_text.size and is_text.iloc[0].all() and not is_text.iloc[1].any()
    )


def lengthened(
    cells: pd.DataFrame, pattern: re.Pattern[str], value: str, path: Path
) -> tuple[pd.DataFrame, str]:
    """A row for each cell of the matching columns, under the index of its own row; and a note.

    The cells go to the column `value`, or to the one that the field `column` names.
    """
    names = pd.Series([str(name) for name in cells.columns], dtype=object)
    is_wide = (names.map(pattern.fullmatch).notna() & ~names.str.fullmatch(_END, False)).to_numpy()
    if not is_wide.any():
        raise InputError(
            f"No column of {path} has the form that --wide gives. Its columns are: "
            f"{', '.join(map(repr, names[:30]))}."
        )
    parts = pd.DataFrame([pattern.fullmatch(it).groupdict() for it in names[is_wide]])  # type: ignore[union-attr]
    target = parts.pop(_VALUE_FIELD) if _VALUE_FIELD in parts else pd.Series(value, parts.index)
    for name in {*names[~is_wide].str.casefold()} & {it.casefold() for it in (*parts, *target)}:
        raise InputError(f"--wide makes a column {name!r}, which {path} has already. Rename one.")
    if (is_repeat := names[is_wide].duplicated()).any():
        raise InputError(
            f"{path} has two columns {names[is_wide][is_repeat].iloc[0]!r}. Rename one."
        )

    question = parts.assign(_=0).groupby([*parts, "_"], sort=False).ngroup().to_numpy()
    asked = parts.iloc[np.unique(question, return_index=True)[1]]
    long = cells.loc[:, ~is_wide].take(np.arange(len(cells)).repeat(len(asked)))
    columns = {
        str(name): np.tile(each.to_numpy(object), len(cells)) for name, each in asked.items()
    }
    text = cells.loc[:, is_wide].apply(as_text).to_numpy(object)
    for name in target.unique():
        block, is_its = np.full((len(cells), len(asked)), "", object), (target == name).to_numpy()
        block[:, question[is_its]] = text[:, is_its]
        columns[name] = block.ravel()
    found = "; ".join(f"{name} is {some_of(_words_first(each))}" for name, each in asked.items())
    long = long.assign(**columns)
    if target.nunique() > 1:  # A trial with nothing in it is one that this person never had.
        long = long[(~long[target.unique()].isin(["", "NA"])).any(axis=1).to_numpy()]
    return long, f"--wide makes rows of {counted(len(parts), 'column')}: {found}"


def _words_first(values: pd.Series) -> list[str]:
    """The distinct values. A word among numbers, from a column that matched by chance, leads."""
    return sorted(values.unique(), key=str.isdecimal)


def joined(
    cells: pd.DataFrame, design: pd.DataFrame, path: Path, design_path: Path
) -> pd.DataFrame:
    """Give each row the columns of the one row of the design that agrees in all that both have."""
    if not (shared := _shared_names(cells, design)):
        raise InputError(
            f"{path} and {design_path} have no column in common, so --join cannot match them. "
            f"The second has: {', '.join(map(repr, design.columns[:30]))}."
        )
    wanted, known = _keys(cells, shared), _keys(design, shared)
    is_repeated = known.duplicated(keep=False)
    match = known[~is_repeated].get_indexer(wanted)
    if (match < 0).any():
        row = int(np.argmin(match))
        key = ", ".join(f"{name}={_column(cells, name).iloc[row]!s}" for name in shared)
        rows = [str(each) for each in design.index[known.isin([wanted[row]])]]
        found = f"several rows of {design_path} ({some_of(rows)})"
        raise InputError(
            f"{path}, row {cells.index[row]}: {key} matches "
            f"{found if rows else f'no row of {design_path}'}, and --join needs exactly one "
            f"({counted(int(np.sum(match < 0)), 'such row')}). Mend the design, or set "
            "rows aside with --where, as in --where rating!= for questions that were not shown."
        )
    added = design.loc[~is_repeated, ~_names(design).isin(shared)].take(match)
    return pd.concat([cells, added.set_axis(cells.index)], axis="columns")


def rows_matched(cells: pd.DataFrame, design: pd.DataFrame) -> list[int]:
    """The rows of the design that agree with some row of the cells."""
    if not (shared := _shared_names(cells, design)):
        return []
    return list(design.index[_keys(design, shared).isin(_keys(cells, shared))])


def _names(table: pd.DataFrame) -> pd.Index:
    return pd.Index([str(name).casefold() for name in table.columns])


def _shared_names(cells: pd.DataFrame, design: pd.DataFrame) -> list[str]:
    return [name for name in _names(design).unique() if name and name in _names(cells)]


def _column(table: pd.DataFrame, name: str) -> pd.Series:
    return table.iloc[:, list(_names(table)).index(name)]


def _keys(table: pd.DataFrame, names: list[str]) -> pd.MultiIndex:
    """Each row's cells in these columns, without regard to spelling."""
    return pd.MultiIndex.from_arrays([plain(_column(table, name)) for name in names])


def some_of(values: list[str] | np.ndarray) -> str:
    shown = ", ".join(values[:_MOST_SHOWN])
    return f"{shown}, …" if len(values) > _MOST_SHOWN else shown
