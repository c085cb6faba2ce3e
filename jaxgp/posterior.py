"""The learner's posterior over functions: the one kind of result that every engine gives."""

import abc
import functools
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.scipy.special import logsumexp
from jax.scipy.stats import multivariate_normal
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from jaxgp.arrays import as_points, as_real
from jaxgp.evidence import condition, conditional_moments
from jaxgp.function_types import FunctionType
from jaxgp.kernels import Scalar
from jaxgp.learner import Learner
from jaxgp.status import Status
from jaxgp.trials import Trials

_NODES_AT_ONCE = 128


class Nodes(eqx.Module):
    """Weighted settings of one type's hyperparameters. Weights sum to one over all types.

    Args:
        hyperparameters: Each node's values, by their paths in the kernel.
        noise: Each node's σ.
        log_weights: Each node's log posterior probability.

    Examples:
        >>> trials = jaxgp.Trials.collapse([0.1, 0.5, 0.9], [0.2, 0.5, 0.8])
        >>> learner = jaxgp.paper_learner(mixture="L", noise=0.1)
        >>> posterior = jaxgp.Quadrature().infer(learner, trials)
        >>> round(sum(jnp.exp(each.log_weights).sum().item() for each in posterior.nodes()), 6)
        1.0
    """

    hyperparameters: dict[str, Float[Array, " nodes"]]
    noise: Float[Array, " nodes"]
    log_weights: Float[Array, " nodes"]


class Predictive(eqx.Module):
    """The function's value at each stimulus, without the feedback's noise.

    Args:
        mean: The posterior mean.
        sd: The posterior standard deviation.
        status: A `Status` for each stimulus.

    Examples:
        >>> trials = jaxgp.Trials.collapse([0.1, 0.5, 0.9], [0.2, 0.5, 0.8])
        >>> learner = jaxgp.paper_learner(mixture="L", noise=0.1)
        >>> posterior = jaxgp.Quadrature().infer(learner, trials)
        >>> near, far = posterior.predict([0.5, 2.0]).sd
        >>> bool(near < far)
        True
    """

    mean: Float[Array, " q"]
    sd: Float[Array, " q"]
    status: Int[Array, " q"]
    """The posterior's `Status`, or a worse one where this stimulus has it."""


class Draw(eqx.Module):
    """One hypothesis from a posterior.

    Args:
        type_index: The place of its type in `learner.types`.
        noise: Its σ.
        values: Its function at the stimuli.

    Examples:
        >>> trials = jaxgp.Trials.collapse([0.1, 0.5, 0.9], [0.2, 0.5, 0.8])
        >>> learner = jaxgp.paper_learner(mixture="L", noise=0.1)
        >>> posterior = jaxgp.Quadrature().infer(learner, trials)
        >>> posterior.draw(jax.random.key(0), [0.0, 1.0]).values.shape
        (2,)
    """

    type_index: Int[Array, ""]
    noise: Scalar
    values: Float[Array, " q"]


