"""What a model is told of each judgement, for many judgements at once."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from causal.contingency import DIRECTIONS
from causal.exact_sum import is_small
from induce.causal.episode import Episode, Model
from induce.causal.reading.sequences import Sequences
from induce.causal.reading.several import Several
from induce.execution.episodes import combinations
from induce.io.table import Codes
from induce.messages import InputError
from induce.model import Capability, hooks
from induce.settings import at_typical, is_built_in

CELLS = ("a", "b", "c", "d")
INTERVENED = tuple(f"{cell}_intervened" for cell in CELLS)
IS_SMALL, _HAS_PRIOR, _PER_DIRECTION = 1, 2, 4
"""What each adds to the number of a table's kind."""


class Tables(NamedTuple):
    """The evidence and the question of each judgement, along a first axis."""

    counts: Float[np.ndarray, "size 4"]
    direction: Int[np.ndarray, " size"]
    """A place in `DIRECTIONS`."""
    prior: Float[np.ndarray, " size"]
    """NaN where none was stated."""
    intervened: Float[np.ndarray, "size 4"] | None = None
    several: Several | None = None
    sequences: Sequences | None = None
    """The trials in their order, if that is known."""

    def take(self, rows: np.ndarray) -> "Tables":
        intervened = None if self.intervened is None else self.intervened[rows]
        parts: list[Any] = [each and each.take(rows) for each in (self.several, self.sequences)]
        return Tables(self.counts[rows], self.direction[rows], self.prior[rows], intervened, *parts)

    def seen_by(self, model: Model, varied: Iterable[Any] = ()) -> "Tables":
        """The tables without the order of their trials, unless the model uses it.

        A parameter that is `varied` between people counts as set.
        """
        if not hooks(at_typical(model, varied)).uses_order():
            return self._replace(sequences=None)
        if self.sequences is None and not self._are_enough_for(at_typical(model, varied)):
            setting = " with recency" if hasattr(model, "recency") else ""
            raise InputError(
                f"{type(model).__name__}{setting} needs the "
                "trials in their order, which design and --resample do not keep. Elsewhere, give "
                "a row for each trial, or a sequence that agrees with any counts."
            )
        return self

    def _are_enough_for(self, model: Model) -> bool:
        """Whether a user's model declares `TRIAL_BY_TRIAL`, and yet can judge counts alone."""
        is_declared = Capability.TRIAL_BY_TRIAL in model.capabilities and not is_built_in(model)
        if not is_declared or getattr(model, "_fading", None) is not None:
            return False

        def judge(episode: Episode) -> Any:
            return model.predict(model.prepare(episode.design), episode, jax.random.key(0))

        first = jax.tree.map(lambda each: each[0], self.episodes(int(self.kinds()[0])))
        try:
            eqx.filter_eval_shape(judge, first)
        except (AttributeError, TypeError):  # It has reached into `episode.trials`, which is None.
            return False
        return True

    @property
    def written(self) -> np.ndarray | None:
        """Each one's sequence, if the table wrote them out."""
        return None if self.sequences is None else self.sequences.text

    def kinds(self) -> Int[np.ndarray, " size"]:
        """A number for what each is compiled for: its direction, any prior, and small counts."""
        small = is_small(self.counts)
        if self.several is not None:
            # The graphs gain nothing from small counts, and would be compiled once more for them.
            small = small & small.all()
        return (
            _PER_DIRECTION * self.direction
            + _HAS_PRIOR * np.isfinite(self.prior)
            + IS_SMALL * small
        )

    def conditions(self) -> Codes:
        """A number for each distinct question about distinct evidence."""
        more = () if self.several is None else (self.several.judged, *self.several.evidence().T)
        intervened = () if self.intervened is None else self.intervened.T
        order = () if self.written is None else (self.written,)
        return combinations(self.direction, *self.counts.T, *intervened, *more, *order)

    def for_means(self, participant: Codes) -> "Tables":
        """The tables without their orders, if most people had an order of their own."""
        unordered = self._replace(sequences=None)
        ordered_share, share = (
            np.mean(pd.Series(participant).groupby(each.conditions()).transform("nunique") > 1)
            for each in (self, unordered)
        )
        return unordered if ordered_share < 0.5 <= share else self

    def questions(self) -> Codes:
        """Like `conditions`, with stated priors and any orders told apart."""
        order = () if self.sequences is None else (self.sequences.tags(),)
        return combinations(self.conditions(), self.prior, *order)

    @property
    def causes(self) -> int:
        return 1 if self.several is None else len(self.several.names)

    @property
    def is_whole(self) -> bool:
        return not any(np.any(it % 1) for it in (self.counts, self.intervened) if it is not None)

    def episodes(self, kind: int, most_trials: int = 0) -> Episode:
        """These tables, which are all of one kind, along a first axis."""
        parts: dict[str, Any] = {
            "counts": self.counts,
            "prior": self.prior if kind & _HAS_PRIOR else None,
            "direction": DIRECTIONS[kind // _PER_DIRECTION],
            "small": bool(kind & IS_SMALL),
            "intervened": self.intervened,
            "causes": None if self.several is None else self.several.stacked(),
            "trials": None if self.sequences is None else self.sequences.padded(most_trials),
        }
        return Episode(**parts)

    def described(self, whole: bool) -> pd.DataFrame:
        """The columns that tell a reader which judgement this is."""
        cells = dict(zip(CELLS, self.counts.T, strict=True))
        if self.intervened is not None:
            cells |= zip(INTERVENED, self.intervened.T, strict=True)
        counts = pd.DataFrame(cells).astype(int if whole else float)
        labels = {} if self.several is None else self.several.labels()
        labels |= {} if self.written is None else {"sequence": self.written}
        return counts.assign(**labels)[[*labels, *cells]]
