"""How often a fit of each person's own parameters, at its defaults, misses the best optimum.

The best that is known comes from that fit or from a second, with four times the starts and another
seed. Both are first searched on to the last digits, so that a fit which stops early is a miss too.
"""

import argparse
import inspect

import numpy as np
from jaxtyping import Float

import induce
from benchmarks.workloads.fitting import (
    SAME_OPTIMUM,
    Study,
    likelihood_of,
    observations,
    simulated_study,
)
from induce.estimation.intervals import describe
from induce.estimation.likelihood import totals
from induce.estimation.search.maximum import maximum
from induce.estimation.search.optimiser import minimise
from induce.estimation.search.problems import Problems
from induce.execution.devices import running

_MORE_STARTS = 4
Losses = Float[np.ndarray, " people"]


def losses(study: Study, starts: int, seed: int) -> tuple[Losses, Losses]:
    """Each person's loss after a whole fit, and after a strict search on from there."""
    with running(seed, "cpu", False) as context:
        likelihood = likelihood_of(observations(*study), context, starts)
        # The search for intervals now and then leads to a better optimum.
        found = describe(maximum(likelihood, starts)).found
        problems = Problems.of(likelihood, likelihood.every_unit, by_group=True)
        strict = minimise(problems._replace(precision=found.precision), found.points[0, :, None])
    return -totals(found.scores.log_likelihood, likelihood.group)[0], strict.loss[:, 0]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.optima", description=__doc__)
    parser.add_argument("--small", action="store_true", help="a quick run, of two people")
    parser.add_argument("--seed", type=int, default=1, help="of the simulated people")
    options = parser.parse_args(arguments)
    people = 2 if options.small else 400
    study = simulated_study(people, np.random.default_rng(options.seed))
    starts = inspect.signature(induce.function.fit).parameters["starts"].default
    usual, strict = losses(study, starts, seed=0)
    thorough, thorough_and_strict = losses(study, _MORE_STARTS * starts, seed=1)
    best = np.minimum(strict, thorough_and_strict)
    print(
        f"{np.sum(usual - best > SAME_OPTIMUM)} of {people} people miss by over {SAME_OPTIMUM} "
        f"nats, and the worst by {np.max(usual - best):.2f}. The search stopped early for "
        f"{np.sum(usual - strict > SAME_OPTIMUM)} of them. The second fit misses for "
        f"{np.sum(thorough - best > SAME_OPTIMUM)}."
    )


if __name__ == "__main__":
    main()