class Posterior(eqx.Module):
    """A weighted mixture of Gaussian processes, one for each node of each type.

    Args:
        learner: Whose posterior it is.
        trials: What it has learned from.
        type_probabilities: P(type given the trials), in the order of `learner.types`.
        log_evidence: The log density of the feedback, over types and hyperparameters.
        status: A `Status`.
        diagnostics: The engine's measures of quality.

    Examples:
        >>> trials = jaxgp.Trials.collapse([0.1, 0.5, 0.9], [0.2, 0.5, 0.8])
        >>> learner = jaxgp.paper_learner(mixture="L", noise=0.1)
        >>> posterior = jaxgp.Quadrature().infer(learner, trials)
        >>> round(posterior.mean([0.5]).item(), 2)
        0.5
    """

    learner: Learner
    trials: Trials
    type_probabilities: Float[Array, " types"]
    log_evidence: Scalar
    status: Int[Array, ""]
    diagnostics: dict[str, Scalar]
    """The engine's own measures of quality, by name."""

    @abc.abstractmethod
    def nodes(self) -> tuple[Nodes, ...]:
        """The mixture's components, type by type."""

    @abc.abstractmethod
    def _moments(
        self, x: Float[Array, "q d"], shared: bool
    ) -> tuple[Float[Array, " q"], Float[Array, " q"], Bool[Array, " q"]]:
        """The mean, the variance, and whether both are within the engine's tolerance."""

    def _mean(self, x: Float[Array, "q d"]) -> Float[Array, " q"]:
        return self._moments(x, False)[0]

    @eqx.filter_jit
    def mean(self, x: ArrayLike) -> Float[Array, " q"]:
        """The mean of `predict` alone, which is far cheaper for many stimuli. It has no check."""
        return self._mean(self._queries(x))

    @eqx.filter_jit
    def predict(self, x: ArrayLike, *, shared: bool = False) -> Predictive:
        """The mean and standard deviation over types, hyperparameters and functions.

        `shared` changes only the speed. Set it under a `vmap` in which the feedback varies, but
        neither the training stimuli nor `x`.
        """
        mean, variance, precise = self._moments(self._queries(x), shared)
        sd = jnp.sqrt(jnp.maximum(variance, jnp.finfo(variance.dtype).tiny))
        status = jnp.maximum(self.status, Status.IMPRECISE.unless(precise))
        finite = jnp.isfinite(mean) & jnp.isfinite(sd)
        return Predictive(mean, sd, jnp.maximum(status, Status.NOT_FINITE.unless(finite)))

    @eqx.filter_jit
    def sample(self, key: PRNGKeyArray, x: ArrayLike, count: int = 1) -> Float[Array, "count q"]:
        """Whole functions: each draws a type, its hyperparameters, and then values at `x`."""
        keys = jax.random.split(key, count)
        return jax.lax.map(lambda each: self.draw(each, x).values, keys, batch_size=_NODES_AT_ONCE)

    @eqx.filter_jit
    def draw(self, key: PRNGKeyArray, x: ArrayLike) -> Draw:
        """One function, with the type and the σ that were drawn for it."""
        points = self._queries(x)
        type_key, node_key, value_key = jax.random.split(key, 3)
        normal = jax.random.normal(value_key, (len(points),))

        def values(function_type: FunctionType, node: Nodes) -> Float[Array, " q"]:
            fixed = function_type.at(node.hyperparameters)
            mean, covariance = condition(fixed, node.noise, self.trials, points)
            # The covariance is singular in general, and its rounding error scales with the prior.
            jitter = 16 * len(points) * jnp.finfo(mean.dtype).eps * fixed.kernel.diagonal(points)
            jitter += jnp.finfo(mean.dtype).tiny
            return mean + jnp.linalg.cholesky(covariance + jnp.diag(jitter)) @ normal

        nodes = self._draw_nodes(node_key)
        chosen = jax.random.choice(type_key, len(nodes), p=self.type_probabilities)
        functions = jnp.stack(list(map(values, self.learner.types, nodes)))
        return Draw(chosen, jnp.stack([each.noise for each in nodes])[chosen], functions[chosen])

    def _draw_nodes(self, key: PRNGKeyArray) -> list[Nodes]:
        """One node of each type."""

        def one(nodes: Nodes) -> Nodes:
            chosen = jax.random.choice(key, len(nodes.noise), p=jnp.exp(nodes.log_weights))
            return jax.tree.map(lambda values: values[chosen], nodes)

        return list(map(one, self.nodes()))

    @eqx.filter_jit
    def log_prob(
        self, x: ArrayLike, values: ArrayLike, jitter: ArrayLike, mask: ArrayLike = True
    ) -> Scalar:
        """The joint density of `values` as one function draw plus noise of sd `jitter`.

        Entries where `mask` is false are left out.
        """
        points = self._queries(x)
        kept = jnp.broadcast_to(jnp.asarray(mask, bool), len(points))
        points = jnp.where(kept[:, None], points, 0)
        # An entry that is left out becomes an independent one whose density is exactly 1.
        diagonal = jnp.diag(jnp.where(kept, as_real(jitter) ** 2, 1 / (2 * jnp.pi)))

        def density(fixed: FunctionType, noise: Scalar) -> Scalar:
            mean, covariance = condition(fixed, noise, self.trials, points)
            covariance = jnp.where(kept[:, None] & kept[None], covariance, 0) + diagonal
            errors = jnp.where(kept, as_real(values) - mean, 0)
            return as_real(multivariate_normal.logpdf(errors, jnp.zeros_like(errors), covariance))

        log_weights, densities = self._at_nodes(density)
        return logsumexp(log_weights + densities)

    def _at_nodes(
        self, function: Callable[[FunctionType, Scalar], Any]
    ) -> tuple[Float[Array, " nodes"], Any]:
        """Every node's log weight, and the function's result at its hyperparameters."""

        def evaluate(function_type: FunctionType, node: Nodes) -> tuple[Scalar, Any]:
            return node.log_weights, function(function_type.at(node.hyperparameters), node.noise)

        results = [
            jax.lax.map(functools.partial(evaluate, each), nodes, batch_size=_NODES_AT_ONCE)
            for each, nodes in zip(self.learner.types, self.nodes(), strict=True)
        ]
        return jax.tree.map(lambda *parts: jnp.concatenate(parts), *results)

    def _queries(self, x: ArrayLike) -> Float[Array, "q d"]:
        points, trained = as_points(x), self.trials.stimuli.shape[1]
        if points.shape[1] != trained:
            raise ValueError(f"Training stimuli have {trained} dimensions, not {points.shape[1]}.")
        return points


class PointPosterior(Posterior):
    """A posterior held as a short list of nodes: draws of a sampler, or optima."""

    points: tuple[Nodes, ...]

    def nodes(self) -> tuple[Nodes, ...]:
        return self.points

    def _moments(
        self, x: Float[Array, "q d"], shared: bool
    ) -> tuple[Float[Array, " q"], Float[Array, " q"], Bool[Array, " q"]]:
        log_weights, (means, variances) = self._at_nodes(
            lambda fixed, noise: conditional_moments(fixed, noise, self.trials, x)
        )
        weights = jnp.exp(log_weights)
        mean = weights @ means
        return mean, weights @ (variances + (means - mean[None]) ** 2), jnp.ones(len(x), bool)
