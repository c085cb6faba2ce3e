"""Causal induction: contingency tables in, a learner's judgements out."""

from induce.causal.bayesian import Support
from induce.causal.designing import design
from induce.causal.episode import Episode, Model
from induce.causal.prediction import predict
from induce.causal.verbs import compare, fit, recover, simulate

__all__ = [
    "Episode",
    "Model",
    "Support",
    "compare",
    "design",
    "fit",
    "predict",
    "recover",
    "simulate",
]
