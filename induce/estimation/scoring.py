"""The log likelihood of every observation, as one differentiable program.

Parameters arrive as positions from 0 to 1 on their scales: one row that all share, and a row for
each group. A group is a participant or, in recovery, a whole simulated study.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from induce.estimation.candidates import Respondent
from induce.execution.devices import Devices, sharded
from induce.execution.programs import program
from induce.execution.runner import episode_key
from induce.model import Prediction, Status

Shared = Float[Array, " shared"]
Own = Float[Array, "groups own"]
Wanted = Bool[Array, " groups"] | None
Values = dict[str, Array]


class Scores(NamedTuple):
    """Each has a first axis of lanes, where several settings were evaluated at once."""

    log_likelihood: Float[np.ndarray, "... units"]
    expected: Float[np.ndarray, "... n"]
    status: Int[np.ndarray, "... units"]


class Evaluation(NamedTuple):
    scores: Scores
    shared_gradient: Float[np.ndarray, "lanes shared"]
    own_gradient: Float[np.ndarray, "lanes groups own"]


class Jobs(eqx.Module):
    """Episodes of one shape, each with the mask of its real queries, in equal chunks."""

    alike: Any
    """The leaves that all have alike, which `vmap` then works on once."""
    own: Any
    rows: Int[Array, "jobs q"]
    """A response that each query answers."""
    identity: Int[Array, "jobs 2"]
    is_real: Bool[Array, " jobs"]
    caches: Any
    """The model's `prepare` for each distinct design, if no free parameter changes it."""
    design: Int[Array, " jobs"] | None
    """Each job's place in `caches`; None if there is at most one."""
    chunks: int = eqx.field(static=True)
    spare: int = eqx.field(static=True)
    """How many numbers each chunk may keep for the gradient."""


class Scoring(eqx.Module):
    """A unit is one observation: a response or, under a joint response model, an episode."""

    respondent: Respondent
    shared: tuple[str, ...]
    individual: tuple[str, ...]
    devices: Devices
    key: PRNGKeyArray
    stacks: list[Jobs]
    place: Int[Array, " n"]
    """Where each response's answer is among those of all the stacks."""
    observed: Float[Array, " n"]
    columns: dict[str, Array]
    members: Int[Array, "units width"]
    """Each unit's responses, padded with −1."""
    unit: Int[Array, " n"]
    group: Int[Array, " n"]
    known: Any = None
    """The learner's answers, if no free parameter changes them."""

    def scores(self, shared: Shared, own: Own, wanted: Wanted = None) -> Scores:
        """Those of a group that is not `wanted` may mean nothing."""
        scales = self.respondent.parameters
        common = {name: scales[name]._value(shared[i]) for i, name in enumerate(self.shared)}
        each = {name: scales[name]._value(own[:, i]) for i, name in enumerate(self.individual)}
        mean, status, joint = self.known or self.answers(common, each, wanted)

        def score(rows: Int[Array, " width"]) -> tuple[Array, Array]:
            response = self._at(common, each, rows[0]).response
            mask, rows = rows >= 0, jnp.where(rows >= 0, rows, rows[0])
            columns = {name: values[rows] for name, values in self.columns.items()}
            prediction = Prediction(mean[rows], columns=columns)
            if response.draws:
                return joint[self.unit[rows[0]]], response.expected(prediction)
            observed = self.observed[rows]
            return response.log_prob(prediction, observed, mask), response.expected(prediction)

        log_likelihood, expected = jax.vmap(score)(self.members)
        places = jnp.where(self.members >= 0, self.members, len(mean))
        expected = jnp.zeros_like(mean).at[places].set(expected, mode="drop")
        status = jax.ops.segment_max(status, self.unit, len(self.members))
        status = jnp.maximum(status, Status.NOT_FINITE.unless(jnp.isfinite(log_likelihood)))
        results: list[Any] = [log_likelihood, expected, status]
        return Scores(*results)

    def answers(self, common: Values, each: Values, wanted: Wanted) -> tuple[Array, Array, Array]:
        """The learner's mean and status for each response; and each unit's density, as draws."""
        means, statuses, joint = [], [], jnp.zeros(len(self.members))
        for jobs in self.stacks:
            answer = jax.vmap(functools.partial(self._answer, common, each, jobs))
            is_wanted = None if wanted is None else wanted[self.group[jobs.rows[:, 0]]]
            mean, status, density = _by_chunks(sharded(answer, self.devices), jobs, is_wanted)
            joint = joint.at[self.unit[jobs.rows[:, 0]]].add(density * jobs.is_real)
            means.append(mean.ravel())
            statuses.append(status.ravel())
        return jnp.concatenate(means)[self.place], jnp.concatenate(statuses)[self.place], joint

    def _answer(
        self, common: Values, each: Values, jobs: Jobs, job: Int[Array, ""]
    ) -> tuple[Array, Array, Array]:
        episode, mask = eqx.combine(jobs.alike, jax.tree.map(lambda own: own[job], jobs.own))
        rows = jobs.rows[job]
        model, response = self._at(common, each, rows[0])
        if jobs.caches is None:
            cache = model.prepare(episode.design)
        else:
            design = 0 if jobs.design is None else jobs.design[job]
            cache = jax.tree.map(lambda stacked: stacked[design], jobs.caches)
        prediction = model.predict_mean(cache, episode, episode_key(self.key, jobs.identity[job]))
        density, status = jnp.zeros(()), prediction.status
        if response.draws:
            responses = self.observed[rows], response.jitter  # type: ignore[attr-defined]
            density, status = prediction.log_prob_and_status(*responses, mask)
        mean, status = (jnp.broadcast_to(it, rows.shape) for it in (prediction.mean, status))
        return mean, status, density

    def _at(self, common: Values, each: Values, row: Int[Array, ""]) -> Respondent:
        own = {name: values[self.group[row]] for name, values in each.items()}
        return self.respondent.at(common | own)


