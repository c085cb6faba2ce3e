"""Judges that apply a formula to the counts. They answer 0 where it is undefined."""

import abc
from typing import Any, ClassVar

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

import causal
from causal.contingency import Direction
from causal.density import as_generative
from induce.causal.episode import FORMULA_FOOTPRINT, Episode, Model
from induce.model import Capability, Prediction
from induce.settings import parameter

Counts = Float[Array, " 4"]
Judgement = Float[Array, ""]
_PAPER = "Tenenbaum & Griffiths (2000)"


class _Rule(Model):
    capabilities: ClassVar = Capability.GRADIENT
    source: ClassVar = "Perales & Shanks (2007)"
    inputs_used: ClassVar = ()

    def predict(self, cache: None, episode: Episode, key: PRNGKeyArray) -> Prediction:
        return Prediction(jnp.nan_to_num(self._formula(episode.counts, episode.direction)))

    def is_undefined(self, counts: Any, direction: Direction) -> Array:
        return jnp.isnan(eqx.filter_jit(self._formula)(counts, direction))

    def _formula(self, counts: Counts, direction: Direction) -> Judgement:
        return self._judge(as_generative(counts, direction == "preventive"))

    def footprint(self, small: bool) -> int:
        return FORMULA_FOOTPRINT

    @abc.abstractmethod
    def _judge(self, counts: Counts) -> Judgement:
        """The judgement of a generative cause."""


class Power(Model):
    """Cheng's causal power, ΔP / (1 − P(effect | no cause)). Asked one way, it is never below 0.

    Examples:
        >>> table = pd.DataFrame({"a": [6], "b": [2], "c": [2], "d": [6]})
        >>> model = induce.causal.Power()
        >>> induce.causal.predict(table, model)["mean"].round(2).item()
        0.67
    """

    source: ClassVar = _PAPER
    inputs_used: ClassVar = ()

    def predict(self, cache: None, episode: Episode, key: PRNGKeyArray) -> Prediction:
        power = jnp.nan_to_num(causal.power(episode.counts, episode.direction))
        return Prediction(power if episode.direction == "either" else jnp.maximum(power, 0))

    def is_undefined(self, counts: Any, direction: Direction) -> Array:
        return jnp.isnan(eqx.filter_jit(causal.power)(counts, direction))


class DeltaP(_Rule):
    """P(effect | cause) − P(effect | no cause).

    Examples:
        >>> table = pd.DataFrame({"a": [6], "b": [2], "c": [2], "d": [6]})
        >>> model = induce.causal.DeltaP()
        >>> induce.causal.predict(table, model)["mean"].round(2).item()
        0.5
    """

    source: ClassVar = _PAPER

    def _judge(self, counts: Counts) -> Judgement:
        return causal.delta_p(counts)


class ChiSquare(_Rule):
    """Pearson's χ², with the sign of ΔP.

    Examples:
        >>> table = pd.DataFrame({"a": [6], "b": [2], "c": [2], "d": [6]})
        >>> model = induce.causal.ChiSquare()
        >>> induce.causal.predict(table, model)["mean"].round(2).item()
        4.0
    """

    source: ClassVar = _PAPER

    def _judge(self, counts: Counts) -> Judgement:
        return jnp.sign(jnp.nan_to_num(causal.delta_p(counts))) * causal.chi_square(counts)


class WeightedDeltaP(_Rule):
    """P(effect | cause) − weight × P(effect | no cause).

    Examples:
        >>> table = pd.DataFrame({"a": [6], "b": [2], "c": [2], "d": [6]})
        >>> model = induce.causal.WeightedDeltaP()
        >>> induce.causal.predict(table, model)["mean"].round(2).item()
        0.55
    """

    weight: float = parameter(0.81, 0, 2, "The weight of P(effect | no cause)", typical=(0.3, 1.2))

    def _judge(self, counts: Counts) -> Judgement:
        return causal.weighted_delta_p(counts, self.weight)


