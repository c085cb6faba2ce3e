import html.parser
import json

import numpy as np
import pandas as pd
import pytest

import induce
from induce import causal, function
from induce.verbs.check import _p_value
from induce.verbs.saved.uncertainty import _normal

LINEAR = {"settings": {"gamma": 1}, "starts": 2}
TRUE = {"intercept": 0.3, "slope": 0.4, "response_sd": 0.1, "gamma": 1}


@pytest.fixture(scope="module")
def people(tables):
    table = causal.simulate(
        tables, "delta_p", participants=30, settings=TRUE, rating_range=(0, 100)
    )
    return table.assign(group=np.where(table["participant"].astype(int) % 2, "<b>$x$", "plain"))


@pytest.fixture(scope="module")
def fit(people):
    return causal.fit(people, "delta_p", **LINEAR)


def verdicts(check):
    return check.table.set_index("statistic")["verdict"]


def test_the_statistics_and_their_bands_are_the_plain_ones(people, fit):
    own = {"highest": lambda table: table["rating"].max()}
    cells = causal.check(people, fit, draws=2000, statistics=own).cells.set_index("statistic")
    by_table = people.groupby(["a", "c"])["rating"]
    np.testing.assert_allclose(np.sort(cells.loc["mean", "observed"]), np.sort(by_table.mean()))
    np.testing.assert_allclose(
        np.sort(cells.loc["spread", "observed"]), np.sort(by_table.std(ddof=0))
    )
    assert cells.loc["highest", "observed"] == people["rating"].max()
    means = people.groupby("participant")["rating"].mean()
    assert cells.loc["people", "observed"] == pytest.approx(means.std(ddof=0))
    # A mean of 30 responses varies by their noise, and a little by the fit's uncertainty.
    noise = 2 * 1.96 * 100 * fit.estimates["response_sd"] / np.sqrt(30)
    ratio = (cells.loc["mean", "upper"] - cells.loc["mean", "lower"]) / noise
    assert 1.02 < ratio.mean() < 1.12


def test_ratings_that_pile_up_at_the_middle_fail(people, fit, caplog):
    assert set(verdicts(causal.check(people, fit))) == {"passes"}
    piled = people.assign(rating=people["rating"].mask(people["rating"].between(44, 56), 50))
    check = causal.check(piled, fit)
    assert verdicts(check)["distribution"] == "fails" and verdicts(check)["mean"] == "passes"
    assert check.cells.set_index("at").loc["middle", "outside"]
    assert "fails on the share of responses in each part of the scale" in caplog.text


def test_a_difference_between_groups_shows_by_group(people, fit):
    shifted = people.assign(rating=people["rating"] + np.where(people["group"] == "plain", 4, -4))
    table = shifted.assign(rating=shifted["rating"].clip(0, 100))
    assert verdicts(causal.check(table, fit))["mean"] == "passes"
    assert verdicts(causal.check(table, fit, by="group"))["mean"] == "fails"


def test_smooth_curves_fail_independent_errors_and_pass_their_own(bend):
    settings = {"residual_sd": 0.08, "residual_length": 1.0, "jitter": 0.01}
    curves = function.simulate(
        bend, "last_y", participants=40, response="smooth", settings=settings
    )
    for response, verdict in {"independent": "fails", "smooth": "passes"}.items():
        fit = function.fit(curves, "last_y", response=response, starts=2)
        assert verdicts(function.check(curves, fit))["step"] == verdict


def test_the_error_in_each_block_is_checked(bend):
    people = function.simulate(bend, "last_y", participants=6, rows="all")
    fit = function.fit(people, "last_y", rows="all", response="least_squares", starts=2)
    cells = function.check(people, fit).cells.query("statistic == 'error'")
    training = people.query("phase == 'train'")
    expected = (training["response"] - training["y"]).abs().groupby(training["block"]).mean()
    np.testing.assert_allclose(cells["observed"], expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "grupo"}, "grupo"),
        ({"draws": 3}, "draws"),
        ({"statistics": {"mean": np.mean}}, "name of its own"),
        ({"statistics": {"odd": lambda _: np.nan}}, "not a finite number"),
        ({"statistics": {"odd": lambda _: "high"}}, "must give a number"),
    ],
)
def test_faulty_options_are_refused(people, fit, options, message):
    with pytest.raises(induce.InputError, match=message):
        causal.check(people, fit, **options)


