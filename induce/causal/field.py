"""Causal induction, as the verbs know it."""

from induce.causal.designing import TablePool
from induce.causal.episode import Model
from induce.causal.experiment import RatingExperiment
from induce.causal.graphs import GraphQueries
from induce.causal.models import CATALOGUE, IN_ORDER
from induce.causal.observations import RatingObservations
from induce.causal.prediction import JudgementQueries
from induce.causal.responses import RESPONSES, Response
from induce.field import Field

_BASELINES = ("direction_only",)
_FOR_OTHER_DESIGNS = ("several_causes", "superlead", "hidden_cause")
_LEARNED = ("support_people",)
"""It has seen the published data, and so would be an unfair rival on them."""
_COMPARED = tuple(
    name for name in CATALOGUE if name not in _BASELINES + _FOR_OTHER_DESIGNS + _LEARNED + IN_ORDER
)

CAUSAL = Field(
    "causal",
    Model,
    Response,
    CATALOGUE,
    RESPONSES,
    compared=(*_COMPARED, "support:sample_size"),
    baselines=_BASELINES,
    queries=lambda request: (GraphQueries if request.graphs else JudgementQueries)(request),
    observations=RatingObservations,
    experiment=RatingExperiment,
    pool=TablePool,
)
