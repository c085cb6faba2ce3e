"""Judges that learn trial by trial: thin adapters from `causal` to the protocol."""

from typing import Any, ClassVar

import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

import causal
from causal.associative import History
from induce.causal.episode import FORMULA_FOOTPRINT, OTHER_CAUSES, Episode, Model
from induce.model import Capability, Prediction, Status
from induce.settings import parameter

_MOST_STRENGTH = 5
"""With effects of 0 and 1, a strength beyond this is a sign of divergence."""


def _rate(trials: str) -> Any:
    about = f"The share of an error that a cause takes up on a trial {trials} the effect"
    return parameter(0.2, 1e-4, 1, about, typical=(0.03, 0.5))


class _Associative(Model):
    capabilities: ClassVar = Capability.GRADIENT | Capability.TRIAL_BY_TRIAL
    reconstructed: ClassVar = True
    inputs_used: ClassVar = (OTHER_CAUSES,)

    initial_strength: float = parameter(
        0, -1, 1, "Each cause's strength before any trial", typical=(0, 0.6), fitted=False
    )

    def footprint(self, small: bool) -> int:
        return FORMULA_FOOTPRINT

    def _learned(self, learn: Any, episode: Episode, *names: str) -> Any:
        assert episode.trials is not None
        values = {name: getattr(self, name) for name in ("initial_strength", *names)}
        return learn(episode.trials.causes, episode.trials.effect, **values)


class _ErrorCorrecting(_Associative):
    effect_rate: float = _rate("with")
    no_effect_rate: float = _rate("without")
    context_salience: float = parameter(
        1, 0, 2, "The context's salience, where a cause's is 1", typical=(0.1, 1)
    )

    def _history(self, learn: Any, episode: Episode, *names: str) -> History:
        rates = "effect_rate", "no_effect_rate", "context_salience"
        return self._learned(learn, episode, *rates, *names)

    def _summed(self, episode: Episode, *names: str) -> Prediction:
        """The judgement of a rule that sums its strengths, which may therefore diverge."""
        history = self._history(causal.learn_rescorla_wagner, episode, *names)
        trials = episode.trials
        assert trials is not None
        # A trial whose cues take up over twice its error leaves a larger one.
        rates = jnp.where(trials.effect, self.effect_rate, self.no_effect_rate)
        overshoots = rates * (self.context_salience + jnp.sum(trials.causes, axis=1)) > 2
        has_run_away = jnp.any(jnp.abs(history[1:]) > _MOST_STRENGTH, axis=1)
        is_stable = ~jnp.any(overshoots | has_run_away, where=trials.mask)
        return Prediction(_signed(history, episode), Status.NOT_CONVERGED.unless(is_stable))


class OnlineRescorlaWagner(_ErrorCorrecting):
    """The Rescorla–Wagner rule, trial by trial. `causal.learn_rescorla_wagner` has its equation.

    Examples:
        >>> design = pd.DataFrame({"sequence": ["2A+"]})
        >>> model = induce.causal.OnlineRescorlaWagner(context_salience=0, effect_rate=0.5)
        >>> induce.causal.predict(design, model)["mean"].item()
        0.75
    """

    source: ClassVar = "Rescorla & Wagner (1972)"

    def predict(self, cache: None, episode: Episode, key: PRNGKeyArray) -> Prediction:
        return self._summed(episode)


class VanHammeWasserman(_ErrorCorrecting):
    """Rescorla–Wagner, but a cause that has been met and is now absent moves the other way.

    Examples:
        >>> design = pd.DataFrame({"sequence": ["AB+ ? A+ ?"], "judged": "B"})
        >>> model = induce.causal.VanHammeWasserman()
        >>> induce.causal.predict(design, model)["mean"].round(2).tolist()
        [0.2, 0.14]
    """

    source: ClassVar = "Van Hamme & Wasserman (1994)"

    absent_salience: float = parameter(
        0.5, 0, 2, "An absent cause has minus this salience", typical=(0.1, 0.8)
    )

    def predict(self, cache: None, episode: Episode, key: PRNGKeyArray) -> Prediction:
        return self._summed(episode, "absent_salience")


class OnlineNoisyOr(_ErrorCorrecting):
    """Rescorla–Wagner with a noisy-OR, which tends to causal power. See `causal.learn_noisy_or`.

    Examples:
        >>> design = pd.DataFrame({"sequence": ["2A+"]})
        >>> model = induce.causal.OnlineNoisyOr(effect_rate=0.5)
        >>> induce.causal.predict(design, model)["mean"].item()
        0.625
    """

    source: ClassVar = "Danks, Griffiths & Tenenbaum (2003)"

    def predict(self, cache: None, episode: Episode, key: PRNGKeyArray) -> Prediction:
        return Prediction(_signed(self._history(causal.learn_noisy_or, episode), episode))


class KalmanFilter(_Associative):
    """Bayesian regression of the effect on the causes, whose strengths may drift.

    `causal.learn_kalman` has its assumptions.

    Examples:
        >>> design = pd.DataFrame({"sequence": ["A+"]})
        >>> induce.causal.predict(design, induce.causal.KalmanFilter(context_sd=0))["mean"].item()
        0.5
    """

    source: ClassVar = "Dayan & Kakade (2001)"

    noise: float = parameter(1, 0.01, 100, "The sd of the effect's noise", typical=(0.2, 3))
    drift: float = parameter(0.1, 0, 10, "The sd of a strength's step", typical=(0.02, 0.5))
    context_sd: float = parameter(
        1, 0, 10, "The context's prior sd, where a cause's is 1", typical=(0.1, 1)
    )

    def predict(self, cache: None, episode: Episode, key: PRNGKeyArray) -> Prediction:
        means, sds = self._learned(causal.learn_kalman, episode, "noise", "drift", "context_sd")
        return Prediction(_signed(means, episode), sd=jnp.abs(_signed(sds, episode)))


def _signed(history: History, episode: Episode) -> Float[Array, ""]:
    """The judged cause's last strength, or minus that if the question is about prevention."""
    assert episode.trials is not None
    strength = history[episode.trials.count, 1 + episode.judged]
    return -strength if episode.direction == "preventive" else strength
