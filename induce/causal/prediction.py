"""The verb `predict`, for causal induction."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Float, Int

import causal
from causal.contingency import DIRECTIONS, Direction
from induce.causal.batches import Batches
from induce.causal.episode import Model
from induce.causal.field import CAUSAL, field_for
from induce.causal.graphs import graph_table
from induce.causal.judgements import Range, read_judgements
from induce.causal.ratings import note_if_off_declared_scale, rating_scale, unused_parameters
from induce.causal.undefined import as_shown
from induce.devices import running
from induce.files import as_extra, check_outputs
from induce.model import Prediction
from induce.reading.sources import FileName, Source
from induce.results import answers_by_row, beside, status_column
from induce.runner import run
from induce.study.fit import Fit
from induce.study.responding import expected
from induce.study.reuse import Reuse, learner_of


def predict(
    table: Source,
    model: str | Model | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    fit: Fit | FileName | None = None,
    by_trial: bool = False,
    graphs: bool = False,
    direction: Direction | None = None,
    prior_range: Range | None = None,
    columns: Mapping[str, str] | None = None,
    plot: FileName | None = None,
    seed: int = 0,
    device: Literal["cpu", "gpu"] | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """ΔP, causal power, χ² and a learner's judgement, for each contingency table.

    Args:
        table: A DataFrame, files or `induce.Files`, with the counts `a`, `b`, `c` and `d` on each
            row. Rows of single trials, with `cause` and `effect`, are counted per episode.
        model: A name from `induce.models()`, or an instance of `induce.causal.Model`. By default
            the fit's, or else `"support"`, or for several causes `"several_causes"`.
        settings: Values for the model's parameters, by name.
        fit: A `Fit` or its file, which gives the model, the settings and the column `fitted`.
        by_trial: Give the beliefs after each trial, and not only after the last.
        graphs: For several causes, give each graph's probability in place of each link's.
        direction: The question asked, on rows with no `direction`. By default generative.
        prior_range: The scale of the `prior` column, a stated belief in a link. By default 0 to 1.
        columns: The table's own name for each role, such as `{"rating": "judgement"}`.
        plot: A PNG, SVG or PDF file to draw the predictions in.
        seed: For the models that draw random numbers.
        device: Where to compute. By default a GPU if JAX finds one.
        progress: Whether a terminal or a notebook gets a progress bar.

    Returns:
        The input's columns, then `delta_p`, `power`, `chi_square`, the model's columns and
        `status`. An undefined value is NaN.

    Raises:
        InputError: For a mistake in the table or the arguments.
    """
    check_outputs(table, plot)
    with running(seed, device, progress) as context:
        reuse = None if fit is None else Reuse(CAUSAL, fit, model, settings or {})
        if reuse is not None:
            direction = reuse.option("direction", direction)
            prior_range, columns = reuse.option("prior_range", prior_range), reuse.columns(columns)
        judgements = read_judgements(table, columns, direction, prior_range, by_trial)
        tables, own_values = judgements.tables, None
        if reuse is None:
            learner = learner_of(field_for(tables), model, settings or {}, None)[0]
        else:
            learner = reuse.respondent.model
            field_for(tables).review({reuse.fit.model: learner})
            reuse.check_covers(unused_parameters(tables.direction), tables.prior)
            own_values = reuse.own_values(judgements.table)
        if graphs:
            return graph_table(learner, judgements, own_values, plot, context)
        is_valid = np.isfinite(tables.counts).all(axis=1)
        work = Batches(tables.take(is_valid), judgements.identities[is_valid])
        answers = answers_by_row(run(learner, work, context, own_values), is_valid)
        # Adding zero turns −0.0 into 0.0.
        measures = np.asarray(_measures(tables.counts, tables.direction)) + 0
        outputs = dict(zip(("delta_p", "power", "chi_square"), measures, strict=True))
        shown = as_shown(answers, learner, tables)
        outputs[learner.mean_column] = shown.mean
        outputs |= ({} if answers.sd is None else {"sd": answers.sd}) | answers.columns
        if reuse is None:
            note_if_off_declared_scale(judgements.table)
        else:
            scale = rating_scale(judgements.table, reuse.option("rating_range", None))
            scale.note_misfit(judgements.table)
            told = Prediction(answers.mean, answers.status, columns=scale.columns(tables.direction))
            people = judgements.identities[:, 0]
            fitted = expected(reuse.respondent.response, told, people, own_values)
            outputs["fitted"] = scale.to_display(fitted, tables.direction)

    checks = {"status": status_column(shown.status), **answers.diagnostics}
    result = beside(judgements.table, judgements.inputs, outputs | checks)
    if plot is not None:
        with as_extra(plot):
            from induce.causal.plot import (  # Matplotlib is slow to import.
                draw_beliefs,
                draw_judgements,
            )

            (draw_beliefs if by_trial else draw_judgements)(judgements, outputs, Path(plot))
    return result


@jax.jit
def _measures(
    counts: Float[Array, "rows 4"], direction: Int[Array, " rows"]
) -> Float[Array, "3 rows"]:
    power = jnp.choose(direction, [causal.power(counts, each) for each in DIRECTIONS], mode="clip")
    return jnp.stack([causal.delta_p(counts), power, causal.chi_square(counts)])
