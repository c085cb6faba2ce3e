"""The verb `simulate`: people in pieces, so that memory does not grow with their number."""

import collections
import functools
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from induce.devices import Context
from induce.files import as_extra, write_in_parts, write_table
from induce.messages import InputError, check_count
from induce.model import Model
from induce.reading.sources import FileName
from induce.results import report_statuses, status_names
from induce.study.cluster import Piece
from induce.study.field import Experiment, Field
from induce.study.moments import Moments, moments_of
from induce.study.pieces import Run
from induce.study.population import Distributions, Population
from induce.study.respondent import Respondent, combined, respondent_of, review
from induce.study.reuse import Reuse
from induce.study.run_folder import Tables

ROWS_AT_ONCE = 2**18
MOST_PARTICIPANTS = 10**8
_MOST_ROWS_RETURNED = 5 * 10**6


def people_of(
    field: Field,
    model: str | Model | None,
    response: str | None,
    settings: Mapping[str, Any] | None,
    population: Distributions | None,
    reuse: Reuse | None,
) -> tuple[Respondent, Population]:
    for name in combined(model, settings or {}).keys() & (population or {}).keys():
        raise InputError(f"{name} is both set to a value and varied. Choose one.")
    if reuse is not None and response not in (None, reuse.fit.response):
        raise InputError(f"This fit has {reuse.fit.response} responses. Leave out --response.")
    respondent = (
        reuse.respondent if reuse else respondent_of(field, model, response, settings or {})
    )
    return respondent, Population(respondent, population or {}, reuse)


def simulate(
    field: Field,
    experiment: Experiment,
    respondent: Respondent,
    population: Population,
    participants: int | None,
    summary: bool,
    out: FileName | None,
    plot: FileName | None,
    run: Run,
    context: Context,
) -> pd.DataFrame | None:
    count = experiment.lists if participants is None else participants
    check_count("participants", count, 1, MOST_PARTICIPANTS)
    if out is None and not summary and count * experiment.longest > _MOST_ROWS_RETURNED:
        raise InputError(
            f"That is up to {count * experiment.longest:,} rows, too many to hold at once. "
            "Write them to a file with --out FILE.parquet, or ask for a --summary."
        )
    label = type(respondent.model).__name__
    review(field, {label: population.typical}, experiment.unused_parameters())
    experiment.check_order(label, population.typical.model)
    moments, statuses, result = Moments(), collections.Counter[Any](), None

    def piece(numbers: range) -> Piece:
        values = population.draw(context.key, np.array(numbers))
        return functools.partial(_simulated, experiment, respondent, values, summary)

    def parts() -> Iterator[pd.DataFrame]:
        names, most = ("moments" if summary else "trials", "statuses"), _people_at_once(experiment)
        for tables in run.results(piece, names, count, most, context):
            statuses.update(dict(tables["statuses"].to_numpy()))
            if summary or plot is not None:
                moments.add(
                    tables["moments"] if summary else _moments(experiment, tables["trials"])
                )
            yield tables[names[0]]
        report_statuses(statuses)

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
        with as_extra(plot):
            experiment.draw(moments.summary(), Path(plot), title)
    return result


def trials_of(
    experiment: Experiment, respondent: Respondent, values: pd.DataFrame, context: Context
) -> pd.DataFrame:
    """The rows of the participants whose numbers index `values`, with their true parameters."""
    fixed = {
        name: value
        for name, scale in respondent.parameters.items()
        if (value := respondent.settings[name]) is not None
        if name not in experiment.unused_parameters() and (scale.fitted or value != scale.default)
    }
    table = experiment.run(respondent, values, context)
    person = table.index.to_numpy()
    varied = [name for name in respondent.parameters if name in values]
    truth = fixed | {name: values[name].to_numpy()[person] for name in varied}
    named = {f"true_{name}": value for name, value in truth.items()}
    return table.assign(status=status_names(table["status"].to_numpy()), **named)


def _simulated(
    experiment: Experiment,
    respondent: Respondent,
    values: pd.DataFrame,
    summary: bool,
    context: Context,
) -> Tables:
    table = trials_of(experiment, respondent, values, context)
    kept = {"moments": _moments(experiment, table)} if summary else {"trials": table}
    return kept | {"statuses": table["status"].value_counts().reset_index()}


def _moments(experiment: Experiment, table: pd.DataFrame) -> pd.DataFrame:
    return moments_of(experiment.measures(table))


def _people_at_once(experiment: Experiment) -> int:
    return 2 ** int(np.log2(max(ROWS_AT_ONCE // experiment.longest, 1)))
