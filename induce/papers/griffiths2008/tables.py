"""From the learners' responses to the tables of Griffiths et al. (2008)."""

import itertools
from collections.abc import Mapping

import numpy as np
import pandas as pd
from jaxtyping import Float

from induce.papers.griffiths2008.designs import (
    CURVE_X,
    DELOSH,
    DELOSH_UNIT,
    TRAINED_RANGE,
    Designs,
    transfer_means,
)
from induce.papers.griffiths2008.gp_runs import LENGTH_FLOORS, NOISE_FLOORS, REPEATS_COUNTED, Means
from induce.papers.griffiths2008.search import Optimum
from jaxgp import MIXTURES, Status

Transfer = Mapping[str, Float[np.ndarray, "3 queries"]]
"""By model, the responses to `transfer_queries`."""
EXTREME = 10
"""How near an end of the x axis a stimulus must be to count as extreme."""


def gp_cells(designs: Designs, means: Means) -> pd.DataFrame:
    return pd.DataFrame(designs.difficulty(means.training).T, columns=list(MIXTURES))


def parabola_cells(designs: Designs) -> pd.DataFrame:
    """A yardstick with no psychology in it: the least-squares parabola."""
    fits = [np.polyval(np.polyfit(x, y, 2), x) for x, y in zip(designs.x, designs.y, strict=True)]
    return pd.DataFrame({"parabola": designs.difficulty(np.array(fits))})


def correlations(designs: Designs, cells: pd.DataFrame) -> pd.DataFrame:
    """Each column against human difficulty, over all rows and without the doubtful two."""
    human, sure = designs.rows["human"], ~designs.is_doubtful
    columns = {
        f"{method}{suffix}": cells[rows].corrwith(human[rows], method=method)
        for suffix, rows in (("", human.notna()), ("_without_doubtful", sure))
        for method in ("pearson", "spearman")
    }
    return pd.DataFrame(columns).rename_axis("model").reset_index()


def settings_table(designs: Designs, means: Means) -> pd.DataFrame:
    grid = pd.DataFrame(
        itertools.product(REPEATS_COUNTED, NOISE_FLOORS, LENGTH_FLOORS),
        columns=["repeats_counted", "noise_min", "length_min"],
    )
    fits = correlations(designs, pd.DataFrame(designs.difficulty(means.training).T))
    status = [Status(code).name.lower() for code in means.status.max(axis=1)]
    return grid.join(fits.drop(columns="model")).assign(status=status)


def parameters_table(optima: Mapping[str, Optimum]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "fit": name,
            "parameter": parameter,
            "value": value,
            "on_bound": parameter in optimum.on_bound,
            "error": optimum.loss,
            "converged": optimum.converged,
        }
        for name, optimum in optima.items()
        for parameter, value in optimum.values.items()
    )


def extrapolation_table(transfer: Transfer) -> pd.DataFrame:
    """Each model's correlation with people's means outside the training range, then its RMSE.

    The RMSE is in DeLosh's units, on their display of 0 to 250.
    """
    (x, human), correlations, errors = transfer_means(), {}, {}
    for i, function in enumerate(DELOSH):
        outside = np.flatnonzero((x[i] < TRAINED_RANGE[0]) | (x[i] > TRAINED_RANGE[1]))
        means = DELOSH_UNIT * np.stack([each[i, outside] for each in transfer.values()])
        correlations[function] = np.corrcoef(human[i, outside], means)[0, 1:]
        errors[f"{function}_rmse"] = np.sqrt(np.mean((means - human[i, outside]) ** 2, axis=1))
    return pd.DataFrame({"model": list(transfer), **correlations, **errors})


def curves_table(transfer: Transfer) -> pd.DataFrame:
    return pd.concat(
        pd.DataFrame(
            {
                "function": name,
                "x": CURVE_X,
                "true": function(CURVE_X),
                **{key: DELOSH_UNIT * each[i, -len(CURVE_X) :] for key, each in transfer.items()},
            }
        )
        for i, (name, function) in enumerate(DELOSH.items())
    ).reset_index(drop=True)


def extremes_table(transfer: Transfer) -> pd.DataFrame:
    """The mean of response minus truth at each end of the x axis, in DeLosh's units."""
    (x, human), rows = transfer_means(), []
    responses = {key: DELOSH_UNIT * means[:, : x.shape[1]] for key, means in transfer.items()}
    for i, (name, function) in enumerate(DELOSH.items()):
        for end, near in (("low", x[i] <= EXTREME), ("high", x[i] >= 100 - EXTREME)):
            everyone = {"human": human, **responses}.items()
            errors = {key: np.mean((each[i] - function(x[i]))[near]) for key, each in everyone}
            rows.append({"function": name, "end": end, **errors})
    return pd.DataFrame(rows)
