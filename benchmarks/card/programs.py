"""The hot programs, each with a call of a verb that is large enough to fill its batches."""

from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.inputs.people import QUERIES, UNIT_SCALE, on_one_design, on_own_stimuli
from benchmarks.inputs.studies import scatterplots, two_causes
from induce import causal, function
from induce.estimation import likelihood
from induce.estimation.candidates import candidate_of
from induce.estimation.sampling import chains, nuts
from induce.execution import runner
from induce.execution.devices import running
from induce.function.field import FUNCTION
from induce.function.observations import TrialObservations
from induce.function.reading.trials import read_trials
from induce.simulation import answering, information


class Program(NamedTuple):
    title: str
    verb: Callable[[np.random.Generator], Any]
    module: ModuleType = runner
    name: str = "_answer_batch"


def _posterior(rng: np.random.Generator) -> None:
    function.predict(on_one_design(4096, rng).table(), **UNIT_SCALE)


def _own_stimuli(rng: np.random.Generator) -> None:
    function.predict(on_own_stimuli(2048, rng, stimuli=40).table(), **UNIT_SCALE)


def _forgetting(rng: np.random.Generator) -> None:
    design = "delosh1997:quadratic:50"
    function.simulate(design, "gp:recency=0.05", participants=1024, progress=False)


def _curves(rng: np.random.Generator) -> None:
    trials = on_one_design(512, rng).table(QUERIES[:0])
    function.predict(trials, rows="train", given="earlier", **UNIT_SCALE)


def _simulate(rng: np.random.Generator) -> None:
    design = "delosh1997:quadratic:20"
    function.simulate(design, "last_y", participants=1024, response="smooth", progress=False)


def _fit(rng: np.random.Generator) -> None:
    function.fit(scatterplots(512, rng), progress=False)


def _nuts(rng: np.random.Generator) -> None:
    """The chains start from the middle of each scale, which spares the CPU a search."""
    data = TrialObservations(read_trials(scatterplots(512, rng), None), None, None)
    with running(0, "cpu", False) as context:
        candidate = candidate_of(FUNCTION, "gp", None, None, ())
        scored = likelihood.Likelihood(candidate, data, 0 * data.participant, context, 1)
        start = np.full((1, 1, len(candidate.free)), 0.5)
        found: Any = SimpleNamespace(
            likelihood=scored, points=start, precision=scored.learning.usual
        )
        nuts.sample(found, nuts.Sampling())


def _design(rng: np.random.Generator) -> None:
    causal.design(models=["delta_p", "power"], progress=False)


def _support(rng: np.random.Generator) -> None:
    counts = pd.DataFrame(rng.integers(1, 50, (2**20, 4)), columns=[*"abcd"])
    causal.predict(counts, progress=False)


def _two_causes(rng: np.random.Generator) -> None:
    causal.predict(two_causes(4096, 4096, rng), progress=False)


PROGRAMS = {
    "posterior": Program("Posterior, one design", _posterior),
    "own_stimuli": Program("Posterior, own 40 stimuli", _own_stimuli),
    "forgetting": Program("Posterior, 50 stimuli with recency", _forgetting),
    "curves": Program("GP learning curves", _curves),
    "responses": Program("Simulate: smooth responses", _simulate, answering, "_sampled"),
    "fit": Program("A fit's step", _fit),
    "nuts": Program("NUTS: 5 draws of 4 chains", _nuts, chains, "advance"),
    "design": Program("Design: the questions for one slot", _design, information, "_with_each"),
    "support": Program("Causal support", _support),
    "two_causes": Program("Two causes", _two_causes),
}
