"""Runs the chains of NUTS side by side, and adapts each one during its warm-up."""

import collections
import functools
import itertools
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Float, Int, UInt32

from induce.estimation.sampling.metric import Metric, first_metric, learned_metric
from induce.estimation.sampling.transition import (
    Chain,
    Place,
    Posterior,
    Record,
    Statistics,
    advance,
    start_tuning,
)
from induce.execution.devices import Context
from induce.execution.threads import in_threads
from induce.messages import InputError
from induce.progress import stage

Turns = Int[np.ndarray, " draws"]
"""The numbers of some draws, which are negative in the warm-up."""
_DRAWS_AT_ONCE = 5
_SCATTER = 0.3
"""How far from the maximum the chains start, in the prior's sds."""
_FIRST_STEP_SIZE = 0.25
_ADAPTED_AT = 0.8 * 0.75 ** np.arange(32)
"""The shares of the warm-up after which the metric is learned again."""
_GUIDE_JUDGED_FROM = 0.15
"""The share of the warm-up that lets a chain reach the posterior's mass."""
_WIDEST_GAPS = 0.4
"""In nats: a guide whose error varies more than this has too many proposals refused."""
_MOST_DIVERGING = 0.1
"""Of the warm-up's trajectories, a few of which diverge while the step size is being tuned."""
_MOST_REMEMBERED = 400 // _DRAWS_AT_ONCE


class Sampled(NamedTuple):
    """Some chains' draws. The first two axes of each array are the chains and the draws."""

    records: Any
    """The arrays of the posterior's `record`."""
    statistics: dict[str, np.ndarray]


def run_chains(
    posterior: Posterior,
    guide: Posterior | None,
    maximum: Float[np.ndarray, " size"],
    sizes: tuple[int, int, int],
    context: Context,
) -> Sampled:
    """Sample from around the `maximum`, with these `sizes`: the chains, the warm-up and the draws.

    The `guide` is a cheaper density that is close to the posterior, if there is one.
    """
    chains, warmup, draws = sizes
    rng, stopped = np.random.default_rng(context.seed), threading.Event()
    starts = maximum + _SCATTER * rng.normal(size=(chains, len(maximum)))
    keys = rng.integers(2**32, size=(chains, 2), dtype=np.uint32)
    record = eqx.filter_eval_shape(posterior.record, maximum)
    blank = jax.tree.map(lambda each: np.zeros(each.shape), record)
    fresh = [_new_chain(*each, blank) for each in zip(starts, keys, strict=True)]

    def run(which: list[Chain], count: Callable[[int], None]) -> Sampled | None:
        group, kept = _Group(posterior, guide, which), []
        for done in range(-warmup, draws, _DRAWS_AT_ONCE):
            if stopped.is_set():
                return None
            turns = done + np.arange(_DRAWS_AT_ONCE)
            drawn, is_kept = group.draw(turns, warmup), (turns >= 0) & (turns < draws)
            kept.append(jax.tree.map(lambda each, at=is_kept: each[:, at], drawn))
            count(len(which) * int(np.sum(turns < draws)))
        return _joined(kept, axis=1)

    # A card runs the chains as one vector, and a CPU one to a core.
    groups = [[each] for each in fresh] if context.is_cpu else [fresh]
    with stage("Sampling", chains * (warmup + draws)) as count:
        tasks = [(functools.partial(run, which, count), 1) for which in groups]
        return _joined(list(in_threads(tasks, context, stopped.set)), axis=0)


class _Group:
    """The chains that one program advances together."""

    def __init__(self, posterior: Posterior, guide: Posterior | None, chains: list[Chain]) -> None:
        arrays, rest = eqx.partition((posterior, guide), eqx.is_array)
        self._posterior, self._guide = eqx.combine(jax.device_put(arrays), rest)
        self._warming = collections.deque[tuple[Place, Statistics]](maxlen=_MOST_REMEMBERED)
        """The latest draws of the warm-up, without their records."""
        self._chains = _stacked(chains)
        self._evaluate()
        metrics = [first_metric(each, _SCATTER) for each in self._chains.place.gradient]
        self._chains = self._chains._replace(metric=_stacked(metrics))

    def draw(self, turns: Turns, warmup: int) -> Sampled:
        """The next few draws, after which the chains may adapt."""
        self._chains, (places, statistics) = self._advanced(self._chains, turns)
        share_before, share_after = 1 + turns[0] / warmup, 1 + (turns[-1] + 1) / warmup
        if share_after < 1:
            self._warming.append((places._replace(record=()), statistics))
            if np.any((share_before < _ADAPTED_AT) & (share_after >= _ADAPTED_AT)):
                self._adapt(share_after)
        return Sampled(places.record, statistics)

    def _adapt(self, share_of_warmup: float) -> None:
        """Learn from the later half of the remembered draws, which have forgotten the start."""
        recent, statistics = _joined([*self._warming][len(self._warming) // 2 :], axis=1)
        earlier = itertools.starmap(Metric, zip(*self._chains.metric, strict=True))
        metrics = list(map(learned_metric, recent.point, recent.gradient, earlier))
        self._chains = self._chains._replace(metric=_stacked(metrics))

        is_judged = self._guide is not None and share_of_warmup >= _GUIDE_JUDGED_FROM
        if is_judged and not _is_good_guide(recent, statistics):
            self._guide = None
            self._evaluate()

    def _evaluate(self) -> None:
        """Fill in the densities at each point, with no new program to compile.

        A chain whose density is taken as zero accepts any step, and here the steps have no length.
        """
        unknown = np.full(len(self._chains.key), np.inf)
        place = self._chains.place._replace(potential=unknown, gap=unknown)
        still = self._chains._replace(place=place, step_size=np.zeros(len(unknown)))
        place = self._advanced(still, np.arange(_DRAWS_AT_ONCE))[0].place
        if np.isfinite(place.potential).all():
            self._chains = self._chains._replace(place=place)
        elif self._guide is not None:
            self._guide = None
            self._evaluate()
        else:
            raise InputError("A prior rules out the best-fitting values. Widen its support.")

    def _advanced(self, chains: Chain, turns: Turns) -> Any:
        return jax.device_get(advance(chains, turns, self._posterior, self._guide, effort="less"))


def _is_good_guide(places: Place, statistics: Statistics) -> bool:
    """Whether it stayed close to the posterior in the warm-up, and neither density failed."""
    is_close = np.all(np.std(places.gap, axis=1) < _WIDEST_GAPS)
    is_smooth = statistics["diverging"].mean() <= _MOST_DIVERGING
    return bool(is_close and is_smooth and statistics["accepted"].all())


def _new_chain(point: Any, key: UInt32[np.ndarray, " 2"], record: Record) -> Chain:
    """A chain whose point has yet to be evaluated."""
    place = Place(point, potential=np.inf, gradient=0 * point, gap=np.inf, record=record)
    tuning = start_tuning(np.log(10 * _FIRST_STEP_SIZE))
    return Chain(key, place, first_metric(0 * point, _SCATTER), _FIRST_STEP_SIZE, tuning)


def _stacked(parts: list[Any]) -> Any:
    return jax.tree.map(lambda *each: np.stack(each), *parts)


def _joined(parts: list[Any], axis: int) -> Any:
    return jax.tree.map(lambda *each: np.concatenate(each, axis), *parts)
