import io

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import induce
from scripts.design_study import STUDIES, accuracies

TABLES = pd.DataFrame([[8, 0, 0, 8], [4, 0, 3, 1], [2, 2, 2, 2], [40, 0, 39, 1]], columns=[*"abcd"])
KNOWN = {"intercept": 0, "slope": 1, "gamma": 1, "response_sd": 0.6}


def bits_between_normals(distance):
    def term(z):
        return stats.norm.pdf(z) * np.logaddexp(0, -distance * z - distance**2 / 2)

    return 1 - integrate.quad(term, -10, 10)[0] / np.log(2)


@pytest.mark.parametrize(("trials", "best", "gap"), [(80, 3, 1 - 1 / 40), (79, 1, 1 - 1 / 4)])
@pytest.mark.slow
@pytest.mark.longest
def test_the_gain_is_the_exact_one_for_the_best_table_within_budget(trials, best, gap):
    options = {"tables": 1, "participants": 2, "response": "least_squares", "draws": 2048}
    design = induce.causal.design(
        TABLES, ["delta_p", "power"], trials=trials, settings=KNOWN, **options
    )
    assert design[[*"abcd"]].to_numpy().tolist() == [list(TABLES.loc[best])]
    expected = bits_between_normals(gap / 0.6 * 2**0.5)
    assert design.attrs["information_gain"] == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("tables", [1, 4])
@pytest.mark.slow
def test_each_repeat_of_a_table_adds_what_a_new_response_tells(tables):
    options = {"participants": 1, "response": "least_squares", "settings": KNOWN, "draws": 1024}
    design = induce.causal.design(TABLES[1:2], ["delta_p", "power"], tables=tables, **options)
    expected = bits_between_normals(0.75 / 0.6 * tables**0.5)
    assert design.attrs["information_gain"] == pytest.approx(expected, abs=0.05)


@pytest.mark.slow
def test_each_repeat_of_a_test_adds_what_a_new_response_tells():
    # The line through these is level at 1/3, where the joined dots reach 1.
    candidates = pd.DataFrame({"x": [0, 0.5, 1, 0.5], "y": [0, 1, 0, 1]})
    design = induce.function.design(
        candidates.assign(phase=["train"] * 3 + ["test"]),
        ["line", "joined_dots"],
        **{"trials": 7, "tests": 4, "stimuli": 3, "starts": 2, "participants": 1, "draws": 1024},
        **{"response": "least_squares", "settings": {"response_sd": 0.8}, "x_range": (0, 1)},
    )
    expected = bits_between_normals(2 / 3 / 0.8 * 4**0.5)
    assert design.attrs["information_gain"] == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("stretch", [1, 10])
@pytest.mark.slow
def test_a_design_declares_the_span_of_each_dimension(stretch, tmp_path):
    first, second = np.indices((6, 6)).reshape(2, -1)
    candidates = pd.DataFrame({"x1": first, "x2": stretch * second, "y": first * second})
    size = {"trials": 3, "tests": 1, "stimuli": 2, "draws": 16, "starts": 2}
    design = induce.function.design(
        candidates, ["gp:none", "last_y"], plot=tmp_path / "plot.png", **size
    )
    highest = design.iloc[0].filter(regex=r"x\d*_max").dropna().to_dict()
    assert highest == ({"x1_max": 5, "x2_max": 50} if stretch > 1 else {"x_max": 5})


