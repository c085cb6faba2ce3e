"""Who `simulate` and `power` run through a design."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from induce.estimation.formulas.link import Link
from induce.estimation.formulas.parsing import Formula, parse_all
from induce.estimation.formulas.regression import Coefficients, Regression
from induce.estimation.respondent import Respondent, combined, respondent_of
from induce.execution.devices import Context
from induce.messages import InputError, log
from induce.simulation.effects import Assignment, Truth, matching, with_fitted, with_stated
from induce.simulation.experiment import Cohort, Experiment
from induce.simulation.population import Population
from induce.verbs.request import Request


class People(NamedTuple):
    """Simulated people: their model, their conditions, and any formulas that they follow."""

    respondent: Respondent
    assignment: Assignment | None = None
    """It is None if there are neither formulas nor groups."""
    truth: Truth | None = None

    def values(self, cohort: Cohort, drawn: pd.DataFrame, context: Context) -> pd.DataFrame:
        """Their parameters, given those that were `drawn` for each from a population."""
        return drawn if self.truth is None else self.truth.values(cohort, drawn, context)


def population_of(request: Request, experiment: Experiment) -> tuple[Respondent, Population]:
    """The respondent to simulate, and how its parameters vary, without regard to formulas."""
    settings, varied = request.settings or {}, request.vary or {}
    for name in combined(request.model, settings).keys() & varied.keys():
        raise InputError(f"{name} is both set to a value and varied. Choose one.")
    for name in {each.parameter for each in formulas_of(request)} & varied.keys():
        raise InputError(f"{name} is both varied and given a formula. Use (1 | participant) there.")
    if (reuse := request.reuse) is None:
        field = experiment.suited(request.field)
        respondent = respondent_of(field, request.model, request.response, settings)
        return respondent, Population(respondent, varied)
    if reuse.lacking_response:
        raise InputError(reuse.lacking_response)
    reuse.check_covers(experiment)
    return reuse.respondent, reuse.population(varied)


def formulas_of(request: Request) -> list[Formula]:
    """The formulas that were given, or else those of the saved fit."""
    reuse = request.reuse
    if request.formulas or reuse is None or reuse.fitted is None:
        return parse_all(request.formulas)
    return [each for each in reuse.fitted.regression.formulas if each.parameter in reuse.following]


def people_of(
    request: Request, experiment: Experiment, respondent: Respondent, plain: Sequence[str] = ()
) -> People:
    """A term's coefficient is its stated effect, or else the saved fit's, or else zero.

    The regression also has the `plain` parameters, so that it can be fitted.
    """
    formulas, reuse = formulas_of(request), request.reuse
    fitted = reuse and reuse.fitted
    if not formulas:
        if request.effects:
            raise InputError("An --effect is that of a term in a formula. Add --formula.")
        return People(
            respondent, Assignment(experiment, (), request.groups) if request.groups else None
        )
    assignment = Assignment(experiment, formulas, request.groups)
    known = fitted.regression.known if fitted and not request.formulas else assignment.known()
    regression = Regression(respondent.parameters, plain, formulas, known)
    coefficients = regression.without_effects(usual_values(respondent, regression.parameters))
    if reuse and fitted:
        coefficients = with_fitted(regression, known, coefficients, fitted, reuse.settings)
    if reuse is not None:
        _note_lost_differences(regression, reuse.people)
    if not request.effects and not (fitted and fitted.regression.terms):
        terms = ", ".join(regression.term_names)
        raise InputError(
            f"Give the size of a term with --effect TERM=VALUE. The terms are: {terms}."
        )
    stated = [term for text in request.effects or () for term in matching(regression, text)]
    coefficients = with_stated(regression, coefficients, request.effects)
    for name, term in regression.random:
        if (name, term) not in (*stated, *(fitted.regression.random if fitted else ())):
            raise InputError(
                f'Say how much people differ, with --effect "{name}:{term}=SD". Power depends '
                "strongly on it."
            )
    _note_stuck_on_bounds(regression, coefficients, known)
    if not fitted:
        _note_distant_zero(regression, coefficients, stated)
    return People(respondent, assignment, Truth(regression, assignment, coefficients))


def _note_lost_differences(regression: Regression, people: pd.DataFrame) -> None:
    """Warn where a formula with no random term takes the place of fitted people's own values."""
    for name, link in regression.links.items():
        if name in people and not regression.random_places(name):
            spread = np.std(link.level(people[name].to_numpy()))
            log.warning(
                f"The fit's people differ in {name}, but its formula makes them alike, which "
                f'overstates power. Add (1 | participant) with --effect "{name}:1|participant=SD". '
                f"Their estimates have an sd of {spread:.2g} on the link's scale."
            )


def _note_stuck_on_bounds(
    regression: Regression, coefficients: Coefficients, known: pd.DataFrame
) -> None:
    """Warn of a formula whose terms move a parameter by next to nothing, as from a lapse of 0."""
    for name, link in regression.links.items():
        levels = regression.terms[name].columns(known)[0] @ coefficients[regression.places(name)]
        if link.name != "identity" and np.ptp(levels) > 0 and link.is_at_end(levels).any():
            stuck = link.value(levels[link.is_at_end(levels)][0])
            log.warning(
                f"{name} is {stuck:.2g} in some condition, which is on its bound, so an effect on "
                f"it may do next to nothing. Give its usual value with --set {name}=VALUE."
            )


def _note_distant_zero(
    regression: Regression, coefficients: Coefficients, stated: list[tuple[str, str]]
) -> None:
    """Warn where a covariate, such as a year, carries everyone far from the value that was set."""
    for name, link in regression.links.items():
        if (term := (name, "Intercept")) in stated or term not in regression.fixed:
            continue
        columns = regression.terms[name].columns(regression.known)[0]
        levels = columns @ coefficients[regression.places(name)]
        at_zero = coefficients[regression.fixed.index(term)]
        if np.abs(levels - at_zero).min() > np.ptp(levels):
            values = link.value(np.array([at_zero, levels.min(), levels.max()]))
            log.warning(
                f"{name} is {values[0]:.3g} where the covariates are zero, and so runs from "
                f"{values[1]:.3g} to {values[2]:.3g} in these people. To set it for an average "
                "person, write the covariate as in center(age)."
            )


def usual_values(respondent: Respondent, names: Sequence[str]) -> dict[str, float]:
    """Each one's setting or, if it has none, the middle of its typical range."""
    links = {name: Link(respondent.parameters[name]) for name in names}
    middles = {name: float(link.value(np.mean(link.typical))) for name, link in links.items()}
    return middles | {name: it for name in names if (it := respondent.settings[name]) is not None}
