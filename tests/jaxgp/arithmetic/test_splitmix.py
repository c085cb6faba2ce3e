"""The quick random keys, against SplitMix64 in whole numbers and against their distributions."""

import jax
import numpy as np
from scipy import stats

from jaxgp.arithmetic.splitmix import quick_key


def splitmix(state, count):
    for _ in range(count):
        mixed = state = (state + 0x9E3779B97F4A7C15) % 2**64
        mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB % 2**64
        yield mixed ^ mixed >> 31


def test_the_bits_are_those_of_splitmix64():
    key = quick_key(jax.random.key(0))
    low, high = jax.random.key_data(key).tolist()
    assert jax.random.bits(key, (5,), "uint64").tolist() == [*splitmix(low + (high << 32), 5)]


def test_a_key_and_its_descendants_draw_independently():
    def family(key):
        children = jax.random.split(key, 3)
        keys = [key, *children, *jax.random.split(children[0]), jax.random.fold_in(key, 7)]
        return jax.numpy.concatenate([jax.random.uniform(each, (2,)) for each in keys])

    draws = np.asarray(jax.vmap(family)(jax.random.split(quick_key(jax.random.key(0)), 20_000)))
    assert len(np.unique(draws)) == draws.size
    assert stats.kstest(draws.ravel(), "uniform").pvalue > 0.001
    correlations = np.corrcoef(draws.T)[np.triu_indices(draws.shape[1], 1)]
    assert np.abs(correlations).max() < 4 / len(draws) ** 0.5


def test_single_precision_keeps_the_key_that_it_was_given():
    with jax.enable_x64(False):
        assert quick_key(key := jax.random.key(0)) is key
