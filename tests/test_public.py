"""What programs may rely on. A line of the record can be added, but never changed or removed.

After adding a name or an option: python -m tests.test_public > tests/data/public.txt
"""

import importlib
import inspect
import re
import typing
from pathlib import Path

import typer

import induce
from induce import cli
from induce.choice.verbs import VERBS as CHOICE_VERBS
from induce.options import RUN_SETTINGS

PACKAGES = ["induce", "induce.function", "induce.causal", "induce.choice", "jaxgp", "causal"]
OURS = tuple(PACKAGES)
RESPONSES = induce.responses()


def arguments(name, function):
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if not each.name.startswith("_"):
            where = "keyword" if each.kind is each.KEYWORD_ONLY else place
            is_plain = isinstance(each.default, str | int | float | tuple | None)
            default = repr(each.default) if is_plain else "..."
            default = "" if each.default is each.empty else f" = {default}"
            yield f"{name}({each.name}) {where}{default}"


def described(name, thing):
    yield name
    if inspect.isclass(thing):
        own = [base for base in thing.__mro__ if base.__module__.startswith(OURS)]
        members = {it for base in own for it in (*vars(base), *inspect.get_annotations(base))}
        for member in (it for it in members if not it.startswith("_")):
            yield f"{name}.{member}"
            if is_ours(value := getattr(thing, member, None)):
                yield from arguments(f"{name}.{member}", value)
        if not issubclass(thing, int | Exception) and not hasattr(thing, "__members__"):
            yield from arguments(name, thing)
    elif is_ours(thing):
        yield from arguments(name, thing)


def is_ours(thing):
    is_function = callable(thing) and inspect.isroutine(inspect.unwrap(thing))
    return is_function and str(getattr(thing, "__module__", "")).startswith(OURS)


def commands(name, command):
    yield name
    for word, each in getattr(command, "commands", {}).items():
        yield from commands(f"{name} {word}", each)
    for option in command.params:
        for flag in option.opts:
            yield f"{name} {flag} = {option.default}"
            kind = str(typing.get_type_hints(command.callback)[option.name])
            yield from (f"{name} {flag} {choice}" for choice in re.findall(r"'(\w+)'", kind))
            if flag == "--response":
                its_own = RESPONSES["response"][RESPONSES["field"] == name.split()[2]]
                yield from (f"{name} {flag} {choice}" for choice in its_own)


def surface():
    for package in map(importlib.import_module, PACKAGES):
        for name in package.__all__:
            yield from described(f"{package.__name__}.{name}", getattr(package, name))
    yield from commands("$ induce", typer.main.get_command(cli.app))
    for row in induce.models().itertuples():
        yield f"model {row.field} {row.model} {row.parameter}".strip()
    for row in RESPONSES.itertuples():
        yield f"response {row.field} {row.response} {row.parameter}".strip()


def test_the_public_surface_is_the_recorded_one():
    recorded = set((Path(__file__).parent / "data/public.txt").read_text("utf-8").splitlines())
    present = set(surface())
    assert recorded - present == set(), "a program that uses these would break"
    assert present - recorded == set(), "record what is new"


def test_each_verb_has_type_hints_that_resolve():
    for verb in (*induce.function.verbs.VERBS, *induce.causal.verbs.VERBS, *CHOICE_VERBS):
        assert {*typing.get_type_hints(verb)} == {*inspect.signature(verb).parameters, "return"}


def test_each_argument_of_a_long_run_has_its_place_in_the_stored_format():
    for verb in (*induce.function.verbs.VERBS, *induce.causal.verbs.VERBS, *CHOICE_VERBS):
        if "run_folder" in (arguments := inspect.signature(verb).parameters):
            assert arguments.keys() <= RUN_SETTINGS.keys()


if __name__ == "__main__":
    print("\n".join(sorted(set(surface()))))
