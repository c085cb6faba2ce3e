"""The distribution of parameters over simulated people."""

import dataclasses
import zlib
from collections.abc import Mapping
from typing import Any, Literal, get_args

import jax
import numpy as np
import pandas as pd
from jaxtyping import Array, Int, PRNGKeyArray
from numpyro import distributions
from numpyro.distributions import Distribution

from induce.estimation.candidates import Candidate
from induce.estimation.respondent import Respondent
from induce.messages import InputError, check_choice, log
from induce.model import hooks
from induce.settings import Parameter

Distributions = Mapping[str, Distribution | str | float]
Purpose = Literal[
    "deviations", "effects", "environments", "feedback", "order", "outcomes", "resemblance",
    "responses", "stimuli",
]  # fmt: skip
_FORMS = "normal:MEAN,SD, lognormal:MEDIAN,SD, uniform:LOW,HIGH, loguniform:LOW,HIGH or a number"


def personal_keys(key: PRNGKeyArray, numbers: Int[np.ndarray, " n"], purpose: Purpose) -> Array:
    """A key for each participant that depends on nothing but the seed, their number and its use."""
    return _keys_named(key, numbers, purpose)


def _keys_named(key: PRNGKeyArray, numbers: Int[np.ndarray, " n"], name: str) -> Array:
    # Episodes have the small numbers.
    tag = np.uint32(zlib.crc32(name.encode()) | 2**31)
    return _folded(key, numbers, tag)


@jax.jit
def _folded(key: PRNGKeyArray, numbers: Int[Array, " n"], tag: Int[Array, ""]) -> Array:
    return jax.vmap(lambda number: jax.random.fold_in(jax.random.fold_in(key, number), tag))(
        numbers
    )


class Population:
    """Draws simulated people's parameters."""

    def __init__(
        self, respondent: Respondent, given: Distributions, people: pd.DataFrame | None = None
    ) -> None:
        """Parameters that are not `given` a distribution come from a random one of `people`."""
        self._scales, self._people = respondent.parameters, pd.DataFrame(people)
        self._distributions: dict[str, Distribution] = {}
        self._clipped: set[str] = set()
        for name, form in given.items():
            check_choice("parameter", name, self._scales)
            self._distributions[name] = _distribution(name, form)
        self.typical = respondent.typical([*map(str, self._people), *self._distributions])

    def draw(self, key: PRNGKeyArray, numbers: Int[np.ndarray, " n"]) -> pd.DataFrame:
        """A row for each participant's number."""
        values: dict[Any, np.ndarray] = {}
        if not self._people.empty:
            keys = personal_keys(key, numbers, "resemblance")
            chosen = jax.vmap(lambda key: jax.random.randint(key, (), 0, len(self._people)))(keys)
            values = {
                name: column.to_numpy()[np.asarray(chosen)] for name, column in self._people.items()
            }
        for name, distribution in self._distributions.items():
            # A user's parameter may be named like a purpose, and must not share its numbers.
            keys = _keys_named(key, numbers, f"{name}=" if name in get_args(Purpose) else name)
            drawn = np.asarray(jax.vmap(distribution.sample)(keys), float)
            scale = self._scales[name]
            values[name] = np.clip(drawn, scale.lower, scale.upper)
            if name not in self._clipped and not np.allclose(drawn, values[name], 1e-9, 1e-12):
                self._clipped.add(name)
                bounds = f"{scale.lower:g} to {scale.upper:g}"
                log.warning(f"Some values of {name} were moved to its bounds, {bounds}.")
        return pd.DataFrame(values, index=numbers)


def populations_of_studies(candidates: list[Candidate], given: Distributions) -> list[Population]:
    """Each free parameter comes from its given distribution, or else from its typical range."""
    free = dict.fromkeys(name for each in candidates for name in each.free)
    for name in given:
        if name not in free and any(name in each.respondent.parameters for each in candidates):
            raise InputError(
                f"{name} is not fitted here, so it cannot vary between studies. It may be set, not "
                f"be freed, or have no bearing on this design. Fitted: {', '.join(free) or 'none'}."
            )
        check_choice("fitted parameter", name, free)
    # Every rival's people are as noisy, or the noise alone would give the model away.
    noise = {
        name: scale
        for each in candidates
        for name, scale in _around_learned(each.respondent).items()
        if name in each.respondent.response.spreads
    }

    def population(candidate: Candidate) -> Population:
        scales = candidate.respondent.parameters | _around_learned(candidate.respondent) | noise
        forms = {name: given.get(name, _over_typical(scales[name])) for name in candidate.free}
        return Population(candidate.respondent, forms)

    return list(map(population, candidates))


def _around_learned(respondent: Respondent) -> dict[str, Parameter]:
    """The scales of a learned response model's values that lie above their typical ranges.

    Under a usual slope such a judge's ratings would hardly vary, and with the usual noise a study
    would look easier than it is.
    """
    learned, scales = hooks(respondent.model).learned_response(), {}
    for name, scale in respondent.response.parameters.items():
        value = getattr(learned, name, None) or 0
        if value > max(scale.typical[1], 0):
            scales[name] = dataclasses.replace(scale, typical=(value / 2, value * 2))
    return scales


def _over_typical(scale: Parameter) -> str:
    family = "loguniform" if scale._is_logarithmic else "uniform"
    return f"{family}:{scale.typical[0]},{scale.typical[1]}"


def _distribution(name: str, form: Distribution | str | float) -> Distribution:
    """A distribution from text such as `normal:0,1`. A number alone is one that never varies."""
    if isinstance(form, Distribution) and form.shape() == ():
        return form
    family, _, text = str(form).lower().rpartition(":")
    try:
        numbers = [float(each) for each in text.split(",")]
    except ValueError:
        numbers = []
    match family.strip(), numbers if np.isfinite(numbers).all() else []:
        case "", [value]:
            return distributions.Delta(value)
        case "normal", [mean, sd] if sd > 0:
            return distributions.Normal(mean, sd)
        case "lognormal", [median, sd] if median > 0 and sd > 0:
            return distributions.LogNormal(np.log(median), sd)
        case "uniform", [low, high] if low < high:
            return distributions.Uniform(low, high)
        case "loguniform", [low, high] if 0 < low < high:
            return distributions.LogUniform(low, high)
    raise InputError(f"{form!r} is no distribution for {name}. Write {_FORMS}.")
