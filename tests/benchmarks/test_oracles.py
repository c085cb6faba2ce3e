"""The oracles are themselves checked against the reference answers."""

import numpy as np
import pytest

from benchmarks.peers import oracles


def test_exact_support(reference):
    cases = reference("support_expected").query("a < 1000")
    support = [oracles.exact_support(*row) for row in cases[list("abcd")].to_numpy()]
    np.testing.assert_allclose(support, cases["expected_generative"], rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("task", ["three_trials", "near_tie"])
def test_brute_force(reference, task):
    trials = reference("function_trials").query("task == @task").dropna()
    expected = reference("function_expected").query("task == @task")
    x, y, queries = trials["x"] / 100, trials["y"] / 250, expected["x"] / 100
    answer = oracles.brute_force_posterior(*map(np.asarray, (x, y, queries)), sizes=(120, 40, 60))
    in_unit_scale = expected.assign(mean=expected["mean"] / 250, sd=expected["sd"] / 250)
    assert oracles.share_of_tolerance(in_unit_scale, answer) < 0.1
