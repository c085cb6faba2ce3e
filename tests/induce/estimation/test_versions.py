"""A fit that searches on a coarse version of its model: its optimum, and its intervals."""

import dataclasses

import equinox as eqx
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from induce import Capability, Prediction, function, parameter
from induce.estimation import intervals, learning

X = np.linspace(0.1, 0.9, 40)
RESPONSES = 0.5 * X + np.random.default_rng(0).normal(0, 0.05, len(X))
SLOPE = X @ RESPONSES / (X @ X)


class Slope(function.Model):
    """A line through the origin, whose version n reacts `gains[n]` times too much to its slope."""

    capabilities = Capability.GRADIENT
    slope: float = parameter(0.4, 0, 1, "The line's slope", typical=(0, 1))
    gains: tuple[float, ...] = eqx.field(default=(), static=True)
    version: int = eqx.field(default=2, static=True)

    def predict(self, cache, episode, key):
        slope = SLOPE + self.gains[self.version] * (self.slope - SLOPE)
        return Prediction(slope * episode.queries[:, 0])

    def coarsened(self):
        return dataclasses.replace(self, version=0)

    def refined(self):
        return dataclasses.replace(self, version=1) if self.version == 0 else None

    def footprint(self, trials, stimuli, queries):
        return queries * 4**self.version


@pytest.mark.parametrize(
    ("gains", "is_long", "gain_used"),
    [
        ((1.02, 1.04, 1), True, 1.02),
        ((2, 1.04, 1), True, 1.04),
        ((2, 1.5, 1), True, 1),
        ((2, 1.04, 1), False, 1),
    ],
)
def test_the_cheapest_version_within_a_fifth_gives_the_curvature(
    monkeypatch, gains, is_long, gain_used
):
    monkeypatch.setattr(learning, "_WORTH_COARSENING", 0)
    monkeypatch.setattr(learning, "_WORTH_ANNOUNCING", 0 if is_long else np.inf)
    table = pd.DataFrame(
        {"x": [0, *X], "y": [0, *np.full(len(X), np.nan)], "response": [np.nan, *RESPONSES]}
    )
    fit = function.fit(
        table,
        Slope(gains=gains),
        response="least_squares",
        settings={"response_sd": 0.05},
        x_range=(0, 1),
        y_range=(0, 1),
        starts=2,
    )
    standard_error = 0.05 / np.linalg.norm(X)
    assert fit.estimates["slope"] == pytest.approx(SLOPE, abs=0.1 * standard_error)
    assert fit.parameters["se"].item() == pytest.approx(standard_error / gain_used, rel=0.005)


class Ridge(function.Model):
    """Its slope is right all along a winding ridge, and its height only at the ridge's far end."""

    capabilities = Capability.GRADIENT
    along: float = parameter(0.1, 0, 1, "The place on the ridge", typical=(0, 0.2))
    across: float = parameter(0.5, 0, 1, "What makes up for that", typical=(0, 1))

    def predict(self, cache, episode, key):
        slope = 0.5 + 3 * (self.across - 0.5 - 0.3 * jnp.sin(6 * self.along))
        return Prediction(slope * (episode.queries[:, 0] - 0.5) + 0.5 + 0.01 * (0.9 - self.along))

    def coarsened(self):
        return self


@pytest.mark.parametrize("individual", [None, "all"])
def test_a_flat_ridge_is_followed_to_its_end(monkeypatch, individual):
    monkeypatch.setattr(learning, "_WORTH_COARSENING", 0)
    monkeypatch.setattr(intervals, "MOST_RESTARTS", 0)
    errors = RESPONSES - np.polyval(np.polyfit(X, RESPONSES, 1), X)
    responses = [np.nan, *(0.25 + 0.5 * X + errors)]
    table = pd.DataFrame({"x": [0, *X], "y": [0, *np.full(len(X), np.nan)], "response": responses})
    options = {"response": "least_squares", "settings": {"response_sd": 0.05}, "starts": 2}
    options |= {"individual": individual, "x_range": (0, 1), "y_range": (0, 1)}
    fit = function.fit(table.assign(participant="a"), Ridge(), **options)
    best = norm.logpdf(errors, scale=0.05).sum()
    assert fit.statistics["log_likelihood"] == pytest.approx(best, abs=0.01)
