"""The verb `compare`."""

import dataclasses
import functools

import numpy as np
import pandas as pd

from induce.estimation.candidates import Candidate, candidates_of, review_candidates
from induce.execution.cluster import Piece
from induce.io.results import note_undefined
from induce.messages import log
from induce.options import split_names
from induce.settings import settings_of
from induce.verbs.fit import check_search
from induce.verbs.methods.exceedance import TIE, protected_exceedance
from induce.verbs.methods.folds import Folds, partition
from induce.verbs.methods.formulas import FormulaFit
from induce.verbs.methods.held_out import KEPT, Entry, scored
from induce.verbs.methods.ranking import ranking
from induce.verbs.observed import ObservedTable
from induce.verbs.reporting import troubles
from induce.verbs.reporting.conditions import Panels, panels_to_plot
from induce.verbs.reporting.plots import draw_comparison
from induce.verbs.request import Request

_MOST_DRAWN = 3
_MOST_NATS_SHORT = 1
_FIRST_COLUMNS = ["model", "kind", "rank", "log_likelihood"]
_FIRST_COLUMNS += ["log_likelihood_gap", "log_likelihood_gap_lower", "log_likelihood_gap_upper"]
_COLUMNS_OF_SOME_FIELDS = ["rmse_rank", "rmse", "rmse_gap", "rmse_gap_lower", "rmse_gap_upper"]
_COLUMNS_OF_SOME_FIELDS += ["r", "r_within", "pseudo_r2"]
_LAST_COLUMNS = ["aic", "bic", "free_parameters", "best_for", "protected_exceedance"]
_LAST_COLUMNS += ["responses", "status"]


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
    """Fit each model and baseline to every fold, and rank them on what the folds held out."""
    data: ObservedTable = request.field.observations(request)
    panels = panels_to_plot(data, request.by, request.plot)
    models = _models(request, data)
    candidates = models + _baselines(request, data, models)
    folds = partition(data, request, candidates)
    for candidate in candidates:
        _check_can_be_scored(candidate, data, folds, request.starts)

    entries = _fitted_and_scored(request, data, candidates, folds)
    for place, (candidate, entry) in enumerate(zip(candidates, entries, strict=True)):
        kind = "model" if place < len(models) else "baseline"
        entry.facts.update(model=candidate.label, kind=kind)
    table = ranking(entries, data, folds.fold, folds.clusterings, request.context.seed)

    evidence = pd.DataFrame(
        {entry.facts["model"]: entry.evidence for entry in entries[: len(models)]},
        index=pd.Index(data.participant_names(), name="participant"),
    )
    if len(evidence) > 1:
        table["best_for"] = table["model"].map(_participants_won(evidence))
        chances = protected_exceedance(evidence.to_numpy(), request.context.seed)
        table["protected_exceedance"] = pd.Series(chances)
    table = _in_order(table)
    _note_statuses(table)
    _note_missed_optima(entries, request.starts)
    troubles.note_many_lapses({it.facts["model"]: it.facts.get("lapse", 0) for it in entries})
    if panels is None:
        request.draw(draw_comparison, table, folds.column, data.error_label)
    else:
        _draw_best_models(request, data, panels, table, entries, folds)
    return Comparison(table, _by_participant(evidence))


def _models(request: Request, data: ObservedTable) -> list[Candidate]:
    """The candidates that the user asked to compare."""
    models = candidates_of(
        data.suited(request.field),
        request.models,
        request.response,
        request.settings,
        data.unused_parameters(),
        request.individual,
        request.formulas,
    )
    review_candidates(data, models)
    troubles.note_freed_by_individual(models)
    troubles.note_unmatched_random_terms(models)
    return models


def _baselines(request: Request, data: ObservedTable, models: list[Candidate]) -> list[Candidate]:
    """The field's baselines that are not among the models, under the same response model."""
    field, response = data.suited(request.field), models[0].respondent.response
    labels = [each.label for each in models]
    names = [name for name in data.baselines(field.baselines) if name not in labels]
    if not names or response.draws:  # A baseline has no distribution to draw from.
        return []
    settings = request.settings or {}
    return candidates_of(
        field,
        names,
        request.response,
        {name: value for name, value in settings.items() if name in settings_of(response)},
        data.unused_parameters(),
        [name for name in split_names(request.individual) if name in (*response.parameters, "all")],
        request.formulas,
        are_baselines=True,
    )


