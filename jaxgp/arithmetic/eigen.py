"""Eigendecompositions of very many small matrices, in the way that suits each device.

On a card, past 32 × 32, NVIDIA's solver takes about 20 kB of scratch for each row of each matrix.
That is 60 times the size of a matrix of 40 × 40, and the compiler cannot see it. On a CPU, LAPACK's
solver spends time on eigenvalues that are mere rounding, and makes the cores wait for each other.
"""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Matrices = Float[Array, "*batch shapes k k"]
Decompositions = tuple[Float[Array, "*batch shapes k"], Matrices]
_LARGEST_WITHOUT_SCRATCH = 32
_ROWS_AT_ONCE = 2**17
"""Their scratch is under 3 GB, and they are enough to fill an H100."""
_LARGEST_WITHOUT_LOCKS = 32
"""Past this size LAPACK works in blocks, which take the lock however the matrix was reduced."""


def eigh(matrices: Matrices) -> Decompositions:
    """The eigenvalues and eigenvectors of symmetric matrices, which count as constants."""
    matrices = jax.lax.stop_gradient(matrices)
    is_small = matrices.shape[-1] <= _LARGEST_WITHOUT_SCRATCH
    return _plain(matrices) if is_small else _in_turns(matrices)


def kernel_eigh(matrices: Matrices) -> Decompositions:
    """`eigh` for kernel matrices, many of whose eigenvalues are no more than rounding."""
    return jax.lax.platform_dependent(jax.lax.stop_gradient(matrices), cpu=_on_cpu, default=eigh)


def _on_cpu(matrices: Matrices) -> Decompositions:
    """LAPACK would refine each tiny eigenvalue to its own last digit, so all are raised first.

    They are raised by the smallest entry of the diagonal, leaving out padding. That loses no more
    than rounding the entries did. A larger shift would drown the stimuli that have little weight.
    """
    diagonal = jnp.linalg.diagonal(matrices)
    largest = jnp.max(diagonal, axis=-1, keepdims=True)
    shift = jnp.min(jnp.where(diagonal > 0, diagonal, largest), axis=-1, keepdims=True)
    identity = jnp.broadcast_to(jnp.eye(matrices.shape[-1], dtype=shift.dtype), matrices.shape)
    solve = _without_locks if matrices.shape[-1] <= _LARGEST_WITHOUT_LOCKS else _plain
    values, vectors = solve(matrices + shift[..., None] * identity)
    return values - shift, vectors


def _without_locks(matrices: Matrices) -> Decompositions:
    """Make the matrices tridiagonal by the routine for any matrix, and not for a symmetric one.

    The work is about the same. But in OpenBLAS the latter takes a lock twice for each row, and all
    the threads of a process share that lock.
    """
    reduced, factors = jax.lax.linalg.hessenberg(matrices)
    # The reflections start at the second row, so the first gets one that does nothing.
    reflections = jax.lax.linalg.householder_product(
        *map(_zero_first, (reduced[..., :-1], factors))
    )
    # Above the tridiagonal there is rounding, which `_plain` does not read.
    values, vectors = _plain(jnp.triu(reduced, -1))
    return values, reflections @ vectors


def _zero_first(array: Float[Array, "*rows n"]) -> Float[Array, "*rows n+1"]:
    return jnp.pad(array, [(0, 0)] * (array.ndim - 1) + [(1, 0)])


def _plain(matrices: Matrices) -> Decompositions:
    """From the lower triangle alone."""
    values, vectors = jnp.linalg.eigh(matrices, symmetrize_input=False)
    return values, vectors


@jax.custom_batching.custom_vmap
def _in_turns(matrices: Matrices) -> Decompositions:
    """The turns divide the shapes, since the batch may be spread over several devices."""
    *batch, shapes, size, _ = matrices.shape
    rows_per_shape = math.prod(batch) * size
    if jax.export.is_symbolic_dim(rows_per_shape) or rows_per_shape * shapes <= _ROWS_AT_ONCE:
        return _plain(matrices)
    at_once = 2 ** int(math.log2(max(_ROWS_AT_ONCE / rows_per_shape, 1)))
    values, vectors = jax.lax.map(_plain, jnp.moveaxis(matrices, -3, 0), batch_size=at_once)
    return jnp.moveaxis(values, 0, -2), jnp.moveaxis(vectors, 0, -3)


@_in_turns.def_vmap
def _batched(size: int, _: list[bool], matrices: Matrices) -> tuple[Decompositions, tuple]:
    """The turns are counted afresh after each `vmap`, when more of the batch is in sight."""
    return _in_turns(matrices), (True, True)
