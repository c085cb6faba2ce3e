"""One formula's terms, as columns of numbers for any episodes."""

from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from induce.estimation.formulas.parsing import FUNCTIONS, Formula
from induce.io.text import places_among
from induce.messages import InputError, counted, log

Columns = Float[np.ndarray, "episodes terms"]
Weights = Float[np.ndarray, "other_terms terms"]
MOST_TERMS, MOST_RANDOM_TERMS = 100, 6
_MOST_CROSSED, _LEAST_AVERAGED = 2**17, 256
"""Past the first number of rows, a random sample of at least the second stands for a fit's."""
_ONE_PERSON = "all"
"""Given one participant, the library's random effects are just the columns that each person has."""


class Terms:
    """One formula, applied to the episodes that are `known`.

    Those settle each factor's levels, and what a transform centres on. They have each column that
    the formula names, and a factor's is categorical.
    """

    def __init__(self, formula: Formula, known: pd.DataFrame) -> None:
        from formulae import design_matrices  # It is slow to import.
        from formulae.environment import Environment

        self.formula, self._known = formula, known[list(formula.columns)]
        self._check_columns()
        try:
            with np.errstate(all="ignore"):
                # By default, a formula would see this module's own names.
                frame, names = self._for_library(known), Environment([FUNCTIONS])
                self._design = design_matrices(formula.right, frame, "error", names, {})
        except Exception as error:  # It raises many kinds.
            raise InputError(f"{str(formula)!r} cannot be applied: {error}") from error
        self._each_level = frame.drop_duplicates(["participant", *formula.factors])
        self.fixed: list[str] = [n for it in self._design.common.terms.values() for n in it.labels]
        random = self._design.group.terms.values() if formula.is_random else ()
        self.random = [n.removesuffix(f"[{_ONE_PERSON}]") for it in random for n in it.labels]
        if len(self.fixed) > MOST_TERMS or len(self.random) > MOST_RANDOM_TERMS:
            raise InputError(
                f"{str(formula)!r} has {len(self.fixed)} terms and {len(self.random)} random ones. "
                f"The most are {MOST_TERMS} and {MOST_RANDOM_TERMS}."
            )
        for names, columns in zip((self.fixed, self.random), self.columns(known), strict=True):
            self.check_distinct(names, columns)

    def columns(self, episodes: pd.DataFrame) -> tuple[Columns, Columns]:
        """The design matrices of the fixed terms and of the random ones."""
        # The library's C refuses a table that lacks some level, so known rows go along.
        frame = pd.concat([self._for_library(episodes), self._each_level], ignore_index=True)
        random = np.zeros((len(frame), 0))
        with np.errstate(all="ignore"):
            fixed = np.asarray(self._design.common.evaluate_new_data(frame).design_matrix, float)
            if self.formula.is_random:
                random = self._design.group.evaluate_new_data(frame).design_matrix.toarray()
        is_finite = np.isfinite(np.hstack([fixed, random])).all(axis=0)
        if not is_finite.all():
            term = [*self.fixed, *self.random][np.argmin(is_finite)]
            raise InputError(
                f"The term {term} of {self.formula.parameter} is not a finite number in every "
                "episode. A logarithm needs values above zero, and a root needs none below."
            )
        return fixed[: len(episodes)], random[: len(episodes)]

    def as_sums_of(self, other: "Terms", episodes: pd.DataFrame) -> tuple[Weights, Weights]:
        """Each fixed and each random term, as the nearest sum of another formula's.

        So a column that these episodes lack is averaged over, as it was among the known ones.
        """
        shares = np.ones(len(episodes))
        if lacking := [name for name in self._known if name not in episodes]:
            counts = self._known.groupby(lacking, observed=True).size()
            if len(counts) > (most := max(_MOST_CROSSED // len(episodes), _LEAST_AVERAGED)):
                counts = counts.sample(most, random_state=0)
            shares = np.tile(counts.to_numpy(), len(episodes))
            episodes = episodes.merge(counts.index.to_frame(index=False), how="cross")
        pairs = zip(self.columns(self._as_known(episodes)), other.columns(episodes), strict=True)
        roots = np.sqrt(shares)[:, None]
        fixed, random = (_weights(roots * own, roots * others) for own, others in pairs)
        return fixed, random

    def crossed(self) -> list[tuple[str, ...]]:
        """The factors of each fixed term that has any: one alone, or those of an interaction."""
        factors = [name for name in self.formula.fixed_columns if has_levels(self._known[name])]
        used = (term.var_names for term in self._design.common.terms.values())
        return [*filter(None, (tuple(name for name in factors if name in each) for each in used))]

    def conditions(self) -> pd.DataFrame:
        """Each combination of levels that has data, with any other numbers at their mean."""
        known = self._known
        factors = [name for name in self.formula.fixed_columns if has_levels(known[name])]
        rows = known.drop_duplicates(factors).sort_values(factors) if factors else known[:1]
        labels = [
            ", ".join(f"{name}={_text(row[name])}" for name in factors)
            for _, row in rows.iterrows()
        ]
        means = {str(name): it.mean() for name, it in known.items() if not has_levels(it)}
        return rows.assign(**means).set_axis(labels)

    def check_distinct(self, names: list[str], columns: Columns, where: str = "") -> None:
        """Refuse terms that these episodes cannot tell apart."""
        sizes = np.linalg.norm(columns, axis=0)
        if (sizes == 0).any():
            name = names[np.argmax(sizes == 0)]
            raise InputError(
                f"The term {name} of {self.formula.parameter} has no data{where}. Leave it out of "
                "the formula, or give that condition some responses."
            )
        if not names:
            return
        _, values, axes = np.linalg.svd(np.linalg.qr(columns / sizes, mode="r"))
        if len(values) < len(names) or values[-1] < 1e-7:
            involved = ", ".join(np.array(names)[np.abs(axes[-1]) > 1e-4])
            # The library gives a factor on the left of / a term for every level.
            nesting = " Write a / b as a + a:b." if "/" in self.formula.right else ""
            raise InputError(
                f"These terms of {self.formula.parameter} are collinear{where}, so no data can "
                f"tell them apart: {involved}. Leave one out, or fill the empty cell of the design."
                f"{nesting}"
            )

    def _check_columns(self) -> None:
        """Refuse a column that the formula could not use."""
        for name, column in self._known.items():
            if is_factor(column) and name in self.formula.numeric:
                raise InputError(f"{str(self.formula)!r} needs numbers in the column {name!r}.")
            if is_factor(column) and (empty := column.value_counts().loc[lambda n: n == 0]).size:
                raise InputError(
                    f"The level {empty.index[0]!r} of {name!r} has no responses. Set its rows "
                    f"aside, as with --where {name}!={empty.index[0]}"
                )
            if column.nunique() < 2 or (is_factor(column) and column.nunique() > MOST_TERMS):
                raise InputError(
                    f"The column {name!r} has {counted(column.nunique(), 'distinct value')}. A "
                    f"formula needs at least 2, and a factor may have up to {MOST_TERMS}."
                )

    def _as_known(self, episodes: pd.DataFrame) -> pd.DataFrame:
        """The episodes, with the first level in place of any that is not known here."""
        episodes = episodes.copy()
        for name, column in self._known.select_dtypes("category").items():
            words = _as_levels(str(name), episodes[name], levels := list(column.cat.categories))
            if new := sorted(set(words) - set(levels)):
                log.warning(
                    f"The fit has not met {', '.join(map(repr, new))} in {name!r}, and gives it "
                    f"the value of {levels[0]!r}. The fit's levels are: {', '.join(levels)}."
                )
            episodes[name] = words.replace(new, levels[0]).astype(column.dtype)
        return episodes

    def _for_library(self, episodes: pd.DataFrame) -> pd.DataFrame:
        """The episodes as the formula library takes them, with the levels that are known."""
        frame: dict[Any, Any] = {"participant": [_ONE_PERSON] * len(episodes)}
        for name, known in self._known.items():
            column = episodes[name]
            if not is_factor(known):
                if is_factor(column):
                    raise InputError(f"The column {name!r} had numbers in the fit, and has words.")
                frame[name] = column.to_numpy(float)
                continue
            levels = list(known.cat.categories)
            words = _as_levels(str(name), column, levels)
            if not (is_known := words.isin(levels)).all():
                raise InputError(
                    f"The column {name!r} has the level {words[~is_known].iloc[0]!r}, which the "
                    f"fit has not met. Its levels are: {', '.join(levels)}."
                )
            frame[name] = pd.Categorical(words, levels, ordered=True)
        return pd.DataFrame(frame)


def _weights(wanted: Columns, given: Columns) -> Weights:
    """Those of the `given` columns that come nearest to each of the `wanted`."""
    sizes, least = np.linalg.norm(given, axis=0), 1e-8 * np.linalg.norm(wanted, axis=0)
    weights = np.linalg.lstsq(given / sizes, wanted)[0]
    return weights * (np.abs(weights) > least) / sizes[:, None]


def is_effect(term: str) -> bool:
    """Whether a fixed term is a difference or a slope, and not a parameter's own level."""
    return term not in ("", "Intercept")


def is_factor(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def has_levels(column: pd.Series) -> bool:
    """A column with only two numbers makes two conditions, as a factor would."""
    return is_factor(column) or column.nunique() == 2


def as_factor(column: pd.Series) -> pd.Series:
    """Numbers become levels, in their order."""
    if is_factor(column):
        return column
    return column.astype("category").cat.rename_categories(_text)


def _as_levels(name: str, column: pd.Series, levels: list[str]) -> pd.Series:
    """A factor's column as words. A table with only some of its levels may be read as numbers."""
    words = column.map(_text).astype(object)
    if is_factor(column):
        given = list(words.unique())
        known = zip(given, places_among(given, levels), strict=True)
        return words.replace({word: levels[place] for word, place in known if place >= 0})
    pointed = [level.replace(",", ".") for level in levels]
    as_read = pd.Series(pd.to_numeric(pointed, errors="coerce"), levels).map(_text)
    as_read = as_read[as_read.isin(words)]
    if len(alike := as_read.index[as_read.duplicated(keep=False)]):
        raise InputError(
            f"The levels {' and '.join(alike)} of {name!r} are the same number, so a column of "
            "numbers cannot tell them apart. Rename them, and fit again."
        )
    return words.replace(dict(zip(as_read, as_read.index, strict=True)))


def _text(value: Any) -> str:
    return value if isinstance(value, str) else f"{value:.15g}"
