"""Sends a researcher's own classes to a worker, which cannot import them.

cloudpickle makes such a class empty, and fills it in afterwards. But Equinox notes a class's fields
as it is made, so the worker would drop every value and use the defaults. Here the empty class is
given its fields first.
"""

import dataclasses
import io
from typing import Any

import cloudpickle
import equinox as eqx


def pickled(value: object) -> bytes:
    """Bytes that `pickle.loads` reads in any process that has induce."""
    _Pickler(stream := io.BytesIO()).dump(value)
    return stream.getvalue()


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        recipe = super().reducer_override(value)
        if recipe is NotImplemented or not isinstance(value, type(eqx.Module)):
            return recipe
        make, (metaclass, name, bases, namespace, *others), *filling = recipe
        return make, (metaclass, name, bases, namespace | _outline(value), *others), *filling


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