def test_a_function_design_keeps_its_budget_and_simulate_reads_it(command, tmp_path):
    out, models = tmp_path / "design.csv", ("--model", "joined_dots", "--model", "last_y")
    sizes = "--trials", 20, "--tests", 6, "--stimuli", 4, "--draws", 32, "--starts", 2
    files = "--out", out, "--plot", tmp_path / "design.png"
    assert command("function", "design", "delosh1997:linear", *models, *sizes, *files)[0] == 0
    people = pd.read_csv(io.StringIO(command("function", "simulate", out, *models[:2])[1]))
    assert people.groupby("phase")["x"].agg(["size", "nunique"]).to_numpy().tolist() == [
        [6, 6],
        [12, 4],
    ]
    np.testing.assert_allclose(people["y_true"], 2.2 * people["x"] + 30)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ["support"]}, "at least two"),
        ({"tables": 4, "trials": 100}, "fit in 100 trials"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(induce.InputError, match=message):
        induce.causal.design(TABLES, **{"models": ["delta_p", "power"], "draws": 16} | options)


@pytest.mark.slow
@pytest.mark.longest
@pytest.mark.parametrize("field", ["causal", "function"])
def test_the_chosen_design_beats_the_papers_and_random_ones(field):
    shares = accuracies(field, STUDIES[field])
    assert shares["paper"] < 0.9
    assert shares["chosen"] > shares.drop("chosen").max()


@pytest.mark.slow
def test_a_response_model_is_told_of_the_nearest_trial():
    class Vaguer(induce.function.Response):
        needs_nearest = True

        def sample(self, prediction, key):
            noise = jax.random.normal(key, prediction.mean.shape)
            return prediction.mean + (0.01 + 5 * prediction.columns["nearest_distance"]) * noise

        def log_prob(self, prediction, responses, mask):
            raise NotImplementedError

    size = {"trials": 12, "tests": 4, "draws": 16, "starts": 2}
    models = ["line", "joined_dots"]
    design = induce.function.design("delosh1997:quadratic", models, response=Vaguer(), **size)
    assert (design["phase"] == "test").sum() == 4


@pytest.mark.slow
def test_a_noisy_question_does_not_drown_a_quiet_one():
    class Weber(induce.causal.Response):
        def sample(self, prediction, key):
            noise = jax.random.normal(key, prediction.mean.shape)
            return self.expected(prediction) + (0.03 + 2 * prediction.mean**2) * noise

        def log_prob(self, prediction, responses, mask):
            raise NotImplementedError

    class Hits(induce.causal.Model):
        def predict(self, cache, episode, key):
            return induce.Prediction(episode.counts[0] / 100)

    class MoreHits(induce.causal.Model):
        def predict(self, cache, episode, key):
            return induce.Prediction((episode.counts[0] + episode.counts[1]) / 100)

    # The models differ by 0.1 on the first table, and by 0.2 under far more noise on the second.
    tables = pd.DataFrame([[1, 10, 44, 45], [70, 20, 5, 5]], columns=[*"abcd"])
    options = {"response": Weber(), "participants": 1, "settings": KNOWN}
    alone, both = (
        induce.causal.design(tables[:n], [Hits(), MoreHits()], tables=n, trials=100 * n, **options)
        for n in (1, 2)
    )
    assert both.attrs["information_gain"] > 0.8 * alone.attrs["information_gain"] > 0.3


@pytest.mark.slow
def test_training_stimuli_are_judged_with_the_tests_that_suit_them(caplog):
    # These models differ only where they extrapolate, which two random tests often miss.
    x = np.linspace(0, 1, 11)
    sine, models = pd.DataFrame({"x": x, "y": np.sin(2 * np.pi * x)}), ["exam:none", "alm:none"]
    options = {"trials": 10, "tests": 2, "draws": 128, "y_range": (-1.25, 1.25)}
    options |= {"response": "least_squares", "settings": {"response_sd": 0.5}}
    designs = [induce.function.design(sine, models, seed=seed, **options) for seed in range(8)]
    assert min(each.attrs["information_gain"] for each in designs) > 0.8
    caplog.clear()
    induce.function.design(sine, models, participants=1, **options)
    assert "best of 16 sets of training stimuli" in caplog.text


@pytest.mark.slow
@pytest.mark.longest
def test_a_pair_of_tables_is_about_as_good_as_the_best_that_brute_force_found():
    options = {"models": ["delta_p", "power", "support"], "tables": 2, "trials": 60}
    pair = pd.DataFrame([[4, 0, 10, 10], [6, 6, 0, 12]], columns=[*"abcd"])
    best = induce.causal.design(pair, **options).attrs["information_gain"]
    for seed in (1, 3):
        design = induce.causal.design("perales2007", seed=seed, **options)
        assert design.attrs["information_gain"] > best - 0.1
