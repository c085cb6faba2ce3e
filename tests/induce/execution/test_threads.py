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


def test_results_keep_their_order_and_precision_though_a_later_fit_ends_first(context):
    second_ended = threading.Event()

    def first(context):
        return "first", second_ended.wait(PATIENCE)

    def second(context):
        second_ended.set()
        return "second", jax.numpy.zeros(()).dtype == "float64"

    with jax.enable_x64(False):
        assert list(side_by_side([first, second], context)) == [("first", True), ("second", True)]


def test_an_error_ends_the_fits_that_are_under_way(context):
    has_begun, never, endings = threading.Event(), threading.Event(), []

    def failing(context):
        has_begun.wait(PATIENCE)
        raise ValueError("no finite likelihood")

    def searching(context):
        has_begun.set()
        try:
            for _ in range(100 * PATIENCE):
                list(in_threads([(lambda: never.wait(0.01), 1)], context))
        except CancelledError:
            endings.append("cut short")

    with pytest.raises(ValueError, match="no finite likelihood"):
        list(side_by_side([failing, searching], context))
    assert endings == ["cut short"]
    assert list(in_threads([(lambda: "still works", 1)], context)) == ["still works"]
