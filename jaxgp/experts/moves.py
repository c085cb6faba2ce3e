"""Markov moves that each leave the posterior over assignments and experts unchanged."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jaxgp.arithmetic.elementary import exp, log
from jaxgp.experts.gate import powers, tally_of
from jaxgp.experts.state import Expert, State, Task
from jaxgp.solving.coordinates import NOISE

_ROUNDS = 4
_STEPS, _NEW_EXPERTS = 0.5, 0.2
"""Their shares of the adjustments. The rest propose a new type, with the same σ."""


class _Scored(NamedTuple):
    """A state with its experts' log likelihoods, so a move factorises only what it proposes."""

    state: State
    log_likelihoods: Float[Array, " experts"]

    @staticmethod
    def of(task: Task, state: State) -> "_Scored":
        return _Scored(state, task.log_likelihoods(state))

    def log_joint(self, task: Task) -> Float[Array, ""]:
        seating = task.gate.log_evidence(tally_of(task.x, self.state.owner))
        return seating + jnp.sum(self.log_likelihoods)


def sweep(task: Task, state: State, key: PRNGKeyArray) -> State:
    """A few rounds of regrouping and adjusting the experts, and then a visit to every trial."""

    def round_(current: _Scored, key: PRNGKeyArray) -> tuple[_Scored, None]:
        regroup_key, adjust_key = jax.random.split(key)
        return _adjust(task, _split_or_merge(task, current, regroup_key), adjust_key), None

    keys = jax.random.split(key, _ROUNDS + 1)
    regrouped = jax.lax.scan(round_, _Scored.of(task, state), keys[1:])[0]
    return _reassign(task, regrouped.state, keys[0])


def _reassign(task: Task, state: State, key: PRNGKeyArray) -> State:
    """Gibbs on each trial's expert (Neal's algorithm 8), by rank-one changes of the precision."""
    count, terms = len(task.y), powers(task.x)
    newcomer_key, choice_key = jax.random.split(key)

    def step(carry: tuple[State, Array, Array], trial: Any) -> tuple[Any, None]:
        (state, precision, tally), (i, newcomer, uniform) = carry, trial
        x, old, is_this = task.x[i], state.owner[i], jnp.arange(count) == i
        tally = tally.at[old].add(-terms[i], mode="drop")
        is_empty = tally[:, 0, 0] < 0.5
        # A trial that was alone keeps its expert as the new one.
        was_alone = is_empty[jnp.minimum(old, count)] & task.real[i]
        spare = jnp.where(was_alone, old, jnp.argmax(is_empty))
        newcomer = _where(was_alone, state.experts.take(old), newcomer)
        state = state._replace(experts=state.experts.put(spare, newcomer))

        covariances, leaving = jnp.where(is_this, 0, task.covariances_with(state, x)), precision[i]
        weights = jnp.matmul(precision, covariances, precision="highest")
        weights = jnp.where(is_this, 0, weights - leaving * weights[i] / leaving[i])
        means, variances = task.forecasts(state, x, covariances, weights)
        variances += state.experts.noise_variance
        logits = task.gate.log_weights(tally, x)
        logits -= ((task.y[i] - means) ** 2 / variances + log(variances)) / 2
        is_open = ~is_empty | (jnp.arange(task.most_experts) == spare)
        logits = jnp.where(is_open, logits, -jnp.inf)
        new = jnp.where(task.real[i], draw_category(exp(logits - jnp.max(logits)), uniform), old)

        joining = jnp.where(is_this, -1, jnp.where(state.owner == new, weights, 0))
        variance = jnp.where(task.real[i], variances[jnp.minimum(new, count)], 1)
        precision += jnp.outer(joining, joining / variance)
        precision -= jnp.outer(leaving, leaving / leaving[i])
        state = state._replace(owner=jnp.where(is_this, new, state.owner))
        return (state, precision, tally.at[new].add(terms[i], mode="drop")), None

    newcomers = task.draw_experts(newcomer_key, count)
    uniforms = jax.random.uniform(choice_key, (count,))
    start = state, task.precision(state), tally_of(task.x, state.owner)
    return jax.lax.scan(step, start, (jnp.arange(count), newcomers, uniforms))[0][0]


