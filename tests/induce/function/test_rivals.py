"""What every trial-by-trial model owes the protocol."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import induce
from induce.causal.models import CATALOGUE as CAUSAL_CATALOGUE
from induce.choice.models import CATALOGUE as CHOICE_CATALOGUE
from induce.function import Design, Episode, predict
from induce.function.field import FUNCTION
from induce.function.models import CATALOGUE

RIVALS = pytest.mark.parametrize("name", ["alm", "exam", "poly", "fourier", "logistic", "pole"])
STIMULI, QUERIES = np.linspace(0.1, 0.9, 8), np.array([0.05, 0.33, 0.52, 1.1])
SHOWN = np.random.default_rng(0).integers(8, size=24)
X, Y = STIMULI[SHOWN], 0.2 + STIMULI[SHOWN] ** 2 / 2
UNIT = {"x_range": (0, 1), "y_range": (0, 1)}


def means(model, shown=SHOWN, y=Y, queries=QUERIES):
    design = Design(jnp.array(STIMULI[:, None]), jnp.bincount(shown, length=8))
    seen = np.full(len(queries), len(shown))
    episode = Episode(design, shown, y, np.ones(len(shown), bool), queries[:, None], seen)
    return model.predict(None, episode, jax.random.key(0)).mean


@RIVALS
def test_a_ragged_batch_of_learning_curves_sees_no_later_trial(name, caplog):
    table = pd.DataFrame({"participant": ["long"] * 24 + ["short"] * 6, "x": [*X, *X[:6]]})
    result = predict(table.assign(y=[*Y, *Y[:6]]), name, given="earlier", **UNIT)
    assert set(result["status"]) == {"ok"}
    assert ("is reconstructed" in caplog.text) == (name not in ("alm", "exam"))
    np.testing.assert_allclose(result["mean"][24:], result["mean"][:6], atol=1e-10)
    alone = means(CATALOGUE[name](), SHOWN[:5], Y[:5], X[5:6])
    np.testing.assert_allclose(result["mean"][5], alone, atol=1e-10)
    errors = np.abs(result["mean"][:24] - Y)
    assert errors[16:].mean() < errors[:8].mean() / 2


@RIVALS
def test_gradients_are_right_and_finite_at_the_bounds(name, check_gradient):
    parameters = CATALOGUE[name]().parameters

    def total(values):
        return jnp.sum(means(CATALOGUE[name](**dict(zip(parameters, values, strict=True)))))

    start = np.log([10 if key == "output_gamma" else it.default for key, it in parameters.items()])
    check_gradient(lambda logs: total(jnp.exp(logs)), start, rtol=1e-4)
    corners = np.stack(np.meshgrid(*([it.lower, it.upper] for it in parameters.values())), -1)
    values, slopes = jax.jit(jax.vmap(jax.value_and_grad(total)))(corners.reshape(-1, len(start)))
    assert np.abs(values).max() < 100
    assert np.isfinite(slopes).all()


def test_the_listing_has_every_model_and_setting():
    listing = induce.models().set_index(["model", "parameter"])
    assert set(listing.index.levels[0]) == {*CATALOGUE, *CAUSAL_CATALOGUE, *CHOICE_CATALOGUE}
    assert listing.index.is_unique
    assert (listing.query("parameter != ''")["about"] != "").all()
    unsourced = listing.query("source == ''").index.unique("model")
    assert set(unsourced) == {*FUNCTION.baselines, "direction_only", "no_learning"}
    assert list(listing.loc["exam", "learning_rate"][["default", "upper"]]) == ["0.5", 1]
    assert listing.loc["gp", "engine"]["choices"] == "quadrature, mcmc, map"
