"""The judge of causes that was learned from people."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

from induce.causal import PeopleSupport, predict, recover, simulate

MODEL = PeopleSupport()
RESPONSE = MODEL.learned_response()
COUNTS = [6, 2, 3, 5]


def link(a, b, c, d, prior):
    """The Bayes factor of a generative link, and its strength times the room that it has.

    `prior` has the two parameters of a beta distribution over the background's strength.
    """
    hits, misses = prior

    def density(w1, w0):
        failure = (1 - w0) * (1 - w1)
        return (1 - failure) ** a * failure**b * w0 ** (c + hits - 1) * (1 - w0) ** (d + misses - 1)

    evidence = integrate.dblquad(density, 0, 1, 0, 1)[0]
    strength = integrate.dblquad(lambda w1, w0: w1 * density(w1, w0), 0, 1, 0, 1)[0] / evidence
    room = 1 - stats.beta(c + hits, d + misses).mean()
    factor = evidence / special.beta(a + c + hits, b + d + misses)
    return factor, strength * room**MODEL.base_rate_weight


def test_each_question_matches_brute_force():
    a, b, c, d = np.array(COUNTS) / (1 + 16 / MODEL.sample_limit)
    weak = 1, 1 + MODEL.imagined_trials
    (causing, raises), (preventing, lowers) = link(a, b, c, d, weak), link(b, a, d, c, weak)
    # Asked either way, the learner expects the effect to be rare under both links.
    against, falls = link(b, a, d, c, weak[::-1])
    odds, two_way = (p / (1 - p) for p in (MODEL.link_probability, MODEL.either_probability))
    doubted = MODEL.prior_doubt + (1 - 2 * MODEL.prior_doubt) * 0.8
    stated = (doubted / (1 - doubted)) ** MODEL.prior_weight
    expected = [
        raises / (1 + 1 / (odds * causing)),
        lowers / (1 + 1 / (odds * preventing)),
        (causing * raises - against * falls) / (causing + against + 2 / two_way),
        raises / (1 + 1 / (stated * causing)),
    ]
    table = pd.DataFrame([COUNTS] * 4, columns=[*"abcd"]).assign(
        direction=["generative", "preventive", "either", "generative"], prior=[None] * 3 + [0.8]
    )
    found = predict(table, "support_people")
    assert set(found["status"]) == {"ok"}
    np.testing.assert_allclose(found["mean"], expected, atol=1e-6)

    ratings = [
        stats.norm(RESPONSE.intercept + RESPONSE.slope * v, RESPONSE.response_sd) for v in expected
    ]
    means = [each.expect(lambda r: np.clip(r, -1, 1)) for each in ratings]
    np.testing.assert_allclose(found["fitted"], [100, -100, 100, 100] * np.array(means), atol=1e-3)


def test_fitted_is_the_mean_of_simulated_people_on_any_scale():
    table, scale = pd.DataFrame([COUNTS], columns=[*"abcd"]), {"rating_range": (1, 7)}
    fitted = predict(table, "support_people", **scale)["fitted"].item()
    ratings = simulate(table, "support_people", participants=4000, **scale)["rating"]
    assert ratings.between(1, 7).all() and fitted == pytest.approx(ratings.mean(), abs=0.08)
    # The map to the scale stays under another response model.
    exact = {"response": "least_squares", "settings": {"response_sd": 0.001}}
    assert simulate(table, "support_people", **exact, **scale)["rating"].item() == pytest.approx(
        fitted, abs=0.1
    )


def test_naming_its_own_response_model_changes_nothing(caplog):
    table = pd.DataFrame([COUNTS], columns=[*"abcd"])
    named = simulate(table, "support_people", response="censored", participants=5)
    pd.testing.assert_frame_equal(named, simulate(table, "support_people", participants=5))
    assert "no effect" not in caplog.text


def test_a_prior_under_another_name_and_an_undeclared_scale_get_notes(caplog):
    predict(pd.DataFrame([COUNTS], columns=[*"abcd"]).assign(prior_rating=80), "support_people")
    assert "--column prior=prior_rating" in caplog.text and "--rating-range" in caplog.text


def test_someone_who_is_sure_of_no_link_rates_near_zero_on_a_two_way_scale():
    table = pd.DataFrame([[4, 4, 4, 4]], columns=[*"abcd"]).assign(direction="either", prior=0.0)
    assert abs(predict(table, "support_people")["fitted"].item()) < 2


def test_more_control_trials_never_make_a_sure_cause_like_a_useless_one():
    controls = [50, 1000, 10**5]
    table = pd.DataFrame([[a, 10 - a, 0, d] for a in (10, 0) for d in controls], columns=[*"abcd"])
    found = predict(table, "support_people", direction="generative")["fitted"].to_numpy()
    assert np.all(np.diff(found[:3]) > 0) and found[:3].min() > found[3:].max() + 30


def test_two_way_questions_on_a_scale_with_no_middle_get_a_note(caplog):
    table = pd.DataFrame([COUNTS], columns=[*"abcd"])
    predict(table, "support_people", direction="generative", rating_range=(1, 7))
    assert "no room for prevention" not in caplog.text
    for verb in (predict, simulate):
        caplog.clear()
        verb(table, "support_people", direction="either", rating_range=(1, 7))
        assert "use a range of -3 to 3" in caplog.text


@pytest.mark.slow
def test_recovery_draws_around_the_learned_slope_and_gives_rivals_the_same_noise():
    models = ["support_people:none", "delta_p"]
    found = recover("buehner2003", models, participants=2, repeats=8, starts=2)
    true = found.estimates.groupby(["parameter", "model"])["true"].agg(list)
    assert np.abs(np.log2(true["slope", models[0]] / np.float64(RESPONSE.slope))).max() <= 1
    assert max(true["slope", "delta_p"]) <= 1
    assert np.abs(np.log2(np.hstack(true["response_sd"]) / RESPONSE.response_sd)).max() <= 1
