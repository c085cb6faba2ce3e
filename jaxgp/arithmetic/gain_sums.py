"""Weighted sums of the gains 1 / (λ + ρ⁻²), over the eigenvalues λ or over the ratios ρ.

Each sum is the other's transpose, and their derivatives are the same sums of higher powers. As a
JAX primitive, a sum picks its method after `vmap` and `grad`: a matrix product where episodes
share the gains, and otherwise, on a CPU, one pass with few divisions that never stores them.
Eigenvalues count as constants.
"""

import functools
import string
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jaxtyping import Array, Float

Eigenvalues = Float[Array, "*batch shapes k"]
Ratios = Float[Array, "*batch ratios"]
Terms = Float[Array, "*batch shapes n"]

_MOST_UNROLLED, _FEWEST_SHAPES = 64, 8
_FACTORS = 8
"""So many denominators can be multiplied in float64, for ratios from 1e-18 up."""
_sum = Primitive("gain_sum")


def over_eigenvalues(
    weights: Float[Array, "shapes k"], eigenvalues: Eigenvalues, ratio: Ratios
) -> Float[Array, "shapes ratios"]:
    return _sum.bind(*_operands(weights, eigenvalues, ratio), power=1, of_ratios=False)


def over_ratios(
    weights: Float[Array, "shapes ratios"], eigenvalues: Eigenvalues, ratio: Ratios
) -> Float[Array, "shapes k"]:
    return _sum.bind(*_operands(weights, eigenvalues, ratio), power=1, of_ratios=True)


def _operands(weights: Terms, eigenvalues: Eigenvalues, ratio: Ratios) -> list[Array]:
    arrays = weights, jax.lax.stop_gradient(eigenvalues), ratio**-2
    # One dtype and, under `shard_map`, one set of varying axes, so that gradients add over devices.
    zero = sum(jnp.zeros_like(each, shape=()) for each in arrays)
    return [each + zero for each in arrays]


def _plain(
    weights: Terms, eigenvalues: Eigenvalues, shifts: Ratios, *, power: int, of_ratios: bool
) -> Terms:
    """The sum as one product. `weights` has the whole batch, which the others may share."""
    gains = 1 / (eigenvalues[..., None, :] + shifts[..., None, :, None]) ** power
    axes, (summed, kept) = string.ascii_uppercase[: weights.ndim - 2], "rk" if of_ratios else "kr"
    formula = f"{axes}l{summed},{axes}lrk->{axes}l{kept}"
    return jnp.einsum(formula, weights, gains, precision="highest")


def _on_cpu(
    weights: Terms, eigenvalues: Eigenvalues, shifts: Ratios, *, power: int, of_ratios: bool
) -> Terms:
    """The same sum with several fractions put over one denominator, since divisions are slow."""
    *batch, shapes, count = weights.shape
    own = jnp.broadcast_shapes(eigenvalues.shape[:-2], shifts.shape[:-1])
    if own != tuple(batch) or shapes < _FEWEST_SHAPES or count > _MOST_UNROLLED:
        return _plain(weights, eigenvalues, shifts, power=power, of_ratios=of_ratios)

    # The longer axis that is kept goes last, where the processor works on several at once.
    def fraction(i: int) -> tuple[Array, Array]:
        if of_ratios:
            return weights[..., None, :, i], (eigenvalues.mT + shifts[..., i, None, None]) ** power
        return weights[..., i, None], (eigenvalues[..., i, None] + shifts[..., None, :]) ** power

    together = max(_FACTORS // power, 1) if weights.dtype == jnp.float64 else 1
    fractions = [fraction(i) for i in range(count)]
    parts = [_added(fractions[i : i + together]) for i in range(0, count, together)]
    total = functools.reduce(jnp.add, parts)
    return total.mT if of_ratios else total


def _added(fractions: Sequence[tuple[Array, Array]]) -> Array:
    """Over a common denominator, since a division costs as much as many products."""
    above, below = fractions[0]
    for numerator, denominator in fractions[1:]:
        above, below = above * denominator + numerator * below, below * denominator
    return above / below


def _shape(weights: Any, eigenvalues: Any, shifts: Any, *, power: int, of_ratios: bool) -> Any:
    kept = (eigenvalues if of_ratios else shifts).shape[-1]
    return weights.update(shape=(*weights.shape[:-1], kept), weak_type=False)


def _batched(arrays: Sequence[Array], axes: Sequence[int | None], **form: Any) -> tuple[Terms, int]:
    pairs = list(zip(arrays, axes, strict=True))
    weights, *rest = (each[None] if at is None else jnp.moveaxis(each, at, 0) for each, at in pairs)
    size = next(each.shape[at] for each, at in pairs if at is not None)
    return _sum.bind(jnp.broadcast_to(weights, (size, *weights.shape[1:])), *rest, **form), 0


def _along_weights(change: Terms, _: Terms, *constants: Array, **form: Any) -> Terms:
    return _sum.bind(change, *constants, **form)


def _along_shifts(
    change: Ratios, weights: Terms, *constants: Array, power: int, of_ratios: bool
) -> Terms:
    higher = functools.partial(_sum.bind, power=power + 1, of_ratios=of_ratios)
    factor = -power * change[..., None, :]
    if of_ratios:
        return higher(factor * weights, *constants)
    return factor * higher(weights, *constants)


def _transposed(pull: Any, _: Any, *constants: Array, power: int, of_ratios: bool) -> list[Any]:
    pull = ad.instantiate_zeros(pull)
    return [_sum.bind(pull, *constants, power=power, of_ratios=not of_ratios), None, None]


_sum.def_impl(jax.jit(_plain, static_argnames=("power", "of_ratios")))
_sum.def_abstract_eval(_shape)
mlir.register_lowering(_sum, mlir.lower_fun(_plain, multiple_results=False))
mlir.register_lowering(_sum, mlir.lower_fun(_on_cpu, multiple_results=False), platform="cpu")
batching.primitive_batchers[_sum] = _batched
ad.defjvp(_sum, _along_weights, None, _along_shifts)
ad.primitive_transposes[_sum] = _transposed
