import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as peer

import jaxgp
from jaxgp import FunctionType, Trials

FALLING = FunctionType("falling", jaxgp.Linear(), mean=jaxgp.LinearMean(1, -1))
SMOOTH = FunctionType("smooth", jaxgp.RBF(0.8, 0.3))
SUM = FunctionType("sum", jaxgp.Linear() + jaxgp.RBF(0.1, 0.2), mean=lambda x: 0.5)
TYPES = [FALLING, SMOOTH, SUM]
PEERS = [
    (peer.DotProduct(1), lambda x: 1 - x.mean(axis=1)),
    (0.64 * peer.RBF(0.3 / np.sqrt(2)), lambda x: 0),
    (peer.DotProduct(1) + 0.01 * peer.RBF(0.2 / np.sqrt(2)), lambda x: 0.5),
]


@pytest.mark.parametrize("dimensions", [1, 2])
def test_collapsed_weighted_trials_match_scikit_learn(dimensions):
    rng = np.random.default_rng(1)
    x, queries = rng.random((6, dimensions))[rng.integers(6, size=30)], rng.random((4, dimensions))
    y, weights = rng.random(30), rng.uniform(0.2, 2, 30)
    trials = Trials.collapse(x, y, weights)
    assert len(trials.stimuli) == 6
    evidence = jaxgp.log_marginal_likelihoods(TYPES, 0.1, trials)
    for ours, (kernel, centre), value in zip(TYPES, PEERS, evidence, strict=True):
        fitted = GaussianProcessRegressor(kernel, alpha=0.01 / weights, optimizer=None)
        fitted.fit(x, y - centre(x))
        expected_mean, expected_covariance = fitted.predict(queries, return_cov=True)
        mean, covariance = jaxgp.condition(ours, 0.1, trials, queries)
        np.testing.assert_allclose(value, fitted.log_marginal_likelihood_value_, rtol=1e-10)
        np.testing.assert_allclose(mean, expected_mean + centre(queries), atol=1e-10)
        np.testing.assert_allclose(covariance, expected_covariance, atol=1e-10)


def test_gradients(curve, check_gradient):
    x, y = curve

    def evidence(values):
        noise, length, stretch, decay = values
        trials = Trials.collapse(stretch * x, y, jnp.exp(-decay * jnp.arange(len(x))))
        types = [FALLING, SMOOTH.at({"length": length})]
        return jnp.sum(jaxgp.log_marginal_likelihoods(types, noise, trials))

    check_gradient(evidence, [0.1, 0.3, 1.1, 0.05])


def test_padding_changes_nothing_and_compiles_once(curve):
    x, y = curve
    traces = []

    @jax.jit
    @jax.value_and_grad
    def evidence(noise, x, y, weights):
        traces.append(1)
        return jnp.sum(jaxgp.log_marginal_likelihoods(TYPES, noise, Trials.collapse(x, y, weights)))

    expected = evidence(0.1, x[:9], y[:9], np.ones(9))
    for length in (0, 3, 9):
        real = np.arange(len(x)) < length
        padded = evidence(0.1, np.where(real, x, np.nan), np.where(real, y, np.inf), 1.0 * real)
        assert np.isfinite(padded).all()
    np.testing.assert_allclose(padded, expected, rtol=1e-10)
    assert len(traces) == 2


def test_batches_of_participants_and_proposals(curve):
    x, y = curve
    feedback, lengths = np.stack([y, 1 - y]), np.array([0.1, 0.5, 2])

    def evidence(y, length):
        types = [FALLING, SMOOTH.at({"length": length})]
        return jaxgp.log_marginal_likelihoods(types, 0.1, Trials.collapse(x, y))

    batch = jax.vmap(jax.vmap(evidence, (None, 0)), (0, None))(feedback, lengths)
    singles = [[evidence(each, length) for length in lengths] for each in feedback]
    np.testing.assert_allclose(batch, singles, rtol=1e-10)


def test_too_little_room_is_not_a_number(curve):
    assert np.isnan(
        jaxgp.log_marginal_likelihoods(TYPES, 0.1, Trials.collapse(*curve, size=6))
    ).all()


def test_regression_is_equations_3_and_4(curve):
    x, y = curve
    features, prior = np.vander(x, 3), np.diag([0.5, 1, 2]) + 0.1
    mean, covariance = jaxgp.linear_regression(features, y, 0.1, prior_covariance=prior)
    precision = np.linalg.inv(prior) + features.T @ features / 0.01
    np.testing.assert_allclose(covariance, np.linalg.inv(precision))
    np.testing.assert_allclose(mean, np.linalg.solve(0.01 * precision, features.T @ y))


def test_regression_on_features_is_a_process_with_their_kernel(curve, queries):
    x, y = curve
    weights, spread = jaxgp.linear_regression(
        np.vander(x, 2), y, 0.1, prior_mean=np.array([-1.0, 1])
    )
    # A sum has no features of its own, so it is solved in function space.
    process = FunctionType("f", jaxgp.Linear(0.6) + jaxgp.Linear(0.8), mean=FALLING.mean)
    mean, covariance = jaxgp.condition(process, 0.1, Trials.collapse(x, y), queries)
    features = np.vander(queries, 2)
    np.testing.assert_allclose(features @ weights, mean, atol=1e-10)
    np.testing.assert_allclose(features @ spread @ features.T, covariance, atol=1e-10)


def test_a_process_is_regression_on_its_eigenfunctions(curve, queries):
    x, y = curve
    points = np.linspace(-0.2, 1.3, 100)
    basis = jaxgp.Eigenfunctions(SMOOTH.kernel, points, 20)
    np.testing.assert_allclose(basis(points).T @ basis(points) / 100, np.eye(20), atol=1e-5)
    prior = np.diag(basis.eigenvalues)
    weights, spread = jaxgp.linear_regression(basis(x), y, 0.1, prior_covariance=prior)
    mean, covariance = jaxgp.condition(SMOOTH, 0.1, Trials.collapse(x, y), queries)
    np.testing.assert_allclose(basis(queries) @ weights, mean, atol=1e-6)
    np.testing.assert_allclose(basis(queries) @ spread @ basis(queries).T, covariance, atol=1e-6)


def test_trials_that_are_numbered_from_one_give_no_finite_result():
    trials = jaxgp.Trials.from_index([0.1, 0.5], [1, 2], [0.2, 0.5], [1, 1])
    posterior = jaxgp.Quadrature().infer(jaxgp.paper_learner(mixture="L", noise=0.1), trials)
    assert posterior.status == jaxgp.Status.NOT_FINITE


def test_a_column_of_values_is_refused_where_it_would_broadcast():
    x = np.array([0.1, 0.5])
    with pytest.raises(ValueError, match="one feedback value for each trial"):
        jaxgp.linear_regression(x, x[:, None], 0.1)
    with pytest.raises(ValueError, match="one response for each query"):
        jaxgp.EXAM().predict(x, x, x).log_prob(x[:, None], 0.1)
