import shutil

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats
from statsmodels.stats.power import TTestIndPower
from statsmodels.stats.proportion import proportion_confint

import induce
from induce import causal, function

GROUPS = {"groups": {"group": "a,b"}}
LINEAR = {
    "response": "least_squares",
    "settings": {"gamma": 1, "intercept": 0.3, "slope": 0.3, "response_sd": 0.1},
    "formulas": "intercept ~ group + (1 | participant)",
    "effects": {"group[b]": 0.05, "1|participant": 0.05},
    **GROUPS,
}


def test_power_is_that_of_a_t_test_on_peoples_means(tables):
    table = causal.power(tables[::3], "delta_p", participants=[20, 60], repeats=300, **LINEAR)
    size = 0.05 / np.sqrt(0.05**2 + 0.1**2 / 5)
    expected = [TTestIndPower().power(size, each / 2, 0.05) for each in (20, 60)]
    np.testing.assert_allclose(table["power"], expected, atol=0.06)
    ends = proportion_confint(table["power"] * 300, 300, method="wilson")
    np.testing.assert_allclose(table[["lower", "upper"]].T, ends)
    assert list(table["smallest"]) == [60, 60] or table["power"].max() < 0.8
    assert table["failed"].sum() == 0 and table["coverage"].between(0.92, 0.98).all()


def test_a_pilot_gives_the_effect(tables):
    pilot = causal.simulate(tables[::3], "delta_p", participants=30, **LINEAR)
    options = {name: LINEAR[name] for name in ("response", "formulas")}
    fit = causal.fit(pilot, "delta_p", settings={"gamma": 1}, starts=2, **options)
    table = causal.power(tables[::3], fit=fit, participants=200, repeats=10, **GROUPS)
    assert table["effect"].item() == pytest.approx(fit.estimates["intercept:group[b]"])
    assert table["median_estimate"].item() == pytest.approx(table["effect"].item(), abs=0.01)


def test_the_command_resumes(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = ["causal", "power", "buehner2003", "--model", "delta_p", "--set", "gamma=1"]
    run += ["--formula", "slope ~ group", "--groups", "group=a,b", "--effect", "group[b]=1"]
    run += ["--participants", "8,16", "--repeats", 10, "--piece-size", 5, "--run-folder", "run"]
    status, _, notes = command(*run, "--out", "whole.csv", "--plot", "power.png")
    assert status == 0 and "is the smallest that gives slope:group[b] 80%" in notes
    shutil.rmtree(max((tmp_path / "run").glob("piece-*")))
    assert command(*run, "--out", "resumed.csv", "--resume")[0] == 0
    assert_frame_equal(pd.read_csv("resumed.csv"), pd.read_csv("whole.csv"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"formulas": None, "effects": None}, "needs a formula"),
        ({"effects": None}, "Give the size of a term"),
        ({"effects": {"group[c]": 1}}, "does not name one term"),
        ({"effects": {"1|participant": -1}}, "not negative"),
        ({"effects": {"group[b]": 1}}, "how much people differ"),
        ({"groups": None}, "--groups group="),
        ({"participants": [2, 20]}, "participants"),
        ({"participants": 10**6}, "rows"),
        ({"alpha": 5}, "probability"),
    ],
)
def test_faulty_options_are_refused(tables, change, message):
    with pytest.raises(induce.InputError, match=message):
        causal.power(tables, "delta_p", **LINEAR | change)


def assert_calibrated(table):
    row = table.iloc[0]
    assert 0.025 <= row["power"] <= 0.08 and row["coverage"] >= 0.92 and row["failed"] <= 4


NULL = {"participants": 40, "repeats": 400, **GROUPS}
SUPPORT = {"intercept": 0.3, "slope": 0.15, "gamma": 1, "response_sd": 0.1}


@pytest.mark.slow
def test_a_true_null_is_rejected_at_the_nominal_rate_for_causes(tables):
    formula, effects = "slope ~ group + (1 | participant)", {"group[b]": 0, "1|participant": 0.4}
    options = {"formulas": formula, "effects": effects, "settings": SUPPORT}
    assert_calibrated(causal.power(tables, "support", **options, **NULL))


@pytest.mark.slow
def test_a_test_is_not_too_cautious_where_the_profile_is_lopsided():
    """The intercept can make up for a larger effect on the slope, but not for a smaller one."""
    counts = [[12, 4, 4, 12], [8, 8, 8, 8], [16, 0, 8, 8], [6, 10, 0, 16], [10, 6, 6, 10]]
    design = pd.DataFrame(2 * counts, columns=[*"abcd"]).assign(prior=np.repeat([0.2, 0.8], 5))
    formula, effects = "slope ~ group + (1 | participant)", {"group[b]": 0, "1|participant": 0.2}
    options = NULL | {"formulas": formula, "effects": effects, "participants": 20}
    assert 0.015 <= causal.power(design, "support_people", **options)["power"].item() <= 0.08


@pytest.mark.slow
def test_intervals_cover_a_term_that_other_parameters_can_make_up_for():
    free = "length_median,weight_negative_linear,weight_quadratic,weight_rbf"
    options = {"formulas": "noise ~ g", "groups": {"g": "a,b"}, "effects": {"g[b]": 0.5}}
    size = {"participants": 20, "repeats": 100}
    found = function.power("delosh1997:quadratic:20", free=free, **options, **size)
    assert found["coverage"].item() >= 0.89


@pytest.mark.slow
def test_clustered_errors_allow_for_people_who_differ(tables):
    settings = {name: value for name, value in SUPPORT.items() if name != "intercept"}
    options = {"formulas": "slope ~ group", "effects": {"group[b]": 0}, "settings": settings}
    vary = {"intercept": "normal:0.3,0.1"}
    assert_calibrated(causal.power(tables, "support", vary=vary, **options, **NULL))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "name", "value"),
    [
        ("joined_dots", "response_sd", 0.05),
        pytest.param("alm:none,response_sd=0.03", "input_gamma", 50, marks=pytest.mark.longest),
    ],
)
def test_a_true_null_is_rejected_at_the_nominal_rate_for_functions(bend, model, name, value):
    formula, effects = f"{name} ~ group + (1 | participant)", {"group[b]": 0, "1|participant": 0.4}
    options = {"formulas": formula, "effects": effects, "settings": {name: value}}
    assert_calibrated(function.power(bend, model, **options, **NULL))


def test_a_design_sorted_by_age_gives_each_study_the_whole_range():
    ages, sd, effect = np.linspace(20, 79, 60), 0.06, 0.003
    design = pd.DataFrame({"participant": range(60), "age": ages, "a": 12, "b": 8, "c": 2, "d": 18})
    found = induce.causal.power(
        design,
        "delta_p",
        response="least_squares",
        settings={"intercept": 0.1, "slope": 0.4, "gamma": 1, "response_sd": sd},
        free="none",
        formulas="intercept ~ center(age)",
        effects={"center(age)": effect},
        participants=[20],
        repeats=200,
    )
    shift = effect * ages.std() * np.sqrt(20) / sd
    assert found["power"].item() == pytest.approx(
        stats.nct.sf(stats.t.isf(0.025, 18), 18, shift), abs=0.06
    )
