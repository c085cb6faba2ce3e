"""Runs a verb for the command, and prints or saves each part of its result."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from induce.cli import printing
from induce.execution import run_folder
from induce.execution.pieces import IfLong
from induce.io.sources import Files, paths_of
from induce.io.writing import (
    TABLE_SUFFIXES,
    as_extra,
    check_destination,
    check_outputs,
    write_table,
)
from induce.messages import InputError, log
from induce.verbs.saved.fit import FIT_SUFFIXES

_SIBLINGS = {
    "check": ("cells",),
    "compare": ("participants",),
    "recover": ("estimates", "confusion", "inversion"),
}
_WITH_FORMULAS = ("conditions", "contrasts")
_BRIEF = ["model", "kind", "rank", "log_likelihood", "rmse_rank", "rmse", "pseudo_r2"]
_BRIEF += ["bic", "status"]


def source_of(names: list[str], reading: dict[str, Any]) -> Any:
    """The verb's table. One name alone stays as it is, since it may be that of a built-in table."""
    if reading and not paths_of(names or None):
        option = next(iter(reading))
        raise InputError(f"--{option} is for files, and there is none at: {', '.join(names)}")
    return Files(*names, **reading) if reading or len(names) > 1 else next(iter(names), None)


def run(call: Callable[..., Any], source: Any, out: Path | None, arguments: dict[str, Any]) -> None:
    """Run a verb. A long one keeps its pieces beside `out` until it has finished."""
    if out is not None and arguments.get("run_folder") == out:
        raise InputError(f"{out} cannot be both the output and the run folder. Rename one.")
    deliver = {"fit": _fit, "simulate": _simulate}.get(call.__name__, _tables)
    needs_folder = "run_folder" in arguments and arguments["run_folder"] is None
    if out is None or not needs_folder:
        deliver(call, source, out, arguments)
        return
    folder = Path(f"{out}.run")
    if call.__name__ == "compare" and not arguments["resume"]:
        # A comparison that is repeated without --resume simply starts again.
        run_folder.remove(folder, verb="compare")
    deliver(call, source, out, arguments | {"run_folder": IfLong(folder)})
    run_folder.remove(folder)


def _simulate(
    call: Callable[..., Any], source: Any, out: Path | None, arguments: dict[str, Any]
) -> None:
    """The verb writes `out` itself, a piece at a time."""
    check_outputs(source, None, out)
    table = call(source, out=out, **arguments)
    if out is None:
        printing.deliver(table, None)


def _tables(
    call: Callable[..., Any], source: Any, out: Path | None, arguments: dict[str, Any]
) -> None:
    """Deliver a verb's main table, and write any others beside it."""
    verb = call.__name__
    check_outputs(source, None, out)
    siblings = _checked_siblings(out, _SIBLINGS.get(verb, ()), source)
    result = call(source, **arguments)
    if isinstance(result, pd.DataFrame):
        printing.deliver(result, out)
        return

    _write_siblings(result, siblings)
    main = result.parameters if verb == "recover" else result.table
    is_abridged = verb == "compare" and out is None and sys.stdout.isatty()
    with _printing_if_lost(main):
        printing.deliver(main.filter(_BRIEF) if is_abridged else main, out)
    if is_abridged:
        _say("For the intervals and each participant's best model, add --out FILE.csv.")
    if verb == "recover" and len(result.confusion) > 1 and out is None:
        for matrix in (result.confusion, result.inversion):
            _say(f"P({matrix.columns.name} model | {matrix.index.name} model)\n{_text(matrix)}\n")


@contextlib.contextmanager
def _printing_if_lost(table: pd.DataFrame) -> Iterator[None]:
    """A small table that took long is printed, if its file cannot be written after all."""
    try:
        yield
    except InputError:
        printing.deliver(table, None)
        raise


def _fit(
    call: Callable[..., Any], source: Any, out: Path | None, arguments: dict[str, Any]
) -> None:
    """Save the fit or its parameters, as the ending of `out` says, and show them on a terminal."""
    draws = None if out is None else _checked_fit_paths(out, arguments["method"] == "nuts", source)
    siblings = _checked_siblings(out, _WITH_FORMULAS if arguments["formulas"] else (), source)
    fit = call(source, **arguments)
    _say(fit._headline())
    if draws is not None:
        with as_extra(draws):
            fit.save(draws)
    elif out is not None and out.suffix.lower() != ".nc" and out.with_suffix(".nc").exists():
        log.warning(f"{out.with_suffix('.nc')} is left as it was, and is not of this fit.")
    _write_siblings(fit, siblings)
    with _printing_if_lost(fit.parameters):
        if out is not None and out.suffix.lower() in FIT_SUFFIXES:
            fit.save(out)
        elif out is not None or not sys.stdout.isatty():
            printing.deliver(fit.parameters, out)
            return
    for table in fit._to_read() if sys.stdout.isatty() else ():
        printing.deliver(table, None)


def _checked_fit_paths(out: Path, is_sampled: bool, source: Any) -> Path | None:
    """Check `out`, and give a second file if there are draws, which only NetCDF can hold."""
    suffixes = (*(FIT_SUFFIXES if is_sampled else (".json",)), *TABLE_SUFFIXES)
    check_destination(out, suffixes, source)
    if not is_sampled or out.suffix.lower() == ".nc":
        return None
    check_destination(draws := out.with_suffix(".nc"), suffixes, source)
    return draws


def _checked_siblings(out: Path | None, names: tuple[str, ...], source: Any) -> dict[str, Path]:
    """The files beside `out` for a result's other tables. Beside a saved fit they are CSV."""
    if out is None:
        return {}
    suffix = out.suffix if out.suffix.lower() in TABLE_SUFFIXES else ".csv"
    paths = {name: out.with_name(f"{out.stem}_{name}{suffix}") for name in names}
    for path in paths.values():
        check_destination(path, TABLE_SUFFIXES, source)
    # Labs often keep their demographics under just this name.
    people = paths.get("participants")
    if people and people.is_file() and b"log_evidence_" not in people.read_bytes():
        raise InputError(f"{people} is not from a comparison, and would be lost. Change --out.")
    return paths


def _write_siblings(result: Any, paths: dict[str, Path]) -> None:
    for name, path in paths.items():
        with as_extra(path):
            table = getattr(result, name)
            write_table(table.reset_index() if table.index.name else table, path)


def _text(matrix: pd.DataFrame) -> str:
    return matrix.to_string(float_format="{:.2f}".format, na_rep="")


def _say(text: str) -> None:
    print(text, file=sys.stderr)
