"""Test a GPU against the CPU, and time the two. It is meant to take under ten minutes.

The table and the plot go to benchmark-results. Further arguments go to `python -m benchmarks`.
"""

import os
import subprocess
import sys
from pathlib import Path

from benchmarks.__main__ import apart
from benchmarks.__main__ import main as benchmark
from benchmarks.harness import machine

WORKLOADS = ["posterior", "posterior_own_short", "fit", "posterior_arrays", "support", "reading"]
_TESTS = ["tests/induce/execution/test_devices.py", "-k", "gpu", "--numprocesses=4", "--quiet"]
_LAST_START = 5
"""In minutes. No workload starts later, which leaves time for the longest, and for the tests."""


def main(arguments: list[str]) -> None:
    if apart(machine.describe)["hardware"]["gpu"] is None:
        sys.exit('JAX finds no GPU. For an NVIDIA card: pip install ".[test,cuda]"')
    benchmark([*WORKLOADS, "--no-peers", f"--minutes={_LAST_START}", *arguments])
    # The tests' processes share the card.
    environment = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    tests = [sys.executable, "-m", "pytest", *_TESTS]
    sys.exit(subprocess.call(tests, cwd=Path(__file__).parents[1], env=environment))


if __name__ == "__main__":
    main(sys.argv[1:])
