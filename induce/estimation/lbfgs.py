"""Many minimisations over the unit cube at once, by Optax's L-BFGS.

Each takes one evaluation a step, so that none waits for another's line search. A position is
(1 + sin u) / 2, which reaches a bound at a finite u and has no plateau beside it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float, Int

from induce.progress import stage

Points = Float[np.ndarray, "lanes problems d"]
Losses = Float[np.ndarray, "lanes problems"]
Open = Bool[np.ndarray, "*lanes problems"]
Objective = Callable[[Points, Int[np.ndarray, " lanes"], Open], tuple[Losses, Points]]

MOST_STEPS = 1500
TOLERANCE = 1e-4
"""In nats: what a step may gain, and promise to gain, for three steps in a row."""
SAME_OPTIMUM = 0.1
"""In nats."""
_REVIEW, _PATIENCE = 12, 10
_SMALL, _BLOCKS = (256, 12), 16
_LBFGS = optax.scale_by_lbfgs(memory_size=30)


class Minima(NamedTuple):
    points: Points
    losses: Losses
    converged: Bool[np.ndarray, "lanes problems"]


class _State(NamedTuple):
    point: Array
    loss: Array
    slope: Array
    direction: Array
    memory: Any
    step: Array
    bracket: Array
    """Steps that proved too short and too long."""
    tries: Array
    calm: Array
    """How many steps in a row have gained next to nothing."""
    failed: Array


def descend(
    objective: Objective,
    starts: Points,
    starts_each: int,
    finalists: int | None = None,
    wanted: Bool[np.ndarray, "lanes problems"] | None = None,
    steps: int | None = None,
) -> Minima:
    """Each problem has `starts_each` starts in a row, and one that cannot catch up is left.

    After the second review, only the best `finalists` of them go on. By default every search is
    `wanted`.
    """
    angles = np.arcsin(2 * np.clip(starts, 1e-6, 1 - 1e-6) - 1)
    losses, gradients, rows = np.zeros(starts.shape[:2]), np.zeros(starts.shape), _Rows(starts)

    def evaluate(angles: Points, active: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # A problem's open searches take the first lanes of their run, so that fewer are evaluated.
        runs = np.arange(len(active))[:, None] // starts_each
        order = np.argsort(2 * runs + ~active, axis=0, kind="stable")
        lanes = np.flatnonzero(np.take_along_axis(active, order, axis=0).any(axis=1))
        at = order[lanes], np.arange(active.shape[1])
        losses[at], slopes = objective((1 + np.sin(angles[at])) / 2, lanes, active[at])
        gradients[at] = slopes * np.cos(angles[at]) / 2
        return rows.pack(losses), rows.pack(gradients)

    left = np.zeros(losses.shape, bool) if wanted is None else ~wanted
    still_open = int(np.sum(~left))
    with stage("Searching", still_open) as advance:
        state = _begin(rows.pack(angles), *evaluate(angles, ~left))
        reviewed = rows.unpack(state.loss)
        for count in range(1, steps or MOST_STEPS):
            if count % _REVIEW == 0:
                now = rows.unpack(state.loss)
                races = now.reshape(-1, starts_each, now.shape[1])
                with np.errstate(invalid="ignore"):
                    behind = now - races.min(axis=1).repeat(starts_each, axis=0)
                    left |= behind > _PATIENCE * (reviewed - now) + 1
                if finalists is not None and count == 2 * _REVIEW:
                    left |= races.argsort(axis=1).argsort(axis=1).reshape(now.shape) >= finalists
                reviewed = now
            active = ~(left | rows.unpack(state.failed) | (rows.unpack(state.calm) >= 3))
            advance(still_open - (still_open := int(active.sum())))
            if not still_open:
                break
            point, step, direction = map(rows.unpack, (state.point, state.step, state.direction))
            trial = point + step[..., None] * direction
            state = _advance(state, *evaluate(trial, active), rows.pack(active))
    converged = rows.unpack((state.calm >= 3) & ~state.failed)
    return Minima((1 + np.sin(rows.unpack(state.point))) / 2, rows.unpack(state.loss), converged)


class _Rows:
    """A row per lane and problem. Small searches are padded to one shape, to compile once."""

    def __init__(self, starts: Points) -> None:
        self._shape, self._size = starts.shape, (starts[..., 0].size, starts.shape[2])
        spare = np.subtract(_SMALL, self._size)
        self._padding = [(0, each) for each in spare * (spare.min() >= 0)]

    def pack(self, values: np.ndarray) -> np.ndarray:
        return np.pad(
            values.reshape(self._size[: values.ndim - 1]), self._padding[: values.ndim - 1]
        )

    def unpack(self, rows: Array) -> np.ndarray:
        kept = tuple(map(slice, self._size[: rows.ndim]))
        return np.asarray(rows)[kept].reshape(self._shape[: rows.ndim + 1])


def _from(point: Array, loss: Array, gradient: Array, memory: Any, calm: Any) -> _State:
    uphill, memory = _LBFGS.update(gradient, memory, point)
    # No first try moves a parameter by more than a quarter of its scale.
    step = jnp.minimum(1, 0.5 / jnp.max(jnp.abs(uphill)))
    is_sound = jnp.isfinite(loss) & jnp.all(jnp.isfinite(uphill))
    loss, bracket = jnp.where(jnp.isfinite(loss), loss, jnp.inf), jnp.array([0, jnp.inf])
    slope, tries = -gradient @ uphill, jnp.zeros((), int)
    direction, step = jnp.nan_to_num(-uphill), jnp.nan_to_num(step)
    return _State(
        point, loss, slope, direction, memory, step, bracket, tries, tries + calm, ~is_sound
    )


@jax.jit
@jax.vmap
def _begin(point: Array, loss: Array, gradient: Array) -> _State:
    return _from(point, loss, gradient, _LBFGS.init(point), 0)


@jax.jit
def _advance(state: _State, loss: Array, gradient: Array, active: Bool[Array, " rows"]) -> _State:
    """Steps the active rows a block at a time, so that the last few searches cost little."""
    size = -(-len(active) // _BLOCKS)
    blocks = jnp.flatnonzero(active, size=_BLOCKS * size, fill_value=len(active)).reshape(-1, size)

    def advance_block(number: Array, state: _State) -> _State:
        rows = blocks[number]
        stepped = _step(*jax.tree.map(lambda each: each[rows], (state, loss, gradient)))
        return jax.tree.map(lambda old, new: old.at[rows].set(new, mode="drop"), state, stepped)

    return jax.lax.fori_loop(0, -(-jnp.sum(active) // size), advance_block, state)


@jax.vmap
def _step(state: _State, loss: Array, gradient: Array) -> _State:
    """One step of a search for the weak Wolfe conditions, which also copes with kinks."""
    step, gain = state.step, state.loss - loss
    point, tolerance = state.point + step * state.direction, TOLERANCE + 1e-9 * jnp.abs(state.loss)
    is_finite = jnp.isfinite(loss) & jnp.all(jnp.isfinite(gradient))
    has_fallen = is_finite & (gain >= -1e-4 * step * state.slope)
    has_levelled = gradient @ state.direction >= 0.9 * state.slope

    accepted = _from(point, loss, gradient, state.memory, 0)
    is_calm = (gain < tolerance) & (-accepted.slope < tolerance)
    accepted = accepted._replace(calm=jnp.where(is_calm, state.calm + 1, 0))

    short = jnp.where(has_fallen, step, state.bracket[0])
    long = jnp.where(has_fallen, state.bracket[1], step)
    parabola = jnp.nan_to_num(state.slope * step / (2 * (gain + state.slope * step)))
    share = jnp.where(short == 0, jnp.clip(parabola, 0.1, 0.5), 0.5)
    following = jnp.where(jnp.isinf(long), 4 * step, short + share * (long - short))
    searching = state._replace(
        step=following, bracket=jnp.stack([short, long]), tries=state.tries + 1
    )

    # A search that finds nothing to gain forgets the curvature, and tries straight downhill.
    is_stuck = (state.tries >= 25) | (-state.slope * long < tolerance / 100)
    before = (state.point, state.loss, state.memory.updates)
    here: tuple[Array, Array, Array] = _choose(has_fallen, (point, loss, gradient), before)
    has_gained = has_fallen & (gain >= tolerance)
    restarted = _from(*here, _LBFGS.init(point), jnp.where(has_gained, 0, state.calm + 1))
    restarted = restarted._replace(failed=restarted.failed | ~is_finite)

    return _choose(has_fallen & has_levelled, accepted, _choose(is_stuck, restarted, searching))


def _choose(condition: Array, first: Any, second: Any) -> Any:
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), first, second)
