"""The learner that was learned from people, its response model, and the baselines beside it."""

import dataclasses
import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import induce
from induce.function import PeopleGP, check, compare, fit, predict, simulate

UNIT = {"x_range": (0, 1), "y_range": (0, 1)}
X, Y = np.array([0.1, 0.3, 0.2, 0.3, 0.45]), np.array([0.3, 0.62, 0.41, 0.58, 0.7])
QUERIES = np.array([0.0, 0.25, 0.6, 1.0])


def lesson(x=X, y=Y, queries=QUERIES):
    return pd.DataFrame({"x": [*x, *queries], "y": [*y, *np.nan * queries]})


def integrated_slope(x, other, length):
    """The covariance of the integrals from 0.5 of an Ornstein–Uhlenbeck slope, by quadrature."""

    def inner(s):
        ends = np.array([0.5, other]) - s
        return np.diff(np.sign(ends) * -length * np.expm1(-abs(ends) / length))[0]

    return integrate.quad(inner, 0.5, x, points=[other], epsabs=1e-13)[0]


def by_hand(model, in_time):
    """The manual's equations, with dense algebra."""
    (x, y), m = pd.Series(Y).groupby(X).mean().reset_index().to_numpy().T, 4
    z, kernels = np.append(x, QUERIES), []
    gap = abs(z[:, None] - z)
    line = 0.5 + model.slope * model.slope_in_time**in_time * (z - 0.5)
    for name, odds in (
        ("wander", model.weight_wander * model.wander_in_time**in_time),
        ("trend", 1),
    ):
        gram = np.vectorize(integrated_slope)(z[:, None], z, getattr(model, f"{name}_length"))
        for factor, share in ((0.5, 1), (2, model.steep_odds)):
            size = factor * getattr(model, f"{name}_sd")
            kernels.append((name, odds * share / (1 + model.steep_odds), line, size**2 * gram))
    r, s = 5**0.5 * gap / model.curve_length, 2 * gap / model.cycle_length
    kernels.append(
        ("curve", model.weight_curve, line, model.curve_sd**2 * (1 + r + r**2 / 3) / np.exp(r))
    )
    size = model.cycle_sd * np.exp(-gap[:m].min(axis=0) / model.cycle_reach)
    for period in np.geomspace(0.1, 0.56, 6):
        gram = np.outer(size, size) * (1 + s) / np.exp(s) * np.cos(2 * np.pi * gap / period)
        kernels.append(
            ("cycle", model.weight_cycle / 6, 0.5 + 0 * z, gram + np.outer(z - 0.5, z - 0.5))
        )
    rows = []
    for (name, odds, mean, gram), level in itertools.product(kernels, range(3)):
        gram = 1 + gram
        seen = gram[:m, :m] + (model.noise * 3.0 ** (level - 1)) ** 2 * np.eye(m)
        gain = np.linalg.solve(seen, gram[:m, m:]).T
        evidence = stats.multivariate_normal(mean[:m], seen).logpdf(y)
        log_odds = np.log(odds * model.noise_odds**level) + model.evidence_weight * evidence
        variance = np.diag(gram[m:, m:] - gain @ gram[:m, m:])
        rows.append((name, log_odds, np.clip(mean[m:] + gain @ (y - mean[:m]), 0, 1), variance))
    names, log_odds, means, variances = map(np.array, zip(*rows, strict=True))
    belief = special.softmax(log_odds)
    mean = belief @ means
    return mean, np.sqrt(belief @ (variances + (means - mean) ** 2)), belief @ (names == "wander")


@pytest.mark.parametrize(("option", "in_time"), [("auto", (0.55 - 0.1) / 0.75), ("yes", 1)])
def test_it_follows_the_manual_and_needs_no_fit(option, in_time):
    found = predict(lesson(), f"gp_people:x_is_time={option}", **UNIT)
    mean, sd, p_wander = by_hand(PeopleGP(), in_time)
    np.testing.assert_allclose(found[["mean", "fitted", "sd"]].T, [mean, mean, sd], atol=1e-8)
    np.testing.assert_allclose(found["p_wander"], p_wander, atol=1e-8)
    np.testing.assert_allclose(found["time_belief"], in_time)


