"""Trials with several candidate causes, and their likelihood."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

MOST_CAUSES = 10


class Patterns(eqx.Module):
    """Which causes were present, and how often the effect then did and did not follow.

    Args:
        present: For each pattern, whether each cause was present.
        outcomes: For each pattern, the trials with the effect and those without.
        preventive: For each cause, whether it prevents the effect.

    Examples:
        >>> together = causal.Patterns.of([[1, 1]], effects=[1])
        >>> together.causes
        2
    """

    present: Bool[Array, "patterns causes"]
    outcomes: Float[Array, "patterns 2"]
    preventive: Bool[Array, " causes"]
    """Whether each link is preventive (noisy-AND-NOT) or generative (noisy-OR)."""

    @staticmethod
    def of(
        present: ArrayLike, effects: ArrayLike, trials: ArrayLike = 1, preventive: ArrayLike = False
    ) -> "Patterns":
        """Each row of `present` had this many `trials`, of which `effects` showed the effect."""
        causes, hits = jnp.asarray(present, bool), jnp.asarray(effects, float)
        if causes.ndim != 2 or hits.shape != causes.shape[:1]:
            raise ValueError("Give a row of causes, and a number of effects, for each pattern.")
        if not 1 <= causes.shape[1] <= MOST_CAUSES:
            raise ValueError(f"There can be 1 to {MOST_CAUSES} causes, not {causes.shape[1]}.")
        outcomes = jnp.stack([hits, jnp.asarray(trials, float) - hits], axis=1)
        signs = jnp.broadcast_to(jnp.asarray(preventive, bool), causes.shape[1])
        return Patterns(causes, jnp.where(outcomes >= 0, outcomes, jnp.nan), signs)

    @property
    def causes(self) -> int:
        return self.present.shape[-1]

    def log_chances(
        self, log_failures: Float[Array, "n 1+causes"]
    ) -> tuple[Float[Array, "n patterns"], Float[Array, "n patterns"]]:
        """log P(effect) and log P(no effect), from log(1 − w) of the background and each cause."""
        acts = jnp.stack(
            [self.present & side[None] for side in (~self.preventive, self.preventive)]
        )
        unmade, spared = jnp.einsum(
            "nk,spk->snp", log_failures[:, 1:], 1.0 * acts, precision="highest"
        )
        rate = -jnp.expm1(unmade + log_failures[:, :1]) * jnp.exp(spared)
        limits = jnp.finfo(rate.dtype)
        return jnp.log(rate + limits.tiny), jnp.log(jnp.maximum(1 - rate, limits.eps))

    def log_likelihood(self, log_failures: Float[Array, "n 1+causes"]) -> Float[Array, " n"]:
        hit, miss = self.log_chances(log_failures)
        return jnp.sum(hit * self.outcomes[None, :, 0] + miss * self.outcomes[None, :, 1], axis=1)


def graphs(causes: int) -> Bool[np.ndarray, "graphs causes"]:
    """Every set of links. Graph g has link k if bit k of g is set."""
    return (np.arange(2**causes)[:, None] >> np.arange(causes)) % 2 == 1
