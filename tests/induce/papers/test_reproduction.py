"""One whole run, checked against independent computations and the published figures."""

import contextlib
import re
from html.parser import HTMLParser
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import xlogy
from scipy.stats import spearmanr

import induce
import jaxgp
from benchmarks.peers.oracles import brute_force_mixtures, exact_support
from induce.datasets import tables as sources
from induce.datasets.tables import published
from induce.papers.griffiths2008 import designs

pytestmark = pytest.mark.slow

GP = ["L", "Q", "R", "LQ", "LR", "QR", "LQR"]
CALIBRATED = {"noise": (0.05, 1), "amplitude": (0.01, 1), "length": (1, 10), "sizes": (100, 40, 20)}
DOUBTFUL = [8, 9]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, testrun_uid):
    """It takes minutes, so a worker uses the one that any worker has finished in this run."""
    pointer = tmp_path_factory.getbasetemp().parent / f"reproduction-{testrun_uid}"
    if pointer.exists():
        return pointer.resolve()
    out = tmp_path_factory.mktemp("reproduction") / "new" / "folder"
    with jax.enable_x64(False):
        tables = induce.reproduce(out)
    assert set(tables) == {path.stem for path in out.glob("*.csv")}
    with contextlib.suppress(OSError):  # Another worker has finished meanwhile.
        pointer.symlink_to(out, target_is_directory=True)
    return out


@pytest.fixture
def table(folder):
    return lambda name: pd.read_csv(folder / f"{name}.csv")


def tasks():
    """Table 1's stimuli and feedback, row by row."""
    x, listed = (
        np.linspace(0.025, 0.975, 20),
        published("delosh1997_training")["x"][8:28].to_numpy(),
    )
    line, root = 0.2 + 1.77 * x, 0.2 + 1.77 * x**0.5
    byun = [line, root, line, 0.2 + 1.77 * x * x, root, 0.2 + 0.64 * np.log1p(15 * x)]
    byun += [0.2 + 1.77 / (1 + np.exp(7.5 - 15 * x)), line, 1.97 - 7.87 * (x - 0.5) ** 2]
    byun += [1.08 + 0.85 * np.cos(10 * np.pi * x)]
    delosh = [2.2 * listed + 30, -200 * np.expm1(-listed / 25), 210 - (listed - 50) ** 2 / 12]
    return [(x, y) for y in byun] + [(listed / 100, y / 100) for y in delosh]


@pytest.mark.parametrize(
    ("name", "repeats", "grid"),
    [
        ("table1", 1, CALIBRATED),
        ("table1_mcmc", 1, CALIBRATED),
        ("table1_default", 10, {"sizes": (100, 16, 40)}),
    ],
)
def test_every_gp_cell_matches_brute_force(table, name, repeats, grid):
    expected = []
    for x, y in tasks():
        mixtures = brute_force_mixtures(np.tile(x, repeats), np.tile(y, repeats), x, **grid)
        expected.append([np.abs(mixtures[each].mean - y).mean() for each in GP])
    np.testing.assert_allclose(table(name)[GP], expected, rtol=0, atol=0.002)


def test_table1_is_close_to_the_published_one(table):
    ours, theirs = table("table1"), published("griffiths2008_table1")
    assert list(ours.columns) == list(theirs.columns)
    pd.testing.assert_frame_equal(ours.iloc[:, :3], theirs.iloc[:, :3])
    assert (ours[GP] - theirs[GP]).drop(DOUBTFUL).abs().mean(axis=None) <= 0.02
    lqr = table("table1_correlations").set_index("model").loc["LQR"]
    for suffix, rows in (("", ours), ("_without_doubtful", ours.drop(DOUBTFUL))):
        assert lqr[f"pearson{suffix}"] == pytest.approx(
            np.corrcoef(rows["human"], rows["LQR"])[0, 1]
        )
        assert lqr[f"spearman{suffix}"] == pytest.approx(spearmanr(rows["human"], rows["LQR"])[0])
    assert lqr["pearson"] >= 0.88
    assert lqr["spearman"] >= 0.70


def test_a_rivals_cell_is_what_predict_gives(table):
    settings = table("rival_parameters").query("fit == 'logistic'").set_index("parameter")["value"]
    (x, y), orders = tasks()[6], designs.trial_orders(200, seed=1)
    people = np.repeat(np.arange(200), 200)
    trials = pd.DataFrame({"participant": people, "x": x[orders].ravel(), "y": y[orders].ravel()})
    options = {"settings": dict(settings), "x_range": (0, 1), "y_range": (0, 2.5)}
    result = induce.function.predict(trials, "logistic", given="earlier", **options)
    error = (result["mean"] - result["y"]).abs().mean()
    assert table("table1")["logistic"][6] == pytest.approx(error, rel=0.05)


def test_the_fit_to_difficulty_depends_on_the_settings(table):
    fits = table("settings").set_index(["repeats_counted", "noise_min", "length_min"])["pearson"]
    presets = table("preset_correlations").set_index(["preset", "model"])["pearson"]
    assert fits[1, 0.05, 1] == pytest.approx(presets["griffiths2008", "LQR"], abs=1e-3)
    learns_cyclic = [repeats == 10 and length < 0.3 for repeats, _, length in fits.index]
    assert max(presets["default", "LQR"], fits[learns_cyclic].max()) < 0.3
    assert fits[~np.array(learns_cyclic)].min() > 0.75


