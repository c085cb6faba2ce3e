"""What plots and checks keep apart in a table of trials: stimuli, and stages of training."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from induce.function.reading.trials import TrialTable
from induce.io.table import Codes
from induce.messages import log
from induce.simulation.statistics import MOST_STIMULI, as_labels, merged

_MOST_TRAININGS = 100


def stimuli_of(trials: TrialTable, rows: Codes) -> tuple[pd.Series, Codes]:
    """Each row's stimulus as it is shown, and its rank among the distinct ones.

    A few of several dimensions get labels. Many are told apart by their first dimension alone.
    """
    x, roles = np.apply_along_axis(merged, 0, trials.x[rows]), trials.x_roles
    points, rank = np.unique(x, axis=0, return_inverse=True)
    if len(roles) == 1 or len(points) > MOST_STIMULI:
        return pd.Series(x[:, 0], name=roles[0]), rank
    labels = pd.Index(map(", ".join, zip(*map(as_labels, points.T), strict=True)))
    return pd.Series(pd.Categorical.from_codes(rank, labels), name=", ".join(roles)), rank


def stages_of(trials: TrialTable, rows: Codes, seen: Codes) -> Codes:
    """For each row, which of its episode's tests it is in, from 1. Training counts as the first.

    `seen` has the number of training trials that each row of the table is answered after.
    """
    after = pd.Series(seen[rows]).where(~trials.is_training[rows])
    return after.groupby(trials.episode[rows]).rank(method="dense").fillna(1).to_numpy(int)


class Trainings(NamedTuple):
    """What a mean over people should keep apart, with an entry for each row."""

    training: Codes
    participant: Codes
    task: Codes
    stage: Codes

    @property
    def kinds(self) -> Codes:
        """The trainings or, if most people have their own, the tasks."""
        return pd.factorize(self.task)[0] if self._are_mostly_own else self.training

    def note_pooling(self, panel: Codes) -> None:
        """Warn if one panel has rows of several kinds of episode, or of several stages."""
        pooled = pd.Series(self.kinds * self.stage.max() + self.stage)
        if 1 < (most := pooled.groupby(panel).nunique().max()) <= _MOST_TRAININGS:
            log.warning(
                f"Each mean is over up to {most} different trainings, whose misfits can cancel. "
                "Add --by with a column that tells them apart."
            )
        if not self._are_mostly_own:
            return
        rows = pd.DataFrame({"training": self.training, "panel": panel})
        by_task = rows.groupby(self.task).nunique()
        if ((by_task["training"] > 1) & (by_task["panel"] == 1)).any():
            log.warning(
                "Most people had a training of their own, and each mean is over them all. If they "
                "learned different functions, misfits can cancel, so add --by with that column."
            )

    @property
    def _are_mostly_own(self) -> bool:
        company = pd.Series(self.participant).groupby(self.training).transform("nunique")
        return bool(np.mean(company > 1) < 0.5)
