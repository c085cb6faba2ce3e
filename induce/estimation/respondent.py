"""A learner with a response model, and how the user's names and settings become one."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from induce import user_code
from induce.catalogue import chosen, note_idle_settings, note_if_reconstructed, note_lost_overrides
from induce.field import Field, Reading
from induce.messages import InputError, check_choice
from induce.model import Capability, Model, hooks, require
from induce.options import split_names
from induce.response import Response
from induce.settings import Parameter, at_typical, settings_of, with_settings

ModelChoice = str | Model | None
ResponseChoice = str | Response | None


class Respondent(NamedTuple):
    """A whole account of a person's answers: what they learn, and how they then respond."""

    model: Model
    response: Response

    @property
    def parameters(self) -> dict[str, Parameter]:
        """The model's parameters and then the response model's, by name."""
        return self.model.parameters | self.response.parameters

    @property
    def settings(self) -> dict[str, Any]:
        """The value of every parameter and option."""
        return {name: getattr(part, name) for part in self for name in settings_of(part)}

    @property
    def idle_in_response(self) -> list[str]:
        """The response model's parameters that can have no effect beside this model."""
        idle = hooks(self.model).idle_settings()
        return [name for name in idle if name in self.response.parameters]

    @property
    def in_program(self) -> list[str]:
        """The parameters that the learner's compiled program needs.

        A policy runs inside that program, and so does the density of a draw with its jitter.
        """
        if self.response.picks:
            return [*self.model.parameters, *self.response.parameters]
        return [*self.model.parameters, *(["jitter"] if self.response.draws else [])]

    def at(self, values: Mapping[str, Any]) -> "Respondent":
        """A copy with these settings, each of which goes to the part that has it."""
        return Respondent(with_settings(self.model, values), with_settings(self.response, values))

    def typical(self, names: Collection[str]) -> "Respondent":
        """A copy with these parameters at typical values. Settings that clash are refused."""
        return Respondent(*(at_typical(part, names) for part in self))


class WrittenModel(NamedTuple):
    """A model as it was given. Text such as `gp:noise,recency=0.1` has all three parts."""

    model: Any
    """Its name, or else the instance or the None that was given."""
    settings: dict[str, str]
    free: list[str]


def split_model(model: Any) -> WrittenModel:
    """Take a model's name apart from the settings and the free parameters written after it."""
    if not isinstance(model, str):
        return WrittenModel(model, {}, [])
    name = user_code.name_in(model)
    items = [item.partition("=") for item in split_names(model[len(name) + 1 :])]
    settings = {key.strip(): value.strip() for key, equals, value in items if equals}
    return WrittenModel(name.strip(), settings, [key for key, equals, _ in items if not equals])


def combined(model: Any, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings, together with those that are written after the model's name."""
    written = split_model(model).settings
    if twice := written.keys() & settings.keys():
        raise InputError(f"{min(twice)} is set twice, once in {model!r}. Keep one.")
    return {**settings, **written}


def without_settings(model: Any) -> Any:
    """The model as it was written, with only the free parameters after its name."""
    written = split_model(model)
    return f"{written.model}:{','.join(written.free)}" if written.free else written.model


def check_named(model: Any, parameters: Collection[str]) -> None:
    """Refuse a word after the model's name that is none of its parameters."""
    for name in split_model(model).free:
        check_choice("parameter", name, [*parameters, "none"])


def assembled(field: Field, model: ModelChoice, response: ResponseChoice) -> Respondent:
    """The model and the response model that were chosen, before any setting is applied.

    By default the response model is the one that was learned with the model, or else the field's.
    """
    name = split_model(next(iter(field.models)) if model is None else model).model
    learner = chosen("model", name, field.models, field.model_base)
    learned = hooks(learner).learned_response()
    if not isinstance(learned, field.response_base):
        learned = None
    choice = response or learned or next(iter(field.responses))
    answering = chosen("response model", choice, field.responses, field.response_base)
    if learned is not None and isinstance(response, str):
        # What was learned, such as a map to the rating scale, holds wherever it means the same.
        kept = [n for n, it in learned.parameters.items() if answering.parameters.get(n) == it]
        answering = with_settings(answering, {name: getattr(learned, name) for name in kept})
    return Respondent(learner, answering)


def learner_of(field: Field, model: ModelChoice, settings: Mapping[str, Any]) -> Model:
    """A model under some settings, for a verb that needs no response model."""
    learner, settings = assembled(field, model, None).model, combined(model, settings)
    note_if_reconstructed(learner)
    for name in settings:
        check_choice(f"{type(learner).__name__} setting", name, settings_of(learner))
    check_named(model, learner.parameters)
    return with_settings(learner, settings)


def respondent_of(
    field: Field, model: ModelChoice, response: ResponseChoice, settings: Mapping[str, Any]
) -> Respondent:
    """A model and a response model under some settings, once they are known to go together."""
    respondent, settings = assembled(field, model, response), combined(model, settings)
    note_if_reconstructed(respondent.model)
    if both := settings_of(respondent.model).keys() & settings_of(respondent.response).keys():
        raise InputError(
            f"The response model has a parameter {min(both)!r} too. Rename the model's."
        )
    if respondent.response.draws:
        purpose = "give draws, as this response model needs"
        require(respondent.model, Capability.DISTRIBUTION, purpose)
    for name in settings:
        check_choice("setting", name, respondent.settings)
    check_named(model, respondent.parameters)
    return respondent.at(settings)


def review(reading: Reading, respondents: Mapping[str, Respondent]) -> None:
    """Give notes on settings that can have no effect, and on models that do not suit the table."""
    reading.review({label: each.model for label, each in respondents.items()})
    for each in respondents.values():
        note_lost_overrides(each.response)
        reading.review_response(each.response)
    unused = dict.fromkeys(reading.unused_parameters(), "on these questions")
    # A learned response model is off its defaults without anyone having set it.
    responses = {
        label: each.response
        for label, each in respondents.items()
        if hooks(each.model).learned_response() is None
    }
    note_idle_settings(responses, lambda _: unused)
