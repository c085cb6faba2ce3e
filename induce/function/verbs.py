"""`simulate`, `fit`, `compare` and `recover`, for function learning.

An argument that is not described here means what it does in `predict`.
"""

from collections.abc import Mapping
from typing import Any, Literal

import pandas as pd
from numpyro.distributions import Distribution

from induce.devices import Device, running
from induce.files import check_outputs
from induce.function.designs import is_built_in
from induce.function.episode import Model
from induce.function.experiment import TrialExperiment
from induce.function.field import FUNCTION
from induce.function.observations import TrialObservations
from induce.function.scale import Range
from induce.function.trials import read_trials
from induce.reading.sources import FileName, Source
from induce.study import comparison, fitting, nuts, recovery, simulation
from induce.study.fit import Fit
from induce.study.pieces import Run
from induce.study.population import Distributions
from induce.study.respondent import Models, Names, candidate_of
from induce.study.reuse import Reuse

ResponseName = Literal["independent", "least_squares", "draw", "smooth"]
RowChoice = Literal["test", "train", "all"]


def simulate(
    design: Source,
    model: str | Model | None = None,
    *,
    participants: int | None = None,
    response: ResponseName | None = None,
    settings: Mapping[str, Any] | None = None,
    vary: Distributions | None = None,
    fit: Fit | FileName | None = None,
    feedback_noise: float = 0.0,
    order: Literal["shuffled", "given"] = "shuffled",
    rows: RowChoice | None = None,
    summary: bool = False,
    x_range: Range | None = None,
    y_range: Range | None = None,
    columns: Mapping[str, str] | None = None,
    out: FileName | None = None,
    plot: FileName | None = None,
    piece_size: int | None = None,
    scheduler: Any = None,
    run_folder: FileName | None = None,
    resume: bool = False,
    seed: int = 0,
    device: Device = None,
    progress: bool = True,
) -> pd.DataFrame | None:
    """People who learn as the model does, in a table that `fit` reads.

    Args:
        design: A table of trials, or a built-in name such as `"delosh1997:quadratic:20"`.
        participants: How many. They take the design's own in turn, and by default once each.
        response: How a prediction becomes a response. By default `"independent"`.
        settings: Values for the parameters of the model and of the response model.
        vary: Parameters that differ between people, each with a NumPyro distribution or text
            such as `"lognormal:0.05,0.5"`.
        fit: A `Fit` or its file, which gives the model and the parameters.
        feedback_noise: The sd of the noise that is added to each y, in y's units.
        order: Whether each person's trials are shuffled within each block and phase.
        rows: Which rows people answer. `"all"` adds learning curves to the test responses.
        summary: Give means and intervals per stimulus and block, in place of every trial.
        out: A CSV or Parquet file to write in pieces, so that any number of people fit.
        piece_size: How many participants make one piece of the run.
        scheduler: The address of a Dask scheduler, or a `distributed.Client`, to do the pieces.
        run_folder: Where to keep each finished piece.
        resume: Complete the run that `run_folder` holds.

    Returns:
        A row per trial, with `mean`, `response` and the `true_` parameters; or the summary. It is
        None if the trials went to `out`.
    """
    run = Run("function simulate", locals())
    check_outputs(design, plot, out)
    with running(seed, run.local_device, progress) as context:
        reuse = None if fit is None else Reuse(FUNCTION, fit, model, settings or {})
        respondent, population = simulation.people_of(
            FUNCTION, model, response, settings, vary, reuse
        )
        if reuse is not None and not is_built_in(design):
            x_range, y_range = reuse.option("x_range", x_range), reuse.option("y_range", y_range)
            columns = reuse.columns(columns)
        plan = TrialExperiment(design, columns, (x_range, y_range), rows, order, feedback_noise)
        return simulation.simulate(
            FUNCTION, plan, respondent, population, participants, summary, out, plot, run, context
        )


