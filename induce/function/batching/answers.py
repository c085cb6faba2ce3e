"""A learner's answers to some rows, by the fastest route for each."""

from typing import Any

import jax
import numpy as np
import pandas as pd
from jaxtyping import PRNGKeyArray

from induce.execution.batch import Inputs
from induce.execution.devices import Context
from induce.execution.layout import within_limits
from induce.execution.predictions import checked, predictions, whole_prediction
from induce.function.batching.questions import Questions
from induce.function.episode import Model
from induce.io.table import Flags
from induce.model import Prediction, Status, hooks, shortcut
from induce.settings import at_typical


def answer(
    model: Model,
    questions: Questions,
    asked: Flags,
    context: Context,
    individual_values: pd.DataFrame | None = None,
    *,
    draws: bool = False,
) -> Prediction:
    """The answers to the asked rows, in their order. With `draws`, the column `draw` has one."""
    curve, parts, left = shortcut(model, "learning_curve"), [], asked.copy()
    typical = at_typical(model, () if individual_values is None else individual_values)
    is_forgetful = not hooks(typical).ignores_order()
    on_curve = asked & questions.is_training
    if on_curve.any():
        on_curve &= questions.seen == questions.earlier_trials()
    if isinstance(curve, Model) and on_curve.any() and not draws and not is_forgetful:
        episodes = questions._replace(seen=questions.seen + 1).episodes(curve, on_curve)
        if within_limits(curve, episodes).all():
            answers = predictions(curve, episodes, context, individual_values)
            is_good = np.asarray(answers.status)[episodes.slot] == Status.OK
            rows = np.flatnonzero(on_curve)[is_good]
            parts.append((rows, _taken(answers, episodes.slot[is_good])))
            left[rows] = False
    if left.any():
        episodes = questions.drawn(model, left) if draws else questions.episodes(model, left)
        questions.check_memory(model, episodes)
        question = _with_draw if draws else whole_prediction
        answers = predictions(model, episodes, context, individual_values, question)
        parts.append((np.flatnonzero(left), _taken(answers, episodes.slot)))
    places, found = zip(*parts, strict=True)
    whole = jax.tree.map(lambda *each: np.concatenate(each), *found)
    return _taken(whole, np.argsort(np.concatenate(places), kind="stable"))


def _taken(answers: Prediction, places: np.ndarray) -> Prediction:
    return jax.tree.map(lambda values: values[places], answers)


def _with_draw(model: Any, cache: Any, inputs: Inputs, key: PRNGKeyArray) -> Prediction:
    prediction = model.predict(cache, inputs.episode, key)
    draw = prediction.sample(jax.random.fold_in(key, inputs.episode.seen[0]))
    return checked(prediction, draw=draw)
