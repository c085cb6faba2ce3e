"""The GP learner, from table to table, against answers computed independently."""

import numpy as np
import pandas as pd
import pytest

import induce
from benchmarks.peers.oracles import brute_force_posterior, share_of_tolerance
from induce.function import GP

SCALE = {"x_range": (0, 100), "y_range": (0, 250)}
UNIT = {"x_range": (0, 1), "y_range": (0, 1)}


@pytest.mark.parametrize(
    ("engine", "gap"), [("quadrature", 0.01), pytest.param("mcmc", 0.05, marks=pytest.mark.slow)]
)
def test_reference_cases(reference, engine, gap):
    expected = reference("function_expected")
    result = induce.function.predict(reference("function_trials"), engine=engine, **SCALE)
    result = result.reset_index(drop=True)
    assert list(result["task"]) == list(expected["task"])
    assert list(result["x"]) == list(expected["x"])
    assert set(result["status"]) == {"ok"}
    assert (result["sd"] > 0).all()
    probabilities = expected.filter(regex="^p_")
    np.testing.assert_allclose(result[probabilities.columns], probabilities, atol=gap, rtol=0)
    np.testing.assert_allclose(result["log_evidence"], expected["log_evidence"], atol=0.05, rtol=0)
    if engine == "quadrature":
        tolerance = np.maximum(0.002 * 250, 0.02 * expected["sd"])
        assert (np.abs(result["mean"] - expected["mean"]) <= tolerance).all()
        assert (np.abs(result["sd"] - expected["sd"]) <= tolerance).all()
    else:
        assert (np.abs(result["mean"] - expected["mean"]) < 0.2 * expected["sd"]).all()
        np.testing.assert_allclose(result["sd"], expected["sd"], rtol=0.2)
        assert result["r_hat"].max() < 1.02
        assert result["ess"].min() > 400


class Unrefined(GP):
    def refined(self):
        return None


@pytest.mark.slow
def test_hard_curves_are_refined_until_they_are_right(caplog):
    x, queries = np.linspace(0.02, 0.98, 48), np.linspace(-0.1, 1.1, 7)
    curves = {"step": 0.2 + 0.6 * (x > 0.4), "kink": abs(x - 0.3), "wave": np.sin(25 * x) / 3}
    table = pd.concat(
        pd.DataFrame({"task": name, "x": [*x, *queries], "y": [*y, *np.nan * queries]})
        for name, y in curves.items()
    )
    coarse = induce.function.predict(table, Unrefined(), **UNIT)
    assert "imprecise" in set(coarse["status"])
    assert "The status is imprecise" in caplog.text
    refined = induce.function.predict(table, **UNIT)
    assert set(refined["status"]) == {"ok"}
    for name, y in curves.items():
        expected = brute_force_posterior(x, y, queries, sizes=(120, 60, 240))
        assert share_of_tolerance(refined[refined["task"] == name], expected) <= 1
