"""The verb `power`: simulate many studies of each size, and count those that find each effect."""

import functools
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from induce.estimation.candidates import Candidate, candidate_of, review_candidates
from induce.estimation.formulas.marginal import Conditions
from induce.estimation.formulas.profiles import AroundMaximum
from induce.estimation.formulas.regression import Coefficients, Regression
from induce.estimation.formulas.search import Solution, solve_whole
from induce.estimation.formulas.terms import is_effect
from induce.estimation.formulas.uncertainty import FEWEST_PEOPLE_LEFT
from induce.estimation.respondent import combined, without_settings
from induce.execution.cluster import Piece
from induce.execution.devices import Context
from induce.execution.run_folder import Tables
from induce.io.table import Codes
from induce.messages import InputError, check_count, log, without_notes
from induce.options import split_names
from induce.simulation.effects import Assignment, Truth
from induce.simulation.experiment import Experiment
from induce.simulation.population import Population
from induce.verbs.methods.people import People, formulas_of, people_of, population_of
from induce.verbs.reporting.bands import draw_power
from induce.verbs.request import Request
from induce.verbs.saved.reuse import Reuse

_GOAL = 0.8
_MOST_ROWS, _ROWS_AT_ONCE = 5 * 10**6, 2**18
_PEOPLE_FOR_MEDIAN = 1024
_TERM = ["parameter", "term"]
_KEYS = [*_TERM, "participants"]


def power(request: Request) -> pd.DataFrame:
    """Simulate studies of each size, fit each, and count how often each term is found."""
    experiment: Experiment = request.field.experiment(request)
    check_count("repeats", request.repeats, 10, 10**6)
    if not 0 < request.alpha < 1:
        raise InputError(f"alpha is a probability between 0 and 1, not {request.alpha!r}.")
    respondent, population = population_of(request, experiment)
    candidate = _at_medians(_analysis(request, experiment), population, request.context)
    people = people_of(request, experiment, respondent, candidate.shared)
    assert people.truth is not None
    regression, assignment, coefficients = people.truth
    _review_effects(request, regression, assignment)
    sizes = _sizes(request.participants, assignment.cells + FEWEST_PEOPLE_LEFT)
    if (rows := sizes.sum() * experiment.longest) > _MOST_ROWS:
        raise InputError(f"One study of each size is over {_MOST_ROWS:,} rows. Use fewer people.")
    review_candidates(experiment, [candidate])

    def piece(span: range) -> Piece:
        """It has a study of each size for each number in the span."""
        drawn = population.draw(request.context.key, assignment.balanced(np.array(span), sizes))
        size_of_each = np.tile(sizes, len(span))
        return functools.partial(_studied, experiment, people, candidate, drawn, size_of_each)

    most = _ROWS_AT_ONCE // rows
    results = request.run.results(piece, ("tests",), request.repeats, most, request.context)
    tests = pd.concat([each["tests"] for each in results], ignore_index=True)
    # Adding zero turns −0 into 0. The coefficients of the random terms come last.
    effects = dict(zip(regression.fixed, (coefficients + 0.0).tolist(), strict=False))
    table = _summary(tests, effects, request.alpha)
    _report(table)
    request.draw(draw_power, table, _GOAL, request.alpha)
    return table


def _analysis(request: Request, experiment: Experiment) -> Candidate:
    """What each study fits: what a pilot's fit did, or else the model's usual parameters."""
    reuse = request.reuse
    if reuse is not None and not request.formulas:
        _check_levels_are_not_set(reuse)
    if not (formulas := formulas_of(request)):
        raise InputError(
            'Power needs a formula, such as --formula "noise ~ group", or a fit with one.'
        )
    following = [each.parameter for each in formulas]
    # Setting a parameter that has a formula gives its intercept.
    given = combined(request.model, request.settings or {})
    settings = {name: it for name, it in given.items() if name not in following}
    model, response, free = without_settings(request.model), request.response, request.free
    if reuse is not None:
        model, response = reuse.respondent
        freed = {*following, *split_names(free)}
        fixed = {name: it for name, it in reuse.fit.settings.items() if name not in freed}
        settings = fixed | settings
        free = free or [name for name in model.parameters if name not in settings] or "none"
    field, unused = experiment.suited(request.field), experiment.unused_parameters()
    with without_notes():
        choices = field, model, response, settings, unused
        candidate = candidate_of(*choices, free=free, formulas=formulas)
    if reuse is not None:
        _note_shared_again(reuse, candidate)
    return candidate


