"""Which model is the most common, if people differ in the model that they follow.

The models' shares of the population have a uniform prior (Stephan, Penny, Daunizeau, Moran &
Friston, 2009). The protection against all shares being equal is that of Rigoux, Stephan, Friston &
Daunizeau (2014). The usual variational posterior is far too narrow where each person hardly tells
two models apart, so this one is sampled, by sequential Monte Carlo (Del Moral, Doucet & Jasra,
2006): draws from the prior are reweighted and moved, as the likelihood's power rises to 1.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import optimize, special
from scipy.cluster import hierarchy

Evidence = Float[np.ndarray, "people models"]
PerModel = Float[np.ndarray, " models"]
PerDraw = Float[np.ndarray, " draws"]
TIE = 1e-3
"""In nats: models whose evidence for a participant is this close share that participant."""
_WORK, _WORK_FOR_A_MODEL, _FEWEST_DRAWS = 2**22, 24, 2**11
"""A draw costs one unit of work for each person, and so many for each model."""
_MOVES, _LAST_MOVES, _ACCEPTED = 4, 10, 0.3
_IN_CACHE = 2**16


class _Draws(NamedTuple):
    log_odds: Float[np.ndarray, "draws splits"]
    shares: Float[np.ndarray, "draws models"]
    log_prior: PerDraw
    log_likelihood: PerDraw


def protected_exceedance(log_evidence: Evidence, seed: int = 0) -> PerModel:
    """The probability that each model is the most common, allowing that none may be.

    Models that give the same answers count as one, or else they would split their people.
    """
    gaps = np.abs(log_evidence[:, :, None] - log_evidence[:, None]).max(axis=0)
    original = np.argmax((gaps < TIE) | np.eye(len(gaps), dtype=bool), axis=0)
    first, kind, copies = np.unique(original, return_inverse=True, return_counts=True)
    if len(first) == 1:
        return 1 / copies[kind]
    evidence = special.softmax(log_evidence[:, first], axis=1)
    if not np.isfinite(evidence).all():
        return np.full(len(kind), np.nan)

    exceedance, if_unequal = _Sampler(evidence, seed).run()
    if_equal = np.log(evidence.mean(axis=1)).sum()
    risk = special.expit(if_equal - if_unequal)
    return (((1 - risk) * exceedance + risk / len(first)) / copies)[kind]


class _Sampler:
    """Draws the shares, as the log odds of the splits of a tree that joins similar models first.

    The data may fix the sum of two such models' shares and leave their ratio open. In a tree each
    of those has an axis of its own, so that the posterior is nearly normal.
    """

    def __init__(self, evidence: Evidence, seed: int) -> None:
        self._evidence, self._rng, self._step = evidence, np.random.default_rng(seed), 1.0
        people, models = evidence.shape
        self._count = max(_WORK // (people + _WORK_FOR_A_MODEL * models), _FEWEST_DRAWS)
        joined = hierarchy.linkage(evidence.T, "average")[:, :2].astype(int)
        branches = list(np.eye(models))
        for left, right in joined:
            branches.append(branches[left] + branches[right])
        # For each split, the models on its two sides.
        self._left, self._right = np.array(branches)[joined.T]

    def run(self) -> tuple[PerModel, float]:
        """How often each share is the largest, and the log of the marginal likelihood."""
        sizes = self._left.sum(axis=1), self._right.sum(axis=1)
        draws = self._at(special.logit(self._rng.beta(*sizes, (self._count, len(self._left)))))
        remaining, log_marginal = 1.0, 0.0
        while remaining > 0:
            rise = _next_rise(draws.log_likelihood, remaining)
            remaining -= rise
            log_weights = rise * draws.log_likelihood
            log_marginal += special.logsumexp(log_weights) - np.log(self._count)
            kept = self._rng.choice(self._count, self._count, p=special.softmax(log_weights))
            draws = _Draws(*(each[kept] for each in draws))
            for _ in range(_MOVES):
                self._move(draws, 1 - remaining)

        wins = np.zeros(self._evidence.shape[1])
        for _ in range(_LAST_MOVES):
            self._move(draws, 1.0)
            wins += np.bincount(draws.shares.argmax(axis=1), minlength=len(wins))
        return wins / wins.sum(), log_marginal

    def _at(self, log_odds: Float[np.ndarray, "draws splits"]) -> _Draws:
        to_left = special.log_expit(log_odds)
        log_shares = to_left @ self._left + (to_left - log_odds) @ self._right
        shares = np.exp(log_shares)
        parts = np.array_split(shares, 1 + len(shares) * len(self._evidence) // _IN_CACHE)
        log_likelihood = [np.log(each @ self._evidence.T).sum(axis=1) for each in parts]
        return _Draws(log_odds, shares, log_shares.sum(axis=1), np.concatenate(log_likelihood))

    def _move(self, draws: _Draws, power: float) -> None:
        """One Metropolis step of each draw, in place, whose proposal keeps the draws' normal."""
        mean = draws.log_odds.mean(axis=0)
        factor = np.linalg.cholesky(np.atleast_2d(np.cov(draws.log_odds.T)))
        old = (draws.log_odds - mean) @ np.linalg.inv(factor).T
        new = np.sqrt(1 - self._step**2) * old + self._step * self._rng.standard_normal(old.shape)
        proposed = self._at(mean + new @ factor.T)

        gain = proposed.log_prior - draws.log_prior + np.sum(new**2 - old**2, axis=1) / 2
        gain += power * (proposed.log_likelihood - draws.log_likelihood)
        is_accepted = np.log(self._rng.random(self._count)) < gain
        for current, proposal in zip(draws, proposed, strict=True):
            current[is_accepted] = proposal[is_accepted]
        self._step = min(self._step * np.exp(is_accepted.mean() - _ACCEPTED), 1.0)


def _next_rise(log_likelihood: PerDraw, most: float) -> float:
    """The rise in the likelihood's power that halves the effective number of draws, or `most`."""

    def spare(rise: float) -> float:
        weights = special.softmax(rise * log_likelihood)
        return 1 / np.sum(weights**2) - len(weights) / 2

    return most if spare(most) > 0 else optimize.brentq(spare, 0, most)
