"""The verb `check`: does the fitted model behave like the people?"""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy.special import ndtri

from induce import user_code
from induce.catalogue import label_of
from induce.estimation.respondent import Respondent, respondent_of, review
from induce.execution.devices import Context
from induce.messages import InputError, check_count, log
from induce.model import hooks
from induce.options import Names
from induce.simulation.replicates import replicates
from induce.simulation.statistics import Cells, Sets, Statistic, as_labels
from induce.verbs.observed import ObservedTable
from induce.verbs.reporting.bands import draw_bands
from induce.verbs.reporting.conditions import Panels
from induce.verbs.request import Request
from induce.verbs.saved.reuse import Reuse
from induce.verbs.saved.uncertainty import parameter_draws

_ENOUGH_DRAWS = 100
_LEVEL = 0.05
_MOST_NUMBERS = 2**26
_OWN_SHARE = 0.1
"""Added to each cell's variance, since a few draws cannot settle the correlations of many."""
Statistics = Mapping[str, Callable[[pd.DataFrame], Any] | str] | None


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Check:
    """People's statistics beside those of simulated people.

    Args:
        table: A verdict on each statistic.
        cells: Each statistic in each of its cells.

    Examples:
        >>> fit = induce.causal.fit("buehner2003", "delta_p", starts=2)
        >>> list(induce.causal.check("buehner2003", fit).table["statistic"])
        ['mean', 'distribution', 'step']
    """

    table: pd.DataFrame
    """A row per `statistic`: its `cells`, those `outside` their bands, a `p_value` for them all
    together, a `verdict` of passes or fails, and its `meaning`."""
    cells: pd.DataFrame
    """A row per statistic, `condition` and cell (`at`): the `observed` value, the `simulated`
    median, the 95% band from `lower` to `upper`, and whether it lies `outside`. A mean also has its
    own interval, from `observed_lower` to `observed_upper`."""

    def __repr__(self) -> str:
        return self.table.to_string(index=False)


def check(request: Request) -> Check:
    """Simulate the table's people from a fit, and set their statistics beside the real ones."""
    reuse = request.reuse
    if reuse is not None and reuse.lacking_response:
        raise InputError(reuse.lacking_response)
    source = reuse or _unfitted(request)
    if request.draws is not None:
        check_count("draws", request.draws, 40, 100_000)
        if request.draws < _ENOUGH_DRAWS:
            log.warning(f"With under {_ENOUGH_DRAWS} draws, even a gross misfit can pass.")
    data: ObservedTable = request.field.observations(request)
    if isinstance(source, Reuse):
        source.check_covers(data)
        source.note_other_filters(data.table)
    else:
        review(data, {label_of(source.model, request.field.models): source})
    checking = Checking(data, request.by, request.statistics)
    result = checking.against(source, request.context, request.draws)
    request.draw(checking.draw, result)
    return result


def _unfitted(request: Request) -> Respondent:
    """The respondent of a check with no fit, which only a model learned from people may have."""
    if request.model is not None:
        given = request.model, request.response, request.settings or {}
        respondent = respondent_of(request.field, *given)
        if isinstance(hooks(respondent.model).learned_response(), request.field.response_base):
            return respondent
    raise InputError("A check needs a fit. Make one with fit --out FILE.json, and add --fit.")


