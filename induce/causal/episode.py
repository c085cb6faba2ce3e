"""What a model of causal induction is given."""

import abc
from collections.abc import Collection
from typing import Any, ClassVar

import equinox as eqx
from jaxtyping import Array, Float, PRNGKeyArray

from causal.contingency import Direction
from induce import model

GRID_FOOTPRINT, FORMULA_FOOTPRINT = 2**15, 2**11


class Episode(eqx.Module):
    """One contingency table, and the one question that is asked of it."""

    counts: Float[Array, " 4"]
    """a, b, c and d, which need not be whole."""
    prior: Float[Array, ""] | None = None
    """The belief in a link that the person stated beforehand, from 0 to 1, if there is one."""
    direction: Direction = eqx.field(default="generative", static=True)
    small: bool = eqx.field(default=False, static=True)
    """A promise that the counts are whole, in groups of up to 100."""

    @property
    def design(self) -> None:
        """Tables share no work."""
        return None


class Model(model.Model):
    """A judge of causes."""

    mean_column: ClassVar[str] = "mean"
    """The name of the judgement in the output."""

    @abc.abstractmethod
    def predict(self, cache: Any, episode: Episode, key: PRNGKeyArray) -> model.Prediction:
        """The judgement of one table."""

    def _footprint(self, small: bool, varied: Collection[str]) -> int:
        """Roughly how many numbers one table needs, which sets the size of chunks."""
        return GRID_FOOTPRINT
