"""Whole fits that run side by side."""

import threading
from concurrent.futures import CancelledError

import jax
import pytest

from induce.execution.devices import Context
from induce.execution.threads import in_threads, side_by_side

PATIENCE = 60
"""In seconds. Only a test that is failing waits that long."""


@pytest.fixture
def context():
    return Context(0, (jax.devices("cpu")[0],), threads=2)


def test_a_result_does_not_wait_for_a_slower_fit(context):
    is_received = threading.Event()
    results = side_by_side({"slow": lambda _: is_received.wait(PATIENCE), "quick": id}, context)
    assert next(results) == ("quick", id(context))
    is_received.set()
    assert list(results) == [("slow", True)]


def test_a_fit_has_double_precision_whatever_the_process_has(context):
    jax.config.update("jax_enable_x64", False)
    try:
        found = dict(side_by_side({"dtype": lambda _: jax.numpy.zeros(()).dtype}, context))
    finally:
        jax.config.update("jax_enable_x64", True)
    assert found == {"dtype": "float64"}


def test_an_error_ends_the_fits_that_are_under_way(context):
    has_begun, never, endings = threading.Event(), threading.Event(), []

    def failing(context):
        has_begun.wait(PATIENCE)
        raise ValueError("no finite likelihood")

    def searching(context):
        has_begun.set()
        try:
            list(in_threads([(lambda: never.wait(0.01), 1)] * 100 * PATIENCE, context))
        except CancelledError:
            endings.append("cut short")

    with pytest.raises(ValueError, match="no finite likelihood"):
        list(side_by_side({"a": failing, "b": searching}, context))
    assert endings == ["cut short"]
    assert list(in_threads([(lambda: "still works", 1)], context)) == ["still works"]
