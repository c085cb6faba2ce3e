"""The figures on function learning."""

import itertools

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from induce.io.plotting import BLUE, GREEN, ORANGE
from induce.papers.griffiths2008.designs import DELOSH, TRAINED_RANGE, Designs, transfer_means
from induce.papers.griffiths2008.gp_runs import LENGTH_FLOORS, NOISE_FLOORS, REPEATS_COUNTED
from jaxgp import PRESETS

_CURVES = {
    "true": ("True function", "0.45", ":"),
    "griffiths2008": ("LQR, griffiths2008", BLUE, "-"),
    "default": ("LQR, default", GREEN, "-."),
    "exam": ("EXAM, fitted", ORANGE, "--"),
}


def difficulty(designs: Designs, cells: dict[str, pd.DataFrame]) -> Figure:
    """`cells` has the GP columns as `griffiths2008`, `default`, `mcmc` and `published`."""
    figure = Figure(figsize=(7.2, 6.2), layout="constrained")
    human, ours = designs.rows[["human"]], cells["griffiths2008"]
    panels = [
        ("(a) LQR, griffiths2008", human, "People (MAD)", ours[["LQR"]], "Model (MAD)"),
        ("(b) LQR, default", human, "People (MAD)", cells["default"][["LQR"]], "Model (MAD)"),
        ("(c) All GP cells", cells["published"], "Published (MAD)", ours, "Computed (MAD)"),
        ("(d) All GP cells", ours, "Quadrature (MAD)", cells["mcmc"], "MCMC (MAD)"),
    ]
    groups = [
        (~designs.is_doubtful, "o", BLUE, "Other rows"),
        (designs.is_doubtful, "x", ORANGE, "Byun’s quadratic and cyclic (doubtful)"),
    ]
    for axes, (title, x, x_label, y, y_label) in zip(
        figure.subplots(2, 2).flat, panels, strict=True
    ):
        axes.axline((0, 0), slope=1, color="0.8", linewidth=0.8)
        for rows, marker, colour, label in groups:
            points = x[rows].to_numpy().ravel(), y[rows].to_numpy().ravel()
            axes.plot(*points, marker, color=colour, markersize=4.5, alpha=0.8, label=label)
        axes.set(
            title=title, xlabel=x_label, ylabel=y_label, xlim=(-0.03, 0.72), ylim=(-0.03, 0.72)
        )
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def extrapolation(curves: pd.DataFrame) -> Figure:
    """The models' curves and people's means, in a panel for each of DeLosh's functions."""
    figure = Figure(figsize=(7.2, 3.4), layout="constrained")
    panels = figure.subplots(1, 3, sharey=True)
    for axes, name, x, human in zip(panels, DELOSH, *transfer_means(), strict=True):
        axes.axvspan(*TRAINED_RANGE, color="0.92", label="Training region")
        axes.plot(x, human, "k.", markersize=4, label="People", zorder=3)
        own = curves[curves["function"] == name]
        for column, (label, colour, line) in _CURVES.items():
            axes.plot(own["x"], own[column], line, color=colour, linewidth=1.3, label=label)
        axes.set(title=name.capitalize(), xlabel="Stimulus", xlim=(0, 100), ylim=(0, 260))
    panels[0].set_ylabel("Response")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def settings(table: pd.DataFrame) -> Figure:
    """The correlation with human difficulty under each setting of the priors."""
    figure = Figure(figsize=(7.2, 5.6), layout="constrained")
    grid, preset = figure.subplots(2, 2, sharex=True, sharey=True), PRESETS["griffiths2008"]
    measures = {"pearson": "all 13 rows", "pearson_without_doubtful": "11 rows"}
    for axes, (repeats, measure) in zip(
        grid.flat, itertools.product(REPEATS_COUNTED, measures), strict=True
    ):
        rows = table[table["repeats_counted"] == repeats]
        values = rows.pivot(index="noise_min", columns="length_min", values=measure).to_numpy()
        mesh = axes.pcolormesh(values, cmap="cividis", vmin=0, vmax=1)
        for (i, j), value in np.ndenumerate(values):
            text, colour = f"{value:z.2f}".replace("-", "−"), "black" if value > 0.55 else "white"
            axes.text(j + 0.5, i + 0.5, text, ha="center", va="center", color=colour)
        axes.set_xticks(np.arange(len(LENGTH_FLOORS)) + 0.5, [f"{v:g}" for v in LENGTH_FLOORS])
        axes.set_yticks(np.arange(len(NOISE_FLOORS)) + 0.5, [f"{v:g}" for v in NOISE_FLOORS])
        counted = "Each stimulus once" if repeats == 1 else f"All {repeats} repeats"
        axes.set(title=f"{counted}, {measures[measure]}", xlabel="Lower bound of the length")
        axes.set_ylabel("Lower bound of the noise σ")
        axes.label_outer()
        if repeats == 1:
            corner = LENGTH_FLOORS.index(preset.length[0]), NOISE_FLOORS.index(preset.noise[0])
            axes.add_patch(Rectangle(corner, 1, 1, fill=False, linewidth=2))
    figure.colorbar(mesh, ax=grid, label="Pearson’s r with human difficulty", extend="min")
    return figure
