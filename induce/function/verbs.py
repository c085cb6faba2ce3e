"""The verbs of function learning, as a user calls them. `induce.verbs` does their work.

Nothing here imports JAX until a verb runs, since the command is made from these signatures.
"""

from __future__ import annotations

from typing import Any

import induce
from induce import options


@options.documented
def predict(
    table: options.Trials,
    model: options.Model = None,
    *,
    settings: options.Settings = None,
    fit: options.SavedFit = None,
    response: options.FitsResponse = None,
    engine: options.Engine = None,
    preset: options.Preset = None,
    rows: options.Rows = None,
    given: options.Given = None,
    x_range: options.Display = None,
    y_range: options.Display = None,
    columns: options.Columns = None,
    by: options.By = None,
    plot: options.Plot = None,
    seed: options.Seed = 0,
    device: options.Device = None,
    progress: options.Progress = True,
) -> induce.hints.Table:
    """What a learner, by default gp, expects on each trial.

    The table has a row per trial, in the order shown: the stimulus x, and the feedback y, which is
    empty on a test trial. It may also have participant, task, phase and response.

    Returns:
        The chosen rows, then `mean` and whatever else the model gives, `n_seen` and `status`.

    Examples:
        >>> trials = pd.DataFrame({"x": [20, 60, 40], "y": [50, 150, None]})
        >>> result = predict(trials, "joined_dots", x_range=(0, 100), y_range=(0, 250))
        >>> result["mean"].round(1).item()
        100.0
    """
    settings = {} if settings is None else dict(settings)
    settings |= {"engine": engine} if engine else {}
    settings |= {"preset": preset} if preset else {}
    return _call("predict", locals())


