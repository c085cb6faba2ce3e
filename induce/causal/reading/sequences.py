"""The trials before each judgement in their order, and the notation `AB+ AB+ ? A+ ?` for them."""

import itertools
import re
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from induce.causal.episode import Trials
from induce.execution.episodes import Indices, Tags, distinct, ranges, tagged
from induce.io.table import Codes, Flags

MOST_TRIALS = 100_000
_STEP = re.compile(
    r"[\s,;|]*(?:\?(?P<stage>[a-zA-Z]\w*(?=$|[\s,;|]))?"
    r"|(?P<times>\d{0,6})(?:\((?P<words>[\w ]*)\)|(?P<letters>[A-Z]*))(?P<sign>[-+−–]))[\s,;|]*"
)


class Sequences(NamedTuple):
    """Each judgement follows a range of the trials."""

    causes: Bool[np.ndarray, "trials causes"]
    effect: Flags
    intervened: Flags
    first: Indices
    length: Indices
    text: np.ndarray | None = None
    """Each judgement's trials in the notation, if the table wrote them so."""

    def take(self, rows: np.ndarray) -> "Sequences":
        text = None if self.text is None else self.text[rows]
        return self._replace(first=self.first[rows], length=self.length[rows], text=text)

    def totals(self, values: Float[np.ndarray, "trials ..."]) -> np.ndarray:
        """The sum over each judgement's trials."""
        sums = np.cumsum(np.insert(values, 0, 0, axis=0), axis=0)
        return sums[self.first + self.length] - sums[self.first]

    def tags(self) -> Tags:
        """Equal for the same trials in the same order."""
        starts = np.union1d(self.first, [0])
        places = np.arange(len(self.effect))
        turn = places - starts[np.searchsorted(starts, places, side="right") - 1]
        return self.totals(tagged(turn, *self.causes.T, self.effect, self.intervened))

    def padded(self, size: int) -> Trials:
        """The trials of each, padded to one size with trials that have no cause and no effect."""
        is_real = np.arange(size) < self.length[:, None]
        arrays: list[Any] = [np.zeros((*is_real.shape, *it.shape[1:]), bool) for it in self[:3]]
        for target, source in zip(arrays, self[:3], strict=True):
            target[is_real] = source[ranges(self.first, self.length)]
        arrays.append(self.length)
        return Trials(*arrays)

    def written(self, names: tuple[str, ...]) -> np.ndarray:
        """Each judgement's trials in the notation."""
        is_lettered = all(re.fullmatch("[A-Z]", name) for name in names)
        kinds, kind = np.unique(np.column_stack(self[:2]), axis=0, return_inverse=True)
        present = (itertools.compress(names, each) for each in kinds)
        causes = ("".join(each) if is_lettered else f"({' '.join(each)})" for each in present)
        words = [text + "-+"[int(each[-1])] for text, each in zip(causes, kinds, strict=True)]

        def text(first: int, length: int) -> str:
            runs = (
                (it, len([*run])) for it, run in itertools.groupby(kind[first : first + length])
            )
            return " ".join(f"{n if n > 1 else ''}{words[it]}" for it, n in runs) or "?"

        rows, same = distinct(tagged(self.first, self.length))
        return np.array([*map(text, self.first[rows], self.length[rows])], object)[same]


class Script(NamedTuple):
    """One sequence, as it was written."""

    trials: list[tuple[frozenset[str], bool]]
    ratings: list[tuple[int, str]]
    """For each `?`: the number of trials before it, and any name that follows it."""

    @staticmethod
    def parse(text: str) -> "Script":
        """Read the notation, or raise a `ValueError` that says what was not understood.

        With no `?`, one rating follows all the trials.
        """
        script, place = Script([], []), 0
        if not text:
            raise ValueError("is no sequence")
        while place < len(text):
            if not (step := _STEP.match(text, place)):
                raise ValueError(f"is no sequence from {text[place : place + 12]!r} on")
            if step["sign"]:
                causes = frozenset((step["words"] or "").split() or step["letters"] or ())
                script.trials.extend([(causes, step["sign"] == "+")] * int(step["times"] or 1))
            else:
                script.ratings.append((len(script.trials), step["stage"] or ""))
            if len(script.trials) > MOST_TRIALS:
                raise ValueError(f"has over {MOST_TRIALS:,} trials")
            place = step.end()
        return script._replace(ratings=script.ratings or [(len(script.trials), "")])


def in_episodes(
    columns: tuple[np.ndarray, Flags, Flags], episode: Codes, judged: Codes, length: Indices
) -> Sequences:
    """Sequences from trials whose episodes may be interleaved. `judged` has each one's episode."""
    order = np.argsort(episode, kind="stable")
    causes, effect, intervened = (each[order].astype(bool) for each in columns)
    return Sequences(causes, effect, intervened, np.searchsorted(episode[order], judged), length)
