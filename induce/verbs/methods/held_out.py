"""One candidate's scores on held-out responses, for `compare`."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from induce.estimation.candidates import Candidate
from induce.estimation.formulas.marginal import Marginal
from induce.estimation.formulas.search import Solution, solve
from induce.estimation.likelihood import Likelihood, Scores, totals
from induce.estimation.observations import PerResponse
from induce.estimation.search.maximum import estimate
from induce.execution.devices import Context
from induce.execution.run_folder import Tables
from induce.io.table import Codes
from induce.verbs.methods.formulas import FormulaFit
from induce.verbs.methods.gradient import likelihood_of
from induce.verbs.methods.outcome import Size, criteria, status_of
from induce.verbs.observed import ObservedTable

KEPT = ("facts", "responses", "participants")
"""The tables that a run folder keeps of each candidate."""


class Entry(NamedTuple):
    """What a comparison knows of one candidate."""

    facts: dict[str, Any]
    """The start of its row in the ranking."""
    expected: PerResponse
    log_likelihood: PerResponse
    """Where an episode is one observation, each of its responses has an equal share."""
    evidence: Float[np.ndarray, " participants"] | None = None

    @staticmethod
    def from_tables(tables: Tables) -> "Entry":
        """Read what `scored` gave."""
        facts: Any = tables["facts"].to_dict("records")[0]
        expected, log_likelihood = tables["responses"].to_numpy().T
        return Entry(facts, expected, log_likelihood, tables["participants"]["evidence"].to_numpy())


class _Fits(NamedTuple):
    """A candidate's fits. The first sees everything, and each other leaves out one fold."""

    likelihood: Likelihood
    scores: Scores
    converged: bool
    maximum: float
    """The first fit's log likelihood, for AIC and BIC."""
    shares: PerResponse
    """Each response's log likelihood under the fit that scores it."""
    size: Size
    shortfall: float = 0.0
    """The most nats by which any fit is known to have missed its optimum."""
    lapse: float = 0.0
    """The first fit's rate of lapses, or its median over people, if that is fitted."""


def scored(
    candidate: Candidate, data: ObservedTable, fold: Codes | None, starts: int, context: Context
) -> Tables:
    """Score each response by the fit that left out its fold, or by the only fit if none did."""
    scorer = np.zeros_like(data.episode) if fold is None else fold + 1
    fit_all = _with_formulas if candidate.formulas else _without_formulas
    fits = fit_all(candidate, data, scorer, starts, context)

    evidence = np.bincount(data.participant, fits.shares)
    if fold is None:
        evidence -= fits.size.penalties(data) / 2  # BIC's penalty stands in for holding out.
    facts = criteria(data, fits.maximum, fits.size)
    facts["status"] = status_of(fits.scores.status.max(), fits.converged)
    facts["shortfall"], facts["lapse"] = fits.shortfall, fits.lapse
    expected = fits.likelihood.by_response(fits.scores.expected)[scorer, np.arange(len(scorer))]
    return {
        "facts": pd.DataFrame([facts]),
        "responses": pd.DataFrame({"expected": expected, "log_likelihood": fits.shares}),
        "participants": pd.DataFrame({"evidence": evidence}),
    }


def _without_formulas(
    candidate: Candidate, data: ObservedTable, scorer: Codes, starts: int, context: Context
) -> _Fits:
    likelihood = likelihood_of(candidate, data, context, starts, int(scorer.max()) + 1)
    found = estimate(likelihood, counted := _counted(likelihood, scorer), starts)
    return _Fits(
        likelihood,
        found.scores,
        converged=bool(found.converged.all()),
        maximum=float(found.scores.log_likelihood[0].sum()),
        shares=_shares(likelihood, found.scores, scorer),
        size=Size(len(candidate.shared), len(candidate.individual)),
        shortfall=_shortfall(likelihood, found.scores, counted),
        lapse=_lapse(candidate, found.points[0]),
    )


def _lapse(candidate: Candidate, points: Float[np.ndarray, "groups free"]) -> float:
    if "lapse" not in candidate.free:
        return 0.0
    position = np.median(points[:, candidate.free.index("lapse")])
    return float(candidate.respondent.parameters["lapse"]._value(position))


def _shortfall(
    likelihood: Likelihood, scores: Scores, counted: Bool[np.ndarray, "fits units"]
) -> float:
    """The most by which another fit's values beat a fit's own, on the units that it counts.

    No search starts again from those values, since they owe something to the held-out units.
    """
    apart = np.zeros_like(likelihood.group) if likelihood.candidate.shared else likelihood.group
    gains = (
        totals((scores.log_likelihood - own) * units, apart).max()
        for own, units in zip(scores.log_likelihood, counted, strict=True)
    )
    return float(max(gains))


def _with_formulas(
    candidate: Candidate, data: ObservedTable, scorer: Codes, starts: int, context: Context
) -> _Fits:
    conditions = FormulaFit(candidate, data).conditions(starts * (int(scorer.max()) + 1), context)
    likelihood = conditions.likelihood
    solution = solve(conditions, _counted(likelihood, scorer), starts)
    shares = _shares(likelihood, solution.scores, scorer)
    if conditions.regression.random:
        shares += _gain_from_integrating(solution, shares, scorer)
    return _Fits(
        likelihood,
        solution.scores,
        converged=bool(solution.converged.all()),
        maximum=float(solution.log_likelihood[0]),
        shares=shares,
        size=Size(conditions.regression.size, 0),
    )


def _counted(likelihood: Likelihood, scorer: Codes) -> Bool[np.ndarray, "fits units"]:
    """The units that each fit is fitted to."""
    counted = np.arange(scorer.max() + 1)[:, None] != scorer[likelihood.members[:, 0]]
    counted[0] = True
    return counted


def _shares(likelihood: Likelihood, scores: Scores, scorer: Codes) -> PerResponse:
    unit = likelihood.unit
    return scores.log_likelihood[scorer, unit] / np.bincount(unit)[unit]


def _gain_from_integrating(solution: Solution, shares: PerResponse, scorer: Codes) -> PerResponse:
    """What each response gains when its person's deviations are integrated out, and not fixed.

    The density of someone's held-out responses, given their others, is that of all their responses
    over that of the others. Their held-out responses share the gain equally.
    """
    fitted, fits = solution.marginal, len(solution.point)
    likelihood = fitted.conditions.likelihood
    everything = np.ones((fits, len(likelihood.group)), bool)
    whole = Marginal(fitted.conditions, everything, fitted.cells.precision)
    whole.place_nodes(solution.point, np.arange(fits))
    held_out = whole.people(solution.point, np.arange(fits)).log_likelihood.reshape(fits, -1)
    of_the_others = solution.people.log_likelihood * (fitted.problem > 0)
    held_out[fitted.problem, fitted.participant] -= of_the_others

    participant = likelihood.data.participant
    by_person = pd.Series(shares).groupby([scorer, participant])
    gain = held_out[scorer, participant] - by_person.transform("sum")
    return np.asarray(gain / by_person.transform("size"))
