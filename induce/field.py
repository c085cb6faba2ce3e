"""What the verbs need from a field of study: its catalogues, and its ways to read a table."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from induce.catalogue import note_idle_settings, note_lost_overrides
from induce.io.covariates import EpisodeRows
from induce.io.table import Codes, Table
from induce.model import Model, hooks
from induce.response import Response

Reader = Callable[[Any], Any]
"""From a verb's `Request` to a `Reading` of its table."""


class Field(NamedTuple):
    """All that sets one field apart from another. Each has one of these, in its `field.py`."""

    name: str
    model_base: type | tuple[type, ...]
    response_base: type
    models: Mapping[str, type[Model]]
    """The first is the default, as is the first of `responses`."""
    responses: Mapping[str, type[Response]]
    compared: tuple[str, ...]
    """The models that are compared by default."""
    baselines: tuple[str, ...]
    queries: Reader
    """For `predict`."""
    observations: Reader
    """For `fit`, `check` and `compare`."""
    experiment: Reader
    """For `simulate`, `recover` and `power`."""
    pool: Reader | None = None
    """For `design`."""
    own_verbs: Mapping[str, Callable[[Any], Any]] = {}
    """Those that no other field has."""


class Reading:
    """A table, as a field has read it for some verb."""

    table: Table
    episode_rows: EpisodeRows | None = None
    """Where a formula finds each episode's columns. It is None if no person has such episodes."""

    kept_apart: tuple[str, ...] = ()
    """The roles whose values a check keeps apart if it is given no others, and they are few."""

    def suited(self, field: Field) -> Field:
        """The field, with the default models that suit this table."""
        return field

    def unused_parameters(self) -> tuple[str, ...]:
        """The response model's parameters that nothing in this table depends on."""
        return ()

    def review(self, models: Mapping[str, Any]) -> None:
        """Give notes on how well some models, by label, suit this table."""
        note_idle_settings(models, lambda model: hooks(model).idle_settings())
        for model in models.values():
            note_lost_overrides(model)

    def review_response(self, response: Response) -> None:
        """Warn if a response model does not suit this table."""

    def review_rivals(self, models: Mapping[str, Any]) -> None:
        """Warn if a contest among these models, by label, would be unfair on this table."""

    def review_formulas(self, parameters: Collection[str]) -> None:
        """Warn if formulas for these parameters would leave some of the responses untouched."""

    def note_pooling(self, panel: Codes) -> None:
        """Warn if the means in one panel mix conditions that a model answers differently."""

    def check_fit(self, reading: Mapping[str, Any]) -> None:
        """Warn if a saved fit, whose table was read in this way, may not suit this one."""
