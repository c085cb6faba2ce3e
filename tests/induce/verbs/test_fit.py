import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import induce
from induce import causal, function

LINE = {"model": "delta_p", "response": "least_squares", "settings": {"gamma": 1}}
STORED = Path(__file__).parents[2] / "data"


def regression(ratings):
    inputs = np.column_stack([np.ones(len(ratings)), ratings["delta"]])
    coefficients = np.linalg.lstsq(inputs, ratings["rating"] / 100)[0]
    return inputs, coefficients, ratings["rating"].to_numpy() / 100 - inputs @ coefficients


def assert_covers(fit, truth):
    rows = fit.parameters.set_index("parameter").loc[list(truth)]
    assert set(rows["status"]) == {"ok"} and fit.statistics["status"] == "ok"
    assert np.all(np.abs(rows["estimate"] - pd.Series(truth)) < 3 * rows["se"])
    assert np.all(rows["se"] < 0.25 * rows["estimate"])


def test_a_linear_map_is_ordinary_least_squares(ratings, caplog):
    table = ratings[:150].drop(columns="participant")
    table.loc[[3, 40], "rating"] = np.nan
    fit = causal.fit(table, **LINE)
    inputs, coefficients, errors = regression(table.dropna())
    sd, rows = errors.std(), fit.parameters
    np.testing.assert_allclose(rows["estimate"], [*coefficients, sd], rtol=1e-3)
    expected = [*np.sqrt(np.diag(np.linalg.inv(inputs.T @ inputs))) * sd, sd / np.sqrt(2 * 148)]
    np.testing.assert_allclose(rows["se"], expected, rtol=0.01)
    total = stats.norm.logpdf(errors, 0, sd).sum()
    assert fit.statistics["bic"] == pytest.approx(3 * np.log(148) - 2 * total, abs=1e-3)
    assert fit.statistics["missing_responses"] == 2 and "2 ratings" in caplog.text


def test_errors_are_clustered_by_participant(ratings):
    inputs, _, errors = regression(ratings)
    pulls = (inputs * errors[:, None]).reshape(25, -1, 2).sum(axis=1)
    bread = np.linalg.inv(inputs.T @ inputs)
    expected = np.sqrt(np.diag(bread @ pulls.T @ pulls @ bread) * 25 / 24)
    np.testing.assert_allclose(
        causal.fit(ratings, **LINE).parameters["se"][:2], expected, rtol=0.01
    )


def test_individual_intercepts_are_fixed_effects_and_are_reused(ratings, caplog):
    fit = causal.fit(ratings, individual="intercept", **LINE)
    inputs = np.column_stack([ratings["delta"], np.eye(25)[ratings["participant"] - 1]])
    coefficients = np.linalg.lstsq(inputs, ratings["rating"] / 100)[0]
    rows = fit.parameters.query("parameter != 'response_sd'")
    np.testing.assert_allclose(rows["estimate"], coefficients, atol=3e-4)
    expected = np.sqrt(np.diag(np.linalg.inv(inputs.T @ inputs))) * fit.estimates["response_sd"]
    np.testing.assert_allclose(rows["se"], expected, rtol=0.02)

    new = pd.DataFrame({"participant": [7, 99], "a": 3, "b": 1, "c": 1, "d": 3})
    intercepts = np.array([coefficients[7], np.median(coefficients[1:])])
    fitted = causal.predict(new, fit=fit)["fitted"]
    np.testing.assert_allclose(fitted, 100 * (intercepts + coefficients[0] / 2), atol=0.05)
    assert "median values: 1 participant, starting with '99'" in caplog.text


@pytest.mark.parametrize(("fitted_as", "saved_as"), [("{}", "{}.0"), ("p{}", "P{}")])
@pytest.mark.parametrize(
    "own", [{"individual": "intercept"}, {"formulas": "intercept ~ (1|participant)"}]
)
def test_people_are_known_however_their_names_were_saved(ratings, fitted_as, saved_as, own, caplog):
    first, second = (
        ratings.assign(participant=ratings["participant"].map(each.format))
        for each in (fitted_as, saved_as)
    )
    fit = causal.fit(first, **own, **LINE)
    expected, found = (causal.predict(each, fit=fit)["fitted"] for each in (first, second))
    pd.testing.assert_series_equal(found, expected)
    expected, found = (causal.check(each, fit=fit) for each in (first, second))
    pd.testing.assert_frame_equal(found.table, expected.table)
    assert "Not in the fit" not in caplog.text


def test_whole_numbers_saved_as_decimals_go_to_the_same_folds(ratings):
    expected, found = (
        causal.compare(ratings.astype({"participant": kind}), ["delta_p"]).table
        for kind in (int, float)
    )
    pd.testing.assert_frame_equal(found, expected)


