"""The figures of function learning: predictions, fits and simulations."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from induce.function.reading.trials import TrialTable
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
from induce.io.table import Codes, Flags, Numbers, Table
from induce.messages import counted

_MOST_PANELS, _MOST_POINTS, _MOST_FEEDBACK = 12, 50, 500
_MOST_LABELS = 2
_BAND = "± 2 sd, without response noise"


def draw_predictions(
    trials: TrialTable, chosen: Flags, outputs: Mapping[str, Any], path: Path
) -> None:
    """A panel for each episode, or for a random few of many."""
    episodes = np.unique(trials.episode[chosen])
    picked = np.random.default_rng(0).permutation(episodes)[:_MOST_PANELS]
    title = "Predictions"
    if len(picked) < len(episodes):
        title += f" in {len(picked)} of {len(episodes):,} episodes, drawn at random"
    answers = pd.DataFrame(outputs, index=np.flatnonzero(chosen))
    with panels(path, len(picked), title) as axes:
        for each, episode in zip(axes, np.sort(picked), strict=True):
            rows = np.flatnonzero(trials.episode == episode)
            own = answers.loc[rows[chosen[rows]]]
            is_map = len(trials.x_roles) == 2 and own["n_seen"].nunique() == 1
            (_draw_map if is_map else _draw_episode)(each, trials, rows, own)
            troubles = "".join(f" ({name})" for name in sorted(set(own["status"]) - {"ok"}))
            each.set_title(episode_title(trials.table, rows[0], troubles))


def _draw_map(axes: Axes, trials: TrialTable, rows: np.ndarray, answers: pd.DataFrame) -> None:
    """Two input dimensions, with the output as colour."""
    from matplotlib.colors import Normalize

    shown, shades = rows[trials.is_training[rows]][: answers["n_seen"].max()], Normalize()
    shades.autoscale(np.ma.masked_invalid(np.append(answers["mean"], trials.y[shown])))
    (x1, x2), means = trials.x.T, answers["mean"]
    dots = axes.scatter(
        x1[means.index], x2[means.index], c=means, norm=shades, label="Model's mean"
    )
    look: dict[str, Any] = {"marker": "s", "edgecolors": "k", "label": "Feedback"}
    axes.scatter(x1[shown], x2[shown], c=trials.y[shown], norm=shades, **look)
    names = [str(trials.table.column(role).name) for role in (*trials.x_roles, "y")]
    axes.set(xlabel=names[0], ylabel=names[1])
    axes.figure.colorbar(dots, label=names[2])


def _draw_episode(axes: Axes, trials: TrialTable, rows: np.ndarray, answers: pd.DataFrame) -> None:
    """The predictions with the feedback and any responses, by stimulus or else by trial."""
    table, training = trials.table, trials.is_training[rows]
    # Predictions from different amounts of training do not lie on one curve.
    is_curve = answers["n_seen"].nunique() == 1 and len(trials.x_roles) == 1
    if is_curve:
        training = training & (np.cumsum(training) <= answers["n_seen"].max())
    position = trials.x[rows, 0] if is_curve else np.arange(1, len(rows) + 1)
    answers = answers.assign(at=position[np.searchsorted(rows, answers.index)]).sort_values("at")
    at, mean = answers["at"], answers["mean"]
    is_line = is_curve and at.nunique() > 1
    if "sd" in answers:
        band = axes.fill_between if is_line else axes.vlines
        edges = mean - 2 * answers["sd"], mean + 2 * answers["sd"]
        band(at, *edges, color=BLUE, alpha=0.2, linewidth=0 if is_line else 2, label=_BAND)
    style = ".-" if is_line else "."
    axes.plot(at, mean, style, color=BLUE, markersize=3, label="Model's mean")
    if "fitted" in answers and not np.allclose(answers["fitted"], mean, equal_nan=True):
        axes.plot(
            at, answers["fitted"], style, color=GREEN, markersize=3, label="Expected response"
        )
    if training.any():
        axes.plot(
            position[training], trials.y[rows][training], "k.", markersize=4, label="Feedback"
        )
    if np.isfinite(responses := trials.response[answers.index]).any():
        axes.plot(at, responses, "x", color=ORANGE, markersize=3.5, label="Response")

    axes.set_xlabel(str(table.column(trials.x_roles[0]).name) if is_curve else "Trial")
    axes.set_ylabel(str(table.column("y").name))


def draw_fit(
    trials: TrialTable,
    rows: Codes,
    fitted: Numbers,
    in_unit_scale: tuple[Numbers, Numbers] | None,
    strata: Codes,
    seen: Codes,
    path: Path,
    title: str,
) -> None:
    """Means over people, for the largest sets of episodes with the same training or task.

    Each response follows `seen` trials. Where displays differ, the fitted values and the responses
    also come `in_unit_scale`.
    """
    is_test = ~trials.is_training[rows]
    turn = trials.count_earlier(trials.is_training)[rows] + 1
    data = pd.DataFrame(
        {"response": trials.response[rows], "fitted": fitted, "row": rows, "seen": seen}
    )
    data["at"] = np.where(is_test, trials.x[rows, 0], turn)
    data.loc[~is_test, ["response", "fitted"]] = np.abs(
        data.loc[~is_test, ["response", "fitted"]].sub(trials.y[rows][~is_test], axis=0)
    )
    # Test responses are drawn against x, which needs one dimension.
    is_drawn = ~is_test | (len(trials.x_roles) == 1)
    groups = data[is_drawn].groupby([strata[is_drawn], is_test[is_drawn]])
    shown = groups.size().nlargest(_MOST_PANELS - 1).index.sort_values()
    if len(shown) < groups.ngroups:
        title += f". The {len(shown)} largest of {groups.ngroups} sets of episodes are shown."
    tests = pd.Series(strata[is_test]).groupby(trials.episode[rows][is_test])
    has_several_tests = tests.nunique().max() > 1
    with panels(path, len(shown) + 1, title) as (scatter, *axes):
        across, up = in_unit_scale or (fitted, trials.response[rows])
        scatter.plot(across, up, ".", color=BLUE, alpha=0.3, markersize=3, rasterized=True)
        scatter.axline((across[0], across[0]), slope=1, color="0.6", linewidth=0.8)
        scale = ", as a share of its display" if in_unit_scale else ""
        scatter.set(xlabel="Fitted", ylabel="Response", title=f"Every response{scale}")
        for each, key in zip(axes, shown, strict=True):
            _draw_means(each, trials, group := groups.get_group(key), bool(key[1]))
            if key[1] and has_several_tests:
                each.set_title(f"{each.get_title()}\n{_when(group['seen'])}")


def _when(seen: pd.Series) -> str:
    fewest = f"{seen.min():,} to " if seen.min() < seen.max() else ""
    return f"after {fewest}{counted(seen.max(), 'training trial')}"


def _draw_means(axes: Axes, trials: TrialTable, data: pd.DataFrame, is_test: bool) -> None:
    """People's means beside the fitted ones: of the test responses, or of the training errors."""
    bins = data["at"] if data["at"].nunique() <= _MOST_POINTS else pd.cut(data["at"], _MOST_POINTS)
    means = data.groupby(bins.rename("bin"))[["at", "response", "fitted"]].mean()
    axes.plot(means["at"], means["response"], "x", color=ORANGE, markersize=3.5, label="People")
    axes.plot(means["at"], means["fitted"], ".-", color=BLUE, markersize=2, label="Fitted")
    episodes, table = trials.episode[data["row"]], trials.table
    if is_test:
        _draw_feedback(axes, trials, data["seen"].groupby(episodes).max())
    labels = [
        *_shared_labels(table, data["row"].to_numpy()),
        counted(len(set(episodes)), "episode"),
    ]
    axes.set_title(wrapped(", ".join(labels), 44))
    axes.set_xlabel(str(table.column(trials.x_roles[0]).name) if is_test else "Training trial")
    axes.set_ylabel(
        "Mean response" if is_test else "Mean absolute error\n(the line has no response noise)"
    )


