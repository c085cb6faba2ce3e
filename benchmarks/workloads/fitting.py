"""Each participant's own maximum-likelihood fit of the GP: five parameters, from four starts.

Both searches get the same compiled likelihood and the same screened starts. Nelder–Mead stops at a
looser tolerance. Neither is timed on its intervals.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Float
from scipy.optimize import minimize

import induce
from benchmarks.harness.workload import Peer, Run, Workload
from benchmarks.inputs.people import UNIT_SCALE, People, on_one_design
from induce.estimation.candidates import candidate_of
from induce.estimation.likelihood import Likelihood, totals
from induce.estimation.sampling.whole_likelihood import WholeLikelihood
from induce.estimation.search.maximum import maximum
from induce.estimation.search.starts import starting_points
from induce.execution.compiling.programs import COMPILER_OPTIONS
from induce.execution.devices import Context, running
from induce.function.field import FUNCTION
from induce.function.observations import TrialObservations
from induce.function.reading.trials import read_trials

STARTS = 4
_FREE = "noise,length_median,weight_rbf"
SAME_OPTIMUM, _CHECKED = 0.1, 8


class Study(NamedTuple):
    people: People
    responses: Float[np.ndarray, "people q"]


def simulated_study(count: int, rng: np.random.Generator) -> Study:
    people, seed = on_one_design(count, rng), int(rng.integers(2**31))
    vary = {"noise": "loguniform:0.03,0.3", "length_median": "loguniform:0.1,2"}
    options = {"order": "given", "seed": seed, **UNIT_SCALE}
    table = induce.function.simulate(
        people.table(), vary=vary, settings={"response_sd": 0.05, "lapse": 0.05}, **options
    )
    assert table is not None
    return Study(people, table["response"].dropna().to_numpy().reshape(count, -1))


def observations(people: People, responses: np.ndarray) -> TrialObservations:
    table = people.table()
    table.loc[table["y"].isna(), "response"] = responses.ravel()
    return TrialObservations(read_trials(table, None), None, None, (0, 1), (0, 1))


def likelihood_of(data: TrialObservations, context: Context, starts: int = STARTS) -> Likelihood:
    candidate = candidate_of(FUNCTION, "gp", None, None, (), free=_FREE, individual="all")
    return Likelihood(candidate, data, data.participant, context, starts)


def each_ones_loss(study: Study, device: str) -> Run:
    data = observations(study.people, study.responses)

    def run() -> np.ndarray:
        with running(0, device, False) as context:
            likelihood = likelihood_of(data, context)
            found = maximum(likelihood, STARTS)
        return -totals(found.scores.log_likelihood, likelihood.group)[0]

    return run


@functools.cache
def _compiled(structure: Any, static: tuple[Any, ...]) -> Callable[..., Array]:
    """The loss without its gradient, over flat arrays, which are the quickest to pass."""

    def loss(position: Float[Array, " free"], arrays: list[Any]) -> Array:
        whole = jax.tree.unflatten(structure, eqx.combine(arrays, list(static)))
        return -whole(position[:0], position[None]).sum()

    return jax.jit(loss, compiler_options=COMPILER_OPTIONS)


def _searcher(data: TrialObservations, context: Context, tolerance: float) -> Callable[[], float]:
    """Nelder–Mead for one participant."""
    likelihood = likelihood_of(data, context)
    leaves, structure = jax.tree.flatten(WholeLikelihood(likelihood, likelihood.learning.usual))
    arrays, static = eqx.partition(leaves, eqx.is_array)
    arrays = jax.device_put(arrays)
    compiled, points = _compiled(structure, tuple(static)), starting_points(likelihood, STARTS)
    method = {"method": "Nelder-Mead", "bounds": [(0, 1)] * points.shape[1]}
    options = {"fatol": tolerance, "xatol": np.inf, "maxfev": 5000}

    def loss(position: np.ndarray) -> float:
        return float(compiled(position, arrays))

    def search() -> float:
        starts = sorted(points, key=loss)[:STARTS]
        return min(minimize(loss, each, **method, options=options).fun for each in starts)

    return search


def _set_up_nelder_mead(study: Study, device: str, tolerance: float = 1e-4) -> Run:
    with running(0, device, False) as context:
        searches = [
            _searcher(observations(People(x[None], y[None]), responses), context, tolerance)
            for x, y, responses in zip(*study.people, study.responses, strict=True)
        ]
    return lambda: np.array([search() for search in searches])


def _error(study: Study, losses: np.ndarray) -> float:
    """How far short of a much stricter Nelder–Mead search a fit stops. The tolerance is 0.1 nat."""
    first = jax.tree.map(lambda each: each[:_CHECKED], study)
    best = _set_up_nelder_mead(first, "cpu", 1e-8)()
    return float(np.max(losses[:_CHECKED] - best, initial=0) / SAME_OPTIMUM)


WORKLOADS = [
    Workload(
        "fit",
        "A GP fit for each participant",
        "participant",
        (10, 100),
        simulated_study,
        each_ones_loss,
        _error,
        (Peer("SciPy Nelder–Mead", _set_up_nelder_mead, 20, 30, repeats=1),),
    )
]
