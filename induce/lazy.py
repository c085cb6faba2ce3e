"""Loads a package's public names on first use, so that the command's help does not wait for JAX."""

import ast
import importlib
import inspect
import sys
from collections.abc import Callable
from typing import Any


def loader(package: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """The package's `__getattr__` and `__dir__`.

    They carry out the imports under its `if TYPE_CHECKING:`, which editors read too.
    """
    module = sys.modules[package]
    homes = {
        alias.name: str(statement.module)
        for statement in ast.walk(ast.parse(inspect.getsource(module)))
        if isinstance(statement, ast.ImportFrom)
        for alias in statement.names
    }

    def load(name: str) -> Any:
        home, submodule = homes.get(name), f"{package}.{name}"
        if home not in (None, package):
            return getattr(importlib.import_module(homes[name]), name)
        if home or any(f"{each}.".startswith(f"{submodule}.") for each in homes.values()):
            return importlib.import_module(submodule)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return load, lambda: module.__all__
