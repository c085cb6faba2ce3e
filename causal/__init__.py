"""Causal induction as inference over graphs (Tenenbaum & Griffiths, 2000).

Arrays in, arrays out. Everything works under `jit`, `vmap` and `grad`.
A gradient may be wrong or NaN where a weight, a probability or a variance is exactly zero.
"""

from causal.associative import learn_kalman, learn_noisy_or, learn_rescorla_wagner
from causal.contingency import chi_square, delta_p, power
from causal.graphs import Posterior, infer
from causal.heuristics import (
    dual_factor,
    evidence_integration,
    paris,
    pci,
    rescorla_wagner,
    weighted_delta_p,
)
from causal.hidden import SampledPosterior, infer_with_hidden_cause
from causal.priors import IndependentPrior, SparseAndStrong, StrengthPrior
from causal.several.evidence import GraphEvidence, fixed_evidence, graph_evidence
from causal.several.patterns import Patterns
from causal.several.posterior import GraphPosterior, infer_graphs
from causal.strengths import Strengths, sample_strengths

__all__ = [
    "GraphEvidence",
    "GraphPosterior",
    "IndependentPrior",
    "Patterns",
    "Posterior",
    "SampledPosterior",
    "SparseAndStrong",
    "StrengthPrior",
    "Strengths",
    "chi_square",
    "delta_p",
    "dual_factor",
    "evidence_integration",
    "fixed_evidence",
    "graph_evidence",
    "infer",
    "infer_graphs",
    "infer_with_hidden_cause",
    "learn_kalman",
    "learn_noisy_or",
    "learn_rescorla_wagner",
    "paris",
    "pci",
    "power",
    "rescorla_wagner",
    "sample_strengths",
    "weighted_delta_p",
]
