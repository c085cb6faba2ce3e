import io

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import causal
from induce import InputError
from induce import causal as verbs

BLOCKING = pd.DataFrame(
    [[0, 0, 0]] * 4 + [[1, 1, 1]] * 6 + [[1, 0, 1]] * 6, columns=["cause_A", "cause_B", "effect"]
)


def test_one_named_cause_is_plain_support():
    trials = BLOCKING.drop(columns="cause_B")
    named, plain = verbs.predict(trials), verbs.predict(trials.rename(columns={"cause_A": "cause"}))
    assert_frame_equal(named[plain.columns], plain)


@pytest.mark.slow
def test_backward_blocking_trial_by_trial():
    beliefs = verbs.predict(BLOCKING, by_trial=True)
    by_cause = beliefs["p_link"].to_numpy().reshape(-1, 2)
    assert by_cause[9, 0] == pytest.approx(by_cause[9, 1]) and by_cause[9, 1] > 0.7
    assert np.all(np.diff(by_cause[9:, 1]) < 0) and np.all(np.diff(by_cause[9:, 0]) > 0)
    for seen in (5, 16):
        patterns = causal.Patterns.of(
            BLOCKING.to_numpy()[:seen, :2], BLOCKING["effect"][:seen].values
        )
        expected = causal.infer_graphs(causal.graph_evidence(patterns)).p_link
        np.testing.assert_allclose(by_cause[seen - 1], expected)


def test_superlead_from_the_command(command, write):
    path = write("cause_B,cause_C,effect\nyes,yes,yes\nyes,no,yes\n")
    options = "--model", "superlead", "--set", "link_probability=0.2", "--by-trial"
    status, output, _ = command("causal", "predict", path, *options)
    table = pd.read_csv(io.StringIO(output))
    assert status == 0 and list(table["judged"]) == ["B", "C", "B", "C"]
    np.testing.assert_allclose(table["p_link"], [1 / 1.8, 1 / 1.8, 1, 0.2])


@pytest.mark.parametrize("causes", [3, pytest.param(8, marks=pytest.mark.slow)])
def test_graphs_sum_to_each_links_probability(causes):
    rng, names = np.random.default_rng(0), [f"cause{i + 1}" for i in range(causes)]
    trials = pd.DataFrame(rng.random((80, causes)) < 0.4, columns=names)
    trials["effect"] = (trials["cause1"] | (rng.random(80) < 0.3)) & ~trials["cause2"]
    trials = trials.assign(task=np.repeat(["first", "second"], 40), direction_2="preventive")
    links, graphs = verbs.predict(trials), verbs.predict(trials, graphs=True)
    summed = graphs.filter(like="link_").mul(graphs["probability"], axis=0).groupby(graphs["task"])
    np.testing.assert_allclose(summed.sum().to_numpy().ravel(), links["p_link"], atol=1e-9)
    assert list(links["p_link"] > 0.9) == ([True, True] + [False] * (causes - 2)) * 2
    assert set(links["status"]) == {"ok"}


def test_an_intervention_supports_a_link_more():
    counts = pd.DataFrame({"a": 6, "b": 2, "c": 2, "d": 6, "intervened": ["no", "yes"]})
    result = verbs.predict(counts, "hidden_cause")
    np.testing.assert_allclose(result["support"], [0.70, 1.29], atol=0.02)
    rows = np.repeat([[1, 1], [1, 0], [0, 1], [0, 0]], [6, 2, 2, 6], axis=0)
    trials = pd.DataFrame(np.tile(rows, (2, 1)), columns=["cause", "effect"])
    trials = trials.assign(task=np.repeat([1, 2], 16), intervened=np.repeat([0, 1], 16))
    np.testing.assert_allclose(verbs.predict(trials, "hidden_cause")["support"], result["support"])


def asked_after_each_phase():
    questions = pd.DataFrame({"judged": ["A", "B"]})
    parts = [BLOCKING[:7], questions, BLOCKING[7:10], questions, BLOCKING[10:], questions]
    return pd.concat(parts, ignore_index=True)


def test_a_question_sees_only_the_trials_before_it():
    asked, every = verbs.predict(asked_after_each_phase()), verbs.predict(BLOCKING, by_trial=True)
    np.testing.assert_allclose(asked["support"], every["support"][[12, 13, 18, 19, 30, 31]])


@pytest.mark.slow
@pytest.mark.longest
@pytest.mark.parametrize("model", ["several_causes", "superlead", "hidden_cause"])
def test_simulated_ratings_give_their_parameter_back(model, tmp_path):
    design = asked_after_each_phase()
    if model == "hidden_cause":
        design = pd.DataFrame(
            {"a": [6, 6, 4, 7], "b": 2, "c": 2, "d": 6, "intervened": [0, 1, 0, 1]}
        )
    fixed = {"intercept": 0.2, "slope": 0.1, "gamma": 1, "response_sd": 0.02}
    people = tmp_path / "people.csv"
    options = {"participants": 200, "settings": fixed | {"link_probability": 0.3}, "out": people}
    verbs.simulate(design, model, **options)
    fit = verbs.fit(people, model, settings=fixed, free="link_probability", starts=2)
    assert fit.estimates["link_probability"] == pytest.approx(0.3, abs=0.05)
    table = verbs.compare(people, [model, "delta_p"], hold_out="none", starts=2).table
    assert table.set_index("model")["bic"][[model, "delta_p"]].idxmin() == model
    recovery = verbs.recover(design, f"{model}:link_probability", settings=fixed, repeats=8)
    assert list(recovery.parameters["verdict"]) == ["recovered"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rating": 50}, "column judged"),
        ({"direction": "either"}, "not one of: generative, preventive"),
        ({"cause_B": [None] + [1] * 15}, "half a trial"),
        ({f"cause_{i}": 1 for i in range(9)}, "limit of 10"),
    ],
)
def test_mistakes(change, message):
    with pytest.raises(InputError, match=message):
        verbs.predict(BLOCKING.assign(**change))


def test_a_prior_holds_through_its_episode():
    trials = pd.DataFrame({"cause": [1, 0, 1], "effect": [1, 0, 1], "prior": [0.1, None, None]})
    last, whole = verbs.predict(trials, by_trial=True)[-1:], verbs.predict(trials)
    assert last["p_link"].item() == pytest.approx(whole["p_link"].item())
    questions = pd.DataFrame({"judged": "B", "prior": [0.1, None]})
    blocked = pd.concat([questions[:1], BLOCKING, questions[1:]])
    np.testing.assert_allclose(verbs.predict(blocked, "superlead")["p_link"], 0.01 + 0.98 * 0.1)


def test_other_spellings_of_a_causes_columns():
    expected = verbs.predict(BLOCKING.assign(direction_B="preventive"))["support"]
    numbered = BLOCKING.set_axis(["cause1", "cause2", "effect"], axis=1)
    np.testing.assert_allclose(
        verbs.predict(numbered.assign(direction2="preventive"))["support"], expected
    )
    names = ["judged", "effect(A)", "no_effect(a)", "effect()", "no_effect()"]
    assert verbs.predict(pd.DataFrame([["A", 6, 2, 2, 6]], columns=names))["delta_p"].item() == 0.5


def test_counted_patterns_with_no_direction_need_no_task_labels():
    counts = {"effect(A B)": 2, "no_effect()": 3, "judged": "A"}
    assert len(verbs.predict(pd.DataFrame(counts | {"task": ["x", None]}), "delta_p")) == 2
