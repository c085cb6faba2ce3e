"""The figures of choices: rewards by trial, and beliefs as a map."""

from pathlib import Path

import numpy as np
import pandas as pd

from induce.choice.reading.picks import PickTable
from induce.io.plotting import BLUE, ORANGE, Axes, episode_title, first_panels, panels, wrapped
from induce.io.table import Codes, Numbers
from induce.simulation.statistics import cell_means
from induce.verbs.reporting.bands import MOST_PANELS
from induce.verbs.reporting.conditions import Means

_MAPS = {"mean": "Expected reward", "sd": "Its sd", "p_choice": "Probability of the next pick"}


def draw_prediction(
    path: Path, picks: PickTable, means: Means, chances: Numbers, row: int, maps: dict[str, Numbers]
) -> None:
    """The `maps` have the beliefs about every option before the pick in this row."""
    earlier = picks.options[picks.rounds.picks[picks.round[row], : picks.turn[row] + 1]]
    maps = maps if picks.options.shape[1] <= 2 else {}
    whose = episode_title(picks.table, row).replace("\n", " ") or "the round"
    title = "Everyone's trials"
    if maps:
        title += f", and the beliefs before the last pick of {whose}"
    with panels(path, 2 + len(maps), title, 2.9, 3.4) as axes:
        rewards, probability = axes[-2:]
        for label, values in means.models.items():
            _by_trial(rewards, values, means.participant, means.stimulus, BLUE, label)
        _draw_people(rewards, probability, picks, chances)
        for each, (name, values) in zip(axes, maps.items(), strict=False):
            _draw_map(each, picks, values, earlier, _MAPS[name])


def draw_fit(path: Path, picks: PickTable, chances: Numbers, title: str) -> None:
    with panels(path, 2, title, 2.9, 3.4) as (rewards, probability):
        _draw_people(rewards, probability, picks, chances)


def draw_summary(
    path: Path, summary: pd.DataFrame, apart: list[str], people: pd.DataFrame | None, title: str
) -> None:
    """The mean reward on each trial, for each group `apart`, beside any real people's."""
    groups = first_panels(list(summary.groupby(apart)) if apart else [((), summary)], MOST_PANELS)
    with panels(path, len(groups), title, 2.9) as axes:
        for each, (key, rows) in zip(axes, groups, strict=True):
            trial, mean, sd = (rows[name].to_numpy(float) for name in ("trial", "mean", "sd"))
            each.fill_between(trial, mean - sd, mean + sd, color=BLUE, alpha=0.2, linewidth=0)
            each.plot(trial, mean, color=BLUE, label="Model")
            if people is not None:
                rewards, who = people["y"].to_numpy(), people["participant"].to_numpy()
                _by_trial(
                    each, rewards, who, people["trial"], "k", "All the people, with a 95% interval"
                )
            each.sharey(axes[0])
            each.set(xlabel="Trial", ylabel="Mean reward")
            each.set_title(wrapped(", ".join(map("{}={}".format, apart, key)), 44))
        axes[0].autoscale(axis="y")


def _draw_people(rewards: Axes, probability: Axes, picks: PickTable, chances: Numbers) -> None:
    rows = np.flatnonzero(picks.is_choice)
    who, trial = picks.rounds.identities[picks.round[rows], 0], pd.Series(picks.trials()[rows])
    _by_trial(rewards, picks.scales.comparable(picks.y)[rows], who, trial, "k", "People")
    _by_trial(probability, chances, who, trial, BLUE, None)
    probability.axhline(1 / len(picks.options), color="0.6", linewidth=0.8, label="Chance")
    rewards.set(xlabel="Trial", ylabel=picks.scales.measure("Mean reward"))
    probability.set(xlabel="Trial", ylabel="Model's probability of people's pick", ylim=(0, None))


def _by_trial(
    axes: Axes, values: Numbers, who: Codes, trial: pd.Series, colour: str, label: str | None
) -> None:
    """The mean, with its 95% interval over people."""
    cells = cell_means(values, who, np.zeros_like(who), trial[np.isfinite(values)])
    x, mean, reach = cells[["at", "mean", "reach"]].to_numpy(float).T
    axes.fill_between(x, mean - reach, mean + reach, color=colour, alpha=0.15, linewidth=0)
    axes.plot(x, mean, ".-", color=colour, markersize=4, linewidth=1, label=label)


def _draw_map(axes: Axes, picks: PickTable, values: Numbers, route: np.ndarray, name: str) -> None:
    """A value for every option, as a curve or as shades, under the `route` of picks so far."""
    options = picks.options
    if options.shape[1] == 1:
        axes.plot(options[:, 0], values, ".-", color=BLUE)
        axes.set(xlabel=picks.x_roles[0], ylabel=name)
        route = np.column_stack([route[:, 0], np.interp(route[:, 0], options[:, 0], values)])
    else:
        grid = pd.Series(values, pd.MultiIndex.from_arrays(list(options.T[::-1]))).unstack()
        mesh = axes.pcolormesh(grid.columns, grid.index, grid, cmap="Blues", shading="nearest")
        axes.figure.colorbar(mesh, ax=axes)
        axes.set(xlabel=picks.x_roles[0], ylabel=picks.x_roles[1], title=name)
    axes.plot(
        *route[:-1].T, "o", color="k", markerfacecolor="w", markersize=4, label="Earlier picks"
    )
    axes.plot(*route[-1], "X", color=ORANGE, markersize=8, label="The next pick")
