"""What a method of fitting finds, in a form that a run folder can keep."""

import json
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from induce.estimation.covariance import is_flat
from induce.estimation.likelihood import Likelihood, Scores
from induce.execution.run_folder import Tables
from induce.io.table import Flags
from induce.model import Status
from induce.verbs.observed import ObservedTable

_SHARE_OF_FOLLOWER = 0.25
"""A parameter that keeps less of its variance once others are held was only following them."""


class Outcome(NamedTuple):
    """The estimates of one fit, by any method."""

    parameters: pd.DataFrame
    """Its column `group` has each row's participant, or −1 for what all share."""
    fitted: pd.DataFrame
    """The expected `value` of each response."""
    searches: pd.DataFrame
    """A row for each group that was searched apart."""
    conditions: pd.DataFrame | None = None
    contrasts: pd.DataFrame | None = None
    coefficients: dict[str, Any] | None = None
    """The record of a `Fitted`."""
    posterior: Any = None

    def tables(self) -> Tables:
        """All but the posterior, as tables under the names in `KEPT`."""
        tables = {name: pd.DataFrame(getattr(self, name)) for name in KEPT[:-1]}
        return tables | {"coefficients": pd.DataFrame({"json": [json.dumps(self.coefficients)]})}

    @staticmethod
    def from_tables(tables: Tables) -> "Outcome":
        parts: list[Any] = [
            tables[name] if len(tables[name].columns) else None for name in KEPT[:-1]
        ]
        return Outcome(*parts, coefficients=json.loads(tables["coefficients"]["json"].item()))  # type: ignore[misc]


KEPT = Outcome._fields[:-1]


def fitted_values(likelihood: Likelihood, scores: Scores) -> pd.DataFrame:
    return pd.DataFrame({"value": likelihood.by_response(scores.expected)[0]})


def searches_of(
    log_likelihood: np.ndarray, agreeing: np.ndarray, scores: Scores, intervals: str
) -> pd.DataFrame:
    """The table `Outcome.searches`, from a value for each group."""
    facts = {"status": int(scores.status.max()), "intervals": intervals}
    return pd.DataFrame({"log_likelihood": log_likelihood, "starts_at_best": agreeing} | facts)


def settled(covariance: Float[np.ndarray, "k k"], is_ok: Flags) -> Float[np.ndarray, "k k"]:
    """The covariance to draw from, with the parameters on a bound or a ridge held still.

    The others vary as they would if those were fixed, since their errors no longer have an offset.
    A parameter that only moved along with a held one is well determined now, and stays free.
    """
    variances = np.diag(covariance)
    for place in np.argsort(-variances, kind="stable"):
        column = covariance[:, place]
        is_loose = (
            column[place] > _SHARE_OF_FOLLOWER * variances[place] or is_flat(covariance)[place]
        )
        if is_loose and not is_ok[place]:
            covariance = covariance - np.outer(column, column) / column[place]
            covariance[place] = covariance[:, place] = 0
    return covariance


class Size(NamedTuple):
    """The numbers of a fit's free parameters."""

    shared: int
    individual: int
    """Those that each participant has."""

    def total(self, data: ObservedTable) -> int:
        return self.shared + self.individual * (int(data.participant.max()) + 1)

    def penalties(self, data: ObservedTable) -> Float[np.ndarray, " participants"]:
        """Each participant's part of BIC's penalty.

        A parameter costs the log of the responses that bear on it, and a shared one's is split.
        """
        responses = np.bincount(data.participant)
        of_shared = self.shared * np.log(responses.sum()) / len(responses)
        return of_shared + self.individual * np.log(responses)


def criteria(data: ObservedTable, log_likelihood: float, size: Size) -> dict[str, Any]:
    """The statistics of a fit, given its maximum log likelihood."""
    return {
        "log_likelihood": log_likelihood,
        "aic": 2 * size.total(data) - 2 * log_likelihood,
        "bic": float(size.penalties(data).sum()) - 2 * log_likelihood,
        "free_parameters": size.total(data),
        "responses": len(data.observed),
        "missing_responses": data.missing,
        "participants": int(data.participant.max()) + 1,
    }


def has_converged(parameters: pd.DataFrame, facts: dict[str, Any]) -> bool:
    """Whether the search or the sampler has, whatever the model says of its own answers."""
    return "not_converged" not in set(parameters["status"]) and not facts.get("diverged")


def status_of(worst: Any, is_converged: bool) -> str:
    """A fit's status in words, from the model's worst status and from the search."""
    return Status(max(int(worst), Status.OK if is_converged else Status.NOT_CONVERGED)).name.lower()
