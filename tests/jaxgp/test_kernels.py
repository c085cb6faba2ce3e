import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpyro.distributions import LogUniform, Normal
from scipy.stats import multivariate_normal
from sklearn.gaussian_process import kernels as peer

import jaxgp

POINTS = np.random.default_rng(0).random((7, 2))
X = POINTS[:, 0]


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        (jaxgp.Linear(), peer.DotProduct(1)),
        (jaxgp.RBF(2, 0.3), 4 * peer.RBF(0.3 / np.sqrt(2))),
        (jaxgp.Linear() + jaxgp.RBF(), peer.DotProduct(1) + peer.RBF(np.sqrt(0.5))),
        (jaxgp.Linear() * jaxgp.RBF(), peer.DotProduct(1) * peer.RBF(np.sqrt(0.5))),
        (2 + 3 * jaxgp.Linear(), 2 + 3 * peer.DotProduct(1)),
    ],
)
@pytest.mark.parametrize("dimensions", [1, 2])
def test_kernels_match_scikit_learn(kernel, expected, dimensions):
    points = POINTS[:, :dimensions]
    np.testing.assert_allclose(kernel(points[:3], points), expected(points[:3], points))
    np.testing.assert_allclose(kernel.diagonal(points), expected.diag(points))


def test_periodic_is_equation_7():
    theta3, theta4, theta5 = 0.7, 1.3, 0.4
    expected = theta3**2 * np.exp(theta4**2 * np.cos(2 * np.pi * np.subtract.outer(X, X) / theta5))
    kernel = jaxgp.Periodic(theta3 * np.exp(theta4**2 / 2), theta4, theta5)
    np.testing.assert_allclose(kernel(X), expected)


def test_quadratic_has_each_monomial_once():
    u, v = POINTS.T
    features = np.column_stack([u**0, u, v, u * u, u * v, v * v])
    np.testing.assert_allclose(jaxgp.Polynomial(2)(POINTS), features @ features.T)


def test_any_basis():
    kernel = jaxgp.Basis(lambda x: jnp.stack([jnp.sin(x), jnp.cos(x)]), amplitude=2)
    np.testing.assert_allclose(kernel(X), 4 * np.cos(np.subtract.outer(X, X)))


@pytest.mark.parametrize(
    ("mixture", "weights"),
    [
        ("L", [5 / 9, 4 / 9]),
        ("Q", [1]),
        ("R", [1]),
        ("LQ", [50 / 99, 40 / 99, 9 / 99]),
        ("LR", [50 / 91, 40 / 91, 1 / 91]),
        ("QR", [0.9, 0.1]),
        ("LQR", [0.5, 0.4, 0.09, 0.01]),
    ],
)
def test_mixtures_renormalise_the_papers_prior(mixture, weights):
    np.testing.assert_allclose(np.exp(jaxgp.paper_learner(mixture=mixture).log_type_prior), weights)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: jaxgp.RBF()(X, POINTS), "dimensions"),
        (lambda: jaxgp.Polynomial(-1), "degree"),
        (lambda: jaxgp.FunctionType("f", jaxgp.RBF(), priors={"width": LogUniform(1, 2)}), "width"),
        (lambda: jaxgp.FunctionType("f", jaxgp.RBF(), priors={"length": Normal()}), "positive"),
        (lambda: jaxgp.paper_learner("unknown"), "preset"),
        (lambda: jaxgp.paper_learner(weights={"rbf": -1}), "Weights"),
        (lambda: jaxgp.paper_learner(noise=0), "positive"),
    ],
)
def test_mistakes_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def inferred(kernel, priors=None):
    learner = jaxgp.Learner(
        [jaxgp.FunctionType("own", kernel, priors=priors or {})], [1.0], noise=0.1
    )
    trials = jaxgp.Trials.collapse([0.1, 0.3, 0.5, 0.7], [0.2, 0.9, 0.3, 0.6])
    return jaxgp.Quadrature().infer(learner, trials)


@pytest.mark.parametrize("parent", [jaxgp.Linear, jaxgp.RBF])
def test_a_subclass_that_changes_the_covariance_loses_its_parents_shortcuts(parent):
    class Rough(parent):
        def evaluate(self, x1, x2):
            return super().evaluate(x1, x2) + 0.2 * jnp.exp(-jnp.abs(x1 - x2) / 0.3)

    x, y = np.array([0.1, 0.3, 0.5, 0.7]), np.array([0.2, 0.9, 0.3, 0.6])
    rough = 0.2 * np.exp(-np.abs(x - x[:, None]) / 0.3) + 0.01 * np.eye(4)
    amplitudes = 0.05 * 60 ** ((np.arange(200) + 0.5) / 200)
    densities = [multivariate_normal(cov=parent(it)(x) + rough).pdf(y) for it in amplitudes]
    found = inferred(Rough(), {"amplitude": LogUniform(0.05, 3.0)})
    assert found.log_evidence == pytest.approx(np.log(np.mean(densities)), abs=1e-3)


def test_a_kernel_that_is_no_covariance_gives_no_answer():
    class Box(jaxgp.Kernel):
        def evaluate(self, x1, x2):
            return 1.0 * (jnp.abs(x1 - x2) < 0.25)

    assert inferred(Box()).status == jaxgp.Status.NOT_FINITE
    with pytest.raises(ValueError, match="evaluate must give one number"):
        Box()(POINTS)


def test_an_amplitude_that_still_scales_a_subclass_keeps_its_shortcut():
    class Fading(jaxgp.Periodic):
        def evaluate(self, x1, x2):
            return super().evaluate(x1, x2) * jnp.exp(-jnp.sum(jnp.abs(x1 - x2)))

    paths = []
    jax.jit(lambda period: paths.append(Fading(period=period).amplitude_path))(0.3)
    assert paths == ["amplitude"]


@pytest.mark.parametrize(
    "added",
    [lambda a, b: a[1:] @ b[1:], lambda a, b: jax.nn.relu(a[0] - 0.8) * jax.nn.relu(b[0] - 0.8)],
)
def test_a_term_that_shows_only_at_some_stimuli_voids_the_shortcut_too(added):
    class Extended(jaxgp.RBF):
        def evaluate(self, x1, x2):
            return super().evaluate(x1, x2) + added(x1, x2)

    assert Extended().amplitude_path is None
