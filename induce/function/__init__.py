"""Function learning: a table of trials in, a learner's predictions out."""

from induce.function.designing import design
from induce.function.episode import Design, Episode, Model
from induce.function.experts import Experts
from induce.function.gp import GP
from induce.function.iteration import iterate
from induce.function.prediction import predict
from induce.function.rivals import ALM, EXAM, POLE, FourierHybrid, LogisticHybrid, PolynomialHybrid
from induce.function.verbs import compare, fit, recover, simulate

__all__ = [
    "ALM",
    "EXAM",
    "GP",
    "POLE",
    "Design",
    "Episode",
    "Experts",
    "FourierHybrid",
    "LogisticHybrid",
    "Model",
    "PolynomialHybrid",
    "compare",
    "design",
    "fit",
    "iterate",
    "predict",
    "recover",
    "simulate",
]
