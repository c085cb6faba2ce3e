"""The researcher's posterior over a model's parameters, by NumPyro's NUTS.

Each parameter is sampled as the logit of its position. An individual one is normal there across
participants, and is written as centre + spread × a standard normal offset.
"""

import dataclasses
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from numpyro.distributions import Distribution, HalfNormal, TransformedDistribution
from numpyro.distributions.transforms import ComposeTransform
from scipy.special import expit, logit

from induce.estimation.likelihood import Likelihood
from induce.estimation.sampling.chains import Sampled, run_chains
from induce.estimation.sampling.transition import Posterior
from induce.estimation.sampling.whole_likelihood import WholeLikelihood
from induce.estimation.search.maximum import Estimates
from induce.messages import InputError, check_choice, check_count
from induce.settings import Parameter

_MOST_KEPT = 2**28


class Sampling(NamedTuple):
    """What the user asked of NUTS."""

    chains: int = 4
    warmup: int = 500
    draws: int = 500
    priors: Mapping[str, Distribution] = MappingProxyType({})

    @property
    def sizes(self) -> tuple[int, int, int]:
        return self.chains, self.warmup, self.draws

    def check_settings(self, free: tuple[str, ...]) -> None:
        """Refuse sizes out of range, and priors that suit none of the `free` parameters."""
        check_count("chains", self.chains, 1, 64)
        check_count("warmup", self.warmup, 10, 100_000)
        check_count("draws", self.draws, 10, 100_000)
        for name, prior in self.priors.items():
            check_choice("fitted parameter", name, free)
            if not isinstance(prior, Distribution) or prior.shape() != ():
                raise InputError(
                    f"The prior of {name} must be a NumPyro distribution of one number."
                )

    def check(self, likelihood: Likelihood) -> None:
        """Refuse those too, and a sample that would be too large to keep."""
        self.check_settings(likelihood.candidate.free)
        for name, prior in self.priors.items():
            scale = likelihood.candidate.respondent.parameters[name]
            if not np.ptp(np.asarray(_allowed(scale, prior))):
                raise InputError(
                    f"The prior of {name} has no mass from {scale.lower:g} to {scale.upper:g}."
                )
        if self.chains * self.draws * len(likelihood.group) > _MOST_KEPT:
            raise InputError(
                f"The log likelihoods of {len(likelihood.group):,} observations in every "
                "draw would pass 2 GiB. Use fewer draws, or a response model for whole curves."
            )

    def run(
        self, posterior: Posterior, maximum: Float[np.ndarray, " size"], likelihood: Likelihood
    ) -> Sampled:
        """Sample the posterior. If the search had a coarse model, that guides the chains too."""
        learning, guide = likelihood.learning, None
        if learning.is_coarsened:
            rough = WholeLikelihood(likelihood, learning.rough)
            guide = dataclasses.replace(posterior, whole=rough)
        return run_chains(posterior, guide, maximum, self.sizes, likelihood.context)


class Draws(NamedTuple):
    """The first two axes are chains and draws."""

    centres: Float[np.ndarray, "chains draws free"]
    """The logits of the shared parameters, then those of the individual ones' medians."""
    spreads: Float[np.ndarray, "chains draws individual"]
    individual: Float[np.ndarray, "chains draws groups individual"]
    log_likelihood: Float[np.ndarray, "chains draws units"]
    statistics: dict[str, np.ndarray]


def sample(found: Estimates, sampling: Sampling) -> Draws:
    """Chains that start scattered around the first of the fits."""
    likelihood = found.likelihood
    whole = WholeLikelihood(likelihood, found.precision)
    posterior = _Posterior(whole, dict(sampling.priors), likelihood.groups)
    records, statistics = sampling.run(posterior, posterior.near(found.points[0]), likelihood)
    return Draws(*records, statistics=statistics)  # type: ignore[misc]


