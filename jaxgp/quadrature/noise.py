"""Where the noise σ has its mass, at a fixed ratio of amplitude to noise.

There the likelihood is σ⁻ⁿ exp(−Q / 2σ²): one narrow peak, or a pile against a bound. A few Gauss
nodes placed on it do the work of hundreds spread over the prior.
"""

import jax.numpy as jnp
from jaxtyping import Array, Float
from numpyro.distributions import Distribution, LogUniform

from jaxgp.arithmetic.elementary import log
from jaxgp.priors import log_bounds, log_normal_match

Grid = Float[Array, "shapes ratios"]
_NEWTON_STEPS = 8


def noise_window(
    misfit: Grid,
    count: Float[Array, ""],
    log_ratio: Grid,
    noise: Distribution,
    amplitude: Distribution,
    drop: float,
) -> tuple[Grid, Grid, Grid]:
    """Start, peak and end of the log σ that both priors allow, within `drop` nats of the peak."""
    (noise_low, noise_high), (scale_low, scale_high) = log_bounds(noise), log_bounds(amplitude)
    lowest = jnp.maximum(noise_low, scale_low - log_ratio)
    highest = jnp.minimum(noise_high, scale_high - log_ratio)
    misfit, count = misfit + 1e-18, count + 1e-18
    peak = jnp.clip(0.5 * log(misfit / count), lowest, highest)

    # The two priors act on log σ as one normal does. `scaled` is Q / σ² at the peak.
    is_flat = isinstance(noise, LogUniform) and isinstance(amplitude, LogUniform)
    centre, precision = jnp.zeros_like(log_ratio), jnp.zeros(())
    if is_flat:
        scaled = jnp.clip(count, misfit * jnp.exp(-2 * highest), misfit * jnp.exp(-2 * lowest))
    else:
        noise_mean, noise_precision = log_normal_match(noise)
        scale_mean, scale_precision = log_normal_match(amplitude)
        precision = noise_precision + scale_precision
        weighted_means = noise_precision * noise_mean + scale_precision * (scale_mean - log_ratio)
        centre = weighted_means / precision
        for _ in range(_NEWTON_STEPS):
            scaled = misfit * jnp.exp(-2 * peak)
            step = (scaled - count - precision * (peak - centre)) / (2 * scaled + precision)
            peak = jnp.clip(peak + jnp.maximum(step, -1), lowest, highest)
        scaled = misfit * jnp.exp(-2 * peak)

    # At a distance d from the peak, the log density has fallen by at least
    #     gradient d + (scaled + precision / 2) d²                  below it, and
    #     −gradient d + scaled d² / (1 + d) + precision d² / 2      above it.
    gradient = scaled - count - precision * (peak - centre)
    below = _root(scaled + precision / 2, jnp.maximum(gradient, 0), drop)
    # The predictive variance weighs this density by σ², which fattens its upper tail.
    upper_slope = jnp.maximum(-gradient, 0) - 2
    above = _root(scaled + upper_slope, upper_slope - drop, drop)
    if not is_flat:
        above = jnp.minimum(above, _root(precision / 2 + scaled / (1 + above), upper_slope, drop))
    return jnp.maximum(peak - below, lowest), peak, jnp.minimum(peak + above, highest)


def _root(quadratic: Array, linear: Array, drop: float) -> Array:
    """The positive d with quadratic d² + linear d = drop, or a huge one if there is none."""
    root = jnp.sqrt(linear**2 + 4 * jnp.maximum(quadratic, 1e-6) * drop)
    return 2 * drop / jnp.maximum(linear + root, 1e-6)
