"""The trials behind judgements of one cause among several, and their columns in a table."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

import causal
from causal.contingency import DIRECTIONS
from causal.several.patterns import MOST_CAUSES
from induce.causal.episode import Causes
from induce.execution.episodes import Tags, tagged
from induce.io import slips
from induce.io.table import Codes, Flags, Table
from induce.messages import InputError, log

COUNTED = r"(?:no_)?effect\(([\w ]*)\)"
"""The name of a column that counts one outcome of the causes in its brackets."""
LARGEST_COUNT, _MOST_COUNTS = 1e12, 10**8


class Several(NamedTuple):
    """For each judgement, the outcomes under each pattern of causes, and which cause is judged."""

    names: tuple[str, ...]
    present: Bool[np.ndarray, "patterns causes"]
    outcomes: Float[np.ndarray, "size patterns 2"]
    preventive: Bool[np.ndarray, "size causes"]
    judged: Int[np.ndarray, " size"]

    def take(self, rows: np.ndarray) -> "Several":
        return Several(self.names, self.present, *(each[rows] for each in self[2:]))

    def marginal(self) -> Float[np.ndarray, "size 4"]:
        """a, b, c and d of the judged cause, whatever the others did."""
        sides = np.stack([self.present, ~self.present]).T[self.judged]
        return np.einsum("nps,npo->nso", sides, self.outcomes).reshape(-1, 4)

    def directions(self) -> Codes:
        return self.preventive[np.arange(len(self.judged)), self.judged].astype(int)

    def evidence(self) -> Float[np.ndarray, "size numbers"]:
        """All that the posterior over graphs depends on."""
        return np.hstack([self.outcomes.reshape(len(self.judged), -1), self.preventive])

    def stacked(self) -> Causes:
        """The judgements as a model's `Causes`, along a first axis."""
        present = np.broadcast_to(self.present, (len(self.judged), *self.present.shape))
        arrays: list[Any] = [present, self.outcomes, self.preventive, self.judged]
        return Causes(causal.Patterns(*arrays[:3]), arrays[3])

    def labels(self) -> dict[str, Any]:
        return {"judged": np.array(self.names)[self.judged]}

    def columns(self) -> dict[str, Any]:
        """The rest of what `read_counted` needs to make this again."""
        names, words = np.array(self.names), np.array(DIRECTIONS)[self.preventive.astype(int)]
        columns = {f"direction_{name}": words[:, i] for i, name in enumerate(names)}
        for pattern, outcomes in zip(self.present, self.outcomes.transpose(1, 2, 0), strict=True):
            inside = " ".join(names[pattern])
            columns |= {f"effect({inside})": outcomes[0], f"no_effect({inside})": outcomes[1]}
        return columns


def cause_roles(table: Table) -> dict[str, str]:
    """The role of each cause's column of trials, by the cause's name."""
    if table.has("cause"):
        return {}
    return {role[5:].lstrip("_"): role for role in table.roles(r"cause_\w+|cause\d+")}


def check_size(table: Table, names: tuple[str, ...], counts: int = 0) -> None:
    """Refuse more causes, or more counts, than can be held."""
    if len(names) > MOST_CAUSES:
        raise InputError(
            f"{table.name} has {len(names)} causes, which is past the limit of {MOST_CAUSES}. If "
            "each task has its own few, let the tasks share the same columns."
        )
    if counts > _MOST_COUNTS:
        raise InputError(f"{table.name} needs over {_MOST_COUNTS:,} counts. Split it into parts.")


def judged_causes(table: Table, names: tuple[str, ...], empty: int | None) -> Codes:
    meanings = {name: place for place, name in enumerate(names)}
    return table.choices("judged", meanings, empty)


def direction_roles(table: Table, name: str) -> list[str]:
    """The table's columns that may give a cause's direction, with the cause's own first."""
    return list(filter(table.has, (f"direction_{name}", f"direction{name}", "direction")))


def warn_of_near_misses(table: Table, names: tuple[str, ...]) -> None:
    """Columns that look as if they describe a cause, and that no model will see."""
    used = [*cause_roles(table).values(), *table.roles(COUNTED)]
    used += [role for name in names for role in direction_roles(table, name)]
    pattern = r"(cause|direction)[_\d].*|(no_)?effect\(.*"
    alike = table.roles(f"{pattern}|intervened" if names else pattern)
    if unused := [repr(it) for it in alike if it.lower() not in map(str.lower, used)]:
        log.warning(
            f"Not used: {', '.join(unused)}. One cause is cause, with intervened. Several are "
            "named in letters, digits and _, as in cause_A, direction_A or effect(A B)."
        )


