import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import induce
from induce import causal, function
from induce.verbs.methods.bootstrap import Bootstrap

LINES = {"models": ["delta_p", "paris"], "response": "least_squares", "settings": {"gamma": 1}}


def held_out(ratings, values, fold):
    """The errors and log likelihoods of a regression that never sees the fold that it predicts."""
    errors, terms = np.zeros((2, len(ratings)))
    for held in np.unique(fold)[:, None] == np.asarray(fold):
        line = np.polyfit(values[~held], ratings["rating"][~held], 1)
        misses = (np.polyval(line, values) - ratings["rating"]).to_numpy()
        errors[held] = misses[held]
        terms[held] = stats.norm.logpdf(misses[held] / 100, 0, misses[~held].std() / 100)
    return errors, terms


def test_a_few_clusters_give_the_interval_of_a_paired_t_test(ratings, caplog):
    block = ratings.index % 3
    ratings, options = ratings.assign(block=block), LINES | {"hold_out": "block"}
    table = causal.compare(ratings, cluster="block", **options).table
    values = ratings["delta"], ratings.eval("a / (a + b + c)")
    delta_p, paris = (held_out(ratings, each, block)[1] for each in values)
    by_block = pd.Series(paris - delta_p).groupby(block).mean()
    ends = stats.ttest_1samp(by_block, 0).confidence_interval()
    found = table.set_index("model").filter(like="log_likelihood_gap_").loc["paris"]
    np.testing.assert_allclose(found, ends, atol=0.03 * np.ptp(ends))
    causal.compare(ratings, **options)
    assert "rest on 3 values of block" in caplog.text


@pytest.mark.parametrize("sds", [(1, 0, 1), (0, 1, 1), (0.5, 0.3, 1), (0, 0, 1)])
def test_a_gaps_interval_allows_for_both_people_and_tasks(monkeypatch, sds):
    monkeypatch.setattr("induce.verbs.methods.bootstrap._RESAMPLES", 300)
    rng, (person, task) = np.random.default_rng(0), np.indices((20, 8)).reshape(2, -1)
    covered, widths = [], []
    for seed in range(60):
        effects = rng.normal(size=20)[person], rng.normal(size=8)[task], rng.normal(size=160)
        gaps = (np.array(sds) @ effects)[None]
        bootstrap = Bootstrap(np.ones((1, 160), bool), [task, person], seed)
        ends = bootstrap.columns("gap", lambda means, gaps=gaps: means(gaps))
        covered.append(ends["gap_lower"] < 0 < ends["gap_upper"])
        widths.append(ends["gap_upper"] - ends["gap_lower"])
    true_sd = np.sqrt(np.sum(np.square(sds) / [20, 8, 160]))
    assert np.mean(covered) > 0.87 and 0.9 < np.mean(widths) / (2 * 1.96 * true_sd) < 1.45


def test_an_interval_covers_as_often_on_either_side_of_twenty_clusters():
    gaps = np.random.default_rng(0).normal(size=(3000, 20))
    for count in (19, 20):
        bootstrap = Bootstrap(np.ones((3000, count), bool), [np.arange(count)], 0)
        ends = bootstrap.columns("gap", lambda means, count=count: means(gaps[:, :count]))
        assert 0.935 < np.mean((ends["gap_lower"] < 0) & (ends["gap_upper"] > 0)) < 0.965


