"""What every verb asks of a table of trials: whether it suits the models."""

from collections.abc import Mapping

from induce.field import Reading
from induce.function.episode import Model
from induce.function.reading.scale import Range
from induce.function.responses import Censored
from induce.messages import log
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
        confined = [label for label, model in models.items() if model.stays_on_display]
        if confined and not self.has_y_range:
            log.warning(
                f"{', '.join(confined)} answers within the display, so without --y-range it never "
                "goes beyond the training's lowest and highest y."
            )
