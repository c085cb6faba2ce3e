"""The figures of `compare`, `recover` and `design`."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from induce.io.plotting import BLUE, GREEN, ORANGE, Axes, panels, wrapped
from induce.settings import Parameter

_KINDS = {"model": (BLUE, "o"), "baseline": (ORANGE, "s"), "benchmark": (GREEN, "D")}
_ON_PART = ", by its gap on {:,} responses"


def draw_comparison(path: Path, table: pd.DataFrame, held_out: str | None, unit: str) -> None:
    """A panel for each measure, with a row for each model in the order of the ranking."""
    title = f"Holding out {held_out}" if held_out else "On the fitted data"
    title += ", with 95% intervals of the gap from the best"
    measures = {
        "log_likelihood": "Log likelihood per response (higher is better)",
        "rmse": f"RMSE (lower is better)\n{unit}",
    }
    measures = {name: label for name, label in measures.items() if name in table}
    # A row that answers fewer responses is placed by its gap, since its own score is on others.
    is_whole = table["responses"] == table["responses"].max()
    names = table["model"].where(is_whole, table["model"] + table["responses"].map(_ON_PART.format))
    with panels(path, len(measures), title, max(2.4, 0.5 + 0.28 * len(table)), width=4.4) as axes:
        for each, (name, label) in zip(axes, measures.items(), strict=True):
            best = (table[name] - table[f"{name}_gap"])[is_whole].median()
            for kind, rows in table.groupby("kind", sort=False):
                colour, marker = _KINDS[str(kind)]
                at, *ends = (best + rows[f"{name}_gap{end}"] for end in ("", "_lower", "_upper"))
                each.hlines(rows.index, *ends, color=colour)
                each.plot(at, rows.index, marker, color=colour, label=str(kind).capitalize())
            each.set_yticks(table.index, [textwrap.fill(n, 30) * (name != "rmse") for n in names])
            each.set(xlabel=label, ylim=(len(table) - 0.4, -0.6))
            each.grid(axis="y", color="0.92")


def draw_recovery(
    path: Path,
    estimates: pd.DataFrame,
    verdicts: pd.Series,
    matrices: Sequence[pd.DataFrame],
    scales: Mapping[tuple[str, str], Parameter],
) -> None:
    """The confusion `matrices`, and then a panel of estimates for each parameter of each model."""
    groups = estimates.groupby(["model", "parameter"], sort=False)
    title = "Recovery, with 95% intervals" if len(groups) else "Recovery"
    with panels(path, len(groups) + len(matrices), title) as axes:
        for each, matrix in zip(axes, matrices, strict=False):
            _draw_matrix(each, matrix)
        for each, (key, rows), verdict in zip(axes[len(matrices) :], groups, verdicts, strict=True):
            model, name = map(str, key)
            _draw_estimates(each, rows, scales.get((model, name)))
            each.set_title(f"{wrapped(model, 36, 72)}\n{textwrap.fill(f'{name}: {verdict}', 36)}")


def _draw_estimates(axes: Axes, rows: pd.DataFrame, scale: Parameter | None) -> None:
    """Recovered against true values, on logarithmic axes if the parameter's own scale is."""
    true, estimate, ends = rows["true"], rows["estimate"], [rows["true"].min(), rows["true"].max()]
    is_one_value = math.isclose(*ends)
    is_logarithmic = bool(scale and scale._is_logarithmic and ends[0] > 0)
    floor = ends[0] / 100 if is_logarithmic else -np.inf
    if is_logarithmic:
        axes.set(xscale="log", yscale="log")
        if is_one_value:
            axes.set_xlim(ends[0] / 2, ends[1] * 2)
    axes.plot(ends, ends, color="0.6", linewidth=0.8, label="Perfect recovery")
    if is_one_value:
        axes.axhline(ends[0], color="0.6", linewidth=0.8)
    is_low = estimate < floor
    axes.plot(
        true[~is_low], estimate[~is_low], "o", color=BLUE, markersize=3, label="A simulated study"
    )
    if is_low.any():
        axes.plot(true[is_low], [floor] * is_low.sum(), "v", color=BLUE, label="Lower than drawn")
    axes.set(xlabel="True", ylabel="Recovered", ylim=axes.get_ylim())
    axes.vlines(true, rows["lower"], rows["upper"], color=BLUE, alpha=0.3, linewidth=1)
    for axis in (axes.xaxis, axes.yaxis) if is_logarithmic else ():
        _mark_logarithmic(axis)


def _mark_logarithmic(axis: Any) -> None:
    """A few plain numbers, however many powers of ten the axis covers."""
    from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

    low, high = axis.get_view_interval()
    multiples = (1, 3) if high < 300 * low else (1,)
    axis.set_major_locator(MaxNLocator(3) if high < 10 * low else LogLocator(subs=multiples))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter("{x:g}")


def _draw_matrix(axes: Axes, matrix: pd.DataFrame) -> None:
    """A matrix of probabilities as shaded cells, each with its number."""
    axes.imshow(matrix, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), value in np.ndenumerate(matrix.to_numpy()):
        text, colour = f"{value:.2f}" if np.isfinite(value) else "–", "w" if value > 0.5 else "k"
        axes.text(column, row, text, ha="center", va="center", color=colour)
    names = [textwrap.fill(name, 16, break_long_words=False) for name in matrix.columns]
    widest = max(len(line) for name in names for line in name.splitlines())
    is_crowded = len(names) > 3 or widest * len(names) > 30
    axes.set_xticks(range(len(names)), names, rotation=90 * is_crowded)
    axes.set_yticks(range(len(names)), names)
    given, asked = matrix.index.name, matrix.columns.name
    axes.set(xlabel=f"{asked} model".capitalize(), ylabel=f"{given} model".capitalize())
    axes.set_title(f"P({asked} | {given})")


def draw_design(
    questions: pd.DataFrame,
    expected: Float[np.ndarray, "models draws questions"],
    names: list[str],
    measure: str,
    path: Path,
    trials: pd.DataFrame | None = None,
) -> None:
    """Each model's median and middle 80%, over its draws, for each row of `questions`.

    With `trials`, which has `at`, `y` and `phase`, the questions are places along one curve.
    """
    at = questions.iloc[:, 0]
    title, is_curve = "What each model expects", trials is not None
    with panels(path, 1, title, 3.4) as (axes,):
        for place, (name, draws) in enumerate(zip(names, expected, strict=True)):
            low, middle, high = np.quantile(draws, [0.1, 0.5, 0.9], axis=0)
            x = at.to_numpy() if is_curve else np.arange(len(at)) + 0.4 * place / len(names)
            colour = (BLUE, ORANGE, GREEN)[place] if place < 3 else f"C{place}"
            (axes.fill_between if is_curve else axes.vlines)(x, low, high, color=colour, alpha=0.25)
            axes.plot(
                x,
                middle,
                "-" if is_curve else "o",
                color=colour,
                markersize=4,
                label=wrapped(name, 24),
            )
        if trials is None:
            cells = questions.map(lambda cell: cell if isinstance(cell, str) else f"{cell:g}")
            axes.set_xticks(np.arange(len(at)), list(cells.agg(", ".join, axis=1)), rotation=90)
        else:
            training, tests = (trials[trials["phase"] == each] for each in ("train", "test"))
            axes.plot(training["at"], training["y"], "k.", label="Training")
            floor = axes.get_xaxis_transform()
            axes.plot(tests["at"], np.full(len(tests), 0.02), "k|", transform=floor, label="Tests")
        axes.set(xlabel=", ".join(questions.columns), ylabel=measure)