def _adjust(task: Task, current: _Scored, key: PRNGKeyArray) -> _Scored:
    """Metropolis on every expert at once: a step of any size, a new type, or a new expert."""
    keys, coordinates, old = jax.random.split(key, 5), task.coordinates, current.state.experts
    lower, upper = coordinates.bounds
    sizes = jnp.exp(jax.random.uniform(keys[0], old.position.shape, minval=-3.5, maxval=0.5))
    steps = sizes * jax.random.normal(keys[1], old.position.shape)
    is_active = jnp.asarray(coordinates.active)[old.kind]
    fresh = task.draw_experts(keys[2], task.most_experts, evenly=True)
    move = jax.random.uniform(keys[3])
    is_step, is_new_expert = move < _STEPS, move >= 1 - _NEW_EXPERTS

    # What a type does not use is drawn from its prior, ready for a change of type.
    is_kept = is_step | (~is_new_expert & (jnp.arange(len(lower)) == NOISE))[None]
    position = jnp.where(is_active & is_kept, old.position + is_step * steps, fresh.position)
    new = Expert(jnp.where(is_step, old.kind, fresh.kind), position)
    is_inside = jnp.all((position >= lower[None]) & (position <= upper[None]), axis=1)
    new = jax.vmap(_where)(is_inside, new, old)

    def score(scored: _Scored) -> Float[Array, " experts"]:
        experts = scored.state.experts
        priors = jax.vmap(lambda each: coordinates.log_priors(each.position)[each.kind])(experts)
        return scored.log_likelihoods + jnp.where(is_step, priors, _log_type_prior(task, experts))

    proposed = _Scored.of(task, current.state._replace(experts=new))
    threshold = jnp.log(jax.random.uniform(keys[4], (task.most_experts,)))
    accepted = threshold < score(proposed) - score(current)
    return _Scored(
        current.state._replace(experts=jax.vmap(_where)(accepted, new, old)),
        jnp.where(accepted, proposed.log_likelihoods, current.log_likelihoods),
    )


def _split_or_merge(task: Task, current: _Scored, key: PRNGKeyArray) -> _Scored:
    """Two trials anchor the move. If they share an expert, the others go with the nearer one."""
    keys, state, owner = jax.random.split(key, 6), current.state, current.state.owner
    chances = jnp.where(task.real, jax.random.uniform(keys[0], owner.shape), -1)
    first, second = jax.lax.top_k(chances, 2)[1]
    is_split = owner[first] == owner[second]

    sharpness = jnp.exp(jax.random.uniform(keys[1], (2,), minval=-1, maxval=8))
    points = jnp.column_stack([task.x * sharpness[0] ** 0.5, task.y * sharpness[1] ** 0.5])
    near, far = (jnp.sum((points - points[each][None]) ** 2, axis=1) for each in (first, second))
    leaving_logits = (near - far).at[first].set(-jnp.inf).at[second].set(jnp.inf)
    members = (owner == owner[first]) | (owner == owner[second])
    drawn = jax.random.logistic(keys[2], owner.shape) < leaving_logits
    leaves = members & jnp.where(is_split, drawn, owner == owner[second])
    log_chances = jax.nn.log_sigmoid(jnp.where(leaves, leaving_logits, -leaving_logits))
    log_proposal = jnp.sum(log_chances, where=members)

    spare = jnp.argmin(task.by_expert(state, jnp.ones_like(task.y)))
    fresh, stays = task.draw_experts(keys[3], 2, evenly=True), state.experts.take(owner[first])
    renewed = _where(jax.random.bernoulli(keys[4]), fresh.take(jnp.array(1)), stays)
    other = _where(is_split, fresh.take(jnp.array(0)), state.experts.take(owner[second]))
    experts = state.experts.put(spare, other).put(owner[first], renewed)
    regrouped = jnp.where(leaves, jnp.where(is_split, spare, owner[first]), owner)
    proposed = _Scored.of(task, State(regrouped, experts))

    creation = _log_type_prior(task, other) + jnp.log(len(task.coordinates.learner.types))
    gain = proposed.log_joint(task) - current.log_joint(task)
    gain += _log_type_prior(task, renewed) - _log_type_prior(task, stays)
    gain += jnp.where(is_split, 1, -1) * (creation - log_proposal)
    accepted = task.real[second] & (jnp.log(jax.random.uniform(keys[5])) < gain)
    return _where(accepted, proposed, current)


def draw_category(odds: Float[Array, " k"], uniform: Float[Array, ""]) -> Array:
    """A categorical draw from one uniform number."""
    totals = jnp.cumsum(odds)
    return jnp.sum(totals <= uniform * totals[-1])


def _log_type_prior(task: Task, experts: Expert) -> Float[Array, "*experts"]:
    return task.coordinates.learner.log_type_prior[experts.kind]


def _where(condition: Array, first: Any, second: Any) -> Any:
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), first, second)
