"""A table as it is really saved gives the clean one's result, or a message that names the cause."""

import gzip
import io
import os
import re
import signal
import subprocess
import sys
import time
import zipfile

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from induce import Files, InputError, causal, function
from induce.io import writing

CLEAN = "participant,x,y\nJosé,0.5,10.25\nJosé,1,20\nJosé,2,\n007,0,-3.5\n007,1,\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
UNTIDY = "\ufeff Participant , X,Y,\r\nJosé,0.5, 10.25,\r\n\r\n JOSÉ ,1,2e1,\r\n"
UNTIDY += "Jose\u0301,2,null,\r\n007,0,-3.5,\r\n007,1,None,\r\n,,,\r\n"
FROM_R = '"","participant","x","y"\n"1","José",0.5,10.25\n"2","José",1,20\n"3","José",2,NA\n'
FROM_R += '"4","007",0,-3.5\n"5","007",1,NA\n'


def answers(source, model):
    result = function.predict(source, model, x_range=(0, 2), y_range=(-50, 50))
    return result[["mean", "unit_x", "n_seen"]].to_numpy()


EXPECTED = [[15.125, 1, 2], [-3.5, 0.5, 1]]


@pytest.mark.parametrize(
    ("text", "encoding", "note"),
    [
        (CLEAN, "utf-8", None),
        (CLEAN.replace("é", "e"), "ascii", None),
        (FROM_R, "utf-8", None),
        (CLEAN.replace(",", "\t"), "utf-16", None),
        (CLEAN, "cp1252", "encoding is guessed to be"),
        (SEMICOLONS, "utf-8-sig", "read as decimal marks"),
        (SEMICOLONS.replace(";", "\t"), "utf-8", "read as decimal marks"),
        ("Study 2, day 1\n\n" + SEMICOLONS, "cp1252", "2 rows above the column names"),
        ("sep=;\n" + SEMICOLONS, "utf-8", "1 row above"),
        (UNTIDY, "utf-8", "2 rows with nothing in them"),
        (UNTIDY, "utf-8", "are one participant, such as 'José' and 'JOSÉ'"),
        (CLEAN + "Total,4.5,26.75\n", "utf-8", "1 row of totals"),
        (CLEAN + "Total,4.5,26.75\nMean,0.9,8.9\n", "utf-8", "2 rows of totals"),
        (("Study 2\n\n" + CLEAN).replace("\n", "\r"), "utf-8", "2 rows above the column names"),
        (CLEAN.replace("-", "−"), "utf-8", None),
        (SEMICOLONS.replace("-", "−"), "utf-8", "read as decimal marks"),
    ],
)
def test_text_files(write, running_mean, caplog, text, encoding, note):
    np.testing.assert_allclose(answers(write(text, encoding=encoding), running_mean), EXPECTED)
    assert note in caplog.text if note else not caplog.text


def test_other_formats(running_mean, tmp_path):
    table = pd.read_csv(io.StringIO(CLEAN), dtype={"participant": str})
    table.to_excel(tmp_path / "t.xlsx", index=False, startrow=2)
    table.to_parquet(tmp_path / "t.parquet")
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(SEMICOLONS.encode("cp1252")))
    for path in tmp_path.iterdir():
        np.testing.assert_allclose(answers(path, running_mean), EXPECTED)
        assert list(function.predict(path, running_mean)["participant"]) == ["José", "007"]


def test_one_file_for_each_participant(write, running_mean, tmp_path, command):
    first = write("x,y\n0.5,10.25\n1,20\n2,\n", "a.csv")
    second = write("Y;X\n-3,5;0\n;1\n", "b.csv")
    for source in ([first, second], tmp_path / "*.csv"):
        np.testing.assert_allclose(answers(source, running_mean), EXPECTED)
    assert list(function.predict([first, second], running_mean)["participant"]) == ["a", "b"]
    assert "is the input" in command("function", "predict", first, second, "--out", second)[2]
    with pytest.raises(InputError, match=r"c\.csv, row 3, column 'y': 'four'"):
        answers([first, write("x,y\n1,2\n3,four\n", "c.csv")], running_mean)
    with pytest.raises(InputError, match=r"d\.csv has no column 'y'"):
        answers([first, write("x,z\n1,2\n", "d.csv")], running_mean)


