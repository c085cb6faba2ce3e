"""How a table becomes episodes, and answers become a table."""

import jax
import numpy as np
import pandas as pd
import pytest

import induce
from induce import InputError
from induce.execution import devices
from induce.function import predict
from induce.function.batching.episodes import Rows, TrialEpisodes

MIXED = "x,y\n0,10\n1,\n2,20\n3,\n4,60\n"


@pytest.mark.parametrize(
    ("options", "x", "seen", "means"),
    [
        ({}, [1, 3], [1, 2], [10, 15]),
        ({"given": "all"}, [1, 3], [3, 3], [30, 30]),
        ({"rows": "train"}, [0, 2, 4], [3, 3, 3], [30, 30, 30]),
        ({"rows": "train", "given": "earlier"}, [0, 2, 4], [0, 1, 2], [0, 10, 15]),
        ({"rows": "all"}, [0, 1, 2, 3, 4], [3, 1, 3, 2, 3], [30, 10, 30, 15, 30]),
    ],
)
def test_rows_and_given(write, running_mean, options, x, seen, means):
    result = predict(write(MIXED), running_mean, y_range=(0, 100), **options)
    assert (list(result["x"]), list(result["n_seen"])) == (x, seen)
    np.testing.assert_allclose(result["mean"], means)


def test_a_test_rows_y_teaches_nothing(write, running_mean):
    text = "phase,x,y\nTraining,0,1\ntransfer,1,99\ntrain,2,3\ntest,3,99\n"
    np.testing.assert_allclose(predict(write(text), running_mean)["mean"], [1, 2])


def test_labels_stay_text_and_taken_names_are_kept(write, running_mean):
    text = "participant,x,y,mean,code\n007,0,1,a,01\n7,0,5,b,1e3\n007,1,3,c,NA\n"
    result = predict(write(text), running_mean)
    assert list(result["participant"]) == ["007", "7", "007"]
    assert (list(result["mean_input"]), list(result["code"])) == (list("abc"), ["01", "1e3", "NA"])
    np.testing.assert_allclose(result["mean"], [2, 5, 2])


def test_scales(write, running_mean, caplog):
    text = "task,x,y,x_min,x_max\na,5,1,0,20\nb,5,1,,\nb,7,1,,\nc,-3,1,,\n"
    declared = predict(write(text), running_mean, x_range=(0, 10), y_range=(0, 1))
    np.testing.assert_allclose(declared["unit_x"], [0.25, 0.5, 0.7, -0.3])
    assert len(caplog.records) == 1 and "row 5, column 'x': 1 value outside" in caplog.text
    np.testing.assert_allclose(predict(write(text), running_mean)["unit_x"], [0.25, 0, 1, 0])
    assert "No x scale is declared for 2 episodes" in caplog.text


def test_columns_settings_and_dimensions(write, running_mean):
    path = write("x1,dose,out\n0,2,0\n1,4,10\n")
    options = {"columns": {"x2": "dose", "y": "out"}, "settings": {"shift": "0.1"}}
    result = predict(path, running_mean, **options)
    np.testing.assert_allclose(result[["unit_x", "mean"]], [[0, 6], [1, 6]])
    with pytest.raises(InputError, match="cannot take stimuli of several dimensions"):
        predict(path, "alm", columns=options["columns"])


def test_a_sorted_file_draws_a_warning(write, running_mean, caplog):
    predict(write("x,y\n0,\n1,1\n"), running_mean)
    assert "row 2: a test trial comes before all of its episode's training" in caplog.text


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("Subject,x,y\n1,0,1\n2,0,1\n", "add --column participant=Subject"),
        ("x0,x1,y\n0,0,1\n", "Not part of the stimulus: 'x0'"),
        ("x,y\n0,1\n1,96\n", "row 3, column 'y': 1 value outside the declared range"),
    ],
)
def test_likely_mistakes_draw_a_note(write, running_mean, caplog, text, note):
    predict(write(text), running_mean, x_range=(0, 1), y_range=(0, 1))
    assert note in caplog.text


def test_roles_are_found_in_the_index_and_where_they_are_named(running_mean):
    table = pd.DataFrame({"participant": ["a", "b"], "x": 0, "u": 0, "v": 0.7, "y": [1, 3]})
    columns = {"x1": "u", "x2": "v"}
    result = predict(table.set_index("participant"), running_mean, columns=columns, x_range=(0, 1))
    np.testing.assert_allclose(result[["unit_x", "mean"]], [[0.7, 1], [0.7, 3]])


