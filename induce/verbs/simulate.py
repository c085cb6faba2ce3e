"""The verb `simulate`: people in pieces, so that memory does not grow with their number."""

import collections
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from induce.catalogue import label_of
from induce.estimation.formulas.terms import has_levels
from induce.estimation.respondent import review
from induce.execution.cluster import Piece
from induce.execution.devices import Context
from induce.execution.run_folder import Tables
from induce.io.covariates import rows_for
from induce.io.results import input_names, report_statuses, status_names
from induce.io.text import TEXT
from induce.io.writing import write_in_parts, write_table
from induce.messages import InputError, check_choice, check_count, counted, log
from induce.options import split_names
from induce.simulation.effects import Truth
from induce.simulation.experiment import Experiment
from induce.simulation.summary import Moments, moments_of
from induce.verbs.methods.people import People, people_of, population_of
from induce.verbs.request import Request

ROWS_AT_ONCE = 2**18
MOST_PARTICIPANTS = 10**8
_MOST_ROWS_RETURNED = 5 * 10**6


def simulate(request: Request) -> pd.DataFrame | None:
    """Simulate people, and give their trials or a summary, or write either to a file."""
    experiment: Experiment = request.field.experiment(request)
    simulation = _Simulation(request, experiment)
    result = None
    if request.summary:
        result = simulation.summary()
        if request.out is not None:
            write_table(result, Path(request.out))
    elif request.out is not None:
        write_in_parts(simulation.trials(), Path(request.out))
    else:
        result = pd.concat(simulation.trials(), ignore_index=True)
    request.draw(simulation.draw)
    return result


class _Simulation:
    """The people that a request asks for. They are simulated as their tables are taken."""

    def __init__(self, request: Request, experiment: Experiment) -> None:
        self._request, self._experiment = request, experiment
        respondent, self._population = population_of(request, experiment)
        self._people = people_of(request, experiment, respondent)
        self._apart = list(dict.fromkeys([*(request.groups or ()), *split_names(request.by)]))
        """The columns whose values are summarised and plotted apart."""
        _review_by(request)
        self._count = _participant_count(request, experiment, self._people)
        if self._people.assignment is not None and experiment.episode_rows is not None:
            self._people.assignment.note_confounds(experiment.episode_rows, self._count)
        self._moments = Moments()
        stored = request.run.begun_with("moments" if request.summary else "trials")
        self._stored_columns = None if stored is None else list(stored.columns)

        truth = self._people.truth
        with_formulas = () if truth is None else truth.regression.terms
        label = label_of(respondent.model, request.field.models)
        typical = self._population.typical.typical(with_formulas)
        review(experiment, {label: typical})
        experiment.review_formulas(with_formulas)
        if (request.summary or request.plot is not None) and not request.by:
            experiment.note_pooled_summary(typical.model)
            _note_pooled_factors(experiment, truth, self._apart)

    def trials(self) -> Iterator[pd.DataFrame]:
        """The trials of one piece after another. A plot's means are gathered on the way."""
        for number, table in enumerate(self._pieces("trials")):
            if self._request.plot is not None:
                self._moments.add(moments_of(_measures(self._experiment, table, self._apart)))
            if number == 0:
                _note_renamed(table, self._people)
            yield table

    def summary(self) -> pd.DataFrame:
        """The means over people, for which no piece's trials are kept."""
        for moments in self._pieces("moments"):
            self._moments.add(moments)
        summary = self._moments.summary()
        if self._count > 1 and (summary["participants"] == 1).mean() > 0.5:
            log.warning(
                "Most rows of the summary are of one person, since people have stimuli of their "
                "own, or values of a column such as age. For means, give everyone the same."
            )
        return summary

    def draw(self, path: Path) -> None:
        """Plot the means, once the trials or the summary have been taken."""
        title = (
            f"{counted(self._count, 'simulated participant')}: means, with ± 1 sd between people"
        )
        summary = self._moments.summary()
        self._experiment.draw(path, summary, title, input_names(self._apart, summary))

    def _pieces(self, name: str) -> Iterator[pd.DataFrame]:
        """Each piece's table of this name. Statuses are reported after the last."""
        run, context = self._request.run, self._request.context
        statuses, most = collections.Counter[Any](), _people_at_once(self._experiment)
        for tables in run.results(self._piece, (name, "statuses"), self._count, most, context):
            statuses.update(dict(tables["statuses"].to_numpy()))
            yield tables[name]
        report_statuses(statuses)

    def _piece(self, numbers: range) -> Piece:
        request = self._request
        drawn = self._population.draw(request.context.key, np.array(numbers))
        work = self._experiment, self._people, drawn, self._apart, request.summary
        return functools.partial(_simulated, *work, self._stored_columns, request.run.pieces)


