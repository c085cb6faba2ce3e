"""From a name and settings to a model."""

import collections
import dataclasses
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from induce import user_code
from induce.messages import InputError, check_choice, log
from induce.model import Model, has_own_predict
from induce.settings import settings_of

CUSTOM = "custom:"
_BUILDERS = {
    "induce.function": ("build_learner", "GP"),
    "induce.causal": ("build_prior", "Support"),
}
"""In each field, a method that a subclass may define, and a class that calls it."""


def chosen(kind: str, choice: Any, catalogue: Mapping[str, type], base: Any) -> Any:
    """A model or a response model, from its name, from `my_file.py:MyClass`, or as it is."""
    if user_code.is_named(choice):
        choice = user_code.instance(choice)
    elif isinstance(choice, str):
        check_choice(kind, choice, catalogue)
        choice = catalogue[choice]()
    if not issubclass(type(choice), base):
        base = base[0] if isinstance(base, tuple) else base
        home = ".".join(base.__module__.split(".")[:2])
        raise InputError(
            f"A {kind} is a name or an instance of {home}.{base.__name__}, not {choice!r}."
        )
    _check_keeps_fields(choice)
    return choice


def _check_keeps_fields(part: Any) -> None:
    """Refuse a class that cloudpickle has copied, whose values JAX would swap for the defaults."""
    copy = jax.tree.map(lambda leaf: leaf, part)
    lost = [each.name for each in dataclasses.fields(part) if each.name not in vars(copy)]
    pairs: Any = ((getattr(part, name, None), getattr(copy, name, None)) for name in lost)
    if not all(given is kept or np.array_equal(given, kept) for given, kept in pairs):
        raise InputError(
            f"{type(part).__name__} was copied to this process, as joblib does, and would lose its "
            "settings. Define it in a module that you import, or name it as my_file.py:MyClass."
        )


def stored_name(part: Any, catalogue: Mapping[str, type]) -> str:
    """The catalogue's name, if that and the settings are enough to build the part again."""
    others = [each.name for each in dataclasses.fields(part) if each.name not in settings_of(part)]
    names = [name for name, kind in catalogue.items() if type(part) is kind]
    is_plain = names and all(getattr(part, name) is None for name in others)
    return names[0] if is_plain else f"{CUSTOM}{type(part).__name__}"


def label_of(model: Model, catalogue: Mapping[str, type]) -> str:
    """What a message calls a model: its name in the catalogue, or else that of its class."""
    return stored_name(model, catalogue).removeprefix(CUSTOM)


def note_idle_settings(
    parts: Mapping[str, Any], reasons: Callable[[Any], Mapping[str, str]]
) -> None:
    """Settings that are off their defaults to no effect. `reasons` says why any would have none."""
    labels = collections.defaultdict[tuple[str, str], list[str]](list)
    for label, part in parts.items():
        settings = settings_of(part)
        for name, reason in reasons(part).items():
            if name in settings and getattr(part, name) != settings[name].default:
                labels[name, reason].append(label)
    for (name, reason), each in labels.items():
        among = f" ({', '.join(each)})" if len(each) < len(parts) else ""
        log.warning(f"{name} has no effect {reason}{among}.")


def note_lost_overrides(part: Any) -> None:
    """Warn of what a user's subclass defines to no effect."""
    kinds = type(part).__mro__
    for name in settings_of(part):
        latest = next((kind for kind in kinds if name in vars(kind)), None)
        # A dataclass ignores a new default that has no annotation.
        if latest is not None and name not in inspect.get_annotations(latest):
            log.warning(
                f"{latest.__name__} assigns {name} without a type, which has no effect. Pass it as "
                f"an argument, or declare it again: {name}: float = induce.parameter(...)"
            )
    if not isinstance(part, Model) or has_own_predict(part):
        return
    for field, (name, parent) in _BUILDERS.items():
        parents = [kind for kind in kinds if kind.__module__.startswith(f"{field}.")]
        if parents and hasattr(part, name) and not hasattr(parents[0], name):
            log.warning(f"{kinds[0].__name__}.{name} has no effect. Subclass {parent} for that.")


def note_if_reconstructed(model: Model) -> None:
    """Warn that a model's equations were not checked against its article."""
    if model.reconstructed:
        log.warning(
            f"{type(model).__name__} is reconstructed from {model.source}, and may differ from "
            "the original model in its details."
        )
