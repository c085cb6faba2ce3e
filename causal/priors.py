"""Priors on the strengths of the background (w₀) and of the cause (w₁)."""

import abc

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.nn import log_sigmoid, logsumexp
from jax.scipy.special import gammaln
from jaxtyping import Array, ArrayLike, Float
from numpyro.distributions import Beta, Distribution

Logits = Float[Array, "*shape"]


class StrengthPrior(eqx.Module):
    """A smooth, normalised density over the strengths, under each graph.

    Densities are with respect to the strengths, but take their logits: large tables and steep
    priors put mass closer to 1 than a float can tell.

    Examples:
        >>> class Uniform(causal.StrengthPrior):
        ...     def with_link(self, background, cause, preventive):
        ...         return jnp.zeros_like(background + cause)
        ...
        ...     def without_link(self, background, preventive):
        ...         return jnp.zeros_like(background)
        >>> round(causal.infer([6, 2, 2, 6], prior=Uniform()).support.item(), 2)
        1.6
    """

    @abc.abstractmethod
    def with_link(self, background: Logits, cause: Logits, preventive: bool) -> Logits:
        """log p(w₀, w₁ | link)."""

    @abc.abstractmethod
    def without_link(self, background: Logits, preventive: bool) -> Logits:
        """log p(w₀ | no link)."""


class IndependentPrior(StrengthPrior):
    """A NumPyro distribution on 0…1 for each strength. `None` is uniform, as in the paper.

    Args:
        background: The prior on w₀.
        cause: The prior on w₁.

    Examples:
        >>> from numpyro.distributions import Beta
        >>> strong = causal.IndependentPrior(cause=Beta(5, 1))
        >>> perfect = [8, 0, 0, 8]
        >>> bool(causal.infer(perfect, prior=strong).support > causal.infer(perfect).support)
        True
    """

    background: Distribution | None = None
    cause: Distribution | None = None

    def __check_init__(self) -> None:
        for name, prior in (("background", self.background), ("cause", self.cause)):
            if prior is not None and not _spans_unit_interval(prior):
                raise ValueError(
                    f"The prior of the {name} must be over one number from 0 to 1, "
                    "such as numpyro.distributions.Beta(2, 2)."
                )

    def with_link(self, background: Logits, cause: Logits, preventive: bool) -> Logits:
        return _log_density(self.background, background) + _log_density(self.cause, cause)

    def without_link(self, background: Logits, preventive: bool) -> Logits:
        return _log_density(self.background, background)


class SparseAndStrong(StrengthPrior):
    """The priors of Lu, Yuille, Liljeholm, Cheng & Holyoak (2008): few causes, and strong ones.

    `alpha` favours one strength near 1 and the other near 0. `beta` favours a strong link: it is
    20 for questions about structure, and 0 for questions about strength.

    Args:
        alpha: The preference for one strong cause.
        beta: The preference for a strong link.

    Examples:
        >>> bool(causal.infer([8, 0, 0, 8], prior=causal.SparseAndStrong()).p_link > 0.99)
        True
    """

    alpha: ArrayLike = 5.0
    beta: ArrayLike = 20.0

    def with_link(self, background: Logits, cause: Logits, preventive: bool) -> Logits:
        alpha, beta = jnp.asarray(self.alpha), jnp.asarray(self.beta)
        strong = _log_ramp(alpha + beta, cause) + _log_ramp(
            alpha * (2 * preventive - 1), background
        )
        weak = _log_ramp(beta - alpha, cause) + _log_ramp(alpha, background)
        # The share of each term in the paper's sum, which is not normalised.
        odds = _log_area(alpha + beta) - _log_area(beta - alpha) + alpha
        return jnp.logaddexp(log_sigmoid(odds) + strong, log_sigmoid(-odds) + weak)

    def without_link(self, background: Logits, preventive: bool) -> Logits:
        high = _log_ramp(self.alpha, background)
        if preventive:
            return high
        return jnp.logaddexp(high, _log_ramp(self.alpha, -background)) - jnp.log(2.0)


@eqx.filter_jit
def log_mass_ratio(prior: StrengthPrior, preventive: bool) -> Float[Array, ""]:
    """The log of the prior's mass with a link over its mass without. It is 0 if both are 1."""
    # These nodes are dense in the middle, and yet reach logits of ±400.
    turns = jnp.linspace(-6, 6, 801)
    logits, widths = 2 * jnp.sinh(turns), 2 * jnp.cosh(turns) * (turns[1] - turns[0])
    log_widths = jnp.log(widths) + log_sigmoid(logits) + log_sigmoid(-logits)
    background, cause = jnp.meshgrid(logits, logits)
    with_link = prior.with_link(background, cause, preventive)
    without_link = prior.without_link(logits, preventive)
    log_areas = log_widths[:, None] + log_widths[None]
    return logsumexp(with_link + log_areas) - logsumexp(without_link + log_widths)


def _log_ramp(rate: ArrayLike, logit: Logits) -> Logits:
    """The normalised density exp(−rate (1 − w)) on 0…1."""
    return -jax.nn.sigmoid(-logit) * rate - _log_area(rate)


def _log_area(rate: ArrayLike) -> Float[Array, ""]:
    """log ∫₀¹ exp(−rate t) dt."""
    is_small = jnp.abs(rate) < 1e-4
    safe = jnp.where(is_small, 1.0, rate)
    return jnp.where(is_small, rate * (rate / 24 - 0.5), jnp.log(-jnp.expm1(-safe) / safe))


def _spans_unit_interval(prior: Distribution) -> bool:
    if not isinstance(prior, Distribution) or prior.shape() != () or prior.support.is_discrete:
        return False
    ends = (getattr(prior.support, name, None) for name in ("lower_bound", "upper_bound"))
    return all(isinstance(end, jax.core.Tracer) or end == i for i, end in enumerate(ends))


def _log_density(prior: Distribution | None, logit: Logits) -> Logits:
    """A prior's log density at the strength with this logit. None is the uniform prior."""
    if prior is None:
        return jnp.zeros_like(logit)
    if isinstance(prior, Beta):
        alpha, beta = (jnp.asarray(c, float) for c in (prior.concentration1, prior.concentration0))
        # JAX's betaln is off by up to 1e-6.
        log_constant = gammaln(alpha + beta) - gammaln(alpha) - gammaln(beta)
        tails = (alpha - 1) * log_sigmoid(logit) + (beta - 1) * log_sigmoid(-logit)
        return log_constant + tails
    precision = jnp.finfo(logit.dtype)
    return prior.log_prob(jnp.clip(jax.nn.sigmoid(logit), precision.tiny**0.5, 1 - precision.eps))
