import jax
import numpy as np
import numpyro.diagnostics
import pytest
from numpyro.distributions import LogNormal
from scipy.signal import lfilter

import jaxgp
from benchmarks.peers.oracles import brute_force_posterior
from jaxgp import MCMC, Status, Trials
from jaxgp.mcmc.convergence import effective_sample_size, split_r_hat


@pytest.mark.parametrize("memory", [0, 0.9])
@pytest.mark.parametrize("gap", [0, 2])
def test_diagnostics_match_numpyro(memory, gap):
    noise = np.random.default_rng(0).normal(size=(4, 500))
    draws = lfilter([1], [1, -memory], noise) + gap * np.arange(4)[:, None]
    assert split_r_hat(draws) == pytest.approx(numpyro.diagnostics.split_gelman_rubin(draws))
    expected = numpyro.diagnostics.effective_sample_size(draws, bias=True)
    assert effective_sample_size(draws) == pytest.approx(expected)


@pytest.mark.slow
def test_the_plain_sampler_is_right_on_easy_data_and_owns_up_on_hard():
    x = np.linspace(0.05, 0.95, 40)
    step = 0.2 + 0.6 * (x > 0.5)
    few = (np.arange(40) % 13 == 0) * 1.0
    feedback, weights = np.stack([step, step, np.nan * step]), np.stack([few, few**0, few])

    def infer(y, weights):
        trials = Trials.collapse(x, y, weights)
        engine = MCMC(global_move=False)
        return engine.infer(jaxgp.paper_learner(), trials, key=jax.random.key(0))

    posterior = jax.vmap(infer)(feedback, weights)
    expected = brute_force_posterior(x[few > 0], step[few > 0], x[:1], sizes=(60, 30, 40))
    np.testing.assert_allclose(
        posterior.type_probabilities[0], expected.type_probabilities, atol=0.03
    )
    assert list(posterior.status) == [Status.OK, Status.NOT_CONVERGED, Status.NOT_FINITE]


def test_a_key_is_needed(curve):
    with pytest.raises(ValueError, match="needs a key"):
        MCMC().infer(jaxgp.paper_learner(), Trials.collapse(*curve))


@pytest.mark.slow
@pytest.mark.longest
def test_gradients_reweight_the_draws(curve):
    def evidence(engine, values):
        priors = {"noise": LogNormal(values[0], 0.5), "length": LogNormal(values[1], 0.5)}
        learner = jaxgp.paper_learner(mixture="R", **priors)
        return engine.infer(learner, Trials.collapse(*curve), key=jax.random.key(0)).log_evidence

    point, slopes = np.array([-2.5, -1.5]), jax.grad(evidence, 1)
    expected = slopes(jaxgp.Quadrature(level=2), point)
    np.testing.assert_allclose(slopes(MCMC(proposals=1), point), expected, rtol=0.1)


@pytest.mark.slow
def test_no_tracer_leaks():
    trials, learner = (
        jaxgp.Trials.collapse([0.1, 0.5], [0.2, 0.7]),
        jaxgp.paper_learner(mixture="L"),
    )
    with jax.checking_leaks():
        posterior = jaxgp.MCMC(draws=10, warmup=2).infer(learner, trials, key=jax.random.key(0))
    assert posterior.type_probabilities.sum() == pytest.approx(1)
