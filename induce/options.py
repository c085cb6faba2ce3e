"""Every option of every verb, declared once.

A verb's signature names these, and gives their defaults. Its docstring and its command are made
from that signature. This module imports no JAX, so that `--help` is quick.
"""

import inspect
import os
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, TypeVar, get_args

if TYPE_CHECKING:
    import induce.hints

Verb = TypeVar("Verb", bound=Callable[..., Any])
FileName = str | os.PathLike[str]
Range = tuple[float, float] | None
Names = str | Sequence[str] | None
Texts = list[str] | None
PAIRS = "pairs"
"""On the command line, NAME=VALUE is repeated to make a dict."""


class Option(NamedTuple):
    """What the help and the docstrings say of an option, and how the command line takes it."""

    about: str
    metavar: str | None = None
    typed: Any = None
    """Its type on the command line, if that is not its type in Python."""
    flags: tuple[str, ...] = ()
    """Its names on the command line, if they are not its name in Python."""
    in_python: str = ""
    """What else it may be in Python."""
    is_python_only: bool = False


# The first argument: a table, which on the command line is one or more files.

_FILES = "A DataFrame, a file's name, a list of them, or `induce.Files`."
Trials = Annotated[
    "induce.hints.Source", Option("CSV, .xlsx or Parquet tables.", "FILE...", in_python=_FILES)
]
Judgements = Annotated[
    "induce.hints.Source",
    Option(
        "CSV, .xlsx or Parquet tables; or buehner2003, perales2007 or tenenbaum2000.",
        "FILE...",
        in_python=_FILES,
    ),
]
TrialDesign = Annotated[
    "induce.hints.Source",
    Option(
        "A table of trials; or delosh1997:FUNCTION:DENSITY, where FUNCTION is linear, "
        "exponential or quadratic, and DENSITY is 8, 20 or 50.",
        "DESIGN...",
    ),
]
JudgementDesign = Annotated[
    "induce.hints.Source",
    Option("Contingency tables; or buehner2003, perales2007 or tenenbaum2000.", "DESIGN..."),
]
Picks = Annotated[
    "induce.hints.Source",
    Option("CSV, .xlsx or Parquet tables, with a row for each pick.", "FILE...", in_python=_FILES),
]
Environments = Annotated[
    "induce.hints.Source",
    Option(
        "A table with the reward y of each option in each task; or a grid, such as grid:8x8. "
        "Without y, each round's rewards are drawn from a GP.",
        "DESIGN...",
    ),
]
CandidateStimuli = Annotated[
    "induce.hints.Source",
    Option(
        "The stimuli x to choose from, with the true function y; or delosh1997:FUNCTION. A "
        "phase keeps a row to training or to testing.",
        "CANDIDATES",
    ),
]
CandidateTables = Annotated[
    "induce.hints.Source | None",
    Option(
        "The tables to choose from. By default a random 2,000 of those whose groups each have "
        "up to trials / tables trials.",
        "[CANDIDATES]",
    ),
]
Start = Annotated[
    "induce.hints.Source",
    Option(
        "The first training: a table of trials, whose episodes the chains take in turn; or "
        "linear, negative_linear, quadratic, sine or random.",
        "[START]",
    ),
]

# How the table is read.

Columns = Annotated[
    Mapping[str, str] | None,
    Option(
        "Your name for a role's column.",
        "ROLE=NAME",
        PAIRS,
        ("--column",),
        'Such as `{"x": "dose"}`.',
    ),
]
Where = Annotated[Texts, Option("Keep only these rows; != leaves them out.", "COLUMN=VALUE,…")]
Missing = Annotated[Texts, Option("A code for no value, such as -999, to read as empty.", "CODE")]
Encoding = Annotated[
    str | None, Option("That of a text file, such as shift_jis. By default it is guessed.", "NAME")
]
Wide = Annotated[
    str | None,
    Option(
        'Turn columns with names of this form into rows, such as "{stage}_{judged}".', "PATTERN"
    ),
]
Join = Annotated[
    str | None, Option("Add a table of the design, by the columns that both have.", "FILE")
]
Display = Annotated[
    Range, Option("That axis of the display. By default each episode's own span.", "LO HI")
]
Rows = Annotated[
    Literal["test", "train", "all"] | None,
    Option("Which rows are answered. By default the test rows, if there are any."),
]
Given = Annotated[
    Literal["earlier", "all"] | None,
    Option(
        "Which training trials a row is predicted from. By default the earlier ones; but "
        "predict gives a training row all."
    ),
]
Direction = Annotated[
    Literal["generative", "preventive", "either"] | None,
    Option("The question asked, on rows with no direction. By default generative."),
]
RatingRange = Annotated[Range, Option("The rating scale. By default -100 to 100.", "LO HI")]
PriorRange = Annotated[Range, Option("The prior column's scale. By default 0 to 1.", "LO HI")]
Options = Annotated[
    "induce.hints.Source | None",
    Option(
        "A table of the options on offer, or a grid such as grid:8x8. By default those that were "
        "picked by anyone.",
        "FILE",
        str | None,
    ),
]
OptionRange = Annotated[
    Range, Option("The x that the learner takes as 0 and 1. By default the options' span.", "LO HI")
]
RewardRange = Annotated[
    Range,
    Option("The rewards that the learner takes as 0 and 1. By default the table's span.", "LO HI"),
]
ByTrial = Annotated[bool, Option("Give the beliefs after every trial.")]
Graphs = Annotated[bool, Option("For several causes, give each graph's probability.")]

