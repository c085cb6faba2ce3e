"""The verb `iterate`: chains of learners, each trained on the answers of the one before."""

import functools
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
import scipy.special
from jaxtyping import Array, Float, PRNGKeyArray

from induce.execution.batch import Inputs
from induce.execution.devices import Context
from induce.execution.predictions import checked, predictions
from induce.field import Reading
from induce.function.batching.questions import Questions, questions_of
from induce.function.episode import Model
from induce.function.plot import draw_chains
from induce.function.reading.built_in import design_table
from induce.function.reading.scale import Range, Scale, scales
from induce.function.reading.trials import read_trials
from induce.io.results import status_column
from induce.io.sources import paths_of
from induce.io.table import Codes
from induce.messages import (
    InputError,
    check_choice,
    check_count,
    check_feedback_noise,
    check_range,
    counted,
    log,
)
from induce.model import Capability, Prediction, Status, hooks
from induce.progress import tracked
from induce.settings import settings_of, with_settings
from induce.simulation.population import personal_keys
from induce.verbs.predict import learner_for
from induce.verbs.request import Request
from induce.verbs.saved.reuse import Reuse

STARTS = {
    "linear": lambda x, _: x,
    "negative_linear": lambda x, _: 1 - x,
    "quadratic": lambda x, _: 4 * (x - 0.5) ** 2,
    "sine": lambda x, _: 0.5 + 0.5 * np.sin(2 * np.pi * x),
    "random": lambda _, random_y: random_y,
}
_MOST_ROWS = 10**7
_FLAT = 1e-9
"""A function that varies by less than this share of the display is level."""


class Lessons(NamedTuple):
    """What each chain's next learner is trained on, in unit scale."""

    chain: Codes
    x: Float[np.ndarray, "rows d"]
    y: Float[np.ndarray, " rows"]


class Display(NamedTuple):
    """How each chain's trials are shown in a table."""

    x_roles: list[str]
    x: Scale
    y: Scale


def iterate(request: Request) -> pd.DataFrame:
    """Run all the chains side by side, one generation at a time."""
    _check_sizes(request)
    learner = _outside_time(learner_for(request, Reading()))
    if request.reuse is not None:
        _note_unused_parts(request.reuse)
    keys = personal_keys(request.context.key, np.arange(request.chains), "stimuli")
    lessons, display = _first_lessons(request, keys)

    parts = [_rows(0, lessons, {"status": np.zeros_like(lessons.chain)}, display)]
    for generation in tracked(range(1, request.generations + 1), "Iterating", request.generations):
        lessons, answers = _next_lessons(request, learner, lessons, display, keys, generation)
        parts.append(_rows(generation, lessons, answers, display))
    table = pd.concat(parts).sort_values("chain", kind="stable", ignore_index=True)
    table["status"] = status_column(table.pop("status").to_numpy())

    needs_means = request.summary or request.plot is not None
    means = _summary(table, display) if needs_means else table
    request.draw(draw_chains, table, means, display.x_roles)
    return means if request.summary else table


def _outside_time(learner: Model) -> Model:
    """A learner that guesses whether x is time is told that it is not.

    Random stimuli that happen to lie at the left would pass for a time series.
    """
    choices = getattr(settings_of(learner).get("x_is_time"), "allowed", ())
    is_guessing = "no" in choices and getattr(learner, "x_is_time", None) == "auto"
    return with_settings(learner, {"x_is_time": "no"}) if is_guessing else learner


def _note_unused_parts(reuse: Reuse) -> None:
    """Every learner in a chain is the same, and has no response model."""
    learner = settings_of(reuse.respondent.model)
    if names := [name for name in reuse.following if name in learner]:
        log.warning(
            f"Chains have no conditions, so these are at their average: {', '.join(names)}."
        )
    if names := [str(name) for name in reuse.people if name in learner]:
        log.warning(f"Learners are all alike, so these are at their median: {', '.join(names)}.")
    for name in sorted(reuse.settings.keys() & settings_of(reuse.respondent.response).keys()):
        log.warning(f"{name} has no effect in iterate. For noisy answers, add --feedback-noise.")


