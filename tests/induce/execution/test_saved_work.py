"""What the verbs save themselves must change no result."""

import dataclasses
import os
import subprocess
import sys
from typing import ClassVar

import equinox as eqx
import jax
import numpy as np
import pandas as pd
import pytest
from jax.experimental.ode import odeint

import jaxgp
from benchmarks.inputs.studies import scatterplots
from induce import Capability, Prediction, causal, function, parameter
from induce.estimation import learning
from induce.estimation.candidates import candidate_of
from induce.estimation.likelihood import Likelihood
from induce.execution import predictions, runner
from induce.execution.devices import running
from induce.function.field import FUNCTION
from induce.function.observations import TrialObservations
from induce.function.reading.trials import read_trials
from induce.verbs.methods import gradient

UNIT = {"x_range": (0, 1), "y_range": (0, 1)}


class Fading(function.Model):
    """Its answer depends on the order of the trials, and on which y goes with which x."""

    def predict(self, cache, episode, key):
        turn = 1 + np.arange(len(episode.y))
        weights = episode.mask * turn * (1 + episode.x[:, 0])
        return Prediction(weights @ episode.y)


@pytest.fixture
def compiled():
    """The names of the programs that are compiled."""
    names = []

    def listen(event, seconds, fun_name="", **_):
        if event.endswith("backend_compile_duration"):
            names.append(fun_name)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield names
    jax.monitoring.unregister_event_duration_listener(listen)


def test_equal_episodes_are_answered_once_and_like_ones_are_not(monkeypatch):
    trials = [
        [(0.1, 0.2), (0.5, 0.7)],
        [(0.5, 0.7), (0.1, 0.2)],
        [(0.1, 0.7), (0.5, 0.2)],
        [(0.1, 0.2), (0.1, 0.2), (0.5, 0.7)],
    ] * 3
    rows = [(n, x, y) for n, each in enumerate(trials) for x, y in [*each, (0.9, np.nan)]]
    counts, answers = [], runner.Runner.answers

    def counting(self, question, asked, *more):
        counts.append(len(asked.which))
        return answers(self, question, asked, *more)

    monkeypatch.setattr(runner.Runner, "answers", counting)
    monkeypatch.setattr(predictions, "_TOO_CHEAP_TO_COMPARE", 0)
    monkeypatch.setattr(predictions, "_WORTH_SAVING", 0)
    table = pd.DataFrame(rows, columns=["participant", "x", "y"])
    found = function.predict(table, Fading(), rows="test", **UNIT)["mean"]
    expected = [sum(n * (1 + x) * y for n, (x, y) in enumerate(each, 1)) for each in trials]
    np.testing.assert_allclose(found, expected)
    assert counts == [4]


class Averaging(function.Model):
    """So large that a common design and a rare one get batches of the same size."""

    capabilities: ClassVar = Capability.GRADIENT
    gain: float = parameter(1.0, 0, 2)

    def prepare(self, design):
        return design.repeats.sum()

    def predict(self, cache, episode, key):
        return Prediction(self.gain * episode.mask @ episode.y / cache)

    def footprint(self, trials, stimuli, queries):
        return 2**20


def test_two_groups_in_batches_of_one_size_keep_their_own_episodes():
    rng, people = np.random.default_rng(0), np.arange(72)
    y, x = rng.uniform(0.1, 0.8, 72), np.where(people < 64, 0.2, 0.4)
    responses = 0.9 * y + rng.normal(0, 0.01, 72)
    training = pd.DataFrame({"participant": people, "x": x, "y": y})
    table = pd.concat([training, training.assign(y=np.nan, response=responses)])
    fit = function.fit(table, Averaging(), response="least_squares", starts=2, **UNIT)
    assert fit.estimates["gain"] == pytest.approx(y @ responses / (y @ y), abs=1e-4)


def test_a_fit_prepares_each_design_once_though_the_model_has_set_parameters(without_rehearsal):
    prepared = []

    class Counting(Averaging):
        weight: float = parameter(1.0, 0, 2, fitted=False)

        def prepare(self, design):
            jax.debug.callback(prepared.append, design.stimuli[0, 0])
            return self.weight * design.repeats.sum()

    training = pd.DataFrame({"participant": [1, 2], "x": [0.2, 0.4], "y": [0.5, 0.8]})
    table = pd.concat([training, training.assign(y=np.nan, response=[0.45, 0.72])])
    held = {"response": "least_squares", "settings": {"response_sd": 0.1}}
    fit = function.fit(table, Counting(), **held, **UNIT)
    assert fit.estimates["gain"] == pytest.approx(0.9, abs=1e-4)
    assert sorted(map(float, prepared)) == [0.2, 0.4]


