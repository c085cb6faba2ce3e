"""The verb `fit`."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from induce import user_code
from induce.catalogue import CUSTOM, stored_name
from induce.estimation.candidates import Candidate, candidate_of, review_candidates
from induce.estimation.formulas.parsing import parse_all
from induce.estimation.respondent import split_model
from induce.estimation.sampling import nuts
from induce.estimation.search.starts import check_starts
from induce.io.results import note_undefined
from induce.io.writing import as_extra, check_destination
from induce.messages import InputError, check_choice, counted, log, without_notes
from induce.verbs.check import Checking, add_predictive
from induce.verbs.methods.formulas import FormulaFit
from induce.verbs.methods.gradient import searched
from induce.verbs.methods.outcome import Outcome, Size, criteria, has_converged, status_of
from induce.verbs.observed import ObservedTable
from induce.verbs.reporting import troubles
from induce.verbs.reporting.page import write_report
from induce.verbs.request import Request
from induce.verbs.saved import own_code
from induce.verbs.saved.fit import Fit, with_terms
from induce.verbs.saved.reuse import Reuse

_COLUMNS = ["parameter", "participant", "estimate", "se", "lower", "upper", "status"]
_COLUMNS += ["r_hat", "ess", "term", "p_value", "p_positive", "df"]
_MOST_DIVERGING = 0.01
"""The share of NUTS's draws that may diverge in a fit that counts as converged."""


def fit(request: Request) -> Fit:
    """Check all that was asked, estimate the parameters, and then report on them."""
    if request.report is not None:
        check_destination(Path(request.report), (".html",), request.source)
    data: ObservedTable = request.field.observations(request)
    candidate = _candidate(request, data)
    with_formulas = FormulaFit(candidate, data) if candidate.formulas else None
    size = _size(candidate, with_formulas)
    sampling = _sampling(request, size.total(data), len(data.observed))
    if sampling is not None or candidate.shared or candidate.formulas:
        request.run.refuse_division()
    checking = Checking(data, request.by) if request.by or request.report else None
    if request.by and not (request.plot or request.report):
        log.warning("--by has no effect without --plot or --report.")
    review_candidates(data, [candidate])
    if with_formulas is not None:
        with_formulas.note_coded_conditions()
    undefined = data.undefined_judgements(candidate.respondent.model)
    note_undefined(candidate.label, undefined)

    outcome = _estimated(request, candidate, data, with_formulas, sampling)
    facts = _statistics(request, data, outcome, size, undefined)
    result = _as_fit(request, candidate, data, outcome, facts)

    fitted = outcome.fitted["value"].to_numpy()
    troubles.note_statuses(result.parameters, facts)
    troubles.note_many_lapses({candidate.label: _median_lapse(result)})
    data.check_residuals(fitted, candidate.respondent.response)
    if not request.by:
        title = f"{candidate.label}: {result._accuracy(3)}{data.error_words}"
        request.draw(data.draw, fitted, title)
    if sampling is not None or checking is not None:
        _simulate_from(result, request, data, checking)
    return result


def _candidate(request: Request, data: ObservedTable) -> Candidate:
    candidate = candidate_of(
        data.suited(request.field),
        request.model,
        request.response,
        request.settings,
        data.unused_parameters(),
        free=request.free,
        individual=request.individual,
        formulas=parse_all(request.formulas),
    )
    if not candidate.shared and not candidate.formulas:
        candidate = _as_begun(candidate, request.run.begun_with("parameters"))
    if not candidate.free:
        raise InputError("Every parameter is fixed, so there is nothing to fit. Set fewer.")
    check_search(candidate, data, request.starts)
    return candidate


def _as_begun(candidate: Candidate, stored: pd.DataFrame | None) -> Candidate:
    """The candidate, with just the parameters free that a run's stored people have."""
    freed = candidate.individual if stored is None else tuple(stored["parameter"].unique())
    if set(freed) == set(candidate.individual):
        return candidate
    log.warning(
        f"This run was begun with {', '.join(freed)} free, and goes on so. To fit "
        f"{', '.join(candidate.individual)}, delete its folder."
    )
    return candidate._replace(individual=freed)


def check_search(candidate: Candidate, data: ObservedTable, starts: int) -> None:
    """Refuse a search that cannot be made on this table."""
    check_starts(starts)
    if candidate.individual and not candidate.formulas and not data.table.has_labels("participant"):
        raise InputError("Individual parameters need a participant column. Add one, filled in.")


