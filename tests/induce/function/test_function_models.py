"""The catalogue's models give what their libraries give."""

import re

import jax
import numpy as np
import pandas as pd
import pytest
from numpyro.distributions import Distribution, Gamma, constraints
from scipy.stats import gamma, multivariate_normal

import induce
import jaxgp
from induce.function import GP, Design, Episode, predict

X, Y = np.array([10.0, 50, 90, 50, 30]), np.array([120.0, 160, 190, 150, 135])
TABLE = pd.DataFrame({"x": X, "y": Y})
SCALE = {"x_range": (0, 100), "y_range": (100, 200)}
UNIT_X, UNIT_Y = X / 100, Y / 100 - 1


def test_alm_learning_curve():
    result = predict(TABLE, "alm", settings={"learning_rate": 0.9}, given="earlier", **SCALE)
    expected = jaxgp.ALM(learning_rate=0.9).predict(UNIT_X, UNIT_Y, UNIT_X, seen=np.arange(5))
    assert list(result.columns) == ["x", "y", "mean", "n_seen", "status"]
    np.testing.assert_allclose(result["mean"], 100 + 100 * expected)


@pytest.mark.parametrize("engine", ["quadrature", "map"])
def test_gp_settings_reach_a_closed_form(engine):
    settings = {"mixture": "Q", "noise": 0.1}
    result = predict(TABLE, settings=settings, engine=engine, **SCALE)
    probabilities = ["p_positive_linear", "p_negative_linear", "p_quadratic", "p_rbf"]
    expected = ["x", "y", "mean", "sd", *probabilities, "log_evidence", "n_seen", "status"]
    assert list(result.columns) == expected
    gram = np.vander(UNIT_X, 3) @ np.vander(UNIT_X, 3).T
    total = gram + 0.01 * np.eye(5)
    smoother = np.linalg.solve(total, gram).T
    np.testing.assert_allclose(result["mean"], 100 + 100 * smoother @ UNIT_Y)
    np.testing.assert_allclose(result["sd"], 100 * np.sqrt(np.diag(gram - smoother @ gram)))
    np.testing.assert_allclose(
        result["log_evidence"], multivariate_normal(cov=total).logpdf(UNIT_Y)
    )
    np.testing.assert_allclose(result[probabilities], [[0, 0, 1, 0]] * 5)


def test_a_users_own_learner_names_its_columns():
    flat = jaxgp.FunctionType("flat", jaxgp.Constant())
    result = predict(TABLE, GP(jaxgp.Learner([flat], [1], 0.5)), **SCALE)
    assert list(result.filter(regex="^p_")) == ["p_flat"]
    np.testing.assert_allclose(result["mean"], 100 + 100 * UNIT_Y.sum() / (5 + 0.25))


def test_an_unconverged_sampler_says_so(caplog):
    settings = {"mixture": "Q", "draws": 10, "sampler": "plain"}
    result = predict(TABLE, engine="mcmc", settings=settings, **SCALE)
    assert set(result["status"]) == {"not_converged"}
    assert "The status is not_converged in 5 rows" in caplog.text


def test_the_protocol_is_differentiable_and_has_a_density(check_gradient):
    design = Design(UNIT_X[:3, None], np.ones(3))
    queries = np.array([[0.2], [1.0]])
    episode = Episode(design, np.arange(3), UNIT_Y[:3], np.ones(3, bool), queries, np.full(2, 3))

    def log_likelihood(values):
        model = GP(mixture="L", noise=values[0], weight_negative_linear=values[1])
        prediction = model.predict(model.prepare(design), episode, jax.random.key(0))
        return prediction.log_prob(np.array([0.3, 0.9]), 0.05)

    assert induce.Capability.DISTRIBUTION in GP.capabilities
    check_gradient(log_likelihood, [0.2, 0.4])


def test_parameters_have_bounds_and_priors():
    rate = induce.function.ALM().parameters["learning_rate"]
    draws = rate.prior.sample(jax.random.key(0), (100,))
    assert rate.lower <= draws.min() < rate.default < draws.max() <= rate.upper


@pytest.mark.parametrize("model", ["joined_dots", "damped_trend"])
def test_stimuli_that_differ_only_by_rounding_are_one_dot(model):
    trials = pd.DataFrame({"x": [0.1 + 0.2, 0.3, 0.6, 0.3, 0.35], "y": [0.2, 0.4, 0.6, None, None]})
    found = predict(trials, model, x_range=(0, 1), y_range=(0, 1))
    assert found["mean"].tolist() == pytest.approx([0.3, 0.35])


@pytest.mark.parametrize(("noise", "is_noted"), [(None, True), (0.1, False)])
def test_recency_with_an_unknown_noise_gets_a_note(noise, is_noted, caplog):
    predict(TABLE, GP(mixture="L", recency=0.1, noise=noise), **SCALE)
    assert ("Set or fit noise too" in caplog.text) == is_noted


@pytest.mark.parametrize(("shape", "is_noted"), [(0.1, True), (2.0, False)])
def test_a_prior_that_is_largely_cut_off_gets_a_note(shape, is_noted, caplog):
    learner = jaxgp.paper_learner(mixture="L", noise=Gamma(shape, 0.1))
    predict(TABLE, GP(learner), **SCALE)
    found = re.search(r"About (\d+)% of the prior on the noise", caplog.text)
    assert bool(found) == is_noted
    if found:
        assert int(found[1]) == pytest.approx(100 * gamma.cdf(1e-4, shape, scale=10), abs=3)


def test_a_prior_needs_only_a_density():
    class Unsampled(Distribution):
        support = constraints.positive

        def log_prob(self, value):
            return Gamma(2.0, 10.0).log_prob(value)

    priors = Unsampled(), Gamma(2.0, 10.0)
    learners = (jaxgp.paper_learner(mixture="L", noise=each) for each in priors)
    np.testing.assert_allclose(*(predict(TABLE, GP(each), **SCALE)["mean"] for each in learners))
