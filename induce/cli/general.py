"""The commands that span the fields."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import induce
from induce import options
from induce.cli.commands import for_typer, leave_cards_alone_if_unwanted

if TYPE_CHECKING:
    import pandas as pd
    from rich.table import Table


@for_typer
def reproduce(
    out: options.Folder = Path("reproduction"),
    seed: options.Seed = 0,
    device: options.Device = None,
) -> None:
    """Compute every table and figure of both papers, and write a report."""
    leave_cards_alone_if_unwanted(device)
    induce.reproduce(out, seed=seed, device=device)
    print(Path(out, "report.html"))


@for_typer
def models(out: options.Out = None) -> None:
    """Every model, with its parameters, their bounds and its source."""
    _deliver(induce.models(), "predict", "model", out)


@for_typer
def responses(out: options.Out = None) -> None:
    """Every response model, with its parameters and their bounds."""
    _deliver(induce.responses(), "fit", "response", out)


def _deliver(listing: pd.DataFrame, verb: str, option: str, out: options.FileName | None) -> None:
    """A terminal is shown each entry under the command that chooses it, by this verb's option."""
    from rich.console import Console

    from induce.cli import printing
    from induce.io.writing import check_outputs

    check_outputs(None, None, out)
    if out is not None or not sys.stdout.isatty():
        printing.deliver(listing, None if out is None else Path(out))
        return
    console = Console(markup=False, highlight=False)
    for (field, name), rows in listing.groupby(["field", option], sort=False):
        first = rows.iloc[0]
        console.print(f"induce {field} {verb} --{option} {name}", style="bold")
        console.print(first["summary"])
        if first.get("source"):
            origin = "Reconstructed from" if first["reconstructed"] else "From"
            console.print(f"{origin} {first['source']}.")
        if first["parameter"]:
            console.print(_settings(rows))
        console.print()


def _settings(rows: pd.DataFrame) -> Table:
    from rich.table import Column, Table

    table = Table(
        Column("--set", no_wrap=True), "default", "allowed", "fitted", "meaning", box=None
    )
    for row in rows.to_dict("records"):
        allowed = row["choices"] or f"{row['lower']:g} to {row['upper']:g}"
        fitted = "yes" if row["fitted"] else ""
        table.add_row(row["parameter"], row["default"], allowed, fitted, row["about"])
    return table
