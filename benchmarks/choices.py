"""Time the cross-validation of Schulz et al. (2019) beside SciPy's differential evolution.

induce fits every person with each round left out, as one command with an empty cache. SciPy, with
30 members and 100 generations, gets a sample of those folds, shared between this machine's cores.
This fails if induce's optima are worse than SciPy's, in sum over that sample.
"""

import argparse
import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from scipy.linalg.lapack import dtrtri
from scipy.optimize import differential_evolution
from threadpoolctl import threadpool_limits

from benchmarks.commands import MOST_NATS_LOST, ROOT, timed
from induce.choice.field import CHOICE
from induce.estimation.candidates import candidate_of
from induce.estimation.search.maximum import estimate
from induce.execution.devices import running
from induce.verbs.methods.gradient import likelihood_of
from induce.verbs.request import Request

LAPSE, SIDE, TARGET = 0.02, 8, 50
_COMMAND = (
    f"-m induce choice compare {{file}} --model rbf --set lapse={LAPSE} --individual all "
    "--hold-out task --x-range 0 1 --y-range 25 75"
)
_TILES = np.indices((SIDE, SIDE)).reshape(2, -1).T
_SQUARES = np.sum((_TILES[:, None] - _TILES) ** 2, axis=2)


def loss(
    logs: Float[np.ndarray, " 3"],
    picks: Int[np.ndarray, "rounds n"],
    rewards: Float[np.ndarray, "rounds n"],
) -> float:
    """Of log λ, log β and log τ. One Cholesky factor of each round gives all its posteriors."""
    width, bonus, temperature = np.exp(logs)
    near = np.exp(-np.arange(_SQUARES.max() + 1) / (2 * width**2))[_SQUARES][picks[:, :-1]]
    among = np.take_along_axis(near, picks[:, None, :-1], axis=2) + 1e-4 * np.eye(near.shape[1])
    inverse = np.stack([dtrtri(each, lower=True)[0] for each in np.linalg.cholesky(among)])
    explained, surprises, earlier = (
        inverse @ near,
        inverse @ rewards[:, :-1, None],
        np.tri(near.shape[1]),
    )
    sd = np.sqrt(np.maximum(1 - earlier @ explained**2, 0))
    values = (earlier @ (explained * surprises) + bonus * sd) / temperature
    weights = np.exp(values - values.max(axis=2, keepdims=True))
    chances = np.take_along_axis(weights, picks[:, 1:, None], axis=2)[..., 0] / weights.sum(axis=2)
    return float(-np.log((1 - LAPSE) * chances + LAPSE / SIDE**2).sum())


def evolved(fold: pd.DataFrame) -> tuple[float, float]:
    """The best log likelihood of some rounds within the authors' bounds, and the seconds taken."""
    rounds, start = fold["task"].nunique(), time.perf_counter()
    picks = (fold["x1"] * SIDE + fold["x2"]).to_numpy().reshape(rounds, -1)
    rewards = ((fold["y"] - 25) / 50).to_numpy().reshape(rounds, -1)
    search = {"popsize": 10, "maxiter": 100, "tol": 0, "polish": False, "seed": 0}
    with threadpool_limits(1):
        found = differential_evolution(loss, [(-5, 5)] * 3, (picks, rewards), **search)
    return -found.fun, time.perf_counter() - start


def optima(table: pd.DataFrame, folds: list[tuple[int, int]]) -> list[float]:
    """The log likelihood of each fold's training rounds, as `compare` maximises it."""
    table = table[table["participant"].isin([person for person, _ in folds])]
    reading = {"columns": None, "options": f"grid:{SIDE}x{SIDE}"}
    request = Request(CHOICE, {"table": table, "x_range": (0, 1), "y_range": (25, 75), **reading})
    data, chosen = CHOICE.observations(request), table[table["phase"] == "choice"]
    candidate = candidate_of(CHOICE, "rbf", None, {"lapse": LAPSE}, (), individual="all")
    tasks = [0, *chosen["task"].unique()]
    counted = np.array(tasks)[:, None] != chosen["task"].to_numpy()
    with running(0, None, False) as context:
        likelihood = likelihood_of(candidate, data, context, 4, len(tasks))
        scores = estimate(likelihood, counted, 4).scores.log_likelihood * counted
    return [scores[tasks.index(task)][chosen["participant"] == who].sum() for who, task in folds]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.choices", description=__doc__)
    parser.add_argument("data", type=Path, metavar="DIR", help="the participants' files")
    parser.add_argument("--folds", type=int, default=80, help="how many SciPy gets")
    parser.add_argument("--small", action="store_true", help="a quick run, of four people")
    options = parser.parse_args(arguments)
    table = pd.read_csv(options.data / "schulz2019.csv.gz")
    table = table[table["participant"] % 40 == 0] if options.small else table
    every = table[["participant", "task"]].drop_duplicates()
    sample = every.sample(2 if options.small else options.folds, random_state=0)
    folds = list(sample.itertuples(index=False, name=None))
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(file := Path(folder, "picks.csv"), index=False)
        seconds = timed(
            ROOT, [it.format(file=file) for it in _COMMAND.split()], Path(folder)
        ).seconds

    rounds = [table[(table["participant"] == who) & (table["task"] != it)] for who, it in folds]
    cores = multiprocessing.cpu_count()
    with ProcessPoolExecutor(cores, multiprocessing.get_context("spawn")) as pool:
        theirs, times = np.array([*pool.map(evolved, rounds)]).T
    gains, whole = np.array(optima(table, folds)) - theirs, times.mean() * len(every)
    print(f"induce took {seconds:.0f} s for all {len(every):,} folds.")
    print(f"SciPy took {times.mean():.2f} s a fold, or {whole:.0f} s for all on one core.")
    print(f"The ratio is {whole / seconds:.0f}, or {whole / cores / seconds:.0f} on {cores} cores.")
    print(
        f"The target is {TARGET}. Of {len(folds)} optima, induce's is better by over "
        f"{MOST_NATS_LOST} nat in {np.sum(gains > MOST_NATS_LOST)} and worse in "
        f"{np.sum(gains < -MOST_NATS_LOST)}. It gains {gains.sum():.1f} nats in all."
    )
    if gains.sum() < -MOST_NATS_LOST:
        sys.exit("Differential evolution fits better.")


if __name__ == "__main__":
    main()
