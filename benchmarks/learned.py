"""Time whole commands with gp_people beside the same with gp, each with nothing compiled."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.commands import ROOT, timed
from benchmarks.inputs.people import on_one_design, on_own_stimuli
from benchmarks.inputs.studies import scatterplots

_UNIT = "--x-range 0 1 --y-range 0 1 --out {work}/out.parquet"
_SIMULATE = "simulate delosh1997:quadratic:20 --feedback-noise 5 --out {work}/out.parquet"
CASES = {
    "predict, 10,000 people on one design": "predict {work}/shared.parquet " + _UNIT,
    "predict, 1,000 people on their own stimuli": "predict {work}/own.parquet " + _UNIT,
    "simulate, 10,000 people": _SIMULATE + " --participants 10000",
    "simulate, 300 learning curves": _SIMULATE + " --participants 300 --rows all",
    "fit, 84 scatterplots": "fit {work}/scatterplots.parquet --out {work}/fit.json",
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.learned", description=__doc__)
    parser.add_argument("--small", action="store_true", help="a quick run, of the first case")
    cases, rng = list(CASES)[: 1 if parser.parse_args().small else None], np.random.default_rng(0)
    print("| Command | `gp_people` | `gp` | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        on_one_design(10_000, rng).table().to_parquet(work / "shared.parquet")
        on_own_stimuli(1000, rng, stimuli=40).table().to_parquet(work / "own.parquet")
        scatterplots(84, rng).to_parquet(work / "scatterplots.parquet")
        for name in cases:
            words = [
                "-m",
                "induce",
                "function",
                *(it.format(work=work) for it in CASES[name].split()),
            ]
            ours, usual = (
                timed(ROOT, [*words, "--model", model], work).seconds
                for model in ("gp_people", "gp")
            )
            print(f"| {name} | {ours:.1f} s | {usual:.1f} s | {usual / ours:.1f} |", flush=True)


if __name__ == "__main__":
    main()
