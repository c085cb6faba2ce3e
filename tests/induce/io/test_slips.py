"""Values that are not what they seem are read rightly, or named in a note."""

import io
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.stats import norm

from induce import Files, InputError, Prediction, causal, function
from induce.function.responses import Independent

INPUTS = Path(__file__).parents[2] / "data" / "inputs"
DISPLAY = {"x_range": (0, 100), "y_range": (0, 250)}


def test_a_value_outside_its_range_is_named_and_its_code_can_be_read_as_empty(command):
    arguments = ["function", "predict", INPUTS / "missing_code_feedback.csv", "--model", "last_y"]
    arguments += ["--x-range", 0, 100, "--y-range", 0, 250]
    notes = command(*arguments)[2]
    assert "row 5, column 'y': 1 value outside" in notes and "--missing -999" in notes
    _, output, notes = command(*arguments, "--missing", "-999", "--missing", "skipped")
    assert pd.read_csv(io.StringIO(output))["mean"].tolist() == [139, 139]
    assert notes == "Note: Read as empty by --missing: 1 cell of 'y'.\n"


@pytest.mark.parametrize("role", ["x", "y", "response"])
def test_every_role_has_its_count_and_first_rows(role, caplog):
    table = pd.DataFrame(
        {"x": np.arange(10.0, 70, 10), "y": [10, 90] * 3, "response": [20, 80] * 3}
    )
    table.loc[1:4, role] = 251
    function.predict(table, "last_y", **DISPLAY)
    assert f"index 1, index 2, index 3 and others, column {role!r}: 4 values" in caplog.text
    assert len(caplog.records) == 1


def test_a_rating_outside_its_declared_scale_is_named_by_predict(write, caplog):
    causal.predict(write("a,b,c,d,rating,rating_min,rating_max\n6,2,2,6,999,0,100\n"), "delta_p")
    assert "column 'rating': 1 value outside" in caplog.text


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_a_code_is_a_number_in_any_format_and_never_a_label(tmp_path, suffix):
    table = pd.DataFrame({"participant": 99, "x": [1, 2, 3], "y": [4.5, 99.0, 99.0], "age": 99})
    getattr(table, f"to_{suffix.replace('xlsx', 'excel')}")(path := tmp_path / f"t.{suffix}")
    result = function.predict(Files(path, missing=99), "last_y")
    assert result["mean"].tolist() == [4.5, 4.5]
    assert result[["participant", "age"]].astype(int).eq(99).all(axis=None)


def test_a_decimal_code_is_found_in_single_precision(tmp_path):
    table = pd.DataFrame({"x": [1, 2, 3], "y": [4.5, -99.9, np.nan]}, dtype="float32")
    table.to_parquet(path := tmp_path / "t.parquet")
    assert function.predict(Files(path, missing=-99.9), "last_y")["mean"].tolist() == [4.5, 4.5]


def test_a_code_is_read_beside_decimal_commas_and_before_a_filter(write):
    path = write("a;b;c;d;rating\n6;2;2;6;0,5\n1;1;1;1;−99,0\n2;2;2;2;.\n")
    result = causal.predict(Files(path, missing=[-99, "."], where="rating!="), "delta_p")
    assert result["rating"].tolist() == [0.5]


def test_a_run_with_other_codes_is_not_resumed(write, tmp_path):
    path, run = write("a,b,c,d,rating\n6,2,2,6,5\n"), {"run_folder": tmp_path / "run"}
    causal.simulate(Files(path, missing=5), "delta_p", **run)
    with pytest.raises(InputError, match="other settings"):
        causal.simulate(Files(path, missing=7), "delta_p", resume=True, **run)


def test_a_wild_response_is_a_lapse(caplog):
    path, options = INPUTS / "missing_code_response.csv", {"free": "noise", **DISPLAY}
    wild = function.fit(path, "gp:mixture=LQ", **options)
    assert "column 'response': 2 values outside" in caplog.text
    clean = function.fit(Files(path, missing=-999), "gp:mixture=LQ", **options)
    assert wild.estimates["response_sd"] == pytest.approx(clean.estimates["response_sd"], rel=0.1)


def test_the_density_on_the_display_is_the_plain_mixture():
    responses = np.array([0, 0.3, 0.9, 1])
    found = Independent(lapse=0.1).log_prob(Prediction(np.full(4, 0.4)), responses, responses > -1)
    assert found == pytest.approx(np.log(0.9 * norm.pdf(responses, 0.4, 0.1) + 0.1).sum())


