import numpy as np
import pytest
from scipy.optimize import minimize

from induce.estimation.formulas.laplace import integrals, priors


def integrated(scores):
    return integrals(
        scores, np.zeros((1, 2)), np.eye(2)[None], np.zeros(1, int), priors(1, 2), 1e-6
    )


def test_a_normal_posterior_settles_on_its_exact_evidence():
    found = integrated(lambda levels, _: (-np.sum((levels - 1) ** 2, axis=1), 2 * (1 - levels)))
    assert found.is_settled.all()
    assert found.log_likelihood.item() == pytest.approx(-np.log(3) - 2 / 3)


def test_a_search_that_gains_nothing_is_not_taken_as_settled():
    def misleading(levels, _):
        return -np.sum((levels - 1) ** 2, axis=1), 20 * (levels - 1)

    assert not integrated(misleading).is_settled.any()


def test_a_skewed_posterior_reaches_scipys_best_bound_in_few_steps():
    mixing, calls = np.array([[2.0, 0.5], [-1.0, 1.5]]), []

    def scores(levels, _=None):
        calls.append(len(levels))
        rates = np.exp(levels @ mixing)
        return np.sum(0.3 * np.log(rates) - rates, axis=1), (0.3 - rates) @ mixing.T

    def loss(entries):
        mean, root = entries[:2], np.array([[entries[2], 0], entries[3:]])
        height = scores(mean + np.sqrt(2) * np.vstack([root.T, -root.T]))[0].mean()
        return (entries @ entries - 2) / 2 - np.log(abs(np.linalg.det(root))) - height

    found = integrated(scores)
    assert found.is_settled.all() and len(calls) <= 20
    best = minimize(loss, [0, 0, 0.5, 0, 0.5], tol=1e-10)
    assert found.log_likelihood.item() == pytest.approx(-best.fun, abs=1e-9)
