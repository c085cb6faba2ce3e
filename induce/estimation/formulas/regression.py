"""All of a fit's formulas, as one linear map from its coefficients to each episode's parameters.

A parameter's level is  fixed · coefficients + random · deviations,  where a person's deviations are
normal with covariance L Lᵀ. The vector of *coefficients* holds the positions of the parameters that
have no formula, then each formula's fixed terms, and then the entries of L.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy.linalg import block_diag

from induce.estimation.formulas.link import Link
from induce.estimation.formulas.parsing import Formula, parse_all
from induce.estimation.formulas.terms import Terms, as_factor, is_factor
from induce.execution.episodes import Indices, distinct, tagged
from induce.messages import InputError, check_choice
from induce.settings import Parameter

Coefficients = Float[np.ndarray, "*fits size"]
Levels = Float[np.ndarray, "*episodes parameters"]
"""A position for each parameter that has no formula, and a link's level for each that has."""
_LARGEST_SPREAD = 3
"""Of a random term's effect, in multiples of the parameter's typical range."""


class DesignMatrices(NamedTuple):
    """The design matrices of some episodes: what multiplies the coefficients and deviations."""

    fixed: Float[np.ndarray, "episodes parameters size"]
    random: Float[np.ndarray, "episodes parameters deviations"]

    def take(self, rows: Any) -> "DesignMatrices":
        return DesignMatrices(self.fixed[rows], self.random[rows])

    def levels(self, coefficients: Any, deviations: Any) -> Levels:
        """Each argument has a row for each episode, or one for all."""
        return (self.fixed @ coefficients[..., None] + self.random @ deviations[..., None])[..., 0]


