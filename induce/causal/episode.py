"""What a model of causal induction is given."""

import abc
import dataclasses
import inspect
from typing import Any, ClassVar

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from causal import Patterns
from causal.contingency import Direction
from induce import model
from induce.settings import parameter, settings_of

GRID_FOOTPRINT, FORMULA_FOOTPRINT = 2**15, 2**11
_FAINTEST = 600
PRIORS, OTHER_CAUSES, INTERVENTIONS = "stated priors", "other causes", "interventions"


class Causes(eqx.Module):
    """The trials of every candidate cause, and which of them is asked about."""

    patterns: Patterns
    judged: Int[Array, ""]


class Trials(eqx.Module):
    """The trials before a judgement, in the order in which they were shown.

    Args:
        causes: For each trial, whether each cause was present.
        effect: Whether the effect followed.
        intervened: Whether the cause was set from outside.
        count: The number of real trials. Padding follows them.

    Examples:
        >>> shown = jnp.array([[True], [False]]), jnp.array([True, False]), jnp.zeros(2, bool)
        >>> induce.causal.Trials(*shown, count=1).mask.tolist()
        [True, False]
    """

    causes: Bool[Array, "n causes"]
    effect: Bool[Array, " n"]
    intervened: Bool[Array, " n"]
    count: Int[Array, ""]

    @property
    def mask(self) -> Bool[Array, " n"]:
        """False for the padding."""
        return jnp.arange(len(self.effect)) < self.count


class Episode(eqx.Module):
    """One contingency table, and the one question that is asked of it.

    Args:
        counts: a, b, c and d.
        prior: The stated belief in a link.
        direction: The question asked.
        small: Whether the counts are whole, in groups of up to 100.
        intervened: The counts of the interventions among them.
        causes: The trials of every cause, if there are several.
        trials: The trials in their order, for a model that `uses_order`.

    Examples:
        >>> episode = induce.causal.Episode(jnp.array([6.0, 2.0, 2.0, 6.0]))
        >>> induce.causal.DeltaP().predict(None, episode, jax.random.key(0)).mean.item()
        0.5
    """

    counts: Float[Array, " 4"]
    """a, b, c and d, which need not be whole."""
    prior: Float[Array, ""] | None = None
    """The belief in a link that the person stated beforehand, from 0 to 1, if there is one."""
    direction: Direction = eqx.field(default="generative", static=True)
    small: bool = eqx.field(default=False, static=True)
    """A promise that the counts are whole, in groups of up to 100."""
    intervened: Float[Array, " 4"] | None = None
    """How many of the counts are of trials on which the cause was set from outside."""
    causes: Causes | None = None
    """Where there are several. The counts are then those of the judged one alone."""
    trials: Trials | None = eqx.field(default=None, kw_only=True)

    @property
    def judged(self) -> Any:
        """The judged cause's column of `trials.causes`."""
        return 0 if self.causes is None else self.causes.judged

    def faded(self, recency: Any) -> "Episode":
        """The episode with each trial counted as exp(−recency × the number of later trials)."""
        if recency is None or (trials := self.trials) is None:
            return self
        later = trials.count - 1 - jnp.arange(len(trials.effect))
        # However faint, a trial can still rule a graph out, so no weight may round to zero.
        weights = trials.mask * jnp.exp(-jnp.minimum(recency * later.clip(min=0), _FAINTEST))
        outcomes = weights[:, None] * jnp.column_stack([trials.effect, ~trials.effect])
        sides = 1.0 * jnp.stack([trials.causes[:, self.judged], ~trials.causes[:, self.judged]])
        changes: dict[str, Any] = {"counts": (sides @ outcomes).ravel(), "small": False}
        if self.intervened is not None:
            changes["intervened"] = (sides * trials.intervened[None] @ outcomes).ravel()
        if (patterns := self.design) is not None:
            is_of = jnp.all(patterns.present[:, None] == trials.causes[None], axis=2)
            patterns = dataclasses.replace(patterns, outcomes=1.0 * is_of @ outcomes)
            changes["causes"] = Causes(patterns, self.judged)
        return dataclasses.replace(self, **changes)

    @property
    def design(self) -> Patterns | None:
        """What the judgements of several causes share."""
        return None if self.causes is None else self.causes.patterns


class Model(model.Model):
    """A judge of causes. A subclass declares its parameters, and defines `predict`.

    Examples:
        >>> class Hits(induce.causal.Model):
        ...     def predict(self, cache, episode, key):
        ...         return induce.Prediction(episode.counts[0] / episode.counts.sum())
        >>> table = pd.DataFrame({"a": [6], "b": [2], "c": [2], "d": [6]})
        >>> induce.causal.predict(table, Hits())["mean"].item()
        0.375
    """

    mean_column: ClassVar[str] = "mean"
    """The name of the judgement in the output."""
    inputs_used: ClassVar[tuple[str, ...] | None] = None
    """Which of "stated priors", "other causes" and "interventions" its judgement uses. `compare`
    says where models differ in this. It is None if that is not known."""

    @abc.abstractmethod
    def predict(self, cache: Any, episode: Episode, key: PRNGKeyArray) -> model.Prediction:
        """The judgement of one table."""

    def uses_order(self) -> bool:
        """Whether it needs `episode.trials`. By default, if it is `Capability.TRIAL_BY_TRIAL`."""
        return model.Capability.TRIAL_BY_TRIAL in self.capabilities

    def footprint(self, small: bool) -> int:
        """Roughly how many numbers one table needs, which sets the size of batches.

        Args:
            small: As `Episode.small`.
        """
        return GRID_FOOTPRINT

    def is_undefined(self, counts: Float[ArrayLike, "n 4"], direction: Direction) -> ArrayLike:
        """For many tables at once, whether `predict` gives 0 for want of a judgement.

        Args:
            counts: A row of a, b, c and d for each table.
            direction: The question that is asked of them all.
        """
        return False


class Forgetful(Model):
    """A judge of counts, in which recent trials may count for more."""

    recency: float | None = parameter(
        None, 0, 5, "A trial's log weight falls by this with each later trial", typical=(0.02, 0.5)
    )

    def __init_subclass__(cls, **options: Any) -> None:
        # The inherited field would hide a constant or a method that its own `predict` uses.
        holder = next(kind for kind in cls.__mro__ if "recency" in vars(kind))
        is_built_in = getattr(cls.predict, "__module__", "").startswith("induce.")
        if "recency" not in inspect.get_annotations(holder) and not is_built_in:
            cls.__annotations__ = {"recency": ClassVar} | inspect.get_annotations(cls)
        super().__init_subclass__(**options)

    def uses_order(self) -> bool:
        return self._fading is not None or super().uses_order()

    def _yielding_settings(self) -> set[str]:
        is_inherited = settings_of(self).get("recency") == settings_of(Forgetful)["recency"]
        return {"recency"} if is_inherited else set()

    @property
    def _fading(self) -> float | None:
        """`recency`, unless a subclass declares its own and has a `predict` that may apply it."""
        is_inherited = "recency" in self._yielding_settings()
        return self.recency if is_inherited or not model.has_own_predict(self) else None


def doubted(prior: Any, doubt: Any) -> Float[Array, ""]:
    """A stated belief, kept this far from 0 and from 1."""
    return doubt + (1 - 2 * doubt) * prior
