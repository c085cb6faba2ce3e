"""One RBF kernel's marginal likelihood and its gradient, for many people at their own settings."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import tinygp
from jaxtyping import Array, Float

import jaxgp
from benchmarks.harness.workload import Peer, Run, Workload
from benchmarks.inputs.people import People, on_own_stimuli
from benchmarks.peers.oracles import dense_likelihood

TRIALS, _CHECKED = 200, 8
Setting = Float[Array, " 3"]
"""The logarithms of the noise, the amplitude and the length."""


class Problems(NamedTuple):
    people: People
    settings: Float[np.ndarray, "people 3"]


def _problems(stimuli: int, count: int, rng: np.random.Generator) -> Problems:
    settings = rng.uniform(np.log([0.02, 0.3, 0.05]), np.log([0.2, 2, 1]), (count, 3))
    return Problems(on_own_stimuli(count, rng, stimuli, TRIALS // stimuli), settings)


def _ours(setting: Setting, trials: jaxgp.Trials) -> Array:
    noise, amplitude, length = jnp.exp(setting)
    curve = jaxgp.FunctionType("rbf", jaxgp.RBF(amplitude, length))
    return jaxgp.log_marginal_likelihoods([curve], noise, trials)[0]


def _tinygp(setting: Setting, person: Any) -> Array:
    noise, amplitude, length = jnp.exp(setting)
    kernel = amplitude**2 * tinygp.kernels.ExpSquared(length / np.sqrt(2))
    return tinygp.GaussianProcess(kernel, person.x, diag=noise**2).log_probability(person.y)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _each(likelihood: Callable[..., Array], at_once: int, *batch: Any) -> tuple[Array, Array]:
    gradient = jax.value_and_grad(likelihood)
    return jax.lax.map(lambda each: gradient(*each), batch, batch_size=at_once)


def _batched(likelihood: Callable[..., Array], matrix: int, batch: Any, device: str) -> Run:
    """Both libraries are vmapped alike: on a CPU, over as many matrices as stay in its cache."""
    at_once = max((2**17 if device == "cpu" else 2**27) // matrix**2, 4)
    batch = jax.block_until_ready(jax.device_put(batch))
    return lambda: jax.block_until_ready(_each(likelihood, min(at_once, len(batch[0])), *batch))


def _set_up(stimuli: int, problems: Problems, device: str) -> Run:
    # As in a fit, the trials are collapsed once and the likelihood is taken many times.
    trials = jax.vmap(functools.partial(jaxgp.Trials.collapse, size=stimuli))(*problems.people)
    return _batched(_ours, stimuli, (problems.settings, trials), device)


def _set_up_tinygp(problems: Problems, device: str) -> Run:
    return _batched(_tinygp, TRIALS, (problems.settings, problems.people), device)


def _error(problems: Problems, result: tuple[Array, Array]) -> float:
    """The tolerance is 1e-8, relative where a value is above 1."""
    rows = zip(*problems.people, np.exp(problems.settings[:_CHECKED]), strict=False)
    expected = np.array([dense_likelihood(x, y, *setting) for x, y, setting in rows])
    errors = np.abs(np.column_stack(result)[:_CHECKED] - expected)
    return float(np.max(errors / np.maximum(np.abs(expected), 1)) / 1e-8)


WORKLOADS = [
    Workload(
        name,
        f"Likelihood and gradient, {TRIALS} trials over {stimuli} stimuli",
        "participant",
        (20, 200, 2000),
        functools.partial(_problems, stimuli),
        functools.partial(_set_up, stimuli),
        _error,
        (Peer("tinygp", _set_up_tinygp, 2000, target, compiles=True),),
    )
    for name, stimuli, target in (("likelihood", 20, 100), ("likelihood_distinct", 200, 1))
]