def test_few_people_and_names_that_recur_between_studies_get_notes(ratings, caplog):
    few = ratings.assign(study=ratings["participant"] % 5, participant=ratings["participant"] // 10)
    causal.compare(few, hold_out="study", **LINES)
    assert "rest on 3 participants" in caplog.text and "recur in more than one study" in caplog.text


def test_holding_out_tasks_resamples_people_too(ratings):
    paris = ratings.eval("a / (a + b + c)")
    # Every other person follows the second model.
    shift = 35 * (paris - ratings["delta"]) * (ratings["participant"] % 2)
    # Each block has all the tables, so the blocks agree and only people differ.
    blocks = [ratings.assign(rating=ratings["rating"] + shift, task=task) for task in range(5)]
    both, tasks, people = (
        causal.compare(pd.concat(blocks, ignore_index=True), hold_out="task", cluster=it, **LINES)
        .table.query("kind == 'model'")
        .eval("rmse_gap_upper - rmse_gap_lower")
        .max()
        for it in (None, "task", "participant")
    )
    assert both == pytest.approx(people) and tasks < people / 10


def test_scores_are_those_of_cross_validated_regression(ratings, tmp_path):
    # One fold differs from the rest, so any leak from it would show.
    fold = ratings["participant"] % 5
    ratings = ratings.assign(rating=ratings["rating"] + 5 * (fold == 0))
    result = causal.compare(ratings, plot=tmp_path / "ranks.png", **LINES)
    table = result.table.set_index("model")
    paris = ratings.eval("a / (a + b + c)")
    errors, terms = zip(
        *(held_out(ratings, v, fold) for v in (ratings["delta"], paris)), strict=True
    )
    rows = table.loc[LINES["models"]]
    np.testing.assert_allclose(rows["rmse"], np.sqrt(np.mean(np.square(errors), 1)), rtol=1e-3)
    np.testing.assert_allclose(rows["log_likelihood"], np.mean(terms, 1), rtol=3e-3)
    assert list(rows["rank"]) == [1, 2]

    by_person = (terms[1] - terms[0]).reshape(25, -1).mean(axis=1)
    ends = stats.bootstrap([by_person], np.mean, method="percentile", rng=0).confidence_interval
    found = rows.loc["paris", ["log_likelihood_gap_lower", "log_likelihood_gap_upper"]]
    np.testing.assert_allclose(found.astype(float), ends, atol=0.06 * np.ptp(ends))
    assert list(result.participants["best"]) == list(np.where(by_person > 0, "paris", "delta_p"))

    cells = ratings["rating"].to_numpy().reshape(25, -1)
    others = [cells[np.arange(25) % 5 != person % 5].mean(axis=0) for person in range(25)]
    assert table["rmse"]["other_people"] == pytest.approx(np.sqrt(np.mean((cells - others) ** 2)))


def test_people_who_differ_get_their_own_best_model(tables):
    settings = {"response_sd": 0.05}
    first = causal.simulate(tables, "delta_p", participants=16, settings=settings)
    second = causal.simulate(tables, "power", participants=20, settings=settings)
    table = pd.concat([first, second.query("participant > 16")], ignore_index=True)
    fixed = {"gamma": 1, "intercept": 0, "slope": 1}
    result = causal.compare(
        table,
        ["power", "delta_p", "pci"],
        settings=fixed,
        individual="response_sd",
        hold_out="none",
    )
    assert list(result.participants["best"]) == ["delta_p or pci"] * 16 + ["power"] * 4
    rows = result.table.set_index("model").loc[["power", "delta_p", "pci"]]
    assert list(rows["best_for"]) == [4, 8, 8]
    assert rows["protected_exceedance"].idxmin() == "power"


def test_a_scale_never_comes_from_responses(bend):
    table = function.simulate(bend, "last_y", participants=4).filter(regex="^(?!._m)")
    wild = table.assign(response=table["response"].where(table["participant"] != 4, 300))
    options = {"response": "least_squares", "settings": {"response_sd": 0.2}}
    usual, changed = (function.compare(t, "last_y", **options).participants for t in (table, wild))
    pd.testing.assert_frame_equal(usual[:3], changed[:3])
    assert changed["log_evidence_last_y"][3] < usual["log_evidence_last_y"][3] - 100


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hold_out": "study"}, "study"),
        ({"hold_out": "participant", "individual": "slope"}, "their own"),
        ({"folds": 26}, "folds"),
        ({"models": ["power", "power"]}, "name of its own"),
    ],
)
def test_refusals(ratings, options, message):
    with pytest.raises(induce.InputError, match=message):
        causal.compare(ratings, **LINES | options)


def test_evidence_integration_on_the_published_means():
    options = {"response": "least_squares", "hold_out": "study"}
    table = causal.compare("perales2007", ["evidence_integration", "delta_p"], **options).table
    assert table["model"][0] == "evidence_integration"
    assert table["rmse"][0] <= 9


def test_smooth_errors_with_two_optima_reach_the_better():
    rng, rows = np.random.default_rng(0), []
    for person, (task, (start, slope)) in itertools.product(
        range(6), enumerate([(0.1, 0.8), (0.9, -0.7), (0.3, 0.4)])
    ):
        shift = 0.04 * rng.normal()
        rows += [(person, task, x, start + slope * x, None) for x in np.linspace(0.3, 0.7, 5)]
        for x in np.linspace(0.02, 0.98, 9):
            rows += [(person, task, x, None, start + slope * x + shift + 0.03 * rng.standard_t(3))]
    table = pd.DataFrame(rows, columns=["participant", "task", "x", "y", "response"])
    table, options = table[table["task"] > 0], {"x_range": (0, 1), "y_range": (0, 1)}
    # A single fit also meets the better optimum as it seeks its intervals.
    best = function.fit(table, "line", response="smooth", **options).statistics["bic"]
    found = function.compare(table, ["line"], response="smooth", hold_out="none", **options).table
    assert found.set_index("model")["bic"]["line"] == pytest.approx(best, abs=0.1)
