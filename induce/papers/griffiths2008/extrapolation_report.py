"""The report's part on Figure 1: extrapolation."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from induce.datasets.tables import published
from induce.papers.document import (
    CALIBRATED_AND_RECONSTRUCTED,
    Block,
    Exhibit,
    Finding,
    Heading,
    Mark,
    Picture,
)
from induce.papers.griffiths2008 import figures, tables
from induce.papers.griffiths2008.checks import fit_warnings
from induce.papers.griffiths2008.designs import DELOSH, DELOSH_UNIT, transfer_queries
from induce.papers.griffiths2008.rival_runs import EXAM_ORDERS
from induce.papers.griffiths2008.tables import EXTREME, extrapolation_table
from jaxgp import MIXTURES, PRESETS

_RESPECTABLE = 0.85


def blocks(runs: Mapping[str, Any]) -> Iterator[Block]:
    """This part of the report, from the finished runs by name."""
    transfers = {name: dict(zip(MIXTURES, runs[name].transfer, strict=True)) for name in PRESETS}
    lqr, exam = {name: each["LQR"] for name, each in transfers.items()}, runs["exam"]
    curves = tables.curves_table({**lqr, "exam": exam.transfer})
    optima = {f"EXAM, {name}": each for name, each in zip(DELOSH, exam.optima, strict=True)}
    yield Heading("Figure 1: extrapolation")
    yield from fit_warnings(optima)
    yield Picture.of(
        "figure1",
        CALIBRATED_AND_RECONSTRUCTED,
        "Figure 1 (a, b). People’s mean responses, digitised from DeLosh et al. (1997), and the "
        "models after the same 20 training stimuli. EXAM has two parameters fitted to each "
        f"function’s means, and is averaged over {EXAM_ORDERS} trial orders.",
        lambda: figures.extrapolation(curves),
    )
    yield from _correlations(transfers, exam.transfer)
    yield from _extremes(tables.extremes_table(lqr))
    caption = "EXAM’s parameters. Its gamma is for x / 100, and the error is an RMSE in y / 100."
    parameters = tables.parameters_table(optima)
    yield Exhibit(
        "exam_parameters", (Mark.RECONSTRUCTED,), caption, parameters, style=".3g", folded=True
    )
    yield Exhibit(
        "figure1",
        CALIBRATED_AND_RECONSTRUCTED,
        "The curves in Figure 1.",
        curves,
        style=".1f",
        folded=True,
    )


def _correlations(transfers: Mapping[str, Any], exam: np.ndarray) -> Iterator[Block]:
    """How closely each model's extrapolation follows people's."""
    pairs = zip(DELOSH.values(), DELOSH_UNIT * transfer_queries(), strict=True)
    truth = np.stack([function(x) for function, x in pairs]) / DELOSH_UNIT
    table = extrapolation_table({"exam": exam, **transfers["griffiths2008"]})
    default = extrapolation_table({**transfers["default"], "true_function": truth})
    printed, correlations = published("griffiths2008_figure1c"), ["model", *DELOSH]
    shortfall = np.max(table[list(DELOSH)] - table[list(DELOSH)].iloc[0])
    lowest = default.set_index("model").loc[list(MIXTURES), list(DELOSH)].min(axis=1)

    def row(of: pd.DataFrame, model: str) -> str:
        return ", ".join(f"{value:.3f}" for value in of.set_index("model").loc[model, [*DELOSH]])

    def errors(of: pd.DataFrame, model: str) -> str:
        values = of.set_index("model").filter(like="_rmse").loc[model]
        return ", ".join(f"{value:.1f}" for value in values)

    yield Finding(
        (Mark.replicated_if(list(lowest.index[lowest < _RESPECTABLE]) == ["L"]),),
        "Every GP model but L correlates well with people’s extrapolation.",
        f"On the linear, exponential and quadratic functions, LQR has r = {row(table, 'LQR')} "
        f"[{row(printed, 'LQR')}] when calibrated, and {row(default, 'LQR')} by default. With "
        f"default priors, L falls to {lowest['L']:.2f} and no other model below "
        f"{lowest.drop('L').min():.2f}. So this result needs no calibration. It is also a weak "
        f"test: the true function itself scores {row(default, 'true_function')}. The RMSE shows "
        f"what a correlation hides. On a display of 250 units it is {errors(table, 'LQR')} when "
        f"calibrated, {errors(default, 'LQR')} by default, and {errors(table, 'exam')} for EXAM.",
    )
    yield Finding(
        (Mark.RECONSTRUCTED,),
        "EXAM, with six fitted parameters, is within 0.001 of the best GP model or ahead.",
        f"EXAM has r = {row(table, 'exam')} [{row(printed, 'exam')}]. Likely reasons for a gap "
        "from the published values: this fit minimises squared error rather than maximising r, "
        "the means are digitised, and the original’s grids and parameters are unknown.",
        "Holds." if shortfall < 0.001 else "Does not hold.",
    )
    yield Exhibit(
        "figure1c",
        CALIBRATED_AND_RECONSTRUCTED,
        "Figure 1 (c). Correlations with people’s means outside the training region, computed "
        "[published]. The GP models use griffiths2008.",
        table[correlations],
        printed.drop(columns="model"),
    )
    both = {"griffiths2008": table, "default": default}
    beside = pd.concat(both, names=["preset"]).reset_index("preset").reset_index(drop=True)
    beside["preset"] = beside["preset"].where(beside["model"].isin(MIXTURES), "none")
    names = [name + suffix for name in DELOSH for suffix in ("", "_rmse")]
    caption = "Each correlation beside its RMSE, on DeLosh’s display of 250 units."
    yield Exhibit(
        "figure1c_rmse", CALIBRATED_AND_RECONSTRUCTED, caption, beside[["model", "preset", *names]]
    )
    caption = "The correlations under the default preset, and for the true function."
    yield Exhibit(
        "figure1c_default", (Mark.RECONSTRUCTED,), caption, default[correlations], folded=True
    )


def _extremes(table: pd.DataFrame) -> Iterator[Block]:
    curved = table[table["function"] != "linear"]

    def summary(column: str) -> str:
        errors = curved[column]
        return (
            f"{(errors > 0).sum()} of {len(errors)} ends (errors from {errors.min():+.0f} to "
            f"{errors.max():+.0f})"
        ).replace("-", "−")

    yield Finding(
        (Mark.CALIBRATED,),
        "The model, like people, overestimates the extremes of the curved functions.",
        f"People overestimate at {summary('human')}, and the calibrated LQR at "
        f"{summary('griffiths2008')}. The default LQR does so at {summary('default')}. So a bias "
        "of people’s size comes from the unstated settings. Neither preset shows people’s "
        "underestimation of the linear function.",
        "Holds." if (curved["griffiths2008"] > 0).all() else "Does not hold.",
    )
    yield Exhibit(
        "extremes",
        (Mark.CALIBRATED,),
        f"Response minus true value, averaged over the stimuli within {EXTREME} of each end of the "
        "x axis, for people and for LQR under each preset.",
        table,
        style=".1f",
    )
