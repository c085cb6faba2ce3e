"""Time whole commands with an empty cache, beside those of an earlier release.

The release runs once, and is stopped when it has lost by the target's factor. This fails if a fit's
log likelihood is more than 0.1 below that of a release that finished. With --gpu, each command runs
on the CPU and on a GPU instead, and it fails if their log likelihoods differ by as much.
"""

import argparse
import compileall
import json
import os
import runpy
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.inputs.people import QUERIES, on_one_design, on_own_stimuli
from benchmarks.inputs.studies import scatterplots, two_causes

ROOT = Path(__file__).parents[1]
MOST_NATS_LOST = 0.1
Commands = dict[str, list[str]]
"""Python's arguments, by the name of their case."""
_FIT = "-m induce function fit --out {work}/fit.json"
_PREDICT = "-m induce function predict --x-range 0 1 --y-range 0 1"
_SIMULATE = "-m induce function simulate delosh1997:quadratic:20 --feedback-noise 5"
_POWER = (
    "-m induce function power delosh1997:quadratic:20 --groups g=a,b --formula noise~g "
    "--effect g[b]=0.5"
)
_LEADERBOARD = "scripts/leaderboard.py"


class Case(NamedTuple):
    target: int | None
    """How many times faster than the release it should be. With none, the release is not run."""
    arguments: str
    """For Python. {data} is the folder of participants' files, and {work} that of made ones."""


CASES = {
    "first_predict": Case(2, _PREDICT + " {work}/small.csv"),
    "two_causes": Case(20, "-m induce causal predict {work}/repeated.csv"),
    "two_causes_distinct": Case(5, "-m induce causal predict {work}/distinct.csv"),
    "forecasts": Case(10, _FIT + " {data}/forecasts.csv.gz"),
    "forecasts_smooth": Case(10, _FIT + " {data}/forecasts.csv.gz --response smooth"),
    "preda": Case(10, _FIT + " {work}/preda.csv"),
    "little": Case(10, _FIT + " {data}/little2024.csv.gz --x-range -1 1 --y-range -1 1"),
    "preda_smooth": Case(10, _FIT + " {work}/preda.csv --response smooth"),
    "scatterplots": Case(30, _FIT + " {work}/scatterplots.csv"),
    "recover": Case(10, "-m induce function recover delosh1997:quadratic:20"),
    "leaderboard_perales": Case(10, _LEADERBOARD + " perales"),
    "leaderboard_preda": Case(10, _LEADERBOARD + " preda {data}/preda2017.csv"),
    "leaderboard_little": Case(10, _LEADERBOARD + " little {data}/little2024.csv.gz"),
    "preda_draw": Case(None, _FIT + " {work}/preda.csv --response draw"),
    "forecasts_formula": Case(
        None, _FIT + " {data}/forecasts.csv.gz --formula noise~trend+(1|participant)"
    ),
    "forecasts_nuts": Case(None, _FIT + " {data}/forecasts.csv.gz --method nuts"),
    "power": Case(None, _POWER + " --repeats 20"),
    "power_formula_alone": Case(None, _POWER + " --repeats 20 --free none"),
    "own_stimuli": Case(None, _PREDICT + " {work}/own_stimuli.csv --out {work}/out.parquet"),
    "simulate": Case(None, _SIMULATE + " --participants 10000 --out {work}/out.parquet"),
    "curves": Case(None, _PREDICT + " {work}/curves.csv --given earlier --out {work}/out.parquet"),
}


class Outcome(NamedTuple):
    seconds: float
    is_finished: bool = True
    log_likelihood: float | None = None


def timed(
    source: Path, arguments: list[str], work: Path, limit: float | None = None, on_gpu: bool = False
) -> Outcome:
    """One process, which runs the code in `source` and has nothing compiled."""
    (fit := work / "fit.json").unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {
            "JAX_COMPILATION_CACHE_DIR": cache,
            "JAX_PLATFORMS": "cuda,cpu" if on_gpu else "cpu",
            "PYTHONPATH": os.pathsep.join([str(source), os.environ.get("PYTHONPATH", "")]),
        }
        command, start = [sys.executable, *arguments], time.perf_counter()
        try:
            process = subprocess.run(
                command, cwd=source, env=environment, timeout=limit, capture_output=True, text=True
            )
        except subprocess.TimeoutExpired:
            return Outcome(time.perf_counter() - start, is_finished=False)
        seconds = time.perf_counter() - start
    if process.returncode:
        sys.exit(f"{' '.join(arguments)} failed:\n{process.stderr}")
    statistics = json.loads(fit.read_text("utf-8"))["statistics"] if fit.exists() else {}
    return Outcome(seconds, True, statistics.get("log_likelihood"))