def _size(candidate: Candidate, formulas: FormulaFit | None) -> Size:
    """The parameters as AIC and BIC count them."""
    if formulas is not None:
        return Size(formulas.regression.size, 0)
    return Size(len(candidate.shared), len(candidate.individual))


def _sampling(request: Request, size: int, responses: int) -> nuts.Sampling | None:
    """The settings of NUTS, or None for the method gradient, which has checks of its own."""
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
    if sampling.sizes != nuts.Sampling().sizes:
        log.warning("--chains, --warmup and --draws have no effect without --method nuts.")
    return None


def _estimated(
    request: Request,
    candidate: Candidate,
    data: ObservedTable,
    formulas: FormulaFit | None,
    sampling: nuts.Sampling | None,
) -> Outcome:
    """Estimate by one of four methods: NUTS or a search, each with formulas or without."""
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
    troubles.note_absorbed_noise(candidate, data)
    troubles.note_arbitrary_values(data, candidate, None)
    return outcome


def _median_lapse(fit: Fit) -> float:
    return fit.parameters.query("parameter == 'lapse' and term == ''")["estimate"].median()


def _statistics(
    request: Request, data: ObservedTable, outcome: Outcome, size: Size, undefined: int
) -> dict[str, Any]:
    """What becomes `Fit.statistics`."""
    searches, fitted = outcome.searches, outcome.fitted["value"].to_numpy()
    facts = criteria(data, float(searches["log_likelihood"].sum()), size) | {
        "undefined_judgements": undefined,
        "starts": request.starts,
        "starts_at_best": int(searches["starts_at_best"].min()),
        "intervals": str(searches["intervals"].iloc[0]),
    }
    if outcome.posterior is not None:
        diverging = outcome.posterior["sample_stats"]["diverging"].to_numpy()
        facts["divergences"] = int(diverging.sum())
        facts["diverged"] = bool(diverging.mean() > _MOST_DIVERGING)
    is_converged = has_converged(outcome.parameters, facts)
    facts |= data.accuracy(fitted - data.observed, searches["log_likelihood"].sum() / len(fitted))
    return facts | {"status": status_of(searches["status"].max(), is_converged)}


def _as_fit(
    request: Request,
    candidate: Candidate,
    data: ObservedTable,
    outcome: Outcome,
    facts: dict[str, Any],
) -> Fit:
    """The outcome under the names and the participants' labels that the user knows."""
    field, (model, response) = data.suited(request.field), candidate.respondent
    names = np.array([*data.participant_names(), ""])  # The group −1 is that of shared values.
    table = with_terms(outcome.parameters)
    table = table.assign(participant=names[table["group"]]).reset_index(drop=True)
    settings = candidate.respondent.settings
    reading = data.reading | {"columns": data.table.renamed} | data.table.filters
    is_searched_apart = request.method == "gradient" and not candidate.formulas
    if is_searched_apart and (unfitted := data.people_without(candidate.individual)):
        reading["unfitted_people"] = unfitted
    stored = stored_name(model, field.models), stored_name(response, field.responses)
    if any(name.startswith(CUSTOM) for name in stored):
        given = split_model(request.model).model, request.response
        reading |= own_code.record_of(candidate.respondent, given, candidate.free)
    return Fit(
        field=field.name,
        model=stored[0],
        response=stored[1],
        method=request.method,
        settings={name: value for name, value in settings.items() if name not in candidate.free},
        reading=reading,
        statistics=facts,
        parameters=_as_loaded(table.filter(_COLUMNS)),
        posterior=outcome.posterior,
        conditions=_as_loaded(outcome.conditions),
        contrasts=_as_loaded(outcome.contrasts),
        _learner=_for_reuse(model, split_model(request.model).model),
        _response=_for_reuse(response, request.response),
        _coefficients=outcome.coefficients,
    )


def _as_loaded(table: pd.DataFrame | None) -> Any:
    """The table with the types that its columns have in a fit that was saved and loaded."""
    return None if table is None else pd.DataFrame(table.to_dict("list"))


def _simulate_from(
    fit: Fit, request: Request, data: ObservedTable, checking: Checking | None
) -> None:
    """Make the extras that need simulated responses. A failure here does not lose the fit."""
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
            described = fit, reuse.respondent, list(request.priors or ())
            write_report(Path(request.report), *described, check, checking.draw)


def _for_reuse(part: Any, named: Any) -> Any:
    """A class from a user's file cannot be pickled, but its name can."""
    return named if user_code.is_named(named) else part
