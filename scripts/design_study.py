"""Check a chosen design against the paper's and against random ones, on fresh simulations.

python scripts/design_study.py causal
python scripts/design_study.py function
"""

import argparse
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

import induce
from induce.datasets.functions import DELOSH
from induce.datasets.tables import published

Study = dict[str, Any]
STUDIES = {"causal": 300, "function": 50}
BASELINES = {"causal": ["delta_p", "power"], "function": ["last_y", "joined_dots"]}
CAUSAL: Study = {
    "models": ["chi_square", "support"],
    "participants": 1,
    "settings": {"response_sd": 0.4},
}
FUNCTION: Study = {
    "models": ["gp:noise,length_median", "exam:input_gamma,learning_rate"],
    "participants": 1,
    "response": "least_squares",
    "settings": {"response_sd": 0.3},
}


def causal_designs(rng: np.random.Generator, study: Study) -> Iterator[tuple[str, Any]]:
    """Fifteen tables with 240 trials in all, as in the paper's Figure 2."""
    yield "chosen", induce.causal.design(trials=240, tables=15, **study)
    yield "paper", published("tenenbaum2000_contingencies").query("figure == 2")[list("abcd")]
    for _ in range(4):
        sizes = 1 + rng.multinomial(210, rng.dirichlet(np.full(30, 4))).reshape(15, 2)
        effects = rng.integers(sizes + 1)
        counts = np.stack([effects, sizes - effects], axis=2).reshape(15, 4)
        yield "random", pd.DataFrame(counts, columns=list("abcd"))


def function_designs(rng: np.random.Generator, study: Study) -> Iterator[tuple[str, Any]]:
    """Eight stimuli in 25 blocks, then 45 tests, of DeLosh's quadratic."""
    yield "chosen", induce.function.design("delosh1997:quadratic", tests=45, **study)
    yield "paper", "delosh1997:quadratic:8"
    for _ in range(2):
        training, tests = (1.0 + rng.permutation(99)[:size] for size in (8, 45))
        x = np.append(np.tile(training, 25), tests)
        table = pd.DataFrame({"block": np.minimum(np.arange(245) // 8, 24), "x": x})
        phase = np.repeat(["train", "test"], [200, 45])
        ends = {"x_min": 0, "x_max": 100, "y_min": 0, "y_max": 250}
        yield "random", table.assign(y=DELOSH["quadratic"](x), phase=phase, **ends)


def accuracies(field: str, studies: int, small: bool = False) -> pd.Series:
    """The share of studies that the generating model wins, on seeds that `design` did not use."""
    designs, study = (causal_designs, CAUSAL) if field == "causal" else (function_designs, FUNCTION)
    recover: Callable[..., induce.Recovery] = getattr(induce, field).recover
    names, shares = [], []
    if small:
        study = study | {"models": BASELINES[field], "settings": {}}
    for seed, (name, design) in enumerate(designs(np.random.default_rng(0), study), start=1):
        confusion = recover(design, repeats=studies, seed=seed, **study).confusion
        names.append(name)
        shares.append(np.diag(confusion).mean())
    return pd.Series(shares, names)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("field", choices=STUDIES)
    parser.add_argument("--small", action="store_true", help="a quick run, with simple models")
    given = parser.parse_args()
    studies = 4 if given.small else STUDIES[given.field]
    print(accuracies(given.field, studies, given.small).to_string())
