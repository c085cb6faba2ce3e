import itertools
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import induce
from induce import causal


class RunningMean(induce.function.Model):
    """A user's own model, which shows what it was given and is quick to compile."""

    capabilities: ClassVar = induce.Capability.SEVERAL_DIMENSIONS
    shift: float = induce.parameter(0, -1, 1)

    def prepare(self, design):
        return jnp.sum(design.repeats)

    def predict(self, cache, episode, key):
        mean = jnp.sum(episode.y * episode.mask) / jnp.maximum(cache, 1) + self.shift
        columns = {"unit_x": episode.queries[:, -1], "luck": jax.random.uniform(key)}
        return induce.Prediction(mean, columns=columns)


@pytest.fixture
def running_mean():
    return RunningMean()


@pytest.fixture
def write(tmp_path):
    def write(text, name="trials.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


@pytest.fixture(scope="session")
def tables():
    """Fifteen generative conditions with eight trials in each group."""
    pairs = itertools.combinations_with_replacement(range(0, 9, 2), 2)
    return pd.DataFrame([{"a": a, "b": 8 - a, "c": c, "d": 8 - c} for c, a in pairs])


@pytest.fixture(scope="session")
def ratings(tables):
    """25 synthetic people, linear in ΔP and far from the ends, so that a fit is a regression."""
    rng, people = np.random.default_rng(0), pd.DataFrame({"participant": range(1, 26)})
    table = people.assign(bias=rng.normal(0, 3, 25)).merge(tables, how="cross")
    delta = (table["a"] - table["c"]) / 8
    rating = 30 + 35 * delta + table.pop("bias") + rng.normal(0, 4, len(table))
    return table.assign(delta=delta, rating=rating)


@pytest.fixture(scope="session")
def bend():
    """A short design: six stimuli of a bent function, twice each, and eight test trials."""
    x = np.concatenate([np.tile(np.linspace(25, 75, 6), 2), np.linspace(2, 98, 8)])
    phase, block = np.repeat(["train", "test"], [12, 8]), np.repeat([1, 2], [6, 14])
    table = pd.DataFrame({"block": block, "phase": phase, "x": x, "y": 50 + 25 * np.sin(x / 14)})
    return table.assign(x_min=0, x_max=100, y_min=0, y_max=100)


@pytest.fixture(scope="session")
def interleaved():
    """Six simulated people, with their rows interleaved."""
    vary = {"slope": "uniform:0.3,0.7"}
    table = causal.simulate("buehner2003", "delta_p", participants=6, vary=vary)
    return table.sample(frac=1, random_state=0, ignore_index=True)


@pytest.fixture(scope="session")
def design():
    x = np.concatenate([np.linspace(0.2, 0.8, 6), [0.1, 0.5, 0.9]])
    phase = np.repeat(["train", "test"], [6, 3])
    table = pd.DataFrame({"task": "007", "phase": phase, "x": x, "y": 0.5 + np.sin(5 * x) / 4})
    return table.assign(x_min=0, x_max=1, y_min=0, y_max=1)


@pytest.fixture
def without_rehearsal(monkeypatch):
    """For counting a model's calls in the run itself, without its trial on one episode."""
    monkeypatch.setattr("induce.execution.runner.rehearse", lambda *_: None)


@pytest.fixture
def figures(monkeypatch):
    drawn = []
    monkeypatch.setattr(Figure, "savefig", lambda it, path: drawn.append(it) or path.touch())
    return drawn
