"""Errors can be put down to a wide sd, or to a narrow one with many lapses."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from induce import function

DISPLAY = {"x_range": (0, 1), "y_range": (0, 1)}


@pytest.fixture(scope="module")
def repeaters():
    """A third of the responses repeat the feedback closely, and the rest scatter around it."""
    rng = np.random.default_rng(0)
    responses = 0.5 + np.where(np.arange(60) % 3 == 0, 0.003, 0.2) * rng.normal(size=60)
    tests = pd.DataFrame({"x": np.linspace(0, 1, 60), "response": responses.clip(0.01, 0.99)})
    return pd.concat([pd.DataFrame({"x": [0.5], "y": [0.5]}), tests], ignore_index=True)


def test_fit_and_compare_find_the_better_of_the_two(repeaters, caplog):
    sd, lapse = np.geomspace(0.001, 1, 200)[:, None, None], np.linspace(0, 0.99, 100)[:, None]
    meant = stats.norm.pdf(repeaters["response"].dropna().to_numpy(), 0.5, sd)
    by_sd = np.log((1 - lapse) * meant + lapse + 1e-300).sum(axis=2).max(axis=1)
    assert np.sum((by_sd[1:-1] > by_sd[:-2]) & (by_sd[1:-1] > by_sd[2:])) >= 2
    fit = function.fit(repeaters, "last_y", **DISPLAY)
    assert fit.statistics["log_likelihood"] == pytest.approx(by_sd.max(), abs=0.05)
    assert "Most responses are put down to lapses under last_y" in caplog.text
    # It seeks no intervals, and so has no second chance.
    scores = function.compare(repeaters, "last_y", **DISPLAY).table.set_index("model")
    assert 60 * scores.loc["last_y", "log_likelihood"] == pytest.approx(by_sd.max(), abs=0.05)


def test_compare_names_the_models_that_mostly_lapse(repeaters, caplog):
    function.compare(repeaters, "last_y", response="least_squares", starts=2, **DISPLAY)
    assert "lapses" not in caplog.text
    function.compare(repeaters, "last_y", starts=2, **DISPLAY)
    assert "lapses under last_y" in caplog.text


def test_a_wide_sd_is_found_where_lapses_come_first():
    """Most responses are far from the learner, and a few are off the display."""
    responses = np.append(np.random.default_rng(0).uniform(0.6, 1, 34), [-0.3, 1.4] * 3)
    tests = pd.DataFrame({"x": np.linspace(0, 1, 40), "response": responses})
    table = pd.concat([pd.DataFrame({"x": [0.5], "y": [-0.4]}), tests], ignore_index=True)
    scores = function.compare(table, "last_y", **DISPLAY).table.set_index("model")
    without_lapses = stats.norm.logpdf(responses, -0.4, np.sqrt(np.mean((responses + 0.4) ** 2)))
    assert scores.loc["last_y", "log_likelihood"] >= without_lapses.mean() - 1e-6


def test_a_wider_sd_is_found_beside_an_optimum_with_a_middling_one():
    """Most responses are near the learner, and the others lie at the display's ends or beyond."""
    near = stats.norm.ppf(np.linspace(0.05, 0.95, 60), 0.2, 0.12)
    responses = np.append(near, [0, 1] * 5 + [-0.2, 1.1] * 6)
    tests = pd.DataFrame({"x": np.linspace(0, 1, len(responses)), "response": responses})
    table = pd.concat([pd.DataFrame({"x": [0.5], "y": [0.2]}), tests], ignore_index=True)

    beyond = np.maximum(-responses, responses - 1)
    of_lapse = np.where(beyond > 0, 0.005 / (1 + beyond) ** 2, 1)
    sd, lapse = np.geomspace(0.05, 1, 200)[:, None, None], np.linspace(0, 0.99, 100)[:, None]
    density = (1 - lapse) * stats.norm.pdf(responses, 0.2, sd) + lapse * of_lapse
    best = np.log(density).sum(axis=2).max()
    fit = function.fit(table, "last_y", **DISPLAY)
    assert fit.statistics["log_likelihood"] == pytest.approx(best, abs=0.05)
