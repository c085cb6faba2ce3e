"""`induce causal …`"""

from typing import Annotated, Literal

import typer

from induce.cli import options

app = typer.Typer(help="Causal induction (Tenenbaum & Griffiths, 2000).", no_args_is_help=True)

File = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE...",
        help="CSV, .xlsx or Parquet tables; or buehner2003, perales2007 or tenenbaum2000.",
    ),
]
Direction = Annotated[
    Literal["generative", "preventive", "either"] | None,
    typer.Option(help="The question asked, on rows with no direction. By default generative."),
]
Ratings = Annotated[
    options.Range, typer.Option(metavar="LO HI", help="The rating scale. By default -100 100.")
]
Priors = Annotated[
    options.Range, typer.Option(metavar="LO HI", help="The prior column's scale. By default 0 1.")
]
Response = Annotated[
    Literal["censored", "least_squares"] | None,
    typer.Option(help="How a judgement becomes a rating. By default censored."),
]
ByTrial = Annotated[bool, typer.Option("--by-trial", help="Give the beliefs after every trial.")]
Graphs = Annotated[
    bool, typer.Option("--graphs", help="For several causes, give each graph's probability.")
]
Resample = Annotated[
    bool, typer.Option("--resample", help="Draw each person's outcomes at the table's rates.")
]


@app.command()
def predict(
    source: File,
    model: options.Model = None,
    settings: options.Settings = None,
    fit: options.Fit = None,
    by_trial: ByTrial = False,
    graphs: Graphs = False,
    direction: Direction = None,
    prior_range: Priors = None,
    columns: options.Columns = None,
    where: options.Where = None,
    missing: options.Missing = None,
    encoding: options.Encoding = None,
    out: options.Out = None,
    plot: options.Plot = None,
    seed: options.Seed = 0,
    device: options.Device = None,
) -> None:
    """Delta-P, power, chi-square and a model's judgement, by default support.

    FILE has a row per judgement, with the counts a (cause, effect), b (cause, no effect), c (no
    cause, effect) and d (neither). Or it has a row per trial, with cause and effect as 1 or 0.
    Several causes have a column each: cause_A, cause_B and so on.
    """
    options.run("causal", "predict", locals())


@app.command()
def simulate(
    source: options.Design,
    model: options.Model = None,
    participants: options.Participants = None,
    response: Response = None,
    settings: options.Settings = None,
    vary: options.Vary = None,
    fit: options.Fit = None,
    resample: Resample = False,
    order: options.Order = "shuffled",
    summary: options.Summary = False,
    direction: Direction = None,
    rating_range: Ratings = None,
    prior_range: Priors = None,
    columns: options.Columns = None,
    where: options.Where = None,
    missing: options.Missing = None,
    encoding: options.Encoding = None,
    out: options.Out = None,
    plot: options.Plot = None,
    piece_size: options.PieceSize = None,
    scheduler: options.Scheduler = None,
    run_folder: options.RunFolder = None,
    resume: options.Resume = False,
    seed: options.Seed = 0,
    device: options.Device = None,
) -> None:
    """People who judge as a model does.

    DESIGN is a file of contingency tables; or buehner2003, perales2007 or tenenbaum2000.
    """
    options.run("causal", "simulate", locals())


@app.command()
def fit(
    source: File,
    model: options.Model = None,
    response: Response = None,
    settings: options.Settings = None,
    free: options.Free = None,
    individual: options.Individual = None,
    method: options.Method = "gradient",
    starts: options.Starts = 8,
    chains: options.Chains = 4,
    warmup: options.Warmup = 500,
    draws: options.Draws = 500,
    direction: Direction = None,
    rating_range: Ratings = None,
    prior_range: Priors = None,
    columns: options.Columns = None,
    where: options.Where = None,
    missing: options.Missing = None,
    encoding: options.Encoding = None,
    out: options.FitOut = None,
    plot: options.Plot = None,
    piece_size: options.PieceSize = None,
    scheduler: options.Scheduler = None,
    run_folder: options.RunFolder = None,
    resume: options.Resume = False,
    seed: options.Seed = 0,
    device: options.Device = None,
) -> None:
    """Fit a model's parameters, and its map to the scale, to people's ratings.

    FILE is as for predict, with a rating column.
    """
    options.run("causal", "fit", locals())


@app.command()
def compare(
    source: File,
    models: options.Models = None,
    response: Response = None,
    settings: options.Settings = None,
    individual: options.Individual = None,
    hold_out: options.HoldOut = None,
    folds: options.Folds = None,
    cluster: options.Cluster = None,
    starts: options.Starts = 8,
    direction: Direction = None,
    rating_range: Ratings = None,
    prior_range: Priors = None,
    columns: options.Columns = None,
    where: options.Where = None,
    missing: options.Missing = None,
    encoding: options.Encoding = None,
    out: options.Out = None,
    plot: options.Plot = None,
    seed: options.Seed = 0,
    device: options.Device = None,
) -> None:
    """Rank models on held-out ratings: by default all of them.

    With --out FILE.csv, each participant's best model goes to FILE_participants.csv.
    """
    options.run("causal", "compare", locals())


@app.command()
def recover(
    source: options.Design,
    models: options.Models = None,
    participants: options.StudySize = 20,
    repeats: options.Repeats = 30,
    response: Response = None,
    settings: options.Settings = None,
    vary: options.Vary = None,
    criterion: options.Criterion = "bic",
    starts: options.Starts = 4,
    resample: Resample = False,
    direction: Direction = None,
    rating_range: Ratings = None,
    prior_range: Priors = None,
    columns: options.Columns = None,
    where: options.Where = None,
    missing: options.Missing = None,
    encoding: options.Encoding = None,
    out: options.Out = None,
    plot: options.Plot = None,
    piece_size: options.PieceSize = None,
    scheduler: options.Scheduler = None,
    run_folder: options.RunFolder = None,
    resume: options.Resume = False,
    seed: options.Seed = 0,
    device: options.Device = None,
) -> None:
    """Whether a design can recover parameters, and tell models apart.

    With --out FILE.csv, the other tables go to FILE_estimates.csv, FILE_confusion.csv and
    FILE_inversion.csv.
    """
    options.run("causal", "recover", locals())


@app.command()
def design(
    source: Annotated[
        str | None, typer.Argument(metavar="[CANDIDATES]", help="The tables to choose from.")
    ] = None,
    more: options.MoreFiles = None,
    models: options.Models = None,
    trials: options.Budget = 240,
    tables: Annotated[int, typer.Option(metavar="N", help="How many each person rates.")] = 15,
    participants: options.StudySize = 20,
    response: Response = None,
    settings: options.Settings = None,
    vary: options.Vary = None,
    draws: options.Repeats = 512,
    direction: Direction = None,
    rating_range: Ratings = None,
    prior_range: Priors = None,
    columns: options.Columns = None,
    where: options.Where = None,
    missing: options.Missing = None,
    encoding: options.Encoding = None,
    out: options.Out = None,
    plot: options.Plot = None,
    seed: options.Seed = 0,
    device: options.Device = None,
) -> None:
    """Choose the tables that best tell models apart: by default chi_square and support."""
    options.run("causal", "design", locals())
