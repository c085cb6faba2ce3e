"""The verb `fit`."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from induce import user_code
from induce.catalogue import stored_name
from induce.estimation.candidates import Candidate, candidate_of, review, split_model
from induce.estimation.formulas.parsing import parse_all
from induce.estimation.sampling import nuts
from induce.estimation.search.starts import check_starts
from induce.io.results import note_undefined
from induce.io.writing import as_extra, check_destination
from induce.messages import InputError, check_choice, counted, log, without_notes
from induce.verbs.check import Checking, add_predictive
from induce.verbs.methods.formulas import FormulaFit
from induce.verbs.methods.gradient import searched
from induce.verbs.methods.outcome import Outcome, criteria, status_of
from induce.verbs.observed import ObservedTable
from induce.verbs.reporting.page import write_report
from induce.verbs.request import Request
from induce.verbs.saved.fit import Fit, full_names, with_terms
from induce.verbs.saved.reuse import Reuse

_TROUBLES = {
    "not_converged": "Not converged: {}. Try more starts or draws, or fewer free parameters.",
    "interval_short": "The search for an interval stopped short, so it may be wider still: {}.",
    "at_bound": "Ended on a bound, so with no standard error: {}.",
    "unidentified": "These data say little about: {}. Consider fixing them with --set.",
}


_COLUMNS = [
    "parameter",
    "participant",
    "estimate",
    "se",
    "lower",
    "upper",
    "status",
    "r_hat",
    "ess",
]
_COLUMNS += ["term", "p_value", "p_positive"]


def fit(request: Request) -> Fit:
    if request.report is not None:
        check_destination(Path(request.report), (".html",), request.source)
    data: ObservedTable = request.field.observations(request)
    formulas = parse_all(request.formulas)
    choices = request.model, request.response, request.settings, data.unused_parameters()
    candidate = candidate_of(
        data.suited(request.field), *choices, request.free, request.individual, None, formulas
    )
    if not candidate.free:
        raise InputError("Every parameter is fixed, so there is nothing to fit. Set fewer.")
    check_search(candidate, data, request.starts)
    with_formulas = FormulaFit(candidate, data) if formulas else None
    size = parameter_count(candidate, data, with_formulas)
    sampling = _sampling(request, size, len(data.observed))
    if sampling is not None or candidate.shared or formulas:
        request.run.refuse_division()
    checking = Checking(data, request.by) if request.by or request.report else None
    if request.by and not (request.plot or request.report):
        log.warning("--by has no effect without --plot or --report.")
    review(data, {candidate.label: candidate.typical})
    undefined = data.undefined_judgements(candidate.respondent.model)
    note_undefined(candidate.label, undefined)

    outcome = _estimated(request, candidate, data, with_formulas, sampling)
    fitted = outcome.fitted["value"].to_numpy()
    facts = _statistics(request, data, outcome, size, undefined)
    result = _as_fit(request, candidate, data, outcome, facts)
    _report(result.parameters, facts)
    data.check_residuals(fitted, candidate.respondent.response)
    if not request.by:
        request.draw(data.draw, fitted, f"{candidate.label}: {result._accuracy(3)}")
    if sampling is not None or checking is not None:
        _simulate_from(result, request, data, checking)
    return result


def check_search(candidate: Candidate, data: ObservedTable, starts: int) -> None:
    check_starts(starts)
    if candidate.individual and not candidate.formulas and not data.table.has_labels("participant"):
        raise InputError("Individual parameters need a participant column. Add one, filled in.")


def parameter_count(candidate: Candidate, data: ObservedTable, formulas: FormulaFit | None) -> int:
    if formulas is not None:
        return formulas.regression.size
    return len(candidate.shared) + len(candidate.individual) * (int(data.participant.max()) + 1)


def _sampling(request: Request, size: int, responses: int) -> nuts.Sampling | None:
    """None for the method gradient."""
    check_choice("method", request.method, ("gradient", "nuts"))
    sampling = nuts.Sampling(request.chains, request.warmup, request.draws, request.priors or {})
    if request.method == "nuts":
        request.run.refuse_to_leave()
        return sampling
    if size > responses:
        raise InputError(
            f"{counted(responses, 'response')} cannot settle {size:,} free parameters. "
            "Fix some with --set."
        )
    if sampling.priors:
        raise InputError("Priors are for the method 'nuts'. A gradient fit uses none.")
    if sampling[:3] != nuts.Sampling()[:3]:
        log.warning("--chains, --warmup and --draws have no effect without --method nuts.")
    return None


def _estimated(
    request: Request,
    candidate: Candidate,
    data: ObservedTable,
    formulas: FormulaFit | None,
    sampling: nuts.Sampling | None,
) -> Outcome:
    starts, context = int(request.starts), request.context
    if sampling is not None:
        from induce.verbs.methods.sampling import sampled, sampled_with_formulas

        if formulas is not None:
            return sampled_with_formulas(formulas, starts, sampling, context)
        return sampled(candidate, data, starts, sampling, context)
    if formulas is not None:
        return formulas.searched(starts, request.run, context)
    outcome = searched(candidate, data, starts, request.run, context)
    if starts > 1 and outcome.searches["starts_at_best"].max() == 1:
        log.warning(f"Only one of {starts} starts reached the best fit. Try more --starts.")
    return outcome


def _statistics(
    request: Request, data: ObservedTable, outcome: Outcome, size: int, undefined: int
) -> dict[str, Any]:
    searches, fitted = outcome.searches, outcome.fitted["value"].to_numpy()
    facts = criteria(data, float(searches["log_likelihood"].sum()), size) | {
        "undefined_judgements": undefined,
        "starts": request.starts,
        "starts_at_best": int(searches["starts_at_best"].min()),
        "intervals": str(searches["intervals"].iloc[0]),
    }
    if outcome.posterior is not None:
        diverging = outcome.posterior["sample_stats"]["diverging"].to_numpy()
        facts |= {"divergences": int(diverging.sum()), "diverged": bool(diverging.mean() > 0.01)}
    is_converged = "not_converged" not in set(outcome.parameters["status"]) and not facts.get(
        "diverged"
    )
    facts |= data.accuracy(fitted - data.observed, searches["log_likelihood"].sum() / len(fitted))
    return facts | {"status": status_of(searches["status"].max(), is_converged)}


def _as_fit(
    request: Request,
    candidate: Candidate,
    data: ObservedTable,
    outcome: Outcome,
    facts: dict[str, Any],
) -> Fit:
    field, (model, response) = data.suited(request.field), candidate.respondent
    names, table = np.array([*data.participant_names(), ""]), with_terms(outcome.parameters)
    table = table.assign(participant=names[table["group"]]).reset_index(drop=True)
    return Fit(
        field.name,
        stored_name(model, field.models),
        stored_name(response, field.responses),
        request.method,
        {k: v for k, v in candidate.respondent.settings.items() if k not in candidate.free},
        data.reading | {"columns": data.table.renamed},
        facts,
        _as_loaded(table[[name for name in _COLUMNS if name in table]]),
        outcome.posterior,
        _for_reuse(model, split_model(request.model)[0]),
        _for_reuse(response, request.response),
        _as_loaded(outcome.conditions),
        _as_loaded(outcome.contrasts),
        outcome.coefficients,
    )


def _as_loaded(table: pd.DataFrame | None) -> Any:
    """With the types that its columns have in a fit that was saved and loaded."""
    return None if table is None else pd.DataFrame(table.to_dict("list"))


def _simulate_from(
    fit: Fit, request: Request, data: ObservedTable, checking: Checking | None
) -> None:
    """What needs simulated responses. A failure here does not lose the fit."""
    with without_notes():
        reuse = Reuse(request.field, fit, None, None, {})
    if fit.posterior is not None:
        with as_extra("posterior_predictive"):
            add_predictive(reuse, data, request.context)
    if checking is None:
        return
    with as_extra(request.report or request.plot or "--by"):
        check = checking.against(reuse, request.context)
        if request.by:
            request.draw(checking.draw_means, check)
        if request.report is not None:
            write_report(Path(request.report), fit, reuse.respondent, check, checking.draw)


def _for_reuse(part: Any, named: Any) -> Any:
    """A class from a user's file cannot be pickled, but its name can."""
    return named if user_code.is_named(named) else part


def _report(table: pd.DataFrame, facts: dict[str, Any]) -> None:
    for status, message in _TROUBLES.items():
        groups = table["participant"][table["status"] == status].groupby(
            full_names(table), sort=False
        )
        names = [
            f"{name} ({counted(len(people), 'participant')})" if people.iloc[0] else str(name)
            for name, people in groups
        ]
        if names:
            log.warning(message.format(", ".join(names)))
    if facts.get("divergences"):
        log.warning(
            f"{counted(facts['divergences'], 'draw')} diverged, which can bias a posterior."
        )
    if facts["status"] == "imprecise":
        log.warning("The model's finest grid may still miss its tolerance at the fitted values.")
