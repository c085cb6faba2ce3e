"""A researcher's own model or response model, named as `my_file.py:MyClass`."""

import functools
import re
import runpy
from pathlib import Path
from typing import Any

from induce.messages import InputError

NAME = r"(.+?\.py):(\w+)"


def is_named(text: object) -> bool:
    return isinstance(text, str) and re.match(NAME, text) is not None


def name_in(text: str) -> str:
    """A model's name, of this kind or from the catalogue, without what follows it after a colon."""
    from_file = re.match(NAME, text)
    return from_file[0] if from_file else text.partition(":")[0]


def file_of(text: str) -> Path:
    """The file that a name such as `my_file.py:MyClass` begins with."""
    file = re.split(r"(?<=\.py):", text)[0]
    if not (path := Path(file).expanduser()).is_file():
        raise InputError(f"There is no file {file}, which {text} names.")
    return path


def instance(text: str) -> Any:
    """The named class with its defaults, or the named object itself. This runs the file."""
    if not (named := re.fullmatch(NAME, text)):
        raise InputError(f"{text} has more than FILE.py:CLASS. Give its settings with --set.")
    path, name = file_of(text), named[2]
    names = _run(path.resolve(), path.read_bytes())
    if name not in names:
        raise InputError(f"{named[1]} defines no {name}. Check the name after the colon.")
    try:
        return names[name]() if isinstance(names[name], type) else names[name]
    except TypeError as error:
        raise InputError(f"{text} cannot be built from its defaults: {error}.") from error


def defined(text: str) -> Any:
    """What the start of this text names, or None if the file lacks it. This runs the file."""
    path, named = file_of(text), re.match(NAME, text)
    return _run(path.resolve(), path.read_bytes()).get(named[2] if named else "")


@functools.cache
def _run(path: Path, content: bytes) -> dict[str, Any]:
    """Once for each `content`, so that a class stays itself and is compiled once."""
    try:
        return runpy.run_path(str(path))
    except ModuleNotFoundError as error:
        # A file beside it would reach neither a cluster's workers nor a run folder's digest.
        raise InputError(
            f"{path.name} imports {error.name}, which is not installed. Install it, or move its "
            f"code into {path.name}."
        ) from error
