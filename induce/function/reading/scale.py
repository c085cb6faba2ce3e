"""The linear map from each episode's display to unit scale."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from induce.estimation.observations import in_fine_steps
from induce.function.reading.trials import TrialTable
from induce.io.slips import TINY_SHARE, note_misfit
from induce.io.table import Codes, Numbers
from induce.messages import check_range, counted, log

Range = tuple[float, float]
PerEpisode = Float[np.ndarray, "episodes d"]
Declared = Bool[np.ndarray, "episodes d"]
_FOR_EACH_DIMENSION = "the columns x1_min, x1_max and so on, or for all alike with --x-range"
_TINY_AMONG_OTHERS = 0.15
"""A dimension that spans less of a range than this, beside others, may be in other units."""
PerRow = Float[np.ndarray, "rows d"]


class Scale(NamedTuple):
    """One axis of each episode's display: where it starts, and how long it is."""

    low: PerEpisode
    span: PerEpisode

    def to_unit(self, values: PerRow, episode: Codes) -> PerRow:
        # Most studies have one display, which need not be looked up for each row.
        low, span = (each[0] if np.all(each == each[0]) else each[episode] for each in self)
        return (values - low) / span

    def to_display(self, values: Numbers, episode: Codes) -> Numbers:
        return self.low[episode, 0] + self.span[episode, 0] * values


class Scales(NamedTuple):
    """Both axes of each episode's display."""

    x: Scale
    y: Scale


def scales(trials: TrialTable, x_range: Range | None, y_range: Range | None) -> Scales:
    """The x and y scales: from the table's columns, the given ranges, or each episode's values."""
    x_scale, has_x_range = _scale(trials, "x", x_range)
    y_scale, has_y_range = _scale(trials, "y", y_range)
    _note_misfits(trials, "x", x_scale, has_x_range)
    _note_misfits(trials, "y", y_scale, has_y_range)
    for axis, values, is_declared in (("x", "x", has_x_range), ("y", "training y", has_y_range)):
        if count := int(np.sum(~is_declared.all(axis=1))):
            cure = f"--{axis}-range LO HI" if is_declared.shape[1] == 1 else _FOR_EACH_DIMENSION
            log.warning(
                f"No {axis} scale is declared for {counted(count, 'episode')}, so each uses the "
                f"span of its own {values}. Give the range on display with {cure}."
            )
    return Scales(x_scale, y_scale)


def scale_columns(both: Scales, episode: Codes) -> dict[str, Numbers]:
    """The columns that declare these scales, for rows of the given episodes."""
    columns = {}
    for axis, (low, span) in zip("xy", both, strict=True):
        # Undeclared scales can differ between dimensions, and a fit then finds the same again.
        is_alike = np.all((low == low[:, :1]) & (span == span[:, :1]), axis=1)
        for end, values in (("min", low), ("max", low + span)):
            columns[f"{axis}_{end}"] = np.where(is_alike, values[:, 0], np.nan)[episode]
    return columns


def dimension_columns(x_scale: Scale, episode: Codes) -> dict[str, Numbers]:
    """`x1_min`, `x1_max` and so on, or nothing if the dimensions all have one scale."""
    low, high = x_scale.low, x_scale.low + x_scale.span
    if not (np.ptp(low, axis=1).any() or np.ptp(high, axis=1).any()):
        return {}
    return {
        f"x{place + 1}_{end}": values[episode, place]
        for place in range(low.shape[1])
        for end, values in (("min", low), ("max", high))
    }


def displays(both: Scales) -> Codes:
    """For each episode, a number that it shares with those of the same scales, but for rounding."""
    ends = [in_fine_steps(each) for low, span in both for each in (low / span, np.log(span))]
    return np.unique(np.hstack(ends), axis=0, return_inverse=True)[1].ravel()