def test_extrapolation(table):
    ours, theirs = table("figure1c"), published("griffiths2008_figure1c")
    assert (list(ours.columns), list(ours["model"])) == (
        list(theirs.columns),
        list(theirs["model"]),
    )
    lqr = ours.set_index("model").loc["LQR"]
    assert np.all(lqr >= [0.99, 0.985, 0.87])
    means = published("delosh1997_transfer_means").query("x < 30 or x > 70")
    for function, (x, y) in zip(lqr.index, tasks()[10:], strict=True):
        human = means[means["function"] == function]
        model = brute_force_mixtures(x, y, human["x"].to_numpy() / 100, **CALIBRATED)["LQR"].mean
        assert lqr[function] == pytest.approx(
            np.corrcoef(model, human["mean_response"])[0, 1], 1e-3
        )
    curved = table("extremes").query("function != 'linear'")
    assert (curved[["human", "griffiths2008"]] > 0).all(axis=None)
    assert (curved["default"].abs() < curved["human"] / 2).all()


@pytest.mark.parametrize(
    ("name", "direction", "cells"),
    [("figure2", "generative", "abcd"), ("figure2_preventive", "preventive", "badc")],
)
def test_support_fits_the_ratings_best(table, name, direction, cells):
    fits = table(name).set_index("model")
    assert list(fits.columns) == ["gamma", "r_squared"]
    assert fits["r_squared"].idxmax() == "support"
    rated = published("buehner2003_exp1").query("direction == @direction")
    support = np.array([exact_support(*row) for row in rated[list(cells)].to_numpy()])
    scaled = np.sign(support) * np.abs(support) ** fits["gamma"]["support"]
    assert fits["r_squared"]["support"] == pytest.approx(
        np.corrcoef(scaled, rated["rating"])[0, 1] ** 2
    )


def test_figure2(table):
    fits = table("figure2").set_index("model")["r_squared"]
    expected = {"support": 0.937, "delta_p": 0.790, "chi_square": 0.790, "power": 0.760}
    assert dict(fits) == pytest.approx(expected, abs=0.001)


def test_trends(table):
    trends = table("trends").set_index("where")[["delta_p", "power", "chi_square", "support"]]
    assert list(trends.loc["Figure 4, columns 9–11"]) == [False, False, True, False]
    assert trends["support"].sum() == 8
    np.testing.assert_allclose(table("figure3")["power"][:7], [0.7] * 3 + [1] * 4)


def test_delta_p_and_power_are_maximum_likelihood_strengths(table):
    found = table("maximum_likelihood")
    assert len(found) == 38
    np.testing.assert_allclose(
        found[["linear", "noisy_or"]], found[["delta_p", "power"]], atol=1e-6
    )
    for row in found.query("a > 0 and b > 0 and c > 0").itertuples():

        def loss(w, counts=(row.a, row.b, row.c, row.d)):
            absent = (1 - w[0]) * (1 - w[1])
            return -xlogy(counts, [1 - absent, absent, w[0], 1 - w[0]]).sum()

        best = minimize(loss, [0.5, 0.5], bounds=[(1e-9, 1 - 1e-9)] * 2, tol=1e-14)
        assert best.x[1] == pytest.approx(row.power, abs=1e-4)


def test_support_is_nearly_linear_in_chi_square(table):
    for _, rows in table("weak_causes").groupby("c"):
        assert rows["support"].corr(rows["chi_square"]) > 0.995
        assert np.polyfit(rows["chi_square"], rows["support"], 1)[0] == pytest.approx(0.5, abs=0.05)


def test_superlead(table):
    for p, rows in table("superlead").groupby("prior"):
        np.testing.assert_allclose(rows[["B", "C"]], [[p, p], [1 / (2 - p)] * 2, [1, p]])


def test_the_report_is_whole_marked_and_free_of_warnings(folder):
    class Addresses(HTMLParser):
        def handle_starttag(self, tag, attributes):
            found.extend((name, value) for name, value in attributes if name in ("src", "href"))

    found, text = [], (folder / "report.html").read_text("utf-8")
    Addresses().feed(text)
    assert all(value.startswith("data:") for name, value in found if name == "src")
    links = {value for name, value in found if name == "href" and not value.startswith("#")}
    assert links | {"report.html"} == {path.name for path in folder.iterdir()}
    assert {Path(link).suffix for link in links} == {".csv", ".png", ".svg", ".pdf"}
    openings = re.findall(r'<(?:figcaption|summary|p class="finding")>(.{17})', text)
    assert set(openings) == {'<span class="mark'}
    assert not re.search(r"Warning|Does not hold|>nan<", text)


def test_every_published_table_has_a_citation():
    files = (Path(sources.__file__).parent / "published").iterdir()
    assert {path.stem for path in files} == set(sources.CITATIONS)
    assert list(jaxgp.MIXTURES) == list(published("griffiths2008_table1").columns[-7:])


def test_each_correlation_of_figure_1_has_its_rmse_beside_it(table):
    both = table("figure1c_rmse").set_index(["model", "preset"])
    means = published("delosh1997_transfer_means").query("x < 30 or x > 70")
    for function, rows in means.groupby("function"):
        errors = designs.DELOSH[function](rows["x"].to_numpy()) - rows["mean_response"]
        found = both.loc[("true_function", "none"), f"{function}_rmse"]
        assert found == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert both.loc[("LQR", "griffiths2008"), "exponential"] > 0.985
    assert both.loc[("LQR", "griffiths2008"), "exponential_rmse"] > 10
