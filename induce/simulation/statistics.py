"""Statistics that describe how people respond, computed alike for real and simulated responses."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy.sparse import csr_array
from scipy.special import stdtrit

from induce.estimation.observations import PerResponse
from induce.io.table import Codes

Sets = Float[np.ndarray, "sets n"]
"""Responses in the table's units: the real ones, and then each set of simulated ones."""
MOST_STIMULI, _BINS = 60, 10
_SHARES = ["lowest", "0–20%", "20–40%", "40–60%", "middle", "60–80%", "80–100%", "highest"]
_EXACT = 1e-6
_FEWEST_STEPS = 4
"""A step above 1 that cuts the scale into fewer parts is people's habit, and not the scale's."""
_MOST_POINTS, _ON_A_POINT = 1001, 0.003
"""The longest scale of equal steps, and the share of a step that saving a response may lose."""


class Situations(NamedTuple):
    """What each response was given to, and on what scale."""

    role: str
    """That of the responses' column."""
    zero: PerResponse
    unit: PerResponse
    """A response in the table's units is zero + unit × that in unit scale."""
    low: PerResponse
    high: PerResponse
    """The ends of the scale, in the table's units."""
    stimulus: pd.Series
    """A number or a label, under the name of its axis."""
    sequence: Codes
    place: PerResponse
    """Responses are neighbours if they follow each other in the `place` of one `sequence`."""
    block: Codes | None = None
    feedback: PerResponse | None = None
    """In the table's units, and NaN where there was none."""

    @property
    def learned(self) -> pd.Series:
        """The stimuli of the test trials, which show what was learned; or of all, if none is."""
        is_test = np.isnan(np.nan * self.zero if self.feedback is None else self.feedback)
        return self.stimulus[is_test | ~is_test.any()]

    @property
    def has_one_scale(self) -> bool:
        return bool(np.allclose(self.low, self.low[0]) and np.allclose(self.high, self.high[0]))

    def as_recorded(self, responses: Sets) -> Sets:
        """The sets, rounded to the step that the real responses and the scale's ends all share.

        Otherwise no simulated response would ever lie on the middle of a scale of whole numbers. A
        step is an equal part of the scale, or else a whole number of hundredths. With none, nothing
        is rounded.
        """
        span = self.high - self.low
        parts = self.has_one_scale and _equal_parts((responses[0] - self.low) / span)
        if parts and (parts >= _FEWEST_STEPS or span.max() <= parts):
            return self.low + np.round((responses - self.low) / span * parts) * span / parts
        hundredths = 100 * np.concatenate([responses[0], self.low, self.high])
        if (
            np.abs(hundredths).max() > 2**40
            or np.abs(hundredths - hundredths.round()).max() > _EXACT
        ):
            return responses
        step = np.gcd.reduce(hundredths.round().astype(int)) / 100
        if step > span.min() / _FEWEST_STEPS:
            step = min(step, 1)
        return np.round(responses / step) * step

    def comparable(self, values: np.ndarray) -> np.ndarray:
        """Values in the table's units, or as shares of their scales if episodes differ."""
        return values if self.has_one_scale else (values - self.low) / (self.high - self.low)


def _equal_parts(shares: PerResponse) -> int | None:
    """The fewest equal parts of the scale at whose ends all these shares of it lie, if any do."""
    parts = np.arange(1, _MOST_POINTS)
    for share in pd.unique(shares):
        parts = parts[np.abs(share * parts - np.round(share * parts)) < _ON_A_POINT]
        if not len(parts):
            return None
    return int(parts[0])


class Statistic(NamedTuple):
    """What a statistic is called in a table, in a note and in a plot."""

    name: str
    meaning: str
    measure: str
    across: str = ""
    """The labels of its plot's axes, in which {role} and {stimulus} are filled in."""


