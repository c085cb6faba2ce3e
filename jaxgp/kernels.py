"""Covariance functions. Each is defined on one pair of points and composes with `+` and `*`."""

import abc
import contextlib
import functools
import itertools
import operator
from collections.abc import Callable
from typing import TypeGuard

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jaxgp.arithmetic.elementary import exp, squared_sine
from jaxgp.arrays import as_points, as_real

Point = Float[Array, " d"]
Scalar = Float[Array, ""]
_DIMENSIONS_TRIED = 1, 2, 5


class Kernel(eqx.Module):
    """A covariance function. A subclass keeps its hyperparameters as fields.

    End the name of any period with `period`, so that quadrature gives its narrow peaks more nodes.

    Examples:
        >>> class Brownian(jaxgp.Kernel):
        ...     def evaluate(self, x1, x2):
        ...         return jnp.min(jnp.minimum(x1, x2))
        >>> (Brownian() + 1)([0.25, 0.5]).tolist()
        [[1.25, 1.25], [1.25, 1.5]]
    """

    @abc.abstractmethod
    def evaluate(self, x1: Point, x2: Point) -> Scalar:
        """The covariance of the function's values at two points."""

    @property
    def amplitude_path(self) -> str | None:
        """The field whose square multiplies the whole kernel, if there is one.

        Quadrature integrates that field without factorising the kernel again.
        """
        return None

    def __call__(self, x1: ArrayLike, x2: ArrayLike | None = None) -> Float[Array, "n m"]:
        """The covariance matrix between two sets of stimuli, or within one."""
        rows = as_points(x1)
        columns = rows if x2 is None else as_points(x2)
        if rows.shape[1] != columns.shape[1]:
            raise ValueError(
                f"Stimuli of {rows.shape[1]} and {columns.shape[1]} dimensions cannot be compared."
            )
        with_each_column = jax.vmap(functools.partial(_covariance, self), in_axes=(None, 0))
        return jax.vmap(with_each_column, in_axes=(0, None))(rows, columns)

    def diagonal(self, x: ArrayLike) -> Float[Array, " n"]:
        """The variance at each stimulus."""
        return jax.vmap(lambda point: _covariance(self, point, point))(as_points(x))

    def __add__(self, other: "Kernel | ArrayLike") -> "Sum":
        return Sum(self, _as_kernel(other))

    def __mul__(self, other: "Kernel | ArrayLike") -> "Product":
        return Product(self, _as_kernel(other))

    __radd__ = __add__
    __rmul__ = __mul__


def _covariance(kernel: Kernel, x1: Point, x2: Point) -> Scalar:
    value = jnp.asarray(kernel.evaluate(x1, x2))
    if value.size != 1:
        raise ValueError(
            f"{type(kernel).__name__}.evaluate must give one number for a pair of points, and "
            f"gave the shape {value.shape}. Sum or multiply over their dimensions."
        )
    return value.reshape(())


class _ScaledKernel(Kernel):
    amplitude: eqx.AbstractVar[Scalar]

    @property
    def amplitude_path(self) -> str | None:
        return _if_still_true(self, "amplitude")


class FiniteKernel(_ScaledKernel):
    """amplitude² φ(x)·φ(x′), for a few features φ. Such kernels are solved in weight space."""

    @abc.abstractmethod
    def basis(self, x: Point) -> Float[Array, " p"]:
        """φ(x)."""

    def features(self, x: ArrayLike) -> Float[Array, "n p"]:
        """The design matrix Φ for which this kernel is ΦΦᵀ."""
        return self.amplitude * jax.vmap(self.basis)(as_points(x))

    def evaluate(self, x1: Point, x2: Point) -> Scalar:
        return self.amplitude**2 * jnp.sum(self.basis(x1) * self.basis(x2))


class Constant(FiniteKernel):
    """amplitude²: a constant function of unknown height.

    Args:
        amplitude: The scale of the function's values.

    Examples:
        >>> jaxgp.Constant(2.0)([0.0, 1.0]).tolist()
        [[4.0, 4.0], [4.0, 4.0]]
    """

    amplitude: Scalar = eqx.field(default=1.0, converter=as_real)

    def basis(self, x: Point) -> Float[Array, " 1"]:
        return jnp.ones(1, x.dtype)


class Linear(FiniteKernel):
    """amplitude² (1 + x·x′): a straight line of unknown height and slope.

    Args:
        amplitude: The scale of the function's values.

    Examples:
        >>> jaxgp.Linear()([2.0], [3.0]).item()
        7.0
    """

    amplitude: Scalar = eqx.field(default=1.0, converter=as_real)

    def basis(self, x: Point) -> Float[Array, " p"]:
        return jnp.concatenate([jnp.ones(1, x.dtype), x])


class Polynomial(FiniteKernel):
    """Every monomial up to `degree`, once: amplitude² (1 + xx′ + x²x′² + …) in one dimension.

    Args:
        degree: The highest total power.
        amplitude: The scale of the function's values.

    Examples:
        >>> jaxgp.Polynomial(2)([2.0], [3.0]).item()
        43.0
    """

    degree: int = eqx.field(static=True)
    amplitude: Scalar = eqx.field(default=1.0, converter=as_real, kw_only=True)

    def __check_init__(self) -> None:
        if not isinstance(self.degree, int) or self.degree < 0:
            raise ValueError(f"A degree is a whole number from 0 up, not {self.degree!r}.")

    def basis(self, x: Point) -> Float[Array, " p"]:
        monomials = [jnp.ones((), x.dtype)]
        for order in range(1, self.degree + 1):
            for factors in itertools.combinations_with_replacement(range(x.size), order):
                monomials.append(jnp.prod(jnp.stack([x[i] for i in factors])))
        return jnp.stack(monomials)


