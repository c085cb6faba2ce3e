"""Posteriors by NUTS. It is imported on demand, since xarray is slow to import."""

import numpy as np
import pandas as pd
from scipy.special import expit

from induce.estimation.candidates import Candidate
from induce.estimation.formulas.fitted import Fitted
from induce.estimation.formulas.search import Solution
from induce.estimation.formulas.terms import is_effect
from induce.estimation.formulas.uncertainty import uncertainty
from induce.estimation.sampling import coefficients, nuts
from induce.estimation.sampling.draws import as_tree, summarise, variables_of
from induce.estimation.search.maximum import maximum
from induce.execution.devices import Context
from induce.messages import InputError, log
from induce.verbs.methods.formulas import FormulaFit
from induce.verbs.methods.gradient import likelihood_of, outcome_at
from induce.verbs.methods.outcome import Outcome
from induce.verbs.observed import ObservedTable


def sampled(
    candidate: Candidate,
    data: ObservedTable,
    starts: int,
    sampling: nuts.Sampling,
    context: Context,
) -> Outcome:
    """Sample around the likelihood's maximum. The fitted values are at the posterior medians."""
    likelihood = likelihood_of(candidate, data, context, starts)
    sampling.check(likelihood)
    found = maximum(likelihood, starts)
    draws = nuts.sample(found, sampling)
    variables = variables_of(draws, likelihood, data.participant_names())
    tree = as_tree(variables, draws.log_likelihood, draws.statistics, likelihood, _rows(data))
    medians, split = found.points.copy(), len(candidate.shared)
    medians[..., :split] = expit(np.median(np.concatenate(draws.centres), axis=0)[:split])
    medians[..., split:] = expit(np.median(np.concatenate(draws.individual), axis=0))
    at_median = likelihood.at(medians, found.precision)
    rows = summarise(variables, candidate.respondent.parameters)
    return outcome_at(found, rows, "posterior", at_median)._replace(posterior=tree)


def sampled_with_formulas(
    fit: FormulaFit, starts: int, sampling: nuts.Sampling, context: Context
) -> Outcome:
    """Sample the formulas' coefficients and each person's deviations, starting at their maximum."""
    for name in sampling.priors.keys() & fit.regression.terms.keys():
        raise InputError(f"{name} has a formula, so its terms have priors of their own.")
    sampling.check_settings(fit.candidate.free)
    solution = fit.maximum(starts, context)
    sampling.check(likelihood := solution.marginal.conditions.likelihood)
    _note_understated(solution)
    draws, names = coefficients.sample(solution, sampling), fit.data.participant_names()
    pooled, deviations = np.concatenate(draws.coefficients), np.concatenate(draws.deviations)
    known = np.median(pooled, axis=0), np.atleast_2d(np.cov(pooled.T))
    fitted = Fitted.without_people(fit.regression, *known)
    if fit.regression.random:
        centred = deviations - deviations.mean(axis=0)
        fitted = fitted._replace(
            participants=names,
            deviations=np.median(deviations, axis=0),
            deviation_covariance=np.einsum("dna,dnb->nab", centred, centred) / len(centred),
        )
    variables = draws.variables(names)
    tree = as_tree(variables, draws.log_likelihood, draws.statistics, likelihood, _rows(fit.data))
    outcome = fit.outcome(solution, draws, fitted, draws.own_values, "posterior")
    return outcome._replace(posterior=tree)


def _note_understated(solution: Solution) -> None:
    """Warn of terms whose posteriors will be too narrow, before the time is spent on them."""
    regression = solution.marginal.conditions.regression
    gradient = regression.basis.T[None, :, : len(regression.fixed)]
    is_understated = uncertainty(solution).is_understated(gradient)[0]
    terms = [
        f"{name}:{term}"
        for (name, term), is_flagged in zip(regression.fixed, is_understated, strict=True)
        if is_flagged and is_effect(term)
    ]
    if terms:
        log.warning(
            f"The posterior is likely to be too narrow for {', '.join(terms)}: people differ more "
            "than the formula allows. Add a random term that is missing. If a small group varies "
            "more than a large one, leave out --method nuts, since a search allows for that."
        )


def _rows(data: ObservedTable) -> pd.Index:
    return data.table.cells.index[data.rows]
