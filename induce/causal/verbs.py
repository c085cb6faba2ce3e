"""`simulate`, `fit`, `compare` and `recover`, for causal induction.

An argument that is not described here means what it does in `predict`, or in the verb of the same
name in `induce.function`.
"""

from collections.abc import Mapping
from typing import Any, Literal

import pandas as pd
from numpyro.distributions import Distribution

from causal.contingency import Direction
from induce.causal.episode import Model
from induce.causal.experiment import RatingExperiment
from induce.causal.field import CAUSAL, field_for
from induce.causal.judgements import Range, read_judgements
from induce.causal.observations import RatingObservations
from induce.devices import Device, running
from induce.files import check_outputs
from induce.reading.sources import FileName, Source
from induce.study import comparison, fitting, nuts, recovery, simulation
from induce.study.fit import Fit
from induce.study.pieces import Run
from induce.study.population import Distributions
from induce.study.respondent import Models, Names, candidate_of
from induce.study.reuse import Reuse

ResponseName = Literal["censored", "least_squares"]


def simulate(
    design: Source,
    model: str | Model | None = None,
    *,
    participants: int | None = None,
    response: ResponseName | None = None,
    settings: Mapping[str, Any] | None = None,
    vary: Distributions | None = None,
    fit: Fit | FileName | None = None,
    resample: bool = False,
    order: Literal["shuffled", "given"] = "shuffled",
    summary: bool = False,
    direction: Direction | None = None,
    rating_range: Range | None = None,
    prior_range: Range | None = None,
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
    """People who judge as the model does, in a table that `fit` reads.

    Args:
        design: Contingency tables; or `"buehner2003"`, `"perales2007"` or `"tenenbaum2000"`.
        response: How a judgement becomes a rating. By default `"censored"`.
        resample: Draw each person's outcomes afresh, at the table's two rates.
        summary: Give each table's mean rating and its interval, in place of every rating.
        rating_range: The ends of the rating scale. By default −100 and 100.

    Returns:
        A row per judgement, with `mean`, `rating` and the `true_` parameters; or the summary. It
        is None if the judgements went to `out`.
    """
    run = Run("causal simulate", locals())
    check_outputs(design, plot, out)
    with running(seed, run.local_device, progress) as context:
        reuse = None if fit is None else Reuse(CAUSAL, fit, model, settings or {})
        if reuse is not None:
            direction = reuse.option("direction", direction)
            rating_range = reuse.option("rating_range", rating_range)
            prior_range, columns = reuse.option("prior_range", prior_range), reuse.columns(columns)
        judgements = read_judgements(design, columns, direction, prior_range)
        field = field_for(judgements.tables)
        respondent, population = simulation.people_of(field, model, response, settings, vary, reuse)
        plan = RatingExperiment(judgements, rating_range, order, resample)
        if reuse is not None:
            reuse.check_covers(plan.unused_parameters(), judgements.tables.prior)
        return simulation.simulate(
            field, plan, respondent, population, participants, summary, out, plot, run, context
        )


def fit(
    table: Source,
    model: str | Model | None = None,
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
    direction: Direction | None = None,
    rating_range: Range | None = None,
    prior_range: Range | None = None,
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
    """The parameters, and the map to the scale, that best explain the table's `rating` column.

    Args:
        response: `"censored"`, the default, suits people's own ratings, and `"least_squares"`
            suits means.
        rating_range: The ends of the rating scale. By default −100 and 100.
    """
    run = Run("causal fit", locals())
    check_outputs(table, plot)
    with running(seed, run.local_device, progress) as context:
        data = _ratings(table, columns, direction, rating_range, prior_range)
        field, unused = field_for(data.tables), data.unused_parameters()
        candidate = candidate_of(field, model, response, settings, unused, free, individual)
        sampling = nuts.Sampling(chains, warmup, draws, priors or {})
        return fitting.fit(field, data, candidate, method, starts, sampling, plot, run, context)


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
    direction: Direction | None = None,
    rating_range: Range | None = None,
    prior_range: Range | None = None,
    columns: Mapping[str, str] | None = None,
    plot: FileName | None = None,
    seed: int = 0,
    device: Device = None,
    progress: bool = True,
) -> comparison.Comparison:
    """Fit several models as `fit` does, and rank them on ratings that were held out.

    Args:
        models: By default the models of one table, and support with an effective sample size.
    """
    check_outputs(table, plot)
    with running(seed, device, progress) as context:
        data = _ratings(table, columns, direction, rating_range, prior_range)
        field, holding = field_for(data.tables), comparison.Holding(hold_out, folds, cluster)
        return comparison.compare(
            field, data, models, response, settings, individual, holding, starts, plot, context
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
    resample: bool = False,
    direction: Direction | None = None,
    rating_range: Range | None = None,
    prior_range: Range | None = None,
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
        models: As in `compare`. By default `support` alone.
    """
    run = Run("causal recover", locals())
    check_outputs(design, plot)
    with running(seed, run.local_device, progress) as context:
        judgements = read_judgements(design, columns, direction, prior_range)
        plan = RatingExperiment(judgements, rating_range, "given", resample)
        field, studies = (
            field_for(judgements.tables),
            recovery.Studies(participants, repeats, criterion),
        )
        return recovery.recover(
            field, plan, models, response, settings, vary, studies, starts, plot, run, context
        )


def _ratings(
    table: Source,
    columns: Mapping[str, str] | None,
    direction: Direction | None,
    rating_range: Range | None,
    prior_range: Range | None,
) -> RatingObservations:
    judgements = read_judgements(table, columns, direction, prior_range)
    reading = {"direction": direction, "prior_range": prior_range}
    return RatingObservations(judgements, rating_range, reading)
