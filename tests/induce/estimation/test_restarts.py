"""A fit goes on from any better point that the search for its intervals comes upon."""

from types import SimpleNamespace

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

from induce import Capability, Prediction, function, parameter
from induce.estimation import intervals
from induce.estimation.search import race
from induce.verbs.methods import held_out

X = np.linspace(0.1, 0.9, 40)
SD = 0.05
STANDARD_ERROR = SD / np.linalg.norm(X)
OPTIONS = {"x_range": (0, 1), "y_range": (0, 1), "starts": 2}
OPTIONS |= {"response": "least_squares", "settings": {"response_sd": SD}}


class TwoOptima(function.Model):
    """Its slope is one standard error above 0.5 at a local optimum of 0.2, and exact at 0.6."""

    capabilities = Capability.GRADIENT
    knob: float = parameter(0.15, 0, 1, "What sets the slope", typical=(0, 0.25))

    def predict(self, cache, episode, key):
        distance = self.knob - 0.2
        excess = 1 + 10 * distance**2 - 40.625 * distance**3
        return Prediction((0.5 + STANDARD_ERROR * excess) * episode.queries[:, 0])


def person(name, slope):
    rows = {"x": [0, *X], "y": [0, *np.full(len(X), np.nan)], "response": [np.nan, *(slope * X)]}
    return pd.DataFrame(rows).assign(participant=name)


def test_a_shared_parameter_ends_at_the_better_optimum(monkeypatch):
    fit = function.fit(person("a", 0.5), TwoOptima(), **OPTIONS)
    assert fit.estimates["knob"] == pytest.approx(0.6, abs=1e-3)
    with_no_error = -len(X) * np.log(SD * np.sqrt(2 * np.pi))
    assert fit.statistics["log_likelihood"] == pytest.approx(with_no_error, abs=1e-4)
    assert fit.statistics["rmse"] < 1e-4 and fit.statistics["starts_at_best"] == 1

    monkeypatch.setattr(intervals, "MOST_RESTARTS", 0)
    stranded = function.fit(person("a", 0.5), TwoOptima(), **OPTIONS)
    assert stranded.statistics["log_likelihood"] == pytest.approx(with_no_error - 0.5, abs=1e-4)


def test_a_fit_with_a_formula_ends_at_the_better_optimum():
    options = OPTIONS | {"settings": {}, "formulas": "response_sd ~ 1"}
    table = person("a", 0.5)
    errors = np.resize([SD, -SD], len(X))
    table.loc[1:, "response"] += errors - X * (errors @ X) / (X @ X)
    assert function.fit(table, TwoOptima(), **options).estimates["knob"] == pytest.approx(0.6, 0.01)


def test_only_the_person_who_gains_is_moved(monkeypatch):
    monkeypatch.setattr(race, "_after_probing", lambda _, found, *__: (found, False))
    content = 0.5 + STANDARD_ERROR
    table = pd.concat([person("a", content), person("b", 0.5), person("c", content)])
    after = function.fit(table, TwoOptima(), individual="all", **OPTIONS).parameters
    monkeypatch.setattr(intervals, "MOST_RESTARTS", 0)
    before = function.fit(table, TwoOptima(), individual="all", **OPTIONS).parameters
    assert (before["estimate"][1], after["estimate"][1]) == pytest.approx((0.2, 0.6), abs=0.01)
    pd.testing.assert_frame_equal(after.drop(1), before.drop(1))


def test_a_return_to_the_same_optimum_is_no_gain(monkeypatch):
    described = intervals._described

    def with_a_false_lead(found, wanted):
        return described(found, wanted)[0], found.points[0] + 0.01

    monkeypatch.setattr(intervals, "_described", with_a_false_lead)
    fit = function.fit(person("a", 0.5), TwoOptima(), **OPTIONS)
    assert fit.statistics["starts_at_best"] == 2


class Slope(function.Model):
    capabilities = Capability.GRADIENT
    slope: float = parameter(0.5, 0, 1, "The slope of a line through the origin")

    def predict(self, cache, episode, key):
        return Prediction(self.slope * episode.queries[:, 0])


class Waves(function.Model):
    capabilities = Capability.GRADIENT
    frequency: float = parameter(10, 1, 200, "It has many local optima")

    def predict(self, cache, episode, key):
        return Prediction(0.5 + 0.3 * jnp.sin(self.frequency * episode.queries[:, 0]))


@pytest.mark.parametrize("seed", [0, 1])
def test_a_formula_counts_the_same_starts_at_the_best_as_a_plain_fit(seed):
    table = person("a", 0)
    table.loc[1:, "response"] = 0.5 + 0.3 * np.sin(50 * X) + np.resize([SD, -SD, 0], len(X))
    options = OPTIONS | {"settings": {}, "starts": 12, "seed": seed}
    plain = function.fit(table, Waves(), **options).statistics
    found = function.fit(table, Waves(), formulas="response_sd ~ 1", **options).statistics
    assert found["starts_at_best"] == plain["starts_at_best"] < 6


def test_a_fold_that_another_folds_values_fit_better_gets_a_note(monkeypatch, caplog):
    table, estimate = pd.concat([person(1, 0.5), person(2, 0.55)]), held_out.estimate
    function.compare(table, [Slope()], **OPTIONS)
    assert "missed its optimum" not in caplog.text

    def with_folds_swapped(likelihood, counted, starts):
        return estimate(likelihood, counted[[0, 2, 1]], starts)

    monkeypatch.setattr(held_out, "estimate", with_folds_swapped)
    function.compare(table, [Slope()], **OPTIONS)
    assert f"Slope missed its optimum by {(0.05 / STANDARD_ERROR) ** 2 / 2:.1f} nats" in caplog.text


def test_a_lower_hilltop_is_searched_before_the_slopes_of_the_highest(monkeypatch):
    points = np.linspace(0, 1, 7)[:, None]
    monkeypatch.setattr(race, "starting_points", lambda likelihood, starts: points)
    losses = np.array([[2, 0, 1, 30, 15, 40, 35], [4, 0, 6, 7, 8, 9, 10]], float)
    order, is_wanted = race._hilltops_first(SimpleNamespace(likelihood=None), losses, True, 2)
    assert order.tolist() == [[1, 4], [1, 0]]
    assert is_wanted.all()