def test_percent_cells_and_tiny_data_are_named(caplog):
    function.predict(INPUTS / "percent_cells.xlsx", "last_y", **DISPLAY)
    assert "'y' is formatted as percent" in caplog.text and "a tiny part" in caplog.text


def test_a_percent_sign_that_is_only_text_needs_no_note(tmp_path, caplog):
    book = openpyxl.Workbook()
    for row in (["x", "y", "share"], [10, 139, 0.5], [50, None, 0.5]):
        book.active.append(row)
    book.active["B2"].number_format, book.active["C2"].number_format = '0"%"', "0%"
    book.save(tmp_path / "t.xlsx")
    assert function.predict(tmp_path / "t.xlsx", "last_y", **DISPLAY)["mean"].item() == 139
    assert not caplog.text


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ((INPUTS / "total_row.csv").read_text(), "row 4"),
        ("task,a,b,c,d\nt1,6,2,2,6\nt2,4,4,4,4\nTotal (N=2),10,6,6,10\n", "row 4"),
        ("task,a,b,c,d\nt1,6,2,2,6\nt2,4,4,4,4\nSumme,10,6,6,10\n", "row 4"),
        ("a,b,c,d,task\n6,2,2,6,t1\n4,4,4,4,t2\n10,6,6,10,All\n", "row 4"),
        ("a,b,c,d\n6,2,2,6\n4,4,4,4\n10,6,6,10\n", "row 4"),
        ("participant,a,b,c,d\n" + "p,1,2,3,4\n" * 2 + "p,2,4,6,8\nq,1,1,1,1\n", "row 4"),
        ("task,a,b,c,d\nt1,6,2,2,6\nt2,4,4,4,4\nSumme,10,6,6,10\nMittel,5,3,3,5\n", "row 4"),
        ("participant,a,b,c,d\np,6,2,2,6\np,4,4,4,4\nAll,10,6,6,10\n" + "q,1,2,1,1\n" * 9, "row 4"),
        ("a,b,c,d\n6,2,2,6\n4,4,4,4\n10,6,6,9\n", None),
        ("a,b,c,d\n6,2,2,6\n6,2,2,6\n", None),
    ],
)
def test_a_total_is_named_whatever_its_label(write, caplog, text, place):
    causal.predict(write(text), "delta_p")
    assert f"{place}: the numbers are the sums" in caplog.text if place else not caplog.text


def test_a_total_of_trials_is_named_in_each_file(write, caplog):
    paths = [write("x,y,note\n10,40,\n30,80,\n40,120,Gesamt\n", f"{name}.csv") for name in "ab"]
    function.predict(paths, "last_y", **DISPLAY)
    assert "a.csv, row 4" in caplog.text and "b.csv, row 4: the numbers are the sums" in caplog.text


@pytest.mark.parametrize("name", ["Na", "none", "NA", "null"])
def test_a_cause_is_never_taken_for_an_empty_cell(write, name):
    text = (INPUTS / "cause_named_na.csv").read_text().replace("Na", name)
    assert causal.predict(write(text), "delta_p")["judged"].tolist() == [name, "K"]


def test_the_empty_cells_of_r_stay_empty_beside_such_a_cause(write):
    text = (INPUTS / "cause_named_na.csv").read_text().replace(",\n", ",NA\n")
    assert causal.predict(write(text), "delta_p")["judged"].tolist() == ["Na", "K"]


def test_a_filter_names_the_label_that_it_takes_for_empty(write, caplog):
    path = write("drug,a,b,c,d\nnone,1,1,1,1\nnew,6,2,2,6\n")
    causal.predict(Files(path, where="drug!="), "delta_p")
    assert "takes 'none' for an empty cell" in caplog.text


def test_roles_in_another_letter_case_are_named_if_other_columns_could_serve(write, caplog):
    causal.predict(INPUTS / "four_groups.csv", "delta_p")
    assert "'A' as a, 'B' as b, 'C' as c, 'D' as d" in caplog.text and "'nA'" in caplog.text
    function.predict(INPUTS / "row_numbers_named_x.csv", "last_y", **DISPLAY)
    assert "'X' as x" in caplog.text and "'dose'" in caplog.text
    caplog.clear()
    function.predict(INPUTS / "row_numbers_named_x.csv", "last_y", columns={"x": "dose"}, **DISPLAY)
    causal.predict(write("A,B,C,D,remark\n6,2,2,6,fine\n"), "delta_p")
    assert not caplog.text


