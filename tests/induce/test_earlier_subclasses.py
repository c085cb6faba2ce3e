"""Subclasses that use names which their parents have since gained."""

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import induce
from induce import causal, function

SHARED = [
    "check_fittable",
    "coarsened",
    "footprint_passes",
    "free_by_default",
    "idle_settings",
    "learned_response",
]
TABLES = pd.DataFrame({"a": [6, 8, 4], "b": [2, 0, 4], "c": [2, 0, 4], "d": [6, 8, 4]})


class Line(function.Model):
    capabilities = induce.Capability.GRADIENT
    slope: float = induce.parameter(0.5, 0, 2)

    def predict(self, cache, episode, key):
        return induce.Prediction(self.slope * episode.queries[:, 0])


class Difference(causal.Model):
    capabilities = induce.Capability.GRADIENT
    recency: float = induce.parameter(0.5, 0.01, 2)

    def predict(self, cache, episode, key):
        a, b, c, d = episode.counts
        return induce.Prediction(a / (a + b) - self.recency * c / (c + d))


def as_fields(names):
    return {"__annotations__": dict.fromkeys(names, bool), **dict.fromkeys(names, True)}


def as_helpers(names):
    return dict.fromkeys(names, lambda self, first, second, third: 1 / 0)


def subclass(parent, members):
    return type(parent)("Own", (parent,), members | {"__module__": __name__})


@pytest.mark.parametrize("declared", [as_fields, as_helpers])
def test_a_models_own_names_are_not_taken_for_hooks(declared, bend):
    cases = [
        (function, Line, bend, ["ignores_order"]),
        (causal, Difference, TABLES, ["footprint", "uses_order"]),
    ]
    for field, parent, design, names in cases:
        models = parent(), subclass(parent, declared(SHARED + names))()
        people = [field.simulate(design, each, participants=3) for each in models]
        assert_frame_equal(*people)
        assert_frame_equal(*(field.predict(people[0], each) for each in models))
        assert_frame_equal(*(field.fit(people[0], each, starts=1).parameters for each in models))


def test_a_builder_with_arguments_is_a_helper(bend, caplog):
    judge = subclass(causal.Support, as_helpers(["build_prior"]))
    assert_frame_equal(causal.predict(TABLES, judge()), causal.predict(TABLES, "support"))
    kinds = subclass(function.GP, as_helpers(["build_learner"])), function.GP
    assert_frame_equal(*(function.predict(bend, each(mixture="L")) for each in kinds))
    assert caplog.text.count("Own.build_learner is not called") == 1


@pytest.mark.parametrize("recency", [0.9, property(lambda self: 0.9)])
def test_a_judge_keeps_a_recency_that_is_no_field(recency):
    def predict(self, cache, episode, key):
        support = causal.Support.predict(self, cache, episode, key).mean
        return induce.Prediction(self.recency * support)

    at_once = subclass(causal.Support, {"recency": recency, "predict": predict})
    in_two_steps = subclass(subclass(causal.Support, {"recency": 0.9}), {"predict": predict})
    expected = 0.9 * causal.predict(TABLES)["support"]
    for judge in (at_once, in_two_steps):
        np.testing.assert_allclose(causal.predict(TABLES, judge())["support"], expected)


def test_a_models_own_recency_does_not_reach_its_rivals():
    people = causal.simulate(TABLES, Difference(), participants=4)
    options = {"starts": 1, "hold_out": "none"}
    both = causal.compare(people, [Difference(), "support"], settings={"recency": 0.3}, **options)
    alone = causal.compare(people, ["support"], **options)
    scores = (each.table.set_index("model")["log_likelihood"]["support"] for each in (both, alone))
    assert next(scores) == pytest.approx(next(scores))


def test_an_episodes_own_field_follows_the_earlier_ones():
    class Labelled(causal.Episode):
        label: float = 1.0

    assert Labelled(jnp.ones(4), None, "generative", False, None, None, 3.0).label == 3
