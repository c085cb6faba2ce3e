"""How the package speaks to its user: one error for their mistakes, and one logger for notes."""

import contextlib
import contextvars
import logging
import math
import numbers
from collections.abc import Collection, Iterator

log = logging.getLogger("induce")
_is_quiet = contextvars.ContextVar("is_quiet", default=False)
_given = contextvars.ContextVar[set[str] | None]("given", default=None)


class InputError(ValueError):
    """A mistake in a table or an argument. The message names the place and the cure.

    Examples:
        >>> induce.causal.predict("buehner2003", "suport")
        Traceback (most recent call last):
        induce.messages.InputError: There is no model 'suport'. Choose from: support, ...
    """


@contextlib.contextmanager
def without_notes() -> Iterator[None]:
    """Give no notes during the block, as when it repeats work whose notes have been given."""
    token = _is_quiet.set(True)
    try:
        yield
    finally:
        _is_quiet.reset(token)


@contextlib.contextmanager
def each_note_once() -> Iterator[None]:
    """Repeat no note during the block, however many pieces of its work have cause for it."""
    token = _given.set(set())
    try:
        yield
    finally:
        _given.reset(token)


def _is_wanted(note: logging.LogRecord) -> bool:
    given, text = _given.get(), note.getMessage()
    if _is_quiet.get() or (given is not None and text in given):
        return False
    if given is not None:
        given.add(text)
    return True


log.addFilter(_is_wanted)


def check_choice(what: str, value: object, choices: Collection[str]) -> None:
    """Refuse a value that is not among the choices, and list them."""
    if value not in choices:
        others = f"Choose from: {', '.join(choices)}." if choices else "There are none."
        raise InputError(f"There is no {what} {value!r}. {others}")


def check_count(name: str, value: object, low: int, high: int) -> None:
    if not isinstance(value, numbers.Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}.")


def check_range(name: str, ends: tuple[float, float]) -> None:
    """Refuse anything but two finite numbers, the lower first."""
    try:
        is_sound = len(ends) == 2 and -math.inf < ends[0] < ends[1] < math.inf
    except TypeError:
        is_sound = False
    if not is_sound:
        raise InputError(f"The {name} range must be two finite numbers, the lower first: {ends}.")


def check_feedback_noise(sd: float) -> None:
    if not 0 <= sd < math.inf:
        raise InputError(f"Feedback noise is an sd in y's units, not {sd!r}.")


def check_seed(seed: int) -> None:
    if not isinstance(seed, numbers.Integral) or not 0 <= seed < 2**63:
        raise InputError(f"A seed is a whole number from 0 to 2⁶³ − 1, not {seed!r}.")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