def test_bounds_and_flat_directions_are_reported(ratings, caplog):
    falling = causal.fit(ratings.assign(rating=100 - ratings["rating"]), **LINE)
    assert falling.parameters.set_index("parameter")["status"]["slope"] == "at_bound"
    flat = causal.fit(ratings.query("delta == 0.25"), **LINE)
    assert list(flat.parameters["status"]) == ["unidentified", "unidentified", "ok"]
    assert "on a bound" in caplog.text and "say little about: intercept, slope" in caplog.text


def test_nobody_is_told_to_set_a_term(ratings, caplog):
    one_table = ratings.query("delta == 0.25").assign(group=lambda it: it["participant"] % 2 == 0)
    causal.fit(one_table, formulas="slope ~ group", **LINE)
    assert "about: intercept. Consider fixing them with --set" in caplog.text
    assert "about: slope:Intercept, slope:group[True]. Fix other parameters" in caplog.text


def test_intervals_follow_a_curved_ridge(tables):
    """Over a narrow span of judgements, the slope and γ can nearly stand in for each other."""
    few, truth = tables.query("2 <= a - c <= 6"), {"slope": 0.5, "intercept": 0.1}
    table = causal.simulate(
        few, "delta_p", participants=6, settings=truth, response="least_squares"
    )
    fit = causal.fit(table, "delta_p", response="least_squares")
    delta, rating = table["mean"].to_numpy(), table["rating"].to_numpy() / 100

    def profile(gamma):
        errors = np.polyval(np.polyfit(delta**gamma, rating, 1), delta**gamma) - rating
        return stats.norm.logpdf(errors, 0, errors.std()).sum()

    gammas = np.geomspace(0.1, 10, 400)
    within = gammas[fit.statistics["log_likelihood"] - np.vectorize(profile)(gammas) < 1.6]
    row = fit.parameters.set_index("parameter").loc["gamma"]
    assert row["lower"] <= within[0] + 1e-9 and within[-1] <= row["upper"]
    row = fit.parameters.set_index("parameter").loc["slope"]
    slopes = [np.polyfit(delta**gamma, rating, 1)[0] for gamma in within]
    assert row["lower"] < min(slopes) and max(slopes) < row["upper"]


def test_stated_priors_keep_their_column_and_scale(tables, caplog):
    design = tables.assign(belief=np.linspace(0, 100, 15))
    reading = {"columns": {"prior": "belief"}, "prior_range": (0, 100)}
    fixed = {"gamma": 1, "slope": 0.7, "intercept": 0.1}
    design["rating"] = causal.simulate(design, "p_link", settings=fixed, order="given", **reading)[
        "rating"
    ]
    fit = causal.fit(design, "p_link", settings=fixed, response="least_squares", **reading)
    expected = 10 + 70 * causal.predict(design, **reading)["p_link"]
    for table in (design, causal.simulate(design, fit=fit, order="given")):
        np.testing.assert_allclose(causal.predict(table, fit=fit)["fitted"], expected)
    assert "stated priors" not in caplog.text
    causal.predict(tables, fit=fit)
    assert "stated priors" in caplog.text


@pytest.mark.parametrize(
    ("asked", "given", "is_noted"),
    [("preventive", None, True), ("preventive", "preventive", False), ("generative", None, False)],
)
def test_a_table_that_lacks_the_fits_direction_column_gets_a_note(caplog, asked, given, is_noted):
    tables = pd.DataFrame({"a": [1, 3, 5, 7], "b": [7, 5, 3, 1], "c": 4, "d": 4})
    rated = tables.assign(direction=asked, rating=[-60, -30, 10, 20])
    fit = causal.fit(rated, "delta_p", response="least_squares", settings={"gamma": 1}, starts=2)
    causal.predict(rated, fit=fit)
    assert "no direction column" not in caplog.text
    causal.predict(tables, fit=fit, direction=given)
    assert ("no direction column" in caplog.text) == is_noted


def test_a_search_that_is_cut_short_says_so(ratings, monkeypatch, caplog):
    monkeypatch.setattr("induce.estimation.search.optimiser.MOST_STEPS", 3)
    assert causal.fit(ratings, **LINE).statistics["status"] == "not_converged"
    assert "Not converged" in caplog.text


def test_support_is_recovered_through_its_integral(tables):
    truth = {"sample_size": 6, "intercept": 0.3, "slope": 0.3, "gamma": 0.7, "response_sd": 0.1}
    table = causal.simulate(tables, participants=60, settings=truth)
    assert_covers(causal.fit(table, "support:sample_size", starts=2), truth)


