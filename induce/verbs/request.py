"""What every verb does first: it checks its destinations, and takes up any saved fit."""

import importlib
from collections.abc import Callable
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from induce import user_code
from induce.execution.compiling.cache import keeping_programs
from induce.execution.compiling.edits import without_stale_programs
from induce.execution.devices import Context, running
from induce.execution.pieces import Run
from induce.field import Field
from induce.io.sources import Files
from induce.io.writing import as_extra, check_outputs
from induce.messages import each_note_once
from induce.verbs.fingerprint import models_among, run_settings
from induce.verbs.saved.reuse import Reuse

_MAPPINGS = ("columns", "settings", "vary", "effects", "groups")


class Request:
    """One call of a verb. Each argument is an attribute, which a saved fit may fill in."""

    context: Context
    run: Run
    """How to get through the work, for the verbs that can divide it into pieces."""

    def __init__(self, field: Field, arguments: dict[str, Any]) -> None:
        self.field, self.source = field, next(iter(arguments.values()))
        self.asked = self._options = arguments
        self.reuse: Reuse | None = None

    def __getattr__(self, name: str) -> Any:
        try:
            return self.__dict__["_options"][name]
        except KeyError:
            raise AttributeError(f"This verb has no option {name!r}.") from None

    def get(self, name: str, otherwise: Any = None) -> Any:
        """An option that only some verbs have."""
        return self._options.get(name, otherwise)

    def draw(self, plot: Callable[..., None], *arguments: Any) -> None:
        """If a plot was asked for, call `plot` with its path and these arguments."""
        if self.plot is not None:
            with as_extra(self.plot):
                plot(Path(self.plot), *arguments)

    def take_up_fit(self) -> None:
        """Open the saved fit, if one was given, and let it fill in the options that are unset."""
        if self.get("fit") is not None:
            given = self.model, self.get("response"), self.settings or {}
            self.reuse = Reuse(self.field, self.fit, *given)
            self._options = self.reuse.completed(self.asked)
            if not self.get("formulas"):
                self.reuse.note_replaced_formulas()


def call(field: Field, verb: str, arguments: dict[str, Any]) -> Any:
    """Run the verb, which is the function of that name in the module of that name."""
    arguments = {name: _as_python(name, value) for name, value in arguments.items()}
    request = Request(field, arguments)
    check_outputs(request.source, request.plot, request.get("out"))
    # A cluster's workers may have cards where this machine has none.
    device = request.device if request.get("scheduler") is None else "cpu"
    work = field.own_verbs.get(verb) or getattr(
        importlib.import_module(f"induce.verbs.{verb}"), verb
    )
    is_data_alone = all(_is_plain(each) for each in arguments.values())
    with (
        each_note_once(),
        keeping_programs(with_traces=is_data_alone),
        running(request.seed, device, request.progress) as request.context,
        # A user's file is run here, where its arrays are in double precision.
        without_stale_programs(models_among(arguments)),
    ):
        if "run_folder" in arguments:
            request.run = Run(
                lambda: run_settings(f"{field.name} {verb}", arguments),
                request.device,
                request.get("piece_size"),
                request.scheduler,
                request.run_folder,
                request.resume,
            )
        request.take_up_fit()
        return work(request)


def _as_python(name: str, value: Any) -> Any:
    """An array or a Series as a list or a dict. A list is copied, since a fit may keep it."""
    if name in _MAPPINGS and isinstance(value, pd.Series):
        value = value.to_dict()
    if name == "columns" and value:
        return {role: str(column) for role, column in value.items()}
    if isinstance(value, np.ndarray | pd.Series | pd.Index):
        return value.tolist()
    return list(value) if isinstance(value, list) else value


def _is_plain(value: Any) -> bool:
    """Whether an argument is data alone, and brings none of the user's code."""
    if isinstance(value, dict):
        return _is_plain(list(value.values()))
    if isinstance(value, list | tuple | range):
        return all(_is_plain(each) for each in value)
    is_data = isinstance(value, str | Number | Path | Files | pd.DataFrame | None)
    return is_data and not user_code.is_named(value)
