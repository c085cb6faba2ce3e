"""A study that is planned from a pilot, or from a design that lists people."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from induce import InputError, causal, function
from induce.verbs import power

TABLES = pd.DataFrame({"a": [10, 8, 6], "b": [2, 4, 6], "c": [2, 4, 1], "d": [10, 8, 11]})
FRAMED = TABLES.merge(pd.DataFrame({"frame": ["gain", "loss"]}), "cross")
LINEAR = {"response": "least_squares", "rating_range": (0, 100)}
VALUES = {"gamma": 1, "intercept": 0.3, "slope": 0.3, "response_sd": 0.02}
FRAME_EFFECT = {"formulas": "intercept ~ frame", "effects": {"frame[loss]": 0.1}}


@pytest.fixture(scope="module")
def pilot():
    """Six adults and three children, of whom only the children heed the frame."""
    people = pd.DataFrame({"participant": range(9), "age": [30, 34, 41, 28, 50, 45, 6, 8, 9]})
    table = people.merge(FRAMED, "cross").eval("rating = 30 + 30 * (a - c) / 12")
    table["group"] = np.where(table["age"] < 18, "child", "adult")
    heeds = (table["group"] == "child") & (table["frame"] == "loss")
    noise = np.random.default_rng(0).normal(size=len(table))
    return table.assign(rating=table["rating"] + 30 * heeds + noise)


def fitted(pilot, **options):
    return causal.fit(pilot, "delta_p", settings={"gamma": 1}, starts=2, **LINEAR, **options)


@pytest.mark.parametrize(
    ("dropped", "adults"), [("group", "adult"), ("group", "older"), ("age", "adult")]
)
def test_a_column_that_a_new_formula_drops_is_averaged_over(pilot, dropped, adults):
    fit = fitted(pilot.replace({"adult": adults}), formulas=f"intercept ~ frame * {dropped}")
    people = causal.simulate(FRAMED, fit=fit, formulas="intercept ~ frame")
    by_frame = people.groupby("frame")["true_intercept"].mean()
    np.testing.assert_allclose(by_frame, [0.3, 0.3 + 0.3 * 3 / 9], atol=0.01)


def test_a_level_that_the_pilot_lacked_is_named(pilot, caplog):
    fit = fitted(pilot, formulas="intercept ~ frame")
    causal.simulate(FRAMED.replace({"loss": "losses"}), fit=fit, formulas="intercept ~ frame")
    assert "has not met 'losses' in 'frame', and gives it the value of 'gain'" in caplog.text


def test_a_formula_that_makes_the_pilots_people_alike_is_noted(pilot, caplog):
    fit = fitted(pilot, individual="intercept")
    causal.power(FRAMED, fit=fit, participants=6, repeats=10, **FRAME_EFFECT)
    assert "people differ in intercept, but its formula makes them alike" in caplog.text
    assert "These simulated people do not differ" in caplog.text


def test_power_takes_a_value_that_is_written_after_the_model():
    options = {"participants": 6, "repeats": 10, **FRAME_EFFECT, **LINEAR}
    others = {name: it for name, it in VALUES.items() if name != "intercept"}
    pd.testing.assert_frame_equal(
        causal.power(FRAMED, "delta_p:intercept=0.3", settings=others, **options),
        causal.power(FRAMED, "delta_p", settings=VALUES, **options),
    )


def test_a_summary_that_pools_a_formulas_levels_says_so(caplog):
    options = {"summary": True, "participants": 4, **FRAME_EFFECT}
    causal.simulate(FRAMED, "delta_p", by="frame", **options)
    causal.simulate(FRAMED[::3], "delta_p", **options)  # Each table has one frame.
    assert "pool" not in caplog.text
    causal.simulate(FRAMED, "delta_p", **options)
    assert "add --by frame" in caplog.text


def test_a_summary_that_pools_different_trainings_says_so(caplog):
    trials = pd.DataFrame({"x": [0, 1, 2] * 2, "y": [0, 1, None, 1, 0, None]})
    design = trials.assign(participant=[1, 1, 1, 2, 2, 2])
    function.simulate(design.assign(task=design["participant"]), "line", summary=True)
    assert "different trainings" not in caplog.text
    function.simulate(design, "line", summary=True)
    assert "2 different trainings" in caplog.text


def test_people_who_are_left_out_or_evened_out_are_noted(pilot, caplog):
    options = {"formulas": "intercept ~ group", "effects": {"group[child]": 0.1}, **LINEAR}
    causal.simulate(pilot, "delta_p", participants=6, **options)
    assert "first 6 of the design's 9 people" in caplog.text
    causal.power(pilot, "delta_p", settings=VALUES, participants=6, repeats=10, **options)
    assert "have from 3 to 6 people" in caplog.text


@pytest.mark.parametrize(("effect", "is_noted"), [(0.001, True), (0.3, False)])
def test_recover_tells_of_an_effect_that_it_cannot_detect(effect, is_noted, caplog):
    options = {"formulas": "intercept ~ frame", "effects": {"frame[loss]": effect}, **LINEAR}
    size = {"participants": 6, "repeats": 8, "starts": 2}
    causal.recover(FRAMED, "delta_p:gamma=1,slope=0.3,response_sd=0.05", **size, **options)
    assert ("leaves out zero in only" in caplog.text) == is_noted


def test_a_design_keeps_the_columns_that_describe_its_tables(pilot):
    candidates = pilot.assign(item=pilot["a"].map("item {}".format))
    size = {"tables": 2, "trials": 48, "draws": 32}
    chosen = causal.design(candidates, ["delta_p", "power"], rating_range=(0, 100), **size)
    assert list(chosen["item"]) == [f"item {a}" for a in chosen["a"]]
    assert not {"frame", "age", "participant", "rating"} & set(chosen)


def test_a_large_pilot_is_averaged_over_too():
    people = pd.DataFrame({"participant": range(200), "age": np.linspace(20, 60, 200)})
    table = people.merge(FRAMED, "cross").eval("rating = 30 + 30 * (a - c) / 12")
    noise = np.random.default_rng(0).normal(size=len(table))
    table["rating"] += 20 * (table["frame"] == "loss") + noise
    fit = fitted(table, formulas="intercept ~ age + frame")
    found = causal.simulate(TABLES, fit=fit, formulas="intercept ~ 1")["true_intercept"]
    np.testing.assert_allclose(found, 0.4, atol=0.005)


def listed(count, **columns):
    """A design that lists people, each of whom rates the three tables."""
    return pd.DataFrame({"participant": range(count), **columns}).merge(TABLES, "cross")


@pytest.mark.parametrize(
    ("versions", "count", "is_confounded"),
    [
        ("xy" * 12, 24, True),
        ("xy" * 12, 48, False),
        ("xyz" * 8, 24, False),
        ("xxyy" * 6, 24, False),
        ("wxyz" * 6, 20, True),
        ("xy" * 12, 10, True),
    ],
)
def test_groups_that_follow_a_condition_are_noted(versions, count, is_confounded, caplog):
    design = listed(24, version=list(versions))
    table = causal.simulate(design, "delta_p", groups={"age": "a,b"}, participants=count)
    assert (pd.crosstab(table["version"], table["age"]) == 0).any(axis=None) == is_confounded
    assert ("groups follow the design's 'version'" in caplog.text) == is_confounded


def test_columns_that_the_groups_do_not_follow_are_not_noted(caplog):
    ages = np.random.default_rng(0).integers(18, 30, (20, 100))
    design = listed(100, tags=[[1, 2]] * 100, **{f"age_{at}": it for at, it in enumerate(ages)})
    causal.simulate(design, "delta_p", groups={"group": "a,b,c"}, participants=100)
    assert "groups follow" not in caplog.text


def test_power_mixes_lists_that_are_in_rotation():
    long = listed(110).merge(pd.DataFrame({"block": range(12)}), "cross")
    design = long.query("participant % 2 == 0 or block == 0")
    options = {"formulas": "intercept ~ group", "effects": {"group[b]": 0.008}, **LINEAR}
    options |= {"groups": {"group": "a,b"}, "settings": VALUES, "repeats": 200}
    # Twenty people give 390 ratings on average. With the short list alone, the power is 0.34.
    expected = stats.norm.sf(1.96 - 0.008 / (0.02 * np.sqrt(4 / 390)))
    found = causal.power(design, "delta_p", participants=20, **options)
    assert found["power"].item() == pytest.approx(expected, abs=0.09)


def test_power_at_one_size_is_that_of_the_whole_design_whatever_the_other_sizes():
    long = listed(40, frame=["gain", "loss"] * 20).merge(pd.DataFrame({"block": range(6)}), "cross")
    design = long.query("participant >= 20 or block == 0")
    options = {"formulas": "intercept ~ frame", "effects": {"frame[loss]": 0.004}, **LINEAR}
    options |= {"settings": VALUES, "repeats": 200}
    # Twenty people give 210 ratings on average, and half are in each frame.
    expected = stats.norm.sf(1.96 - 0.004 / (0.02 * np.sqrt(4 / 210)))
    for sizes in ([20, 40], [18, 20]):
        found = causal.power(design, "delta_p", participants=sizes, **options)
        power = found.set_index("participants")["power"][20]
        assert power == pytest.approx(expected, abs=0.09)


SPREAD_EFFECT = {
    "formulas": "response_sd ~ group",
    "effects": {"group[b]": 0.4},
    "groups": {"group": "a,b"},
    "participants": 60,
    "repeats": 20,
    **LINEAR,
}


def test_power_holds_a_varied_parameter_that_is_not_free_at_its_median():
    options = {"settings": VALUES, "free": "none", **SPREAD_EFFECT}
    fixed = causal.power(TABLES, "support:sample_size=4", **options)
    varied = causal.power(TABLES, "support", vary={"sample_size": 4}, **options)
    assert varied["median_estimate"].item() == pytest.approx(fixed["median_estimate"].item(), 1e-3)


def test_what_power_frees_does_not_change_its_people(monkeypatch):
    simulated, studied = [], power._studied
    monkeypatch.setattr(
        power, "_studied", lambda *work: simulated.append(work[1].respondent) or studied(*work)
    )
    causal.power(TABLES, "support", settings=VALUES, free="sample_size", **SPREAD_EFFECT)
    assert simulated and all(each.model.sample_size is None for each in simulated)


def test_a_summary_is_not_by_participant():
    with pytest.raises(InputError, match="over people"):
        causal.simulate(TABLES, "delta_p", participants=2, summary=True, by="participant")
