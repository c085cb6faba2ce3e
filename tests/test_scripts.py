import numpy as np
import pandas as pd
import pytest

import induce
from induce.datasets.learned import LEARNED
from scripts import causal_study, choices, function_study, hypotheses
from scripts.learn_from_people.__main__ import learn_causes, learn_functions
from scripts.learn_from_people.functions import rmse
from scripts.learn_from_people.studies import function_studies


@pytest.mark.parametrize(
    ("script", "winner", "name", "true"),
    [
        (function_study, "local_lines", "reach", 0.15),
        (causal_study, "small_sample", "sample_size", 8),
    ],
    ids=["function", "causal"],
)
@pytest.mark.slow
@pytest.mark.longest
def test_a_study_finds_what_generated_its_data(script, winner, name, true, tmp_path):
    assert script.study(tmp_path, small=True).table["model"][0] == winner
    row = induce.Fit.load(tmp_path / "fit.json").parameters.set_index("parameter").loc[name]
    assert abs(row["estimate"] - true) < 3 * row["se"] < true
    assert {"recovery", "fit", "comparison"} < {path.stem for path in tmp_path.glob("*.png")}


@pytest.mark.slow
@pytest.mark.longest
def test_real_files_go_to_a_contrast_a_check_and_a_power_curve(participant_data, tmp_path):
    forecasts, ratings = hypotheses.study(participant_data, tmp_path, small=True)
    assert (len(forecasts), len(ratings)) == (3, 1)
    assert {*forecasts["status"], *ratings["status"]} == {"ok"}
    assert len(list(tmp_path.glob("*.png"))) == 4 and len(list(tmp_path.glob("*.html"))) == 2


@pytest.mark.slow
def test_the_published_parameters_give_the_published_accuracy(participant_data):
    picks = pd.read_csv(participant_data / "schulz2019.csv.gz")
    assert choices.published(picks, participant_data).round(3).squeeze() == 0.267


@pytest.mark.slow
@pytest.mark.longest
def test_our_own_fits_predict_held_out_rounds_better(participant_data):
    picks = pd.read_csv(participant_data / "schulz2019.csv.gz")
    found = choices.ranked(picks, ["rbf:lapse", f"rbf:lapse,{choices.HABITS}"])
    assert np.all(found["pseudo_r2"][:2] >= [0.41, 0.295])


@pytest.mark.slow
@pytest.mark.longest
@pytest.mark.parametrize(
    ("model", "learn"), [("gp_people", learn_functions), ("support_people", learn_causes)]
)
def test_the_shipped_numbers_are_what_the_script_learns(participant_data, model, learn):
    values, (scores, *_) = learn(participant_data)
    assert values == pytest.approx(LEARNED[model], rel=0.05)
    if model == "support_people":
        assert scores.loc["Perales", "held_out"] == pytest.approx(8.02, abs=0.02)
        return
    held_out = scores.xs("the other three", level="learned from")
    assert (held_out.loc["gp_people"] < held_out.loc["exam"]).all()
    assert (held_out.loc["gp_people"] < scores.loc["gp", "none"]).all()


@pytest.mark.slow
def test_the_learned_learner_predicts_the_four_studies_as_the_manual_says(participant_data):
    found = [rmse("gp_people", each) for each in function_studies(participant_data).values()]
    assert found == pytest.approx([0.296, 0.092, 0.029, 0.109], abs=6e-4)
