"""Subclasses that edit what their parents do, and the mistakes that a newcomer's classes make."""

import dataclasses

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest

import causal as arrays
import induce
import jaxgp
from induce import causal, function

UNIT = {"x_range": (0, 1), "y_range": (0, 1)}
X = [0.1, 0.9, 0.5, 0.7, 0.2, 0.4, 0.6, 0.8]
WAVE = pd.DataFrame(
    {"x": [*X, 0.25, 0.75], "y": [*(0.5 + np.sin(5 * np.array(X)) / 3), None, None]}
)
TABLE = pd.DataFrame({"a": [6], "b": [2], "c": [2], "d": [6]})


@pytest.fixture(scope="module")
def ragged():
    """Six people, with more and more trials and responses."""
    rng, people = np.random.default_rng(0), []
    for person in range(6):
        x = rng.random(8 + 2 * person)
        is_test = np.arange(len(x)) >= 5 + person
        answers = rng.normal(x, 0.05).clip(0, 1)
        columns = {
            "y": np.where(is_test, np.nan, x),
            "response": np.where(is_test, answers, np.nan),
        }
        people.append(pd.DataFrame({"participant": person, "x": x} | columns))
    return pd.concat(people, ignore_index=True)


def answering(formula):
    class Own(function.Model):
        capabilities = induce.Capability.GRADIENT
        reach: float = induce.parameter(0.3, 0.01, 1)

        def predict(self, cache, episode, key):
            return formula(episode, self.reach)

    return Own()


PARENTS = [
    (function.GP, {"noise": 0.05, "mixture": "R"}),
    (function.PeopleGP, {"x_is_time": "no"}),
    (function.JoinedDots, {}),
]


@pytest.mark.parametrize("wrapped", [lambda it: it, eqx.filter_jit])
@pytest.mark.parametrize(("parent", "settings"), PARENTS)
def test_a_subclass_may_drop_trials_and_warp_stimuli(parent, settings, wrapped):
    class Edited(parent):
        def predict(self, cache, episode, key):
            late = episode.mask & (jnp.arange(len(episode.y)) >= 4)
            design = dataclasses.replace(episode.design, stimuli=episode.design.stimuli**2)
            changes = {"mask": late, "design": design, "queries": episode.queries**2}
            return wrapped(super().predict)(cache, dataclasses.replace(episode, **changes), key)

    found = function.predict(WAVE, Edited(**settings), **UNIT)
    expected = function.predict(WAVE.assign(x=WAVE["x"] ** 2)[4:], parent(**settings), **UNIT)
    np.testing.assert_allclose(found["mean"], expected["mean"], atol=1e-6)


def test_a_subclass_that_leaves_the_stimuli_alone_keeps_the_shared_work(monkeypatch):
    caches, infer = [], jaxgp.Quadrature.infer

    def spying(self, *arguments, cache=None, **options):
        caches.append(cache)
        return infer(self, *arguments, cache=cache, **options)

    class Halving(function.GP):
        def predict(self, cache, episode, key):
            return super().predict(cache, dataclasses.replace(episode, y=episode.y / 2), key)

    monkeypatch.setattr(jaxgp.Quadrature, "infer", spying)
    function.predict(WAVE, Halving(noise=0.05, mixture="R"), **UNIT)
    assert caches and all(cache is not None for cache in caches)


def test_a_subclass_may_edit_the_trials_of_several_causes():
    class Doubling(causal.SeveralCauses):
        def predict(self, cache, episode, key):
            twice = 2 * episode.causes.patterns.outcomes
            doubled = eqx.tree_at(lambda it: it.causes.patterns.outcomes, episode, twice)
            return super().predict(cache, doubled, key)

    found = causal.predict(pd.DataFrame({"sequence": ["2AB+ A+ 2-"]}), Doubling())
    expected = causal.predict(pd.DataFrame({"sequence": ["4AB+ 2A+ 4-"]}), "several_causes")
    np.testing.assert_allclose(found["support"], expected["support"])


@pytest.mark.parametrize(
    ("mean", "is_wrong"),
    [
        (lambda it: it.y.mean(), True),
        (lambda it: it.y[-1], True),
        (lambda it: it.y.sum() / len(it.y), True),
        (lambda it: it.queries[:, 0] - it.queries.mean(), True),
        (lambda it: it.y.sum() / it.mask.sum(), False),
        (lambda it: jax.lax.top_k(it.y, 10)[0][0], False),
    ],
)
def test_answers_that_change_with_padding_get_one_note(ragged, caplog, mean, is_wrong):
    function.predict(ragged, answering(lambda it, _: induce.Prediction(mean(it))), **UNIT)
    assert caplog.text.count("change when an episode is padded") == is_wrong


def test_a_note_is_not_repeated_for_each_piece(ragged, caplog):
    model = answering(lambda it, _: induce.Prediction(it.y.mean()))
    function.simulate(ragged, model, participants=18, piece_size=6, **UNIT)
    assert caplog.text.count("change when an episode is padded") == 1


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (lambda it, _: it.queries[:, 0], "must return its answers as induce.Prediction"),
        (lambda it, _: induce.Prediction(jnp.zeros(99)), r"mean of the shape \(99,\)"),
    ],
)
def test_an_answer_of_the_wrong_form_is_refused(ragged, formula, message):
    with pytest.raises(induce.InputError, match=message):
        function.predict(ragged, answering(formula), **UNIT)


