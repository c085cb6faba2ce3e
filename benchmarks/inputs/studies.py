"""Made-up studies of the sizes that people have. No model of induce's has a hand in them."""

import numpy as np
import pandas as pd

from benchmarks.inputs.people import on_own_stimuli


def scatterplots(episodes: int, rng: np.random.Generator) -> pd.DataFrame:
    """Each has its own 30 noisy points, and 19 responses that follow a moving average of them."""
    people, queries = on_own_stimuli(episodes, rng, stimuli=30), np.linspace(0.05, 0.95, 19)
    people = people._replace(y=0.25 + people.y / 2 + rng.normal(0, 0.05, people.y.shape))
    nearness = np.exp(-(((queries[:, None] - people.x[:, None]) / 0.12) ** 2))
    averages = np.sum(nearness * people.y[:, None], axis=2) / nearness.sum(axis=2)
    table = people.table(queries)
    table.loc[table["y"].isna(), "response"] = rng.normal(averages, 0.04).ravel()
    return table.assign(x_min=0, x_max=1, y_min=0, y_max=1)


def two_causes(rows: int, tables: int, rng: np.random.Generator) -> pd.DataFrame:
    """Each row asks about one of some tables, which have 100 to 1,500 trials and two causes."""
    patterns = {"": (0, 0), "A": (1, 0), "B": (0, 1), "A B": (1, 1)}
    failures = 1 - rng.uniform(0, [0.3, 0.8, 0.8], (tables, 3))
    by_causes = np.prod(failures[:, None, 1:] ** np.array([*patterns.values()]), axis=2)
    trials = rng.multinomial(rng.integers(100, 1501, tables), [0.25] * 4)
    effects = rng.binomial(trials, 1 - failures[:, :1] * by_causes)
    names = [f"{outcome}({name})" for outcome in ("effect", "no_effect") for name in patterns]
    counts = np.hstack([effects, trials - effects])[np.arange(rows) % tables]
    return pd.DataFrame(counts, columns=names).assign(participant=np.arange(rows), judged="A")
