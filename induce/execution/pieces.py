"""A long run as independent pieces: done here or on a cluster, and kept so that it can resume.

How a run is divided never depends on where it runs, so neither do its results.
"""

import contextlib
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from induce.execution.cluster import Piece, on_cluster
from induce.execution.devices import Context
from induce.execution.run_folder import RunFolder, Tables
from induce.execution.threads import overlapped, side_by_side
from induce.messages import InputError, check_count
from induce.options import FileName
from induce.progress import tracked


class IfLong(str):
    """A run folder that is passed over if the run is one piece."""


class Run:
    """What a verb's arguments say about how to get through it."""

    def __init__(
        self,
        settings: Callable[[], dict[str, Any]],
        device: str | None,
        piece_size: int | None,
        scheduler: Any,
        folder: FileName | None,
        resume: bool,
    ) -> None:
        """`settings` gives all that the results depend on. Only a run folder needs that."""
        self._size, self._scheduler, self._device = piece_size, scheduler, device
        self._resumes, self.label = resume, "Pieces"
        self.pieces = 1
        """How many the whole run has, once `results` has divided it."""
        self.has_uneven_pieces = False
        """Whether a quick piece is kept as soon as it ends, even if an earlier one goes on."""
        self._folder, self._is_optional = None, isinstance(folder, IfLong)
        if self._size is not None:
            check_count("piece_size", self._size, 1, 10**8)
        if folder is not None:
            path = Path(folder).expanduser()
            self._folder = RunFolder(path, settings(), resume)
            stored = self._folder.piece_size
            if stored and self._size not in (None, stored):
                raise InputError(f"{path} was made in pieces of {stored}. Leave out --piece-size.")
            self._size = self._size or stored
        elif resume:
            raise InputError("To resume, give the run's --out or --run-folder again.")

    def refuse_division(self) -> None:
        """Refuse a piece size, for a fit that cannot be divided."""
        if self._size is not None and not (self._folder and self._folder.piece_size):
            raise InputError(
                "This fit is one problem, which cannot be divided into pieces. That needs "
                "--individual all, and the method gradient."
            )

    def refuse_to_leave(self) -> None:
        """Refuse a cluster or a run folder, for a fit that must stay in this process."""
        if (self._folder is not None and not self._is_optional) or self._scheduler is not None:
            raise InputError("A fit by NUTS cannot be divided among workers or resumed.")

    def begun_with(self, name: str) -> pd.DataFrame | None:
        """A table of this name from a piece that is already stored, if any is.

        An earlier release may have made it otherwise, and a run must end as it began.
        """
        return None if self._folder is None else self._folder.sample(name)

    def step(self, number: int, piece: Piece, names: tuple[str, ...], context: Context) -> Tables:
        """One stage of a run whose stages follow each other. It is kept only if that was asked."""
        span, folder = range(number, number + 1), self._folder
        if folder is None or (self._is_optional and not self._resumes):
            return next(self._computed(lambda _: piece, [span], 1, context))[1]
        if not folder.has(span):
            folder.save(*next(self._computed(lambda _: piece, [span], 1, context)), 1)
        return folder.load(span, names)

    def results(
        self,
        piece: Callable[[range], Piece],
        names: tuple[str, ...],
        count: int,
        most: int,
        context: Context,
    ) -> Iterator[Tables]:
        """The named tables of each piece, in order. By default one has at `most` of `count`."""
        folder = self._folder
        size = self._size or _even_size(count, max(most, 1))
        spans = [range(start, min(start + size, count)) for start in range(0, count, size)]
        self.pieces = len(spans)
        if folder is None or (self._is_optional and len(spans) == 1):
            done = self._computed(piece, spans, len(spans), context)
            if self.has_uneven_pieces:
                done = iter(sorted(done, key=lambda each: each[0].start))
            yield from (tables for _, tables in done)
            return
        missing = [span for span in spans if not folder.has(span)]
        with contextlib.closing(self._computed(piece, missing, len(spans), context)) as fresh:  # type: ignore[type-var]
            for span, tables in fresh:
                folder.save(span, tables, int(size))
        kept = (folder.load(span, names) for span in spans)
        yield from tracked(kept, "Gathering the pieces", len(spans))

    def _computed(
        self, piece: Callable[[range], Piece], spans: list[range], total: int, context: Context
    ) -> Iterator[tuple[range, Tables]]:
        """Each span with its tables, as they are done: in order, unless they are uneven."""
        done: Iterator[tuple[range, Tables]] = ((span, piece(span)(context)) for span in spans)
        if self._scheduler is not None:
            results = on_cluster(self._scheduler, map(piece, spans), context.seed, self._device)
            done = zip(spans, results, strict=True)
        elif self.has_uneven_pieces:
            done = side_by_side({span: piece(span) for span in spans}, context)
        elif len(spans) > 1:
            done = zip(spans, overlapped(map(piece, spans), context), strict=True)
        yield from tracked(done, self.label, total, total - len(spans)) if total > 1 else done


def _even_size(count: int, most: int) -> int:
    """Pieces of one size share their compiled programs, so a divisor is best."""
    divisors = (size for size in range(most, most // 2, -1) if count % size == 0)
    return next(divisors, math.ceil(count / math.ceil(count / most)))
