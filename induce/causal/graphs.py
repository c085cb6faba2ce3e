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
from induce.messages import InputError, log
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
    if np.isfinite(judgements.tables.prior).any():
        log.warning("--graphs gives every link the link_probability, and not its stated prior.")
    moments = combinations(*judgements.identities.T, *several.evidence().T, judgements.rows)
    firsts, links = np.unique(moments, return_index=True)[1], graphs(len(several.names))
    tables = judgements.tables.take(firsts)._replace(prior=np.full(len(firsts), np.nan))
    work = Batches(tables, judgements.identities[firsts], len(links))
    if own_values is not None and set(own_values) & {*model.parameters}:
        raise InputError("--graphs takes one value of each parameter. Give them with --set.")
    answers = answers_by_row(run(EveryGraph(model), work, context), np.ones(work.size, bool))
    inputs = judgements.inputs.drop(columns=["judged", "prior", *CELLS], errors="ignore")
    outputs = {
        f"link_{name}": np.tile(links[:, i], len(firsts)).astype(int)
        for i, name in enumerate(several.names)
    }
    outputs |= {"probability": answers.mean, "status": status_column(answers.status)}
    return beside(judgements.table, inputs.take(firsts.repeat(len(links))), outputs)