def _shared_labels(table: Table, rows: Codes) -> list[str]:
    """The task that these rows share, and a few other labels that set them apart from the rest."""
    tasks = [table.column("task").rename("task")] if table.has("task") else []
    others = [each for each in table.unused_columns() if each.nunique() > 1]
    shared = [each for each in tasks + others if each.iloc[rows].nunique(dropna=False) == 1]
    labels = (
        f"{each.name} {each.iloc[rows[0]]}" for each in shared if pd.notna(each.iloc[rows[0]])
    )
    return [shortened(each, 37) for each in labels][:_MOST_LABELS]


def _draw_feedback(axes: Axes, trials: TrialTable, seen: pd.Series) -> None:
    """The distinct trials among the first that each episode has `seen`, or a sample of many."""
    limit = seen.reindex(trials.episode, fill_value=0).to_numpy()
    shown = trials.is_training & (trials.count_earlier(trials.is_training) < limit)
    points = pd.DataFrame({"x": trials.x[shown, 0], "y": trials.y[shown]}).drop_duplicates()
    points = points.sample(min(len(points), _MOST_FEEDBACK), random_state=0)
    axes.plot(points["x"], points["y"], "k.", markersize=3, label="Feedback", zorder=1)


def draw_summary(
    summary: pd.DataFrame,
    apart: list[str],
    conditions: list[str],
    stimuli: list[str],
    path: Path,
    title: str,
) -> None:
    """The learning curve and each test, for each group `apart` in each condition of the design."""
    is_test = summary["phase"] == "test"
    has_several_tests = summary.loc[is_test, "block"].nunique() > 1
    names = list(dict.fromkeys([*apart, *conditions]))
    keys = [*names, "phase", summary["block"] * is_test]
    groups = first_panels([rows for _, rows in summary.groupby(keys, dropna=False)], _MOST_PANELS)
    with panels(path, len(groups), title) as axes:
        first_of_kind: dict[tuple[str, ...], Axes] = {}
        for each, rows in zip(axes, groups, strict=True):
            first = rows.iloc[0]
            _draw_simulated(each, rows, stimuli)
            when = f" after block {first['block']}" if has_several_tests else ""
            stage = "Training" if first["phase"] == "train" else f"Test{when}"
            labels = [stage, *(f"{name} {first[name]}" for name in names)]
            each.set_title(wrapped(", ".join(labels), 38))
            # Groups that met the same trials are compared by eye, which needs one scale.
            kind = tuple(str(first[name]) for name in ("phase", *conditions))
            if (leader := first_of_kind.setdefault(kind, each)) is not each:
                each.sharey(leader)
                each.autoscale(axis="y")