def row(name: str, ours: Outcome, theirs: Outcome, target: int) -> str:
    over = "" if theirs.is_finished else "over "
    ratio = theirs.seconds / ours.seconds
    cells = [
        name,
        f"{ours.seconds:.1f} s",
        f"{over}{theirs.seconds:.0f} s",
        f"{over}{ratio:.1f}",
        f"{target}, missed" if ratio < target and theirs.is_finished else str(target),
        *("" if it.log_likelihood is None else f"{it.log_likelihood:.2f}" for it in (ours, theirs)),
    ]
    return f"| {' | '.join(cells)} |"


def write_inputs(work: Path, data: Path | None) -> None:
    tables = {
        "small": on_own_stimuli(3, np.random.default_rng(0), stimuli=8).table(),
        "own_stimuli": on_own_stimuli(10_000, np.random.default_rng(0), stimuli=40).table(),
        "curves": on_one_design(2000, np.random.default_rng(0)).table(QUERIES[:0]),
        "scatterplots": scatterplots(84, np.random.default_rng(0)),
        "repeated": two_causes(6500, 256, np.random.default_rng(0)),
        "distinct": two_causes(256, 256, np.random.default_rng(0)),
    }
    if data is not None:
        with_ranges = runpy.run_path(str(ROOT / _LEADERBOARD))["preda_with_ranges"]
        tables["preda"] = with_ranges(str(data / "preda2017.csv"))
    for name, table in tables.items():
        table.to_csv(work / f"{name}.csv", index=False)


def check_out(commit: str, folder: Path) -> Path:
    folder.mkdir()
    archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
    subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)
    return folder


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.commands", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--release", default="d6db8e6", metavar="COMMIT")
    parser.add_argument("--data", type=Path, metavar="DIR", help="the participants' files")
    parser.add_argument("--finish", action="store_true", help="never stop the release")
    parser.add_argument("--alone", action="store_true", help="do not run the release")
    parser.add_argument("--gpu", action="store_true", help="compare a GPU with the CPU")
    parser.add_argument("--small", action="store_true", help="a quick run, of the first case")
    options = parser.parse_args(arguments)
    needs_data = {name for name, it in CASES.items() if "{data}" in it.arguments or "preda" in name}
    possible = [name for name in CASES if options.data or name not in needs_data]
    if others := [name for name in options.names if name not in possible]:
        parser.error(f"{others[0]!r} is no case, or else it needs --data")
    options.names = options.names or possible[: 1 if options.small else None]
    return options


def against_release(commands: Commands, work: Path, options: argparse.Namespace) -> Iterator[str]:
    """Print a row for each command, and give the names of those that the release fits better."""
    release = ROOT if options.alone else check_out(options.release, work / "release")
    _compile_as_installed(release)
    print("| Command | Time | Release's | Ratio | Target | Log likelihood | Release's |")
    print("|---" * 7 + "|")
    for name, command in commands.items():
        ours = timed(ROOT, command, work)
        if options.alone or (target := CASES[name].target) is None:
            print(f"| {name} | {ours.seconds:.1f} s | not measured | | | | |", flush=True)
            continue
        limit = None if options.finish else target * ours.seconds
        theirs = timed(release, command, work, limit)
        print(row(name, ours, theirs, target), flush=True)
        if (theirs.log_likelihood or -np.inf) > (ours.log_likelihood or 0) + MOST_NATS_LOST:
            yield name


def against_cpu(commands: Commands, work: Path) -> Iterator[str]:
    """Print a row for each command, and give the names of those whose two fits differ."""
    print("| Command | CPU | GPU | Ratio | Gap in log likelihood |\n" + "|---" * 5 + "|")
    for name, command in commands.items():
        gpu, cpu = (timed(ROOT, command, work, on_gpu=each) for each in (True, False))
        gap = abs((gpu.log_likelihood or 0) - (cpu.log_likelihood or 0))
        cells = [name, f"{cpu.seconds:.1f} s", f"{gpu.seconds:.1f} s"]
        cells += [f"{cpu.seconds / gpu.seconds:.1f}", f"{gap:.0e}" if cpu.log_likelihood else ""]
        print(f"| {' | '.join(cells)} |", flush=True)
        if gap > MOST_NATS_LOST:
            yield name


def _compile_as_installed(source: Path) -> None:
    for package in ("induce", "jaxgp", "causal"):
        compileall.compile_dir(source / package, quiet=1)


def main(arguments: list[str] | None = None) -> None:
    options = parse(arguments)
    data = options.data and options.data.resolve()
    _compile_as_installed(ROOT)
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(work := Path(folder), data)
        commands = {
            name: [each.format(work=work, data=data) for each in CASES[name].arguments.split()]
            for name in options.names
        }
        if options.gpu:
            fault, names = "The devices' fits differ", [*against_cpu(commands, work)]
        else:
            fault, names = "The release fits better", [*against_release(commands, work, options)]
    if names:
        sys.exit(f"{fault}: {', '.join(names)}.")


if __name__ == "__main__":
    main()
