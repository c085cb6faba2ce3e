"""Real files, which are not part of the project: see docs/data.md."""

import numpy as np
import pandas as pd
import pytest

import induce
from benchmarks.peers.oracles import brute_force_posterior, share_of_tolerance


@pytest.mark.slow
def test_preda(participant_data):
    result = induce.function.predict(participant_data / "preda2017.csv", x_range=(0, 80))
    assert result["participant"].nunique() == 106
    assert set(result["status"]) == {"ok"}
    assert set(result["n_seen"]) == {40}


@pytest.mark.slow
def test_little(participant_data):
    table = pd.read_csv(participant_data / "little2024.csv.gz")
    result = induce.function.predict(table, x_range=(-1, 1), y_range=(-1, 1))
    episodes = result.groupby(["participant", "task"])
    assert episodes.ngroups == 4021
    assert set(result["status"]) == {"ok"}
    training = table[table["phase"] == "train"].groupby(["participant", "task"])
    for key in list(episodes.groups)[::1000]:
        rows, (x, y) = episodes.get_group(key), training.get_group(key)[["x", "y"]].to_numpy().T
        unit = [(np.asarray(values) + 1) / 2 for values in (x, y, rows["x"])]
        rows = rows.assign(mean=(rows["mean"] + 1) / 2, sd=rows["sd"] / 2)
        assert share_of_tolerance(rows, brute_force_posterior(*unit, sizes=(120, 40, 80))) <= 1


@pytest.mark.slow
def test_a_quick_fit_finds_the_optimum_that_some_samples_of_people_lack(participant_data):
    table = pd.read_csv(participant_data / "preda2017.csv")
    y = table.groupby("function")["y"]
    table = table.assign(x_min=1, x_max=80, y_min=y.transform("min"), y_max=y.transform("max"))
    fits = [induce.function.fit(table, "fourier", seed=seed) for seed in range(5)]
    best = induce.function.fit(table, "fourier", starts=32).statistics["log_likelihood"]
    np.testing.assert_allclose([it.statistics["log_likelihood"] for it in fits], best, atol=0.1)
