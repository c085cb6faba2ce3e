"""The linear map from options and rewards to unit scale."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from induce.function.reading.trials import OWN_ENDS
from induce.io.table import Codes, Numbers, Table
from induce.messages import check_range, counted, log

Points = Float[np.ndarray, "rows d"]
Range = tuple[float, float]
ENDS = ("x_min", "x_max", "y_min", "y_max")


class Scales(NamedTuple):
    """What is 0 and what is 1 in unit scale."""

    x: Range
    y_low: Numbers
    y_high: Numbers
    """Those of each row."""

    @property
    def y(self) -> Range | None:
        """The range of rewards, if every round has the same."""
        low, high = self.y_low, self.y_high
        return None if np.ptp(low) or np.ptp(high) else (float(low[0]), float(high[0]))

    def unit_x(self, x: Points) -> Points:
        return (x - self.x[0]) / (self.x[1] - self.x[0])

    def unit_y(self, y: Numbers) -> Numbers:
        return (y - self.y_low) / (self.y_high - self.y_low)

    def comparable(self, y: Numbers, rows: Any = slice(None)) -> Numbers:
        """Rewards that can be averaged: where rounds' ranges differ, as shares of those."""
        return y if self.y else (y - self.y_low[rows]) / (self.y_high - self.y_low)[rows]

    def measure(self, name: str) -> str:
        """What a plot calls such rewards."""
        return name if self.y else f"{name}, as a share"

    def shown(self, mean: Any, sd: Any, rows: Any) -> dict[str, Numbers]:
        """Beliefs in the table's units."""
        low, span = self.y_low[rows], (self.y_high - self.y_low)[rows]
        return {"mean": low + span * mean, "sd": span * sd}


def scales_of(
    table: Table, options: Points, y: Numbers, x_range: Range | None, y_range: Range | None
) -> Scales:
    """The scales from the table's columns, or else the given ranges, or else its own spans."""
    lowest, highest = float(y.min()), float(y.max())
    spans = {
        "x": (float(options.min()), float(options.max())),
        "y": (lowest, highest if highest > lowest else lowest + 1),
    }
    for axis, given in (("x", x_range), ("y", y_range)):
        if given is not None:
            check_range(axis, given)
            spans[axis] = given[0], given[1]
    if unused := table.roles(OWN_ENDS):
        log.warning(
            f"Not used: {', '.join(unused)}. All dimensions of the options share one x range, so "
            "put them in like units."
        )
    episode = table.episodes()[0]
    low, high = (
        np.nan_to_num(table.per_episode(role, table.numbers(role), episode), nan=end)[episode]
        for role, end in zip(ENDS[2:], spans["y"], strict=True)
    )
    role = "y_max" if table.has("y_max") else "y_min"
    table.refuse(~(high > low), role, "leaves no y range. Make y_min lower than y_max.")
    scales = Scales(table.ends("x", spans["x"]), low, high)
    _note_origin(table, "x", x_range, np.array(scales.x)[:, None], scope=np.zeros_like(episode))
    _note_origin(table, "y", y_range, np.stack([low, high]), scope=episode)
    return scales


def _note_origin(
    table: Table, axis: str, given: Range | None, ends: Float[np.ndarray, "2 rows"], scope: Codes
) -> None:
    """Warn if the `ends` in use are not the given ones, or if any was taken from the data.

    One filled cell declares an end for all the rows of its `scope`.
    """
    roles = f"{axis}_min", f"{axis}_max"
    if given is not None:
        if np.any(np.transpose(ends) != given):
            log.warning(f"The table's own {' and '.join(roles)} are used, not --{axis}-range.")
        return
    declared = pd.DataFrame({role: table.numbers(role) for role in roles}).groupby(scope).first()
    if (is_open := declared.isna().any(axis=1).to_numpy()).any():
        low, high = ends[:, np.argmax(is_open[scope])]
        where = "" if is_open.all() else f" for {counted(is_open.sum(), 'round')}"
        missing = declared.columns[declared.isna().any()]
        what = missing[0] if len(missing) == 1 else f"{axis} scale"
        log.warning(
            f"No {what} is declared{where}, so the scale is taken as {low:g} to {high:g}. "
            f"Parameters are shares of that span. See --{axis}-range LO HI."
        )
