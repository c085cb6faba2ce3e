"""What `--by` shows apart, and the figure that `predict` and `compare` draw for it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from induce.io.plotting import BLUE, GREEN, ORANGE, draw_intervals, first_panels, panels, wrapped
from induce.io.table import Codes, Numbers
from induce.messages import InputError, log
from induce.options import Names, split_names
from induce.simulation.statistics import binned, cell_means
from induce.verbs.reporting.bands import MOST_PANELS, label_places

_MOST_CONDITIONS, _MOST_UNASKED = 100, 12
_COLOURS = (BLUE, ORANGE, GREEN, "#CC79A7", "#56B4E9", "#E69F00")


class Means(NamedTuple):
    """What to average, with an entry for each row."""

    stimulus: pd.Series
    """A number or a label, under the name of its axis. Rows that it lacks are left out."""
    participant: Codes
    responses: Numbers
    """NaN where there is none."""
    models: Mapping[str, Numbers]
    measure: str


class Panels:
    """One for each combination of the labels that a reading's `rows` have in the columns `by`."""

    def __init__(self, reading: Any, by: Names) -> None:
        table, rows = reading.table, reading.rows
        labels = {name: table.labelled(name, rows) for name in split_names(by)}
        for role in filter(table.has_labels, () if labels else reading.kept_apart):
            more = table.labelled(role, rows)
            labels |= {role: more} if 1 < len(more[1]) <= _MOST_UNASKED else {}
        frame = pd.DataFrame({name: _in_order(*each) for name, each in labels.items()})
        self.columns = list(labels)
        self.of_row, self.titles = np.zeros(len(rows), int), np.array([""])
        if labels:
            groups = frame.groupby(list(frame), observed=True)
            if groups.ngroups > _MOST_CONDITIONS:
                raise InputError(
                    f"--by gives {groups.ngroups:,} conditions. The most is {_MOST_CONDITIONS}."
                )
            self.of_row = groups.ngroup().to_numpy()
            self.titles = np.array([", ".join(map("{}={}".format, frame, it)) for it, _ in groups])

    def draw(self, path: Path, means: Means, title: str) -> None:
        """People's means, and each model's, with 95% intervals between people."""
        stimulus = binned(means.stimulus, self.of_row)
        titles = first_panels(self.titles, MOST_PANELS)
        is_labelled = isinstance(stimulus.dtype, pd.CategoricalDtype)
        at = stimulus.cat.codes if is_labelled else stimulus
        # Where people answered at all, a model's mean is over the same rows as theirs.
        is_answered = pd.Series(np.isfinite(means.responses))[at.index]
        at = at[is_answered | ~is_answered.groupby([self.of_row[at.index], at]).transform("any")]
        models, people = (
            [
                cell_means(each, means.participant, self.of_row, at[np.isfinite(each[at.index])])
                for each in sets
            ]
            for sets in (means.models.values(), [means.responses])
        )
        with panels(path, len(titles), title, 2.9) as axes:
            for panel, (each, heading) in enumerate(zip(axes, titles, strict=True)):
                for place, (label, cells) in enumerate(zip(means.models, models, strict=True)):
                    x, mean, reach = cells[cells["panel"] == panel].to_numpy().T[1:]
                    colour, style = _COLOURS[place % len(_COLOURS)], "_" if is_labelled else ".-"
                    band = each.vlines if is_labelled or len(x) == 1 else each.fill_between
                    band(x, mean - reach, mean + reach, color=colour, alpha=0.2)
                    each.plot(x, mean, style, color=colour, label=wrapped(label, 24))
                x, mean, reach = people[0][people[0]["panel"] == panel].to_numpy().T[1:]
                if len(x):
                    draw_intervals(each, x, mean - reach, mean + reach)
                    each.plot(x, mean, "ko", markersize=3, label="People")
                if is_labelled:
                    label_places(each, list(stimulus.cat.categories))
                each.sharey(axes[0])
                each.set(xlabel=stimulus.name, ylabel=means.measure)
                each.set_title(wrapped(heading, 44))
            axes[0].autoscale(axis="y")


def _in_order(codes: Codes, words: list[str]) -> pd.Categorical:
    """Each row's label. Numbers come first, by their size, and then words by the alphabet."""
    labels = pd.DataFrame({"size": pd.to_numeric(pd.Series(words), errors="coerce"), "word": words})
    order = labels.sort_values(["size", "word"])["word"].unique()
    return pd.Categorical(np.array(words, object)[codes], order)


def panels_to_plot(reading: Any, by: Names, plot: object) -> Panels | None:
    """The panels, if any, of a verb in which `by` changes nothing but the plot."""
    if by and plot is None:
        log.warning("--by has no effect without --plot.")
    return Panels(reading, by) if by else None
