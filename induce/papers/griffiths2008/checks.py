"""Warnings, for the reader and the log, about runs that failed their own checks."""

from collections.abc import Mapping

import numpy as np

from induce.messages import counted, log
from induce.papers.griffiths2008.gp_runs import Means
from induce.papers.griffiths2008.search import Optimum
from jaxgp import Status


def status_warnings(runs: Mapping[str, Means]) -> list[str]:
    """A warning for each run and status but ok, with the number of cells that have it."""
    return [
        _warn(f"The run {name!r} has the status {status.name.lower()} in {counted(count, 'cell')}.")
        for name, means in runs.items()
        for status in Status
        if status != Status.OK and (count := int(np.sum(means.status == status)))
    ]


def fit_warnings(optima: Mapping[str, Optimum]) -> list[str]:
    failed = (name for name, optimum in optima.items() if not optimum.converged)
    return [_warn(f"The fit of {name} did not converge.") for name in failed]


def _warn(text: str) -> str:
    log.warning(text)
    return f"Warning: {text}"