def _check_sizes(request: Request) -> None:
    check_count("chains", request.chains, 1, 10**6)
    check_count("generations", request.generations, 1, 10**6)
    check_count("trials", request.trials, 1, 1000)
    if request.chains * request.generations * request.trials > _MOST_ROWS:
        raise InputError(f"That is over {_MOST_ROWS:,} answers. Use fewer chains for each seed.")
    check_feedback_noise(request.feedback_noise)


def _first_lessons(request: Request, keys: Array) -> tuple[Lessons, Display]:
    """Generation 0, from a function's name or from a table."""
    start = request.source
    if isinstance(start, str) and start in STARTS:
        return _from_function(request, keys)
    if isinstance(start, str) and start.isidentifier() and not paths_of(start):
        check_choice("start", start, STARTS)
    return _from_table(request)


def _from_function(request: Request, keys: Array) -> tuple[Lessons, Display]:
    """Each chain gets the function's values at random stimuli of its own."""

    def scale(axis: str, given: Range | None) -> Scale:
        check_range(axis, ends := (0.0, 1.0) if given is None else given)
        return Scale(np.full((len(keys), 1), ends[0]), np.full((len(keys), 1), ends[1] - ends[0]))

    display = Display(["x"], scale("x", request.x_range), scale("y", request.y_range))
    x, random_y = _drawn(keys, 0, request.trials, dimensions=2)[0].T
    chain = np.arange(len(keys)).repeat(request.trials)
    return Lessons(chain, x[:, None], STARTS[request.source](x, random_y)), display


def _from_table(request: Request) -> tuple[Lessons, Display]:
    """The chains take the training trials of the table's episodes in turn."""
    source = design_table(request.source, (request.x_range, request.y_range))
    trials, chains = read_trials(source, request.columns), np.arange(request.chains)
    trials.refuse_faults()
    by_episode = scales(trials, request.x_range, request.y_range)
    episode = chains % len(trials.identities)
    unit = questions_of(trials, by_episode, np.zeros_like(trials.episode))
    rows = pd.DataFrame({"episode": trials.episode}).reset_index(names="row")[trials.is_training]
    if np.bincount(rows["episode"], minlength=len(trials.identities))[episode].sum() > _MOST_ROWS:
        raise InputError(f"The chains would start with over {_MOST_ROWS:,} trials. Use fewer.")
    dealt = pd.DataFrame({"chain": chains, "episode": episode}).merge(rows)
    chain, row = dealt.sort_values(["chain", "row"])[["chain", "row"]].to_numpy().T
    by_chain = (Scale(scale.low[episode], scale.span[episode]) for scale in by_episode)
    return Lessons(chain, unit.x[row], unit.y[row]), Display(trials.x_roles, *by_chain)


def _next_lessons(
    request: Request,
    learner: Model,
    lessons: Lessons,
    display: Display,
    keys: Array,
    generation: int,
) -> tuple[Lessons, dict[str, Any]]:
    """What one generation's learners pass on, and their other columns."""
    chain = np.arange(request.chains).repeat(request.trials)
    x, errors = _drawn(keys, generation, request.trials, len(display.x_roles))
    context = request.context._replace(pieces=request.generations)
    answers = _answers(learner, lessons, chain, x, generation, context)
    noise = errors * request.feedback_noise / display.y.span[chain, 0]
    passed_on = answers.pop("passed_on") + noise
    if np.max(answers["status"]) >= Status.NOT_FINITE or not np.isfinite(passed_on).all():
        raise InputError(f"The model gave no finite answer in generation {generation}.")
    return Lessons(chain, x, passed_on), answers


def _rows(
    generation: int, lessons: Lessons, answers: dict[str, Any], display: Display
) -> pd.DataFrame:
    """One generation's part of the result, in the display's units."""
    chain = lessons.chain
    x = display.x.low[chain] + display.x.span[chain] * lessons.x
    columns = {
        "chain": chain + 1,
        "generation": generation,
        **dict(zip(display.x_roles, x.T, strict=True)),
        "y": display.y.to_display(lessons.y, chain),
    }
    return pd.DataFrame(columns | answers)


