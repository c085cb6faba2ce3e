"""Function learning: a table of trials in, a learner's predictions out."""

from typing import TYPE_CHECKING

from induce.function.verbs import (
    check,
    compare,
    design,
    fit,
    iterate,
    power,
    predict,
    recover,
    simulate,
)
from induce.lazy import loader

if TYPE_CHECKING:
    from induce.function.episode import Design, Episode, Model
    from induce.function.models.baselines import DampedTrend, JoinedDots, LastY, Line, PrincipalAxis
    from induce.function.models.experts import Experts, LinearExperts
    from induce.function.models.gp import GP, PeriodicGP
    from induce.function.models.people import PeopleGP
    from induce.function.models.rivals import (
        ALM,
        EXAM,
        POLE,
        FourierHybrid,
        LogisticHybrid,
        PolynomialHybrid,
    )
    from induce.function.responses import Response

__all__ = [
    "ALM",
    "EXAM",
    "GP",
    "POLE",
    "DampedTrend",
    "Design",
    "Episode",
    "Experts",
    "FourierHybrid",
    "JoinedDots",
    "LastY",
    "Line",
    "LinearExperts",
    "LogisticHybrid",
    "Model",
    "PeopleGP",
    "PeriodicGP",
    "PolynomialHybrid",
    "PrincipalAxis",
    "Response",
    "check",
    "compare",
    "design",
    "fit",
    "iterate",
    "power",
    "predict",
    "recover",
    "simulate",
]
__getattr__, __dir__ = loader(__name__)
