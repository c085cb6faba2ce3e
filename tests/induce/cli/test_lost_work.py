"""What can be checked is checked first, and what fails afterwards loses no result."""

import io
import os
import re
import subprocess
import sys
import time
import warnings
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import induce
from induce import causal, function, progress
from induce.execution import devices
from induce.execution.compiling import cache, programs, trace_cache
from induce.io import writing
from induce.verbs import compare as comparison
from induce.verbs import fit as fitting

INPUTS = Path(__file__).parents[2] / "data" / "inputs"
PEOPLE = [INPUTS / "person_p.csv", INPUTS / "person_q.csv"]
QUICK = ["--model", "delta_p", "--starts", "2"]


def test_draws_from_several_files_are_kept_and_open_in_arviz(command, tmp_path):
    sampling = ["--method", "nuts", "--chains", 1, "--warmup", 10, "--draws", 10]
    assert command("causal", "fit", *PEOPLE, *QUICK, *sampling, "--out", tmp_path / "f.csv")[0] == 0
    fit = induce.Fit.load(tmp_path / "f.nc")
    assert str(fit.posterior["observed_data"]["row"][-1].item()).endswith("person_q.csv:7")
    with warnings.catch_warnings(action="ignore"):
        import arviz

        assert "slope" in arviz.summary(fit.to_arviz(), kind="stats").index


@pytest.mark.parametrize(
    "line",
    [
        "causal predict --model delta_p",
        "causal simulate --model delta_p",
        "causal fit --model delta_p --starts 2 --individual slope",
        "causal compare --model delta_p --starts 2",
        "causal recover --model delta_p --starts 2 --repeats 4 --participants 2",
        "causal design --model delta_p,pci --tables 3 --draws 16",
        "function predict --model last_y",
        "function simulate --model last_y",
        "function fit --model last_y --starts 2",
        "function compare --model last_y --starts 2",
        "function recover --model last_y --starts 2 --repeats 4 --participants 2",
        "function iterate --model last_y --chains 2 --generations 1",
        "function design --model last_y,joined_dots --where participant=a --trials 6 --stimuli 2 "
        "--draws 16 --starts 2",
    ],
)
@pytest.mark.slow
def test_every_verb_takes_several_files_and_codes(command, write, tmp_path, line):
    trials = "x,y,response\n1,2,\n2,5,\n4,6,\n5,,7\n6,,8\n7,,-99\n"
    paths = PEOPLE if "causal" in line else [write(trials, f"{name}.csv") for name in "ab"]
    out, plot = tmp_path / "out.parquet", tmp_path / "plot.png"
    options = ["--missing", -99, "--encoding", "utf-8", "--out", out, "--plot", plot]
    status, _, notes = command(*line.split(), *paths, *options)
    assert status == 0, notes
    assert len(pd.read_parquet(out)) and plot.exists()


def test_an_empty_participant_column_is_one_person():
    path = INPUTS / "empty_participant.csv"
    empty, absent = (causal.fit(each, "delta_p", starts=2) for each in (path, PEOPLE[0]))
    pd.testing.assert_frame_equal(empty.parameters, absent.parameters)
    with pytest.raises(induce.InputError, match="need a participant column"):
        causal.fit(path, "delta_p", individual="slope")


@pytest.mark.skipif(os.name == "nt", reason="links need privileges on Windows")
@pytest.mark.parametrize("target", ["absent/fit.csv", "fit.csv", None])
def test_a_place_that_cannot_be_written_is_refused_first(command, tmp_path, monkeypatch, target):
    monkeypatch.setattr(fitting, "fit", lambda *_: pytest.fail("the work began"))
    out = tmp_path / ("fit.csv" if target else f"{'long' * 100}.csv")
    if target:
        out.symlink_to(tmp_path / target)
    status, _, message = command("causal", "fit", PEOPLE[0], "--out", out)
    assert status == 2 and str(out) in message


def test_a_model_that_cannot_take_the_data_is_refused_before_another_is_fitted(monkeypatch):
    monkeypatch.setattr(comparison, "scored", lambda *_: pytest.fail("the work began"))
    table = pd.DataFrame({"x1": [1, 2, 3], "x2": 1, "y": [1, 2, None], "response": 2})
    with pytest.raises(induce.InputError, match="several dimensions"):
        function.compare(table, ["last_y", "exam"])


def fail(*_, **__):
    raise OSError(28, "No space left on device")


@pytest.mark.parametrize("verb", ["predict", "simulate", "fit", "compare"])
def test_a_failed_plot_loses_no_result(command, tmp_path, monkeypatch, verb):
    monkeypatch.setattr(Figure, "savefig", fail)
    out, options = tmp_path / "out.csv", QUICK[: 4 if verb in ("fit", "compare") else 2]
    status, _, notes = command(
        "causal", verb, *PEOPLE, *options, "--out", out, "--plot", tmp_path / "p.png"
    )
    assert status == 1 and "p.png cannot be written: No space" in notes
    assert len(pd.read_csv(out))