def _drawn(
    keys: Array, generation: int, size: int, dimensions: int
) -> tuple[Float[np.ndarray, "rows d"], Float[np.ndarray, " rows"]]:
    """Uniform stimuli for one chain after another, and a standard normal error for each."""
    uniform = np.asarray(_uniform(keys, generation, (size, dimensions + 1)))
    rows = uniform.reshape(-1, dimensions + 1)
    return rows[:, :-1], scipy.special.ndtri(rows[:, -1])


@functools.partial(jax.jit, static_argnums=2)
def _uniform(keys: Array, generation: int, shape: tuple[int, int]) -> Float[Array, "chains n d"]:
    def of_chain(key: PRNGKeyArray) -> Float[Array, "n d"]:
        return jax.random.uniform(jax.random.fold_in(key, generation), shape)

    return jax.vmap(of_chain)(keys)


def _answers(
    model: Model,
    lessons: Lessons,
    chain: Codes,
    x: Float[np.ndarray, "rows d"],
    generation: int,
    context: Context,
) -> dict[str, Any]:
    """Each chain's learner is trained on its lessons, and then asked about its rows of `x`."""
    episode, chains = np.append(lessons.chain, chain), chain[-1] + 1
    is_training = np.arange(len(episode)) < len(lessons.chain)
    questions = Questions(
        episode,
        np.vstack([lessons.x, x]),
        np.append(lessons.y, np.zeros(len(x))),
        is_training,
        np.bincount(lessons.chain, minlength=chains)[episode],
        np.column_stack([np.arange(chains), np.full(chains, generation)]),
        lambda row: f"Chain {episode[row] + 1}",
    )
    episodes = questions.episodes(model, ~is_training)
    questions.check_memory(model, episodes)
    answers = predictions(model, episodes, context, question=_passed_on)
    columns = {"passed_on": answers.mean, **answers.columns, "status": answers.status}
    return {name: values[episodes.slot] for name, values in columns.items()}


def _passed_on(model: Any, cache: Any, inputs: Inputs, key: PRNGKeyArray) -> Prediction:
    """The question whose mean is what a learner passes on: a draw, if the model has any."""
    prediction = model.predict(cache, inputs.episode, key)
    if Capability.DISTRIBUTION not in model.capabilities:
        return checked(prediction)
    return checked(prediction, **hooks(prediction).passed_on(jax.random.fold_in(key, 1)))


def _summary(table: pd.DataFrame, display: Display) -> pd.DataFrame:
    """Means over chains. `correlation` is that of y with the stimulus, within a chain.

    A stimulus of several dimensions counts as their mean, each as a share of its display.
    """
    roles, keys = display.x_roles, [table["generation"], table["chain"]]
    x = (table[roles] / display.x.span[table["chain"] - 1]).mean(axis=1)
    x, y = (each - each.groupby(keys).transform("mean") for each in (x, table["y"]))
    xy, xx, yy = (each.groupby(keys).sum() for each in (x * y, x * x, y * y))
    means = table.drop(columns=[*roles, "y", "status"]).groupby(["generation", "chain"]).mean()
    # What is left of a flat function is rounding error, which has no correlation worth the name.
    is_flat = (y.abs() < _FLAT * display.y.span[table["chain"] - 1, 0]).groupby(keys).all()
    means.insert(0, "correlation", (xy / np.sqrt(xx * yy)).mask(is_flat))
    _note_level_chains(is_flat)
    means["share_ok"] = (table["status"] == "ok").groupby(keys).mean()
    return means.groupby("generation").mean().reset_index()


def _note_level_chains(is_flat: pd.Series) -> None:
    """Warn if the last generation's correlation is that of only some chains."""
    last = is_flat.groupby("chain").last()
    if last.any():
        log.warning(
            f"In the last generation the function is level in {last.sum():,} of "
            f"{counted(len(last), 'chain')}. The mean correlation leaves those out."
        )
