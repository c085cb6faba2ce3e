import jax
import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import norm

import jaxgp


def test_matches_a_plain_loop(curve, queries):
    x, y = curve
    model = jaxgp.POLE(specificity=6, shift_rate=300, learning_rate=4, bias_rate=2)
    untrained = model.predict(x, y, x, seen=0)
    log_bias, weights = np.array(untrained.log_probabilities[0]), {}

    def strengths(point):
        return softmax(log_bias + sum(np.exp(-6 * abs(point - j)) * w for j, w in weights.items()))

    for stimulus, feedback, answers in zip(x, y, np.array(untrained.values), strict=True):
        weights.setdefault(stimulus, 0)
        now = strengths(stimulus)
        shifted = now * np.exp(-300 * (feedback - answers) ** 2 / 2)
        change = shifted / shifted.sum() - now
        active = {j: np.exp(-6 * abs(stimulus - j)) for j in weights}
        for j, a in active.items():
            weights[j] += 4 * a * change / sum(b**2 for b in active.values())
        log_bias += 2 * change
    learned = np.exp(model.predict(x, y, queries).log_probabilities)
    np.testing.assert_allclose(learned, [strengths(each) for each in queries], atol=1e-9)


@pytest.mark.parametrize(
    ("derivative", "seen"),
    [(jax.value_and_grad, None), pytest.param(jax.hessian, 2, marks=pytest.mark.slow)],
)
def test_the_mean_alone_has_the_derivatives_of_the_choices_mean(curve, derivative, seen):
    def answers(values, is_alone):
        model, queries = jaxgp.POLE(*values[:5]), values[5:]
        if is_alone:
            return model.mean(*curve, queries, seen=seen).sum()
        return model.predict(*curve, queries, seen=seen).mean.sum()

    values = np.array([6, 300, 4, 2, 3, 0.13, 0.91])
    found = jax.jit(derivative(answers), static_argnums=1)
    alone, usual = (np.hstack(jax.tree.leaves(found(values, it))) for it in (True, False))
    np.testing.assert_allclose(alone, usual, rtol=1e-8, atol=1e-12)


def test_the_favourite_at_first_is_y_equals_x(queries):
    choices = jaxgp.POLE().predict([], [], queries)
    favourite = choices.log_probabilities[0].argmax()
    np.testing.assert_allclose(choices.values[:, favourite], queries, atol=1e-12)


def test_answers_bimodally_between_conflicting_segments():
    stimuli = np.concatenate([np.linspace(0.05, 0.35, 10), np.linspace(0.65, 0.95, 10)])
    orders = np.random.default_rng(0).permuted(np.tile(stimuli, (32, 10, 1)), axis=2)

    def responses(x, key):
        y = x + jax.numpy.where(x < 0.5, 0.3, -0.3)
        return jaxgp.POLE().predict(x, y, np.array([0.2, 0.5, 0.8]), size=20).sample(key, 200)

    draws = jax.vmap(responses)(orders.reshape(32, -1), jax.random.split(jax.random.key(0), 32))
    np.testing.assert_allclose(draws.mean(axis=(0, 1))[::2], 0.5, atol=0.02)
    # The two lines pass through 0.8 and 0.2 there, and a compromise through 0.5.
    high, low, middle = (np.mean(abs(draws[..., 1] - at) < 0.1, axis=1) for at in (0.8, 0.2, 0.5))
    assert min(high.mean(), low.mean()) > 0.25
    assert np.mean(np.minimum(high, low) > 2 * middle) > 0.75


def test_choices_are_a_mixture():
    choices = jaxgp.Choices(np.array([[0.0, 1], [2, 4]]), np.log([[0.25, 0.75], [0.5, 0.5]]))
    np.testing.assert_allclose([choices.mean, choices.sd], [[0.75, 3], [np.sqrt(3) / 4, 1]])
    draws = choices.sample(jax.random.key(0), 4000)
    np.testing.assert_allclose(draws.mean(axis=0), [0.75, 3], atol=0.05)
    expected = np.log(norm.pdf(0.2, [0, 1], 0.5) @ [0.25, 0.75])
    assert choices.log_prob([0.2, np.nan], 0.5, [True, False]) == pytest.approx(expected)
