"""A causal table, of counts or of single trials, checked and turned into numbers."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from causal.contingency import DIRECTIONS
from induce.causal.reading import several
from induce.causal.reading.scripted import Scripted, Scripts, with_order
from induce.causal.reading.several import LARGEST_COUNT
from induce.causal.reading.tables import CELLS, INTERVENED, Tables
from induce.causal.reading.trials import IS_PRESENT, CountedTrials
from induce.datasets.tables import published
from induce.io import slips
from induce.io.covariates import EpisodeRows
from induce.io.results import making_way
from induce.io.table import Codes, Flags, Numbers, Table
from induce.messages import InputError, check_choice, check_range, log
from induce.verbs.request import Request

Range = tuple[float, float]
HITS = ("hits_cause", "total_cause", "hits_no_cause", "total_no_cause")
_ROLES = (
    "a|b|c|d|cause|effect|participant|task|direction|"
    "prior|prior_min|prior_max|rating|rating_min|rating_max|"
    r"intervened|judged|cause_\w+|cause\d+|direction_\w+|direction\d+|"
    r"effect\([\w ]*\)|no_effect\([\w ]*\)|" + "|".join((*INTERVENED, *HITS, "sequence"))
)
_FORMS = (
    f"Give the counts a, b, c and d; or {', '.join(HITS)}; or a row for each trial, with cause and "
    "effect; or a sequence such as 'AB+ A+ ?'. Name your own columns with --column ROLE=NAME. If "
    "the design is in another table, add --join FILE. If each rating has a column, add --wide."
)
_ROW_FOR_EACH_RATING = (
    " If they are ratings of one run of trials, give each rating a row, with the trials in a "
    "column sequence, such as 'AB+ ? A+ ?'."
)
_PUBLISHED = {
    "buehner2003": "buehner2003_exp1",
    "perales2007": "perales2007",
    "tenenbaum2000": "tenenbaum2000_contingencies",
}


class Judgements(NamedTuple):
    """One entry per contingency table."""

    table: Table
    inputs: pd.DataFrame
    tables: Tables
    rows: Codes
    """The first row of each in `table`."""
    rating: Numbers
    identities: Int[np.ndarray, "rows 2"]

    @property
    def episode_rows(self) -> EpisodeRows:
        return EpisodeRows(self.table, self.rows, self.identities, _ROW_FOR_EACH_RATING)


def read_judgements(request: Request, source: Any = None) -> Judgements:
    """Read the request's table, or another `source`, in any of its forms or by a published name."""
    source = request.source if source is None else source
    direction, prior_range = request.direction, request.prior_range
    if isinstance(source, str) and source in _PUBLISHED:
        source = published(_PUBLISHED[source]).drop(columns=["n", "rating_sd"], errors="ignore")
    check_choice("direction", direction or "generative", DIRECTIONS)
    table = Table(source, _ROLES, request.columns)
    priors = _priors(table, prior_range)
    read = _in_its_form(table, direction or "generative", priors, request.get("by_trial", False))
    if table.has("sequence") and read.tables.sequences is None:
        read = read._replace(tables=with_order(table, read.tables))

    several.warn_of_near_misses(table, read.tables.several.names if read.tables.several else ())
    slips.note_roles_in_other_case(table)
    if prior_range is not None and np.isnan(priors).all():
        log.warning("--prior-range has no effect: no prior is stated. See --column prior=NAME.")
    return read._replace(tables=_with_every_direction(read.tables, direction))


def _in_its_form(table: Table, direction: str, priors: Numbers, by_trial: bool) -> Judgements:
    """Read single trials, sequences, counts for patterns of causes, or four counts a row."""
    directions = np.full(len(table), -1)
    if table.has("direction"):
        directions = table.choices("direction", {name: i for i, name in enumerate(DIRECTIONS)}, -1)
    counts_patterns = bool(table.roles(several.COUNTED))
    if _has_single_trials(table) and not counts_patterns:
        return _from_trials(table, CountedTrials(table, by_trial), directions, direction, priors)
    if by_trial:
        raise InputError(
            f"{table.name} has counts or sequences. --by-trial needs a row for each trial."
        )
    if counts_patterns:
        causes = several.read_counted(table, direction)
        return _by_row(table, Tables(causes.marginal(), causes.directions(), priors, None, causes))
    if table.has("sequence") and not any(map(table.has, (*CELLS, *HITS))):
        scripts = Scripts(table, _is_set(table))
        return _from_scripts(table, scripts.judgements(directions, direction, priors))
    counts = _counts(table)
    return _by_row(table, Tables(counts, directions, priors, _intervened(table, counts)))


def _has_single_trials(table: Table) -> bool:
    """Whether the columns are those of trials. A few of a, b, c and d may be other things."""
    has_cause = table.has("cause") or bool(several.cause_roles(table))
    cells = [table.has(cell) for cell in CELLS]
    if has_cause and table.has("effect"):
        return not all(cells)
    return (has_cause or table.has("effect")) and not any(cells)


