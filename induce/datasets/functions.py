"""The functions that DeLosh, Busemeyer & McDaniel (1997) taught, in their own units."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float

Curve = Float[np.ndarray, " points"]
DELOSH: dict[str, Callable[[Curve], Curve]] = {
    "linear": lambda x: 2.2 * x + 30,
    "exponential": lambda x: 200 * (1 - np.exp(-x / 25)),
    "quadratic": lambda x: 210 - (x - 50) ** 2 / 12,
}
