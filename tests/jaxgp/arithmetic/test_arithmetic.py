"""The grid's own exp, log and sums of gains, against the plain forms."""

import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, PartitionSpec

from jaxgp.arithmetic import elementary, gain_sums


def by_polynomial(function, x):
    """Only a compiled program takes the polynomial, and only for many numbers."""
    return jax.jit(function)(np.tile(x, (elementary.FEWEST_FOR_POLYNOMIAL, 1)))[0]


def test_exp_and_log_agree_with_numpy_to_rounding():
    x = np.random.default_rng(0).uniform(-1, 1, (3, 10_000)) * [[1e-9], [2], [700]]
    np.testing.assert_allclose(jax.jit(elementary.exp)(x), np.exp(x), rtol=1e-15)
    np.testing.assert_allclose(jax.jit(elementary.log)(np.exp(x)), np.log(np.exp(x)), rtol=1e-15)
    slopes = [jax.grad(each)(0.3) for each in (elementary.exp, elementary.log)]
    np.testing.assert_allclose(slopes, [np.exp(0.3), 1 / 0.3], rtol=1e-15)


def test_exp_and_log_keep_their_special_values():
    nan, inf = np.nan, np.inf
    exponentials = by_polynomial(elementary.exp, [-inf, -1e300, 0, 1e300, inf, nan])
    np.testing.assert_array_equal(exponentials, [0, 0, 1, inf, inf, nan])
    logarithms = by_polynomial(elementary.log, [-1, 0, 1, inf, nan])
    np.testing.assert_array_equal(logarithms, [nan, -inf, 0, inf, nan])


def test_exp_is_its_own_derivative_even_where_it_underflows():
    def derivative(function):
        return lambda x: jax.jvp(function, (x,), (jnp.ones_like(x),))[1]

    x = np.array([-np.inf, -800, -700, -2.5, 0, 0.3, 700])
    for function in (first := derivative(elementary.exp), derivative(first)):
        np.testing.assert_allclose(by_polynomial(function, x), np.exp(x), rtol=1e-15)


def test_the_squared_sine_agrees_with_numpy_over_many_cycles():
    cycles = np.random.default_rng(0).uniform(-1, 1, (3, 10_000)) * [[1e-9], [1], [50]]
    expected = np.sin(np.pi * (cycles - np.round(cycles))) ** 2
    np.testing.assert_allclose(jax.jit(elementary.squared_sine)(cycles), expected, rtol=1e-14)
    slope = jax.grad(elementary.squared_sine)(0.3)
    np.testing.assert_allclose(slope, 2 * np.pi * np.sin(0.3 * np.pi) * np.cos(0.3 * np.pi))


def test_only_a_cpu_gets_the_shortcuts():
    def work(weights):
        return elementary.log(
            gain_sums.over_eigenvalues(elementary.exp(weights), weights, weights[0])
        )

    for platform, is_plain in (("cpu", False), ("cuda", True)):
        text = jax.export.export(jax.jit(work), platforms=[platform])(
            np.ones((512, 3))
        ).mlir_module()
        assert ("bitcast_convert" not in text, "dot_general" in text) == (is_plain, is_plain)


def gains(eigenvalues, ratio):
    return 1 / (eigenvalues[:, None] + ratio[None, :, None] ** -2)


SUMS = {
    gain_sums.over_eigenvalues: lambda w, *rest: jnp.sum(w[:, None] * gains(*rest), axis=2),
    gain_sums.over_ratios: lambda w, *rest: jnp.sum(w[..., None] * gains(*rest), axis=1),
}


@pytest.mark.parametrize("axes", [(0, 0, 0), (0, None, None), (None, None, 0)])
@pytest.mark.parametrize("function", SUMS)
def test_sums_of_gains_and_their_derivatives(function, axes):
    rng, size = np.random.default_rng(0), 11 if function is gain_sums.over_eigenvalues else 5
    arrays = (
        rng.random((3, 8, size)),
        10 ** rng.uniform(-15, 3, (3, 8, 11)),
        10 ** rng.uniform(-3, 4, (3, 5)),
    )
    arrays = [each[0] if at is None else each for each, at in zip(arrays, axes, strict=True)]

    def orders(summed):
        def loss(*inputs):
            return jnp.log(summed(*inputs)).sum()

        def each(*inputs):
            curvature = jax.hessian(loss, 2)(*inputs) * inputs[2][:, None] * inputs[2][None]
            return summed(*inputs), *jax.grad(loss, (0, 2))(*inputs), 1 + curvature

        return jax.jit(jax.vmap(each, axes))(*arrays)

    expected = orders(SUMS[function])
    for found, plain in zip(orders(function), expected, strict=True):
        np.testing.assert_allclose(found, plain, rtol=1e-10)
    single = jax.vmap(function, axes)(*(each.astype(np.float32) for each in arrays))
    assert single.dtype == np.float32
    np.testing.assert_allclose(single, expected[0], rtol=1e-5)


def test_a_sum_of_gains_takes_an_empty_batch():
    summed = jax.vmap(gain_sums.over_eigenvalues, (0, None, None))
    assert summed(np.ones((0, 8, 3)), np.ones((8, 3)), np.ones(5)).shape == (0, 8, 5)


def test_gradients_add_up_over_the_devices_of_a_users_own_shard_map():
    subprocess.run(
        [sys.executable, __file__], env={**os.environ, "JAX_NUM_CPU_DEVICES": "2"}, check=True
    )


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    mesh, split = Mesh(np.array(jax.devices("cpu")), ("people",)), PartitionSpec("people")
    assert mesh.size == 2
    weights, eigenvalues, ratio = map(np.random.default_rng(0).random, [(4, 8, 5), (8, 5), 5])

    def gradients(summed, wrap):
        def each(weights, ratio):
            return jax.vmap(lambda own: jnp.log(summed(own, eigenvalues, ratio)).sum())(weights)

        return jax.jit(jax.grad(lambda *inputs: wrap(each)(*inputs).sum(), (0, 1)))(weights, ratio)

    shard = jax.shard_map(mesh=mesh, in_specs=(split, PartitionSpec()), out_specs=split)
    for function, plain in SUMS.items():
        pairs = zip(gradients(function, shard), gradients(plain, jax.jit), strict=True)
        for found, expected in pairs:
            np.testing.assert_allclose(found, expected, rtol=1e-12)
