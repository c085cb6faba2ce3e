"""The verb `simulate`: people in pieces, so that memory does not grow with their number."""

import collections
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from induce.catalogue import label_of
from induce.estimation.candidates import review, split_names
from induce.execution.cluster import Piece
from induce.execution.devices import Context
from induce.execution.run_folder import Tables
from induce.io.covariates import rows_for
from induce.io.results import input_names, report_statuses, status_names
from induce.io.text import TEXT
from induce.io.writing import write_in_parts, write_table
from induce.messages import InputError, check_choice, check_count, log
from induce.simulation.experiment import Experiment
from induce.simulation.summary import Moments, moments_of
from induce.verbs.methods.people import People, people_of, population_of
from induce.verbs.request import Request

ROWS_AT_ONCE = 2**18
MOST_PARTICIPANTS = 10**8
_MOST_ROWS_RETURNED = 5 * 10**6


def simulate(request: Request) -> pd.DataFrame | None:
    experiment: Experiment = request.field.experiment(request)
    respondent, population = population_of(request, experiment)
    people = people_of(request, experiment, respondent)
    apart = list(dict.fromkeys([*(request.groups or ()), *split_names(request.by)]))
    participants = request.participants
    summary = request.summary
    out = request.out
    context = request.context
    everyone = experiment.lists if people.assignment is None else people.assignment.everyone
    count = everyone if participants is None else participants
    check_count("participants", count, 1, MOST_PARTICIPANTS)
    if out is None and not summary and count * experiment.longest > _MOST_ROWS_RETURNED:
        raise InputError(
            f"That is up to {count * experiment.longest:,} rows, too many to hold at once. "
            "Write them to a file with --out FILE.parquet, or ask for a --summary."
        )
    following = () if people.truth is None else people.truth.regression.terms
    label = label_of(respondent.model, request.field.models)
    review(experiment, {label: population.typical.typical(following)})
    moments, statuses, result = Moments(), collections.Counter[Any](), None

    def piece(numbers: range) -> Piece:
        values = population.draw(context.key, np.array(numbers))
        return functools.partial(_simulated, experiment, people, values, apart, summary)

    def parts() -> Iterator[pd.DataFrame]:
        names, most = ("moments" if summary else "trials", "statuses"), _people_at_once(experiment)
        for tables in request.run.results(piece, names, count, most, context):
            statuses.update(dict(tables["statuses"].to_numpy()))
            if summary or request.plot is not None:
                moments.add(
                    tables["moments"] if summary else _moments(experiment, tables["trials"], apart)
                )
            if not summary and statuses.total() == len(tables["trials"]):
                _note_renamed(tables["trials"], people)
            yield tables[names[0]]
        report_statuses(statuses)

    if summary:
        for _ in parts():
            pass
        result = moments.summary()
        if count > 1 and (result["participants"] == 1).mean() > 0.5:
            log.warning(
                "Most rows of the summary are of one person, since people have stimuli of their "
                "own. For means, give everyone the same test stimuli."
            )
        if out is not None:
            write_table(result, Path(out))
    elif out is not None:
        write_in_parts(parts(), Path(out))
    else:
        result = pd.concat(parts(), ignore_index=True)
    title = f"{count:,} simulated participants: means, with ± 1 sd between people"
    request.draw(lambda path: experiment.draw(path, moments.summary(), title, apart))
    return result


def trials_of(
    experiment: Experiment, people: People, drawn: pd.DataFrame, context: Context
) -> pd.DataFrame:
    """The rows of the participants whose numbers index `drawn`, with their true parameters."""
    respondent, cohort = people.respondent, experiment.cohort(drawn.index.to_numpy(), context)
    fixed = {
        name: value
        for name, scale in respondent.parameters.items()
        if (value := respondent.settings[name]) is not None
        if name not in experiment.unused_parameters() and (scale.fitted or value != scale.default)
    }
    values = people.values(cohort, drawn, context)
    table = cohort.table(cohort.answers(respondent, values))
    if people.assignment is not None:
        for place, (name, levels) in enumerate(people.assignment.groups_of(cohort).items(), 1):
            if name in table:
                raise InputError(f"The output has a column {name!r}. Give the group another name.")
            table.insert(place, name, levels.astype(TEXT))
    rows = cohort.person if values is drawn else rows_for(values, cohort.identities)
    varied = [name for name in respondent.parameters if name in values]
    truth = fixed | {name: values[name].to_numpy()[rows] for name in varied}
    named = {f"true_{name}": value for name, value in truth.items()}
    return table.assign(status=status_names(table["status"].to_numpy()), **named)


def _simulated(
    experiment: Experiment,
    people: People,
    drawn: pd.DataFrame,
    apart: list[str],
    summary: bool,
    context: Context,
) -> Tables:
    table = trials_of(experiment, people, drawn, context)
    kept = {"moments": _moments(experiment, table, apart)} if summary else {"trials": table}
    return kept | {"statuses": table["status"].value_counts().reset_index()}


def _moments(experiment: Experiment, table: pd.DataFrame, apart: list[str]) -> pd.DataFrame:
    """The columns that are kept `apart` name cells too."""
    measures = experiment.measures(table)
    names = input_names(apart, table)
    for name in names:
        check_choice("column", name, list(table.columns))
    return moments_of(
        table[[name for name in names if name not in measures]].join(measures, how="inner")
    )


def _note_renamed(table: pd.DataFrame, people: People) -> None:
    for name in () if people.truth is None else people.truth.regression.columns:
        if f"{name}_input" in table:
            log.warning(f"The output has its own {name}, so the design's is named {name}_input.")


def _people_at_once(experiment: Experiment) -> int:
    return 2 ** int(np.log2(max(ROWS_AT_ONCE // experiment.longest, 1)))
