"""From what is believed of the coefficients to the tables that a paper needs."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
import pandas as pd
from jaxtyping import Float

from induce.estimation.formulas.link import Link
from induce.estimation.formulas.regression import Coefficients, Regression
from induce.execution.episodes import distinct, tagged

Quantities = Callable[[Coefficients], Float[np.ndarray, "*fits quantities"]]
ByPerson = Float[np.ndarray, "participants terms"]
TESTS = ["p_value", "df", "p_positive"]
_ENDS = ["estimate", "lower", "upper"]
_MOST_CONTRASTED = 30
_NO_SPREAD = 1e-3
"""As a share of the largest."""


class Belief(Protocol):
    """About the coefficients of one or more studies."""

    @property
    def regression(self) -> Regression: ...

    def about(self, quantities: Quantities) -> pd.DataFrame:
        """A row for each quantity of each study in turn, with its interval, test and status."""

    def about_plain(self, name: str) -> pd.DataFrame:
        """A row for each study, on a parameter that has no formula."""


def parameters_of(belief: Belief, studies: int = 1) -> pd.DataFrame:
    """A row for each plain parameter, each term, and each spread between people, in each study."""
    regression = belief.regression

    def named(rows: pd.DataFrame, names: list[tuple[str, str]]) -> pd.DataFrame:
        labels = pd.DataFrame(names * studies, columns=["parameter", "term"], dtype=object)
        return pd.concat([labels, rows], axis=1).assign(study=np.arange(studies).repeat(len(names)))

    first, last = len(regression.plain), len(regression.fixed)
    parts = [named(belief.about_plain(name), [(name, "")]) for name in regression.plain]
    parts.append(named(belief.about(lambda it: it[..., first:last]), regression.fixed[first:]))
    if regression.random:
        sds = belief.about(lambda it: spreads(regression, it))
        # At zero the curvature says nothing of how large a spread could be.
        largest = np.tile(regression.largest_spreads(), studies)
        is_zero = sds["estimate"] < np.fmax(0.01 * sds["se"], _NO_SPREAD * largest)
        sds.loc[is_zero, ["se", "lower", "status"]] = np.nan, 0, "at_bound"
        sds["upper"] = sds["upper"].mask(is_zero, largest)
        parts.append(named(_untested(sds, 0, np.inf), regression.random))
    if pairs := [(b, a) for a, b in zip(*regression.entries, strict=True) if a != b]:
        rows = belief.about(lambda it: _correlations(regression, it)[..., *np.transpose(pairs)])
        is_perfect = rows["estimate"].abs() > 0.999
        rows.loc[is_perfect, ["se", "lower", "upper", "status"]] = np.nan, -1, 1, "at_bound"
        owners, terms = zip(*regression.random, strict=True)
        names = [(owners[a], f"cor({terms[a]}, {terms[b]})") for a, b in pairs]
        parts.append(named(_untested(rows, -1, 1), names))
    return pd.concat(parts, ignore_index=True)


def conditions_of(belief: Belief) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each condition's value for a typical person, and the contrast of each pair."""
    conditions, contrasts = [], []
    for name, terms in belief.regression.terms.items():
        frame = terms.conditions()
        weights = np.zeros((len(frame), belief.regression.size))
        weights[:, belief.regression.places(name)] = terms.columns(frame)[0]
        levels = _untested(_about_sums(belief, weights))
        contrasts.append(
            _contrasts(belief, name, weights, levels["estimate"].set_axis(frame.index))
        )
        values = _in_own_units(levels, belief.regression.links[name])
        conditions.append(_labelled(values, parameter=name, condition=frame.index))
    return pd.concat(conditions, ignore_index=True), pd.concat(contrasts, ignore_index=True)


def _about_sums(belief: Belief, weights: Float[np.ndarray, "sums size"]) -> pd.DataFrame:
    """A row for each weighted sum of the coefficients."""
    return belief.about(lambda coefficients: coefficients @ weights.T)


def _in_own_units(levels: pd.DataFrame, link: Link) -> pd.DataFrame:
    """Rows on the scale of a link, carried to the parameter's own."""
    rows, level = levels.copy(), levels["estimate"].to_numpy()
    rows.loc[link.is_at_end(level), "status"] = "at_bound"
    rows["se"] *= link.stretch(level) * link.scale._stretch(link.position(level))
    rows[_ENDS] = link.value(rows[_ENDS].to_numpy())
    return rows


def _contrasts(
    belief: Belief, name: str, weights: Float[np.ndarray, "conditions size"], levels: pd.Series
) -> pd.DataFrame:
    """The test of each pair of one parameter's conditions, or of none if there are too many."""
    count = len(levels) if len(levels) <= _MOST_CONTRASTED else 0
    first, second = np.triu_indices(count, 1)
    link, labels = belief.regression.links[name], levels.index
    values = link.value(levels.to_numpy())
    differences = weights[second] - weights[first]
    tests = _about_sums(belief, differences)
    tests["difference"] = values[second] - values[first]
    if "p_value" in tests:
        # Without an interaction, many pairs test the same terms, and count as one hypothesis.
        sizes = np.abs(weights).max(axis=0) + 1e-300
        # Adding zero turns −0.0 into 0.0, which has another hash.
        rows, same = distinct(tagged(*((differences / sizes).round(9) + 0).T))
        tests["p_holm"] = _holm(tests["p_value"][rows])[rows[same]].to_numpy()
    names = {"condition": labels[second], "against": labels[first], "link": link.name}
    return _labelled(tests, parameter=name, **names)


def spreads(regression: Regression, coefficients: Coefficients) -> np.ndarray:
    """The sd of each random term between people."""
    return np.linalg.norm(regression.factor(coefficients), axis=-1)


def _correlations(regression: Regression, coefficients: Coefficients) -> np.ndarray:
    rows = regression.factor(coefficients) / (spreads(regression, coefficients)[..., None] + 1e-300)
    return rows @ rows.mT


def _untested(rows: pd.DataFrame, low: float = -np.inf, high: float = np.inf) -> pd.DataFrame:
    """The rows without their tests, where zero is no hypothesis of interest or lies on a bound."""
    rows[_ENDS] = rows[_ENDS].clip(low, high)
    return rows.drop(columns=TESTS, errors="ignore")


def _labelled(rows: pd.DataFrame, **labels: object) -> pd.DataFrame:
    return rows.assign(**labels)[[*labels, *rows]]  # type: ignore[arg-type]


def _holm(p_values: pd.Series) -> pd.Series:
    """Holm's (1979) correction for testing them all."""
    ascending = p_values.sort_values()
    return (ascending * (ascending.count() - np.arange(len(ascending)))).cummax().clip(upper=1)
