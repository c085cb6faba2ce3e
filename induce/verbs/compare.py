"""The verb `compare`."""

import dataclasses
import functools

import pandas as pd

from induce.estimation.candidates import candidates_of, review, split_names
from induce.execution.cluster import Piece
from induce.io.results import note_undefined
from induce.messages import InputError, log
from induce.verbs.fit import check_search
from induce.verbs.methods.exceedance import protected_exceedance
from induce.verbs.methods.folds import partition
from induce.verbs.methods.formulas import FormulaFit
from induce.verbs.methods.held_out import KEPT, Entry, scored
from induce.verbs.methods.ranking import ranking
from induce.verbs.observed import ObservedTable
from induce.verbs.reporting.conditions import panels_to_plot
from induce.verbs.reporting.plots import draw_comparison
from induce.verbs.request import Request

_MOST_DRAWN = 3
_TIE = 1e-3
_LEADING = ["model", "kind", "rank", "log_likelihood"]
_LEADING += ["log_likelihood_gap", "log_likelihood_gap_lower", "log_likelihood_gap_upper"]
_OF_SOME_FIELDS = ["rmse_rank", "rmse", "rmse_gap", "rmse_gap_lower", "rmse_gap_upper"]
_OF_SOME_FIELDS += ["r", "r_within", "pseudo_r2"]
_TRAILING = ["aic", "bic", "free_parameters", "best_for", "protected_exceedance"]
_TRAILING += ["responses", "status"]


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """Models, ranked on the same responses.

    Args:
        table: The ranking.
        participants: Each person's best model.

    Examples:
        >>> ranked = induce.causal.compare("buehner2003", "delta_p", starts=2)
        >>> ranked.table["kind"].tolist()
        ['model', 'baseline']
    """

    table: pd.DataFrame
    """A row per model, baseline and benchmark, the best first."""
    participants: pd.DataFrame
    """A row per participant: their `best` model, and their log evidence under each."""

    def __repr__(self) -> str:
        shown = ["model", "kind", "log_likelihood", "rmse", "pseudo_r2", "bic", "status"]
        return self.table.filter(shown).to_string()


def compare(request: Request) -> Comparison:
    data: ObservedTable = request.field.observations(request)
    field, starts, context = data.suited(request.field), request.starts, request.context
    panels = panels_to_plot(data, request.by, request.plot)
    response, settings, individual = request.response, request.settings, request.individual
    unused, formulas = data.unused_parameters(), request.formulas
    candidates = candidates_of(
        field, request.models, response, settings, unused, individual, formulas
    )
    review(data, {each.label: each.typical for each in candidates})
    kinds = {each.label: "model" for each in candidates}
    answering = candidates[0].respondent.response
    if (
        baselines := [n for n in data.baselines(field.baselines) if n not in kinds]
    ) and not answering.draws:
        given = {k: v for k, v in (settings or {}).items() if k in answering.parameters}
        apart = [name for name in split_names(individual) if name in (*answering.parameters, "all")]
        candidates += candidates_of(
            field, baselines, response, given, unused, apart, formulas, True
        )
    has_individuals = any(each.individual and not each.formulas for each in candidates)
    fold, cluster, column = partition(data, request, has_individuals)
    if (
        fold is not None
        and answering.joint
        and pd.Series(fold).groupby(data.episode).nunique().max() > 1
    ):
        raise InputError(
            f"This response model scores whole episodes, and {column} varies within one. Hold out "
            "participant or task, or use --response independent."
        )

    for each in candidates:
        check_search(each, data, starts)
        data.check_model(each.respondent.model)
        if each.formulas:
            FormulaFit(each, data).check_folds(fold, column)
        note_undefined(each.label, data.undefined_judgements(each.respondent.model))

    def piece(span: range) -> Piece:
        return functools.partial(scored, candidates[span.start], data, fold, int(starts))

    request.run.label, request.run.overlaps_pieces = "Comparing", True
    results = request.run.results(piece, KEPT, len(candidates), 1, context)
    entries = [Entry.from_tables(each) for each in results]
    for candidate, entry in zip(candidates, entries, strict=True):
        entry.facts.update(model=candidate.label, kind=kinds.get(candidate.label, "baseline"))
    table = ranking(entries, data, fold, cluster, context.seed)

    evidence = pd.DataFrame({e.facts["model"]: e.evidence for e in entries[: len(kinds)]})
    people = evidence.set_axis(data.participant_names()).rename_axis("participant")
    # Models that tie, as ΔP and pCI do with equal groups, share the participant.
    wins = people.ge(people.max(axis="columns") - _TIE, axis="index")
    best = wins.dot(wins.columns.to_series() + " or ").str.removesuffix(" or ")
    if len(people) > 1:
        table["best_for"] = table["model"].map(
            wins.div(wins.sum(axis="columns"), axis="index").sum()
        )
        table["protected_exceedance"] = pd.Series(protected_exceedance(evidence.to_numpy()))
    columns = [*_LEADING, *table.filter(_OF_SOME_FIELDS), *_TRAILING]
    whole = {name: "Int64" for name in ("rank", "rmse_rank", "free_parameters") if name in columns}
    table = table.reindex(columns=columns).astype(whole).sort_values("rank", ignore_index=True)
    for status, rows in table[table["status"] != "ok"].groupby("status"):
        log.warning(
            f"The status is {status} for {', '.join(rows['model'])}, so take care with its rank."
        )
    if panels is None:
        request.draw(draw_comparison, table, column)
    else:
        data.note_pooling(panels.of_row)
        leading = table["model"][table["kind"] == "model"][:_MOST_DRAWN]
        title = f"People, and the best models{' on held-out responses' * (fold is not None)}"
        expected = {each.facts["model"]: each.expected for each in entries}
        request.draw(panels.draw, data.means({name: expected[name] for name in leading}), title)
    people = pd.concat([best.rename("best"), people.add_prefix("log_evidence_")], axis="columns")
    return Comparison(table, people.reset_index())