def two_parts(first, second, x=None, labels=("one", "two"), tests=(90, 95)):
    """Two runs of 20 training trials and a test, with feedback by the two functions."""
    x = np.tile(np.linspace(5, 80, 20), (2, 1)) if x is None else x
    parts = [
        pd.DataFrame({"part": label, "x": [*own, test], "y": [*rule(own), np.nan]})
        for label, own, rule, test in zip(labels, x, (first, second), tests, strict=True)
    ]
    return pd.concat(parts, ignore_index=True)


def test_conditions_that_are_learned_as_one_are_named(caplog):
    rng = np.random.default_rng(0)
    scattered = rng.uniform(5, 80, (2, 20))

    def noisy(x):
        return 40 + 2 * x + rng.normal(0, 8, len(x))

    for table, sign in [
        (two_parts(lambda x: 2 * x, lambda x: 2.2 * x, labels=(1, 2)), "conflicting feedback"),
        (two_parts(noisy, lambda x: 200 - 2 * x, scattered), "conflicting feedback"),
        (two_parts(noisy, lambda x: 200 - 2 * x).sample(frac=1, random_state=0), "conflicting"),
        (two_parts(noisy, lambda x: 200 - 2 * x, labels=(1, 2)).sort_values("x"), "conflicting"),
        (two_parts(noisy, lambda x: 200 - 2 * x).rename(columns={"part": "block"}), "task=block"),
        (two_parts(noisy, noisy, scattered, tests=(90, 90)), "repeated tests"),
        (two_parts(noisy, noisy, scattered), None),
        (two_parts(lambda x: 2 * x, lambda x: 2 * x), None),
    ]:
        caplog.clear()
        function.predict(table, "last_y", given="all", **DISPLAY)
        assert sign in caplog.text if sign else not caplog.text
    function.predict(INPUTS / "two_conditions.csv", "last_y", **DISPLAY)
    assert "--column task=condition" in caplog.text


def test_causal_problems_that_are_counted_as_one_are_named(caplog):
    trials = pd.DataFrame({"drug": np.repeat(["old", "new"], 8), "cause": [1, 0] * 8})
    trials["effect"] = trials["cause"] * (trials["drug"] == "new")
    causal.predict(trials, "delta_p", by_trial=True)
    assert "--column task=drug" in caplog.text


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("shift_jis", ["山田太郎", "佐藤花子"]),
        ("gbk", ["王芳", "李娜", "刘洋"]),
        ("cp1250", ["Dvořák", "Šťastný"]),
        ("cp1251", ["Мария", "Пётр"]),
    ],
)
def test_a_guessed_encoding_is_named_and_can_be_given(write, command, encoding, labels):
    text = "task,a,b,c,d\n" + "".join(f"{label},6,2,2,6\n" for label in labels)
    arguments = ["causal", "predict", write(text, encoding=encoding), "--model", "delta_p"]
    assert "encoding is guessed to be" in command(*arguments)[2]
    _, output, notes = command(*arguments, "--encoding", encoding)
    assert pd.read_csv(io.StringIO(output))["task"].tolist() == labels and not notes
    assert "is not in the encoding utf-8" in command(*arguments, "--encoding", "utf-8")[2]
    assert "There is no encoding" in command(*arguments, "--encoding", "klingon")[2]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_unicode_needs_no_guess_however_late_its_first_accent(write, caplog, encoding):
    text = "task,a,b,c,d\n" + f"{'plain' * 200},6,2,2,6\n" * 300 + "José 😀,1,1,1,1\n"
    assert causal.predict(write(text, encoding=encoding), "delta_p")["task"].iloc[-1] == "José 😀"
    assert not caplog.text


def test_sound_tables_get_no_note(write, tmp_path, caplog):
    function.predict(write("x,y\n10,20\n20,40\n30,60\n40,80\n100,\n"), "last_y", **DISPLAY)
    trials = pd.DataFrame(
        np.random.default_rng(0).integers(2, size=(24, 2)), columns=["cause", "effect"]
    )
    causal.predict(
        trials.assign(image=trials["effect"].map({0: "well", 1: "ill"})), "pci", by_trial=True
    )
    people = function.simulate("delosh1997:linear:8", "joined_dots", settings={"response_sd": 0.3})
    assert people["response"].max() > 250
    function.predict(people, "last_y")
    assert not caplog.text


