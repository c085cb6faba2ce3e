"""Settles which of a respondent's parameters are fitted, and which of those differ by person."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from induce.estimation.formulas.parsing import Formula, parse_all
from induce.estimation.respondent import (
    ModelChoice,
    Respondent,
    ResponseChoice,
    assembled,
    respondent_of,
    review,
    split_model,
)
from induce.field import Field, Reading
from induce.messages import InputError, check_choice, log
from induce.model import Model, hooks
from induce.options import Names, split_names
from induce.settings import is_built_in, settings_of

Models = str | Model | Sequence[str | Model] | Mapping[str, str | Model] | None


class Candidate(NamedTuple):
    """A respondent, and which of its parameters are to be fitted."""

    label: str
    respondent: Respondent
    shared: tuple[str, ...]
    individual: tuple[str, ...]
    formulas: tuple[Formula, ...] = ()
    """If there are any, the individual parameters are those that follow them."""

    @property
    def free(self) -> tuple[str, ...]:
        """The fitted parameters, in the order of a point's coordinates."""
        return self.shared + self.individual

    @property
    def typical(self) -> Respondent:
        """The respondent with a typical value for each free parameter."""
        return self.respondent.typical(self.free)


def candidate_of(
    field: Field,
    model: ModelChoice,
    response: ResponseChoice,
    settings: Mapping[str, Any] | None,
    unused: Collection[str],
    *,
    free: Names = None,
    individual: Names = None,
    label: str | None = None,
    formulas: Sequence[Formula] = (),
) -> Candidate:
    """Whatever is set is fixed, and naming any of the learner's parameters as free fixes the rest.

    `unused` names the parameters that no response in the table depends on.
    """
    if formulas and individual:
        raise InputError(
            "Use either --individual or --formula. For a parameter that differs between people, "
            'write a formula such as "noise ~ (1 | participant)".'
        )
    respondent, written = respondent_of(field, model, response, settings or {}), split_model(model)
    fixed, idle = {*(settings or ()), *written.settings}, {*unused, *respondent.idle_in_response}
    named = written.free + split_names(free)
    apart = [each.parameter for each in formulas] or split_names(individual)
    for name in (*named, *apart):
        has_formula = bool(formulas) and name in apart
        keywords = [] if has_formula else ["all" if name in apart else "none"]
        check_choice("parameter", name, [*respondent.parameters, *keywords])
        _check_can_be_freed(name, fixed, idle, has_formula, respondent.parameters)

    wanted = {*_free_by_default(respondent, named)} - fixed - idle | {*named, *apart}
    names = [name for name in respondent.parameters if name in wanted]
    _check_can_be_fitted(respondent, names)
    _note_starting_values(model, names)
    is_individual = {name: name in apart or "all" in apart for name in names}
    return Candidate(
        label or _label_of(field, model),
        respondent,
        shared=tuple(name for name in names if not is_individual[name]),
        individual=tuple(name for name in names if is_individual[name]),
        formulas=tuple(formulas),
    )


def _free_by_default(respondent: Respondent, named: list[str]) -> list[str]:
    """The response model's usual parameters; and the learner's, unless others are `named`."""
    model, response = respondent
    replaces_the_learners = any(name not in response.parameters for name in named)
    if replaces_the_learners or not response.is_smooth:
        return response.free_by_default()
    return response.free_by_default() + hooks(model).free_by_default()


def _check_can_be_freed(
    name: str, fixed: set[str], idle: set[str], has_formula: bool, known: Iterable[str]
) -> None:
    if name in fixed and has_formula:
        raise InputError(
            f"{name} is both set to a value and fitted by a formula. In recover, give its true "
            f"value with --vary {name}=VALUE."
        )
    if name in fixed:
        raise InputError(f"{name} is both set to a value and fitted. Choose one.")
    if name in idle:
        others = ", ".join(it for it in known if it not in idle)
        raise InputError(
            f"No response here depends on {name}, so it cannot be fitted. Choose from: {others}."
        )


def _check_can_be_fitted(respondent: Respondent, names: list[str]) -> None:
    if learners := [name for name in names if name in respondent.model.parameters]:
        hooks(respondent.model).check_fittable()
        if not respondent.response.is_smooth:
            raise InputError(
                f"This response model has no gradient in {learners[0]}. Try some values with --set."
            )
    respondent.typical(names)  # A clash of settings is refused before any is traced.


