"""The scale on which a formula's terms add up, and its map to a parameter's own units."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit

from induce.settings import Parameter

_LARGEST_LOGIT = 12.0
_EASING = 0.01
"""The share of the range, at each end, over which a value slows to a stop at its bound."""


class Link(NamedTuple):
    """One parameter's link, on whose scale a value is called a *level*.

    The methods that take `xp` work in JAX too.
    """

    scale: Parameter

    @property
    def name(self) -> str:
        """Which link suits the parameter's bounds: identity, log or logit."""
        if self.scale.lower < 0:
            return "identity"
        return "log" if self.scale._is_logarithmic and self.scale.upper > 1 else "logit"

    @property
    def ends(self) -> tuple[float, float]:
        scale = self.scale
        if self.name == "log":
            return math.log(scale.lower or scale.typical[0] / 1000), math.log(scale.upper)
        return (
            (-_LARGEST_LOGIT, _LARGEST_LOGIT)
            if self.name == "logit"
            else (scale.lower, scale.upper)
        )

    @property
    def typical(self) -> tuple[float, float]:
        """The parameter's typical range, as levels."""
        low, high = self.level(np.array(self.scale.typical))
        if self.name == "logit":
            # A range that reaches a bound would have no end in logits.
            return max(low, min(high - 2, -4)), min(high, max(low + 2, 4))
        return low, high

    @property
    def width(self) -> float:
        return self.typical[1] - self.typical[0]

    def level(self, value: Any) -> np.ndarray:
        """Within the ends, where a formula can still move it."""
        (low, high), scale = self.ends, self.scale
        with np.errstate(divide="ignore"):
            if self.name == "log":
                value = np.log(value)
            elif self.name == "logit":
                value = logit(np.clip((value - scale.lower) / (scale.upper - scale.lower), 0, 1))
        return np.clip(value, low, high)

    def value(self, level: Any, xp: Any = np) -> Any:
        """A level in the parameter's own units. It nears a bound smoothly, to keep a gradient."""
        (low, high), scale = self.ends, self.scale
        margin = _EASING * (high - low)
        inside = xp.clip(level, low + margin, high - margin)
        level = inside + margin * xp.tanh((level - inside) / margin)
        if self.name == "logit":
            return scale.lower + (scale.upper - scale.lower) / (1 + xp.exp(-level))
        return xp.clip(xp.exp(level) if self.name == "log" else level, scale.lower, scale.upper)

    def position(self, level: Any, xp: Any = np) -> Any:
        """A level on the parameter's scale from 0 to 1, as a likelihood takes it."""
        return self.scale._position(self.value(level, xp), xp)

    def stretch(self, level: np.ndarray) -> np.ndarray:
        """The derivative of `position`."""
        step = 1e-5 * self.width
        return (self.position(level + step) - self.position(level - step)) / (2 * step)

    def is_at_end(self, level: np.ndarray) -> np.ndarray:
        low, high = self.ends
        return np.abs(level - (low + high) / 2) > (0.5 - _EASING) * (high - low)
