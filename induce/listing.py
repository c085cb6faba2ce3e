"""The fields' catalogues, as tables."""

import inspect
from collections.abc import Iterator

import pandas as pd

from induce.causal.field import CAUSAL
from induce.choice.field import CHOICE
from induce.function.field import FUNCTION
from induce.settings import Option, Parameter, settings_of


def models() -> pd.DataFrame:
    """One row for each setting of each model: its default, its bounds or choices, and the source.

    Where the default is missing, the setting replaces a value that the model otherwise chooses.
    `fitted` marks what a fit frees unasked. A model with no setting has one row, with none named.

    Examples:
        >>> induce.models().query("model == 'alm'")["parameter"].tolist()
        ['input_gamma', 'output_gamma', 'learning_rate']
    """
    # A name stays one model's, so the GP that learns rewards is listed with the functions alone.
    of_rewards = {name: kind for name, kind in CHOICE.models.items() if name not in FUNCTION.models}
    catalogues = {"function": FUNCTION.models, "causal": CAUSAL.models, "choice": of_rewards}
    return pd.DataFrame(
        {"field": field, "model": name, **row}
        for field, catalogue in catalogues.items()
        for name, model in catalogue.items()
        for row in _rows(model, source=model.source, reconstructed=model.reconstructed)
    )


def responses() -> pd.DataFrame:
    """One row for each setting of each response model, as `models` has for models.

    The name is in `response`, and there is no source. Each field's default comes first.

    Examples:
        >>> induce.responses().query("response == 'independent'")["parameter"].tolist()
        ['response_sd', 'lapse']
    """
    return pd.DataFrame(
        {"field": field.name, "response": name, **row}
        for field in (FUNCTION, CAUSAL, CHOICE)
        for name, response in field.responses.items()
        for row in _rows(response)
    )


def _rows(kind: type, **more: object) -> Iterator[dict[str, object]]:
    """A row for each setting of a class, or one with no setting if it has none."""
    summary = (inspect.getdoc(kind) or "").partition("\n")[0]
    for name, setting in settings_of(kind).items() or [("", None)]:
        yield {"parameter": name, **_described(setting), "summary": summary, **more}


def _described(setting: Parameter | Option | None) -> dict[str, object]:
    if setting is None:
        return {"default": "", "choices": "", "fitted": False, "about": ""}
    return {
        "default": "" if setting.default is None else _as_text(setting.default),
        **_allowed(setting),
        "fitted": isinstance(setting, Parameter) and setting.fitted,
        "about": setting.about,
    }


def _allowed(setting: Parameter | Option) -> dict[str, float | str | None]:
    if isinstance(setting, Parameter):
        typical = dict(zip(("typical_lower", "typical_upper"), setting.typical, strict=True))
        return {"lower": setting.lower, "upper": setting.upper, "choices": "", **typical}
    if isinstance(setting.allowed, range):
        return {"lower": setting.allowed[0], "upper": setting.allowed[-1], "choices": ""}
    return {"lower": None, "upper": None, "choices": ", ".join(setting.allowed)}


def _as_text(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:g}"
