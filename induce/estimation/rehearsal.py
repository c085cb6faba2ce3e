"""Tries a user's response model on one unit before a fit, to name the mistakes that it shows."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from induce.estimation.scoring import Unit, unit_score
from induce.execution.batch import depends_on
from induce.messages import InputError, log
from induce.response import Response

_HAIR, _ROUNDING = 1e-10, 1e-6


def rehearse(response: Response, unit: Unit, has_padding: bool) -> None:
    """Refuse a `log_prob` of the wrong form, and warn of one that would mislead a fit."""
    name, unit = type(response).__name__, jax.tree.map(jnp.asarray, unit)

    def score(mask: Bool[Array, " width"]) -> Float[Array, ""]:
        return unit_score(response, unit._replace(mask=mask), {})[0]

    if jax.eval_shape(score, unit.mask).shape:
        raise InputError(f"{name}.log_prob must give one number: jnp.sum(each, where=mask).")
    if has_padding and not depends_on(score, unit.mask):
        log.warning(
            f"{name}.log_prob ignores its mask, so it also scores the padding of the shorter "
            "episodes, and the likelihood is wrong. Leave out the responses whose mask is false."
        )
    try:
        is_sharp = bool(_has_sharp_peak(response, unit))
    except Exception:
        return  # It has no gradient in the responses, and no fit needs one.
    if is_sharp:
        log.warning(
            f"{name}.log_prob has a sharp peak, as abs(error) gives. That makes standard errors, "
            "tests and statuses unreliable, except under --method nuts. A smooth density, such as "
            "the logistic or Student's t, has no such trouble."
        )


@eqx.filter_jit
def _has_sharp_peak(response: Response, unit: Unit) -> Bool[Array, ""]:
    """Whether the log density's gradient jumps as the responses pass their expected values."""
    expected = jnp.broadcast_to(unit_score(response, unit, {})[1], unit.observed.shape)

    def score(error: Array) -> Float[Array, ""]:
        return unit_score(response, unit._replace(observed=expected + error), {})[0]

    gradients = jax.vmap(jax.grad(score))(_HAIR * jnp.array([-10, -1, 1, 10]))
    near, far = jnp.abs(gradients[1] - gradients[2]), jnp.abs(gradients[0] - gradients[3])
    # Across a smooth peak, the gradient changes in proportion to the distance.
    return (near > far / 2) & (near > _ROUNDING)
