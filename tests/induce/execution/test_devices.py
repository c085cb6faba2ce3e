import os
import pickle
import re
import subprocess
import sys
from types import SimpleNamespace

import jax
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from induce import causal, choice, function
from induce.estimation import likelihood
from induce.estimation.candidates import candidate_of
from induce.execution import cluster, devices, layout, runner, threads
from induce.execution.compiling import trace_cache
from induce.function.field import FUNCTION
from induce.function.observations import TrialObservations
from induce.function.reading.trials import read_trials
from induce.simulation import answering


def small_study(design, device):
    """Shared and own designs, shared and individual fits, with sizes that no devices divide."""
    run = {"device": device, "participants": 17, "feedback_noise": 0.05}
    people = function.simulate(design, "gp:mixture=R,noise=0.1", **run)
    own = people.assign(x=people["x"] + people["participant"] / 1000)
    ratings = causal.simulate("buehner2003", participants=5, resample=True, device=device)
    fit = {"device": device, "starts": 2, "settings": {"gamma": 1}}
    return [
        people,
        function.predict(own, "exam", device=device),
        ratings,
        choice.simulate("grid:3x3", participants=17, picks=4, device=device),
        causal.fit(ratings, "weighted_delta_p", **fit).parameters,
        causal.fit(ratings, "weighted_delta_p", individual="all", **fit).parameters,
    ]


@pytest.mark.slow
def test_sharing_among_three_devices_changes_nothing(design, tmp_path):
    design.to_pickle(tmp_path / "design")
    environment = {**os.environ, "JAX_NUM_CPU_DEVICES": "3", "PYTHONPATH": os.getcwd()}
    with subprocess.Popen([sys.executable, __file__, tmp_path], env=environment) as process:
        expected = small_study(design, "cpu")
    assert process.returncode == 0
    tables, used = pickle.loads((tmp_path / "results").read_bytes())
    assert used == {0, 1, 2}
    for table, one in zip(tables, expected, strict=True):
        assert_frame_equal(table, one, rtol=1e-6, atol=1e-6)


@pytest.fixture
def lowered(monkeypatch):
    """Each hot function is lowered for CUDA, and gives zeros in place of running."""
    names = set()

    def lowering(name, plain):
        def call(*arguments, effort="full"):
            export, skeleton = trace_cache.exported(plain, arguments, "cuda")
            text = export.mlir_module()
            assert export.platforms == ("cuda",) and "f64" in text
            assert not re.search("callback|lapack_|infeed|outfeed", text)
            names.add(name)
            zeros = [np.zeros(each.shape, each.dtype) for each in export.out_avals]
            return jax.tree.unflatten(jax.tree.structure(skeleton), zeros)

        return call

    for module, listed in {
        runner: ("_prepare_each", "_answer_batch"),
        likelihood: ("_unit_scores",),
        answering: ("_sampled",),
    }.items():
        for name in listed:
            monkeypatch.setattr(module, name, lowering(name, getattr(module, name).__wrapped__))
    return names


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.slow
def test_every_hot_function_lowers_for_cuda_with_no_host_call(design, lowered):
    for model in (*function.models.CATALOGUE, "gp:engine=mcmc", "gp:engine=map"):
        function.predict(design, model)
    for repeats in (1, 8):  # The curve's two routes.
        function.predict(
            pd.concat([design] * repeats), "gp:mixture=R", rows="train", given="earlier"
        )
    for model in causal.models.CATALOGUE:
        causal.predict(pd.DataFrame({"sequence": ["6A+ 2A- 2+ 6-", "600A+ 2A- 2+ 6-"]}), model)
    choice.simulate("grid:3x3", participants=2, picks=4)
    choice.predict(pd.DataFrame({"x": [0, 1], "y": [1, 0]}), "mean_tracker:locality=1")
    people = function.simulate(design, "gp:mixture=R", participants=16, response="smooth")
    data = TrialObservations(read_trials(people, None), None, None)
    with devices.running(0, "cpu", False) as context:
        for model in ("gp:mixture=QR,noise", "gp:mixture=R,recency", "exam", "last_y"):
            candidate = candidate_of(FUNCTION, model, "smooth", None, ())
            scored = likelihood.Likelihood(candidate, data, 0 * data.participant, context, 1)
            scored.at(np.full((1, 1, len(candidate.free)), 0.5), scored.learning.usual, True)
    assert len(lowered) == 4


