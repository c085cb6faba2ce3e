"""A researcher's own model or response model, named as `my_file.py:MyClass`."""

import functools
import re
import runpy
from pathlib import Path
from typing import Any

from induce.messages import InputError

NAME = r"(.+\.py):(\w+)"


def is_named(text: object) -> bool:
    return isinstance(text, str) and re.match(NAME, text) is not None


def instance(text: str) -> Any:
    """The named class with its defaults, or the named object itself. This runs the file."""
    file, _, name = text.rpartition(":")
    path = Path(file).expanduser()
    if not path.is_file():
        raise InputError(f"There is no file {file}, which {text} names.")
    names = _run(path.resolve(), path.read_bytes())
    if name not in names:
        raise InputError(f"{file} defines no {name}. Check the name after the colon.")
    return names[name]() if isinstance(names[name], type) else names[name]


@functools.cache
def _run(path: Path, content: bytes) -> dict[str, Any]:
    """Once for each `content`, so that a class stays itself and is compiled once."""
    return runpy.run_path(str(path))
