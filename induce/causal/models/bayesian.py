"""Judges that infer the causal graph: thin adapters from `causal` to the protocol."""

import dataclasses
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray
from numpyro.distributions import Beta

import causal
from induce.causal.episode import (
    FORMULA_FOOTPRINT,
    GRID_FOOTPRINT,
    PRIORS,
    Episode,
    Forgetful,
    doubted,
)
from induce.messages import InputError
from induce.model import Capability, Prediction, Status, hooks, idle_in_builder, overrides
from induce.settings import option, parameter

_SHAPES = "background_alpha", "background_beta", "cause_alpha", "cause_beta"


def _shape(letter: str, strength: str) -> Any:
    about = f"{letter} of the beta prior on the {strength}; otherwise 1"
    return parameter(None, 0.1, 1000, about, typical=(0.5, 5))


class _Bayesian(Forgetful):
    capabilities: ClassVar = Capability.GRADIENT
    source: ClassVar = "Tenenbaum & Griffiths (2000)"
    mean_column: ClassVar = "support"
    inputs_used: ClassVar[tuple[str, ...]] = (PRIORS,)

    link_probability: float | None = parameter(
        None,
        1e-6,
        1 - 1e-6,
        "The belief in a link where no prior is stated; otherwise the graphs are equal",
        typical=(0.1, 0.9),
    )
    sample_size: float | None = parameter(
        None, 0.1, 1000, "The total that every table is rescaled to", typical=(2, 30)
    )
    prior_weight: float = parameter(
        1, 0, 3, "The weight of a stated prior's log odds", typical=(0.2, 1.5), fitted=False
    )
    evidence_weight: float = parameter(
        1, 0, 10, "The weight of the log Bayes factor", typical=(0.2, 2), fitted=False
    )
    prior_doubt: float = parameter(
        0.01,
        0.001,
        0.5,
        "What a stated prior of zero is taken to mean",
        typical=(0.005, 0.2),
        fitted=False,
    )
    level: int = option(0, range(2), "The grid to start from")

    def predict(self, cache: None, episode: Episode, key: PRNGKeyArray) -> Prediction:
        episode = episode.faded(self._fading)
        counts = episode.counts
        belief: ArrayLike | None = self.link_probability
        if self.sample_size is not None:
            total = jnp.sum(counts)
            counts = counts / jnp.where(total > 0, total, 1) * self.sample_size
        if episode.prior is not None:
            stated = doubted(episode.prior, self.prior_doubt)
            belief = jax.nn.sigmoid(self.prior_weight * jax.scipy.special.logit(stated))
        is_shrunk = self.sample_size is not None or self._fading is not None
        posterior = causal.infer(
            counts,
            episode.direction,
            prior=hooks(self).build_prior(),
            link_probability=belief,
            evidence_weight=self.evidence_weight,
            small=episode.small and self.sample_size is None,
            quick=self.level == 0 and (episode.small or is_shrunk),
        )
        columns = {name: getattr(posterior, name) for name in ("support", "p_link", "strength")}
        columns.pop(self.mean_column, None)
        status = Status.IMPRECISE.unless(posterior.ok)
        return Prediction(self._judgement(posterior, episode), status, columns=columns)

    def refined(self) -> Self | None:
        return dataclasses.replace(self, level=1) if self.level == 0 else None

    def footprint(self, small: bool) -> int:
        is_whole = small and self.sample_size is None and self._fading is None
        is_summed = is_whole and hooks(self).build_prior() is None
        return FORMULA_FOOTPRINT if is_summed else GRID_FOOTPRINT

    def _judgement(self, posterior: causal.Posterior, episode: Episode) -> Float[Array, ""]:
        return getattr(posterior, self.mean_column)

    def build_prior(self) -> causal.StrengthPrior | None:
        """The prior on strengths, or None for uniform ones. Build it from fields to fit them."""
        return None


