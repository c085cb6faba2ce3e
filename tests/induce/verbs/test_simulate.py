import numpy as np
import pandas as pd
import pytest
from scipy import stats

import induce
from induce import causal, function
from induce.execution import devices
from induce.verbs import simulate as simulation

PEOPLE = {"vary": {"learning_rate": "uniform:0.1,0.9"}, "feedback_noise": 3, "rows": "all"}


def test_a_person_depends_on_the_seed_and_their_number_alone(bend, monkeypatch):
    few = function.simulate(bend, "exam", participants=3, seed=4, **PEOPLE)
    other_seed = function.simulate(bend, "exam", participants=3, seed=5, **PEOPLE)
    monkeypatch.setattr(simulation, "ROWS_AT_ONCE", 2 * len(bend))
    monkeypatch.setattr(devices, "_NUMBERS_ON_CPU", 2**16)
    many = function.simulate(bend, "exam", participants=7, seed=4, **PEOPLE)
    pd.testing.assert_frame_equal(many[: len(few)], few, rtol=1e-10)
    assert many["true_learning_rate"].nunique() == 7
    assert not set(few["response"]) & set(other_seed["response"])


def test_each_has_their_own_order_and_noise_and_predict_agrees(bend):
    fixed = {"learning_rate": 0.3, "response_sd": 0.05, "lapse": 0}
    table = function.simulate(
        bend, "exam", participants=200, settings=fixed, feedback_noise=3, rows="all"
    )
    blocks = table.groupby(["participant", "block", "phase"])["x"]
    assert blocks.agg(tuple).nunique() > 400
    assert blocks.agg(frozenset).nunique() == 2
    training = table[table["phase"] == "train"]
    assert stats.kstest((training["y"] - training["y_true"]) / 3, "norm").pvalue > 0.01
    assert stats.kstest((table["response"] - table["mean"]) / 5, "norm").pvalue > 0.01
    # Alone, the last two share no work with anyone.
    last = table.query("participant > 198")
    again = function.predict(last, "exam:learning_rate=0.3", rows="all", given="earlier")
    np.testing.assert_allclose(again["mean"], last["mean"], atol=1e-8)


@pytest.mark.slow
def test_a_gp_learning_curve_is_the_prediction_from_the_trials_before(bend):
    table = function.simulate(bend, participants=1, feedback_noise=2, rows="all")
    training = table[table["phase"] == "train"].drop(columns=["mean", "sd", "status"])
    curve = function.predict(training, rows="train", given="earlier")
    episodes = [
        training[: turn + 1].assign(task=turn, phase=["train"] * turn + ["test"])
        for turn in range(len(training))
    ]
    afresh = function.predict(pd.concat(episodes, ignore_index=True))
    assert set(curve["status"]) == {"ok"}
    assert list(curve["n_seen"]) == list(range(12))
    tolerance = 2 * np.maximum(0.2, 0.02 * afresh["sd"].to_numpy())
    for found in (curve, table[:12]):
        assert np.all(np.abs(found["mean"].to_numpy() - afresh["mean"].to_numpy()) < tolerance)


def test_a_summary_and_a_file_hold_what_the_table_does(bend, monkeypatch, tmp_path):
    monkeypatch.setattr(simulation, "ROWS_AT_ONCE", 2 * len(bend))
    options = {"participants": 7, **PEOPLE}
    table = function.simulate(bend, "exam", **options)
    summary = function.simulate(bend, "exam", summary=True, plot=tmp_path / "a.png", **options)
    tests = table[table["phase"] == "test"].groupby("x")["response"]
    errors = (table["response"] - table["y_true"]).abs()[table["phase"] == "train"]
    blocks = errors.groupby([table["block"], table["participant"]]).mean().groupby("block")
    for phase, values in (("test", tests), ("train", blocks)):
        rows = summary[summary["phase"] == phase]
        np.testing.assert_allclose(rows[["mean", "sd"]], values.agg(["mean", "std"]))
        ends = stats.t.interval(0.95, 6, values.mean(), values.sem())
        np.testing.assert_allclose(rows[["lower", "upper"]].T, ends)
    for name, read in (("a.csv", pd.read_csv), ("a.parquet", pd.read_parquet)):
        function.simulate(bend, "exam", out=tmp_path / name, **options)
        np.testing.assert_allclose(read(tmp_path / name)["response"], table["response"])


def test_a_built_in_design():
    table = function.simulate("delosh1997:quadratic:20", "last_y", participants=2)
    assert table.groupby("phase").size().to_dict() == {"test": 90, "train": 400}
    np.testing.assert_allclose(table["y_true"], 210 - (table["x"] - 50) ** 2 / 12)


