"""Time whole commands on a GPU and on the same machine's CPU, and test the one against the other.

Writes gpu.md and gpu.png. It fails if a test does, if a result misses its tolerance, or if the two
devices' fits differ by more than 0.1 in log likelihood.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from benchmarks import commands
from benchmarks.__main__ import apart
from benchmarks.harness import machine
from benchmarks.harness.measuring import throughput

CASES = ["first_predict", "preda", "simulate", "own_stimuli", "curves", "recover"]
_TESTS = ["tests/induce/execution/test_gpu.py", "--numprocesses=logical", "--maxprocesses=6"]
_THROUGHPUTS = {"posterior_arrays": (131_072, 500_000), "posterior_own_short": (4096, 50_000)}
"""For each workload, a size that fills a card, and the aim for an H100 in posteriors a second."""


class Race(NamedTuple):
    """One command on each device."""

    name: str
    gpu: commands.Outcome
    cpu: commands.Outcome

    @property
    def gap(self) -> float:
        return abs((self.gpu.log_likelihood or 0) - (self.cpu.log_likelihood or 0))

    def cells(self) -> list[str]:
        times = [f"{each.seconds:.1f} s" for each in (self.cpu, self.gpu)]
        gap = "" if self.cpu.log_likelihood is None else f"{self.gap:.0e}"
        return [self.name, *times, f"{self.cpu.seconds / self.gpu.seconds:.1f}", gap]


class Report:
    """Prints each line and keeps it in a file, so that a run that is cut short loses nothing."""

    def __init__(self, path: Path, heading: str) -> None:
        self._path, self._text = path, ""
        self._add(heading)

    def table(self, *columns: str) -> None:
        self._add(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")

    def row(self, *cells: str) -> None:
        self._add(f"| {' | '.join(cells)} |")

    def _add(self, line: str) -> None:
        print(line, flush=True)
        self._text += f"{line}\n"
        self._path.write_text(self._text, "utf-8")


def raced(name: str, data: Path | None) -> Race:
    with tempfile.TemporaryDirectory() as folder:
        command = commands.prepared(name, work := Path(folder), data)
        gpu, cpu = (commands.timed(commands.ROOT, command, work, on_gpu=it) for it in (True, False))
    return Race(name, gpu, cpu)


def draw(races: list[Race], hardware: dict[str, str], path: Path) -> None:
    figure = Figure((7, 1.5 + 0.5 * len(races)), layout="constrained")
    axes = figure.add_subplot(xlabel="Seconds for the whole command, with nothing compiled")
    for device, shift in (("cpu", -0.2), ("gpu", 0.2)):
        places = [place + shift for place in range(len(races))]
        seconds = [getattr(each, device).seconds for each in races]
        axes.bar_label(axes.barh(places, seconds, 0.4, label=hardware[device]), fmt=" %.1f")
    axes.set_yticks(range(len(races)), [each.name for each in races])
    axes.invert_yaxis()
    axes.margins(x=0.1)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(path, dpi=150)


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CASE", help=", ".join(commands.CASES))
    parser.add_argument("--data", type=Path, metavar="DIR", help="the participants' files")
    parser.add_argument("--out", type=Path, default=Path("benchmark-results"), metavar="DIR")
    options = parser.parse_args(arguments)
    options.names = commands.chosen(parser, options, CASES)
    return options


def main(arguments: list[str]) -> None:
    options, described = parse(arguments), apart(machine.describe)
    if (hardware := described["hardware"])["gpu"] is None:
        sys.exit('JAX finds no GPU. For an NVIDIA card: pip install ".[test,cuda]"')
    options.out.mkdir(parents=True, exist_ok=True)
    heading = f"CPU: {hardware['cpu']}. GPU: {hardware['gpu']}. jax {described['versions']['jax']}."
    report, faults = Report(options.out / "gpu.md", heading), []

    report.table("Workload", "Size", "Posteriors a second", "Aim", "Error")
    for name, (size, aim) in _THROUGHPUTS.items():
        rate, error = apart(throughput, name, "gpu", size)
        report.row(name, f"{size:,}", f"{rate:,.0f}", f"{aim:,}", f"{error:.1g}")
        faults += [] if error <= 1 else [f"{name} missed its tolerance"]

    report.table("Command", "CPU", "GPU", "Ratio", "Gap in log likelihood")
    commands.compile_as_installed(commands.ROOT)
    races = []
    for name in options.names:
        races.append(race := raced(name, options.data))
        report.row(*race.cells())
        faults += [] if race.gap <= commands.MOST_NATS_LOST else [f"the fits of {name} differ"]
    draw(races, hardware, options.out / "gpu.png")

    if subprocess.call([sys.executable, "-m", "pytest", *_TESTS], cwd=commands.ROOT):
        faults.append("a test failed")
    if faults:
        sys.exit(f"On the GPU, {', and '.join(faults)}.")


if __name__ == "__main__":
    main(sys.argv[1:])
