"""The sampler's parts, on normal posteriors whose answers are known."""

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from induce.estimation.sampling import chains
from induce.estimation.sampling.metric import first_metric, learned_metric
from induce.estimation.sampling.transition import Posterior
from induce.execution.devices import running


class Gaussian(Posterior):
    centre: np.ndarray
    precision: np.ndarray
    fails_from: float = np.inf

    def log_prior(self, point):
        return jnp.zeros(())

    def record(self, point):
        away = point - self.centre
        height = -(away @ self.precision @ away)[None] / 2
        return point, jnp.where(point[0] < self.fails_from, height, jnp.nan)


def ridge(size, rng):
    """A covariance whose widths span a factor of a thousand, with one narrow direction."""
    widths, across = 10 ** rng.uniform(-3, 0, size), np.full(size, size**-0.5)
    return np.outer(widths, widths) * (np.eye(size) - 0.99 * np.outer(across, across))


def sampled(posterior, guide, draws):
    with running(0, "cpu", False) as context:
        return chains.run_chains(posterior, guide, posterior.centre, (2, 200, draws), context)


@pytest.mark.parametrize("size", [4, 60])
def test_the_metric_makes_a_ridge_round(size):
    rng = np.random.default_rng(0)
    covariance = ridge(size, rng)
    points = rng.multivariate_normal(np.zeros(size), covariance, 200)
    metric = learned_metric(
        points, points @ np.linalg.inv(covariance), first_metric(np.ones(size), 1)
    )
    axes = metric.widths[:, None] * np.array([metric.stretched(it) for it in np.eye(size)])
    sds = np.linalg.eigvalsh(np.linalg.solve(axes, np.linalg.solve(axes, covariance).T)) ** 0.5
    assert sds.max() / sds.min() < 1.5


def test_a_chain_that_has_not_moved_keeps_its_metric():
    before = first_metric(np.array([3.0, 40.0]), 0.3)
    assert learned_metric(np.ones((5, 2)), np.ones((5, 2)), before) is before


def test_a_ridge_is_sampled_in_few_steps():
    covariance = ridge(6, np.random.default_rng(1))
    found = sampled(Gaussian(None, np.ones(6), np.linalg.inv(covariance)), None, 1002)
    points, log_likelihood = found.records
    assert points.shape == (2, 1002, 6) and found.statistics["n_steps"].mean() < 9
    white = np.linalg.solve(np.linalg.cholesky(covariance), points.reshape(-1, 6).T - 1)
    np.testing.assert_allclose(np.cov(white), np.eye(6), atol=0.15)
    np.testing.assert_allclose(white.mean(axis=1), 0, atol=0.1)
    np.testing.assert_allclose(found.statistics["lp"], log_likelihood[..., 0], atol=1e-8)


@pytest.mark.parametrize(("error", "is_kept"), [(0.25, True), (2.0, False)])
def test_a_guide_that_is_wrong_leaves_the_posterior_right(error, is_kept, monkeypatch):
    guides, advance = [], chains.advance

    def noting(*arguments, **options):
        guides.append(arguments[3])
        return advance(*arguments, **options)

    monkeypatch.setattr(chains, "advance", noting)
    posterior = Gaussian(None, np.zeros(2), np.eye(2))
    found = sampled(posterior, Gaussian(None, np.array([error, 0]), np.eye(2)), 5000)
    points, log_likelihood = found.records
    assert (guides[-1] is not None) == is_kept != found.statistics["accepted"].all()
    assert np.all(found.statistics["energy"] >= -found.statistics["lp"])
    np.testing.assert_allclose(points.mean(axis=(0, 1)), 0, atol=0.05)
    np.testing.assert_allclose(points.std(axis=(0, 1)), 1, atol=0.04)
    np.testing.assert_allclose(found.statistics["lp"], log_likelihood[..., 0], atol=1e-8)


@pytest.mark.parametrize(
    ("posterior_fails", "guide_fails"), [(0.8, np.inf), (np.inf, 0.8), (np.inf, -np.inf)]
)
def test_a_guide_is_given_up_where_either_density_fails(posterior_fails, guide_fails):
    posterior, guide = (
        Gaussian(None, np.zeros(2), np.eye(2), np.array(it))
        for it in (posterior_fails, guide_fails)
    )
    found = sampled(posterior, guide, 3000)
    assert np.isfinite(found.statistics["lp"]).all()
    expected = stats.truncnorm(-np.inf, posterior_fails).mean()
    assert found.records[0][..., 0].mean() == pytest.approx(expected, abs=0.08)
