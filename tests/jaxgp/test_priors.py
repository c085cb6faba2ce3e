"""The bounded log-normal, against SciPy's truncated normal."""

import jax
import numpy as np
import pytest
from scipy.stats import truncnorm

import jaxgp

VALUE = 0.7


def by_scipy(median, spread, low, high):
    with np.errstate(divide="ignore"):
        centre, *ends = np.log([median, low, high])
    cut = (np.array(ends) - centre) / spread
    return truncnorm.logpdf(np.log(VALUE), *cut, centre, spread) - np.log(VALUE)


def by_jaxgp(*parameters):
    return jaxgp.BoundedLogNormal(*parameters).log_prob(VALUE)


@pytest.mark.parametrize("median", [1e-4, 0.01, 0.5, 10.0, 1e3])
@pytest.mark.parametrize("spread", [0.05, 0.15, 1.0, 30.0])
def test_the_density_and_its_gradient_hold_with_the_median_far_beyond_a_bound(median, spread):
    parameters = np.array([median, spread, 0.01, 10.0])
    value, slopes = jax.value_and_grad(lambda each: by_jaxgp(*each))(parameters)
    np.testing.assert_allclose(value, by_scipy(*parameters), rtol=1e-9)
    steps = np.eye(4) * 1e-6
    rises = [by_scipy(*parameters * (1 + it)) - by_scipy(*parameters * (1 - it)) for it in steps]
    np.testing.assert_allclose(slopes * parameters, np.divide(rises, 2e-6), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("bounds", [(0.0, 10.0), (0.01, np.inf), (0.0, np.inf)])
def test_a_bound_may_be_open(bounds):
    np.testing.assert_allclose(by_jaxgp(0.5, 2.0, *bounds), by_scipy(0.5, 2.0, *bounds))
    rise = by_scipy(0.5, 2.0 + 1e-6, *bounds) - by_scipy(0.5, 2.0 - 1e-6, *bounds)
    np.testing.assert_allclose(jax.grad(by_jaxgp, 1)(0.5, 2.0, *bounds), rise / 2e-6, rtol=1e-6)
