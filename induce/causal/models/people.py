"""The judge of graphs whose departures from the ideal observer were learned from people."""

import functools
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax.scipy.special import logit
from jaxtyping import Array, Float, PRNGKeyArray

import causal
from induce.causal.episode import PRIORS, Episode, Model, doubted
from induce.causal.responses import Censored
from induce.datasets.learned import LEARNED, learned
from induce.model import Capability, Prediction, Status

_learned = functools.partial(learned, "support_people")
MOST_IMBALANCE = 5
"""That of the studies which it was learned from. With more, the smaller group would shrink away."""


class PeopleSupport(Model):
    """Inference over graphs, with departures that were learned from people. It needs no fitting.

    Its judgement is P(link) × strength × room^`base_rate_weight`, where the room is the estimated
    share of trials in which the background leaves the cause something to change. Asked either way,
    it is that of causing minus that of preventing. A table of N trials counts as
    N / (1 + N / `sample_limit`), where the larger group adds at most five times the smaller to the
    second N. Then `imagined_trials` is added to cell d, or to cell c if the question is about
    preventing. So answers to a two-way question lean towards causing.

    Examples:
        >>> table = pd.DataFrame({"a": [6], "b": [2], "c": [2], "d": [6]})
        >>> induce.causal.predict(table, induce.causal.PeopleSupport())["fitted"].round(-1).item()
        60.0
    """

    capabilities: ClassVar = Capability.GRADIENT
    source: ClassVar = "the toolkit induce, which learned it from ten studies of people"
    inputs_used: ClassVar = (PRIORS,)

    sample_limit: float = _learned(
        "sample_limit",
        0.3,
        30,
        "The most trials that a table with like groups counts as",
        fitted=True,
    )
    base_rate_weight: float = _learned(
        "base_rate_weight", 0, 2, "From 0, as in causal power, to 1, as in ΔP", fitted=True
    )
    imagined_trials: float = _learned(
        "imagined_trials", 0, 10, "Added to cell d, or to cell c for a preventive question"
    )
    link_probability: float = _learned(
        "link_probability", 0.01, 0.99, "The belief in a link where no prior is stated"
    )
    either_probability: float = _learned(
        "either_probability", 0.01, 0.99, "The belief in a link, for a two-way question"
    )
    prior_weight: float = _learned("prior_weight", 0, 3, "The weight of a stated prior's log odds")
    prior_doubt: float = _learned(
        "prior_doubt", 0.001, 0.5, "What a stated prior of zero is taken to mean"
    )

    def predict(self, cache: None, episode: Episode, key: PRNGKeyArray) -> Prediction:
        smaller, larger = jnp.sort(episode.counts.reshape(2, 2).sum(axis=1))
        size = smaller + jnp.minimum(larger, MOST_IMBALANCE * smaller)
        counts = episode.counts / (1 + size / self.sample_limit)
        # This is the same as a beta prior on the background's strength, under every graph.
        counts = counts.at[2 if episode.direction == "preventive" else 3].add(self.imagined_trials)
        is_either = episode.direction == "either"
        sides: Any = ("generative", "preventive") if is_either else (episode.direction,)
        links = [causal.infer(counts, side, small=False, quick=True) for side in sides]
        support = jnp.stack([link.support for link in links])
        log_odds = support + self._prior_log_odds(episode) - jnp.log(len(sides))
        p_link = jax.nn.softmax(jnp.append(log_odds, 0))[:-1]

        base_rate = (counts[2] + 1) / (counts[2] + counts[3] + 2)
        room = jnp.stack([1 - base_rate if side == "generative" else base_rate for side in sides])
        effect = jnp.stack([link.strength for link in links]) * room**self.base_rate_weight
        judgement = jnp.sum(jnp.array([1, -1])[: len(sides)] * p_link * effect)
        status = Status.IMPRECISE.unless(jnp.stack([link.ok for link in links]).all())
        return Prediction(judgement, status, columns={"p_link": p_link.sum()})

    def learned_response(self) -> Censored:
        values = LEARNED["support_people"]
        slope = values["slope"]
        return Censored(slope=slope, either_slope=slope, response_sd=values["response_sd"])

    def _prior_log_odds(self, episode: Episode) -> Float[Array, ""]:
        if episode.prior is None:
            is_either = episode.direction == "either"
            return logit(self.either_probability if is_either else self.link_probability)
        return self.prior_weight * logit(doubted(episode.prior, self.prior_doubt))
