"""Bayesian models of how people learn: tables in, tables out.

The verbs are in `induce.function`, `induce.causal` and `induce.choice`. `models` and `responses`
list the catalogues, and `reproduce` recomputes both papers. `Fit`, `Check`, `Comparison` and
`Recovery` are what the verbs return. `Files` joins and filters input. The other names are for
writing a model.
"""

from typing import TYPE_CHECKING

from induce.lazy import loader
from induce.messages import InputError

if TYPE_CHECKING:
    from induce import causal, choice, function
    from induce import hints as hints
    from induce.io.sources import Files
    from induce.listing import models, responses
    from induce.model import Capability, Model, Prediction, Status
    from induce.papers.reproduction import reproduce
    from induce.settings import Parameter, option, parameter
    from induce.verbs.check import Check
    from induce.verbs.compare import Comparison
    from induce.verbs.recover import Recovery
    from induce.verbs.saved.fit import Fit

__all__ = [
    "Capability",
    "Check",
    "Comparison",
    "Files",
    "Fit",
    "InputError",
    "Model",
    "Parameter",
    "Prediction",
    "Recovery",
    "Status",
    "causal",
    "choice",
    "function",
    "models",
    "option",
    "parameter",
    "reproduce",
    "responses",
]
__getattr__, __dir__ = loader(__name__)
