"""The commands that span the fields."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import induce
from induce import options
from induce.cli.commands import for_typer

if TYPE_CHECKING:
    import pandas as pd


@for_typer
def reproduce(
    out: options.Folder = Path("reproduction"),
    seed: options.Seed = 0,
    device: options.Device = None,
) -> None:
    """Compute every table and figure of both papers, and write a report."""
    induce.reproduce(out, seed=seed, device=device)
    print(Path(out, "report.html"))


@for_typer
def models(out: options.Out = None) -> None:
    """Every model, with its parameters, their bounds and its source."""
    from induce.cli import printing
    from induce.io.writing import check_outputs

    check_outputs(None, None, out)
    if out is None and sys.stdout.isatty():
        _show_models(induce.models())
    else:
        printing.deliver(induce.models(), None if out is None else Path(out))


def _show_models(listing: pd.DataFrame) -> None:
    """For a terminal: each model's command and summary, and a table of its settings."""
    from rich.console import Console
    from rich.table import Column, Table

    console = Console(markup=False, highlight=False)
    for (field, name), rows in listing.groupby(["field", "model"], sort=False):
        first = rows.iloc[0]
        console.print(f"induce {field} predict --model {name}", style="bold")
        console.print(first["summary"])
        origin = "Reconstructed from" if first["reconstructed"] else "From"
        console.print(f"{origin} {first['source']}.\n" if first["source"] else "", end="")
        if not first["parameter"]:
            console.print()
            continue
        grid = Table(
            Column("--set", no_wrap=True), "default", "allowed", "fitted", "meaning", box=None
        )
        for row in rows.to_dict("records"):
            allowed = row["choices"] or f"{row['lower']:g} to {row['upper']:g}"
            grid.add_row(
                row["parameter"], row["default"], allowed, "yes" * row["fitted"], row["about"]
            )
        console.print(grid, "")
