import itertools

import jax
import numpy as np
import pytest
from numpyro.distributions import LogUniform
from scipy import stats
from scipy.special import gammaln, logsumexp, softmax

import jaxgp

X = np.array([0.05, 0.2, 0.3, 0.45, 0.55, 0.7, 0.8, 0.95])
Y = np.array([0.1, 0.22, 0.35, 0.43, 0.9, 0.68, 0.62, 0.41])
QUERIES = np.array([0.1, 0.5, 0.75, 1.2])
CONCENTRATION, WIDTH = 0.7, 0.2


def experts(mixture, **options):
    return jaxgp.Experts(jaxgp.paper_learner(mixture=mixture, noise=LogUniform(0.01, 1)), **options)


def partitions(items):
    if not items:
        yield []
        return
    for rest in partitions(items[1:]):
        yield [(items[0],), *rest]
        for place, block in enumerate(rest):
            yield [*rest[:place], (items[0], *block), *rest[place + 1 :]]


def log_density_of_stimuli(x):
    """With the centre and variance summed out, they are multivariate t."""
    shape = WIDTH**2 * np.eye(len(x)) + 0.3**2
    return stats.multivariate_t(np.full(len(x), 0.5), shape, df=4).logpdf(x) if len(x) else 0.0


def one_expert(x, y, mixture):
    """Its log evidence, and its first two moments at the queries, on a plain grid."""

    def midpoints(low, high, size):
        return low * (high / low) ** ((np.arange(size) + 0.5) / size)

    points, n = np.concatenate([x, QUERIES]), len(x)
    products, squares = np.outer(points, points), np.subtract.outer(points, points) ** 2
    one, zero = np.ones(1), 0 * points
    kinds = [(0.5, points, 1 + products, one), (0.4, 1 - points, 1 + products, one)]
    if mixture == "LQR":
        kinds.append((0.09, zero, 1 + products + products**2, one))
        amplitudes = midpoints(0.01, 10, 20)
        kinds += [(0.01 / 20, zero, np.exp(-squares / s**2), amplitudes) for s in amplitudes]
    total, noises, parts = sum(each[0] for each in kinds), midpoints(0.01, 1, 32), []
    for weight, mean, kernel, scales in kinds:
        values, vectors = np.linalg.eigh(kernel[:n, :n])
        scale, noise = (each.reshape(-1, 1) for each in np.meshgrid(scales**2, noises**2))
        spread, data = scale * values + noise, (y - mean[:n]) @ vectors
        cross = vectors.T @ kernel[:n, n:]
        log_mass = np.log(weight / total / len(spread))
        log_mass -= np.sum(data**2 / spread + np.log(2 * np.pi * spread), axis=1) / 2
        first = mean[n:] + scale * (data / spread) @ cross
        variance = scale * np.diag(kernel)[n:] - scale**2 / spread @ cross**2
        parts.append((log_mass, first, variance + first**2))
    log_mass, first, second = map(np.concatenate, zip(*parts, strict=True))
    return logsumexp(log_mass), softmax(log_mass) @ np.stack([first, second])


def enumerated(x, y, mixture):
    """Over every partition: who shares an expert, how many there are, the mean and the sd."""
    blocks, trials = {}, range(len(x))
    for block in itertools.chain(*(itertools.combinations(trials, k) for k in range(len(x) + 1))):
        own = x[list(block)]
        evidence, moments = one_expert(own, y[list(block)], mixture)
        stimuli = log_density_of_stimuli(own)
        gate = np.exp([log_density_of_stimuli(np.append(own, q)) - stimuli for q in QUERIES])
        log_mass = evidence + stimuli + np.log(CONCENTRATION) + gammaln(max(len(block), 1))
        blocks[block] = log_mass, gate * (len(block) or CONCENTRATION), moments
    every = list(partitions(tuple(trials)))
    weights = softmax([sum(blocks[block][0] for block in each) for each in every])
    together, moments = np.zeros((len(x), len(x))), 0
    for weight, partition in zip(weights, every, strict=True):
        for block in partition:
            together[np.ix_(block, block)] += weight
        gates, parts = (np.array([blocks[b][i] for b in (*partition, ())]) for i in (1, 2))
        moments += weight * np.sum(gates[:, None] * parts, axis=0) / gates.sum(axis=0)
    count = weights @ list(map(len, every))
    return together, count, moments[0], np.sqrt(moments[1] - moments[0] ** 2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mixture", "trials"),
    [
        *(pytest.param(each, 8, marks=pytest.mark.longest) for each in ("L", "LQR")),
        pytest.param("LQR", 3, marks=pytest.mark.longest),
        ("LQR", 0),
    ],
)
def test_the_sampler_matches_every_partition_summed(mixture, trials):
    x, y, mask = X, Y if mixture == "L" else 0.5 + 0.4 * np.sin(7 * X), np.arange(8) < trials
    together, count, mean, sd = enumerated(x[mask], y[mask], mixture)
    model = experts(
        mixture, concentration=CONCENTRATION, width=WIDTH, draws=16000 if trials == 8 else 2000
    )
    found = model.predict(x, np.where(mask, y, np.nan), QUERIES, key=jax.random.key(0), mask=mask)

    owners = np.asarray(found.assignments)[..., mask]
    shared = np.mean(owners[..., None] == owners[..., None, :], axis=(0, 1))
    np.testing.assert_allclose(shared, together, atol=0.03)
    np.testing.assert_allclose(found.experts, count, atol=0.05)
    np.testing.assert_allclose(found.mean, mean, atol=0.01)
    np.testing.assert_allclose(found.sd, sd, rtol=0.03)
    assert np.all(np.abs(found.mean - mean) <= 5 * found.mean_error + 1e-3)
    assert np.all(found.status == jaxgp.Status.OK)


@pytest.mark.slow
@pytest.mark.longest
@pytest.mark.parametrize("mixture", ["L", "LQR"])
def test_responses_between_conflicting_segments_have_two_modes(mixture):
    x = np.concatenate([np.linspace(0.1, 0.4, 50), np.linspace(0.6, 0.9, 50)])
    y = np.where(x < 0.5, x + 0.3, x - 0.3) + 0.02 * np.random.default_rng(0).normal(size=100)
    found = experts(mixture).predict(x, y, np.array([0.25, 0.5, 0.75]), key=jax.random.key(1))
    responses = np.asarray(found.choices.sample(jax.random.key(2), 4000))

    np.testing.assert_allclose(np.median(responses[:, [0, 2]], axis=0), [0.55, 0.45], atol=0.02)
    low, middle, high = (np.mean(np.abs(responses[:, 1] - at) < 0.1) for at in (0.2, 0.5, 0.8))
    assert min(low, high) > 0.3 and middle < 0.05
    assert np.all(found.status == jaxgp.Status.OK)


@pytest.mark.slow
@pytest.mark.longest
def test_chains_that_disagree_say_so():
    x = np.linspace(0, 1, 40)
    model = experts("LQR", chains=2, draws=2)
    found = model.predict(x, 0.5 + 0.4 * np.sin(12 * x), x, key=jax.random.key(0))
    assert np.any(found.status == jaxgp.Status.NOT_CONVERGED)
