"""The verbs of causal induction, as a user calls them. `induce.verbs` does their work.

Nothing here imports JAX until a verb runs, since the command is made from these signatures.
"""

from __future__ import annotations

from typing import Any

import induce
from induce import options


@options.documented
def predict(
    table: options.Judgements,
    model: options.Model = None,
    *,
    settings: options.Settings = None,
    fit: options.SavedFit = None,
    response: options.FitsResponse = None,
    by_trial: options.ByTrial = False,
    graphs: options.Graphs = False,
    direction: options.Direction = None,
    prior_range: options.PriorRange = None,
    columns: options.Columns = None,
    plot: options.Plot = None,
    seed: options.Seed = 0,
    device: options.Device = None,
    progress: options.Progress = True,
) -> induce.hints.Table:
    """Delta-P, power, chi-square and a model's judgement, by default support.

    The table has a row per judgement, with the counts a (cause, effect), b (cause, no effect), c
    (no cause, effect) and d (neither). Or it has a row per trial, with cause and effect as 1 or 0.
    Several causes have a column each, cause_A, cause_B and so on, and the model several_causes.

    Returns:
        The input's columns, then `delta_p`, `power`, `chi_square`, the model's columns and
        `status`. An undefined value is NaN.

    Examples:
        >>> table = pd.DataFrame({"a": [6], "b": [2], "c": [2], "d": [6]})
        >>> predict(table)["support"].round(2).item()
        1.6
    """
    return _call("predict", locals())


@options.documented
def simulate(
    design: options.JudgementDesign,
    model: options.Model = None,
    *,
    participants: options.Participants = None,
    response: options.CausalResponse = None,
    settings: options.Settings = None,
    vary: options.Vary = None,
    fit: options.SavedFit = None,
    resample: options.Resample = False,
    order: options.Order = "shuffled",
    summary: options.Summary = False,
    direction: options.Direction = None,
    rating_range: options.RatingRange = None,
    prior_range: options.PriorRange = None,
    columns: options.Columns = None,
    out: options.Out = None,
    plot: options.Plot = None,
    piece_size: options.PieceSize = None,
    scheduler: options.Scheduler = None,
    run_folder: options.RunFolder = None,
    resume: options.Resume = False,
    seed: options.Seed = 0,
    device: options.Device = None,
    progress: options.Progress = True,
) -> induce.hints.Table | None:
    """People who judge as a model does, in a table that fit reads.

    Returns:
        A row per judgement, with `mean`, `rating` and the `true_` parameters; or the summary. It is
        None if the judgements went to `out`, which is written in pieces so that any number fit.

    Examples:
        >>> len(simulate("buehner2003", "delta_p", participants=10))
        300
    """
    return _call("simulate", locals())


@options.documented
def fit(
    table: options.Judgements,
    model: options.Model = None,
    *,
    response: options.CausalResponse = None,
    settings: options.Settings = None,
    free: options.Free = None,
    individual: options.Individual = None,
    method: options.Method = "gradient",
    starts: options.Starts = 8,
    chains: options.Chains = 4,
    warmup: options.Warmup = 500,
    draws: options.Draws = 500,
    priors: options.Priors = None,
    direction: options.Direction = None,
    rating_range: options.RatingRange = None,
    prior_range: options.PriorRange = None,
    columns: options.Columns = None,
    plot: options.Plot = None,
    piece_size: options.PieceSize = None,
    scheduler: options.Scheduler = None,
    run_folder: options.RunFolder = None,
    resume: options.Resume = False,
    seed: options.Seed = 0,
    device: options.Device = None,
    progress: options.Progress = True,
) -> induce.Fit:
    """Fit a model's parameters, and its map to the scale, to people's ratings.

    The table is as for predict, with a rating column. The response model censored suits people's
    own ratings, and least_squares suits means. Only a gradient fit in which every parameter is
    individual can be divided into pieces.

    Returns:
        The estimates with their intervals, and the statistics of the fit.

    Examples:
        >>> fit("buehner2003", "delta_p", response="least_squares", starts=2).statistics["status"]
        'ok'
    """
    return _call("fit", locals())