def _with_every_direction(tables: Tables, direction: str | None) -> Tables:
    """The tables with this direction, or else generative, wherever they state none."""
    stated, asked = tables.direction, list[str](DIRECTIONS).index(direction or "generative")
    if direction is not None and np.all(stated >= 0) and np.any(stated != asked):
        log.warning("The table's own directions are used in place of --direction.")
    if direction is None and np.any(stated < 0) and np.any((stated >= 0) & (stated != asked)):
        log.warning(
            "The column direction is empty for some judgements, which are taken as generative. "
            "Fill it in, or give --direction for them."
        )
    return tables._replace(direction=np.where(stated < 0, asked, stated))


def _priors(table: Table, ends: Range | None) -> Numbers:
    """Each row's stated prior as a probability, or NaN where there is none."""
    check_range("prior", ends := ends or (0, 1))
    low, high = table.ends("prior", ends)
    priors = table.numbers("prior")
    cure = "Give the scale with --prior-range LO HI, or a code for no answer with --missing."
    is_outside = (priors < low) | (priors > high)
    table.refuse(is_outside, "prior", f"is outside {low:g} to {high:g}. {cure}")
    if low < 0 and not np.isnan(priors).all():
        log.warning(
            f"A prior is a belief that there is a link, so {low:g} is read as certainly none, "
            "and 0 as some belief in one. If negative priors mean prevention, give their sizes "
            "instead, on a range from 0."
        )
    shares = (priors - low) / (high - low)
    slips.note_misfit(table, "prior", priors, shares, "--prior-range")
    return shares


def _counts(table: Table) -> Float[np.ndarray, "rows 4"]:
    """Each row's a, b, c and d, from those columns or from hits and totals."""
    has_cells = any(map(table.has, CELLS))
    roles = HITS if any(map(table.has, HITS)) and not has_cells else CELLS
    if roles is CELLS and not has_cells:
        raise InputError(
            f"{table.name} has no column 'a', and no trials. Its columns are: "
            f"{', '.join(map(repr, map(str, table.cells.columns[:30])))}. {_FORMS}"
        )
    for role in roles:
        table.require(role, " (counts are a, b, c and d; single trials have cause and effect)")
    counts = np.column_stack([table.numbers(role) for role in roles])
    for role, values in zip(roles, counts.T, strict=True):
        complaint = "is negative. A count is a number of trials. If it is a code, use --missing."
        table.refuse(values < 0, role, complaint)
        too_large = np.isfinite(values) & (values > LARGEST_COUNT)
        table.refuse(too_large, role, f"is past the limit of {LARGEST_COUNT:g}. Check the units.")
    slips.note_totals(table, [*counts.T])
    faults = ~np.isfinite(counts)
    table.set_aside(dict(zip(roles, faults.T, strict=True)), faults.any(axis=1))
    for hits, total in ((0, 1), (2, 3)) if roles is HITS else ():
        counts[:, total] -= counts[:, hits]
        table.refuse(counts[:, total] < 0, HITS[hits], f"is more than {HITS[total]}.")
    return counts


def _intervened(table: Table, counts: Float[np.ndarray, "rows 4"]) -> np.ndarray | None:
    if not any(map(table.has, ("intervened", *INTERVENED))):
        return None
    parts = np.column_stack([table.numbers(role) for role in INTERVENED])
    for role, cell, part, whole in zip(INTERVENED, CELLS, parts.T, counts.T, strict=True):
        table.refuse((part < 0) | (part > whole), role, f"must be from 0 to {cell} itself.")
    return np.where(np.isnan(parts), np.nan_to_num(counts) * _is_set(table)[:, None], parts)


def _is_set(table: Table) -> Flags:
    """The rows whose cause was set from outside on every trial."""
    if not table.has("intervened"):
        return np.zeros(len(table), bool)
    return table.choices("intervened", IS_PRESENT, 0) == 1


def _by_row(table: Table, tables: Tables, rows: Codes | None = None) -> Judgements:
    """Each judgement is an episode of its own. `rows` has the row of each: by default, one each."""
    rows = np.arange(len(table)) if rows is None else rows
    rating, owners = table.numbers("rating")[rows], pd.Series(table.labels("participant")[rows])
    identities = np.column_stack([owners, owners.groupby(owners).cumcount()])
    return Judgements(table, table.cells, tables, rows, rating, identities)


def _from_scripts(table: Table, read: Scripted) -> Judgements:
    """A judgement for each rating in the sequences, with its stage and counts as columns."""
    rows = _by_row(table, read.tables, read.rows)
    known = ["sequence", "judged"] if table.has("judged") else ["sequence"]
    counted = read.tables.described(True).drop(columns=known, errors="ignore")
    columns = {} if read.stages is None else {"stage": read.stages}
    columns |= {str(name): column.array for name, column in counted.items()}
    inputs = making_way(table.cells.iloc[read.rows], columns).assign(**columns)
    inputs = inputs if len(inputs) == len(table) else inputs.reset_index(drop=True)
    return rows._replace(inputs=inputs)


def _from_trials(
    table: Table, trials: CountedTrials, directions: Codes, otherwise: str, priors: Numbers
) -> Judgements:
    tables = trials.tables(directions, otherwise, priors)
    rating, counted = trials.values("rating", table.numbers("rating")), tables.described(True)
    columns = {str(name): column.array for name, column in counted.items()}
    inputs = making_way(trials.inputs(), columns).assign(**columns)
    return Judgements(table, inputs, tables, trials.rows, rating, trials.identities)
