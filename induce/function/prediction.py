"""The verb `predict`, for function learning."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from induce.devices import running
from induce.files import as_extra, check_outputs
from induce.function.answers import answer
from induce.function.episode import Model
from induce.function.field import FUNCTION
from induce.function.questions import chosen_rows, questions_of, trials_seen
from induce.function.scale import Range, scales
from induce.function.trials import read_trials
from induce.model import Prediction
from induce.reading.sources import FileName, Source
from induce.results import answers_by_row, beside, status_column
from induce.study.fit import Fit
from induce.study.responding import expected
from induce.study.reuse import learner_of


def predict(
    table: Source,
    model: str | Model | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    fit: Fit | FileName | None = None,
    engine: str | None = None,
    preset: str | None = None,
    rows: Literal["test", "train", "all"] | None = None,
    given: Literal["earlier", "all"] | None = None,
    x_range: Range | None = None,
    y_range: Range | None = None,
    columns: Mapping[str, str] | None = None,
    plot: FileName | None = None,
    seed: int = 0,
    device: Literal["cpu", "gpu"] | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """What a learner expects on each chosen row of a table of trials.

    Args:
        table: A DataFrame, files or `induce.Files`, with a row per trial in the order shown.
        model: A name from `induce.models()`, or an instance of `induce.function.Model`. By
            default the fit's, or else `"gp"`.
        settings: Values for the model's parameters and options, by name.
        fit: A `Fit` or its file, which gives the model, the settings and the column `fitted`.
        engine: The GP's engine: `"quadrature"`, `"mcmc"` or `"map"`.
        preset: The GP's priors: `"default"` or `"griffiths2008"`.
        rows: Which rows to predict. By default the test rows or, if there are none, all.
        given: Which training trials a row is predicted from. By default the earlier ones for a
            test row, and all for a training row.
        x_range: The ends of the display's x axis, where the table has no `x_min` and `x_max`.
        y_range: Likewise for y.
        columns: The table's own name for each role, such as `{"x": "dose"}`.
        plot: A PNG, SVG or PDF file to draw the predictions in.
        seed: For the engines and models that draw random numbers.
        device: Where to compute. By default a GPU if JAX finds one.
        progress: Whether a terminal or a notebook gets a progress bar.

    Returns:
        The chosen rows, then `mean` and whatever else the model gives, `n_seen` and `status`.

    Raises:
        InputError: For a mistake in the table or the arguments.
    """
    named = {name: value for name, value in (("engine", engine), ("preset", preset)) if value}
    check_outputs(table, plot)
    with running(seed, device, progress) as context:
        learner, reuse = learner_of(FUNCTION, model, {**(settings or {}), **named}, fit)
        columns = columns if reuse is None else reuse.columns(columns)
        trials, own_values = read_trials(table, columns), None
        if reuse is not None:
            x_range, y_range = reuse.option("x_range", x_range), reuse.option("y_range", y_range)
            given, own_values = reuse.option("given", given), reuse.own_values(trials.table)
        chosen = chosen_rows(trials, rows)
        seen, is_valid = trials_seen(trials, chosen, given)
        x_scale, y_scale = scales(trials, x_range, y_range)
        questions, episode = questions_of(trials, (x_scale, y_scale), seen), trials.episode[chosen]
        answers = answers_by_row(
            answer(learner, questions, chosen & is_valid, context, own_values), is_valid[chosen]
        )
        outputs = {"mean": y_scale.to_display(answers.mean, episode)}
        if answers.sd is not None:
            outputs["sd"] = y_scale.span[episode, 0] * answers.sd
        outputs |= answers.columns
        if reuse is not None:
            told, people = Prediction(answers.mean, answers.status), trials.identities[episode, 0]
            fitted = expected(reuse.respondent.response, told, people, own_values)
            outputs["fitted"] = y_scale.to_display(fitted, episode)

    outputs |= {"n_seen": seen[chosen], "status": status_column(answers.status)}
    result = beside(trials.table, trials.table.cells[chosen], outputs | answers.diagnostics)
    if plot is not None:
        with as_extra(plot):
            from induce.function.plot import draw_predictions  # Matplotlib is slow to import.

            draw_predictions(trials, chosen, outputs, Path(plot))
    return result
