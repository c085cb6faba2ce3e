"""Time every workload on each device that is present, and its peers on the CPU.

Writes results.json, results.md and results.png. It fails if a result misses its tolerance.
"""

import argparse
import json
import multiprocessing
import os
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.harness import machine, report
from benchmarks.harness.measuring import measure
from benchmarks.workloads import WORKLOADS
from induce.io.writing import replacing


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """In a new process, which has compiled nothing and holds no memory, on a card or off it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("--out", type=Path, default=Path("benchmark-results"), metavar="DIR")
    parser.add_argument("--device", choices=("cpu", "gpu"), help="only this one")
    parser.add_argument("--tiny", action="store_true", help="check the results alone, quickly")
    parser.add_argument("--no-peers", action="store_true", help="time induce alone")
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.names if name not in WORKLOADS]:
        parser.error(f"there is no workload {unknown[0]!r}")
    return options


def main(arguments: list[str] | None = None) -> None:
    options = parse(arguments)
    os.environ["JAX_COMPILATION_CACHE_DIR"] = ""
    record = {"format": "induce.benchmarks", "version": 1, **apart(machine.describe)}
    devices = [d for d, name in record["hardware"].items() if name and options.device in (None, d)]
    if not devices:
        sys.exit("JAX finds no GPU.")
    options.out.mkdir(parents=True, exist_ok=True)
    for name in options.names or WORKLOADS:
        workload, figures = WORKLOADS[name], dict.fromkeys(("cpu", "gpu"))
        for device in devices:
            print(f"{name} on the {device}", file=sys.stderr, flush=True)
            job = name, device, options.tiny, not options.no_peers
            figures[device] = measure(*job) if options.tiny else apart(measure, *job)
        entry = {"name": name, "title": workload.title, "unit": workload.unit, **figures}
        record.setdefault("workloads", []).append(entry | {"crossover": report.crossover(entry)})
        # After each, so that a run that is cut short keeps what it measured.
        with replacing(options.out / "results.json") as draft:
            draft.write_text(json.dumps(record, indent=1) + "\n", "utf-8")
    (options.out / "results.md").write_text(text := report.table(record), "utf-8")
    report.draw(record, options.out / "results.png")
    print(text)
    if failures := list(report.inaccuracies(record)):
        sys.exit(f"Outside the tolerance: {'; '.join(failures)}.")


if __name__ == "__main__":
    main()
