"""The figures of causal induction: predictions, fits and simulations."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from causal.contingency import DIRECTIONS
from induce.causal.reading.judgements import Judgements
from induce.causal.reading.tables import CELLS, INTERVENED, Tables
from induce.execution.episodes import combinations, distinct
from induce.io.plotting import (
    BLUE,
    GREEN,
    ORANGE,
    Axes,
    episode_title,
    first_panels,
    panels,
    shortened,
    wrapped,
)
from induce.io.table import Numbers

_NAMES = {
    "delta_p": "ΔP",
    "power": "Causal power",
    "chi_square": "χ²",
    "support": "Support (log odds)",
    "p_link": "P(link)",
    "strength": "Strength",
}
_MOST_SUMMARIES = 16
_LOOKS = ((BLUE, "o"), (ORANGE, "s"), (GREEN, "^"))
_MOST_LABELLED, _MOST_AS_VECTORS, _MOST_PANELS = 30, 5000, 12


def draw_judgements(judgements: Judgements, measures: Mapping[str, Numbers], path: Path) -> None:
    """A panel for each measure: against any ratings, or else table by table."""
    count, is_rated = len(judgements.rows), np.isfinite(judgements.rating).any()
    is_labelled = not is_rated and count <= _MOST_LABELLED
    heights = judgements.rating if is_rated else np.arange(1, count + 1)
    title = "Ratings against each measure" if is_rated else "Each measure, table by table"
    with panels(path, len(measures), title, max(2.6, 0.8 + 0.14 * count * is_labelled)) as axes:
        for each, (name, values) in zip(axes, measures.items(), strict=True):
            each.axvline(0, color="0.8", linewidth=0.8)
            _scatter(each, values, heights, judgements.tables.direction)
            each.set_xlabel(_NAMES.get(name, name))
            names = "a, b, c, d" if judgements.tables.written is None else "Trials"
            each.set_ylabel("Rating" if is_rated else names if is_labelled else "Table")
            if is_labelled:
                each.set_yticks(heights, table_labels(judgements.tables.described(False)))
                each.grid(axis="y", color="0.92")
            if not is_rated:
                each.set_ylim(count + 0.6, 0.4)


def draw_beliefs(judgements: Judgements, measures: Mapping[str, Numbers], path: Path) -> None:
    """For the first episodes, a line for each cause over the trials."""
    several, episode = judgements.tables.several, combinations(*judgements.identities.T)
    cause = np.full(len(episode), "") if several is None else several.labels()["judged"]
    name = "p_link" if "p_link" in measures else list(measures)[-1]
    count = min(episode.max() + 1, _MOST_PANELS)
    title = "Beliefs, trial by trial"
    if count <= episode.max():
        title += f", in the first {count} of {episode.max() + 1:,} episodes"
    with panels(path, count, title) as axes:
        for place, each in enumerate(axes):
            for label in dict.fromkeys(cause):
                values = measures[name][(episode == place) & (cause == label)]
                each.plot(1 + np.arange(len(values)), values, ".-", label=label)
            each.set(xlabel="Trial", ylabel=_NAMES.get(name, name))
            each.set_title(episode_title(judgements.table, judgements.rows[episode == place][0]))
            each.locator_params(axis="x", integer=True)


def draw_fit(ratings: pd.DataFrame, path: Path, title: str) -> None:
    """Ratings against fitted values, and their means for each table if tables repeat.

    `ratings` has `fitted`, `rating`, `direction` and the number of each row's `table`.
    """
    views = {"Every rating": ratings}
    if ratings["table"].duplicated().any():
        views["The mean for each table"] = ratings.groupby("table").mean()
    with panels(path, len(views), title, 3.2) as axes:
        for each, (name, view) in zip(axes, views.items(), strict=True):
            each.axline((view["fitted"].iloc[0],) * 2, slope=1, color="0.6", linewidth=0.8)
            _scatter(each, view["fitted"], view["rating"], view["direction"])
            each.set(xlabel="Fitted", ylabel="Rating", title=name)


def draw_summary(summary: pd.DataFrame, apart: list[str], path: Path, title: str) -> None:
    """A panel for each value of the columns `apart`."""
    groups = (
        first_panels(list(summary.groupby(apart)), _MOST_SUMMARIES) if apart else [((), summary)]
    )
    count = max(len(rows) for _, rows in groups)
    is_labelled = count <= _MOST_LABELLED
    with panels(path, len(groups), title, max(2.6, 0.8 + 0.14 * count * is_labelled)) as every:
        for axes, (levels, rows) in zip(every, groups, strict=True):
            heights, mean = rows["condition"], rows["mean"]
            axes.hlines(heights, mean - rows["sd"], mean + rows["sd"], color="0.7")
            _scatter(axes, mean, heights, rows["direction"].map(DIRECTIONS.index))
            if is_labelled:
                axes.set_yticks(heights, table_labels(rows))
            names = "Trials" if "sequence" in summary else "a, b, c, d"
            axes.set(xlabel="Rating", ylabel=names if is_labelled else "Condition")
            axes.set_title(wrapped(", ".join(map("{}={}".format, apart, levels)), 36))
            axes.invert_yaxis()
        for axes in every[1:]:
            axes.sharex(every[0])
        every[0].autoscale(axis="x")


def _scatter(axes: Axes, x: Any, y: Any, direction: Any) -> None:
    for code in np.unique(direction).astype(int):
        rows, (colour, marker) = direction == code, _LOOKS[code]
        axes.plot(
            x[rows],
            y[rows],
            marker,
            color=colour,
            alpha=0.75,
            markersize=4,
            label=DIRECTIONS[code].capitalize(),
            rasterized=len(x) > _MOST_AS_VECTORS,
        )


def as_stimuli(tables: Tables) -> pd.Series:
    """Each one's label, as a category. They are in order of direction, and then of ΔP."""
    first, same = distinct(tables.conditions())
    kept = tables.take(first)
    labels = pd.Series(table_labels(described := kept.described(whole=False)))
    if len(np.unique(tables.direction)) > 1:
        labels += pd.Series([f" {DIRECTIONS[each]}" for each in kept.direction])
    # A label is short, and so can be the same for different trials.
    turn = labels.groupby(labels).cumcount() + 1
    labels = labels.mask(labels.duplicated(keep=False), labels + " (" + turn.astype(str) + ")")
    with_cause, without = (described[a] / (described[a] + described[b]) for a, b in ("ab", "cd"))
    order = np.lexsort((without, (with_cause - without).round(9), kept.direction))
    return pd.Series(pd.Categorical(labels, labels[order]).take(same), name="table")


def table_labels(tables: pd.DataFrame) -> list[str]:
    """A short label for each row: its sequence or its four counts, and the cause that is judged."""
    labels = [", ".join(f"{cell:g}" for cell in row) for row in tables[[*CELLS]].to_numpy()]
    labels = [shortened(it, 40) for it in tables["sequence"]] if "sequence" in tables else labels
    if "judged" in tables:
        return list(map("{}: {}".format, tables["judged"], labels))
    if set(INTERVENED) <= set(tables):
        return list(map("{} ({:g} intervened)".format, labels, tables[[*INTERVENED]].sum(axis=1)))
    return labels
