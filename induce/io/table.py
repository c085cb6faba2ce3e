"""A user's table, read column by column, with errors that name the cell."""

import collections
import copy
import re
from collections.abc import Hashable, Iterable, Mapping

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from induce.io.parsing.cells import PEOPLE, Reader, pooling_remedy
from induce.io.runs import Runs
from induce.io.sources import Source, files_of
from induce.io.text import MISSING, TEXT, as_text, folded, is_blank, label_keys
from induce.messages import InputError, check_range, counted, log

Flags = Bool[np.ndarray, " rows"]
Numbers = Float[np.ndarray, " rows"]
Codes = Int[np.ndarray, " rows"]

_MOST_PLACES = 3
_LABELS = ("participant", "task", "block", "sequence", "judged")
_ANSWERS = ("rating", "response", "y")
_NUMBER = r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity)"


class IfPresent(str):
    """A name for a role's column that is passed over if the table has no such column."""


class Table:
    """Finds each column by its role, in any letter case, or under the name that `columns` gives.

    `roles` is a regular expression for the roles that exist.
    """

    def __init__(self, source: Source, roles: str, columns: Mapping[str, str] | None) -> None:
        self.is_file = not isinstance(source, pd.DataFrame)
        given = {name.casefold() for name in (columns or {}).values()}
        self._roles = roles
        reader = Reader(
            lambda name: name.casefold() in given or self.is_role(name),
            tuple((columns or {}).get(role, role) for role in _LABELS),
            next((columns or {}).get(it, it) for it in _ANSWERS if re.fullmatch(roles, it)),
        )
        self.filters: dict[str, list[str]] = {}
        """The conditions `where` and the codes `missing`, if the files were read with any."""
        if isinstance(source, pd.DataFrame):
            self.name = "The table"
            self.cells = reader.frame(_with_roles_as_columns(source, roles, columns))
        else:
            files = files_of(source)
            self.name, self.cells = str(files), reader.files(files)
            filters = {"where": [each.text for each in files.where], "missing": [*files.missing]}
            self.filters = {name: texts for name, texts in filters.items() if texts}
        if self.cells.empty:
            raise InputError(f"{self.name} has no rows of data. Add them below the column names.")
        self.has_decimal_commas = reader.has_decimal_commas
        self._noted: set[str] = set()
        self._take_names(columns or {})
        self._warn_of_pooling()

    def _take_names(self, columns: Mapping[str, str]) -> None:
        """Keep the user's name for each role's column, once it is known to be sound."""
        self._names = dict(columns)
        if is_simulated(self.cells.columns):
            self._forget_fitted_names()
        self._names = {
            role: name
            for role, name in self._names.items()
            if self.has(role) or not isinstance(name, IfPresent)
        }
        for role in self._names:
            if not re.fullmatch(self._roles, role):
                listed = self._roles.replace(r"\([\w ]*\)", "(<names>)").replace(r"\w+", "<name>")
                listed = listed.replace("|", ", ").replace(r"\d+", "<number>")
                raise InputError(f"There is no role {role!r}. Choose from: {listed}.")
            self.require(role)
        for name, count in collections.Counter(self._names.values()).items():
            if count > 1:
                raise InputError(f"The column {name!r} is given {count} roles. Keep one.")

    def _forget_fitted_names(self) -> None:
        """Drop a saved fit's name for a role, if `simulate` has used it for a column of its own."""
        for role, name in list(self._names.items()):
            is_rewritten = name in ("trial", "block") or self.is_role(name)
            if isinstance(name, IfPresent) and is_rewritten and role in self.cells.columns:
                del self._names[role]
                if name != role and name in self.cells.columns:
                    log.warning(
                        f"In simulated data the column {role!r} is read, and not the fit's "
                        f"{name!r}. If these data are real, add --column {role}={name}"
                    )

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def renamed(self) -> dict[str, str]:
        """The columns that were named for roles."""
        return dict(self._names)

    def take(self, rows: Codes) -> "Table":
        """Some rows, which messages still name by their place in the whole."""
        part = copy.copy(self)
        part.cells = self.cells.take(rows)
        return part

    def has(self, role: str) -> bool:
        return self.position(role) is not None

    def is_role(self, name: str) -> bool:
        return bool(re.fullmatch(self._roles, name, re.I))

    def roles(self, pattern: str) -> list[str]:
        """The roles of this form that the table has, in its order."""
        given = {name.casefold(): role for role, name in self._names.items()}
        names = (str(name).strip() for name in self.cells.columns)
        roles = (given.get(name.casefold(), name) for name in names)
        return [role for role in roles if re.fullmatch(pattern, role, re.I)]

    def has_labels(self, role: str) -> bool:
        """Whether there is such a column, and it is not empty throughout."""
        return self.has(role) and bool((_distinct_text(self.column(role))[1] != "").any())

    def roles_in_other_case(self) -> dict[str, str]:
        """The columns, by role, that have their role only because letter case is ignored."""
        names = [str(name).strip() for name in self.cells.columns]
        taken = {*names, *self._names, *(name.casefold() for name in self._names.values())}
        return {
            name.lower(): name
            for name in names
            if re.fullmatch(self._roles, name.lower()) and not re.fullmatch(self._roles, name)
            if name.lower() not in taken
        }

    def unused_columns(self) -> list[pd.Series]:
        """The columns that have a name and no role."""
        given = {name.casefold() for name in self._names.values()}
        return [
            column
            for label, column in self.cells.items()
            if (name := str(label).strip().casefold()) and name not in given
            if not re.fullmatch(self._roles, name)
        ]

    def file_numbers(self) -> Codes:
        """The place of each row's file among those that were read."""
        if self.is_file and isinstance(index := self.cells.index, pd.MultiIndex):
            return np.asarray(index.codes[0], int)
        return np.zeros(len(self), int)

    def require(self, role: str, alternative: str = "") -> None:
        """Refuse a table that lacks this role. `alternative` adds to the message's advice."""
        if self.has(role):
            return
        found = [str(name) for name in self.cells.columns]
        cure = f"Add it{alternative}, or name the one to use with --column {role}=NAME."
        if role not in self._names and role in self._names.values():
            raise InputError(f"The column {role!r} was given another role. {cure}")
        raise InputError(
            f"{self.name} has no column {self._names.get(role, role)!r}. Its columns are: "
            f"{', '.join(map(repr, found[:30]))}. {cure}"
        )

    def position(self, role: str) -> int | None:
        """Where the role's column is. One that was named for another role is not available."""
        wanted = self._names.get(role, role)
        taken = {name.casefold() for name in self._names.values()}
        if role not in self._names and role in taken:
            return None
        names = [str(name).strip() for name in self.cells.columns]
        places = [i for i, name in enumerate(names) if name == wanted]
        places = places or [i for i, name in enumerate(names) if name.lower() == wanted.lower()]
        if len(places) > 1:
            raise InputError(
                f"{self.name} has {len(places)} columns {wanted!r}. Rename the others."
            )
        return places[0] if places else None

    def column(self, role: str) -> pd.Series:
        self.require(role)
        return self.cells.iloc[:, self.position(role) or 0]

    def numbers(self, role: str) -> Numbers:
        """A column's numbers: NaN in an empty cell, or throughout if there is no such column."""
        if not self.has(role):
            return np.full(len(self), np.nan)
        column = self.column(role)
        if pd.api.types.is_numeric_dtype(column):
            return column.to_numpy(float, na_value=np.nan)
        text = as_text(column).str.lower().str.replace("−", "-")
        missing = text.isin(MISSING)
        self.refuse(
            ~(missing | text.str.fullmatch(_NUMBER)).to_numpy(),
            role,
            "is not a number. Write one such as 12.5, read it as empty with --missing, or set such "
            "rows aside with --where.",
        )
        numbers = text.mask(missing).astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)
        if self.is_file:
            is_whole = text.str.fullmatch(r"-?[0-9]{1,15}").all()
            self.cells.isetitem(
                self.position(role) or 0, numbers.astype(int if is_whole else float)
            )
        return numbers

    def choices(self, role: str, meanings: Mapping[str, int], empty: int | None = None) -> Codes:
        """The meaning of each cell's word. An empty cell means `empty`, if that is given."""
        codes, words = _distinct_text(self.column(role))
        spellings = folded(pd.Series([*meanings], dtype=TEXT))
        known = dict.fromkeys(() if empty is None else MISSING, empty)
        known.update(zip(spellings, meanings.values(), strict=True))
        values = folded(words).str.removesuffix(".0").map(known)
        # R leaves no cell empty, and its NA is not a label that is spelled otherwise, such as Na.
        if empty is not None and "NA" not in meanings and (words != "").all():
            values = values.mask(words == "NA", empty)
        elif empty is not None and "NA" not in meanings and (values[words == "NA"] != empty).any():
            log.warning(f"NA is read as a label in {role}, since other cells there are empty.")
        self.refuse(values.isna().to_numpy()[codes], role, f"is not one of: {', '.join(meanings)}.")
        return values.to_numpy(int)[codes]

    def labels(self, role: str) -> Codes:
        """Labels numbered in order of appearance; all 0 if there is no such column."""
        if not self.has(role):
            return np.zeros(len(self), int)
        if (column := self.column(role)).dtype == np.int64:  # These have one spelling each.
            runs = Runs(numbers := column.to_numpy())
            return runs.by_row(pd.factorize(numbers[runs.starts])[0])
        codes, words = _distinct_text(column)
        if (words != "").any():
            self.refuse((words == "").to_numpy()[codes], role, "needs a label. Fill in every row.")
        same = pd.factorize(label_keys(words))[0]
        if (is_variant := pd.Series(same).duplicated() & ~words.duplicated()).any():
            self._note_variant(role, words, same, int(np.argmax(is_variant)))
        return same[codes]

    def role_of(self, name: str) -> str:
        """What to ask for, to get the column that a user names by its role or by its heading."""
        roles = {column: role for role, column in self._names.items() if name not in self._names}
        if not self.has(role := roles.get(name, name)):
            found = ", ".join(map(repr, map(str, self.cells.columns[:30])))
            raise InputError(f"{self.name} has no column {name!r}. Choose from: {found}.")
        return role

    def note_if_hidden(self, name: str) -> None:
        """Warn if a name that the user wrote is both a column, and a role that another has."""
        given = self._names.get(name, name)
        if given != name and name in self.cells.columns:
            log.warning(
                f"Here {name} means the column {given!r}, which was given that role. To use the "
                f"table's own column {name!r}, rename it."
            )

    def labelled(self, name: str, rows: Codes) -> tuple[Codes, list[str]]:
        """The labels of some rows in a column or role, as places in the list that follows."""
        codes, words = _distinct_text(self.column(role := self.role_of(name)))
        is_unlabelled = np.zeros(len(self), bool)
        is_unlabelled[rows] = (words == "").to_numpy()[codes[rows]]
        self.refuse(is_unlabelled, role, "needs a label. Fill in every row.")
        same = pd.factorize(label_keys(words))[0]
        codes, present = pd.factorize(same[codes[rows]])
        return codes, list(words[np.unique(same, return_index=True)[1][present]])

    def episodes(self) -> tuple[Codes, Int[np.ndarray, "episodes 2"]]:
        """Each row's episode; and each episode's participant, and its number among theirs."""
        participants, tasks = self.labels("participant"), self.labels("task")
        runs = Runs(participants, tasks)
        episodes, pairs = pd.factorize(participants[runs.starts] * len(self) + tasks[runs.starts])
        owners = pd.Series(pairs // len(self))
        return runs.by_row(episodes), np.column_stack([owners, owners.groupby(owners).cumcount()])

    def per_episode(
        self, role: str, values: Numbers, episode: Codes, cure: str = ""
    ) -> Float[np.ndarray, " episodes"]:
        """The one value that each episode's rows give, or NaN if they give none."""
        first = pd.Series(values).groupby(episode).first().to_numpy()
        complaint = f"differs from earlier rows, and an episode has one {role}. Add a task column."
        self.refuse(
            ~np.isnan(values) & (values != first[episode]), role, f"{complaint} {cure}".strip()
        )
        return first

    def ends(self, name: str, otherwise: tuple[float, float]) -> tuple[float, float]:
        """The one scale that the columns `<name>_min` and `<name>_max` give, if they do."""
        ends = list(otherwise)
        for place, role in enumerate((f"{name}_min", f"{name}_max")):
            values = self.numbers(role)
            if (is_filled := ~np.isnan(values)).any():
                ends[place] = values[is_filled][0]
                complaint = f"differs from earlier rows. Put all {name}s on one scale."
                self.refuse(is_filled & (values != ends[place]), role, complaint)
        check_range(name, (ends[0], ends[1]))
        return float(ends[0]), float(ends[1])

    def place(self, row: int, role: str | None = None) -> str:
        label = self.cells.index[row]
        name, label = label if self.is_file and isinstance(label, tuple) else (self.name, label)
        where = f"{name}, {'row' if self.is_file else 'index'} {label}"
        return where if role is None else f"{where}, column {self.column(role).name!r}"

    def places(self, flags: Flags, role: str | None = None) -> str:
        """The first few flagged rows."""
        first, *others = (self.place(int(row)) for row in np.flatnonzero(flags)[:_MOST_PLACES])
        where = ", ".join([first, *(each.removeprefix(f"{self.name}, ") for each in others)])
        where += " and others" if flags.sum() > _MOST_PLACES else ""
        return where if role is None else f"{where}, column {self.column(role).name!r}"

    def refuse(self, faulty: Flags, role: str, complaint: str) -> None:
        """Raise an error about the first faulty cell, if there is one."""
        if count := int(faulty.sum()):
            others = f" ({counted(count, 'row')} in all.)" if count > 1 else ""
            raise InputError(f"{self._describe(faulty, role)} {complaint}{others}")

    def set_aside(self, faults: Mapping[str, Flags], spoiled: Flags) -> None:
        """Report cells with no finite number, which spoil some answers; refuse if that is all."""
        role = next((role for role, faulty in faults.items() if faulty.any()), None)
        if role is None:
            return
        complaint = "is not a finite number. Fill it in, or remove the row."
        if spoiled.all():
            self.refuse(faults[role], role, complaint)
        cell = self._describe(faults[role], role)
        count = counted(int(spoiled.sum()), "row")
        log.warning(f"{cell} {complaint} Such cells leave {count} with the status invalid_input.")

    def _describe(self, faulty: Flags, role: str) -> str:
        row = int(np.argmax(faulty))
        text = as_text(self.column(role).iloc[[row]]).iloc[0]
        return f"{self.place(row, role)}: {repr(text[:60]) if text else 'an empty cell'}"

    def _warn_of_pooling(self) -> None:
        if self.has("participant"):
            if is_blank(self.column("participant").head(100)).all():
                log.warning("The participant column is empty, so all rows are one person's.")
        elif remedy := pooling_remedy(self.cells, self._names.values()):
            log.warning(
                f"With no participant column, all rows are taken as one person's. {remedy}."
            )

    def _note_variant(self, role: str, words: pd.Series, same: Codes, place: int) -> None:
        if role not in self._noted:
            self._noted.add(role)
            log.warning(
                f"Labels that differ only in letter case, spacing or coding are one {role}, such "
                f"as {words[np.argmax(same == same[place])]!r} and {words[place]!r}."
            )


def is_simulated(names: Iterable[Hashable]) -> bool:
    """Whether these are the columns of a table that `simulate` wrote."""
    texts = set(map(str, names))
    return {"participant", "trial", "status"} <= texts and any(
        name.startswith("true_") for name in texts
    )


def _with_roles_as_columns(
    frame: pd.DataFrame, roles: str, columns: Mapping[str, str] | None
) -> pd.DataFrame:
    """A copy in which a level of the index that bears a role's name is a column."""
    levels = [
        name
        for name in frame.index.names
        if re.fullmatch(f"{roles}|{PEOPLE}", str(name), re.I) or name in (columns or {}).values()
        if name not in frame.columns
    ]
    return frame.reset_index(levels) if levels else frame.copy(deep=False)


def _distinct_text(column: pd.Series) -> tuple[Codes, pd.Series]:
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    return codes, as_text(pd.Series(distinct))
