"""The posterior over graphs, as a table."""

import numpy as np
import pandas as pd

from causal.several.patterns import graphs
from induce.causal.batches import Batches
from induce.causal.episode import Model
from induce.causal.judgements import Judgements
from induce.causal.networks import EveryGraph, GraphModel
from induce.causal.tables import CELLS, combinations
from induce.devices import Context
from induce.messages import InputError
from induce.reading.sources import FileName
from induce.results import answers_by_row, beside, status_column
from induce.runner import run


def graph_table(
    model: Model,
    judgements: Judgements,
    own_values: pd.DataFrame | None,
    plot: FileName | None,
    context: Context,
) -> pd.DataFrame:
    """A row for each graph, at each point where some cause is judged."""
    several = judgements.tables.several
    if several is None or not isinstance(model, GraphModel) or plot is not None:
        raise InputError(
            "--graphs needs a column for each cause, such as cause_A, and the model "
            "several_causes or superlead. It draws no plot."
        )
    # A stated prior holds for judgements of its own cause, so each has graphs of its own.
    is_stated = np.isfinite(judgements.tables.prior)
    with_prior = np.where(is_stated, several.judged, -1)
    moments = combinations(judgements.rows, with_prior)
    firsts, links = np.unique(moments, return_index=True)[1], graphs(len(several.names))
    tables = judgements.tables.take(firsts)
    work = Batches(tables, judgements.identities[firsts], len(links))
    if own_values is not None and set(own_values) & {*model.parameters}:
        raise InputError("--graphs takes one value of each parameter. Give them with --set.")
    answers = answers_by_row(run(EveryGraph(model), work, context), np.ones(work.size, bool))
    of_one_cause = [*CELLS] if is_stated.any() else ["judged", "prior", *CELLS]
    inputs = judgements.inputs.drop(columns=of_one_cause, errors="ignore")
    outputs = {
        f"link_{name}": np.tile(links[:, i], len(firsts)).astype(int)
        for i, name in enumerate(several.names)
    }
    outputs |= {"probability": answers.mean, "status": status_column(answers.status)}
    return beside(judgements.table, inputs.take(firsts.repeat(len(links))), outputs)
