"""Gaussian process regression at fixed hyperparameters, by Cholesky factorisation."""

from collections.abc import Sequence

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.scipy.linalg import cho_solve, solve_triangular
from jaxtyping import Array, ArrayLike, Float

from jaxgp.arrays import as_real
from jaxgp.function_types import FunctionType
from jaxgp.kernels import FiniteKernel, Kernel, Scalar, has_features
from jaxgp.trials import Trials


@eqx.filter_jit
def log_marginal_likelihoods(
    types: Sequence[FunctionType], noise: ArrayLike, trials: Trials
) -> Float[Array, " types"]:
    """log p(feedback | type) with each kernel's fields as they stand.

    `noise` is the standard deviation σ, for all types or for each. The types are solved in two
    batches: those with finite kernels in weight space, and the rest in function space.

    Args:
        types: The types of function.
        noise: σ.
        trials: The training.

    Examples:
        >>> level = jaxgp.FunctionType("level", jaxgp.Constant())
        >>> trials = jaxgp.Trials.collapse([0.5], [0.0])
        >>> round(jaxgp.log_marginal_likelihoods([level], 1.0, trials).item(), 3)  # −½ log 4π
        -1.266
    """
    noises = jnp.broadcast_to(as_real(noise), (len(types),))
    residuals = jnp.stack([weighted_residuals(each, trials) for each in types])
    features = {
        i: weighted_features(each.kernel, trials)
        for i, each in enumerate(types)
        if has_features(each.kernel)
    }
    width = max((matrix.shape[1] for matrix in features.values()), default=0)
    padded = {i: jnp.pad(m, ((0, 0), (0, width - m.shape[1]))) for i, m in features.items()}
    grams = {
        i: weighted_gram(each.kernel, trials) for i, each in enumerate(types) if i not in features
    }

    penalties = jnp.zeros(len(types))
    for penalty, matrices in ((_weight_space_penalty, padded), (_function_space_penalty, grams)):
        if matrices:
            chosen = jnp.array(list(matrices))
            stacked = jnp.stack(list(matrices.values()))
            batch = jax.vmap(penalty)(stacked, residuals[chosen], noises[chosen])
            penalties = penalties.at[chosen].set(batch)
    penalties += trials.scatter / noises**2
    return trials.log_normaliser - trials.count * jnp.log(noises) - 0.5 * penalties


@eqx.filter_jit
def condition(
    function_type: FunctionType, noise: ArrayLike, trials: Trials, x: ArrayLike
) -> tuple[Float[Array, " q"], Float[Array, "q q"]]:
    """The posterior mean and covariance of the function at `x` (the paper's section 3.2).

    Args:
        function_type: The mean and the kernel, with its fields as they stand.
        noise: σ.
        trials: The training.
        x: The stimuli to predict.

    Examples:
        >>> level = jaxgp.FunctionType("level", jaxgp.Constant())
        >>> trials = jaxgp.Trials.collapse([0.5], [1.0])
        >>> mean, covariance = jaxgp.condition(level, 1.0, trials, [0.9])
        >>> round(mean.item(), 6), round(covariance.item(), 6)
        (0.5, 0.5)
    """
    mean, root = _mean_and_root(function_type, as_real(noise), trials, x)
    covariance = jnp.matmul(root.T, root, precision="highest")
    if has_features(function_type.kernel):
        return mean, covariance
    return mean, function_type.kernel(x) - covariance


def conditional_moments(
    function_type: FunctionType, noise: Scalar, trials: Trials, x: ArrayLike
) -> tuple[Float[Array, " q"], Float[Array, " q"]]:
    """`condition`, for the variances alone."""
    mean, root = _mean_and_root(function_type, noise, trials, x)
    variance = jnp.sum(root**2, axis=0)
    if has_features(function_type.kernel):
        return mean, variance
    return mean, jnp.maximum(function_type.kernel.diagonal(x) - variance, 0)


