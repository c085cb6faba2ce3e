import contextlib
import importlib
import os
import sys
import warnings
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

from induce import cli

os.environ["JAX_COMPILATION_CACHE_DIR"] = ""
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The tests' processes share any card.
jax.config.update("jax_enable_x64", True)
jax.config.update("jax_numpy_rank_promotion", "warn")

DATA = Path(__file__).parent / "data"


def pytest_configure(config):
    """ArviZ writes a file on its first import each day, and two workers that do so can collide."""
    if not hasattr(config, "workerinput"):
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(ImportError):
            importlib.import_module("arviz")


def pytest_collection_modifyitems(items):
    """The reproduction goes first, so that it is over before a second worker comes to repeat it."""
    items.sort(key=lambda item: item.path.name != "test_reproduction.py")


@pytest.fixture(scope="session")
def reference():
    """Reads a table of inputs or of independently computed answers."""
    return lambda name: pd.read_csv(DATA / f"{name}.csv")


@pytest.fixture(scope="session")
def participant_data():
    if not (folder := os.environ.get("INDUCE_PARTICIPANT_DATA")):
        pytest.skip("INDUCE_PARTICIPANT_DATA does not name a folder of participants' files")
    return Path(folder)


@pytest.fixture
def command(monkeypatch, capfd):
    """Runs the command in this process, for its exit status, output and messages."""

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["induce", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            cli.main()
        return ending.value.code, *capfd.readouterr()

    return command


@pytest.fixture
def check_gradient():
    """Compares a function's gradient with central differences, entry by entry."""

    def check(function, point, *, rtol=1e-5, atol=1e-7, step=1e-5):
        point, evaluate = np.asarray(point, float), jax.jit(jax.value_and_grad(function))
        shifts = step * np.eye(len(point))
        expected = [(evaluate(point + h)[0] - evaluate(point - h)[0]) / (2 * step) for h in shifts]
        assert np.all(np.abs(expected) > 10 * atol), "a slope of zero would prove nothing"
        np.testing.assert_allclose(evaluate(point)[1], expected, rtol=rtol, atol=atol)

    return check
