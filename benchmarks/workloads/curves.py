"""What each participant expects on each of 200 trials, from the trials before it."""

import functools
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

import induce
from benchmarks.harness.workload import Peer, Run, Workload
from benchmarks.inputs.people import QUERIES, UNIT_SCALE, People, on_one_design
from benchmarks.peers import point_estimates
from benchmarks.peers.oracles import associative_curve, brute_force_posterior, share_of_tolerance

_CHECKED_TRIALS = (3, 25, 199)
_RANGES = {"input_gamma": (10, 2000), "output_gamma": (30, 5000), "learning_rate": (0.02, 0.9)}


class _Refitted(induce.function.GP):
    """The same posterior, solved afresh for each trial."""

    def learning_curve(self) -> None:
        return None


class Population(NamedTuple):
    people: People
    parameters: Float[np.ndarray, "people 3"]


def _curves(people: People, device: Any, model: Any = "gp", **options: Any) -> Run:
    options |= {"rows": "train", "given": "earlier", "device": device, **UNIT_SCALE}
    return functools.partial(induce.function.predict, people.table(QUERIES[:0]), model, **options)


def _gp_error(people: People, result: pd.DataFrame) -> float:
    if (result["status"] != "ok").any():
        return np.inf
    shares = []
    for number, x, y in zip(range(4), *people, strict=False):
        for seen in _CHECKED_TRIALS:
            expected = brute_force_posterior(x[:seen], y[:seen], x[seen : seen + 1])
            shares.append(share_of_tolerance(result.iloc[[number * len(x) + seen]], expected))
    return max(shares)


def _population(count: int, rng: np.random.Generator) -> Population:
    low, high = np.log(list(_RANGES.values())).T
    return Population(on_one_design(count, rng), np.exp(rng.uniform(low, high, (count, 3))))


def _set_up(model: str, population: Population, device: str) -> Run:
    """A fit with individual parameters is how `predict` is told each participant's own."""
    values = pd.DataFrame(population.parameters, columns=list(_RANGES)).rename(index=str)
    rows = values.reset_index(names="participant").melt(
        "participant", None, "parameter", "estimate"
    )
    fit = induce.Fit("function", model, "least_squares", "gradient", {}, {}, {"status": "ok"}, rows)
    run = _curves(population.people, device, model, fit=fit)
    return lambda: run()["mean"].to_numpy().reshape(len(values), -1)


def _set_up_loop(model: str, population: Population, device: str) -> Run:
    rows = list(zip(*population.people, population.parameters, strict=True))
    return lambda: np.array([associative_curve(x, y, model == "exam", *own) for x, y, own in rows])


def _rival_error(model: str, population: Population, means: np.ndarray) -> float:
    """Against the loop, with a tolerance of 1e-8."""
    first = Population(People(*(each[:4] for each in population.people)), population.parameters[:4])
    return float(np.abs(means[:4] - _set_up_loop(model, first, "cpu")()).max() / 1e-8)


WORKLOADS = [
    Workload(
        "curves",
        "GP learning curves",
        "participant",
        (16, 1000),
        on_one_design,
        _curves,
        _gp_error,
        (
            Peer(
                "induce, refitted at each trial",
                functools.partial(_curves, model=_Refitted()),
                8,
                20,
                compiles=True,
            ),
            Peer(
                "scikit-learn, refitted at each trial",
                point_estimates.scikit_learn_at_each_trial,
                4,
                150,
                is_comparable=False,
                repeats=1,
            ),
        ),
    ),
    *(
        Workload(
            model,
            f"{model.upper()} learning curves, each with their own parameters",
            "participant",
            (16, 1000),
            _population,
            functools.partial(_set_up, model),
            functools.partial(_rival_error, model),
            (
                Peer(
                    "NumPy loop",
                    functools.partial(_set_up_loop, model),
                    50,
                    20,
                    is_comparable=False,
                ),
            ),
        )
        for model in ("alm", "exam")
    ),
]
