"""The size and order of one type's grid.

Along each axis the odd and the even nodes form two rules of half the size. Their gap, a sum with
alternating signs, is far larger than the error of the whole rule, and costs almost nothing. So
shapes are listed by parity class: which of their axes are at an odd node.
"""

import functools
import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

_PLAIN_AND_ALTERNATING = np.array([[1.0, 1.0], [1.0, -1.0]])


class Resolution(NamedTuple):
    """Numbers of nodes; each axis has one or an even number."""

    shapes: tuple[int, ...]
    ratios: int
    noises: int
    """Nodes for σ at each shape and ratio; 0 when the ratio settles σ."""
    drop: float
    """How far down from its peak, in nats, those nodes follow the density of σ."""

    @property
    def shape_indices(self) -> Int[np.ndarray, "axes shapes"]:
        """Each shape's place on each axis."""
        indices = np.indices(self.shapes).reshape(len(self.shapes), math.prod(self.shapes))
        return indices[:, np.lexsort(indices[::-1] % 2)] if self.shapes else indices

    def along_each_axis(self, values: Float[Array, " shapes"]) -> list[Float[Array, "size others"]]:
        """For each shape axis, the values with a row for each of its nodes."""
        axes = zip(self.shapes, self.shape_indices, strict=True)
        return [values[np.argsort(places).reshape(size, -1)] for size, places in axes]

    @property
    def class_signs(self) -> Float[np.ndarray, "signs classes"]:
        """Signs that alternate along each subset of the shape axes, starting with none."""
        factors = [_PLAIN_AND_ALTERNATING] * len(self.shapes)
        return functools.reduce(np.kron, factors, np.ones((1, 1)))

    def signed(self, sums: Float[Array, "*more classes q"]) -> Float[Array, "*more signs q"]:
        """The classes added under each row of `class_signs`: too few for a matrix product."""
        signs = np.array(self.class_signs[..., None], ndmin=sums.ndim + 1)
        return jnp.sum(signs * sums[..., None, :, :], axis=-2)

    @property
    def ratio_signs(self) -> Float[np.ndarray, "signs ratios"]:
        """All ones and, given more than one ratio, alternating signs."""
        return _PLAIN_AND_ALTERNATING[: self.ratios, np.arange(self.ratios) % 2]