class Support(_Bayesian):
    """Causal support: the log odds of a link.

    That is log P(data | link) − log P(data | no link), plus the log prior odds. The strengths have
    beta priors, uniform by default. For others, give a `strength_prior` or, to fit it, define
    `build_prior` in a subclass.

    Args:
        strength_prior: A `causal.StrengthPrior`, in place of the beta priors.

    Examples:
        >>> table = pd.DataFrame({"a": [6], "b": [2], "c": [2], "d": [6]})
        >>> model = induce.causal.Support()
        >>> induce.causal.predict(table, model)["support"].round(2).item()
        1.6
    """

    strength_prior: causal.StrengthPrior | None = None
    background_alpha: float | None = _shape("α", "background's strength")
    background_beta: float | None = _shape("β", "background's strength")
    cause_alpha: float | None = _shape("α", "cause's strength")
    cause_beta: float | None = _shape("β", "cause's strength")

    def __check_init__(self) -> None:
        if self.strength_prior is not None and self._has_shapes:
            raise InputError("Give either a strength_prior or the shapes of beta priors, not both.")

    def build_prior(self) -> causal.StrengthPrior | None:
        if not self._has_shapes:
            return self.strength_prior
        shapes = [1.0 if shape is None else shape for shape in self._shapes]
        return causal.IndependentPrior(Beta(*shapes[:2]), Beta(*shapes[2:]))

    def idle_settings(self) -> dict[str, str]:
        builds_own = overrides(self, Support, "build_prior")
        return idle_in_builder(self, "build_prior", _SHAPES) if builds_own else {}

    @property
    def _shapes(self) -> list[float | None]:
        return [getattr(self, name) for name in _SHAPES]

    @property
    def _has_shapes(self) -> bool:
        return any(shape is not None for shape in self._shapes)


class LinkProbability(Support):
    """P(link). Asked either way, that of causing minus that of preventing.

    Args:
        strength_prior: A `causal.StrengthPrior`, in place of the beta priors.

    Examples:
        >>> table = pd.DataFrame({"a": [6], "b": [2], "c": [2], "d": [6]})
        >>> model = induce.causal.LinkProbability()
        >>> induce.causal.predict(table, model)["mean"].round(2).item()
        0.83
    """

    mean_column: ClassVar = "mean"

    def _judgement(self, posterior: causal.Posterior, episode: Episode) -> Float[Array, ""]:
        balance = jnp.tanh(posterior.support / 2) if episode.direction == "either" else 1
        return posterior.p_link * balance


class Strength(Support):
    """The posterior mean of the cause's strength, given a link.

    Args:
        strength_prior: A `causal.StrengthPrior`, in place of the beta priors.

    Examples:
        >>> table = pd.DataFrame({"a": [6], "b": [2], "c": [2], "d": [6]})
        >>> model = induce.causal.Strength()
        >>> induce.causal.predict(table, model)["strength"].round(1).item()
        0.6
    """

    mean_column: ClassVar = "strength"
    inputs_used: ClassVar = ()


class AveragedStrength(Support):
    """The posterior mean of the cause's strength given a link, times P(link).

    Args:
        strength_prior: A `causal.StrengthPrior`, in place of the beta priors.

    Examples:
        >>> table = pd.DataFrame({"a": [6], "b": [2], "c": [2], "d": [6]})
        >>> model = induce.causal.AveragedStrength()
        >>> induce.causal.predict(table, model)["mean"].round(1).item()
        0.5
    """

    mean_column: ClassVar = "mean"

    def _judgement(self, posterior: causal.Posterior, episode: Episode) -> Float[Array, ""]:
        return posterior.p_link * posterior.strength


class _Sparse(_Bayesian):
    source: ClassVar = "Lu, Yuille, Liljeholm, Cheng & Holyoak (2008)"

    alpha: float = parameter(
        5, 0, 20, "The preference for sparse and strong causes", typical=(1, 10), fitted=False
    )


class SparseSupport(_Sparse):
    """Support, under priors that favour few causes and strong ones.

    Examples:
        >>> table = pd.DataFrame({"a": [6], "b": [2], "c": [2], "d": [6]})
        >>> model = induce.causal.SparseSupport(alpha=0, beta=0)
        >>> induce.causal.predict(table, model)["support"].round(2).item()
        1.6
    """

    beta: float = parameter(
        20, 0, 50, "The preference for a strong link", typical=(2, 30), fitted=False
    )

    def build_prior(self) -> causal.StrengthPrior:
        return causal.SparseAndStrong(self.alpha, self.beta)


class SparseStrength(_Sparse):
    """Strength, under priors that favour few causes and strong ones.

    Examples:
        >>> table = pd.DataFrame({"a": [6], "b": [2], "c": [2], "d": [6]})
        >>> model = induce.causal.SparseStrength(alpha=0)
        >>> induce.causal.predict(table, model)["strength"].round(1).item()
        0.6
    """

    mean_column: ClassVar = "strength"
    inputs_used: ClassVar = ()

    def build_prior(self) -> causal.StrengthPrior:
        return causal.SparseAndStrong(self.alpha, 0.0)
