"""The default engine: deterministic, differentiable sums over grids of hyperparameters."""

import functools
import itertools
import math
from typing import ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from jaxgp.function_types import FunctionType
from jaxgp.kernels import has_features
from jaxgp.learner import Learner
from jaxgp.posterior import Nodes, Posterior
from jaxgp.priors import is_fixed
from jaxgp.quadrature.curve import LearningCurve, learning_curve
from jaxgp.quadrature.focus import Focus
from jaxgp.quadrature.grid import TypeGrid
from jaxgp.quadrature.mixture import Masses, mixture_moments, signed_sums, weigh
from jaxgp.quadrature.moments import mean_sum, moment_sums
from jaxgp.quadrature.noise import Grid
from jaxgp.quadrature.resolution import Resolution
from jaxgp.quadrature.spectrum import Eigen, free_amplitude, shape_paths
from jaxgp.quadrature.stacks import by_type, split_by_stack, stacked_grid, stacks, summed, unstacked
from jaxgp.solving.engine import Engine
from jaxgp.trials import Trials

MOST_SHAPES = 3
_SHAPE_NODES = {1: 64, 2: 16, 3: 10}
_PERIOD_FACTOR = 8
"""A period's likelihood has many narrow peaks."""


class Quadrature(Engine):
    """Integrates σ, each kernel's amplitude and up to three more hyperparameters per type.

    The status is `OK` where the grid's own error estimate is within 0.01 for type probabilities,
    0.05 for the log evidence, and the larger of 0.002 and 2% of the sd for the mean and the sd.
    Elsewhere it is `IMPRECISE`: raise `level`, which doubles the nodes on every axis. A type with
    a period gains fewer, and crowds them around the period's highest peaks.

    Args:
        level: The fineness of the grid, from 0 up.

    Examples:
        >>> trials = jaxgp.Trials.collapse([0.1, 0.5, 0.9], [0.2, 0.5, 0.8])
        >>> learner = jaxgp.paper_learner(mixture="L", noise=0.1)
        >>> posterior = jaxgp.Quadrature().infer(learner, trials)
        >>> jaxgp.Status(int(posterior.status)).name
        'OK'
    """

    level: int = eqx.field(default=0, static=True)
    _is_checked: ClassVar[bool] = True

    def __check_init__(self) -> None:
        if not isinstance(self.level, int) or self.level < 0:
            raise ValueError(f"A level is a whole number from 0 up, not {self.level!r}.")

    @eqx.filter_jit
    def prepare(self, learner: Learner, trials: Trials) -> tuple[Eigen | None, ...]:
        grids = self._grids(learner, learner.remembered(trials), None)
        # Nodes that follow the feedback cannot be shared.
        return tuple(
            None if self._focused(stack[0]) else grid.spectrum.eigen
            for stack, grid in zip(stacks(learner.types), grids, strict=True)
        )

    @eqx.filter_jit
    def infer(
        self,
        learner: Learner,
        trials: Trials,
        *,
        key: PRNGKeyArray | None = None,
        cache: tuple[Eigen | None, ...] | None = None,
    ) -> Posterior:
        trials = learner.remembered(trials)
        grids = self._grids(learner, trials, cache)
        beliefs = weigh(learner, grids, self._is_checked)
        return GridPosterior(learner=learner, trials=trials, grids=grids, **beliefs._asdict())

    @eqx.filter_jit
    def learning_curve(
        self,
        learner: Learner,
        stimuli: ArrayLike,
        index: Int[Array, " n"],
        y: ArrayLike,
        mask: ArrayLike = True,
    ) -> LearningCurve:
        """What the learner expects on each trial from those before it, in one pass.

        Trial i showed stimuli[index[i]], counting from 0. Trials where `mask` is false are padding.
        An index that is not among the stimuli gives NaN results.
        """
        if not learner.count_repeats:
            raise ValueError("A learning curve in one pass needs a learner that counts repeats.")
        trials = Trials.from_index(stimuli, index, y, jnp.broadcast_to(mask, len(index)))
        return learning_curve(learner, self._grids(learner, trials, None), index, y, mask)

    def footprint(self, learner: Learner, stimuli: int, queries: int) -> int:
        total = 0
        for function_type in learner.types:
            resolution = self._resolution(function_type, learner)
            rank = 4 if has_features(function_type.kernel) else stimuli
            per_shape = rank * (stimuli + queries + 16) + resolution.ratios * (rank + 12)
            total += math.prod(resolution.shapes) * per_shape
        return total

    def _grids(
        self, learner: Learner, trials: Trials, cache: tuple[Eigen | None, ...] | None
    ) -> tuple[TypeGrid, ...]:
        """One for each stack of types."""

        def build(function_type: FunctionType, eigen: Eigen | None) -> TypeGrid:
            resolution = self._resolution(function_type, learner)
            foci = self._foci(function_type, learner, trials)
            return TypeGrid(function_type, learner.noise, trials, resolution, eigen, foci)

        pairs = zip(stacks(learner.types), cache or itertools.repeat(None), strict=bool(cache))
        return tuple(stacked_grid(build, stack, eigen) for stack, eigen in pairs)

    def _focused(self, function_type: FunctionType) -> list[str]:
        return [path for path in shape_paths(function_type) if self.level and is_period(path)]

    def _foci(
        self, function_type: FunctionType, learner: Learner, trials: Trials
    ) -> dict[str, Focus]:
        """Each pass finds the peaks more exactly, on a grid that is fine only in the period."""
        if not (focused := self._focused(function_type)):
            return {}
        function_type, learner, trials = jax.lax.stop_gradient((function_type, learner, trials))
        paths, usual = shape_paths(function_type), Quadrature()._resolution(function_type, learner)
        sizes = (
            size * 2 if path in focused else _even(size / 2)
            for path, size in zip(paths, usual.shapes, strict=True)
        )
        coarse = usual._replace(shapes=tuple(sizes))

        def sharpen(_: int, foci: dict[str, Focus]) -> dict[str, Focus]:
            masses = TypeGrid(
                function_type, learner.noise, trials, coarse, None, foci
            ).rough_marginals()
            return {path: foci[path].sharpened(masses[paths.index(path)]) for path in foci}

        return jax.lax.fori_loop(
            0, self.level + 1, sharpen, dict.fromkeys(focused, Focus.nowhere())
        )

    def _resolution(self, function_type: FunctionType, learner: Learner) -> Resolution:
        """The numbers of nodes on each of a type's axes, at this level."""
        paths, scale = shape_paths(function_type), 2.0**self.level
        if len(paths) > MOST_SHAPES:
            raise ValueError(
                f"Quadrature integrates up to {MOST_SHAPES} hyperparameters besides the amplitude, "
                f"and {function_type.name!r} has {len(paths)}. Use MCMC."
            )
        if any(map(is_period, paths)):
            scale = 1 + self.level / 2
        period_scale = _PERIOD_FACTOR * (1 + self.level)
        scales = (period_scale if is_period(path) else scale for path in paths)
        shapes = tuple(_even(_SHAPE_NODES[len(paths)] * each) for each in scales)
        has_noise, has_amplitude = not is_fixed(learner.noise), bool(free_amplitude(function_type))
        if has_noise and has_amplitude:
            noises, drop = 8 + 4 * self.level, 7.0 + 3 * self.level
            return Resolution(shapes, ratios=_even(32 * scale), noises=noises, drop=drop)
        # The posterior of σ is much narrower than that of an amplitude.
        ratios = _even(256 * scale) if has_noise else _even(48 * scale) if has_amplitude else 1
        return Resolution(shapes, ratios, noises=0, drop=0.0)


