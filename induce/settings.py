"""A model's fields as a user sets them: real parameters, and options that change its form."""

import contextlib
import dataclasses
import functools
import inspect
import math
import numbers
from collections.abc import Collection, Iterable, Mapping
from typing import Any, ClassVar

import equinox as eqx
import jax
import numpy as np
from numpyro.distributions import Distribution, Normal, TransformedDistribution, transforms
from scipy.special import logit

from induce.messages import InputError, check_choice


@dataclasses.dataclass(frozen=True)
class Parameter:
    """A real number between bounds. A default of `None` leaves the value to the model.

    A fit moves it along a scale from 0 to 1, which is logarithmic if `typical` is above zero.

    Args:
        default: The value where none is set or fitted.
        lower: Its lowest value.
        upper: Its highest value.
        about: What it means.
        typical: The range in which fits start.
        fitted: Whether a fit frees it unasked.

    Examples:
        >>> induce.causal.WeightedDeltaP().parameters["weight"].typical
        (0.3, 1.2)
    """

    default: float | None
    lower: float
    upper: float
    about: str
    typical: tuple[float, float]
    """The range in which fits start, and from which recovery draws true values."""
    fitted: bool
    """Whether a fit frees it without being asked."""

    @property
    def prior(self) -> Distribution:
        """The researcher's: normal in the scale's logit, with 95% of its mass in `typical`."""
        return self._spread(*self._logit_prior)

    @functools.cached_property
    def _logit_prior(self) -> tuple[float, float]:
        ends = self._logit(self.typical)
        return float(ends.mean()), float(ends[1] - ends[0]) / (2 * 1.96)

    def _logit(self, value: Any) -> Any:
        """The logit of a value's position, kept finite on a bound."""
        return logit(np.clip(self._position(value), 0.001, 0.999))

    @property
    def _is_logarithmic(self) -> bool:
        return self.typical[0] > 0 and self.lower >= 0

    def _spread(self, centre: Any, sd: Any) -> Distribution:
        """The distribution that is normal in the scale's logit."""
        start, length, shift = self._axis
        steps = [transforms.SigmoidTransform(), transforms.AffineTransform(start, length)]
        if self._is_logarithmic:
            steps += [transforms.ExpTransform(), transforms.AffineTransform(-shift, 1)]
        return TransformedDistribution(Normal(centre, sd), steps, validate_args=False)

    def _value(self, position: Any) -> Any:
        """The value at a position from 0 to 1. It takes NumPy's arrays and JAX's alike."""
        start, length, shift = self._axis
        place = start + length * position
        return math.e**place - shift if self._is_logarithmic else place

    def _stretch(self, position: Any) -> Any:
        """The derivative of `_value`."""
        _, length, shift = self._axis
        return length * (
            self._value(position) + shift if self._is_logarithmic else 1 + 0 * position
        )

    def _position(self, value: Any, xp: Any = np) -> Any:
        (start, length, shift), value = self._axis, xp.asarray(value, float)
        return ((xp.log(value + shift) if self._is_logarithmic else value) - start) / length

    @functools.cached_property
    def _axis(self) -> tuple[float, float, float]:
        """The scale's start and length; and the shift that lets a logarithmic one reach zero."""
        if not self._is_logarithmic:
            return self.lower, self.upper - self.lower, 0.0
        shift = 0.0 if self.lower else self.typical[0] / 10
        start, end = math.log(self.lower + shift), math.log(self.upper + shift)
        return start, end - start, shift

    def _parse(self, text: str) -> float | None:
        return None if text.lower() == "none" else float(text)

    def _check(self, name: str, value: Any) -> None:
        if isinstance(value, jax.core.Tracer) or (value is None and self.default is None):
            return
        if not isinstance(value, float | jax.Array) or not self.lower <= value <= self.upper:
            raise InputError(
                f"{name} must be a number from {self.lower:g} to {self.upper:g}, not {value!r}."
            )


@dataclasses.dataclass(frozen=True)
class Option:
    """A name or a whole number, which is fixed when the model is compiled."""

    default: int | str
    allowed: Collection[str] | range
    about: str

    def _parse(self, text: str) -> int | str:
        return int(text) if isinstance(self.allowed, range) else text

    def _check(self, name: str, value: Any) -> None:
        if not isinstance(self.allowed, range):
            check_choice(name, value, self.allowed)
        elif not isinstance(value, int) or value not in self.allowed:
            first, last = self.allowed[0], self.allowed[-1]
            raise InputError(
                f"{name} must be a whole number from {first} to {last}, not {value!r}."
            )


