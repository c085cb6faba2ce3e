"""The mixture of GPs whose priors were learned from people."""

import dataclasses
import functools
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from induce.datasets.learned import learned
from induce.function.episode import Design, Episode, Model, renewed
from induce.function.responses import Fanning
from induce.model import Capability, Prediction
from induce.settings import option
from jaxgp import Trials
from jaxgp.arithmetic.elementary import exp, squared_sine
from jaxgp.finite_mixture import conditioned, whiteners

Points = Float[Array, "m d"]
Pairs = Float[Array, "#m #q d"]
"""One of the two stimuli in each pair, broadcast against the other."""
Whiteners = Float[Array, "noises kernels m m"]

_NOISES = np.array([1 / 3, 1, 3])
"""The learner is unsure of the noise, and weighs these multiples of its typical sd."""
_CYCLES = 6
_TYPES = np.repeat(["wander", "trend", "curve", "cycle"], [2, 2, 1, _CYCLES])
"""That of each kernel."""
_SD_FACTORS = np.array([1 / 2, 2, 1 / 2, 2, 1, *[1] * _CYCLES])
"""It is unsure of the slope's sd too, when that wanders or follows a trend."""
_FREQUENCIES = 1 / np.geomspace(0.1, 0.56, _CYCLES)
_SURELY_TIME = 0.75
"""Points look like a time series if this much more of the display follows than precedes them."""


_learned = functools.partial(learned, "gp_people")


