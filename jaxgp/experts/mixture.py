"""Different functions in different regions, reconstructed after Lucas et al. (2015)."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from jaxgp.arithmetic.elementary import exp
from jaxgp.arithmetic.splitmix import quick_key
from jaxgp.arrays import as_points, as_real
from jaxgp.experts.gate import Gate, tally_of
from jaxgp.experts.moves import draw_category, sweep
from jaxgp.experts.state import Expert, State, Task
from jaxgp.kernels import Point, Scalar
from jaxgp.learner import Learner
from jaxgp.rivals.choices import Choices
from jaxgp.solving.coordinates import NOISE, Coordinates
from jaxgp.status import Status

MEAN_TOLERANCE, MEAN_TOLERANCE_PER_SD = 0.01, 0.1
_MOST_CHOICES = 1024


class ExpertsPosterior(eqx.Module):
    """The function's value at each query, over experts, assignments and hyperparameters.

    Args:
        mean: The posterior mean.
        sd: The posterior standard deviation.
        mean_error: The sampler's standard error of the mean.
        status: A `Status` for each query.
        choices: The draws, as a mixture to sample from or to score with.
        assignments: Each trial's expert, in each draw.
        experts: The expected number of experts that have a trial.

    Examples:
        >>> experts = jaxgp.Experts(jaxgp.paper_learner(mixture="L", noise=0.1), draws=16)
        >>> found = experts.predict([0.1, 0.5], [0.1, 0.5], [0.3], key=jax.random.key(0))
        >>> bool(1 <= found.experts <= 2)
        True
    """

    mean: Float[Array, " q"]
    sd: Float[Array, " q"]
    mean_error: Float[Array, " q"]
    """The standard error of the mean, from the spread between chains."""
    status: Int[Array, " q"]
    """`NOT_CONVERGED` where that is above both 0.01 and a tenth of the sd."""
    choices: Choices
    """The whole distribution, which can have several modes. Each query chooses its own expert."""
    assignments: Int[Array, "chains draws n"]
    """Trials with one number share an expert in that draw. Padding has −1."""
    experts: Scalar
    """The expected number of experts that have a trial."""


class Experts(eqx.Module):
    """Trials are assigned to experts by a Chinese restaurant process with this `concentration`.

    Each expert has its own type, hyperparameters and σ, with the priors of `learner`, and a
    Gaussian density over stimuli whose sd is about `width`. Each chain warms up for as many
    sweeps as it keeps. Rounding error grows if σ can be below a thousandth of an amplitude.
    The assignments are discrete, so `jax.grad` leaves out how they change, and is wrong here.

    Args:
        learner: The priors of each expert.
        concentration: The readiness to add an expert.
        width: The typical sd of an expert's stimuli.
        chains: The number of independent chains.
        draws: The sweeps that each chain keeps.

    Examples:
        >>> experts = jaxgp.Experts(jaxgp.paper_learner(mixture="L", noise=0.1), draws=16)
        >>> found = experts.predict([0.1, 0.5], [0.1, 0.5], [0.3], key=jax.random.key(0))
        >>> found.mean.shape
        (1,)
    """

    learner: Learner
    concentration: Scalar = eqx.field(default=1.0, converter=as_real)
    width: Scalar = eqx.field(default=0.15, converter=as_real)
    chains: int = eqx.field(default=8, static=True, kw_only=True)
    draws: int = eqx.field(default=64, static=True, kw_only=True)

    def __check_init__(self) -> None:
        if self.chains < 2 or self.draws < 1 or not self.learner.count_repeats:
            raise ValueError("Experts need two chains, a draw, and a learner that counts repeats.")

    @eqx.filter_jit
    def predict(
        self,
        x: ArrayLike,
        y: ArrayLike,
        queries: ArrayLike,
        *,
        key: PRNGKeyArray,
        mask: ArrayLike = True,
    ) -> ExpertsPosterior:
        """Trials where `mask` is false are padding. Batch episodes with `jax.vmap`."""
        task, points = self._task(as_points(x), as_real(y), mask), as_points(queries)

        def step(state: State, key: PRNGKeyArray) -> tuple[State, State]:
            return (state := sweep(task, state, key)), state

        def chain(key: PRNGKeyArray) -> Any:
            start_key, run_key = jax.random.split(key)
            keys = jax.vmap(jax.random.split)(jax.random.split(run_key, 2 * self.draws))
            states = jax.lax.scan(step, _start(task, start_key), keys[:, 0])[1]
            kept = jax.tree.map(lambda each: each[self.draws :], (states, keys[:, 1]))
            return kept[0].owner, jax.lax.map(lambda it: _forecast(task, points, *it), kept)

        chain_keys = jax.random.split(quick_key(key), self.chains)
        owners, (means, squares, *chosen) = jax.vmap(chain)(chain_keys)
        mean = jnp.mean(means, axis=(0, 1))
        sd = jnp.sqrt(jnp.maximum(jnp.mean(squares, axis=(0, 1)) - mean**2, 0))
        error = jnp.std(jnp.mean(means, axis=1), axis=0, ddof=1) / self.chains**0.5
        is_settled = error <= jnp.maximum(MEAN_TOLERANCE, MEAN_TOLERANCE_PER_SD * sd)
        status = jnp.maximum(
            Status.NOT_CONVERGED.unless(is_settled), Status.NOT_FINITE.unless(jnp.isfinite(sd))
        )
        thinning = -(-self.chains * self.draws // _MOST_CHOICES)
        values, variances = (each.reshape(-1, len(points))[::thinning].T for each in chosen)
        choices = Choices(values, jnp.full(values.shape, -jnp.log(values.shape[1])), variances)
        owners = jnp.where(task.real[None, None], owners, -1)
        distinct = jnp.sum(jnp.diff(jnp.sort(owners), prepend=-1) > 0, axis=-1, dtype=float)
        assignments = owners[..., : len(as_real(y))]
        return ExpertsPosterior(mean, sd, error, status, choices, assignments, jnp.mean(distinct))

    def _task(self, x: Float[Array, "n d"], y: Float[Array, " n"], mask: ArrayLike) -> Task:
        """The trials with their padding cleared, and the priors that the sampler needs."""
        if y.shape != x.shape[:1]:
            raise ValueError(f"{len(x)} stimuli need as many values, not {y.shape}.")
        real = jnp.broadcast_to(jnp.asarray(mask, bool), y.shape)
        arrays = jnp.where(real[:, None], x, 0), jnp.where(real, y, 0), real
        # A split needs room for two trials.
        spare = [(0, max(2 - len(y), 0)), (0, 0)]
        padded = (jnp.pad(each, spare[: each.ndim]) for each in arrays)
        return Task(Coordinates(self.learner), Gate(self.concentration, self.width), *padded)


def _start(task: Task, key: PRNGKeyArray) -> State:
    """A first state of one to four regions, so that chains which cannot meet will disagree."""
    count_key, centre_key, expert_key = jax.random.split(key, 3)
    chances = jnp.where(task.real, jax.random.uniform(centre_key, task.real.shape), -1)
    centres = task.x[jnp.argsort(-chances)[:4]]
    distances = jnp.sum((task.x[:, None] - centres[None]) ** 2, axis=-1)
    is_used = jnp.arange(len(centres)) < jax.random.randint(count_key, (), 1, 5)
    nearest = jnp.argmin(jnp.where(is_used[None], distances, jnp.inf), axis=1)
    experts = task.draw_experts(expert_key, task.most_experts)
    # Experts that expect much noise keep their trials while they adjust.
    position = experts.position.at[:, NOISE].set(task.coordinates.bounds[1][NOISE])
    return State(
        jnp.where(task.real, nearest, task.most_experts), experts._replace(position=position)
    )


def _forecast(
    task: Task, queries: Float[Array, "q d"], state: State, key: PRNGKeyArray
) -> tuple[Float[Array, " q"], ...]:
    """At each query, the first two moments; and the mean and variance of one chosen expert."""
    newcomer_key, choice_key = jax.random.split(key)
    log_types = task.coordinates.learner.log_type_prior
    # A new expert is summed over its types.
    newcomers = task.draw_experts(newcomer_key, len(log_types))
    newcomers = Expert(jnp.arange(len(log_types)), newcomers.position)
    precision, tally = task.precision(state), tally_of(task.x, state.owner)
    is_empty = tally[:, 0, 0] == 0

    def at(x: Point, uniform: Scalar) -> tuple[Scalar, ...]:
        covariances, logits = task.covariances_with(state, x), task.gate.log_weights(tally, x)
        means, variances = task.forecasts(state, x, covariances, precision @ covariances)
        means = jnp.append(means, jax.vmap(task.mean, (0, None))(newcomers, x))
        variances = jnp.append(variances, jax.vmap(task.kernel, (0, None, None))(newcomers, x, x))
        new = logits[jnp.argmax(is_empty)] + log_types
        logits = jnp.append(jnp.where(is_empty, -jnp.inf, logits), new)
        odds = exp(logits - jnp.max(logits))
        shares, chosen = odds / jnp.sum(odds), draw_category(odds, uniform)
        moments = (jnp.sum(shares * each) for each in (means, variances + means**2))
        return *moments, means[chosen], variances[chosen]

    return jax.vmap(at)(queries, jax.random.uniform(choice_key, (len(queries),)))
