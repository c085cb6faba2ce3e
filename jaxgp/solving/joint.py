"""The joint density of the feedback, the type and the hyperparameters, over one flat vector."""

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxgp.evidence import log_marginal_likelihoods
from jaxgp.solving.coordinates import Coordinates, Position
from jaxgp.trials import Trials


class Joint(Coordinates):
    """A learner and its trials, as a function of a `Position`."""

    trials: Trials

    def only(self, index: int) -> "Joint":
        """The joint density given one type, over that type's own coordinates."""
        chosen = ((self.learner.types[index],), jnp.ones(1))
        learner = eqx.tree_at(lambda each: (each.types, each.weights), self.learner, chosen)
        return Joint(learner, self.trials)

    def log_likelihoods(self, position: Position) -> Float[Array, " types"]:
        noise = self.nodes(0, position, jnp.zeros(())).noise
        return log_marginal_likelihoods(self.types_at(position), noise, self.trials)