def test_a_failed_file_loses_no_other_and_the_main_table_is_printed(command, tmp_path, monkeypatch):
    arguments, replacing = ["causal", "compare", *PEOPLE, *QUICK, "--out"], writing.replacing

    def refusing(path):
        return replacing(path / "absent" if path.stem in ("a_participants", "b") else path)

    monkeypatch.setattr(writing, "replacing", refusing)
    assert command(*arguments, tmp_path / "a.csv")[0] == 1
    status, output, _ = command(*arguments, tmp_path / "b.csv")
    assert status == 2 and output == (tmp_path / "a.csv").read_text()
    assert (tmp_path / "b_participants.csv").exists()


def noise(key):
    return jax.random.normal(key, (3,))


def stored_noise(folder):
    """As a new process would get it: with nothing traced in memory."""
    with programs.kept_in(folder), devices.computing_on("cpu"):
        return np.asarray(programs.program(lambda key: noise(key))(jax.random.key(0)))


def test_a_damaged_trace_costs_only_time(tmp_path):
    expected, (entry,) = stored_noise(tmp_path), tmp_path.iterdir()
    whole = entry.read_bytes()
    for start in range(0, len(whole), len(whole) // 8):
        entry.write_bytes(whole[:start] + bytes(64) + whole[start + 64 :])
        np.testing.assert_array_equal(stored_noise(tmp_path), expected)
    assert bytes(64) not in entry.read_bytes()[:64]


def test_a_changed_setting_of_jax_gets_no_stale_trace(tmp_path):
    usual = stored_noise(tmp_path)
    with jax.threefry_partitionable(False):
        expected = noise(jax.random.key(0))
        np.testing.assert_allclose(stored_noise(tmp_path), expected)
    assert not np.allclose(usual, expected)


def test_a_trace_is_for_the_chosen_device_and_not_the_default_one(tmp_path, monkeypatch):
    with devices.computing_on("cpu"):
        expected = noise(jax.random.key(0))
    monkeypatch.setattr(jax.export, "default_export_platform", lambda: "cuda")
    np.testing.assert_allclose(stored_noise(tmp_path), expected)


def test_the_cache_is_bounded_and_spares_the_files_of_others(tmp_path, monkeypatch):
    names = ["traced-new", "traced-old", "jit_theirs-1-cache"]
    for age, name in enumerate(names):
        (tmp_path / name).write_bytes(bytes(600))
        os.utime(tmp_path / name, (0, 1000 - age))
    monkeypatch.setattr(trace_cache, "MOST_BYTES", 1000)
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path))
    for own, left in (("elsewhere", names[::2]), (str(tmp_path), names[:1])):
        monkeypatch.setattr(cache.platformdirs, "user_cache_dir", lambda _, own=own: own)
        with cache.keeping_programs():
            pass
        assert {path.name for path in tmp_path.iterdir()} == set(left)


@pytest.mark.slow
def test_a_whole_process_outlives_a_damaged_cache(tmp_path):
    arguments = [sys.executable, "-m", "induce", "causal", "predict", PEOPLE[0]]
    options = {"env": {**os.environ, "JAX_COMPILATION_CACHE_DIR": str(tmp_path)}, "text": True}
    first = subprocess.run(arguments, capture_output=True, **options)
    for entry in tmp_path.iterdir():
        whole = entry.read_bytes()
        entry.write_bytes(whole[:200] + bytes(100) + whole[300:])
    for _ in range(2):
        again = subprocess.run(arguments, capture_output=True, **options)
        assert (again.returncode, again.stdout, again.stderr) == (0, first.stdout, "")


def test_a_long_run_writes_plain_lines_to_a_file(monkeypatch):
    monkeypatch.setattr(progress, "PAUSES", (0.01,))
    monkeypatch.setattr(sys, "stderr", written := io.StringIO())

    def wait_for(pattern):
        deadline = time.monotonic() + 30
        while not re.search(pattern, written.getvalue()):
            assert time.monotonic() < deadline, written.getvalue()
            time.sleep(0.01)

    @programs.program
    def slow_to_trace(values):
        wait_for(r"After \d+ s: Fitting, 0% done, time left not yet known; compiling\.\n")
        return values

    with devices.running(0, "cpu", True), progress.stage("Fitting", 4) as advance:
        slow_to_trace(jnp.zeros(1))
        advance(1)
        wait_for(r"Fitting, 25% done, about \d+ s left\.\n")
        with progress.stage("Searching", 9), progress.stage("Searching", 5):
            wait_for(r"Fitting, 25% done, about \d+ s left; Searching, 0% done\.\n")


def test_a_comparison_spares_a_table_of_participants_that_is_not_its_own(command, tmp_path):
    arguments = ["causal", "compare", "buehner2003", "--model", "delta_p", "--starts", 1]
    arguments += ["--out", tmp_path / "study.csv"]
    assert [command(*arguments)[0] for _ in range(2)] == [0, 0]
    (people := tmp_path / "study_participants.csv").write_text("id,age\n1,30\n")
    status, _, message = command(*arguments)
    assert status == 2 and "would be lost" in message and people.read_text() == "id,age\n1,30\n"


def test_draws_of_an_earlier_fit_under_the_same_name_are_noted(command, tmp_path):
    (tmp_path / "fit.nc").touch()
    arguments = ["causal", "fit", "buehner2003", "--model", "delta_p", "--starts", 1]
    assert "is not of this fit" in command(*arguments, "--out", tmp_path / "fit.json")[2]
