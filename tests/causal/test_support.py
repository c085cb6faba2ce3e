import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpyro.distributions import Beta, Kumaraswamy, Normal
from scipy.integrate import dblquad, quad
from scipy.special import expit, logit

import causal
from benchmarks.peers.oracles import exact_support, exact_support_with_beta_priors

TABLES = np.array([[6, 2, 2, 6], [0, 8, 0, 8], [8, 0, 8, 0], [3, 97, 40, 5], [400, 9, 2, 3]])


def assert_close(support, expected):
    assert np.all(np.abs(support - expected) <= 1e-7 * np.maximum(1, np.abs(expected)))


@pytest.mark.parametrize("direction", ["generative", "preventive"])
def test_reference_cases(reference, direction):
    cases = reference("support_expected")
    posterior = causal.infer(cases[list("abcd")].to_numpy(), direction)
    assert posterior.ok.all()
    assert_close(posterior.support, cases[f"expected_{direction}"].to_numpy())


@pytest.mark.parametrize("largest", [100, 100_000])
def test_random_tables_match_the_exact_sum(largest):
    rng = np.random.default_rng(0)
    groups = np.round(largest ** rng.random((71, 2))).astype(int)
    hits = rng.binomial(groups, rng.beta(0.5, 0.5, groups.shape))
    tables = np.stack([hits, groups - hits], axis=-1).reshape(-1, 4)
    posterior = causal.infer(tables)
    assert posterior.ok.all()
    assert_close(posterior.support, np.array([exact_support(*table) for table in tables]))


@pytest.mark.parametrize("shapes", [(20, 20, 20, 20), (0.5, 0.5, 0.5, 0.5), (1, 9, 7, 0.3)])
def test_beta_priors(shapes):
    shapes = np.array(shapes, float)
    prior = causal.IndependentPrior(Beta(*shapes[:2]), Beta(*shapes[2:]))
    posterior = causal.infer(TABLES, prior=prior)
    expected = [exact_support_with_beta_priors(*each, shapes[:2], shapes[2:]) for each in TABLES]
    assert posterior.ok.all()
    assert_close(np.column_stack([posterior.support, posterior.strength]), np.array(expected))


def test_any_prior_and_fractional_counts_match_scipy():
    a, b, c, d = counts = np.array([1.5, 6.25, 5, 2.5])

    def background(w0):
        return w0**c * (1 - w0) ** d * 6 * w0 * (1 - w0**2) ** 2

    def joint(w1, w0):
        return (w0 * (1 - w1)) ** a * (1 - w0 * (1 - w1)) ** b * background(w0)

    with_link = dblquad(joint, 0, 1, 0, 1, epsabs=1e-16, epsrel=1e-10)[0]
    without = quad(lambda w0: joint(0, w0), 0, 1, epsabs=1e-16, epsrel=1e-10)[0]
    prior = causal.IndependentPrior(background=Kumaraswamy(2.0, 3.0))
    posterior = causal.infer(counts, "preventive", prior=prior)
    assert_close(posterior.support, np.log(with_link / without))


def test_the_prior_on_the_link_and_both_directions():
    tables, uniform = TABLES[:4], (1, 1)
    up, up_strength = np.transpose(
        [exact_support_with_beta_priors(*each, uniform, uniform) for each in tables]
    )
    down, down_strength = np.transpose(
        [
            exact_support_with_beta_priors(*each, uniform, uniform)
            for each in tables[:, [1, 0, 3, 2]]
        ]
    )
    doubtful = causal.infer(tables, link_probability=0.1)
    assert_close(doubtful.support, up + logit(0.1))
    assert_close(doubtful.p_link, expit(up + logit(0.1)))
    assert_close(doubtful.strength, up_strength)
    either = causal.infer(tables, "either")
    assert_close(either.support, up - down)
    assert_close(either.p_link, 1 - 1 / (1 + np.exp(up) + np.exp(down)))
    assert_close(either.strength, expit(up - down) * up_strength - expit(down - up) * down_strength)


def test_gradients(check_gradient):
    def summary(values):
        prior = causal.IndependentPrior(Beta(*values[:2]), Beta(*values[2:4]))
        posterior = causal.infer(values[4] * TABLES[0], prior=prior, link_probability=values[5])
        return jnp.sum(posterior.support + posterior.strength)

    check_gradient(summary, [2, 3, 0.7, 1.5, 1.2, 0.3])


def test_bad_tables_are_not_ok_and_spare_their_neighbours():
    tables = np.array([[6, 2, 2, 6], [-1, 2, 2, 6], [np.nan, 2, 2, 6], [600, 2, 2, 6]])
    posterior = causal.infer(tables, small=True)
    assert list(posterior.ok) == [True, False, False, False]
    assert_close(posterior.support[0], exact_support(6, 2, 2, 6))


def test_a_prior_off_the_unit_interval_is_refused():
    with pytest.raises(ValueError, match="from 0 to 1"):
        causal.IndependentPrior(cause=Normal())


def test_sampled_strengths_match_a_grid():
    a, b, c, d = table = np.array([2, 10, 9, 3])
    draws = causal.sample_strengths(jax.random.key(0), table, "preventive")
    assert draws.ok
    assert abs(draws.cause.mean() - causal.infer(table, "preventive").strength) < 0.015
    axis = (np.arange(400) + 0.5) / 400
    w0, w1 = np.meshgrid(axis, axis, indexing="ij")
    mass = (w0 * (1 - w1)) ** a * (1 - w0 * (1 - w1)) ** b * w0**c * (1 - w0) ** d
    for sample, marginal in ((draws.background, mass.sum(1)), (draws.cause, mass.sum(0))):
        empirical = np.searchsorted(np.sort(np.ravel(sample)), axis + 0.5 / 400) / sample.size
        assert np.abs(empirical - marginal.cumsum() / mass.sum()).max() < 0.04


def test_the_exact_sum_at_its_extremes_and_its_slope():
    ends = [(0, 0), (0, 1), (1, 0), (0, 100), (100, 0), (50, 50)]
    tables = np.array([[*cause, *background] for cause in ends for background in ends])
    expected = np.array([exact_support_with_beta_priors(*t, (1, 1), (1, 1)) for t in tables])
    posterior = causal.infer(tables)
    found = np.column_stack([posterior.support, posterior.strength])
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-11)

    # The oracle takes real b, c and d.
    slopes = jax.grad(lambda counts: causal.infer(counts, small=True).support)(1.0 * TABLES[0])
    for cell, step in enumerate(1e-5 * np.eye(3), 1):
        up, down = (
            exact_support_with_beta_priors(6, *(TABLES[0, 1:] + each), (1, 1), (1, 1))[0]
            for each in (step, -step)
        )
        assert slopes[cell] == pytest.approx((up - down) / 2e-5, abs=1e-6)
