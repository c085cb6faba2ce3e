"""Slow answers in NumPy and SciPy that share no code with the packages. Tests use them too."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy.special import betaln, gammaln, logsumexp, softmax

Vector = Float[np.ndarray, " n"]


def exact_support(
    a: int, b: int, c: int, d: int, background: tuple[float, float] = (1, 1)
) -> float:
    """Generative support as a finite sum, for a uniform cause and a beta background."""
    n, k = a + b + 1, np.arange(a + 1)
    hits, misses = c + background[0], d + background[1]
    log_choose = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
    with_link = betaln(a + 1, b + 1) + logsumexp(log_choose + betaln(hits + k, misses + n - k - 1))
    return float(with_link - betaln(a + hits, b + misses))


def exact_support_with_beta_priors(
    a: int,
    b: float,
    c: float,
    d: float,
    background: tuple[float, float],
    cause: tuple[float, float],
) -> tuple[float, float]:
    """Support and mean strength, by summing over how many effects the background produced."""
    k = np.arange(a + 1)
    hits, misses = c + background[0], b + d + background[1]
    terms = gammaln(a + 1) - gammaln(k + 1) - gammaln(a - k + 1)
    terms += betaln(hits + k, misses + a - k) + betaln(cause[0] + a - k, cause[1] + b)
    means = (cause[0] + a - k) / (cause[0] + a - k + cause[1] + b)
    support = logsumexp(terms) - betaln(*cause) - betaln(a + hits, misses)
    return float(support), float(np.exp(terms - logsumexp(terms)) @ means)


def dense_likelihood(x: Vector, y: Vector, noise: float, amplitude: float, length: float) -> Vector:
    """An RBF kernel's log likelihood, then its slopes in the logarithms of the three settings."""
    squares = np.subtract.outer(x, x) ** 2 / length**2
    smooth, rough = amplitude**2 * np.exp(-squares), noise**2 * np.eye(len(x))
    weights = np.linalg.solve(smooth + rough, y)
    pull = np.outer(weights, weights) - np.linalg.inv(smooth + rough)
    value = -(y @ weights + np.linalg.slogdet(2 * np.pi * (smooth + rough))[1]) / 2
    return np.array([value, *(np.sum(pull * each) for each in (rough, smooth, smooth * squares))])


def associative_curve(
    x: Vector, y: Vector, is_exam: bool, input_gamma: float, output_gamma: float, rate: float
) -> Vector:
    """ALM's or EXAM's mean response on each trial, with the whole matrix of weights."""
    inputs = np.linspace(min(0, x.min()), max(1, x.max()), 201)
    outputs = np.linspace(min(0, y.min()), max(1, y.max()), 251)
    rate /= np.sum(np.exp(-2 * input_gamma * (inputs - inputs[100]) ** 2))
    stimuli, shown = np.unique(x, return_inverse=True)
    activations = np.exp(-input_gamma * np.subtract.outer(stimuli, inputs) ** 2)
    targets = np.exp(-output_gamma * np.subtract.outer(y, outputs) ** 2)
    weights, is_known = np.zeros((len(inputs), len(outputs))), np.zeros(len(stimuli), bool)
    responses = np.full(len(x), 0.5)

    def means(output: np.ndarray) -> Any:
        return np.clip(output @ outputs / output.sum(axis=-1), outputs[0], outputs[-1])

    for trial, place in enumerate(shown):
        output = activations[place] @ weights
        if trial and is_exam:
            known, heights = stimuli[is_known], means(activations[is_known] @ weights)
            ranks = np.arange(len(known))
            below, above = np.maximum(ranks - 1, 0), np.minimum(ranks + 1, ranks[-1])
            runs = np.where(below == above, 1, known[above] - known[below])
            lines = heights + (heights[above] - heights[below]) / runs * (x[trial] - known)
            responses[trial] = softmax(-input_gamma * (x[trial] - known) ** 2) @ lines
        elif trial:
            responses[trial] = means(output)
        weights += np.outer(rate * activations[place], targets[trial] - output)
        is_known[place] = True
    return responses


class BruteForce(NamedTuple):
    type_probabilities: Vector
    log_evidence: float
    mean: Vector
    sd: Vector


