"""The researcher's posterior over a model's parameters, by NumPyro's NUTS.

Each parameter is sampled as the logit of its position. An individual one is normal there across
participants, and is written as centre + spread × a standard normal offset.
"""

import functools
import threading
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray
from numpyro.distributions import Distribution, HalfNormal
from numpyro.infer import NUTS
from scipy.special import logit

from induce.estimation.likelihood import Likelihood
from induce.estimation.sampling.whole_likelihood import WholeLikelihood
from induce.estimation.search.maximum import Estimates
from induce.execution.batch import mapped
from induce.execution.compiling.programs import program
from induce.execution.devices import Context
from induce.execution.threads import in_threads
from induce.messages import InputError, check_choice, check_count
from induce.progress import stage
from induce.settings import Parameter

_STEPS_AT_ONCE = 20
_LARGEST_DENSE = 64
_MOST_KEPT = 2**28


class Sampling(NamedTuple):
    """What the user asked of NUTS."""

    chains: int = 4
    warmup: int = 500
    draws: int = 500
    priors: Mapping[str, Distribution] = MappingProxyType({})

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
        if self.chains * self.draws * len(likelihood.group) > _MOST_KEPT:
            raise InputError(
                f"The log likelihoods of {len(likelihood.group):,} observations in every "
                "draw would pass 2 GiB. Use fewer draws, or a response model for whole curves."
            )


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
    likelihood, context = found.likelihood, found.likelihood.context
    whole = WholeLikelihood(likelihood, found.precision)
    posterior = _Posterior(whole, dict(sampling.priors), likelihood.groups)
    records, facts = run_chains(posterior, posterior.near(found.points[0]), sampling, context)
    return Draws(*records, statistics=facts)  # type: ignore[misc]


def run_chains(
    posterior: Any, start: Float[np.ndarray, " size"], sampling: Sampling, context: Context
) -> tuple[Any, dict[str, np.ndarray]]:
    """The posterior's `record` of every draw, and the sampler's statistics.

    The posterior is a module with that method and `potential`, which both take a point.
    """
    total = sampling.warmup + sampling.draws

    def run(keys: PRNGKeyArray, count: Callable[[int], None]) -> Any:
        fixed, kept = (keys, start, jax.device_put(arrays), static, sampling.warmup), []
        state = _advance(None, *fixed)[0]
        if not np.isfinite(state.potential_energy).all():
            raise InputError("A prior rules out the best-fitting values. Widen its support.")
        for done in range(0, total, _STEPS_AT_ONCE):
            if stopped.is_set():
                return None
            state, part = _advance(state, *fixed)
            wanted = slice(max(sampling.warmup - done, 0), total - done)
            kept.append(jax.tree.map(lambda each, s=wanted: np.asarray(each)[:, s].copy(), part))
            count(len(keys) * min(_STEPS_AT_ONCE, total - done))
        return jax.tree.map(lambda *parts: np.concatenate(parts, axis=1), *kept)

    # A card runs the chains as one vector, and a CPU one to a core.
    together = 1 if context.is_cpu else sampling.chains
    keys = np.asarray(jax.random.key_data(jax.random.split(context.key, sampling.chains)))
    (arrays, static), stopped = eqx.partition(posterior, eqx.is_array), threading.Event()
    with stage("Sampling", sampling.chains * total) as count:
        tasks = [(functools.partial(run, it, count), 1) for it in keys.reshape(-1, together, 2)]
        chains = list(in_threads(tasks, context, stopped.set))
    return jax.tree.map(lambda *parts: np.concatenate(parts), *chains)


@functools.partial(program, keeps_traces=False)
def _advance(states: Any, keys: Array, start: Array, arrays: Any, static: Any, warmup: int) -> Any:
    """Some chains' next few draws; or, given no states, their first states."""
    posterior = eqx.combine(arrays, static)
    sampler = NUTS(
        potential_fn=posterior.potential,
        dense_mass=len(start) <= _LARGEST_DENSE,
        target_accept_prob=0.9,
        max_tree_depth=(8, 10),
    )

    def step(state: Any, _: Any) -> tuple[Any, Any]:
        state = sampler.sample(state, (), {})
        facts = {
            "diverging": state.diverging,
            "energy": state.energy,
            "lp": -state.potential_energy,
            "n_steps": state.num_steps,
            "acceptance_rate": state.accept_prob,
        }
        return state, (posterior.record(state.z), facts)

    def chain(inputs: tuple[Array, Any]) -> Any:
        key, state = jax.random.wrap_key_data(inputs[0]), inputs[1]
        # This also builds the sampler's step, so it is traced even when there is a state.
        point = start + 0.3 * jax.random.normal(key, start.shape)
        first = sampler.init(jax.random.fold_in(key, 1), warmup, point, (), {})
        if state is None:
            return jax.tree.map(lambda leaf: leaf.astype(leaf.dtype), first), None
        return jax.lax.scan(step, state, length=_STEPS_AT_ONCE)

    return mapped(chain, (keys, states), len(keys))


class _Posterior(eqx.Module):
    """The posterior of shared and individual parameters, over the logits of their positions."""

    whole: WholeLikelihood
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
        return np.concatenate([centres / widths, np.log(spreads), offsets.ravel()])

    def split(self, point: Float[Array, " size"]) -> tuple[Array, Array, Array, Array]:
        """The centres, spreads and offsets; and each participant's logits."""
        free, shared = len(self.whole.scales), self.whole.shared
        centres, log_spreads, offsets = jnp.split(point, [free, 2 * free - shared])
        centres, spreads = centres * self._usual[1], jnp.exp(log_spreads)
        offsets = offsets.reshape(self.groups, len(spreads))
        return centres, spreads, offsets, centres[None, shared:] + spreads[None] * offsets

    def log_likelihood(self, point: Float[Array, " size"]) -> Float[Array, " units"]:
        centres, _, _, individual = self.split(point)
        return self.whole(jax.nn.sigmoid(centres[: self.whole.shared]), jax.nn.sigmoid(individual))

    def record(self, point: Float[Array, " size"]) -> tuple[Array, ...]:
        centres, spreads, _, individual = self.split(point)
        return centres, spreads, individual, self.log_likelihood(point)

    def potential(self, point: Float[Array, " size"]) -> Float[Array, ""]:
        """Minus the log density of the posterior, which NUTS explores."""
        centres, spreads, offsets, _ = self.split(point)
        total = jnp.sum(self.log_likelihood(point)) - jnp.sum(offsets**2) / 2
        spread_prior = HalfNormal(self._usual[1, self.whole.shared :])
        total += jnp.sum(spread_prior.log_prob(spreads) + jnp.log(spreads))
        for centre, (name, scale) in zip(centres, self.whole.scales, strict=True):
            total += log_prior(centre, scale, self.priors.get(name))
        return -total


def log_prior(centre: Array, scale: Parameter, prior: Distribution | None) -> Float[Array, ""]:
    """The density of a position's logit, under the parameter's own prior if none is given."""
    if prior is None:
        return -(((centre - scale._logit_prior[0]) / scale._logit_prior[1]) ** 2) / 2
    position = jax.nn.sigmoid(centre)
    value, stretch = scale._value(position), scale._stretch(position)
    density = prior.log_prob(value) + jnp.log(stretch * position * (1 - position))
    return jnp.where(prior.support(value), density, -jnp.inf)
