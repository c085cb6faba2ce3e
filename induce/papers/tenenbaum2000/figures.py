"""The figures on causal induction."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from induce.io.plotting import BLUE, GREEN, ORANGE
from induce.papers.tenenbaum2000.tables import MODELS, as_rated

_SKY = "#56B4E9"


def against_ratings(values: pd.DataFrame, fits: pd.DataFrame, rated: str) -> Figure:
    """Each model after its power transform, with its ends aligned to those of the ratings."""
    figure, panels = _one_row_per_model(values)
    ratings = values["rating"]
    for axes, fit in zip(panels, fits.to_dict("records"), strict=True):
        scaled = as_rated(values, fit["model"], fit["gamma"])
        heights = np.interp(scaled, (scaled.min(), scaled.max()), (ratings.min(), ratings.max()))
        axes.bar(values["column"], heights, color=_SKY, label="Model")
        axes.plot(values["column"], ratings, "ko", markersize=4, label="People")
        title = f"{MODELS[fit['model']]}: γ = {fit['gamma']:.2f}, R² = {fit['r_squared']:.3f}"
        axes.set_title(title, loc="left")
        axes.set(ylabel=rated, ylim=(0, 100))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return figure


def predictions(values: pd.DataFrame) -> Figure:
    figure, panels = _one_row_per_model(values)
    for axes, (model, name) in zip(panels, MODELS.items(), strict=True):
        bars = axes.bar(values["column"], values[model].fillna(0), color=_SKY)
        labels = ["undef." if np.isnan(v) else f"{v:.2f}".replace("-", "−") for v in values[model]]
        axes.bar_label(bars, labels, fontsize=7, padding=1)
        axes.axhline(0, color="black", linewidth=0.6)
        axes.use_sticky_edges = False
        axes.margins(y=0.2)
        axes.set_ylabel(name)
    return figure


def _one_row_per_model(values: pd.DataFrame) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(7.2, 6), layout="constrained")
    panels = list(figure.subplots(len(MODELS), sharex=True))
    rows = values[["column", "a", "b", "c", "d"]].to_numpy()
    labels = [f"{column}\n{a}/{a + b}\n{c}/{c + d}" for column, a, b, c, d in rows]
    panels[-1].set_xticks(values["column"], labels, fontsize=7)
    panels[-1].set_xlim(0.4, len(values) + 0.6)
    panels[-1].set_xlabel("Column, over the effect’s frequency with the cause and without it")
    return figure, panels


def support_against_chi_square(values: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(7.2, 3.2), layout="constrained")
    axes, looks = figure.subplots(), ((BLUE, "o"), (ORANGE, "s"), (GREEN, "^"))
    for (_, rows), (colour, marker) in zip(values.groupby("c"), looks, strict=True):
        label = f"Base rate {(rows['c'] / (rows['c'] + rows['d'])).iloc[0]:g}"
        axes.plot(
            rows["chi_square"], rows["support"], marker=marker, color=colour, ms=4, label=label
        )
    axes.set(xlabel="χ²", ylabel="Support (log odds)")
    axes.legend()
    return figure


def superlead(beliefs: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(7.2, 2.9), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, (name, rows) in zip(panels, beliefs.groupby("superlead", sort=False), strict=True):
        places = np.arange(len(rows))
        for pencil, shift, colour, hatch in (("B", -0.2, BLUE, ""), ("C", 0.2, ORANGE, "//")):
            axes.bar(places + shift, rows[pencil], 0.38, color=colour, hatch=hatch, label=pencil)
        axes.set_xticks(places, [stage[0].upper() + stage[1:] for stage in rows["stage"]])
        axes.set_title(f"Superlead is {name} (prior {rows['prior'].iloc[0]:.2f})")
        axes.set_xlabel("Evidence so far")
    panels[0].set(ylabel="P(has superlead)", ylim=(0, 1.03))
    panels[0].legend(title="Pencil")
    return figure
