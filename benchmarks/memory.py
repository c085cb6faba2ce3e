"""How the time and memory of `simulate` grow with the number of participants, up to a million.

python -m benchmarks.memory [--small]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow.parquet

from benchmarks.harness.machine import peak_of

SIZES = (2, 4) if "--small" in sys.argv else (10_000, 1_000_000)
MOST_GROWTH = 1.5
ROWS_EACH = 245


def measure(participants: int, out: Path) -> tuple[float, float]:
    """The seconds and peak bytes of the whole command."""
    command = [sys.executable, "-m", "induce", "function", "simulate", "delosh1997:quadratic:20"]
    command += ["--participants", str(participants), "--feedback-noise", "5", "--out", str(out)]
    start = time.perf_counter()
    with subprocess.Popen(command) as process:
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status or pyarrow.parquet.read_metadata(out).num_rows != ROWS_EACH * participants:
        sys.exit("The simulation failed.")
    return seconds, peak_of(usage)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        # The first run fills the cache of compiled programs, which would flatter the ratio.
        runs = [measure(size, Path(folder, "people.parquet")) for size in (SIZES[0], *SIZES)][1:]
    for size, (seconds, peak) in zip(SIZES, runs, strict=True):
        print(f"{size:>9,} participants: {seconds:5.1f} s, {peak / 1e9:.2f} GB")
    if "--small" in sys.argv:
        return
    if runs[1][1] > MOST_GROWTH * runs[0][1] or runs[1][0] / runs[0][0] > SIZES[1] / SIZES[0]:
        sys.exit(f"Memory grew over {MOST_GROWTH} times, or time faster than the participants.")


if __name__ == "__main__":
    main()