def test_people_who_had_the_same_trials_share_answers_and_keep_their_own_estimates(monkeypatch):
    asked, answer = [], runner.Runner.answers

    def noting(self, question, request, *more):
        asked.append(len(request.which))
        return answer(self, question, request, *more)

    monkeypatch.setattr(runner.Runner, "answers", noting)
    y, gains = np.array([0.5, 0.8, 0.5, 0.5, 0.8]), np.array([0.6, 0.7, 0.8, 0.9, 1.0])
    training = pd.DataFrame({"participant": range(5), "x": 0.2, "y": y})
    tests = training.assign(y=np.nan, response=gains * y)
    held = {"response": "least_squares", "settings": {"response_sd": 0.1}, "starts": 1}
    table = pd.concat([training, tests, tests])
    fit = function.fit(table, Averaging(), individual="all", **held, **UNIT)
    np.testing.assert_allclose(fit.parameters["estimate"], gains, atol=1e-4)
    # Eight points are screened, on two kinds of training.
    assert asked[0] == 8 * 2


def test_people_with_the_same_trials_keep_their_own_random_numbers():
    class Lucky(Averaging):
        def predict(self, cache, episode, key):
            return Prediction(self.gain * jax.random.uniform(key, minval=0.4, maxval=0.8))

    training = pd.DataFrame({"participant": range(4), "x": 0.2, "y": 0.5})
    tests = training.assign(y=np.nan, response=0.45)
    table = pd.concat([training, tests, tests])
    luck = function.predict(table, Lucky(), **UNIT)["mean"][:4]
    held = {"response": "least_squares", "settings": {"response_sd": 0.1}, "starts": 1}
    fit = function.fit(table, Lucky(), individual="all", **held, **UNIT)
    assert luck.nunique() == 4
    np.testing.assert_allclose(fit.parameters["estimate"], 0.45 / luck, atol=1e-4)


def test_whole_numbers_for_one_kind_of_table_round_no_other_kind():
    class Blind(causal.Model):
        to: str = eqx.field(static=True, default="")

        def predict(self, cache, episode, key):
            return Prediction(0 if episode.direction == self.to else episode.counts[0] / 16)

    table = pd.DataFrame(
        {"a": 6, "b": 2, "c": 2, "d": 6, "direction": ["generative", "preventive"]}
    )
    assert causal.predict(table, Blind(to="generative"))["mean"].tolist() == [0, 0.375]
    assert causal.predict(table, Blind(to="preventive"))["mean"].tolist() == [0.375, 0]


def test_a_model_with_reverse_derivatives_alone_is_fitted():
    class Settling(function.Model):
        capabilities: ClassVar = Capability.GRADIENT
        rate: float = parameter(1.0, 0.1, 3)

        def predict(self, cache, episode, key):
            path = odeint(lambda v, _, rate: -rate * v, 1.0, np.array([0.0, 1.0]), self.rate)
            return Prediction(path[1])

    table = pd.DataFrame(
        {"x": [0.1, 0.2, 0.3], "y": [0.5, None, None], "response": [None, 0.1, 0.3]}
    )
    fit = function.fit(table, Settling(), response="least_squares", starts=2, **UNIT)
    assert fit.estimates["rate"] == pytest.approx(-np.log(0.2), abs=0.01)


@pytest.mark.parametrize("options", [{}, {"method": "nuts", "warmup": 20, "draws": 20}])
def test_a_second_fit_compiles_nothing(tables, compiled, options):
    def fit(seed):
        people = causal.simulate(tables, "power", participants=3, seed=seed)
        causal.fit(people, "power", starts=2, seed=seed, **options)

    jax.clear_caches()
    fit(0)
    assert 0 < len(compiled) < 40
    compiled.clear()
    fit(1)
    assert compiled == []


