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
    rating_range: options.RatingRange = None,
    prior_range: options.PriorRange = None,
    columns: options.Columns = None,
    by: options.By = None,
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
    formulas: options.Formulas = None,
    effects: options.Effects = None,
    groups: options.Groups = None,
    fit: options.SavedFit = None,
    resample: options.Resample = False,
    order: options.Order = "shuffled",
    summary: options.Summary = False,
    direction: options.Direction = None,
    rating_range: options.RatingRange = None,
    prior_range: options.PriorRange = None,
    columns: options.Columns = None,
    out: options.Out = None,
    by: options.By = None,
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
    formulas: options.Formulas = None,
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
    by: options.By = None,
    report: options.Report = None,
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
    own ratings, and least_squares suits means. With formulas and --out FILE.csv,
    the other tables go to FILE_conditions.csv and FILE_contrasts.csv.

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
    formulas: options.RivalFormulas = None,
    hold_out: options.HoldOut = None,
    folds: options.Folds = None,
    cluster: options.Cluster = None,
    starts: options.Starts = 8,
    direction: options.Direction = None,
    rating_range: options.RatingRange = None,
    prior_range: options.PriorRange = None,
    columns: options.Columns = None,
    by: options.By = None,
    plot: options.Plot = None,
    scheduler: options.Scheduler = None,
    run_folder: options.RunFolder = None,
    resume: options.Resume = False,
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
    formulas: options.RivalFormulas = None,
    effects: options.Effects = None,
    groups: options.Groups = None,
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
def check(
    table: options.Judgements,
    fit: options.CheckedFit = None,
    *,
    by: options.By = None,
    draws: options.Replicates = None,
    statistics: options.Statistics = None,
    model: options.Model = None,
    response: options.FitsResponse = None,
    settings: options.Settings = None,
    direction: options.Direction = None,
    rating_range: options.RatingRange = None,
    prior_range: options.PriorRange = None,
    columns: options.Columns = None,
    plot: options.Plot = None,
    seed: options.Seed = 0,
    device: options.Device = None,
    progress: options.Progress = True,
) -> induce.Check:
    """Whether a fitted model behaves like the people.

    It simulates the same people and trials from the fit, and sets each statistic of the real
    responses beside its simulated 95% band. With --out FILE.csv, the bands go to FILE_cells.csv.

    Returns:
        A verdict on each statistic, and its band in each cell.

    Examples:
        >>> fitted = fit("buehner2003", "delta_p", starts=2)
        >>> list(check("buehner2003", fitted).table["statistic"])
        ['mean', 'distribution', 'step']
    """
    return _call("check", locals())


@options.documented
def power(
    design: options.JudgementDesign,
    model: options.Model = None,
    *,
    formulas: options.Formulas = None,
    effects: options.Effects = None,
    groups: options.Groups = None,
    fit: options.SavedFit = None,
    participants: options.Sizes = (20, 40, 80),
    repeats: options.Repeats = 200,
    alpha: options.Alpha = 0.05,
    response: options.CausalResponse = None,
    settings: options.Settings = None,
    free: options.Free = None,
    vary: options.Vary = None,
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
) -> induce.hints.Table:
    """How many people it takes to find an effect.

    It simulates studies in which a formula's terms have the stated sizes, or those of a pilot's
    fit, and counts how often a fit finds each.

    Returns:
        A row for each term and number of participants: the `power` with its 95% interval, and the
        `smallest` of the numbers that reaches 80%.

    Examples:
        >>> claim = {"formulas": "slope ~ group", "groups": {"group": "a,b"}}
        >>> size = {"effects": {"group[b]": -0.5}, "participants": 12, "repeats": 10}
        >>> power("buehner2003", "delta_p", **claim, **size)["power"].item()
        1.0
    """
    return _call("power", locals())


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


VERBS = predict, simulate, fit, check, compare, recover, power, design


def _call(verb: str, arguments: dict[str, Any]) -> Any:
    from induce.causal.field import CAUSAL
    from induce.verbs.request import call

    return call(CAUSAL, verb, arguments)
