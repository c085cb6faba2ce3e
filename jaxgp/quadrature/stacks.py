"""Solves a learner's lines and parabolas together, as one stack.

Each is little work, but as much to trace, compile and launch as any other type. So neighbouring
types with a finite kernel and no unknowns become one type with an index, which `vmap` runs over.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from jaxgp.arrays import as_real
from jaxgp.function_types import FunctionType
from jaxgp.kernels import FiniteKernel, Point, Scalar, has_features
from jaxgp.quadrature.grid import TypeGrid

Stack = tuple[FunctionType, ...]


def stacks(types: Sequence[FunctionType]) -> Iterator[Stack]:
    """The types in their order. One that cannot be stacked is alone."""

    def is_simple(function_type: FunctionType) -> bool:
        return has_features(function_type.kernel) and not function_type.priors

    for can_stack, run in itertools.groupby(types, is_simple):
        together = tuple(run)
        yield from [together] if can_stack else ((each,) for each in together)


def stacked_grid(
    build: Callable[[FunctionType, Any], TypeGrid], stack: Stack, cache: Any
) -> TypeGrid:
    """`build(type, cache)`. With several types, each of its arrays has a first axis for them."""
    if len(stack) == 1:
        return build(stack[0], cache)

    def one(index: Int[Array, ""], cache: Any) -> TypeGrid:
        kernel = _ChosenKernel(tuple(each.kernel for each in stack), index)
        mean = _ChosenMean(tuple(each.mean for each in stack), index)
        return build(FunctionType("stack", kernel, mean=mean), cache)

    return eqx.filter_vmap(one)(jnp.arange(len(stack)), cache)


def by_type(function: Callable[..., Any], grids: Sequence[TypeGrid], *more: Sequence) -> list[Any]:
    """`function(grid, *more)` for each type.

    Each of `more`, like the result, has an entry for each stack, with a first axis for its types.
    """

    def of_stack(grid: TypeGrid, *arrays: Any) -> Any:
        if grid.count.ndim:
            return eqx.filter_vmap(function, in_axes=_axis_of_types)(grid, *arrays)
        results = function(grid, *jax.tree.map(lambda each: each[0], arrays))
        return jax.tree.map(lambda each: each[None], results)

    return [of_stack(*each) for each in zip(grids, *more, strict=True)]


def _axis_of_types(leaf: Any) -> int | None:
    """A plain number, such as a prior's bound, serves the whole stack."""
    return 0 if getattr(leaf, "ndim", 0) else None


def summed(results: Sequence[Any]) -> Any:
    """The results of `by_type`, added over all the types."""
    return jax.tree.map(lambda *each: jnp.sum(jnp.concatenate(each), axis=0), *results)


def split_by_stack(
    values: Float[Array, " types"], grids: Sequence[TypeGrid]
) -> list[Float[Array, " stack"]]:
    ends = list(itertools.accumulate(grid.count.size for grid in grids))
    return jnp.split(values, ends[:-1])


def unstacked(results: Sequence[Any]) -> Iterator[Any]:
    """The results of `by_type`, for one type after another."""
    for result in results:
        leaves, structure = jax.tree.flatten(result)
        yield from (jax.tree.unflatten(structure, each) for each in zip(*leaves, strict=True))


class _ChosenKernel(FiniteKernel):
    """One of some kernels. Features of zero pad it to the widest, and change no result."""

    kernels: tuple[Any, ...]
    index: Int[Array, ""]
    amplitude: Scalar = eqx.field(default=1.0, converter=as_real, kw_only=True)

    def basis(self, x: Point) -> Float[Array, " p"]:
        return self.features(x[None])[0]

    def features(self, x: ArrayLike) -> Float[Array, "n p"]:
        choices = [kernel.features(x) for kernel in self.kernels]
        width = max(each.shape[1] for each in choices)
        padded = (jnp.pad(each, ((0, 0), (0, width - each.shape[1]))) for each in choices)
        return jax.lax.select_n(self.index, *padded)


class _ChosenMean(eqx.Module):
    """The prior mean of the stacked type with this index."""

    means: tuple[Callable[[Point], Scalar], ...]
    index: Int[Array, ""]

    def __call__(self, x: Point) -> Scalar:
        return jax.lax.select_n(self.index, *(as_real(each(x)).reshape(()) for each in self.means))