def _draw_simulated(axes: Axes, rows: pd.DataFrame, stimuli: list[str]) -> None:
    """Means with their sds: by block if these are training rows, and otherwise by stimulus."""
    is_curve = rows["phase"].iloc[0] == "train"
    at = rows["block"] if is_curve else rows[stimuli[0]]
    axes.vlines(at, rows["mean"] - rows["sd"], rows["mean"] + rows["sd"], BLUE, alpha=0.3)
    if is_curve or len(stimuli) == 1:
        axes.plot(at, rows["mean"], ".-", color=BLUE, markersize=4)
    else:
        dots = axes.scatter(at, rows["mean"], s=12, c=rows[stimuli[1]], zorder=3)
        axes.figure.colorbar(dots, label=stimuli[1])
    axes.locator_params(axis="x", integer=is_curve)
    axes.set_xlabel("Block" if is_curve else stimuli[0])
    axes.set_ylabel("Absolute error" if is_curve else "Response")


def draw_chains(path: Path, table: pd.DataFrame, means: pd.DataFrame, roles: list[str]) -> None:
    """What the first chains passed on at three moments, and the means over all of them."""
    last, role = int(table["generation"].max()), roles[0]
    style = ".-" if len(roles) == 1 else "."
    moments = sorted({0, max(last // 4, 1), last})
    with panels(path, len(moments) + 1, "Iterated learning") as axes:
        for each, moment in zip(axes, moments, strict=False):
            shown = table[(table["generation"] == moment) & (table["chain"] <= 8)]
            for _, rows in shown.sort_values(role).groupby("chain"):
                each.plot(rows[role], rows["y"], style, color="0.3", alpha=0.5, linewidth=0.8)
            each.set(xlabel=role, ylabel="y", title=f"Generation {moment}")
        for name in [it for it in means if str(it).startswith("p_")] or ["correlation"]:
            axes[-1].plot(means["generation"], means[name], label=name)
        axes[-1].set(xlabel="Generation", title="The mean over chains")
