"""Sliders that clip, cues in different units, and training trials that have no feedback."""

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from induce import Prediction, function
from induce.function.responses import Censored

DISPLAY = {"x_range": (0, 100), "y_range": (0, 100)}
STEEP = pd.DataFrame(
    {"x": [40, 50, 60, *range(0, 101, 10)], "y": [30, 50, 70, *[np.nan] * 11]},
)
TRUE = {"response_sd": 0.06, "lapse": 0.1}


@pytest.fixture(scope="module")
def on_slider():
    return function.simulate(
        STEEP, "line", response="censored", settings=TRUE, participants=150, **DISPLAY
    )


def test_censored_responses_are_drawn_as_they_are_scored():
    response, mean = Censored(response_sd=0.2, lapse=0.3), Prediction(np.array([0.9]))
    drawn = response.sample(Prediction(np.full(200_000, 0.9)), jax.random.key(0))

    def chance(value):
        return np.exp(response.log_prob(mean, np.array([value]), np.array([True])))

    assert chance(1.0) == pytest.approx(0.7 * stats.norm.sf(0.5) + 0.3 * 0.05 / 1.1)
    assert chance(0.5) == pytest.approx(0.7 * stats.norm.pdf(0.5, 0.9, 0.2) + 0.3 / 1.1)
    found = np.mean(drawn == 0), np.mean(drawn == 1), np.mean(abs(drawn - 0.5) < 0.01), drawn.mean()
    expected = chance(0.0), chance(1.0), 0.02 * chance(0.5), response.expected(mean).item()
    np.testing.assert_allclose(found, expected, atol=0.003)


def test_a_slider_that_clips_is_noted_and_a_censored_fit_allows_for_it(on_slider, caplog):
    fit = function.fit(on_slider, "line", response="censored", starts=2)
    assert fit.estimates == pytest.approx(TRUE, rel=0.15)
    assert "on an end of the display" not in caplog.text
    assert function.fit(on_slider, "line", starts=2).estimates["lapse"] > 3 * TRUE["lapse"]
    assert "on an end of the display" in caplog.text


@pytest.mark.parametrize("response", ["independent", "censored"])
def test_a_design_says_if_its_tests_lie_beyond_the_display(caplog, response):
    pool = STEEP.assign(phase=np.where(STEEP["y"].isna(), "test", "train"))
    models = ["line", "damped_trend:persistence=1"]
    size = {"trials": 5, "tests": 2, "stimuli": 3, "draws": 16, "starts": 2, "participants": 1}
    function.design(pool, models, response=response, **size, **DISPLAY)
    assert ("beyond the same end" in caplog.text) == (response == "independent")


def test_each_cue_may_have_a_range_of_its_own(caplog):
    unit = pd.DataFrame(np.random.default_rng(0).uniform(0.2, 0.8, (9, 2)), columns=["x1", "x2"])
    unit["y"] = (unit["x1"] * unit["x2"])[:6]
    cues = unit.assign(x1=5 + 10 * unit["x1"], x2=100 * unit["x2"])
    model = {"model": "gp:noise=0.05,mixture=R", "y_range": (0, 1)}
    expected = function.predict(unit, x_range=(0, 1), **model)["mean"]

    declared = cues.assign(x1_min=5, x1_max=15)
    assert function.predict(declared, x_range=(0, 100), **model)["mean"].tolist() == pytest.approx(
        expected.tolist()
    )
    people = function.simulate(declared, x_range=(0, 100), order="given", **model)
    assert function.predict(people, **model)["mean"].tolist() == pytest.approx(expected.tolist())
    assert not caplog.text
    function.predict(cues, x_range=(0, 100), **model)
    assert "'x1' runs from" in caplog.text and "x1_min" in caplog.text


def test_a_block_that_trials_without_feedback_divide_is_noted(caplog):
    x = np.tile(np.arange(10, 70, 10), 3)
    design = pd.DataFrame({"block": np.arange(1, 4).repeat(6), "x": x, "y": x})
    function.simulate(design, "line", rows="all", **DISPLAY)
    assert not caplog.text
    design["y"] *= np.resize([1, np.nan], len(x))
    people = function.simulate(design, "line", rows="all", **DISPLAY)
    assert "divide a block into up to 3 parts" in caplog.text
    assert people["block_input"].tolist() == design["block"].tolist()


def test_responses_that_a_fit_or_its_simulation_leaves_out_are_noted(caplog):
    pilot = function.simulate(STEEP, "last_y", rows="all", participants=4, **DISPLAY)
    function.fit(pilot, "last_y", starts=1)
    assert "not the 12 responses on training trials" in caplog.text
    caplog.clear()
    fit = function.fit(pilot, "last_y", rows="all", starts=1)
    function.simulate(STEEP, fit=fit, rows="all")
    assert "--rows" not in caplog.text
    function.simulate(STEEP, fit=fit)
    assert "The fit was made with --rows all" in caplog.text


@pytest.mark.parametrize("blocks", [2, 4])
def test_noise_in_the_feedback_is_not_taken_for_separate_conditions(caplog, blocks):
    rng, x = np.random.default_rng(0), np.tile(np.linspace(10, 90, 8), blocks)
    table = pd.DataFrame({"block": np.arange(blocks).repeat(8), "x": x})
    for _ in range(5):
        function.predict(table.assign(y=rng.normal(x, 3)), "last_y")
    assert "conflicting feedback" not in caplog.text
    reversing = np.where(table["block"] % 2, 100 - x, x)
    function.predict(table.assign(y=rng.normal(reversing, 3)), "last_y")
    assert "conflicting feedback" in caplog.text


@pytest.mark.slow
def test_power_says_that_it_fits_one_value_to_people_who_differ(on_slider, caplog):
    pilot = on_slider.query("participant <= 6")
    fit = function.fit(pilot, "line", response="censored", individual="lapse", starts=1)
    study = {"formulas": "response_sd ~ group", "groups": {"group": "a,b"}, "participants": 6}
    function.power(STEEP, fit=fit, effects={"group[b]": 0.5}, repeats=10, **study)
    assert "The fit's people differ in lapse" in caplog.text


def test_a_table_that_lacks_the_fitted_ones_own_ranges_is_noted(caplog):
    cues = pd.DataFrame({"x1": [10, 50, 90], "x2": [1, 3, 2], "y": [20, None, None]})
    cues["response"] = [None, 25, 40]
    fit = function.fit(cues.assign(x2_min=0, x2_max=4), "last_y", starts=1, **DISPLAY)
    function.predict(cues, fit=fit)
    assert "The fitted table had x2_min, x2_max" in caplog.text
