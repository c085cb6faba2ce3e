"""The stimuli that `design` chooses from, and its search among them."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from jaxtyping import Float

from induce.estimation.search.starts import scattered
from induce.execution.devices import Context
from induce.field import Field
from induce.function.batching.answers import answer
from induce.function.batching.questions import Questions, questions_of
from induce.function.episode import Model
from induce.function.reading.built_in import candidate_table
from induce.function.reading.scale import dimension_columns, scale_columns, scales
from induce.function.reading.trials import read_trials
from induce.messages import InputError, check_count, counted, log
from induce.model import Prediction
from induce.progress import tracked
from induce.simulation.information import (
    Chosen,
    Contest,
    Outcomes,
    improved,
    information_gain,
    most_promising,
    random_choice,
    with_repeats,
)
from induce.verbs.design import Choice, Pool
from induce.verbs.reporting.plots import draw_design
from induce.verbs.request import Request

_MOST_CANDIDATES, _MOST_ROWS = 1000, 10**7
_NEARLY_ALL = 0.9
"""A design with this share of the largest gain leaves little for a longer search to find."""


class _Attempt(NamedTuple):
    """A design that the search has tried, and its information gain."""

    gain: float
    training: Chosen
    tests: Chosen


class StimulusPool(Pool):
    """The distinct candidates. `trained` and `tested` are the rows that can serve as each."""

    def __init__(self, request: Request) -> None:
        budget, stimuli, self._starts = request.trials, request.stimuli, request.starts
        check_count("trials", budget, 2, 5000)
        tests = max(budget // 5, 1) if request.tests is None else request.tests
        check_count("tests", tests, 1, budget - 1)
        check_count("stimuli", stimuli, 1, budget - tests)
        check_count("starts", self._starts, 2, 1000)
        self._tests, self._stimuli, self._draws = tests, stimuli, request.draws
        ranges, blocks = (request.x_range, request.y_range), (budget - tests) // stimuli
        self._trials = trials = read_trials(
            candidate_table(request.source, ranges), request.columns
        )
        trials.refuse_faults()
        if len(trials.identities) > 1:
            raise InputError(f"{trials.table.name} has several episodes. Give one function.")
        self._scales, self._blocks = scales(trials, *ranges), blocks
        self._unit = questions_of(trials, self._scales, np.zeros(len(trials.y), int))
        is_tested = ~trials.is_training | (not trials.table.has("phase"))
        self.trained, self.tested = (
            rows[np.unique(trials.x[rows], axis=0, return_index=True)[1]]
            for rows in map(np.flatnonzero, (trials.is_training, is_tested))
        )
        shown = pd.DataFrame(trials.x).assign(y=trials.y)[trials.is_training].drop_duplicates()
        if len(shown) > len(self.trained):
            log.warning("Some stimuli have several values of y. The first is taken as true.")

    def suited(self, field: Field) -> Field:
        return field._replace(compared=("gp", "exam"))

    def choose(self, contest: Contest, context: Context) -> Choice:
        """Several sets of training stimuli are tried, and the best gets the best tests."""
        tests, asked = self._tests, with_repeats(len(self.tested), self._tests)
        self._check(self._stimuli, len(asked), self._draws)
        context = context._replace(pieces=self._starts)
        rng = np.random.default_rng(context.seed)
        costs = np.ones(len(asked))

        def outcomes(training: Chosen, fresh: bool = False) -> Outcomes:
            answers = functools.partial(self._answers, training, context)
            return contest.outcomes(answers, asked, context, fresh)

        spread = random_choice(rng, costs, tests, tests)
        best, random_gain = self._best_training(outcomes, spread, rng)
        training = best.training
        chosen = np.sort(improved(outcomes(training), best.tests, costs, tests))
        fresh, self._chosen = outcomes(training, fresh=True), np.sort(asked[chosen])
        self._design = self._as_table(training, self._chosen, rng)
        self._expected = np.asarray(fresh.expected)[..., : len(self.tested)]
        self._note_answers_off_display()
        gain = information_gain(fresh, chosen)
        has_choice = len(self.trained) > self._stimuli
        if has_choice and gain < _NEARLY_ALL * np.log2(len(contest.candidates)):
            log.warning(
                f"This is the best of {self._starts} sets of training stimuli. More --starts, or "
                "another --seed, may find a better one."
            )
        return Choice(self._design, gain, random_gain)

    def _best_training(
        self, outcomes: Callable[[Chosen], Outcomes], spread: Chosen, rng: np.random.Generator
    ) -> tuple[_Attempt, float]:
        """The best of the starts, and the mean gain of the random ones under the tests `spread`."""
        regions = scattered(self._starts // 2, self._unit.x.shape[1] + 1, int(rng.integers(2**31)))
        best, random_gains = _Attempt(-np.inf, spread[:0], spread), []
        for start in tracked(range(self._starts), "Trying training stimuli", self._starts):
            is_random = start < len(regions)
            training = self._in(regions[start], rng) if is_random else self._near(best, rng)
            found = outcomes(training)
            # Under random tests alone, a set would lose if they missed where it tells most.
            tried = [spread if is_random else best.tests, most_promising(found, len(spread))]
            attempts = [_Attempt(information_gain(found, it), training, it) for it in tried]
            if is_random:
                random_gains.append(attempts[0].gain)
            best = max(best, *attempts, key=lambda attempt: attempt.gain)
        return best, float(np.mean(random_gains))

    def _check(self, stimuli: int, asked: int, draws: int) -> None:
        """Refuse a pool with too few stimuli, or a search that would be too large."""
        name, trained, tested = self._trials.table.name, len(self.trained), len(self.tested)
        if trained < stimuli or not 1 <= tested <= _MOST_CANDIDATES:
            raise InputError(
                f"{name} has {trained} stimuli for training and {tested} for testing. It needs at "
                f"least {stimuli}, as --stimuli says, and from 1 to {_MOST_CANDIDATES:,}."
            )
        if draws * (stimuli * self._blocks + asked) > _MOST_ROWS:
            raise InputError(f"That is over {_MOST_ROWS:,} simulated trials. Use fewer draws.")

    def _in(self, region: Float[np.ndarray, " d+1"], rng: np.random.Generator) -> Chosen:
        """Random training stimuli from a region, whose centre and then size run from 0 to 1."""
        x, size = self._unit.x[self.trained], self._stimuli
        centre = x.min(axis=0) + np.ptp(x, axis=0) * region[:-1]
        order = np.argsort(np.linalg.norm(x - centre, axis=1), kind="stable")
        # Narrow regions differ more from each other than wide ones do, so more of them are tried.
        within = size + int(region[-1] ** 2 * (len(x) + 1 - size))
        return rng.choice(self.trained[order[:within]], size, replace=False)

    def _near(self, attempt: _Attempt, rng: np.random.Generator) -> Chosen:
        """An attempt's training stimuli, moved and stretched together, and each jittered."""
        x, before = self._unit.x[self.trained], self._unit.x[attempt.training]
        centre, stretch = before.mean(axis=0), rng.lognormal(0, 0.5)
        aims = rng.normal(centre, 0.075) + stretch * (before - centre)
        chosen: list[int] = []
        for aim in rng.normal(aims, 0.03):
            is_taken = np.isin(self.trained, chosen)
            chosen.append(self.trained[np.argmin(np.linalg.norm(x - aim, axis=1) + 1e9 * is_taken)])
        return np.array(chosen)

    def _answers(
        self, training: Chosen, context: Context, model: Model, values: pd.DataFrame
    ) -> Prediction:
        """Each draw is trained in an order of its own."""
        count, rng = len(values), np.random.default_rng(context.seed)
        shown = rng.permuted(np.tile(training, (count, self._blocks, 1)), axis=2).reshape(count, -1)
        rows = np.hstack([shown, np.tile(self.tested, (count, 1))])
        is_training = (np.indices(rows.shape)[1] < shown.shape[1]).ravel()
        questions = Questions(
            np.indices(rows.shape)[0].ravel(),
            self._unit.x[rows.ravel()],
            self._unit.y[rows.ravel()],
            is_training,
            np.full(rows.size, shown.shape[1]),
            np.column_stack([values.index, np.zeros(count, int)]),
            lambda row: self._unit.place(rows.flat[row]),
        )
        answers = answer(model, questions, ~is_training, context, values)
        answers = jax.tree.map(lambda each: each.reshape(count, -1), answers)
        nearest = questions.nearest(~is_training & (questions.episode == 0))
        columns = {"x": self._unit.x[self.tested], **nearest}
        return Prediction(answers.mean, answers.status, columns=columns)

    def _as_table(self, training: Chosen, tests: Chosen, rng: np.random.Generator) -> pd.DataFrame:
        """The chosen stimuli as a design: shuffled blocks of training, and then the tests."""
        shown = rng.permuted(np.tile(training, (self._blocks, 1)), axis=1).ravel()
        rows, trials = np.append(shown, self.tested[tests]), self._trials
        turn = np.arange(len(rows))
        table: dict[Any, Any] = {
            "block": np.minimum(turn // len(training) + 1, self._blocks),
            "phase": np.where(turn < len(shown), "train", "test"),
            **dict(zip(trials.x_roles, trials.x[rows].T, strict=True)),
            "y": trials.y[rows],
        }
        table |= scale_columns(self._scales, np.zeros_like(rows))
        return pd.DataFrame(table | dimension_columns(self._scales.x, np.zeros_like(rows)))

    def _note_answers_off_display(self) -> None:
        """A slider cannot tell two answers apart if both lie beyond the same end of it."""
        usual = np.median(self._expected[..., self._chosen], axis=1)
        if count := int(np.sum(np.all(usual > 1, axis=0) | np.all(usual < 0, axis=0))):
            log.warning(
                f"At {counted(count, 'chosen test')}, every model answers beyond the same end of "
                "the display. If people cannot, add --response censored."
            )

    def draw(self, path: Path, labels: list[str]) -> None:
        roles = self._trials.x_roles
        x = pd.DataFrame(self._trials.x[self.tested], columns=roles)
        shown = self._scales.y.to_display(self._expected, np.zeros(1, int))
        if len(roles) > 1:
            tests = np.unique(self._chosen)
            return draw_design(x.iloc[tests], shown[..., tests], labels, "Response", path)
        marks = self._design.rename(columns={roles[0]: "at"})
        return draw_design(x, shown, labels, "Response", path, marks)
