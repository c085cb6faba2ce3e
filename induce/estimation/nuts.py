"""The researcher's posterior over a model's parameters, by NumPyro's NUTS.

Each parameter is sampled as the logit of its position. An individual one is normal there across
participants, and is written as centre + spread × a standard normal offset.
"""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray
from numpyro.distributions import Distribution, HalfNormal
from numpyro.infer import NUTS
from scipy.special import logit

from induce.estimation.likelihood import Likelihood
from induce.estimation.scoring import Scoring
from induce.estimation.search import Estimates
from induce.execution.programs import jitted
from induce.messages import InputError, check_choice, check_count
from induce.progress import stage

_STEPS_AT_ONCE = 20
_LARGEST_DENSE = 64
_MOST_KEPT = 2**28


class Sampling(NamedTuple):
    chains: int = 4
    warmup: int = 500
    draws: int = 500
    priors: Mapping[str, Distribution] = MappingProxyType({})

    def check(self, likelihood: Likelihood) -> None:
        check_count("chains", self.chains, 1, 64)
        check_count("warmup", self.warmup, 10, 100_000)
        check_count("draws", self.draws, 10, 100_000)
        for name, prior in self.priors.items():
            check_choice("fitted parameter", name, likelihood.candidate.free)
            if not isinstance(prior, Distribution) or prior.shape() != ():
                raise InputError(
                    f"The prior of {name} must be a NumPyro distribution of one number."
                )
        if self.chains * self.draws * len(likelihood.first_of_unit) > _MOST_KEPT:
            raise InputError(
                f"The log likelihoods of {len(likelihood.first_of_unit):,} observations in every "
                "draw would pass 2 GiB. Use fewer draws, or a response model for whole curves."
            )


class Draws(NamedTuple):
    """The first two axes are chains and draws."""

    centres: Float[np.ndarray, "chains draws free"]
    """The logits of the shared parameters, then those of the individual ones' medians."""
    spreads: Float[np.ndarray, "chains draws own"]
    own: Float[np.ndarray, "chains draws groups own"]
    log_likelihood: Float[np.ndarray, "chains draws units"]
    statistics: dict[str, np.ndarray]


def sample(found: Estimates, sampling: Sampling) -> Draws:
    """Chains that start scattered around the first of the fits."""
    likelihood, context = found.likelihood, found.likelihood.context
    posterior = _Posterior(likelihood, sampling.priors)
    start = posterior.near(found.shared[0], found.own[0])

    def kernel(scoring: Scoring) -> NUTS:
        return NUTS(
            potential_fn=lambda point: posterior.potential(point, scoring),
            dense_mass=len(start) <= _LARGEST_DENSE,
            target_accept_prob=0.9,
            max_tree_depth=(8, 10),
        )

    @jitted
    def advance(state: Any, key: PRNGKeyArray, scoring: Scoring) -> tuple[Any, Any]:
        sampler = kernel(scoring)
        # This also builds the sampler's step, so it is traced even when there is a state.
        point = start + 0.3 * jax.random.normal(key, start.shape)
        first = sampler.init(jax.random.fold_in(key, 1), sampling.warmup, point, (), {})

        def step(state: Any, _: Any) -> tuple[Any, Any]:
            state = sampler.sample(state, (), {})
            centres, spreads, _, own = posterior.split(state.z)
            terms = posterior.log_likelihood(state.z, scoring)
            facts = {
                "diverging": state.diverging,
                "energy": state.energy,
                "lp": -state.potential_energy,
                "n_steps": state.num_steps,
                "acceptance_rate": state.accept_prob,
            }
            return state, (centres, spreads, own, terms, facts)

        if state is None:
            return jax.tree.map(lambda leaf: leaf.astype(leaf.dtype), first), None
        return jax.lax.scan(step, state, length=_STEPS_AT_ONCE)

    total, chains = sampling.warmup + sampling.draws, []
    with stage("Sampling", sampling.chains * total) as count:
        for key in jax.random.split(context.key, sampling.chains):
            state, kept = advance(None, key, likelihood.scoring)[0], []
            if not np.isfinite(state.potential_energy):
                raise InputError("A prior rules out the best-fitting values. Widen its support.")
            for done in range(0, total, _STEPS_AT_ONCE):
                state, part = advance(state, key, likelihood.scoring)
                wanted = slice(max(sampling.warmup - done, 0), total - done)
                kept.append(jax.tree.map(lambda values, s=wanted: np.array(values)[s].copy(), part))
                count(min(_STEPS_AT_ONCE, total - done))
            chains.append(jax.tree.map(lambda *parts: np.concatenate(parts), *kept))
    return Draws(*jax.tree.map(lambda *parts: np.stack(parts), *chains))


class _Posterior:
    def __init__(self, likelihood: Likelihood, priors: Mapping[str, Distribution]) -> None:
        self.likelihood, self.priors, candidate = likelihood, priors, likelihood.candidate
        self.scales = {name: candidate.respondent.parameters[name] for name in candidate.free}
        self.first_own = len(candidate.shared)
        # People are expected to differ about as much as the typical range allows.
        self.widths = np.array([scale._logit_prior[1] for scale in self.scales.values()])

    def near(self, shared: np.ndarray, own: np.ndarray) -> Float[np.ndarray, " size"]:
        """A point close to these positions, but off any plateau far from the priors' mass."""
        usual = np.array([scale._logit_prior[0] for scale in self.scales.values()])
        low, high, split = usual - 3 * self.widths, usual + 3 * self.widths, self.first_own
        logits = np.clip(logit(own), low[split:], high[split:])
        centres = np.append(np.clip(logit(shared), low[:split], high[:split]), logits.mean(axis=0))
        spreads = np.maximum(logits.std(axis=0), self.widths[split:] / 10)
        offsets = (logits - centres[split:]) / spreads
        return np.concatenate([centres / self.widths, np.log(spreads), offsets.ravel()])

    def split(self, point: Float[Array, " size"]) -> tuple[Array, Array, Array, Array]:
        """The centres, spreads and offsets; and each participant's logits."""
        free = len(self.scales)
        centres, log_spreads, offsets = jnp.split(point, [free, 2 * free - self.first_own])
        centres, spreads = centres * self.widths, jnp.exp(log_spreads)
        offsets = offsets.reshape(self.likelihood.groups, len(spreads))
        return centres, spreads, offsets, centres[None, self.first_own :] + spreads[None] * offsets

    def log_likelihood(self, point: Float[Array, " size"], scoring: Scoring) -> Any:
        centres, _, _, own = self.split(point)
        positions = map(jax.nn.sigmoid, (centres[: self.first_own], own))
        return scoring.scores(next(positions), next(positions)).log_likelihood

    def potential(self, point: Float[Array, " size"], scoring: Scoring) -> Float[Array, ""]:
        centres, spreads, offsets, _ = self.split(point)
        total = jnp.sum(self.log_likelihood(point, scoring)) - jnp.sum(offsets**2) / 2
        total += jnp.sum(
            HalfNormal(self.widths[self.first_own :]).log_prob(spreads) + jnp.log(spreads)
        )
        for centre, (name, scale) in zip(centres, self.scales.items(), strict=True):
            if name in self.priors:
                value, slope = jax.value_and_grad(lambda z, s=scale: s._value(jax.nn.sigmoid(z)))(
                    centre
                )
                density = self.priors[name].log_prob(value) + jnp.log(slope)
                total += jnp.where(self.priors[name].support(value), density, -jnp.inf)
            else:
                total -= ((centre - scale._logit_prior[0]) / scale._logit_prior[1]) ** 2 / 2
        return -total