def _check_can_be_scored(
    candidate: Candidate, data: ObservedTable, folds: Folds, starts: int
) -> None:
    """Refuse whatever would stop this candidate, before any time is spent on the others."""
    model = candidate.respondent.model
    check_search(candidate, data, starts)
    data.check_model(model)
    troubles.note_arbitrary_values(data, candidate, folds.fold)
    if candidate.formulas:
        FormulaFit(candidate, data).check_folds(folds.fold, folds.column)
    note_undefined(candidate.label, data.undefined_judgements(model))


def _fitted_and_scored(
    request: Request, data: ObservedTable, candidates: list[Candidate], folds: Folds
) -> list[Entry]:
    """Each candidate is one piece of the run, so a resumed run skips those that are done."""

    def piece(span: range) -> Piece:
        candidate = candidates[span.start]
        return functools.partial(scored, candidate, data, folds.fold, int(request.starts))

    request.run.label, request.run.has_uneven_pieces = "Comparing", True
    results = request.run.results(piece, KEPT, len(candidates), 1, request.context)
    return [Entry.from_tables(each) for each in results]


def _wins(evidence: pd.DataFrame) -> pd.DataFrame:
    """Whether each model is each participant's best. ΔP and pCI, for one, tie with equal groups."""
    return evidence.ge(evidence.max(axis="columns") - TIE, axis="index")


def _participants_won(evidence: pd.DataFrame) -> pd.Series:
    """How many participants each model is best for. Models that tie get equal shares."""
    wins = _wins(evidence)
    return wins.div(wins.sum(axis="columns"), axis="index").sum()


def _by_participant(evidence: pd.DataFrame) -> pd.DataFrame:
    """Each participant's best models, by name, beside their evidence under every model."""
    wins = _wins(evidence)
    best = wins.dot(wins.columns.to_series() + " or ").str.removesuffix(" or ")
    return best.to_frame("best").join(evidence.add_prefix("log_evidence_")).reset_index()


def _in_order(table: pd.DataFrame) -> pd.DataFrame:
    """The ranking with its documented columns, and the best row first."""
    columns = [*_FIRST_COLUMNS, *table.filter(_COLUMNS_OF_SOME_FIELDS), *_LAST_COLUMNS]
    counts = [name for name in ("rank", "rmse_rank", "free_parameters") if name in columns]
    table = table.reindex(columns=columns).astype(dict.fromkeys(counts, "Int64"))
    return table.sort_values("rank", kind="stable", ignore_index=True)


def _note_statuses(table: pd.DataFrame) -> None:
    for status, rows in table[table["status"] != "ok"].groupby("status"):
        names = ", ".join(rows["model"])
        log.warning(f"The status is {status} for {names}, so take care with its rank.")


def _note_missed_optima(entries: list[Entry], starts: int) -> None:
    for entry in entries:
        # An older run folder has no such fact.
        if (nats := entry.facts.get("shortfall", 0)) > _MOST_NATS_SHORT:
            log.warning(
                f"A fit of {entry.facts['model']} missed its optimum by {nats:.1f} nats or more, "
                "as another fold's values fit its responses better. If the comparison is close, "
                f"repeat it with more than {starts} --starts."
            )


def _draw_best_models(
    request: Request,
    data: ObservedTable,
    panels: Panels,
    table: pd.DataFrame,
    entries: list[Entry],
    folds: Folds,
) -> None:
    """Plot people's means in each condition, beside what the leading models expect."""
    data.note_pooling(panels.of_row)
    leading = table["model"][table["kind"] == "model"][:_MOST_DRAWN]
    expected = {entry.facts["model"]: entry.expected for entry in entries}
    means = data.means({name: expected[name] for name in leading})
    title = (
        "People, and the best models" if np.isfinite(means.responses).any() else "The best models"
    )
    if folds.fold is not None:
        title += " on held-out responses"
    request.draw(panels.draw, means, f"{title}\nMeans, with 95% intervals over people")
