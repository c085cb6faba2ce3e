"""Writing files. A failed write leaves whatever was there before."""

import contextlib
import itertools
import os
import secrets
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow.csv import CSVWriter
from pyarrow.parquet import ParquetWriter

from induce.io.sources import paths_of
from induce.io.text import escaped
from induce.messages import InputError, log
from induce.options import FileName

TABLE_SUFFIXES = (".csv", ".parquet")
PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def check_destination(path: Path, suffixes: Collection[str], source: object) -> None:
    """Refuse, before any work is done, a place that results cannot or must not go."""
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path} needs one of these endings: {', '.join(suffixes)}.")
    target = Path(os.path.realpath(path))
    if not os.path.isdir(target.parent):
        folder = target.parent if os.path.islink(path) else path.parent
        raise InputError(f"{path} cannot be written: make the folder {folder} first.")
    if os.path.isdir(target) or os.path.islink(target):
        raise InputError(f"{path} is a folder, or a link that leads nowhere. Choose another name.")
    with _draft_of(path) as draft:
        draft.touch()
        draft.unlink()
    if os.path.exists(path) and any(map(path.samefile, paths_of(source))):
        raise InputError(f"{path} is the input, and would be lost. Choose another name.")


def check_outputs(source: object, plot: FileName | None, out: FileName | None = None) -> None:
    """Refuse a plot or a table that could not be written, before any work is done for it."""
    for path, suffixes in ((plot, PLOT_SUFFIXES), (out, TABLE_SUFFIXES)):
        if path is not None:
            check_destination(Path(path), suffixes, source)


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write Parquet or CSV, as the ending says."""
    with replacing(path) as draft:
        if path.suffix.lower() == ".parquet":
            table.to_parquet(draft, index=False)
        else:
            escaped(table).to_csv(draft, index=False)


def write_in_parts(parts: Iterator[pd.DataFrame], path: Path) -> None:
    """One table from many with the same columns, with one in memory at a time."""
    opened = ParquetWriter if path.suffix.lower() == ".parquet" else CSVWriter
    parts = map(escaped, parts) if opened is CSVWriter else parts
    tables = (pa.Table.from_pandas(part, preserve_index=False) for part in parts)
    # The first part can take the whole run to come, and a kill meanwhile must leave no draft.
    with _with_plain_columns(path):
        first = next(tables)
    with replacing(path) as draft, opened(draft, first.schema) as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(table.cast(first.schema))


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that takes the place of `path` once it is whole."""
    with _draft_of(path) as draft, _with_plain_columns(path):
        yield draft
        draft.replace(os.path.realpath(path))


@contextlib.contextmanager
def as_extra(path: FileName) -> Iterator[None]:
    """Log a failure in the block, so that a plot or a second file cannot lose the main result."""
    try:
        yield
    except InputError as error:
        log.error(f"{error} The other results are kept.")
    except Exception as error:
        log.error(f"{path} could not be made: {error!r}. The other results are kept.")


@contextlib.contextmanager
def _draft_of(path: Path) -> Iterator[Path]:
    """A place to write beside `path`, which the caller moves or deletes before it ends.

    `TemporaryDirectory` would leave the folder behind if Ctrl-C came while making or removing it.
    """
    folder = Path(os.path.realpath(path)).parent / f".induce-{secrets.token_hex(8)}"
    try:
        folder.mkdir()
        yield folder / path.name
        with contextlib.suppress(OSError):
            folder.rmdir()
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def _with_plain_columns(path: Path) -> Iterator[None]:
    """Say what to do if Arrow, which writes Parquet, has no type for some column."""
    try:
        yield
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError) as error:
        raise InputError(
            f"{path} cannot be written: {error}. If a column of your table mixes kinds of values, "
            "or holds the intervals of pd.cut, make it text with .astype(str)."
        ) from error
