"""The complete posterior from arrays to arrays: the device's own speed, with no table to read."""

import dataclasses
import functools
import math
from typing import Any

import jax
import numpy as np
import pandas as pd
from jaxtyping import Array, Float, Int

import jaxgp
from benchmarks.harness.operations import posterior_operations
from benchmarks.harness.workload import Run, Workload
from benchmarks.inputs.people import QUERIES, SHARED_STIMULI, People, on_one_design
from benchmarks.workloads.posterior import CHECKED, error_of_table
from induce.execution.compiling.programs import program
from induce.execution.devices import Context, running
from induce.execution.layout import how_many_fit
from induce.execution.threads import in_threads

_LEVELS, _MOST_TURNS = 4, 8
Columns = dict[str, Any]


@program
def _posteriors(
    engine: jaxgp.Quadrature,
    learner: jaxgp.Learner,
    design: jaxgp.Trials,
    cache: Any,
    at_once: int,
    shown: Int[Array, "people trials"],
    y: Float[Array, "people trials"],
) -> Columns:
    def one(shown: Array, y: Array) -> Columns:
        own = jaxgp.Trials.from_index(design.stimuli, shown, y, np.ones(len(y)))
        trials = dataclasses.replace(design, means=own.means, scatter=own.scatter)
        posterior = engine.infer(learner, trials, cache=cache)
        answers = posterior.predict(QUERIES, shared=True)
        beliefs = {f"p_{place}": p for place, p in enumerate(posterior.type_probabilities)}
        beliefs |= {"log_evidence": posterior.log_evidence, "status": answers.status.max()}
        return beliefs | {"mean": answers.mean, "sd": answers.sd}

    return jax.lax.map(lambda each: one(*each), (shown, y), batch_size=at_once)


def _solved(level: int, shown: np.ndarray, y: np.ndarray, context: Context) -> Columns:
    """Those that miss the tolerance are solved again on a finer grid, as `predict` does."""
    engine, learner = jaxgp.Quadrature(level), jaxgp.paper_learner()
    design = jaxgp.Trials.from_index(SHARED_STIMULI, shown[0], y[0], np.ones(y.shape[1]))
    footprint = engine.footprint(learner, len(SHARED_STIMULI), len(QUERIES))
    at_once = min(
        how_many_fit(footprint, context.capacities[0]), 4 ** math.ceil(math.log(len(y), 4))
    )
    size = at_once * min(how_many_fit(4 * at_once, len(y)), _MOST_TURNS)
    cache = engine.prepare(learner, design)
    solve = functools.partial(_posteriors, engine, learner, design, cache, at_once)

    def answers(start: int) -> Columns:
        some = shown[start : start + size], y[start : start + size]
        filled = (it if len(it) == size else np.resize(it, (size, it.shape[1])) for it in some)
        return jax.device_get(solve(*filled))

    tasks = ((functools.partial(answers, start), 1) for start in range(0, len(y), size))
    whole = jax.tree.map(lambda *each: np.concatenate(each)[: len(y)], *in_threads(tasks, context))
    if (again := whole["status"] == jaxgp.Status.IMPRECISE).any() and level + 1 < _LEVELS:
        for name, values in _solved(level + 1, shown[again], y[again], context).items():
            whole[name][again] = values
    return whole


def _set_up(people: People, device: str) -> Run:
    shown = np.searchsorted(SHARED_STIMULI, people.x)

    def run() -> Columns:
        with running(0, device, False) as context, jax.default_device(context.devices[0]):
            return _solved(0, shown, people.y, context._replace(devices=context.devices[:1]))

    return run


def _error(people: People, columns: Columns) -> float:
    if columns["status"].any():
        return np.inf
    table = pd.DataFrame({name: list(values[:CHECKED]) for name, values in columns.items()})
    table = table.reset_index(names="participant").explode(["mean", "sd"]).infer_objects()
    return error_of_table(people, table.assign(status="ok"))


WORKLOADS = [
    Workload(
        "posterior_arrays",
        "Posterior on one design, arrays only",
        "participant",
        (64, 1024, 16_384),
        on_one_design,
        _set_up,
        _error,
        (),
        operations=posterior_operations,
    )
]