def parameter(
    default: float | None,
    lower: float,
    upper: float,
    about: str = "",
    *,
    typical: tuple[float, float] | None = None,
    fitted: bool | None = None,
) -> Any:
    """Declare a field of a model, or of a response model, as a `Parameter`.

    Args:
        default: The value where none is set or fitted. None leaves it to the model.
        lower: Its lowest value.
        upper: Its highest value.
        about: What it means.
        typical: The range in which fits start and from which `recover` draws. By default the
            bounds. If it is above zero, fits work on a logarithmic scale.
        fitted: Whether a fit frees it unasked. By default it does, if there is a `default`.

    Examples:
        >>> class Lenient(induce.causal.DeltaP):
        ...     bonus: float = induce.parameter(0.1, 0, 1, "What is added")
        >>> Lenient(bonus=0.5).bonus
        0.5
    """
    low, high = typical or (lower, upper)
    if not -math.inf < lower <= low < high <= upper < math.inf:
        raise ValueError("A parameter needs finite bounds, in order, around its typical range.")
    default = None if default is None else float(default)
    fitted = default is not None if fitted is None else fitted
    setting = Parameter(default, float(lower), float(upper), about, (low, high), fitted)
    return eqx.field(default=default, kw_only=True, converter=_real, metadata={"setting": setting})


def option(default: int | str, allowed: Collection[str] | range, about: str = "") -> Any:
    """Declare a field that changes a model's form, and so can be set but never fitted.

    It is a plain Python value even while the model is compiled, so `if` and `range` work on it.

    Args:
        default: The value where none is set.
        allowed: The names that it can take, or a `range` of whole numbers.
        about: What it means.

    Examples:
        >>> class Either(induce.causal.DeltaP):
        ...     sign: str = induce.option("kept", ("kept", "dropped"), "What becomes of the sign")
        >>> Either(sign="dropped").sign
        'dropped'
    """
    if isinstance(allowed, range):
        is_sound = allowed.step == 1
    else:
        is_sound = not isinstance(allowed, str) and all(isinstance(name, str) for name in allowed)
    if not is_sound:
        raise ValueError("An option allows a list of names, or a range with a step of 1.")
    if default not in allowed:
        raise ValueError(f"An option's default must be among the allowed values: {default!r}.")
    metadata = {"setting": Option(default, allowed, about)}
    return eqx.field(
        default=default, kw_only=True, static=True, converter=_whole, metadata=metadata
    )


class Settable(eqx.Module):
    """Something whose fields a user sets by name."""

    _parts: ClassVar[tuple[str, ...]] = ()
    """Fields that have settings of their own, which count as this one's."""

    def __check_init__(self) -> None:
        for name, setting in settings_of(self).items():
            setting._check(name, getattr(self, name))

    @property
    def parameters(self) -> dict[str, Parameter]:
        """The default, bounds and prior of each field that was declared with `parameter`."""
        own = {name: it for name, it in settings_of(self).items() if isinstance(it, Parameter)}
        for name in self._parts:
            own |= getattr(self, name).parameters
        return own


def with_settings(target: Any, settings: Mapping[str, Any]) -> Any:
    """A copy with those of `settings` that it has. Text is read as the command line's is."""
    known = settings_of(target)
    changes = {name: value for name, value in settings.items() if name in known}
    for name, value in changes.items():
        if isinstance(value, str):
            # Text that does not parse is left for the target's own check to describe.
            with contextlib.suppress(ValueError):
                changes[name] = known[name]._parse(value)
    changes |= {name: with_settings(getattr(target, name), settings) for name in target._parts}
    return dataclasses.replace(target, **changes) if changes else target


def document_settings(kinds: Iterable[type]) -> None:
    """Add each class's settings to the arguments in its docstring, from their declarations."""
    for kind in kinds:
        head, example, rest = (inspect.getdoc(kind) or "").partition("\n\nExamples:")
        lines = [f"\n    {name}: {each.about}." for name, each in settings_of(kind).items()]
        heading = "\n\nArgs:" if lines and "\nArgs:" not in head else ""
        kind.__doc__ = head + heading + "".join(lines) + example + rest


def at_typical(target: Any, names: Iterable[Any]) -> Any:
    """A copy with a typical value for each named parameter that it has, such as the free ones."""
    scales = target.parameters
    return with_settings(
        target, {name: scales[name].typical[0] for name in names if name in scales}
    )


def is_built_in(part: Any) -> bool:
    """Whether the class of a model, or of a response model, is one of this package's."""
    return type(part).__module__.startswith("induce.")


def settings_of(model: Any) -> dict[str, Parameter | Option]:
    fields = dataclasses.fields(model)
    return {each.name: each.metadata["setting"] for each in fields if "setting" in each.metadata}


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, np.integer) else value


def _real(value: Any) -> Any:
    return float(value) if isinstance(value, numbers.Real) else value