def common_range(trials: TrialTable, axis: str, given: Range | None) -> Range | None:
    """The range that the table's columns declare for all episodes alike, or else the given one."""
    ends = np.hstack([_declared(trials, f"{axis}_{end}", np.nan) for end in ("min", "max")])
    return (float(ends[0, 0]), float(ends[0, 1])) if np.all(ends == ends[0]) else given


def _scale(trials: TrialTable, axis: str, given: Range | None) -> tuple[Scale, Declared]:
    """One axis's scale, and whether each episode's was declared."""
    if given is not None:
        check_range(axis, given)
    roles = f"{axis}_min", f"{axis}_max"
    low, high = (
        _ends(trials, axis, end, value)
        for end, value in zip(("min", "max"), given or (np.nan, np.nan), strict=True)
    )
    is_undeclared = np.isnan(low) | np.isnan(high)
    if is_undeclared.any():
        values = trials.x if axis == "x" else np.where(trials.is_training, trials.y, np.nan)
        groups = pd.DataFrame(np.where(np.isfinite(values), values, np.nan)).groupby(trials.episode)
        low = np.where(np.isnan(low), groups.min().fillna(0), low)
        high = np.where(np.isnan(high), groups.max().fillna(0), high)
    is_reversed = (high < low) | (high == low) & ~is_undeclared
    for place in np.flatnonzero(is_reversed.any(axis=0)):
        own = [it for it in trials.own_ends if axis == "x" and it.startswith(f"x{place + 1}_")]
        role = next(filter(trials.table.has, (*own, *roles)))
        complaint = f"leaves no {axis} range. Make {role[:-4]}_min lower than {role[:-4]}_max."
        trials.table.refuse(is_reversed[trials.episode, place], role, complaint)
    span = np.where(high == low, np.maximum(np.abs(low), 1), high - low)
    if given is not None and not (np.any(low == given[0]) and np.any(high == given[1])):
        own = trials.own_ends[:2] if axis == "x" and trials.own_ends else list(roles)
        log.warning(f"The table's own {' and '.join(own)} are used in place of --{axis}-range.")
    return Scale(low, span), ~is_undeclared


def _note_misfits(trials: TrialTable, axis: str, scale: Scale, is_declared: Declared) -> None:
    """Warn of values that do not suit the declared range of this axis."""
    columns = {"y": (trials.y, 0), "response": (trials.response, 0)}
    if axis == "x":
        columns = {role: (trials.x[:, place], place) for place, role in enumerate(trials.x_roles)}
    for role in filter(trials.table.has, columns):
        (values, place), option, tiny = columns[role], f"--{axis}-range", TINY_SHARE
        if is_declared.shape[1] > 1:
            option = f"its range, which it may have in {role}_min and {role}_max"
            tiny = TINY_SHARE if trials.table.has(f"{role}_max") else _TINY_AMONG_OTHERS
        declared = Scale(*(np.where(is_declared, each, np.nan)[:, [place]] for each in scale))
        with np.errstate(over="ignore"):
            share = declared.to_unit(values[:, None], trials.episode)[:, 0]
        note_misfit(trials.table, role, values, share, option, tiny)


def _ends(trials: TrialTable, axis: str, end: str, otherwise: float) -> PerEpisode:
    """Each episode's declared `min` or `max`, from a dimension's own column or else the axis's."""
    common = _declared(trials, f"{axis}_{end}", otherwise)
    if axis == "y" or trials.x_roles == ["x"]:
        return common
    return np.hstack([_declared(trials, f"{role}_{end}", common) for role in trials.x_roles])


def _declared(
    trials: TrialTable, role: str, otherwise: float | PerEpisode
) -> Float[np.ndarray, "episodes 1"]:
    """The one value that each episode's rows give."""
    if not trials.table.has(role):
        return np.full((len(trials.identities), 1), otherwise, float)
    values = trials.table.numbers(role)
    trials.table.refuse(np.isinf(values), role, "is not finite. Give the end of the display.")
    declared = trials.table.per_episode(role, values, trials.episode)[:, None]
    return np.where(np.isnan(declared), otherwise, declared)
