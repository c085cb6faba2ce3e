"""A GP posterior as a prediction, with its draws and its density."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

import jaxgp
from induce.model import Prediction
from induce.response import with_noise
from jaxgp.priors import is_fixed

Source = tuple[jaxgp.Engine, jaxgp.Posterior, Float[Array, "q d"]]


class PosteriorPrediction(Prediction):
    """A prediction that keeps its posterior, from which it can draw and score whole curves."""

    engine: jaxgp.Engine
    posterior: jaxgp.Posterior
    queries: Float[Array, "q d"]

    def __init__(self, source: Source, mean: Array, status: Array, **extras: Any) -> None:
        super().__init__(mean, status, **extras)
        self.engine, self.posterior, self.queries = source

    def sample(self, key: PRNGKeyArray) -> Float[Array, " q"]:
        return self.posterior.draw(key, self.queries).values

    def passed_on(self, key: PRNGKeyArray) -> dict[str, Array]:
        function_key, noise_key = jax.random.split(key)
        drawn = self.posterior.draw(function_key, self.queries)
        names = enumerate(self.posterior.learner.names)
        types = {f"drew_{name}": 1.0 * (drawn.type_index == index) for index, name in names}
        passed_on = with_noise(drawn.values, drawn.noise, noise_key)
        return {"passed_on": passed_on, **types, "drawn_noise": drawn.noise}

    def log_prob(
        self, responses: ArrayLike, jitter: ArrayLike, mask: ArrayLike = True
    ) -> Float[Array, ""]:
        return self.log_prob_and_status(responses, jitter, mask)[0]

    def log_prob_and_status(self, *arguments: Any) -> tuple[Float[Array, ""], ArrayLike]:
        (responses, jitter, mask), learner = arguments, self.posterior.learner
        if not (isinstance(self.engine, jaxgp.Quadrature) and is_fixed(learner.noise)):
            return self.posterior.log_prob(self.queries, responses, jitter, mask), self.status
        # Responses are then more trials, of weight σ² / jitter², and their density is the gain
        # in evidence: one decomposition per length in place of one per node.
        weights = jnp.broadcast_to(mask, len(self.queries)) * (learner.noise / jitter) ** 2
        more = jaxgp.Trials.from_index(self.queries, jnp.arange(len(weights)), responses, weights)
        counting = jaxgp.Learner(learner.types, learner.weights, learner.noise)
        joint = self.engine.infer(counting, self.posterior.trials.joined(more))
        status = jnp.maximum(self.status, joint.status)
        return joint.log_evidence - self.posterior.log_evidence, status