@options.documented
def compare(
    table: options.Judgements,
    models: options.Models = None,
    *,
    response: options.CausalResponse = None,
    settings: options.Settings = None,
    individual: options.Individual = None,
    hold_out: options.HoldOut = None,
    folds: options.Folds = None,
    cluster: options.Cluster = None,
    starts: options.Starts = 8,
    direction: options.Direction = None,
    rating_range: options.RatingRange = None,
    prior_range: options.PriorRange = None,
    columns: options.Columns = None,
    plot: options.Plot = None,
    seed: options.Seed = 0,
    device: options.Device = None,
    progress: options.Progress = True,
) -> induce.Comparison:
    """Rank models on held-out ratings: by default all that suit the table.

    Each is fitted as by fit. With --out FILE.csv, each participant's best model goes to
    FILE_participants.csv.

    Returns:
        A table of the models, the baseline and the benchmark, and one of the participants.

    Examples:
        >>> ranked = compare("buehner2003", "delta_p", response="least_squares", starts=2)
        >>> list(ranked.table["model"])
        ['delta_p', 'direction_only']
    """
    return _call("compare", locals())


@options.documented
def recover(
    design: options.JudgementDesign,
    models: options.Models = None,
    *,
    participants: options.StudySize = 20,
    repeats: options.Studies = 30,
    response: options.CausalResponse = None,
    settings: options.Settings = None,
    vary: options.Vary = None,
    criterion: options.Criterion = "bic",
    starts: options.Starts = 4,
    resample: options.Resample = False,
    direction: options.Direction = None,
    rating_range: options.RatingRange = None,
    prior_range: options.PriorRange = None,
    columns: options.Columns = None,
    plot: options.Plot = None,
    piece_size: options.PieceSize = None,
    scheduler: options.Scheduler = None,
    run_folder: options.RunFolder = None,
    resume: options.Resume = False,
    seed: options.Seed = 0,
    device: options.Device = None,
    progress: options.Progress = True,
) -> induce.Recovery:
    """Whether a design can recover parameters, and tell models apart.

    It simulates studies from each model, by default support alone, and fits every model to each
    study. With --out FILE.csv, the other tables go to FILE_estimates.csv, FILE_confusion.csv and
    FILE_inversion.csv.

    Returns:
        How well each parameter is recovered, and how often each model is taken for another.

    Examples:
        >>> found = recover("buehner2003", "delta_p", participants=2, repeats=4, starts=2)
        >>> list(found.parameters["parameter"])
        ['intercept', 'slope', 'gamma', 'response_sd']
    """
    return _call("recover", locals())


@options.documented
def design(
    candidates: options.CandidateTables = None,
    models: options.Models = None,
    *,
    trials: options.Budget = 240,
    tables: options.Tables = 15,
    participants: options.StudySize = 20,
    response: options.CausalResponse = None,
    settings: options.Settings = None,
    vary: options.Vary = None,
    draws: options.Studies = 512,
    direction: options.Direction = None,
    rating_range: options.RatingRange = None,
    prior_range: options.PriorRange = None,
    columns: options.Columns = None,
    plot: options.Plot = None,
    seed: options.Seed = 0,
    device: options.Device = None,
    progress: options.Progress = True,
) -> induce.hints.Table:
    """Choose the tables that best tell models apart: by default chi_square and support.

    The contingency tables are chosen by their expected information gain.

    Returns:
        A design for `simulate` and `recover`. Its `attrs` hold the `information_gain` in bits, and
        the mean `random_information_gain` of random choices.

    Examples:
        >>> len(design("buehner2003", ["delta_p", "power"], tables=3, draws=16))
        3
    """
    return _call("design", locals())


VERBS = predict, simulate, fit, compare, recover, design


def _call(verb: str, arguments: dict[str, Any]) -> Any:
    from induce.causal.field import CAUSAL
    from induce.verbs.request import call

    return call(CAUSAL, verb, arguments)
