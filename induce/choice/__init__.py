"""Choices: a table of picks and rewards in, the probability of each pick out."""

from typing import TYPE_CHECKING

from induce.choice.verbs import check, compare, fit, power, predict, recover, simulate
from induce.lazy import loader

if TYPE_CHECKING:
    from induce.choice.episode import Model
    from induce.choice.models.learners import GP, RBF, MeanTracker, NoLearning
    from induce.choice.models.policies import UCB, EpsilonGreedy, Greedy, Response

__all__ = [
    "GP",
    "RBF",
    "UCB",
    "EpsilonGreedy",
    "Greedy",
    "MeanTracker",
    "Model",
    "NoLearning",
    "Response",
    "check",
    "compare",
    "fit",
    "power",
    "predict",
    "recover",
    "simulate",
]
__getattr__, __dir__ = loader(__name__)
