import subprocess
import sys

import pytest

from benchmarks import gpu
from benchmarks.card import COMPILER
from benchmarks.card.counting import Counts, counts_of, scratch_of
from benchmarks.commands import Outcome

PROGRAM = """
%fused (p: f64[10]) -> f64[10] {
  %p = f64[10]{0} parameter(0)
  ROOT %inside = f64[10]{0} sine(%p)
}

%turn (p: f64[10]) -> f64[10] {
  %p = f64[10]{0} parameter(0)
  ROOT %kernel = f64[10]{0} fusion(%p), kind=kLoop, calls=%fused
}

ENTRY %main (x: f64[10]) -> f64[10] {
  %x = f64[10]{0} parameter(0)
  %five = f64[10]{0} while(%x), body=%turn, backend_config={"known_trip_count":{"n":"5"}}
  %some = f64[10]{0} while(%five), body=%turn
  ROOT %e = (f64[2,3]{1,0}, s32[], s8[99]{0}) custom-call(%x), custom_call_target="cusolver_syevd"
}
"""


def test_loops_are_counted_out_and_a_fusion_is_one_launch():
    assert counts_of(PROGRAM) == Counts(7, 6 * 80 + 48 + 4, solver_calls=1, open_loops=1)


def test_only_the_eigensolver_of_large_matrices_takes_scratch():
    assert scratch_of(PROGRAM) == 0
    assert scratch_of(PROGRAM.replace("f64[2,3]", "f64[5,2,40,40]")) == 400 * 24_000


@pytest.mark.slow
@pytest.mark.skipif(not COMPILER.exists(), reason="python -m benchmarks.card.install has not run")
@pytest.mark.parametrize(
    "names", [["posterior", "responses", "support"], pytest.param([], marks=pytest.mark.longest)]
)
def test_the_programs_compile_for_an_h100_and_fit_in_its_memory(names):
    command = [sys.executable, "-m", "benchmarks.card", *names, *["--memory=80"] * bool(names)]
    table = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    row = next(line for line in table.splitlines() if "one design | 80 GB" in line)
    assert int(row.split("|")[4]) < 200


def test_the_gpu_command_says_what_it_lacks(monkeypatch):
    monkeypatch.setattr(gpu, "apart", lambda _: {"hardware": {"gpu": None}})
    with pytest.raises(SystemExit, match="finds no GPU"):
        gpu.main([])


def test_the_gpu_command_keeps_its_figures_and_names_each_fault(monkeypatch, tmp_path):
    described = {"hardware": {"cpu": "A CPU", "gpu": "A card"}, "versions": {"jax": "1"}}
    measured = {"posterior_arrays": (1234.0, 0.5), "posterior_own_short": (12.0, float("nan"))}
    outcomes = {True: Outcome(2, True, -10.0), False: Outcome(6, True, -10.2)}
    monkeypatch.setattr(gpu, "apart", lambda _, name=None, *rest: measured.get(name, described))
    monkeypatch.setattr(gpu.commands, "timed", lambda *_, on_gpu: outcomes[on_gpu])
    monkeypatch.setattr(gpu.commands, "compile_as_installed", lambda _: None)
    monkeypatch.setattr(gpu.subprocess, "call", lambda *_, cwd: 1)

    faults = "posterior_own_short missed its tolerance.*first_predict differ.*a test failed"
    with pytest.raises(SystemExit, match=f"GPU, {faults}"):
        gpu.main(["first_predict", "--out", str(tmp_path)])
    assert "| first_predict | 6.0 s | 2.0 s | 3.0 | 2e-01 |" in (tmp_path / "gpu.md").read_text()
    assert (tmp_path / "gpu.png").stat().st_size
