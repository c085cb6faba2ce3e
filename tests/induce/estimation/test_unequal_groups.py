"""Tests of terms where groups differ in size and in how much their people vary."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as statsmodels
from scipy import linalg, stats

from induce import causal

LINEAR = {"response": "least_squares", "settings": {"gamma": 1}, "starts": 1}
CLUSTERED, MIXED = "intercept ~ group", "intercept ~ group + (1 | participant)"


def study_of(tables, rng, patients_sd, patients=10, controls=40):
    """The groups have the same mean, and the controls have an sd of 3."""
    group = np.repeat(["patient", "control"], [patients, controls])
    bias = rng.normal(0, np.where(group == "patient", patients_sd, 3))
    people = pd.DataFrame({"participant": range(len(group)), "group": group, "bias": bias})
    table = people.merge(tables, how="cross")
    table["delta"] = (table["a"] - table["c"]) / 8
    noise = rng.normal(0, 2, len(table))
    return table.assign(rating=40 + 20 * table["delta"] + table.pop("bias") + noise)


def term_of(table, formula, term="group[patient]"):
    fit = causal.fit(table, "delta_p", formulas=formula, **LINEAR)
    return fit.parameters.set_index("term").loc[term]


def means_by_group(table):
    means = table.groupby(["group", "participant"])["rating"].mean() / 100
    return means["patient"], means["control"]


@pytest.mark.parametrize("formula", [CLUSTERED, MIXED])
def test_a_small_group_that_varies_more_gets_welchs_error(tables, formula):
    table = study_of(tables, np.random.default_rng(0), patients_sd=9)
    row, groups = term_of(table, formula), means_by_group(table)
    welch, pooled = (stats.ttest_ind(*groups, equal_var=each) for each in (False, True))
    assert abs(pooled.statistic) > 1.3 * abs(welch.statistic)
    assert row["estimate"] / row["se"] == pytest.approx(welch.statistic, rel=0.005)
    # Welch's degrees of freedom, as they would be if the two spreads were equal.
    assert row["df"] == pytest.approx((1 / 10 + 1 / 40) ** 2 / (1 / 900 + 1 / 62400))
    assert row["p_value"] == pytest.approx(2 * stats.t.sf(abs(welch.statistic), row["df"]), 0.02)


@pytest.mark.parametrize(("patients_sd", "patients"), [(2, 10), (9, 40), (9, 1)])
def test_a_random_term_keeps_the_pooled_test_where_nothing_speaks_against_it(
    tables, patients_sd, patients
):
    table = study_of(tables, np.random.default_rng(0), patients_sd, patients)
    row, pooled = term_of(table, MIXED), stats.ttest_ind(*means_by_group(table))
    assert row["df"] == pooled.df
    assert row["p_value"] == pytest.approx(pooled.pvalue, rel=0.02)


def test_clustered_errors_are_bell_and_mccaffreys_by_dense_algebra(tables):
    """A few people have extreme doses, and people give unequal numbers of ratings."""
    rng = np.random.default_rng(1)
    table = study_of(tables, rng, patients_sd=6, patients=6, controls=14)
    table["dose"] = rng.lognormal(0, 1, 20)[table["participant"]]
    table = table[(table["participant"] % 3 > 0) | (table["a"] > 4)]
    options = LINEAR | {"settings": {"gamma": 1, "slope": 0.2}}
    fit = causal.fit(table, "delta_p", formulas="intercept ~ group + dose", **options)
    rows = fit.parameters.set_index("term").loc[["Intercept", "group[patient]", "dose"]]

    peer = statsmodels.ols("I(rating / 100 - 0.2 * delta) ~ group + dose", table).fit()
    x, people = peer.model.exog, pd.get_dummies(table["participant"]).to_numpy(float)
    leftover = np.eye(len(x)) - x @ np.linalg.pinv(x)
    adjustment = linalg.inv(linalg.sqrtm(leftover * (people @ people.T))).real
    for (_, row), weights in zip(rows.iterrows(), np.linalg.pinv(x), strict=True):
        pulls = people * (adjustment @ weights)[:, None]
        assert row["se"] == pytest.approx(np.linalg.norm(peer.resid @ pulls), rel=0.005)
        values = np.linalg.eigvalsh(pulls.T @ leftover @ pulls)
        assert row["df"] == pytest.approx(values.sum() ** 2 / np.sum(values**2))
    assert rows.loc["dose", "df"] < 5


def test_the_correction_adds_little_along_a_ridge():
    """Over so narrow a span of ΔP, the slope and the intercept nearly stand in for each other."""
    narrow = pd.DataFrame({"a": [7.8, 7.9, 8.0], "b": [0.2, 0.1, 0], "c": 0, "d": 8})
    table = study_of(narrow.loc[[0, 1, 2] * 5], np.random.default_rng(0), patients_sd=9)
    table["rating"] += 60 * (table["delta"] - 1)
    peer = statsmodels.ols("I(rating / 100) ~ group + delta", table).fit(
        cov_type="cluster", cov_kwds={"groups": table["participant"]}
    )
    row = term_of(table, CLUSTERED, "Intercept")
    # The peer has no floor under its curvature, and that floor adds 3% here.
    assert row["se"] == pytest.approx(peer.bse["Intercept"], rel=0.05)


@pytest.mark.parametrize("covariate", ["", "+ age"])
def test_a_single_case_is_described_but_not_tested_without_a_random_term(tables, covariate, caplog):
    table = study_of(tables, np.random.default_rng(0), patients_sd=9, patients=2, controls=10)
    table["group"] = table["group"].mask(table["participant"] == 0, "sibling")
    table["group"] = table["group"].mask(table["participant"] > 7, "elder")
    table["age"] = np.array([50.1, 50, 45, 55, 48, 52, 41, 59, 44, 56, 47, 53])[
        table["participant"]
    ]
    fit = causal.fit(table, "delta_p", formulas=CLUSTERED + covariate, **LINEAR)
    assert "alone settles intercept:group[patient], intercept:group[sibling]," in caplog.text

    contrasts = fit.contrasts.set_index(["condition", "against"])
    tested = contrasts[["p_value", "df", "p_holm"]].dropna(how="all")
    assert list(tested.index) == [("group=elder", "group=control")]
    assert tested["p_holm"].item() == tested["p_value"].item()
    # Two single people are known as well as their own responses tell.
    peer = statsmodels.ols(f"I(rating / 100) ~ group + delta {covariate}", table).fit()
    difference = peer.t_test("group[T.sibling] = group[T.patient]")
    se = contrasts.loc[("group=sibling", "group=patient"), "se"]
    assert se == pytest.approx(difference.sd.item(), rel=0.03)
    assert fit.conditions["se"].max() < 0.03


def test_a_random_term_tests_a_single_case_who_gave_more_responses(tables):
    table = study_of(tables, np.random.default_rng(0), patients_sd=9, patients=1)
    table = table[(table["group"] == "patient") | (table["a"] > 4)]
    table["rating"] -= 20 * table["delta"]
    row, pooled = term_of(table, MIXED), stats.ttest_ind(*means_by_group(table))
    assert row["p_value"] == pytest.approx(pooled.pvalue, rel=0.1)


def test_groups_that_are_more_alike_than_chance_get_no_narrower_an_interval(tables):
    table = study_of(tables, np.random.default_rng(0), patients_sd=3)
    table["rating"] -= 0.95 * table.groupby("participant")["rating"].transform("mean") - 40
    peer = statsmodels.ols("I(rating / 100) ~ group + delta", table).fit()
    row, plain = term_of(table, CLUSTERED), peer.bse["group[T.patient]"]
    assert row["se"] < plain / 2
    assert row["upper"] - row["estimate"] == pytest.approx(1.96 * plain, rel=0.02)


def framed(tables, repeats, effect_sd, effect=0):
    """Each person rates the tables in both frames so many times, or else once in frame a."""
    rng, people = np.random.default_rng(0), np.arange(len(repeats))
    frames = [(person, frame) for person in people for frame in "ab" * repeats[person] or "a"]
    table = pd.DataFrame(frames, columns=["participant", "frame"]).merge(tables, how="cross")
    levels, effects = rng.normal([[40], [effect]], [[10], [effect_sd]], (2, len(people)))
    person = table["participant"]
    own = levels[person] + effects[person] * (table["frame"] == "b")
    return table.assign(rating=own + 2 * (table["a"] - table["c"]) + rng.normal(0, 2, len(table)))


def paired_test(table):
    means = table.groupby(["participant", "frame"])["rating"].mean().unstack().dropna()
    return stats.ttest_rel(means["b"], means["a"])


def test_a_factor_within_people_needs_no_random_term_for_a_paired_test(tables):
    table = framed(tables, [1] * 30, effect_sd=1, effect=1)
    row, paired = term_of(table, "intercept ~ frame", "frame[b]"), paired_test(table)
    ends = 100 * row[["lower", "upper"]].astype(float)
    np.testing.assert_allclose(ends, paired.confidence_interval(), atol=0.01)
    assert row["p_value"] < 0.01 and row["status"] == "ok"


def test_a_single_case_leaves_the_test_of_a_factor_within_people_as_it_was(tables):
    table = framed(tables, [1] * 12, effect_sd=3)
    table["group"] = np.where(table["participant"] == 0, "patient", "control")
    fit = causal.fit(table, "delta_p", formulas="intercept ~ group + frame", **LINEAR)
    p_values = fit.parameters.set_index("term")["p_value"]
    assert p_values["frame[b]"] == pytest.approx(paired_test(table).pvalue, rel=0.02)
    assert np.isnan(p_values["group[patient]"]) and fit.conditions["se"].max() < 0.05


@pytest.mark.parametrize(
    ("formulas", "is_tested"),
    [
        (["intercept ~ group * frame + (frame | participant)"], True),
        (["intercept ~ group * frame + (1 | participant)"], False),
        (["intercept ~ group * frame", "slope ~ (1 | participant)"], False),
    ],
)
def test_a_single_case_is_tested_only_where_a_random_term_covers_it(tables, formulas, is_tested):
    table = framed(tables, [1] * 12, effect_sd=3)
    table["group"] = np.where(table["participant"] == 0, "patient", "control")
    row = term_of(table, formulas, "group[patient]:frame[b]")
    if is_tested:
        means = table.groupby(["participant", "frame"])["rating"].mean().unstack()
        effects = means["b"] - means["a"]
        pooled = stats.ttest_ind(effects[:1], effects[1:])
        assert row["p_value"] == pytest.approx(pooled.pvalue, rel=0.02) and row["status"] == "ok"
    else:
        assert np.isnan(row["p_value"]) and row["status"] == "one_person"


@pytest.mark.parametrize("random", ["1", "frame"])
@pytest.mark.parametrize("usual", ["a", "c"])
def test_a_level_that_one_person_met_is_never_tested(tables, random, usual):
    table = framed(tables, [1] + [0] * 11, effect_sd=4).replace({"frame": {"a": usual}})
    fit = causal.fit(
        table, "delta_p", formulas=f"intercept ~ frame + ({random} | participant)", **LINEAR
    )
    assert fit.contrasts["status"].item() == "one_person" and fit.contrasts["p_value"].isna().all()


@pytest.mark.parametrize("random", ["1", "frame"])
def test_a_level_that_three_people_met_has_about_two_degrees_of_freedom(tables, random, caplog):
    table = framed(tables, [1] * 3 + [0] * 27, effect_sd=4)
    row = term_of(table, f"intercept ~ frame + ({random} | participant)", "frame[b]")
    assert round(row["df"]) == paired_test(table).df
    assert "frame=b has only 3 participants" in caplog.text


def test_people_with_many_responses_weigh_most_on_an_effect_within_people(tables):
    table = framed(tables, [20] * 3 + [1] * 27, effect_sd=4)
    plain, mixed = (
        term_of(table, f"intercept ~ frame {it}", "frame[b]") for it in ("", "+ (1 | participant)")
    )
    assert plain["df"] < 6
    np.testing.assert_allclose([mixed["se"], mixed["df"]], [plain["se"], plain["df"]], rtol=0.01)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "patients_sd", "is_noted"),
    [(MIXED, 3, False), (MIXED, 12, True), (CLUSTERED, 3, True)],
)
def test_nuts_notes_an_effect_in_which_people_differ_more_than_it_allows(
    tables, formula, patients_sd, is_noted, caplog
):
    table = study_of(tables, np.random.default_rng(0), patients_sd)
    causal.fit(table, "delta_p", formulas=formula, method="nuts", draws=50, warmup=50, **LINEAR)
    assert ("too narrow for intercept:group[patient]" in caplog.text) == is_noted


@pytest.mark.slow
@pytest.mark.longest
@pytest.mark.parametrize("formula", [CLUSTERED, MIXED])
@pytest.mark.parametrize("patients_sd", [3, 4.5, 9])
def test_a_true_null_is_rejected_at_about_the_nominal_rate(tables, formula, patients_sd):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        term_of(study_of(tables[::3], rng, patients_sd), formula) for _ in range(400)
    )
    false_alarms = np.mean(rows["p_value"] < 0.05)
    print(f"{formula}, sd {patients_sd}: {false_alarms:.1%}")
    assert 0.025 <= false_alarms <= 0.08 and set(rows["status"]) == {"ok"}
