"""Notes on a table that can be read, and may still not mean what it seems to.

Nothing here changes a result, since each of these patterns also occurs in sound data.
"""

import re

import numpy as np
import pandas as pd
from jaxtyping import Float

from induce.io.runs import Runs
from induce.io.table import Codes, Flags, Numbers, Table, is_simulated
from induce.io.text import MISSING, as_text, folded, is_blank
from induce.messages import counted, log

Values = Float[np.ndarray, "rows columns"]

TRIAL_NUMBER = r"trial([ _]?(n|no|nr|number|index))?"
_ROUNDING = 1e-9
TINY_SHARE = 0.02
_TERMS_OF_LAST, _TERMS_OF_OTHERS, _CLOSING_ROWS = 4, 6, 8
"""A sum of fewer numbers is often matched by chance, and more often if more rows are tried."""
_MOST_NUMBERED_CONDITIONS, _FEWEST_REPEATS = 4, 8
_LARGE_SHARE = 0.4
"""Labels that account for more of the feedback's variance hardly differ by noise alone."""
_SAMPLE_ROWS, _SAMPLE_EPISODES, _MOST_CONDITIONS = 1000, 50, 100


def note_misfit(
    table: Table,
    role: str,
    values: Numbers,
    share: Numbers,
    option: str,
    tiny: float = TINY_SHARE,
    margin: float = _ROUNDING,
) -> None:
    """Values that do not suit the declared range, which `option` sets.

    `share` is each value's place in that range from 0 to 1, or NaN where none is declared. Values
    that span less than the `tiny` part of it may be in other units. They may lie beyond either end
    by the `margin`, in widths of the range.
    """
    if not (is_known := np.isfinite(share)).any():
        return
    # The normal errors of simulated people overshoot the scale.
    if role in ("response", "rating") and is_simulated(table.cells.columns):
        margin = 1
    if (is_outside := is_known & ((share < -margin) | (share > 1 + margin))).any():
        worst = values[is_outside][np.argmax(np.abs(share[is_outside] - 0.5))]
        code = f"{worst:.0f}" if worst == round(worst) else "CODE"
        log.warning(
            f"{table.places(is_outside, role)}: {counted(int(is_outside.sum()), 'value')} outside "
            f"the declared range, of which {worst:.10g} is the farthest. If any is a code for no "
            f"value, {f'add --missing {code}' if table.is_file else 'replace it with NaN'}. If the "
            f"display was wider, correct {option}."
        )
    elif 0 < np.ptp(share[is_known]) < tiny:
        log.warning(
            f"The column {table.column(role).name!r} runs from {values[is_known].min():g} to "
            f"{values[is_known].max():g}, a tiny part of its declared range. Check its units, "
            f"such as percent against proportions, and {option}."
        )


def note_unsorted_trials(table: Table, episode: Codes) -> None:
    """Rows that go against their trial numbers. Numbers that restart in each block tell nothing."""
    for column in table.unused_columns():
        if not re.fullmatch(TRIAL_NUMBER, str(column.name), re.I):
            continue
        numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
        falls = np.flatnonzero((np.diff(numbers) < 0) & (np.diff(episode) == 0)) + 1
        if not len(falls):
            continue
        is_unique = pd.Series(numbers[episode == episode[falls[0]]]).dropna().is_unique
        # jsPsych's own counter never starts again within one run.
        if is_unique or column.name == "trial_index":
            cure = "sort them" if is_unique else "check that no run was begun twice"
            log.warning(
                f"{table.place(falls[0])}: {column.name!r} falls within an episode. Trials are "
                f"read in the table's order, so {cure}."
            )


def note_roles_in_other_case(table: Table) -> None:
    """A column X may be R's row numbers, and A to D may be groups, if other columns could serve."""
    guessed, unused = table.roles_in_other_case(), table.unused_columns()
    if guessed and (others := [repr(each.name) for each in unused if _is_numeric(each)]):
        taken = ", ".join(f"{name!r} as {role}" for role, name in guessed.items())
        log.warning(
            f"Matched in another letter case, and read: {taken}. If one of the unused columns "
            f"{', '.join(others[:10])} is meant, add --column ROLE=NAME."
        )


def note_totals(table: Table, columns: list[Numbers]) -> None:
    """A row that closes a file or a participant, and whose numbers are the sums of those above."""
    file, is_total = table.file_numbers(), np.zeros(len(table), bool)
    amounts = np.where(np.isfinite(columns[0]), columns[0], 0)
    for runs, depth in ((Runs(file), _CLOSING_ROWS), (Runs(file, table.labels("participant")), 1)):
        above = np.add.reduceat(amounts, runs.starts)
        # A total may have a participant label of its own, or statistics below it.
        for offset in range(0, -depth - 1, -1):
            rows = (runs.starts + runs.lengths + offset).clip(0)
            above -= amounts[rows] if offset else 0
            is_tried = (rows > runs.starts + 1) & (rows < len(table))
            # One column rules out nearly every row, which spares a large table the rest.
            is_tried[is_tried] = np.isclose(columns[0][rows[is_tried]], above[is_tried], 1e-3)
            first, rows = runs.starts[is_tried], rows[is_tried]
            fewest = _TERMS_OF_LAST if offset == -1 else _TERMS_OF_OTHERS
            is_total[rows] |= _adds_up(columns, first, rows, fewest)
    if is_total.any():
        log.warning(
            f"{table.places(is_total)}: the numbers are the sums of those above, and are read as "
            "data. If this is a total, delete the row or set it aside with --where."
        )


