"""The verb `simulate`: people in batches, so that memory does not grow with their number."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from induce.devices import Context
from induce.files import FileName, write_in_parts, write_table
from induce.messages import InputError, check_count
from induce.model import Model
from induce.results import StatusNotes
from induce.runner import progress_bar
from induce.study.field import Experiment, Field
from induce.study.fit import Fit
from induce.study.population import Distributions, Population
from induce.study.respondent import Respondent, combined, respondent_of
from induce.study.reuse import Reuse

ROWS_AT_ONCE = 2**18
MOST_PARTICIPANTS = 10**8
_MOST_ROWS_RETURNED = 5 * 10**6


def people_of(
    field: Field,
    model: str | Model | None,
    response: str | None,
    settings: Mapping[str, Any] | None,
    population: Distributions | None,
    fit: Fit | FileName | None,
) -> tuple[Respondent, Population, Reuse | None]:
    for name in combined(model, settings or {}).keys() & (population or {}).keys():
        raise InputError(f"{name} is both set to a value and varied. Choose one.")
    reuse = None if fit is None else Reuse(field, fit, model, settings or {})
    if reuse is not None and response not in (None, reuse.fit.response):
        raise InputError(f"This fit has {reuse.fit.response} responses. Leave out --response.")
    respondent = (
        reuse.respondent if reuse else respondent_of(field, model, response, settings or {})
    )
    return respondent, Population(respondent, population or {}, reuse), reuse


def simulate(
    experiment: Experiment,
    respondent: Respondent,
    population: Population,
    participants: int | None,
    summary: bool,
    out: FileName | None,
    plot: FileName | None,
    context: Context,
) -> pd.DataFrame | None:
    count = experiment.lists if participants is None else participants
    check_count("participants", count, 1, MOST_PARTICIPANTS)
    if out is None and not summary and count * experiment.longest > _MOST_ROWS_RETURNED:
        raise InputError(
            f"That is up to {count * experiment.longest:,} rows, too many to hold at once. "
            "Write them to a file with --out FILE.parquet, or ask for a --summary."
        )
    moments, result = _Moments(), None

    def parts() -> Iterator[pd.DataFrame]:
        for table in tables(experiment, respondent, population, range(count), context):
            if summary or plot is not None:
                moments.add(experiment.measures(table))
            yield table

    if summary:
        for _ in parts():
            pass
        result = moments.summary()
        if out is not None:
            write_table(result, Path(out))
    elif out is not None:
        write_in_parts(parts(), Path(out))
    else:
        result = pd.concat(parts(), ignore_index=True)
    if plot is not None:
        title = f"{count:,} simulated participants: means, with ± 1 sd between people"
        experiment.draw(moments.summary(), Path(plot), title)
    return result


def tables(
    experiment: Experiment,
    respondent: Respondent,
    population: Any,
    numbers: range,
    context: Context,
) -> Iterator[pd.DataFrame]:
    """The participants' rows, a batch at a time, with their true parameters."""
    size = 2 ** int(np.log2(max(ROWS_AT_ONCE // experiment.longest, 1)))
    idle, is_long = experiment.unused_parameters(), len(numbers) > size
    fixed = {
        name: value
        for name, scale in respondent.parameters.items()
        if (value := respondent.settings[name]) is not None and name not in idle
        if scale.fitted or value != scale.default
    }
    notes, inner = StatusNotes(), context._replace(progress=context.progress and not is_long)
    with progress_bar(context.progress and is_long) as bar:
        for start in bar.track(range(0, len(numbers), size), description="Simulating"):
            values = population.draw(context.key, np.array(numbers[start : start + size]))
            table = experiment.run(respondent, values, inner)
            person = table.index.to_numpy()
            truth = fixed | {name: column.to_numpy()[person] for name, column in values.items()}
            truth = {f"true_{name}": value for name, value in truth.items()}
            yield table.assign(status=notes.add(table["status"].to_numpy()), **truth)
    notes.report()


class _Moments:
    """Running sums over people, of each one's mean in each cell."""

    def __init__(self) -> None:
        self._sums: Any = None

    def add(self, measures: pd.DataFrame) -> None:
        cell = list(measures.columns.drop(["participant", "value"]))
        means = measures.groupby([*cell, "participant"], dropna=False)["value"].mean()
        cells = means.groupby(cell, dropna=False)
        batch = pd.DataFrame({"n": cells.count(), "mean": cells.mean(), "var": cells.var(ddof=0)})
        both = pd.concat([self._sums, batch]).fillna(0)

        def average(values: pd.Series) -> pd.Series:
            sums = pd.DataFrame({"of": values * both["n"], "n": both["n"]})
            sums = sums.groupby(cell, dropna=False).transform("sum")
            return sums["of"] / sums["n"]

        mean = average(both["mean"])
        merged = both.assign(mean=mean, var=average(both["var"] + (both["mean"] - mean) ** 2))
        self._sums = merged.groupby(cell, dropna=False).agg(
            {"n": "sum", "mean": "first", "var": "first"}
        )

    def summary(self) -> pd.DataFrame:
        count, mean = self._sums["n"], self._sums["mean"]
        sd = np.sqrt(self._sums["var"] * count / (count - 1))
        reach = stdtrit(count - 1, 0.975) * sd / np.sqrt(count)
        columns = {"participants": count, "mean": mean, "sd": sd}
        return pd.DataFrame(columns | {"lower": mean - reach, "upper": mean + reach}).reset_index()