def own_directions(
    table: Table, names: tuple[str, ...], evidence: np.ndarray | None = None
) -> Int[np.ndarray, "rows causes"]:
    """Each cause's direction, from `direction_<name>` or else `direction`; −1 if neither says.

    If each row is a judgement of some `evidence`, a cause keeps the direction that it is judged in.
    """
    own = np.full((len(table), len(names)), -1)
    if has_questions := table.has("direction") and table.has("judged"):
        judged = judged_causes(table, names, -1)
        numbers = () if evidence is None else evidence.reshape(len(table), -1).T
        same_trials = tagged(table.episodes()[0], *numbers)
    for place, name in enumerate(names):
        for role in direction_roles(table, name):
            stated = table.choices(role, {"generative": 0, "preventive": 1}, -1)
            if role == "direction" and has_questions:
                is_anothers = (judged >= 0) & (judged != place)
                _note_borrowed(table, name, stated, is_anothers, own[:, place] >= 0, same_trials)
                if evidence is not None:
                    stated = _as_judged(table, stated, name, judged == place, same_trials)
            own[:, place] = np.where(own[:, place] < 0, stated, own[:, place])
    return own


def _note_borrowed(
    table: Table, name: str, stated: Codes, is_anothers: Flags, has_own: Flags, same_trials: Tags
) -> None:
    """Warn if a cause counts as preventive only because a question about another cause was."""
    is_described = has_own | ((stated >= 0) & ~is_anothers)
    is_ever_described = pd.Series(is_described).groupby(same_trials).transform("any").to_numpy()
    if (is_borrowed := (stated == 1) & ~is_ever_described).any():
        log.warning(
            f"{table.places(is_borrowed, 'direction')}: no row gives {name} a direction of its "
            f"own, so it is taken to prevent the effect too. If it does not, add a column "
            f"direction_{name} that says generative."
        )


def _as_judged(
    table: Table, stated: Codes, name: str, is_judged: Flags, same_trials: Tags
) -> Codes:
    """The direction on which an episode's judgements of one cause agree, or else the row's own."""
    judgements = pd.Series(stated).where(is_judged & (stated >= 0)).groupby(same_trials)
    agreed = judgements.transform("min").where(judgements.transform("nunique") == 1)
    own = np.where(agreed.isna() | is_judged, stated, agreed).astype(int)
    if (is_other := (own != stated) & (stated >= 0)).any():
        log.warning(
            f"{table.places(is_other, 'direction')}: this is taken as the judged cause's, and "
            f"{name} keeps the direction that it is judged in. To be sure, add direction_{name}."
        )
    return own


def prevents(directions: np.ndarray, otherwise: str) -> np.ndarray:
    """Whether each cause is preventive. One with no direction of its own takes `otherwise`."""
    if otherwise == "either":
        raise InputError("Each of several causes is generative or preventive, not either.")
    return np.where(directions >= 0, directions == 1, otherwise == "preventive")


def read_counted(table: Table, direction: str) -> Several:
    """Read a table whose columns, such as `effect(A B)`, count the outcomes of each pattern."""
    roles = table.roles(COUNTED)
    members = [re.sub(COUNTED, r"\1", role, flags=re.I).split() for role in roles]
    declared = [role.partition("_")[2] for role in table.roles(r"direction_\w+")]
    spellings: dict[str, str] = {}
    for name in (*declared, *(name for each in members for name in each)):
        spellings.setdefault(name.lower(), name)
    if not (names := tuple(spellings.values())):
        raise InputError(f"{table.name} names no cause. Add a column such as effect(A).")
    check_size(table, names)
    listed = np.array([[name in map(str.lower, each) for name in spellings] for each in members])
    present, pattern = np.unique(listed, axis=0, return_inverse=True)
    outcomes = np.zeros((len(table), len(present), 2))
    for role, place in zip(roles, pattern, strict=True):
        counts = table.numbers(role)
        complaint = f"is no count. Write one from 0 to {LARGEST_COUNT:g}."
        table.refuse(~((counts >= 0) & (counts <= LARGEST_COUNT)), role, complaint)
        outcomes[:, place, int(role.lower().startswith("no_"))] += counts
    slips.note_totals(table, [*outcomes.reshape(len(table), -1).T])
    preventive = prevents(own_directions(table, names, outcomes), direction)
    return Several(names, present, outcomes, preventive, judged_causes(table, names, None))
