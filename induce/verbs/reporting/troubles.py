"""Notes on what could mislead in a fit, or in the fits of a comparison."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from induce.estimation.candidates import Candidate
from induce.estimation.respondent import split_model
from induce.io.results import EXPLANATIONS
from induce.io.table import Codes
from induce.messages import counted, log
from induce.model import Status
from induce.verbs.methods.outcome import Size, has_converged
from induce.verbs.observed import ObservedTable
from induce.verbs.saved.fit import full_names

_MOST_LAPSES = 0.5
_VAGUE_TERM, _VAGUE_MEDIAN = "unidentified term", "unidentified median"
"""They need advice of their own, because --set can fix neither."""
_TROUBLES = {
    "not_converged": "Not converged: {}. Try more starts or draws, or fewer free parameters.",
    "interval_short": "The search for an interval stopped short, so it may be wider still: {}.",
    "at_bound": "Ended on a bound, so with no standard error: {}.",
    "one_person": "One participant alone settles {}, so there is no test. For a single case, "
    "give the same formula (1 | participant), and a random slope for each factor within people.",
    "unidentified": "These data say little about: {}. Consider fixing them with --set.",
    _VAGUE_TERM: "These data say little about: {}. Fix other parameters, or use a simpler formula.",
    _VAGUE_MEDIAN: "These data say little about: {}. Consider leaving it out of --individual.",
}


def note_statuses(table: pd.DataFrame, facts: dict[str, Any]) -> None:
    """Give a note on each kind of trouble, which names the parameters that have it."""
    is_vague_term = (table["status"] == "unidentified") & (table["term"] != "")
    troubles = table["status"].mask(is_vague_term, _VAGUE_TERM)
    is_median = table["parameter"].isin(table["parameter"][table["participant"] != ""] + "_median")
    troubles = troubles.mask((troubles == "unidentified") & is_median, _VAGUE_MEDIAN)
    for trouble, message in _TROUBLES.items():
        troubled = table["participant"][troubles == trouble]
        groups = troubled.groupby(full_names(table), sort=False)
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
    if facts["status"] == "not_converged" and has_converged(table, facts):
        log.warning(f"At the fitted values, {EXPLANATIONS[Status.NOT_CONVERGED]}.")
    if facts["status"] == "imprecise":
        log.warning("The model's finest grid may still miss its tolerance at the fitted values.")


def note_absorbed_noise(candidate: Candidate, data: ObservedTable) -> None:
    """Warn where individual parameters bias a shared spread by more than its standard error."""
    spreads, responses = candidate.respondent.response.spreads, len(data.observed)
    own = [name for name in candidate.individual if name not in spreads]
    values = Size(0, len(own)).total(data)
    if (shared := [it for it in candidate.shared if it in spreads]) and values**2 > 2 * responses:
        log.warning(
            f"People's own values take up some of the noise, so {', '.join(shared)} may be "
            f"{1 - np.sqrt(1 - values / responses):.0%} too low, and its interval too. A formula "
            "with (1 | participant), or --method nuts, has no such bias."
        )


def note_many_lapses(rates: Mapping[str, float]) -> None:
    """Warn of the models, by label, that put most responses down to lapses."""
    if many := [f"{label} ({rate:.0%})" for label, rate in rates.items() if rate > _MOST_LAPSES]:
        log.warning(
            f"Most responses are put down to lapses under {', '.join(many)}. The expected "
            "responses, and so any RMSE and plot, then show more of guessing than of the learner."
        )


def note_arbitrary_values(data: ObservedTable, candidate: Candidate, fold: Codes | None) -> None:
    """Warn where a fit, or a fold's, has no response to settle some people's own value."""
    own = () if candidate.formulas else candidate.individual
    for name, people in data.people_without(own).items():
        log.warning(
            f"No response of {counted(len(people), 'participant')} depends on {name}, so their "
            "values of it are arbitrary. AIC and BIC count them all the same."
        )
    for name in () if fold is None else own:
        folds = pd.Series(fold)[is_used := data.bearing_on(name)]
        if count := int((folds.groupby(data.participant[is_used]).nunique() == 1).sum()):
            log.warning(
                f"For {counted(count, 'participant')}, one fold holds every response that depends "
                f"on {name}. Those are scored under an arbitrary value, which changes with --seed. "
                "Hold out another column, or let everyone share that parameter."
            )


def note_freed_by_individual(candidates: list[Candidate]) -> None:
    """Warn where a rival that was written as `MODEL:none` is fitted after all."""
    for each in candidates:
        freed = [name for name in each.individual if name in each.respondent.model.parameters]
        if freed and not each.formulas and "none" in split_model(each.label).free:
            log.warning(
                f"--individual frees {freed[0]} in {each.label} too. To keep it fixed there, "
                f"write {freed[0]}=VALUE after that model's name."
            )


def note_unmatched_random_terms(candidates: list[Candidate]) -> None:
    """Warn where a formula's columns could take the credit for its random terms."""
    rivals = {
        each.formulas: (
            {(it.parameter, term) for it in each.formulas for term in it.random_terms},
            {(it.parameter, column) for it in each.formulas for column in it.fixed_columns},
        )
        for each in candidates
    }
    for formulas, (random, effects) in rivals.items():
        has_match = any(random <= others and fewer < effects for others, fewer in rivals.values())
        if random and effects and not has_match:
            alone = "; ".join(it.without_effects() for it in formulas if it.is_random)
            log.warning(
                f"{'; '.join(map(str, formulas))} can win merely because people differ. To test "
                f'its columns, add --formula "{alone}" as a rival.'
            )
