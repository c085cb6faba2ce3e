"""Effective samples of the learner's posterior. Each side counts its worst-mixing coordinate."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import pandas as pd
from jaxtyping import Array, Float, PRNGKeyArray
from numpyro import distributions
from numpyro.diagnostics import effective_sample_size
from numpyro.infer import MCMC, NUTS, DiscreteHMCGibbs

import induce
from benchmarks.harness.workload import Peer, Run, Workload
from benchmarks.inputs.people import QUERIES, UNIT_SCALE, People, on_one_design
from benchmarks.peers.oracles import brute_force_posterior

_CHECKED = 4
_BOUNDS = np.log([[0.001, 0.01, 0.01], [1.0, 10.0, 10.0]])


def _set_up(people: People, device: Any) -> Run:
    table = people.table(QUERIES[:1])
    return functools.partial(
        induce.function.predict, table, engine="mcmc", device=device, **UNIT_SCALE
    )


def _dense_model(x: Float[Array, " n"], y: Float[Array, " n"]) -> None:
    kind = numpyro.sample("type", distributions.Categorical(jnp.array([0.5, 0.4, 0.09, 0.01])))
    logs = numpyro.sample("logs", distributions.Uniform(*_BOUNDS).to_event(1))
    noise, amplitude, length = jnp.exp(logs)
    products = jnp.outer(x, x)
    smooth = amplitude**2 * jnp.exp(-(((x[:, None] - x[None]) / length) ** 2))
    kernel = jnp.where(kind == 3, smooth, 1 + products + (kind == 2) * products**2)
    mean = (kind == 0) * x + (kind == 1) * (1 - x)
    covariance = kernel + noise**2 * jnp.eye(len(x))
    numpyro.sample("y", distributions.MultivariateNormal(mean, covariance), obs=y)


@functools.partial(jax.jit, static_argnums=0)
def _chain(draws: int, key: PRNGKeyArray, x: Array, y: Array) -> dict[str, Array]:
    kernel = DiscreteHMCGibbs(NUTS(_dense_model), modified=True)
    sampler = MCMC(kernel, num_warmup=draws // 5, num_samples=draws, progress_bar=False)
    sampler.run(key, x, y)
    return sampler.get_samples()


def _set_up_numpyro(people: People, device: str) -> Run:
    """One chain each, so that a chain stuck in one type is not held against its sample size."""
    draws = 500 if len(people.x) > 1 else 10

    def one(number: int, x: Any, y: Any) -> list[float]:
        kept = jax.device_get(_chain(draws, jax.random.key(number), x, y))
        shares = np.bincount(kept["type"], minlength=4) / draws
        return [*shares, np.abs(effective_sample_size(kept["logs"][None])).min()]

    columns = [*(f"p_{kind}" for kind in range(4)), "ess"]
    return lambda: pd.DataFrame(map(one, range(len(people.x)), *people), columns=columns)


def _error(people: People, result: pd.DataFrame) -> float:
    """In the type probabilities, against brute force. The tolerance is 0.04."""
    rows = zip(result.filter(regex="^p_").to_numpy()[:_CHECKED], *people, strict=False)
    errors = [p - brute_force_posterior(x, y, QUERIES[:1]).type_probabilities for p, x, y in rows]
    return float(np.abs(errors).max() / 0.04)


def _samples(result: pd.DataFrame) -> float:
    """A run that failed its own check counts for nothing."""
    return float((result["ess"] * (result.get("status", "ok") == "ok")).sum())


WORKLOADS = [
    Workload(
        "mcmc",
        "MCMC, 200 trials on one design",
        "effective sample",
        (4, 64),
        on_one_design,
        _set_up,
        _error,
        (Peer("NumPyro DiscreteHMCGibbs(NUTS)", _set_up_numpyro, 4, 100, repeats=1),),
        amount=_samples,
    )
]
