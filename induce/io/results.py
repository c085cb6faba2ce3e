"""From a model's answers to the table that a verb returns."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import equinox as eqx
import jax
import numpy as np
import pandas as pd

from induce.io.table import Codes, Flags, Table, is_simulated
from induce.io.text import TEXT
from induce.messages import counted, log
from induce.model import Prediction, Status

_STATUS_NAMES = [*(status.name.lower() for status in Status), "invalid_input", "undefined"]
_SHARED_BY_PREDICTIONS = 3
"""Any two of a field's predictions have at least so many output columns in common."""
UNDEFINED = _STATUS_NAMES.index("undefined")
EXPLANATIONS: dict[int, str] = {
    Status.IMPRECISE: (
        "the finest grid may still miss its tolerance there, as with a very wide or narrow prior"
    ),
    Status.NOT_CONVERGED: (
        "the model did not settle; a sampler needs more draws, and a learning rule a lower rate"
    ),
    Status.NOT_FINITE: (
        "the model gave no finite answer; check for far-off or impossible values or, in a model "
        "of your own, for 0 / 0 or a kernel that is not positive definite"
    ),
    UNDEFINED: "the model's formula divides by zero there, and a rating takes its judgement as 0",
}


def answers_by_row(answers: Prediction, is_valid: Flags | None = None) -> Any:
    """The valid rows' answers, spread over all rows. Those that failed are NaN throughout."""
    is_valid = np.ones(np.size(answers.status), bool) if is_valid is None else is_valid
    place = np.cumsum(is_valid) - 1
    status = np.where(is_valid, np.asarray(answers.status)[place], len(Status))
    has_answer = status < Status.NOT_FINITE
    # Adding zero turns −0.0 into 0.0.
    spread = jax.tree.map(lambda values: np.where(has_answer, values[place] + 0, np.nan), answers)
    return eqx.tree_at(lambda each: each.status, spread, status)


def status_names(codes: Codes) -> Any:
    return pd.array(_STATUS_NAMES, dtype=TEXT).take(codes)


def report_statuses(counts: Mapping[Any, int]) -> None:
    """Warn of each kind of trouble, from the number of rows with each status's name."""
    for status, explanation in EXPLANATIONS.items():
        if count := counts.get(name := _STATUS_NAMES[status]):
            log.warning(f"The status is {name} in {counted(count, 'row')}: {explanation}.")


def note_undefined(label: str, count: int) -> None:
    if count:
        log.warning(f"Undefined under {label}, and taken as 0: {counted(count, 'judgement')}.")


def status_column(codes: Codes) -> Any:
    report_statuses(dict(zip(_STATUS_NAMES, np.bincount(codes).tolist(), strict=False)))
    return status_names(codes)


def beside(table: Table, inputs: pd.DataFrame, outputs: Mapping[str, Any]) -> pd.DataFrame:
    """The input's columns, then the outputs."""
    _note_earlier_answers(list(inputs.columns), outputs)
    result = making_way(inputs, outputs).assign(**outputs)
    return result.reset_index(drop=True) if table.is_file else result


def _note_earlier_answers(names: list[str], outputs: Collection[str]) -> None:
    """Warn if the input is itself a prediction, some of whose columns could pass for new ones."""
    first = next(iter(outputs))
    shared = set(names) & set(outputs)
    is_prediction = len(shared) >= _SHARED_BY_PREDICTIONS and {first, "status"} <= shared
    if is_simulated(names) or not is_prediction:
        return
    earlier = names[names.index(first) : names.index("status")]
    if kept := [str(name) for name in earlier if name not in outputs]:
        log.warning(f"These columns are from the input, and not this model's: {', '.join(kept)}.")


def making_way(inputs: pd.DataFrame, taken: Collection[str]) -> pd.DataFrame:
    """A column whose name is taken gains `_input`."""
    names: list[str] = []
    for original in inputs.columns:
        name = original
        while name in taken or name in names or (name != original and name in inputs.columns):
            name = f"{name}_input"
        names.append(name)
    return inputs.set_axis(names, axis="columns")


def input_names(names: Iterable[str], table: pd.DataFrame) -> list[str]:
    """What some columns of the input are called in a table, where they may have made way."""
    return [f"{name}_input" if f"{name}_input" in table else name for name in names]
