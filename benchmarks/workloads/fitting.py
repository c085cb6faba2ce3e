"""Each participant's own maximum-likelihood fit of the GP: five parameters, from four starts.

Both searches get the same program for the likelihood, the same screened starts and the same
tolerance. Neither is timed on its intervals.
"""

from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from jaxtyping import Array, Float, Int
from scipy.optimize import minimize

import induce
from benchmarks.people import QUERIES, UNIT_SCALE, People, on_one_design
from benchmarks.workload import Peer, Run, Workload
from induce.devices import Context, running
from induce.function.field import FUNCTION
from induce.function.observations import TrialObservations
from induce.function.trials import read_trials
from induce.programs import program
from induce.study.descent import TOLERANCE
from induce.study.estimation import estimate, starting_points
from induce.study.likelihood import Likelihood
from induce.study.respondent import candidate_of
from induce.study.scoring import Scoring

STARTS = 4
_FREE = "noise,length_median,weight_rbf"
_SAME_OPTIMUM, _CHECKED = 0.1, 4


class Study(NamedTuple):
    people: People
    seed: Int[np.ndarray, " people"]
    responses: Float[np.ndarray, "people q"]


def _study(count: int, rng: np.random.Generator) -> Study:
    people, seed = on_one_design(count, rng), int(rng.integers(2**31))
    vary = {"noise": "loguniform:0.03,0.3", "length_median": "loguniform:0.1,2"}
    options = {"order": "given", "seed": seed, **UNIT_SCALE}
    table = induce.function.simulate(
        people.table(), vary=vary, settings={"response_sd": 0.05, "lapse": 0.05}, **options
    )
    assert table is not None
    return Study(people, np.full(count, seed), table["response"].dropna().to_numpy().reshape(count, -1))


def _observations(people: People, responses: np.ndarray) -> TrialObservations:
    table = people.table()
    table.loc[table["y"].isna(), "response"] = responses.ravel()
    return TrialObservations(read_trials(table, None), None, None, (0, 1), (0, 1))


def _likelihood(data: TrialObservations, context: Context) -> Likelihood:
    candidate = candidate_of(FUNCTION, "gp", None, None, (), _FREE, "all")
    return Likelihood(candidate, data, data.participant, context, STARTS)


def _set_up(study: Study, device: str) -> Run:
    data = _observations(study.people, study.responses)

    def run() -> np.ndarray:
        with running(0, device, False) as context:
            likelihood = _likelihood(data, context)
            found = estimate(likelihood, np.ones((1, len(data.observed)), bool), STARTS)
        return -likelihood.by_group(found.scores.log_likelihood)[0]

    return run


@program
def _loss(scoring: Scoring, position: Float[Array, " free"]) -> Array:
    return -scoring.scores(position[:0], position[None]).log_likelihood.sum()


def _nelder_mead(data: TrialObservations, context: Context) -> float:
    likelihood = _likelihood(data, context)
    # Flattened once, since Equinox would otherwise spend longer on each call than XLA does.
    arrays, structure = jax.tree.flatten(eqx.filter(likelihood.scoring, eqx.is_array))
    return 0.0
