"""One type's kernel, diagonalised on a design for many settings of its shape.

With A = U diag(λ) Uᵀ the weighted kernel matrix and ρ = amplitude / σ, every quantity of the
regression is a sum over the gains 1 / (λ + ρ⁻²). So one eigendecomposition serves all amplitudes,
noise levels and feedback. A finite kernel uses its small matrix ΦᵀΦ in place of A.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero
from jaxtyping import Array, Float

from jaxgp.arithmetic.gain_sums import over_eigenvalues
from jaxgp.arithmetic.gains import gains, log_determinant
from jaxgp.evidence import feature_products, weighted_features, weighted_gram, weighted_residuals
from jaxgp.function_types import FunctionType
from jaxgp.kernels import FiniteKernel, Kernel
from jaxgp.trials import Trials

Eigen = tuple[Float[Array, "shapes k"], Float[Array, "shapes k k"]]
einsum = functools.partial(jnp.einsum, precision="highest")


def free_amplitude(function_type: FunctionType) -> str | None:
    """The path of the type's overall amplitude, if it has one with a prior."""
    path = function_type.kernel.amplitude_path
    return path if path in function_type.priors else None


def shape_paths(function_type: FunctionType) -> list[str]:
    """The unknown hyperparameters that need a decomposition for each value."""
    return [path for path in function_type.priors if path != free_amplitude(function_type)]


class Spectrum(eqx.Module):
    """The decompositions at `shapes`, with any free amplitude set to 1."""

    function_type: FunctionType
    shapes: dict[str, Float[Array, " shapes"]]
    trials: Trials
    eigen: Eigen

    def __init__(
        self,
        function_type: FunctionType,
        shapes: dict[str, Float[Array, " shapes"]],
        trials: Trials,
        eigen: Eigen | None = None,
    ) -> None:
        amplitude = free_amplitude(function_type)
        self.function_type = function_type.at({amplitude: 1.0} if amplitude else {})
        self.shapes, self.trials = shapes, trials
        if eigen is None:
            matrices = jax.lax.stop_gradient(_matrices(self.function_type, shapes, trials))
            values, vectors = jnp.linalg.eigh(matrices, symmetrize_input=False)
            eigen = jnp.maximum(values, 0), vectors
        self.eigen = eigen

    @property
    def is_finite(self) -> bool:
        return isinstance(self.function_type.kernel, FiniteKernel)

    def gains(self, ratio: Float[Array, " ratios"]) -> Float[Array, "shapes ratios k"]:
        return gains(self.eigen[0], ratio)

    def data(self) -> Float[Array, "shapes k"]:
        """The feedback in the eigenbasis."""
        residuals = weighted_residuals(self.function_type, self.trials)
        basis = self.eigen[1]
        if self.is_finite:
            features = self.each(lambda kernel: weighted_features(kernel, self.trials))
            basis = einsum("lmi,lik->lmk", features, basis)
        return einsum("m,lmk->lk", residuals, basis)

    def queries(self, x: Float[Array, "q d"]) -> Float[Array, "shapes k q"]:
        """New stimuli in the eigenbasis: the posterior mean is Σ queries × gains × data."""
        if self.is_finite:
            cross = self.each(lambda kernel: kernel.features(x).T)
        else:
            roots = self.trials.root_weights[:, None]
            cross = self.each(lambda kernel: roots * kernel(self.trials.stimuli, x))
        return einsum("lik,liq->lkq", self.eigen[1], cross)

    def expand(
        self, coefficients: Float[Array, "shapes k"], x: Float[Array, "q d"]
    ) -> Float[Array, " q"]:
        """Σ coefficients × `queries`, without rotating each query."""
        weights = einsum("lik,lk->li", self.eigen[1], coefficients)
        if self.is_finite:
            return einsum("li,lqi->q", weights, self.each(lambda kernel: kernel.features(x)))
        cross = self.each(lambda kernel: kernel(self.trials.stimuli, x))
        # In two parts, since XLA would fuse the kernel into a single product, which is slower.
        parts = math.gcd(len(cross), 2)
        weights = (weights * self.trials.root_weights[None]).reshape(parts, -1)
        return jnp.sum(einsum("ci,ciq->cq", weights, cross.reshape(*weights.shape, -1)), axis=0)

    def prior_variances(self, x: Float[Array, "q d"]) -> Float[Array, "shapes q"]:
        return self.each(lambda kernel: kernel.diagonal(x))

    def fit(
        self, ratio: Float[Array, " ratios"]
    ) -> tuple[Float[Array, "shapes ratios"], Float[Array, "shapes ratios"]]:
        """Q and D in the likelihood σ⁻ⁿ exp(−Q / 2σ² − D / 2)."""
        gains, data = self.gains(ratio), self.data()
        projected = over_eigenvalues(data**2, self.eigen[0], ratio)
        if self.is_finite:
            total = jnp.sum(weighted_residuals(self.function_type, self.trials) ** 2)
            misfit = jnp.maximum(total - projected, 0)
        else:
            misfit = projected / ratio[None] ** 2
        size = log_determinant(self.eigen[0], ratio)
        shifts = self.first_order(_fit_change, gains, data, ratio, self.is_finite)
        return self.trials.scatter + misfit + shifts[0], size + shifts[1]

    def first_order(self, change: Callable[..., Any], *arguments: Any) -> Any:
        """Zeros, whose derivative is `change(Uᵀ dA U, *arguments)`.

        These kernels have clusters of tiny eigenvalues, so eigenvectors have no usable
        derivative. The basis is held fixed instead, and a result's dependence on the matrix is
        added through this term, which costs nothing unless the matrix is being differentiated.
        """

        def linear(tangent: Array, vectors: Array, *rest: Any) -> Any:
            return change(einsum("lia,lij,ljb->lab", vectors, tangent, vectors), *rest)

        matrices = _matrices(self.function_type, self.shapes, self.trials)
        arrays = jax.tree.map(jnp.asarray, arguments)
        return _derivative_only(linear, matrices, self.eigen[1], *arrays)

    def each(self, function: Callable[[Any], Array]) -> Array:
        return _each_shape(function, self.function_type, self.shapes)