# The model and the response model.

Model = Annotated[
    "induce.hints.Model | None",
    Option(
        "A name that `induce models` lists, or my_file.py:MyModel.",
        "NAME",
        str | None,
        in_python="Or an instance of the field's `Model`.",
    ),
]
Models = Annotated[
    "induce.hints.Models | None",
    Option(
        "The models. NAME:a,b=1 fits the learner's a alone, and fixes b at 1.",
        "NAME",
        Texts,
        ("--model", "--models"),
        "A list of names or instances, or a dict of them by label.",
    ),
]
FunctionResponse = Annotated[
    "induce.hints.Response | None",
    Option(
        "How a prediction becomes a response: by default independent. "
        "`induce responses` lists them all, and my_file.py:MyResponse names your own.",
        "NAME",
        str | None,
        in_python="Or an instance of `induce.function.Response`.",
    ),
]
CausalResponse = Annotated[
    "induce.hints.Response | None",
    Option(
        "How a judgement becomes a rating: by default censored. "
        "`induce responses` lists them all, and my_file.py:MyResponse names your own.",
        "NAME",
        str | None,
        in_python="Or an instance of `induce.causal.Response`.",
    ),
]
Policy = Annotated[
    "induce.hints.Response | None",
    Option(
        "How beliefs become a pick: by default ucb. `induce responses` lists "
        "them all, and my_file.py:MyResponse names your own.",
        "NAME",
        str | None,
        in_python="Or an instance of `induce.choice.Response`.",
    ),
]
Settings = Annotated[
    Mapping[str, Any] | None,
    Option("Fix a setting of the model or of the response model.", "NAME=VALUE", PAIRS, ("--set",)),
]
SavedFit = Annotated[
    "induce.hints.SavedFit | None",
    Option(
        "Take the model, its values, and its names for columns and scales from a saved fit.",
        "FILE",
        Path | None,
        in_python="Or the `Fit` itself.",
    ),
]
FitsResponse = Annotated[
    "induce.hints.Response | None",
    Option(
        "The saved fit's response model, if it is your own: my_file.py:MyResponse.",
        "NAME",
        str | None,
        in_python="Or an instance of it.",
    ),
]
Engine = Annotated[
    str | None,
    Option(
        "The GP's engine. By default quadrature.", typed=Literal["quadrature", "mcmc", "map"] | None
    ),
]
Preset = Annotated[str | None, Option("The GP's priors: default or griffiths2008.", "NAME")]

# Simulated people.

Participants = Annotated[
    int | None, Option("How many people. They take the design's own in turn, by default once.", "N")
]
Vary = Annotated[
    "induce.hints.Distributions | None",
    Option(
        "Draw a parameter from normal:MEAN,SD, lognormal:MEDIAN,SD, uniform:LOW,HIGH or "
        "loguniform:LOW,HIGH: for each person in simulate and power, and otherwise for each "
        "study, in place of its typical range.",
        "NAME=FORM",
        PAIRS,
        in_python="Or from any NumPyro distribution.",
    ),
]
FeedbackNoise = Annotated[float, Option("The sd of noise on the feedback, in y's units.", "SD")]
Order = Annotated[
    Literal["shuffled", "given"],
    Option("The order of each person's trials, within each block and phase."),
]
Rounds = Annotated[
    int | None,
    Option(
        "The rounds that each person plays. By default each task once, or a single task 8 times.",
        "N",
    ),
]
PicksInRound = Annotated[int, Option("The picks that a person makes in each round.", "N")]
Revealed = Annotated[int, Option("The random options that are given before the first pick.", "N")]
EnvironmentLength = Annotated[
    float | None,
    Option(
        "The length of the GP that rewards are drawn from, in x's units. By default 0.4 of the "
        "options' span.",
        "LENGTH",
    ),
]
Observed = Annotated[
    "induce.hints.Source | None",
    Option("A table of people's picks, whose rewards the plot shows too.", "FILE", str | None),
]
Resample = Annotated[bool, Option("Draw each person's outcomes afresh, at the table's rates.")]
Summary = Annotated[bool, Option("Give means over people or chains, and not every trial.")]
StudySize = Annotated[int, Option("The number of people in each simulated study.", "N")]
Studies = Annotated[int, Option("The number of studies that are simulated from each model.", "N")]
Criterion = Annotated[Literal["bic", "aic"], Option("What picks a study's winner.")]

