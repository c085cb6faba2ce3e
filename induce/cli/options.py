"""The options that the verbs share."""

import contextlib
import gc
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from induce.messages import InputError


def _option(about: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=about)


Range = tuple[float, float] | None
Texts = list[str] | None

File = Annotated[list[str], typer.Argument(metavar="FILE...", help="CSV, .xlsx or Parquet tables.")]
Design = Annotated[
    list[str], typer.Argument(metavar="DESIGN...", help="A table, or a built-in name.")
]
MoreFiles = Annotated[Texts, typer.Argument(metavar="[FILE]...", help="More files of the table.")]
Model = Annotated[str | None, _option("See: induce models.", "NAME")]
Models = Annotated[
    Texts,
    _option(
        "Repeat for more. NAME:a,b=1 fits the learner's a alone, and fixes b at 1.",
        "NAME",
        "--model",
        "--models",
    ),
]
Settings = Annotated[Texts, _option("Fix a setting. Repeat for more.", "NAME=VALUE", "--set")]
Columns = Annotated[
    Texts, _option("Your name for a column. Repeat for more.", "ROLE=NAME", "--column")
]
Where = Annotated[
    Texts,
    _option("Keep only these rows; != leaves them out. Repeat for more.", "COLUMN=VALUE,…"),
]
Missing = Annotated[
    Texts, _option("A code for no value, such as -999, to read as empty. Repeat for more.", "CODE")
]
Encoding = Annotated[
    str | None, _option("That of a text file, such as shift_jis. By default it is guessed.", "NAME")
]
Out = Annotated[
    Path | None, _option("Write a .csv or .parquet file, in place of printing.", "FILE")
]
Plot = Annotated[Path | None, _option("Draw a .png, .svg or .pdf file.", "FILE")]
Seed = Annotated[int, _option("For everything that draws random numbers.")]
Device = Annotated[
    Literal["cpu", "gpu"] | None, _option("Where to compute. By default a GPU if JAX finds one.")
]

Fit = Annotated[Path | None, _option("Take the model and its values from a saved fit.", "FILE")]
Participants = Annotated[int | None, _option("How many. By default as many as in DESIGN.", "N")]
Vary = Annotated[
    Texts,
    _option(
        "Draw a parameter from normal:MEAN,SD, lognormal:MEDIAN,SD, uniform:LOW,HIGH or "
        "loguniform:LOW,HIGH. Repeat for more.",
        "NAME=FORM",
    ),
]
Order = Annotated[Literal["shuffled", "given"], _option("The order of each person's trials.")]
Summary = Annotated[bool, _option("Give means and intervals, not every trial.", None, "--summary")]

FitOut = Annotated[
    Path | None,
    _option("Save the fit as .json or .nc, or its parameters as .csv or .parquet.", "FILE"),
]
Free = Annotated[Texts, _option("The learner's parameters to fit, or none.", "NAME,…")]
Individual = Annotated[Texts, _option("Parameters to fit per participant, or all.", "NAME,…")]
Method = Annotated[
    Literal["gradient", "nuts"], _option("Maximum likelihood, or a posterior by sampling.")
]
Starts = Annotated[int, _option("The starting points of the gradient search.", "N")]
Chains = Annotated[int, _option("NUTS: the number of chains.", "N")]
Warmup = Annotated[int, _option("NUTS: the adapting steps per chain.", "N")]
Draws = Annotated[int, _option("NUTS: the kept draws per chain.", "N")]

HoldOut = Annotated[
    str | None, _option("Leave out its values in turn; or none. By default participant.", "COLUMN")
]
Folds = Annotated[int | None, _option("By default one per value up to 10, and else 5.", "N")]
Cluster = Annotated[
    str | None, _option("What the bootstrap resamples. By default what is held out.", "COLUMN")
]

StudySize = Annotated[int, _option("The size of each simulated study.", "N")]
Repeats = Annotated[int, _option("The number of studies from each model.", "N")]
Budget = Annotated[int, _option("The most trials that each person sees.", "N")]
Criterion = Annotated[Literal["bic", "aic"], _option("What picks a study's winner.")]

PieceSize = Annotated[
    int | None, _option("The participants, or in recover the studies, in a piece of the run.", "N")
]
Scheduler = Annotated[str | None, _option("Do the pieces on a Dask cluster.", "ADDRESS")]
RunFolder = Annotated[
    Path | None,
    _option("Keep finished pieces here. By default beside --out, until the run ends.", "DIR"),
]
Resume = Annotated[bool, _option("Complete a run that was cut short.", None, "--resume")]


def assignments(option: str, texts: list[str] | None) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts or ():
        name, _, value = (part.strip() for part in text.partition("="))
        if not name or not value:
            raise InputError(f"{option} takes a name, then =, then a value: not {text!r}.")
        if pairs.setdefault(name, value) != value:
            raise InputError(f"{option} gives {name} two values. Keep one.")
    return pairs


@contextlib.contextmanager
def _importing() -> Iterator[None]:
    """Modules are never garbage, and searching them for it is a fifth of a small run."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def run(field: str, verb: str, given: dict[str, Any]) -> None:
    """Call the Python verb, whose arguments have the names of the command's."""
    arguments = dict(given)
    for name, option in (("settings", "--set"), ("columns", "--column"), ("vary", "--vary")):
        if name in arguments:
            arguments[name] = assignments(option, arguments[name])
    if "models" in arguments:
        lists = ([text] if ":" in text else text.split(",") for text in given["models"] or ())
        arguments["models"] = [name for each in lists for name in each] or None
    with _importing():
        from induce.cli import cache, deliveries

    first, more = arguments.pop("source"), arguments.pop("more", None) or []
    names = [first, *more] if isinstance(first, str) else first or []
    reading = {name: arguments.pop(name) for name in ("where", "missing", "encoding")}
    source = deliveries.source_of(names, {name: it for name, it in reading.items() if it})
    with cache.keeping_programs():
        deliveries.run(field, verb, source, arguments.pop("out"), arguments)
