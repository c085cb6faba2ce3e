import jax
import numpy as np

import jaxgp


def plain_alm(x, y, queries, input_gamma, output_gamma, learning_rate):
    """The whole weight matrix, trial by trial: the responses after each trial."""
    inputs, outputs = np.linspace(0, 1, 201), np.linspace(0, 1, 251)
    rate = learning_rate / np.sum(np.exp(-2 * input_gamma * (0.5 - inputs) ** 2))
    probes = np.exp(-input_gamma * np.subtract.outer(inputs, queries) ** 2)
    weights, history = np.zeros((251, 201)), []
    for stimulus, value in zip(x, y, strict=True):
        active = np.exp(-input_gamma * (stimulus - inputs) ** 2)
        target = np.exp(-output_gamma * (value - outputs) ** 2)
        weights += rate * np.outer(target - weights @ active, active)
        history.append(outputs @ weights @ probes / np.sum(weights @ probes, axis=0))
    return np.array(history)


def test_matches_the_plain_delta_rule(curve, queries):
    history, model = plain_alm(*curve, queries, 200, 800, 0.3), jaxgp.ALM(200, 800, 0.3)
    np.testing.assert_allclose(model.predict(*curve, queries), history[-1], atol=1e-10)
    seen = np.array([0, 1, 5, 12, 24])
    expected = np.where(seen == 0, 0.5, history[seen - 1, np.arange(5)])
    np.testing.assert_allclose(model.predict(*curve, queries, seen=seen), expected, atol=1e-10)


def test_goes_flat_outside_the_training_range():
    x = np.tile(np.linspace(0.3, 0.7, 9), 20)
    responses = jaxgp.ALM().predict(x, x, np.array([0, 0.1, 0.4, 0.6, 0.9, 1]))
    np.testing.assert_allclose(responses[2:4], [0.4, 0.6], atol=0.001)
    np.testing.assert_allclose([responses[0], responses[5]], responses[1::3], atol=0.001)


def test_exam_matches_its_definition(curve, queries):
    (x, y), seen = curve, np.array([1, 2, 5, 12, 24])
    choices = jaxgp.EXAM(200, 800, 0.3).predict(x, y, queries, seen=seen)
    for i, (query, count) in enumerate(zip(queries, seen, strict=True)):
        known = np.unique(x[:count])
        means, places = plain_alm(x[:count], y[:count], known, 200, 800, 0.3)[-1], range(len(known))
        sides = [(max(j - 1, 0), min(j + 1, len(known) - 1)) for j in places]
        slopes = [(means[b] - means[a]) / (known[b] - known[a]) if a < b else 0 for a, b in sides]
        answers, odds = means + slopes * (query - known), np.exp(-200 * (query - known) ** 2)
        mean = np.average(answers, weights=odds)
        variance = np.average((answers - mean) ** 2, weights=odds)
        np.testing.assert_allclose(
            [choices.mean[i], choices.sd[i] ** 2], [mean, variance], atol=1e-9
        )


def test_exam_extrapolates_along_a_line():
    x, queries = np.tile(np.linspace(0.3, 0.7, 9), 20), np.array([0, 0.1, 0.2, 0.8, 0.9, 1])
    x[0] += 1e-15
    line = jaxgp.EXAM().predict(x, 0.9 - 0.8 * x, queries).mean
    np.testing.assert_allclose(line, 0.9 - 0.8 * queries, atol=0.005)
    tangents = jaxgp.EXAM().predict(x, 0.8 - 4 * (x - 0.5) ** 2, queries).mean
    np.testing.assert_allclose(
        np.diff(tangents)[[0, 1, 3, 4]], [0.14, 0.14, -0.14, -0.14], atol=0.005
    )


def test_too_little_room_is_not_a_number(curve, queries):
    assert np.isnan(jaxgp.EXAM().predict(*curve, queries, size=7).mean).all()


def test_exams_learning_curve_has_a_finite_slope_at_any_gamma():
    x = np.linspace(0, 1, 8)

    def total(gamma):
        return jaxgp.EXAM(input_gamma=gamma).predict(x, x**2, x, seen=np.arange(8)).mean.sum()

    assert np.isfinite(jax.vmap(jax.grad(total))(np.geomspace(0.1, 1e5, 60))).all()
