"""How time and memory grow from a usual size to ten times that, in each direction that data grow.

python -m benchmarks.growth [--small]
"""

import functools
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import induce
from benchmarks.__main__ import apart
from benchmarks.harness.machine import peak_memory

SLACK = 2
"""For padding, and for the noise of timing."""
_UNIT: dict[str, Any] = {"x_range": (0, 1), "y_range": (0, 1)}
Job = Callable[[], object]


def _episodes(people: int = 64, stimuli: int = 20, blocks: int = 10, tests: int = 45) -> Any:
    rng, shown = np.random.default_rng(0), stimuli * blocks
    x = np.append(np.tile(np.linspace(0.3, 0.7, stimuli), blocks), np.linspace(0, 1, tests))
    table = pd.DataFrame({"participant": np.arange(people).repeat(len(x)), "x": np.tile(x, people)})
    y = 1 - 3 * (table["x"] - 0.5) ** 2 + rng.normal(0, 0.05, len(table))
    return table.assign(y=y.where(table.index % len(x) < shown))


def _predicting(direction: str, model: str, size: int, folder: Path) -> Job:
    return functools.partial(
        induce.function.predict, _episodes(**{direction: size}), model, **_UNIT
    )


def _fitting(size: int, folder: Path) -> Job:
    people = induce.function.simulate(_episodes(size, 8, 2, 12), "exam", **_UNIT)
    assert people is not None
    return functools.partial(induce.function.fit, people, "exam", starts=2)


def _reading(size: int, folder: Path) -> Job:
    for person, rows in _episodes(size).groupby("participant"):
        rows.to_csv(folder / f"{person}.csv", index=False)
    return functools.partial(induce.function.predict, folder / "*.csv", "last_y", **_UNIT)


def _judging(tables: int, largest: int) -> Job:
    counts = np.random.default_rng(0).integers(largest, size=(tables, 4))
    return functools.partial(induce.causal.predict, pd.DataFrame(counts, columns=list("abcd")))


def _following(size: int, folder: Path) -> Job:
    events = np.random.default_rng(0).integers(2, size=(size, 3))
    trials = pd.DataFrame(events, columns=["cause_A", "cause_B", "effect"])
    return functools.partial(induce.causal.predict, trials, by_trial=True)


class Direction(NamedTuple):
    usual: int
    set_up: Callable[[int, Path], Job]
    power: int = 1
    """The job itself needs time that grows as this power of the size."""


DIRECTIONS = {
    "GP, participants": Direction(1000, functools.partial(_predicting, "people", "gp")),
    "GP, blocks of training": Direction(10, functools.partial(_predicting, "blocks", "gp")),
    "GP, test trials": Direction(45, functools.partial(_predicting, "tests", "gp")),
    "GP, distinct stimuli": Direction(40, functools.partial(_predicting, "stimuli", "gp"), 3),
    "EXAM, blocks of training": Direction(10, functools.partial(_predicting, "blocks", "exam")),
    "A fit of EXAM, participants": Direction(30, _fitting),
    "Files": Direction(50, _reading),
    "Support, tables": Direction(100_000, lambda size, _: _judging(size, 50)),
    "Support, largest count": Direction(1000, lambda size, _: _judging(1000, size), 0),
    "Two causes trial by trial, trials": Direction(40, _following),
}


def measure(name: str, size: int) -> tuple[float, int]:
    """The seconds of a second run, which compiles nothing, and the process's peak bytes."""
    with tempfile.TemporaryDirectory() as folder:
        job = DIRECTIONS[name].set_up(size, Path(folder))
        job()
        start = time.perf_counter()
        job()
        return time.perf_counter() - start, peak_memory()


def main() -> None:
    print("| Direction | From | Time | × | Peak memory | × |\n|---|---|---|---|---|---|")
    failures = []
    for name in ["Support, tables"] if "--small" in sys.argv else DIRECTIONS:
        usual, _, power = DIRECTIONS[name]
        before, after = (np.array(apart(measure, name, size)) for size in (usual, 10 * usual))
        slower, larger = after / before
        print(
            f"| {name} | {usual:,} | {before[0]:.2g} s | {slower:.1f} | {before[1] / 1e9:.1f} GB "
            f"| {larger:.1f} |",
            flush=True,
        )
        if slower > SLACK * 10**power or larger > 10:
            failures.append(name)
    if failures and "--small" not in sys.argv:
        sys.exit(f"These grew faster than the job needs: {'; '.join(failures)}.")


if __name__ == "__main__":
    main()
