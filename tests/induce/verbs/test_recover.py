import numpy as np
import pytest
from scipy.special import ndtr

from induce import InputError, causal, function


def test_causal_parameters_and_models(tables, tmp_path):
    models = ["weighted_delta_p", "power", "support"]
    result = causal.recover(tables, models, participants=10, repeats=20, plot=tmp_path / "a.png")
    assert np.diag(result.confusion).min() >= 0.8
    np.testing.assert_allclose(result.inversion.T, result.confusion / result.confusion.sum())
    rows = result.parameters
    assert set(rows.query("parameter != 'gamma'")["verdict"]) == {"recovered"}
    assert 0.88 < rows["coverage"].mean() < 0.99


def test_a_design_that_cannot_identify_a_parameter_is_named(tables, caplog):
    result = causal.recover(tables.query("c == 0"), "weighted_delta_p", settings={"gamma": 1})
    verdicts = result.parameters.set_index("parameter")["verdict"]
    assert verdicts["weight"] == "not identified" and verdicts["slope"] == "recovered"
    assert "cannot identify weight of weighted_delta_p" in caplog.text


@pytest.mark.slow
def test_function_parameters_and_models(bend):
    models = {"gp": "gp:mixture=R,noise", "exam": "exam:input_gamma"}
    result = function.recover(
        bend, models, participants=8, repeats=10, response="least_squares", order="given", starts=2,
        vary={"response_sd": "uniform:0.005,0.03"},
    )  # fmt: skip
    assert np.diag(result.confusion).min() >= 0.9
    assert set(result.parameters["verdict"]) == {"recovered"}


def test_a_biased_parameter_is_named_although_it_is_recovered(tables, caplog):
    truth = {"gamma": 1, "slope": 0.7, "intercept": 0.1, "response_sd": 0.1}
    result = causal.recover(tables[:8], "delta_p", participants=1, repeats=60, vary=truth)
    row = result.parameters.set_index("parameter").loc["response_sd"]
    assert row["verdict"] == "recovered" and row["coverage"] < 0.8
    assert "response_sd of delta_p is recovered, but" in caplog.text


def test_models_with_nothing_to_fit_are_told_apart_as_often_as_normals_are(tables, tmp_path):
    known = {"intercept": 0, "slope": 1, "gamma": 1, "response_sd": 0.6}
    options = {"response": "least_squares", "settings": known, "participants": 1, "repeats": 500}
    table = tables.query("a == 8 and c == 6")
    result = causal.recover(table, ["delta_p", "power"], plot=tmp_path / "a.png", **options)
    # ΔP is 0.25 and power is 1, and a rating is given to the nearer.
    np.testing.assert_allclose(np.diag(result.confusion), ndtr(0.375 / 0.6), atol=0.06)
    assert result.parameters.empty and "verdict" in result.parameters
    with pytest.raises(InputError, match="nothing to recover"):
        causal.recover(table, "delta_p", **options)
    with pytest.raises(InputError, match="slope is not fitted here"):
        causal.recover(table, ["delta_p", "power"], vary={"slope": "uniform:0,1"}, **options)
