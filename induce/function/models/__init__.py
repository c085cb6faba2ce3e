"""The catalogue of function learners."""

from induce.function.episode import Model
from induce.function.models import baselines, rivals
from induce.function.models.experts import Experts, LinearExperts
from induce.function.models.gp import GP, PeriodicGP
from induce.function.models.people import PeopleGP
from induce.settings import document_settings

CATALOGUE: dict[str, type[Model]] = {
    "gp": GP,
    "gp_periodic": PeriodicGP,
    "gp_people": PeopleGP,
    "experts": Experts,
    "linear_experts": LinearExperts,
    "alm": rivals.ALM,
    "exam": rivals.EXAM,
    "poly": rivals.PolynomialHybrid,
    "fourier": rivals.FourierHybrid,
    "logistic": rivals.LogisticHybrid,
    "pole": rivals.POLE,
    "last_y": baselines.LastY,
    "joined_dots": baselines.JoinedDots,
    "line": baselines.Line,
    "principal_axis": baselines.PrincipalAxis,
    "damped_trend": baselines.DampedTrend,
}
document_settings(CATALOGUE.values())