def test_a_learning_curve_is_the_same_as_starting_again_on_each_trial():
    ragged = pd.DataFrame(
        {"participant": [1] * 5 + [2] * 2, "x": [*X, 0.9, 0.2], "y": [*Y, 1.3, 0.1]}
    )
    curve = predict(ragged, "gp_people", given="earlier", **UNIT)

    class Afresh(PeopleGP):
        pass

    afresh = predict(ragged, Afresh(), given="earlier", **UNIT)
    pd.testing.assert_frame_equal(curve, afresh, atol=1e-9)


def test_an_undeclared_display_gets_a_note(caplog):
    assert predict(lesson(), "gp_people")["mean"].max() <= Y.max() + 1e-12
    assert "never goes beyond the training's" in caplog.text


LINE = np.polyval(np.polyfit(X, Y, 1), QUERIES)


def fanning_scale(response):
    """The manual's scale matrix, for the residuals from LINE."""
    # 0.25 is as near to 0.2 as to 0.3, which was shown twice.
    distance, feedback = np.array([0.1, 0.05, 0.15, 0.55]), np.array([0.3, Y[1:4].mean(), 0.7, 0.7])
    r = 3**0.5 * abs(QUERIES[:, None] - QUERIES) / response.spread_length
    growth = response.spread_fanning * np.minimum((Y.std() + 0.02) * distance, 0.12)
    spread = response.spread_near * np.hypot(1, growth)
    trend = response.trend_spread * (LINE - feedback) / (1 + (0.05 / distance) ** 2)
    own = response.jitter_near**2 * (1 + (response.jitter_fanning * distance) ** 2)
    smooth = np.outer(spread, spread) * (1 + r) * np.exp(-r)
    return smooth + np.outer(trend, trend) + np.diag(own) + (response.level_spread or 0) ** 2


@pytest.mark.parametrize("level_spread", [None, 0.2])
def test_the_density_of_fanning_responses_is_a_multivariate_t(level_spread):
    responses = np.array([0.2, 0.55, 0.9, 0.8])
    response = dataclasses.replace(PeopleGP().learned_response(), level_spread=level_spread)
    table = lesson().assign(response=[*np.nan * X, *responses])
    values = {name: getattr(response, name) for name in response.parameters}
    fixed = {name: it for name, it in values.items() if name != "jitter_near" and it is not None}
    found = fit(table, "line", response="fanning", settings=fixed, starts=1, **UNIT)

    fitted = dataclasses.replace(response, jitter_near=found.estimates["jitter_near"])
    expected = stats.multivariate_t(LINE, fanning_scale(fitted), df=8).logpdf(responses)
    assert found.statistics["log_likelihood"] == pytest.approx(expected, abs=1e-6)


def test_fanning_responses_are_drawn_from_that_density():
    response = dataclasses.replace(PeopleGP().learned_response(), level_spread=0.2)
    people = simulate(lesson(), "line", response=response, participants=4000, **UNIT)
    tests = people.query("phase == 'test'").pivot(
        index="participant", columns="x", values="response"
    )
    white = np.linalg.solve(np.linalg.cholesky(fanning_scale(response)), (tests - LINE).T)
    np.testing.assert_allclose(np.cov(white), np.eye(4) * 8 / 6, atol=0.12)
    assert stats.kstest(np.mean(white**2, axis=0), stats.f(4, 8).cdf).pvalue > 0.01


def test_people_who_were_taught_nothing_spread_about_as_widely_as_guesses():
    untaught = lesson([], [], np.array([0.5]))
    found = simulate(untaught, "gp_people", participants=2000, **UNIT)
    assert found["response"].std() == pytest.approx(12**-0.5, rel=0.2)


