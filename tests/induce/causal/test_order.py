"""Models that see the trials in their order, and the notation for sequences."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import induce
from induce import causal

IN_ORDER = ["online_rescorla_wagner", "van_hamme_wasserman", "online_noisy_or", "kalman_filter"]
CELLS = ["a", "b", "c", "d"]


def sequences(*texts, **columns):
    return pd.DataFrame({"sequence": texts, **columns})


def test_interleaved_episodes_of_any_length_follow_a_plain_loop():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        rng.integers(2, size=(90, 4)), columns=["cause_A", "cause_B", "cause_C", "effect"]
    )
    table["participant"] = rng.choice(3, 90, p=[0.1, 0.3, 0.6])
    settings = {"effect_rate": 0.3, "no_effect_rate": 0.1, "context_salience": 0.5}
    found = causal.predict(table, "online_rescorla_wagner", settings=settings, by_trial=True)
    strengths, expected = np.zeros((3, 4)), []
    for *causes, effect, person in table.to_numpy():
        cues = np.array([1, *causes])
        error = effect - strengths[person] @ cues
        strengths[person] += [0.1, 0.3][effect] * error * cues * [0.5, 1, 1, 1]
        expected += list(strengths[person, 1:])
    np.testing.assert_allclose(found["mean"], expected, atol=1e-12)


@pytest.mark.parametrize("model", [*IN_ORDER, "strength:recency=0.3"])
def test_reversing_a_sequence_changes_the_rating(model):
    found = causal.predict(sequences("6A+ 3- 6A- 3+", "3+ 6A- 3- 6A+"), model)
    first, second = found["mean" if "mean" in found else "strength"]
    assert second > first + 0.05 and found[CELLS].nunique().max() == 1


def test_recency_counts_older_trials_for_less():
    weights = np.exp(-0.4 * np.arange(5))[::-1]
    counts = pd.DataFrame(
        [[weights[0] + weights[3], weights[1], weights[4], weights[2]]], columns=CELLS
    )
    found = causal.predict(sequences("A+ A- - A+ +"), "support:recency=0.4")
    assert found["support"].item() == pytest.approx(
        causal.predict(counts)["support"].item(), abs=1e-6
    )


@pytest.mark.parametrize("model", ["several_causes", "superlead:strength=0.8,background=0.1"])
def test_recency_among_several_causes(model):
    weights = np.exp(-0.4 * np.arange(3))[::-1]
    counted = {"effect(A B)": weights[0], "no_effect(A)": weights[1], "effect(A)": weights[2]}
    expected = causal.predict(pd.DataFrame({"judged": ["A", "B"], **counted}), model)
    found = causal.predict(sequences("AB+ A- A+"), model, settings={"recency": 0.4})
    np.testing.assert_allclose(found["p_link"], expected["p_link"], atol=1e-6)


def test_recency_keeps_interventions_apart():
    trials = pd.DataFrame({"cause": [1, 0, 1], "effect": [1, 0, 1], "intervened": [1, 0, 0]})
    first, second = np.exp([-1, -0.5])
    counts = pd.DataFrame({"a": [first + 1], "b": 0, "c": 0, "d": second, "a_intervened": first})
    found = causal.predict(trials, "hidden_cause:recency=0.5")["support"].item()
    assert found == pytest.approx(
        causal.predict(counts, "hidden_cause")["support"].item(), abs=1e-6
    )


def test_a_users_model_gets_the_sequence():
    class LastTrial(causal.Model):
        capabilities = induce.Capability.TRIAL_BY_TRIAL

        def predict(self, cache, episode, key):
            trials = episode.trials
            return induce.Prediction(1.0 * trials.effect[trials.count - 1])

    assert list(causal.predict(sequences("9A- A+", "A+ A-"), LastTrial())["mean"]) == [1, 0]
    with pytest.raises(induce.InputError, match="needs the trials in their order"):
        causal.predict("buehner2003", LastTrial())


def test_a_model_that_declares_order_and_reads_only_counts_takes_counts():
    class Hits(causal.Model):
        capabilities = induce.Capability.TRIAL_BY_TRIAL

        def predict(self, cache, episode, key):
            return induce.Prediction(episode.counts[0] / episode.counts.sum())

    counts = pd.DataFrame({"a": [6], "b": [2], "c": [2], "d": [6]})
    assert causal.predict(counts, Hits())["mean"].item() == 0.375
    assert set(causal.simulate(counts, Hits(), participants=2, resample=True)["status"]) == {"ok"}


@pytest.mark.parametrize(
    ("model", "name", "value"),
    [
        ("online_rescorla_wagner", "effect_rate", 0.35),
        pytest.param("strength", "recency", 0.25, marks=pytest.mark.slow),
    ],
)
def test_a_simulated_file_keeps_its_order_and_gives_back_its_parameter(
    model, name, value, tmp_path
):
    design = sequences("2A+ ? - A+ ? 2A- + ? A+ ?", "- 2A- ? + 3A+ ? 2- ?")
    options = {
        "response": "least_squares",
        "settings": {"gamma": 1, "slope": 1, "response_sd": 0.03},
    }
    causal.simulate(
        design, f"{model}:{name}={value}", participants=40, out=tmp_path / "s.csv", **options
    )
    row = causal.fit(tmp_path / "s.csv", model, free=name, starts=2, **options).parameters.iloc[0]
    assert abs(row["estimate"] - value) < 3 * row["se"] < value / 4


def test_simulated_rows_of_trials_are_written_as_sequences():
    trials = pd.DataFrame(
        {"cause_pill": [1, 1, 1, 0], "cause_tea": [1, 1, 0, 0], "effect": [1, 1, 0, 1]}
    )
    people = causal.simulate(trials, "kalman_filter", order="given")
    assert set(people["sequence"]) == {"2(pill tea)+ (pill)- ()+"}
    np.testing.assert_allclose(causal.predict(people, "kalman_filter")["mean"], people["mean"])


def test_a_sequence_means_what_its_rows_of_trials_do():
    asked = pd.DataFrame({"judged": ["A", "B"]})
    shown = pd.DataFrame({"cause_A": [1, 1, 1, 0], "cause_B": [1, 1, 0, 0], "effect": [1, 1, 1, 0]})
    rows = pd.concat([asked, shown[:2], asked, shown[2:], asked])
    expected = causal.predict(rows, "van_hamme_wasserman")[["judged", *CELLS, "mean"]]
    for text in ("? AB+ AB+ ? A+ - ?", "?, 2AB+?A+,−?"):
        found = causal.predict(sequences(text), "van_hamme_wasserman")
        assert_frame_equal(found[list(expected)], expected)
        assert list(found["stage"]) == list("112233")


def test_ratings_find_their_place_by_name_or_in_turn():
    rated = {"stage": ["post", "pre"], "rating": [80, 50]}
    by_name = causal.predict(sequences(*["?PRE 3A+ ?POST"] * 2, **rated), "delta_p")
    in_turn = causal.predict(sequences(*["? 3A+ ?"] * 2, **rated), "delta_p")
    assert (list(by_name["a"]), list(in_turn["a"])) == ([3, 0], [0, 3])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (sequences("AB+ ab+"), "no sequence from 'ab\\+' on"),
        (sequences("A+/B-"), "no sequence from '/B-' on"),
        (sequences("A+", None, task=[1, 2]), "index 1, column 'sequence': an empty cell"),
        (sequences("999999A+"), "over 100,000 trials"),
        (sequences("ABCDEFGHIJK+"), "past the limit of 10"),
        (sequences("? A+ ?", rating=[50]), "a row for each \\?"),
        (sequences("?pre A+ ?post", stage="mid", rating=50), "names no \\?"),
        (sequences("AB+", judged="C"), "not one of: A, B"),
        (pd.DataFrame({"a": [1], "b": 0, "c": 0, "d": 1}), "needs the trials in their order"),
        (sequences("2A+", a=1, b=0, c=0, d=1), "agrees with any counts"),
        (pd.DataFrame({"condition": [1], "rating": 5}), "--join FILE.*--wide"),
    ],
)
def test_faults_are_named(table, message):
    with pytest.raises(induce.InputError, match=message):
        causal.predict(table, "kalman_filter")


def test_beside_counts_a_sequence_may_be_a_label():
    table = pd.DataFrame({"a": [6], "b": 2, "c": 2, "d": 6, "sequence": "first order"})
    assert causal.simulate(table, "delta_p")["sequence"].item() == "first order"


def test_counts_as_hits_and_totals():
    table = pd.DataFrame(
        {"hits_cause": [6], "total_cause": 8, "hits_no_cause": 1, "total_no_cause": 4}
    )
    assert causal.predict(table, "delta_p")["mean"].item() == 0.5
    assert causal.simulate(table, "delta_p")[CELLS].to_numpy().tolist() == [[6, 2, 1, 3]]
    with pytest.raises(induce.InputError, match="'9' is more than total_cause"):
        causal.predict(table.assign(hits_cause=9), "delta_p")


def test_numbered_stages_name_the_ratings_in_order():
    found = causal.predict(sequences(*["A+ ? 6A+ ?"] * 2, stage=[2, 1], rating=50), "delta_p")
    assert list(found["a"]) == [7, 1]


@pytest.mark.parametrize(
    ("table", "note"),
    [
        (sequences("A+", "A+", stage=["pre", "post"], rating=50), "from the same trials"),
        (sequences("2A+", a=1, b=0, c=0, d=1), "disagrees with the counts"),
    ],
)
def test_likely_slips_get_a_note(table, note, caplog):
    causal.predict(table, "delta_p")
    assert note in caplog.text


ORDERS = pd.DataFrame({"task": ["early", "late"], "sequence": ["4A+ 4A- 4-", "4A- 4A+ 4-"]})


def test_a_recency_that_is_varied_acts_as_one_that_is_set():
    varied, fixed = (
        causal.simulate(ORDERS, "p_link", order="given", **{option: {"recency": 0.45}})
        for option in ("vary", "settings")
    )
    np.testing.assert_allclose(varied["mean"], fixed["mean"])
    assert varied["mean"][0] < varied["mean"][1] - 0.1


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"recency": 0.1}])
def test_a_sequence_may_be_of_interventions(settings):
    written = pd.DataFrame({"sequence": "3A+ A- + 3-", "intervened": ["no", "yes"]})
    trials = pd.DataFrame({"cause": [1] * 4 + [0] * 4, "effect": [1, 1, 1, 0, 1, 0, 0, 0]})
    rows = pd.concat(trials.assign(task=it, intervened=it) for it in ("no", "yes"))
    options = {"model": "hidden_cause", "settings": settings}
    simulated = causal.simulate(written, order="given", **options)
    expected = causal.predict(rows, **options)["support"]
    assert expected[1] > expected[0] + 0.1
    for table in (written, simulated):
        np.testing.assert_allclose(causal.predict(table, **options)["support"], expected)


def test_every_stage_of_a_sequence_has_its_graphs():
    stages = causal.predict(sequences("2AB+ ? 2A+ ?"), graphs=True)
    apart = causal.predict(sequences("2AB+", "2AB+ 2A+"), graphs=True)
    assert list(stages["stage"]) == [*"11112222"]
    np.testing.assert_allclose(stages["probability"], apart["probability"])


def test_a_cause_that_no_sequence_has_cannot_be_judged():
    with pytest.raises(induce.InputError, match="'judged': 'B'"):
        causal.predict(pd.DataFrame({"sequence": "4A+ 4-", "judged": ["A", "B"]}))


@pytest.mark.parametrize(
    ("model", "by", "is_noted"),
    [("p_link", None, True), ("p_link", "prior", False), ("delta_p", None, False)],
)
def test_a_summary_says_when_it_pools_priors_that_matter(caplog, model, by, is_noted):
    design = pd.DataFrame({"a": 6, "b": 2, "c": 2, "d": 6, "prior": [0.05, 0.95]})
    causal.simulate(design, model, participants=2, summary=True, by=by)
    assert ("different stated priors" in caplog.text) == is_noted


BLOCKS = pd.DataFrame(
    {
        "cause": [1, 1, 0, 0, 1, 1, 0, 0],
        "effect": [1, 1, 0, 0, 0, 0, 1, 1],
        "rating": [None, None, None, 90, None, None, None, 10],
    }
)


def test_one_cause_may_be_rated_after_each_block():
    with pytest.raises(induce.InputError, match="add a column judged"):
        causal.predict(BLOCKS)
    marked = BLOCKS.assign(judged=np.where(BLOCKS["rating"].notna(), "drug", ""))
    found = causal.predict(marked, "delta_p", direction="either")
    assert found[[*CELLS, "rating"]].to_numpy().tolist() == [[2, 0, 0, 2, 90], [2, 2, 2, 2, 10]]
    people = causal.simulate(marked, "online_rescorla_wagner", participants=3)
    assert people[CELLS].to_numpy().tolist() == [[2, 0, 0, 2], [2, 2, 2, 2]] * 3
    with pytest.raises(induce.InputError, match="share their trials"):
        causal.simulate(marked, "delta_p", resample=True)


def test_a_column_judged_that_is_all_filled_marks_rows_only_on_request():
    table = BLOCKS.drop(columns="rating").assign(judged="drug")
    assert len(causal.predict(table, "delta_p")) == 1
    assert len(causal.predict(table, "delta_p", columns={"judged": "judged"})) == 8


@pytest.mark.parametrize("row", [0, 3, 7])
def test_a_single_rating_among_the_trials_gets_a_note(row, caplog):
    causal.predict(BLOCKS.assign(rating=pd.Series({row: 50})), "delta_p")
    assert ("some come after it" in caplog.text) == (row == 3)


def test_people_with_orders_of_their_own_are_checked_and_compared_together():
    rng, trials = np.random.default_rng(0), {20: "A+ A- + - " * 3, 80: "A+ A+ A+ - - + " * 2}
    texts = [" ".join(rng.permutation(it.split())) for _ in range(8) for it in trials.values()]
    ratings = np.tile([*trials], 8) + rng.normal(0, 5, 16)
    table = sequences(*texts, participant=np.arange(16) // 2, rating=ratings)
    options = {"settings": {"gamma": 1}, "starts": 2, "rating_range": (0, 100)}
    cells = causal.check(table, causal.fit(table, "delta_p", **options)).cells
    means = cells.query("statistic == 'mean'")["observed"]
    np.testing.assert_allclose(means, ratings.reshape(8, 2).mean(axis=0))


@pytest.mark.parametrize(
    "trials",
    [{"sequence": "8A+ 8AB- 8-"}, {"effect(A)": 8, "no_effect(A B)": 8, "no_effect()": 8}],
)
def test_each_cause_keeps_the_direction_that_it_is_judged_in(trials):
    table = pd.DataFrame({"judged": ["A", "B"], **trials})
    by_row = causal.predict(table.assign(direction=["generative", "preventive"]))
    by_cause = causal.predict(table.assign(direction_A="generative", direction_B="preventive"))
    np.testing.assert_allclose(by_row["support"], by_cause["support"])


def test_causes_that_differ_only_in_letter_case_are_refused():
    with pytest.raises(induce.InputError, match="the causes Pill and pill"):
        causal.predict(sequences("8(Pill)+ 8(pill tea)- 8-"))


@pytest.mark.parametrize("model", ["online_rescorla_wagner", "van_hamme_wasserman"])
def test_a_rate_at_which_strengths_diverge_has_a_status(model):
    table = sequences("20ABCD+", "20ABC+", judged="A")
    found = causal.predict(table, model, settings={"effect_rate": 0.45})
    assert list(found["status"]) == ["not_converged", "ok"]
    assert abs(found["mean"][0]) > 10 and found["mean"][1] == pytest.approx(0.25, abs=0.01)


def test_absent_causes_that_drive_each_other_apart_have_a_status():
    table = sequences(*("A+ B- C+ D- E+ F+ " * blocks for blocks in (1, 20)), judged="A")
    found = causal.predict(table, causal.VanHammeWasserman(context_salience=0.1))
    assert list(found["status"]) == ["ok", "not_converged"] and found["mean"].iloc[1] < -50


def test_a_trial_that_has_all_but_faded_still_rules_out_a_sure_link():
    trials = pd.DataFrame({"cause_A": [1] + [0] * 300, "cause_B": [0] + [1] * 300, "effect": 0})
    judged = causal.predict(trials, causal.Superlead(recency=5))
    assert judged["p_link"].tolist() == [0, 0]


INHIBITION = "4A+ 4AX- 4-"


@pytest.mark.parametrize(
    ("columns", "is_noted"),
    [
        ({"judged": ["X"], "direction": ["preventive"]}, True),
        ({"judged": ["A", "X"], "direction": [None, "preventive"]}, True),
        ({"judged": ["A", "X"], "direction": ["generative", "preventive"]}, False),
        ({"judged": ["A", "X"], "direction": ["preventive", "preventive"]}, False),
        ({"judged": ["X"], "direction": ["preventive"], "direction_A": ["generative"]}, False),
    ],
)
def test_a_cause_that_prevents_only_because_another_does_is_noted(caplog, columns, is_noted):
    causal.predict(pd.DataFrame({"sequence": INHIBITION, "rating": 0} | columns), "delta_p")
    assert ("no row gives A a direction of its own" in caplog.text) == is_noted


def test_among_rows_of_trials_too_a_borrowed_direction_is_noted(caplog):
    trials = pd.DataFrame([[1, 0, 1], [1, 1, 0]], columns=["cause_A", "cause_X", "effect"])
    causal.predict(trials.assign(judged=[None, "X"], direction="preventive"), "delta_p")
    assert "no row gives" not in caplog.text
    causal.predict(trials.assign(judged=[None, "X"], direction=[None, "preventive"]), "delta_p")
    assert "no row gives A a direction of its own" in caplog.text


def test_ratings_are_not_matched_to_the_wrong_question_marks():
    rated = pd.DataFrame({"sequence": "?PRE 2A+ ?POST", "rating": [1, 2]})
    assert causal.predict(rated.assign(time=["PRE", "POST"]), "delta_p")["a"].tolist() == [0, 2]
    assert causal.predict(rated.assign(paid="post"), "delta_p")["a"].tolist() == [0, 2]
    with pytest.raises(induce.InputError, match=r"'time' names the \?s.*Rename it to stage"):
        causal.predict(rated.assign(time=["POST", "PRE"]), "delta_p")
    two = pd.concat([rated, rated]).assign(
        participant=[1, 1, 2, 2], time=["POST", "PRE"] + ["POST"] * 2
    )
    with pytest.raises(induce.InputError, match="Rename it to stage"):
        causal.predict(two, "delta_p")
    with pytest.raises(induce.InputError, match="gives two ratings one name"):
        causal.predict(rated.assign(sequence="A+ ?T A+ ?T", stage="T"), "delta_p")


@pytest.mark.parametrize(("second", "is_noted"), [("4AB+", True), ("4A+ 4AB+", False)])
def test_phases_that_each_have_a_row_are_noted(caplog, second, is_noted):
    causal.predict(sequences("4A+", second, phase=[1, 2]), "online_rescorla_wagner")
    assert ("learned from scratch" in caplog.text) == is_noted


def test_a_test_trial_that_is_learned_from_is_noted(caplog):
    trials = pd.DataFrame({"phase": ["train", "Test"], "cause": 1, "effect": [1, 0]})
    causal.predict(trials, "delta_p")
    assert "index 1, column 'phase': a test is learned from" in caplog.text


def test_a_fit_says_why_an_unstable_rule_has_not_converged(caplog):
    rated = sequences(*(f"{n}AB+" for n in range(1, 9)), judged="A", rating=range(10, 90, 10))
    settings = {"effect_rate": 0.9, "no_effect_rate": 0.9, "context_salience": 1, "gamma": 1}
    fit = causal.fit(rated, "online_rescorla_wagner", settings=settings, response="least_squares")
    assert fit.statistics["status"] == "not_converged"
    assert "a learning rule a lower rate" in caplog.text
