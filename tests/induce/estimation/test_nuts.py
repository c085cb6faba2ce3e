import dataclasses
import warnings

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpyro.distributions import HalfNormal, Normal, TransformedDistribution, Uniform
from numpyro.distributions.transforms import AffineTransform
from scipy import stats

import induce
from induce import causal, function
from induce.estimation import learning
from induce.estimation.sampling.draws import marking_vague, summary_of

with warnings.catch_warnings(action="ignore", category=FutureWarning):
    import arviz


def test_a_conjugate_posterior(ratings):
    table, fixed = ratings[:15], {"gamma": 1, "slope": 0.35, "response_sd": 0.05}
    fit = causal.fit(
        table,
        "delta_p",
        response="least_squares",
        settings=fixed,
        method="nuts",
        draws=1000,
        priors={"intercept": Normal(0.2, 0.02)},
    )
    rest = table["rating"].to_numpy() / 100 - 0.35 * table["delta"].to_numpy()
    precision = 15 / 0.05**2 + 1 / 0.02**2
    draws = fit.posterior["posterior"]["intercept"].to_numpy()
    mean = (rest.sum() / 0.05**2 + 0.2 / 0.02**2) / precision
    assert draws.mean() == pytest.approx(mean, abs=0.1 * precision**-0.5)
    assert draws.std() == pytest.approx(precision**-0.5, rel=0.08)
    (terms,) = fit.posterior["log_likelihood"].data_vars.values()
    np.testing.assert_allclose(terms, stats.norm.logpdf(rest, draws[..., None], 0.05), atol=1e-9)


@pytest.mark.parametrize("formulas", [None, pytest.param("slope ~ 1", marks=pytest.mark.slow)])
def test_a_prior_that_ends_inside_the_bounds_gives_a_truncated_posterior(ratings, formulas):
    table = ratings[:15].assign(delta=0, a=4, b=4, c=4, d=4)
    mean, sd = table["rating"].mean() / 100, 0.05 / 15**0.5
    fit = causal.fit(
        table,
        "delta_p",
        response="least_squares",
        settings={"gamma": 1, "response_sd": 0.05} | ({} if formulas else {"slope": 1}),
        formulas=formulas,
        method="nuts",
        draws=1000,
        priors={"intercept": Uniform(0, mean)},
    )
    draws = fit.posterior["posterior"]["intercept"].to_numpy()
    half = stats.halfnorm(scale=sd)
    assert mean - draws.mean() == pytest.approx(half.mean(), rel=0.08)
    assert draws.std() == pytest.approx(half.std(), rel=0.08)
    assert fit.statistics["status"] == "ok"


# One of 450 tail estimates from 2,000 draws passes ArviZ's limit for some seeds.
@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
@pytest.mark.slow
def test_a_hierarchy_converges_around_its_population_and_arviz_opens_it(tables, tmp_path):
    fixed = {"gamma": 1, "intercept": 0.2}
    table = causal.simulate(
        tables,
        "weighted_delta_p",
        participants=30,
        settings=fixed | {"weight": 0.7, "response_sd": 0.12},
        vary={"slope": "lognormal:0.5,0.3"},
    )
    fit = causal.fit(table, "weighted_delta_p", settings=fixed, individual="slope", method="nuts")
    rows = fit.parameters.set_index("parameter")
    assert fit.statistics["status"] == "ok" and rows["r_hat"].max() < 1.05
    for name, value in {"slope_median": 0.5, "weight": 0.7, "response_sd": 0.12}.items():
        assert abs(rows["estimate"][name] - value) < 3 * rows["se"][name] < 0.25 * value
    slopes = table.groupby("participant")["true_slope"].first().to_numpy()
    assert np.mean((rows["lower"]["slope"] < slopes) & (slopes < rows["upper"]["slope"])) > 0.8

    fit.save(tmp_path / "fit.nc")
    opened = arviz.from_netcdf(tmp_path / "fit.nc")
    assert float(arviz.rhat(opened)["slope"].max()) < 1.05
    assert arviz.loo(opened).n_data_points == 450
    new = causal.simulate(tables[:1], fit=tmp_path / "fit.nc", participants=2000)
    assert np.log(new["true_slope"]).std() == pytest.approx(0.3, abs=0.1)
    assert induce.Fit.load(tmp_path / "fit.nc").posterior.equals(fit.posterior)


@pytest.mark.slow
def test_a_curve_is_one_observation_and_short_chains_are_flagged(bend, caplog):
    table = function.simulate(bend, "last_y", participants=5, response="smooth")
    fit = function.fit(
        table, "last_y", response="smooth", method="nuts", chains=2, warmup=10, draws=10
    )
    (terms,) = fit.posterior["log_likelihood"].data_vars.values()
    assert terms.shape == (2, 10, 5)
    assert list(table["participant"][terms["first_row"].to_numpy().astype(int)]) == [1, 2, 3, 4, 5]
    assert fit.statistics["status"] == "not_converged" and "Not converged" in caplog.text


