"""A learner with a response model: a whole account of a person's answers."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from induce import user_code
from induce.catalogue import chosen, note_idle_settings, note_if_reconstructed
from induce.estimation.formulas.parsing import Formula, parse_all
from induce.field import Field, Reading
from induce.messages import InputError, check_choice
from induce.model import Capability, Model, require
from induce.options import Names
from induce.response import Response
from induce.settings import Parameter, at_typical, settings_of, with_settings

ResponseChoice = str | Response | None
Models = str | Model | Sequence[str | Model] | Mapping[str, str | Model] | None


class Respondent(NamedTuple):
    model: Model
    response: Response

    @property
    def parameters(self) -> dict[str, Parameter]:
        return self.model.parameters | self.response.parameters

    @property
    def settings(self) -> dict[str, Any]:
        """The value of every parameter and option."""
        return {name: getattr(part, name) for part in self for name in settings_of(part)}

    @property
    def idle_in_response(self) -> list[str]:
        """The response model's parameters that can have no effect beside this model."""
        return [name for name in self.model.idle_settings() if name in self.response.parameters]

    @property
    def in_program(self) -> list[str]:
        """The parameters that are needed where the learner runs."""
        response = self.response
        beside = response.parameters if response.picks else ["jitter"] * response.draws
        return [*self.model.parameters, *beside]

    def at(self, values: Mapping[str, Any]) -> "Respondent":
        return Respondent(with_settings(self.model, values), with_settings(self.response, values))

    def typical(self, names: Collection[str]) -> "Respondent":
        """With these parameters at typical values. Settings that cannot go together are refused."""
        return Respondent(*(at_typical(part, names) for part in self))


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
        return self.shared + self.individual

    @property
    def typical(self) -> Respondent:
        """With a value for each free parameter."""
        return self.respondent.typical(self.free)


def review(reading: Reading, respondents: Mapping[str, Respondent]) -> None:
    """Notes on settings that can have no effect, and on models that do not suit the table."""
    reading.review({label: each.model for label, each in respondents.items()})
    unused = dict.fromkeys(reading.unused_parameters(), "on these questions")
    # A learned response model is off its defaults without anyone having set it.
    plain = {n: it.response for n, it in respondents.items() if it.model.learned_response() is None}
    note_idle_settings(plain, lambda _: unused)


def split_names(names: Names) -> list[str]:
    texts = [names] if isinstance(names, str) else names or ()
    return [name.strip() for text in texts for name in text.split(",") if name.strip()]


def split_model(model: Any) -> tuple[Any, dict[str, str], list[str]]:
    """From text such as `gp:noise,recency=0.1`: the model, its settings and what to fit."""
    if not isinstance(model, str):
        return model, {}, []
    users = re.match(user_code.NAME, model)
    name = users[0] if users else model.partition(":")[0]
    rest = model[len(name) + 1 :]
    items = [[part.strip() for part in item.split("=", 1)] for item in split_names(rest)]
    settings = {item[0]: item[1] for item in items if len(item) == 2}
    return name.strip(), settings, [item[0] for item in items if len(item) == 1]


