"""Maximum likelihood from many starts, for several subsets of the observations at once."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from induce import messages
from induce.estimation.candidates import Candidate
from induce.estimation.learning import Precision
from induce.estimation.likelihood import Likelihood, Scores, totals
from induce.estimation.search.optimiser import SAME_OPTIMUM, Flags, Minima, Points, minimise
from induce.estimation.search.precision import checked_scores, enough_for_curvature
from induce.estimation.search.problems import Problems
from induce.estimation.search.race import Counted, finalists_of, polished
from induce.execution.episodes import Indices
from induce.messages import InputError, log
from induce.model import Status
from induce.progress import announce, stage
from induce.settings import is_built_in


class Estimates(NamedTuple):
    """One fit for each subset of the observations."""

    likelihood: Likelihood
    points: Float[np.ndarray, "fits groups free"]
    scores: Scores
    converged: Bool[np.ndarray, "fits groups"]
    agreeing: Int[np.ndarray, "fits groups"]
    """How many starts ended at the best optimum."""
    precision: Precision
    """The version of the model that gave each episode's scores."""
    enough: Precision
    """The cheapest version that gives the curvature. Folds have no intervals, and so seek none."""


def maximum(likelihood: Likelihood, starts: int) -> Estimates:
    """One fit, to every observation."""
    return estimate(likelihood, likelihood.every_unit, starts)


def estimate(likelihood: Likelihood, counted: Counted, starts: int) -> Estimates:
    """A fit to each set of `counted` units: race the starts, and then polish the best."""
    learning = likelihood.learning
    announce_cost(likelihood, starts, len(counted))
    with stage(f"Fitting {likelihood.candidate.label}"), likelihood.compiling_ahead():
        problems = Problems.of(likelihood, counted, by_group=True)
        finalists, agreeing = finalists_of(problems, counted, starts)
        found = _finished(problems, finalists, agreeing, learning.usual)
    refuse_failures(likelihood, found.scores)
    if not all(map(is_built_in, likelihood.candidate.respondent)):
        _note_broken_gradients(likelihood.candidate, finalists.at(slice(None), 0))
    return found


def improved(found: Estimates, points: Points) -> tuple[Estimates, Flags]:
    """A single fit, searched again from each group's point wherever that is not its estimate.

    The second result marks the groups that reached a better optimum. The others keep what they had.
    """
    likelihood, shared = found.likelihood, found.likelihood.candidate.shared
    problems = Problems.of(likelihood, likelihood.every_unit, by_group=True)
    is_tried = np.any(points != found.points[0], axis=1) | bool(shared)
    starts = minimise(problems, points[:, None], is_free=False, wanted=is_tried[:, None])
    new = _finished(problems, starts, np.ones(len(points), int), found.precision)

    gain = totals(new.scores.log_likelihood - found.scores.log_likelihood, likelihood.group)[0]
    has_gained = is_tried & ((gain.sum() if shared else gain) > SAME_OPTIMUM)
    points = np.where(has_gained[:, None], new.points, found.points)
    merged = new._replace(
        points=points,
        scores=checked_scores(likelihood, points, new.precision)[0],
        converged=np.where(has_gained, new.converged, found.converged),
        agreeing=np.where(has_gained, 1, found.agreeing),
    )
    return merged, has_gained


def _finished(
    problems: Problems, finalists: Minima, agreeing: Indices, precision: Precision
) -> Estimates:
    """Polish on this version of the model, and on finer ones for as long as any episode needs."""
    likelihood = problems.likelihood
    shape = len(problems.sizes) // likelihood.groups, likelihood.groups
    while True:
        finalists = polished(problems._replace(precision=precision), finalists)
        best = finalists.at(slice(None), 0)
        points = best.point.reshape(*shape, len(likelihood.candidate.free))
        scores, needed = checked_scores(likelihood, points, precision)
        if np.array_equal(needed, precision):
            break
        precision = needed
    has_folds = shape[0] > 1
    enough = precision if has_folds else enough_for_curvature(problems, best, precision)
    converged, agreeing = best.converged.reshape(shape), agreeing.reshape(shape)
    return Estimates(likelihood, points, scores, converged, agreeing, precision, enough)


def refuse_failures(likelihood: Likelihood, scores: Scores) -> None:
    """Raise an error that names the first response with no finite likelihood, if there is one."""
    if (failed := np.any(scores.status == Status.NOT_FINITE, axis=0)).any():
        data, first = likelihood.data, likelihood.members[np.argmax(failed), 0]
        raise InputError(
            f"{data.place(first)}: {likelihood.candidate.label} gives no "
            "finite likelihood there. Check for values far out of scale or, in a model of your "
            "own, for 0 / 0 and the like."
        )


def _note_broken_gradients(candidate: Candidate, best: Minima) -> None:
    """Warn if a user's code has a finite likelihood, but no gradient for a search to follow."""
    is_nowhere = np.all(np.linalg.diagonal(best.information) == 0, axis=0)
    if np.isinf(best.loss).any():
        log.warning(
            f"The gradient of {candidate.label} is not finite, so the search could not leave its "
            "start. Look for a square root, a logarithm or a division at zero, even in the branch "
            "that jnp.where discards, and add a tiny number there."
        )
    elif names := ", ".join(np.array(candidate.free)[is_nowhere]):
        log.warning(
            f"{candidate.label} has no gradient in {names}. Either no response here depends on "
            "it, or it acts only through a comparison or rounding, which a search cannot follow. "
            "In that case use a smooth function, or compare some fixed values."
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
