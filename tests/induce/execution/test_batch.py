"""A search's batches may be part empty, which must cost no work and change no answer."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from induce.execution.batch import mapped_up_to


@pytest.mark.parametrize(("count", "done"), [(0, 0), (1, 4), (4, 4), (5, 8), (9, 10), (10, 10)])
def test_only_the_turns_with_a_real_entry_are_taken(count, done):
    rows = np.arange(1.0, 21).reshape(10, 2)
    run = jax.jit(lambda count: mapped_up_to(count, lambda row: (jnp.sum(row), row**2), rows, 4))
    sums, squares = run(count)
    is_done = np.arange(10) < done
    np.testing.assert_array_equal(sums, rows.sum(axis=1) * is_done)
    np.testing.assert_array_equal(squares, rows**2 * is_done[:, None])


def test_the_function_is_traced_once():
    traces = []
    jax.jit(lambda count: mapped_up_to(count, lambda x: traces.append(x) or x, np.ones(8), 2))(3)
    assert len(traces) == 1
