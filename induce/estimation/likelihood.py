"""The log likelihood of each unit of some observations, and its gradient.

A *unit* is one independent observation: a response, or a whole episode where the response model
links its errors. Parameters arrive as *positions* from 0 to 1 on their scales. A *group* has its
own values of the individual ones: it is a participant or, in recovery, a whole simulated study.
"""

import contextlib
import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from induce.estimation.candidates import Candidate
from induce.estimation.learning import Answers, Learning, Precision
from induce.estimation.observations import Observations
from induce.estimation.rehearsal import rehearse
from induce.estimation.scoring import Unit, unit_scores
from induce.execution.compiling.programs import program
from induce.execution.devices import Context
from induce.execution.episodes import Indices, in_rows
from induce.execution.runner import in_double_precision
from induce.execution.threads import Task, in_background, in_threads
from induce.messages import InputError
from induce.model import Status
from induce.settings import is_built_in

MOST_RESPONSES = 2**20
"""How many are scored in one call, which bounds the host's memory."""
LONGEST_CURVE = 2048
"""The most responses that are scored, or drawn, as one observation."""
_FEWEST_AT_ONCE, _MOST_AT_ONCE = 2**10, 2**14
"""Responses in one call of the response model. A call is padded to its full size."""
_ANY_ANSWER = 0.37
"""It is on no end of a scale, and on no boundary between its steps."""
_unit_scores = program(unit_scores)


class Scores(NamedTuple):
    """How well some units are explained, and the responses that were expected in them."""

    log_likelihood: Float[np.ndarray, "*units"]
    status: Int[np.ndarray, "*units"]
    expected: Float[np.ndarray, "*units width"]
    gradient: Float[np.ndarray, "free *units"]  # noqa: F821
    """It is empty unless it was asked for."""


