"""The complete posterior and 45 predictions, timed from DataFrame to DataFrame."""

import functools
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import induce
from benchmarks.harness.operations import posterior_operations
from benchmarks.harness.workload import Peer, Run, Workload
from benchmarks.inputs.people import QUERIES, UNIT_SCALE, People, on_one_design, on_own_stimuli
from benchmarks.peers import point_estimates
from benchmarks.peers.oracles import brute_force_posterior, share_of_tolerance

CHECKED = 4


def _set_up(people: People, device: Any) -> Run:
    return functools.partial(induce.function.predict, people.table(), device=device, **UNIT_SCALE)


def error_of_table(people: People, result: pd.DataFrame) -> float:
    """Against a brute-force integral. A row that is not `ok` fails outright."""
    if (result["status"] != "ok").any():
        return np.inf

    def error(number: int) -> float:
        exact = brute_force_posterior(people.x[number], people.y[number], QUERIES)
        return share_of_tolerance(result[result["participant"] == number], exact)

    with ThreadPoolExecutor(CHECKED) as pool, threadpool_limits(1, "blas"):
        return max(pool.map(error, range(min(CHECKED, len(people.x) // 4 + 1))))


def _scikit_learn(most: int, target: float) -> Peer:
    return Peer("scikit-learn", point_estimates.scikit_learn, most, target, is_comparable=False)


WORKLOADS = [
    Workload(
        "posterior",
        "Posterior, 200 trials on one design",
        "participant",
        (64, 1024, 10_000),
        on_one_design,
        _set_up,
        error_of_table,
        (
            _scikit_learn(48, 600),
            Peer(
                "GPyTorch",
                point_estimates.gpytorch,
                16,
                is_comparable=False,
                needs="gpytorch",
                repeats=1,
            ),
        ),
        operations=posterior_operations,
    ),
    *(
        Workload(
            name,
            f"Posterior, {40 * repeats} trials on each one's own 40 stimuli",
            "participant",
            (32, 128, 512),
            functools.partial(on_own_stimuli, stimuli=40, repeats=repeats),
            _set_up,
            error_of_table,
            (_scikit_learn(240 // repeats, 3 if repeats > 1 else 10),),
        )
        for name, repeats in (("posterior_own", 5), ("posterior_own_short", 1))
    ),
]