class Checking:
    """A table that is ready to be checked. Its options are refused before any fit is made."""

    def __init__(self, data: ObservedTable, by: Names, statistics: Statistics = None) -> None:
        self._data, self._situations = data, data.situations()
        panels = Panels(data, by)
        self._panel, self._titles, self._by = panels.of_row, panels.titles, panels.columns
        data.note_pooling(self._panel)
        if not self._situations.has_one_scale:
            log.warning(
                "The episodes' scales differ, so a check gives responses as shares of them."
            )
        real = self._situations.zero + self._situations.unit * data.observed[None]
        self._statistics = {
            it.statistic.name: it.statistic for it in data.statistics(real, self._panel)
        }
        self._functions = {}
        for name, each in (statistics or {}).items():
            self._functions[name] = _function(name, each, name in self._statistics)
            self._statistics[name] = Statistic(name, f"your statistic {name}", "Value")

    def against(
        self, source: Reuse | Respondent, context: Context, draws: int | None = None
    ) -> Check:
        """Check against 200 simulated studies by default, or as many as there is memory for."""
        data, situations = self._data, self._situations
        most = max(_MOST_NUMBERS // len(data.observed), 40)
        if (draws := draws or min(200, most)) > most:
            raise InputError(f"This table has memory for up to {most:,} draws. Lower --draws.")
        simulated = simulated_responses(source, data, draws, context)
        responses = situations.zero + situations.unit * np.vstack([data.observed, simulated])
        responses = situations.as_recorded(responses)
        found = [*data.statistics(responses, self._panel), *self._users(responses)]
        verdicts, cells = zip(*(self._judged(each) for each in found), strict=True)
        table = pd.DataFrame(verdicts)
        for row in table[table["verdict"] == "fails"].to_dict("records"):
            log.warning(
                f"The model fails on {row['meaning']} (p = {row['p_value']:.2g}; {row['outside']} "
                f"of {row['cells']} outside the band)."
            )
        is_fitted_apart = isinstance(source, Reuse) and not (
            source.people.empty or source.hierarchy
        )
        if is_fitted_apart and (table["verdict"] == "fails").any():
            log.warning(
                "People who are fitted apart come out more different than they are, so a right "
                "model can fail on how responses vary. For a fair check, fit a formula with "
                "(1 | participant), or use --method nuts."
            )
        return Check(table, pd.concat(cells, ignore_index=True))

    def draw(self, path: Path, result: Check) -> None:
        """Plot every statistic beside its band."""
        verdicts = result.table.set_index("statistic")["verdict"]
        draw_bands(path, result.cells, verdicts, self._statistics, self._situations, self._by)

    def draw_means(self, path: Path, result: Check) -> None:
        """Plot the first statistic alone."""
        means = result.cells[result.cells["statistic"] == result.table["statistic"].iloc[0]]
        self.draw(path, dataclasses.replace(result, cells=means))

    def _users(self, responses: Sets) -> Iterator[Cells]:
        """The user's own statistics, each called on one panel's rows at a time."""
        data = self._data
        rows = data.table.cells.iloc[data.rows]

        def with_responses(some: pd.DataFrame, values: np.ndarray) -> pd.DataFrame:
            written = data.written(values).items()
            return some.assign(**{str(data.table.column(role).name): it for role, it in written})

        for name, function in self._functions.items():
            parts = []
            for panel in range(len(self._titles)):
                its_rows = rows[is_in := self._panel == panel]
                tables = (with_responses(its_rows, each[is_in]) for each in responses)
                parts.append(pd.DataFrame([_as_series(name, function, each) for each in tables]))
            values = pd.concat(parts, axis=1, keys=range(len(parts)), names=["panel", "at"])
            if not np.isfinite(values.to_numpy()).all():
                raise InputError(
                    f"The statistic {name} is not a finite number for every set of responses."
                )
            yield Cells(
                self._statistics[name], values.columns.to_frame(index=False), values.to_numpy()
            )

    def _judged(self, cells: Cells) -> tuple[dict[str, Any], pd.DataFrame]:
        """One statistic's row of the verdicts, and its rows of the cells."""
        observed, simulated = cells.values[0], cells.values[1:]
        # These quantiles leave a new draw outside one time in twenty, for any number of draws.
        lower, middle, upper = np.quantile(simulated, [0.025, 0.5, 0.975], axis=0, method="weibull")
        is_outside = ~np.isclose(observed, observed.clip(lower, upper), 1e-9, 1e-12)
        reach, p_value = np.nan if cells.reach is None else cells.reach, _p_value(cells.values)
        rows = {
            "statistic": cells.statistic.name,
            "condition": self._titles[cells.labels["panel"]],
            "at": as_labels(cells.labels["at"]),
            "observed": observed,
            "simulated": middle,
            "lower": lower,
            "upper": upper,
            "outside": is_outside,
            "observed_lower": observed - reach,
            "observed_upper": observed + reach,
        }
        verdict = {
            "statistic": cells.statistic.name,
            "cells": len(observed),
            "outside": int(is_outside.sum()),
            "p_value": p_value,
            "verdict": "fails" if p_value <= _LEVEL else "passes",
            "meaning": cells.statistic.meaning,
        }
        return verdict, pd.DataFrame(rows)


def simulated_responses(
    source: Reuse | Respondent, data: ObservedTable, count: int, context: Context
) -> Float[np.ndarray, "draws n"]:
    """`count` sets of responses to the table's questions, in unit scale."""
    if isinstance(source, Respondent):
        return replicates(source, data, np.zeros_like(data.participant), {}, count, context)
    group, values = parameter_draws(source, data, count, context.seed)
    return replicates(source.respondent, data, group, values, count, context)


def add_predictive(reuse: Reuse, data: ObservedTable, context: Context) -> None:
    """Give a posterior the group `posterior_predictive`. A large table gets fewer draws."""
    import xarray  # It is slow to import.

    tree = reuse.fit.posterior
    chains, draws = tree["sample_stats"]["diverging"].shape
    sizes = (n for n in range(draws, 0, -1) if draws % n == 0)
    kept = next((n for n in sizes if chains * n * len(data.observed) <= _MOST_NUMBERS // 4), 1)
    responses = simulated_responses(reuse, data, chains * kept, context).reshape(chains, kept, -1)
    labels = {"chain": range(chains), "draw": range(0, draws, draws // kept)}
    variables = {"response": (("chain", "draw", "observation"), responses)}
    tree["posterior_predictive"] = xarray.Dataset(variables, labels)


def _p_value(values: Float[np.ndarray, "sets cells"]) -> float:
    """The share of the sets that lie as far from the rest as the real one, over all cells.

    Distances in sds notice one wild cell. Distances in ranks notice many that are a little off,
    even under heavy tails. Distances with the cells' correlations taken out notice a wrong shape
    beneath a shift of them all. Each set counts by whichever makes it the most unusual.
    """
    cells = pd.DataFrame(values[:, values.std(axis=0) > 1e-9 * np.abs(values).max(axis=0)])
    in_sds = (cells - cells.mean()) / cells.std()
    axes, sizes, _ = np.linalg.svd(in_sds.to_numpy() / np.sqrt(len(cells)), full_matrices=False)
    uncorrelated = pd.DataFrame(axes * sizes / np.sqrt(sizes**2 + _OWN_SHARE))
    # A scale of a few points makes many ties, which the last digits must not break.
    scores = in_sds, ndtri(in_sds.round(7).rank() / (len(cells) + 1)), uncorrelated
    distances = [(each**2).sum(axis=1).round(7) for each in scores]
    places = [each.rank(method="max", ascending=False) for each in distances]
    best = np.min(places, axis=0)
    return float(np.mean(best <= best[0]))


def _function(name: str, given: Any, is_taken: bool) -> Callable[[pd.DataFrame], Any]:
    function = user_code.instance(given) if user_code.is_named(given) else given
    if is_taken or not callable(function):
        raise InputError(
            f"The statistic {name!r} needs a name of its own, and a function of the table, as in: "
            "--statistic skew=my_file.py:skew"
        )
    return function


def _as_series(name: str, function: Callable[..., Any], table: pd.DataFrame) -> pd.Series:
    """Call the user's statistic, and name it in any error."""
    try:
        value = function(table)
    except Exception as error:
        raise InputError(f"The statistic {name} failed: {error!r}") from error
    try:
        return (
            value.astype(float)
            if isinstance(value, pd.Series)
            else pd.Series({"all": float(value)})
        )
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The statistic {name} must give a number, or a Series of them."
        ) from error
