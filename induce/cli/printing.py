"""Delivers a table: to a file, to a pipe as CSV, or to a terminal in columns."""

import sys
from pathlib import Path
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from induce.io.text import escaped
from induce.io.writing import write_table
from induce.messages import log

_MOST_ROWS_SHOWN = 50


def deliver(table: pd.DataFrame, out: Path | None) -> None:
    """Write the table to `out` or, with none, print it."""
    if out is not None:
        write_table(table, out)
    elif sys.stdout.isatty():
        _show(table)
    else:
        escaped(table).to_csv(sys.stdout.buffer, index=False)


def _show(table: pd.DataFrame) -> None:
    """The first rows, in as many blocks of columns as the terminal's width calls for."""
    console, shown = Console(), table.head(_MOST_ROWS_SHOWN)
    blocks: list[list[list[Text]]] = []
    free_width = 0
    for name, column in shown.items():
        cells = [Text(_as_cell(value)) for value in (name, *column)]
        width = max(cell.cell_len for cell in cells) + 2
        if width > free_width:
            blocks.append([[Text(str(row or "")) for row in range(len(cells))]])
            free_width = console.width - 4
        blocks[-1].append(cells)
        free_width -= width
    for block in blocks:
        headers = (Column(cells[0], justify="right", overflow="fold") for cells in block)
        grid = Table(*headers, box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1), show_edge=False)
        for row in zip(*(cells[1:] for cells in block), strict=True):
            grid.add_row(*row)
        console.print(grid, "")
    if len(shown) < len(table):
        log.warning(f"These are {len(shown)} of {len(table):,} rows. Save all with --out FILE.csv.")


def _as_cell(value: Any) -> str:
    if isinstance(value, float):
        return (
            "" if pd.isna(value) else f"{value:.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"
        )
    text = str(value)
    return text if text.isprintable() else repr(text)