class Likelihood:
    """A candidate's likelihood on some observations.

    `group` has each response's group. `searches` is about how many settings of the parameters will
    be tried at once.
    """

    def __init__(
        self,
        candidate: Candidate,
        data: Observations,
        group: Int[np.ndarray, " n"],
        context: Context,
        searches: int,
    ) -> None:
        self.candidate, self.data, self.context = candidate, data, context
        response = candidate.respondent.response
        self.unit = data.episode if response.joint else np.arange(len(group))
        """The unit of each response."""
        self.members = _members(self.unit)
        """Each unit's responses, padded with −1."""
        self.group, self.groups = group[self.members[:, 0]], int(group.max()) + 1
        """The group of each unit, and the number of groups."""
        self.rows = np.where(self.members >= 0, self.members, self.members[:, :1])
        """The `members`, with the padding pointing at a real response."""
        self.learning = Learning(candidate, data, group, context, searches)
        self._response, self._told = in_double_precision(response), data.told(response)
        self._at_once = _units_at_once(len(self.group) * searches, self.rows.shape[1])
        self._scoring = context.on_host()
        """The answers are there by then, and a card would go through a curve's responses singly."""
        if not (is_built_in(response) or response.draws or response.picks):
            answers = np.full(self.rows.shape[1], _ANY_ANSWER)
            unit = self.units(answers, answers, 0)
            rehearse(candidate.typical.response, unit, has_padding=bool(self.members.min() < 0))

    @property
    def every_unit(self) -> Bool[np.ndarray, "1 units"]:
        """What a single fit counts."""
        return np.ones((1, len(self.group)), bool)

    @contextlib.contextmanager
    def compiling_ahead(self) -> Iterator[None]:
        """While the block runs, spare cores compile the programs that a search will come to."""
        with in_background(self.context) as start, in_background(self._scoring) as start_scoring:
            if self.learning.known is None:
                # The response model is quick to trace, and then compiles as the learner is traced.
                first, zeros = np.zeros(1, int), np.zeros((1, self.rows.shape[1]))
                values = self._values(np.full((1, len(self.candidate.free)), 0.5))
                blank = Answers(zeros, zeros, zeros, zeros)
                start_scoring(next(self._tasks(blank, first, values, first))[0])
                self.learning.compile_ahead(start)
            yield

    def scores(
        self,
        points: Float[np.ndarray, "points free"],
        point: Indices,
        unit: Indices,
        precision: Precision,
        with_gradient: bool = False,
    ) -> Scores:
        """Score each `unit` at the one of the `points` that `point` names for it."""
        free, scales = self.candidate.free, self.candidate.respondent.parameters
        varied = [free.index(name) for name in self.learning.varied]
        rows = self.rows[unit]
        found = self.learning.answers(
            points[:, varied], point[:, None], rows, precision, with_gradient
        )
        parts = in_threads(self._tasks(found, unit, self._values(points), point), self._scoring)
        (log_likelihood, expected), (by_answer, by_value) = jax.tree.map(
            lambda *each: np.concatenate(each)[: len(unit)], *parts
        )
        status = np.where(np.isfinite(log_likelihood), found.status.max(axis=1), Status.NOT_FINITE)

        gradient = np.zeros((len(free) * with_gradient, len(unit)))
        if with_gradient:
            gradient[varied] = np.einsum("uw,uwk->ku", by_answer, found.gradient)
            for name, derivative in by_value.items():
                stretch = scales[name]._stretch(points[:, free.index(name)])
                gradient[free.index(name)] += derivative * stretch[point]
        return Scores(log_likelihood, status, expected, gradient)

    def at(
        self,
        points: Float[np.ndarray, "fits groups free"],
        precision: Precision,
        with_gradient: bool = False,
    ) -> Scores:
        """Score every unit, in each of some fits."""
        units, parts = np.arange(len(self.group)), []
        for fits in np.array_split(
            points, min(len(points), 1 + points.shape[0] * len(self.unit) // MOST_RESPONSES)
        ):
            point = (np.arange(len(fits))[:, None] * self.groups + self.group).ravel()
            flat = fits.reshape(len(fits) * self.groups, -1)
            parts.append(
                self.scores(flat, point, np.tile(units, len(fits)), precision, with_gradient)
            )
        shape = len(points), len(units)
        expected = np.concatenate([each.expected for each in parts])
        gradient = np.hstack([each.gradient for each in parts])
        return Scores(
            np.concatenate([each.log_likelihood for each in parts]).reshape(shape),
            np.concatenate([each.status for each in parts]).reshape(shape),
            expected.reshape(*shape, *expected.shape[1:]),
            gradient.reshape(len(gradient), *shape),
        )

    def by_response(self, expected: Float[np.ndarray, "fits units width"]) -> np.ndarray:
        """The expected responses of each fit, in the order of the observations."""
        is_real = self.members >= 0
        return expected[:, is_real][:, np.argsort(self.members[is_real])]

    def units(self, answers: Any, mean: Any, unit: Any) -> Unit:
        """What the response model needs of some units."""
        rows = self.rows[unit]
        columns: Any = {name: each.take(rows, axis=0) for name, each in self._told.items()}
        arrays: list[Any] = [self.data.observed[rows], self.members[unit] >= 0, columns]
        return Unit(answers, mean, *arrays)

    def _values(self, points: Float[np.ndarray, "points free"]) -> dict[str, np.ndarray]:
        """Those of the response model's free parameters."""
        return {
            name: self.candidate.respondent.parameters[name]._value(column)
            for name, column in zip(self.candidate.free, points.T, strict=True)
            if name in self._response.parameters
        }

    def _tasks(
        self, found: Answers, unit: Indices, values: dict[str, np.ndarray], point: Indices
    ) -> Iterator[Task[Any]]:
        """The response model's work, in calls of one size so that it is compiled once."""

        def score(start: int) -> Any:
            some = np.minimum(start + np.arange(self._at_once), len(unit) - 1)
            units = self.units(found.answers[some], found.mean[some], unit[some])
            some_values = {name: each[point[some]] for name, each in values.items()}
            scores = _unit_scores(self._response, units, some_values, effort="less")
            return jax.device_get(scores)

        return ((functools.partial(score, it), 1) for it in range(0, len(unit), self._at_once))


def totals(values: Float[np.ndarray, "rows n"], codes: Int[np.ndarray, " n"]) -> np.ndarray:
    """The sum of each row's values under each code."""
    return np.stack([np.bincount(codes, row) for row in values])


def _units_at_once(asked: int, width: int) -> int:
    """How many units of `width` responses to score in one call, if so many are usually `asked`."""
    enough = max(4 ** math.ceil(math.log(asked, 4)), _FEWEST_AT_ONCE // width)
    return max(min(enough, _MOST_AT_ONCE // width), 1)


def _members(unit: Int[np.ndarray, " n"]) -> Int[np.ndarray, "units width"]:
    if (longest := int(np.bincount(unit).max())) > LONGEST_CURVE:
        raise InputError(
            f"An episode has {longest:,} responses, and this response model takes up to "
            f"{LONGEST_CURVE:,}. Tell the episodes apart with participant and task columns."
        )
    return in_rows(unit, longest)
