"""The catalogue of causal models."""

from induce.causal.episode import Model
from induce.causal.models import associative, bayesian, networks, people, rules
from induce.model import Capability
from induce.settings import document_settings

CATALOGUE: dict[str, type[Model]] = {
    "support": bayesian.Support,
    "p_link": bayesian.LinkProbability,
    "strength": bayesian.Strength,
    "averaged_strength": bayesian.AveragedStrength,
    "sparse_support": bayesian.SparseSupport,
    "sparse_strength": bayesian.SparseStrength,
    "support_people": people.PeopleSupport,
    "several_causes": networks.SeveralCauses,
    "superlead": networks.Superlead,
    "hidden_cause": networks.HiddenCause,
    "delta_p": rules.DeltaP,
    "power": rules.Power,
    "chi_square": rules.ChiSquare,
    "weighted_delta_p": rules.WeightedDeltaP,
    "evidence_integration": rules.EvidenceIntegration,
    "rescorla_wagner": rules.RescorlaWagner,
    "pci": rules.PCI,
    "paris": rules.PARIs,
    "dual_factor": rules.DualFactor,
    "online_rescorla_wagner": associative.OnlineRescorlaWagner,
    "van_hamme_wasserman": associative.VanHammeWasserman,
    "online_noisy_or": associative.OnlineNoisyOr,
    "kalman_filter": associative.KalmanFilter,
    "direction_only": rules.DirectionOnly,
}
IN_ORDER = tuple(
    name for name, kind in CATALOGUE.items() if Capability.TRIAL_BY_TRIAL in kind.capabilities
)
"""Those that need the trials in their order."""
document_settings(CATALOGUE.values())
