"""From each candidate's held-out responses to the scores that `compare` ranks them by."""

import numpy as np
import pandas as pd

from induce.io.table import Codes
from induce.messages import log
from induce.verbs.methods.bootstrap import Bootstrap, Means, Resampled
from induce.verbs.methods.held_out import Entry
from induce.verbs.observed import ObservedTable

_DIGITS = 9
"""Scores that agree to this many decimals share a rank, whatever the machine's rounding."""


def ranking(
    entries: list[Entry],
    data: ObservedTable,
    fold: Codes | None,
    clusterings: list[Codes],
    seed: int,
) -> pd.DataFrame:
    """A row for each entry. A gap's interval comes from resampling the same clusters for all."""
    entries = entries + (_other_people(data, fold) if data.has_errors else [])
    table = pd.DataFrame([entry.facts | _accuracy(entry, data) for entry in entries])
    merit = table["bic"] if fold is None else -table["log_likelihood"]
    table["rank"] = merit.round(_DIGITS).rank(method="min")
    bootstrap = Bootstrap(np.isfinite([each.expected for each in entries]), clusterings, seed)

    likelihoods = np.stack([each.log_likelihood for each in entries])
    shortfalls = likelihoods - likelihoods[table["log_likelihood"].argmax()]
    table = table.assign(**bootstrap.columns("log_likelihood_gap", lambda means: means(shortfalls)))
    if not data.has_errors:
        return table
    errors = table["rmse"][table["kind"] != "benchmark"]
    table["rmse_rank"] = errors.round(_DIGITS).rank(method="min")
    squares = np.stack([(each.expected - data.observed) ** 2 for each in entries])
    best = np.broadcast_to(squares[table["rmse_rank"].argmin()], squares.shape)

    def rmse_gaps(means: Means) -> Resampled:
        return data.error_unit * (np.sqrt(means(squares)) - np.sqrt(means(best)))

    return table.assign(**bootstrap.columns("rmse_gap", rmse_gaps))


def _other_people(data: ObservedTable, fold: np.ndarray | None) -> list[Entry]:
    """The benchmark's entry, if any: each response as predicted by others outside its fold."""
    expected = np.full(len(data.observed), np.nan)
    if fold is None:
        expected = data.other_people(np.ones(len(expected), bool))
    for each in () if fold is None else np.unique(fold):
        expected = np.where(fold == each, data.other_people(fold != each), expected)
    facts = {"model": "other_people", "kind": "benchmark", "status": "ok"}
    if (covered := int(np.isfinite(expected).sum())) > 1:
        if covered < len(expected):
            log.warning(
                f"other_people answers {covered:,} of the {len(expected):,} responses. Its rmse is "
                "on those alone. Its rmse_gap is from the best model on the same ones."
            )
        return [Entry(facts, expected, np.nan * expected)]
    if data.participant.max() > 0:
        log.warning(
            "There is no other_people row: no one in the fitted rows saw the same evidence and "
            "had the same questions."
        )
    return []


def _accuracy(entry: Entry, data: ObservedTable) -> dict[str, float]:
    """One entry's measures, over the responses that it answers."""
    covered, log_likelihood = np.isfinite(entry.expected), float(entry.log_likelihood.mean())
    facts = {"log_likelihood": log_likelihood, "responses": int(covered.sum())}
    facts |= data.accuracy((entry.expected - data.observed)[covered], log_likelihood)
    if not data.has_errors:
        return facts
    pairs = pd.DataFrame({"fitted": entry.expected, "observed": data.observed})[covered]
    signed = pairs.mul(data.signs[covered], axis=0)
    within = pairs - pairs.groupby(data.strata[covered]).transform("mean")
    correlations = signed.corr().to_numpy()[0, 1], within.round(12).corr().to_numpy()[0, 1]
    return facts | dict(zip(("r", "r_within"), correlations, strict=True))
