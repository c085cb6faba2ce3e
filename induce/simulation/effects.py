"""Simulated people whose parameters follow formulas."""

import itertools
import math
from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd
from jaxtyping import Float

from induce.estimation.formulas.fitted import Fitted
from induce.estimation.formulas.parsing import Formula
from induce.estimation.formulas.regression import Coefficients, Regression, per_person
from induce.estimation.formulas.terms import has_levels
from induce.execution.devices import Context
from induce.execution.episodes import distinct, tagged
from induce.io.covariates import EpisodeRows, by_identity, rows_for
from induce.io.table import Codes, Table
from induce.messages import InputError, log
from induce.options import Names, split_names
from induce.simulation.experiment import Cohort, Experiment
from induce.simulation.population import personal_keys

Groups = Mapping[str, Names] | None
Effects = Mapping[str, float | str] | None
_MOST_NUMBERS, _UNEVEN = 2**32, 1.5
_ENOUGH_FOR_EACH_GROUP = 2
_GOLDEN_RATIO = (1 + 5**0.5) / 2
"""The fractional parts of its successive multiples are as evenly spread as any can be."""


class Assignment:
    """The conditions that simulated people are in: the design's own, crossed with any `groups`."""

    def __init__(self, experiment: Experiment, formulas: Sequence[Formula], groups: Groups) -> None:
        self.groups = {name: split_names(levels) for name, levels in (groups or {}).items()}
        rows, self._lists = experiment.episode_rows, experiment.lists
        assert rows is not None
        for name, levels in self.groups.items():
            _check_group(name, levels, rows.table)
        crossed = pd.DataFrame(itertools.product(*self.groups.values()), columns=[*self.groups])
        self._crossed = crossed.assign(**{name: _as_read(crossed[name]) for name in self.groups})
        identities = rows.identities[distinct(tagged(*rows.identities.T))[0]]
        columns = [name for each in formulas for name in each.columns if name not in self.groups]
        for name in columns:
            if not rows.table.has(name) and name not in rows.table.renamed.values():
                raise InputError(
                    f"The design has no column {name!r}. Add it, or deal people into groups with "
                    f"--groups {name}=LEVEL,LEVEL."
                )
        self._design = rows.covariates(columns, identities).set_axis(by_identity(identities))
        self._strata = _strata(self._design)
        self.cells = len(self._crossed) * len(self._strata)
        """The number of conditions between people."""
        self.everyone = len(self._crossed) * self._lists
        """How many people it takes to give each of the design's participants each group."""
        number, count = np.arange(self.everyone), len(self._crossed)
        # People take the groups in turn, and skip one whenever their pairs with lists would repeat.
        self._group = (number + number // math.lcm(self._lists, count)) % count
        self._number = np.empty((self._lists, count), int)
        """The first person with each list and group."""
        self._number[number % self._lists, self._group] = number

    def note_evening(self) -> None:
        """Warn if the design's conditions are far from equal, which `balanced` ones are."""
        sizes = sorted(map(len, self._strata))
        if sizes[-1] > _UNEVEN * sizes[0]:
            log.warning(
                f"The design's conditions have from {sizes[0]} to {sizes[-1]} people, but each "
                "simulated study has equal numbers. Unequal ones would give less power."
            )

    def note_confounds(self, rows: EpisodeRows, count: int) -> None:
        """Warn if the groups of the first `count` people follow a condition of the design."""
        if not self.groups or count >= self.everyone:
            return
        cells = rows.table.cells.iloc[rows.rows]
        # A column of objects can hold lists, which can only be counted as text.
        objects = [name for name, it in cells.items() if pd.api.types.is_object_dtype(it)]
        people = cells.astype(dict.fromkeys(objects, str)).groupby(rows.identities[:, 0])
        between = people.first().loc[:, people.nunique().max() == 1]
        for name, levels in between.iloc[np.arange(count) % self._lists].items():
            counts = pd.crosstab(levels.to_numpy(), self._group[:count])
            # By chance, a level of few people often lacks a group.
            is_large = count >= _ENOUGH_FOR_EACH_GROUP * counts.size > 0
            if is_large and (counts == 0).any(axis="columns").all():
                log.warning(
                    f"People take the groups in turn, so the groups follow the design's {name!r}. "
                    f"Simulate a multiple of {self.everyone:,} people, or add the groups to the "
                    "design as a column."
                )

    def known(self) -> pd.DataFrame:
        """Every condition that a simulated person can be in, as a `Regression` needs them."""
        rows = per_person(self._design, self._design.index.get_level_values(0).to_numpy())
        return rows.merge(self._crossed, how="cross")

    def covariates(self, cohort: Cohort) -> pd.DataFrame:
        """The formulas' columns, for each of the cohort's rows."""
        design = self._design.iloc[rows_for(self._design, cohort.origins)].reset_index(drop=True)
        return design.join(self.groups_of(cohort))

    def groups_of(self, cohort: Cohort) -> pd.DataFrame:
        """The level of each of the `groups`, for each of the cohort's rows."""
        turn = self._group[cohort.identities[:, 0] % self.everyone]
        return self._crossed.iloc[turn].reset_index(drop=True)

    def balanced(self, repeats: Codes, sizes: Codes) -> Codes:
        """Numbers for the people of a study of each size in each repeat, with even conditions.

        Each study takes the design's people from where the last one of its size left off.
        """
        in_cell = -(-sizes // self.cells)
        size = np.tile(np.arange(len(sizes)).repeat(sizes), len(repeats))
        seat = np.tile(np.concatenate([np.arange(each) for each in sizes]), len(repeats))
        repeat = repeats.repeat(sizes.sum())
        turn = (repeat * len(sizes) + size) * self.cells * in_cell.max() + seat
        member = repeat * in_cell[size] + seat // self.cells
        stratum, lists = turn // len(self._crossed) % len(self._strata), np.empty_like(turn)
        for place, members in enumerate(self._strata):
            lists[stratum == place] = members[member[stratum == place] % len(members)]
        cycle, group = np.divmod(turn, len(self._crossed))
        if (numbers := cycle * self.everyone + self._number[lists, group]).max() >= _MOST_NUMBERS:
            raise InputError("That is too many people for this design. Use fewer studies.")
        return numbers


def _check_group(name: str, levels: list[str], design: Table) -> None:
    if design.has(name) or name == "participant":
        raise InputError(f"The group {name!r} needs a name that the design does not use.")
    if len(set(levels)) < max(len(levels), 2):
        raise InputError(
            f"The group {name!r} needs two or more different levels, as in --groups age=young,old. "
            "To simulate one level alone, add it to the design as a column."
        )


class Truth(NamedTuple):
    """The formulas that simulated people follow, with their true coefficients."""

    regression: Regression
    assignment: Assignment
    coefficients: Float[np.ndarray, "*people size"]

    def values(
        self, cohort: Cohort, individual_values: pd.DataFrame, context: Context
    ) -> pd.DataFrame:
        """The people's values, with those that follow formulas, in each of their episodes."""
        regression, count = self.regression, len(self.regression.random)
        first = distinct(tagged(*cohort.identities.T))[0]
        person, identities = cohort.person[first], cohort.identities[first]
        keys = personal_keys(context.key, individual_values.index.to_numpy(), "deviations")
        u = np.asarray(jax.vmap(lambda key: jax.random.normal(key, (count,)))(keys))
        coefficients = np.broadcast_to(self.coefficients, (len(u), regression.size))
        deviations = np.einsum("nab,nb->na", regression.factor(coefficients), u)
        matrices = regression.matrices(self.assignment.covariates(cohort).iloc[first])
        values = regression.values(matrices.levels(coefficients[person], deviations[person]))
        table = individual_values.iloc[person].set_axis(by_identity(identities))
        return table.assign(**{name: values[name] for name in regression.terms})


def with_fitted(
    regression: Regression,
    episodes: pd.DataFrame,
    coefficients: Coefficients,
    fitted: Fitted,
    settings: Container[str],
) -> Coefficients:
    """The coefficients, with a saved fit's effects as nearly as the formulas can express them.

    They go by meaning and not by name, since these `episodes` may have another first level or
    another mean. A parameter among the `settings` keeps its own intercept.
    """
    coefficients, known = coefficients.copy(), fitted.regression
    factor = np.zeros((len(regression.random), len(known.random)))
    for name in (each for each in regression.terms if each in known.terms):
        fixed, random = known.terms[name].as_sums_of(regression.terms[name], episodes)
        is_taken = fixed.any(axis=1)
        if name in settings:
            is_taken &= np.array(terms := regression.terms[name].fixed) != "Intercept"
            if "Intercept" not in terms and is_taken.any():
                raise InputError(
                    f"The formula for {name} has no intercept to set. Change one of its terms, as "
                    f'with --effect "{name}:{terms[np.argmax(is_taken)]}=VALUE".'
                )
        places = np.array(regression.places(name))[is_taken]
        coefficients[places] = fixed[is_taken] @ fitted.coefficients[known.places(name)]
        own = known.factor(fitted.coefficients)[known.random_places(name)]
        factor[regression.random_places(name)] = random @ own
    coefficients[len(regression.fixed) :] = _triangular(factor)[regression.entries]
    return coefficients


def _triangular(factor: Float[np.ndarray, "terms any"]) -> Float[np.ndarray, "terms terms"]:
    """The lower triangular factor of the same covariance, whose sds may be of any size or zero."""
    sds = np.linalg.norm(factor, axis=1, keepdims=True)
    rows = factor / np.where(sds > 0, sds, 1)
    return sds * np.linalg.cholesky(rows @ rows.T + 1e-12 * np.eye(len(rows)))


def matching(regression: Regression, text: str) -> list[tuple[str, str]]:
    """The terms that `parameter:term`, or a term alone, may mean. Spaces do not count."""
    return [
        (name, term)
        for name, term in regression.fixed + regression.random
        if term
        and text.replace(" ", "") in (each.replace(" ", "") for each in (term, f"{name}:{term}"))
    ]


def with_stated(
    regression: Regression, coefficients: Coefficients, effects: Effects
) -> Coefficients:
    """The coefficients, with the value of each stated fixed term and the sd of each random one."""
    coefficients, count = coefficients.copy(), len(regression.fixed)
    for text, value in (effects or {}).items():
        if len(matches := matching(regression, text)) != 1:
            names = regression.term_names
            raise InputError(f"{text!r} does not name one term. Choose from: {', '.join(names)}.")
        number = float(pd.to_numeric(pd.Series([value]), errors="coerce").iloc[0])
        is_random = (term := matches[0]) in regression.random
        if not np.isfinite(number) or (is_random and number < 0):
            raise InputError(
                f"The effect {text} is a number, and an sd is not negative: {value!r}."
            )
        if not is_random:
            coefficients[..., regression.fixed.index(term)] = number
            continue
        # The row of L keeps its direction, and so the term its correlations.
        row = count + np.flatnonzero(regression.entries[0] == regression.random.index(term))
        coefficients[..., row[-1]] += ~coefficients[..., row].any(axis=-1)
        coefficients[..., row] *= number / np.linalg.norm(
            coefficients[..., row], axis=-1, keepdims=True
        )
    return coefficients


def _as_read(levels: pd.Series) -> pd.Series:
    """The levels as a fit would read them from a file: numbers, or words in alphabetical order."""
    if np.isfinite(numbers := pd.to_numeric(levels.astype(object), errors="coerce")).all():
        return numbers
    return levels.astype(pd.CategoricalDtype(sorted(set(levels), key=str.casefold)))


def _strata(design: pd.DataFrame) -> list[Codes]:
    """The design's participants, by the levels that they have throughout."""
    people = design.groupby(level=0)
    factors = [str(name) for name, column in design.items() if has_levels(column)]
    between = [name for name in factors if people[name].nunique().max() == 1]
    means = design.drop(columns=factors).groupby(level=0).mean()
    strata = means.groupby(
        [people[name].first() for name in between] or np.zeros(len(means)), observed=True
    )
    return [_spread_out(each) for _, each in strata]


def _spread_out(covariates: pd.DataFrame) -> Codes:
    """The people, in an order in which any stretch covers the design and the range of covariates.

    Each study takes such a stretch. A design is often sorted by condition, age or dose, or has its
    lists in rotation, which a regular step through it could match. So equals are shuffled.
    """
    differing = [str(name) for name, it in covariates.items() if np.ptp(it) > 1e-9 * it.abs().max()]
    ranks = np.argsort(np.argsort(np.arange(len(covariates)) * _GOLDEN_RATIO % 1))
    shuffled = covariates.sample(frac=1, random_state=0)
    return shuffled.sort_values(differing, kind="stable").index.to_numpy()[ranks]