@pytest.mark.parametrize(
    ("mean", "note"),
    [
        (lambda x, reach: x + jnp.sqrt(0 * reach), "gradient of Own is not finite"),
        (lambda x, reach: x * (x < reach), "Own has no gradient in reach"),
        (lambda x, reach: x * reach, None),
    ],
)
def test_a_gradient_that_a_search_cannot_follow_is_named(ragged, caplog, mean, note):
    model = answering(lambda it, reach: induce.Prediction(mean(it.queries[:, 0], reach)))
    function.fit(ragged, model, response="least_squares", starts=2, **UNIT)
    assert note in caplog.text if note else "gradient" not in caplog.text


def scoring(log_prob, is_joint=False):
    class Errors(function.Response):
        joint = is_joint
        scale: float = induce.parameter(0.1, 1e-6, 1)

        def log_prob(self, prediction, responses, mask):
            return log_prob(prediction.mean, self.scale, responses, mask)

        def sample(self, prediction, key):
            return prediction.mean + np.random.default_rng(0).normal(size=prediction.mean.shape)

    return Errors()


@pytest.mark.parametrize(
    ("family", "is_masked", "notes"),
    [
        (dist.Normal, True, []),
        (dist.Normal, False, ["ignores its mask"]),
        (dist.Laplace, True, ["sharp peak"]),
    ],
)
def test_a_response_model_that_would_mislead_a_fit_is_noted(
    ragged, caplog, family, is_masked, notes
):
    def log_prob(mean, scale, responses, mask):
        return jnp.sum(family(mean, scale).log_prob(responses), where=mask if is_masked else None)

    function.fit(ragged, "line", response=scoring(log_prob, is_joint=True), starts=2, **UNIT)
    assert [it for it in ("ignores its mask", "sharp peak") if it in caplog.text] == notes


def test_a_response_model_must_sum_its_scores_and_use_its_key(ragged, caplog):
    response = scoring(lambda mean, scale, responses, _: -((responses - mean) ** 2))
    with pytest.raises(induce.InputError, match="log_prob must give one number"):
        function.fit(ragged, "line", response=response, **UNIT)
    function.simulate(ragged, "line", response=response, **UNIT)
    assert "Errors.sample does not use its key" in caplog.text


@pytest.mark.parametrize("is_normalised", [False, True])
def test_a_prior_with_too_much_mass_is_noted(caplog, is_normalised):
    log_mass = np.log(np.expm1(2) / 2)

    class Rising(arrays.StrengthPrior):
        def with_link(self, background, cause, preventive):
            return 2 * jax.nn.sigmoid(cause) + 0 * background - is_normalised * log_mass

        def without_link(self, background, preventive):
            return jnp.zeros_like(background)

    causal.predict(TABLE, causal.Support(Rising()))
    assert ("not normalised" in caplog.text) != is_normalised
    assert is_normalised or f"adds {log_mass:.2f} to every support" in caplog.text


def test_what_a_subclass_defines_in_vain_is_noted(caplog):
    class Slow(function.ALM):
        learning_rate = 0.01

    class Hopeful(causal.PeopleSupport):
        def build_prior(self):
            return arrays.IndependentPrior(cause=dist.Beta(8.0, 1.0))

    function.predict(WAVE, Slow(), **UNIT)
    causal.predict(TABLE, Hopeful())
    assert "Slow assigns learning_rate without a type" in caplog.text
    assert "Hopeful.build_prior has no effect" in caplog.text


def test_a_setting_that_a_subclass_builds_without_is_noted(caplog):
    class Lines(function.GP):
        def build_learner(self):
            return jaxgp.paper_learner(mixture="L", noise=self.noise)

    class Strong(causal.Support):
        def build_prior(self):
            return arrays.IndependentPrior(cause=dist.Beta(8.0, 1.0))

    function.predict(WAVE, Lines(noise=0.1), **UNIT)
    assert "no effect" not in caplog.text
    causal.predict(TABLE, Strong(cause_alpha=5))
    assert "cause_alpha has no effect on this class's own build_prior" in caplog.text


def test_a_subclass_may_count_the_repeats_in_its_own_way():
    class Unimpressed(function.GP):
        def predict(self, cache, episode, key):
            once = eqx.tree_at(lambda it: it.design.repeats, episode, replace_fn=jnp.sign)
            return super().predict(cache, once, key)

    settings = {"noise": 0.2, "mixture": "R"}
    found = function.predict(pd.concat([WAVE[:8], WAVE]), Unimpressed(**settings), **UNIT)
    expected = function.predict(WAVE, function.GP(**settings), **UNIT)
    np.testing.assert_allclose(found["mean"], expected["mean"], atol=1e-6)


def test_a_response_model_needs_no_gradient_in_the_responses(ragged):
    def log_prob(mean, scale, responses, mask):
        copied = jax.pure_callback(np.copy, responses, responses, vmap_method="expand_dims")
        return jnp.sum(dist.Normal(mean, scale).log_prob(copied), where=mask)

    found = function.fit(ragged, "line", response=scoring(log_prob), starts=2, **UNIT)
    assert found.estimates["scale"] == pytest.approx(found.statistics["rmse"], rel=1e-3)