@program
def evaluate(
    scoring: Scoring,
    shared: Float[Array, "lanes shared"],
    own: Float[Array, "lanes groups own"],
    counted: Bool[Array, "lanes units"],
    wanted: Wanted,
) -> Evaluation:
    """For each lane, the scores and the gradient of the `counted` units' total."""

    def total(shared: Shared, own: Own, counted: Array) -> tuple[Array, Scores]:
        scores = scoring.scores(shared, own, wanted)
        return jnp.sum(jnp.where(counted, scores.log_likelihood, 0)), scores

    gradients, scores = jax.vmap(jax.grad(total, (0, 1), has_aux=True))(shared, own, counted)
    return Evaluation(scores, *gradients)


@program
def constant_answers(scoring: Scoring) -> tuple[Array, Array, Array]:
    return scoring.answers({}, {}, None)


def _by_chunks(
    work: Callable[[Array], Any], jobs: Jobs, wanted: Bool[Array, " jobs"] | None
) -> Any:
    """`work` for every job's number. Those whose searches have ended may get zeros instead."""
    numbers = jnp.arange(len(jobs.rows))
    if jobs.chunks == 1:
        return work(numbers)
    if wanted is not None:
        numbers = jnp.argsort(~wanted, stable=True)

    # Working through each chunk again for the gradient keeps memory to one chunk's.
    policy = functools.partial(_is_worth_keeping, jobs.spare)

    @functools.partial(jax.checkpoint, policy=policy)
    def chunk(some: Int[Array, " size"]) -> Any:
        if wanted is None:
            return work(some)
        zeros = jnp.zeros(jobs.rows[some].shape), jnp.zeros(jobs.rows[some].shape, int)
        # Without this second checkpoint, skipping would fill all of `work`'s arrays with zeros.
        branches = jax.checkpoint(work, policy=policy), lambda _: (*zeros, jnp.zeros(len(some)))
        return jax.lax.cond(wanted[some[0]], *branches, some)

    results = jax.lax.map(chunk, numbers.reshape(jobs.chunks, -1))
    places = slice(None) if wanted is None else jnp.argsort(numbers)
    return jax.tree.map(lambda values: values.reshape(-1, *values.shape[2:])[places], results)


def _is_worth_keeping(room: int, primitive: Any, *operands: Any, **_: Any) -> bool:
    """Eigendecompositions are slow to repeat, and often small."""
    return primitive is jax.lax.linalg.eigh_p and operands[0].size <= room
