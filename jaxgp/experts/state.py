"""One assignment of trials to experts, and what follows from it.

No trial has two experts, so their covariances are the blocks of one matrix. One factorisation
then serves any number of experts, of any sizes.
"""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.scipy.linalg import cho_solve, solve_triangular
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxgp.experts.gate import Gate
from jaxgp.kernels import Point, Scalar
from jaxgp.solving.coordinates import NOISE, Coordinates


class Expert(NamedTuple):
    """One expert's type and hyperparameters; or, stacked, those of many."""

    kind: Int[Array, "*experts"]
    position: Float[Array, "*experts coordinates"]

    def take(self, places: Int[Array, "..."]) -> "Expert":
        return Expert(*(jnp.take(each, places, axis=0, mode="clip") for each in self))

    def put(self, place: Int[Array, ""], other: "Expert") -> "Expert":
        return Expert(*(each.at[place].set(new) for each, new in zip(self, other, strict=True)))

    @property
    def noise_variance(self) -> Float[Array, "*experts"]:
        return jnp.exp(2 * self.position[..., NOISE])


class State(NamedTuple):
    """One draw of the sampler: each trial's expert, and each expert's type and hyperparameters."""

    owner: Int[Array, " n"]
    """Each trial's place among the n + 1 `experts`. Padding's is past the last."""
    experts: Expert


class Task(eqx.Module):
    """The trials, and the priors under which experts explain them."""

    coordinates: Coordinates
    gate: Gate
    x: Float[Array, "n d"]
    y: Float[Array, " n"]
    real: Bool[Array, " n"]

    @property
    def most_experts(self) -> int:
        return len(self.y) + 1

    def draw_experts(self, key: PRNGKeyArray, count: int, evenly: bool = False) -> Expert:
        """Draw experts from the prior; or, `evenly`, with every type as likely as another."""
        kind_key, position_key = jax.random.split(key)
        logits = self.coordinates.learner.log_type_prior
        kinds = jax.random.categorical(kind_key, jnp.where(evenly, 0, logits), shape=(count,))
        positions = jax.vmap(self.coordinates.sample_prior)(jax.random.split(position_key, count))
        return Expert(kinds, positions)

    def mean(self, expert: Expert, x: Point) -> Scalar:
        types = self.coordinates.learner.types
        return jnp.select(self._is(expert), [each.mean_at(x[None])[0] for each in types])

    def kernel(self, expert: Expert, x1: Point, x2: Point) -> Scalar:
        types = self.coordinates.types_at(expert.position)
        return jnp.select(self._is(expert), [each.kernel.evaluate(x1, x2) for each in types])

    def covariances_with(self, state: State, x: Point) -> Float[Array, " n"]:
        """Each trial's covariance with x, if x joined that trial's expert."""
        own = state.experts.take(state.owner)
        return self.real * jax.vmap(self.kernel, (0, 0, None))(own, self.x, x)

    def residuals(self, state: State) -> Float[Array, " n"]:
        return self.real * (self.y - jax.vmap(self.mean)(state.experts.take(state.owner), self.x))

    def by_expert(self, state: State, values: Float[Array, " n"]) -> Float[Array, " experts"]:
        # A product is far faster than a scatter, once `vmap` has added the queries.
        membership = jax.nn.one_hot(state.owner, self.most_experts, dtype=values.dtype)
        return jnp.matmul(values, membership, precision="highest")

    def log_likelihoods(self, state: State) -> Float[Array, " experts"]:
        """The log likelihood of each expert's feedback, less each trial's constant."""
        factor = self._factor(state)
        whitened = solve_triangular(factor, self.residuals(state), lower=True)
        return -self.by_expert(state, whitened**2 / 2 + jnp.log(jnp.diag(factor)))

    def precision(self, state: State) -> Float[Array, "n n"]:
        return cho_solve((self._factor(state), True), jnp.eye(len(self.y)))

    def forecasts(
        self, state: State, x: Point, covariances: Float[Array, " n"], weights: Float[Array, " n"]
    ) -> tuple[Float[Array, " experts"], Float[Array, " experts"]]:
        """Each expert's mean and variance at x. `weights` is the precision × `covariances`."""
        means = jax.vmap(self.mean, (0, None))(state.experts, x)
        variances = jax.vmap(self.kernel, (0, None, None))(state.experts, x, x)
        means += self.by_expert(state, weights * self.residuals(state))
        return means, jnp.maximum(variances - self.by_expert(state, weights * covariances), 0)

    def _factor(self, state: State) -> Float[Array, "n n"]:
        together = (state.owner[:, None] == state.owner[None]) & self.real[None]
        covariance = jax.vmap(self.covariances_with, (None, 0))(state, self.x)
        covariance = jnp.where(together, covariance, 0)
        noise = jnp.where(self.real, state.experts.take(state.owner).noise_variance, 1)
        return jnp.linalg.cholesky(covariance + jnp.diag(noise), symmetrize_input=False)

    def _is(self, expert: Expert) -> list[Array]:
        return [expert.kind == index for index in range(len(self.coordinates.learner.types))]
