"""One type's kernel, diagonalised on a design for many settings of its shape.

With A = U diag(λ) Uᵀ the weighted kernel matrix and ρ = amplitude / σ, every quantity of the
regression is a sum over the gains 1 / (λ + ρ⁻²). So one eigendecomposition serves all amplitudes,
noise levels and feedback. A finite kernel uses its small matrix ΦᵀΦ in place of A.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxgp.arithmetic.eigen import eigh, kernel_eigh
from jaxgp.arithmetic.first_order import (
    Derivatives,
    MatrixChange,
    Regression,
    WeightChange,
    einsum,
    with_derivatives,
)
from jaxgp.arithmetic.gain_sums import over_eigenvalues
from jaxgp.arithmetic.gains import log_determinant
from jaxgp.arithmetic.turns import map_in_turns
from jaxgp.evidence import feature_products, weighted_features, weighted_gram, weighted_residuals
from jaxgp.function_types import FunctionType
from jaxgp.kernels import has_features
from jaxgp.trials import Trials

_SHAPES_AT_ONCE = 64
Shapes = dict[str, Float[Array, " shapes"]]
LikelihoodTerms = tuple[Float[Array, "shapes ratios"], Float[Array, "shapes ratios"]]


class Eigen(NamedTuple):
    """The eigendecomposition at each shape."""

    values: Float[Array, "shapes k"]
    vectors: Float[Array, "shapes k k"]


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
    shapes: Shapes
    trials: Trials
    roots: Float[Array, " m"]
    """Of the trials' weights. They count as constants: `with_derivatives` stands in for them."""
    matrices: Float[Array, "shapes k k"]
    eigen: Eigen
    basis: Float[Array, "shapes m k"]
    """The weighted stimuli in the eigenbasis."""
    residuals: Float[Array, " m"]
    """The weighted feedback, less the prior mean."""
    data: Float[Array, "shapes k"]
    """Those residuals in the eigenbasis."""

    def __init__(
        self,
        function_type: FunctionType,
        shapes: Shapes,
        trials: Trials,
        eigen: Eigen | None = None,
    ) -> None:
        amplitude = free_amplitude(function_type)
        self.function_type = function_type.at({amplitude: 1.0} if amplitude else {})
        self.shapes, self.trials = shapes, trials
        steady = dataclasses.replace(trials, weights=jax.lax.stop_gradient(trials.weights))
        self.roots = steady.root_weights
        if self.is_finite:
            features = self.at_each_shape(lambda kernel: weighted_features(kernel, steady))
            self.matrices = jax.vmap(feature_products)(features)
        else:
            self.matrices = self.at_each_shape(lambda kernel: weighted_gram(kernel, steady))
        if eigen is None:
            # A finite kernel's small matrix has no tiny eigenvalues to save time on.
            values, vectors = (eigh if self.is_finite else kernel_eigh)(self.matrices)
            eigen = Eigen(_without_rounding(values), vectors)
        self.eigen = eigen
        self.basis = (
            einsum("lmi,lik->lmk", features, eigen.vectors) if self.is_finite else eigen.vectors
        )
        self.residuals = weighted_residuals(function_type, steady)
        self.data = einsum("m,lmk->lk", self.residuals, self.basis)

    @property
    def is_finite(self) -> bool:
        return has_features(self.function_type.kernel)

    def queries(self, x: Float[Array, "q d"]) -> Float[Array, "shapes k q"]:
        """New stimuli in the eigenbasis: the posterior mean is Σ queries × gains × data."""
        if self.is_finite:
            cross = self.at_each_shape(lambda kernel: kernel.features(x).T)
        else:
            cross = self.at_each_shape(
                lambda kernel: self.roots[:, None] * kernel(self.trials.stimuli, x)
            )
        return einsum("lik,liq->lkq", self.eigen.vectors, cross)

    def expand(
        self, coefficients: Float[Array, "shapes k"], x: Float[Array, "q d"]
    ) -> Float[Array, " q"]:
        """Σ coefficients × `queries`, without rotating each query."""
        weights = einsum("lik,lk->li", self.eigen.vectors, coefficients)
        if self.is_finite:
            return einsum(
                "li,lqi->q", weights, self.at_each_shape(lambda kernel: kernel.features(x))
            )

        def of_some(shapes: Shapes, weights: Float[Array, "some m"]) -> Float[Array, " q"]:
            cross = _at_each(self.function_type, shapes, lambda it: it(self.trials.stimuli, x))
            # In two parts, since XLA would fuse the kernel into a single product, which is slower.
            weights = (weights * self.roots[None]).reshape(math.gcd(len(cross), 2), -1)
            return jnp.sum(einsum("ci,ciq->cq", weights, cross.reshape(*weights.shape, -1)), axis=0)

        if len(weights) <= _SHAPES_AT_ONCE:
            return of_some(self.shapes, weights)
        some = math.gcd(len(weights), _SHAPES_AT_ONCE)
        turns = jax.tree.map(lambda it: it.reshape(-1, some, *it.shape[1:]), (self.shapes, weights))
        return jnp.sum(map_in_turns(lambda turn: of_some(*turn), turns), axis=0)

    def prior_variances(self, x: Float[Array, "q d"]) -> Float[Array, "shapes q"]:
        return self.at_each_shape(lambda kernel: kernel.diagonal(x))

    def likelihood_terms(self, ratio: Float[Array, " ratios"]) -> LikelihoodTerms:
        """The misfit Q and the log determinant D in the likelihood σ⁻ⁿ exp(−Q / 2σ² − D / 2)."""
        projected = over_eigenvalues(self.data**2, self.eigen.values, ratio)
        if self.is_finite:
            misfit = jnp.maximum(jnp.sum(self.residuals**2) - projected, 0)
        else:
            misfit = projected / ratio[None] ** 2
        results = self.trials.scatter + misfit, log_determinant(self.eigen.values, ratio)
        return self.with_derivatives(
            results, Derivatives(_terms_by_matrix, _terms_by_weights), ratio
        )

    def with_derivatives(
        self,
        results: Any,
        derivatives: Derivatives,
        ratio: Float[Array, " ratios"],
        *arguments: Array,
    ) -> Any:
        """The same results, differentiable in the kernel matrix and in the trials' weights."""
        residuals = self.residuals if self.is_finite else None
        regression = Regression(*self.eigen, self.basis, self.data, residuals, ratio)
        weights = self.trials.weights
        return with_derivatives(
            results, derivatives, self.matrices, weights, regression, *arguments
        )

    def at_each_shape(self, function: Callable[[Any], Array]) -> Array:
        """A function of the kernel, at each shape."""
        return _at_each(self.function_type, self.shapes, function)


