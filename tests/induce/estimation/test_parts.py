"""The statistics behind the verbs, each against SciPy or brute force."""

from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

from induce import Prediction
from induce.causal.responses import Censored
from induce.estimation.search.optimiser import Evaluation, minimise, promise_at
from induce.estimation.search.plateaus import promising_points
from induce.function.other_people import others_mean
from induce.function.responses import Independent, Smooth
from induce.verbs.methods.exceedance import protected_exceedance

X = np.array([0.1, 0.15, 0.4, 0.9])
MEAN, ANSWERS = np.array([0.2, 0.3, 0.5, 1.1]), np.array([0.25, 0.9, 0.4, 1.2])
CURVE = Prediction(jnp.asarray(MEAN), columns={"x": jnp.asarray(X[:, None])})
MASK = np.array([True, True, False, True])


def samples(response, prediction):
    keys = jax.random.split(jax.random.key(0), 100_000)
    return np.asarray(jax.vmap(lambda key: response.sample(prediction, key))(keys))


def test_lapses():
    response = Independent(response_sd=0.1, lapse=0.2)
    beyond = np.abs(ANSWERS - np.clip(ANSWERS, 0, 1))
    slips = np.where(beyond > 0, 0.005 / (1 + beyond) ** 2, 1)
    density = 0.8 * stats.norm.pdf(ANSWERS, MEAN, 0.1) + 0.2 * slips
    assert response.log_prob(CURVE, ANSWERS, MASK) == pytest.approx(np.log(density[MASK]).sum())
    np.testing.assert_allclose(
        samples(response, CURVE).mean(0), response.expected(CURVE), atol=3e-3
    )


def test_smooth_residuals_are_a_multivariate_t():
    from sklearn.gaussian_process.kernels import Matern

    response = Smooth(residual_sd=0.2, residual_length=0.3, jitter=0.05, degrees_of_freedom=5.0)
    shape = 0.2**2 * Matern(0.3, nu=1.5)(X[:, None]) + 0.05**2 * np.eye(4)
    kept = stats.multivariate_t(MEAN[MASK], shape[MASK][:, MASK], df=5)
    assert response.log_prob(CURVE, ANSWERS, MASK) == pytest.approx(kept.logpdf(ANSWERS[MASK]))
    errors = samples(response, CURVE) - MEAN
    distances = np.sum(errors @ np.linalg.inv(shape) * errors, axis=1) / 4
    assert stats.kstest(distances, stats.f(4, 5).cdf).pvalue > 0.01


def test_censored_ratings():
    response = Censored(
        intercept=0.1,
        slope=0.8,
        either_intercept=-0.2,
        either_slope=0.5,
        gamma=0.5,
        response_sd=0.3,
    )
    either = jnp.array([False, False, True, True])
    columns = {"either": either, "floor": -1.0 * either}
    judged = Prediction(jnp.array([0.04, 1, -4, 0.25]), columns=columns)
    low, high, lowest, inside = (stats.norm(mean, 0.3) for mean in (0.26, 0.9, -1.2, 0.05))
    expected = low.logcdf(0) + high.logsf(1) + lowest.logcdf(-1) + inside.logpdf(0.0)
    found = response.log_prob(judged, jnp.array([0, 1, -1, 0.0]), jnp.ones(4, bool))
    assert found == pytest.approx(expected)
    drawn = samples(response, judged)
    np.testing.assert_allclose(drawn.mean(axis=0), response.expected(judged), atol=3e-3)


def test_the_other_people_are_interpolated_where_they_reach():
    rng = np.random.default_rng(0)
    x, y = rng.integers(30, size=200) / 30, rng.normal(size=200)
    group, person, known = (
        rng.integers(2, size=200),
        rng.integers(9, size=200),
        rng.random(200) < 0.5,
    )

    def brute_force(row):
        heights = []
        for other in set(person) - {person[row]}:
            own = known & (person == other) & (group == group[row])
            if own.any() and x[own].min() <= x[row] <= x[own].max():
                knots = np.unique(x[own])
                heights.append(np.interp(x[row], knots, [y[own & (x == k)].mean() for k in knots]))
        return np.mean(heights) if heights else np.nan

    found = others_mean(x[:, None], y, group, person, known)
    np.testing.assert_allclose(found, list(map(brute_force, range(200))), atol=1e-4)


def test_protected_exceedance_where_each_person_is_certain():
    """The frequencies then have an exact Dirichlet posterior, and the evidence a closed form."""
    counts = np.array([7, 3, 2])
    exceedance = np.eye(3)[stats.dirichlet(1 + counts).rvs(400_000, 0).argmax(axis=1)].mean(axis=0)
    differ = special.gammaln(1 + counts).sum() - special.gammaln(15) + np.log(2)
    risk = special.expit(-12 * np.log(3) - differ)
    found = protected_exceedance(100 * np.eye(3).repeat(counts, axis=0))
    np.testing.assert_allclose(found, (1 - risk) * exceedance + risk / 3, atol=2e-3)
    np.testing.assert_allclose(protected_exceedance(np.zeros((9, 4))), 0.25)


