"""Maximum likelihood from many starts, for several subsets of the observations at once."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from induce import messages
from induce.estimation.learning import Precision
from induce.estimation.likelihood import Likelihood, Scores
from induce.estimation.search.precision import checked_scores, enough_for_curvature
from induce.estimation.search.problems import Problems
from induce.estimation.search.race import Counted, finalists_of, polished
from induce.messages import InputError
from induce.model import Status
from induce.progress import announce, stage


class Estimates(NamedTuple):
    """One fit for each subset of the observations."""

    likelihood: Likelihood
    points: Float[np.ndarray, "fits groups free"]
    scores: Scores
    converged: Bool[np.ndarray, "fits groups"]
    agreeing: Int[np.ndarray, "fits groups"]
    """How many starts ended at the best optimum."""
    precision: Precision
    """That of the scores."""
    enough: Precision
    """The least that gives the curvature, for intervals. Folds have none, so it is not sought."""


def maximum(likelihood: Likelihood, starts: int) -> Estimates:
    """One fit, to every observation."""
    return estimate(likelihood, np.ones((1, len(likelihood.group)), bool), starts)


def estimate(likelihood: Likelihood, counted: Counted, starts: int) -> Estimates:
    learning, shape = likelihood.learning, (len(counted), likelihood.groups)
    announce_cost(likelihood, starts, len(counted))
    with stage(f"Fitting {likelihood.candidate.label}"), learning.compiling_ahead():
        problems = Problems.of(likelihood, counted, by_group=True)
        finalists, agreeing = finalists_of(problems, counted, starts)
        precision = learning.usual
        while True:
            finalists = polished(problems._replace(precision=precision), finalists)
            points = finalists.point[:, 0].reshape(*shape, -1 if likelihood.candidate.free else 0)
            scores, needed = checked_scores(likelihood, points, precision)
            if np.array_equal(needed, precision):
                break
            precision = needed
    refuse_failures(likelihood, scores)
    converged, agreeing = finalists.converged[:, 0].reshape(shape), agreeing.reshape(shape)
    best, has_folds = finalists.at(slice(None), 0), len(counted) > 1
    enough = precision if has_folds else enough_for_curvature(problems, best, precision)
    return Estimates(likelihood, points, scores, converged, agreeing, precision, enough)


def refuse_failures(likelihood: Likelihood, scores: Scores) -> None:
    """Raise an error that names the first response with no finite likelihood, if there is one."""
    if (failed := np.any(scores.status == Status.NOT_FINITE, axis=0)).any():
        data, first = likelihood.data, likelihood.members[np.argmax(failed), 0]
        raise InputError(
            f"{data.place(first)}: {likelihood.candidate.label} gives no "
            "finite likelihood there. Check for values far out of scale."
        )


def announce_cost(likelihood: Likelihood, starts: int, fits: int) -> None:
    """Before a long fit, say what is free and what makes it costly."""
    candidate, learning = likelihood.candidate, likelihood.learning
    if not learning.is_long:
        return
    verb = "goes through" if candidate.respondent.response.picks else "learns"
    announce(
        f"Fitting {candidate.label}, with {', '.join(candidate.free)} free. Each step in "
        f"{', '.join(learning.varied)} {verb} up to "
        f"{messages.counted(len(learning.owner), 'episode')} again, for "
        f"{messages.counted(starts * fits, 'start')}. To save time, fix some of those with --set."
    )