def test_the_commands_write_a_report_and_a_check(people, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    people.to_csv("people.csv", index=False)
    options = ["--model", "delta_p", "--set", "gamma=1", "--starts", 2, "--by", "group"]
    options += ["--formula", "intercept ~ group", "--report", "fit.html", "--plot", "fit.svg"]
    status, *_ = command("causal", "fit", "people.csv", *options, "--out", "fit.json")
    assert status == 0 and "group=&lt;b&gt;$x$" in (tmp_path / "fit.svg").read_text("utf-8")

    page, tags, words = html.parser.HTMLParser(), set(), []
    page.handle_starttag, page.handle_data = lambda tag, _: tags.add(tag), words.append
    page.feed((tmp_path / "fit.html").read_text("utf-8"))
    assert "group=<b>$x$" in words and "b" not in tags and {"table", "img"} < tags
    assert "intercept followed the formula intercept ~ group" in "".join(words)

    status, *_ = command("causal", "check", "people.csv", "--fit", "fit.json", "--out", "check.csv")
    assert status == 0 and set(pd.read_csv("check.csv")["verdict"]) <= {"passes", "fails"}
    assert len(pd.read_csv("check_cells.csv").query("statistic == 'mean'")) == 15


def test_predictions_and_comparisons_are_drawn_by_condition(people, fit, tmp_path, monkeypatch):
    from matplotlib.figure import Figure

    figures, options = [], {"by": "group", "plot": tmp_path / "plot.png"}
    monkeypatch.setattr(Figure, "savefig", lambda it, path: figures.append(it) or path.touch())
    fitted = causal.predict(people, fit=fit, **options)
    causal.compare(people, "delta_p", hold_out="none", **LINEAR, **options)
    expected = fitted.query("group == 'plain'").groupby(["a", "c"])[["fitted", "rating"]].mean()
    assert len(figures) == 2
    for figure in figures:
        assert [each.get_title() for each in figure.axes] == ["group=<b>$x$", "group=plain"]
        drawn = [np.sort(line.get_ydata()) for line in figure.axes[1].lines]
        np.testing.assert_allclose(drawn, np.sort(expected.T), atol=0.01)


@pytest.mark.slow
@pytest.mark.longest
def test_the_models_own_data_pass_at_the_nominal_rate(tables):
    """The fit is to so many other people that it is the truth, so each verdict is an exact test."""
    options = {"settings": TRUE, "rating_range": (0, 100)}
    fit = causal.fit(
        causal.simulate(tables, "delta_p", participants=2000, **options), "delta_p", **LINEAR
    )
    everyone = causal.simulate(tables, "delta_p", participants=200 * 10, seed=1, **options)
    studies = everyone.groupby(everyone["participant"].astype(int) % 200)
    checks = [causal.check(study, fit, draws=99, seed=seed) for seed, study in studies]
    failing = pd.concat([verdicts(each) == "fails" for each in checks], axis=1).mean(axis=1)
    assert failing.between(0.01, 0.1).all() and 0.03 < failing.mean() < 0.07
    outside = pd.concat([each.cells for each in checks]).query("statistic == 'mean'")["outside"]
    assert 0.04 < outside.mean() < 0.06


@pytest.mark.slow
def test_peoples_forecasts_fail_independent_errors(participant_data):
    table = participant_data / "forecasts.csv.gz"
    fit = function.fit(table, "last_y", starts=2)
    assert verdicts(function.check(table, fit, by="trend"))["step"] == "fails"


def test_misfits_in_two_tasks_do_not_cancel():
    x = np.array([0.4, 0.5, 0.6, 0.1, 0.9])
    rising = pd.DataFrame({"task": "up", "x": x, "y": x, "phase": ["train"] * 3 + ["test"] * 2})
    design = pd.concat([rising, rising.assign(task="down", y=1 - x)])
    scale = {"x_range": (0, 1), "y_range": (0, 1)}
    people = function.simulate(design, "joined_dots", participants=200, order="given", **scale)
    found = function.check(people, function.fit(people, "last_y", starts=2))
    assert found.table.set_index("statistic").loc["mean", "verdict"] == "fails"
    assert set(found.cells["condition"]) == {"task=down", "task=up"}


def test_sequences_that_begin_alike_are_cells_of_their_own():
    design = pd.DataFrame({"sequence": ["A+ A- - " * 6 + end for end in ("8A+", "8A-")]})
    people = causal.simulate(design, "delta_p", participants=6)
    fit = causal.fit(people, "delta_p", settings={"gamma": 1}, starts=1)
    means = causal.check(people, fit).cells.query("statistic == 'mean'")["observed"]
    np.testing.assert_allclose(sorted(means), sorted(people.groupby("sequence")["rating"].mean()))


def test_blocks_keep_their_numbers_and_a_pretest_gets_a_note(caplog):
    trials = {
        "x": [1, 1, 2, 3, 4, 1],
        "y": [None, 1, 2, 3, 4, None],
        "block": [0, 10, 10, 20, 20, 20],
    }
    table = pd.concat(pd.DataFrame(trials).assign(participant=it) for it in range(3))
    table = table.assign(response=table["x"] + np.where(table["block"] == 10, 2, 1)).iloc[3:]
    options = {"rows": "all", "x_range": (0, 5), "y_range": (0, 5)}
    fit = function.fit(table, "last_y", starts=1, **options)
    errors = function.check(table, fit).cells.query("statistic == 'error'")
    assert dict(zip(errors["at"], errors["observed"], strict=True)) == pytest.approx(
        {"10": 2, "20": 1}
    )
    assert "different trainings" in caplog.text


def test_a_wrong_shape_is_seen_beneath_a_shift_that_all_cells_share():
    rng = np.random.default_rng(0)

    def p_values(misfit):
        for _ in range(100):
            values = 5 * rng.normal(size=(201, 1)) + rng.normal(size=(201, 12))
            values[0] += misfit * np.resize([1, -1], 12)
            yield _p_value(values)

    assert np.mean(np.array([*p_values(2)]) <= 0.05) > 0.9
    assert np.mean(np.array([*p_values(0)]) <= 0.05) < 0.12


@pytest.mark.parametrize(("low", "high"), [(0, 100), (0.1, 0.38)])
def test_a_scale_of_seven_points_is_checked_alike_in_any_units(people, low, high):
    points = (people["rating"] * 0.06).round()
    found = []
    for start, step in ((0, 1), (low, (high - low) / 6)):
        table = people[["participant", *"abcd"]].assign(rating=(start + step * points).round(6))
        scale = {"rating_range": (start, start + 6 * step)}
        found.append(causal.check(table, causal.fit(table, "delta_p", **LINEAR, **scale)))
    pd.testing.assert_frame_equal(found[0].table, found[1].table)
    assert found[1].cells.query("at == 'middle'")["simulated"].item() > 0.1


def test_the_last_digits_break_no_ties():
    values = np.random.default_rng(0).integers(0, 3, (201, 2)) + 0.0
    for first in range(10):
        values = np.roll(values, -first, axis=0)
        noise = np.random.default_rng(first).normal(0, 1e-15, values.shape)
        assert _p_value(values + noise) == _p_value(values)


def test_stimuli_of_two_dimensions_are_cells_of_their_own_in_any_order():
    grid = pd.DataFrame({"x1": [0, 0, 0.3, 0.3], "x2": [0, 1, 0, 1], "y": [0.1, 0.9, 0.2, 0.8]})
    tests = pd.concat([grid, grid.assign(x1=[0, 0, 0.1 * 3, 0.1 * 3])], keys=[1, 2])
    tests = tests.assign(response=tests["y"], y=np.nan)
    training = pd.concat([grid, grid], keys=[1, 2])
    for rows in (tests, tests.iloc[[1, 0, 2, 3, 6, 4, 5, 7]]):
        table = pd.concat([training, rows]).rename_axis(["participant", None]).reset_index(level=0)
        cells = function.check(table, model="gp_people", x_range=(0, 1), y_range=(0, 1)).cells
        means = cells.query("statistic == 'mean'")
        assert list(means["at"]) == ["0, 0", "0, 1", "0.3, 0", "0.3, 1"]
        np.testing.assert_allclose(means["observed"], grid["y"])
        assert cells.query("statistic == 'step'")["observed"].item() == pytest.approx(0.7)


def band_sds(table, fit):
    cells = induce.causal.check(table, fit, draws=1000).cells.query("statistic == 'mean'")
    return (cells["upper"] - cells["lower"]) / 3.92


@pytest.mark.parametrize(
    "own", [{"formulas": "intercept ~ (1 | participant)"}, {"individual": "intercept"}]
)
def test_people_who_differ_do_not_widen_the_band_of_their_own_mean(own, tmp_path, caplog):
    rng, a = np.random.default_rng(0), np.tile(np.arange(14, 19), 160)
    table = pd.DataFrame(
        {"participant": np.arange(800) // 40, "a": a, "b": 20 - a, "c": 2, "d": 18}
    )
    levels = rng.normal(10, 12, 20)[table["participant"]]
    table["rating"] = levels + 40 * (a - 2) / 20 + rng.normal(0, 3, 800)
    fit = induce.causal.fit(
        table, "delta_p", response="least_squares", settings={"gamma": 1}, **own
    )
    fit.save(path := tmp_path / "fit.json")
    # The error of a new mean of 160 ratings, and that of a regression line through five such.
    expected = 3 * np.sqrt((1 + 1 / 5 + np.arange(-2, 3) ** 2 / 10) / 160)
    np.testing.assert_allclose(band_sds(table, path), expected, rtol=0.2)
    assert "offset each other" not in caplog.text

    if "formulas" in own:
        record = json.loads(path.read_text("utf-8"))
        del record["coefficients"]["deviation_slopes"]
        path.write_text(json.dumps(record), "utf-8")
        assert band_sds(table, path).min() > 2 and "offset each other" in caplog.text


@pytest.mark.parametrize("formulas", [None, "response_sd ~ 1"])
def test_a_parameter_on_a_bound_gives_the_bands_of_one_that_is_fixed_there(formulas):
    rng, a, person = np.random.default_rng(0), np.tile([2, 4, 10, 19], 200), np.arange(800) // 20
    table = pd.DataFrame({"participant": person, "a": a, "b": 20 - a, "c": 2, "d": 18})
    table["rating"] = 10 + (a > 2) * rng.normal(50, 15, 40)[person] + rng.normal(0, 3, 800)
    options = {"response": "least_squares", "formulas": formulas}
    free = causal.fit(table, "delta_p", **options)
    assert free.parameters.set_index("parameter")["status"]["gamma"] == "at_bound"
    fixed = causal.fit(table, "delta_p", settings={"gamma": 0.1}, **options)
    np.testing.assert_allclose(band_sds(table, free), band_sds(table, fixed), rtol=0.15)


def test_a_table_that_one_person_rated_has_no_spread(people, fit):
    lone = people.iloc[[0]].assign(a=19)
    cells = causal.check(pd.concat([people, lone], ignore_index=True), fit).cells
    counts = cells["statistic"].value_counts()
    assert counts["spread"] == counts["mean"] - 1


def test_a_seed_gives_one_check_whichever_way_the_eigenvectors_point(people, fit, monkeypatch):
    expected, eigh = causal.check(people, fit), np.linalg.eigh

    def another_computers(matrix):
        values, vectors = eigh(matrix)
        return values, -vectors

    monkeypatch.setattr(np.linalg, "eigh", another_computers)
    found = causal.check(people, fit)
    pd.testing.assert_frame_equal(found.cells, expected.cells)
    pd.testing.assert_frame_equal(found.table, expected.table)


def test_rounding_does_not_change_the_draws_of_unrelated_errors():
    rounded = np.array([[1, 1e-12], [1e-12, 1]])
    draws = [_normal(each, 5, np.random.default_rng(0)) for each in (np.eye(2), rounded)]
    np.testing.assert_allclose(*draws, atol=1e-9)


def test_the_draws_have_each_covariance_even_if_it_is_singular():
    factors = np.random.default_rng(0).normal(size=(2, 4, 2))
    covariances, sizes = factors @ factors.mT, np.array([1e-6, 1, 1e6, 1])
    draws = _normal(covariances * np.outer(sizes, sizes), 200_000, np.random.default_rng(1))
    for each, expected in zip(np.moveaxis(draws / sizes, 0, -1), covariances, strict=True):
        np.testing.assert_allclose(np.cov(each), expected, rtol=0.02, atol=0.02)