def _at_medians(candidate: Candidate, population: Population, context: Context) -> Candidate:
    """The candidate, which holds at its median any parameter that varies and is not fitted."""
    medians = population.draw(context.key, np.arange(_PEOPLE_FOR_MEDIAN)).median()
    held = {str(name): float(it) for name, it in medians.items() if name not in candidate.free}
    return candidate._replace(respondent=candidate.respondent.at(held))


def _check_levels_are_not_set(reuse: Reuse) -> None:
    with_formulas = {text.partition(" ")[0] for text in reuse.fit.formulas}
    for name in with_formulas - {*reuse.following}:
        raise InputError(
            f"{name} follows the fit's formula. To change its level, give --effect "
            f"{name}:Intercept=VALUE, on the scale of its link."
        )


def _review_effects(request: Request, regression: Regression, assignment: Assignment) -> None:
    """Refuse formulas with nothing to test, and warn of people who are all alike."""
    if not any(is_effect(term) for _, term in regression.fixed):
        raise InputError("Power is that of a term, and these formulas have only an intercept.")
    differing = set(() if request.reuse is None else request.reuse.people) - set(regression.terms)
    if not (regression.random or request.vary or differing):
        log.warning(
            "These simulated people do not differ from each other, which can overstate the power. "
            "Add (1 | participant) to the formula, or use --vary."
        )
    regression.check_distinct(assignment.known(), " in the simulated studies")
    assignment.note_evening()


def _note_shared_again(reuse: Reuse, candidate: Candidate) -> None:
    """Warn if a pilot's people have values of their own, for which each study will fit just one."""
    if names := ", ".join(name for name in candidate.shared if name in reuse.people):
        log.warning(
            f"The fit's people differ in {names}, and each study fits one value for them all. That "
            "can shrink an effect. For the power of an analysis that allows for them, fit the "
            "pilot with (1 | participant) in place of --individual."
        )


def _sizes(given: Any, least: int) -> Codes:
    """The numbers of people to try, in order, from a number, a list or text with commas."""
    words = split_names(np.atleast_1d(given).tolist())
    sizes = [int(word) if word.isdecimal() else word for word in words or [""]]
    for size in sizes:
        check_count("participants", size, least, 10**6)
    return np.unique(np.array(sizes, int))


def _studied(
    experiment: Experiment,
    people: People,
    candidate: Candidate,
    drawn: pd.DataFrame,
    sizes: Codes,
    context: Context,
) -> Tables:
    """One piece's work: simulate a study of each of the `sizes`, and fit them as one batch."""
    assert people.truth is not None
    regression, assignment, coefficients = people.truth
    cohort = experiment.cohort(drawn.index.to_numpy(), context)
    responses = cohort.answers(people.respondent, people.values(cohort, drawn, context))["response"]
    is_answered, study_of_person = np.isfinite(responses), np.arange(len(sizes)).repeat(sizes)
    study = study_of_person[cohort.person[is_answered]]
    if len(np.unique(study)) < len(sizes):
        raise InputError("A simulated study has no finite response. Check the model's settings.")
    data, covariates = cohort.observations(responses), assignment.covariates(cohort)[is_answered]
    regression.check_random_terms(covariates, data.participant)

    conditions = Conditions(candidate, regression, data, covariates, study, context, 1)
    solution = solve_whole(conditions, _true_starts(people.truth, drawn, study_of_person))
    rows = _tests(solution, coefficients)
    rows = rows.assign(participants=sizes[rows["study"]])
    return {"tests": rows[[*_KEYS, "estimate", "lower", "upper", "p_value", "status"]]}


