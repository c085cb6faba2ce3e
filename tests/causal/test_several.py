import itertools
import math

import jax
import numpy as np
import pytest
from scipy.special import logsumexp, softmax

import causal
from benchmarks.peers.oracles import exact_support
from causal import Patterns, fixed_evidence, graph_evidence, infer_graphs


def trials(causes, count, preventive, seed=0):
    rng = np.random.default_rng(seed)
    present, strengths = rng.random((count, causes)) < 0.4, np.resize([0.8, 0, 0.6, 0], causes)
    failures = 1 - present * strengths
    rate = (1 - 0.7 * failures[:, ~preventive].prod(axis=1)) * failures[:, preventive].prod(axis=1)
    return present, rng.random(count) < rate


def by_plain_draws(present, effect, preventive, draws=400_000):
    """Each graph's log evidence, as the mean likelihood under its prior."""
    w, results = np.random.default_rng(1).random((draws, present.shape[1] + 1)), []
    for links in itertools.product([False, True], repeat=present.shape[1]):
        logs = np.log1p(-w[:, 1:]) * links[::-1]
        made = 1 - (1 - w[:, :1]) * np.exp(logs @ (present & ~preventive).T)
        rate = made * np.exp(logs @ (present & preventive).T)
        results.append(np.log(np.where(effect, rate, 1 - rate).prod(axis=1).mean()))
    return np.array(results)


@pytest.mark.parametrize("preventive", [False, True])
@pytest.mark.parametrize("causes", [1, 3, pytest.param(8, marks=pytest.mark.slow)])
def test_one_cause_among_absent_ones_has_its_usual_support(causes, preventive):
    present = np.zeros((2, causes), bool)
    present[0, 0] = True
    patterns = Patterns.of(present, [12, 5], [16, 14], preventive)
    found = infer_graphs(graph_evidence(patterns, key=jax.random.key(0)))
    expected = exact_support(4, 12, 9, 5) if preventive else exact_support(12, 4, 5, 9)
    usual = causal.infer([12, 4, 5, 9], "preventive" if preventive else "generative")
    tolerance = 1e-9 if causes <= 3 else 0.01
    np.testing.assert_allclose(found.support, [expected] + [0] * (causes - 1), atol=tolerance)
    np.testing.assert_allclose(found.strength[0], usual.strength, atol=tolerance)
    assert found.ok.all()


@pytest.mark.parametrize("causes", [3, 4])
@pytest.mark.slow
def test_mixed_links_match_plain_draws(causes):
    preventive = np.arange(causes) == 2
    present, effect = trials(causes, 14, preventive)
    expected = by_plain_draws(present, effect, preventive)
    evidence = graph_evidence(Patterns.of(present, effect, 1, preventive), key=jax.random.key(0))
    np.testing.assert_allclose(evidence.log_evidence, expected, atol=0.04)

    found = infer_graphs(evidence, 0.3)
    joint = expected + found.graphs.sum(axis=1) * np.log(0.3 / 0.7)
    support = [logsumexp(joint[has]) - logsumexp(joint[~has]) for has in found.graphs.T]
    np.testing.assert_allclose(found.probabilities, softmax(joint), atol=0.005)
    np.testing.assert_allclose(found.support, support, atol=0.02)


@pytest.mark.slow
def test_the_reported_error_of_eight_causes_is_their_spread_over_seeds():
    preventive = np.arange(8) == 2
    patterns = Patterns.of(*trials(8, 60, preventive), 1, preventive)
    runs = [infer_graphs(graph_evidence(patterns, key=jax.random.key(i))) for i in range(6)]
    spread = np.var([each.support for each in runs], axis=0, ddof=1).mean() ** 0.5
    reported = np.mean([each.error**2 for each in runs]) ** 0.5
    assert 0.5 < spread / reported < 2
    assert all(each.ok.all() for each in runs)


def test_many_trials_need_no_finer_grid():
    patterns = Patterns.of([[1, 0], [0, 0]], [610, 300], [900, 800])
    found = infer_graphs(graph_evidence(patterns))
    np.testing.assert_allclose(found.support, [exact_support(610, 290, 300, 500), 0], atol=1e-6)
    assert found.ok.all()


@pytest.mark.parametrize("count", [100, 1000, 10_000, 100_000])
def test_causes_that_never_part_are_right_or_else_say_so(count):
    """With m links, the rate of failure is a product of m + 1 uniform numbers."""
    failures = np.linspace(0, 1, 400_001)[1:-1]
    fits = count * (0.7 * np.log1p(-failures) + 0.3 * np.log(failures))
    none, one, both = (
        logsumexp(fits, b=(-np.log(failures)) ** m / math.factorial(m)) for m in range(3)
    )
    found = infer_graphs(graph_evidence(Patterns.of([[1, 1]], [0.7 * count], count), level=1))
    is_right = np.abs(found.support - np.logaddexp(one, both) + np.logaddexp(none, one)) < 0.002
    assert np.all(is_right | ~found.ok)
    assert found.ok.all() or count > 1000


def test_a_grid_that_is_too_coarse_says_so():
    patterns = Patterns.of([[1, 0], [0, 1], [0, 0]], [7e6, 3e6, 3e6], 1e7)
    assert not infer_graphs(graph_evidence(patterns)).ok.all()


@pytest.mark.parametrize("prior", [0.1, 0.5, 0.8])
def test_superlead(prior):
    together, alone = (Patterns.of([[1, 1], [1, 0]], [1, n], [1, n]) for n in (0, 1))
    first, second = (infer_graphs(fixed_evidence(each), prior).p_link for each in (together, alone))
    np.testing.assert_allclose(first, 1 / (2 - prior))
    np.testing.assert_allclose(second, [1, prior])


def hidden_by_plain_draws(observed, intervened, preventive):
    h, c0, c1, e0, e1, w = np.random.default_rng(0).random((6, 2_000_000))

    def evidence(w):
        cells = np.zeros((2, 2, 2, len(h)))
        for hidden, cause in itertools.product((0, 1), repeat=2):
            p_hidden, p_cause = h if hidden else 1 - h, 1 - (1 - c0) * (1 - c1 * hidden)
            p = 1 - (1 - e0) * (1 - e1 * hidden)
            p = p * (1 - w * cause) if preventive else 1 - (1 - p) * (1 - w * cause)
            outcomes = p_hidden * np.stack([p, 1 - p])
            cells[0, 1 - cause] += (p_cause if cause else 1 - p_cause) * outcomes
            cells[1, 1 - cause] += outcomes
        return logsumexp(np.r_[observed, intervened] @ np.log(cells.reshape(8, -1)))

    return evidence(w) - evidence(0)


@pytest.mark.parametrize(
    ("observed", "intervened", "direction"),
    [
        ([6, 2, 2, 6], [0, 0, 0, 0], "generative"),
        ([0, 0, 0, 0], [6, 2, 2, 6], "generative"),
        ([3, 9, 5, 1], [1, 4, 3, 2], "preventive"),
    ],
)
def test_a_hidden_cause_matches_plain_draws(observed, intervened, direction):
    found = causal.infer_with_hidden_cause(jax.random.key(0), observed, intervened, direction)
    expected = hidden_by_plain_draws(observed, intervened, direction == "preventive")
    assert found.ok and found.error < 0.02
    np.testing.assert_allclose(found.support, expected, atol=0.03)


@pytest.mark.parametrize("known", [{"strength": 1.5, "background": 0.1}, {"background": -0.1}])
def test_an_impossible_known_strength_is_not_ok(known):
    assert not infer_graphs(fixed_evidence(Patterns.of([[1, 1]], effects=[1]), **known)).ok.any()
