import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from numpyro.distributions import TruncatedCauchy, TruncatedNormal
from pandas.testing import assert_frame_equal

import induce
from induce import causal, function
from induce.execution import run_folder
from induce.verbs import simulate as simulation
from tests.induce.execution import earlier_runs

FIT = {"individual": "all", "settings": {"gamma": 1}, "starts": 2}
RECOVER = {"participants": 3, "repeats": 4, "settings": {"gamma": 1}, "starts": 2}
STORED = Path(__file__).parents[2] / "data" / "run_v1"


def test_fits_do_not_depend_on_their_pieces(interleaved):
    whole, parts = (
        causal.fit(interleaved, "delta_p", piece_size=size, **FIT) for size in (None, 4)
    )
    assert_frame_equal(parts.parameters, whole.parameters, atol=1e-5)
    assert parts.statistics == pytest.approx(whole.statistics)


def test_a_piece_of_trials_fits_as_it_does_alone(design):
    vary = {"learning_rate": "uniform:0.1,0.9"}
    people = function.simulate(design, "alm", participants=4, vary=vary, rows="all")
    people = people.sort_values("trial", kind="stable")
    options = {"individual": "all", "rows": "all", "response": "least_squares", "starts": 2}
    parts = function.fit(people, "alm:learning_rate", piece_size=2, **options)
    alone = function.fit(people.query("participant > 2"), "alm:learning_rate", **options)
    last = parts.parameters.query("participant > '2'").reset_index(drop=True)
    assert_frame_equal(last, alone.parameters)
    residuals = function.predict(people, fit=parts, rows="all").eval("fitted - response")
    assert parts.statistics["rmse"] == pytest.approx(np.sqrt(np.mean(residuals**2)))


@pytest.mark.slow
def test_a_recovery_resumes_and_does_not_depend_on_its_pieces(tmp_path):
    def recover(**options):
        return causal.recover("buehner2003", ["delta_p", "power"], **RECOVER, **options)

    whole, parts = recover(), recover(piece_size=3, run_folder=tmp_path)
    shutil.rmtree(tmp_path / "piece-000000004")
    resumed = recover(piece_size=3, run_folder=tmp_path, resume=True)
    for name in ("parameters", "estimates", "confusion"):
        assert_frame_equal(getattr(parts, name), getattr(whole, name), atol=1e-4)
        assert_frame_equal(getattr(resumed, name), getattr(parts, name), check_exact=True)


@pytest.mark.slow
def test_a_killed_command_resumes(tmp_path, command):
    out, folder = tmp_path / "people.parquet", tmp_path / "people.parquet.run"
    run = ["causal", "simulate", "buehner2003", "--model", "delta_p", "--resample"]
    run += ["--participants", "400", "--piece-size", "4", "--out"]
    with subprocess.Popen([sys.executable, "-m", "induce", *run, out]) as process:
        while not (folder / "piece-000000009").exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert not out.exists() and 3 <= len([*folder.glob("piece-*")]) < 100
    manifest = json.loads((folder / "manifest.json").read_text())
    assert manifest["settings"]["seed"] == 0 and manifest["versions"]["jax"] == jax.__version__

    status, _, message = command(*run, out)
    assert status == 2 and "Add --resume" in message
    status, _, message = command(*run, out, "--resume", "--seed", 1)
    assert status == 2 and "seed was 0 and is 1" in message
    assert command(*run, out, "--resume")[0] == command(*run, tmp_path / "whole.parquet")[0] == 0
    assert out.read_bytes() == (tmp_path / "whole.parquet").read_bytes()
    assert sorted(each.name for each in tmp_path.iterdir()) == ["people.parquet", "whole.parquet"]


@pytest.mark.parametrize("summary", [False, True])
def test_resuming_does_only_what_is_missing(design, tmp_path, monkeypatch, summary):
    options = {"participants": 6, "feedback_noise": 0.1, "summary": summary}
    expected = function.simulate(design, "last_y", **options)
    options |= {"run_folder": tmp_path}
    function.simulate(design, "last_y", piece_size=2, **options)
    shutil.rmtree(tmp_path / "piece-000000003")
    original, done = simulation.trials_of, []
    monkeypatch.setattr(
        simulation, "trials_of", lambda *given: done.extend(given[2].index) or original(*given)
    )
    assert_frame_equal(function.simulate(design, "last_y", resume=True, **options), expected)
    assert done == [2, 3]


def test_a_piece_may_have_nothing_to_answer(design):
    both = pd.concat([design.assign(participant=1), design[:6].assign(participant=2)])
    for summary in (False, True):
        whole, parts = (
            function.simulate(both, "exam", piece_size=n, summary=summary) for n in (2, 1)
        )
        assert_frame_equal(parts, whole)


