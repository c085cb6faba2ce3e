"""The verb `recover`: simulate many studies from each model, and fit every model to them all."""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy.special import bdtr

from induce.estimation.candidates import Candidate, candidates_of, review_candidates
from induce.estimation.formulas.terms import is_effect
from induce.estimation.search.starts import check_starts
from induce.execution.cluster import Piece
from induce.io.results import report_statuses
from induce.messages import InputError, check_choice, check_count, log
from induce.simulation.experiment import Experiment
from induce.simulation.population import populations_of_studies
from induce.verbs.methods.studies import Studies
from induce.verbs.reporting.plots import draw_recovery
from induce.verbs.request import Request

_MOST_ROWS, _ROWS_AT_ONCE, _STUDIES_AT_ONCE = 5 * 10**6, 2**17, 256
_FAIR_COVERAGE = 0.9
"""Intervals that clearly cover less often than this get a note."""
_WEAK, _GOOD = 0.5, 0.8
"""Rank correlations between true and recovered values."""
_TIE = 1e-2
_SHORTCOMINGS = {"not identified": "cannot identify", "weak": "only weakly identifies"}


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Recovery:
    """What a design can tell of some models.

    Args:
        parameters: How well each parameter is recovered.
        estimates: Every study's estimates.
        confusion: P(winning model given generating model).
        inversion: P(generating model given winning model).

    Examples:
        >>> size = {"participants": 2, "repeats": 4, "starts": 2}
        >>> found = induce.causal.recover("buehner2003", "delta_p", **size)
        >>> found.confusion.to_numpy().tolist()
        [[1.0]]
    """

    parameters: pd.DataFrame
    """A row per model and parameter: correlation, bias, coverage and a `verdict`."""
    estimates: pd.DataFrame
    """A row per study and parameter: the `true` value, the `estimate` and its interval."""
    confusion: pd.DataFrame
    """The probability that each column's model wins, if each row's generated the data."""
    inversion: pd.DataFrame
    """The probability that each column's model generated the data, if each row's wins."""

    def __repr__(self) -> str:
        parameters = f"{self.parameters.to_string(index=False)}\n\n" if len(self.parameters) else ""
        return parameters + self.confusion.to_string()


class _Quality(NamedTuple):
    """How well one parameter is recovered: the columns of `Recovery.parameters`."""

    rank_correlation: float
    bias: float
    median_error: float
    rmse: float
    coverage: float
    at_bound: float
    verdict: str


def recover(request: Request) -> Recovery:
    """Simulate studies from each model, fit every model to each, and compare with the truth."""
    experiment: Experiment = request.field.experiment(request)
    check_choice("criterion", request.criterion, ("bic", "aic"))
    check_count("participants", request.participants, 1, 10**6)
    check_count("repeats", request.repeats, 4, 10**6)
    check_starts(request.starts)
    candidates = _candidates(request, experiment)

    fits, estimates = _fits_to_studies(request, experiment, candidates)
    _note_unsound(fits)
    estimates = _by_model_and_parameter(estimates, candidates)
    criteria = [fits.loc[fits["model"] == each.label, request.criterion] for each in candidates]
    confusions = _confusions(np.array(criteria), candidates)
    result = Recovery(_summary(estimates), estimates, *confusions)
    _report(result.parameters, repeats=request.repeats)
    _note_undetected(estimates)

    scales = {
        (each.label, name): each.respondent.parameters[name]
        for each in candidates
        for name in each.free
    }
    matrices = list(confusions) if len(candidates) > 1 else []
    request.draw(draw_recovery, estimates, result.parameters["verdict"], matrices, scales)
    return result


def _candidates(request: Request, experiment: Experiment) -> list[Candidate]:
    field = experiment.suited(request.field)
    return candidates_of(
        field,
        [next(iter(field.models))] if request.models is None else request.models,
        request.response,
        request.settings,
        experiment.unused_parameters(),
        formulas=request.formulas,
    )