@pytest.mark.slow
def test_a_long_fit_says_so_and_its_coarse_search_finds_the_same_optimum(monkeypatch, capfd):
    table, options = scatterplots(3, np.random.default_rng(0)), {"free": "noise", "starts": 2}
    exact = function.fit(table, **options)
    assert "Each step" not in capfd.readouterr().err
    monkeypatch.setattr(learning, "_WORTH_COARSENING", 0)
    monkeypatch.setattr(learning, "_WORTH_ANNOUNCING", 0)
    coarse = function.fit(table, **options)
    assert "Each step in noise learns up to 3 episodes again" in capfd.readouterr().err
    assert coarse.statistics["log_likelihood"] == pytest.approx(
        exact.statistics["log_likelihood"], abs=0.01
    )
    ends = ["lower", "upper"]
    np.testing.assert_allclose(coarse.parameters[ends], exact.parameters[ends], 0.05, 1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "quieting",
    [{"TF_CPP_MIN_LOG_LEVEL": "1"}, {"TF_CPP_MIN_LOG_LEVEL": "2"}, {"JAX_LOGGING_LEVEL": "ERROR"}],
)
def test_python_keeps_its_programs_for_the_next_process_and_leaves_jax_as_it_was(
    tmp_path, quieting
):
    script = """
import jax, pandas as pd, induce
events, before = [], dict(jax.config.values)
jax.monitoring.register_event_listener(lambda event, **_: events.append(event.split("/")[-1]))
induce.causal.predict(pd.DataFrame({"a": [6], "b": [2], "c": [2], "d": [6]}), progress=False)
assert all(jax.config.values[name] == value for name, value in before.items())
print("cache_misses" in events, "cache_hits" in events)
"""
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(tmp_path)} | quieting
    for expected in ("True False", "False True"):
        found = subprocess.run(
            [sys.executable, "-c", script], env=environment, text=True, capture_output=True
        )
        assert (found.stdout.strip(), found.stderr) == (expected, "")


def test_only_a_long_simulation_has_its_model_compiled_with_the_full_effort(monkeypatch):
    class PlannedError(Exception):
        pass

    def planned(*_, effort):
        raise PlannedError(effort)

    monkeypatch.setattr(runner, "_answer_batch", planned)
    options = {"feedback_noise": 5, "summary": True, "piece_size": 1000, "device": "cpu"}
    for count, effort in ((100, "least"), (1000, "less"), (100_000, "full")):
        with pytest.raises(PlannedError, match=effort):
            function.simulate("delosh1997:quadratic:20", participants=count, **options)


def test_a_short_last_piece_is_compiled_as_the_others_are(monkeypatch):
    told, begin = [], runner.Runner.__init__

    def noting(self, model, episodes, usual, context):
        told.append(context.pieces)
        begin(self, model, episodes, usual, context)

    monkeypatch.setattr(runner.Runner, "__init__", noting)
    causal.simulate("buehner2003", "delta_p", participants=9, piece_size=4)
    assert told == [3, 3, 3]


def drawn_curves(queries):
    """People who saw one training, and drew a wavy curve through so many stimuli each."""
    rng, training = np.random.default_rng(0), np.linspace(0.1, 0.5, 5)
    parts = []
    for person, count in enumerate(queries):
        x = np.linspace(0.5, 1, count)
        curve = 0.5 + 0.2 * np.sin(rng.uniform(15, 18) * x) + 0.002 * rng.normal(size=count)
        parts.append(pd.DataFrame({"participant": person, "x": training, "y": training}))
        parts.append(pd.DataFrame({"participant": person, "x": x, "response": curve}))
    return pd.concat(parts, ignore_index=True)


def test_draws_at_the_same_stimuli_share_their_padding_and_keep_their_own_density():
    table, settings = drawn_curves([7] * 13 + [5] * 14), {"noise": 0.1, "mixture": "R"}
    data = TrialObservations(read_trials(table, None), None, None, (0, 1), (0, 1))
    candidate = candidate_of(FUNCTION, "gp:length_median", "draw", settings | {"jitter": 0.05}, ())
    with running(0, "cpu", False) as context:
        likelihood = Likelihood(candidate, data, 0 * data.participant, context, 1)
        found = likelihood.at(np.full((1, 1, 1), 0.5), likelihood.learning.usual).log_likelihood
        learner = function.GP(length_median=0.1**0.5, **settings).build_learner()
        assert "queries" in likelihood.learning.runner(0, False)._layouts[0].shared
    training = np.linspace(0.1, 0.5, 5)
    posterior = jaxgp.Quadrature().infer(learner, jaxgp.Trials.collapse(training, training))
    for person in (0, 12, 26):
        curve = table[table["participant"] == person].dropna(subset="response")
        expected = posterior.log_prob(curve["x"].to_numpy(), curve["response"].to_numpy(), 0.05)
        assert found[0, person] == pytest.approx(float(expected), abs=1e-6)


