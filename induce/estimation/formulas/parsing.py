"""Checks a formula's text. It can name columns and a few transforms, and can never run code."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from induce.messages import InputError, log

TRANSFORMS = ("C", "center", "scale", "log", "sqrt")
FUNCTIONS = {"log": np.log, "sqrt": np.sqrt}
"""The transforms that the library `formulae` does not have itself."""
_EXAMPLE = '"noise ~ condition + age + (1 | participant)"'
_LONGEST, _MOST_PRODUCTS = 500, 6


class Formula(NamedTuple):
    """One formula that has been checked, and the columns that it needs."""

    parameter: str
    right: str
    """The text after the ~."""
    columns: tuple[str, ...]
    factors: tuple[str, ...]
    """The columns that `C` marks as factors."""
    numeric: tuple[str, ...]
    """The columns to which another transform applies."""
    fixed_columns: tuple[str, ...]
    """Those of the terms outside the random ones."""
    random_terms: tuple[str, ...]
    """What differs by participant, with `1` for the intercept."""

    def __str__(self) -> str:
        return f"{self.parameter} ~ {self.right}"

    @property
    def is_random(self) -> bool:
        return bool(self.random_terms)

    def without_effects(self) -> str:
        """The text of a formula with the same random terms, and no fixed one but the intercept."""
        terms = self.random_terms if "1" in self.random_terms else ("0", *self.random_terms)
        return f"{self.parameter} ~ ({' + '.join(terms)} | participant)"


def parse_all(texts: str | Iterable[str] | None) -> list[Formula]:
    """One text may hold several formulas, with semicolons between them."""
    texts = [texts] if isinstance(texts, str) else texts or ()
    formulas = [parse(part) for text in texts for part in str(text).split(";") if part.strip()]
    names = [each.parameter for each in formulas]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{twice[0]} has two formulas. Join their terms with +.")
    return formulas


def parse(text: str) -> Formula:
    """Check one formula's text, and find the columns that it names."""
    parameter, _, right = (part.strip() for part in text.partition("~"))
    if not parameter.isidentifier() or not right or len(right) > _LONGEST:
        raise InputError(f"{text!r} is no formula. Write one such as {_EXAMPLE}.")
    description = _described(text, right)
    for term in description.group_terms:
        if term.factor.name != "participant":
            raise InputError(
                f"In {text!r}, effects can vary only by participant, not by {term.factor.name}. If "
                f"that is your name for them, write participant in the formula, and give "
                f"--column participant={term.factor.name}."
            )
    if _without_names(right).count("|") > 1:
        log.warning(f"The random terms of {parameter} are correlated, though written apart.")
    terms = [*description.common_terms, *(each.expr for each in description.group_terms)]
    parts = [part for term in terms for part in getattr(term, "components", ())]
    uses = [_use(text, getattr(part, "call", part)) for part in parts]
    if any(column == "participant" for column, _ in uses):
        raise InputError(f"In {text!r}, write (1 | participant) for people who differ.")

    def columns(*transforms: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(column for column, used in uses if used in transforms))

    in_fixed = sum(len(getattr(term, "components", ())) for term in description.common_terms)
    return Formula(
        parameter,
        right,
        columns=columns("", *TRANSFORMS),
        factors=columns("C"),
        numeric=columns(*TRANSFORMS[1:]),
        fixed_columns=tuple(dict.fromkeys(column for column, _ in uses[:in_fixed])),
        random_terms=tuple(_as_written(each.expr) for each in description.group_terms),
    )


def _described(text: str, right: str) -> Any:
    """The library's terms. Making them evaluates nothing."""
    from formulae import model_description  # It is slow to import.
    from formulae.parser import Parser
    from formulae.scanner import Scanner

    if right.count("*") > _MOST_PRODUCTS:
        raise InputError(f"{text!r} crosses too many columns. The most is {_MOST_PRODUCTS + 1}.")
    if "**" in (signs := _without_names(right)):
        raise InputError(f"{text!r} has a power. Add that as a column of the table, and name it.")
    if "||" in signs:
        raise InputError(f"{text!r} has ||, but random terms are always correlated. Write one |.")
    try:
        (parser := Parser(Scanner(right).scan())).parse()
        # The library would ignore whatever follows the last whole term.
        if not parser.at_end():
            raise ValueError(f"{parser.peek().lexeme!r} needs a + before it.")
        description = model_description(right)
    except Exception as error:  # It raises many kinds.
        raise InputError(
            f"{text!r} cannot be read: {error} Write a formula such as {_EXAMPLE}, with any name "
            "that has a space between backticks."
        ) from error
    if description.response is not None or not description.common_terms:
        raise InputError(f"{text!r} needs one ~, and at least one term outside the random ones.")
    return description


def _as_written(term: Any) -> str:
    """A term of the library's as text. Only the intercept has no components."""
    names = (each.name for each in getattr(term, "components", ()))
    return ":".join(it if it.isidentifier() or "(" in it else f"`{it}`" for it in names) or "1"


def _without_names(right: str) -> str:
    """The text without the names between backticks, which may hold any sign."""
    return "".join(right.split("`")[::2])


def _use(text: str, part: Any) -> tuple[str, str]:
    """The column that a part of a term names, and the transform that is applied to it first."""
    if not hasattr(part, "callee"):
        if not isinstance(name := getattr(part, "name", None), str):
            raise InputError(f"{text!r} has a number or a sum where a column's name should be.")
        return name, ""
    if part.callee not in TRANSFORMS or len(part.args) != 1 or part.kwargs:
        raise InputError(
            f"{text!r} uses {part.callee}(…). A formula may apply only {', '.join(TRANSFORMS)}, "
            "each to one column. Compute anything else as a column of the table."
        )
    column, inner = _use(text, part.args[0])
    return column, inner or part.callee