def test_a_folder_is_refused_for_any_other_input(design, tmp_path):
    path, folder = tmp_path / "design.csv", tmp_path / "run"
    design.to_csv(path, index=False)
    usual = {
        "design": path,
        "model": function.ALM(),
        "vary": {"lapse": TruncatedNormal(0, 0.1, low=0, high=0.5)},
    }
    usual |= {"participants": 4, "run_folder": folder}
    function.simulate(**usual)
    for name, value in {
        "model": function.ALM(learning_rate=0.4),
        "vary": {"lapse": TruncatedCauchy(0, 0.1, low=0, high=0.5)},
        "participants": 5,
        "design": design[1:],
    }.items():
        with pytest.raises(
            induce.InputError, match=f"other settings: ({name} was|the {name} diff)"
        ):
            function.simulate(**usual | {name: value}, resume=True)
    with pytest.raises(induce.InputError, match="pieces of 4"):
        function.simulate(**usual, piece_size=2, resume=True)
    (folder / "piece-000000001" / "trials.parquet").write_bytes(b"")
    with pytest.raises(induce.InputError, match="piece-000000001 is damaged"):
        function.simulate(**usual, resume=True)
    design.assign(y=0.5).to_csv(path, index=False)
    with pytest.raises(induce.InputError, match="the design differs"):
        function.simulate(**usual, resume=True)
    with pytest.raises(induce.InputError, match="is no run folder"):
        function.simulate(**usual | {"run_folder": tmp_path}, resume=True)


def test_a_distribution_is_known_whatever_order_its_fields_were_stored_in(tmp_path):
    def simulated(low, high):
        people = {"participants": 2, "vary": {"slope": TruncatedNormal(low, high, low=0.1)}}
        return causal.simulate("buehner2003", "delta_p", run_folder=tmp_path, resume=True, **people)

    expected, path = simulated(0.3, 0.5), next(tmp_path.glob("*.json"))
    with pytest.raises(induce.InputError, match="other settings: vary"):
        simulated(0.5, 0.3)
    manifest = json.loads(path.read_text("utf-8"))
    manifest["settings"]["vary"]["slope"] = manifest["settings"]["vary"]["slope"]["parts"][::-1]
    path.write_text(json.dumps(manifest), "utf-8")
    pd.testing.assert_frame_equal(simulated(0.3, 0.5), expected)


def test_what_cannot_be_divided_or_resumed_is_refused(interleaved, tmp_path):
    with pytest.raises(induce.InputError, match="--individual all"):
        causal.fit(interleaved, "delta_p", piece_size=2)
    with pytest.raises(induce.InputError, match="NUTS"):
        causal.fit(interleaved, "delta_p", method="nuts", run_folder=tmp_path)
    with pytest.raises(induce.InputError, match="--run-folder"):
        causal.simulate("buehner2003", resume=True)


def stored_runs(folder, resume):
    """These calls made the folders under tests/data/run_v1."""
    options = {"piece_size": 2, "resume": resume}
    people = {"design": "buehner2003", "model": "delta_p", "participants": 3, **options}
    trials = causal.simulate(**people, run_folder=folder / "trials")
    summary = causal.simulate(**people, summary=True, run_folder=folder / "summary")
    fit = causal.fit(folder / "people.csv", "delta_p", **FIT, **options, run_folder=folder / "fit")
    recovery = causal.recover(
        "buehner2003", "delta_p", **RECOVER, **options, run_folder=folder / "recover"
    )
    return trials, summary, fit.parameters, recovery.estimates


def test_version_1_folders_resume_whole(tmp_path, monkeypatch):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr(run_folder.RunFolder, "save", lambda *_: pytest.fail("a piece was redone"))
    trials, summary, parameters, estimates = stored_runs(tmp_path, resume=True)
    people = pd.read_csv(STORED / "people.csv")
    np.testing.assert_allclose(trials["rating"], people["rating"])
    np.testing.assert_allclose(summary["mean"], people.groupby("condition")["rating"].mean())
    assert len(parameters) == 9 and len(estimates) == 12
    assert parameters["estimate"].notna().all() and estimates["estimate"].notna().all()


@pytest.mark.parametrize("name", ["blocks", "displays", "subclass"])
def test_a_run_that_the_first_release_began_ends_as_it_did_there(name, tmp_path, caplog):
    shutil.copytree(STORED / "begun" / name, tmp_path, dirs_exist_ok=True)
    result = getattr(earlier_runs, name)(run_folder=tmp_path, resume=True)
    expected = pd.read_csv(STORED / "begun" / f"{name}.csv")
    assert list(result.columns.drop(["term", "p_value"], errors="ignore")) == list(expected)
    numbers = expected.columns.intersection(["estimate", "mean", "sd", "response", "participants"])
    np.testing.assert_allclose(result[numbers], expected[numbers], rtol=1e-3, atol=1e-6)
    assert "This run was begun" in caplog.text


def test_a_run_leaves_a_folder_that_another_has_begun_meanwhile(tmp_path):
    first, second = (run_folder.RunFolder(tmp_path, {"seed": seed}, False) for seed in (1, 2))
    tables = {"trials": pd.DataFrame({"x": [1]})}
    first.save(range(1), tables, 1)
    with pytest.raises(induce.InputError, match="Another run has begun"):
        second.save(range(1, 2), tables, 1)
    assert run_folder.RunFolder(tmp_path, {"seed": 1}, True).piece_size == 1
    assert len([*tmp_path.iterdir()]) == 2


@pytest.mark.parametrize("age", [pd.cut([20] * 3, [18, 30]), [1, "?", 2]])
def test_a_column_that_parquet_cannot_hold_gets_a_message(age, tmp_path):
    design = pd.DataFrame({"x": [1, 2, 3], "y": [2, 4, None], "age": age})
    with pytest.raises(induce.InputError, match="intervals of pd"):
        induce.function.simulate(design, "last_y", out=tmp_path / "people.parquet")