def combined(model: Any, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings, with those that are written after the model's name."""
    written = split_model(model)[1]
    for name in written.keys() & settings.keys():
        raise InputError(f"{name} is set twice, once in {model!r}. Keep one.")
    return {**settings, **written}


def check_named(model: Any, parameters: Collection[str]) -> None:
    """Refuse a word after the model's name that is none of its parameters."""
    for name in split_model(model)[2]:
        check_choice("parameter", name, [*parameters, "none"])


def _assembled(field: Field, model: str | Model | None, response: ResponseChoice) -> Respondent:
    name = split_model(next(iter(field.models)) if model is None else model)[0]
    learner = chosen("model", name, field.models, field.model_base)
    learned = learner.learned_response()
    if not isinstance(learned, field.response_base):
        learned = None
    choice = response or learned or next(iter(field.responses))
    answering = chosen("response model", choice, field.responses, field.response_base)
    if learned is not None and isinstance(response, str):
        # A map to the rating scale is part of what was learned, even under other errors.
        lost = () if type(answering) is type(learned) else learned.spreads
        shared = learned.parameters.keys() - set(lost)
        answering = with_settings(answering, {name: getattr(learned, name) for name in shared})
    return Respondent(learner, answering)


def learner_of(field: Field, model: str | Model | None, settings: Mapping[str, Any]) -> Model:
    """A model under some settings, for a verb that needs no response model."""
    learner, settings = _assembled(field, model, None).model, combined(model, settings)
    note_if_reconstructed(learner)
    for name in settings:
        check_choice(f"{type(learner).__name__} setting", name, settings_of(learner))
    check_named(model, learner.parameters)
    return with_settings(learner, settings)


def respondent_of(
    field: Field, model: str | Model | None, response: ResponseChoice, settings: Mapping[str, Any]
) -> Respondent:
    whole, settings = _assembled(field, model, response), combined(model, settings)
    note_if_reconstructed(whole.model)
    for name in settings_of(whole.model).keys() & settings_of(whole.response).keys():
        raise InputError(f"The response model has a parameter {name!r} too. Rename the model's.")
    if whole.response.draws:
        require(whole.model, Capability.DISTRIBUTION, "give draws, as this response model needs")
    for name in settings:
        check_choice("setting", name, whole.settings)
    check_named(model, whole.parameters)
    return whole.at(settings)


def candidate_of(
    field: Field,
    model: str | Model | None,
    response: ResponseChoice,
    settings: Mapping[str, Any] | None,
    unused: Collection[str],
    free: Names = None,
    individual: Names = None,
    label: str | None = None,
    formulas: Sequence[Formula] = (),
) -> Candidate:
    """Whatever is set is fixed. Naming any of the learner's parameters as free fixes the rest."""
    if formulas and individual:
        raise InputError(
            "Use either --individual or --formula. For a parameter that differs between people, "
            'write a formula such as "noise ~ (1 | participant)".'
        )
    individual = [each.parameter for each in formulas] or individual
    whole = respondent_of(field, model, response, settings or {})
    _, written, named = split_model(model)
    fixed, named, apart = (
        {*(settings or ()), *written},
        named + split_names(free),
        split_names(individual),
    )
    for name in (*named, *apart):
        words = [] if formulas and name in apart else ["all" if name in apart else "none"]
        check_choice("parameter", name, [*whole.parameters, *words])
        if name in fixed and formulas and name in apart:
            raise InputError(
                f"{name} is both set to a value and fitted by a formula. In recover, give its true "
                f"value with --vary {name}=VALUE."
            )
        if name in fixed:
            raise InputError(f"{name} is both set to a value and fitted. Choose one.")
        if name in (*unused, *whole.idle_in_response):
            raise InputError(f"No response here depends on {name}, so it cannot be fitted.")
    is_replaced = any(name not in whole.response.parameters for name in named)
    usual = whole.response.free_by_default()
    if whole.response.is_smooth and not is_replaced:
        usual = usual + whole.model.free_by_default()
    idle = {*fixed, *unused, *whole.idle_in_response}
    wanted = {*(name for name in usual if name not in idle), *named, *apart}
    names = [name for name in whole.parameters if name in wanted]
    if learned := [name for name in names if name in whole.model.parameters]:
        whole.model.check_fittable()
        if not whole.response.is_smooth:
            raise InputError(
                f"This response model has no gradient in {learned[0]}. Try some values with --set."
            )
    whole.typical(names)  # A clash of settings is refused before any is traced.
    is_individual = [name in apart or "all" in apart for name in names]
    default = next(iter(field.models)) if model is None else type(model).__name__
    return Candidate(
        label or (model if isinstance(model, str) else default),
        whole,
        tuple(name for name, flag in zip(names, is_individual, strict=True) if not flag),
        tuple(name for name, flag in zip(names, is_individual, strict=True) if flag),
        tuple(formulas),
    )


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
    """Several at once. A setting or an individual parameter goes to each that has it.

    Each text of `formulas` makes one more candidate of each model that has its parameters.
    """
    rivals = [
        parse_all(text) for text in ([formulas] if isinstance(formulas, str) else formulas or ())
    ]
    models = (
        field.compared
        if models is None
        else [models]
        if isinstance(models, str | Model)
        else models
    )
    pairs = models.items() if isinstance(models, Mapping) else [(None, each) for each in models]
    settings, apart = settings or {}, split_names(individual)
    # Rivals share one response model, even if one of them comes with its own.
    response = response or next(iter(field.responses))
    candidates, known = [], {"all": None}
    for label, model in pairs:
        whole, written = _assembled(field, model, response), split_model(model)[1]
        has, idle = whole.settings, (*written, *whole.idle_in_response)
        given = {name: value for name, value in settings.items() if name in has.keys() - written}
        its = [name for name in apart if name in (*has, "all") and name not in idle]
        candidates.append(candidate_of(field, model, response, given, unused, None, its, label))
        name, open_to_formulas = candidates[-1].label, whole.parameters.keys() - set(idle)
        for each in (it for it in rivals if it and {f.parameter for f in it} <= open_to_formulas):
            choices = model, response, given, unused, None, apart
            candidates.append(
                candidate_of(field, *choices, f"{name}, {'; '.join(map(str, each))}", each)
            )
        known |= has
    for each in () if are_baselines else rivals:
        if tuple(each) not in [candidate.formulas for candidate in candidates]:
            names = " and ".join(formula.parameter for formula in each)
            raise InputError(
                f"None of these models has {names} as a free parameter, for a formula."
            )
    for name in (*settings, *apart):
        check_choice("setting", name, known)
    labels = [each.label for each in candidates]
    if not labels or len(set(labels)) < len(labels):
        raise InputError(f"Give at least one model, and each under a name of its own: {labels}.")
    return candidates
