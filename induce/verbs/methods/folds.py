"""Which responses `compare` holds out together."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from induce.estimation.candidates import Candidate
from induce.io.table import Codes
from induce.io.text import label_keys
from induce.messages import InputError, check_count, log
from induce.verbs.observed import ObservedTable
from induce.verbs.request import Request

_MOST_LEFT_OUT_SINGLY, _USUAL_FOLDS, _MOST_FOLDS = 10, 5, 200
_FEW = 5
"""Fewer clusters than this give intervals that say little."""
_MOST_DIGITS = 17
"""A longer number is an identifier, and is treated as a word."""


class Folds(NamedTuple):
    """How a table's responses are divided for a comparison."""

    fold: Codes | None
    """The fold that holds out each response, or None if nothing is held out."""
    clusterings: list[Codes]
    """One or two ways to put each response in a cluster, which the bootstrap resamples whole."""
    column: str | None
    """The column whose values are held out."""


def partition(data: ObservedTable, request: Request, candidates: list[Candidate]) -> Folds:
    """Divide the responses as asked. By default participants are held out, where that can work."""
    column, has_people = request.hold_out, data.participant.max() > 0
    data.table.note_if_hidden(str(column))
    has_individuals = any(each.individual and not each.formulas for each in candidates)
    if column is None and has_people and not has_individuals:
        column = "participant"

    if column is None or column == "none":
        if request.folds is not None:
            raise InputError("Folds need a column to hold out. Add --hold-out COLUMN.")
        log.warning(
            "Nothing is held out, so scores are on the fitted data and ranks are by BIC. That "
            "overstates the evidence where people differ in ways that a model leaves out. The gaps "
            "have no penalty for parameters, so they favour flexible models."
        )
        folds = Folds(None, [data.participant if has_people else data.episode], None)
    else:
        codes, values = data.table.labelled(column, data.rows)
        fold = _fold_of_each_value(values, request.folds, column)[codes]
        if has_individuals:
            _check_everyone_keeps_responses(data, fold, column)
        data.check_folds(fold)
        if candidates[0].respondent.response.joint:
            _check_episodes_stay_whole(data, fold, column)
        folds = Folds(fold, [codes], column)
    if request.cluster:
        return folds._replace(clusterings=[data.table.labelled(request.cluster, data.rows)[0]])
    if folds.column in (None, "participant"):
        return folds
    _note_few_clusters(codes.max() + 1, data.participant.max() + 1, column)
    _note_reused_names(data, codes, column)
    # A gap differs between people too, and the same people are in every fold.
    return folds._replace(clusterings=[codes, data.participant]) if has_people else folds


def _note_few_clusters(values: int, people: int, column: str | None) -> None:
    if values < _FEW and values <= people:
        log.warning(
            f"The gaps' intervals rest on {values} values of {column}, so they are wide. For "
            "new people on these same values, add --cluster participant."
        )
    elif 1 < people < _FEW:
        log.warning(
            f"The gaps' intervals rest on {people} participants, so they are wide. For these same "
            f"people on new values of {column}, add --cluster {column}."
        )


def _note_reused_names(data: ObservedTable, codes: Codes, column: str | None) -> None:
    """Studies that were gathered into one table often each number their people from 1."""
    is_of_studies = data.participant.max() > 0 and str(column).lower() in ("study", "experiment")
    if is_of_studies and pd.Series(codes).groupby(data.participant).nunique().max() > 1:
        log.warning(
            f"Some participants' names recur in more than one {column}, and are taken as one "
            "person. If they are different people, give them different names."
        )


def _fold_of_each_value(values: list[str], count: int | None, column: str) -> Codes:
    """Deal a column's values into `count` folds: by their numbers, or else alphabetically."""
    if len(values) < 2:
        raise InputError(
            f"Holding out {column} needs two or more values of it among the responses. "
            "Choose another column."
        )
    if count is None:
        count = len(values) if len(values) <= _MOST_LEFT_OUT_SINGLY else _USUAL_FOLDS
    check_count("folds", count, 2, min(len(values), _MOST_FOLDS))
    if all(key.isdecimal() and len(key) <= _MOST_DIGITS for key in label_keys(values)):
        values = [*label_keys(values)]
        by_number = np.array([int(value) % count for value in values])
        if len(set(by_number)) == count:
            return by_number
    return np.argsort(np.argsort(values)) % count


def _check_everyone_keeps_responses(data: ObservedTable, fold: Codes, column: str) -> None:
    folds = pd.Series(fold).groupby(data.participant).nunique()
    if folds.min() < 2:
        name = data.participant_names()[folds.argmin()]
        raise InputError(
            f"Holding out {column} leaves participant {name!r} with no responses to fit their own "
            "parameters to, since all of theirs are in one fold. Hold out a column whose values "
            "each person has several of, under the same labels, or use --hold-out none."
        )


def _check_episodes_stay_whole(data: ObservedTable, fold: Codes, column: str) -> None:
    if pd.Series(fold).groupby(data.episode).nunique().max() > 1:
        raise InputError(
            f"This response model scores whole episodes, and {column} varies within one. Hold out "
            "participant or task, or use --response independent."
        )