class Bulky(function.Model):
    """So large that its episodes run singly. Only `gain` changes what it prepares."""

    capabilities = Capability.GRADIENT
    gain: float = parameter(1, 0, 2)
    shift: float = parameter(0, -1, 1)
    size: int = eqx.field(default=1, static=True)

    def prepare(self, design):
        return self.gain * design.repeats.sum() * np.ones(self.size)

    def predict(self, cache, episode, key):
        return Prediction(cache[0] * episode.y[0] * episode.queries[:, 0] + self.shift)

    def footprint(self, trials, stimuli, queries):
        return 2**24


@pytest.mark.parametrize(
    ("free", "size", "has_rows"), [("shift", 1, False), ("gain", 1, True), ("shift", 2**20, True)]
)
def test_large_episodes_are_put_in_rows_only_to_share_their_preparation(free, size, has_rows):
    y, x = np.random.default_rng(0).random((2, 7))
    rows = [(n, *trial) for n in range(7) for trial in [(0.5, y[n], None), (x[n], None, 0.5)]]
    table = pd.DataFrame(rows, columns=["participant", "x", "y", "response"])
    data = TrialObservations(read_trials(table, None), None, None, (0, 1), (0, 1))
    settings = {"gain": 1, "shift": 0, "response_sd": 0.1}
    del settings[free]
    candidate = candidate_of(FUNCTION, Bulky(size=size), "least_squares", settings, ())
    with running(0, "cpu", False) as context:
        likelihood = Likelihood(candidate, data, 0 * data.participant, context, 1)
        found = likelihood.at(np.full((1, 1, 1), 0.5), likelihood.learning.usual, True)
        assert (likelihood.learning.runner(0, True)._layouts[0].width > 1) == has_rows
    np.testing.assert_allclose(found.expected.ravel(), x * y)


@pytest.mark.slow
def test_a_coarse_search_for_draws_ends_with_the_same_estimates_and_errors(monkeypatch):
    table = drawn_curves([30] * 20)
    options = {"response": "draw", "settings": {"noise": 0.1}, "starts": 2, **UNIT}
    monkeypatch.setattr(learning, "_WORTH_COARSENING", np.inf)
    exact = function.fit(table, "gp:mixture=R,length_median", **options).parameters
    monkeypatch.setattr(learning, "_WORTH_COARSENING", 0)
    coarse = function.fit(table, "gp:mixture=R,length_median", **options).parameters
    np.testing.assert_allclose(coarse[["estimate", "se"]], exact[["estimate", "se"]], rtol=0.03)


@pytest.mark.parametrize("is_resumed", [False, True])
def test_a_coarse_density_with_the_right_gradients_does_not_set_the_errors(
    is_resumed, monkeypatch, tmp_path
):
    responses = np.array([0.3, 0.5, 0.6, 0.4])

    class Belief(Prediction):
        error: float

        def __init__(self, mean, error):
            super().__init__(mean)
            self.error = error

        def log_prob(self, values, jitter, mask=True):
            exact = jax.scipy.stats.norm.logpdf(values, self.mean, jitter).sum(where=mask)
            return exact - self.error * (1 + 500 * (self.mean[0] - responses.mean()) ** 2)

    class Level(function.Model):
        capabilities = Capability.GRADIENT | Capability.DISTRIBUTION
        level: float = parameter(0.5, -1, 2)
        error: float = 0.0

        def predict(self, cache, episode, key):
            return Belief(self.level + 0 * episode.queries[:, 0], self.error)

        def coarsened(self):
            return dataclasses.replace(self, error=1.0)

    def interrupt(found):
        raise KeyboardInterrupt

    table = pd.DataFrame({"x": range(5), "y": [0.5, *[None] * 4], "response": [None, *responses]})
    options = {"response": "draw", "settings": {"jitter": 0.1}, "y_range": (0, 1)}
    if is_resumed:  # The search was made with no coarse version, and stopped before the intervals.
        options["run_folder"] = tmp_path / "run"
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(gradient, "describe", interrupt)
            function.fit(table, Level(), **options)
    monkeypatch.setattr(learning, "_WORTH_COARSENING", 0)
    fit = function.fit(table, Level(), resume=is_resumed, **options)
    assert fit.parameters["se"].item() == pytest.approx(0.1 / np.sqrt(4), rel=0.01)
