"""What a workload is: random inputs, induce's way to solve them, and its peers' ways."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Run = Callable[[], Any]
SetUp = Callable[[Any, str], Run]
"""From inputs and a device's name, the call to be timed. It returns once its results are ready."""


class Peer(NamedTuple):
    name: str
    set_up: SetUp
    most: int
    """A slow peer solves only this many of the inputs, which are independent."""
    target: float | None = None
    """How many times faster induce is meant to be on a CPU."""
    is_comparable: bool = True
    """Whether it computes the same thing, so that its error can be measured too."""
    needs: str | None = None
    """A module without which it is left out."""
    compiles: bool = False
    """Whether it needs a run to warm up."""
    repeats: int = 3


class Workload(NamedTuple):
    name: str
    title: str
    unit: str
    sizes: tuple[int, ...]
    """Ascending. Peers are compared with the last."""
    inputs: Callable[[int, np.random.Generator], Any]
    """An array, or a pytree of them, with one entry of the first axis for each problem."""
    set_up: SetUp
    error: Callable[[Any, Any], float]
    """The worst error of a result against a reference, as a share of the tolerance."""
    peers: tuple[Peer, ...]
    amount: Callable[[Any], float] | None = None
    """How many units a result is worth, if that is not the number of problems."""
    operations: Callable[[], dict[str, float]] | None = None
    """The arithmetic that one problem needs, by the kinds in `machine.limits`."""