def _without_rounding(values: Float[Array, "shapes k"]) -> Float[Array, "shapes k"]:
    """Eigenvalues below zero become zero or, if rounding cannot explain them, NaN."""
    share = jnp.finfo(values.dtype).eps ** 0.25
    # The last is the largest. It too is mere rounding if the kernel vanishes at every stimulus.
    rounding = share * jnp.maximum(values[:, -1:], share)
    return jnp.where(values < -rounding, jnp.nan, jnp.maximum(values, 0))


def _at_each(
    function_type: FunctionType, shapes: Shapes, function: Callable[[Any], Array]
) -> Array:
    if not shapes:
        return function(function_type.kernel)[None]
    return jax.vmap(lambda shape: function(function_type.at(shape).kernel))(shapes)


def _terms_by_matrix(change: MatrixChange, regression: Regression) -> LikelihoodTerms:
    coefficients = regression.coefficients
    misfit = jnp.sum(einsum("lij,lrj->lri", change, coefficients) * coefficients, axis=-1)
    if not regression.is_finite:
        misfit /= -(regression.ratio[None] ** 2)
    return misfit, einsum("lk,lrk->lr", jnp.diagonal(change, 0, 1, 2), regression.gains)


def _terms_by_weights(change: WeightChange, regression: Regression) -> LikelihoodTerms:
    return (
        einsum("m,lrm->lr", change, regression.errors() ** 2),
        einsum("m,lrm->lr", change, regression.leverages()),
    )
