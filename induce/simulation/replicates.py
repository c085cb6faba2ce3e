"""The responses that the same people might have given, under many draws of their parameters."""

import collections
import operator
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
import pandas as pd
from jaxtyping import Float, PRNGKeyArray

from induce.estimation.observations import Observations
from induce.estimation.respondent import Respondent
from induce.estimation.scoring import mean_alone
from induce.execution.batch import Inputs
from induce.execution.devices import Context
from induce.execution.episodes import distinct
from induce.execution.predictions import checked, refined_answers
from induce.execution.runner import Asked
from induce.io.covariates import by_identity
from induce.io.results import report_statuses, status_names
from induce.io.table import Codes
from induce.messages import InputError
from induce.model import Model, Prediction, shortcut
from induce.progress import tracked
from induce.response import Response
from induce.simulation.answering import sampled

Values = Mapping[str, Float[np.ndarray, "replicates groups"]]
_RESPONSES_AT_ONCE = 2**21


def replicates(
    respondent: Respondent,
    data: Observations,
    group: Codes,
    values: Values,
    count: int,
    context: Context,
) -> Float[np.ndarray, "replicates n"]:
    """Simulate all the table's responses `count` times, in unit scale.

    `group` numbers the responses that have the same parameters, and `values` has each group's
    parameters in each replicate.
    """
    parts, statuses = [], collections.Counter[str]()
    enough = 1 + count * len(group) // _RESPONSES_AT_ONCE
    chunks = np.array_split(np.arange(count), min(count, enough))
    learner = _Learner(respondent, data, group, values, context._replace(pieces=len(chunks)))
    for numbers in tracked(chunks, "Simulating", len(chunks)):
        answers = learner.answers(numbers)
        parts.append(
            _responses(respondent.response, answers, data, group, values, numbers, context)
        )
        statuses.update(status_names(np.asarray(answers.status)).value_counts().to_dict())
    report_statuses(statuses)
    responses = np.concatenate(parts)
    if not (is_finite := np.isfinite(responses).all(axis=0)).all():
        place = data.place(int(np.argmin(is_finite)))
        raise InputError(f"{place}: the fit gives no finite response there.")
    return responses


class _Learner:
    """The learner's part of the replicates."""

    def __init__(
        self,
        respondent: Respondent,
        data: Observations,
        group: Codes,
        values: Values,
        context: Context,
    ) -> None:
        response, self._context = respondent.response, context
        self._draws = response.draws or response.picks
        """Whether the learner's program makes a random draw, which each replicate needs anew."""
        names = respondent.in_program if response.picks else respondent.model.parameters
        self._values = {name: each for name, each in values.items() if name in names}
        groups_differ = any(np.ptp(each, axis=1).any() for each in self._values.values())
        owner = group * groups_differ
        self._model, self._episodes, slot = data.answering(respondent, self._values, owner, context)

        queries = self._episodes.queries
        self._owner = np.zeros(len(queries), int)
        """The group whose parameters answer each episode."""
        self._owner[np.arange(len(queries)).repeat(queries)[slot]] = owner
        self._slot = slot[_by_episode(data)]

    def answers(self, numbers: Codes) -> Prediction:
        """The answers in one of these replicates after another, each in the order of episodes."""
        # With nothing to vary, the learner answers once for all.
        asked = numbers if self._values or self._draws else numbers[:1]
        question = _with_draw if self._draws else mean_alone
        answers = refined_answers(
            self._model, self._episodes, self._asked(asked), question, self._context
        )
        first_slot = np.arange(len(numbers)) % len(asked) * self._episodes.queries.sum()
        slots = first_slot[:, None] + self._slot
        return jax.tree.map(operator.itemgetter(slots.ravel()), answers)

    def _asked(self, numbers: Codes) -> Asked:
        """Every episode in each of these replicates, under its group's parameters there."""
        count = len(self._owner)
        episode, replicate = np.tile(np.arange(count), len(numbers)), numbers.repeat(count)
        owner = self._owner[episode]
        values = {name: each[replicate, owner] for name, each in self._values.items()}
        setting = replicate * (self._owner.max() + 1) + owner
        if self._draws:
            setting = values["replicate"] = replicate * count + episode
        first, setting = distinct(setting)
        return Asked(episode, setting, {name: each[first] for name, each in values.items()})


def _responses(
    response: Response,
    answers: Prediction,
    data: Observations,
    group: Codes,
    values: Values,
    numbers: Codes,
    context: Context,
) -> Float[np.ndarray, "numbers n"]:
    """Draw responses to the learner's answers, and put them back in the table's order."""
    order, (first, episode) = _by_episode(data), distinct(data.episode)
    known = {
        name: np.concatenate([column[order]] * len(numbers))
        for name, column in data.told(response).items()
    }
    told = Prediction(answers.mean, answers.status, columns=known | answers.columns)

    # Each episode of each replicate has an identity, and so random numbers, of its own.
    episodes = np.tile(np.arange(len(first)), len(numbers))
    identities = np.column_stack([numbers.repeat(len(first)), episodes])
    parameters = pd.DataFrame(
        {name: each[numbers][:, group[first]].ravel() for name, each in values.items()},
        index=by_identity(identities),
    )
    identity = (np.arange(len(numbers))[:, None] * len(first) + episode[order]).ravel()
    longest = int(np.bincount(episode).max())
    drawn = sampled(response, told, identity, identities, parameters, longest, context)
    return drawn.reshape(len(numbers), -1)[:, np.argsort(order)]


def _by_episode(data: Observations) -> Codes:
    """The order that puts each episode's responses together."""
    return np.argsort(data.episode, kind="stable")


def _with_draw(model: Model, cache: Any, inputs: Inputs, key: PRNGKeyArray) -> Prediction:
    """The question whose answer has, beside the mean, one `draw` for this replicate."""
    prediction = shortcut(model, "predict_mean", cache, inputs.episode, key)
    draw = prediction.sample(jax.random.fold_in(key, inputs.values["replicate"]))
    return checked(Prediction(prediction.mean, prediction.status), draw=draw)