def _note_starting_values(model: ModelChoice, free: list[str]) -> None:
    """Warn if a built-in model came with values that could be taken as fixed, and are not."""
    if not isinstance(model, Model) or not is_built_in(model):
        return
    scales = {name: it for name, it in model.parameters.items() if name in free}
    if names := [name for name, it in scales.items() if getattr(model, name) != it.default]:
        log.warning(
            f"{type(model).__name__} has {', '.join(names)} free, so the value that you gave "
            "is not kept. To fix it, write it after the model's name or pass it in settings."
        )


def _label_of(field: Field, model: ModelChoice) -> str:
    if model is None:
        return next(iter(field.models))
    return model if isinstance(model, str) else type(model).__name__


def candidates_of(
    field: Field,
    models: Models,
    response: ResponseChoice,
    settings: Mapping[str, Any] | None,
    unused: Collection[str],
    individual: Names = None,
    formulas: str | Sequence[str] | None = None,
    are_baselines: bool = False,
) -> list[Candidate]:
    """Several candidates. A setting or an individual parameter goes to each that has it.

    Each text of `formulas` makes one more candidate of each model that has its parameters.
    """
    texts = [formulas] if isinstance(formulas, str) else formulas or ()
    formula_sets = [tuple(parse_all(text)) for text in texts]
    settings, apart = settings or {}, split_names(individual)
    # Rivals share one response model, even if one of them comes with its own.
    response = response or next(iter(field.responses))
    candidates: list[Candidate] = []
    labelled = _labelled(field.compared if models is None else models)
    rivals = [assembled(field, model, response).model for _, model in labelled]
    for (label, model), rival in zip(labelled, rivals, strict=True):
        left = _left_to_others(rival, rivals)
        its_settings = {name: value for name, value in settings.items() if name not in left}
        its_apart = [name for name in apart if name not in left]
        candidates += _with_and_without_formulas(
            field, model, response, its_settings, unused, its_apart, formula_sets, label
        )

    for each in () if are_baselines else formula_sets:
        if each not in [candidate.formulas for candidate in candidates]:
            names = " and ".join(formula.parameter for formula in each)
            raise InputError(
                f"None of these models has {names} as a free parameter, for a formula."
            )
    known = dict.fromkeys(["all", *(name for it in candidates for name in it.respondent.settings)])
    for name in (*settings, *apart):
        check_choice("setting", name, known)
    labels = [each.label for each in candidates]
    if not labels or len(set(labels)) < len(labels):
        raise InputError(f"Give at least one model, and each under a name of its own: {labels}.")
    return candidates


def review_candidates(reading: Reading, candidates: Sequence[Candidate]) -> None:
    """Give notes on how well the candidates suit a table, each alone and as rivals."""
    review(reading, {each.label: each.typical for each in candidates})
    reading.review_formulas({formula.parameter for each in candidates for formula in each.formulas})
    # A rival under a formula repeats its model, and may take any input from a column.
    plain = [each for each in candidates if not each.formulas]
    reading.review_rivals({each.label: each.typical.model for each in plain})


def _labelled(models: Any) -> list[tuple[str | None, str | Model]]:
    """Each model, with the label that the user gave it, if any."""
    if isinstance(models, Mapping):
        return list(models.items())
    return [(None, each) for each in ([models] if isinstance(models, str | Model) else models)]


def _left_to_others(model: Model, rivals: list[Model]) -> set[str]:
    """The settings that are meant for a rival, though this model has some of the same names."""
    claimed = (settings_of(rival).keys() - rival._yielding_settings() for rival in rivals)
    return model._yielding_settings() & set().union(*claimed)


def _with_and_without_formulas(
    field: Field,
    model: str | Model,
    response: ResponseChoice,
    settings: Mapping[str, Any],
    unused: Collection[str],
    individual: list[str],
    formula_sets: list[tuple[Formula, ...]],
    label: str | None,
) -> Iterator[Candidate]:
    """One model's candidates, under those of the settings and the formulas that apply to it."""
    respondent, written = assembled(field, model, response), split_model(model).settings
    settable = respondent.settings.keys() - written
    its_settings = {name: value for name, value in settings.items() if name in settable}
    choices = field, model, response, its_settings, unused
    open_to_fitting = settable - set(respondent.idle_in_response)

    its_individual = [name for name in individual if name in open_to_fitting or name == "all"]
    plain = candidate_of(*choices, individual=its_individual, label=label)
    yield plain
    for formulas in formula_sets:
        followers = {formula.parameter for formula in formulas}
        if followers and followers <= open_to_fitting & respondent.parameters.keys():
            full_label = f"{plain.label}, {'; '.join(map(str, formulas))}"
            yield candidate_of(*choices, individual=individual, label=full_label, formulas=formulas)
