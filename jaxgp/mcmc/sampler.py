"""The paper's sampler (section 4.2), as a NumPyro kernel."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray
from numpyro.infer.mcmc import MCMCKernel

from jaxgp.mcmc.global_proposal import GlobalProposal
from jaxgp.solving.coordinates import Position
from jaxgp.solving.joint import Joint

_SMALLEST_STEP, _LARGEST_STEP = 0.01, 4.0


class Sweep(NamedTuple):
    """The chain's state after one sweep, and what the sweep saw."""

    position: Position
    function_type: Int[Array, ""]
    log_likelihood: Float[Array, ""]
    type_probabilities: Float[Array, " types"]
    """Given `position`. Their average is a better estimate than a count of the types drawn."""
    log_evidence: Float[Array, ""]
    """The log of an unbiased estimate, from this sweep's global proposals."""
    rng_key: PRNGKeyArray


class GibbsMetropolis(MCMCKernel):
    """Metropolis on the hyperparameters, any global move, and Gibbs on the type.

    Each Metropolis step weighs `proposals` candidates at once.
    """

    sample_field = "position"
    default_fields = ("position", "log_likelihood", "type_probabilities", "log_evidence")

    def __init__(
        self, joint: Joint, global_proposal: GlobalProposal | None, proposals: int
    ) -> None:
        self._joint, self._global_proposal, self._proposals = joint, global_proposal, proposals

    def init(
        self,
        rng_key: PRNGKeyArray,
        num_warmup: int,
        init_params: Any,
        model_args: Any,
        model_kwargs: Any,
    ) -> Sweep:
        prior_key, key = jax.random.split(rng_key)
        return self._draw_type(
            key, self._joint.sample_prior(prior_key), jnp.full((), jnp.nan, float)
        )

    def sample(self, state: Sweep, model_args: Any, model_kwargs: Any) -> Sweep:
        walk_key, jump_key, prior_key, key = jax.random.split(state.rng_key, 4)
        state = self._walk(walk_key, state)
        if self._global_proposal is not None:
            state = self._jump(jump_key, state, self._global_proposal)
        # The data say nothing of the other types' hyperparameters, so those follow their priors.
        active = jnp.asarray(self._joint.active)[state.function_type]
        position = jnp.where(active, state.position, self._joint.sample_prior(prior_key))
        return self._draw_type(key, position, state.log_evidence)

    def _draw_type(self, key: PRNGKeyArray, position: Position, log_evidence: Array) -> Sweep:
        type_key, key = jax.random.split(key)
        likelihoods = self._joint.log_likelihoods(position)
        logits = self._joint.learner.log_type_prior + likelihoods
        index = jax.random.categorical(type_key, logits)
        return Sweep(position, index, likelihoods[index], jax.nn.softmax(logits), log_evidence, key)

    def _walk(self, key: PRNGKeyArray, state: Sweep) -> Sweep:
        size_key, step_key, choice_key = jax.random.split(key, 3)
        joint, index, (lower, upper) = self._joint, state.function_type, self._joint.bounds
        spread = jax.random.uniform(size_key, lower.shape)
        sizes = _SMALLEST_STEP * (_LARGEST_STEP / _SMALLEST_STEP) ** spread
        sizes = jnp.where(jnp.asarray(joint.active)[index], sizes, 0)
        steps = sizes[None] * jax.random.normal(step_key, (self._proposals + 1, len(lower)))
        # All candidates and the current point lie alike around one centre: they are exchangeable.
        candidates = state.position[None] + (steps[1:] - steps[:1]) / jnp.sqrt(2.0)

        def score(candidate: Position) -> tuple[Array, Array]:
            inside = jnp.clip(candidate, lower, upper)
            likelihood = joint.log_likelihoods(inside)[index]
            density = likelihood + joint.log_priors(inside)[index]
            return likelihood, jnp.where(jnp.all(inside == candidate), density, -jnp.inf)

        likelihoods, weights = jax.vmap(score)(candidates)
        current = state.log_likelihood + joint.log_priors(state.position)[index]
        indices = jnp.full(self._proposals, index)
        return _metropolis(choice_key, state, current, (candidates, indices, likelihoods), weights)

    def _jump(self, key: PRNGKeyArray, state: Sweep, global_proposal: GlobalProposal) -> Sweep:
        joint, keys = self._joint, jax.random.split(key, self._proposals + 1)

        def log_weight(position: Position, index: Array, likelihood: Array) -> Array:
            log_prior = (joint.learner.log_type_prior + joint.log_priors(position))[index]
            return log_prior + likelihood - global_proposal.log_density(index, position)

        def propose(key: PRNGKeyArray) -> tuple[Position, Array, Array]:
            index, position = global_proposal.sample(key, state.position)
            return position, index, joint.log_likelihoods(position)[index]

        candidates = jax.vmap(propose)(keys[1:])
        weights = jax.vmap(log_weight)(*candidates)
        current = log_weight(state.position, state.function_type, state.log_likelihood)
        state = _metropolis(keys[0], state, current, candidates, weights)
        return state._replace(log_evidence=jax.nn.logsumexp(weights) - jnp.log(len(weights)))


def _metropolis(
    key: PRNGKeyArray,
    state: Sweep,
    current: Float[Array, ""],
    candidates: tuple[Array, Array, Array],
    log_weights: Float[Array, " proposals"],
) -> Sweep:
    """Pick one candidate by weight, and accept it by the odds of picking the way back."""
    pick_key, accept_key = jax.random.split(key)
    picked = jax.random.categorical(pick_key, log_weights)
    log_odds = jax.nn.logsumexp(log_weights) - jax.nn.logsumexp(log_weights.at[picked].set(current))
    accept = jnp.log(jax.random.uniform(accept_key)) < log_odds
    before = state.position, state.function_type, state.log_likelihood
    position, index, likelihood = (
        jnp.where(accept, new[picked], old) for new, old in zip(candidates, before, strict=True)
    )
    return state._replace(position=position, function_type=index, log_likelihood=likelihood)