def _review_by(request: Request) -> None:
    if request.by and not request.summary and request.plot is None:
        log.warning("--by has no effect without --summary or --plot.")
    elif "participant" in split_names(request.by):
        raise InputError(
            "The means are over people, so they cannot be --by participant. Each person's own "
            "responses are in the table that simulate gives without --summary."
        )


def _participant_count(request: Request, experiment: Experiment, people: People) -> int:
    """The number that was asked for, or else each of the design's participants once."""
    count = request.participants
    if count is None:
        count = experiment.lists if people.assignment is None else people.assignment.everyone
    check_count("participants", count, 1, MOST_PARTICIPANTS)
    if count < experiment.lists:
        log.warning(
            f"Only the first {count:,} of the design's {experiment.lists:,} people are used."
        )
    is_held_in_memory = request.out is None and not request.summary
    if is_held_in_memory and count * experiment.longest > _MOST_ROWS_RETURNED:
        raise InputError(
            f"That is up to {count * experiment.longest:,} rows, too many to hold at once. "
            "Write them to a file with --out FILE.parquet, or ask for a --summary."
        )
    return count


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
    stored_columns: list[str] | None,
    pieces: int,
    context: Context,
) -> Tables:
    """One piece's work, which a cluster's worker may do. The run has so many `pieces`."""
    table = trials_of(experiment, people, drawn, context._replace(pieces=pieces))
    kept = _measures(experiment, table, apart) if summary else table
    if stored_columns is not None:
        kept = _as_begun(kept, stored_columns)
    statuses = {"statuses": table["status"].value_counts().reset_index()}
    return ({"moments": moments_of(kept)} if summary else {"trials": kept}) | statuses


def _as_begun(table: pd.DataFrame, stored_columns: list[str]) -> pd.DataFrame:
    """Some trials or measures, without any column that the run's stored pieces lack."""
    lacking = [name for name in table if name not in (*stored_columns, "participant", "value")]
    if lacking:
        log.warning(
            f"This run was begun by a release that did not write {', '.join(map(str, lacking))}, "
            "and goes on so. To have that too, delete its folder."
        )
    return table.drop(columns=lacking)


def _measures(experiment: Experiment, table: pd.DataFrame, apart: list[str]) -> pd.DataFrame:
    """What a summary averages, with the columns that are kept `apart` among those of a cell."""
    measures = experiment.measures(table)
    names = input_names(apart, table)
    for name in names:
        check_choice("column", name, list(table.columns))
    return table[[name for name in names if name not in measures]].join(measures, how="inner")


def _note_pooled_factors(experiment: Experiment, truth: Truth | None, apart: list[str]) -> None:
    """Warn if a summary's means pool the levels of a formula's factor."""
    columns = () if truth is None else truth.regression.known[truth.regression.columns].items()
    factors = [str(name) for name, column in columns if has_levels(column) and name not in apart]
    if pooled := ",".join(experiment.pooled_in_summary(factors)):
        log.warning(
            f"These means pool levels that a formula tells apart. To see each, add --by {pooled}"
        )


def _note_renamed(table: pd.DataFrame, people: People) -> None:
    for name in () if people.truth is None else people.truth.regression.columns:
        if f"{name}_input" in table:
            log.warning(f"The output has its own {name}, so the design's is named {name}_input.")


def _people_at_once(experiment: Experiment) -> int:
    return 2 ** int(np.log2(max(ROWS_AT_ONCE // experiment.longest, 1)))
