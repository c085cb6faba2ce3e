"""Which responses `compare` holds out together."""

import numpy as np
import pandas as pd
from jaxtyping import Int

from induce.messages import InputError, check_count, log
from induce.verbs.observed import ObservedTable
from induce.verbs.request import Request

_MOST_LEFT_OUT_SINGLY, _USUAL_FOLDS = 10, 5


def partition(
    data: ObservedTable, request: Request, has_individuals: bool
) -> tuple[Int[np.ndarray, " n"] | None, Int[np.ndarray, " n"], str | None]:
    """Each response's fold and its cluster in the bootstrap; and the column held out."""
    column, has_people = request.hold_out, data.participant.max() > 0
    if column is None and has_people and not has_individuals:
        column = "participant"
    if column in (None, "none"):
        if request.folds is not None:
            raise InputError("Folds need a column to hold out. Add --hold-out COLUMN.")
        log.warning("Nothing is held out, so scores are on the fitted data and ranks are by BIC.")
        usual = data.participant if has_people else data.episode
        return None, data.labels(request.cluster)[0] if request.cluster else usual, None
    assert column is not None
    codes, words = data.labels(column)
    if len(words) < 2:
        raise InputError(
            f"Holding out {column} needs two or more values of it among the responses. "
            "Choose another column."
        )
    folds = len(words) if len(words) <= _MOST_LEFT_OUT_SINGLY else _USUAL_FOLDS
    folds = folds if request.folds is None else request.folds
    check_count("folds", folds, 2, min(len(words), 200))
    numbers = np.array([int(word) if word.isdecimal() and len(word) < 18 else -1 for word in words])
    if numbers.min() < 0 or len(set(numbers % folds)) < folds:
        numbers = np.argsort(np.argsort(words))
    fold = numbers[codes] % folds
    if has_individuals and pd.Series(fold).groupby(data.participant).nunique().min() < 2:
        raise InputError(
            f"Holding out {column} leaves some participant with no responses to fit their own "
            "parameters to. Hold out a column that varies within each, or use --hold-out none."
        )
    data.check_folds(fold)
    return fold, data.labels(request.cluster)[0] if request.cluster else codes, column
