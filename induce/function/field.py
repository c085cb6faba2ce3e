"""Function learning, as the verbs know it."""

from induce.field import Field
from induce.function.designing import StimulusPool
from induce.function.episode import Model
from induce.function.experiment import TrialExperiment
from induce.function.iteration import iterate
from induce.function.models import CATALOGUE
from induce.function.observations import TrialObservations
from induce.function.prediction import TrialQueries
from induce.function.responses import RESPONSES, Response

FUNCTION = Field(
    "function",
    Model,
    Response,
    CATALOGUE,
    RESPONSES,
    compared=("gp", "exam", "alm"),
    baselines=("last_y", "joined_dots", "line", "principal_axis", "damped_trend"),
    queries=TrialQueries,
    observations=TrialObservations.requested,
    experiment=TrialExperiment,
    pool=StimulusPool,
    own_verbs={"iterate": iterate},
)
