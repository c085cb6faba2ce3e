"""Function learning as a mixture of Gaussian processes (Griffiths, Lucas, Williams & Kalish, 2008).

Arrays in, arrays out, in unit scale. Everything works under `jit` and `vmap`, and all but `Experts`
under `grad`. A gradient may be wrong or NaN where a weight, a probability or a variance is exactly
zero.
"""

from jaxgp.evidence import condition, log_marginal_likelihoods
from jaxgp.experts.mixture import Experts, ExpertsPosterior
from jaxgp.function_types import FunctionType, LinearMean
from jaxgp.kernels import RBF, Basis, Constant, Kernel, Linear, Periodic, Polynomial
from jaxgp.learner import Learner
from jaxgp.mcmc.engine import MCMC
from jaxgp.posterior import Draw, Nodes, Posterior, Predictive
from jaxgp.presets import MIXTURES, PRESETS, paper_learner
from jaxgp.priors import BoundedLogNormal
from jaxgp.quadrature.curve import LearningCurve
from jaxgp.quadrature.engine import Quadrature
from jaxgp.rivals.alm import ALM
from jaxgp.rivals.choices import Choices
from jaxgp.rivals.exam import EXAM
from jaxgp.rivals.hybrid import Hybrid
from jaxgp.rivals.pole import POLE
from jaxgp.solving.engine import Engine
from jaxgp.solving.map import MAP
from jaxgp.status import Status
from jaxgp.trials import Trials
from jaxgp.weight_space import Eigenfunctions, linear_regression

__all__ = [
    "ALM",
    "EXAM",
    "MAP",
    "MCMC",
    "MIXTURES",
    "POLE",
    "PRESETS",
    "RBF",
    "Basis",
    "BoundedLogNormal",
    "Choices",
    "Constant",
    "Draw",
    "Eigenfunctions",
    "Engine",
    "Experts",
    "ExpertsPosterior",
    "FunctionType",
    "Hybrid",
    "Kernel",
    "Learner",
    "LearningCurve",
    "Linear",
    "LinearMean",
    "Nodes",
    "Periodic",
    "Polynomial",
    "Posterior",
    "Predictive",
    "Quadrature",
    "Status",
    "Trials",
    "condition",
    "linear_regression",
    "log_marginal_likelihoods",
    "paper_learner",
]
