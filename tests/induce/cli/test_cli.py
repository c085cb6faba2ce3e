import io
import os
import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pytest

from benchmarks.peers.oracles import exact_support

COUNTS = "task,a,b,c,d\n[red]$x^$,6,2,2,6\nceiling,8,0,8,0\n"


def test_a_whole_process_pipes_csv_and_is_quiet_from_its_cache(write, tmp_path):
    arguments = [sys.executable, "-m", "induce", "causal", "predict", write(COUNTS)]
    environment = {**os.environ, "JAX_COMPILATION_CACHE_DIR": str(tmp_path / "cache")}
    environment["TF_CPP_MIN_LOG_LEVEL"] = "1"
    for _ in range(2):
        done = subprocess.run(arguments, capture_output=True, text=True, env=environment)
        assert (done.returncode, done.stderr) == (0, "")
        result = pd.read_csv(io.StringIO(done.stdout), na_filter=False)
        assert result["support"][0] == pytest.approx(exact_support(6, 2, 2, 6), abs=1e-9)
        assert result["power"][1] == ""
    assert any((tmp_path / "cache").iterdir())


@pytest.mark.parametrize(("flags", "started"), [(["--device", "cpu"], "cpu"), ([], "None")])
def test_a_command_on_the_cpu_starts_no_card(write, flags, started):
    report = "atexit.register(lambda: print(sys.modules['jax'].config.jax_platforms))"
    script = f"import atexit, sys, induce.cli; {report}; induce.cli.main()"
    command = ["causal", "predict", write(COUNTS), "--model", "delta_p", *flags]
    environment = {name: value for name, value in os.environ.items() if name != "JAX_PLATFORMS"}
    output = subprocess.check_output([sys.executable, "-c", script, *command], env=environment)
    assert output.split()[-1].decode() == started


def test_help_imports_no_jax():
    arguments = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "induce",
        "function",
        "predict",
        "--help",
    ]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert "--x-range LO HI" in done.stdout
    assert "typer" in done.stderr
    assert "jax" not in done.stderr


def test_options_reach_the_model(command, write, tmp_path):
    path, out, plot = write("task,dose,y\n$x^$,1,3\n$x^$,2,\n"), "out.parquet", "plot.svg"
    options = "--model alm --set learning_rate=1 --column x=dose --x-range -5 5 --y-range 0 10"
    files = ["--out", tmp_path / out, "--plot", tmp_path / plot]
    assert command("function", "predict", path, *options.split(), *files) == (0, "", "")
    np.testing.assert_allclose(pd.read_parquet(tmp_path / out)["mean"], [3])
    assert "task $x^$" in (tmp_path / plot).read_text()


def test_a_terminal_gets_a_table_and_progress(command, write, monkeypatch, tmp_path):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    status, output, messages = command(
        "causal", "predict", write(COUNTS), "--plot", tmp_path / "plot.png"
    )
    assert status == 0
    assert "[red]$x^$" in output
    assert f"{exact_support(6, 2, 2, 6):.4g} " in output
    assert "Predicting" in messages
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_models_are_listed_for_a_pipe_and_a_terminal(command, monkeypatch):
    assert "function,pole,specificity,5,0.1,1000" in command("models")[1]
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "Reconstructed from Kalish" in command("models")[1]


def test_response_models_are_listed_for_a_pipe_and_a_terminal(command, monkeypatch):
    assert "causal,censored,gamma,1,0.1,10" in command("responses")[1]
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = command("responses")[1]
    assert "induce choice fit --response ucb" in shown and "temperature" in shown


def test_reproduce_refuses_a_file_for_a_folder(command, write):
    status, _, error = command("reproduce", "--out", write(COUNTS))
    assert status == 2
    assert "cannot be a folder" in error


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "link_probability"], "--set takes a name"),
        (["--set", "size=3"], "no Support setting 'size'"),
        (["--column", "a=hits"], "no column 'hits'"),
        (["--out", "{}"], "is the input, and would be lost"),
        (["--out", "{}.d/out.csv"], "make the folder"),
    ],
)
def test_a_mistake_is_one_message_and_status_2(command, write, options, message):
    path = write(COUNTS)
    status, output, error = command("causal", "predict", path, *(o.format(path) for o in options))
    assert (status, output, error.count("\n")) == (2, "", 1)
    assert message in error
    assert path.read_text() == COUNTS


@pytest.mark.skipif(jax.default_backend() == "gpu", reason="this machine has a GPU")
def test_a_missing_gpu_is_an_error(command, write):
    status, output, error = command("causal", "predict", write(COUNTS), "--device", "gpu")
    assert (status, output) == (2, "")
    assert "JAX finds none" in error