def test_batches_are_sized_from_a_cards_memory(design):
    crowd = pd.concat([design.assign(participant=each) for each in range(3000)])
    episodes = TrialObservations(read_trials(crowd.assign(response=0.5), None), None, None)
    model = function.GP()
    episodes = episodes.episodes(model, episodes.participant, False)[0]
    everyone = np.arange(len(episodes.queries))

    def numbers(*gigabytes):
        cards = tuple(
            SimpleNamespace(platform="gpu", memory_stats=lambda n=each: {"bytes_limit": n * 2**30})
            for each in gigabytes
        )
        context = devices.Context(0, cards, 1)
        plan = layout.layouts(model, episodes, everyone, 0 * everyone, layout.Load(), context)
        ((chosen, _),) = plan
        rows, width = np.minimum(chosen.at_once, (chosen.rows, chosen.width))
        return chosen.footprint * rows * width

    assert numbers(1, 8) == numbers(1) < numbers(8)
    assert all(8 * numbers(size) < size * 2**30 / 4 for size in (1, 8))


def test_many_small_shapes_are_not_each_padded_to_a_rare_large_one():
    """Each of the three alone would waste less than compiling takes, and together they do not."""
    classes = [((0, size), np.array([place])) for place, size in enumerate([512, 32, 16, 8])]
    per_slot = 0.6 * layout._ONE_MORE_SHAPE / 512
    merged = layout._merged(classes, lambda shape, places: per_slot * shape[1] * len(places))
    assert [(shape[1], sorted(places)) for shape, places in merged] == [(32, [1, 2, 3]), (512, [0])]


def test_a_card_has_a_host_and_takes_a_step_of_a_fit_in_one_batch():
    card = devices.Context(0, (SimpleNamespace(platform="gpu"),), devices.BATCHES_PER_CARD)
    host = card.on_host()
    assert host.is_cpu and host.on_host() is host
    assert (card.processors, host.processors) == (1, host.threads)


def test_the_workers_on_a_machine_each_get_their_own_card():
    workers = [f"tcp://{host}:{port}" for host in ("node1", "node10") for port in (71, 72, 73)]
    turns = [cluster.turn_of(each, workers) for each in workers[:3]]
    assert [devices.dealt(("a", "b", "c"), *turn) for turn in turns] == [("a",), ("b",), ("c",)]
    assert [devices.dealt(("a", "b"), *turn) for turn in turns] == [("a",), ("b",), ("a",)]
    latecomer = cluster.turn_of("tcp://node2:71", workers)
    assert devices.dealt(("a", "b"), *latecomer) == ("a", "b")


def test_tasks_keep_their_order_and_their_limit():
    started, places = [], 4

    def submit(call):
        started.append(call)
        return SimpleNamespace(result=call, cancel=lambda: None)

    tasks = [(lambda n=number: n, 9 if number == 10 else 1) for number in range(20)]
    results = threads.in_order(submit, tasks, lambda: places)
    under_way = {number: len(started) - number for number in results}
    assert list(under_way) == list(range(20))
    assert max(under_way.values()) == places and under_way[10] == 1


if __name__ == "__main__":
    folder, used, answer_batch = sys.argv[1], set(), runner._answer_batch

    def watched(*arguments, **options):
        result = answer_batch(*arguments, **options)
        used.add(result.mean.device.id)
        return result

    runner._answer_batch = watched
    devices._NUMBERS_ON_CPU = 2**15  # Several batches in a fit.
    tables = small_study(pd.read_pickle(f"{folder}/design"), "cpu")
    pd.to_pickle((tables, used), f"{folder}/results")
