"""Rules with no parameters, which any learner should beat."""

from typing import ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

import jaxgp
from induce.function.episode import Episode, Model
from induce.model import Capability, Prediction
from jaxgp.rivals.training import FIRST_RESPONSE


class LastY(Model):
    """A baseline: the latest feedback, whatever the stimulus.

    Examples:
        >>> trials = pd.DataFrame({"x": [0, 2, 4, 3], "y": [0, 4, 8, None]})
        >>> model = induce.function.LastY()
        >>> induce.function.predict(trials, model)["mean"].round().item()
        8.0
    """

    capabilities: ClassVar = Capability.TRIAL_BY_TRIAL | Capability.SEVERAL_DIMENSIONS

    def predict(self, cache: None, episode: Episode, key: PRNGKeyArray) -> Prediction:
        return Prediction(jnp.append(FIRST_RESPONSE, episode.y)[episode.seen])

    def footprint(self, trials: int, stimuli: int, queries: int) -> int:
        return 4 * (trials + queries)


class JoinedDots(Model):
    """A baseline: straight lines between the stimuli's mean feedback, and flat beyond them.

    Examples:
        >>> trials = pd.DataFrame({"x": [0, 2, 4, 3], "y": [0, 4, 8, None]})
        >>> model = induce.function.JoinedDots()
        >>> induce.function.predict(trials, model)["mean"].round().item()
        6.0
    """

    def predict(self, cache: None, episode: Episode, key: PRNGKeyArray) -> Prediction:
        design = episode.design
        means = jaxgp.Trials.from_index(
            design.stimuli, episode.shown, episode.y, episode.mask
        ).means
        count = jnp.sum(design.repeats > 0)
        # Stimuli come in ascending order, and the padding repeats the last.
        places = jax.lax.clamp(0, jnp.arange(len(means)), jnp.maximum(count - 1, 0))
        line = jnp.interp(episode.queries[:, 0], design.stimuli[places, 0], means[places])
        return Prediction(jnp.where(count > 0, line, FIRST_RESPONSE))

    def footprint(self, trials: int, stimuli: int, queries: int) -> int:
        return 8 * (trials + queries)

    def ignores_order(self) -> bool:
        return type(self).predict is JoinedDots.predict
