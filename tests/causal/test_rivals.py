import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.integrate import dblquad, quad

import causal
import induce
from benchmarks.peers.oracles import exact_support

TABLES = [[6, 2, 2, 6], [0, 8, 3, 5], [7.5, 0.5, 1, 11]]


def test_heuristics_on_a_table_worked_by_hand():
    table = [6, 2, 3, 9]
    assert causal.weighted_delta_p(table) == pytest.approx(0.75 - 0.81 * 0.25)
    assert causal.evidence_integration(table) == pytest.approx(5.68 / 10.34)
    assert causal.pci(table) == pytest.approx(0.5)
    assert causal.paris(table) == pytest.approx(6 / 11)
    assert causal.dual_factor(table) == pytest.approx(6 / 72**0.5)
    assert np.isnan(causal.paris([0, 0, 0, 4]))


def test_rescorla_wagner_is_where_the_learning_rule_settles():
    counts, weights = np.array([6, 2, 3, 9]), np.zeros(2)
    cues, effect = np.array([[1, 1], [1, 1], [1, 0], [1, 0]]), np.array([1, 0, 1, 0])
    for _ in range(2000):
        weights += 0.01 * (counts * np.where(effect, 0.865, 1) * (effect - cues @ weights)) @ cues
    assert causal.rescorla_wagner(counts) == pytest.approx(weights[1])


@pytest.mark.parametrize("direction", ["generative", "preventive"])
@pytest.mark.parametrize("beta", [0, 20])
def test_sparse_and_strong_priors_against_adaptive_integration(direction, beta):
    generates, e = direction == "generative", lambda distance: np.exp(-5 * distance)

    def link(w1, w0):
        corners = e(w0 + 1 - w1) + e(1 - w0 + w1) if generates else e(1 - w0) * (e(w1) + e(1 - w1))
        return np.exp(-beta * (1 - w1)) * corners

    def integrals(a, b, c, d):
        def chance(w1, w0):
            p = 1 - (1 - w0) * (1 - w1) if generates else w0 * (1 - w1)
            return p**a * (1 - p) ** b * w0**c * (1 - w0) ** d

        return np.array([
            quad(lambda w: chance(0, w) * (generates * e(w) + e(1 - w)), 0, 1, epsabs=0)[0],
            dblquad(lambda *w: chance(*w) * link(*w), 0, 1, 0, 1, epsabs=0)[0],
            dblquad(lambda *w: w[0] * chance(*w) * link(*w), 0, 1, 0, 1, epsabs=0)[0],
        ])  # fmt: skip

    without, with_link, moment = np.transpose([integrals(*table) for table in TABLES])
    totals = integrals(0, 0, 0, 0)
    posterior = causal.infer(TABLES, direction, prior=causal.SparseAndStrong(5, beta))
    assert posterior.ok.all()
    support = np.log(with_link / totals[1] / (without / totals[0]))
    np.testing.assert_allclose(posterior.support, support, atol=1e-6)
    np.testing.assert_allclose(posterior.strength, moment / with_link, atol=1e-6)


def test_the_quick_grid_is_exact_or_says_that_it_is_not():
    tables = np.array([[6, 2, 3, 5], [0, 8, 1, 7], [600, 200, 300, 500]])
    posterior = causal.infer(tables, quick=True)
    assert posterior.ok.tolist() == [True, True, False]
    exact = [exact_support(*table) for table in tables]
    np.testing.assert_allclose(posterior.support[:2], exact[:2], atol=1e-8)
    rescaled = induce.causal.predict(
        pd.DataFrame(tables[:1], columns=[*"abcd"]), "support:sample_size=800"
    )
    assert rescaled["support"][0] == pytest.approx(exact_support(300, 100, 150, 250), rel=1e-7)


def test_gradient_in_the_sparse_prior_and_the_sample_size(check_gradient):
    def support(point):
        prior = causal.SparseAndStrong(point[0], point[1])
        return causal.infer(point[2] * jnp.array([6, 2, 3, 5]) / 16, prior=prior).support

    check_gradient(support, [4.0, 12.0, 7.0])


def test_the_quick_grid_does_not_pass_a_peak_between_two_nodes():
    settings = {"cause_alpha": 100, "cause_beta": 100}
    table = pd.DataFrame([[11, 5, 6, 10]], columns=[*"abcd"])
    nodes, weights = np.polynomial.legendre.leggauss(400)
    w, weights = (nodes + 1) / 2, weights / 2
    effect = w[:, None] + (1 - w[:, None]) * w[None]
    likelihood = effect**11 * (1 - effect) ** 5 * (w**6 * (1 - w) ** 10)[:, None]
    with_link = weights @ likelihood @ (weights * stats.beta.pdf(w, 100, 100))
    exact = np.log(with_link / (weights @ (w**17 * (1 - w) ** 15)))
    found = induce.causal.predict(table, settings=settings)
    assert found["support"].item() == pytest.approx(exact, abs=2e-7)
