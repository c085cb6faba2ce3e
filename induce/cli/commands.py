"""Makes a command from the signature and the docstring of a verb."""

import collections
import contextlib
import gc
import importlib
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, get_args

import typer
from typer.core import TyperCommand

from induce import options, user_code
from induce.messages import InputError, log
from induce.options import PAIRS, Option

_READING = {
    "where": options.Where,
    "missing": options.Missing,
    "encoding": options.Encoding,
    "wide": options.Wide,
    "join": options.Join,
}
"""What Python passes as `induce.Files`."""


class NotingRepeats(TyperCommand):
    """A command that says when a flag of one value is repeated, as `--model` may be in `fit`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = collections.Counter(self.make_parser(ctx).parse_args(list(args))[2])
        for flag, count in given.items():
            if count > 1 and not flag.multiple and not getattr(flag, "is_flag", False):
                log.warning(f"{flag.opts[0]} is given {count} times, and only the last is used.")
        return super().parse_args(ctx, args)


def command(verb: Callable[..., Any]) -> Callable[..., None]:
    """A function for Typer, with the verb's options and those that only a command needs."""
    (table, _, about_table), *others = options.declared(verb)
    shown = {each.name: (kind, option, each.default) for each, kind, option in others}
    extras = _READING | {"out": options.FitOut if verb.__name__ == "fit" else options.Out}
    for name, declaration in extras.items():
        kind, option = get_args(declaration)
        shown[name] = kind, option, None
    shown = {name: each for name, each in shown.items() if not each[1].is_python_only}

    def run(source: list[str] | str | None, more: list[str] | None = None, **given: Any) -> None:
        names = [source, *(more or ())] if isinstance(source, str) else source or []
        for name, (_, option, _) in shown.items():
            if option.typed is PAIRS:
                given[name] = _pairs((*option.flags, f"--{name}")[0], given[name])
        if given.get("models"):
            given["models"] = [name for text in given["models"] for name in _listed(text)]
        leave_cards_alone_if_unwanted(given["device"])
        with _importing():
            from induce.cli import deliveries

            importlib.import_module(verb.__module__.replace(".verbs", ".field"))

        reading = {name: value for name in _READING if (value := given.pop(name))}
        deliveries.run(verb, deliveries.source_of(names, reading), given.pop("out"), given)

    parameters = _files(about_table, table.default)
    parameters += [_option(name, *each) for name, each in shown.items()]
    run.__name__, run.__doc__ = verb.__name__, (verb.__doc__ or "").partition("\nArgs:")[0]
    return _with_parameters(run, parameters)


def for_typer(function: Callable[..., None]) -> Callable[..., None]:
    """Give Typer the options of a command that belongs to no field and takes no table."""
    declared = options.declared(function)
    return _with_parameters(
        function, [_option(it.name, kind, option, it.default) for it, kind, option in declared]
    )


def leave_cards_alone_if_unwanted(device: str | None) -> None:
    """JAX would start every card that it finds, which takes time and some of each one's memory."""
    if device == "cpu" and "jax" not in sys.modules:
        os.environ["JAX_PLATFORMS"] = "cpu"


def _with_parameters(function: Any, parameters: list[inspect.Parameter]) -> Callable[..., None]:
    function.__signature__ = inspect.Signature(parameters)
    function.__annotations__ = {each.name: each.annotation for each in parameters}
    return function


def _option(name: str, kind: Any, option: Option, default: Any) -> inspect.Parameter:
    """One option's declaration, as the parameter from which Typer makes a flag."""
    kind = options.Texts if option.typed is PAIRS else option.typed or kind
    about = f"{option.about} Repeat for more." if kind == options.Texts else option.about
    if kind == options.Texts and isinstance(default, tuple):
        default = [",".join(map(str, default))]
    flags = option.flags or (f"--{name.replace('_', '-')}",)
    declaration = typer.Option(*flags, help=about, metavar=option.metavar)
    return _keyword(name, Annotated[kind, declaration], default)


def _files(option: Option, default: Any) -> list[inspect.Parameter]:
    """The parameters for a verb's table.

    Only a single argument can have a default, so further files then come as a second one.
    """
    first = typer.Argument(metavar=option.metavar, help=option.about)
    if str(option.metavar).endswith("..."):
        return [_keyword("source", Annotated[list[str], first], default)]
    more = typer.Argument(metavar="FILE", help="More files of the table.")
    return [
        _keyword("source", Annotated[str | None if default is None else str, first], default),
        _keyword("more", Annotated[options.Texts, more], None),
    ]


def _keyword(name: str, annotation: Any, default: Any) -> inspect.Parameter:
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, default=default, annotation=annotation)


def _listed(text: str) -> list[str]:
    """The models in one `--model`. A comma may also part one's settings, or be in a file's name."""
    file = re.match(user_code.NAME, text)
    if file and "," in file[1] and Path(file[1]).expanduser().is_file():
        return [text]
    models: list[str] = []
    for item in text.split(","):
        has_settings = models and models[-1].rstrip() != user_code.name_in(models[-1])
        if has_settings and ":" not in item:
            models[-1] += f",{item}"
        else:
            models.append(item.strip())
    return models


def _pairs(flag: str, texts: list[str] | None) -> dict[str, str]:
    """The dict of a flag that is repeated as NAME=VALUE."""
    pairs: dict[str, str] = {}
    for text in texts or ():
        # A term may hold an =, as in age[>=30], and its size never does.
        parts = text.rpartition("=") if flag == "--effect" else text.partition("=")
        name, _, value = map(str.strip, parts)
        if not name or not value:
            raise InputError(f"{flag} takes a name, then =, then a value: not {text!r}.")
        if pairs.setdefault(name, value) != value:
            raise InputError(f"{flag} gives {name} two values. Keep one.")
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