def _fits_to_studies(
    request: Request, experiment: Experiment, candidates: list[Candidate]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Every candidate's criterion in every study, and its estimates in the studies that it made."""
    participants, repeats, context = request.participants, request.repeats, request.context
    populations = populations_of_studies(candidates, request.vary or {})
    if len(candidates) == 1 and not candidates[0].free:
        raise InputError("Every parameter is fixed, so there is nothing to recover. Set fewer.")
    if (rows := participants * experiment.longest) > _MOST_ROWS:
        raise InputError(f"One study would have over {_MOST_ROWS:,} rows. Use fewer participants.")
    studies = Studies(
        experiment, candidates, participants, repeats, request.groups, request.effects
    )
    review_candidates(experiment, candidates)
    if participants < experiment.lists and not any(each.formulas for each in candidates):
        log.warning(
            f"Each study takes the next {participants:,} of the design's {experiment.lists:,} "
            "people. If they are sorted by condition, it may lack some conditions, so shuffle them "
            f"or add --participants {experiment.lists}."
        )

    def piece(span: range) -> Piece:
        numbers = np.array(span)
        maker = numbers // repeats
        truths = {
            place: populations[place].draw(context.key, numbers[maker == place])
            for place in np.unique(maker).tolist()
        }
        return functools.partial(studies.run, truths, request.criterion, int(request.starts))

    names, most = ("fits", "estimates", "statuses"), min(_ROWS_AT_ONCE // rows, _STUDIES_AT_ONCE)
    pieces = list(request.run.results(piece, names, len(candidates) * repeats, most, context))
    fits, estimates, statuses = (pd.concat([each[name] for each in pieces]) for name in names)
    report_statuses(statuses.groupby("status")["count"].sum().to_dict())
    return fits, estimates


def _note_unsound(fits: pd.DataFrame) -> None:
    for label, count in (~fits["is_sound"]).groupby(fits["model"], sort=False).sum().items():
        if count:
            log.warning(f"{count} of the fits of {label} may be unconverged or imprecise.")


def _by_model_and_parameter(estimates: pd.DataFrame, candidates: list[Candidate]) -> pd.DataFrame:
    """The rows in an order that does not depend on how the run was divided into pieces."""
    labels = pd.Index([each.label for each in candidates])
    model = labels.get_indexer(pd.Index(estimates["model"]))
    parameter = estimates.groupby(["model", "parameter"], sort=False).ngroup()
    return estimates.iloc[np.lexsort((parameter.to_numpy(), model))].reset_index(drop=True)


def _summary(estimates: pd.DataFrame) -> pd.DataFrame:
    """A row for each model and parameter."""
    keys = ["model", "parameter"]
    by_parameter = estimates.groupby(keys, sort=False)
    summaries = [(*names, *_how_well_recovered(rows)) for names, rows in by_parameter]
    return pd.DataFrame(summaries, columns=[*keys, *_Quality._fields])


def _how_well_recovered(rows: pd.DataFrame) -> _Quality:
    """Summarise one parameter's estimates over the studies."""
    true, errors = rows["true"], rows["estimate"] - rows["true"]
    if _has_one_true_value(rows):
        # With one true value there is nothing to correlate, so the intervals must speak.
        correlation, merit = np.nan, (rows["status"] == "ok").mean()
    else:
        correlation = merit = rows[["true", "estimate"]].corr("spearman").to_numpy()[0, 1]
    verdict = "recovered" if merit >= _GOOD else "weak" if merit >= _WEAK else "not identified"
    return _Quality(
        rank_correlation=correlation,
        bias=errors.mean(),
        median_error=errors.median(),
        rmse=np.sqrt(np.mean(errors**2)),
        coverage=true.between(rows["lower"], rows["upper"]).mean(),
        at_bound=rows["se"].isna().mean(),
        verdict=verdict,
    )


def _has_one_true_value(rows: pd.DataFrame) -> bool:
    true, largest_error = rows["true"], (rows["estimate"] - rows["true"]).abs().max()
    return np.allclose(true, true.iloc[0], rtol=1e-7, atol=1e-9 * largest_error)


def _confusions(
    criteria: Float[np.ndarray, "candidates studies"], candidates: list[Candidate]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The confusion matrix and its inversion. The lowest criterion wins, and ties share the win."""
    labels = [each.label for each in candidates]
    wins = criteria <= criteria.min(axis=0) + _TIE
    shares = (wins / wins.sum(axis=0)).reshape(len(labels), len(labels), -1).mean(axis=2).T
    confusion = pd.DataFrame(
        shares, pd.Index(labels, name="generating"), pd.Index(labels, name="winning")
    )
    return confusion, (confusion / confusion.sum()).T


def _report(parameters: pd.DataFrame, repeats: int) -> None:
    for verdict, words in _SHORTCOMINGS.items():
        doubtful = parameters[parameters["verdict"] == verdict]
        for model, rows in doubtful.groupby("model", sort=False):
            names = ", ".join(rows["parameter"])
            log.warning(f"At this size the design {words} {names} of {model}.")
    covered = np.round(repeats * parameters["coverage"].to_numpy(float))
    is_low = bdtr(covered, repeats, _FAIR_COVERAGE) < 0.01
    for row in parameters[is_low & (parameters["verdict"] == "recovered")].itertuples():
        log.warning(
            f"{row.parameter} of {row.model} is recovered, but its 95% intervals hold the true "
            f"value in only {row.coverage:.0%} of the studies. Look at its bias."
        )


def _note_undetected(estimates: pd.DataFrame) -> None:
    """Warn of a stated effect that studies seldom tell from zero, as its verdict does not say."""
    for (model, name), rows in estimates.groupby(["model", "parameter"], sort=False):
        term = str(name).partition(":")[2]
        is_contrast = is_effect(term) and "|" not in term
        if is_contrast and _has_one_true_value(rows) and rows["true"].iloc[0] != 0:
            found = np.mean((rows["lower"] > 0) | (rows["upper"] < 0))
            if found < _GOOD:
                log.warning(
                    f"The interval of {name} in {model} leaves out zero in only {found:.0%} of the "
                    "studies. Use power to find a size that detects it."
                )
