"""How much some questions tell of which model made the answers, and a search for the best ones.

Studies are simulated under each model's draws of its parameters and its response model. An
observer compares each study's mean responses with what every other draw expects. Any observer's
mean log probability of the true model gives a lower bound on the expected information gain (Barber
& Agakov, 2003), which is tight where those means are normal and the draws are dense. This observer
is told each study's noise, so the figure can be too high for a study that is too small to show it.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Float, Int

from induce.estimation.candidates import Candidate
from induce.execution.compiling.programs import program
from induce.execution.devices import Context
from induce.messages import InputError, check_count, counted, log
from induce.model import Prediction, Status
from induce.response import Response
from induce.settings import with_settings
from induce.simulation.population import Distributions, personal_keys, populations_of_studies

Chosen = Int[np.ndarray, " slots"]
Answerer = Callable[[Any, pd.DataFrame], Prediction]
"""From a model and its draws to its answers, as [draws, questions]. Columns are by question."""

_TEMPERATURES = 2.0 ** np.arange(0, 9)
_DOUBT = 0.002
"""The observer's belief that its comparison has failed, which caps the cost of a rare mistake."""
_LEAST_NOISE = 1e-4
"""As a share of the average question's variance."""
_TRIED, _PASSES, _FOR_VARIANCE = 8, 4, 512


class Outcomes(NamedTuple):
    """Simulated studies that asked every question."""

    expected: Float[Array, "models draws questions"]
    observed: Float[Array, "models draws questions"]
    """The mean response of the study's participants."""
    precision: Float[Array, "models draws"]
    """That of a mean, in multiples of the `unit`."""
    unit: Float[Array, " questions"]
    """Each question's usual noise, so that a quiet one counts for more."""


