"""Runs a verb for the command, and prints or saves each part of its result."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

import induce
from induce.cli import process
from induce.files import TABLE_SUFFIXES, check_destination, check_outputs, write_table
from induce.messages import InputError
from induce.reading.sources import Files, paths_of
from induce.study import run_folder
from induce.study.fit import FIT_SUFFIXES
from induce.study.pieces import IfLong

_SIBLINGS = {"compare": ("participants",), "recover": ("estimates", "confusion", "inversion")}
_BRIEF = ["model", "kind", "rank", "log_likelihood", "rmse_rank", "rmse", "bic", "status"]


def source_of(names: list[str] | str | None, where: list[str]) -> Any:
    """One name alone stays as it is, since it may be that of a built-in table."""
    names = [names] if isinstance(names, str) else names or []
    if where and not paths_of(names or None):
        raise InputError(f"--where filters files, and there is none at: {', '.join(names)}")
    return Files(*names, where=where) if where or len(names) > 1 else next(iter(names), None)


def run(field: str, verb: str, source: Any, out: Path | None, arguments: dict[str, Any]) -> None:
    if out is not None and arguments.get("run_folder") == out:
        raise InputError(f"{out} cannot be both the output and the run folder. Rename one.")
    if out is None or arguments.get("run_folder", "") is not None:
        return _run(field, verb, source, out, arguments)
    folder = Path(f"{out}.run")
    _run(field, verb, source, out, arguments | {"run_folder": IfLong(folder)})
    return run_folder.remove(folder)


def _run(field: str, verb: str, source: Any, out: Path | None, arguments: dict[str, Any]) -> None:
    call: Callable[..., Any] = getattr(getattr(induce, field), verb)
    if verb == "fit":
        return _fit(call, source, out, arguments)
    check_outputs(source, None, out)
    siblings = {
        name: out.with_stem(f"{out.stem}_{name}") for name in _SIBLINGS.get(verb, ()) if out
    }
    for path in siblings.values():
        check_destination(path, TABLE_SUFFIXES, source)
    if verb == "simulate":
        table = call(source, out=out, **arguments)
        return process.deliver(table, None) if out is None else None
    result = call(source, **arguments)
    if isinstance(result, pd.DataFrame):
        return process.deliver(result, out)

    for name, path in siblings.items():
        part = getattr(result, name)
        write_table(part.reset_index() if part.index.name else part, path)
    is_shown = out is None and sys.stdout.isatty()
    if verb == "compare":
        process.deliver(result.table[_BRIEF] if is_shown else result.table, out)
        if is_shown:
            _say("For the intervals and each participant's best model, add --out FILE.csv.")
        return None
    process.deliver(result.parameters, out)
    if len(result.confusion) > 1 and out is None:
        for matrix in (result.confusion, result.inversion):
            _say(f"P({matrix.columns.name} model | {matrix.index.name} model)\n{_text(matrix)}\n")
    return None


def _fit(
    call: Callable[..., Any], source: Any, out: Path | None, arguments: dict[str, Any]
) -> None:
    is_sampled, saved = arguments["method"] == "nuts", []
    if out is not None:
        suffixes = (*(FIT_SUFFIXES if is_sampled else (".json",)), *TABLE_SUFFIXES)
        saved = [out] if out.suffix.lower() in FIT_SUFFIXES else []
        # Only NetCDF holds the draws.
        saved += [out.with_suffix(".nc")] if is_sampled and out.suffix.lower() != ".nc" else []
        for path in (out, *saved):
            check_destination(path, suffixes, source)
    fit = call(source, **arguments)
    _say(fit._headline())
    for path in saved:
        fit.save(path)
    if out not in saved:
        process.deliver(fit.parameters, out)
    elif sys.stdout.isatty():
        process.deliver(fit.parameters, None)


def _text(matrix: pd.DataFrame) -> str:
    return matrix.to_string(float_format="{:.2f}".format, na_rep="")


def _say(text: str) -> None:
    print(text, file=sys.stderr)
