"""The learner's answers to people's questions, and their gradients, under many settings at once.

Each episode is answered by one of the model's versions, which go from its coarsest to its finest.
"""

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int

from induce.estimation.candidates import Candidate
from induce.estimation.observations import Observations
from induce.estimation.scoring import density_of_draw, mean_alone
from induce.execution.devices import Context
from induce.execution.episodes import Indices, distinct, starts_of, tagged
from induce.execution.layout import COMPILATION, Load, within_limits
from induce.execution.predictions import is_random, predictions
from induce.execution.runner import Asked, Runner
from induce.execution.threads import Starter
from induce.model import Model, hooks
from induce.settings import at_typical

_STEPS_IN_A_SEARCH, _STEPS_IN_A_POLISH = 30, 3
_WORTH_COARSENING, _WORTH_ANNOUNCING = 8 * COMPILATION, 64 * COMPILATION
Precision = Int[np.ndarray, " episodes"]
"""The number of the model's version that answers each episode."""
HALFWAY = -1
"""The coarse version, refined once. It stands outside the count, which run folders store."""


class Answers(NamedTuple):
    """The learner's answers, in arrays with the shape of the responses that were asked about."""

    answers: np.ndarray
    """What the response model is given: the mean, or for a draw its log density."""
    status: np.ndarray
    mean: np.ndarray
    gradient: Float[np.ndarray, "... varied"]
    """That of `answers`, in the positions of the varied parameters."""


