"""The linear map from options and rewards to unit scale."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from induce.io.table import Numbers, Table
from induce.messages import check_range, log

Points = Float[np.ndarray, "rows d"]
Range = tuple[float, float]
ENDS = ("x_min", "x_max", "y_min", "y_max")


class Scales(NamedTuple):
    """What is 0 and what is 1 in unit scale."""

    x: Range
    y_low: Numbers
    y_high: Numbers
    """Those of each row."""

    def unit_x(self, x: Points) -> Points:
        return (x - self.x[0]) / (self.x[1] - self.x[0])

    def unit_y(self, y: Numbers) -> Numbers:
        return (y - self.y_low) / (self.y_high - self.y_low)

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
        if given is not None and table.has(f"{axis}_max"):
            if np.any(table.numbers(f"{axis}_max") != given[1]):
                log.warning(
                    f"The table's own {axis}_min and {axis}_max are used, not --{axis}-range."
                )
        elif given is None and not table.has(f"{axis}_max"):
            log.warning(
                f"No {axis} scale is declared, so it is taken as {spans[axis][0]:g} to "
                f"{spans[axis][1]:g}. Parameters are shares of that span. See --{axis}-range LO HI."
            )
    episode = table.episodes()[0]
    low, high = (
        np.nan_to_num(table.per_episode(role, table.numbers(role), episode), nan=end)[episode]
        for role, end in zip(ENDS[2:], spans["y"], strict=True)
    )
    role = "y_max" if table.has("y_max") else "y_min"
    table.refuse(~(high > low), role, "leaves no y range. Make y_min lower than y_max.")
    return Scales(table.ends("x", spans["x"]), low, high)