class CoarseQuadrature(Quadrature):
    """A grid with far fewer nodes and no estimate of its error, on which a fit can search."""

    _is_checked: ClassVar[bool] = False

    def _resolution(self, function_type: FunctionType, learner: Learner) -> Resolution:
        usual = super()._resolution(function_type, learner)
        # A period's narrow peaks would be missed altogether.
        shapes = tuple(
            size if is_period(path) else max(_even(size / 4), 8)
            for path, size in zip(shape_paths(function_type), usual.shapes, strict=True)
        )
        fewest_ratios = 16 if usual.noises else 1
        ratios = max(_even(usual.ratios / 4), fewest_ratios)
        return usual._replace(shapes=shapes, ratios=ratios)


def is_period(path: str) -> bool:
    return path.endswith("period")


def _even(size: float) -> int:
    return 2 * round(size / 2)


class GridPosterior(Posterior):
    """A posterior held as a grid for each stack of types, with the probability of each node."""

    grids: tuple[TypeGrid, ...]
    masses: tuple[Masses, ...]
    noise_masses: tuple[Masses, ...]

    def nodes(self) -> tuple[Nodes, ...]:
        log_offsets = split_by_stack(self.learner.log_type_prior - self.log_evidence, self.grids)
        return tuple(unstacked(by_type(TypeGrid.nodes, self.grids, log_offsets)))

    def _draw_nodes(self, key: PRNGKeyArray) -> list[Nodes]:
        draw = functools.partial(TypeGrid.draw, key=key)
        return list(unstacked(by_type(draw, self.grids, self.masses)))

    def _moments(
        self, x: Float[Array, "q d"], shared: bool
    ) -> tuple[Float[Array, " q"], Float[Array, " q"], Bool[Array, " q"]]:
        def sums(grid: TypeGrid, mass: Grid, noise_mass: Grid) -> list[Array]:
            return signed_sums(grid, mass, *moment_sums(grid, mass, noise_mass, x, shared))

        return mixture_moments(by_type(sums, self.grids, self.masses, self.noise_masses))

    def _mean(self, x: Float[Array, "q d"]) -> Float[Array, " q"]:
        return summed(by_type(functools.partial(mean_sum, x=x), self.grids, self.masses))
