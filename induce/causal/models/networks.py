"""Judges of graphs with more than one cause: adapters from `causal` to the protocol."""

import dataclasses
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

import causal
from induce.causal.episode import (
    FORMULA_FOOTPRINT,
    INTERVENTIONS,
    OTHER_CAUSES,
    PRIORS,
    Causes,
    Episode,
    Forgetful,
    Model,
    doubted,
)
from induce.execution.guards.handover import is_edited
from induce.messages import InputError
from induce.model import Capability, Prediction, Status
from induce.settings import option, parameter

_FUTURE_WORK = "the future work of Tenenbaum & Griffiths (2000)"
_FOOTPRINT, _DOUBT = 2**19, 0.01


def _link_probability() -> Any:
    about = "The belief in each link where no prior is stated"
    return parameter(0.5, 1e-6, 1 - 1e-6, about, typical=(0.1, 0.9), fitted=False)


def _belief(episode: Episode, otherwise: Any) -> Any:
    return otherwise if episode.prior is None else doubted(episode.prior, _DOUBT)


class GraphModel(Forgetful):
    """A judge that weighs every set of links from the candidate causes."""

    capabilities: ClassVar = Capability.GRADIENT
    inputs_used: ClassVar = (PRIORS, OTHER_CAUSES)

    link_probability: float = _link_probability()

    def _recalled(self, cache: Any, episode: Episode) -> tuple[Any, Episode]:
        """The cache and the episode as remembered. Recency or an edit voids the cache."""
        if self._fading is None and not is_edited(episode.design):
            return cache, episode
        episode = episode.faded(self._fading)
        return dataclasses.replace(self, recency=None).prepare(episode.design), episode

    def _graphs(self, evidence: causal.GraphEvidence, episode: Episode) -> causal.GraphPosterior:
        causes, usual = _causes(episode), self.link_probability
        is_judged = jnp.arange(causes.patterns.causes) == causes.judged
        return causal.infer_graphs(evidence, jnp.where(is_judged, _belief(episode, usual), usual))

    def footprint(self, small: bool) -> int:
        return _FOOTPRINT


class SeveralCauses(GraphModel):
    """Support for one link among several, with the others summed out.

    Examples:
        >>> trial = pd.DataFrame({"cause_A": [1], "cause_B": [1], "effect": [1]})
        >>> induce.causal.predict(trial, induce.causal.SeveralCauses())["p_link"].round(2).tolist()
        [0.57, 0.57]
    """

    source: ClassVar = _FUTURE_WORK
    mean_column: ClassVar = "support"

    level: int = option(0, range(3), "The grid, or the number of draws, to start from")
    draw_seed: int = option(0, range(2**31), "Past three causes: fixes the draws of the strengths")

    def prepare(self, design: causal.Patterns | None) -> causal.GraphEvidence | None:
        if design is None or design.causes == 1 or self._fading is not None:
            return None
        return causal.graph_evidence(design, key=jax.random.key(self.draw_seed), level=self.level)

    def predict(self, cache: Any, episode: Episode, key: PRNGKeyArray) -> Prediction:
        cache, episode = self._recalled(cache, episode)
        if cache is not None:
            found, judged = self._graphs(cache, episode), _causes(episode).judged
            return _judgement(
                jax.tree.map(lambda values: values[judged], found), found.error[judged]
            )
        belief = _belief(episode, self.link_probability)
        options: dict[str, Any] = {"link_probability": belief, "small": episode.small}
        return _judgement(causal.infer(episode.counts, episode.direction, **options), jnp.zeros(()))

    def refined(self) -> Self | None:
        return dataclasses.replace(self, level=self.level + 1) if self.level < 2 else None