class PeopleGP(Model):
    """A mixture of GPs whose priors were learned from people, so that it needs no fitting.

    It weighs four types of function. Under *wander* and *trend* the slope drifts at random, and
    is forgotten over a short or a long distance. A *curve* is smooth, and a *cycle* repeats around
    a line, and dies away beyond the training. All but the cycle lean towards a rising line. Each
    distinct stimulus counts once, with its mean feedback, and no answer leaves the display unless
    the feedback did.

    Examples:
        After only three points, it does not yet trust the line.

        >>> trials = pd.DataFrame({"x": [20, 40, 60, 80], "y": [20, 40, 60, None]})
        >>> display = {"x_range": (0, 100), "y_range": (0, 100)}
        >>> found = induce.function.predict(trials, induce.function.PeopleGP(), **display)
        >>> found["fitted"].round(-1).item()
        70.0
    """

    capabilities: ClassVar = Capability.GRADIENT | Capability.SEVERAL_DIMENSIONS
    source: ClassVar = "the toolkit induce, which learned it from four studies of people"
    most_stimuli: ClassVar = 500
    stays_on_display: ClassVar = True

    # A fit frees only what leaves the factorisations as they are, unless it is asked for more.
    x_is_time: str = option(
        "auto", ("auto", "yes", "no"), "Whether x is time; auto judges by where the points lie"
    )
    noise: float = _learned("noise", 0.003, 1, "The noise's typical sd")
    noise_odds: float = _learned(
        "noise_odds", 0.01, 100, "The odds of three times more noise", fitted=True
    )
    evidence_weight: float = _learned("evidence_weight", 0.01, 10, "The power on the likelihood")
    slope: float = _learned("slope", 0, 5, "The slope that is expected beforehand", fitted=True)
    slope_in_time: float = _learned(
        "slope_in_time", 1e-3, 10, "The factor on that slope where x is time"
    )
    wander_sd: float = _learned("wander_sd", 0.01, 30, "The sd of a wandering slope")
    wander_length: float = _learned("wander_length", 0.003, 1, "How far such a slope persists")
    trend_sd: float = _learned("trend_sd", 0.01, 30, "The sd of a trend's slope")
    trend_length: float = _learned("trend_length", 0.03, 30, "How far a trend's slope persists")
    steep_odds: float = _learned(
        "steep_odds", 0.01, 100, "The odds of twice those sds, against half"
    )
    curve_sd: float = _learned("curve_sd", 0.01, 10, "A curve's amplitude")
    curve_length: float = _learned("curve_length", 0.02, 10, "A curve's length scale")
    cycle_sd: float = _learned("cycle_sd", 0.01, 10, "A cycle's amplitude")
    cycle_length: float = _learned(
        "cycle_length", 0.02, 10, "How far a cycle keeps its phase and its size"
    )
    cycle_reach: float = _learned(
        "cycle_reach", 0.02, 10, "How far from the training a cycle is carried on"
    )
    weight_wander: float = _learned(
        "weight_wander", 1e-4, 1e4, "The prior odds of wander, against a trend", fitted=True
    )
    weight_curve: float = _learned("weight_curve", 1e-4, 1e4, "The prior odds of a curve")
    weight_cycle: float = _learned("weight_cycle", 1e-4, 1e4, "The prior odds of a cycle")
    wander_in_time: float = _learned(
        "wander_in_time", 1e-3, 1e4, "The factor on wander's odds where x is time"
    )

    def prepare(self, design: Design) -> Whiteners | None:
        return self._whiteners(design.stimuli, design.repeats > 0)

    def predict(self, cache: Any, episode: Episode, key: PRNGKeyArray) -> Prediction:
        cache, episode = renewed(cache, episode)
        stimuli, known = episode.design.stimuli, episode.design.repeats > 0
        whiteners = self._whiteners(stimuli, known) if cache is None else cache
        feedback = Trials.from_index(stimuli, episode.shown, episode.y, episode.mask).means
        return self._answers(whiteners, stimuli, feedback, known, episode.queries)

    def learned_response(self) -> Fanning:
        return Fanning()

    def learning_curve(self) -> Model | None:
        if type(self) is not PeopleGP:
            return None
        return _Curve(**{each.name: getattr(self, each.name) for each in dataclasses.fields(self)})

    def ignores_order(self) -> bool:
        return type(self).predict is PeopleGP.predict

    def footprint(self, trials: int, stimuli: int, queries: int) -> int:
        return 4 * trials + len(_NOISES) * len(_TYPES) * (stimuli + 4) * (stimuli + queries)

    def _answers(
        self,
        whitener: Whiteners,
        stimuli: Points,
        feedback: Float[Array, " m"],
        known: Bool[Array, " m"],
        queries: Float[Array, "q d"],
    ) -> Prediction:
        in_time = self._belief_in_time(stimuli, known)
        slopes = jnp.where(_TYPES == "cycle", 0, self.slope * self.slope_in_time**in_time)
        at_stimuli, at_queries = (
            0.5 + jnp.outer(slopes, each.mean(axis=1) - 0.5) for each in (stimuli, queries)
        )
        # Without this, a period between the listed ones would be carried on as a swelling beat.
        gaps = jnp.linalg.norm(stimuli[:, None] - queries[None], axis=2)
        nearest = jnp.min(gaps, axis=0, where=known[:, None], initial=1e3)
        carried = jnp.exp(-nearest / self.cycle_reach)[None, None]
        cross = self._kernels(stimuli[:, None], queries[None], carried)
        prior_variance = self._kernels(queries[None], queries[None], carried**2)[:, 0]
        found = conditioned(whitener, feedback[None] - at_stimuli, cross, prior_variance, known)

        log_odds = self._log_prior(in_time) + self.evidence_weight * found.log_evidence
        belief = jax.nn.softmax(log_odds, axis=None)
        lowest = jnp.min(feedback, where=known, initial=0)
        highest = jnp.max(feedback, where=known, initial=1)
        means = jnp.clip(at_queries[None] + found.offset, lowest, highest)
        # In two steps, since XLA would fuse the clipping into a single product, which is slower.
        mean = jnp.sum(jnp.einsum("nk,nkq->nq", belief, means), axis=0)
        variance = jnp.tensordot(belief, found.variance + (means - mean[None, None]) ** 2)
        types = {
            f"p_{name}": belief.sum(axis=0) @ (name == _TYPES) for name in dict.fromkeys(_TYPES)
        }
        return Prediction(
            mean, sd=jnp.sqrt(variance), columns=types | {"time_belief": jnp.asarray(in_time)}
        )

    def _belief_in_time(self, stimuli: Points, known: Bool[Array, " m"]) -> Any:
        if self.x_is_time != "auto" or stimuli.shape[1] > 1:
            return float(self.x_is_time == "yes")
        before = jnp.min(stimuli[:, 0], where=known, initial=1)
        after = 1 - jnp.max(stimuli[:, 0], where=known, initial=0)
        return jnp.clip((after - before) / _SURELY_TIME, 0, 1)

    def _log_prior(self, in_time: Any) -> Float[Array, "noises kernels"]:
        steepness = jnp.stack([1.0, self.steep_odds]) / (1 + self.steep_odds)
        wander = self.weight_wander * self.wander_in_time**in_time
        cycles = jnp.full(_CYCLES, self.weight_cycle / _CYCLES)
        kernels = jnp.hstack([wander * steepness, steepness, self.weight_curve, cycles])
        return jnp.log(jnp.outer(self.noise_odds ** jnp.arange(len(_NOISES)), kernels))

    def _whiteners(self, stimuli: Points, real: Bool[Array, " m"]) -> Whiteners:
        return whiteners(self._kernels(stimuli[:, None], stimuli[None]), self.noise * _NOISES, real)

    def _kernels(self, x: Pairs, other: Pairs, carried: Any = 1.0) -> Float[Array, "kernels m q"]:
        """Each is 1, for an unknown level, plus its type's covariance. A cycle's is `carried`."""
        gap = jnp.linalg.norm(x - other, axis=2)[None]
        bend, fade = 5**0.5 * gap / self.curve_length, 2 * gap / self.cycle_length
        wave = 1 - 2 * squared_sine(jnp.mean(x - other, axis=2)[None] * _FREQUENCIES[:, None, None])
        line = jnp.sum((x - 0.5) * (other - 0.5), axis=2)[None]
        covariances = {
            "wander": self.wander_sd**2 * _drifting(x, other, self.wander_length)[None],
            "trend": self.trend_sd**2 * _drifting(x, other, self.trend_length)[None],
            "curve": self.curve_sd**2 * (1 + bend + bend**2 / 3) * exp(-bend),
            "cycle": self.cycle_sd**2 * carried * (1 + fade) * exp(-fade) * wave + line,
        }
        parts = [
            1 + _SD_FACTORS[name == _TYPES, None, None] ** 2 * covariance
            for name, covariance in covariances.items()
        ]
        return jnp.concatenate(parts)


