"""Sends a researcher's own classes to a worker, which may have an older copy of them, or none.

cloudpickle makes such a class empty, and fills it in afterwards. But Equinox notes a class's fields
as it is made, so the worker would drop every value and use the defaults. Here the empty class is
given its fields first.
"""

import contextlib
import dataclasses
import functools
import importlib.metadata
import io
import pickle
import sys
from collections.abc import Iterator
from typing import Any

import cloudpickle
import equinox as eqx

from induce.execution.compiling.edits import is_users_module
from induce.messages import log

_Cached = type(functools.cache(len))
"""A function with a cache, which would be pickled as its name alone."""
_installed = functools.cache(importlib.metadata.packages_distributions)


def pickled(value: object) -> bytes:
    """Bytes that `pickle.loads` reads in any process that has induce."""
    try:
        with _sending_own_modules():
            return _dumped(value)
    except (pickle.PicklingError, TypeError) as error:
        log.warning(
            f"Your modules cannot be sent to the workers ({error}), so they import their own. "
            "Restart them after any edit."
        )
    return _dumped(value)


def _dumped(value: object) -> bytes:
    _Pickler(stream := io.BytesIO()).dump(value)
    return stream.getvalue()


@contextlib.contextmanager
def _sending_own_modules() -> Iterator[None]:
    """During the block, cloudpickle copies the code of modules that are in no installed package."""
    sent_anyway = cloudpickle.list_registry_pickle_by_value()
    with contextlib.ExitStack() as stack:
        for name, module in list(sys.modules.items()):
            if name not in sent_anyway and _is_own(name, module):
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        yield


def _is_own(name: str, module: object) -> bool:
    if name.partition(".")[0] in _installed() or not is_users_module(name):
        return False
    return getattr(module, "__name__", "") == name and bool(getattr(module, "__file__", None))


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, _Cached) and is_users_module(value.__module__):
            return _cached, (value.__wrapped__, value.cache_parameters())
        recipe = super().reducer_override(value)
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
