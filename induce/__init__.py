"""Bayesian models of how people learn: tables in, tables out.

The verbs are in `induce.function` and `induce.causal`. `models` lists the catalogue, and
`reproduce` recomputes both papers. `Fit`, `Comparison` and `Recovery` are what the verbs return.
`Files` joins and filters input. The other names are for writing a model.
"""

import importlib
from typing import TYPE_CHECKING, Any

from induce.messages import InputError

if TYPE_CHECKING:
    from induce import causal, function
    from induce.listing import models
    from induce.model import Capability, Model, Prediction, Status
    from induce.papers.reproduction import reproduce
    from induce.reading.sources import Files
    from induce.settings import Parameter, parameter
    from induce.study.comparison import Comparison
    from induce.study.fit import Fit
    from induce.study.recovery import Recovery

__all__ = [
    "Capability",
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
    "function",
    "models",
    "parameter",
    "reproduce",
]

_HOMES = {
    **dict.fromkeys(("Capability", "Model", "Prediction", "Status"), "model"),
    **dict.fromkeys(("Parameter", "parameter"), "settings"),
    "Comparison": "study.comparison",
    "Files": "reading.sources",
    "Fit": "study.fit",
    "Recovery": "study.recovery",
    "models": "listing",
    "reproduce": "papers.reproduction",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the command's help does not wait for JAX.
    if name in ("causal", "function"):
        return importlib.import_module(f"induce.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"induce.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'induce' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