def _drifting(x: Pairs, other: Pairs, length: Any) -> Float[Array, "m q"]:
    """The covariance of the integral, from the display's centre, of a slope of sd 1 that fades."""

    def half_variance(step: Pairs) -> Float[Array, "#m #q"]:
        distance = jnp.linalg.norm(step, axis=2)
        return length * (distance + length * (exp(-distance / length) - 1))

    return half_variance(x - 0.5) + half_variance(other - 0.5) - half_variance(x - other)


class _Curve(PeopleGP):
    """Answers each training trial from those before it, with one factorisation for them all."""

    capabilities: ClassVar = Capability.TRIAL_BY_TRIAL | Capability.SEVERAL_DIMENSIONS

    def prepare(self, design: Design) -> None:
        return None

    def predict(self, cache: None, episode: Episode, key: PRNGKeyArray) -> Prediction:
        size = len(episode.design.stimuli)
        shows = (episode.shown[:, None] == jnp.arange(size)[None]) & episode.mask[:, None]
        # In the order of their first appearance, the stimuli that are known always come first.
        order = jnp.argsort(jnp.where(shows.any(axis=0), shows.argmax(axis=0), len(shows)))
        stimuli, shows = episode.design.stimuli[order], shows[:, order]
        whitener = self._whiteners(stimuli, shows.any(axis=0))
        counts, totals = (
            (jnp.cumsum(each, axis=0) - each)[episode.seen - 1]
            for each in (1.0 * shows, shows * episode.y[:, None])
        )

        def answer(count: Array, total: Array, query: Array) -> Prediction:
            found = self._answers(whitener, stimuli, total / count.clip(1), count > 0, query[None])
            return jax.tree.map(jnp.squeeze, found)

        return jax.vmap(answer)(counts, totals, episode.queries)

    def footprint(self, trials: int, stimuli: int, queries: int) -> int:
        return super().footprint(trials, stimuli, 3 * queries) + 3 * trials * stimuli
