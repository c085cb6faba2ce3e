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
from induce.messages import InputError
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
    """One name alone stays as it is, since it may be that of a built-in table."""
    if reading and not paths_of(names or None):
        option = next(iter(reading))
        raise InputError(f"--{option} is for files, and there is none at: {', '.join(names)}")
    return Files(*names, **reading) if reading or len(names) > 1 else next(iter(names), None)


def run(call: Callable[..., Any], source: Any, out: Path | None, arguments: dict[str, Any]) -> None:
    if out is not None and arguments.get("run_folder") == out:
        raise InputError(f"{out} cannot be both the output and the run folder. Rename one.")
    if out is None or arguments.get("run_folder", "") is not None:
        return _run(call, source, out, arguments)
    folder = Path(f"{out}.run")
    if call.__name__ == "compare" and not arguments["resume"]:
        # A comparison that is repeated without --resume simply starts again.
        run_folder.remove(folder, verb="compare")
    _run(call, source, out, arguments | {"run_folder": IfLong(folder)})
    return run_folder.remove(folder)


def _run(
    call: Callable[..., Any], source: Any, out: Path | None, arguments: dict[str, Any]
) -> None:
    if (verb := call.__name__) == "fit":
        return _fit(call, source, out, arguments)
    check_outputs(source, None, out)
    siblings = {name: _beside(out, name) for name in _SIBLINGS.get(verb, ()) if out}
    for path in siblings.values():
        check_destination(path, TABLE_SUFFIXES, source)
    if verb == "simulate":
        table = call(source, out=out, **arguments)
        return printing.deliver(table, None) if out is None else None
    result = call(source, **arguments)
    if isinstance(result, pd.DataFrame):
        return printing.deliver(result, out)

    is_shown = out is None and sys.stdout.isatty()
    main = result.parameters if verb == "recover" else result.table
    for name, path in siblings.items():
        with as_extra(path):
            part = getattr(result, name)
            write_table(part.reset_index() if part.index.name else part, path)
    with _printing_if_lost(main):
        printing.deliver(main.filter(_BRIEF) if is_shown and verb == "compare" else main, out)
    if verb == "compare" and is_shown:
        _say("For the intervals and each participant's best model, add --out FILE.csv.")
    if verb == "recover" and len(result.confusion) > 1 and out is None:
        for matrix in (result.confusion, result.inversion):
            _say(f"P({matrix.columns.name} model | {matrix.index.name} model)\n{_text(matrix)}\n")
    return None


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
    is_sampled, draws = arguments["method"] == "nuts", None
    if out is not None:
        suffixes = (*(FIT_SUFFIXES if is_sampled else (".json",)), *TABLE_SUFFIXES)
        check_destination(out, suffixes, source)
        if is_sampled and out.suffix.lower() != ".nc":  # Only NetCDF holds the draws.
            check_destination(draws := out.with_suffix(".nc"), suffixes, source)
    names = _WITH_FORMULAS if out is not None and arguments["formulas"] else ()
    siblings = {name: _beside(out, name) for name in names if out}
    for path in siblings.values():
        check_destination(path, TABLE_SUFFIXES, source)
    fit = call(source, **arguments)
    _say(fit._headline())
    if draws is not None:
        with as_extra(draws):
            fit.save(draws)
    for name, path in siblings.items():
        with as_extra(path):
            write_table(getattr(fit, name), path)
    is_saved = out is not None and out.suffix.lower() in FIT_SUFFIXES
    with _printing_if_lost(fit.parameters):
        if is_saved:
            fit.save(out)
        elif out is not None or not sys.stdout.isatty():
            return printing.deliver(fit.parameters, out)
    for table in fit._to_read() if sys.stdout.isatty() else ():
        printing.deliver(table, None)
    return None


def _beside(out: Path, name: str) -> Path:
    """For one more table. That of a saved fit is CSV."""
    suffix = out.suffix if out.suffix.lower() in TABLE_SUFFIXES else ".csv"
    return out.with_name(f"{out.stem}_{name}{suffix}")


def _text(matrix: pd.DataFrame) -> str:
    return matrix.to_string(float_format="{:.2f}".format, na_rep="")


def _say(text: str) -> None:
    print(text, file=sys.stderr)
