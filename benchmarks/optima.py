"""How often a fit of each person's own parameters, at its defaults, misses the best optimum.

The best that is known comes from a second search, with four times the starts and another seed.
"""

import argparse
import inspect

import numpy as np

import induce
from benchmarks.workloads.fitting import SAME_OPTIMUM, each_ones_loss, simulated_study

_MORE_STARTS = 4


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.optima", description=__doc__)
    parser.add_argument("--small", action="store_true", help="a quick run, of two people")
    parser.add_argument("--seed", type=int, default=1, help="of the simulated people")
    options = parser.parse_args(arguments)
    people = 2 if options.small else 400
    study = simulated_study(people, np.random.default_rng(options.seed))
    starts = inspect.signature(induce.function.fit).parameters["starts"].default
    usual = each_ones_loss(study, "cpu", starts, with_intervals=True)()
    thorough = each_ones_loss(study, "cpu", _MORE_STARTS * starts, seed=1, with_intervals=True)()
    shortfall = usual - thorough
    print(
        f"{np.sum(shortfall > SAME_OPTIMUM)} of {people} people miss by over "
        f"{SAME_OPTIMUM} nats, and the worst by {shortfall.max():.2f}. The second search is the "
        f"worse one for {np.sum(shortfall < -SAME_OPTIMUM)}."
    )


if __name__ == "__main__":
    main()
