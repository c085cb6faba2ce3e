"""Eigendecompositions on each device, against NumPy's."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgp
from jaxgp.arithmetic import eigen


@pytest.mark.parametrize("size", [1, 2, 3, 20, 32, 33])
def test_a_kernel_is_solved_to_the_rounding_of_its_trace(size):
    rng = np.random.default_rng(size)
    x, lengths = rng.uniform(size=size), np.geomspace(0.01, 10, 8)[:, None, None]
    # Equal weights, those that recency leaves, some padding, and nothing but padding.
    roots = np.stack([np.ones(size), np.exp(-30 * rng.uniform(size=size)), x < 0.5, 0 * x])
    weights = roots[:, None, :, None] * roots[:, None, None, :]
    matrices = weights * np.exp(-(((x[:, None] - x) / lengths) ** 2))
    values, vectors = map(np.asarray, jax.jit(jax.vmap(eigen.kernel_eigh))(matrices))

    rounding = 1e-14 * np.linalg.trace(matrices)[..., None]
    assert np.all(np.abs(values - np.linalg.eigvalsh(matrices)) <= rounding)
    rebuilt = vectors * values[..., None, :] @ vectors.mT
    assert np.all(np.abs(rebuilt - matrices) <= rounding[..., None])
    assert np.abs(vectors.mT @ vectors - np.eye(size)).max() < 1e-14


@pytest.mark.parametrize("size", [20, 40])
def test_one_heavy_stimulus_does_not_drown_the_others_in_single_precision(size):
    x, roots = np.linspace(0, 1, size), np.append(1e3, np.ones(size - 1))
    matrix = np.outer(roots, roots) * np.exp(-(((x[:, None] - x) / 0.3) ** 2))
    values = eigen.kernel_eigh(matrix[None].astype(np.float32))[0]
    # Rounding the largest eigenvalue alone would cost 0.06.
    np.testing.assert_allclose(values[0, :-1], np.linalg.eigvalsh(matrix)[:-1], atol=1e-4)


@pytest.mark.parametrize("size", [5, 33])
def test_a_kernel_with_a_nan_spoils_only_its_own_eigenvalues(size):
    matrices = np.stack([np.eye(size), np.eye(size)])
    matrices[0, 1, 2] = matrices[0, 2, 1] = np.nan
    values = eigen.kernel_eigh(matrices)[0]
    assert np.isnan(values[0]).any()
    np.testing.assert_allclose(values[1], 1)


def test_a_batch_of_large_matrices_is_solved_a_few_at_a_time(monkeypatch):
    monkeypatch.setattr(eigen, "_ROWS_AT_ONCE", 2 * 6 * 33)
    roots = np.random.default_rng(0).normal(size=(3, 5, 2, 33, 33))
    matrices, solve = roots @ roots.mT, jax.vmap(jax.vmap(eigen.eigh, 1))
    values, vectors = (np.swapaxes(each, 1, 2) for each in jax.jit(solve)(matrices))
    np.testing.assert_allclose(values, np.linalg.eigvalsh(matrices), atol=1e-10)
    np.testing.assert_allclose(vectors * values[..., None, :] @ vectors.mT, matrices, atol=1e-10)

    text = jax.export.export(jax.jit(solve), platforms=["cpu"])(matrices).mlir_module()
    batches = re.findall(r"lapack_dsyevd.*: \(tensor<(\w+)x33x33xf64>\)", text)
    assert sorted(batches) == ["1x3x2", "2x3x2"]


def test_a_batch_of_unknown_size_can_be_exported():
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 2, 33, 33"), float)
    solve = jax.export.export(jax.jit(jax.vmap(eigen.eigh)))(shape).call
    np.testing.assert_allclose(solve(np.tile(2 * np.eye(33), (3, 2, 1, 1)))[0], 2)


def test_gradients_pass_by_the_turns(check_gradient):
    x = np.linspace(0.1, 0.9, 36)
    y = np.sin(6 * x) / 3 + np.random.default_rng(0).normal(0, 0.1, (2, len(x)))
    learner = jaxgp.paper_learner(mixture="R")

    def log_evidence(recency, y):
        trials = jaxgp.Trials.with_recency(x, np.arange(len(x)), y, np.ones(len(x), bool), recency)
        return jaxgp.Quadrature().infer(learner, trials).log_evidence

    check_gradient(lambda recency: jnp.sum(jax.vmap(log_evidence)(recency, y)), [0.05, 0.1])