def note_pooled_conditions(
    table: Table, episode: Codes, stimuli: Values, feedback: Numbers, is_test: Flags | None
) -> None:
    """An unused column, or `block`, that divides an episode into what look like separate ones.

    `feedback` is NaN on the rows that teach nothing. `is_test` is None for causal trials, where one
    cause is judged again and again, and many columns echo the outcome: only runs of trials count.
    """
    blocks = [table.column("block")] if is_test is not None and table.has("block") else []
    for column in [*table.unused_columns(), *blocks]:
        if column.head(_SAMPLE_ROWS).astype(str).nunique() > _MOST_CONDITIONS:
            continue
        label = np.where(is_blank(column), -1, pd.factorize(as_text(column))[0])
        rows = _in_divided_episodes(episode, label)
        if not rows.any():
            continue
        stimulus = np.unique(np.nan_to_num(stimuli[rows]), axis=0, return_inverse=True)[1].ravel()
        trials = pd.DataFrame({"episode": episode[rows], "label": label[rows], "x": stimulus})
        is_block = any(column is each for each in blocks)  # Blocks may well repeat their tests.
        tests = False if is_test is None or is_block else is_test[rows]
        trials = trials.assign(y=feedback[rows], is_test=tests)
        # Many distinct numbers are measurements, which may follow the feedback.
        is_label = not _is_numeric(column) or label[rows].max() < _MOST_NUMBERED_CONDITIONS
        if sign := _sign_of_conditions(trials, is_test is not None and is_label):
            log.warning(
                f"The column {column.name!r} divides an episode into parts with {sign}, which are "
                f"learned as one. If they are separate conditions, add --column task={column.name}."
            )
            return


def _adds_up(columns: list[Numbers], first: Codes, rows: Codes, fewest: int) -> Flags:
    """Whether each row is the sum of those from its `first`, of which enough are not zero."""
    if len(rows) == 0:
        return np.zeros(0, bool)
    values = np.column_stack(columns)
    amounts = np.where(np.isfinite(values), values, 0)
    spans = np.column_stack([first, rows]).ravel()
    sums, terms = (np.add.reduceat(each, spans)[::2] for each in (amounts, 1 * (amounts != 0)))
    has_terms = (terms.sum(axis=1) >= fewest) & (terms.max(axis=1) > 1)
    return has_terms & np.isclose(values[rows], sums, 1e-3).all(axis=1)


def _is_numeric(column: pd.Series) -> bool:
    words = folded(as_text(column.head(_SAMPLE_ROWS))).str.replace(",", ".")
    filled = words[~words.isin(MISSING)].to_numpy(object)
    return len(filled) > 0 and bool(np.mean(pd.notna(pd.to_numeric(filled, "coerce"))) > 0.5)


def _in_divided_episodes(episode: Codes, label: Codes) -> Flags:
    """The labelled rows of the first episodes to have several labels, with several rows each."""
    is_labelled = label >= 0
    parts = pd.unique((episode * len(label) + label)[is_labelled])
    labels, sizes = np.bincount(parts // len(label)), np.bincount(episode[is_labelled])
    divided = np.flatnonzero((labels > 1) & (2 * labels <= sizes))
    return is_labelled & np.isin(episode, divided[:_SAMPLE_EPISODES])


def _sign_of_conditions(trials: pd.DataFrame, may_alternate: bool) -> str | None:
    """What makes the labelled parts of episodes look like conditions, if anything does."""
    part, training = ["episode", "label"], trials[np.isfinite(trials["y"])]
    runs = (trials["label"] != trials.groupby("episode")["label"].shift()).sum()
    # Each condition may have a run of training and a run of tests.
    is_in_runs = runs <= 2 * trials.groupby(part).ngroups
    if not (training.groupby(part)["y"].nunique() > 1).any():
        return None  # The labels only name the feedback.
    if is_in_runs and _differs_at_same_stimuli(training):
        return "conflicting feedback"
    is_smoother_apart = _roughness(training, ["episode"]) > 2 * _roughness(training, part)
    if (is_in_runs or may_alternate) and is_smoother_apart:
        return "conflicting feedback"
    is_trained = trials.groupby(part)["y"].transform("count") > 0
    tests = trials[trials["is_test"] & is_trained].drop_duplicates([*part, "x"])
    return "repeated tests" if is_in_runs and tests.duplicated(["episode", "x"]).any() else None


def _differs_at_same_stimuli(training: pd.DataFrame) -> bool:
    """Whether feedback varies between labels well beyond its noise within them: an F ratio."""
    stimuli, cells = (training.groupby(["episode", "x", *more])["y"] for more in ([], ["label"]))
    means, variance = cells.transform("mean"), training["y"].var()
    departures = training.assign(y=means - stimuli.transform("mean"))
    between, within = np.sum(departures["y"] ** 2), np.sum((training["y"] - means) ** 2)
    repeats, contrasts = len(training) - cells.ngroups, max(cells.ngroups - stimuli.ngroups, 1)
    is_large = between > _LARGE_SHARE * variance * len(training)
    if repeats < _FEWEST_REPEATS and not is_large:
        # Too few repeats show the noise. But conditions differ smoothly along x, and it does not.
        steps = _steps(departures.drop_duplicates(["episode", "x", "label"]), ["episode", "label"])
        # Each departure has lost a part of its noise to the mean that it departs from.
        within += np.sum(steps**2) / 2 * cells.ngroups / contrasts
        repeats += len(steps)
    noise = within / max(repeats, 1) + _ROUNDING * variance
    return bool(between / contrasts > 4 * noise)


def _steps(training: pd.DataFrame, groups: list[str]) -> pd.Series:
    """The changes in feedback from one stimulus to the next, within the groups."""
    return training.sort_values("x", kind="stable").groupby(groups)["y"].diff().dropna()


def _roughness(training: pd.DataFrame, groups: list[str]) -> float:
    """The mean squared step in feedback from one stimulus to the next, within the groups."""
    return float((_steps(training, groups) ** 2).mean())
