import copy
import json

import numpy as np
import pytest

from benchmarks import __main__ as suite
from benchmarks.harness import report
from benchmarks.workloads import WORKLOADS


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("benchmarks")
    suite.main(["support", "likelihood", "--tiny", "--device", "cpu", "--out", str(folder)])
    return folder


def test_a_run_writes_its_figures_table_and_plot(folder):
    record = json.loads((folder / "results.json").read_text())
    assert record["precision"] == "float64" and record["hardware"]["cpu"]
    for workload in record["workloads"]:
        assert workload["gpu"] is None and workload["cpu"]["error"] <= 1
        assert workload["cpu"]["peers"][0]["error"] <= 1
    assert (folder / "results.md").read_text().count("| not measured | not measured |") == 2
    assert (folder / "results.png").read_bytes().startswith(b"\x89PNG")


def test_the_crossover_is_where_the_gpu_stays_ahead(folder, tmp_path):
    record = json.loads((folder / "results.json").read_text())
    workload = record["workloads"][0]
    workload["gpu"], point = copy.deepcopy(workload["cpu"]), workload["cpu"]["sweep"][0]
    for device, times in {"cpu": [2, 2, 2, 2], "gpu": [1, 3, 1, 1]}.items():
        workload[device]["sweep"] = [
            point | {"size": 10**power, "seconds_each": dict.fromkeys(point["seconds_each"], time)}
            for power, time in enumerate(times)
        ]
    assert report.crossover(workload) == 100 and "| 1 s, 2 × the CPU | 100 |" in report.table(
        record
    )
    report.draw(record, tmp_path / "both.png")
    workload["gpu"]["error"] = np.nan
    assert [*report.inaccuracies(record)] == ["support on the gpu: nan tolerances"]


def test_a_wrong_answer_is_caught():
    workload = WORKLOADS["support"]
    tables = workload.inputs(64, np.random.default_rng(0))
    assert workload.error(tables, workload.set_up(tables, "cpu")() + 2e-8) > 1
