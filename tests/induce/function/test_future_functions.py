import io
import itertools

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from induce import InputError, function

UNIT = {"x_range": (0, 1), "y_range": (0, 1)}


def with_tests(x, y, queries):
    return pd.DataFrame({"x": np.append(x, queries), "y": np.append(y, queries * np.nan)})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("slope", "winner"),
    [pytest.param(0, "periodic", marks=pytest.mark.longest), (0.5, "linear_periodic")],
)
def test_three_noisy_cycles_are_continued(slope, winner):
    def truth(x):
        return 0.3 + slope * x + 0.3 * np.sin(8 * np.pi * x)

    x, fourth = np.linspace(0, 0.75, 32), np.linspace(0.75, 1, 16)
    trials = with_tests(x, truth(x) + 0.02 * np.random.default_rng(0).normal(size=32), fourth)
    result = function.predict(trials, "gp_periodic", **UNIT)
    assert np.abs(result["mean"] - truth(fourth)).max() < 0.1 * 0.3
    assert result[f"p_{winner}"].min() > 0.5 and set(result["status"]) == {"ok"}


@pytest.mark.slow
@pytest.mark.longest
def test_experts_are_fitted_on_their_seeded_draws_or_refuse():
    x = np.append(np.linspace(0.1, 0.4, 8), np.linspace(0.6, 0.9, 8))
    design = with_tests(x, np.where(x < 0.5, x + 0.3, x - 0.3), np.linspace(0.1, 0.9, 12))
    settings = {"response_sd": 0.03, "lapse": 0}
    people = function.simulate(
        design, "linear_experts", participants=16, order="given", settings=settings, **UNIT
    )
    models = ["linear_experts", "gp:none"]
    table = function.compare(people, models, response="least_squares").table.set_index("model")
    assert table["rmse"]["linear_experts"] == pytest.approx(0.03, abs=0.005)
    assert table["rmse_gap_lower"]["gp:none"] > 0
    with pytest.raises(InputError, match="no gradient"):
        function.fit(people, "experts", free="concentration")


@pytest.mark.slow
def test_two_dimensions_from_a_file_to_a_fit(command, tmp_path):
    x = np.random.default_rng(0).uniform(0, 10, (28, 2))
    design = pd.DataFrame({"x1": x[:, 0], "x2": x[:, 1], "y": 2 + 0.9 * x[:, 0] - 0.3 * x[:, 1]})
    design.assign(phase=["train"] * 16 + ["test"] * 12).to_csv(tmp_path / "plane.csv", index=False)
    options = "--x-range", 0, 10, "--y-range", 0, 10, "--model", "gp:mixture=L"
    plot = "--plot", tmp_path / "plane.png"
    status, output, _ = command("function", "predict", tmp_path / "plane.csv", *options, *plot)
    predicted = pd.read_csv(io.StringIO(output))
    assert status == 0 and (tmp_path / "plane.png").exists()
    np.testing.assert_allclose(predicted["mean"], predicted["y"], atol=0.01)

    truth = {"noise": 0.3, "response_sd": 0.01, "lapse": 0}
    people = function.simulate(
        tmp_path / "plane.csv",
        "gp:mixture=L",
        participants=16,
        settings=truth,
        x_range=(0, 10),
        y_range=(0, 10),
    )
    fit = function.fit(people, "gp:mixture=L,noise", response="least_squares", starts=2)
    assert fit.estimates["noise"] == pytest.approx(0.3, rel=0.1)


@pytest.mark.slow
@pytest.mark.longest
@pytest.mark.parametrize("start", ["linear", "sine"])
def test_chains_reach_the_prior_over_types(start):
    means = function.iterate(start, chains=2000, generations=300, trials=3, summary=True, seed=1)
    drawn = means.filter(like="drew_").to_numpy()
    prior = [0.5, 0.4, 0.09, 0.01]
    np.testing.assert_allclose(drawn[300], prior, atol=0.04)
    assert np.abs(drawn[1] - prior).max() > 0.04


def test_each_learner_is_trained_on_the_one_before(command, write, tmp_path):
    start = write("task,x,y\none,2,10\none,8,40\ntwo,2,45\ntwo,8,5\n")
    options = {"chains": 3, "generations": 2, "trials": 4, "x_range": (0, 10), "y_range": (0, 50)}
    table = function.iterate(start, "joined_dots", **options, plot=tmp_path / "chains.png")
    for _, chain in table.groupby("chain"):
        steps = [rows.sort_values("x") for _, rows in chain.groupby("generation")]
        for before, after in itertools.pairwise(steps):
            np.testing.assert_allclose(after["y"], np.interp(after["x"], before["x"], before["y"]))
    assert list(table.query("generation == 0")["y"]) == [10, 40, 45, 5, 10, 40]
    more = function.iterate(start, "joined_dots", **options | {"chains": 5})
    assert_frame_equal(more[: len(table)], table)
    status, output, _ = command("function", "iterate", "--model", "joined_dots", "--summary")
    assert status == 0 and pd.read_csv(io.StringIO(output))["correlation"][0] == pytest.approx(1)


def test_the_summary_of_chains_does_not_depend_on_a_dimensions_units():
    x = np.random.default_rng(0).uniform(size=(12, 2))
    start = pd.DataFrame({"x1": x[:, 0], "x2": x[:, 1], "y": x[:, 0]})
    found = [
        function.iterate(each, "last_y", chains=2, generations=1, summary=True)["correlation"][0]
        for each in (start, start.assign(x2=100 * start["x2"]))
    ]
    assert found[0] == pytest.approx(found[1])


def test_chains_can_start_from_a_built_in_design():
    found = function.iterate("delosh1997:linear:8", "last_y", chains=1, generations=1)
    assert found.query("generation == 0")["x"].nunique() == 8
