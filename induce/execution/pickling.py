"""Sends a researcher's own classes to a worker, which cannot import them.

cloudpickle makes such a class empty, and fills it in afterwards. But Equinox notes a class's fields
as it is made, so the worker would drop every value and use the defaults. Here the empty class is
given its fields first.
"""

import dataclasses
import functools
import io
import pickle
from types import ModuleType
from typing import Any, NamedTuple

import cloudpickle
import equinox as eqx

from induce.execution.compiling.edits import is_users_code, is_users_module, lasting_digest

_Cached = type(functools.cache(len))
"""A function with a cache, which would be pickled as its name alone."""
_NOT_IMPORTABLE = ("__main__", "<run_path>")
"""The modules of a script or a notebook, and of a file that is named as `my_file.py:MyModel`."""


class Parcel(NamedTuple):
    """A value on its way to a worker, with the means to check the code that the worker imports."""

    content: bytes
    """`pickle.loads` reads it in any process that has induce."""
    imported: bytes
    """The user's classes, functions and modules that it holds only by name."""
    digest: str | None

    @staticmethod
    def of(value: object) -> "Parcel":
        pickler = _Pickler(stream := io.BytesIO())
        pickler.dump(value)
        imported = pickler.imported
        return Parcel(stream.getvalue(), cloudpickle.dumps(imported), lasting_digest(imported))

    def meets_other_code(self) -> bool:
        """Whether this process has another version of that code than the sender had."""
        return lasting_digest(pickle.loads(self.imported)) != self.digest


class _Pickler(cloudpickle.Pickler):
    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self.imported: list[Any] = []

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, _Cached) and value.__module__ in _NOT_IMPORTABLE:
            return _cached, (value.__wrapped__, value.cache_parameters())
        recipe = super().reducer_override(value)
        is_module = isinstance(value, ModuleType) and is_users_module(value.__name__)
        if is_module or (recipe is NotImplemented and is_users_code(value)):
            self.imported.append(value)
        if recipe is NotImplemented or not isinstance(value, type(eqx.Module)):
            return recipe
        make, (metaclass, name, bases, namespace, *others), *filling = recipe
        return make, (metaclass, name, bases, namespace | _outline(value), *others), *filling


def _cached(function: Any, options: dict[str, Any]) -> Any:
    return functools.lru_cache(**options)(function)


def _outline(kind: Any) -> dict[str, Any]:
    """What Equinox reads in a class's body: its fields, and whether it has its own `__init__`."""
    fields = {
        each.name: eqx.field(static=each.metadata.get("static", False), kw_only=True)
        for each in dataclasses.fields(kind)
    }
    outline = {"__annotations__": dict.fromkeys(fields, Any), **fields}
    if "__init__" in vars(kind) and not kind.__dataclass_params__.init:
        outline["__init__"] = _filled_in_later
    return outline


def _filled_in_later(self: Any) -> None:
    raise NotImplementedError