def test_one_code_may_stand_for_every_empty_cell(write):
    text = "judged,rating,cause_A,cause_9,effect\n.,.,1,0,1\n.,-9.99e+02,0,1,0\n"
    text += "A,50,.,.,.\n9,9,.,.,.\n"
    result = causal.predict(Files(write(text), missing=[".", -999, 9]), "delta_p")
    assert result["judged"].tolist() == ["A", "9"]
    np.testing.assert_array_equal(result["rating"], [50, np.nan])


def test_a_guess_is_named_beside_the_error_that_it_may_explain(write, caplog):
    with pytest.raises(InputError, match="no column 'size'"):
        causal.predict(
            Files(write("Größe,a,b,c,d\n1,6,2,2,6\n", encoding="cp1252"), where="size=1")
        )
    assert "encoding is guessed to be" in caplog.text


@pytest.mark.parametrize("numbers", [[1, 3, 4, 2], [1, 2, 3, 4], [1, 2, 1, 2]])
def test_rows_that_go_against_their_trial_numbers_get_a_note(numbers, caplog):
    table = pd.DataFrame({"trial": numbers, "x": [1, 2, 3, 4], "y": [1, 2, 3, None]})
    function.predict(table, "last_y")
    assert ("'trial' falls within an episode" in caplog.text) == (numbers[1] == 3)


@pytest.mark.parametrize(
    ("labels", "are_one"),
    [
        (["12", "12.0"], True),
        ([0.3, 0.1 * 3], True),
        (["1.1", "1.10"], False),
        (["1", "01"], False),
    ],
)
def test_a_number_that_was_saved_in_two_ways_is_one_label(labels, are_one, caplog):
    table = pd.DataFrame({"task": labels, "x": [10, 20], "y": [50, np.nan]})
    table = pd.concat([table.iloc[1:].assign(y=30), table], ignore_index=True)
    found = function.predict(table, "last_y", **DISPLAY)
    assert found["mean"].item() == pytest.approx(50 if are_one else 30)
    assert ("are one task" in caplog.text) == are_one


def test_a_copied_file_a_restart_and_the_order_of_one_persons_files_are_named(write, caplog):
    text = "participant,trial_index,x,y\n7,0,10,20\n7,1,20,30\n7,0,10,20\n7,1,30,\n"
    files = [write(text, name) for name in ("block10.csv", "block2.csv")]
    function.predict(files, "last_y", **DISPLAY)
    assert "block2.csv is an exact copy of" in caplog.text
    assert "in this order: block10.csv, block2.csv" in caplog.text
    assert "no run was begun twice" in caplog.text


def test_a_prediction_from_no_training_is_noted(caplog):
    table = pd.DataFrame({"participant": ["001", "1"], "x": [10, 20], "y": [30, None]})
    function.predict(table, "last_y", **DISPLAY)
    assert "index 1: this episode has no training trials" in caplog.text


def test_a_date_in_a_workbook_matches_without_its_time(tmp_path):
    days = pd.to_datetime(["2026-05-01", "2026-05-02"])
    table = pd.DataFrame({"day": days, "a": [1, 2], "b": 1, "c": 1, "d": 1})
    table.to_excel(path := tmp_path / "days.xlsx", index=False)
    assert causal.predict(Files(path, where="day!=2026-05-01"), "delta_p")["a"].tolist() == [2]


def test_a_signed_range_of_priors_is_noted(caplog):
    table = pd.DataFrame({"a": [2], "b": 6, "c": 6, "d": 2, "prior": -80})
    causal.predict(table, prior_range=(-100, 100))
    assert "-100 is read as certainly none" in caplog.text


@pytest.mark.parametrize(("a", "is_noted"), [(10, False), (11, True)])
def test_groups_beyond_those_that_support_people_knows_are_noted(caplog, a, is_noted):
    causal.predict(pd.DataFrame({"a": [a], "b": 0, "c": 2, "d": 0}), "support_people")
    assert ("over 5 times the other" in caplog.text) == is_noted
