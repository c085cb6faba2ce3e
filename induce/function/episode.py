"""What a model of function learning is given, in unit scale and padded to a fixed shape."""

import abc
import dataclasses
from typing import Any, ClassVar

import equinox as eqx
import jax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from induce import model
from induce.execution.guards.handover import is_edited


class Design(eqx.Module):
    """The distinct training stimuli, and how often each is shown. Padding is shown 0 times.

    Args:
        stimuli: The distinct stimuli, one to a row, in ascending order.
        repeats: The number of trials of each.

    Examples:
        >>> design = induce.function.Design(jnp.array([[0.2], [0.8]]), jnp.array([2.0, 1.0]))
        >>> design.repeats.sum().item()
        3.0
    """

    stimuli: Float[Array, "m d"]
    repeats: Float[Array, " m"]


class Episode(eqx.Module):
    """Training trials in the order shown, and the stimuli to answer.

    Args:
        design: The distinct training stimuli.
        shown: Each trial's row of the design.
        y: Each trial's feedback.
        mask: Which trials are real.
        queries: The stimuli to answer, one to a row.
        seen: The number of trials before each query.
        shared: A hint that the whole batch has this design and these queries.
        final: A hint that every query follows all the trials.

    Examples:
        >>> design = induce.function.Design(jnp.array([[0.2], [0.8]]), jnp.ones(2))
        >>> trials = jnp.array([1, 0]), jnp.array([0.9, 0.1]), jnp.array([True, True])
        >>> induce.function.Episode(design, *trials, jnp.array([[0.5]]), jnp.array([2])).x.tolist()
        [[0.8], [0.2]]
    """

    design: Design
    shown: Int[Array, " n"]
    """Each trial's stimulus, as a row of the design."""
    y: Float[Array, " n"]
    mask: Bool[Array, " n"]
    """False for the padding, which follows the real trials."""
    queries: Float[Array, "q d"]
    seen: Int[Array, " q"]
    """How many trials came before each query."""
    shared: bool = eqx.field(default=False, static=True)
    """Whether the whole batch has this design and these queries. It is a hint for speed."""
    final: bool = eqx.field(default=False, static=True)
    """Whether every query comes after all the trials. It is a hint for speed."""

    @property
    def x(self) -> Float[Array, "n d"]:
        return self.design.stimuli[self.shown]


def renewed(cache: Any, episode: Episode) -> tuple[Any, Episode]:
    """Both as they are or, if a subclass has changed which stimuli are shown, without the cache.

    If it has changed the trials and left the design's repeats, those are counted again.
    """
    design = episode.design
    # In a copy of the whole episode, such as `jit` makes, new arrays tell of no edit.
    has_own_repeats = is_edited(design.repeats) and not is_edited(episode.seen)
    if is_edited(episode.shown, episode.mask) and not has_own_repeats:
        weights = episode.mask.astype(design.repeats.dtype)
        repeats = jax.ops.segment_sum(weights, episode.shown, len(design.stimuli))
        return None, dataclasses.replace(episode, design=Design(design.stimuli, repeats))
    return (None if is_edited(design) else cache), episode


class Model(model.Model):
    """A learner of functions. A subclass declares its parameters, and defines `predict`.

    Examples:
        >>> class Identity(induce.function.Model):
        ...     def predict(self, cache, episode, key):
        ...         return induce.Prediction(episode.queries[:, 0])
        >>> trials = pd.DataFrame({"x": [0, 4, 1], "y": [0, 8, None]})
        >>> induce.function.predict(trials, Identity())["mean"].item()
        2.0
    """

    most_stimuli: ClassVar[int | None] = None
    """The most distinct training stimuli that an episode may have."""
    most_trials: ClassVar[int | None] = None
    stays_on_display: ClassVar[bool] = False
    """Whether its answers keep within the y range, which must then be declared."""

    @abc.abstractmethod
    def predict(self, cache: Any, episode: Episode, key: PRNGKeyArray) -> model.Prediction:
        """The answers to `episode.queries`."""

    def footprint(self, trials: int, stimuli: int, queries: int) -> int:
        """Roughly how many numbers one episode holds at once, which sets the size of batches."""
        return (trials + queries) * min(trials + queries, 1024)

    def learning_curve(self) -> "Model | None":
        """A faster model for training trials: it answers trial `seen` from those before it."""
        return None

    def ignores_order(self) -> bool:
        """Whether the order of the trials is irrelevant, so that a fit may share their work."""
        return False