class Learning:
    """The learner's half of a likelihood.

    `group` gives each response's set of individual parameters. `searches` is about how many
    settings will be tried at once, which settles the size of the batches.
    """

    def __init__(
        self,
        candidate: Candidate,
        data: Observations,
        group: Int[np.ndarray, " n"],
        context: Context,
        searches: int,
    ) -> None:
        respondent, response = candidate.respondent, candidate.respondent.response
        self._context, self._searches, self._scales = context, searches, respondent.parameters
        self.varied = tuple(name for name in candidate.free if name in respondent.in_program)
        """The free parameters that change the learner's answers."""
        is_fixed_jitter = response.draws and "jitter" not in self.varied
        self.fixed = {"jitter": response.jitter} if is_fixed_jitter else {}  # type: ignore[attr-defined]
        self.question = density_of_draw if response.draws else mean_alone

        differs_by_group = set(self.varied) & set(candidate.individual)
        owner = group if differs_by_group else np.zeros_like(group)
        model, self.episodes, self.slot = data.answering(respondent, self.varied, owner, context)
        self._locate_responses(owner)
        self.responses = data.observed[np.argsort(self.slot)] if response.draws else None
        self._find_equals(model)
        self._choose_versions(model)
        self._runners: dict[tuple[int, bool], Runner] = {}
        self.known: Any = None
        """The answers, if no free parameter changes them."""
        if not self.varied and not response.draws:
            self.known = predictions(model, self.episodes, context, question=mean_alone)

    def _locate_responses(self, owner: Int[np.ndarray, " n"]) -> None:
        queries = self.episodes.queries
        self.episode = np.arange(len(queries)).repeat(queries)[self.slot]
        """The episode that answers each response."""
        self._turn = self.slot - starts_of(queries)[self.episode]
        """The place of each response among its episode's queries."""
        self.owner = np.zeros(len(queries), int)
        """The group whose parameters each episode takes."""
        self.owner[self.episode] = owner

    def _find_equals(self, model: Model) -> None:
        """People who are fitted apart may have had the same trials, and be tried at one setting."""
        self._equal = np.arange(len(self.owner))
        """For each episode, the first that the learner cannot tell from it."""
        if not self.owner.any() or self.responses is not None:
            return
        typical = at_typical(model, self.varied)
        first, same = distinct(self.episodes.contents(typical))
        if len(first) < len(same) and not is_random(typical, self.episodes, self.question):
            self._equal = first[same]

    def _choose_versions(self, model: Model) -> None:
        """Search on a coarse version, if the search is long enough to repay compiling one."""
        evaluations = len(self.owner) * self._searches * _STEPS_IN_A_SEARCH if self.varied else 0
        work = evaluations * self._footprint(model) * (1 + len(self.varied))
        self.is_quick, self.is_long = work < COMPILATION, work > _WORTH_ANNOUNCING
        coarse = hooks(model).coarsened() if work > _WORTH_COARSENING else None
        self._versions: list[Model] = [model] if coarse is None else [coarse, model]
        self.is_coarsened = coarse is not None
        self.rough: Precision = np.zeros(len(self.owner), int)
        """The version that a search runs on."""
        self.usual: Precision = self.rough + self.is_coarsened
        """The model itself."""

    def answers(
        self,
        positions: Float[np.ndarray, "points varied"],
        point: Int[np.ndarray, "units 1"],
        rows: Int[np.ndarray, "units width"],
        precision: Precision,
        with_gradient: bool,
    ) -> Answers:
        """The answers to the responses in `rows`, each row at the `point` that goes with it.

        Equal episodes are answered once under each distinct setting, however many rows need them.
        """
        if self.known is not None:
            mean, status = self.known.mean[self.slot[rows]], self.known.status[self.slot[rows]]
            return Answers(mean, status, mean, np.zeros((*rows.shape, 0)))
        first, setting = distinct(tagged(np.zeros(len(positions)), *positions.T))
        standing_in = np.where(
            precision[self._equal] == precision, self._equal, np.arange(len(precision))
        )
        pairs = (setting[point] * len(self.owner) + standing_in[self.episode[rows]]).ravel()
        needed, pair = distinct(pairs)
        setting, which = np.divmod(pairs[needed], len(self.owner))

        version, parts, positions = precision[which], [], positions[first]
        for each in np.unique(version).tolist():
            asked = self._asked(which[version == each], setting[version == each], positions)
            parts.append(self._answered(asked, positions, each, with_gradient))
        order, first_slot = np.argsort(version, kind="stable"), np.empty_like(which)
        first_slot[order] = starts_of(self.episodes.queries[which[order]])
        slots = first_slot[pair].reshape(rows.shape) + self._turn[rows]
        return jax.tree.map(lambda *each: np.concatenate(each).take(slots, axis=0), *parts)

    def finer(self, precision: Precision) -> Precision:
        """The next version for each episode, where there is one that can hold it."""
        if self.known is not None:
            return precision
        finer = precision.copy()
        for each in np.unique(precision).tolist():
            if (model := self._version(each + 1)) is not None:
                is_possible = within_limits(at_typical(model, self.varied), self.episodes)
                finer += (precision == each) & is_possible
        return finer

    @property
    def has_halfway(self) -> bool:
        """Whether there is such a version, and it saves enough work to repay compiling it."""
        if not (self.is_long and self.is_coarsened) or (halfway := self._version(HALFWAY)) is None:
            return False
        return 2 * self._footprint(halfway) < self._footprint(self._versions[1])

    def compile_ahead(self, start: Starter) -> None:
        """Start on the programs that a search will come to."""
        for version in range(1 + self.is_coarsened):
            self.runner(version, True).compile_ahead(start, self.question, self.varied)

    def runner(self, version: int, with_gradient: bool) -> Runner:
        """The runner of one version, which is laid out the first time that it is needed."""
        if (version, with_gradient) not in self._runners:
            model = self._version(version)
            assert model is not None
            which = np.flatnonzero(within_limits(at_typical(model, self.varied), self.episodes))
            middle = np.full((self.owner.max() + 1, len(self.varied)), 0.5)
            usual, load = self._asked(which, self.owner[which], middle), Load(_STEPS_IN_A_POLISH)
            if with_gradient:
                steps = _STEPS_IN_A_POLISH if version > 0 else _STEPS_IN_A_SEARCH
                load = Load(steps * self._searches, self._searches, len(self.varied))
            runner = Runner(model, self.episodes, usual, self._context, load)
            self._runners[version, with_gradient] = runner
        return self._runners[version, with_gradient]

    def _footprint(self, model: Model) -> int:
        return self.episodes.footprint(at_typical(model, self.varied), self.episodes.shape_of(0))

    def _version(self, number: int) -> Model | None:
        """The version of this number, or None if the model has none so fine."""
        if number == HALFWAY:
            return self._versions[0].refined()
        while number >= len(self._versions) and (finer := self._versions[-1].refined()) is not None:
            self._versions.append(finer)
        return self._versions[number] if number < len(self._versions) else None

    def _asked(self, which: Indices, setting: Indices, positions: np.ndarray) -> Asked:
        """A request for some episodes, with the positions turned into the parameters' values."""
        values = {name: np.full(len(positions), value) for name, value in self.fixed.items()}
        for name, column in zip(self.varied, positions.T, strict=True):
            values[name] = self._scales[name]._value(column)
        return Asked(which, setting, values, self.responses)

    def _answered(
        self, asked: Asked, positions: np.ndarray, version: int, with_gradient: bool
    ) -> Answers:
        """Run one version, and turn its gradients from the values to the positions."""
        # A gradient that is not wanted costs less than compiling another program.
        with_gradient |= (version, True) in self._runners
        runner = self.runner(version, with_gradient)
        found = runner.answers(self.question, asked, self.varied if with_gradient else ())
        stretch = np.ones(positions.shape)
        for place, name in enumerate(self.varied):
            stretch[:, place] = self._scales[name]._stretch(positions[:, place])
        by_answer = stretch[asked.setting].repeat(self.episodes.queries[asked.which], axis=0)
        gradient = found.columns.get("gradient", 0) * by_answer
        return Answers(found.mean, found.status, found.columns.get("mean", found.mean), gradient)