class Contest:
    """The models to tell apart, with the uncertainty in their parameters that `recover` has."""

    def __init__(
        self, candidates: list[Candidate], vary: Distributions | None, participants: int, draws: int
    ) -> None:
        check_count("participants", participants, 1, 1000)
        self.candidates = candidates
        if len(self.candidates) < 2:
            raise InputError("A design tells models apart. Name at least two with --model.")
        check_count("draws", draws, 16, 8192 // len(self.candidates))
        if self.candidates[0].respondent.response.joint:
            raise InputError("A design takes responses as independent. Choose another --response.")
        self._populations = populations_of_studies(self.candidates, vary or {})
        self._participants, self._draws, self._doubtful = participants, draws, 0.0

    def outcomes(
        self, answer: Answerer, asked: Chosen, context: Context, fresh: bool = False
    ) -> Outcomes:
        """Simulate every candidate's studies of these questions. No search has seen `fresh` ones.

        A question that is `asked` twice gets two responses, each with noise of its own.
        """
        parts, self._doubtful = [], 0.0
        for place, candidate in enumerate(self.candidates):
            numbers = (2 * place + fresh) * self._draws + np.arange(self._draws)
            values = self._populations[place].draw(context.key, numbers)
            model, response = candidate.respondent
            answers = answer(model, values)
            if np.max(answers.status) >= Status.NOT_FINITE:
                raise InputError(
                    f"{candidate.label} has no finite answer to some candidates. To find them, "
                    "run predict with that model and read its column status."
                )
            self._doubtful = max(self._doubtful, float(np.mean(answers.status != Status.OK)))
            chosen = {
                name: values[name].to_numpy() for name in response.parameters if name in values
            }
            keys = personal_keys(context.key, numbers, "responses")
            means = np.broadcast_to(np.take(answers.mean, asked, 1), (len(numbers), len(asked)))
            columns = {name: each[asked] for name, each in answers.columns.items()}
            with jax.default_device(context.devices[0]):
                parts.append(_studies(response, means, columns, chosen, keys, self._participants))
        expected, observed, variance = (np.stack(each) for each in zip(*parts, strict=True))
        return _with_units(expected, observed, variance, context.devices[0])

    def report(self, design: pd.DataFrame, gain: float, by_chance: float) -> pd.DataFrame:
        """Say how much the chosen design tells, and return it with both gains in its `attrs`."""
        most = math.log2(len(self.candidates))
        if self._doubtful:
            log.warning(f"{self._doubtful:.1%} of one model's answers missed their tolerance.")
        log.warning(
            f"The expected information gain is about {gain:.2f} of {most:.2f} bits with "
            f"{counted(self._participants, 'participant')}. Random choices give {by_chance:.2f}."
        )
        if by_chance > 0.98 * most:
            log.warning("Almost any design would do. Fewer participants ask for a sharper one.")
        design.attrs = {"information_gain": gain, "random_information_gain": by_chance}
        return design


def information_gain(outcomes: Outcomes, chosen: Chosen) -> float:
    """The expected information gain of the chosen questions, in bits."""
    return max(float(np.max(_at_each_temperature(outcomes, chosen))) / math.log(2), 0.0)


def with_repeats(questions: int, slots: int) -> Chosen:
    """The questions that a design may ask: all of them, as many times over as fills its slots."""
    return np.tile(np.arange(questions), math.ceil(slots / max(questions, 1)))


def random_choice(
    rng: np.random.Generator, costs: Float[np.ndarray, " questions"], slots: int, budget: float
) -> Chosen:
    """Some of the questions, none of them twice, that together fit the budget."""
    left, chosen = np.argsort(costs, kind="stable"), []
    if costs[left[:slots]].sum() > budget:
        raise InputError(f"No {slots} of the candidates fit in {budget:g} trials. Allow more.")
    for later in reversed(range(slots)):
        # A fair share of what is left, if any is that cheap; and always room for the rest.
        most = min(1.5 * budget / (later + 1), budget - costs[left[:later]].sum())
        place = rng.integers(max(np.searchsorted(costs[left], most, "right"), 1))
        chosen.append(left[place])
        left, budget = np.delete(left, place), budget - costs[left[place]]
    return np.array(chosen)


def most_promising(outcomes: Outcomes, slots: int) -> Chosen:
    """The questions that would each tell most if asked alone. They may all tell the same thing."""
    promise = _promise(outcomes, np.zeros(0, int), _TEMPERATURES[0])
    return np.argsort(-np.asarray(promise), kind="stable")[:slots]


def improved(
    outcomes: Outcomes, chosen: Chosen, costs: Float[np.ndarray, " questions"], budget: float
) -> Chosen:
    """Each slot in turn takes the best of the questions that promise most, within the budget."""
    chosen = chosen.copy()
    for _ in range(_PASSES):
        before = chosen.copy()
        temperature = _TEMPERATURES[np.argmax(_at_each_temperature(outcomes, chosen))]
        for slot in range(len(chosen)):
            others = np.delete(chosen, slot)
            is_open = np.bincount(others, minlength=len(costs)) == 0
            is_open &= costs <= budget - costs[others].sum()
            promise = np.asarray(_promise(outcomes, others, temperature))
            # Cheap questions leave room for better ones in other slots.
            ranks = [np.argsort(np.where(is_open, -promise / each, np.inf)) for each in (1, costs)]
            tried = np.concatenate([each[: _TRIED // 2] for each in ranks])
            tried = np.append(chosen[slot], np.where(is_open[tried], tried, chosen[slot]))
            chosen[slot] = tried[np.argmax(_with_each(outcomes, others, tried, temperature))]
        if np.array_equal(before, chosen):
            break
    return chosen


@functools.partial(program, keeps_traces=False)
def _studies(
    response: Response, means: Any, columns: Any, drawn: Any, keys: Array, participants: int
) -> tuple[Array, Array, Array]:
    """For each draw, the expected responses, one study's means, and the variance of each mean."""

    def one(mean: Array, values: Any, key: Array) -> tuple[Array, Array, Array]:
        person, prediction = with_settings(response, values), Prediction(mean, columns=columns)
        expected = person.expected(prediction)

        def moment(power: int, count: int) -> Float[Array, " questions"]:
            def add(total: Array, key: Array) -> tuple[Array, None]:
                return total + (person.sample(prediction, key) - expected) ** power / count, None

            keys = jax.random.split(jax.random.fold_in(key, power), count)
            return jax.lax.scan(add, jnp.zeros(len(mean)), keys)[0]

        # From other people than the study's, whose luck the observer must not learn.
        variance = moment(2, math.ceil(_FOR_VARIANCE / len(mean))) + 1e-12
        return expected, expected + moment(1, participants), variance / participants

    return jax.vmap(one)(means, drawn, keys)


def _with_units(
    expected: np.ndarray, observed: np.ndarray, variance: np.ndarray, device: jax.Device
) -> Outcomes:
    """A question's unit is the same under every model, or it would give the true one away."""
    usual = np.mean(variance / variance.mean(axis=2, keepdims=True), axis=(0, 1)) + _LEAST_NOISE
    precision = 1 / np.mean(variance / usual, axis=2)
    # The search runs where its outcomes are.
    return Outcomes(*jax.device_put((expected, observed, precision, np.sqrt(usual)), device))


def _in_units(outcomes: Outcomes, questions: Any) -> list[Float[Array, "studies questions"]]:
    """The expected and the observed means of some questions."""
    means = (each[..., questions] / outcomes.unit[None, None, questions] for each in outcomes[:2])
    return [each.reshape(outcomes.precision.size, -1) for each in means]


def _distances(outcomes: Outcomes, questions: Array) -> Float[Array, "studies studies"]:
    """The squared distance from each study's means to what each draw expects."""
    expected, observed = _in_units(outcomes, questions)
    lengths = jnp.sum(observed**2, axis=1)[:, None] + jnp.sum(expected**2, axis=1)[None]
    return lengths - 2 * observed @ expected.T


def _score(outcomes: Outcomes, distances: Array, temperature: Any) -> Float[Array, ""]:
    """The bound, in nats. No study is compared with its own draw."""
    models, draws = outcomes.precision.shape
    is_true = jnp.eye(models, dtype=bool).repeat(draws, axis=0)
    terms = -outcomes.precision.reshape(-1, 1) / (2 * temperature) * distances
    terms = jnp.where(jnp.eye(len(terms), dtype=bool), -jnp.inf, terms)
    evidence = jax.nn.logsumexp(terms.reshape(-1, models, draws), axis=2) - jnp.log(draws - is_true)
    beliefs = jnp.sum(jax.nn.softmax(evidence, axis=1), axis=1, where=is_true)
    return jnp.mean(jnp.log((1 - _DOUBT) * models * beliefs + _DOUBT))


@functools.partial(program, keeps_traces=False)
def _at_each_temperature(outcomes: Outcomes, chosen: Chosen) -> Float[Array, " temperatures"]:
    """A warmer observer does better where the draws are too sparse for the data's precision."""
    distances = _distances(outcomes, jnp.asarray(chosen))
    return jax.lax.map(lambda each: _score(outcomes, distances, each), _TEMPERATURES)


@functools.partial(program, keeps_traces=False)
def _promise(outcomes: Outcomes, chosen: Array, temperature: Any) -> Float[Array, " questions"]:
    """The gradient of the bound in the weight of one more question."""
    gradients = jax.grad(_score, 1)(outcomes, _distances(outcomes, chosen), temperature)
    expected, observed = _in_units(outcomes, slice(None))
    squares = jnp.sum(gradients, axis=1) @ observed**2 + jnp.sum(gradients, axis=0) @ expected**2
    return squares - 2 * jnp.sum(observed * (gradients @ expected), axis=0)


@functools.partial(program, keeps_traces=False)
def _with_each(
    outcomes: Outcomes, chosen: Array, tried: Array, temperature: Any
) -> Float[Array, " tried"]:
    base = _distances(outcomes, chosen)
    return jax.lax.map(
        lambda one: _score(outcomes, base + _distances(outcomes, one[None]), temperature), tried
    )
