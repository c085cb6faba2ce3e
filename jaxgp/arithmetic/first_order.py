"""How a regression's results move with its kernel matrix and with its trials' weights.

These kernels have clusters of tiny eigenvalues, so eigenvectors have no usable derivative. The
basis is held fixed instead, and each result's derivative is added in closed form. A closed form
costs nothing unless its input is being differentiated. That of the weights, which is all that
recency needs, is much the cheaper for the evidence and the mean.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero
from jaxtyping import Array, Float

from jaxgp.arithmetic.gains import gains

einsum = functools.partial(jnp.einsum, precision="highest")
MatrixChange = Float[Array, "shapes k k"]
"""Uᵀ dA U."""
WeightChange = Float[Array, " m"]
"""The change in the logarithm of each stimulus's weight."""


class Regression(NamedTuple):
    """One type's regression at every shape and ratio, in the eigenbasis."""

    values: Float[Array, "shapes k"]
    vectors: Float[Array, "shapes k k"]
    basis: Float[Array, "shapes m k"]
    """The weighted stimuli in the eigenbasis."""
    data: Float[Array, "shapes k"]
    residuals: Float[Array, " m"] | None
    """The weighted feedback. Only a finite kernel needs it, since its basis leaves some out."""
    ratio: Float[Array, " ratios"]

    @property
    def is_finite(self) -> bool:
        return self.residuals is not None

    @property
    def gains(self) -> Float[Array, "shapes ratios k"]:
        return gains(self.values, self.ratio)

    @property
    def coefficients(self) -> Float[Array, "shapes ratios k"]:
        return self.gains * self.data[:, None]

    def errors(self) -> Float[Array, "shapes ratios m"]:
        """The weighted gap between the feedback and the posterior mean at each stimulus."""
        combined = einsum("lrk,lmk->lrm", self.coefficients, self.basis)
        if self.residuals is not None:
            return self.residuals[None, None] - combined
        return combined / self.ratio[None, :, None] ** 2

    def leverages(self) -> Float[Array, "shapes ratios m"]:
        """How far the posterior mean at each stimulus follows its own feedback."""
        shares = self.gains if self.is_finite else self.gains * self.values[:, None]
        return einsum("lrk,lmk->lrm", shares, self.basis**2)

    def gain_products(self, mass: Float[Array, "shapes ratios"]) -> Float[Array, "shapes k k"]:
        return einsum("lri,lrj->lij", mass[..., None] * self.gains, self.gains)


class Derivatives(NamedTuple):
    """Two linear functions, from a change, a `Regression` and any more to a change in results."""

    by_matrix: Callable[..., Any]
    by_weights: Callable[..., Any]


def with_derivatives(
    results: Any,
    derivatives: Derivatives,
    matrices: Float[Array, "shapes k k"],
    weights: Float[Array, " m"],
    *arguments: Any,
) -> Any:
    """The same results, with the derivatives added to their derivative."""
    # `vmap` must batch the results wherever it batches their derivative.
    nothing = sum(jnp.sum(jax.lax.stop_gradient(each)[:0]) for each in (matrices, weights))
    results = jax.tree.map(lambda each: each + nothing, results)
    return _with_derivatives(derivatives, results, matrices, weights, arguments)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _with_derivatives(derivatives: Derivatives, results: Any, *_: Any) -> Any:
    return results


@functools.partial(_with_derivatives.defjvp, symbolic_zeros=True)
def _with_derivatives_jvp(
    derivatives: Derivatives, primals: tuple[Any, ...], tangents: tuple[Any, ...]
) -> tuple[Any, Any]:
    results, matrices, weights, (regression, *rest) = primals
    total, matrix_change, weight_change, _ = tangents
    if not isinstance(matrix_change, SymbolicZero):
        rotated = einsum("lia,lij,ljb->lab", regression.vectors, matrix_change, regression.vectors)
        total = jax.tree.map(_added, total, derivatives.by_matrix(rotated, regression, *rest))
    if not isinstance(weight_change, SymbolicZero):
        relative = weight_change * ((weights != 0) / jnp.where(weights == 0, 1, weights))
        total = jax.tree.map(_added, total, derivatives.by_weights(relative, regression, *rest))
    guard = _no_second_derivative(matrices, weights)
    return jax.tree.map(lambda each: each + guard, results), total


def _added(change: Array | SymbolicZero, more: Array) -> Array:
    more = jnp.broadcast_to(more, change.shape)
    return more if isinstance(change, SymbolicZero) else change + more


@jax.custom_jvp
def _no_second_derivative(matrices: Array, weights: Array) -> Float[Array, ""]:
    return jnp.zeros((), matrices.dtype)


@_no_second_derivative.defjvp
def _refuse(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Array, Array]:
    raise NotImplementedError(
        "Quadrature has first derivatives only in what changes the kernel matrix (stimuli, trial "
        "weights, kernel fields, bounds on them). Take finite differences of the gradient."
    )