# Fitting and comparing.

Free = Annotated[
    Names,
    Option("The learner's parameters to fit in place of its usual ones, or none.", "NAME,…", Texts),
]
Individual = Annotated[
    Names, Option("The parameters to fit for each participant apart, or all.", "NAME,…", Texts)
]
Method = Annotated[
    Literal["gradient", "nuts"], Option("Maximum likelihood, or a posterior by sampling.")
]
Starts = Annotated[int, Option("The number of starts of the gradient search.", "N")]
Chains = Annotated[int, Option("The number of chains of NUTS.", "N")]
Warmup = Annotated[int, Option("The adapting steps in each chain of NUTS.", "N")]
Draws = Annotated[int, Option("The draws that are kept from each chain of NUTS.", "N")]
Priors = Annotated[
    "induce.hints.Priors | None",
    Option("For NUTS, NumPyro distributions in place of the parameters' own.", is_python_only=True),
]
HoldOut = Annotated[
    str | None,
    Option(
        "The column whose values are left out in turn, or none. By default participant.", "COLUMN"
    ),
]
Folds = Annotated[
    int | None, Option("The number of folds. By default one per value up to 10, or else 5.", "N")
]
Cluster = Annotated[
    str | None,
    Option("What the bootstrap resamples. By default what is held out, and people too.", "COLUMN"),
]

# Formulas, checks and power.

_FORMULA: Any = "FORMULA", Texts, ("--formula",)
Formulas = Annotated[
    Names,
    Option('How a parameter varies, such as "noise ~ condition + (1 | participant)".', *_FORMULA),
]
RivalFormulas = Annotated[
    Names,
    Option(
        'Each adds every model once more, under a formula such as "noise ~ condition". Semicolons '
        "join the formulas of one rival.",
        *_FORMULA,
    ),
]
Effects = Annotated[
    Mapping[str, float | str] | None,
    Option(
        "The true size of a formula's term on the scale of its link, such as noise:group[b]=0.5; "
        "or a random term's sd, such as noise:1|participant=0.3.",
        "TERM=VALUE",
        PAIRS,
        ("--effect",),
    ),
]
Groups = Annotated[
    Mapping[str, Names | Sequence[float]] | None,
    Option(
        "Put the people in groups, as a new column, such as age=young,old.", "NAME=LEVEL,…", PAIRS
    ),
]
By = Annotated[Names, Option("The columns whose values are shown apart.", "COLUMN,…", Texts)]
Report = Annotated[
    FileName | None,
    Option(
        "Write an .html page with the estimates, the checks and the methods.", "FILE", Path | None
    ),
]
CheckedFit = Annotated[
    "induce.hints.SavedFit | None",
    Option(
        "The saved fit to check. A model that was learned from people needs none.",
        "FILE",
        Path | None,
        in_python="Or the `Fit` itself.",
    ),
]
Replicates = Annotated[
    int | None, Option("How many times the study is simulated. By default 200.", "N")
]
Statistics = Annotated[
    Mapping[str, Callable[..., Any] | str] | None,
    Option(
        "A statistic of your own, as NAME=my_file.py:function. It takes the table's answered rows, "
        "and gives a number or a Series.",
        "NAME=FUNCTION",
        PAIRS,
        ("--statistic",),
        "Or the function itself.",
    ),
]
Sizes = Annotated[
    int | str | Sequence[int | str],
    Option("The numbers of people to try, in all groups together.", "N,…", Texts),
]
Repeats = Annotated[int, Option("The number of studies that are simulated at each size.", "N")]
Alpha = Annotated[float, Option("The p value below which an effect counts as found.", "P")]

# Designs and chains of learners.

Budget = Annotated[int, Option("The most trials that each person sees in all.", "N")]
Tests = Annotated[int | None, Option("How many trials are tests. By default a fifth.", "N")]
Stimuli = Annotated[int, Option("The number of training stimuli. Each block shows them all.", "N")]
TrainingSets = Annotated[
    int, Option("The sets of training stimuli to try: half at random, half near the best.", "N")
]
Tables = Annotated[int, Option("How many tables each person rates.", "N")]
LearnerChains = Annotated[int, Option("The number of chains of learners.", "N")]
Generations = Annotated[int, Option("The number of learners in each chain.", "N")]
PassedOn = Annotated[int, Option("The number of answers that each learner passes on.", "N")]

