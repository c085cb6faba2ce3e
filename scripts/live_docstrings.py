"""Gives the site the docstrings as Python has them, with the arguments that are added on import."""

import inspect
from typing import Any

import griffe


class LiveDocstrings(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        is_top_level = obj.parent is not None and obj.parent.is_module
        if (
            is_top_level
            and obj.path.startswith("induce.")
            and obj.docstring
            and not obj.is_attribute
        ):
            obj.docstring.value = inspect.getdoc(griffe.dynamic_import(obj.path)) or ""
