"""Sizes are fixed, or few, so that each property compiles once."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import induce
from induce.execution import devices

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=20)
places = st.integers(-10, 110).map(lambda whole: whole / 100)
trials = st.lists(st.tuples(places, st.floats(-0.5, 1.5)), min_size=1, max_size=4)
UNIT = {"x_range": (0, 1), "y_range": (0, 1)}
MODELS = ["gp", "exam"]


def table(pairs, participant="own"):
    tests = [(x, np.nan) for x in (-0.2, 0.35, 1.0)]
    return pd.DataFrame([*pairs, *tests], columns=["x", "y"]).assign(participant=participant)


def answers(frame, model="gp", **ranges):
    result = induce.function.predict(frame, model, **UNIT | ranges).query("participant == 'own'")
    assert np.all(result["sd"] >= 0)
    return result[["mean", "sd"]].to_numpy()


@seeded
@given(trials.flatmap(lambda pairs: st.tuples(st.just(pairs), st.permutations(pairs))))
def test_order_does_not_matter_to_the_gp(orders):
    np.testing.assert_allclose(*(answers(table(each)) for each in orders), atol=1e-7)


@pytest.mark.parametrize("model", MODELS)
@seeded
@given(trials, st.lists(places, min_size=8, max_size=8, unique=True), st.booleans())
def test_padding_chunks_and_neighbours_change_nothing(model, pairs, longer, is_cramped):
    neighbours = [
        table([(x, x / 2 + 0.1 * (-1) ** i) for i, x in enumerate(longer)], "long"),
        table([], "none"),
    ]
    with pytest.MonkeyPatch.context() as patch:
        if is_cramped:
            patch.setattr(devices, "_NUMBERS_ON_CPU", 1000)
        together = answers(pd.concat([neighbours[0], table(pairs), neighbours[1]]), model)
    np.testing.assert_allclose(together, answers(table(pairs), model), atol=1e-6)


@pytest.mark.parametrize("model", MODELS)
@seeded
@given(trials, *[st.floats(-100, 100), st.integers(-9, 9).map(lambda power: 10.0**power)] * 2)
def test_changing_units_changes_only_units(model, pairs, x_shift, x_unit, y_shift, y_unit):
    plain = table(pairs)
    raw = plain.assign(x=(plain["x"] + x_shift) * x_unit, y=(plain["y"] + y_shift) * y_unit)
    ranges = {
        "x_range": (x_shift * x_unit, (x_shift + 1) * x_unit),
        "y_range": (y_shift * y_unit, (y_shift + 1) * y_unit),
    }
    back = answers(raw, model, **ranges) / y_unit - [y_shift, 0]
    np.testing.assert_allclose(back, answers(plain, model), atol=1e-6)


@settings(seeded, max_examples=100)
@given(st.tuples(*[st.one_of(st.integers(0, 50), st.floats(0, 1e6))] * 4))
def test_preventive_support_is_generative_support_with_outcomes_swapped(counts):
    a, b, c, d = counts
    rows = [(a, b, c, d, "preventive"), (b, a, d, c, "generative")]
    result = induce.causal.predict(pd.DataFrame(rows, columns=[*"abcd", "direction"]))
    assert set(result["status"]) == {"ok"}
    assert result["support"][0] == pytest.approx(result["support"][1], rel=1e-7, abs=1e-7)
