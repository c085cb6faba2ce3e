"""Priors on positive hyperparameters, as the engines see them: on a logarithmic axis."""

import math
from typing import TypeAlias

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray
from numpyro.distributions import Distribution, LogUniform, TruncatedNormal, constraints

from jaxgp.arrays import as_real

Prior: TypeAlias = Distribution | Float[Array, ""]
"""A NumPyro distribution, or a number that fixes the hyperparameter."""

OPEN_LOWER_END, OPEN_UPPER_END = 1e-4, 1e3
"""Where a prior that reaches zero or infinity is cut, in unit scale."""


class BoundedLogNormal(Distribution):
    """log θ is normal around log `median`, with sd `spread`, and is cut at the bounds.

    Quadrature's nodes follow the bounds alone, so the median is a smooth parameter to fit.

    Args:
        median: That of θ, before the cut.
        spread: The sd of log θ.
        low: The lower bound.
        high: The upper bound.

    Examples:
        >>> prior = jaxgp.BoundedLogNormal(1.0, 1.0, 0.01, 100.0)
        >>> round(jnp.exp(prior.log_prob(1.0)).item(), 3)
        0.399
    """

    pytree_data_fields = ("median", "spread", "low", "high")

    def __init__(
        self, median: ArrayLike, spread: ArrayLike, low: ArrayLike, high: ArrayLike
    ) -> None:
        self.median, self.spread, self.low, self.high = map(as_real, (median, spread, low, high))
        super().__init__(validate_args=False)

    @property
    def support(self) -> constraints.Constraint:
        return constraints.interval(self.low, self.high)

    def sample(self, key: PRNGKeyArray, sample_shape: tuple[int, ...] = ()) -> Float[Array, "..."]:
        centre, low, high = map(jnp.log, (self.median, self.low, self.high))
        logarithm = TruncatedNormal(centre, self.spread, low=low, high=high, validate_args=False)
        return jnp.exp(logarithm.sample(key, sample_shape))

    def log_prob(self, value: ArrayLike) -> Float[Array, "..."]:
        log_value, centre = jnp.log(value), jnp.log(self.median)
        # A bound at 0 or infinity would give the spread a gradient of 0 × inf.
        ends = (jnp.log(each).clip(-1e6, 1e6) for each in (self.low, self.high))
        low, high = ((end - centre) / self.spread for end in ends)
        log_mass = _log_normal_mass(*jnp.broadcast_arrays(low, high))
        log_size = jnp.log(math.sqrt(2 * math.pi) * self.spread) + log_mass
        return -(((log_value - centre) / self.spread) ** 2) / 2 - (log_value + log_size)


@jax.custom_jvp
def _log_normal_mass(low: Float[Array, "..."], high: Float[Array, "..."]) -> Float[Array, "..."]:
    """log(Φ(high) − Φ(low)), in far fewer operations to compile than NumPyro's."""
    # Mirrored into the upper tail, where erfc keeps its precision.
    ends = jnp.stack([jnp.maximum(low, -high), jnp.maximum(high, -low)]) / math.sqrt(2)
    asymptote = -(ends**2) - 0.5 / ends**2 - jnp.log(math.sqrt(math.pi) * ends)
    last = math.sqrt(-0.9 * math.log(jnp.finfo(ends.dtype).tiny))
    near, far = jax.lax.select(ends > last, asymptote, jnp.log(jax.lax.erfc(ends)))
    return near + jnp.log(-jnp.expm1(far - near) / 2)


@_log_normal_mass.defjvp
def _log_normal_mass_jvp(
    primals: tuple[Array, ...], tangents: tuple[Array, ...]
) -> tuple[Array, Array]:
    value = _log_normal_mass(*primals)
    low, high = (jnp.exp(-(each**2) / 2 - value) / math.sqrt(2 * math.pi) for each in primals)
    return value, high * tangents[1] - low * tangents[0]


def is_fixed(prior: Prior) -> bool:
    return not isinstance(prior, Distribution)


def check_prior(name: str, prior: Prior) -> None:
    """Refuse a prior that is not on positive scalars, as far as its values are known."""
    if not isinstance(prior, Distribution):
        shape, lowest, allowed = prior.shape, prior, lambda value: value > 0
    else:
        shape, allowed = prior.shape(), lambda value: value >= 0
        lowest = getattr(prior.support, "lower_bound", -math.inf)
    if shape != () or not (isinstance(lowest, jax.core.Tracer) or allowed(float(lowest))):
        raise ValueError(
            f"The prior of {name!r} must be over one positive number, "
            "such as numpyro.distributions.LogUniform(0.01, 10)."
        )


def log_bounds(prior: Prior) -> tuple[Float[Array, ""], Float[Array, ""]]:
    """The ends of the prior's logarithmic axis."""
    if not isinstance(prior, Distribution):
        return jnp.log(prior), jnp.log(prior)
    lower = as_real(prior.support.lower_bound)
    upper = as_real(getattr(prior.support, "upper_bound", math.inf))
    return (
        jnp.log(jnp.where(lower > 0, lower, OPEN_LOWER_END)),
        jnp.log(jnp.where(jnp.isfinite(upper), upper, OPEN_UPPER_END)),
    )


def log_density(prior: Prior, log_value: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The density of log θ between the bounds; 0 for a fixed value."""
    if not isinstance(prior, Distribution):
        return jnp.zeros_like(log_value)
    lower, upper = log_bounds(prior)
    if isinstance(prior, LogUniform):
        return jnp.full_like(log_value, -jnp.log(upper - lower))
    # exp(log(bound)) can round to just outside the support.
    margin = 64 * jnp.finfo(log_value.dtype).eps
    inside = jnp.clip(log_value, lower + margin, upper - margin)
    return prior.log_prob(jnp.exp(inside)) + inside


def sample_log(prior: Prior, key: PRNGKeyArray) -> Float[Array, ""]:
    """One draw of log θ."""
    return jnp.log(as_real(prior.sample(key)) if isinstance(prior, Distribution) else prior)


def log_normal_match(prior: Prior) -> tuple[Float[Array, ""], Float[Array, ""]]:
    """The mean and precision of the normal that pulls on log θ about as hard as the prior."""
    lower, upper = log_bounds(prior)
    axis = jnp.linspace(lower, upper, 1025)
    weights = jax.nn.softmax(log_density(prior, axis))
    mean = weights @ axis
    variance = weights @ (axis - mean) ** 2 + (axis[1] - axis[0]) ** 2 / 12
    flat_precision = 12 / (upper - lower) ** 2
    return mean, jnp.maximum(1 / variance - flat_precision, 1e-6)