def test_a_fit_with_a_setting_that_is_gone_must_be_run_again(tmp_path):
    people = simulate(lesson(), "line", participants=5, **UNIT)
    found = fit(people, "line", starts=1)
    found.settings["fanning_power"] = 0.3
    found.save(tmp_path / "fit.json")
    with pytest.raises(induce.InputError, match=r"fanning_power.*Fit the model again"):
        predict(lesson(), fit=tmp_path / "fit.json")


class NearestFeedback(induce.function.Response):
    needs_nearest = True

    def log_prob(self, prediction, observed, mask):
        raise NotImplementedError

    def sample(self, prediction, key):
        return prediction.columns["nearest_feedback"]


class FeedbackSd(NearestFeedback):
    def sample(self, prediction, key):
        return prediction.columns["feedback_sd"]


def test_the_sd_of_the_feedback_is_that_of_the_trials_seen_so_far():
    ragged = pd.DataFrame({"task": [1] * 8 + [2] * 4, "x": np.linspace(0, 1, 12)})
    ragged["y"] = [Y[0], np.nan, *Y[1:3], np.nan, *Y[3:], np.nan, 0.9, 0.1, 0.5, np.nan]
    people = simulate(ragged, "line", response=FeedbackSd(), participants=2, order="given", **UNIT)
    expected = [12**-0.5, Y[:3].std(), Y.std(), np.std([0.9, 0.1, 0.5])]
    np.testing.assert_allclose(people.query("phase == 'test'")["response"], 2 * expected)


@pytest.mark.parametrize("width", [1, 3, 7, 100])
def test_the_nearest_feedback_depends_on_neither_units_nor_order_nor_distance(width):
    x, y = np.array([0.1, 0.3, 0.5, 0.7]), np.array([0.1, 0.7, 0.9, 0.3])
    table = lesson(width * x, y, width * np.array([0.2, 0.4, 0.6, 0.65, 2.5]))
    ranges = {"x_range": (0, width), "y_range": (0, 1)}
    people = simulate(table, "line", response=NearestFeedback(), participants=6, **ranges)
    tests = people.query("phase == 'test'").sort_values(["participant", "x"])
    np.testing.assert_allclose(tests["response"], 6 * [0.4, 0.8, 0.6, 0.3, 0.3])


@pytest.mark.slow
def test_its_own_people_are_recovered_and_pass_a_check(tmp_path):
    rng = np.random.default_rng(0)
    x = np.linspace(0.3, 0.7, 6)
    lessons = [lesson(x, rng.uniform(0.3, 0.7, 6), np.linspace(0.02, 0.98, 12)) for _ in range(4)]
    design = pd.concat(lessons, keys=range(4), names=["task"]).reset_index("task")
    people = simulate(design, "gp_people:noise=0.08", participants=40, **UNIT)
    found = fit(people, "gp_people", free="noise", starts=2)
    row = found.parameters.set_index("parameter").loc["noise"]
    assert found.response == "fanning" and abs(row["estimate"] - 0.08) < 3 * row["se"] < 0.04
    found.save(tmp_path / "fit.json")
    # Each statistic is a test at 5%, so the true model would fail one of five in a quarter of runs.
    p_values = check(people, tmp_path / "fit.json").table["p_value"]
    assert p_values.min() > 0.05 / len(p_values)
    verdicts = check(people, model="gp_people").table.set_index("statistic")["verdict"]
    assert verdicts["mean"] == "fails"
    with pytest.raises(induce.InputError, match="needs a fit"):
        check(people, model="gp")


