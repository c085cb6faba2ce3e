"""A learner's answers to some rows, by the fastest route for each."""

import jax
import numpy as np
import pandas as pd
from jaxtyping import Array, PRNGKeyArray

from induce.execution.devices import Context
from induce.execution.runner import run
from induce.function.batching.questions import Questions
from induce.function.episode import Episode, Model
from induce.io.table import Flags
from induce.model import Prediction, Status
from induce.settings import at_typical


def answer(
    model: Model,
    questions: Questions,
    asked: Flags,
    context: Context,
    own_values: pd.DataFrame | None = None,
    *,
    draws: bool = False,
) -> Prediction:
    """The answers to the asked rows, in their order. With `draws`, the column `draw` has one."""
    curve, parts, left = model.learning_curve(), [], asked.copy()
    is_forgetful = not at_typical(model, () if own_values is None else own_values).ignores_order()
    if curve is not None and not draws and not is_forgetful:
        training = questions.is_training
        earlier = pd.Series(training).groupby(questions.episode).cumsum().to_numpy() - 1
        if (on_curve := asked & training & (questions.seen == earlier)).any():
            jobs, work = questions._replace(seen=questions.seen + 1).work(curve, on_curve)
            if work.within_limits(curve).all():
                answers = run(curve, work, context, own_values)
                is_good = np.asarray(answers.status)[jobs.slot] == Status.OK
                rows = np.flatnonzero(on_curve)[is_good]
                parts.append((rows, _taken(answers, jobs.slot[is_good])))
                left[rows] = False
    if left.any():
        jobs, work = questions.work(model, left, apart=draws)
        questions.check_memory(model, jobs, work)
        answers = run(model, work, context, own_values, _draw if draws else None)
        parts.append((np.flatnonzero(left), _taken(answers, jobs.slot)))
    places, predictions = zip(*parts, strict=True)
    whole = jax.tree.map(lambda *each: np.concatenate(each), *predictions)
    return _taken(whole, np.argsort(np.concatenate(places), kind="stable"))


def _taken(answers: Prediction, places: np.ndarray) -> Prediction:
    return jax.tree.map(lambda values: values[places], answers)


def _draw(prediction: Prediction, episode: Episode, key: PRNGKeyArray) -> dict[str, Array]:
    return {"draw": prediction.sample(jax.random.fold_in(key, episode.seen[0]))}
