"""A card against the same machine's CPU. Without a card, these tests are skipped."""

import collections
import os
import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from benchmarks.inputs.people import UNIT_SCALE, on_own_stimuli
from benchmarks.inputs.studies import scatterplots, two_causes
from induce import causal, function
from induce.estimation import likelihood
from induce.execution import runner
from induce.simulation import answering, information, turns
from tests.induce.execution.test_devices import small_study

pytestmark = pytest.mark.skipif(jax.default_backend() != "gpu", reason="JAX finds no GPU")


def on_both(verb, *arguments, **options):
    return [verb(*arguments, device=each, **options) for each in ("gpu", "cpu")]


def assert_alike(tables):
    assert_frame_equal(*tables, rtol=1e-6, atol=1e-6)


def test_a_fit_of_the_gp_reaches_the_same_optimum():
    trials = scatterplots(6, np.random.default_rng(0))
    fits = on_both(function.fit, trials, "gp:mixture=QR", starts=2)
    gpu, cpu = (each.statistics["log_likelihood"] for each in fits)
    assert gpu == pytest.approx(cpu, abs=0.01)


def test_simulations_and_their_fits_agree(design):
    for tables in zip(*on_both(small_study, design), strict=True):
        assert_alike(tables)


def test_the_card_gets_the_heavy_programs_and_the_host_the_light_ones(design, monkeypatch):
    places = collections.defaultdict(set)

    def watch(module, name):
        program = getattr(module, name)

        def watched(*arguments, **options):
            result = program(*arguments, **options)
            places[name].add(jax.tree.leaves(result)[0].device.platform)
            return result

        monkeypatch.setattr(module, name, watched)

    expected = {
        (runner, "_answer_batch"): {"gpu"},
        (runner, "_prepare_each"): {"gpu"},
        (information, "_studies"): {"gpu"},
        (information, "_with_each"): {"gpu"},
        (answering, "_sampled"): {"gpu"},
        (likelihood, "_unit_scores"): {"cpu"},
        (turns, "_shuffled"): {"cpu"},
    }
    for each in expected:
        watch(*each)
    people = function.simulate(design, "last_y", response="smooth", participants=4, piece_size=2)
    function.fit(people, "gp:mixture=R", response="smooth", free="noise", starts=1)
    causal.design(models=["delta_p", "power"], draws=16)
    assert places == {name: platforms for (_, name), platforms in expected.items()}


def test_chains_that_run_together_find_the_same_posterior(ratings):
    fits = on_both(causal.fit, ratings, "delta_p", method="nuts", warmup=200, draws=300)
    gpu, cpu = (each.parameters for each in fits)
    assert np.all(np.abs(gpu["estimate"] - cpu["estimate"]) < 0.3 * cpu["se"])
    np.testing.assert_allclose(gpu["se"], cpu["se"], rtol=0.25)


def test_large_kernel_matrices_give_the_same_posteriors():
    """There are more of them than the eigensolver is given at once."""
    trials = on_own_stimuli(40, np.random.default_rng(0), stimuli=40).table()
    assert_alike(on_both(function.predict, trials, **UNIT_SCALE))


def test_two_causes_are_weighed_alike():
    assert_alike(on_both(causal.predict, two_causes(64, 64, np.random.default_rng(0))))


@pytest.mark.parametrize("model", [*function.models.CATALOGUE, "gp:recency=0.1"])
def test_each_learning_curve_agrees(design, model):
    is_slow = model in ("gp_periodic", "experts", "linear_experts")
    trials = pd.concat([design] * (1 if is_slow else 8), ignore_index=True)
    model += ":draws=10" * model.endswith("experts")
    assert_alike(on_both(function.predict, trials, model, rows="all", given="earlier"))


def test_a_fit_runs_where_jax_is_told_to_leave_out_the_cpu(ratings, tmp_path):
    ratings.to_csv(table := tmp_path / "ratings.csv", index=False)
    fit = ["causal", "fit", table, "--model", "delta_p:gamma=1", "--out", tmp_path / "fit.csv"]
    environment = os.environ | {"JAX_PLATFORMS": "cuda"}
    subprocess.run([sys.executable, "-m", "induce", *fit], env=environment, check=True)
    slope = pd.read_csv(tmp_path / "fit.csv").set_index("parameter").loc["slope", "estimate"]
    assert slope == pytest.approx(np.polyfit(ratings["delta"], ratings["rating"], 1)[0] / 100, 0.01)
