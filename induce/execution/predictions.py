"""A model's whole prediction in each of some episodes, for the verbs that need no gradient."""

import functools
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import PRNGKeyArray

from induce.execution.batch import Inputs, Question, depends_on
from induce.execution.devices import Context
from induce.execution.episodes import Episodes, distinct, ranges, starts_of, tagged
from induce.execution.layout import COMPILATION, within_limits
from induce.execution.runner import Asked, Runner, in_double_precision
from induce.io.covariates import rows_for
from induce.model import Model, Prediction, Status
from induce.progress import stage
from induce.settings import at_typical

_TOO_CHEAP_TO_COMPARE = 2**12
"""An episode of a smaller footprint is answered in less time than it takes to find its equals."""
_WORTH_SAVING = COMPILATION // 4
"""The work that it takes to learn whether a model's answers are random."""


def checked(prediction: Prediction, **more: Any) -> Prediction:
    """The prediction's arrays alone, with any further columns, and a status that tells of a NaN."""
    mean, sd = prediction.mean, prediction.sd
    is_finite = jnp.isfinite(mean) & jnp.isfinite(0.0 if sd is None else sd)
    status = jnp.maximum(prediction.status, Status.NOT_FINITE.unless(is_finite))
    columns, diagnostics = prediction.columns | more, prediction.diagnostics
    return Prediction(mean, status, sd=sd, columns=columns, diagnostics=diagnostics)


def whole_prediction(model: Model, cache: Any, inputs: Inputs, key: PRNGKeyArray) -> Prediction:
    return checked(model.predict(cache, inputs.episode, key))


def predictions(
    model: Model,
    episodes: Episodes,
    context: Context,
    individual_values: pd.DataFrame | None = None,
    question: Question = whole_prediction,
) -> Prediction:
    """One prediction of NumPy arrays, which holds every episode's answers in turn.

    `individual_values` has a row for each participant's number, or for each episode's identity,
    and a column for each parameter that differs between them.
    """
    everyone, table = np.arange(len(episodes.queries)), pd.DataFrame(individual_values)
    values = {name: table[name].to_numpy(float) for name in model.parameters if name in table}
    setting = np.zeros_like(everyone)
    if values:
        first, same = distinct(tagged(*values.values()))
        setting = first[same][rows_for(table, episodes.identities)]
    asked = Asked(everyone, setting, values)
    equals = _equals(at_typical(model, values), episodes, asked, question)
    asked = asked if equals is None else asked.take(equals[0])
    answers = refined_answers(model, episodes, asked, question, context)
    if equals is None:
        return answers
    slots = ranges(starts_of(episodes.queries[asked.which])[equals[1]], episodes.queries)
    return jax.tree.map(lambda each: each[slots], answers)


def refined_answers(
    model: Model,
    episodes: Episodes,
    asked: Asked,
    question: Question,
    context: Context,
    label: str = "Predicting",
) -> Prediction:
    """The model's answers, with those of its finer versions in the episodes that are imprecise."""
    queries = episodes.queries[asked.which]
    with stage(label, int(queries.sum())) as advance:
        answers = Runner(model, episodes, asked, context).answers(question, asked, (), advance)
    first_slot = starts_of(queries)
    is_imprecise = np.logical_or.reduceat(answers.status == Status.IMPRECISE, first_slot)
    if not is_imprecise.any() or (finer := model.refined()) is None:
        return answers
    is_possible = within_limits(at_typical(finer, asked.values), episodes)[asked.which]
    if len(again := np.flatnonzero(is_imprecise & is_possible)):
        better = refined_answers(finer, episodes, asked.take(again), question, context, "Refining")
        slots = ranges(first_slot[again], queries[again])
        for target, source in zip(*map(jax.tree.leaves, (answers, better)), strict=True):
            target[slots] = source
    return answers


def _equals(
    model: Model, episodes: Episodes, asked: Asked, question: Question
) -> tuple[np.ndarray, np.ndarray] | None:
    """The episodes that can stand for all, and the one of those for each; if that saves time."""
    footprint, count = episodes.footprint(model, episodes.shape_of(0)), len(asked.which)
    if footprint < _TOO_CHEAP_TO_COMPARE or count * footprint < _WORTH_SAVING:
        return None
    first, same = distinct(tagged(episodes.contents(model), asked.setting))
    if (count - len(first)) * footprint < _WORTH_SAVING:
        return None
    return None if is_random(model, episodes, question) else (first, same)


def is_random(model: Model, episodes: Episodes, question: Question) -> bool:
    """Whether the answers depend on the key, so that equal episodes cannot share one."""

    def in_episode(number: int) -> bool:
        inputs = Inputs(episodes.one(number, episodes.shape_of(number)), {}, np.zeros(2, int))
        answer = functools.partial(_one_answer, question, in_double_precision(model), inputs)
        return depends_on(answer, jax.random.key(0))

    return any(map(in_episode, distinct(episodes.kinds)[0]))


@eqx.filter_jit
def _one_answer(question: Question, model: Model, inputs: Inputs, key: PRNGKeyArray) -> Prediction:
    return question(model, model.prepare(inputs.episode.design), inputs, key)
