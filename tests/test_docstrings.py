"""Every public name explains each of its arguments, and has an example that runs."""

import doctest
import importlib
import inspect
import re

import jax
import jax.numpy as jnp
import pandas as pd
import pytest

import causal
import induce
import jaxgp
from tests.test_public import PACKAGES

IMPORTS = {"jax": jax, "jnp": jnp, "pd": pd, "causal": causal, "induce": induce, "jaxgp": jaxgp}
NAMES = [
    pytest.param(package, thing, id=f"{package.__name__}.{name}")
    for package in map(importlib.import_module, PACKAGES)
    for name in package.__all__
    if callable(thing := getattr(package, name))
]


@pytest.mark.parametrize(("package", "thing"), NAMES)
def test_each_argument_is_explained(package, thing):
    text = inspect.getdoc(thing)
    assert ">>> " in text.partition("\nExamples:\n")[2]
    if not (inspect.isclass(thing) and issubclass(thing, Exception)) and not hasattr(
        thing, "__members__"
    ):
        arguments = {name for name in inspect.signature(thing).parameters if name[0] != "_"}
        assert arguments == set(
            re.findall(r"(?m)^    (\w+): ", text.partition("\nArgs:\n")[2].partition("\n\n")[0])
        )


@pytest.mark.slow
@pytest.mark.parametrize(("package", "thing"), NAMES)
def test_the_example_runs(package, thing):
    verbs = {each.__name__: each for each in getattr(getattr(package, "verbs", None), "VERBS", ())}
    example = doctest.DocTestParser().get_doctest(
        inspect.getdoc(thing), IMPORTS | verbs, thing.__name__, None, 0
    )
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example).failed == 0
