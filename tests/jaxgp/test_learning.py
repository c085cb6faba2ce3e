"""Learning over trials: curves in one pass, and recency."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import multivariate_normal

import jaxgp


def test_a_curve_equals_inference_from_scratch_on_each_trial(curve):
    x, y = curve
    stimuli, index = np.unique(x, return_inverse=True)
    learner, stimuli = jaxgp.paper_learner(), stimuli[:, None]

    @jax.jit
    def afresh(turn):
        trials = jaxgp.Trials.from_index(stimuli, index, y, jnp.arange(len(x)) < turn)
        posterior = jaxgp.Quadrature(level=1).infer(learner, trials)
        answer = posterior.predict(jnp.asarray(x)[turn, None])
        return answer.mean[0], answer.sd[0], posterior.type_probabilities, posterior.log_evidence

    found = jax.jit(lambda: jaxgp.Quadrature().learning_curve(learner, stimuli, index, y))()
    mean, sd, types, evidence = map(np.array, zip(*map(afresh, range(len(x))), strict=True))
    trusted = np.asarray(found.status == jaxgp.Status.OK)
    assert trusted.mean() > 0.8
    for ours, theirs in ((found.mean, mean), (found.sd, sd)):
        assert np.all((np.abs(ours - theirs) <= np.maximum(0.002, 0.02 * sd))[trusted])
    np.testing.assert_allclose(found.type_probabilities[trusted], types[trusted], atol=0.01)
    np.testing.assert_allclose(found.log_evidence[trusted], evidence[trusted], atol=0.05)


def test_recency_is_regression_with_noisier_old_trials(curve, queries):
    x, y = curve
    stimuli, index = np.unique(x, return_inverse=True)
    trials = jaxgp.Trials.with_recency(stimuli[:, None], index, y, True, 0.2)
    learner = jaxgp.paper_learner(mixture="Q", noise=0.05)
    posterior = jaxgp.Quadrature().infer(learner, trials)

    def kernel(first, second):
        products = np.outer(first, second)
        return 1 + products + products**2

    covariance = kernel(x, x) + np.diag(0.05**2 * np.exp(0.2 * np.arange(len(x))[::-1]))
    expected = kernel(queries, x) @ np.linalg.solve(covariance, y)
    np.testing.assert_allclose(posterior.mean(queries), expected, atol=1e-9)
    density = multivariate_normal(cov=covariance).logpdf(y)
    np.testing.assert_allclose(posterior.log_evidence, density, atol=1e-8)


def test_the_gradient_that_fitting_follows(curve, queries, check_gradient):
    x, y = curve
    stimuli, index = np.unique(x, return_inverse=True)

    def total(point):
        noise, median, recency, weight = point
        learner = jaxgp.paper_learner(
            mixture="QR",
            noise=noise,
            length=jaxgp.BoundedLogNormal(median, 1.0, 0.01, 10),
            weights={"quadratic": 0.1, "rbf": weight},
        )
        trials = jaxgp.Trials.with_recency(stimuli[:, None], index, y, True, recency)
        return jnp.sum(jaxgp.Quadrature().infer(learner, trials).mean(queries))

    def two_starts(point):
        return jnp.sum(jax.vmap(total)(jnp.stack([point, 1.5 * point])))

    check_gradient(two_starts, [0.03, 0.4, 0.05, 0.2], rtol=1e-4, step=1e-6)


@pytest.mark.parametrize("mixture", ["LQ", "R"])
def test_every_result_has_its_gradient_in_the_trials_weights(
    curve, queries, check_gradient, mixture
):
    x, y = curve
    learner = jaxgp.paper_learner(mixture=mixture, noise=0.3)

    def total(weights):
        trials = jaxgp.Trials.collapse(x, y, jnp.resize(weights, len(x)), size=12)
        posterior = jaxgp.Quadrature().infer(learner, trials)
        predictive = posterior.predict(queries)
        return posterior.log_evidence / 10 + jnp.sum(predictive.mean + 3 * predictive.sd)

    check_gradient(total, [0.3, 2.0, 0.9, 1.4, 0.5])


def test_a_curve_whose_stimuli_are_numbered_from_one_is_not_ok():
    learner, stimuli = jaxgp.paper_learner(mixture="L", noise=0.1), jnp.array([0.2, 0.5, 0.8])
    curve = jaxgp.Quadrature().learning_curve(learner, stimuli, jnp.array([1, 2, 3]), stimuli)
    assert np.all(curve.status == jaxgp.Status.NOT_FINITE)
