"""The responses that the same people might have given, under many draws of their parameters."""

import collections
import operator
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
import pandas as pd
from jaxtyping import Float, PRNGKeyArray

from induce.estimation.candidates import Respondent
from induce.estimation.observations import Observations
from induce.estimation.scoring import mean_alone
from induce.execution.batch import Inputs
from induce.execution.devices import Context
from induce.execution.episodes import Episodes, distinct
from induce.execution.predictions import checked, refined_answers
from induce.execution.runner import Asked
from induce.io.covariates import by_identity
from induce.io.results import report_statuses, status_names
from induce.io.table import Codes
from induce.messages import InputError
from induce.model import Model, Prediction
from induce.progress import tracked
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
    """In unit scale. `group` numbers the responses that have the same parameters."""
    response, is_drawn = respondent.response, respondent.response.draws or respondent.response.picks
    names = respondent.in_program if response.picks else respondent.model.parameters
    learners = {name: each for name, each in values.items() if name in names}
    owner = group * any(np.ptp(each, axis=1).any() for each in learners.values())
    model, episodes, slot = data.answering(respondent, learners, owner, context)
    owners = np.zeros(len(episodes.queries), int)
    owners[np.arange(len(owners)).repeat(episodes.queries)[slot]] = owner

    order, (first, episode) = np.argsort(data.episode, kind="stable"), distinct(data.episode)
    width, parts, statuses = int(np.bincount(episode).max()), [], collections.Counter[str]()
    known = data.told(response)
    chunks = np.array_split(
        np.arange(count), min(count, 1 + count * len(slot) // _RESPONSES_AT_ONCE)
    )
    for rounds in tracked(chunks, "Simulating", len(chunks)):
        # With nothing to vary, the learner answers once for all.
        asked = rounds if learners or is_drawn else rounds[:1]
        answers = _answers(model, is_drawn, episodes, owners, learners, asked, context)
        slots = (rounds - rounds[0])[:, None] % len(asked) * episodes.queries.sum() + slot[order]
        flat = jax.tree.map(operator.itemgetter(slots.ravel()), answers)
        columns = {name: np.concatenate([it[order]] * len(rounds)) for name, it in known.items()}
        told = Prediction(flat.mean, flat.status, columns=columns | flat.columns)

        identities = np.column_stack(
            [rounds.repeat(len(first)), np.tile(np.arange(len(first)), len(rounds))]
        )
        theirs = {name: each[rounds][:, group[first]].ravel() for name, each in values.items()}
        frame = pd.DataFrame(theirs, index=by_identity(identities))
        numbers = (np.arange(len(rounds))[:, None] * len(first) + episode[order]).ravel()
        drawn = sampled(response, told, numbers, identities, frame, width, context)
        parts.append(drawn.reshape(len(rounds), -1)[:, np.argsort(order)])
        statuses.update(status_names(flat.status).value_counts().to_dict())
    report_statuses(statuses)
    if not np.isfinite(whole := np.concatenate(parts)).all():
        place = data.place(int(np.argmin(np.isfinite(whole).all(axis=0))))
        raise InputError(f"{place}: the fit gives no finite response there.")
    return whole


def _answers(
    model: Model,
    is_drawn: bool,
    episodes: Episodes,
    owners: Codes,
    values: Values,
    rounds: Codes,
    context: Context,
) -> Prediction:
    """Of every episode, in one round after another."""
    which, turn = np.tile(np.arange(len(owners)), len(rounds)), rounds.repeat(len(owners))
    by_episode = {name: each[turn, owners[which]] for name, each in values.items()}
    setting = turn * (owners.max() + 1) + owners[which]
    if is_drawn:
        setting = by_episode["replicate"] = turn * len(owners) + which
    first, setting = distinct(setting)
    asked = Asked(which, setting, {name: each[first] for name, each in by_episode.items()})
    question = _with_draw if is_drawn else mean_alone
    return refined_answers(model, episodes, asked, question, context)


def _with_draw(model: Model, cache: Any, inputs: Inputs, key: PRNGKeyArray) -> Prediction:
    prediction = model.predict_mean(cache, inputs.episode, key)
    draw = prediction.sample(jax.random.fold_in(key, inputs.values["replicate"]))
    return checked(Prediction(prediction.mean, prediction.status), draw=draw)
