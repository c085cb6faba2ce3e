"""How closely the simulated people of gp_people match real ones in their spread and their steps."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

import induce


def likeness(settings: Mapping[str, Any], studies: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Each verdict of `check`, and percentiles of simulated over real values, over its cells."""
    return pd.concat({name: _of_study(settings, trials) for name, trials in studies.items()})


def _of_study(settings: Mapping[str, Any], trials: pd.DataFrame) -> pd.DataFrame:
    table = trials.assign(participant=trials["episode"], y=trials["y"].mask(trials["is_test"]))
    options: dict[str, Any] = {"x_range": (0, 1), "y_range": (0, 1), "progress": False}
    found = induce.function.check(
        table, model="gp_people", settings=settings, by="training", draws=40, **options
    )
    cells = found.cells[
        found.cells["statistic"].isin(["spread", "step"]) & (found.cells["observed"] > 0)
    ]
    ratios = (cells["simulated"] / cells["observed"]).groupby(cells["statistic"])
    percentiles = ratios.describe(percentiles=[0.1, 0.5, 0.9])[["10%", "50%", "90%"]]
    return percentiles.join(found.table.set_index("statistic")["verdict"])