@pytest.mark.slow
def test_a_coarse_model_guides_the_chains_and_leaves_no_mark_on_the_draws(monkeypatch):
    class Level(function.Model):
        capabilities = induce.Capability.GRADIENT
        level: float = induce.parameter(0.5, -1, 2)
        error: float = 0.0

        def predict(self, cache, episode, key):
            return induce.Prediction(jnp.full(len(episode.queries), self.level + self.error))

        def coarsened(self):
            return dataclasses.replace(self, error=0.015)

    monkeypatch.setattr(learning, "_WORTH_COARSENING", 0)
    responses = np.array([0.3, 0.5, 0.6, 0.4])
    table = pd.DataFrame({"x": range(5), "y": [0.5, *[None] * 4], "response": [None, *responses]})
    options = {"response": "least_squares", "settings": {"response_sd": 0.1}, "y_range": (0, 1)}
    fit = function.fit(
        table, Level(), method="nuts", draws=1500, priors={"level": Normal(0, 100)}, **options
    )
    draws = fit.posterior["posterior"]["level"].to_numpy()
    assert draws.std() == pytest.approx(0.05, rel=0.07)
    assert draws.mean() == pytest.approx(0.45, abs=0.005)
    (terms,) = fit.posterior["log_likelihood"].data_vars.values()
    np.testing.assert_allclose(terms, stats.norm.logpdf(responses, draws[..., None], 0.1))


def test_a_shifted_prior_keeps_its_end_with_every_parameter_individual(ratings):
    above_half = TransformedDistribution(HalfNormal(0.2), AffineTransform(0.5, 1.0))
    options = {"settings": {"gamma": 1, "intercept": 0.3, "response_sd": 0.05}, "starts": 2}
    options |= {"method": "nuts", "chains": 1, "warmup": 50, "draws": 50}
    fit = causal.fit(
        ratings[:45], "delta_p", individual="all", priors={"slope": above_half}, **options
    )
    # The ratings' own slope is 0.35.
    assert fit.posterior["posterior"]["slope_median"].min() >= 0.5


def test_r_hat_is_arvizs_where_chains_differ_in_centre_or_in_spread():
    values = np.random.default_rng(0).normal(size=(4, 500, 3))
    values[0] = values[0] * [1, 1, 3] + [0, 1, 0]
    rows = summary_of(values)
    expected = [float(arviz.rhat(values[..., place])) for place in range(3)]
    np.testing.assert_allclose(rows["r_hat"], expected, atol=0.002)
    assert rows["status"].tolist() == ["ok", "not_converged", "not_converged"]


@pytest.mark.parametrize("formulas", [None, pytest.param("intercept ~ 1", marks=pytest.mark.slow)])
def test_a_posterior_that_is_only_the_prior_is_unidentified(ratings, formulas, caplog):
    # With no effect in the cause's absence, the weight multiplies zero.
    options = {"response": "least_squares", "settings": {"gamma": 1}, "formulas": formulas}
    fit = causal.fit(ratings.query("c == 0"), "weighted_delta_p", method="nuts", **options)
    statuses = fit.parameters.set_index("parameter")["status"]
    assert statuses[statuses != "ok"].to_dict() == {"weight": "unidentified"}
    assert "These data say little about: weight" in caplog.text


def test_a_persons_posterior_is_as_narrow_as_their_own_responses_make_it(tables):
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"participant": range(10), "level": rng.normal(0.4, 0.1, 10)})
    table = people.merge(tables, how="cross")
    table["rating"] = 100 * (table["level"] + rng.normal(0, 0.06, len(table)))
    fixed = {"gamma": 1, "slope": 1e-4, "response_sd": 0.06}
    options = {"response": "least_squares", "settings": fixed, "method": "nuts"}
    fit = causal.fit(table, "delta_p", formulas="intercept ~ (1 | participant)", **options)
    rows = fit.parameters.query("participant != ''")
    # People differ far more than their means err, so there is hardly any shrinkage.
    np.testing.assert_allclose(rows["se"], 0.06 / 15**0.5, rtol=0.1)
    means = table.groupby("participant")["rating"].mean() / 100
    np.testing.assert_allclose(rows["estimate"], means, atol=0.008)


def test_an_interval_that_runs_to_zero_below_the_typical_range_is_not_vague():
    rows = pd.DataFrame({"lower": [6e-5, 0.012], "upper": [0.008, 0.14], "status": "ok"})
    marked = marking_vague(rows, induce.Parameter(0.02, 0, 0.99, "A lapse", (0.01, 0.15), True))
    assert marked["status"].tolist() == ["ok", "unidentified"]
