"""The adapter from the mixture of experts of `jaxgp` to the protocol."""

from typing import ClassVar

import jax.numpy as jnp
from jaxtyping import PRNGKeyArray
from numpyro.distributions import LogUniform

import jaxgp
from induce.function.episode import Episode, Model
from induce.function.models.rivals import ChoicePrediction
from induce.messages import InputError
from induce.model import Capability, Prediction
from induce.settings import option, parameter

_NOISE = (0.01, 1.0)
"""Below this, the sampler's rank-one updates would lose their accuracy."""


class Experts(Model):
    """A mixture of GP experts, each with a function of its own in a region of its own.

    Examples:
        >>> induce.function.Experts(concentration=0.5).reconstructed
        True
    """

    capabilities: ClassVar = Capability.DISTRIBUTION | Capability.SEVERAL_DIMENSIONS
    source: ClassVar = "Lucas, Griffiths, Williams & Kalish (2015)"
    reconstructed: ClassVar = True
    most_trials: ClassVar = 512

    mixture: str = option("LQR", jaxgp.MIXTURES, "The experts' types: linear, quadratic, RBF")
    concentration: float = parameter(
        1, 1e-3, 100, "The readiness to add an expert", typical=(0.1, 3), fitted=False
    )
    width: float = parameter(
        0.15, 0.01, 1, "The typical sd of an expert's stimuli", typical=(0.05, 0.3), fitted=False
    )
    noise: float | None = parameter(
        None, _NOISE[0], 10, "Every expert's noise sd, in place of its own", typical=(0.02, 0.3)
    )
    draws: int = option(jaxgp.Experts.draws, range(10, 10_001), "The draws in each of 8 chains")

    def predict(self, cache: None, episode: Episode, key: PRNGKeyArray) -> Prediction:
        noise = LogUniform(*_NOISE) if self.noise is None else self.noise
        learner = jaxgp.paper_learner(mixture=self.mixture, noise=noise)
        gate = map(jnp.asarray, (self.concentration, self.width))
        found = jaxgp.Experts(learner, *gate, draws=self.draws).predict(
            episode.x, episode.y, episode.queries, key=key, mask=episode.mask
        )
        return ChoicePrediction(
            found.choices,
            found.mean,
            found.status,
            sd=found.sd,
            columns={"experts": found.experts},
        )

    def footprint(self, trials: int, stimuli: int, queries: int) -> int:
        each = 8 * trials * (trials + queries) + 2 * self.draws * (trials + 4 * queries)
        return jaxgp.Experts.chains * each

    def footprint_passes(self) -> int:
        return 2 * self.draws

    def check_fittable(self) -> None:
        raise InputError(
            "The experts are sampled, so their own parameters have no gradient. Fix them with "
            "--set, and compare several values; the response model is fitted to the seeded draws."
        )


class LinearExperts(Experts):
    """A mixture of experts that are all lines, each in a region of its own.

    Examples:
        >>> induce.function.LinearExperts().mixture
        'L'
    """

    mixture: str = option("L", ("L",), "The experts' types: both linear ones")