class _Posterior(Posterior):
    """The posterior of shared and individual parameters, over the logits of their positions."""

    priors: dict[str, Distribution]
    groups: int = eqx.field(static=True)

    @property
    def _usual(self) -> Float[np.ndarray, "2 free"]:
        """The default priors' centres and widths. People are expected to differ about as much."""
        return np.array([scale._logit_prior for _, scale in self.whole.scales]).T

    def near(self, points: Float[np.ndarray, "groups free"]) -> Float[np.ndarray, " size"]:
        """A point close to these positions, but off any plateau far from the priors' mass."""
        (usual, widths), shared = self._usual, self.whole.shared
        logits = np.clip(logit(points), usual - 3 * widths, usual + 3 * widths)
        centres = logits.mean(axis=0)
        spreads = np.maximum(logits.std(axis=0), widths / 10)[shared:]
        offsets = (logits - centres)[:, shared:] / spreads
        pairs = zip(centres, self.whole.scales, strict=True)
        centres = np.array([freed(it, scale, self.priors.get(name)) for it, (name, scale) in pairs])
        return np.concatenate([centres / widths, np.log(spreads), offsets.ravel()])

    def split(self, point: Float[Array, " size"]) -> tuple[Array, Array, Array, Array]:
        """The centres, spreads and offsets; and each participant's logits."""
        free, shared = len(self.whole.scales), self.whole.shared
        centres, log_spreads, offsets = jnp.split(point, [free, 2 * free - shared])
        pairs = zip(centres * self._usual[1], self.whole.scales, strict=True)
        centres = jnp.stack(
            [confined(it, scale, self.priors.get(name)) for it, (name, scale) in pairs]
        )
        spreads = jnp.exp(log_spreads)
        offsets = offsets.reshape(self.groups, len(spreads))
        return centres, spreads, offsets, centres[None, shared:] + spreads[None] * offsets

    def record(self, point: Float[Array, " size"]) -> tuple[Array, ...]:
        centres, spreads, _, individual = self.split(point)
        positions = jax.nn.sigmoid(centres[: self.whole.shared]), jax.nn.sigmoid(individual)
        return centres, spreads, individual, self.whole(*positions)

    def log_prior(self, point: Float[Array, " size"]) -> Float[Array, ""]:
        _, spreads, offsets, _ = self.split(point)
        centres = point[: len(self.whole.scales)] * self._usual[1]
        spread_prior = HalfNormal(self._usual[1, self.whole.shared :])
        total = jnp.sum(spread_prior.log_prob(spreads) + jnp.log(spreads)) - jnp.sum(offsets**2) / 2
        for centre, (name, scale) in zip(centres, self.whole.scales, strict=True):
            total += log_prior(centre, scale, self.priors.get(name))
        return total


def confined(centre: Array, scale: Parameter, prior: Distribution | None) -> Float[Array, ""]:
    """The logit of a position, from that of a place within the positions that its prior allows.

    A trajectory would diverge on meeting the end of a prior, so it is given no such end to meet.
    """
    if prior is None:
        return centre
    low, high = _allowed(scale, prior)
    below, above = (high - low) * jax.nn.sigmoid(jnp.stack([centre, -centre]))
    return jnp.log(low + below) - jnp.log(1 - high + above)


def freed(centre: float, scale: Parameter, prior: Distribution | None) -> float:
    """The inverse of `confined`. A position that the prior rules out comes just within it."""
    if prior is None:
        return centre
    low, high = np.asarray(_allowed(scale, prior))
    return logit(np.clip((expit(centre) - low) / max(high - low, 1e-300), 0.001, 0.999))


def log_prior(centre: Array, scale: Parameter, prior: Distribution | None) -> Float[Array, ""]:
    """The density of a logit that is yet to be `confined`. None is the parameter's own prior."""
    if prior is None:
        return -(((centre - scale._logit_prior[0]) / scale._logit_prior[1]) ** 2) / 2
    (low, high), share = _allowed(scale, prior), jax.nn.sigmoid(centre)
    position = low + (high - low) * share
    value, stretch = scale._value(position), scale._stretch(position) * (high - low)
    density = prior.log_prob(value) + jnp.log(stretch * share * (1 - share))
    return jnp.where(prior.support(value), density, -jnp.inf)


def _allowed(scale: Parameter, prior: Distribution) -> Float[Array, " 2"]:
    """The lowest and the highest position at which the prior has any mass."""
    ends = jnp.clip(_ends(prior), scale.lower, scale.upper)
    return jnp.clip(scale._position(ends, jnp), 0, 1)


def _ends(prior: Distribution) -> Float[Array, " 2"]:
    """Those of the prior's support. NumPyro forgets them in one that is shifted or stretched."""
    lower = getattr(prior.support, "lower_bound", -jnp.inf)
    declared = jnp.array([lower, getattr(prior.support, "upper_bound", jnp.inf)], float)
    if type(prior) is not TransformedDistribution:
        return declared
    moved = jnp.sort(ComposeTransform(prior.transforms)(_ends(prior.base_dist)))
    # A power or a logarithm of a normal does not map its ends to two new ones.
    return jnp.where(moved[0] < moved[1], moved, declared)
