"""Rank the models on real data, by least squares on held-out responses.

python scripts/leaderboard.py perales --starts 32
python scripts/leaderboard.py preda FOLDER/preda2017.csv
python scripts/leaderboard.py little FOLDER/little2024.csv.gz
python scripts/leaderboard.py benton FOLDER/benton_two_causes.csv
"""

import argparse
import logging
import time
from typing import Any

import pandas as pd

import induce

PREDA_SPANS = {"linear": (3, 161), "periodic": (-1, 1), "quadratic": (1, 6400)}
"""Each of Preda's functions over x = 1…80."""
UNFITTED = ("gp_periodic:none", "experts", "linear_experts")
"""Too costly to fit in every fold, or sampled."""
MODELS = {
    "preda": ["gp", "gp:noise,recency", "gp:none", "exam", "alm", *UNFITTED],
    "little": ["gp", "gp:none", "exam", *UNFITTED],
    "perales": None,
    "benton": [
        *("online_rescorla_wagner", "van_hamme_wasserman", "online_noisy_or", "kalman_filter"),
        *(
            "superlead:link_probability,strength,background,gamma=1",
            "several_causes",
            "support",
            "support:recency",
        ),
        "rescorla_wagner",
    ],
}


def preda_with_ranges(file: str) -> pd.DataFrame:
    trials = pd.read_csv(file)
    spans = pd.DataFrame(PREDA_SPANS, index=["y_min", "y_max"]).T
    return trials.join(spans, on="function").assign(x_min=0, x_max=80)


def preda(file: str, models: list[str] | None, **options: Any) -> induce.Comparison:
    return induce.function.compare(
        preda_with_ranges(file), models, response="least_squares", **options
    )


def little(file: str, models: list[str] | None, **options: Any) -> induce.Comparison:
    return induce.function.compare(
        file, models, response="least_squares", x_range=(-1, 1), y_range=(-1, 1), **options
    )


def perales(file: str | None, models: list[str] | None, **options: Any) -> induce.Comparison:
    return induce.causal.compare(
        file or "perales2007", models, response="least_squares", hold_out="study", **options
    )


def benton(file: str, models: list[str] | None, **options: Any) -> induce.Comparison:
    return induce.causal.compare(file, models, response="least_squares", **options)


def main() -> None:
    comparisons = {"preda": preda, "little": little, "perales": perales, "benton": benton}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", choices=comparisons)
    parser.add_argument("file", nargs="?")
    parser.add_argument("--small", action="store_true", help="a quick run, of one simple model")
    parser.add_argument("--starts", type=int, default=8, help="of each fit")
    arguments = parser.parse_args()
    simple = ["delta_p" if arguments.data in ("perales", "benton") else "joined_dots"]
    models = simple if arguments.small else MODELS[arguments.data]
    if arguments.file is None and arguments.data != "perales":
        parser.error("Name the participants' file. docs/data.md says where it is published.")
    logging.basicConfig(format="Note: %(message)s")
    start = time.perf_counter()
    found = comparisons[arguments.data](arguments.file, models, starts=arguments.starts)
    table = found.table.sort_values("rmse")
    shown = ["model", "rmse", "rmse_gap_lower", "rmse_gap_upper", "r_within", "status"]
    print(table[shown].to_string(index=False, float_format="{:.4f}".format))
    print(f"{time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    main()
