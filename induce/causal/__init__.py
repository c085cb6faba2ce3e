"""Causal induction: contingency tables in, a learner's judgements out."""

from typing import TYPE_CHECKING

from induce.causal.verbs import check, compare, design, fit, power, predict, recover, simulate
from induce.lazy import loader

if TYPE_CHECKING:
    from induce.causal.episode import Episode, Model, Trials
    from induce.causal.models.associative import (
        KalmanFilter,
        OnlineNoisyOr,
        OnlineRescorlaWagner,
        VanHammeWasserman,
    )
    from induce.causal.models.bayesian import (
        AveragedStrength,
        LinkProbability,
        SparseStrength,
        SparseSupport,
        Strength,
        Support,
    )
    from induce.causal.models.networks import HiddenCause, SeveralCauses, Superlead
    from induce.causal.models.people import PeopleSupport
    from induce.causal.models.rules import (
        PCI,
        ChiSquare,
        DeltaP,
        DirectionOnly,
        DualFactor,
        EvidenceIntegration,
        PARIs,
        Power,
        RescorlaWagner,
        WeightedDeltaP,
    )
    from induce.causal.responses import Response

__all__ = [
    "PCI",
    "AveragedStrength",
    "ChiSquare",
    "DeltaP",
    "DirectionOnly",
    "DualFactor",
    "Episode",
    "EvidenceIntegration",
    "HiddenCause",
    "KalmanFilter",
    "LinkProbability",
    "Model",
    "OnlineNoisyOr",
    "OnlineRescorlaWagner",
    "PARIs",
    "PeopleSupport",
    "Power",
    "RescorlaWagner",
    "Response",
    "SeveralCauses",
    "SparseStrength",
    "SparseSupport",
    "Strength",
    "Superlead",
    "Support",
    "Trials",
    "VanHammeWasserman",
    "WeightedDeltaP",
    "check",
    "compare",
    "design",
    "fit",
    "power",
    "predict",
    "recover",
    "simulate",
]
__getattr__, __dir__ = loader(__name__)
