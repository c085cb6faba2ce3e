"""Parameters that follow formulas. A rating that is linear in ΔP makes the fit a regression."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as statsmodels
from pandas.testing import assert_frame_equal
from scipy import integrate, optimize, stats

import induce
from induce import causal, function

DATA = Path(__file__).parents[2] / "data"
LINEAR = {"response": "least_squares", "settings": {"gamma": 1}, "starts": 2}
MIXED = "intercept ~ group + age + (1 | participant)"


def fit_of(table, *formulas, **options):
    return causal.fit(table, "delta_p", formulas=list(formulas), **LINEAR | options)


def terms_of(fit):
    rows = fit.parameters.query("participant == ''")
    return rows.set_axis(list(fit.estimates))


@pytest.fixture(scope="module")
def study(ratings):
    """`group` and `age` are between people, and `frame` is within them."""
    rng, person = np.random.default_rng(1), ratings["participant"]
    table = ratings.assign(
        group=np.array(["control", "patient", "sibling"])[person % 3],
        age=rng.integers(18, 70, 26)[person],
        frame=np.where(ratings.index % 15 % 2, "loss", "gain"),
    )
    own_effect = rng.normal(3, 4, 26)[person] * (table["frame"] == "loss")
    return table.assign(rating=table["rating"] + 6 * (table["group"] == "patient") + own_effect)


@pytest.fixture(scope="module")
def mixed(study):
    return fit_of(study, MIXED)


@pytest.fixture(scope="module")
def peer(study):
    model = statsmodels.mixedlm("rating ~ group + age + delta", study, groups="participant")
    return model.fit(reml=False, method="bfgs", gtol=1e-8)


def test_a_random_intercept_is_that_of_a_linear_mixed_model(study, mixed, peer):
    names = ["intercept:Intercept", "intercept:group[patient]", "intercept:group[sibling]"]
    rows = terms_of(mixed).loc[[*names, "intercept:age", "slope"]]
    np.testing.assert_allclose(100 * rows["estimate"], peer.fe_params, atol=0.01)
    # Four of the 25 people's degrees of freedom go to the terms between them.
    np.testing.assert_allclose(100 * rows["se"], peer.bse_fe * np.sqrt(25 / 21), rtol=0.01)
    t = (rows["estimate"] / rows["se"])[:4]
    np.testing.assert_allclose(rows["p_value"][:4], 2 * stats.t.sf(t.abs(), 21))
    sd = 100 * mixed.estimates["intercept:1|participant"]
    assert sd == pytest.approx(np.sqrt(peer.cov_re.iloc[0, 0]), rel=0.005)
    in_rating_units = mixed.statistics["log_likelihood"] - len(study) * np.log(100)
    assert in_rating_units == pytest.approx(peer.llf, abs=1e-3)
    assert mixed.statistics["free_parameters"] == 7 and mixed.statistics["status"] == "ok"


def test_people_are_shrunk_as_in_a_linear_mixed_model(study, mixed, peer):
    expected = (peer.fittedvalues - peer.fe_params["delta"] * study["delta"]).groupby(
        study["participant"]
    )
    own = mixed.parameters.query("participant != ''")
    np.testing.assert_allclose(100 * own["estimate"], expected.mean(), atol=0.02)
    fitted = causal.predict(study, fit=mixed)["fitted"]
    np.testing.assert_allclose(fitted, peer.fittedvalues, atol=0.02)


def test_conditions_and_contrasts_are_those_of_the_coefficients(study, mixed, peer):
    age = study["age"].mean()
    weights = np.array([[1, 0, 0, age, 0], [1, 1, 0, age, 0], [1, 0, 1, age, 0]])
    assert list(mixed.conditions["condition"].str[6:]) == ["control", "patient", "sibling"]
    values = 100 * mixed.conditions["estimate"]
    np.testing.assert_allclose(values, weights @ peer.fe_params, atol=0.01)
    test = peer.t_test(weights[[1, 2, 2]] - weights[[0, 0, 1]])
    np.testing.assert_allclose(100 * mixed.contrasts["difference"], test.effect, atol=0.01)
    # The patients and siblings vary more than the controls, so their contrast is clustered.
    people = study.groupby(["participant", "group", "age"], as_index=False)["rating"].mean()
    robust = statsmodels.ols("rating ~ group + age", people).fit(cov_type="HC2")
    errors = [*test.sd[:2] * np.sqrt(25 / 21), robust.t_test([0, -1, 1, 0]).sd.item()]
    np.testing.assert_allclose(100 * mixed.contrasts["se"], errors, rtol=0.01)
    from statsmodels.stats.multitest import multipletests

    adjusted = multipletests(mixed.contrasts["p_value"], method="holm")[1]
    np.testing.assert_allclose(mixed.contrasts["p_holm"], adjusted)


def test_random_slopes_and_an_interaction_are_those_of_a_linear_mixed_model(study):
    fit = fit_of(study, "intercept ~ group * frame + (frame | participant)")
    model = statsmodels.mixedlm(
        "rating ~ group * frame + delta", study, groups="participant", re_formula="~frame"
    )
    peer, estimates = model.fit(reml=False, method="bfgs", gtol=1e-7), fit.estimates
    in_rating_units = fit.statistics["log_likelihood"] - len(study) * np.log(100)
    assert in_rating_units == pytest.approx(peer.llf, abs=2e-3)
    interaction = 100 * estimates["intercept:group[patient]:frame[loss]"]
    assert interaction == pytest.approx(peer.params["group[T.patient]:frame[T.loss]"], abs=0.02)
    sds = [100 * estimates[f"intercept:{it}|participant"] for it in ("1", "frame[loss]")]
    np.testing.assert_allclose(sds, np.sqrt(np.diag(peer.cov_re)), rtol=0.02)


def test_without_a_random_effect_errors_are_clustered(study):
    fit = fit_of(study, "intercept ~ group")
    peer = statsmodels.ols("rating ~ group + delta", study).fit(
        cov_type="cluster", cov_kwds={"groups": study["participant"], "use_correction": False}
    )
    row = terms_of(fit).loc["intercept:group[patient]"]
    assert 100 * row["estimate"] == pytest.approx(peer.params["group[T.patient]"], abs=0.01)
    assert 100 * row["se"] == pytest.approx(peer.bse["group[T.patient]"] * (25 / 22) ** 0.5, 0.01)
    assert fit.statistics["intervals"] == "cluster-robust"


def test_a_covariate_may_have_any_units(study, mixed):
    in_seconds = fit_of(study.assign(age=study["age"] * 3e7 + 1e10), MIXED)
    columns = ["estimate", "se", "p_value"]
    assert_frame_equal(in_seconds.contrasts[columns], mixed.contrasts[columns], rtol=0.01)


def test_a_likelihood_that_is_flat_on_one_side_has_its_true_maximum():
    """With little persistence a forecast is the last value, however little that is."""
    rng, ahead = np.random.default_rng(0), np.array([0.1, 0.2, 0.4])

    def forecasts(level):
        persistence = np.exp(level).clip(0.001)[..., None]
        return 0.5 + persistence * (1 - np.exp(-ahead / persistence))

    responses = forecasts(rng.normal(-3, 1.3, 60)) + rng.normal(0, 0.06, (60, 3))
    table = pd.concat(
        pd.DataFrame(
            {
                "x": [0, 0.5, *0.5 + ahead],
                "y": [0, 0.5, *[None] * 3],
                "response": [None, None, *own],
            }
        ).assign(participant=person)
        for person, own in enumerate(responses)
    ).astype(float)
    fit = function.fit(
        table,
        "damped_trend",
        formulas="persistence ~ (1 | participant)",
        free="none",
        settings={"response_sd": 0.06, "lapse": 0},
        x_range=(0, 1),
        y_range=(0, 1),
    )

    def loss(coefficients):
        u = np.linspace(-7, 7, 1401)
        means = forecasts(coefficients[0] + coefficients[1] * u)
        densities = stats.norm.pdf(responses[:, None], means, 0.06).prod(axis=2)
        return -np.log(integrate.trapezoid(densities * stats.norm.pdf(u), u)).sum()

    best, rows = optimize.minimize(loss, [-3, 1]), terms_of(fit)
    assert fit.statistics["log_likelihood"] == pytest.approx(-best.fun, abs=0.2)
    np.testing.assert_allclose(rows["estimate"], best.x, atol=0.03)
    np.testing.assert_allclose(rows["se"], np.sqrt(np.diag(best.hess_inv)), rtol=0.15)


def test_a_term_on_its_bound_has_no_test(study):
    falling = study.assign(rating=100 - study["rating"])
    row = terms_of(fit_of(falling, "slope ~ group")).loc["slope:Intercept"]
    assert row["status"] != "ok" and np.isnan(row["p_value"])


@pytest.mark.parametrize(
    ("formula", "change", "message"),
    [
        ("intercept ~ grupo", {}, "grupo"),
        ("intercep ~ group", {}, "intercep"),
        ("intercept group", {}, "is no formula"),
        ("intercept ~ group age", {}, "needs a \\+"),
        ("intercept ~ exp(age)", {}, "may apply only"),
        ("intercept ~ log(age - 18)", {}, "a number or a sum"),
        ("intercept ~ log(age)", {"age": lambda it: it["age"] - 40}, "not a finite number"),
        ("intercept ~ log(group)", {}, "needs numbers"),
        ("intercept ~ (1 | group)", {}, "only by participant"),
        ("intercept ~ group + (group | participant)", {}, "no one has a slope"),
        ("intercept ~ group; intercept ~ age", {}, "two formulas"),
        ("intercept ~ age + months", {"months": lambda it: 12 * it["age"]}, "collinear.*months"),
        ("intercept ~ age", {"age": lambda it: it["age"].mask(it.index == 7)}, "no value"),
        ("intercept ~ site", {"site": "one"}, "1 distinct"),
        (
            "intercept ~ group",
            {"rating": lambda it: it["rating"].mask(it["group"] == "patient")},
            "'patient' of 'group' has no responses",
        ),
    ],
)
def test_a_faulty_formula_is_refused(study, formula, change, message):
    with pytest.raises(induce.InputError, match=message):
        fit_of(study.assign(**change), formula)


def test_a_column_that_changes_within_an_episode_is_refused(design):
    table = design.assign(response=0.5, half=["early"] * 4 + ["late"] * 5)
    with pytest.raises(induce.InputError, match="differs from earlier rows of its episode"):
        function.fit(table, "last_y", formulas="response_sd ~ half")


def test_a_new_level_is_named_and_a_stranger_is_typical(study, mixed):
    with pytest.raises(induce.InputError, match="'parent', which the fit has not met"):
        causal.predict(study.assign(group="parent"), fit=mixed)
    stranger = study[:1].assign(participant=99, group="control", age=0, a=0, b=8, c=0, d=8)
    fitted = causal.predict(stranger, fit=mixed)["fitted"].item()
    assert fitted == pytest.approx(100 * mixed.estimates["intercept:Intercept"])


def test_a_fit_is_saved_whole(study, mixed, tmp_path):
    mixed.save(tmp_path / "fit.json")
    loaded = induce.Fit.load(tmp_path / "fit.json")
    for name in ("parameters", "conditions", "contrasts"):
        assert_frame_equal(getattr(loaded, name), getattr(mixed, name))
    assert_frame_equal(causal.predict(study, fit=loaded), causal.predict(study, fit=mixed))


@pytest.mark.parametrize("code", ["open('ran', 'w')", "I(open('ran', 'w'))", "{open('ran', 'w')}"])
def test_a_stored_formula_runs_no_code(study, code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record = json.loads((DATA / "fit_v2.json").read_text("utf-8"))
    record["coefficients"]["formulas"] = [f"intercept ~ group + {code}"]
    Path("fit.json").write_text(json.dumps(record))
    with pytest.raises(induce.InputError, match="may apply only"):
        causal.predict(study, fit="fit.json")
    assert not Path("ran").exists()


@pytest.mark.parametrize("name", ["fit_v2.json", "fit_v2.nc"])
def test_version_2_of_a_stored_fit_opens(tables, name):
    fit = induce.Fit.load(DATA / name)
    assert fit.formulas == ["intercept ~ group + (1 | participant)"]
    assert (len(fit.conditions), len(fit.contrasts)) == (2, 1)
    own = fit.parameters.set_index("participant").loc["2", "estimate"]
    table = tables.query("a == c").assign(participant=2, group="b")
    np.testing.assert_allclose(causal.predict(table, fit=fit)["fitted"], 100 * own, atol=0.3)


def test_a_comparison_finds_the_parameter_that_differs(study):
    formulas = [f"{name} ~ group" for name in ("slope", "intercept")]
    options = {"formulas": formulas, "folds": 2, **LINEAR}
    table = causal.compare(study, "delta_p", **options).table.set_index("model")
    best = table.index[0]
    assert "intercept ~ group" in best and len(table.query("kind == 'model'")) == 3
    parts = [each for _, each in study.groupby(study["participant"] % 2)]
    errors = [
        statsmodels.ols("rating ~ group + delta", seen).fit().predict(new) - new["rating"]
        for seen, new in (parts, parts[::-1])
    ]
    assert table.loc[best, "rmse"] == pytest.approx(np.sqrt(np.mean(pd.concat(errors) ** 2)), 1e-3)


def test_a_held_out_person_has_the_density_of_a_linear_mixed_model(study):
    formula = "intercept ~ 1 + (1 | participant)"
    result = causal.compare(study, "delta_p", formulas=formula, folds=2, **LINEAR)
    model = statsmodels.mixedlm(
        "rating ~ delta", study.query("participant % 2 == 0"), groups="participant"
    )
    peer, first = model.fit(reml=False), study.query("participant == 1")
    covariance = peer.scale * np.eye(len(first)) + peer.cov_re.iloc[0, 0]
    density = stats.multivariate_normal(peer.predict(first) / 100, covariance / 100**2)
    evidence = result.participants.filter(like="~").iloc[0].item()
    assert evidence == pytest.approx(density.logpdf(first["rating"] / 100), abs=0.05)


def test_each_persons_own_fit_is_scored_on_their_held_out_tasks(study):
    table = study.query("participant <= 4").assign(task=lambda it: it.index % 3)
    options = {"individual": "all", "hold_out": "task", **LINEAR}
    scores = causal.compare(table, "delta_p", **options).table.set_index("model")
    errors = [
        np.polyval(
            np.polyfit(*own.drop(new.index)[["delta", "rating"]].T.to_numpy(), 1), new["delta"]
        )
        - new["rating"]
        for _, own in table.groupby("participant")
        for _, new in own.groupby("task")
    ]
    expected = np.sqrt(np.mean(pd.concat(errors) ** 2))
    assert scores.loc["delta_p", "rmse"] == pytest.approx(expected, 1e-3)


def test_a_shared_fit_and_a_comparison_resume(study, tmp_path, monkeypatch):
    verbs = {
        "fit": lambda **run: fit_of(study, MIXED, **run).parameters,
        "plain": lambda **run: fit_of(study, **run).parameters,
        "compare": lambda **run: causal.compare(study, "delta_p", folds=2, **LINEAR, **run).table,
    }
    for name, verb in verbs.items():
        whole = verb(run_folder=tmp_path / name)
        first, last = sorted((tmp_path / name).glob("piece-*"))
        made = first.stat().st_mtime_ns
        shutil.rmtree(last)
        assert_frame_equal(
            verb(run_folder=tmp_path / name, resume=True), whole, rtol=0.01, atol=1e-5
        )
        assert last.exists() and first.stat().st_mtime_ns == made


def test_simulated_people_have_the_stated_effects(tables):
    effects = {"group[b]": 0.5, "1|participant": 0.3}
    people = causal.simulate(
        tables[:2],
        "delta_p",
        participants=4000,
        settings={"response_sd": 0.05},
        formulas="response_sd ~ group + (1 | participant)",
        groups={"group": "a,b"},
        effects=effects,
    ).drop_duplicates("participant")
    levels = np.log(people["true_response_sd"]).groupby(people["group"])
    np.testing.assert_allclose(levels.mean(), np.log(0.05) + np.array([0, 0.5]), atol=0.03)
    np.testing.assert_allclose(levels.std(), 0.3, atol=0.02)
    assert list(levels.size()) == [2000, 2000]


@pytest.mark.slow
def test_effects_are_recovered_and_their_parameter_is_told(tables):
    formulas = [f"{name} ~ group" for name in ("slope", "response_sd")]
    vary = {"intercept": "uniform:0.1,0.2", "slope": "uniform:0.3,0.4"}
    effects = {"slope:group[b]": 0.4}
    found = causal.recover(
        tables,
        "delta_p",
        formulas=formulas,
        groups={"group": "a,b"},
        effects=effects,
        vary=vary,
        repeats=12,
        **LINEAR,
    )
    rows = found.parameters.set_index("parameter")
    assert rows.loc["response_sd:group[b]", "rank_correlation"] > 0.8
    assert np.diag(found.confusion).min() > 0.6


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::FutureWarning:arviz", "ignore::DeprecationWarning:arviz")
def test_nuts_agrees_and_gives_arviz_its_predictions(study, tmp_path):
    import arviz

    formulas = "intercept ~ group + (1 | participant)", "response_sd ~ frame + (1 | participant)"
    noise = np.random.default_rng(2).normal(size=len(study)) * (study["participant"] % 5) * 2
    table = study.assign(rating=study["rating"] + noise)
    maximum = terms_of(fit_of(table, *formulas))
    sampled = fit_of(table, *formulas, method="nuts", chains=2, warmup=300, draws=500)
    rows = terms_of(sampled)
    gaps, is_spread = (
        (rows["estimate"] - maximum["estimate"]) / rows["se"],
        rows["term"].str.contains("|", regex=False),
    )
    assert gaps[~is_spread].abs().max() < 0.4
    # Maximum likelihood puts a spread low, since the fitted means take up some of it.
    assert gaps[is_spread].between(0, 1).all()
    np.testing.assert_allclose(rows["se"], maximum["se"], rtol=0.3)
    assert rows.loc["intercept:group[patient]", "p_positive"] > 0.95

    sampled.save(tmp_path / "fit.nc")
    draws = induce.Fit.load(tmp_path / "fit.nc").to_arviz()
    simulated = draws["posterior_predictive"]["response"].mean(["chain", "draw"])
    np.testing.assert_allclose(
        100 * simulated, causal.predict(table, fit=sampled)["fitted"], atol=2
    )
    if hasattr(arviz, "plot_ppc"):
        assert arviz.plot_ppc(draws, num_pp_samples=5).get_lines()


def test_groups_of_numbers_are_a_covariate_as_in_a_fit(tables):
    study = {"formulas": "intercept ~ dose", "response": "least_squares", "settings": {"gamma": 1}}
    people = causal.simulate(
        tables,
        "delta_p",
        participants=60,
        groups={"dose": "5,10,20"},
        effects={"dose": 0.01},
        **study,
    )
    fit = causal.fit(people, "delta_p", starts=2, **study)
    assert fit.estimates["intercept:dose"] == pytest.approx(0.01, abs=0.002)


def test_a_condition_of_one_person_gets_a_warning(study, caplog):
    fit_of(study.assign(group=np.where(study["participant"] == 1, "b", "a")), "slope ~ group")
    assert "group=b has only 1 participant" in caplog.text


def test_a_formula_cannot_use_the_response(study):
    with pytest.raises(induce.InputError, match="cannot use the rating"):
        fit_of(study, "slope ~ rating")


def test_groups_may_be_given_as_numbers(tables):
    study = {"formulas": "intercept ~ dose", "effects": {"dose": 0.01}, "participants": 4}
    as_numbers, as_text = (
        causal.simulate(tables, "delta_p", groups={"dose": levels}, **study)
        for levels in (np.array([5, 10]), "5,10")
    )
    assert_frame_equal(as_numbers, as_text)


@pytest.mark.parametrize(
    ("levels", "right"), [([1, 2, 5], "C(dose)"), (["01", "02", "high"], "dose")]
)
def test_a_saved_factor_serves_a_table_with_one_of_its_levels(study, levels, right):
    table = study.assign(dose=np.array(levels)[study["participant"] % 3])
    fit, is_kept = fit_of(table, f"intercept ~ {right}"), table["dose"] == levels[1]
    expected = causal.predict(table, fit=fit)["fitted"][is_kept]
    np.testing.assert_allclose(causal.predict(table[is_kept], fit=fit)["fitted"], expected)


def test_levels_that_are_the_same_number_are_never_confused(study):
    table = study.assign(item=np.array(["1.1", "1.10", "x"])[study["participant"] % 3])
    fit = fit_of(table, "intercept ~ item")
    with pytest.raises(induce.InputError, match=r"1\.1 and 1\.10 of 'item' are the same number"):
        causal.predict(table.query("item == '1.10'"), fit=fit)


def test_pairs_that_test_the_same_terms_count_once_in_holms_correction(study):
    from statsmodels.stats.multitest import multipletests

    contrasts = fit_of(study, "intercept ~ group + frame").contrasts
    distinct = contrasts[~contrasts["estimate"].round(8).duplicated()]
    assert (len(contrasts), len(distinct)) == (15, 10)
    adjusted = multipletests(distinct["p_value"], method="holm")[1]
    np.testing.assert_allclose(distinct["p_holm"], adjusted)
    assert contrasts["p_holm"].notna().all()


def test_a_setting_says_that_it_replaces_a_saved_formula(study, mixed, caplog):
    causal.predict(study, fit=mixed, settings={"intercept": 0.5})
    assert "the fit's formula for it is not used" in caplog.text


def test_a_setting_is_the_intercept_of_a_formula_that_is_given_again(study, mixed, tables):
    options = {"formulas": "intercept ~ group", "groups": {"group": "control,patient"}}
    people = causal.simulate(tables, fit=mixed, settings={"intercept": 0.5}, **options)
    expected = [0.5, 0.5 + mixed.estimates["intercept:group[patient]"]]
    np.testing.assert_allclose(people.groupby("group")["true_intercept"].mean(), expected)


def test_a_setting_is_refused_beside_a_formula_with_no_intercept(study, tables):
    options = {"formulas": "intercept ~ 0 + group", "groups": {"group": "control,patient"}}
    fit = fit_of(study, options["formulas"])
    with pytest.raises(induce.InputError, match="no intercept to set"):
        causal.simulate(tables, fit=fit, settings={"intercept": 0.5}, **options)


def test_power_refuses_groups_without_the_fits_first_level(mixed, tables):
    with pytest.raises(induce.InputError, match="collinear in the simulated studies"):
        causal.power(tables, fit=mixed, groups={"group": "patient,sibling", "age": "20,40"})


def test_a_varied_value_is_the_intercept_beside_a_stated_effect(tables):
    study = {"formulas": "slope ~ group", "groups": {"group": "a,b"}, "effects": {"group[b]": -0.3}}
    size = {"participants": 6, "repeats": 4}
    found = causal.recover(tables, "delta_p", vary={"slope": 0.6}, **study, **size, **LINEAR)
    true = found.estimates.groupby("parameter")["true"]
    np.testing.assert_allclose(true.get_group("slope:Intercept"), np.log(0.6))
    np.testing.assert_allclose(true.get_group("slope:group[b]"), -0.3)


def test_a_random_slope_does_not_depend_on_where_its_covariate_starts(study):
    formula, years = "intercept ~ year + (year | participant)", 1 * (study["frame"] == "loss")
    near, far = (fit_of(study.assign(year=years + first), formula) for first in (0, 2020))
    assert far.statistics["log_likelihood"] == pytest.approx(
        near.statistics["log_likelihood"], abs=0.01
    )
    rows = ["intercept:year", "intercept:year|participant"]
    assert_frame_equal(
        *(terms_of(it).loc[rows, ["estimate", "se"]] for it in (near, far)), rtol=0.02
    )


def test_three_people_get_a_test_with_one_degree_of_freedom(study):
    few = study[study["participant"].isin([1, 3, 4])]
    fit = fit_of(few, "intercept ~ group + (1 | participant)")
    row = terms_of(fit).loc["intercept:group[patient]"]
    assert row["p_value"] == pytest.approx(2 * stats.t.sf(abs(row["estimate"] / row["se"]), 1))
    assert fit.statistics["status"] == "ok"


def test_people_who_do_not_differ_have_the_interval_of_their_group(study):
    first = study.query("participant == 1")
    alike = pd.concat(first.assign(participant=person) for person in range(8))
    alike["rating"] += np.random.default_rng(0).normal(0, 3, len(alike))
    fit = fit_of(alike, "intercept ~ (1 | participant)")
    rows, people = terms_of(fit), fit.parameters.query("participant != ''")
    assert rows.loc["intercept:1|participant", "upper"] > 0.1
    assert {*people["status"], rows.loc["intercept:1|participant", "status"]} == {"at_bound"}
    width = 2 * 1.96 * rows.loc["intercept:Intercept", "se"]
    np.testing.assert_allclose(people["upper"] - people["lower"], width, rtol=0.01)


@pytest.mark.slow
def test_nuts_takes_a_formula_with_no_contrast(study):
    short = {"method": "nuts", "chains": 2, "warmup": 100, "draws": 100}
    fit = fit_of(study, "intercept ~ (1 | participant)", **short)
    assert fit.contrasts.empty and len(fit.conditions) == 1


def test_a_term_that_no_random_term_covers_has_clustered_errors(study):
    table = study.assign(
        rating=study["rating"] + (study["frame"] == "loss") * 15 * (study["participant"] % 2)
    )
    fit = fit_of(table, "intercept ~ frame + (1 | participant)")
    peer = statsmodels.ols("rating ~ frame + delta + C(participant)", table)
    clustered = peer.fit(cov_type="cluster", cov_kwds={"groups": table["participant"]})
    assert clustered.bse["frame[T.loss]"] > 1.5 * peer.fit().bse["frame[T.loss]"]
    se = 100 * terms_of(fit).loc["intercept:frame[loss]", "se"]
    assert se == pytest.approx(clustered.bse["frame[T.loss]"], rel=0.06)


def test_a_small_cell_of_an_interaction_gets_a_warning(study, caplog):
    person = study["participant"]
    table = study.assign(
        g=np.where(person < 13, "a", "b"), h=np.where((person < 13) ^ (person % 13 == 2), "x", "y")
    )
    fit_of(table, "intercept ~ g * age + h")
    assert "has only" not in caplog.text
    fit_of(table, "intercept ~ g * h")
    assert "g=a, h=y has only 1 participant" in caplog.text


def test_a_contrast_among_many_levels_is_no_surer_than_its_term(ratings):
    alike = 50 + 30 * ratings["delta"] + np.random.default_rng(0).normal(0, 5, len(ratings))
    level = (ratings["participant"] % 12).map("{:02}".format)
    fit = fit_of(ratings.assign(rating=alike, level="g" + level), "intercept ~ level")
    terms = terms_of(fit).filter(like="level", axis=0)
    widths = [(it["upper"] - it["lower"]).to_numpy() for it in (fit.contrasts[:11], terms)]
    np.testing.assert_allclose(*widths, rtol=0.2)


def test_four_people_on_a_log_link_get_the_t_test_of_their_own_logarithms(tables):
    logs, rng = np.array([-0.3, -0.8, -1.7, -2.1]), np.random.default_rng(0)
    table = pd.concat([tables] * 4, keys=range(4), names=["participant"]).reset_index(0)
    delta = table["a"] / (table["a"] + table["b"]) - table["c"] / (table["c"] + table["d"])
    rating = 100 * np.exp(logs)[table["participant"]] * delta + rng.normal(0, 0.5, len(table))
    table = table.assign(rating=rating, group=np.where(table["participant"] < 2, "a", "b"))
    contrast = fit_of(table, "slope ~ group + (1 | participant)").contrasts.iloc[0]
    expected = stats.ttest_ind(logs[2:], logs[:2]).confidence_interval()
    np.testing.assert_allclose(contrast[["lower", "upper"]].astype(float), expected, atol=0.2)


def test_large_covariates_keep_their_own_p_values(study):
    table = study.assign(day=study["participant"] * 7 % 26)
    large = table.assign(age=1e6 * table["age"], day=1.7e9 + 1e6 * table["day"])
    plain, found = (
        terms_of(fit_of(each, "intercept ~ age + day")).loc[["intercept:age", "intercept:day"]]
        for each in (table, large)
    )
    np.testing.assert_allclose(found["p_value"], plain["p_value"], rtol=1e-3)


def test_errors_beside_a_random_term_do_not_depend_on_how_terms_are_written(study):
    found = [
        fit_of(study, f"intercept ~ {terms} + (1 | participant)").contrasts
        for terms in ("group * frame", "0 + group:frame")
    ]
    assert_frame_equal(*found, rtol=1e-3, atol=1e-5)


def test_a_covariate_that_is_far_from_zero_gets_a_note_in_a_simulation(tables, caplog):
    options = {"participants": 2, "groups": {"year": "1970,2000"}, "settings": {"intercept": 0.2}}
    for term in ("center(year)", "year"):
        assert "where the covariates are zero" not in caplog.text
        causal.simulate(
            tables, "delta_p", formulas=f"intercept ~ {term}", effects={term: 1e-4}, **options
        )
    assert "is 0.2 where the covariates are zero, and so runs from 0.397 to 0.4" in caplog.text


def test_a_fits_effects_keep_their_meaning_under_a_formula_that_is_written_again(study):
    fit = fit_of(study, "intercept ~ group * frame + scale(age)")
    design = study.query("group != 'control' and age > 30").drop(columns="rating")
    expected, *others = (
        causal.simulate(design, fit=fit, formulas=formula)["true_intercept"]
        for formula in (
            None,
            "intercept ~ frame * group + scale(age)",
            "intercept ~ 0 + group:frame + age",
        )
    )
    assert expected.nunique() > 4
    for found in others:
        np.testing.assert_allclose(found, expected, atol=1e-9)

    whole, fewer = (
        causal.simulate(study.drop(columns="rating"), fit=fit, formulas=formula)
        .groupby("frame")["true_intercept"]
        .mean()
        for formula in (None, "intercept ~ frame")
    )
    np.testing.assert_allclose(fewer, whole)


@pytest.mark.slow
def test_a_fit_is_simulated_and_checked_alike_in_any_units_of_a_covariate(study):
    found = []
    for unit in (1, 1e9):
        table = study.assign(dose=unit * (1 + (study["frame"] == "loss")))
        fit = fit_of(table, "intercept ~ dose + group + (dose | participant)")
        people = causal.simulate(table.drop(columns="rating"), fit=fit)["true_intercept"]
        cells = causal.check(table, fit).cells.query("statistic == 'mean'")
        found.append([people.std(), (cells["upper"] - cells["lower"]).mean()])
    np.testing.assert_allclose(*found, rtol=0.05)


def test_holms_correction_counts_a_tiny_covariate(study):
    dose = 1 + study["participant"] % 2
    plain, tiny = (
        fit_of(study.assign(dose=unit * dose), "intercept ~ group + dose").contrasts["p_holm"]
        for unit in (1, 1e-10)
    )
    np.testing.assert_allclose(tiny, plain, rtol=1e-3)


def test_a_covariate_may_have_decimal_commas(study, tmp_path):
    study, path = study.assign(age=(study["age"] / 7).round(2)), tmp_path / "study.csv"
    study.to_csv(path, sep=";", decimal=",", index=False)
    expected = fit_of(study, "intercept ~ age").estimates
    assert fit_of(path, "intercept ~ age").estimates == pytest.approx(expected)


def test_a_covariate_that_is_not_what_it_seems_is_noted(study, tmp_path, caplog):
    shares = (study["participant"].factorize()[0] % 3 * 25).astype(str)
    study = study.assign(share=np.char.add(shares, "%"))
    study.loc[study["age"] == study["age"].max(), "age"] = -99
    study.to_csv(path := tmp_path / "study.csv", index=False)
    fit_of(induce.Files(path, missing=[-99]), "intercept ~ age + share")
    assert "'share', such as '25%', are taken as labels" in caplog.text
    assert "add --where age!=-99" in caplog.text


@pytest.mark.parametrize(("delimiter", "last"), [(",", "2,3"), (";", "1,20")])
def test_labels_may_have_commas(study, tmp_path, delimiter, last):
    pairs = np.array(["1,2", "1,3", last])[study["participant"].factorize()[0] % 3]
    study.assign(pair=pairs).to_csv(path := tmp_path / "study.csv", sep=delimiter, index=False)
    assert f"intercept:pair[{last}]" in fit_of(path, "intercept ~ pair").estimates
