"""`induce function …`"""

from typing import Annotated, Literal

import typer

from induce.cli import options

app = typer.Typer(help="Function learning (Griffiths et al., 2008).", no_args_is_help=True)

Range = Annotated[
    options.Range,
    typer.Option(metavar="LO HI", help="The scale on display. By default each episode's own span."),
]
Rows = Annotated[
    Literal["test", "train", "all"] | None,
    typer.Option(help="Which rows are answered. By default the test rows, if there are any."),
]
Given = Annotated[
    Literal["earlier", "all"] | None,
    typer.Option(
        help="Which training trials a row is predicted from. By default the earlier ones; but "
        "predict gives a training row all."
    ),
]
Response = Annotated[
    Literal["independent", "least_squares", "draw", "smooth"] | None,
    typer.Option(help="How a prediction becomes a response. By default independent."),
]
Noise = Annotated[float, typer.Option(metavar="SD", help="Noise on the feedback, in y's units.")]
Engine = Annotated[
    Literal["quadrature", "mcmc", "map"] | None,
    typer.Option(help="The GP's engine. By default quadrature."),
]
Preset = Annotated[
    str | None, typer.Option(metavar="NAME", help="The GP's priors: default or griffiths2008.")
]


@app.command()
def predict(
    source: options.File,
    model: options.Model = None,
    settings: options.Settings = None,
    fit: options.Fit = None,
    engine: Engine = None,
    preset: Preset = None,
    rows: Rows = None,
    given: Given = None,
    x_range: Range = None,
    y_range: Range = None,
    columns: options.Columns = None,
    where: options.Where = None,
    missing: options.Missing = None,
    encoding: options.Encoding = None,
    out: options.Out = None,
    plot: options.Plot = None,
    seed: options.Seed = 0,
    device: options.Device = None,
) -> None:
    """What a learner, by default gp, expects on each trial.

    FILE has a row per trial, in the order shown: the stimulus x, and the feedback y, which is
    empty on a test trial. It may also have participant, task, phase and response.
    """
    options.run("function", "predict", locals())


@app.command()
def simulate(
    source: options.Design,
    model: options.Model = None,
    participants: options.Participants = None,
    response: Response = None,
    settings: options.Settings = None,
    vary: options.Vary = None,
    fit: options.Fit = None,
    feedback_noise: Noise = 0.0,
    order: options.Order = "shuffled",
    rows: Rows = None,
    summary: options.Summary = False,
    x_range: Range = None,
    y_range: Range = None,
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
    """People who learn as a model does.

    DESIGN is a table of trials, or delosh1997:FUNCTION:DENSITY, where FUNCTION is linear,
    exponential or quadratic, and DENSITY is 8, 20 or 50. Add --rows all for learning curves.
    """
    options.run("function", "simulate", locals())


@app.command()
def fit(
    source: options.File,
    model: options.Model = "gp",
    response: Response = None,
    settings: options.Settings = None,
    free: options.Free = None,
    individual: options.Individual = None,
    method: options.Method = "gradient",
    starts: options.Starts = 8,
    chains: options.Chains = 4,
    warmup: options.Warmup = 500,
    draws: options.Draws = 500,
    rows: Rows = None,
    given: Given = None,
    x_range: Range = None,
    y_range: Range = None,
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
    """Fit a model's parameters to people's responses.

    FILE is a table of trials with a response column.
    """
    options.run("function", "fit", locals())


@app.command()
def compare(
    source: options.File,
    models: options.Models = None,
    response: Response = None,
    settings: options.Settings = None,
    individual: options.Individual = None,
    hold_out: options.HoldOut = None,
    folds: options.Folds = None,
    cluster: options.Cluster = None,
    starts: options.Starts = 8,
    rows: Rows = None,
    given: Given = None,
    x_range: Range = None,
    y_range: Range = None,
    columns: options.Columns = None,
    where: options.Where = None,
    missing: options.Missing = None,
    encoding: options.Encoding = None,
    out: options.Out = None,
    plot: options.Plot = None,
    seed: options.Seed = 0,
    device: options.Device = None,
) -> None:
    """Rank models on held-out responses: by default gp, exam and alm.

    With --out FILE.csv, each participant's best model goes to FILE_participants.csv.
    """
    options.run("function", "compare", locals())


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
    feedback_noise: Noise = 0.0,
    order: options.Order = "shuffled",
    rows: Rows = None,
    x_range: Range = None,
    y_range: Range = None,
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
    options.run("function", "recover", locals())


@app.command()
def design(
    source: Annotated[str, typer.Argument(metavar="CANDIDATES", help="A table, or a name.")],
    more: options.MoreFiles = None,
    models: options.Models = None,
    trials: options.Budget = 245,
    tests: Annotated[
        int | None, typer.Option(metavar="N", help="How many are tests. By default a fifth.")
    ] = None,
    stimuli: Annotated[int, typer.Option(metavar="N", help="The number of training stimuli.")] = 8,
    participants: options.StudySize = 20,
    response: Response = None,
    settings: options.Settings = None,
    vary: options.Vary = None,
    draws: options.Repeats = 512,
    starts: Annotated[
        int, typer.Option(metavar="N", help="The sets of training stimuli to try.")
    ] = 16,
    x_range: Range = None,
    y_range: Range = None,
    columns: options.Columns = None,
    where: options.Where = None,
    missing: options.Missing = None,
    encoding: options.Encoding = None,
    out: options.Out = None,
    plot: options.Plot = None,
    seed: options.Seed = 0,
    device: options.Device = None,
) -> None:
    """Choose the stimuli that best tell models apart: by default gp and exam.

    CANDIDATES has the stimuli x to choose from, and the true function y. Or it is
    delosh1997:FUNCTION, where FUNCTION is linear, exponential or quadratic.
    """
    options.run("function", "design", locals())


@app.command()
def iterate(
    source: Annotated[
        str, typer.Argument(metavar="[START]", help="A table, or a name.")
    ] = "linear",
    more: options.MoreFiles = None,
    model: options.Model = None,
    chains: Annotated[int, typer.Option(metavar="N", help="How many chains.")] = 100,
    generations: Annotated[int, typer.Option(metavar="N", help="The learners in each chain.")] = 20,
    trials: Annotated[int, typer.Option(metavar="N", help="The answers that each passes on.")] = 10,
    feedback_noise: Noise = 0.0,
    summary: Annotated[
        bool, typer.Option("--summary", help="Give each generation's means.")
    ] = False,
    settings: options.Settings = None,
    fit: options.Fit = None,
    x_range: Range = None,
    y_range: Range = None,
    columns: options.Columns = None,
    where: options.Where = None,
    missing: options.Missing = None,
    encoding: options.Encoding = None,
    out: options.Out = None,
    plot: options.Plot = None,
    seed: options.Seed = 0,
    device: options.Device = None,
) -> None:
    """Chains of learners, each trained on the answers of the one before.

    START is the first training: a table of trials; or linear, negative_linear, quadratic, sine or
    random.
    """
    options.run("function", "iterate", locals())
