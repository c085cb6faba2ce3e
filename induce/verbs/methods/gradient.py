"""Maximum likelihood of shared and individual parameters."""

import functools

import numpy as np
import pandas as pd

from induce.estimation.candidates import Candidate
from induce.estimation.formulas.fitted import Fitted
from induce.estimation.formulas.regression import Regression
from induce.estimation.intervals import describe
from induce.estimation.likelihood import Likelihood, Scores, totals
from induce.estimation.search.maximum import Estimates, maximum
from induce.estimation.search.precision import checked_scores
from induce.execution.cluster import Piece
from induce.execution.devices import Context
from induce.execution.pieces import Run
from induce.execution.run_folder import Tables
from induce.verbs.methods.outcome import KEPT, Outcome, fitted_values, searches_of, settled
from induce.verbs.observed import ObservedTable

_ROWS_AT_ONCE, _PEOPLE_AT_ONCE = 2**15, 1024
_KEPT_OF_PIECES = "parameters", "fitted", "searches"


def likelihood_of(
    candidate: Candidate, data: ObservedTable, context: Context, starts: int, fits: int = 1
) -> Likelihood:
    """A table's likelihood, with a group for each participant if any parameter is individual."""
    group = data.participant * bool(candidate.individual)
    return Likelihood(candidate, data, group, context, starts * fits)


def searched(
    candidate: Candidate, data: ObservedTable, starts: int, run: Run, context: Context
) -> Outcome:
    """Fit by search, in stages or pieces that a run folder can keep."""
    if not candidate.shared:
        return _in_pieces(candidate, data, starts, run, context)
    search = _Search(candidate, data, starts)
    optimum = run.step(0, search.optimum, ("points", "precision"), context)
    described = run.step(1, functools.partial(search.described, optimum), KEPT, context)
    return Outcome.from_tables(described)


def outcome_at(found: Estimates, table: pd.DataFrame, intervals: str, fitted: Scores) -> Outcome:
    """A fit's outcome, whose expected responses are those of the scores `fitted`."""
    by_group = totals(found.scores.log_likelihood, found.likelihood.group)[0]
    searches = searches_of(by_group, found.agreeing[0], found.scores, intervals)
    return Outcome(table, fitted_values(found.likelihood, fitted), searches)


class _Search:
    """The search and then the intervals, which another process may take up."""

    def __init__(self, candidate: Candidate, data: ObservedTable, starts: int) -> None:
        self._candidate, self._data, self._starts = candidate, data, starts
        self._found: Estimates | None = None

    def optimum(self, context: Context) -> Tables:
        """The first stage: the best point, and the versions of the model that it needs."""
        likelihood = likelihood_of(self._candidate, self._data, context, self._starts)
        self._found = found = maximum(likelihood, self._starts)
        points = pd.DataFrame(found.points[0], columns=list(self._candidate.free))
        facts = {"is converged": found.converged[0], "starts at best": found.agreeing[0]}
        precision = pd.DataFrame({"scores": found.precision, "curvature": found.enough})
        return {"points": points.assign(**facts), "precision": precision}

    def described(self, optimum: Tables, context: Context) -> Tables:
        """The second stage: the whole outcome, with its intervals."""
        found, candidate = self._found or self._taken_up(optimum, context), self._candidate
        found, table, method, covariance = describe(found)
        regression = Regression(
            candidate.respondent.parameters, candidate.shared, [], pd.DataFrame(index=[0])
        )
        shared, is_ok = slice(len(candidate.shared)), table["status"].to_numpy() == "ok"
        known = found.points[0, 0, shared], settled(covariance, is_ok[shared])
        record = Fitted.without_people(regression, *known).record()
        return outcome_at(found, table, method, found.scores)._replace(coefficients=record).tables()

    def _taken_up(self, optimum: Tables, context: Context) -> Estimates:
        """The estimates that another process found, from the tables of its first stage."""
        likelihood = likelihood_of(self._candidate, self._data, context, self._starts)
        rows, (precision, enough) = optimum["points"], optimum["precision"].to_numpy().T
        points = rows[list(self._candidate.free)].to_numpy()[None]
        converged, agreeing = (
            rows[name].to_numpy()[None] for name in ("is converged", "starts at best")
        )
        # The other process may have had no coarse version, and so counted from the model itself.
        if np.any(precision < likelihood.learning.usual):
            precision, enough = precision + 1, enough + 1
        scores = checked_scores(likelihood, points, precision)[0]
        return Estimates(likelihood, points, scores, converged, agreeing, precision, enough)


def _piece(candidate: Candidate, data: ObservedTable, starts: int, context: Context) -> Tables:
    """One piece's work: fit some participants, each apart."""
    found = maximum(likelihood_of(candidate, data, context, starts), starts)
    found, table, method, _ = describe(found)
    tables = outcome_at(found, table, method, found.scores).tables()
    return {name: tables[name] for name in _KEPT_OF_PIECES}


def _in_pieces(
    candidate: Candidate, data: ObservedTable, starts: int, run: Run, context: Context
) -> Outcome:
    """Fit each participant as a problem of their own, which needs no parameter to be shared."""
    people = int(data.participant.max()) + 1
    most = min(_ROWS_AT_ONCE * people // len(data.table), _PEOPLE_AT_ONCE)

    def piece(participants: range) -> Piece:
        return functools.partial(_piece, candidate, data.of(participants), starts)

    names = _KEPT_OF_PIECES
    pieces = list(run.results(piece, names, people, most, context))
    table, fitted, searches = (pd.concat([each[name] for each in pieces]) for name in names)
    rows = pd.Index(candidate.individual).get_indexer(pd.Index(table["parameter"]))
    table = table.iloc[np.argsort(rows, kind="stable")]
    table = table.assign(group=np.tile(np.arange(people), len(candidate.individual)))
    # Participants' rows may be interleaved, and each piece keeps the order of its own.
    places = np.argsort(data.participant // len(pieces[0]["searches"]), kind="stable")
    return Outcome(table, fitted.iloc[np.argsort(places)], searches)
