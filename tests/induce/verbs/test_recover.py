import numpy as np
import pytest

from induce import causal, function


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