@options.documented
def simulate(
    design: options.TrialDesign,
    model: options.Model = None,
    *,
    participants: options.Participants = None,
    response: options.FunctionResponse = None,
    settings: options.Settings = None,
    vary: options.Vary = None,
    formulas: options.Formulas = None,
    effects: options.Effects = None,
    groups: options.Groups = None,
    fit: options.SavedFit = None,
    feedback_noise: options.FeedbackNoise = 0.0,
    order: options.Order = "shuffled",
    rows: options.Rows = None,
    summary: options.Summary = False,
    x_range: options.Display = None,
    y_range: options.Display = None,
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
    """People who learn as a model does, in a table that fit reads.

    They answer the test rows. For learning curves too, ask for all rows.

    Returns:
        A row per trial, with `mean`, `response` and the `true_` parameters; or the summary. It is
        None if the trials went to `out`, which is written in pieces so that any number fit.

    Examples:
        >>> people = simulate("delosh1997:linear:8", "last_y", participants=3)
        >>> people["response"].count().item()
        135
    """
    return _call("simulate", locals())


@options.documented
def fit(
    table: options.Trials,
    model: options.Model = "gp",
    *,
    response: options.FunctionResponse = None,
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
    rows: options.Rows = None,
    given: options.Given = None,
    x_range: options.Display = None,
    y_range: options.Display = None,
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
    """Fit a model's parameters to people's responses.

    The table is as for predict, with a response column. With formulas and --out FILE.csv,
    the other tables go to FILE_conditions.csv and FILE_contrasts.csv.

    Returns:
        The estimates with their intervals, and the statistics of the fit.

    Examples:
        >>> people = simulate("delosh1997:linear:8", "last_y", participants=3)
        >>> round(fit(people, "last_y", starts=2).estimates["response_sd"], 1)
        0.1
    """
    return _call("fit", locals())


@options.documented
def compare(
    table: options.Trials,
    models: options.Models = None,
    *,
    response: options.FunctionResponse = None,
    settings: options.Settings = None,
    individual: options.Individual = None,
    formulas: options.RivalFormulas = None,
    hold_out: options.HoldOut = None,
    folds: options.Folds = None,
    cluster: options.Cluster = None,
    starts: options.Starts = 8,
    rows: options.Rows = None,
    given: options.Given = None,
    x_range: options.Display = None,
    y_range: options.Display = None,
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
    """Rank models on held-out responses: by default gp, exam and alm.

    Each is fitted as by fit. With --out FILE.csv, each participant's best model goes to
    FILE_participants.csv.

    Returns:
        A table of the models, the baselines and the benchmark, and one of the participants.

    Examples:
        >>> people = simulate("delosh1997:linear:8", "joined_dots", participants=3)
        >>> compare(people, ["last_y", "joined_dots"], starts=2).table["model"][0]
        'joined_dots'
    """
    return _call("compare", locals())


@options.documented
def recover(
    design: options.TrialDesign,
    models: options.Models = None,
    *,
    participants: options.StudySize = 20,
    repeats: options.Studies = 30,
    response: options.FunctionResponse = None,
    settings: options.Settings = None,
    vary: options.Vary = None,
    formulas: options.RivalFormulas = None,
    effects: options.Effects = None,
    groups: options.Groups = None,
    criterion: options.Criterion = "bic",
    starts: options.Starts = 4,
    feedback_noise: options.FeedbackNoise = 0.0,
    order: options.Order = "shuffled",
    rows: options.Rows = None,
    x_range: options.Display = None,
    y_range: options.Display = None,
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

    It simulates studies from each model, by default gp alone, and fits every model to each study.
    With --out FILE.csv, the other tables go to FILE_estimates.csv, FILE_confusion.csv and
    FILE_inversion.csv.

    Returns:
        How well each parameter is recovered, and how often each model is taken for another.

    Examples:
        >>> found = recover("delosh1997:linear:8", "last_y", participants=2, repeats=4, starts=2)
        >>> list(found.parameters["parameter"])
        ['response_sd', 'lapse']
    """
    return _call("recover", locals())


@options.documented
def check(
    table: options.Trials,
    fit: options.CheckedFit = None,
    *,
    by: options.By = None,
    draws: options.Replicates = None,
    statistics: options.Statistics = None,
    model: options.Model = None,
    response: options.FitsResponse = None,
    settings: options.Settings = None,
    rows: options.Rows = None,
    given: options.Given = None,
    x_range: options.Display = None,
    y_range: options.Display = None,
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
        >>> people = simulate("delosh1997:linear:8", "last_y", participants=3)
        >>> list(check(people, fit(people, "last_y", starts=2)).table["statistic"])
        ['mean', 'spread', 'distribution', 'step', 'people']
    """
    return _call("check", locals())


@options.documented
def power(
    design: options.TrialDesign,
    model: options.Model = None,
    *,
    formulas: options.Formulas = None,
    effects: options.Effects = None,
    groups: options.Groups = None,
    fit: options.SavedFit = None,
    participants: options.Sizes = (20, 40, 80),
    repeats: options.Repeats = 200,
    alpha: options.Alpha = 0.05,
    response: options.FunctionResponse = None,
    settings: options.Settings = None,
    free: options.Free = None,
    vary: options.Vary = None,
    feedback_noise: options.FeedbackNoise = 0.0,
    order: options.Order = "shuffled",
    rows: options.Rows = None,
    x_range: options.Display = None,
    y_range: options.Display = None,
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
        >>> claim = {"formulas": "response_sd ~ group", "groups": {"group": "a,b"}}
        >>> size = {"effects": {"group[b]": 1}, "participants": 12, "repeats": 10}
        >>> power("delosh1997:linear:8", "last_y", **claim, **size)["power"].item()
        1.0
    """
    return _call("power", locals())


@options.documented
def design(
    candidates: options.CandidateStimuli,
    models: options.Models = None,
    *,
    trials: options.Budget = 245,
    tests: options.Tests = None,
    stimuli: options.Stimuli = 8,
    participants: options.StudySize = 20,
    response: options.FunctionResponse = None,
    settings: options.Settings = None,
    vary: options.Vary = None,
    draws: options.Studies = 512,
    starts: options.TrainingSets = 16,
    x_range: options.Display = None,
    y_range: options.Display = None,
    columns: options.Columns = None,
    plot: options.Plot = None,
    seed: options.Seed = 0,
    device: options.Device = None,
    progress: options.Progress = True,
) -> induce.hints.Table:
    """Choose the stimuli that best tell models apart: by default gp and exam.

    The training and test stimuli are chosen by their expected information gain.

    Returns:
        A design for `simulate` and `recover`. Its `attrs` hold the `information_gain` in bits, and
        the mean `random_information_gain` of random choices.

    Examples:
        >>> size = {"trials": 10, "stimuli": 4, "draws": 16, "starts": 2}
        >>> design("delosh1997:quadratic", ["last_y", "joined_dots"], **size)["phase"].tolist()[-3:]
        ['train', 'test', 'test']
    """
    return _call("design", locals())


@options.documented
def iterate(
    start: options.Start = "linear",
    model: options.Model = None,
    *,
    chains: options.LearnerChains = 100,
    generations: options.Generations = 20,
    trials: options.PassedOn = 10,
    feedback_noise: options.FeedbackNoise = 0.0,
    summary: options.Summary = False,
    settings: options.Settings = None,
    fit: options.SavedFit = None,
    x_range: options.Display = None,
    y_range: options.Display = None,
    columns: options.Columns = None,
    plot: options.Plot = None,
    seed: options.Seed = 0,
    device: options.Device = None,
    progress: options.Progress = True,
) -> induce.hints.Table:
    """Chains of learners, each trained on the answers of the one before.

    Each learner answers random stimuli. A GP passes on one function from its posterior, plus the
    noise that it inferred. Another model passes on a draw of its answers or, if it has none, its
    mean.

    Returns:
        A row for each answer: `chain`, `generation`, the stimulus, the `y` that was passed on, the
        model's columns and `status`. Generation 0 is the start.

    Examples:
        >>> len(iterate("sine", "joined_dots", chains=2, generations=3, trials=5))
        40
    """
    return _call("iterate", locals())


VERBS = predict, simulate, fit, check, compare, recover, power, design, iterate


def _call(verb: str, arguments: dict[str, Any]) -> Any:
    from induce.function.field import FUNCTION
    from induce.verbs.request import call

    return call(FUNCTION, verb, arguments)
