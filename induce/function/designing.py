"""The verb `design`, for function learning."""

import functools
from collections.abc import Mapping
from typing import Any, Literal

import jax
import numpy as np
import pandas as pd
from jaxtyping import Float

from induce.devices import Context, Device, running
from induce.files import as_extra, check_outputs
from induce.function.answers import answer
from induce.function.designs import candidate_table
from induce.function.episode import Model
from induce.function.field import FUNCTION
from induce.function.questions import Questions, questions_of
from induce.function.scale import Range, scale_columns, scales
from induce.function.trials import read_trials
from induce.messages import InputError, check_count, log
from induce.model import Prediction
from induce.progress import tracked
from induce.reading.sources import FileName, Source
from induce.reading.text import TEXT
from induce.study.information import Chosen, Rivals, improved, information_gain, random_choice
from induce.study.population import Distributions
from induce.study.respondent import Models

_MOST_CANDIDATES, _MOST_ROWS = 1000, 10**7


def design(
    candidates: Source,
    models: Models = None,
    *,
    trials: int = 245,
    tests: int | None = None,
    stimuli: int = 8,
    participants: int = 20,
    response: Literal["independent", "least_squares"] | None = None,
    settings: Mapping[str, Any] | None = None,
    vary: Distributions | None = None,
    draws: int = 512,
    starts: int = 16,
    x_range: Range | None = None,
    y_range: Range | None = None,
    columns: Mapping[str, str] | None = None,
    plot: FileName | None = None,
    seed: int = 0,
    device: Device = None,
    progress: bool = True,
) -> pd.DataFrame:
    """The training and test stimuli that best tell some models apart, by expected information gain.

    Args:
        candidates: The stimuli to choose from, with the true function as `y`; or a built-in name
            such as `"delosh1997:quadratic"`. A `phase` keeps a row to training or to testing.
        models: As in `compare`. By default `gp` and `exam`.
        trials: The most trials for each person, in training and test together.
        tests: How many of them are tests. By default a fifth.
        stimuli: The number of training stimuli. Each block shows them all.
        participants: The size of the study.
        vary: What is believed of the parameters beforehand. By default their typical ranges.
        draws: How many studies are simulated from each model.
        starts: How many sets of training stimuli are tried: half at random, half near the best.

    Returns:
        A design for `simulate` and `recover`. Its `attrs` hold the `information_gain` in bits, and
        the mean `random_information_gain` of random choices.
    """
    check_outputs(candidates, plot)
    check_count("trials", trials, 2, 5000)
    check_count("tests", tests := max(trials // 5, 1) if tests is None else tests, 1, trials - 1)
    check_count("stimuli", stimuli, 1, trials - tests)
    check_count("starts", starts, 2, 1000)
    with running(seed, device, progress) as context:
        models = ["gp", "exam"] if models is None else models
        rivals = Rivals(FUNCTION, models, response, settings, vary, (), participants, draws)
        pool = _Pool(candidates, columns, (x_range, y_range), (trials - tests) // stimuli)
        pool.check(stimuli, draws)
        rng = np.random.default_rng(seed)
        costs = np.ones(len(pool.tested))

        def outcomes(training: Chosen, fresh: bool = False) -> Any:
            return rivals.outcomes(
                functools.partial(pool.answers, training, context), context, fresh
            )

        spread, gains, tried = (
            random_choice(rng, costs, tests, tests),
            list[float](),
            list[Chosen](),
        )
        for start in tracked(range(starts), "Trying training stimuli", starts):
            near = tried[int(np.argmax(gains))] if start >= starts // 2 else None
            tried.append(pool.training_set(stimuli, near, rng))
            gains.append(information_gain(outcomes(tried[-1]), spread))
        training = tried[int(np.argmax(gains))]
        chosen = np.sort(improved(outcomes(training), spread, costs, tests))
        fresh, table = outcomes(training, fresh=True), pool.as_table(training, chosen, rng)
        rivals.report(table, information_gain(fresh, chosen), float(np.mean(gains[: starts // 2])))
    if plot is not None:
        with as_extra(plot):
            pool.draw(
                table, np.asarray(fresh.expected), [it.label for it in rivals.candidates], plot
            )
    return table


class _Pool:
    """The distinct candidates. `trained` and `tested` are the rows that can serve as each."""

    def __init__(
        self,
        source: Source,
        columns: Mapping[str, str] | None,
        ranges: tuple[Range | None, Range | None],
        blocks: int,
    ) -> None:
        self._trials = trials = read_trials(candidate_table(source, ranges), columns)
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

    def check(self, stimuli: int, draws: int) -> None:
        name, trained, tested = self._trials.table.name, len(self.trained), len(self.tested)
        if trained < stimuli or not 1 <= tested <= _MOST_CANDIDATES:
            raise InputError(
                f"{name} has {trained} stimuli for training and {tested} for testing. It needs at "
                f"least {stimuli}, as --stimuli says, and from 1 to {_MOST_CANDIDATES:,}."
            )
        if draws * (stimuli * self._blocks + tested) > _MOST_ROWS:
            raise InputError(f"That is over {_MOST_ROWS:,} simulated trials. Use fewer draws.")

    def training_set(self, size: int, near: Chosen | None, rng: np.random.Generator) -> Chosen:
        """Stimuli from a random region, or else some that are `near` others."""
        x = self._unit.x[self.trained]
        if near is None:
            order = np.argsort(np.linalg.norm(x - rng.choice(x), axis=1), kind="stable")
            return rng.choice(self.trained[order[: rng.integers(size, len(x) + 1)]], size, False)
        chosen: list[int] = []
        drift = rng.normal(0, 0.05, x.shape[1])
        for aim in self._unit.x[near] + drift + rng.normal(0, 0.03, (size, x.shape[1])):
            is_taken = np.isin(self.trained, chosen)
            chosen.append(self.trained[np.argmin(np.linalg.norm(x - aim, axis=1) + 1e9 * is_taken)])
        return np.array(chosen)

    def answers(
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
        return Prediction(answers.mean, answers.status)

    def as_table(self, training: Chosen, tests: Chosen, rng: np.random.Generator) -> pd.DataFrame:
        shown = rng.permuted(np.tile(training, (self._blocks, 1)), axis=1).ravel()
        rows, trials = np.append(shown, self.tested[tests]), self._trials
        turn = np.arange(len(rows))
        table: dict[Any, Any] = {
            "block": np.minimum(turn // len(training) + 1, self._blocks),
            "phase": np.where(turn < len(shown), "train", "test"),
            **dict(zip(trials.x_roles, trials.x[rows].T, strict=True)),
            "y": trials.y[rows],
        }
        return pd.DataFrame(table | scale_columns(self._scales, 0 * rows))

    def draw(
        self,
        table: pd.DataFrame,
        expected: Float[np.ndarray, "models draws tests"],
        names: list[str],
        path: FileName,
    ) -> None:
        from induce.study.plots import draw_design  # Matplotlib is slow to import.

        role, is_flat = self._trials.x_roles[0], len(self._trials.x_roles) == 1
        x = pd.Series(self._trials.x[self.tested, 0], name=role)
        shown = self._scales[1].to_display(expected, np.zeros(1, int))
        marks = table.rename(columns={role: "at"})
        draw_design(
            x if is_flat else x.astype(TEXT),
            shown,
            names,
            "Response",
            path,
            marks if is_flat else None,
        )