def test_a_row_filter(write, caplog):
    path = write("kind,ok,cause,effect\nintro,1,Welcome,\nTrial,1.0,Yes,TRUE\ntrial,,no,no\n")
    for where, cells in (
        (["kind=trial,other"], [1, 0, 0, 1]),
        (["kind!=intro", "ok=1"], [1, 0, 0, 0]),
    ):
        assert causal.predict(Files(path, where=where))[list("abcd")].to_numpy().tolist() == [cells]
    assert "1 row failing --where kind!=intro; 1 row failing --where ok=1" in caplog.text
    assert causal.predict(Files(path, where="ok="))["d"].item() == 1
    for where, message in (("type=a", "no column 'type'"), ("kind=a", "Check --where")):
        with pytest.raises(InputError, match=message):
            causal.predict(Files(path, where=where))


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ('x,y\n1,"1,250"\n', "t.csv", "row 2, column 'y': '1,250' may have a decimal mark"),
        ("x;y\n0,5;1.250\n", "t.csv", "'1.250' may have a decimal mark"),
        ("Title\n\nx,y\n1,2\n3,four\n", "t.csv", "row 5, column 'y'"),
        ("task,x,y\n" + "first,1,2\n" * 30 + "a\0b,1,2\n", "t.csv", "NULL byte"),
        ("x,y\n1,2\n", "t.xlsx", "not a readable table"),
        ("x,y\n1,2\n", "t.csv.gz", "Not a gzipped file"),
        ("\0\1\2\3" * 9, "t.csv", "not plain text"),
    ],
)
def test_what_is_unclear_is_refused(write, text, name, message):
    with pytest.raises(InputError, match=message):
        function.predict(write(text, name))


@pytest.mark.parametrize("verb", ["predict", "simulate"])
def test_no_label_becomes_a_formula_and_each_reads_back(command, write, tmp_path, verb):
    path, out = write("task,=note,a,b,c,d\n=1+1,-2.5,6,2,2,6\n@x,-y,1,1,1,1\n"), tmp_path / "o.csv"
    assert command("causal", verb, path, "--out", out)[0] == 0
    for written in (out, io.StringIO(command("causal", verb, path)[1])):
        table = pd.read_csv(written, dtype=str).sort_values("task", ignore_index=True)
        expected = pd.DataFrame({"task": ["'=1+1", "'@x"], "'=note": ["-2.5", "'-y"]})
        assert_frame_equal(table[expected.columns], expected)
    assert set(causal.predict(out)["task"]) == {"=1+1", "@x"}


def test_a_failed_write_keeps_the_earlier_output(write):
    def parts():
        yield pd.DataFrame({"a": [1]})
        raise KeyboardInterrupt

    path = write("earlier")
    with pytest.raises(KeyboardInterrupt):
        writing.write_in_parts(parts(), path)
    assert path.read_text() == "earlier" and list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("step", ["mkdir", "replace", "rmdir"])
@pytest.mark.parametrize("is_done", [False, True])
def test_an_interrupt_at_any_step_of_a_write_leaves_no_draft(write, monkeypatch, step, is_done):
    path, usual = write("earlier"), getattr(os, step)

    def interrupted(*arguments, **options):
        monkeypatch.setattr(os, step, usual)
        if is_done:
            usual(*arguments, **options)
        raise KeyboardInterrupt

    monkeypatch.setattr(os, step, interrupted)
    with pytest.raises(KeyboardInterrupt), writing.replacing(path) as draft:
        draft.write_text("later")
    assert path.read_text() in ("earlier", "later") and list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no polite kill")
def test_a_terminated_command_leaves_no_draft(write, tmp_path):
    out = write("earlier", "out.csv")
    arguments = [
        "-m",
        "induce",
        "causal",
        "simulate",
        "buehner2003",
        "--participants",
        "50000000",
        "--out",
    ]
    environment = {**os.environ, "JAX_COMPILATION_CACHE_DIR": ""}
    with subprocess.Popen([sys.executable, *arguments, out], env=environment) as process:
        while process.poll() is None and not any(tmp_path.glob("*.run/piece-*")):
            time.sleep(0.1)
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 130
    assert out.read_text() == "earlier" and not any(tmp_path.rglob(".induce-*"))


