"""Statistics that describe how people search, computed alike for real and simulated picks."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from jaxtyping import Int

from induce.choice.reading.picks import PickTable
from induce.io.table import Codes
from induce.simulation.statistics import Cells, Statistic, averaged, between_people, binned

_FROM_LAST = "Distance from the last pick"
NOVELTY = Statistic(
    "novelty",
    "the share of picks that are new to their round, trial by trial",
    "Share of new options",
    "trial",
)
DISTANCE = Statistic(
    "distance", "the distance from the last pick, trial by trial", _FROM_LAST, "trial"
)
REPEATS = Statistic(
    "repeats",
    "the share of picks that repeat the last, trial by trial",
    "Share of repeats",
    "trial",
)
REACTION = Statistic(
    "reaction",
    "the distance from the last pick, after each size of reward",
    _FROM_LAST,
    "last reward",
)


def pick_statistics(
    picked: Int[np.ndarray, "sets n"], picks: PickTable, participant: Codes, panel: Codes
) -> Iterator[Cells]:
    """Each pick is set against the real picks before it."""
    rows, rounds, options = np.flatnonzero(picks.is_choice), picks.rounds, picks.options
    number, turn, trial = picks.round[rows], picks.turn[rows], pd.Series(picks.trials()[rows])
    first_turn = np.full((len(rounds.picks), len(options)), rounds.picks.shape[1])
    np.minimum.at(first_turn, (picks.round, rounds.picks[picks.round, picks.turn]), picks.turn)
    is_new = first_turn[number, picked] >= turn
    yield averaged(NOVELTY, 1.0 * is_new, participant, panel, binned(trial, panel))

    if (follows := turn > 0).any():
        last, later = rounds.picks[number, turn - 1], binned(trial[follows], panel)
        distance = np.linalg.norm(options[:, None] - options, axis=2)[last, picked]
        y = picks.scales.comparable(picks.y).round(12)
        reward = pd.Series(y).groupby(picks.round).shift().iloc[rows].reset_index(drop=True)
        yield averaged(DISTANCE, distance, participant, panel, later)
        yield averaged(REPEATS, 1.0 * (picked == last), participant, panel, later)
        reaction = REACTION._replace(across=picks.scales.measure(REACTION.across))
        yield averaged(reaction, distance, participant, panel, binned(reward[follows], panel))
        yield from between_people(distance[:, follows], participant[follows], panel[follows])
