"""Time whole commands with an empty cache, beside those of an earlier release.

The release runs once, and is stopped when it has lost by the target's factor. This fails if a fit's
log likelihood is more than 0.1 below that of a release that finished.
"""

import argparse
import compileall
import itertools
import json
import os
import re
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.inputs.people import QUERIES, on_one_design, on_own_stimuli
from benchmarks.inputs.studies import scatterplots, two_causes

ROOT = Path(__file__).parents[1]
MOST_NATS_LOST = 0.1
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
    "forecasts_pole": Case(None, _FIT + " {data}/forecasts.csv.gz --model pole"),
    "forecasts_periodic": Case(None, _FIT + " {data}/forecasts.csv.gz --model gp_periodic"),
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


def prepared(name: str, work: Path, data: Path | None) -> list[str]:
    """Python's arguments for a case, once any table that it reads from `work` is written."""
    data, rng = data and data.resolve(), np.random.default_rng(0)

    def preda() -> pd.DataFrame:
        with_ranges = runpy.run_path(str(ROOT / _LEADERBOARD))["preda_with_ranges"]
        return with_ranges(f"{data}/preda2017.csv")

    tables = {
        "small": lambda: on_own_stimuli(3, rng, stimuli=8).table(),
        "own_stimuli": lambda: on_own_stimuli(10_000, rng, stimuli=40).table(),
        "curves": lambda: on_one_design(2000, rng).table(QUERIES[:0]),
        "scatterplots": lambda: scatterplots(84, rng),
        "repeated": lambda: two_causes(6500, 256, rng),
        "distinct": lambda: two_causes(256, 256, rng),
        "preda": preda,
    }
    for table in re.findall(r"{work}/(\w+)\.csv", CASES[name].arguments):
        tables[table]().to_csv(work / f"{table}.csv", index=False)
    return [each.format(work=work, data=data) for each in CASES[name].arguments.split()]


def chosen(
    parser: argparse.ArgumentParser, options: argparse.Namespace, usual: list[str]
) -> list[str]:
    """The cases that the options name, or else those of the `usual` ones that can be run."""
    need_data = {name for name, it in CASES.items() if "{data}" in it.arguments or "preda" in name}
    possible = [name for name in CASES if options.data or name not in need_data]
    if others := [name for name in options.names if name not in possible]:
        parser.error(f"{others[0]!r} is no case, or else it needs --data")
    return options.names or [name for name in usual if name in possible]


def compile_as_installed(*sources: Path) -> None:
    for source, package in itertools.product(sources, ("induce", "jaxgp", "causal")):
        compileall.compile_dir(source / package, quiet=1)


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
    parser.add_argument("--small", action="store_true", help="a quick run, of the first case")
    options = parser.parse_args(arguments)
    options.names = chosen(parser, options, [*CASES][: 1 if options.small else None])
    return options


def main(arguments: list[str] | None = None) -> None:
    options, worse = parse(arguments), []
    print("| Command | Time | Release's | Ratio | Target | Log likelihood | Release's |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        release = ROOT if options.alone else check_out(options.release, work / "release")
        compile_as_installed(ROOT, release)
        for name in options.names:
            command = prepared(name, work, options.data)
            ours = timed(ROOT, command, work)
            if options.alone or (target := CASES[name].target) is None:
                print(f"| {name} | {ours.seconds:.1f} s | not measured | | | | |", flush=True)
                continue
            limit = None if options.finish else target * ours.seconds
            theirs = timed(release, command, work, limit)
            print(row(name, ours, theirs, target), flush=True)
            if (theirs.log_likelihood or -np.inf) > (ours.log_likelihood or 0) + MOST_NATS_LOST:
                worse.append(name)
    if worse:
        sys.exit(f"The release fits better: {', '.join(worse)}.")


if __name__ == "__main__":
    main()
