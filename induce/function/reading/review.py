"""What every verb asks of a table of trials: whether it suits the models."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from induce.field import Reading
from induce.function.episode import Model
from induce.function.models.cautions import cautions
from induce.function.reading.scale import Range
from induce.function.reading.trials import TrialTable
from induce.function.responses import Censored
from induce.io.table import Codes
from induce.messages import counted, log
from induce.response import Response


class TrialReading(Reading):
    """A table of trials, as any verb has read it."""

    y_range: Range | None
    """As it was given. The table may declare its own."""

    @property
    def has_y_range(self) -> bool:
        return self.y_range is not None or self.table.has("y_max")

    def review_response(self, response: Response) -> None:
        if isinstance(response, Censored) and not self.has_y_range:
            log.warning(
                "Censored responses are clipped to the display, which without --y-range ends at "
                "the training's lowest and highest y."
            )

    def review(self, models: Mapping[str, Model]) -> None:
        super().review(models)
        for caution in dict.fromkeys(it for model in models.values() for it in cautions(model)):
            log.warning(caution)
        confined = [label for label, model in models.items() if model.stays_on_display]
        if confined and not self.has_y_range:
            log.warning(
                f"{', '.join(confined)} answers within the display, so without --y-range it never "
                "goes beyond the training's lowest and highest y."
            )

    def check_fit(self, reading: Mapping[str, Any]) -> None:
        if lacking := [name for name in reading.get("own_ranges", ()) if not self.table.has(name)]:
            log.warning(
                f"The fitted table had {', '.join(lacking)}, and this one does not, so its stimuli "
                "are on another scale. Add those columns."
            )


def note_untrained(trials: TrialTable, asked: Codes) -> None:
    """Warn if any of these rows is in an episode with no training at all."""
    is_trained = np.bincount(trials.episode, trials.is_training) > 0
    if len(rows := asked[~is_trained[trials.episode[asked]]]):
        episodes = counted(len(np.unique(trials.episode[rows])), "episode")
        log.warning(
            f"{trials.table.place(rows[0])}: this episode has no training trials ({episodes} in "
            "all), so a model answers without having learned anything. If the training was left "
            "out or labelled otherwise, restore it."
        )