def test_protected_exceedance_where_people_hardly_tell_two_models_apart():
    """Against a sum over a grid of shares. The variational scheme gives the first over 0.99."""
    rng = np.random.default_rng(3)
    evidence = rng.normal(size=(400, 3)) * [0.1, 0.1, 2] + [0.01, 0, -3]
    first, second = np.meshgrid(np.arange(0.25, 300) / 300, np.arange(0.4, 300) / 300)
    shares = np.column_stack([first.ravel(), second.ravel(), 1 - (first + second).ravel()])
    shares = shares[shares[:, 2] > 0]
    fits = np.log(shares @ np.exp(evidence).T).sum(axis=1)
    exceedance = np.bincount(shares.argmax(axis=1), special.softmax(fits), minlength=3)
    if_equal = np.log(np.exp(evidence).mean(axis=1)).sum()
    risk = special.expit(if_equal - special.logsumexp(fits) + np.log(len(fits)))
    expected = (1 - risk) * exceedance + risk / 3
    assert expected[0] < 0.7
    np.testing.assert_allclose(protected_exceedance(evidence), expected, atol=0.01)


def test_a_copy_of_a_model_shares_its_exceedance_and_takes_none_from_it():
    evidence = 100 * np.eye(2).repeat([330, 270], axis=0)
    first, second = protected_exceedance(evidence)
    found = protected_exceedance(evidence[:, [0, 1, 0]])
    np.testing.assert_allclose(found, [first / 2, second, first / 2])


def test_a_search_follows_a_valley_and_stops_on_a_bound():
    optima = np.array([[0.7, 0.49], [1.3, 1.0]])

    def valley(points, problem):
        x, y = points.T
        residuals = np.stack([100 * (y - x**2), 10 * (x - optima[problem, 0])], axis=1)
        slopes = np.array([[-200 * x, 100 + 0 * x], [10 + 0 * x, 0 * x]]).transpose(2, 0, 1)
        gradient = np.einsum("nr,nrk->nk", residuals, slopes)
        return Evaluation(np.sum(residuals**2, axis=1) / 2, gradient, slopes.mT @ slopes)

    found = minimise(valley, np.random.default_rng(0).random((2, 1, 2)))
    assert found.converged.all()
    np.testing.assert_allclose(found.point[:, 0], optima.clip(0, 1), atol=1e-3)


def probed(loss, is_movable):
    """The promising points of one problem, whose best so far is a loss of 0 at (0.2, 0.7)."""

    def objective(points, problem):
        return Evaluation(loss(*points.T), 0 * points, np.tile(np.eye(2), (len(points), 1, 1)))

    best = SimpleNamespace(point=np.array([[0.2, 0.7]]), loss=np.zeros(1))
    points, is_promising = promising_points(objective, best, np.array(is_movable), 8, np.array([1]))
    return points[is_promising]


def test_a_dip_at_the_edge_of_a_plateau_is_searched_first():
    def plateau(x, _):
        walls = 1e3 * (np.maximum(x - 0.65, 0) + np.maximum(0.05 - x, 0))
        return walls - 0.5 * np.exp(-(((x - 0.6) / 0.05) ** 2))

    points = probed(plateau, [True, False])
    np.testing.assert_allclose(points[0], [0.6, 0.7], atol=0.05)
    assert np.all(points[:, 1] == 0.7)


@pytest.mark.parametrize(("floor", "is_worth_it"), [(-1, True), (4, False)])
def test_a_basin_off_every_axis_is_searched_unless_it_is_far_worse(floor, is_worth_it):
    def basin(x, y):
        return np.minimum(floor + 300 * ((x - 0.8) ** 2 + (y - 0.3) ** 2), 10)

    points = probed(basin, [True, True])
    assert bool(len(points)) == is_worth_it and np.allclose(points, [0.8, 0.3], atol=0.15)


def test_near_the_floor_of_a_bowl_a_step_promises_its_height():
    points = 0.5 + np.array([[0.01, -0.02], [0.0, 0.0]])
    heights = 50 * np.sum((points - 0.5) ** 2, axis=1)
    bowl = Evaluation(heights, 100 * (points - 0.5), np.tile(100 * np.eye(2), (2, 1, 1)))
    np.testing.assert_allclose(promise_at(points, bowl, np.ones(2, bool), 0.1), heights, rtol=0.01)


def test_whoever_is_fitted_beside_a_person_changes_none_of_their_probes():
    def objective(points, problem):
        loss = np.sum(np.sin(40 * points), axis=1)
        return Evaluation(loss, 0 * points, np.tile(np.eye(2), (len(points), 1, 1)))

    def probes(episodes):
        best = SimpleNamespace(point=np.full((len(episodes), 2), 0.5), loss=np.zeros(len(episodes)))
        found = promising_points(objective, best, np.ones(2, bool), 8, np.array(episodes))
        return [points[is_promising].tolist() for points, is_promising in zip(*found, strict=True)]

    together = probes([1, 20])
    assert together == probes([1]) + probes([20])
    assert [len(each) for each in together] == [16, 2]
