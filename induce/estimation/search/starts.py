"""Where a search starts."""

import numpy as np
from jaxtyping import Bool, Float, Int

from induce.estimation.likelihood import Likelihood
from induce.messages import check_count

_SCREENED_PER_START, _PROFILED_PER_START = 8, 3
SD_AND_LAPSE, _FEW_LAPSES = ("response_sd", "lapse"), 0.1
_SHARP = [(sd, lapse) for sd in (0.004, 0.012, 0.035) for lapse in (0.25, 0.55, 0.85)]
_WIDE = [(sd, lapse) for sd in (0.15, 0.45, 1.3) for lapse in (0.02, 0.35, 0.7)]


def check_starts(starts: int) -> None:
    check_count("starts", starts, 1, 1000)


def scattered(count: int, size: int, seed: int) -> Float[np.ndarray, "count size"]:
    """A Latin hypercube: on each axis from 0 to 1, one point falls in each of `count` strata."""
    rng = np.random.default_rng(seed)
    strata = rng.permuted(np.tile(np.arange(count), (size, 1)), axis=1).T
    return (strata + rng.random((count, size))) / count


def starting_points(
    likelihood: Likelihood, starts: int, same_spreads: bool = True
) -> Float[np.ndarray, "count free"]:
    """Points to screen, spread over the typical ranges. The first holds the model's own values.

    With the `same_spreads` of responses, the learner's parameters alone decide the screening.
    """
    respondent, names = likelihood.candidate.respondent, likelihood.candidate.free
    is_profiled = has_policy_to_profile(likelihood)
    count = starts * (_PROFILED_PER_START if is_profiled else _SCREENED_PER_START)
    points = scattered(count, len(names), likelihood.context.seed)
    for place, name in enumerate(names):
        scale, value = respondent.parameters[name], respondent.settings[name]
        low, high = scale._position(scale.typical)
        points[:, place] = low + (high - low) * points[:, place]
        rows = slice(None) if same_spreads and name in respondent.response.spreads else 0
        points[rows, place] = (low + high) / 2 if value is None else scale._position(value)
        if is_profiled and name in respondent.response.parameters:
            points[:, place] = (low + high) / 2
    return np.clip(points, 0.01, 0.99)


def other_errors(
    likelihood: Likelihood, best: Float[np.ndarray, "problems 1 free"]
) -> tuple[Float[np.ndarray, "problems 2 pairs free"], Bool[np.ndarray, "problems 2"]]:
    """The best points with narrow sds and many lapses, and with wide sds.

    The second result marks which kinds are worth trying: a wide one only in place of many lapses.
    """
    free, scales = likelihood.candidate.free, likelihood.candidate.respondent.parameters
    tried = np.tile(best[:, None], (1, 2, len(_SHARP), 1))
    best_sd, best_lapse = (scales[it]._value(best[..., free.index(it)]) for it in SD_AND_LAPSE)
    sds, lapses = np.moveaxis(np.array([_SHARP, _WIDE]), -1, 0)
    # A search from close to the best sd would only lead back to it.
    widening = np.maximum(2 * best_sd / sds[1].min(), 1)
    sds = sds * np.stack([np.ones_like(widening), widening], axis=1)
    for name, values in zip(SD_AND_LAPSE, (sds, lapses), strict=True):
        tried[..., free.index(name)] = scales[name]._position(values).clip(0.01, 0.99)
    has_many_lapses = best_lapse > _FEW_LAPSES
    return tried, np.hstack([np.ones_like(has_many_lapses), has_many_lapses])


def neighbours(points: Float[np.ndarray, "count k"]) -> Int[np.ndarray, "count nearest"]:
    """Each point's nearest others: two for each axis along which the points differ."""
    points = points[:, np.ptp(points, axis=0) > 0]
    distances = sum(((axis - axis[:, None]) ** 2 for axis in points.T), np.zeros([len(points)] * 2))
    return np.argsort(distances, axis=1, kind="stable")[:, 1 : 1 + 2 * points.shape[1]]


def has_policy_to_profile(likelihood: Likelihood) -> bool:
    """Whether both a learner and a policy are fitted.

    Given the learner, a softmax policy has one optimum, on a ridge too narrow for screening to hit.
    So the points differ in the learner alone, and the policy is fitted at each.
    """
    respondent, names = likelihood.candidate.respondent, {*likelihood.candidate.free}
    return respondent.response.picks and all(names & part.parameters.keys() for part in respondent)