def test_one_bad_episode_spares_the_others(write, running_mean, caplog):
    result = predict(write("task,x,y\na,0,1\na,1,\nb,0,inf\nb,1,\n"), running_mean)
    assert list(result["status"]) == ["ok", "invalid_input"]
    np.testing.assert_allclose(result["mean"], [1, np.nan])
    assert "row 4, column 'y'" in caplog.text


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "is empty"),
        ("x,y\n", {}, "no rows of data"),
        ("dose,y\n1,2\n", {}, "no column 'x'.*--column x=NAME"),
        ("x,y,y\n1,2,3\n", {}, "2 columns 'y'"),
        ("x,y\n1,2\n\n3,four\n", {}, "row 4, column 'y': 'four' is not a number"),
        ("x,y\n1,2\n3,4,5\n", {}, "line 3"),
        ("x,y,phase\n1,2,practice\n", {}, "row 2, column 'phase': 'practice' is not one of"),
        ("x,y,task\n1,2,a\n1,2,\n", {}, "row 3, column 'task': an empty cell needs a label"),
        ("x,y,x_min,x_max\n1,2,5,0\n", {}, "Make x_min lower"),
        (MIXED, {"x_range": (1, 1)}, "x range"),
        (MIXED, {"model": "gpt"}, "no model 'gpt'"),
        (MIXED, {"model": "alm", "engine": "map"}, "no ALM setting 'engine'"),
        (MIXED, {"settings": {"noise": "-1"}}, "noise must be a number from"),
        (MIXED, {"settings": {"length_min": 20}}, "must be below length_max"),
        (MIXED, {"plot": "figure.doc"}, "endings"),
        (MIXED, {"columns": {"x": "y"}}, "'y' was given another role"),
        (MIXED, {"columns": {"x": "y", "y": "y"}}, "given 2 roles"),
        (MIXED, {"y_range": 5}, "y range"),
        (MIXED, {"seed": -1}, "seed"),
    ],
)
def test_mistakes_name_the_place_and_the_cure(write, text, options, message):
    with pytest.raises(InputError, match=message):
        predict(write(text), **options)


def test_too_many_stimuli_are_refused():
    with pytest.raises(InputError, match="limit of 1000 distinct stimuli"):
        predict(pd.DataFrame({"x": np.arange(1001), "y": 0}))


def test_chunks_and_neighbours_change_nothing(running_mean, monkeypatch):
    rng = np.random.default_rng(0)
    people = rng.permutation(np.repeat(np.arange(40), rng.integers(1, 9, 40)))
    table = pd.DataFrame({"participant": people, "x": 0.5, "y": rng.random(len(people))})
    whole = predict(table, running_mean)
    np.testing.assert_allclose(whole["mean"], table.groupby("participant")["y"].transform("mean"))
    assert whole["luck"].nunique() == 40
    assert not set(predict(table, running_mean, seed=1)["luck"]) & set(whole["luck"])
    monkeypatch.setattr(devices, "_NUMBERS_ON_CPU", 1000)
    pd.testing.assert_frame_equal(predict(table, running_mean, device="cpu"), whole)


def test_ragged_episodes_compile_once_in_double_precision(without_rehearsal):
    traces = []

    class Counting(induce.function.Model):
        def predict(self, cache, episode, key):
            traces.append(episode.y.dtype)
            return induce.Prediction(episode.y.sum())

    people = np.repeat(np.arange(60), np.arange(60) + 1)
    table = pd.DataFrame({"participant": people, "x": np.arange(len(people)), "y": 1.0})
    with jax.enable_x64(False):
        predict(table, Counting())
        assert not jax.config.jax_enable_x64
    assert traces == [np.float64]


def test_orders_that_are_each_others_inverse_are_not_taken_for_one():
    x, y = np.array([1.0, 2, 0, 2, 0, 1, 0, 1, 2, 1, 2, 0]), np.zeros(12)
    training = Rows(np.arange(4).repeat(3), x[:, None])
    queries = Rows(np.arange(4), np.zeros((4, 1)))
    parts = TrialEpisodes(training, y, queries, np.full(4, 3), np.zeros((4, 2)), False).parts
    assert pd.factorize(parts["shown"])[0].tolist() == [0, 1, 2, 0]
    assert len({*parts["design"]}) == 1


def test_a_note_calls_a_model_what_the_user_does(caplog):
    predict(pd.DataFrame({"x": [0.1, 0.5, 0.7], "y": [0.1, 0.5, None]}), "gp_people")
    assert "gp_people answers within the display" in caplog.text


def test_options_may_come_as_they_do_in_a_notebook():
    table = pd.DataFrame({"x": [0, 2, 4, 3], "y": [0, 4, 8, None]})
    plain = {"x_range": (0, 4), "y_range": (0, 10), "settings": {"learning_rate": 0.3}}
    found = predict(
        table.set_axis([0, 1], axis="columns"),
        "alm",
        columns={"x": 0, "y": 1},
        x_range=table["x"].agg(["min", "max"]),
        y_range=np.array([0, 10]),
        settings=pd.Series(plain["settings"]),
    )
    assert found["mean"].item() == predict(table, "alm", **plain)["mean"].item()


def test_a_fit_keeps_its_range_when_the_callers_list_changes():
    table = pd.DataFrame({"x": range(6), "y": [0, 2, *[None] * 4], "response": [0, 2, 3, 7, 8, 9]})
    fit = induce.function.fit(table, "line", x_range=(ends := [0, 10]), y_range=(0, 10), starts=1)
    ends[1] = 1000
    assert list(fit.reading["x_range"]) == [0, 10]
