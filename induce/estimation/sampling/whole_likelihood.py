"""Every unit's log likelihood as one differentiable function, which a sampler can compile."""

import functools
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from induce.estimation.learning import Precision
from induce.estimation.likelihood import Likelihood
from induce.estimation.scoring import Unit, unit_score
from induce.execution.batch import Batch, Form, Inputs, answer_batch, mapped
from induce.execution.episodes import ranges, starts_of
from induce.execution.runner import Asked, in_double_precision
from induce.response import Response
from induce.settings import Parameter


class _Work(eqx.Module):
    """Batches of one shape, stacked. In place of each parameter, they hold a group's number."""

    arrays: Any
    batches: Batch
    slots: Any
    form: Form


class WholeLikelihood(eqx.Module):
    """A `Likelihood` with all its batches laid out, so that a call never leaves the device."""

    response: Response
    work: list[_Work]
    known: Any
    """The learner's answers, or zeros for the `work` to fill."""
    slots: Any
    units: Unit
    group: Any
    scales: tuple[tuple[str, Parameter], ...] = eqx.field(static=True)
    shared: int = eqx.field(static=True)
    fixed: dict[str, Any]

    def __init__(self, likelihood: Likelihood, precision: Precision) -> None:
        learning, candidate = likelihood.learning, likelihood.candidate
        self.response = in_double_precision(candidate.respondent.response)
        self.scales = tuple(
            (name, candidate.respondent.parameters[name]) for name in candidate.free
        )
        self.shared, self.fixed = len(candidate.shared), in_double_precision(learning.fixed)
        self.slots, self.group = learning.slot[likelihood.rows], likelihood.group
        self.units = likelihood.units(None, None, slice(None))
        if learning.known is not None:
            self.known, self.work = learning.known.mean, []
            return
        self.known = np.zeros(learning.episodes.queries.sum())
        versions = np.unique(precision).tolist()
        self.work = [it for each in versions for it in _work(likelihood, precision, each)]

    def __call__(
        self, shared: Float[Array, " shared"], individual: Float[Array, "groups individual"]
    ) -> Float[Array, " units"]:
        """At these positions."""
        positions = zip(self.scales, (*shared, *individual.T), strict=True)
        values = self.fixed | {name: scale._value(each) for (name, scale), each in positions}

        def of_group(group: Any, name: str) -> Any:
            return values[name][group] if values[name].ndim else jnp.full(group.shape, values[name])

        def filled(inputs: Inputs) -> Inputs:
            given = inputs.values.items()
            return inputs._replace(
                values={n: it if it is None else of_group(it, n) for n, it in given}
            )

        def answer(work: _Work, batch: Batch) -> Array:
            batch = Batch(filled(batch.by_row), filled(batch.by_episode), batch.cache)
            return answer_batch(*work.arrays, batch, work.form).mean  # type: ignore[call-arg,return-value]

        answers = jnp.asarray(self.known)
        for work in self.work:
            each = functools.partial(answer, work)
            # Working through each batch again for the gradient keeps memory to one batch's.
            found = mapped(jax.checkpoint(each) if len(work.slots) > 1 else each, work.batches, 1)
            answers = answers.at[work.slots].set(found, mode="drop")

        def score(unit: Unit, group: Array) -> Array:
            its_values = {name: of_group(group, name) for name in values}
            return unit_score(self.response, unit, its_values)[0]

        units = self.units._replace(answers=answers[self.slots], mean=answers[self.slots])
        return jax.vmap(score)(units, self.group)


def _work(likelihood: Likelihood, precision: Precision, version: int) -> list[_Work]:
    """The batches of the episodes that this version answers, gathered by their layout."""
    learning, which = likelihood.learning, np.flatnonzero(precision == version)
    runner, queries = learning.runner(version, False), learning.episodes.queries
    groups = dict.fromkeys((*learning.varied, *learning.fixed), np.arange(likelihood.groups))
    asked = Asked(which, learning.owner[which], groups, learning.responses)
    # Padding, in slot −1, goes past the end.
    places = np.append(ranges(starts_of(queries)[which], queries[which]), queries.sum())
    by_layout: dict[Any, list[Any]] = {}
    for layout, batch, slots in runner.batches(asked, tight=True):
        by_layout.setdefault(layout, []).append((batch, places[slots]))
    work = []
    for layout, parts in by_layout.items():
        batches, slots = jax.tree.map(lambda *each: np.stack(each), *parts)
        form = Form(learning.question, slots.shape[-1], layout.at_once)
        work.append(_Work(runner.arrays, batches, slots, form))
    return work
