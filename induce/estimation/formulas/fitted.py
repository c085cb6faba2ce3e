"""A regression with values for its coefficients, as a fit keeps it for other verbs to use."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from induce.estimation.formulas.regression import Coefficients, Regression
from induce.settings import Parameter


class Fitted(NamedTuple):
    """A regression's estimates and each participant's deviations, with their covariances."""

    regression: Regression
    coefficients: Coefficients
    covariance: Float[np.ndarray, "size size"]
    """In a saved fit, it is zero for a coefficient that is held on a bound or a ridge."""
    participants: list[str]
    deviations: Float[np.ndarray, "participants deviations"]
    deviation_covariance: Float[np.ndarray, "participants deviations deviations"]
    deviation_slopes: Float[np.ndarray, "participants deviations fixed"] | None = None
    """How the deviations make up for a change in each fixed coefficient, if that is known."""

    def record(self) -> dict[str, Any]:
        """Plain data, which is part of the stored format `induce.fit`."""
        slopes = self.deviation_slopes
        return self.regression.record() | {
            "coefficients": self.coefficients.tolist(),
            "covariance": self.covariance.tolist(),
            "participants": self.participants,
            "deviations": self.deviations.tolist(),
            "deviation_covariance": self.deviation_covariance.tolist(),
            **({} if slopes is None else {"deviation_slopes": slopes.tolist()}),
        }

    @staticmethod
    def from_record(record: Mapping[str, Any], scales: Mapping[str, Parameter]) -> "Fitted":
        """Read what `record` gave, for a respondent whose parameters have these scales."""
        regression, people = Regression.from_record(record, scales), list(record["participants"])
        size, random = regression.size, len(regression.random)
        if (slopes := record.get("deviation_slopes")) is not None:
            slopes = np.reshape(slopes, (len(people), random, len(regression.fixed)))
        return Fitted(
            regression,
            np.reshape(record["coefficients"], size),
            np.reshape(record["covariance"], (size, size)),
            people,
            np.reshape(record["deviations"], (len(people), random)),
            np.reshape(record["deviation_covariance"], (len(people), random, random)),
            slopes,
        )

    @staticmethod
    def without_people(regression: Regression, estimate: Coefficients, covariance: Any) -> "Fitted":
        """A fit that knows no participant's deviations."""
        size = len(regression.random)
        nobody = np.zeros((0, size)), np.zeros((0, size, size))
        return Fitted(regression, estimate, covariance, [], *nobody)

    def averages(self) -> dict[str, float]:
        """Each parameter that has a formula, at its mean level over the fitted conditions."""
        regression = self.regression
        fixed = regression.matrices(regression.known).fixed.mean(axis=0)
        values = regression.values(fixed @ self.coefficients)
        return {name: float(values[name]) for name in regression.terms}
