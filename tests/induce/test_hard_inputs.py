"""Each gives the right finite answer, with finite gradients, or a status that names the problem."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import causal
import induce
import jaxgp
from benchmarks.peers.oracles import brute_force_posterior
from induce.causal.models import CATALOGUE as CAUSAL
from induce.causal.models import IN_ORDER

QUERIES = np.array([0.1, 0.5, 1.2])
CASES = {
    "duplicates": ([0.3, 0.3, 0.3, 0.7], [0.2, 0.4, 0.3, 0.8]),
    "near duplicates": ([0.3, 0.3 + 1e-13, 0.3 + 1e-7, 0.7], [0.2, 0.4, 0.3, 0.8]),
    "constant": ([0.2, 0.4, 0.6, 0.8], [0.5] * 4),
    "one trial": ([0.4], [0.6]),
    "no trial": ([], []),
}
UNIT = {"x_range": (0, 1), "y_range": (0, 1)}


def episode(name, x, y):
    return pd.DataFrame({"task": name, "x": [*x, *QUERIES], "y": [*y, *QUERIES * np.nan]})


TABLE = pd.concat([episode(name, *case) for name, case in CASES.items()], ignore_index=True)


def test_the_gp_matches_brute_force_beside_a_spoiled_episode():
    spoiled = [episode(str(bad), [0.1, 0.2], [0.5, bad]) for bad in (np.inf, -np.inf)]
    spoiled.append(episode("nan", [0.1, np.nan], [0.5, 0.5]))
    result = induce.function.predict(pd.concat([TABLE, *spoiled]), **UNIT).groupby("task")
    for name, (x, y) in CASES.items():
        rows = result.get_group(name)
        expected = brute_force_posterior(np.array(x), np.array(y), QUERIES, sizes=(160, 30, 60))
        tolerance = np.maximum(0.002, 0.02 * expected.sd)
        assert set(rows["status"]) == {"ok"}
        assert np.all(np.abs(rows[["mean", "sd"]].T - np.array(expected[2:])) < tolerance)
    for name in ("inf", "-inf", "nan"):
        assert set(result.get_group(name)["status"]) == {"invalid_input"}


def padded(case):
    mask = np.arange(4) < len(case[0])
    return *(np.pad(np.array(each, float), (0, 4 - len(each))) for each in case), mask


def test_the_gps_gradients_are_finite():
    def total(noise, x, y, mask):
        trials = jaxgp.Trials.from_index(x, jnp.arange(4), y, mask)
        posterior = jaxgp.Quadrature().infer(jaxgp.paper_learner(noise=noise), trials)
        predictive = posterior.predict(QUERIES)
        return jnp.sum(predictive.mean + predictive.sd) + posterior.log_evidence

    gradient = jax.jit(jax.grad(total, (0, 1, 2)))
    for case in CASES.values():
        for noise in (1e-3, 0.3):
            assert all(np.isfinite(each).all() for each in gradient(noise, *padded(case)))


@pytest.mark.parametrize(
    "model",
    [
        *("alm", "exam", "poly", "pole", "last_y", "joined_dots"),
        *("gp_people", "line", "principal_axis", "damped_trend"),
        *(
            pytest.param(name, marks=pytest.mark.slow)
            for name in ("fourier", "logistic", "experts")
        ),
        pytest.param("gp_periodic", marks=[pytest.mark.slow, pytest.mark.longest]),
    ],
)
def test_every_learner_answers(model):
    result = induce.function.predict(TABLE, model, **UNIT)
    assert np.isfinite(result["mean"]).all() and np.all(result.get("sd", 0) >= 0)
    means = result.groupby("task")["mean"].agg(list)
    np.testing.assert_allclose(means["constant"][1], 0.5, atol=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["gp", "alm", "exam", "poly", "pole"])
def test_an_untouched_slider_is_fitted_and_flagged(model):
    fit = induce.function.fit(TABLE.assign(response=0.5), model, starts=2, **UNIT)
    assert np.isfinite(fit.statistics["log_likelihood"])
    assert np.isfinite(fit.parameters["estimate"]).all()
    assert set(fit.parameters["status"]) != {"ok"}


def test_an_untouched_rating_scale_is_flagged():
    table = pd.DataFrame({"a": range(1, 9), "b": 2, "c": 2, "d": 6, "rating": 50})
    rows = induce.causal.fit(table, rating_range=(0, 100)).parameters.set_index("parameter")
    assert rows["status"]["response_sd"] == "at_bound"
    assert rows["estimate"]["intercept"] == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(("origin", "unit"), [(1990, 30), (0, 1e-9), (1.7e9, 1e6)])
def test_raw_scales_with_no_declared_range(origin, unit):
    table = episode("line", [0, 0.4, 0.7, 1], [0.1, 0.45, 0.6, 0.95])
    plain = induce.function.predict(table)
    raw = induce.function.predict(
        table.assign(x=origin + unit * table["x"], y=origin + unit * table["y"])
    )
    np.testing.assert_allclose((raw["mean"] - origin) / unit, plain["mean"], atol=1e-6)


COUNTS = np.array(
    [
        [0, 0, 3, 5],
        [4, 2, 0, 0],
        [0, 0, 0, 0],
        [2.5, 0.5, 0.25, 3.75],
        [6e8, 4e8, 5e8, 5e8],
        [1e9, 0, 0, 1e9],
    ]
)


def test_support_of_empty_groups_fractions_and_billions():
    result = induce.causal.predict(pd.DataFrame(COUNTS, columns=[*"abcd"]))
    assert set(result["status"]) == {"ok"}
    np.testing.assert_allclose(result["support"][[0, 2]], 0, atol=1e-7)

    w0, w1 = np.meshgrid(*[(np.arange(2000) + 0.5) / 2000] * 2)
    cells = [1 - (1 - w0) * (1 - w1), (1 - w0) * (1 - w1), w0, 1 - w0]
    link, none = (
        np.mean(np.prod(np.array(it) ** COUNTS[3, :, None, None], 0))
        for it in (cells, cells[2:] * 2)
    )
    assert result["support"][3] == pytest.approx(np.log(link / none), abs=1e-3)

    # With a billion trials in each group, Laplace's approximation is exact to a part in a million.
    def peak(n, p):
        return (
            n * (p * np.log(p) + (1 - p) * np.log(1 - p)) + np.log(2 * np.pi * p * (1 - p) / n) / 2
        )

    laplace = peak(1e9, 0.6) + peak(1e9, 0.5) - np.log(0.5) - peak(2e9, 0.55)
    assert result["support"][4] == pytest.approx(laplace, rel=1e-7)
    slopes = jax.grad(lambda counts: causal.infer(counts).support.sum())(COUNTS)
    assert np.isfinite(slopes).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        pytest.param(name, marks=[pytest.mark.longest] * (name == "hidden_cause"))
        for name in CAUSAL
        if name not in IN_ORDER
    ],
)
def test_every_judge_answers_or_says_why(model):
    result = induce.causal.predict(pd.DataFrame(COUNTS, columns=[*"abcd"]), model)
    is_finite = np.isfinite(result[CAUSAL[model].mean_column])
    assert list(is_finite) == list(~result["status"].isin(["not_finite", "undefined"]))
    is_undefined = result["status"] == "undefined"
    assert (is_finite | is_undefined).all() or model == "superlead"
    assert (np.min(COUNTS, axis=1)[is_undefined] == 0).all()


@pytest.mark.parametrize("model", IN_ORDER)
def test_every_judge_of_sequences_answers_none_and_thousands(model):
    result = induce.causal.predict(pd.DataFrame({"sequence": ["? 3000AB+ ? 3000- A- ?"]}), model)
    assert set(result["status"]) == {"ok"} and result["mean"].abs().max() <= 1
    assert list(result["mean"][:2]) == [0, 0]
