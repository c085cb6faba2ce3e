"""Which model is the most common, if people differ in the model that they follow.

The variational scheme is that of Stephan, Penny, Daunizeau, Moran & Friston (2009). The protection
against all models being equally common is that of Rigoux, Stephan, Friston & Daunizeau (2014).
"""

import numpy as np
from jaxtyping import Float
from scipy import special

PerModel = Float[np.ndarray, " models"]
TIE = 1e-3
"""In nats: models whose evidence for a participant is this close share that participant."""


def protected_exceedance(log_evidence: Float[np.ndarray, "people models"]) -> PerModel:
    """The probability that each model is the most common, allowing that none may be.

    Models that give the same answers count as one, or else they would split their people.
    """
    gaps = np.abs(log_evidence[:, :, None] - log_evidence[:, None]).max(axis=0)
    original = np.argmax((gaps < TIE) | np.eye(len(gaps), dtype=bool), axis=0)
    first, kind, copies = np.unique(original, return_inverse=True, return_counts=True)
    return (_of_distinct_models(log_evidence[:, first]) / copies)[kind]


def _of_distinct_models(log_evidence: Float[np.ndarray, "people models"]) -> PerModel:
    models = log_evidence.shape[1]
    log_evidence = log_evidence - log_evidence.max(axis=1, keepdims=True)
    counts = np.ones(models)
    for _ in range(100_000):
        shares = special.softmax(log_evidence + special.digamma(counts), axis=1)
        counts, before = 1 + shares.sum(axis=0), counts
        if np.abs(counts - before).max() < 1e-8:
            break
    bound = np.sum(shares * log_evidence) + special.entr(shares).sum()
    bound += special.gammaln(counts).sum() - special.gammaln(counts.sum()) + special.gammaln(models)
    all_equal = np.sum(special.logsumexp(log_evidence, axis=1) - np.log(models))
    risk = special.expit(all_equal - bound)
    return (1 - risk) * _exceedance(counts) + risk / models


def _exceedance(counts: PerModel) -> PerModel:
    """The chance that each part of a Dirichlet draw is the largest, through its gamma variates."""
    levels, weights = np.polynomial.legendre.leggauss(400)
    variates = special.gammaincinv(counts, (levels[:, None] + 1) / 2)
    below = special.gammainc(counts, variates[..., None])
    chances = weights @ np.prod(below, axis=2, where=~np.eye(len(counts), dtype=bool))
    return chances / chances.sum()
