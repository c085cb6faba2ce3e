"""One verb's output is the next one's input, and a table may come in another form."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import induce
from induce import causal, choice, function

DISPLAY = {"x_range": (0, 10), "y_range": (0, 20)}
LINEAR = {"response": "least_squares", "settings": {"gamma": 1}, "starts": 2}


@pytest.fixture(scope="module")
def people():
    design = pd.DataFrame({"x": [2, 6, 4, 8], "y": [3, 13, None, None]})
    table = function.simulate(design, "line", participants=6, order="given", **DISPLAY)
    return table[["participant", "trial", "x", "y", "response"]]


def test_a_fit_reads_its_own_simulation_by_that_ones_names(people):
    table = people.drop(columns="trial").rename(columns={"x": "trial"})
    fit = function.fit(table, "line", columns={"x": "trial"}, starts=1, **DISPLAY)
    simulated = function.simulate(table, fit=fit)
    found = function.predict(simulated, fit=fit)
    np.testing.assert_allclose(found["mean"], found["mean_input"])


def test_a_wide_file_keeps_its_scales_and_drops_trials_that_are_all_na(people, tmp_path):
    long = people.drop(people.index[-1]).assign(x_min=0, x_max=10, y_min=0, y_max=20)
    wide = long.pivot(index="participant", columns="trial", values=["x", "y", "response"])
    wide = wide.set_axis([f"{role}_{trial}" for role, trial in wide.columns], axis="columns")
    scales = long.groupby("participant")[["x_min", "x_max", "y_min", "y_max"]].first()
    scales.join(wide).to_csv(path := tmp_path / "wide.csv", na_rep="NA")
    found = function.predict(induce.Files(path, wide="{column}_{trial}"), "line")
    np.testing.assert_allclose(found["mean"], function.predict(long, "line")["mean"])


def test_a_fit_knows_its_levels_in_another_letter_case(ratings):
    table = ratings.assign(group=np.where(ratings["participant"] % 2, "young", "old"))
    fit = causal.fit(table, "delta_p", formulas="intercept ~ group", **LINEAR)
    shouted = causal.predict(table.assign(group=table["group"].str.upper()), fit=fit)
    assert_frame_equal(shouted[["fitted"]], causal.predict(table, fit=fit)[["fitted"]])


def test_a_word_among_decimal_commas_is_refused(ratings, tmp_path):
    scores = (ratings["participant"] / 2).astype(str).str.replace(".", ",").replace("1,5", "k.A.")
    ratings.assign(score=scores).to_csv(path := tmp_path / "r.csv", sep=";", index=False)
    with pytest.raises(induce.InputError, match="Correct it, or set such rows aside"):
        causal.fit(path, "delta_p", formulas="intercept ~ score", **LINEAR)


def test_names_and_filters_that_mean_something_else_are_noted(ratings, tmp_path, caplog):
    table = ratings.assign(task="mine", round=ratings["a"] > 4, dose=ratings["participant"] % 2 / 2)
    table.to_csv(path := tmp_path / "r.csv", sep=";", decimal=",", index=False)
    options = {"columns": {"task": "round"}, "formulas": "intercept ~ task", **LINEAR}
    fit = causal.fit(induce.Files(path, where="dose=0,5"), "delta_p", **options)
    assert "--where takes 0,5 for two values" in caplog.text
    assert "Here task means the column 'round'" in caplog.text
    causal.check(induce.Files(path, where="participant!=1"), fit, draws=40)
    assert "The fit was made with --where dose=0,5" in caplog.text


def test_a_grid_that_lies_off_a_fits_range_is_noted(caplog):
    size = {"participants": 2, "rounds": 2, "picks": 5}
    picks = choice.simulate("grid:3x3", "mean_tracker", **size)[["participant", "task", "x1", "y"]]
    for pixels, is_noted in ((1, False), (100, True)):
        fit = choice.fit(picks.assign(x1=pixels * picks["x1"]), "mean_tracker", starts=1)
        choice.simulate("grid:3x3", fit=fit, **size)
        assert ("The grid counts from 0 to 2" in caplog.text) == is_noted


def test_a_covariate_with_decimal_commas_survives_a_simulation(ratings, tmp_path):
    table = ratings.assign(score=ratings["participant"] / 4)
    table.to_csv(path := tmp_path / "r.csv", sep=";", decimal=",", index=False)
    fit = causal.fit(path, "delta_p", formulas="intercept ~ score", **LINEAR)
    causal.simulate(path, fit=fit, out=(out := tmp_path / "simulated.csv"))
    again = causal.fit(out, "delta_p", formulas="intercept ~ score", **LINEAR)
    assert list(again.estimates) == list(fit.estimates)


def test_real_data_that_look_simulated_keep_the_fits_names(people):
    table = people.assign(estimate=people["response"], response="Enter", status="ok", true_y=1)
    fit = function.fit(table, "line", columns={"response": "estimate"}, starts=1, **DISPLAY)
    assert "mean" in set(function.check(table, fit, draws=40).table["statistic"])


def test_a_flat_chain_has_no_correlation(caplog):
    class Level(induce.function.Model):
        def predict(self, cache, episode, key):
            return induce.Prediction(0.5 + 1e-15 * episode.queries[:, 0])

    summary = induce.function.iterate(model=Level(), chains=3, generations=2, summary=True)
    assert summary["correlation"].isna().tolist() == [False, True, True]
    assert "level in 3 of 3 chains" in caplog.text
