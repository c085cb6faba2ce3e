"""The figures of `check` and `power`: values beside their 95% bands."""

import textwrap
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from induce.io.plotting import BLUE, ORANGE, Axes, draw_intervals, first_panels, panels, wrapped
from induce.simulation.statistics import Situations, Statistic

MOST_PANELS, _MOST_LABELS = 36, 30


def draw_bands(
    path: Path,
    cells: pd.DataFrame,
    verdicts: pd.Series,
    statistics: Mapping[str, Statistic],
    situations: Situations,
    by: list[str],
) -> None:
    """A panel for each statistic in each condition of `by`. Single cells go side by side."""
    is_single = (cells["at"] == "all").groupby(cells["statistic"]).transform("all")
    levels = cells["condition"].str.replace(r"(^|, )[^=]*=", r"\1", regex=True)
    cells = cells.assign(
        at=cells["at"].mask(is_single & (cells["condition"] != ""), levels),
        condition=cells["condition"].mask(is_single, ""),
        is_single=is_single,
    )
    groups = list(cells.groupby(["statistic", "condition"], sort=False))
    groups, conditions = first_panels(groups, MOST_PANELS), cells["condition"][~is_single].nunique()
    columns = conditions if 1 < conditions <= 4 else None
    title = "People with 95% intervals, and the model's median and 95% band"
    title += "" if situations.has_one_scale else ",\nas shares of each episode's scale"
    words = {"stimulus": situations.stimulus.name, "role": situations.role}
    with panels(path, len(groups), title, 2.9, columns=columns) as axes:
        first: dict[str, Axes] = {}
        for each, (key, rows) in zip(axes, groups, strict=True):
            statistic, condition = map(str, key)
            if first.setdefault(statistic, each) is not each:
                each.sharey(first[statistic])
            _draw_cells(each, rows)
            verdict = f"{statistic}: {verdicts[statistic]}{' overall' if condition else ''}"
            heading = verdict if cells["statistic"].nunique() > 1 else ""
            each.set_title("\n".join(filter(None, [heading, wrapped(condition, 44)])))
            *_, measure, across = statistics[statistic]
            across = ", ".join(by) if rows["is_single"].all() else across.format(**words)
            each.set(xlabel=across, ylabel=measure.format(**words))
        for each in axes:
            each.autoscale(axis="y")


def draw_power(path: Path, table: pd.DataFrame, goal: float, alpha: float) -> None:
    """A panel for each term: its power against the number of participants."""
    groups = table.groupby(["parameter", "term"], sort=False)
    with panels(path, len(groups), f"Power at α = {alpha:g}, with 95% intervals") as axes:
        for each, (key, rows) in zip(axes, groups, strict=True):
            sizes = rows["participants"]
            each.axhline(goal, color="0.6", linewidth=0.8, label=f"{goal:.0%}")
            each.fill_between(
                sizes, rows["lower"], rows["upper"], color=BLUE, alpha=0.2, linewidth=0
            )
            each.vlines(sizes, rows["lower"], rows["upper"], color=BLUE, linewidth=0.8)
            each.plot(
                sizes, rows["power"], "o-", color=BLUE, markersize=4, label="Simulated studies"
            )
            each.set(xlabel="Participants in all", ylabel="Power", ylim=(0, 1.03), xticks=sizes)
            each.set_title(textwrap.fill(f"{key[0]}: {key[1]} = {rows['effect'].iloc[0]:.3g}", 44))


def label_places(axes: Axes, names: list[str]) -> None:
    """The names go at 0, 1, 2 and so on, unless there are too many to read."""
    labels = [wrapped(each, 30, 60) for each in names] if len(names) <= _MOST_LABELS else []
    axes.set_xticks(range(len(labels)), labels, rotation=90 * (len("".join(labels)) > 36), size=7)
    axes.set(xlim=(-0.8, len(names) - 0.2))


def _draw_cells(axes: Axes, rows: pd.DataFrame) -> None:
    """People's values over the model's band: a curve for numbered cells, and otherwise bars."""
    rows = rows.assign(x=pd.to_numeric(rows["at"], errors="coerce"))
    is_curve = len(rows) > 1 and np.isfinite(rows["x"]).all() and not rows["is_single"].any()
    rows = rows.sort_values("x") if is_curve else rows
    x, band = rows["x"].to_numpy(), (rows["lower"], rows["upper"])
    if is_curve:
        axes.fill_between(x, *band, color=BLUE, alpha=0.25, linewidth=0, label="Model")
        axes.plot(x, rows["simulated"], color=BLUE, linewidth=1)
    else:
        x = np.arange(len(rows))
        axes.bar(x, band[1] - band[0], 0.6, band[0], color=BLUE, alpha=0.25, label="Model")
        axes.hlines(rows["simulated"], x - 0.3, x + 0.3, color=BLUE, linewidth=1)
        label_places(axes, list(rows["at"]))
        axes.use_sticky_edges = False
    draw_intervals(axes, x, *rows[["observed_lower", "observed_upper"]].to_numpy(float).T)
    is_outside, observed = rows["outside"].to_numpy(), rows["observed"].to_numpy()
    for flags, style, colour, label in (
        (~is_outside, "o", "k", "People"),
        (is_outside, "D", ORANGE, "People, outside the band"),
    ):
        if flags.any():
            axes.plot(x[flags], observed[flags], style, color=colour, markersize=3, label=label)