def test_the_baselines_match_their_definitions():
    slope, intercept = np.polyfit(X, Y, 1)
    axis = np.linalg.svd(np.column_stack([X - X.mean(), Y - Y.mean()]))[2][0]
    beyond = np.array([-0.1, 0, 0.15, 0.55])
    dots = np.interp(QUERIES, [0.1, 0.2, 0.3, 0.45], [0.3, 0.41, 0.6, 0.7])
    expected = {
        "line": intercept + slope * QUERIES,
        "principal_axis": Y.mean() + axis[1] / axis[0] * (QUERIES - X.mean()),
        "damped_trend": dots + slope * np.sign(beyond) * 0.3 * (1 - np.exp(-abs(beyond) / 0.3)),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(predict(lesson(), name, **UNIT)["mean"], values, atol=1e-12)


@pytest.mark.slow
def test_a_comparison_has_the_baselines_and_one_response_model():
    people = simulate(lesson(), "damped_trend:persistence=0.1", participants=30, **UNIT)
    table = compare(people, "gp_people:none", starts=2).table.set_index("model")
    assert table.index[0] == "damped_trend"
    assert {"line", "principal_axis"} < set(table.index)
    assert table.loc[["gp_people:none", "line"], "free_parameters"].tolist() == [2, 2]


def test_the_order_of_a_stimuluss_feedback_does_not_change_simulated_people():
    def people(y):
        design = lesson(np.array([0.3, 0.5, 0.7, 0.7]), np.array(y), np.array([0.9]))
        found = simulate(design, "gp_people", participants=20, order="given", **UNIT)
        return found.query("phase == 'test'")["response"]

    np.testing.assert_allclose(people([0.3, 0.5, 0.5, 0.9]), people([0.3, 0.5, 0.9, 0.5]))


def test_a_stimulus_that_was_computed_repeats_one_that_was_typed():
    typed, y = np.array([0.3, 0.4, 0.5, 0.6, 0.7]), 2 * [0.9, 0.4, 0.1, 0.4, 0.9]
    exact, computed = (
        predict(lesson([*typed, *second], y), "gp_people", **UNIT)["mean"]
        for second in (typed, 0.1 * np.arange(3, 8))
    )
    np.testing.assert_allclose(computed, exact, atol=1e-9)


def test_an_axis_that_is_upright_but_for_rounding_gives_a_level_line():
    x, y = np.linspace(1 / 3, 0.6, 8), np.linspace(-0.9, 0.9, 8) ** 2
    for saved in (x.round(6), x.astype(np.float32)):
        found = predict(lesson(saved, y), "principal_axis", **UNIT)
        np.testing.assert_allclose(found["mean"], y.mean())


def test_a_cycle_of_any_period_is_seen_and_does_not_swell():
    x, later = np.arange(60) / 100, np.arange(60, 101) / 100
    table = pd.concat(
        lesson(x, 0.5 + 0.2 * np.sin(2 * np.pi * x / period), later).assign(task=period)
        for period in np.arange(9, 41) / 100
    )
    found = predict(table, "gp_people", **UNIT).groupby("task")
    assert found["p_cycle"].min().min() > 0.9
    assert found["mean"].agg(np.ptp).between(0.2, 0.4).all()


@pytest.mark.parametrize(("model", "belief"), [("gp_people", 0), ("gp_people:x_is_time=yes", 1)])
def test_chains_do_not_take_their_random_stimuli_for_a_time_series(model, belief):
    chains = induce.function.iterate("linear", model, chains=40, generations=2, trials=2)
    assert set(chains["time_belief"].dropna()) == {belief}


def test_chains_tell_a_users_model_too_that_x_is_not_time():
    class Guessing(induce.function.Model):
        x_is_time: str = induce.option("auto", ("auto", "yes", "no"), "Whether x is time")

        def predict(self, cache, episode, key):
            return induce.Prediction(episode.queries[:, 0] * 0 + (self.x_is_time != "no"))

    chains = induce.function.iterate("linear", Guessing(), chains=2, generations=1, trials=2)
    assert set(chains.query("generation == 1")["y"]) == {0}
