"""What the plots have in common."""

import contextlib
import math
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from induce.io.table import Numbers, Table
from induce.io.writing import replacing
from induce.messages import log

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
else:
    Axes = Any

# Okabe and Ito's colours, which stay distinct in colour blindness.
BLUE, ORANGE, GREEN = "#0072B2", "#D55E00", "#009E73"

_LONGEST_INTERVAL = 8
"""In multiples of a panel's median: the longest that its axis makes room for."""

_LETTERS_PER_INCH, _KEY_LETTERS = 14, 9
"""A legend's key and the gaps around it are as wide as the second number of letters."""
STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "savefig.dpi": 150,
}


def episode_title(table: Table, row: int, remark: str = "") -> str:
    """The participant and the task of this row, as a panel's title."""
    roles = filter(table.has, ("participant", "task"))
    labels = (shortened(f"{role} {table.column(role).iloc[row]}", 50) for role in roles)
    return textwrap.fill(", ".join(labels) + remark, 44)


def shortened(text: str, most: int) -> str:
    """A label without its middle if it is too long, since labels often differ only at the end."""
    text = "".join(filter(str.isprintable, " ".join(text.split())))
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def wrapped(text: str, width: int, most: int = 120) -> str:
    """A user's text as a title or a legend's entry, in lines of this width."""
    # A model's settings are written without spaces, and a line should not break within one.
    text = re.sub(r"(?<=[:,])(?=[a-z])", " ", text) if len(text) > width else text
    lines = textwrap.fill(shortened(text, most), width)
    # Matplotlib leaves a label out of the legend if it starts with an underscore.
    return f" {lines}" if lines.startswith("_") else lines


def draw_intervals(axes: Axes, x: Numbers, low: Numbers, high: Numbers) -> None:
    """Upright lines. One that is far longer than most, as for two people, may run off the panel."""
    from matplotlib.collections import LineCollection

    style: dict[str, Any] = {"color": "0.4", "linewidth": 0.8}
    lengths = pd.Series(high - low)
    is_long = (lengths > _LONGEST_INTERVAL * lengths[lengths > 0].median()).to_numpy()
    axes.vlines(x[~is_long], low[~is_long], high[~is_long], **style)
    long_lines = np.column_stack([x, low, x, high])[is_long].reshape(-1, 2, 2)
    axes.add_collection(LineCollection(list(long_lines), **style), autolim=False)


@contextlib.contextmanager
def panels(
    path: Path,
    count: int,
    title: str,
    height: float = 2.6,
    width: float = 3.2,
    columns: int | None = None,
) -> Iterator[list[Axes]]:
    """Axes to draw on, which are then saved with one legend for all."""
    import matplotlib  # It is slow to import.
    from matplotlib.figure import Figure

    columns = columns or (count if count <= 3 else 2 if count == 4 else 3 if count <= 9 else 4)
    rows = math.ceil(count / columns)
    with matplotlib.rc_context(STYLE):
        figure = Figure(
            figsize=(max(width * columns, 6), height * rows + 0.9), layout="constrained"
        )
        axes = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
        yield axes
        entries = {
            label: handle
            for each in axes
            for handle, label in zip(*each.get_legend_handles_labels(), strict=True)
        }
        if entries:
            across = _legend_columns(list(entries), figure.get_figwidth())
            figure.legend(entries.values(), entries, loc="outside lower center", ncols=across)
        figure.suptitle(title)
        with replacing(path) as draft:
            figure.savefig(draft)


def _legend_columns(labels: list[str], inches: float) -> int:
    """All in one row if they fit, or else as many of the widest as do."""
    widths = [max(map(len, label.split("\n"))) + _KEY_LETTERS for label in labels]
    room = int(inches * _LETTERS_PER_INCH)
    return len(labels) if sum(widths) <= room else max(room // max(widths), 1)


def first_panels(contents: Any, most: int) -> Any:
    """The contents of as many panels as a figure holds, with a note if some are left out."""
    if len(contents) > most:
        log.warning(f"The plot shows the first {most} of {len(contents)} panels.")
    return contents[:most]
