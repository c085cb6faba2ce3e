"""What other people answered at a stimulus, read off the lines that join their responses."""

import numpy as np
import pandas as pd
from jaxtyping import Float

from induce.estimation.observations import in_fine_steps
from induce.execution.episodes import combinations
from induce.io.table import Codes, Flags, Numbers


def others_mean(
    x: Float[np.ndarray, "rows d"], responses: Numbers, group: Codes, person: Codes, known: Flags
) -> Numbers:
    """For each row, the mean at its x of other people's curves through their `known` responses.

    Only people of the same group count, and the mean is NaN where none of their curves reaches x.
    """
    if x.shape[1] > 1:
        # No line joins stimuli of several dimensions, so each is a group of its own.
        stimulus = np.unique(in_fine_steps(x), axis=0, return_inverse=True)[1].ravel()
        group, place = combinations(group, stimulus), np.zeros(len(x))
    else:
        place = _snapped(x[:, 0])
    distinct, rank = np.unique(place, return_inverse=True)
    rows = pd.DataFrame(
        {"group": group, "curve": combinations(group, person), "rank": rank, "y": responses}
    )
    segments = _segments(rows[known], distinct)
    of_others = _covering(segments, rows, "group") - _covering(segments, rows, "curve")
    count, intercept, slope = of_others.T
    return (intercept + slope * place) / np.where(count > 0, count, np.nan)


def _segments(rows: pd.DataFrame, distinct: Numbers) -> pd.DataFrame:
    """The line from each point of a curve to its next. `rank` and `end` index the `distinct` x."""
    knots = rows.groupby(["group", "curve", "rank"])["y"].mean().reset_index()
    following = knots.groupby("curve")[["rank", "y"]].shift(-1)
    start, height = knots["rank"].to_numpy(), knots["y"].to_numpy()
    # A curve's last point covers its own x and no other.
    end = following["rank"].fillna(knots["rank"] + 0.5).to_numpy()
    rise, run = following["y"].to_numpy() - height, distinct[end.astype(int)] - distinct[start]
    slope = np.nan_to_num(rise / np.where(run > 0, run, 1))
    return knots.assign(end=end, count=1.0, intercept=height - slope * distinct[start], slope=slope)


def _covering(
    segments: pd.DataFrame, rows: pd.DataFrame, level: str
) -> Float[np.ndarray, "rows 3"]:
    """The number, the intercepts and the slopes of the lines that span each row's x, summed.

    One running sum serves every group or curve: a line is added where it starts, and taken away
    where it ends.
    """
    width, lines = rows["rank"].max() + 1, segments[["count", "intercept", "slope"]].to_numpy()
    offset = segments[level].to_numpy() * width
    places = np.concatenate([[-1], offset + segments["rank"], offset + segments["end"]])
    order = np.argsort(places)
    sums = np.cumsum(np.concatenate([np.zeros((1, 3)), lines, -lines])[order], axis=0)
    asked = rows[level] * width + rows["rank"]
    return sums[np.searchsorted(places[order], asked, side="right") - 1]


def _snapped(x: Numbers) -> Numbers:
    """The stimuli, with one value for those that differ only by rounding."""
    return pd.Series(x).groupby(in_fine_steps(x)).transform("first").to_numpy()
