"""Learns a judge of causes and its one map to the rating scale, and tests it on another study."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Float

import induce
from induce.causal import Episode, PeopleSupport
from scripts.learn_from_people.descent import Start, Values, at, descend, differentiated

STARTS = {
    "sample_limit": Start(8),
    "base_rate_weight": Start(0.3),
    "imagined_trials": Start(1),
    "link_probability": Start(1 / 2),
    "either_probability": Start(2 / 3),
    "prior_weight": Start(1),
    "prior_doubt": Start(0.025),
    "slope": Start(1),
    "response_sd": Start(0.25),
}
_PENALTY = 1.0
_SD_OF_MEANS = 0.08
"""About how far the best models are from a published mean, in unit scale."""


def held_out(ratings: pd.DataFrame) -> tuple[Values, pd.DataFrame]:
    """The values from all studies; and each rating's `fitted` value, and its `held_out` one."""
    ratings = ratings.sort_values(["direction", "rating_min"], ignore_index=True)
    is_mean = ratings["prior"].isna().to_numpy()
    unit = 100 * np.where(ratings["direction"] == "preventive", -1, 1)
    observed = ratings["rating"].to_numpy() / unit

    def expected(values: Values) -> Float[Array, " n"]:
        return _response(values).expected(_judgements(values, ratings))

    def misfit(values: Values, kept: np.ndarray) -> Float[Array, ""]:
        """The negative log likelihood: normal for a mean, and censored for a single rating."""
        response, judgements = _response(values), _judgements(values, ratings)
        errors = (response.expected(judgements) - observed) / _SD_OF_MEANS
        singles = response.log_prob(judgements, observed, kept & ~is_mean)
        return jnp.sum(errors**2, where=kept & is_mean) / 2 - singles

    gradient, expected = differentiated(misfit), jax.jit(expected)
    parameters = PeopleSupport().parameters | PeopleSupport().learned_response().parameters

    def best(kept: np.ndarray) -> Values:
        return descend([lambda values: gradient(values, kept)], STARTS, parameters, _PENALTY)[0]

    values = best(np.ones(len(ratings), bool))
    ratings["fitted"] = unit * np.asarray(expected(values))
    for study in ratings["study"].unique():
        is_held = (ratings["study"] == study).to_numpy()
        ratings.loc[is_held, "held_out"] = (unit * np.asarray(expected(best(~is_held))))[is_held]
    return values, ratings


def _response(values: Values) -> Any:
    return at(PeopleSupport().learned_response(), values | {"either_slope": values["slope"]})


def _judgements(values: Values, ratings: pd.DataFrame) -> induce.Prediction:
    """Those of the sorted ratings. Equal questions are judged once."""
    model, means = at(PeopleSupport(), values), []
    for _, rows in ratings.groupby(["direction", "rating_min"]):
        questions = rows[[*"abcd", "prior"]].dropna(axis="columns").to_numpy(float)
        distinct, place = np.unique(questions, axis=0, return_inverse=True)
        priors = jnp.array(distinct[:, 4] / 100) if distinct.shape[1] > 4 else None
        episodes = Episode(jnp.array(distinct[:, :4]), priors, rows["direction"].iloc[0])
        judged = jax.vmap(model.predict, (None, 0, None))(None, episodes, jax.random.key(0))
        means.append(judged.mean[place.ravel()])
    columns = {"either": ratings["direction"] == "either", "floor": ratings["rating_min"] / 100}
    told = {name: each.to_numpy() for name, each in columns.items()}
    return induce.Prediction(jnp.concatenate(means), columns=told)
