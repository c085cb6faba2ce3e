"""From a name and settings to a model."""

import collections
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from induce.messages import InputError, check_choice, log
from induce.model import Model
from induce.settings import settings_of, with_settings

FieldModel = TypeVar("FieldModel", bound=Model)


def choose_model(
    model: str | FieldModel,
    settings: Mapping[str, Any],
    catalogue: Mapping[str, type[FieldModel]],
    base: type,
) -> FieldModel:
    """The named or given model with `settings` applied. Text is read as the command line's is."""
    model = model_named(model, catalogue, base)
    note_if_reconstructed(model)
    for name in settings:
        check_choice(f"{type(model).__name__} setting", name, settings_of(model))
    return with_settings(model, settings)


def model_named(
    model: str | FieldModel, catalogue: Mapping[str, type[FieldModel]], base: type
) -> FieldModel:
    if isinstance(model, str):
        check_choice("model", model, catalogue)
        model = catalogue[model]()
    if not issubclass(type(model), base):
        home = base.__module__.rpartition(".")[0]
        raise InputError(f"A model is a name or an instance of {home}.Model, not {model!r}.")
    return model


def note_idle_settings(
    parts: Mapping[str, Any],
    reasons: Callable[[Any], Mapping[str, str]] = lambda model: model._idle_settings(),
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


def note_if_reconstructed(model: Model) -> None:
    if model.reconstructed:
        log.warning(
            f"{type(model).__name__} is reconstructed from {model.source}, and may differ from "
            "the original model in its details."
        )
