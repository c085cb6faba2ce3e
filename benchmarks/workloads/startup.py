"""A small `predict` as a whole process, once the command has kept its programs."""

import functools
import io
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness.workload import Peer, Run, Workload
from benchmarks.inputs.people import QUERIES, People, on_own_stimuli
from benchmarks.peers.oracles import brute_force_posterior, share_of_tolerance


@functools.cache
def _folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory()


def _python(*arguments: str) -> str:
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": _folder().name}
    return subprocess.check_output([sys.executable, *arguments], env=environment, text=True)


def _set_up(people: People, device: str) -> Run:
    path = Path(_folder().name, "trials.csv")
    people.table().to_csv(path, index=False)
    options = ["--x-range", "0", "1", "--y-range", "0", "1", "--device", device]
    return functools.partial(_python, "-m", "induce", "function", "predict", str(path), *options)


def _set_up_import(people: People, device: str) -> Run:
    return functools.partial(_python, "-c", "import jax, numpyro, pandas")


def _error(people: People, output: str) -> float:
    expected = brute_force_posterior(people.x[0], people.y[0], QUERIES)
    return share_of_tolerance(pd.read_csv(io.StringIO(output)), expected)


def _person(count: int, rng: np.random.Generator) -> People:
    return on_own_stimuli(count, rng, stimuli=8)


WORKLOADS = [
    Workload(
        "startup",
        "A repeated small predict, as a whole process",
        "run",
        (1,),
        _person,
        _set_up,
        _error,
        (Peer("import jax, numpyro, pandas", _set_up_import, 1, 0.5, is_comparable=False),),
    )
]
