"""A result that could mislead says so, and no option is ignored in silence."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import induce
from induce import causal, function
from induce.causal.field import CAUSAL
from induce.estimation import profile
from induce.estimation.candidates import candidates_of
from induce.verbs.reporting.references import REFERENCES
from induce.verbs.reporting.troubles import note_unmatched_random_terms

INPUTS = Path(__file__).parents[2] / "data" / "inputs"
DISPLAY = {"x_range": (0, 100), "y_range": (0, 250)}
LINEAR_MAP = {"response": "least_squares", "settings": {"gamma": 1}, "starts": 2}


def test_models_that_see_different_inputs_are_named(ratings, caplog):
    table = ratings[:45].assign(prior=np.linspace(0.1, 0.9, 45))
    causal.compare(table, ["support", "delta_p"], hold_out="none", **LINEAR_MAP)
    assert "the stated priors are used by support; and ignored by delta_p" in caplog.text
    caplog.clear()
    causal.compare(table, ["pci", "delta_p"], hold_out="none", **LINEAR_MAP)
    assert "different inputs" not in caplog.text
    rivals = {"formulas": ["intercept ~ prior", "intercept ~ a"], "hold_out": "none"}
    table["direction"] = np.resize(["generative", "either"], len(table))
    causal.compare(table, ["support", "delta_p"], **rivals, **LINEAR_MAP)
    assert "used by support; and ignored by delta_p. " in caplog.text


@pytest.mark.parametrize(
    ("directions", "formulas", "is_noted"),
    [
        (["generative", "either"], ["slope ~ group"], True),
        (["generative", "either"], ["slope ~ group", "either_slope ~ group"], False),
        (["generative", "preventive"], ["slope ~ group"], False),
    ],
)
def test_a_formula_that_misses_the_two_way_questions_is_noted(
    caplog, directions, formulas, is_noted
):
    design = pd.DataFrame({"a": 6, "b": 2, "c": 2, "d": 6, "direction": directions})
    study = {"groups": {"group": "a,b"}, "effects": {"slope:group[b]": 0.2}, "participants": 2}
    causal.simulate(design, "delta_p", formulas=formulas, **study)
    assert ("does not reach the two-way questions" in caplog.text) == is_noted


@pytest.fixture
def own_trainings():
    """Twelve people with their own stimuli, whose answers have the right height and no slope."""
    rng, people = np.random.default_rng(0), []
    for person in range(12):
        x, is_test = rng.uniform(0, 100, 12), np.arange(12) >= 6
        y = 20 * person + (x - 50) / 10 * (-1) ** person
        responses = np.where(is_test, 20 * person + rng.normal(size=12), np.nan)
        trials = {"x": x, "y": np.where(is_test, np.nan, y), "response": responses}
        people.append(pd.DataFrame(trials).assign(participant=person, rises=person % 2 == 0))
    return pd.concat(people, ignore_index=True)


def test_r_within_is_within_each_persons_own_training(own_trainings):
    options = {"response": "least_squares", "hold_out": "none", "starts": 1, **DISPLAY}
    row = function.compare(own_trainings, "line", **options).table.set_index("model").loc["line"]
    answers = function.predict(own_trainings, "line", **DISPLAY)
    pairs = answers[["mean", "response"]]
    centred = pairs - pairs.groupby(answers["participant"]).transform("mean")
    assert row["r"] > 0.99 and row["r_within"] == pytest.approx(centred.corr().iloc[0, 1], abs=1e-4)


@pytest.mark.parametrize("by", [None, "rises"])
def test_a_mean_over_own_trainings_is_noted_unless_they_are_parted(own_trainings, caplog, by):
    function.check(own_trainings, function.fit(own_trainings, "line", starts=1, **DISPLAY), by=by)
    assert ("training of their own" in caplog.text) == (by is None)


def test_a_check_that_lacks_one_of_the_fits_codes_is_noted(tmp_path, caplog):
    ratings = [10, 30, -99.9, 60, -999, 70, 85]
    table = pd.DataFrame(
        {"a": range(2, 9), "b": range(7, 0, -1), "c": 1, "d": 8, "rating": ratings}
    )
    table.to_csv(path := tmp_path / "t.csv", index=False)
    fit = causal.fit(both := induce.Files(path, missing=[-99.9, -999]), "delta_p", **LINEAR_MAP)
    causal.check(both, fit)
    assert "The fit was made" not in caplog.text
    causal.check(induce.Files(path, missing=-999), fit)
    assert "The fit was made with --missing -99.9, and" in caplog.text


def test_an_undefined_judgement_is_shown_as_such(caplog):
    result = causal.predict(INPUTS / "compound_then_single.csv", "rescorla_wagner")
    assert result["status"].tolist() == ["undefined", "ok"]
    np.testing.assert_array_equal(result["mean"], [np.nan, 0])
    assert "The status is undefined in 1 row" in caplog.text


def test_a_fit_counts_the_judgements_that_it_took_as_zero(tables, caplog):
    people = causal.simulate(tables, "power", participants=3)
    is_at_ceiling = people["d"] == 0
    assert is_at_ceiling.sum() == 3 and people["rating"].notna().all()
    assert people["status"].eq("undefined").equals(is_at_ceiling)
    assert causal.fit(people, "power", **LINEAR_MAP).statistics["undefined_judgements"] == 3
    assert "taken as 0: 3 judgements" in caplog.text


def test_two_displays_are_never_pooled(figures, tmp_path):
    path = INPUTS / "two_displays.csv"
    function.fit(path, "last_y", response="least_squares", plot=tmp_path / "p.png")
    curves = [list(axes.lines[0].get_ydata()) for axes in figures[0].axes[1:]]
    assert curves == [[25, 30, 35], [127, 133, 137]]

    design = pd.read_csv(path).drop(columns="task").assign(x=[0, 2, 4, 6, 8] * 2)
    summary = function.simulate(
        design,
        "last_y",
        summary=True,
        settings={"response_sd": 0.001, "lapse": 0},
        order="given",
    )
    np.testing.assert_allclose(summary["mean"], summary["y_min"] + 20, atol=0.5)


@pytest.mark.parametrize(
    ("model", "options", "is_noted"),
    [
        ("last_y", {}, True),
        ("last_y", {"order": "given"}, False),
        ("joined_dots", {}, False),
        ("gp:mixture=L", {}, False),
        ("gp:mixture=L", {"vary": {"recency": "uniform:0.1,0.2"}}, True),
    ],
)
def test_shuffling_is_noted_where_order_matters(bend, caplog, model, options, is_noted):
    function.simulate(bend, model, **options)
    assert ("--order given" in caplog.text) == is_noted


def four_people():
    """The first three saw the same two points, which were saved with different digits."""
    rows = [
        pd.DataFrame(
            {
                "participant": number,
                "x": [10, 50, round(200 / 3, digits), 90],
                "y": [round(100 / 3, digits), last, np.nan, np.nan],
                "response": [np.nan, np.nan, 100 + 10 * number, 150 - 20 * number],
            }
        )
        for number, digits, last in ((0, 14, 120), (1, 6, 120), (2, 4, 120), (3, 14, 200))
    ]
    return pd.concat(rows, ignore_index=True)


def test_other_people_saw_the_same_points_and_their_gap_is_on_common_rows(caplog):
    table = function.compare(four_people(), "last_y", response="least_squares", **DISPLAY).table
    others = table.set_index("model").loc["other_people"]
    answers = four_people()["response"].dropna().to_numpy().reshape(4, 2)[:3]
    own = np.sqrt(np.mean((answers - (answers.sum(axis=0) - answers) / 2) ** 2)) / 250
    best = np.sqrt(np.mean((answers - 120) ** 2)) / 250
    assert others["responses"] == 6 and "answers 6 of the 8 responses" in caplog.text
    assert (others["rmse"], others["rmse_gap"]) == pytest.approx((own, own - best))
    assert others["rmse_gap_lower"] <= others["rmse_gap"] <= others["rmse_gap_upper"]


def test_people_who_saw_different_points_are_no_benchmark_for_each_other(caplog):
    table = four_people().assign(y=lambda rows: rows["y"] + rows["participant"])
    result = function.compare(table, "last_y", response="least_squares", **DISPLAY)
    assert "other_people" not in set(result.table["model"]) and "no other_people" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_intervals_reach_the_ends_of_a_brute_force_profile(seed):
    table = pd.read_csv(INPUTS / "simulated_people.csv").query("participant in (11, 16, 18, 20)")
    free = {"free": "noise,weight_rbf,length_median", "individual": "all"}
    fit = function.fit(table, response="least_squares", seed=seed, **free, **DISPLAY)
    rows = fit.parameters.query("parameter == 'noise'")
    # Within 1.92 nats of the best of 150 noises × 61 weights × 30 lengths.
    assert np.all(rows["lower"] < 1.15 * np.array([0.0167, 0.0668, 0.0715, 0.0048]))
    assert np.all(rows["upper"] > np.array([0.0358, 0.3513, 0.4965, 0.0411]) / 1.15)


def test_an_interval_that_stopped_short_says_so(tables, monkeypatch, caplog):
    people = causal.simulate(tables, "weighted_delta_p", settings={"response_sd": 0.3}, seed=1)
    whole = causal.fit(people, "weighted_delta_p", starts=2).parameters
    assert "interval_short" not in set(whole["status"])
    monkeypatch.setattr(profile, "_ROUNDS", 0)
    cut = causal.fit(people, "weighted_delta_p", starts=2).parameters
    is_shorter = cut["upper"] - cut["lower"] < 0.9 * (whole["upper"] - whole["lower"])
    assert is_shorter.any() and set(cut["status"][is_shorter]) == {"interval_short"}
    assert "stopped short" in caplog.text


@pytest.mark.parametrize(
    ("model", "note"),
    [
        ("gp:mixture=R,length_spread=2", "length_spread has no effect without length_median"),
        ("gp:mixture=L,length_median=1", "length_median has no effect without the RBF type"),
        ("gp:mixture=L,amplitude_max=2", "amplitude_max has no effect"),
        ("gp:mixture=L,noise=0.1", None),
    ],
)
def test_a_setting_of_the_gp_with_no_effect_is_noted(bend, caplog, model, note):
    function.predict(bend, model)
    assert note in caplog.text if note else not caplog.text


def test_other_settings_and_options_with_no_effect_are_noted(ratings, bend, caplog):
    causal.predict(ratings, "support:prior_weight=0.5", prior_range=(0, 100))
    causal.predict(ratings.assign(direction="generative"), "delta_p", direction="either")
    causal.fit(ratings, "delta_p", settings={"either_slope": 2}, draws=50, starts=2)
    function.predict(bend, "last_y", x_range=(0, 200))
    for note in (
        "prior_weight has no effect",
        "--prior-range has no effect",
        "in place of --direction",
        "either_slope has no effect",
        "--draws have no effect",
        "in place of --x-range",
    ):
        assert note in caplog.text


def test_iterate_uses_the_ranges_and_columns_of_a_fit():
    table, columns = four_people().rename(columns={"x": "dose"}), {"x": "dose"}
    fit = function.fit(table, "last_y", columns=columns, starts=2, **DISPLAY)
    size = {"chains": 2, "generations": 1}
    for start, names in ((table, columns), ("linear", None)):
        expected = function.iterate(start, "last_y", columns=names, **size, **DISPLAY)
        pd.testing.assert_frame_equal(function.iterate(start, fit=fit, **size), expected)


def test_graphs_use_a_stated_prior():
    rows = {"cause_B": [1, None, None], "cause_C": [1, None, None], "effect": [1, None, None]}
    table = pd.DataFrame(rows | {"judged": [None, "B", "C"], "prior": [None, 0.9, None]})
    graphs = causal.predict(table, "superlead", graphs=True)
    belief = 0.01 + 0.98 * 0.9
    # One of the two must be a cause, and the other's link has a prior of a half.
    for cause, expected in (("B", belief / (1 - (1 - belief) / 2)), ("C", 2 / 3)):
        own = graphs[graphs["judged"] == cause]
        assert own["probability"] @ own[f"link_{cause}"] == pytest.approx(expected)


def test_a_subclass_of_the_gp_may_have_fields_of_its_own(bend):
    class Tagged(function.GP):
        tag: float = induce.parameter(0.5, 0, 1)

    curve = {"rows": "all", "given": "earlier"}
    own, usual = (
        function.predict(bend, kind(mixture="L"), **curve) for kind in (Tagged, function.GP)
    )
    np.testing.assert_allclose(own["mean"], usual["mean"], atol=0.2)


@pytest.mark.parametrize("step", [1, 10])
def test_a_true_model_passes_its_check_on_rounded_ratings(step):
    truth = {"slope": 0.6, "intercept": 0.2, "response_sd": 0.15}
    people = causal.simulate("buehner2003", "delta_p", participants=20, settings=truth)
    people["rating"] = (people["rating"] / step).round() * step
    fit = causal.fit(people, "delta_p", settings={"gamma": 1}, starts=2)
    check = causal.check(people, fit, draws=100)
    assert check.table.set_index("statistic")["verdict"]["distribution"] == "passes"


def test_people_who_use_only_the_ends_and_the_middle_still_fail_the_check():
    people = causal.simulate("buehner2003", "delta_p", participants=20)
    people["rating"] = (people["rating"] / 100).round() * 100
    check = causal.check(people, causal.fit(people, "delta_p", **LINEAR_MAP), draws=100)
    assert check.table.set_index("statistic")["verdict"]["distribution"] == "fails"


def test_simulated_ratings_are_rounded_to_points_of_the_scale():
    table = pd.DataFrame({"a": [8, 6, 4, 7], "b": [0, 2, 4, 1], "c": 4, "d": 4})
    table["rating"], seen = [8, 4, 2, 6], set()
    fit = causal.fit(table, "delta_p", rating_range=(1, 9), settings={"response_sd": 0.3}, starts=2)
    causal.check(table, fit, statistics={"all": lambda rows: seen.update(rows["rating"]) or 0})
    assert seen == set(range(1, 10))


def test_responses_with_no_training_get_a_note(caplog):
    people = function.simulate("delosh1997:linear:8", "last_y", participants=3)
    function.fit(people, "last_y", starts=2)
    assert "no training" not in caplog.text
    kept = (people["participant"] != 2) | (people["phase"] == "test")
    function.fit(people[kept], "last_y", starts=2)
    assert "has no training trials (1 episode in all)" in caplog.text


def test_a_filter_is_reported_and_missed_when_it_is_forgotten(tmp_path, caplog):
    path, page = tmp_path / "ratings.csv", tmp_path / "fit.html"
    causal.simulate("buehner2003", "delta_p", participants=4).to_csv(path, index=False)
    filtered = induce.Files(path, where="participant!=4")
    causal.fit(filtered, "delta_p", report=page, **LINEAR_MAP).save(saved := tmp_path / "fit.json")
    assert "only the rows with participant!=4" in page.read_text("utf-8")
    assert "The rating scale was taken to run from -100 to 100" in page.read_text("utf-8")
    causal.check(filtered, saved, draws=40)
    assert "is read without" not in caplog.text
    causal.check(path, saved, draws=40)
    assert "made with --where participant!=4, and this table is read without" in caplog.text


def test_a_forgotten_direction_and_a_short_scale_get_notes(caplog):
    table = pd.DataFrame({"a": [2, 0, 4, 1], "b": [6, 8, 4, 7], "c": 4, "d": 4})
    table["rating"] = [4, 7, 1, 5]
    causal.fit(table, "delta_p", rating_range=(0, 100), **LINEAR_MAP)
    assert "add --direction preventive" in caplog.text and "a tiny part" in caplog.text
    caplog.clear()
    causal.fit(table, "delta_p", rating_range=(1, 7), direction="preventive", **LINEAR_MAP)
    assert "--direction" not in caplog.text and "a tiny part" not in caplog.text


def test_groups_that_are_coded_by_number_get_a_note(caplog):
    people = causal.simulate("buehner2003", "delta_p", participants=6)
    people["group"] = people["participant"] % 3 + 1
    assert len(causal.fit(people, "delta_p", formulas="slope ~ C(group)", **LINEAR_MAP).contrasts)
    assert "an amount" not in caplog.text
    causal.fit(people, "delta_p", formulas="slope ~ group", **LINEAR_MAP)
    assert "labels of conditions, write C(group)" in caplog.text


def test_a_row_of_the_design_that_matches_no_data_gets_a_note(tmp_path, caplog):
    (wide := tmp_path / "wide.csv").write_text("Q1_1,Q2_2\n40,50\n")
    (design := tmp_path / "design.csv").write_text("task,a,b,c,d\n1,6,2,2,6\n2,4,4,0,8\n")
    causal.predict(induce.Files(wide, wide="Q{task}_{part}", join=design), "delta_p")
    causal.predict(induce.Files(wide, wide="Q{task}_{part}", join=design, where="part=1"), "pci")
    assert "No data match" not in caplog.text
    causal.predict(induce.Files(wide, wide="Q{task}_1", join=design), "delta_p")
    assert f"No data match 1 row of {design} (3)" in caplog.text


def test_simulated_groups_are_drawn_on_one_scale(figures, tmp_path):
    claim = {"formulas": "response_sd ~ g", "groups": {"g": "a,b"}, "effects": {"g[b]": 2}}
    function.simulate(
        "delosh1997:linear:8", "last_y", participants=8, plot=tmp_path / "p.png", **claim
    )
    first, second = figures[0].axes
    assert first.get_ylim() == second.get_ylim()
    for axes in (first, second):
        low, high = axes.get_ylim()
        assert low <= axes.dataLim.ymin and axes.dataLim.ymax <= high


OWN_LINES = {"response": "least_squares", "settings": {"gamma": 1}, "starts": 2}


@pytest.fixture(scope="module")
def own_lines():
    """Sixty people rate six tables, each on a line of their own, with noise of 10 points."""
    rng, a = np.random.default_rng(0), np.tile([0, 1, 3, 5, 7, 8], 60)
    intercept, slope = rng.normal([0.1, 0.4], 0.08, (60, 2)).repeat(6, axis=0).T
    rating = 100 * rng.normal(intercept + slope * a / 8, 0.1)
    counts = {"a": a, "b": 8 - a, "c": 0, "d": 8}
    return pd.DataFrame({"participant": np.arange(360) // 6, **counts, "rating": rating})


def test_a_shared_noise_beside_own_parameters_says_how_low_it_is(own_lines, caplog):
    fit = causal.fit(own_lines, "delta_p", individual="intercept,slope", **OWN_LINES)
    assert "response_sd may be 18% too low" in caplog.text
    assert fit.estimates["response_sd"] / 0.82 == pytest.approx(0.1, rel=0.08)

    verdicts = causal.check(own_lines, fit).table.set_index("statistic")["verdict"]
    assert verdicts["people"] == "passes" and "fitted apart" in caplog.text
    strangers = own_lines.assign(participant=own_lines["participant"] + 100)
    assert (
        causal.check(strangers, fit).table.set_index("statistic")["verdict"]["people"] == "passes"
    )


def test_the_bic_of_people_fitted_apart_is_the_sum_of_their_own(own_lines, tmp_path):
    few, options = own_lines.query("participant < 3"), {"individual": "all", **OWN_LINES}
    alone = [causal.fit(it, "delta_p", **OWN_LINES) for _, it in few.groupby("participant")]
    fit = causal.fit(few, "delta_p", report=tmp_path / "report.html", **options)
    ranking = causal.compare(few, "delta_p", **options)
    for bic in (
        fit.statistics["bic"],
        ranking.table.set_index("model")["bic"]["delta_p"],
        -2 * ranking.participants["log_evidence_delta_p"].sum(),
    ):
        assert bic == pytest.approx(sum(it.statistics["bic"] for it in alone), abs=1e-3)
    methods = (tmp_path / "report.html").read_text("utf-8")
    assert "had their own intercept, slope, response_sd. We fixed gamma = 1." in methods


@pytest.mark.slow
def test_a_shared_interval_lets_peoples_own_parameters_make_up_for_it(ratings):
    options = {"individual": "intercept,slope", "response": "least_squares", "starts": 2}
    fit = causal.fit(ratings, "support:sample_size", **options)
    row = fit.parameters.set_index("parameter").loc["sample_size"]
    held = causal.fit(ratings, "support", settings={"sample_size": row["lower"]}, **options)
    drop = fit.statistics["log_likelihood"] - held.statistics["log_likelihood"]
    assert drop == pytest.approx(1.92, abs=0.4)


@pytest.mark.slow
def test_errors_on_a_thin_ridge_are_near_those_of_a_bootstrap(participant_data):
    """Twenty resamples of these people gave sds of 0.014 and 0.020."""
    fit = causal.fit(participant_data / "benton_two_causes.csv", "online_rescorla_wagner")
    errors = fit.parameters.set_index("parameter")["se"]
    np.testing.assert_allclose(errors[["intercept", "response_sd"]], [0.014, 0.020], rtol=0.4)


def test_iterate_names_the_parts_of_a_fit_that_it_cannot_use(caplog):
    people = function.simulate("delosh1997:linear:8", "damped_trend", participants=3)
    fit = function.fit(people, "damped_trend", individual="persistence", starts=2)
    function.iterate(fit=fit, chains=2, generations=1)
    assert "at their median: persistence" in caplog.text and "no effect" not in caplog.text
    caplog.clear()
    settings = {"persistence": 1, "response_sd": 0.5}
    function.iterate(fit=fit, settings=settings, chains=2, generations=1)
    assert "response_sd has no effect in iterate" in caplog.text and "median" not in caplog.text


def line_of(axes, label):
    return next(each for each in axes.lines if each.get_label() == label).get_xydata()


@pytest.mark.parametrize("formulas", [None, "response_sd ~ 1"])
def test_a_ridge_does_not_widen_or_narrow_what_a_fit_expects(formulas):
    # Two tables leave a ridge among the rating map's three parameters.
    rng, size = np.random.default_rng(0), 200
    tables = pd.DataFrame([[3, 5, 1, 7], [7, 1, 1, 7]] * size, columns=[*"abcd"])
    tables["rating"] = np.tile([40, 60], size) + rng.normal(0, 10, 2 * size)
    fit = causal.fit(tables, "delta_p", response="least_squares", formulas=formulas)
    assert "unidentified" in set(fit.parameters["status"])
    cells = causal.check(tables, fit, draws=1000).cells.query("statistic == 'mean'")
    # The error of the fitted mean, and that of a new study's.
    expected = 2 * 1.96 * 10 * np.sqrt(2 / size)
    np.testing.assert_allclose(cells["upper"] - cells["lower"], expected, rtol=0.15)


def test_predict_by_keeps_dimensions_apart_and_names_pooled_tasks(figures, tmp_path, caplog):
    corners = pd.DataFrame({"x1": [0, 0, 1, 1], "x2": [0, 1, 0, 1], "group": "all"})
    one = pd.concat([corners.assign(y=[10, 70, 70, 10]), corners.assign(response=[70, 10, 10, 70])])
    options = {"by": "group", "plot": tmp_path / "plot.png", **DISPLAY}
    function.predict(one, "last_y", **options)
    assert line_of(figures[0].axes[0], "People")[:, 1].tolist() == [70, 10, 10, 70]
    assert "different trainings" not in caplog.text
    function.predict(pd.concat([one.assign(task=1), one.assign(task=2)]), "last_y", **options)
    assert "up to 2 different trainings" in caplog.text


def test_a_fits_plot_parts_the_tests_and_shows_everyones_feedback(figures, tmp_path):
    def person(name):
        x, y = [name, 50, 10 + name, 50], [20, np.nan, 200, np.nan]
        return pd.DataFrame(
            {"participant": name, "x": x, "y": y, "response": [None, 21, None, 190]}
        )

    table = pd.concat([person(1), person(2)])
    function.fit(table, "last_y", starts=2, plot=tmp_path / "plot.png", **DISPLAY)
    first, second = figures[0].axes[1:]
    assert [line_of(each, "People").tolist() for each in (first, second)] == [
        [[50, 21]],
        [[50, 190]],
    ]
    assert sorted(line_of(first, "Feedback")[:, 0]) == [1, 2]
    assert sorted(line_of(second, "Feedback")[:, 0]) == [1, 2, 11, 12]


def test_a_report_tells_which_trials_were_fitted_and_whose_model_it_is(tmp_path):
    class Mine(function.EXAM):
        pass

    table = function.simulate("delosh1997:linear:8", "alm", rows="all").drop(columns="participant")
    options = {"rows": "train", "free": "none", "starts": 2, "report": tmp_path / "page.html"}
    function.fit(table, Mine(), **options)
    page = options["report"].read_text("utf-8")
    assert "which we adapted from a model of DeLosh" in page and "sine qua non" in page
    assert "those on training trials" in page and "from the training trials before it" in page
    assert "to 200 responses." in page


def test_a_report_has_a_reference_for_every_published_model():
    for source in set(induce.models()["source"]):
        if year := re.search(r"\(\d{4}\)", source):
            assert any(key in source and year[0] in it for key, it in REFERENCES.items()), source


def test_columns_left_from_an_earlier_prediction_are_named(caplog):
    earlier = causal.predict("buehner2003")
    causal.predict(earlier)
    assert "not this model's" not in caplog.text
    causal.predict(earlier, "delta_p")
    assert "not this model's: support, p_link, strength." in caplog.text


def test_the_advice_for_a_formula_on_stages_can_be_followed():
    rng, options = np.random.default_rng(0), {"rating_range": (0, 100), "starts": 2}
    options |= {"formulas": ["intercept ~ stage"], "free": ["intercept", "response_sd"]}
    people = pd.DataFrame({"participant": range(30)})
    trials = pd.DataFrame({"cause": [1, 0], "effect": [1, 0], "stage": ["early", "late"]})
    trials = people.merge(trials, "cross").assign(judged="pill")
    trials["rating"] = 40 + 20 * (trials["stage"] == "late") + rng.normal(size=len(trials))
    with pytest.raises(induce.InputError, match="give each rating a row"):
        causal.fit(trials, "direction_only", columns={"judged": "judged"}, **options)
    rows = trials[["participant", "stage", "rating"]].assign(sequence="A+ ?early - ?late")
    found = causal.fit(rows, "direction_only", **options).parameters
    assert found.set_index("term").loc["stage[late]", "estimate"] == pytest.approx(0.2, abs=0.01)


def test_someone_with_no_response_about_a_parameter_does_not_set_its_median(ratings, caplog):
    table = ratings.query("participant <= 5")
    table = table.assign(direction=np.where(table["participant"] <= 2, "either", "generative"))
    fit = causal.fit(table, "delta_p", individual="either_slope", **LINEAR_MAP)
    assert "No response of 3 participants depends on either_slope" in caplog.text
    question = pd.DataFrame({"a": 8, "b": 0, "c": 0, "d": 8, "participant": [1, 2, 3, 99]})
    fitted = causal.predict(question, fit=fit, direction="either")["fitted"].to_numpy()
    np.testing.assert_allclose(fitted[2:], fitted[:2].mean())


def test_a_fold_that_holds_all_of_someones_two_way_questions_is_noted(ratings, caplog):
    table = ratings.query("participant <= 3").assign(block=lambda it: np.arange(len(it)) % 3)
    is_either = table["block"] == table["participant"] % 3
    table["direction"] = np.where(is_either, "either", "generative")
    causal.compare(table, "delta_p", individual="either_slope", hold_out="block", **LINEAR_MAP)
    assert "For 3 participants, one fold holds every response" in caplog.text


def test_a_value_on_an_instance_that_a_fit_will_move_is_noted(bend, caplog):
    people = function.simulate(bend, "damped_trend", participants=2)
    function.fit(people, function.DampedTrend(), starts=1)
    assert "is not kept" not in caplog.text
    function.fit(people, function.DampedTrend(persistence=3), starts=1)
    assert "has persistence free, so the value that you gave is not kept" in caplog.text


def test_recover_says_when_a_study_sees_only_some_of_the_designs_people(caplog):
    design = pd.DataFrame(
        {"participant": range(6), "a": [8, 8, 8, 4, 4, 4], "b": 2, "c": 2, "d": 6}
    )
    options = {"settings": {"gamma": 1}, "repeats": 4, "starts": 1, "response": "least_squares"}
    induce.causal.recover(design, "delta_p", participants=6, **options)
    assert "Each study takes" not in caplog.text
    induce.causal.recover(design, "delta_p", participants=3, **options)
    assert "Each study takes the next 3 of the design's 6 people" in caplog.text


def test_a_learned_noise_holds_on_a_likert_scale():
    table = pd.DataFrame({"a": [6], "b": 2, "c": 2, "d": 6})
    options = {"rating_range": (1, 7), "participants": 2000, "summary": True}
    slider, likert = (
        induce.causal.simulate(table, "support_people", response=name, **options)["sd"].item()
        for name in ("censored", "likert")
    )
    assert likert == pytest.approx(slider, rel=0.1)


def test_where_takes_the_column_that_is_spelled_as_it_was_given(tmp_path):
    (path := tmp_path / "t.csv").write_text("Group,group,a,b,c,d\np,q,6,2,2,6\nq,p,8,0,0,8\n")
    for name, hits in (("group", 8), ("Group", 6)):
        found = induce.causal.predict(induce.Files(path, where=f"{name}=p"), "delta_p")
        assert int(found["a"].item()) == hits


def test_a_column_of_true_values_does_not_hide_a_wild_response(caplog):
    table = pd.DataFrame({"x": [0, 0.5, 0.7, 0.8, 1], "y": [0, 0.5, None, None, None]})
    table["response"] = [None, None, 0.6, 0.7, 1.6]
    ranges = {"x_range": (0, 1), "y_range": (0, 1)}
    induce.function.fit(table.assign(true_y=table["x"]), "last_y", starts=1, **ranges)
    assert "outside the declared range" in caplog.text


def test_someone_with_no_name_is_not_checked_as_the_first_participant(caplog):
    people = induce.causal.simulate(
        "buehner2003", "delta_p", participants=3, vary={"slope": "uniform:0.2,1"}
    )
    people = people[["participant", "direction", "a", "b", "c", "d", "rating"]]
    fit = induce.causal.fit(people, "delta_p", individual="slope", settings={"gamma": 1}, starts=1)
    last = people.query("participant == 3")
    nameless, stranger = (
        induce.causal.check(each, fit=fit, draws=40).cells
        for each in (last.drop(columns="participant"), last.assign(participant="z"))
    )
    pd.testing.assert_frame_equal(nameless, stranger)
    assert "even a gross misfit can pass" in caplog.text


def test_a_summary_is_plotted_by_a_column_named_value(tmp_path):
    design = pd.DataFrame({"x": [1, 2, 3], "y": [2, 4, None], "value": "high"})
    induce.function.simulate(design, "line", summary=True, by="value", plot=tmp_path / "a.png")
    assert (tmp_path / "a.png").exists()


def test_a_rival_written_with_none_is_named_if_individual_frees_it(ratings, caplog):
    options = {"individual": "weight", "hold_out": "none", **LINEAR_MAP}
    causal.compare(ratings[:30], ["weighted_delta_p", "weighted_delta_p:none"], **options)
    assert re.findall("--individual frees (.*) too", caplog.text) == [
        "weight in weighted_delta_p:none"
    ]


@pytest.mark.parametrize(
    ("others", "is_noted"),
    [
        ([], True),
        (["slope ~ coin"], True),
        (["intercept ~ (1 | participant)"], True),
        (["slope ~ (1 | participant)"], False),
    ],
)
def test_a_formula_that_could_win_by_its_random_term_alone_is_named(others, is_noted, caplog):
    formulas = ["slope ~ coin + (1 | participant)", *others]
    note_unmatched_random_terms(candidates_of(CAUSAL, "delta_p", None, {}, (), formulas=formulas))
    assert ('add --formula "slope ~ (1 | participant)"' in caplog.text) == is_noted
    assert len(caplog.records) == is_noted


@pytest.mark.parametrize("random", ["frame", "0 + frame", "C(frame):age", "`my frame`"])
def test_the_rival_that_is_advised_keeps_the_random_slopes(random, caplog):
    def advice(*formulas):
        caplog.clear()
        note_unmatched_random_terms(candidates_of(CAUSAL, "delta_p", None, {}, (), None, formulas))
        return re.findall('add --formula "(.*)"', caplog.text)

    formula = f"slope ~ frame + ({random} | participant)"
    (rival,) = advice(formula, "slope ~ (1 | participant)")
    assert random in rival
    assert not advice(formula, rival)