@pytest.mark.slow
def test_a_gp_is_recovered_through_its_quadrature(bend, tmp_path):
    truth = {"noise": 0.05, "length_median": 0.5, "recency": 0.2, "response_sd": 0.02}
    table = function.simulate(bend, "gp:mixture=R", participants=16, settings=truth | {"lapse": 0})
    fit = function.fit(
        table, "gp:mixture=R", response="least_squares", starts=2, plot=tmp_path / "fit.png"
    )
    assert_covers(fit, truth)
    fit.save(tmp_path / "fit.json")
    again = function.predict(table, fit=tmp_path / "fit.json")
    error = np.sqrt(np.mean((again["fitted"] - again["response"]) ** 2)) / 100
    assert error == pytest.approx(fit.statistics["rmse"], rel=1e-3)


@pytest.mark.parametrize(
    ("model", "response", "truth"),
    [
        ("exam:output_gamma=300", "independent", {"input_gamma": 100, "lapse": 0.1}),
        ("last_y", "smooth", {"residual_sd": 0.1, "residual_length": 0.4, "jitter": 0.02}),
        ("gp:mixture=Q", "draw", {"noise": 0.1, "jitter": 0.02}),
    ],
)
@pytest.mark.slow
def test_each_response_model_is_recovered(bend, model, response, truth):
    table = function.simulate(bend, model, participants=100, response=response, settings=truth)
    assert_covers(function.fit(table, model, response=response, free=list(truth), starts=2), truth)


def test_a_saved_fit_is_plain_json_that_simulates(ratings, tables, tmp_path):
    fit, path = causal.fit(ratings, **LINE), tmp_path / "fit.json"
    fit.save(path)
    pd.testing.assert_frame_equal(induce.Fit.load(path).parameters, fit.parameters)
    people = causal.simulate(tables, fit=path, participants=3)
    assert set(people["true_slope"]) == {fit.estimates["slope"]}
    with pytest.raises(induce.InputError, match="of a causal model"):
        function.simulate("delosh1997:linear:8", fit=path)
    with pytest.raises(induce.InputError, match="no question of this direction"):
        causal.predict(tables, fit=path, direction="either")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 99}))
    with pytest.raises(induce.InputError, match="Upgrade"):
        induce.Fit.load(path)
    path.write_text("[1]")
    with pytest.raises(induce.InputError, match="not a saved fit"):
        induce.Fit.load(path)


@pytest.mark.parametrize("name", ["fit_v1.json", "fit_v1.nc"])
def test_fits_of_format_version_1_open(name):
    """Never write these files again: they stand for what users have stored."""
    fit = induce.Fit.load(STORED / name)
    assert (fit.posterior is None) == name.endswith("json")
    table = pd.DataFrame({"participant": [3], "a": 8, "b": 0, "c": 4, "d": 4})
    assert causal.predict(table, fit=fit)["fitted"][0] == pytest.approx(10 + 67.703 / 2, abs=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"free": "slop"}, "slope"),
        ({"free": "slope", "settings": {"slope": 1}}, "both set"),
        ({"individual": "either_slope"}, "No response here depends"),
        ({"starts": 0}, "starts"),
        ({"rating_range": (0, 7)}, "outside the range"),
        ({"method": "nuts", "draws": 1}, "draws"),
    ],
)
def test_refusals(ratings, options, message):
    with pytest.raises(induce.InputError, match=message):
        causal.fit(ratings, "delta_p", **options)


@pytest.mark.parametrize("spread", [0, 15])
def test_a_few_people_who_clearly_differ_get_the_interval_of_their_means(tables, spread):
    rng, people = np.random.default_rng(0), 8
    table = pd.concat([tables] * people, keys=range(people), names=["participant"]).reset_index(0)
    own = rng.normal(30, spread, people)[table["participant"]]
    table = table.assign(a=4, b=4, c=4, d=4, rating=own + rng.normal(0, 5, len(table)))
    known = {"gamma": 1, "slope": 1}
    fit = causal.fit(table, "delta_p", response="least_squares", settings=known, starts=2)
    row = fit.parameters.set_index("parameter").loc["intercept"]
    assert fit.statistics["intervals"] == ("cluster-robust" if spread else "curvature")
    if spread:
        means = table.groupby("participant")["rating"].mean() / 100
        expected = stats.ttest_1samp(means, 0).confidence_interval()
        assert row["se"] == pytest.approx(stats.sem(means), rel=0.01)
        assert row["lower"] <= expected.low + 1e-3 and row["upper"] >= expected.high - 1e-3
