"""Learners that are solved exactly as written, and yet are seldom what was meant."""

from collections.abc import Iterator

import jax
import numpy as np
from numpyro.distributions import Distribution

import jaxgp
from induce.function.episode import Model
from induce.function.models.gp import GP
from jaxgp.priors import OPEN_LOWER_END, OPEN_UPPER_END, is_fixed, log_bounds

_DRAWS, _MOST_CUT = 2000, 0.03


def cautions(model: Model) -> Iterator[str]:
    """A note on each such trait of a GP."""
    if not isinstance(model, GP):
        return
    learner = model._own_learner
    has_floor = model.noise is not None or model.noise_min is not None
    is_noise_held_up = has_floor if learner is None else is_fixed(learner.noise)
    if model.recency is not None and not is_noise_held_up:
        yield (
            "With recency and an unknown noise, the faded trials look so exact that the learner "
            "expects far too little noise, and so overfits the last few. Set or fit noise too."
        )
    if learner is not None:
        yield from _cut_priors(learner)


def _cut_priors(learner: jaxgp.Learner) -> Iterator[str]:
    priors = {
        f"{each.name}'s {path}": it for each in learner.types for path, it in each.priors.items()
    }
    for name, prior in {"the noise": learner.noise, **priors}.items():
        if isinstance(prior, Distribution) and (share := _share_cut(prior)) > _MOST_CUT:
            yield (
                f"About {share:.0%} of the prior on {name} lies outside {OPEN_LOWER_END:g} to "
                f"{OPEN_UPPER_END:g}, and is lost from the evidence. Give a prior with bounds, "
                "such as jaxgp.BoundedLogNormal."
            )


def _share_cut(prior: Distribution) -> float:
    """The share of a prior that the engines leave out, because it has no bound on that side."""
    ends = prior.support.lower_bound, getattr(prior.support, "upper_bound", np.inf)
    if ends[0] > 0 and np.isfinite(ends[1]):
        return 0.0
    lower, upper = np.exp(log_bounds(prior))
    try:
        draws = np.asarray(prior.sample(jax.random.key(0), (_DRAWS,)))
    except NotImplementedError:  # Quadrature needs only its density.
        return 0.0
    return float(np.mean((draws < lower) | (draws > upper)))
