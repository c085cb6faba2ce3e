"""The search for the ends of an interval, on losses whose profiles are known."""

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from induce import Capability, Prediction, causal, function, parameter
from induce.estimation.profile import interval_ends
from induce.estimation.search.optimiser import Evaluation

DROP = 2.0


def ends_with_a_cliff_at(cliff):
    """The first parameter is flat down to the cliff. The second is well determined."""
    visited = []

    def objective(points, problem):
        visited.append(points[:, 0].min())
        gradient = np.column_stack([0 * points[:, 0], 1e4 * (points[:, 1] - 0.5)])
        loss = 100.0 * (points[:, 0] < cliff) + 5e3 * (points[:, 1] - 0.5) ** 2
        return Evaluation(loss, gradient, np.tile(np.diag([1.0, 1e4]), (len(points), 1, 1)))

    covariance, is_true = np.diag([1e-2, 1e-4])[None], np.array([True])
    arrays = np.full((1, 2), 0.5), covariance, np.array([[0.2, 0.02]]), np.full((1, 2), DROP)
    found = interval_ends(
        objective, objective, *arrays, is_true, np.zeros(2, bool), np.ones((1, 4), bool)
    )
    return found, visited


@pytest.mark.parametrize("cliff", [1e-8, 0.1])
def test_an_end_at_a_cliff_lies_just_beyond_it_and_is_soon_found(cliff):
    found, visited = ends_with_a_cliff_at(cliff)
    assert cliff - 0.02 <= found.low[0, 0] <= cliff
    assert found.high[0, 0] == 1
    assert not found.is_short.any()
    assert len(visited) <= 20


def test_an_interval_that_reaches_a_bound_gives_that_bound_exactly(tables):
    ratings = tables.assign(rating=np.random.default_rng(0).uniform(45, 55, len(tables)))
    fit = causal.fit(ratings, "rescorla_wagner", rating_range=(0, 100), settings={"gamma": 1})
    row = fit.parameters.set_index("parameter").loc["rate_ratio"]
    assert (row["lower"], row["upper"]) == (0.02, 50)


class Floored(function.Model):
    """Its `floor` can make up for its `level`, but for a slight bend."""

    capabilities = Capability.GRADIENT
    floor: float = parameter(0, -2, 1)
    level: float = parameter(0.1, 1e-4, 10, typical=(0.03, 1))

    def predict(self, cache, episode, key):
        x = episode.queries[:, 0]
        return Prediction((self.floor + self.level) * x + 0.5 * self.floor * x**2)


@pytest.mark.parametrize("order", ["ab", "abc", "acb"])
def test_a_term_on_a_curved_ridge_has_the_interval_of_its_profile(order):
    x, sd = np.linspace(0, 1, 41), 0.04
    levels = dict(zip(order, (0.25, 0.5, 0.4), strict=False))
    people = [
        pd.DataFrame({"participant": group, "group": group, "x": x, "response": level * x})
        for group, level in levels.items()
    ]
    table = pd.concat(people).assign(y=lambda it: np.where(it["x"] == 0, 0, np.nan))
    options = {"x_range": (0, 1), "y_range": (0, 1), "settings": {"response_sd": sd}}
    fit = function.fit(
        table, Floored(), formulas="level ~ group", response="least_squares", **options
    )
    term = fit.parameters.set_index("term").loc[f"group[{order[1]}]"]

    def rise(contrast):
        def errors(point):
            floor, first, third = point
            fitted = floor + np.array([first, first * np.exp(contrast), third])[: len(order)]
            return np.outer(fitted - [*levels.values()], x) + 0.5 * floor * x**2

        found = optimize.least_squares(lambda it: errors(it).ravel() / sd, [0, 0.25, 0.4])
        return found.cost / (stats.chi2.ppf(0.95, 1) / 2)

    assert rise(term["estimate"] + 1.96 * term["se"]) < 0.5
    assert 0.85 < rise(term["upper"]) < 1.1
    contrast = fit.contrasts.set_index(["condition", "against"]).loc[f"group={order[1]}", "group=a"]
    assert contrast["upper"] == pytest.approx(term["upper"])


def test_a_condition_whose_value_is_near_zero_differs_from_one_whose_value_is_not():
    x, sd = np.linspace(0, 1, 41), 0.05
    people = [
        pd.DataFrame({"participant": group, "group": group, "x": x, "response": level * x})
        for group, level in {"a": 0.003, "b": 0.5}.items()
    ]
    table = pd.concat(people).assign(y=lambda it: np.where(it["x"] == 0, 0, np.nan))
    options = {"x_range": (0, 1), "y_range": (0, 1), "settings": {"response_sd": sd, "floor": 0}}
    fit = function.fit(
        table, Floored(), formulas="level ~ group", response="least_squares", **options
    )
    # Each level has a normal likelihood, so their ratio has Fieller's interval.
    reach = 1.96 * sd / np.linalg.norm(x[1:])
    ratio = optimize.brentq(lambda it: 0.5 - 0.003 * it - reach * np.hypot(1, it), 1, 100)
    contrast = fit.contrasts.iloc[0]
    assert contrast["estimate"] < 1.96 * contrast["se"] and contrast["p_value"] < 1e-3
    assert contrast["lower"] == pytest.approx(np.log(ratio), abs=0.1)
    assert fit.conditions["upper"][0] == pytest.approx(0.003 + reach, rel=0.1)


def test_a_profile_that_levels_off_gives_the_p_value_of_its_likelihood_ratio():
    class Saturating(function.Model):
        capabilities = Capability.GRADIENT
        level: float = parameter(0, -10, 10)

        def predict(self, cache, episode, key):
            return Prediction(jnp.exp(self.level - 5) + 0 * episode.queries[:, 0])

    table = pd.DataFrame({"x": range(101), "y": [0, *[None] * 100], "response": 1.0})
    options = {"y_range": (0, 1), "settings": {"response_sd": 4}, "formulas": "level ~ 1"}
    fit = function.fit(table, Saturating(), response="least_squares", **options)
    z = (1 - np.exp(-5)) / (4 / 100**0.5)
    assert fit.parameters["p_value"].item() == pytest.approx(2 * stats.norm.sf(z), rel=0.01)
