"""Learns a function learner's mean response from several studies, and tests it on another."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Float

import induce
from induce.function import Design, Episode, Model
from scripts.learn_from_people.descent import Misfit, Start, Values, at, descend, differentiated

PENALTY = 0.03
STARTS = {
    "noise": Start(0.04),
    "noise_odds": Start(1),
    "evidence_weight": Start(0.7),
    "slope": Start(0.5),
    "slope_in_time": Start(1, width=2),
    "wander_sd": Start(2),
    "wander_length": Start(0.05),
    "trend_sd": Start(1.5),
    "trend_length": Start(1),
    "steep_odds": Start(1),
    "curve_sd": Start(0.6),
    "curve_length": Start(0.4),
    # The studies hold one cyclic function. Left free, these would suit its period and no other.
    "cycle_sd": Start(0.4, width=0.25),
    "cycle_length": Start(0.7, width=0.25),
    "cycle_reach": Start(0.4, width=0.25),
    "weight_wander": Start(1),
    "weight_curve": Start(1),
    "weight_cycle": Start(0.1),
    "wander_in_time": Start(1, width=2),
}
_GOOD_ENOUGH = 0.025
"""A misfit that is small. Without it, the study that is easiest to fit would decide everything."""
_BINS, _RIVALS_STARTS = 40, 6


def learned_for_each(
    model: Model, studies: Mapping[str, pd.DataFrame], starts: Mapping[str, Start] | None = None
) -> dict[str | None, Values]:
    """By the study that is left out, with None for none.

    A rival has no `starts`. It has few parameters, so it gets several starts and no penalty.
    """
    misfits = {name: differentiated(_misfit(model, trials)) for name, trials in studies.items()}
    tries, penalty = ([starts], PENALTY) if starts else (_spread_starts(model), 0)

    def best(left_out: str | None) -> Values:
        kept = [each for name, each in misfits.items() if name != left_out]
        found = [descend(kept, each, model.parameters, penalty) for each in tries]
        return min(found, key=lambda each: each[1])[0]

    return {left_out: best(left_out) for left_out in (None, *studies)}


def predicted(model: Any, trials: pd.DataFrame) -> pd.DataFrame:
    """The test trials, with the model's `mean`."""
    table = trials.assign(participant=trials["episode"], y=trials["y"].mask(trials["is_test"]))
    return induce.function.predict(table, model, x_range=(0, 1), y_range=(0, 1), progress=False)


def rmse(model: Any, trials: pd.DataFrame) -> float:
    found = predicted(model, trials)
    if found["mean"].isna().any():
        raise RuntimeError(f"{model} has no answer to some trials.")
    return float(np.sqrt(np.mean((found["mean"] - found["response"]) ** 2)))


def _cells(tests: pd.DataFrame) -> list[pd.Series]:
    """What groups the responses to one question. Stimuli that people chose are put in bins."""
    is_fixed = tests.groupby("training")["x"].nunique().max() <= 2 * _BINS
    return [tests["training"], tests["x"] if is_fixed else (_BINS * tests["x"]).round()]


def padded(rows: pd.DataFrame, by: str, name: str) -> Float[np.ndarray, "groups longest"]:
    """A column, with a row for each value of `by`, and zeros after its end."""
    turn = rows.groupby(by).cumcount()
    return (
        rows.assign(turn=turn)
        .pivot(index=by, columns="turn", values=name)
        .fillna(0)
        .to_numpy(float)
    )


def _misfit(model: Model, trials: pd.DataFrame) -> Misfit:
    """The logarithm of the RMS distance from people's mean responses."""
    tests = trials[trials["is_test"]]
    columns = {name: (name, "mean") for name in ("training", "x", "response")}
    means = tests.groupby([it.to_numpy() for it in _cells(tests)]).agg(
        **columns, count=("x", "size")
    )
    queries, responses, counts = (padded(means, "training", n) for n in ("x", "response", "count"))
    episodes = _episodes(trials, queries)

    def misfit(values: Values) -> Float[Array, ""]:
        def answers(episode: Episode) -> Any:
            learner = at(model, values)
            return learner.predict(learner.prepare(episode.design), episode, jax.random.key(0)).mean

        squares = jnp.average((jax.vmap(answers)(episodes) - responses) ** 2, weights=counts)
        return jnp.log(squares + _GOOD_ENOUGH**2) / 2

    return misfit


def _episodes(trials: pd.DataFrame, queries: Float[np.ndarray, "trainings q"]) -> Episode:
    """One for each distinct training."""
    is_first = trials["episode"] == trials.groupby("training")["episode"].transform("min")
    shown = trials[is_first & ~trials["is_test"]].assign(real=1)
    shown = shown.assign(place=shown.groupby("training")["x"].rank(method="dense") - 1)
    design = shown.groupby(["training", "x"], as_index=False)[["real"]].sum()
    stimuli, repeats = (jnp.array(padded(design, "training", name)) for name in ("x", "real"))
    place, y, real = (jnp.array(padded(shown, "training", name)) for name in ("place", "y", "real"))
    seen = jnp.broadcast_to(real.sum(axis=1, keepdims=True), queries.shape).astype(int)
    asked = jnp.array(queries[..., None]), seen
    return Episode(
        Design(stimuli[..., None], repeats), place.astype(int), y, real > 0, *asked, final=True
    )


def _spread_starts(model: Model) -> list[dict[str, Start]]:
    generator = np.random.default_rng(0)
    typical = {name: np.log(each.typical) for name, each in model.parameters.items()}
    return [
        {name: Start(np.exp(generator.uniform(*ends))) for name, ends in typical.items()}
        for _ in range(_RIVALS_STARTS)
    ]