class Basis(FiniteKernel):
    """amplitude² φ(x)·φ(x′), where `functions` maps one point to the array of its features.

    Args:
        functions: φ. The function is a sum of its features, with independent normal weights.
        amplitude: The sd of those weights.

    Examples:
        >>> jaxgp.Basis(lambda x: x**3)([2.0], [1.0]).item()
        8.0
    """

    functions: Callable[[Point], Array] = eqx.field(converter=jax.tree_util.Partial)
    amplitude: Scalar = eqx.field(default=1.0, converter=as_real, kw_only=True)

    def basis(self, x: Point) -> Float[Array, " p"]:
        return as_real(self.functions(x)).ravel()


class RBF(_ScaledKernel):
    """amplitude² exp(−|x − x′|² / length²): the paper's equation 6, which has no factor ½.

    Args:
        amplitude: The scale of the function's values.
        length: The distance at which two values correlate at 1 / e.

    Examples:
        >>> round(jaxgp.RBF(length=0.5)([0.0], [0.5]).item(), 3)
        0.368
    """

    amplitude: Scalar = eqx.field(default=1.0, converter=as_real)
    length: Scalar = eqx.field(default=1.0, converter=as_real)

    def evaluate(self, x1: Point, x2: Point) -> Scalar:
        return self.amplitude**2 * exp(-jnp.sum(((x1 - x2) / self.length) ** 2))


class Periodic(_ScaledKernel):
    """amplitude² exp(sharpness² Σᵢ (cos(2π(xᵢ − x′ᵢ) / period) − 1)).

    This is the paper's equation 7, with θ₄ the sharpness, θ₅ the period, and the amplitude
    θ₃ exp(θ₄² / 2), the function's standard deviation.

    Args:
        amplitude: The scale of the function's values.
        sharpness: How much detail one cycle has.
        period: The length of a cycle.

    Examples:
        >>> round(jaxgp.Periodic(period=0.25)([0.0], [0.75]).item(), 3)
        1.0
    """

    amplitude: Scalar = eqx.field(default=1.0, converter=as_real)
    sharpness: Scalar = eqx.field(default=1.0, converter=as_real)
    period: Scalar = eqx.field(default=1.0, converter=as_real)

    def evaluate(self, x1: Point, x2: Point) -> Scalar:
        misalignment = jnp.sum(squared_sine((x1 - x2) / self.period))
        return self.amplitude**2 * exp(-2 * self.sharpness**2 * misalignment)


class Sum(Kernel):
    """`left + right`."""

    left: Kernel
    right: Kernel

    def evaluate(self, x1: Point, x2: Point) -> Scalar:
        return self.left.evaluate(x1, x2) + self.right.evaluate(x1, x2)


class Product(Kernel):
    """`left * right`."""

    left: Kernel
    right: Kernel

    def evaluate(self, x1: Point, x2: Point) -> Scalar:
        return self.left.evaluate(x1, x2) * self.right.evaluate(x1, x2)

    @property
    def amplitude_path(self) -> str | None:
        for side in ("left", "right"):
            if path := getattr(self, side).amplitude_path:
                return _if_still_true(self, f"{side}.{path}")
        return None


def has_features(kernel: Kernel) -> TypeGuard[FiniteKernel]:
    """Whether the kernel is the product of its features, and so can be solved in weight space."""
    return isinstance(kernel, FiniteKernel) and not _is_redefined(kernel)


def _is_redefined(kernel: Kernel) -> bool:
    """Whether a subclass has changed the covariance, which puts its parent's shortcuts in doubt."""
    return type(kernel).evaluate.__module__ != __name__


def _if_still_true(kernel: Kernel, path: str) -> str | None:
    """An inherited amplitude's path, unless a subclass has added what it does not scale."""
    if not _is_redefined(kernel):
        return path
    verdicts = []
    for dimensions in _DIMENSIONS_TRIED:
        # The kernel may be made for stimuli of one size, and fail in its own way on others.
        with jax.ensure_compile_time_eval(), contextlib.suppress(Exception):
            verdicts.append(_is_scaled_by(kernel, path, dimensions))
    return path if verdicts and all(verdicts) else None


def _is_scaled_by(kernel: Kernel, path: str, dimensions: int) -> bool:
    """Whether twice the field gives four times the covariance, on and around the display."""
    rng = np.random.default_rng(0)

    def stand_in(leaf: ArrayLike) -> ArrayLike:
        is_real = isinstance(leaf, float) or eqx.is_inexact_array(leaf)
        return jnp.asarray(rng.uniform(0.3, 0.9, np.shape(leaf))) if is_real else leaf

    # The kernel's own numbers may be traced, and so have no values yet.
    tried, x = jax.tree.map(stand_in, kernel), rng.uniform(-0.5, 1.5, (32, dimensions))
    once, twice = (
        eqx.tree_at(operator.attrgetter(path), tried, jnp.asarray(it))(x) for it in (1.0, 2.0)
    )
    return bool(np.allclose(twice, 4 * np.asarray(once), rtol=1e-5, atol=1e-30))


def _as_kernel(term: Kernel | ArrayLike) -> Kernel:
    return term if isinstance(term, Kernel) else Constant(jnp.sqrt(as_real(term)))
