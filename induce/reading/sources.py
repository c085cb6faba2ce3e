"""What a verb takes as its table."""

import dataclasses
import glob
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from induce.messages import InputError
from induce.reading.conditions import Condition

FileName: TypeAlias = str | os.PathLike[str]


@dataclasses.dataclass(frozen=True, init=False)
class Files:
    """One or more files that make a table, and which of their rows count.

    Args:
        names: Files, or patterns such as `"data/*.csv"`. Of several files, one with no participant
            column is one participant, named after the file.
        where: Conditions that a row must all meet: `COLUMN=A,B` for any of some values, or
            `COLUMN!=A,B` for none. No value stands for an empty cell.
    """

    paths: tuple[Path, ...]
    where: tuple[Condition, ...]

    def __init__(self, *names: FileName, where: str | Sequence[str] = ()) -> None:
        paths = {path.resolve(): path for name in names for path in _matching(name)}
        if not paths:
            raise InputError("No file is named. Give at least one.")
        conditions = map(Condition.parse, [where] if isinstance(where, str) else where)
        object.__setattr__(self, "paths", tuple(paths.values()))
        object.__setattr__(self, "where", tuple(conditions))

    def __str__(self) -> str:
        return (
            str(self.paths[0]) if len(self.paths) == 1 else f"The table of {len(self.paths)} files"
        )


Source: TypeAlias = pd.DataFrame | FileName | Sequence[FileName] | Files


def files_of(source: object) -> Files:
    if isinstance(source, Files):
        return source
    return Files(*source) if isinstance(source, list | tuple) else Files(source)  # type: ignore[arg-type]


def paths_of(source: object) -> tuple[Path, ...]:
    """The existing files that a verb's argument names."""
    if not isinstance(source, Files | str | os.PathLike | list | tuple):
        return ()
    return tuple(path for path in files_of(source).paths if os.path.isfile(path))


def _matching(name: FileName) -> list[Path]:
    if not isinstance(name, str | os.PathLike):
        raise InputError(f"A table is a DataFrame or a file's name, not {type(name)}.")
    path = Path(os.path.expanduser(name))
    return [path] if os.path.exists(path) else sorted(map(Path, glob.glob(str(path)))) or [path]
