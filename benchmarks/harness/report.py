"""A run's figures as a table, a plot, and a list of what fell short."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

Record = dict[str, Any]
_MISSING = "not measured"


def crossover(workload: Record) -> int | None:
    """The smallest measured size from which the GPU stays ahead."""
    size = None
    if workload["cpu"] and workload["gpu"]:
        for cpu, gpu in zip(workload["cpu"]["sweep"], workload["gpu"]["sweep"], strict=True):
            size = (size or cpu["size"]) if _median(gpu) < _median(cpu) else None
    return size


def table(record: Record) -> str:
    speeds = ["| Workload | Size | CPU | GPU | GPU leads from | Compiling | Peak memory | Error |"]
    peers = ["| Workload | Peer | Its time | Its error | Its cores | Ratio | Target |"]
    limits = ["| Workload | Device | Operations | Least time | Measured ÷ least |"]
    for each in record["workloads"]:
        devices = [device for device in ("cpu", "gpu") if each[device]]
        if not devices:
            continue
        last = {device: each[device]["sweep"][-1] for device in devices}
        times = [_time(last[device]) if device in last else _MISSING for device in ("cpu", "gpu")]
        if len(last) == 2:
            times[1] += f", {_digits(_median(last['cpu']) / _median(last['gpu']))} × the CPU"
        lead = f"{crossover(each) or 'never'}" if len(last) == 2 else _MISSING
        compiling = max(size["compile_seconds"] for size in each[devices[0]]["sweep"])
        facts = f"{compiling:.0f} s", f"{last[devices[0]]['peak_bytes'] / 1e9:.1f} GB"
        error = max(each[device]["error"] for device in devices)
        name, size = f"{each['title']}, per {each['unit']}", f"{last[devices[0]]['size']:,}"
        speeds.append(_row(name, size, *times, lead, *facts, f"{error:.1g}"))
        peers += [_peer_row(each, peer) for peer in (each["cpu"] or {}).get("peers", ())]
        for device in devices:
            if limit := each[device].get("limit"):
                counts = ", ".join(f"{n:,.0f} {kind}" for kind, n in limit["operations"].items())
                least, ratio = limit["seconds_each"], _median(last[device]) / limit["seconds_each"]
                limits.append(_row(each["name"], device, counts, _duration(least), f"{ratio:.1f}"))
    hardware, versions = record["hardware"], record["versions"]
    heading = f"CPU: {hardware['cpu']}. GPU: {hardware['gpu'] or 'none'}. jax {versions['jax']}, "
    heading += f"{record['precision']}. A time is a median, ± half the range. An error is a share "
    blocks = [
        "\n".join([rows[0], "|---" * (rows[0].count("|") - 1) + "|", *rows[1:]])
        for rows in (speeds, peers, limits)
        if len(rows) > 1
    ]
    return "\n\n".join([f"{heading}of the tolerance.", *blocks]) + "\n"


def inaccuracies(record: Record) -> Iterator[str]:
    for each in record["workloads"]:
        for device in ("cpu", "gpu"):
            if each[device] and not each[device]["error"] <= 1:
                yield f"{each['name']} on the {device}: {each[device]['error']:.3g} tolerances"


def draw(record: Record, path: Path) -> None:
    """Throughput against size for each device, with the peers as level lines."""
    workloads = record["workloads"]
    columns = min(len(workloads), 4)
    rows = -(-len(workloads) // columns)
    figure = Figure((4 * columns, 3.2 * rows), layout="constrained")
    for place, each in enumerate(workloads, 1):
        axes = figure.add_subplot(rows, columns, place, xscale="log", yscale="log")
        for device, colour in (("cpu", "C0"), ("gpu", "C1")):
            sweep = each[device]["sweep"] if each[device] else []
            label = device.upper() if sweep else f"{device.upper()}: {_MISSING}"
            sizes, rates = [it["size"] for it in sweep], [1 / _median(it) for it in sweep]
            axes.plot(sizes, rates, "o-", color=colour, label=label)
        peers = [peer for peer in (each["cpu"] or {}).get("peers", ()) if "seconds_each" in peer]
        for peer, style in zip(peers, ("--", ":", "-."), strict=False):
            axes.axhline(1 / _median(peer), color="0.4", linestyle=style, label=peer["name"])
        if size := crossover(each):
            axes.axvline(size, color="C1", alpha=0.4, label=f"GPU leads from {size:,}")
        axes.set(title=each["name"], xlabel="batch size", ylabel=f"{each['unit']}s a second")
        axes.tick_params("x", which="minor", labelbottom=False)
        axes.legend(fontsize="x-small")
    figure.suptitle("; ".join(filter(None, record["hardware"].values())))
    figure.savefig(path, dpi=110)


def _peer_row(workload: Record, peer: Record) -> str:
    if "seconds_each" not in peer:
        return _row(workload["name"], peer["name"], "not installed", "", "", "", "")
    ratio = _median(peer) / _median(workload["cpu"]["sweep"][-1])
    target = "" if peer["target"] is None else f"{peer['target']:,g}"
    # Speed counts only at the promised accuracy.
    if target and not (ratio >= peer["target"] and workload["cpu"]["error"] <= 1):
        target += ", missed"
    error = "" if peer["error"] is None else f"{peer['error']:.1g}"
    cores = f"{peer['cores_busy']:.0f}" if peer["cores_busy"] > 0.5 else ""
    return _row(workload["name"], peer["name"], _time(peer), error, cores, _digits(ratio), target)


def _median(figures: Record) -> float:
    return figures["seconds_each"]["median"]


def _time(figures: Record) -> str:
    each = figures["seconds_each"]
    spread = f" ± {(each['most'] - each['least']) / 2 / each['median']:.0%}"
    return _duration(each["median"]) + spread * (len(figures["run_seconds"]) > 1)


def _duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{_digits(seconds * scale)} {unit}"


def _digits(value: float) -> str:
    return f"{float(np.format_float_scientific(value, 2)):,g}"


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"