def _tests(solution: Solution, true: Coefficients) -> pd.DataFrame:
    """A row for each tested term in each study."""
    conditions = solution.marginal.conditions
    places = [at for at, (_, term) in enumerate(conditions.regression.fixed) if is_effect(term)]
    belief = AroundMaximum(solution, targets=np.stack([np.zeros_like(true), true]))
    rows = belief.about(lambda coefficients: coefficients[..., places])
    rows[_TERM] = [conditions.regression.fixed[at] for at in places] * conditions.studies
    return rows.assign(study=np.arange(conditions.studies).repeat(len(places)))


def _true_starts(truth: Truth, drawn: pd.DataFrame, study: Codes) -> Coefficients:
    """Where each study's search starts: at the values that made it, with its people's medians."""
    regression, medians = truth.regression, drawn.groupby(study).median()
    starts = np.tile(truth.coefficients, (study.max() + 1, 1))
    for place, name in enumerate(regression.plain):
        if name in medians:
            starts[:, place] = regression.scales[name]._position(medians[name].to_numpy())
        starts[:, place] = starts[:, place].clip(0.01, 0.99)
    return starts


def _summary(
    tests: pd.DataFrame, effects: dict[tuple[str, str], float], alpha: float
) -> pd.DataFrame:
    """A row for each term and size, from a row for each term and study."""
    effect = np.array([effects[term] for term in tests.set_index(_TERM).index])
    is_significant = tests["p_value"] < alpha
    # An effect can be surely above zero, though its size is unidentified.
    is_sound = (tests["status"] == "ok") | (tests["status"] == "unidentified") & is_significant
    # A significant effect in the wrong direction is no success.
    is_found = is_sound & is_significant & (tests["estimate"] * effect >= 0)
    is_covered = (tests["lower"] <= effect) & (effect <= tests["upper"])
    tests = tests.assign(effect=effect, power=is_found, coverage=is_covered, failed=~is_sound)
    table = tests.groupby(_KEYS, sort=False).agg(
        effect=("effect", "first"),
        power=("power", "mean"),
        studies=("power", "size"),
        median_estimate=("estimate", "median"),
        coverage=("coverage", "mean"),
        failed=("failed", "sum"),
    )
    lower, upper = _wilson_interval(table["power"], table["studies"])
    table.insert(2, "lower", lower)
    table.insert(3, "upper", upper)
    table = table.reset_index()

    term = table.groupby(_TERM, sort=False).ngroup()
    large_enough = table["participants"].where(table["power"] >= _GOAL)
    table["smallest"] = large_enough.groupby(term).transform("min").astype("Int64")
    return table.iloc[np.argsort(term, kind="stable")].reset_index(drop=True)


def _wilson_interval(share: pd.Series, count: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Wilson's (1927) 95% interval for a proportion."""
    weight = ndtri(0.975) ** 2 / count
    centre = (share + weight / 2) / (1 + weight)
    reach = np.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return (centre - reach).clip(0, share), (centre + reach).clip(share, 1)


def _report(table: pd.DataFrame) -> None:
    """Say in words what each term's power comes to."""
    for (name, term), rows in table.groupby(_TERM, sort=False):
        if failed := rows["failed"].sum():
            log.warning(
                f"{failed} studies gave no sound test of {name}:{term}, and count as misses."
            )
        if rows["effect"].iloc[0] == 0:
            log.warning(f"{name}:{term} has no effect, so its power is the rate of false alarms.")
        elif pd.isna(smallest := rows["smallest"].iloc[0]):
            log.warning(f"None of these sizes gives {name}:{term} a power of {_GOAL:.0%}.")
        else:
            log.warning(
                f"Of these sizes, {smallest} is the smallest that gives {name}:{term} {_GOAL:.0%}."
            )
