"""The verb `power`: simulate many studies of each size, and count those that find each effect."""

import functools
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from induce.estimation.candidates import Candidate, candidate_of, review, split_names
from induce.estimation.formulas.marginal import Conditions
from induce.estimation.formulas.search import FEWEST_PEOPLE_LEFT, solve, uncertainty
from induce.estimation.formulas.summary import Curvature, parameters_of
from induce.execution.cluster import Piece
from induce.execution.devices import Context
from induce.execution.run_folder import Tables
from induce.io.table import Codes
from induce.messages import InputError, check_count, log, without_notes
from induce.simulation.experiment import Experiment
from induce.verbs.methods.people import People, formulas_of, people_of, population_of, usual_values
from induce.verbs.reporting.bands import draw_power
from induce.verbs.request import Request

_GOAL = 0.8
_MOST_ROWS, _ROWS_AT_ONCE = 5 * 10**6, 2**18
_KEYS = ["parameter", "term", "participants"]


def power(request: Request) -> pd.DataFrame:
    experiment: Experiment = request.field.experiment(request)
    repeats, alpha, context = request.repeats, request.alpha, request.context
    check_count("repeats", repeats, 10, 10**6)
    if not 0 < alpha < 1:
        raise InputError(f"alpha is a probability between 0 and 1, not {alpha!r}.")
    respondent, population = population_of(request, experiment)
    candidate = _analysis(request, experiment)
    respondent = respondent.at(usual_values(respondent, candidate.free))
    people = people_of(request, experiment, respondent, candidate.shared)
    assert people.truth is not None and people.coefficients is not None
    regression, assignment = people.truth
    if all(term in ("", "Intercept") for _, term in regression.fixed):
        raise InputError("Power is that of a term, and these formulas have only an intercept.")
    if (
        not regression.random
        and not request.vary
        and (not request.reuse or request.reuse.people.empty)
    ):
        log.warning(
            "These simulated people do not differ from each other, which can overstate the power. "
            "Add (1 | participant) to the formula, or use --vary."
        )
    sizes = _sizes(request.participants, assignment.cells + FEWEST_PEOPLE_LEFT)
    if (rows := sizes.sum() * experiment.longest) > _MOST_ROWS:
        raise InputError(f"One study of each size is over {_MOST_ROWS:,} rows. Use fewer people.")
    review(experiment, {candidate.label: candidate.typical})

    def piece(span: range) -> Piece:
        """It has a study of each size for each number in the span."""
        studies, its_sizes = (
            np.arange(span.start * len(sizes), span.stop * len(sizes)),
            np.tile(sizes, len(span)),
        )
        drawn = population.draw(context.key, assignment.balanced(studies, its_sizes, sizes.max()))
        return functools.partial(_studied, experiment, people, candidate, drawn, its_sizes)

    results = request.run.results(piece, ("tests",), repeats, _ROWS_AT_ONCE // rows, context)
    tests = pd.concat([each["tests"] for each in results], ignore_index=True)
    effects = dict(zip(regression.fixed, (people.coefficients + 0.0).tolist(), strict=False))
    table = _summary(tests, effects, alpha)
    _report(table)
    request.draw(draw_power, table, _GOAL, alpha)
    return table


def _analysis(request: Request, experiment: Experiment) -> Candidate:
    """What each study fits: what a pilot's fit did, or else the model's usual parameters."""
    if (reuse := request.reuse) is not None and not request.formulas:
        for name in {text.partition(" ")[0] for text in reuse.fit.formulas} - {*reuse.following}:
            raise InputError(
                f"{name} follows the fit's formula. To change its level, give --effect "
                f"{name}:Intercept=VALUE, on the scale of its link."
            )
    if not (formulas := formulas_of(request)):
        raise InputError(
            'Power needs a formula, such as --formula "noise ~ group", or a fit with one.'
        )
    following = [each.parameter for each in formulas]
    # Setting a parameter that has a formula gives its intercept.
    settings = {name: it for name, it in (request.settings or {}).items() if name not in following}
    model, response, free = request.model, request.response, request.free
    if reuse is not None:
        model, response = reuse.respondent
        fixed = {
            n: it
            for n, it in reuse.fit.settings.items()
            if n not in (*following, *split_names(free))
        }
        settings = fixed | settings
        free = free or [name for name in model.parameters if name not in settings] or "none"
    choices = model, response, settings, experiment.unused_parameters(), free
    with without_notes():
        return candidate_of(experiment.suited(request.field), *choices, formulas=formulas)


def _sizes(given: Any, least: int) -> Codes:
    given = split_names(given) if isinstance(given, str) else np.atleast_1d(given).tolist()
    words = split_names([str(each) for each in given])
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
    """All are fitted as one batch. Each search starts from the values that made its study."""
    assert people.truth is not None and people.coefficients is not None
    (regression, assignment), cohort = (
        people.truth,
        experiment.cohort(drawn.index.to_numpy(), context),
    )
    responses = cohort.answers(people.respondent, people.values(cohort, drawn, context))["response"]
    study = np.arange(len(sizes)).repeat(sizes)[
        cohort.person[is_answered := np.isfinite(responses)]
    ]
    if len(np.unique(study)) < len(sizes):
        raise InputError("A simulated study has no finite response. Check the model's settings.")
    data, covariates = cohort.observations(responses), assignment.covariates(cohort)[is_answered]
    regression.check_random_terms(covariates, data.participant)
    conditions = Conditions(candidate, regression, data, covariates, study, context, 1)

    starts = np.tile(people.coefficients, (len(sizes), 1))
    medians = drawn.groupby(np.arange(len(sizes)).repeat(sizes)).median()
    for place, name in enumerate(regression.plain):
        if name in medians:
            starts[:, place] = regression.scales[name]._position(medians[name].to_numpy())
    starts[:, : len(regression.plain)] = starts[:, : len(regression.plain)].clip(0.01, 0.99)
    solution = solve(conditions, np.ones((1, len(conditions.likelihood.group)), bool), starts)
    rows = parameters_of(Curvature(solution, uncertainty(solution)), len(sizes))
    is_tested = [
        it in regression.fixed and it[1] not in ("", "Intercept")
        for it in zip(rows["parameter"], rows["term"], strict=True)
    ]
    rows = rows[is_tested].assign(participants=lambda each: sizes[each["study"]])
    return {"tests": rows[[*_KEYS, "estimate", "lower", "upper", "p_value", "status"]]}


def _summary(
    tests: pd.DataFrame, effects: dict[tuple[str, str], float], alpha: float
) -> pd.DataFrame:
    effect = np.array(
        [effects[each] for each in zip(tests["parameter"], tests["term"], strict=True)]
    )
    is_sound = tests["status"] == "ok"
    # A significant effect in the wrong direction is no success.
    is_found = is_sound & (tests["p_value"] < alpha) & (tests["estimate"] * effect >= 0)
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
    # Wilson's (1927) interval for a proportion.
    share, weight = table["power"], ndtri(0.975) ** 2 / table["studies"]
    centre = (share + weight / 2) / (1 + weight)
    reach = np.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    table.insert(2, "lower", (centre - reach).clip(0, share))
    table.insert(3, "upper", (centre + reach).clip(share, 1))
    table = table.reset_index()
    terms = table.groupby(_KEYS[:2], sort=False).ngroup()
    enough = table["participants"].where(table["power"] >= _GOAL).groupby(terms).transform("min")
    table = table.assign(smallest=enough.astype("Int64"))
    return table.iloc[np.argsort(terms, kind="stable")].reset_index(drop=True)


def _report(table: pd.DataFrame) -> None:
    for (name, term), rows in table.groupby(_KEYS[:2], sort=False):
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
