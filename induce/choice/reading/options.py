"""The options on offer: from a grid, a table of them, a saved fit, or the picks themselves."""

import itertools
import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from induce.choice.reading.scales import ENDS, Points
from induce.function.reading.trials import stimulus_roles
from induce.io.sources import Source
from induce.io.table import Codes, IfPresent, Table
from induce.messages import InputError, counted, log
from induce.verbs.request import Request

MOST_OPTIONS = 1024
ROLES = r"x|x\d+|y|participant|task|phase|" + "|".join(ENDS)
_FEWEST_ROUNDS, _PICKS_TO_EXPLORE = 5, 10
"""With fewer rounds, or fewer picks of each option, people may just not have come to the rest."""
_DIGITS = 9
"""Options that agree to this many digits are one, however they were saved."""


def read_stimuli(
    source: Source, columns: Mapping[str, str] | None
) -> tuple[Table, list[str], Points]:
    """A table or a grid, the roles of its options' columns, and each row's option."""
    if is_grid(source):
        source, columns = _grid(str(source)), None
    table = Table(source, ROLES, columns)
    roles = stimulus_roles(table)
    table.require(roles[0], " (or x1, x2 and so on)")
    if unused := [role for role in table.roles(r"x\d*") if role.lower() not in roles]:
        log.warning(
            f"Not part of the option: {', '.join(map(repr, unused))}. Several dimensions are named "
            "x1, x2, … with no gap, and with no column x."
        )
    try:
        x = np.column_stack([table.numbers(role) for role in roles])
    except InputError as error:
        raise InputError(f"{error} If the options have names, number them.") from None
    for role, values in zip(roles, x.T, strict=True):
        table.refuse(~np.isfinite(values), role, "is no option. Fill it in, or remove the row.")
    return table, roles, x


def is_grid(source: object) -> bool:
    return isinstance(source, str) and source.startswith("grid:")


def distinct_options(table: Table, x: Points) -> Points:
    """The distinct stimuli in ascending order. Those that differ only by rounding are one."""
    options = x[np.unique(_rounded(x, x), axis=0, return_index=True)[1]]
    if len(options) > MOST_OPTIONS:
        raise InputError(
            f"{table.name} has {len(options):,} options, which is past the limit of "
            f"{MOST_OPTIONS:,}. If x is continuous, round it."
        )
    if len(options) < 2:
        raise InputError(f"{table.name} has only one option. List them all with --options FILE.")
    return options


def numbers_of(x: Points, options: Points) -> Codes:
    """Each row's place among the options, or −1."""
    known, wanted = (
        pd.MultiIndex.from_arrays(list(_rounded(it, options).T)) for it in (options, x)
    )
    return known.get_indexer(wanted)


def offered(request: Request, table: Table, x: Points) -> tuple[Points, str]:
    """The options, and where they come from."""
    if request.options is not None:
        named = {role: IfPresent(name) for role, name in (request.columns or {}).items()}
        listing, _, listed = read_stimuli(request.options, named)
        options = distinct_options(listing, listed)
        _note_own_lists(listing, numbers_of(listed, options))
        origin = "--options. Add it there, or correct it"
    elif request.reuse is not None:
        options = np.array(request.reuse.fit.reading["options"])
        _note_unpicked(options, x)
        origin = "the fit. List this table's own with --options"
    else:
        _note_gaps(options := distinct_options(table, x))
        origin = "the table"
    if options.shape[1] != x.shape[1]:
        raise InputError(
            f"The picks have {counted(x.shape[1], 'dimension')}, and the options have "
            f"{options.shape[1]}. Give --options with the same columns as the picks."
        )
    return options, origin


def note_fewer_on_offer(pick: Codes, round_number: Codes, options: int) -> None:
    """Warn if long rounds keep stopping at one number of options, as if no more were on offer."""
    rounds = pd.Series(pick).groupby(round_number).agg(["nunique", "size"])
    most = rounds["nunique"].max()
    has_stopped = (rounds["nunique"] == most) & (rounds["size"] >= 2 * most)
    if 1 < most < options and has_stopped.sum() >= max(len(rounds) / 2, _FEWEST_ROUNDS):
        log.warning(
            f"No round has picks of more than {most} options, and yet all {options:,} are taken to "
            "be on offer in each. If rounds offered their own few, that makes any learner look "
            "good. Number each round's options alike, or fit the sets of options apart."
        )


def _note_unpicked(options: Points, x: Points) -> None:
    """Warn if many picks keep to a part of a saved fit's options, as in a smaller task."""
    picked = len(np.unique(x, axis=0))
    if picked <= 0.75 * len(options) and len(x) >= _PICKS_TO_EXPLORE * picked:
        log.warning(
            f"The options are the fit's {len(options):,}, and only {picked:,} are picked here. If "
            "this task offered others, list them with --options."
        )


def _note_own_lists(listing: Table, option: Codes) -> None:
    if pd.Series(option).groupby(listing.episodes()[0]).nunique().min() <= option.max():
        log.warning(
            f"The tasks of {listing.name} list different options, and all of them are taken to be "
            "on offer in every task. If they were not, fit the tasks apart."
        )


def _note_gaps(options: Points) -> None:
    """Every probability is too high if some option on offer was never picked."""
    axes = [np.unique(axis) for axis in options.T]
    places = np.prod([np.ptp(it) / np.diff(it).min() + 1 for it in axes if len(it) > 1])
    if round(places) > len(options):
        log.warning(
            f"The options are taken to be the {len(options):,} that were picked, which leave gaps "
            "in their grid. If others were on offer, list them all with --options FILE."
        )


def _rounded(x: Points, options: Points) -> Points:
    return np.round(x / max(np.abs(options).max(), 1e-300), _DIGITS) + 0


def _grid(name: str) -> pd.DataFrame:
    if not re.fullmatch(r"grid:[1-9]\d{0,3}(x[1-9]\d{0,3}){0,5}", name):
        raise InputError(f"A grid is written as grid:30 or grid:8x8, not {name!r}.")
    sizes = [int(each) for each in name.removeprefix("grid:").split("x")]
    if (count := np.prod(sizes, dtype=float)) > MOST_OPTIONS:
        raise InputError(f"{name} has {count:,.0f} options, past the limit of {MOST_OPTIONS:,}.")
    names = ["x"] if len(sizes) == 1 else [f"x{place + 1}" for place in range(len(sizes))]
    return pd.DataFrame(itertools.product(*map(range, sizes)), columns=names)