MEAN = Statistic("mean", "the mean response to each stimulus", "Mean {role}", "{stimulus}")
SPREAD = Statistic(
    "spread", "the sd of the responses to each stimulus", "SD of {role}s", "{stimulus}"
)
ERROR = Statistic(
    "error", "the absolute error in each block of training", "Absolute error", "block"
)
DISTRIBUTION = Statistic(
    "distribution", "the share of responses in each part of the scale", "Share of {role}s"
)
STEP = Statistic(
    "step", "the size of the step between neighbouring responses", "Mean absolute step"
)
PEOPLE = Statistic("people", "the sd of people's own means", "SD of people's means")


class Cells(NamedTuple):
    """A statistic in each of some cells."""

    statistic: Statistic
    labels: pd.DataFrame
    """Each cell's `panel`, as a number, and where it is `at`."""
    values: Float[np.ndarray, "sets cells"]
    reach: Float[np.ndarray, " cells"] | None = None
    """Half the 95% interval of the real responses' value, between people."""


def statistics_of(
    responses: Sets, situations: Situations, participant: Codes, panel: Codes
) -> Iterator[Cells]:
    """Each of the built-in statistics that applies to these responses."""
    comparable, stimulus = situations.comparable(responses), binned(situations.learned, panel)
    yield averaged(MEAN, comparable, participant, panel, stimulus)
    yield from _spread(comparable, panel, stimulus)
    yield from _training_error(comparable, situations, panel)
    yield _distribution(responses, situations, panel)
    yield from _step(comparable, situations, panel)
    yield from between_people(comparable, participant, panel)


def _spread(responses: Sets, panel: Codes, stimulus: pd.Series) -> Iterator[Cells]:
    """For each stimulus that has several responses, if any does."""
    is_shared = pd.DataFrame({"panel": panel[stimulus.index], "at": stimulus}).duplicated(
        keep=False
    )
    if is_shared.any():
        labels, mean = _averaging(panel, stimulus[is_shared])
        yield Cells(SPREAD, labels, _sd(responses, mean))


def _sd(values: Sets, mean: Callable[[Sets], Sets]) -> Sets:
    """The sd in each of the cells that `mean` averages over."""
    variance = mean(values**2) - mean(values) ** 2
    is_above_rounding = variance > 1e-12 * mean(values**2)
    return np.sqrt(variance.clip(0)) * is_above_rounding


def _training_error(responses: Sets, situations: Situations, panel: Codes) -> Iterator[Cells]:
    """Nothing, unless some responses were followed by feedback."""
    feedback = situations.feedback
    if feedback is not None and not (is_test := np.isnan(feedback)).all():
        labels, mean = _averaging(panel, pd.Series(situations.block)[~is_test])
        errors = responses - np.nan_to_num(situations.comparable(feedback))
        yield Cells(ERROR, labels, mean(np.abs(errors)))


def _distribution(responses: Sets, situations: Situations, panel: Codes) -> Cells:
    """The share in each fifth of the scale. Its two ends and its exact middle count apart."""
    place = (responses - situations.low) / (situations.high - situations.low)
    is_special = {
        "lowest": place < _EXACT,
        "highest": place > 1 - _EXACT,
        "middle": abs(place - 0.5) < _EXACT,
    }
    fifths = np.array([number for number, name in enumerate(_SHARES) if name not in is_special])
    part = np.select(
        list(is_special.values()),
        [_SHARES.index(name) for name in is_special],
        default=fifths[(5 * place + _EXACT).clip(0, 4).astype(int)],
    )
    labels, mean = _averaging(panel, pd.Series("all", range(len(panel))))
    shares = np.stack([mean(1.0 * (part == number)) for number in range(len(_SHARES))], axis=2)
    labels = labels[["panel"]].merge(pd.DataFrame({"at": _SHARES}), how="cross")
    return Cells(DISTRIBUTION, labels, shares.reshape(len(responses), -1))


def _step(responses: Sets, situations: Situations, panel: Codes) -> Iterator[Cells]:
    """Nothing, unless some responses have neighbours."""
    order = np.lexsort((situations.place, situations.sequence, panel))
    is_pair = (np.diff(situations.sequence[order]) == 0) & (np.diff(panel[order]) == 0)
    if is_pair.any():
        earlier, later = order[:-1][is_pair], order[1:][is_pair]
        labels, mean = _averaging(panel[later], pd.Series("all", range(len(later))))
        yield Cells(STEP, labels, mean(np.abs(responses[:, later] - responses[:, earlier])))


