"""Test a GPU against the CPU, and time the two, in under ten minutes.

The table and the plot go to benchmark-results. Further arguments go to `python -m benchmarks`.
"""

import subprocess
import sys
from pathlib import Path

from benchmarks.__main__ import apart
from benchmarks.__main__ import main as benchmark
from benchmarks.harness import machine

WORKLOADS = ["posterior_arrays", "posterior_own_short", "posterior", "fit", "support"]
_TESTS = ["tests/induce/execution/test_gpu.py", "--numprocesses=logical", "--maxprocesses=8"]
_SCALE = 4
"""The usual sizes suit two cores, and would not fill a card."""
_LAST_START = 6
"""In minutes. No workload starts later, which leaves time for the longest, and for the tests."""


def main(arguments: list[str]) -> None:
    if apart(machine.describe)["hardware"]["gpu"] is None:
        sys.exit('JAX finds no GPU. For an NVIDIA card: pip install ".[test,cuda]"')
    status = subprocess.call(
        [sys.executable, "-m", "pytest", *_TESTS], cwd=Path(__file__).parents[1]
    )
    options = ["--no-peers", f"--scale={_SCALE}", f"--minutes={_LAST_START}"]
    benchmark([*WORKLOADS, *options, *arguments])
    sys.exit(status)


if __name__ == "__main__":
    main(sys.argv[1:])
