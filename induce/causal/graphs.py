"""Every graph over several causes, as `predict --graphs` asks about them."""

from typing import Any

import numpy as np
import pandas as pd

from causal.several.patterns import graphs
from induce.causal.batching import TableEpisodes
from induce.causal.episode import Model
from induce.causal.models.networks import EveryGraph, GraphModel
from induce.causal.reading.judgements import read_judgements
from induce.causal.reading.tables import CELLS
from induce.causal.review import TableReading
from induce.execution.devices import Context
from induce.execution.episodes import combinations
from induce.execution.predictions import predictions
from induce.io.results import answers_by_row, status_column
from induce.messages import InputError
from induce.model import Prediction
from induce.verbs.predict import Queries
from induce.verbs.request import Request

_NEEDS = (
    "--graphs needs a column for each cause, such as cause_A, and the model several_causes or "
    "superlead. It draws no plot."
)


class GraphQueries(TableReading, Queries):
    """A query for each graph, at each point where some cause is judged."""

    identities = None

    def __init__(self, request: Request) -> None:
        read = read_judgements(request)
        if (several := read.tables.several) is None or request.plot is not None:
            raise InputError(_NEEDS)
        # A stated prior holds for judgements of its own cause, so each has graphs of its own.
        is_stated = np.isfinite(read.tables.prior)
        stages = read.inputs.filter(["stage"]).to_numpy().T
        moments = combinations(read.rows, *stages, np.where(is_stated, several.judged, -1))
        firsts, links = np.unique(moments, return_index=True)[1], graphs(len(several.names))
        self.table, self.tables = read.table, read.tables.take(firsts)
        self._asked = read.identities[firsts], len(links)
        of_one_cause = [*CELLS] if is_stated.any() else ["judged", "prior", *CELLS]
        inputs = read.inputs.drop(columns=of_one_cause, errors="ignore")
        self.inputs = inputs.take(firsts.repeat(len(links)))
        self.rows = read.rows[firsts.repeat(len(links))]
        self._links = {
            f"link_{name}": np.tile(links[:, place], len(firsts)).astype(int)
            for place, name in enumerate(several.names)
        }

    def answers(
        self, model: Model, individual_values: pd.DataFrame | None, context: Context
    ) -> Prediction:
        if not isinstance(model, GraphModel):
            raise InputError(_NEEDS)
        if individual_values is not None and set(individual_values) & {*model.parameters}:
            raise InputError("--graphs takes one value of each parameter. Give them with --set.")
        episodes = TableEpisodes(self.tables.seen_by(model), *self._asked)
        answers = predictions(EveryGraph(model), episodes, context)
        return answers_by_row(answers)

    def outputs(self, model: Model, answers: Any, fitted: Any) -> dict[str, Any]:
        return self._links | {"probability": answers.mean, "status": status_column(answers.status)}