def between_people(responses: Sets, participant: Codes, panel: Codes) -> Iterator[Cells]:
    """The sd of people's own means, if there are several people with several responses."""
    people, mean = _averaging(panel, pd.Series(participant))
    if len(people) > people["panel"].nunique() and len(people) < len(panel):
        labels, over_people = _averaging(people["panel"].to_numpy(), pd.Series("all", people.index))
        yield Cells(PEOPLE, labels, _sd(mean(responses), over_people))


def averaged(
    statistic: Statistic, values: Sets, participant: Codes, panel: Codes, at: pd.Series
) -> Cells:
    """The mean of some values in each cell. `at` is indexed by the responses to use."""
    labels, mean = _averaging(panel, at)
    reach = cell_means(values[0], participant, panel, at)["reach"].to_numpy()
    return Cells(statistic, labels, mean(values), reach)


def _averaging(panel: Codes, at: pd.Series) -> tuple[pd.DataFrame, Callable[[Sets], Sets]]:
    """The cells, and a function for their means. `at` is indexed by the responses to use."""
    cells = pd.DataFrame({"panel": panel[at.index], "at": at}).groupby(
        ["panel", "at"], observed=True
    )
    sizes, cell = cells.size(), cells.ngroup().to_numpy()
    weights = csr_array((1 / sizes.to_numpy()[cell], (cell, at.index)), (len(sizes), len(panel)))
    return sizes.index.to_frame(index=False), lambda values: (weights @ values.T).T


def cell_means(
    values: PerResponse, participant: Codes, panel: Codes, at: pd.Series
) -> pd.DataFrame:
    """Each cell's `panel`, `at`, `mean` and `reach`: half a 95% interval over people."""
    rows = pd.DataFrame({"panel": panel, "who": participant, "value": values})
    rows = rows.loc[at.index].assign(at=at)
    cells = rows.groupby(["panel", "at"], observed=True)["value"]
    pulls = rows.assign(value=(rows["value"] - cells.transform("mean")) / cells.transform("size"))
    squares = pulls.groupby(["panel", "at", "who"], observed=True)["value"].sum() ** 2
    people = squares.groupby(["panel", "at"], observed=True)
    freedom = (people.size() - 1).where(people.size() > 1).to_numpy(float)
    reach = stdtrit(freedom, 0.975) * np.sqrt(people.sum().to_numpy() * (freedom + 1) / freedom)
    return cells.mean().reset_index(name="mean").assign(reach=reach)


def binned(stimulus: pd.Series, panel: Codes) -> pd.Series:
    """Many distinct numbers are gathered into each panel's tenths, which its medians name."""
    if not pd.api.types.is_numeric_dtype(stimulus) or stimulus.nunique() <= MOST_STIMULI:
        return stimulus
    panel = panel[stimulus.index]
    tenth = np.ceil(_BINS * stimulus.groupby(panel).rank(pct=True))
    return stimulus.groupby([panel, tenth]).transform("median")


def merged(stimuli: Float[np.ndarray, " n"]) -> Float[np.ndarray, " n"]:
    """The stimuli, with one value for those that differ only by rounding."""
    distinct, rank = np.unique(stimuli, return_inverse=True)
    least_gap = max(_EXACT * np.ptp(distinct), 1e-12 * np.abs(distinct).max())
    alike = np.cumsum(np.diff(distinct, prepend=-np.inf) > least_gap)[rank]
    return pd.Series(stimuli).groupby(alike).transform("first").to_numpy()


def as_labels(values: Iterable[Any]) -> list[str]:
    """Numbers get six digits, or as many as it takes to tell them apart."""
    values = list(values)
    for digits in range(6, 18):
        labels = [f"{it:.{digits}g}" if isinstance(it, float) else str(it) for it in values]
        if len(set(labels)) == len(set(values)):
            break
    return labels
