"""The GP learner on the paper's designs."""

import itertools
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray
from numpyro.distributions import LogUniform

import jaxgp
from induce.papers.griffiths2008.designs import BLOCKS, STIMULI, Designs, transfer_queries
from jaxgp.presets import TYPE_WEIGHTS

REPEATS_COUNTED = (1, BLOCKS)
NOISE_FLOORS = (0.001, 0.01, 0.05, 0.2)
LENGTH_FLOORS = (0.01, 0.1, 0.3, 1.0, 3.0)
SAMPLER = jaxgp.MCMC(warmup=100, draws=600, proposals=1)
_LEVELS = (1, 2, 3)


class Means(NamedTuple):
    """Posterior means for several learners."""

    training: Float[np.ndarray, "learners tasks 20"]
    transfer: Float[np.ndarray, "learners 3 queries"]
    status: Int[np.ndarray, "learners tasks"]
    diagnostics: dict[str, Float[np.ndarray, "learners tasks"]]


class _Run(NamedTuple):
    """One learner's means, at the training stimuli and then at the queries."""

    means: Float[Array, "tasks points"]
    status: Int[Array, " tasks"]
    diagnostics: dict[str, Float[Array, " tasks"]]


def mixtures_by_quadrature(designs: Designs, preset: str) -> Means:
    """Every mixture's means on every design, under one preset."""
    queries = _padding_queries(designs)
    queries[designs.delosh_tasks] = transfer_queries()
    learners = [_learner(preset, mixture) for mixture in jaxgp.MIXTURES]
    return _collect(designs, [_integrate(designs, *learner, queries) for learner in learners])


def mixtures_by_sampling(designs: Designs, preset: str, seed: int) -> Means:
    """Every mixture's means at the training stimuli, by the paper's sampler."""
    keys = jax.random.split(jax.random.key(seed), len(jaxgp.MIXTURES))
    runs = [
        _solve(SAMPLER, *_learner(preset, mixture), designs.x, designs.y, designs.x[:, :0], key)
        for mixture, key in zip(jaxgp.MIXTURES, keys, strict=True)
    ]
    return _collect(designs, runs)


def settings_by_quadrature(designs: Designs) -> Means:
    """LQR at each of repeats × noise floors × length floors, and otherwise as `griffiths2008`."""
    preset, runs = jaxgp.PRESETS["griffiths2008"], []
    for repeats, noise, length in itertools.product(REPEATS_COUNTED, NOISE_FLOORS, LENGTH_FLOORS):
        priors = {
            "noise": LogUniform(noise, preset.noise[1]),
            "length": LogUniform(length, preset.length[1]),
        }
        learner, _ = _learner("griffiths2008", "LQR", **priors)
        runs.append(_integrate(designs, learner, _counted(repeats), _padding_queries(designs)))
    return _collect(designs, runs)


def _learner(preset: str, mixture: str, **priors: Any) -> tuple[jaxgp.Learner, Any]:
    """The learner, and the trials that it counts.

    Absent types get a weight of zero and repeats are masked here, so one program serves all.
    """
    types = jaxgp.MIXTURES[mixture]
    weights = {name: weight * (name in types) for name, weight in TYPE_WEIGHTS.items()}
    learner = jax.tree.map(jnp.float64, jaxgp.paper_learner(preset, weights=weights, **priors))
    counted = _counted(BLOCKS if learner.count_repeats else 1)
    return jaxgp.Learner(learner.types, learner.weights, learner.noise), counted


def _counted(repeats: int) -> Bool[np.ndarray, " trials"]:
    return np.arange(STIMULI * BLOCKS) < STIMULI * repeats


def _padding_queries(designs: Designs) -> Float[np.ndarray, "tasks queries"]:
    """Queries whose answers go unread, so that every task has as many."""
    return np.repeat(designs.x[:, :1], transfer_queries().shape[1], axis=1)


def _integrate(designs: Designs, learner: jaxgp.Learner, counted: Any, queries: Any) -> _Run:
    for level in _LEVELS:
        run = _solve(jaxgp.Quadrature(level), learner, counted, designs.x, designs.y, queries, None)
        if not np.any(run.status == jaxgp.Status.IMPRECISE):
            break
    return run


@eqx.filter_jit
def _solve(
    engine: jaxgp.Engine,
    learner: jaxgp.Learner,
    counted: Bool[ArrayLike, " trials"],
    x: Float[ArrayLike, "tasks 20"],
    y: Float[ArrayLike, "tasks 20"],
    queries: Float[ArrayLike, "tasks queries"],
    key: PRNGKeyArray | None,
) -> _Run:
    def solve(task: tuple) -> _Run:
        x, y, queries, key = task
        shown = jnp.tile(jnp.arange(STIMULI), BLOCKS)
        trials = jaxgp.Trials.from_index(x, shown, y[shown], counted)
        posterior = engine.infer(learner, trials, key=key)
        predictive = posterior.predict(jnp.concatenate([x, queries]))
        return _Run(predictive.mean, jnp.max(predictive.status), posterior.diagnostics)

    # A grid is large enough alone; a sampler's small steps gain from a batch.
    if key is None:
        return jax.lax.map(solve, (x, y, queries, None))
    return jax.vmap(solve)((x, y, queries, jax.random.split(key, jnp.shape(x)[0])))


def _collect(designs: Designs, runs: list[_Run]) -> Means:
    means, status, diagnostics = jax.tree.map(lambda *parts: np.stack(parts), *runs)
    return Means(
        means[..., :STIMULI], means[:, designs.delosh_tasks, STIMULI:], status, diagnostics
    )
