"""Causal support for distinct tables with groups of 1 to 100, from DataFrame to DataFrame."""

from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Int
from scipy.integrate import dblquad
from scipy.special import betaln, logsumexp, xlogy

import induce
from benchmarks.harness.operations import support_operations
from benchmarks.harness.workload import Peer, Run, Workload
from benchmarks.peers.oracles import exact_support_with_beta_priors

Tables = Int[np.ndarray, "tables 4"]
TOLERANCE, _DRAWS, _CHECKED = 1e-8, 100_000, 2000


def _tables(count: int, rng: np.random.Generator) -> Tables:
    groups = np.array([(hits, size - hits) for size in range(1, 101) for hits in range(size + 1)])
    pairs = np.divmod(rng.choice(len(groups) ** 2, count, replace=False), len(groups))
    return np.hstack([groups[each] for each in pairs])


def _set_up(tables: Tables, device: Any) -> Run:
    table = pd.DataFrame(tables, columns=[*"abcd"])
    return lambda: induce.causal.predict(table, device=device, progress=False)["support"].to_numpy()


def _by_dblquad(a: int, b: int, c: int, d: int) -> float:
    def likelihood(w1: float, w0: float) -> float:
        absent = (1 - w0) * (1 - w1)
        return (1 - absent) ** a * absent**b * w0**c * (1 - w0) ** d

    mass = dblquad(likelihood, 0, 1, 0, 1, epsabs=0, epsrel=TOLERANCE)[0]
    return np.log(mass) - betaln(a + c + 1, b + d + 1)


def _set_up_dblquad(tables: Tables, device: str) -> Run:
    return lambda: np.array([_by_dblquad(*each) for each in tables.tolist()])


def _set_up_monte_carlo(tables: Tables, device: str) -> Run:
    def run() -> np.ndarray:
        w0, w1 = np.random.default_rng(0).random((2, _DRAWS))
        absent = (1 - w0) * (1 - w1)
        log_cells = xlogy(1, [1 - absent, absent, w0, 1 - w0])
        totals = np.array([logsumexp(each @ log_cells) for each in tables.astype(float)])
        a, b, c, d = tables.T
        return totals - np.log(_DRAWS) - betaln(a + c + 1, b + d + 1)

    return run


def _error(tables: Tables, support: np.ndarray) -> float:
    """Against a different finite sum from the one that induce uses."""
    expected = [exact_support_with_beta_priors(*t, (1, 1), (1, 1))[0] for t in tables[:_CHECKED]]  # type: ignore[call-arg]
    return float(np.max(np.abs(support[:_CHECKED] - expected)) / TOLERANCE)


WORKLOADS = [
    Workload(
        "support",
        "Support, groups of 1 to 100",
        "table",
        (64, 4096, 100_000),
        _tables,
        _set_up,
        _error,
        (
            Peer("SciPy dblquad", _set_up_dblquad, 300, 1500),
            Peer("Monte Carlo, 100,000 draws", _set_up_monte_carlo, 300),
        ),
        operations=support_operations,
    )
]
