"""What every verb asks of a table of trials: whether it suits the models."""

from collections.abc import Mapping

from induce.field import Reading
from induce.function.episode import Model
from induce.function.reading.scale import Range
from induce.messages import log


class TrialReading(Reading):
    """A table of trials, as any verb has read it."""

    y_range: Range | None
    """As it was given. The table may declare its own."""

    def review(self, models: Mapping[str, Model]) -> None:
        super().review(models)
        confined = [label for label, model in models.items() if model.stays_on_display]
        if confined and self.y_range is None and not self.table.has("y_max"):
            log.warning(
                f"{', '.join(confined)} answers within the display, so without --y-range it never "
                "goes beyond the training's lowest and highest y."
            )