class Superlead(GraphModel):
    """P(link) where strengths are known: by default one cause is enough, and nothing else is.

    Examples:
        >>> trial = pd.DataFrame({"cause_A": [1], "cause_B": [1], "effect": [1]})
        >>> induce.causal.predict(trial, induce.causal.Superlead())["p_link"].round(2).tolist()
        [0.67, 0.67]
    """

    source: ClassVar = "Tenenbaum & Griffiths (2000), section 4"
    mean_column: ClassVar = "p_link"

    strength: float = parameter(
        1, 0, 1, "The strength of every link", typical=(0.6, 0.99), fitted=False
    )
    background: float = parameter(
        0, 0, 1, "The effect's rate with no cause", typical=(0.01, 0.3), fitted=False
    )

    def prepare(self, design: causal.Patterns | None) -> Any:
        if design is None or self._fading is not None:
            return None
        return causal.fixed_evidence(design, self.strength, self.background)

    def predict(self, cache: Any, episode: Episode, key: PRNGKeyArray) -> Prediction:
        cache, episode = self._recalled(cache, episode)
        causes = _causes(episode)
        evidence = cache or causal.fixed_evidence(causes.patterns, self.strength, self.background)
        found = self._graphs(evidence, episode)
        return Prediction(found.p_link[causes.judged])

    def footprint(self, small: bool) -> int:
        return FORMULA_FOOTPRINT


class HiddenCause(Forgetful):
    """Support where a hidden cause may drive both events, except on trials that intervene.

    Examples:
        >>> table = pd.DataFrame({"a": [6], "b": [2], "c": [2], "d": [6]})
        >>> model = induce.causal.HiddenCause()
        >>> induce.causal.predict(table, model)["support"].round(1).item()
        0.7
    """

    capabilities: ClassVar = Capability.GRADIENT
    source: ClassVar = _FUTURE_WORK
    mean_column: ClassVar = "support"
    inputs_used: ClassVar = (PRIORS, INTERVENTIONS)

    link_probability: float = _link_probability()
    level: int = option(0, range(4), "The number of draws to start from")
    draw_seed: int = option(0, range(2**31), "Fixes the draws of the strengths")

    def predict(self, cache: None, episode: Episode, key: PRNGKeyArray) -> Prediction:
        episode = episode.faded(self._fading)
        intervened = jnp.zeros(4) if episode.intervened is None else episode.intervened
        found = causal.infer_with_hidden_cause(
            jax.random.key(self.draw_seed),
            episode.counts - intervened,
            intervened,
            episode.direction,
            link_probability=_belief(episode, self.link_probability),
            level=self.level,
        )
        return _judgement(found, found.error)

    def refined(self) -> Self | None:
        return dataclasses.replace(self, level=self.level + 1) if self.level < 3 else None

    def footprint(self, small: bool) -> int:
        return _FOOTPRINT


class EveryGraph(Model):
    """Another model's posterior, with each graph as a query."""

    judge: Any

    def prepare(self, design: causal.Patterns) -> causal.GraphEvidence | None:
        return self.judge.prepare(design)

    def predict(self, cache: Any, episode: Episode, key: PRNGKeyArray) -> Prediction:
        cache, episode = self.judge._recalled(cache, episode)
        evidence = cache or causal.graph_evidence(_causes(episode).patterns, level=self.judge.level)
        found = self.judge._graphs(evidence, episode)
        return Prediction(found.probabilities, Status.IMPRECISE.unless(jnp.all(found.ok)))

    def refined(self) -> "EveryGraph | None":
        return (finer := self.judge.refined()) and EveryGraph(finer)

    def footprint(self, small: bool) -> int:
        return _FOOTPRINT


def _judgement(found: Any, error: Array) -> Prediction:
    columns = {"p_link": found.p_link, "strength": found.strength}
    status, diagnostics = Status.IMPRECISE.unless(found.ok), {"support_error": error}
    return Prediction(found.support, status, columns=columns, diagnostics=diagnostics)


def _causes(episode: Episode) -> Causes:
    """The episode's causes. A single table counts as the patterns of one cause."""
    if episode.causes is not None:
        return episode.causes
    if episode.direction == "either":
        raise InputError("This model judges a generative or a preventive link, not either.")
    is_preventive = jnp.array([episode.direction == "preventive"])
    patterns = causal.Patterns(
        jnp.array([[True], [False]]), episode.counts.reshape(2, 2), is_preventive
    )
    return Causes(patterns, jnp.zeros((), int))
