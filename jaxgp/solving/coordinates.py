"""A learner's hyperparameters as one flat vector."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from jaxgp.function_types import FunctionType
from jaxgp.learner import Learner
from jaxgp.posterior import Nodes
from jaxgp.priors import Prior, is_fixed, log_bounds, log_density, sample_log

Position = Float[Array, " coordinates"]
"""log σ, then the logarithm of each type's hyperparameters."""
NOISE = 0
"""The place of σ among them."""


class Coordinates(eqx.Module):
    """The layout of a *position*: the logarithm of the noise, and then of each type's unknowns."""

    learner: Learner

    @property
    def priors(self) -> list[Prior]:
        kernels = [prior for each in self.learner.types for prior in each.priors.values()]
        return [self.learner.noise, *kernels]

    @property
    def bounds(self) -> tuple[Position, Position]:
        lower, upper = zip(*map(log_bounds, self.priors), strict=True)
        return jnp.stack(lower), jnp.stack(upper)

    @property
    def active(self) -> Bool[np.ndarray, "types coordinates"]:
        """The unknown coordinates on which each type's likelihood depends."""
        active = np.zeros((len(self.learner.types), len(self.priors)), bool)
        active[:, NOISE] = not is_fixed(self.learner.noise)
        for index, row in enumerate(active):
            row[list(self.places(index).values())] = True
        return active

    def places(self, index: int) -> dict[str, int]:
        """Where one type's hyperparameters are in a position."""
        start = 1 + sum(len(each.priors) for each in self.learner.types[:index])
        return {path: start + i for i, path in enumerate(self.learner.types[index].priors)}

    def nodes(
        self, index: int, positions: Float[Array, "*n coordinates"], log_weights: Float[Array, "*n"]
    ) -> Nodes:
        values, noise = jnp.exp(positions), self.learner.noise
        noise = jnp.full(values.shape[:-1], noise) if is_fixed(noise) else values[..., NOISE]
        kernel = {path: values[..., place] for path, place in self.places(index).items()}
        return Nodes(kernel, noise, log_weights)

    def types_at(self, position: Position) -> list[FunctionType]:
        """The learner's types, with their hyperparameters fixed at this position."""
        return [
            each.at(self.nodes(index, position, jnp.zeros(())).hyperparameters)
            for index, each in enumerate(self.learner.types)
        ]

    def log_priors(self, position: Position) -> Float[Array, " types"]:
        """The log density of each type's active coordinates, taken to be within bounds."""
        terms = jnp.stack([log_density(prior, position[i]) for i, prior in enumerate(self.priors)])
        return jnp.sum(jnp.where(self.active, terms[None], 0), axis=1)

    def sample_prior(self, key: PRNGKeyArray) -> Position:
        keys = jax.random.split(key, len(self.priors))
        return jnp.clip(jnp.stack(list(map(sample_log, self.priors, keys))), *self.bounds)