def _each_shape(
    function: Callable[[Any], Array], function_type: FunctionType, shapes: dict[str, Array]
) -> Array:
    if not shapes:
        return function(function_type.kernel)[None]
    return jax.vmap(lambda shape: function(function_type.at(shape).kernel))(shapes)


def _matrices(
    function_type: FunctionType, shapes: dict[str, Array], trials: Trials
) -> Float[Array, "shapes k k"]:
    def matrix(kernel: Kernel) -> Float[Array, "k k"]:
        if isinstance(kernel, FiniteKernel):
            return feature_products(weighted_features(kernel, trials))
        return weighted_gram(kernel, trials)

    return _each_shape(matrix, function_type, shapes)


def _fit_change(
    change: Float[Array, "shapes k k"],
    gains: Float[Array, "shapes ratios k"],
    data: Float[Array, "shapes k"],
    ratio: Float[Array, " ratios"],
    is_finite: Array,
) -> tuple[Float[Array, "shapes ratios"], Float[Array, "shapes ratios"]]:
    coefficients = gains * data[:, None, :]
    quadratic = jnp.sum(einsum("lij,lrj->lri", change, coefficients) * coefficients, axis=-1)
    scale = jnp.where(is_finite, 1, -(ratio**-2))
    return quadratic * scale[None], einsum("lk,lrk->lr", jnp.diagonal(change, 0, 1, 2), gains)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _derivative_only(linear: Callable[..., Any], matrices: Array, *arguments: Array) -> Any:
    return _zeros(linear, (matrices, *arguments))


@functools.partial(_derivative_only.defjvp, symbolic_zeros=True)
def _derivative_only_jvp(
    linear: Callable[..., Any], primals: tuple[Array, ...], tangents: tuple[Any, ...]
) -> tuple[Any, Any]:
    zeros, guard = _zeros(linear, primals), _no_second_derivative(primals[0])
    values = jax.tree.map(lambda zero: zero + guard, zeros)
    if isinstance(tangents[0], SymbolicZero):
        return values, zeros
    return values, linear(tangents[0], *primals[1:])


def _zeros(linear: Callable[..., Any], arguments: tuple[Array, ...]) -> Any:
    """`vmap` must batch these wherever it batches their derivative, so they use every argument."""
    nothing = sum(jnp.sum(jax.lax.stop_gradient(each).ravel()[:0]) for each in arguments)
    shapes = jax.eval_shape(linear, *arguments)
    return jax.tree.map(lambda each: jnp.full(each.shape, nothing, each.dtype), shapes)


@jax.custom_jvp
def _no_second_derivative(matrices: Array) -> Float[Array, ""]:
    return jnp.zeros((), matrices.dtype)


@_no_second_derivative.defjvp
def _refuse(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    raise NotImplementedError(
        "Quadrature has first derivatives only in what changes the kernel matrix (stimuli, trial "
        "weights, kernel fields, bounds on them). Take finite differences of the gradient."
    )
