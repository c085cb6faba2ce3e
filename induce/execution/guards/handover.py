"""Tells a built-in model whether its episode was edited on the way from the verb.

A subclass may drop trials or warp the stimuli, and then call its parent's `predict`. The parent
must then put aside the cache, and all else that was worked out from the episode as it came.
"""

import contextlib
import contextvars
from collections.abc import Iterator
from typing import Any

import jax

_handed_over = contextvars.ContextVar[Any]("handed_over", default=None)


@contextlib.contextmanager
def handing_over(episode: Any) -> Iterator[None]:
    """Remember the episode that a model is given, while its `predict` is traced."""
    token = _handed_over.set(episode)
    try:
        yield
    finally:
        _handed_over.reset(token)


def is_edited(*parts: Any) -> bool:
    """Whether these parts of an episode hold any array that the verb did not hand over."""
    if (episode := _handed_over.get()) is None:
        return False
    given = {id(array) for array in jax.tree.leaves(episode)}
    return any(id(array) not in given for array in jax.tree.leaves(parts))