def _mean_and_root(
    function_type: FunctionType, noise: Scalar, trials: Trials, x: ArrayLike
) -> tuple[Float[Array, " q"], Float[Array, "k q"]]:
    """The posterior mean, and a matrix R.

    In weight space, for a kernel with features, RᵀR is the posterior covariance. In function space,
    it is what the trials take away from the prior covariance.
    """
    kernel, residuals = function_type.kernel, weighted_residuals(function_type, trials)
    if has_features(kernel):
        features = weighted_features(kernel, trials)
        factor = _cholesky(feature_products(features), noise)
        data, cross = jnp.sum(features * residuals[:, None], axis=0), kernel.features(x).T
    else:
        factor = _cholesky(weighted_gram(kernel, trials), noise)
        data, cross = residuals, trials.root_weights[:, None] * kernel(trials.stimuli, x)
    root = solve_triangular(factor, cross, lower=True)
    whitened = solve_triangular(factor, data, lower=True)
    mean = function_type.mean_at(x) + jnp.sum(root * whitened[:, None], axis=0) / noise**2
    return mean, root if has_features(kernel) else root / noise


def weighted_residuals(function_type: FunctionType, trials: Trials) -> Float[Array, " m"]:
    return trials.root_weights * (trials.means - function_type.mean_at(trials.stimuli))


def weighted_features(kernel: FiniteKernel, trials: Trials) -> Float[Array, "m p"]:
    return trials.root_weights[:, None] * kernel.features(trials.stimuli)


def weighted_gram(kernel: Kernel, trials: Trials) -> Float[Array, "m m"]:
    roots = trials.root_weights
    return jnp.outer(roots, roots) * kernel(trials.stimuli)


def feature_products(features: Float[Array, "m p"]) -> Float[Array, "p p"]:
    return jnp.matmul(features.T, features, precision="highest")


def _cholesky(matrix: Float[Array, "k k"], noise: Scalar) -> Float[Array, "k k"]:
    """The factor of I + matrix / σ², in which padding adds rows of the identity."""
    return jnp.linalg.cholesky(jnp.eye(len(matrix)) + matrix / noise**2, symmetrize_input=False)


@jax.custom_jvp
def _function_space_penalty(
    gram: Float[Array, "m m"], residuals: Float[Array, " m"], noise: Scalar
) -> Scalar:
    factor = _cholesky(gram, noise)
    whitened = solve_triangular(factor, residuals, lower=True) / noise
    return jnp.sum(whitened**2) + 2 * jnp.sum(jnp.log(jnp.diag(factor)))


@_function_space_penalty.defjvp
def _function_space_penalty_jvp(primals: tuple, tangents: tuple) -> tuple[Scalar, Scalar]:
    """The closed form takes one inverse, where differentiating the factor takes three solves."""
    (gram, residuals, noise), (gram_change, residual_change, noise_change) = primals, tangents
    factor = _cholesky(gram, noise)
    root = solve_triangular(factor, jnp.eye(len(gram)), lower=True) / noise
    whitened = jnp.sum(root * residuals[None], axis=1)
    weights = jnp.sum(root * whitened[:, None], axis=0)
    gram_gradient = feature_products(root) - jnp.outer(weights, weights)
    change = jnp.sum(gram_gradient * gram_change) + 2 * jnp.sum(weights * residual_change)
    change += 2 * (noise * jnp.trace(gram_gradient) - len(gram) / noise) * noise_change
    return jnp.sum(whitened**2) + 2 * jnp.sum(jnp.log(jnp.diag(factor))), change


def _weight_space_penalty(
    features: Float[Array, "m p"], residuals: Float[Array, " m"], noise: Scalar
) -> Scalar:
    factor = _cholesky(feature_products(features), noise)
    weights = cho_solve((factor, True), jnp.sum(features * residuals[:, None], axis=0)) / noise**2
    misfit = (residuals - jnp.sum(features * weights[None], axis=1)) / noise
    return jnp.sum(misfit**2) + jnp.sum(weights**2) + 2 * jnp.sum(jnp.log(jnp.diag(factor)))