# Where the work is done, and where its results go.

Out = Annotated[
    FileName | None, Option("Write the table to a .csv or .parquet file.", "FILE", Path | None)
]
FitOut = Annotated[
    Path | None,
    Option("Save the fit as .json or .nc, or its parameters as .csv or .parquet.", "FILE"),
]
Folder = Annotated[FileName, Option("The folder for the report, tables and figures.", "DIR", Path)]
Plot = Annotated[FileName | None, Option("Draw a .png, .svg or .pdf file.", "FILE", Path | None)]
PieceSize = Annotated[
    int | None,
    Option("The participants, or in recover and power the studies, in a piece of the run.", "N"),
]
Scheduler = Annotated[
    Any,
    Option(
        "Do the pieces on a Dask cluster.",
        "ADDRESS",
        str | None,
        in_python="An address or a `distributed.Client`.",
    ),
]
RunFolder = Annotated[
    FileName | None,
    Option(
        "Keep finished pieces here. The command's default is beside --out, until the run ends.",
        "DIR",
        Path | None,
    ),
]
Resume = Annotated[bool, Option("Complete a run that was cut short.")]
Seed = Annotated[int, Option("The seed of everything that draws random numbers.")]
Device = Annotated[
    Literal["cpu", "gpu"] | None, Option("Where to compute. By default a GPU if JAX finds one.")
]
Progress = Annotated[bool, Option("Whether to report progress.", is_python_only=True)]

RUN_SETTINGS = {
    "table": "table", "design": "design", "columns": "columns", "rows": "rows", "given": "given",
    "x_range": "x_range", "y_range": "y_range", "direction": "direction",
    "rating_range": "rating_range", "prior_range": "prior_range",
    "model": "model", "models": "models", "response": "response", "settings": "settings",
    "fit": "fit", "participants": "participants", "vary": "vary", "order": "order",
    "feedback_noise": "feedback_noise", "resample": "resample", "summary": "summary",
    "repeats": "repeats", "criterion": "criterion", "free": "free", "individual": "individual",
    "method": "method", "starts": "starts", "chains": "chains", "warmup": "warmup",
    "draws": "draws", "priors": "priors", "seed": "seed",
    "formulas": "formulas", "effects": "effects", "groups": "groups", "alpha": "alpha",
    "hold_out": "hold_out", "folds": "folds", "cluster": "cluster", "by": "by",
    "options": "options", "rounds": "rounds", "picks": "picks", "revealed": "revealed",
    "environment_length": "environment_length",
    **dict.fromkeys(("out", "plot", "piece_size", "scheduler", "run_folder", "resume"), None),
    **dict.fromkeys(("device", "progress", "report", "observed"), None),
}  # fmt: skip
"""Each argument's key in the `settings` of a run folder, or None if no result depends on it.

The keys are part of the stored format `induce.run`, and must not follow a change of name.
"""


def declared(verb: Callable[..., Any]) -> Iterator[tuple[inspect.Parameter, Any, Option]]:
    """Each of a verb's arguments, with its type and its declaration."""
    for argument in inspect.signature(verb).parameters.values():
        kind, option = get_args(globals()[argument.annotation.removeprefix("options.")])
        yield argument, kind, option


def split_names(names: Names) -> list[str]:
    """The names in an option, whether they came as a list or as text with commas."""
    texts = [names] if isinstance(names, str) else () if names is None else map(str, names)
    return [name.strip() for text in texts for name in text.split(",") if name.strip()]


def choices(kind: Any) -> list[str]:
    """The words that a `Literal` allows, even within a union."""
    parts = get_args(kind)
    return [word for part in parts for word in ([part] if isinstance(part, str) else choices(part))]


def documented(verb: Verb) -> Verb:
    """Adds to a verb's docstring the section that explains each argument."""
    lines = ["Args:"]
    for argument, kind, option in declared(verb):
        words = ", ".join(f'`"{word}"`' for word in choices(option.typed or kind))
        text = f"{argument.name}: {option.about} {option.in_python} {words and f'({words})'}"
        indents: dict[str, Any] = {"initial_indent": " " * 4, "subsequent_indent": " " * 8}
        lines += textwrap.wrap(" ".join(text.split()), 96, **indents)
    head, returns, rest = (inspect.getdoc(verb) or "").partition("Returns:")
    verb.__doc__ = head + "\n".join(lines) + f"\n\n{returns}{rest}"
    return verb