def fit(
    table: Source,
    model: str | Model = "gp",
    *,
    response: ResponseName | None = None,
    settings: Mapping[str, Any] | None = None,
    free: Names = None,
    individual: Names = None,
    method: Literal["gradient", "nuts"] = "gradient",
    starts: int = 8,
    chains: int = 4,
    warmup: int = 500,
    draws: int = 500,
    priors: Mapping[str, Distribution] | None = None,
    rows: RowChoice | None = None,
    given: Literal["earlier", "all"] | None = None,
    x_range: Range | None = None,
    y_range: Range | None = None,
    columns: Mapping[str, str] | None = None,
    plot: FileName | None = None,
    piece_size: int | None = None,
    scheduler: Any = None,
    run_folder: FileName | None = None,
    resume: bool = False,
    seed: int = 0,
    device: Device = None,
    progress: bool = True,
) -> Fit:
    """The parameters that best explain the table's `response` column.

    Args:
        response: How a prediction becomes a response. By default `"independent"`.
        settings: Parameters to fix, and options.
        free: The learner's parameters to fit, in place of its usual ones; or `"none"`.
        individual: Parameters that each participant has their own value of; or `"all"`.
        method: Maximum likelihood by gradient, or the researcher's posterior by NUTS.
        starts: How many starting points the gradient search has.
        chains: NUTS's chains.
        warmup: Its adapting steps per chain.
        draws: Its kept draws per chain.
        priors: For NUTS, NumPyro distributions in place of the parameters' own.
        rows: Which rows' responses to fit. By default the test rows, if there are any.
        given: Which training trials a response is predicted from. By default the earlier ones.
        piece_size: As in `simulate`, with `scheduler`, `run_folder` and `resume`. They need a
            gradient fit in which every parameter is individual.
    """
    run = Run("function fit", locals())
    check_outputs(table, plot)
    with running(seed, run.local_device, progress) as context:
        candidate = candidate_of(FUNCTION, model, response, settings, (), free, individual)
        data = TrialObservations(read_trials(table, columns), rows, given, x_range, y_range)
        sampling = nuts.Sampling(chains, warmup, draws, priors or {})
        return fitting.fit(FUNCTION, data, candidate, method, starts, sampling, plot, run, context)


def compare(
    table: Source,
    models: Models = None,
    *,
    response: ResponseName | None = None,
    settings: Mapping[str, Any] | None = None,
    individual: Names = None,
    hold_out: str | None = None,
    folds: int | None = None,
    cluster: str | None = None,
    starts: int = 8,
    rows: RowChoice | None = None,
    given: Literal["earlier", "all"] | None = None,
    x_range: Range | None = None,
    y_range: Range | None = None,
    columns: Mapping[str, str] | None = None,
    plot: FileName | None = None,
    seed: int = 0,
    device: Device = None,
    progress: bool = True,
) -> comparison.Comparison:
    """Fit several models as `fit` does, and rank them on responses that were held out.

    Args:
        models: Names, instances, or a dict of them by label. `"gp:noise,recency=0.1"` fits the
            noise and fixes the recency. By default `gp`, `exam` and `alm`.
        hold_out: The column whose values are left out in turn, or `"none"`. By default
            `participant`.
        folds: How many sets those values form. By default one each up to ten, and otherwise five.
        cluster: The column that the bootstrap resamples. By default the one held out.
    """
    check_outputs(table, plot)
    with running(seed, device, progress) as context:
        data = TrialObservations(read_trials(table, columns), rows, given, x_range, y_range)
        holding = comparison.Holding(hold_out, folds, cluster)
        return comparison.compare(
            FUNCTION, data, models, response, settings, individual, holding, starts, plot, context
        )


def recover(
    design: Source,
    models: Models = None,
    *,
    participants: int = 20,
    repeats: int = 30,
    response: ResponseName | None = None,
    settings: Mapping[str, Any] | None = None,
    vary: Distributions | None = None,
    criterion: Literal["bic", "aic"] = "bic",
    starts: int = 4,
    feedback_noise: float = 0.0,
    order: Literal["shuffled", "given"] = "shuffled",
    rows: RowChoice | None = None,
    x_range: Range | None = None,
    y_range: Range | None = None,
    columns: Mapping[str, str] | None = None,
    plot: FileName | None = None,
    piece_size: int | None = None,
    scheduler: Any = None,
    run_folder: FileName | None = None,
    resume: bool = False,
    seed: int = 0,
    device: Device = None,
    progress: bool = True,
) -> recovery.Recovery:
    """Simulate studies from each model as `simulate` does, and fit every model to each study.

    Args:
        models: As in `compare`. By default `gp` alone.
        participants: The size of a study. Its participants have the same parameters.
        repeats: The number of studies from each model.
        vary: How true values are drawn for a study. By default from their typical ranges.
        criterion: What picks the winner of a study.
        piece_size: How many studies make one piece. For the three that follow, see `simulate`.
    """
    run = Run("function recover", locals())
    check_outputs(design, plot)
    with running(seed, run.local_device, progress) as context:
        plan = TrialExperiment(design, columns, (x_range, y_range), rows, order, feedback_noise)
        studies = recovery.Studies(participants, repeats, criterion)
        return recovery.recover(
            FUNCTION, plan, models, response, settings, vary, studies, starts, plot, run, context
        )
