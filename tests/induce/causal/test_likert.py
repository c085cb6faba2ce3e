"""Ratings on a scale of few points."""

import jax
import numpy as np
import pytest
from scipy import stats

from induce import InputError, Prediction, causal
from induce.causal.reading.ratings import RatingScale
from induce.causal.responses import Likert

TRUE = {"intercept": 0.1, "slope": 0.7, "response_sd": 0.2}


@pytest.mark.parametrize(("low", "high"), [(1, 5), (-3, 3), (-10, 10)])
@pytest.mark.parametrize("judgement", [0.4, 1.1, -3.0])
def test_each_point_has_the_probability_of_its_step(low, high, judgement):
    scale, response = RatingScale(low, high, True), Likert(response_sd=0.3)

    def told(count):
        return Prediction(np.full(count, judgement), columns=scale.columns(np.zeros(count, int)))

    points = scale.to_unit(np.arange(low, high + 1.0), np.zeros(1, int))
    edges = [-np.inf, *(points[1:] + points[:-1]) / 2, np.inf]
    error = stats.norm(judgement, 0.3)
    expected = np.where(points < judgement, np.diff(error.cdf(edges)), -np.diff(error.sf(edges)))
    found = [np.exp(response.log_prob(told(1), np.array([it]), np.array([True]))) for it in points]
    np.testing.assert_allclose(found, expected, rtol=1e-7)
    assert response.expected(told(1)).item() == pytest.approx(expected @ points)
    drawn = np.asarray(response.sample(told(50_000), jax.random.key(0)))
    np.testing.assert_allclose(np.isclose(drawn, points[:, None]).mean(axis=1), expected, atol=0.01)


def test_a_likert_fit_finds_what_a_censored_one_overstates(tables, caplog):
    settings = TRUE | {"gamma": 1}
    people = causal.simulate(
        tables,
        "delta_p",
        response="likert",
        settings=settings,
        rating_range=(1, 5),
        participants=200,
    )
    assert set(people["rating"]) == {1, 2, 3, 4, 5}
    options = {"settings": {"gamma": 1}, "starts": 2}
    fit = causal.fit(people, "delta_p", response="likert", **options)
    assert fit.estimates == pytest.approx(TRUE, abs=0.02)
    assert "--response likert" not in caplog.text
    assert causal.fit(people, "delta_p", **options).estimates["slope"] > TRUE["slope"] + 0.08
    assert "only 5 points" in caplog.text

    with pytest.raises(InputError, match="is no point of a Likert scale"):
        causal.fit(people.assign(rating=2.5), "delta_p", response="likert")
    with pytest.raises(InputError, match="a scale of up to 21 whole numbers"):
        causal.simulate(tables, "delta_p", response="likert")
