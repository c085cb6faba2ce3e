import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

import jaxgp
from jaxgp import MAP, Status, Trials

LEARNER = jaxgp.paper_learner(mixture="R")


def test_the_optimum_is_scikit_learns(curve, queries):
    x, y = curve
    kernel = ConstantKernel(1, (1e-4, 100)) * RBF(1, (0.007, 7)) + WhiteKernel(0.01, (1e-6, 1))
    fitted = GaussianProcessRegressor(kernel, n_restarts_optimizer=8, random_state=0)
    fitted.fit(x[:, None], y)
    posterior = MAP().infer(LEARNER, Trials.collapse(x, y))
    assert posterior.status == Status.OK
    assert posterior.log_evidence == pytest.approx(fitted.log_marginal_likelihood_value_, abs=1e-5)
    expected = fitted.predict(queries[:, None])
    np.testing.assert_allclose(posterior.predict(queries).mean, expected, atol=1e-4)


def test_gradients_follow_the_optimum(curve, queries, check_gradient):
    x, y = curve

    def summary(values):
        trials = Trials.collapse(x, values[0] * y + values[1] * x**2)
        return jnp.sum(MAP(starts=4).infer(LEARNER, trials).predict(queries).mean)

    check_gradient(summary, [1, 0.1], rtol=1e-3, step=1e-4)


@pytest.mark.slow
def test_a_short_period_is_found():
    rng = np.random.default_rng(0)
    x = np.sort(rng.uniform(0, 1, 24))
    y = 0.5 + 0.3 * np.sin(2 * np.pi * x / 0.06) + 0.02 * rng.normal(size=24)
    learner = jaxgp.paper_learner(mixture="L", weights={"periodic": 1.0})
    posterior = jaxgp.MAP().infer(learner, jaxgp.Trials.collapse(x, y))
    truth = 0.5 + 0.3 * np.sin(2 * np.pi / 0.06)
    assert posterior.mean([1.0]).item() == pytest.approx(truth, abs=0.04)