def _cell_weight(cell: str, default: float) -> Any:
    # Only the ratios of the weights matter.
    about = f"The weight of cell {cell}"
    return parameter(default, 0.01, 10, about, typical=(0.15, 1), fitted=cell != "a")


class EvidenceIntegration(_Rule):
    """(a − b − c + d) / (a + b + c + d), after each count is multiplied by its weight.

    Examples:
        >>> table = pd.DataFrame({"a": [6], "b": [2], "c": [2], "d": [6]})
        >>> model = induce.causal.EvidenceIntegration()
        >>> induce.causal.predict(table, model)["mean"].round(2).item()
        0.57
    """

    weight_a: float = _cell_weight("a", 0.84)
    weight_b: float = _cell_weight("b", 0.58)
    weight_c: float = _cell_weight("c", 0.39)
    weight_d: float = _cell_weight("d", 0.33)

    def _judge(self, counts: Counts) -> Judgement:
        weights = self.weight_a, self.weight_b, self.weight_c, self.weight_d
        return causal.evidence_integration(counts, weights)


class RescorlaWagner(_Rule):
    """The Rescorla–Wagner rule at equilibrium: ra / (ra + b) − rc / (rc + d).

    Examples:
        >>> table = pd.DataFrame({"a": [6], "b": [2], "c": [2], "d": [6]})
        >>> model = induce.causal.RescorlaWagner()
        >>> induce.causal.predict(table, model)["mean"].round(2).item()
        0.5
    """

    rate_ratio: float = parameter(
        0.865, 0.02, 50, "The learning rate with the effect, over that without", typical=(0.3, 3)
    )

    def _judge(self, counts: Counts) -> Judgement:
        return causal.rescorla_wagner(counts, self.rate_ratio)


class PCI(_Rule):
    """The proportion of confirming instances: (a + d − b − c) / N.

    Examples:
        >>> table = pd.DataFrame({"a": [6], "b": [2], "c": [2], "d": [6]})
        >>> model = induce.causal.PCI()
        >>> induce.causal.predict(table, model)["mean"].round(2).item()
        0.5
    """

    def _judge(self, counts: Counts) -> Judgement:
        return causal.pci(counts)


class PARIs(_Rule):
    """The proportion of assumed-to-be-rare instances: a / (a + b + c).

    Examples:
        >>> table = pd.DataFrame({"a": [6], "b": [2], "c": [2], "d": [6]})
        >>> model = induce.causal.PARIs()
        >>> induce.causal.predict(table, model)["mean"].round(2).item()
        0.6
    """

    source: ClassVar = "the literature on covariation heuristics, where it is called pARIs"

    def _judge(self, counts: Counts) -> Judgement:
        return causal.paris(counts)


class DualFactor(_Rule):
    """The dual-factor heuristic: a / √((a + b)(a + c)).

    Examples:
        >>> table = pd.DataFrame({"a": [6], "b": [2], "c": [2], "d": [6]})
        >>> model = induce.causal.DualFactor()
        >>> induce.causal.predict(table, model)["mean"].round(2).item()
        0.75
    """

    source: ClassVar = "Hattori & Oaksford (2007)"
    reconstructed: ClassVar = True

    def _judge(self, counts: Counts) -> Judgement:
        return causal.dual_factor(counts)


class DirectionOnly(Model):
    """A baseline: one rating for each kind of question, whatever the table.

    Examples:
        >>> table = pd.DataFrame({"a": [6], "b": [2], "c": [2], "d": [6]})
        >>> model = induce.causal.DirectionOnly()
        >>> induce.causal.predict(table, model)["mean"].round(2).item()
        0.0
    """

    inputs_used: ClassVar = ()

    def predict(self, cache: None, episode: Episode, key: PRNGKeyArray) -> Prediction:
        return Prediction(jnp.zeros(()))

    def idle_settings(self) -> dict[str, str]:
        return dict.fromkeys(("slope", "either_slope", "gamma"), "on a judgement that is always 0")