def test_a_filter_can_leave_out_whole_files(write, running_mean, caplog):
    paths = [write("x,y\n1,2\n2,\n", f"{name}.csv") for name in "abc"]
    result = function.predict(Files(*paths, where="participant!=b,dd"), running_mean)
    assert list(result["participant"]) == ["a", "c"] and "No row has 'dd'" in caplog.text


def test_a_filter_reads_decimals_as_numbers_and_whole_numbers_as_labels(write):
    path = write("g;a;b;c;d\n0,50;1;1;1;1\n.5;2;1;1;1\n5;3;1;1;1\n05;4;1;1;1\n50,0;5;1;1;1\n")
    for where, kept in (("g=0.5", [1, 2]), ("g=5", [3]), ("g=50", [5])):
        assert list(causal.predict(Files(path, where=where), "delta_p")["a"]) == kept


def test_people_within_many_files_are_not_pooled_in_silence(write, running_mean, caplog):
    paths = [write("subject,x,y\n1,1,2\n2,2,\n", f"{name}.csv") for name in "ab"]
    function.predict(paths, running_mean)
    assert "--column participant=subject" in caplog.text
    with pytest.raises(InputError, match="no column 'subjct'"):
        function.predict(paths, running_mean, columns={"participant": "subjct"})


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("a;b;c;d\n1.250;750;300;1.700\n", "The dot in 1.250 is read as decimal"),
        ('a,b,c,d,e\n1,1,1,1,"ok\n2,2,2,2,"fine\n', "row 2 seems to hold more rows"),
        ("cause_A,cause_B-1,effect\n1,1,1\n", "Not used: 'cause_B-1'"),
        ("participant,cause,effect\n,1,1\n", "participant column is empty"),
        ("cause,effect,x,y,z\nyes,no,A,B,C\nno,no,A,B,C\n", ""),
        ("a,b,c,d,question\n1,1,1,1,\n2,2,2,2,sum\n", ""),
    ],
)
def test_what_may_be_a_slip_gets_a_note(write, caplog, text, note):
    causal.predict(write(text), "delta_p")
    assert note in caplog.text if note else not caplog.text


def test_a_formulas_error_is_not_an_empty_cell(tmp_path):
    pd.DataFrame({"x": [1, 2], "y": [3, "#DIV/0!"]}).to_excel(tmp_path / "t.xlsx", index=False)
    with pytest.raises(InputError, match="row 3, column 'y': '#ERROR!' is not a number"):
        function.predict(tmp_path / "t.xlsx")


def test_a_row_that_may_be_a_summary_is_kept_with_a_note(write, caplog):
    path = write("task,a,b,c,d\nlow,1,3,2,2\naverage,2,2,2,2\nTotal,3,5,4,4\n")
    assert list(causal.predict(path, "delta_p")["task"]) == ["low", "average"]
    assert "'average' is read as data" in caplog.text and "1 row of totals" in caplog.text


def test_a_formula_that_was_never_calculated_is_not_a_test_trial(tmp_path, running_mean, caplog):
    path = tmp_path / "t.xlsx"
    pd.DataFrame({"x": [1, 2, 3], "y": [3, "=A3*2", None]}).to_excel(path, index=False)
    with pytest.raises(InputError, match="column 'y': its formulas have no stored values"):
        function.predict(path, running_mean)

    calculated = tmp_path / "calculated.xlsx"
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(calculated, "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(rb"</f><v ?(/>|></v>)", b"</f><v>4</v>", old.read(name)))
    assert function.predict(calculated, running_mean)["mean"].item() == pytest.approx(3.5)
    assert "Formulas" not in caplog.text

    pd.DataFrame({"x": [1, 2], "y": [3, None], "z": "=A2"}).to_excel(path, index=False)
    assert function.predict(path, running_mean)["mean"].item() == pytest.approx(3)
    assert "Formulas with no stored values are read as empty" in caplog.text
