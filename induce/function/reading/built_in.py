"""The built-in designs: those of DeLosh, Busemeyer & McDaniel (1997)."""

import numpy as np
import pandas as pd

from induce.datasets.functions import DELOSH
from induce.datasets.tables import published
from induce.function.reading.scale import Range
from induce.io.sources import Source
from induce.messages import check_choice

_NAMES = [f"delosh1997:{function}:{density}" for function in DELOSH for density in (8, 20, 50)]
# Reconstructed: 15 stimuli below the trained range, 15 within it and 15 above.
_TRANSFER = np.concatenate([np.arange(1, 30, 2), np.arange(32.5, 68, 2.5), np.arange(71, 100, 2)])


def is_built_in(design: Source) -> bool:
    return isinstance(design, str) and design.partition(":")[0] == "delosh1997"


def design_table(design: Source, ranges: tuple[Range | None, Range | None]) -> Source:
    """The table of a built-in name. Any other design is returned as it is."""
    if not is_built_in(design):
        return design
    design = str(design)
    check_choice("design", design, _NAMES)
    _, function, density = design.split(":")
    listed = published("delosh1997_training").query(f"density == {density}")
    blocks = np.arange(1, listed["blocks"].iloc[0] + 1)
    training = {"block": blocks.repeat(len(listed)), "x": np.tile(listed["x"], len(blocks))}
    transfer = {"block": blocks[-1], "x": _TRANSFER}
    table = pd.concat(
        [pd.DataFrame(training).assign(phase="train"), pd.DataFrame(transfer).assign(phase="test")],
        ignore_index=True,
    )
    return _completed(table, function, ranges)


def candidate_table(source: Source, ranges: tuple[Range | None, Range | None]) -> Source:
    """As `design_table`; and a name with no density stands for every whole x on the display."""
    if is_built_in(source) and ":" not in (function := str(source).partition(":")[2]):
        check_choice("function", function, DELOSH)
        return _completed(pd.DataFrame({"x": np.arange(1.0, 100)}), function, ranges)
    return design_table(source, ranges)


def _completed(
    table: pd.DataFrame, function: str, ranges: tuple[Range | None, Range | None]
) -> pd.DataFrame:
    for axis, given, top in zip("xy", ranges, (100, 250), strict=True):
        if given is None:
            table[[f"{axis}_min", f"{axis}_max"]] = 0, top
    return table.assign(y=DELOSH[function](table["x"].to_numpy()))