def brute_force_posterior(x: Vector, y: Vector, queries: Vector, **grid: Any) -> BruteForce:
    return brute_force_mixtures(x, y, queries, **grid)["LQR"]


def brute_force_mixtures(
    x: Vector,
    y: Vector,
    queries: Vector,
    *,
    noise: tuple[float, float] = (0.001, 1.0),
    amplitude: tuple[float, float] = (0.01, 10.0),
    length: tuple[float, float] = (0.01, 10.0),
    sizes: tuple[int, int, int] = (320, 80, 160),
) -> dict[str, BruteForce]:
    """The paper's seven models on a plain grid of σ, amplitude and length, trial by trial."""
    sigmas, log_sigma_weights = _log_uniform_rule(noise, sizes[0])
    points, n = np.concatenate([x, queries]), len(x)
    products, squares = np.outer(points, points), np.subtract.outer(points, points) ** 2
    fixed, zero = (np.ones(1), np.zeros(1)), np.zeros_like(points)
    free = _log_uniform_rule(amplitude, sizes[1])
    parts = [
        (0, np.log(0.5), points, 1 + products, fixed),
        (1, np.log(0.4), 1 - points, 1 + products, fixed),
        (2, np.log(0.09), zero, 1 + products + products**2, fixed),
        *(
            (3, np.log(0.01) + log_weight, zero, np.exp(-squares / each**2), free)
            for each, log_weight in zip(*_log_uniform_rule(length, sizes[2]), strict=True)
        ),
    ]
    rows = []
    for _, log_prior, centre, kernel, (scales, log_scale_weights) in parts:
        values, vectors = np.linalg.eigh(kernel[:n, :n])
        data, cross = vectors.T @ (y - centre[:n]), vectors.T @ kernel[:n, n:]
        variances = np.repeat(scales**2, len(sigmas))[:, None]
        totals = variances * np.maximum(values, 0) + np.tile(sigmas**2, len(scales))[:, None]
        log_mass = np.add.outer(log_scale_weights, log_sigma_weights).ravel() + log_prior
        log_mass -= 0.5 * np.sum(data**2 / totals + np.log(2 * np.pi * totals), axis=1)
        log_total = logsumexp(log_mass)
        kept = log_mass > log_total - 25
        shares, gains = np.exp(log_mass[kept] - log_total), variances[kept] / totals[kept]
        means = centre[n:] + (gains * data) @ cross
        spreads = variances[kept] * (np.diag(kernel)[n:] - gains @ cross**2)
        rows.append((log_total, shares @ means, shares @ (spreads + means**2)))
    log_masses, firsts, seconds = map(np.array, zip(*rows, strict=True))
    types = np.array([part[0] for part in parts])

    def mix(letters: str) -> BruteForce:
        included = np.array([letter in letters for letter in "LLQR"])
        log_joint = np.where(included[types], log_masses, -np.inf)
        log_joint -= np.log(included @ [0.5, 0.4, 0.09, 0.01])
        weights = np.exp(log_joint - logsumexp(log_joint))
        mean = weights @ firsts
        sd = np.sqrt(np.maximum(weights @ seconds - mean**2, 0))
        return BruteForce(np.bincount(types, weights), float(logsumexp(log_joint)), mean, sd)

    return {letters: mix(letters) for letters in ("L", "Q", "R", "LQ", "LR", "QR", "LQR")}


def share_of_tolerance(rows: pd.DataFrame, expected: BruteForce) -> float:
    """The largest error in one episode's predictions, in unit scale, over what is promised."""
    tolerance = np.maximum(0.002, 0.02 * expected.sd)
    errors = [
        (rows.filter(regex="^p_").to_numpy() - expected.type_probabilities).ravel() / 0.01,
        (rows["log_evidence"].to_numpy() - expected.log_evidence) / 0.05,
        (rows["mean"].to_numpy() - expected.mean) / tolerance,
        (rows["sd"].to_numpy() - expected.sd) / tolerance,
    ]
    return float(np.max(np.abs(np.concatenate(errors))))


def _log_uniform_rule(bounds: tuple[float, float], size: int) -> tuple[Vector, Vector]:
    nodes, weights = np.polynomial.legendre.leggauss(size)
    return bounds[0] * (bounds[1] / bounds[0]) ** ((nodes + 1) / 2), np.log(weights / 2)
