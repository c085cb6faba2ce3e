"""The learners of Griffiths, Lucas, Williams & Kalish (2008), in unit scale."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import ArrayLike
from numpyro.distributions import Distribution, LogUniform

from jaxgp.function_types import FunctionType, LinearMean
from jaxgp.kernels import RBF, Constant, Linear, Periodic, Polynomial
from jaxgp.learner import Learner


class Preset(NamedTuple):
    """Bounds of the log-uniform priors, which the paper leaves unstated."""

    noise: tuple[float, float]
    amplitude: tuple[float, float]
    length: tuple[float, float]
    count_repeats: bool


PRESETS: Mapping[str, Preset] = MappingProxyType(
    {
        "default": Preset((0.001, 1.0), (0.01, 10.0), (0.01, 10.0), count_repeats=True),
        # Calibrated against the paper's Table 1, so agreement with it is no replication.
        "griffiths2008": Preset((0.05, 1.0), (0.01, 1.0), (1.0, 10.0), count_repeats=False),
    }
)

TYPE_WEIGHTS: Mapping[str, float] = MappingProxyType(
    {"positive_linear": 0.5, "negative_linear": 0.4, "quadratic": 0.09, "rbf": 0.01}
)

_LETTERS = {"L": ("positive_linear", "negative_linear"), "Q": ("quadratic",), "R": ("rbf",)}
MIXTURES: Mapping[str, tuple[str, ...]] = MappingProxyType(
    {
        mixture: tuple(name for letter in mixture for name in _LETTERS[letter])
        for mixture in ("L", "Q", "R", "LQ", "LR", "QR", "LQR")
    }
)


def paper_learner(
    preset: str = "default",
    mixture: str = "LQR",
    *,
    weights: Mapping[str, ArrayLike] | None = None,
    noise: Distribution | ArrayLike | None = None,
    amplitude: Distribution | None = None,
    length: Distribution | None = None,
) -> Learner:
    """One of the paper's seven mixtures, under one of `PRESETS`.

    `weights` replaces the prior weight of the types that it names, and brings in any that the
    mixture lacks, such as `"periodic"` and `"linear_periodic"`. The other arguments replace the
    preset's priors.

    Args:
        preset: A key of `PRESETS`, which bound the log-uniform priors.
        mixture: A key of `MIXTURES`: L for both lines, Q for the parabola and R for the RBF.
        weights: Prior weights, by the name of the type.
        noise: σ, or its prior.
        amplitude: The prior on the amplitude of the RBF and periodic types.
        length: The prior on the RBF's length.

    Examples:
        >>> jaxgp.paper_learner(mixture="QR").names
        ('quadratic', 'rbf')
    """
    for kind, name, known in (("preset", preset, PRESETS), ("mixture", mixture, MIXTURES)):
        if name not in known:
            raise ValueError(f"There is no {kind} {name!r}. Choose from {', '.join(known)}.")
    bounds = PRESETS[preset]
    amplitude = LogUniform(*bounds.amplitude) if amplitude is None else amplitude
    length = LogUniform(*bounds.length) if length is None else length
    cycle = {"sharpness": LogUniform(0.1, 3.0), "period": LogUniform(0.05, 2.0)}
    # One amplitude scales both parts, and the sharpness sets the size of the cycle beside the line.
    composed = {"left.amplitude": amplitude} | {f"right.right.{n}": p for n, p in cycle.items()}
    zero, one = jnp.zeros(()), jnp.ones(())
    types = [
        FunctionType("positive_linear", Linear(), mean=LinearMean(zero, one)),
        FunctionType("negative_linear", Linear(), mean=LinearMean(one, -one)),
        FunctionType("quadratic", Polynomial(2)),
        FunctionType("rbf", RBF(), priors={"amplitude": amplitude, "length": length}),
        FunctionType("periodic", Periodic(), priors={"amplitude": amplitude, **cycle}),
        FunctionType("linear_periodic", Constant() * (Linear() + Periodic()), priors=composed),
    ]
    chosen = {**{name: TYPE_WEIGHTS[name] for name in MIXTURES[mixture]}, **(weights or {})}
    names = [each.name for each in types]
    if unknown := [name for name in chosen if name not in names]:
        raise ValueError(f"There is no type {unknown[0]!r}. Choose from {', '.join(names)}.")
    return Learner(
        [each for each in types if each.name in chosen],
        [chosen[name] for name in names if name in chosen],
        LogUniform(*bounds.noise) if noise is None else noise,
        count_repeats=bounds.count_repeats,
    )
