import numpy as np
import pytest
from numpy.polynomial import Legendre
from scipy.special import expit

import jaxgp

ORDER = 3


def rules(family, x):
    """The same families, scaled otherwise: the optimum does not depend on that."""
    k = np.arange(1, ORDER + 1)
    if family == "polynomial":
        return np.vander(x, ORDER + 1)
    if family == "fourier":
        return np.column_stack([x**0, *(f(np.pi * np.outer(x, k)) for f in (np.sin, np.cos))])
    return np.column_stack([x**0, expit(2 * np.subtract.outer(ORDER * x, k - 0.5))])


def curvature(basis):
    """The integral of products of second derivatives, by finite differences."""
    x, h = (np.arange(2000) + 0.5) / 2000, 1e-4
    bends = (basis(x + h) - 2 * basis(x) + basis(x - h)) / h**2
    return bends.T @ bends / len(x)


@pytest.mark.parametrize("family", ["polynomial", "fourier", "logistic"])
def test_converges_to_penalised_regression(family):
    x, penalty = np.linspace(0, 1, 12), 3e-4
    y, design = 0.5 + 0.4 * np.sin(6 * x), rules(family, x)

    def regression(penalty):
        normal = design.T @ design / len(x) + penalty * curvature(lambda x: rules(family, x))
        return design @ np.linalg.solve(normal, design.T @ y / len(x))

    model = jaxgp.Hybrid(family, learning_rate=0.004, curvature_penalty=penalty, order=ORDER)
    learned = model.predict(np.tile(x, 50_000), np.tile(y, 50_000), x)
    np.testing.assert_allclose(learned, regression(penalty), atol=0.003)
    assert np.abs(learned - regression(0)).max() > 0.05


def test_each_step_follows_the_gradient_at_the_new_weights(curve, queries):
    def basis(x):
        polynomials = (Legendre.basis(k, [0, 1])(x) * np.sqrt(2 * k + 1) for k in range(ORDER + 1))
        return np.column_stack(list(polynomials))

    (x, y), rate, weights = curve, 2 / (ORDER + 1), np.array([0.5, 0, 0, 0])
    for units, feedback in zip(basis(x), y, strict=True):
        hessian = np.outer(units, units) + 1e-3 * curvature(basis)
        weights = np.linalg.solve(np.eye(4) + rate * hessian, weights + rate * feedback * units)
    learned = jaxgp.Hybrid("polynomial", 2, 1e-3, ORDER).predict(x, y, queries)
    np.testing.assert_allclose(learned, basis(queries) @ weights, atol=1e-6)
