"""The host's share of a posterior: from a DataFrame to padded batches, with no model run.

It caps the speed of `predict` on any device.
"""

from typing import Any

import numpy as np

import induce
from benchmarks.harness.workload import Run, Workload
from benchmarks.inputs.people import People, on_one_design
from induce.execution.devices import running
from induce.execution.runner import Asked, Runner
from induce.function.batching.questions import chosen_rows, questions_of, trials_seen
from induce.function.reading.scale import scales
from induce.function.reading.trials import read_trials


def _set_up(people: People, device: str) -> Run:
    table, model = people.table(), induce.function.GP()

    def run() -> np.ndarray:
        trials = read_trials(table, None)
        seen = trials_seen(trials, chosen := chosen_rows(trials, None), None)[0]
        questions = questions_of(trials, scales(trials, (0, 1), (0, 1)), seen)
        episodes = questions.episodes(model, chosen)
        everyone = np.arange(len(episodes.queries))
        asked, feedback = Asked(everyone, 0 * everyone, {}), np.zeros_like(people.y)
        with running(0, device, False) as context:
            for _, batch, _ in Runner(model, episodes, asked, context).batches(asked):
                inputs: Any = batch.by_episode
                feedback[inputs.identity[..., 0]] = inputs.episode.y[..., : len(people.y[0])]
        return feedback

    return run


def _error(people: People, feedback: np.ndarray) -> float:
    """Each participant's feedback must arrive in its order, to rounding."""
    return float(np.abs(feedback - people.y).max() / 1e-12)


WORKLOADS = [
    Workload(
        "reading",
        "Reading and grouping the table of one design",
        "participant",
        (1024, 10_000),
        on_one_design,
        _set_up,
        _error,
        (),
    )
]
