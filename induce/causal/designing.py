"""The verb `design`, for causal induction."""

import functools
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
import pandas as pd

from causal.contingency import DIRECTIONS, Direction
from induce.causal.batches import Batches
from induce.causal.episode import Model
from induce.causal.field import field_for
from induce.causal.judgements import Range, read_judgements
from induce.causal.ratings import RatingScale, rating_scale, unused_parameters
from induce.causal.tables import CELLS, Tables
from induce.causal.undefined import is_undefined
from induce.causal.verbs import ResponseName
from induce.devices import Context, Device, running
from induce.files import as_extra, check_outputs
from induce.messages import InputError, check_count
from induce.model import Prediction
from induce.reading.sources import FileName, Source
from induce.results import note_undefined
from induce.runner import run
from induce.study.information import Rivals, improved, information_gain, random_choice
from induce.study.population import Distributions
from induce.study.respondent import Models

_POOL, _MOST_CANDIDATES, _LARGEST_GROUP = 2000, 20_000, 100


def design(
    candidates: Source | None = None,
    models: Models = None,
    *,
    trials: int = 240,
    tables: int = 15,
    participants: int = 20,
    response: ResponseName | None = None,
    settings: Mapping[str, Any] | None = None,
    vary: Distributions | None = None,
    draws: int = 512,
    direction: Direction | None = None,
    rating_range: Range | None = None,
    prior_range: Range | None = None,
    columns: Mapping[str, str] | None = None,
    plot: FileName | None = None,
    seed: int = 0,
    device: Device = None,
    progress: bool = True,
) -> pd.DataFrame:
    """The contingency tables that best tell some models apart, by expected information gain.

    Args:
        candidates: The tables to choose from. By default a random 2,000 of those whose groups
            each have up to `trials / tables` trials.
        models: As in `compare`. By default `chi_square` and `support`.
        trials: The most trials in all the tables together.
        tables: How many tables each person rates.
        participants: The size of the study.
        vary: What is believed of the parameters beforehand. By default their typical ranges.
        draws: How many studies are simulated from each model.

    Returns:
        A design for `simulate` and `recover`. Its `attrs` hold the `information_gain` in bits, and
        the mean `random_information_gain` of random choices.
    """
    check_outputs(candidates, plot)
    check_count("tables", tables, 1, 500)
    check_count("trials", trials, 2 * tables, 10**9)
    with running(seed, device, progress) as context:
        rng = np.random.default_rng(seed)
        source = _any_tables(trials // tables, rng) if candidates is None else candidates
        judgements = read_judgements(source, columns, direction, prior_range)
        pool, scale = judgements.tables, rating_scale(judgements.table, rating_range)
        pool = pool.take(np.isfinite(pool.counts).all(axis=1))
        pool = pool.take(np.unique(pool.questions(), return_index=True)[1])
        if len(pool.counts) > _MOST_CANDIDATES:
            raise InputError(f"There are over {_MOST_CANDIDATES:,} candidates. Give fewer.")
        models = ["chi_square", "support"] if models is None else models
        beliefs = response, settings, vary, unused_parameters(pool.direction), participants, draws
        rivals = Rivals(field_for(pool), models, *beliefs)
        answer = functools.partial(_answers, pool, scale, context)

        costs, outcomes = np.maximum(pool.counts.sum(axis=1), 1), rivals.outcomes(answer, context)
        starts = [random_choice(rng, costs, tables, trials) for _ in range(16)]
        start = max(starts, key=functools.partial(information_gain, outcomes))
        chosen = pool.take(best := np.sort(improved(outcomes, start, costs, trials)))
        gain = functools.partial(information_gain, rivals.outcomes(answer, context, fresh=True))
        table = _as_table(chosen, scale)
        rivals.report(table, gain(best), float(np.mean(list(map(gain, starts)))))
        for each in rivals.candidates:
            note_undefined(each.label, int(is_undefined(each.respondent.model, chosen).sum()))
        if plot is not None:
            with as_extra(plot):
                from induce.study.plots import draw_design  # Matplotlib is slow to import.

                labels = [", ".join(f"{n:g}" for n in row) for row in chosen.counts]
                shown = scale.to_display(np.asarray(outcomes.expected)[..., best], chosen.direction)
                names = [each.label for each in rivals.candidates]
                draw_design(pd.Series(labels, name="a, b, c, d"), shown, names, "Rating", plot)
    return table


def _any_tables(largest: int, rng: np.random.Generator) -> pd.DataFrame:
    sizes = rng.integers(1, min(largest, _LARGEST_GROUP) + 1, (_POOL, 2))
    effects = rng.integers(sizes + 1)
    counts = np.stack([effects, sizes - effects], axis=2).reshape(-1, 4)
    return pd.DataFrame(np.unique(counts, axis=0), columns=[*CELLS])


def _answers(
    pool: Tables, scale: RatingScale, context: Context, model: Model, values: pd.DataFrame
) -> Prediction:
    is_varied, size = any(name in values for name in model.parameters), len(pool.counts)
    people = values.index.to_numpy()[: None if is_varied else 1]
    rows = np.tile(np.arange(size), len(people))
    work = Batches(pool.take(rows), np.column_stack([people.repeat(size), rows]))
    answers = jax.tree.map(lambda each: each.reshape(-1, size), run(model, work, context, values))
    return Prediction(answers.mean, answers.status, columns=scale.columns(pool.direction))


def _as_table(tables: Tables, scale: RatingScale) -> pd.DataFrame:
    table = tables.described(tables.is_whole)
    table.insert(0, "direction", pd.Index(DIRECTIONS).take(tables.direction))
    return table.assign(
        **({"prior": tables.prior} if np.isfinite(tables.prior).any() else {}),
        **({} if tables.several is None else tables.several.columns()),
        **({"rating_min": scale.low, "rating_max": scale.high} if scale.is_declared else {}),
    )
