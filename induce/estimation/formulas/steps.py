"""The steps by which each person's normal moves towards the best one.

Newton's step is exact for a quadratic log likelihood. For any other it ignores how the best mean
and the best width depend on each other, and alone it would take dozens of turns. BFGS corrects it.
"""

import numpy as np
from jaxtyping import Bool, Float

Normals = Float[np.ndarray, "people q 1+q"]
"""Each person's mean m, and then the lower triangular root C of their covariance."""
Steps = Float[np.ndarray, "people entries"]
"""A shift of m in its own sds, and a triangular factor on C whose diagonal is held as √2 log.

Near its peak, the bound then curves alike along every entry, so that Newton's step is its gradient.
"""
Corrections = Float[np.ndarray, "people entries entries"]
Flags = Bool[np.ndarray, " people"]

NEAR = 1.0
"""In sds: how close to its best a normal must be for its steps to be corrected."""
_LONGEST_SHIFT = 1.5
"""In the prior's sds."""
_LEAST_PRECISION = 0.25
"""As a share of the last step's, so that a normal at most doubles its width in a step."""


def newton_step(
    normals: Normals, moments: Float[np.ndarray, "people q 1+q"]
) -> tuple[Steps, Float[np.ndarray, " people"]]:
    """The step, and the normal's distance from its best in sds, from the gradient's `moments`."""
    roots, diagonal = normals[..., 1:], np.arange(normals.shape[1])
    whitened = np.nan_to_num(roots.mT @ (moments - normals), posinf=0, neginf=0)
    values, axes = np.linalg.eigh(-whitened[..., 1:])  # It reads the lower triangle alone.
    values = values.clip(_LEAST_PRECISION)
    shift = axes / values[:, None] @ axes.mT @ whitened[..., :1]
    distance = np.sqrt(
        np.sum(shift * whitened[..., :1], axis=(1, 2)) + np.sum(np.log(values) ** 2, axis=1)
    )
    length = np.linalg.norm(roots @ shift, axis=1, keepdims=True)
    shift /= np.maximum(length / _LONGEST_SHIFT, 1)
    factor = np.linalg.cholesky(axes / values.clip(max=1e8)[:, None] @ axes.mT)
    factor[:, diagonal, diagonal] = np.sqrt(2) * np.log(factor[:, diagonal, diagonal])
    return np.concatenate([shift, factor], axis=2).reshape(len(normals), -1), distance


def moved(normals: Normals, step: Steps) -> Normals:
    """The normals after a step."""
    change, diagonal = step.reshape(normals.shape).copy(), np.arange(normals.shape[1])
    change[:, diagonal, 1 + diagonal] = np.exp(change[:, diagonal, 1 + diagonal] / np.sqrt(2))
    result = normals[..., 1:] @ change
    result[..., 0] += normals[..., 0]
    return result


def corrected(newton: Steps, correction: Corrections) -> Steps:
    """Newton's step as corrected, but never beyond where a correction can be trusted."""
    step = (correction @ newton[..., None])[..., 0]
    longest = np.maximum(np.linalg.norm(newton, axis=1, keepdims=True), NEAR)
    return step / np.maximum(np.linalg.norm(step, axis=1, keepdims=True) / longest, 1)


def taught(correction: Corrections, step: Steps, change: Steps, is_near: Flags) -> Corrections:
    """The correction under which the `change` in Newton's step explains the `step` that caused it.

    A person who is not near their best has none.
    """
    bend, identity = np.sum(step * change, axis=1), np.eye(step.shape[1])
    # A step along which the bound does not curve downwards teaches nothing.
    scaled = (step / np.where(is_near & (bend > 0), bend, np.inf)[:, None])[..., None]
    rest = identity - scaled * change[:, None]
    updated = rest @ correction @ rest.mT + scaled * step[:, None]
    return np.where(is_near[:, None, None], updated, identity)
