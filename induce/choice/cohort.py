"""The rounds that some simulated people play, and their picks."""

import functools
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
import pandas as pd
from jaxtyping import Array, Float, PRNGKeyArray

from induce.choice.batching import Rounds
from induce.choice.models.chooser import Chooser
from induce.choice.observations import PickedRounds
from induce.choice.reading.scales import ENDS
from induce.execution.batch import Inputs
from induce.execution.devices import Context
from induce.execution.predictions import predictions
from induce.io.results import answers_by_row
from induce.io.table import Codes, Numbers
from induce.io.text import TEXT
from induce.model import Prediction
from induce.simulation.experiment import Cohort
from induce.simulation.population import personal_keys

if TYPE_CHECKING:
    from induce.choice.experiment import PickExperiment


class PickCohort(Cohort):
    """The rounds that some simulated people play.

    The rewards, their noise and the revealed options are all drawn beforehand, so that a round can
    be rebuilt from its picks alone.
    """

    def __init__(self, design: "PickExperiment", numbers: Codes, context: Context) -> None:
        self._design, self._context = design, context
        dealt, person, turn = design.turns.deal(numbers, context.key)
        task, size = design.played[dealt], design.revealed + design.picks
        keys = personal_keys(context.key, numbers, "environments")[person]
        normal, noise, order = map(np.asarray, _chances(keys, turn, len(design.options), size))
        rewards = (
            normal @ design.factor.T if design.environments is None else design.environments[task]
        )
        forced = np.full((len(task), size), -1)
        forced[:, : design.revealed] = order[:, : design.revealed]
        scales, first = design.scales, design.first_rows[task]
        noise = noise * design.noise / (scales.y_high - scales.y_low)[first, None]
        identities = np.column_stack([numbers[person], turn])
        arrays = forced, noise, np.full(len(task), size), identities, rewards
        self._rounds = Rounds(scales.unit_x(design.options), *arrays)
        self._round, self._turn = np.divmod(np.arange(forced.size), size)
        self._task, self._is_choice = task[self._round], forced.ravel() < 0
        self.person, self.identities = person[self._round], identities[self._round]
        self.origins = design.tasks[self._task]

    def answers(self, respondent: Any, individual_values: pd.DataFrame) -> dict[str, Numbers]:
        found = predictions(
            Chooser(*respondent), self._rounds, self._context, individual_values, _played
        )
        whole, is_choice = answers_by_row(found), self._is_choice
        values = {"mean": whole.mean, "sd": whole.sd, "p_choice": whole.columns["p_choice"]}
        values |= {"response": whole.columns["pick"]}
        chosen = {name: np.where(is_choice, each, np.nan) for name, each in values.items()}
        return chosen | {"status": whole.status * is_choice}

    def table(self, answers: dict[str, Numbers]) -> pd.DataFrame:
        design, scales = self._design, self._design.scales
        rows = design.first_rows[self._task]
        rounds, true = self._as_played(answers["response"])
        is_lost = self._is_choice & np.isnan(answers["response"])
        x = np.where(is_lost[:, None], np.nan, design.options[rounds.picks.ravel()])
        y, y_true = (
            np.where(is_lost, np.nan, scales.shown(each.ravel(), 0, rows)["mean"])
            for each in (rounds.rewards, true)
        )
        table: dict[Any, Any] = {
            "participant": self.identities[:, 0] + 1,
            "task": self.identities[:, 1] + 1,
            **{name: column.array.take(self._task) for name, column in design.carried.items()},
            "trial": np.maximum(self._turn - design.revealed + 1, 0),
            "phase": pd.array(["given", "choice"], dtype=TEXT).take(self._is_choice.astype(int)),
            **dict(zip(design.x_roles, x.T, strict=True)),
            "y": y,
            "y_true": y_true,
            **dict(zip(ENDS, (*scales.x, scales.y_low[rows], scales.y_high[rows]), strict=True)),
            **scales.shown(answers["mean"], answers["sd"], rows),
            "p_choice": answers["p_choice"],
            "status": answers["status"],
        }
        return pd.DataFrame(table)

    def observations(self, responses: Numbers) -> PickedRounds:
        scored = np.isfinite(responses)
        return PickedRounds(self._as_played(responses)[0], self._round[scored], self._turn[scored])

    def _as_played(self, responses: Numbers) -> tuple[Rounds, Float[np.ndarray, "rounds n"]]:
        """The rounds with these picks, and the picks' rewards without their noise."""
        planned = self._rounds
        assert planned.environments is not None
        made = np.nan_to_num(responses).astype(int).reshape(planned.picks.shape)
        picks = np.where(planned.picks >= 0, planned.picks, made)
        true = np.take_along_axis(planned.environments, picks, axis=1)
        rest = true + planned.rewards, planned.queries, planned.identities
        return Rounds(planned.options, picks, *rest), true


def _played(chooser: Any, cache: None, inputs: Inputs, key: PRNGKeyArray) -> Prediction:
    return chooser.played(inputs.episode, key)


@functools.partial(jax.jit, static_argnums=(2, 3))
def _chances(keys: Array, turns: Array, options: int, picks: int) -> tuple[Array, Array, Array]:
    """For each round: a normal number for each option and each pick, and the options shuffled."""

    def one(key: PRNGKeyArray, turn: Array) -> tuple[Array, Array, Array]:
        first, second, third = jax.random.split(jax.random.fold_in(key, turn), 3)
        normal = jax.random.normal(first, (options,)), jax.random.normal(second, (picks,))
        return *normal, jax.random.permutation(third, options)

    return jax.vmap(one)(keys, turns)
