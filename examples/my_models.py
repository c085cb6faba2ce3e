"""A causal model and a response model from outside the package. See docs/extending.md."""

import jax.numpy as jnp
from numpyro.distributions import StudentT

import induce


class Sceptic(induce.causal.Model):
    """ΔP, after some imagined trials with no contingency are added to every cell."""

    capabilities = induce.Capability.GRADIENT
    imagined: float = induce.parameter(1, 0.01, 50, "The trials added", typical=(0.2, 5))

    def predict(self, cache, episode, key):
        a, b, c, d = episode.counts + self.imagined
        contrast = a / (a + b) - c / (c + d)
        return induce.Prediction(-contrast if episode.direction == "preventive" else contrast)


class StudentRatings(induce.causal.Response):
    """The mapped judgement, plus errors with heavy tails."""

    def log_prob(self, prediction, responses, mask):
        errors = StudentT(4.0, self.expected(prediction), self.response_sd)
        return jnp.sum(errors.log_prob(responses), where=mask)

    def sample(self, prediction, key):
        return StudentT(4.0, self.expected(prediction), self.response_sd).sample(key)
