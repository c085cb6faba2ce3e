"""What other people answered at a stimulus, read off the lines that join their responses."""

import numpy as np
import pandas as pd
from jaxtyping import Float

from induce.estimation.observations import coarsened
from induce.io.table import Codes, Flags, Numbers


def others_mean(
    x: Float[np.ndarray, "rows d"], responses: Numbers, group: Codes, person: Codes, known: Flags
) -> Numbers:
    """Of the `known` responses in the same group; NaN where no other person's reach that x."""
    x = coarsened(x) if x.shape[1] > 1 else _snapped(x[:, 0])[:, None]
    if x.shape[1] > 1:
        group, x = paired(group, np.unique(x, axis=0, return_inverse=True)[1].ravel()), 0 * x
    curve, (distinct, rank) = paired(group, person), np.unique(x[:, 0], return_inverse=True)
    frame = pd.DataFrame({"group": group, "curve": curve, "rank": rank, "y": responses})
    knots = frame[known].groupby(["group", "curve", "rank"])["y"].mean().reset_index()
    following = knots.groupby("curve")[["rank", "y"]].shift(-1)
    start, height = knots["rank"].to_numpy(), knots["y"].to_numpy()
    # A curve's last knot covers its own x and no other.
    end = following["rank"].fillna(knots["rank"] + 0.5).to_numpy()
    rise, run = following["y"].to_numpy() - height, distinct[end.astype(int)] - distinct[start]
    slope = np.nan_to_num(rise / np.where(run > 0, run, 1))
    lines = np.column_stack([np.ones(len(knots)), height - slope * distinct[start], slope])

    def covering(level: str) -> Float[np.ndarray, "rows 3"]:
        """The sum of the lines that span each row's x."""
        offset = knots[level].to_numpy() * len(distinct)
        places = np.concatenate([[-1], offset + start, offset + end])
        order = np.argsort(places)
        sums = np.cumsum(np.concatenate([np.zeros((1, 3)), lines, -lines])[order], axis=0)
        asked = frame[level].to_numpy() * len(distinct) + rank
        return sums[np.searchsorted(places[order], asked, side="right") - 1]

    count, intercept, slope = (covering("group") - covering("curve")).T
    return (intercept + slope * x[:, 0]) / np.where(count > 0, count, np.nan)


def _snapped(x: Numbers) -> Numbers:
    """With one value for those that differ only by rounding."""
    return pd.Series(x).groupby(coarsened(x)).transform("first").to_numpy()


def paired(first: np.ndarray, second: np.ndarray) -> Codes:
    """A number for each distinct pair."""
    return pd.factorize(pd.factorize(first)[0] * len(second) + pd.factorize(second)[0])[0]
