import importlib
import os
import signal
import site
import sys

import distributed
import equinox as eqx
import jax.numpy as jnp
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import induce
from induce import causal, function
from induce.execution import run_folder
from scripts.examples import ROOT
from tests.induce.execution.test_edits import cell, model_of


@pytest.fixture(scope="module")
def client():
    """Two worker processes. A killed one is replaced, as a cluster's own manager would."""
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": None}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.slow
def test_a_simulation_survives_the_loss_of_a_busy_worker(client, design, tmp_path, monkeypatch):
    options = {"participants": 48, "piece_size": 4, "vary": {"learning_rate": "uniform:0.1,0.9"}}
    expected = function.simulate(design, "exam", **options)
    processes, save, killed = client.run(os.getpid), run_folder.RunFolder.save, []

    def save_then_kill(*arguments):
        save(*arguments)
        busy = [worker for worker, keys in client.processing().items() if keys]
        if busy and not killed:
            killed.append(processes[busy[0]])
            os.kill(killed[0], signal.SIGKILL)

    monkeypatch.setattr(run_folder.RunFolder, "save", save_then_kill)
    result = function.simulate(design, "exam", scheduler=client, run_folder=tmp_path, **options)
    assert_frame_equal(result, expected, check_exact=True)
    assert killed and killed[0] not in client.run(os.getpid).values()


@pytest.mark.slow
def test_fits_and_recovery_equal_those_of_one_process(client, interleaved):
    shared = {"settings": {"gamma": 1}, "starts": 2, "piece_size": 2}
    here, there = (
        (
            causal.fit(
                interleaved, "delta_p", individual="all", scheduler=each, **shared
            ).parameters,
            causal.recover("buehner2003", "delta_p", repeats=4, scheduler=each, **shared).estimates,
        )
        for each in (None, client)
    )
    for one, other in zip(here, there, strict=True):
        assert_frame_equal(one, other, check_exact=True)


@pytest.mark.slow
@pytest.mark.longest
def test_formulas_comparisons_and_power_equal_those_of_one_process(client, interleaved):
    table = interleaved.assign(group=interleaved["participant"].astype(int) % 2)
    usual = {"settings": {"gamma": 1}, "formulas": "slope ~ group + (1 | participant)"}
    effects = {"group[b]": 0.3, "slope:1|participant": 0.1}
    study = {"groups": {"group": "a,b"}, "effects": effects, "participants": 8}
    verbs = [
        lambda **run: causal.fit(table, "delta_p", starts=2, **usual, **run).parameters,
        lambda **run: causal.compare(table, "delta_p", starts=2, folds=3, **usual, **run).table,
        lambda **run: causal.power("buehner2003", "delta_p", repeats=10, **study, **usual, **run),
    ]
    for verb in verbs:
        assert_frame_equal(verb(scheduler=client), verb(), rtol=0.01, atol=1e-4)


def test_the_command_takes_an_address(client, command):
    run = ["causal", "simulate", "buehner2003", "--model", "delta_p", "--participants", 6]
    run += ["--piece-size", 2, "--summary"]
    here, there = command(*run), command(*run, "--scheduler", client.scheduler.address)
    assert here[0] == 0 and here[:2] == there[:2]


def test_a_researchers_own_classes_keep_their_values_on_a_worker(client):
    class Scaled(causal.Support):
        scale: float = induce.parameter(1, 0, 10)
        power: int = eqx.field(static=True, default=1)

        def predict(self, cache, episode, key):
            mean = super().predict(cache, episode, key).mean
            return induce.Prediction(self.scale * jnp.tanh(mean) ** self.power)

    class WithInit(causal.Model):
        shift: float

        def __init__(self, percent):
            self.shift = percent / 100

        def predict(self, cache, episode, key):
            return induce.Prediction(episode.counts[0] / 8 - self.shift)

    class Inheriting(WithInit):
        pass

    design = pd.DataFrame({"sequence": ["6A+ 2A- 2+ 6-", "3A+ 5A- 2+ 6-"]})
    for model, options in (
        (Scaled(scale=0.5, power=3, recency=0.2), {}),
        (Inheriting(20), {}),
        (f"{ROOT}/examples/my_models.py:Sceptic", {"vary": {"imagined": "uniform:10,20"}}),
    ):
        here, there = (
            causal.simulate(design, model, participants=4, scheduler=where, **options)
            for where in (None, client)
        )
        assert_frame_equal(here, there)


def test_a_workers_refusal_reaches_the_user(client, design):
    wide = design.assign(x1=design["x"], x2=design["x"]).drop(columns="x")
    with pytest.raises(induce.InputError, match="several dimensions"):
        function.simulate(wide, "alm", scheduler=client)


def test_missing_dask_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(induce.InputError, match=r'pip install "\.\[cluster\]"'):
        causal.simulate("buehner2003", scheduler="tcp://127.0.0.1:1")


@pytest.mark.slow
def test_workers_follow_a_changed_global_value(client, tables):
    names = cell("GAIN = 1.0" + model_of("GAIN"))
    options = {"participants": 8, "piece_size": 1, "scheduler": client}
    before = causal.simulate(tables, names["Hits"](), **options)["mean"]
    after = causal.simulate(tables, cell("GAIN = 2.0", names)["Hits"](), **options)["mean"]
    assert list(after) == list(2 * before) and before.any()


LAB = """
import functools

import induce

@functools.cache
def gain(depth):
    return gain(depth - 1) if depth else {gain}

class Scaled(induce.causal.Model):
    def predict(self, cache, episode, key):
        return induce.Prediction(gain(2) * episode.counts[0])

class Reading(Scaled):
    def prepare(self, design):
        return open("only_here.txt").close()
"""
TABLE = pd.DataFrame({"a": [4], "b": 4, "c": 2, "d": 6})


@pytest.mark.slow
def test_workers_with_an_older_module_get_a_note(client, tmp_path, monkeypatch, caplog):
    monkeypatch.syspath_prepend(tmp_path)

    def simulated(gain):
        (tmp_path / "lab.py").write_text(LAB.format(gain=gain))
        sys.modules.pop("lab", None)
        model = importlib.import_module("lab").Scaled()
        return causal.simulate(TABLE, model, participants=8, piece_size=1, scheduler=client)

    with pytest.raises(induce.InputError, match=r"A worker lacks .*'lab'"):
        simulated(0.25)
    client.run(site.addsitedir, str(tmp_path))
    assert list(simulated(0.25)["mean"]) == [1] * 8
    assert "another version" not in caplog.text
    simulated(0.125)
    assert caplog.text.count("another version of your module") == 1


@pytest.mark.slow
def test_a_models_file_is_sent_with_its_cached_helper(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text(LAB.format(gain=0.25))
    (tmp_path / "only_here.txt").touch()
    assert causal.simulate(TABLE, "own.py:Scaled", scheduler=client)["mean"].item() == 1
    with pytest.raises(induce.InputError, match=r"A worker lacks .*only_here\.txt"):
        causal.simulate(TABLE, "own.py:Reading", scheduler=client)
