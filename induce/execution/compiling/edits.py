"""Notices when a researcher's own code has changed, or a value that it uses.

JAX knows a class or a function by its identity alone. It would go on running the old program after
a global value is changed, or after IPython's `autoreload` has patched a class in place.

A *part* is a class or a function from outside induce and the installed libraries, or a plain object
in one of a model's fields.
"""

import contextlib
import dis
import hashlib
import itertools
import pickle
import re
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import jax
import numpy as np

PYTHON = sys.implementation.cache_tag
"""A `lasting_digest` holds bytecode, and so lasts only within one version of Python."""
_LIBRARIES = {"induce", "jaxgp", "causal", *sys.stdlib_module_names}
_INSTALLED = re.compile(r"(site|dist)-packages")
_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD")
_INCIDENTAL = ("PUSH_NULL", "EXTENDED_ARG", "NOP")
"""A notebook and a script compile the same text differently, in these steps and the two above."""

States = dict[int, tuple[Any, bytes]]
"""By identity, each part with a digest of what it holds. That is good for this process alone."""
_known: States = {}
edition = 0
"""How many edits there have been, which a cluster's workers are told."""


@contextlib.contextmanager
def without_stale_programs(models: Any) -> Iterator[None]:
    """Forget what has been traced, if a part of these models has changed since the last verb."""
    if any(key in _known and _known[key][1] != now for key, (_, now) in _states(models).items()):
        move_to(edition + 1)
    try:
        yield
    finally:
        # What a model changes as it is traced, such as a count of calls, is no edit.
        _known.update(_states(models))


def move_to(number: int) -> None:
    """Forget what has been traced, unless this is already the `edition`."""
    global edition
    if number != edition:
        jax.clear_caches()
        _known.clear()
        edition = number


def lasting_digest(models: Any) -> str | None:
    """A digest of the code and the plain data in these models' parts, or None if they have none."""
    parts = [part for part, _ in _states(models).values() if is_users_code(part)]
    texts = sorted(_plain(_contents(part)) for part in parts)
    return f"sha256:{hashlib.sha256(b' '.join(texts)).hexdigest()}" if parts else None


def _states(models: Any) -> States:
    states, waiting = {}, _Reader(models, with_objects=True).parts
    while waiting:
        if id(part := waiting.pop()) not in states:
            reader = _Reader(_contents(part), with_objects=False)
            states[id(part)] = part, reader.digest.digest()
            waiting += reader.parts
    return states


class _Reader(pickle.Pickler):
    """Goes through a value as pickling does, but stops at the `parts`, and keeps only a digest."""

    def __init__(self, value: Any, with_objects: bool) -> None:
        self.digest, self._with_objects = hashlib.sha256(), with_objects
        self.parts: list[Any] = []
        super().__init__(SimpleNamespace(write=self.digest.update), pickle.HIGHEST_PROTOCOL)
        with contextlib.suppress(RecursionError):
            self.dump(value)

    def reducer_override(self, value: Any) -> Any:
        if value is tuple:
            return NotImplemented
        is_object = type(value).__hash__ is object.__hash__ and not isinstance(value, type)
        if is_users_code(value) or (self._with_objects and is_object):
            self.parts.append(value)
            return tuple, (id(value),)
        # The third entry may refer back to the value. Nothing is ever built from these.
        return tuple, (), _contents(value)


def _contents(value: Any) -> Any:
    """What a value holds or uses. One that cannot be looked into stands by its identity."""
    if isinstance(value, FunctionType) and is_users_code(value):
        return _used_by(value)
    if isinstance(value, type) and is_users_code(value):
        return value.__bases__, _members(value)
    if isinstance(value, ModuleType) and is_users_module(value.__name__):
        return _members(value)
    if isinstance(value, property):
        return value.fget
    with contextlib.suppress(Exception):
        if isinstance(value, classmethod) or (callable(value) and hasattr(value, "__wrapped__")):
            return value.__wrapped__
        if not isinstance(value, type):
            return value.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
    return id(value)


def _members(holder: type | ModuleType) -> dict[str, Any]:
    """Those that its author wrote, without Python's own records."""
    return {
        name: value
        for name, value in vars(holder).items()
        if not name.startswith(("__", "_abc_"))
        or (isinstance(value, FunctionType) and name != "__hash__")
    }


def _used_by(function: FunctionType) -> list[Any]:
    """A function's instructions, its defaults, and the values that it takes from outside."""
    steps = [step for step in _steps(function.__code__) if step.opname not in _INCIDENTAL]
    used: list[Any] = [list(map(_as_text, steps)), function.__defaults__, function.__kwdefaults__]
    for place, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":
            used.append(sys.modules.get(step.argval))
        elif step.opname == "LOAD_GLOBAL":
            chain = itertools.takewhile(lambda it: it.opname in _ATTRIBUTE, steps[place + 1 :])
            used.append(_narrowed(function.__globals__.get(step.argval), chain))
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # A name that has no value yet.
            used.append(cell.cell_contents)
    return used


def _narrowed(value: Any, attributes: Iterator[dis.Instruction]) -> Any:
    """Of `options.gain`, only the gain counts. A class counts whole, for its methods' sake."""
    with contextlib.suppress(KeyError, TypeError):
        for step in attributes:
            if isinstance(value, type):
                break
            value = vars(value)[step.argval]
    return value


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    """The instructions of some code, and of the functions that it defines."""
    yield from dis.get_instructions(code)
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield from _steps(each)


def _as_text(step: dis.Instruction) -> str:
    name = _ATTRIBUTE[0] if step.opname in _ATTRIBUTE else step.opname
    operand = sorted(map(repr, step.argval)) if type(step.argval) is frozenset else step.argval
    is_place = step.opcode in dis.hasjrel or isinstance(operand, CodeType)
    return name if is_place else f"{name} {operand!r}"


def _plain(value: Any, depth: int = 5) -> bytes:
    """The numbers and the text in a value. Anything else may differ between processes."""
    if isinstance(value, bool | int | float | str):
        return repr(value).encode()
    if isinstance(value, np.ndarray | jax.Array):
        # A process may have made it in single precision.
        with contextlib.suppress(TypeError, ValueError, RuntimeError):
            return np.asarray(value).astype(np.float32).tobytes()
    if isinstance(value, dict):
        # Other keys are more likely those of results that the model keeps as it runs.
        value = [value[key] for key in sorted(it for it in value if isinstance(it, str))]
    if isinstance(value, list | tuple) and depth:
        return b",".join(filter(None, (_plain(each, depth - 1) for each in value)))
    return b""


def is_users_code(value: Any) -> bool:
    """Whether it is a class or a function from outside induce and the installed libraries."""
    if isinstance(value, FunctionType):
        return is_users_module(value.__globals__.get("__name__", ""))
    return isinstance(value, type) and is_users_module(value.__module__)


def is_users_module(module: str) -> bool:
    """Whether the module of this name is outside induce and the installed libraries."""
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return module.partition(".")[0] not in _LIBRARIES and not _INSTALLED.search(file)
