"""Learns how far people stray from the learner's mean, and how smoothly, by simulating them."""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Float

import induce
from induce.function import Model
from scripts.learn_from_people.descent import Misfit, Start, Values, at, descend, differentiated
from scripts.learn_from_people.functions import cells, padded, predicted

STARTS = {
    "spread_near": Start(0.05),
    "spread_fanning": Start(3),
    "fanning_power": Start(0.5),
    "trend_spread": Start(0.4),
    "spread_length": Start(0.3),
    "jitter_near": Start(0.005),
    "jitter_fanning": Start(6),
}
_PENALTY, _SIMULATED, _RARE = 0.003, 800, 0.02
_BANDS = [0, 0.02, 0.05, 0.1, 0.2, 0.4]
"""Statistics are matched within these bands of distance from the nearest training stimulus."""


def learned_spread(model: Model, studies: Mapping[str, pd.DataFrame]) -> Values:
    """From the studies that have single people's responses."""
    misfits = [differentiated(_misfit(model, trials)) for trials in studies.values()]
    return descend(misfits, STARTS, model.learned_response().parameters, _PENALTY)[0]


def _misfit(model: Model, trials: pd.DataFrame) -> Misfit:
    """The mean squared log ratio of simulated people's spread and steps to real people's."""
    tests = _with_nearest(predicted(model, trials), trials)
    tests["band"] = np.digitize(tests["nearest_distance"], _BANDS)
    tests["deviation"] = tests["response"] - tests.groupby(cells(tests))["response"].transform(
        "mean"
    )
    tests["step"] = tests.groupby("episode")["response"].diff(-1).abs()
    is_common = tests.groupby("band")["x"].transform("size") > _RARE * len(tests)
    bands = tests[is_common].groupby("band")
    real = np.stack([bands["deviation"].std(ddof=0), bands["step"].mean()])

    drawn = np.random.default_rng(0).choice(tests["episode"].nunique(), _SIMULATED)
    names = ("mean", "x", "nearest_distance", "nearest_feedback", "band")
    mean, x, distance, feedback, band = (padded(tests, "episode", name)[drawn] for name in names)
    told = {"x": x[..., None], "nearest_distance": distance, "nearest_feedback": feedback}
    is_in = band[None] == np.array(list(bands.groups))[:, None, None]
    keys = jax.random.split(jax.random.key(0), _SIMULATED)

    shares = bands.size().to_numpy() / len(tests)

    def band_means(values: Array, is_in: np.ndarray) -> Float[Array, " bands"]:
        return jnp.tensordot(1.0 * is_in, values) / is_in.sum(axis=(1, 2))

    def misfit(values: Values) -> Float[Array, ""]:
        sample = at(model.learned_response(), values).sample
        responses = jax.vmap(lambda key, m, c: sample(induce.Prediction(m, columns=c), key))(
            keys, mean, told
        )
        spread = jnp.sqrt(band_means((responses - mean) ** 2, is_in))
        steps = band_means(jnp.abs(jnp.diff(responses)), is_in[..., :-1] & (band > 0)[None, :, 1:])
        return jnp.sum(jnp.log(jnp.stack([spread, steps]) / real) ** 2 @ shares)

    return misfit


def _with_nearest(tests: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
    """In order along each episode, with the nearest training trial's distance and feedback."""
    shown = trials.loc[~trials["is_test"], ["episode", "x"]]
    shown = shown.assign(nearest_x=shown["x"], nearest_feedback=trials["y"]).sort_values("x")
    both = pd.merge_asof(tests.sort_values("x"), shown, on="x", by="episode", direction="nearest")
    both["nearest_distance"] = (both["x"] - both["nearest_x"]).abs()
    return both.sort_values(["episode", "x"], ignore_index=True)
