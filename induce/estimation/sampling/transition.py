"""The compiled part of the sampler: a few draws of some chains, by NumPyro's NUTS."""

import abc
import functools
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray, UInt32
from numpyro.infer import hmc_util

from induce.estimation.sampling.metric import Metric
from induce.estimation.sampling.whole_likelihood import WholeLikelihood
from induce.execution.batch import mapped
from induce.execution.compiling.programs import program

Point = Float[Array, " size"]
Scalar = Float[Array, ""] | float
Record = tuple[Array, ...]
Statistics = dict[str, Any]
_TARGET_ACCEPTANCE = 0.9
_DEEPEST_IN_WARMUP, _DEEPEST = 8, 10
"""A trajectory is doubled at most this many times."""
start_tuning, _tuned = hmc_util.dual_averaging()


class Posterior(eqx.Module):
    """A density over unbounded points, for NUTS to explore."""

    whole: WholeLikelihood

    @abc.abstractmethod
    def log_prior(self, point: Point) -> Float[Array, ""]:
        """The point's log density before any response, up to a constant."""

    @abc.abstractmethod
    def record(self, point: Point) -> Record:
        """What is kept of a draw. The last array is each unit's log likelihood."""

    def potential(self, point: Point, record: Record | None = None) -> Float[Array, ""]:
        """Minus the log density."""
        return -self.log_prior(point) - jnp.sum((record or self.record(point))[-1])


class Place(NamedTuple):
    """Where a chain is."""

    point: Point
    potential: Scalar
    """That of the guide, which the trajectories follow."""
    gradient: Point
    gap: Scalar
    """The posterior's potential, less the guide's."""
    record: Record


class Chain(NamedTuple):
    """All that one chain carries from a draw to the next."""

    key: UInt32[Any, " 2"]
    place: Place
    metric: Metric
    step_size: Scalar
    tuning: Any
    """The state of the dual averaging that sets the step size."""


@functools.partial(program, keeps_traces=False)
def advance(
    chains: Chain, turns: Int[Array, " draws"], posterior: Posterior, guide: Posterior | None
) -> tuple[Chain, tuple[Place, Statistics]]:
    """A few more draws of each chain. `turns` counts them, and is negative in the warm-up.

    With a `guide`, trajectories follow that cheaper density. NUTS is reversible, so a Metropolis
    test on the gap between the two densities makes the draws the posterior's own.
    """

    def step(chain: Chain, turn: Array) -> tuple[Chain, tuple[Place, Statistics]]:
        key, proposal_key, test_key = jax.random.split(jax.random.wrap_key_data(chain.key), 3)
        place, statistics = _proposal(guide or posterior, chain, turn, proposal_key)
        place, is_taken = place._replace(record=posterior.record(place.point)), jnp.array(True)
        kinetic = statistics["energy"] - place.potential
        if guide is not None:
            gap = posterior.potential(place.point, place.record) - place.potential
            # The warm-up needs no test, and sees the guide's whole error without one.
            passes = (turn < 0) | (gap - chain.place.gap < jax.random.exponential(test_key))
            is_taken = passes & jnp.isfinite(gap)
            either = functools.partial(jnp.where, is_taken)
            place = jax.tree.map(either, place._replace(gap=gap), chain.place)
        chain = chain._replace(key=jax.random.key_data(key), place=place)
        chain = _with_step_tuned(chain, statistics["acceptance_rate"], turn)
        potential = place.potential + place.gap
        statistics |= {"lp": -potential, "energy": potential + kinetic, "accepted": is_taken}
        return chain, (place, statistics)

    return mapped(lambda chain: jax.lax.scan(step, chain, turns), chains, len(chains.key))


def _proposal(
    density: Posterior, chain: Chain, turn: Array, key: PRNGKeyArray
) -> tuple[Place, Statistics]:
    """One trajectory of NUTS, in the metric's coordinates around the chain's point."""
    place, metric, (momentum_key, tree_key) = chain.place, chain.metric, jax.random.split(key)

    def point_at(offset: Point) -> Point:
        return place.point + metric.widths * metric.stretched(offset)

    kinetic, zero = hmc_util.euclidean_kinetic_energy, jnp.zeros_like(place.point)
    leapfrog = hmc_util.velocity_verlet(lambda it: density.potential(point_at(it)), kinetic)[1]
    momentum = jax.random.normal(momentum_key, zero.shape)
    start = zero, momentum, place.potential, metric.stretched(metric.widths * place.gradient)
    # A step of no length only evaluates the point, and would never turn back.
    depth = jnp.select([chain.step_size == 0, turn < 0], [1, _DEEPEST_IN_WARMUP], _DEEPEST)
    tree = hmc_util.build_tree(
        leapfrog,
        kinetic,
        start,
        1 + zero,
        chain.step_size,
        tree_key,
        max_tree_depth=(depth, _DEEPEST),
    )
    gradient = metric.stretched(tree.z_proposal_grad, -1) / metric.widths
    statistics = {
        "diverging": tree.diverging,
        "energy": tree.z_proposal_energy,
        "n_steps": tree.num_proposals,
        "acceptance_rate": tree.sum_accept_probs / tree.num_proposals,
    }
    proposed = Place(point_at(tree.z_proposal), tree.z_proposal_pe, gradient, jnp.zeros(()), ())
    return proposed, statistics


def _with_step_tuned(chain: Chain, acceptance: Array, turn: Array) -> Chain:
    """During the warm-up the step size seeks the target, and at its end takes the average."""
    tuning = _tuned(_TARGET_ACCEPTANCE - acceptance, chain.tuning)
    log_latest, log_average, *_ = tuning
    latest, average = jnp.exp(log_latest), jnp.exp(log_average)
    step_size = jnp.select([turn < -1, turn == -1], [latest, average], chain.step_size)
    return chain._replace(step_size=step_size, tuning=tuning)