class Regression:
    """The formulas of one fit, with their terms in a fixed order.

    `plain` names the fitted parameters that have no formula. `known` has a row for each
    participant in each of their conditions, and settles the levels of every factor.
    """

    def __init__(
        self,
        scales: Mapping[str, Parameter],
        plain: Sequence[str],
        formulas: Sequence[Formula],
        known: pd.DataFrame,
    ) -> None:
        for each in formulas:
            check_choice("parameter", each.parameter, scales)
        ordered = sorted(formulas, key=lambda each: list(scales).index(each.parameter))
        factors = {name: as_factor(known[name]) for each in formulas for name in each.factors}
        self.plain, self.known, self.scales = tuple(plain), known.assign(**factors), scales
        self.terms = {each.parameter: Terms(each, self.known) for each in ordered}
        self.links = {name: Link(scales[name]) for name in self.terms}
        self.parameters = (*plain, *self.terms)
        self.fixed = [(name, "") for name in plain]
        """The parameter and the term of each coefficient, up to those of L."""
        self.fixed += [(name, term) for name, it in self.terms.items() for term in it.fixed]
        self.random = [(name, term) for name, it in self.terms.items() for term in it.random]
        owners = np.array([name for name, _ in self.random], object)
        self.entries = np.nonzero(np.tril(owners[:, None] == owners))
        """Their places in L. The deviations of different parameters are independent."""
        self.size = len(self.fixed) + len(self.entries[0])
        self.origin, self.basis = self._cube()

    def __reduce__(self) -> tuple[Any, ...]:
        """The library's objects cannot be sent to a worker, so it makes them again."""
        return Regression.from_record, (self.record(), dict(self.scales))

    def __eq__(self, other: object) -> bool:
        """Equal ones share a compiled sampler."""
        return isinstance(other, Regression) and self._as_text == other._as_text

    def __hash__(self) -> int:
        return hash(self._as_text)

    @functools.cached_property
    def _as_text(self) -> str:
        """JAX compares its keys from several threads at once, where using pandas can crash."""
        return repr((self.record(), dict(self.scales)))

    @property
    def formulas(self) -> list[Formula]:
        return [each.formula for each in self.terms.values()]

    @property
    def term_names(self) -> list[str]:
        """Each fixed and random term, as `parameter:term`."""
        return [f"{name}:{term}" for name, term in self.fixed + self.random if term]

    @property
    def columns(self) -> list[str]:
        """The table's columns that the formulas name."""
        return list(dict.fromkeys(name for each in self.formulas for name in each.columns))

    def record(self) -> dict[str, Any]:
        """Plain data, from which `from_record` makes the same."""
        factors = {n: list(it.cat.categories) for n, it in self.known.items() if is_factor(it)}
        return {
            "plain": list(self.plain),
            "formulas": list(map(str, self.formulas)),
            "episodes": self.known[self.columns].to_dict("list"),
            "levels": factors,
        }

    @staticmethod
    def from_record(record: Mapping[str, Any], scales: Mapping[str, Parameter]) -> "Regression":
        """Read what `record` gave, for a respondent whose parameters have these scales."""
        kinds = {name: pd.CategoricalDtype(levels) for name, levels in record["levels"].items()}
        known = pd.DataFrame(record["episodes"] or {"": [0]}).astype(kinds)
        return Regression(scales, record["plain"], parse_all(record["formulas"]), known)

    def matrices(self, episodes: pd.DataFrame) -> DesignMatrices:
        """The design of some episodes, each of which is a row with the `columns`."""
        shape = len(episodes), len(self.parameters)
        fixed, random = np.zeros((*shape, self.size)), np.zeros((*shape, len(self.random)))
        fixed[:, range(len(self.plain)), range(len(self.plain))] = 1
        for place, (name, terms) in enumerate(self.terms.items(), len(self.plain)):
            its_fixed, its_random = terms.columns(episodes)
            fixed[:, place, self.places(name)] = its_fixed
            random[:, place, self.random_places(name)] = its_random
        return DesignMatrices(fixed, random)

    def check_distinct(self, episodes: pd.DataFrame, where: str) -> None:
        """Refuse fixed terms that these episodes cannot tell apart."""
        for terms in self.terms.values():
            terms.check_distinct(terms.fixed, terms.columns(episodes)[0], where)

    def check_random_terms(self, covariates: pd.DataFrame, participant: Indices) -> None:
        """A slope by participant needs people who each met more than one value."""
        first = first_in_condition(covariates, participant)
        for name, terms in self.terms.items():
            columns = pd.DataFrame(terms.columns(covariates.iloc[first])[1])
            is_between = columns.groupby(participant[first]).nunique().max() == 1
            if is_between.sum() > 1:
                raise InputError(
                    f"The term {terms.random[is_between.index[is_between][-1]]} of {name} is the "
                    "same in all of a person's episodes, so no one has a slope of their own. "
                    "Write (1 | participant)."
                )
        if self.random and np.bincount(participant).max() == 1:
            raise InputError(
                "Each participant has one response, so the spread between people cannot be told "
                "from the noise of a response. Leave out the term for participant."
            )

    def places(self, name: str) -> list[int]:
        """The places of a parameter's fixed terms among the coefficients."""
        return [place for place, (owner, _) in enumerate(self.fixed) if owner == name]

    def random_places(self, name: str) -> list[int]:
        return [place for place, (owner, _) in enumerate(self.random) if owner == name]

    def factor(self, coefficients: Any) -> Float[Any, "*fits deviations deviations"]:
        """L. It takes NumPy's arrays and JAX's alike."""
        size, count = len(self.random), len(self.entries[0])
        spreading = np.zeros((count, size, size))
        spreading[np.arange(count), *self.entries] = 1
        flat = coefficients[..., len(self.fixed) :] @ spreading.reshape(count, size**2)
        return flat.reshape(*coefficients.shape[:-1], size, size)

    def positions(self, levels: Any, xp: Any = np) -> Any:
        """The position of every parameter at these levels, as a likelihood takes them."""
        links = enumerate(self.links.values(), len(self.plain))
        following = [link.position(levels[..., at, None], xp) for at, link in links]
        return xp.concatenate([levels[..., : len(self.plain)], *following], axis=-1)

    def stretch(self, levels: Levels) -> Levels:
        """The derivative of `positions`."""
        stretch = np.ones(levels.shape)
        for place, link in enumerate(self.links.values(), len(self.plain)):
            stretch[..., place] = link.stretch(levels[..., place])
        return stretch

    def values(self, levels: Levels) -> dict[str, np.ndarray]:
        """Each parameter in its own units."""
        positions, values = self.positions(levels).clip(0, 1), {}
        for place, name in enumerate(self.parameters):
            scale = self.scales[name]
            values[name] = np.clip(scale._value(positions[..., place]), scale.lower, scale.upper)
        return values

    def coefficients(self, point: Coefficients) -> Coefficients:
        """The coefficients at a point of the unit cube, which is where a search moves."""
        return self.origin + point @ self.basis.T

    def point(self, coefficients: Coefficients) -> Coefficients:
        return (coefficients - self.origin) @ np.linalg.inv(self.basis).T

    def without_effects(self, values: Mapping[str, Any], spread: float = 0) -> Coefficients:
        """The coefficients that come nearest to giving every episode these values.

        Each random term has a `spread`, as a share of its parameter's typical range.
        """
        parts = [self.scales[name]._position(values[name])[..., None] for name in self.plain]
        for name, link in self.links.items():
            parts.append(np.asarray(link.level(values[name]))[..., None] * self._constant(name))
        of_factor = self.basis[len(self.fixed) :, len(self.fixed) :]
        entries = of_factor @ np.equal(*self.entries) * spread / _LARGEST_SPREAD
        parts.append(np.broadcast_to(entries, (*parts[0].shape[:-1], len(entries))))
        return np.concatenate(parts, axis=-1)

    def typical_widths(self) -> Float[np.ndarray, " size"]:
        """On each of the cube's axes, the step that moves a parameter across its typical range."""
        widths = np.ones(self.size)
        for name, link in self.links.items():
            widths[self.places(name)] = link.width / np.ptp(link.ends)
        widths[len(self.fixed) :] = np.where(np.equal(*self.entries), 1, 0.5) / _LARGEST_SPREAD
        return widths

    def largest_spreads(self) -> Float[np.ndarray, " deviations"]:
        """For each random term alone, an sd far beyond any that people could have."""
        sizes = [
            self.links[name].width / np.sqrt(np.mean(terms.columns(self.known)[1] ** 2, axis=0))
            for name, terms in self.terms.items()
        ]
        return _LARGEST_SPREAD * np.concatenate(sizes)

    def _constant(self, name: str) -> Float[np.ndarray, " terms"]:
        """The coefficients that come nearest to a level of 1 throughout."""
        columns = self.terms[name].columns(self.known)[0]
        return np.linalg.lstsq(columns, np.ones(len(columns)))[0].round(12)

    def _cube(self) -> tuple[Coefficients, Float[np.ndarray, "size size"]]:
        """The origin and the basis of the search's unit cube.

        Its axes are uncorrelated contrasts, so that a covariate's units do not matter.
        """
        origins, blocks = [np.zeros(len(self.plain))], [np.eye(len(self.plain))]
        mixing = np.zeros((len(self.random), len(self.random)))
        for name, terms in self.terms.items():
            (fixed, random), link = terms.columns(self.known), self.links[name]
            blocks.append(block := np.ptp(link.ends) * _uncorrelating(fixed))
            origins.append(np.mean(link.ends) * self._constant(name) - block.sum(axis=1) / 2)
            # Taken from the last column to the first, it is lower triangular, as L must stay.
            lower = _uncorrelating(random[:, ::-1])[::-1, ::-1]
            own = np.ix_(self.random_places(name), self.random_places(name))
            mixing[own] = _LARGEST_SPREAD * link.width * lower * np.sign(np.diag(lower))
        (row, column), is_diagonal = self.entries, np.equal(*self.entries)
        block = mixing[np.ix_(row, row)] * (column[:, None] == column)
        origins.append(block @ np.where(is_diagonal, 0, -1))
        blocks.append(block * np.where(is_diagonal, 1, 2))
        return np.concatenate(origins), block_diag(*blocks)


def _uncorrelating(
    columns: Float[np.ndarray, "episodes terms"],
) -> Float[np.ndarray, "terms terms"]:
    """The upper triangular matrix that makes these columns uncorrelated, with mean squares of 1."""
    return np.linalg.inv(np.linalg.qr(columns / np.sqrt(len(columns)), mode="r"))


def first_in_condition(covariates: pd.DataFrame, participant: Indices) -> Indices:
    """The first row of each participant in each of their conditions."""
    return distinct(tagged(participant, *(pd.factorize(it)[0] for _, it in covariates.items())))[0]


def per_person(covariates: pd.DataFrame, participant: Indices) -> pd.DataFrame:
    return covariates.iloc[first_in_condition(covariates, participant)].reset_index(drop=True)