@pytest.mark.slow
def test_causal_people_have_their_own_outcomes_and_parameters(tables):
    options = {"vary": {"weight": "uniform:0.5,1"}, "resample": True, "rating_range": (0, 7)}
    many = causal.simulate(tables, "weighted_delta_p", participants=400, **options)
    few = causal.simulate(tables, "weighted_delta_p", participants=2, **options)
    pd.testing.assert_frame_equal(many[: len(few)], few)
    np.testing.assert_allclose(many["mean"], (many["a"] - many["true_weight"] * many["c"]) / 8)
    cells = many.groupby("condition")[["a", "c"]]
    np.testing.assert_allclose(cells.mean(), tables[["a", "c"]], atol=0.25)
    np.testing.assert_allclose(cells.var()["a"], tables["a"] * tables["b"] / 8, atol=0.45)
    assert many["rating"].agg(["min", "max"]).tolist() == [0, 7]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"participants": 0}, "participants"),
        ({"participants": 10**7}, "--summary"),
        ({"vary": {"noise": "gamma:1,2"}}, "no distribution"),
        ({"vary": {"nose": 0.1}}, "noise"),
        ({"vary": {"noise": 0.1}, "settings": {"noise": 0.2}}, "both set"),
        ({"model": "gp:noise0.1"}, "noise0.1"),
        ({"model": "gp:noise=0.1", "settings": {"noise": 0.2}}, "twice"),
        ({"feedback_noise": -1}, "Feedback noise"),
        ({"model": "alm", "response": "draw"}, "draws"),
    ],
)
def test_refusals(bend, options, message):
    with pytest.raises(induce.InputError, match=message):
        function.simulate(bend, **options)


def test_a_summary_of_peoples_own_stimuli_gets_a_note(caplog):
    design = pd.DataFrame({"participant": [1, 1, 2, 2], "x": [1, 2, 1, 3], "y": [1, None] * 2})
    function.simulate(design, "last_y", summary=True)
    assert "rows of the summary are of one person" in caplog.text


@pytest.mark.slow
def test_a_draw_is_one_curve_up_to_its_limit():
    def drawn(tests):
        design = pd.DataFrame({"x": [0.1, 0.2, *np.linspace(0.5, 1, tests)]})
        design["y"] = pd.Series([0.3, 0.6])
        options = {"settings": {"jitter": 1e-3, "mixture": "L", "noise": 0.2}, "order": "given"}
        return function.simulate(design, response="draw", x_range=(0, 1), y_range=(0, 1), **options)

    assert drawn(1100)["response"].diff().abs().max() < 0.01
    with pytest.raises(induce.InputError, match="2,049 responses"):
        drawn(2049)


def test_a_priors_upper_bound_can_be_varied(bend):
    varied = {"length_max": "uniform:1,2"}
    people = induce.function.simulate(bend, "gp:mixture=R", participants=2, vary=varied)
    assert people["true_length_max"].between(1, 2).all()


@pytest.mark.parametrize("lists", [2, 3, 16])
def test_groups_are_equal_at_any_size_and_cross_the_designs_lists(lists):
    design = pd.DataFrame({"participant": range(lists), "a": range(lists), "b": 2, "c": 2, "d": 2})
    people = causal.simulate(design, "delta_p", groups={"g": "w,x,y,z"})
    assert len(people[["a", "g"]].drop_duplicates()) == len(people) == 4 * lists
    so_far = pd.get_dummies(people["g"]).cumsum()
    assert (so_far.max(axis=1) - so_far.min(axis=1)).max() == 1


def test_a_designs_own_labels_of_blocks_are_kept():
    design = pd.DataFrame({"block": ["warm", "main", "end"], "x": [1, 2, 3], "y": [1, 2, None]})
    people = function.simulate(design, "last_y")
    assert list(people["block_input"]) == ["warm", "main", "end"]
    assert "block_input" not in function.simulate(design.assign(block=[1, 2, 2]), "last_y")


def test_a_parameter_named_like_a_source_of_noise_is_drawn_apart_from_it():
    class Level(induce.function.Model):
        feedback: float = induce.parameter(0, -9, 9, "It is the answer")

        def predict(self, cache, episode, key):
            return induce.Prediction(self.feedback + 0 * episode.queries[:, 0])

    design = pd.DataFrame({"x": [0, 1], "y": [0.5, np.nan]})
    options = {"vary": {"feedback": "normal:0,1"}, "feedback_noise": 0.05, "y_range": (0, 1)}
    people = induce.function.simulate(design, Level(), participants=400, **options).dropna(
        subset="y"
    )
    assert abs(people["y"].corr(people["true_feedback"])) < 0.15


def test_a_design_keeps_its_own_block_input():
    design = pd.DataFrame({"x": [1, 2], "y": [1, None], "block": [0, 0], "block_input": "mine"})
    assert set(function.simulate(design, "last_y")["block_input_input"]) == {"mine"}
