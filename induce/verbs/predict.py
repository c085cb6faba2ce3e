"""The verb `predict`."""

import abc
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from induce.catalogue import label_of
from induce.estimation.respondent import learner_of
from induce.execution.devices import Context
from induce.field import Reading
from induce.io.covariates import Identities
from induce.io.results import beside
from induce.io.table import Codes, Numbers
from induce.messages import log
from induce.model import Prediction, hooks
from induce.response import Response
from induce.simulation.answering import expected
from induce.verbs.reporting.conditions import Means, panels_to_plot
from induce.verbs.request import Request


class Queries(Reading, abc.ABC):
    """What a model is asked about a table: one query for each row of the output."""

    inputs: pd.DataFrame
    """The columns that the output repeats."""
    rows: Codes
    """Each query's place in the table."""
    identities: Identities | None
    """Each query's episode; None if no person would answer such a query."""

    @abc.abstractmethod
    def answers(
        self, model: Any, individual_values: pd.DataFrame | None, context: Context
    ) -> Prediction:
        """The model's answers in unit scale. `individual_values` has a row for each participant."""

    @abc.abstractmethod
    def outputs(self, model: Any, answers: Any, fitted: dict[str, Numbers]) -> dict[str, Any]:
        """The new columns, in the table's own scale and in order, with `fitted` among them."""

    def model_for(self, request: Request) -> Any:
        """What is to answer."""
        return learner_for(request, self)

    def fitted(
        self,
        request: Request,
        model: Any,
        answers: Prediction,
        individual_values: pd.DataFrame | None,
    ) -> dict[str, Numbers]:
        """The column of the responses that a saved fit, or a model learned from people, expects."""
        reuse = request.reuse
        if reuse is not None and reuse.lacking_response:
            log.warning(f"There is no column fitted. {reuse.lacking_response}")
            return {}
        if reuse is None and request.response is not None:
            log.warning("--response has no effect in predict without --fit.")
        response = hooks(model).learned_response() if reuse is None else reuse.respondent.response
        if response is None or self.identities is None:
            return {}
        told = Prediction(answers.mean, answers.status, columns=self.told(response))
        responses = expected(response, told, self.identities, individual_values)
        return {"fitted": self.to_display(responses)}

    def told(self, response: Response) -> dict[str, np.ndarray]:
        """What a response model is told of each query."""
        raise NotImplementedError

    def to_display(self, responses: Numbers) -> Numbers:
        raise NotImplementedError

    def draw(self, path: Path, outputs: dict[str, Any]) -> None:
        raise NotImplementedError

    def means(self, outputs: dict[str, Any]) -> Means:
        """What is drawn for each condition."""
        raise NotImplementedError


def predict(request: Request) -> pd.DataFrame:
    """Answer the table's questions, and give the answers beside its own columns."""
    queries: Queries = request.field.queries(request)
    panels = panels_to_plot(queries, request.by, request.plot)
    model, reuse = queries.model_for(request), request.reuse
    individual_values = None
    if reuse is not None:
        individual_values = reuse.individual_values(queries, queries.identities)
    answers = queries.answers(model, individual_values, request.context)
    fitted = queries.fitted(request, model, answers, individual_values)
    outputs = queries.outputs(model, answers, fitted)
    if panels is None:
        request.draw(queries.draw, outputs)
    else:
        queries.note_pooling(panels.of_row)
        request.draw(panels.draw, queries.means(outputs), "Means, with 95% intervals over people")
    return beside(queries.table, queries.inputs, outputs)


def learner_for(request: Request, reading: Reading) -> Any:
    """The model that the request names, or else that of its saved fit."""
    if request.reuse is None:
        model = learner_of(reading.suited(request.field), request.model, request.settings or {})
    else:
        request.reuse.check_covers(reading)
        model = request.reuse.respondent.model
    reading.review({label_of(model, request.field.models): model})
    return model
