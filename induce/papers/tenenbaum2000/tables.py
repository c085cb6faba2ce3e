"""The computations of Tenenbaum & Griffiths (2000)."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy.special import xlogy

import causal
from induce.datasets.tables import published

Values = Float[np.ndarray, " tables"]
MODELS = {"delta_p": "ΔP", "power": "Power", "chi_square": "χ²", "support": "Support"}
CELLS = ["a", "b", "c", "d"]
SUPERLEAD_PRIORS = {"rare": 1 / 6, "common": 5 / 6}
_GAMMAS = np.geomspace(0.1, 10, 4001)
_TIE = 1e-9

_SHAPES: dict[str, Callable[[Values], bool]] = {
    "falls": lambda values: bool(np.all(np.diff(values) < -_TIE)),
    "rises": lambda values: bool(np.all(np.diff(values) > _TIE)),
    "U-shaped": lambda values: bool(values[1] < min(values[0], values[2]) - _TIE),
}
_TRENDS: list[tuple[int, Sequence[int], str]] = [
    (4, (1, 5, 6), "falls"),  # These columns are the three opening examples.
    (2, range(1, 6), "falls"),
    (2, range(6, 10), "falls"),
    (3, range(1, 4), "rises"),
    (3, range(4, 8), "rises"),
    (3, range(8, 11), "U-shaped"),
    (4, range(1, 4), "U-shaped"),
    (4, range(5, 8), "U-shaped"),
    (4, range(9, 12), "U-shaped"),
]


def predictions(tables: pd.DataFrame) -> pd.DataFrame:
    """The tables, with each model's value for a generative cause."""
    counts = tables[CELLS].to_numpy(float)
    posterior = causal.infer(counts)
    if not posterior.ok.all():
        raise ArithmeticError("The integral for support failed its own check.")
    values = causal.delta_p(counts), causal.power(counts), causal.chi_square(counts)
    return tables.assign(
        **dict(zip(MODELS, map(np.asarray, (*values, posterior.support)), strict=True))
    )


def rated_predictions(direction: str) -> pd.DataFrame:
    """Buehner's tables in the order of Figure 2, with the ratings and the models' values.

    The models see a preventive table with its outcomes swapped, and its ratings count as positive.
    """
    rated = published("buehner2003_exp1").query(f"direction == '{direction}'")
    swap = {"a": "b", "b": "a", "c": "d", "d": "c"} if direction == "preventive" else {}
    rated = rated.assign(rating=rated["rating"] * (-1 if swap else 1)).rename(columns=swap)
    layout = published("tenenbaum2000_contingencies").query("figure == 2")[["column", *CELLS]]
    values = predictions(layout.merge(rated[[*CELLS, "rating"]], validate="1:1"))
    return values.rename(columns=swap)[["column", *CELLS, "rating", *MODELS]]


def as_rated(values: pd.DataFrame, model: str, gamma: Values | float) -> Float[np.ndarray, "..."]:
    """sign(v)|v|^γ. Undefined power counts as 0, and χ² takes the direction of the effect."""
    raw = values[model].to_numpy()
    if model == "power":
        raw = np.maximum(np.nan_to_num(raw), 0)
    elif model == "chi_square":
        raw = raw * np.sign(values["delta_p"].to_numpy())
    return np.sign(raw) * np.abs(raw) ** np.asarray(gamma)[..., None]


def rating_fits(values: pd.DataFrame) -> pd.DataFrame:
    """For each model, the γ in 0.1…10 that correlates best with the ratings."""
    ratings, rows = values["rating"].to_numpy() - values["rating"].mean(), []
    for model in MODELS:
        curves = as_rated(values, model, _GAMMAS)
        curves = curves - curves.mean(axis=1, keepdims=True)
        r = curves @ ratings / np.linalg.norm(curves, axis=1) / np.linalg.norm(ratings)
        rows.append({"model": model, "gamma": _GAMMAS[r.argmax()], "r_squared": r.max() ** 2})
    return pd.DataFrame(rows)


def trends(values: pd.DataFrame) -> pd.DataFrame:
    """Which models show each trend that the paper states for support."""
    by_place, rows = values.set_index(["figure", "column"]), []
    for figure, columns, shape in _TRENDS:
        chosen = by_place.loc[[(figure, column) for column in columns]]
        place = f"Figure {figure}, columns {columns[0]}–{columns[-1]}"
        rows.append(
            {
                "where": place if isinstance(columns, range) else "The three opening examples",
                "trend": shape,
                **{model: _SHAPES[shape](chosen[model].to_numpy()) for model in MODELS},
                "support_values": ", ".join(f"{value:.2f}" for value in chosen["support"]),
            }
        )
    return pd.DataFrame(rows)


def maximum_likelihood(values: pd.DataFrame) -> pd.DataFrame:
    """The cause's strength by numerical search, where ΔP ≥ 0 and the base rate is below 1."""
    chosen = values.query("delta_p >= 0 and d > 0")[
        ["figure", "column", *CELLS, "delta_p", "power"]
    ]
    counts = chosen[CELLS].to_numpy()
    return chosen.assign(
        linear=[_best_strength(each, np.add) for each in counts],
        noisy_or=[_best_strength(each, lambda w0, w1: w0 + w1 - w0 * w1) for each in counts],
    )


def _best_strength(counts: Float[np.ndarray, " 4"], combine: Callable[..., np.ndarray]) -> float:
    """By ever finer grids, which have no trouble with a maximum on the boundary."""
    best, offsets = np.full(2, 0.5), np.linspace(-0.5, 0.5, 41)
    for width in 0.4 ** np.arange(20):
        w0, w1 = np.meshgrid(*np.clip(best[:, None] + width * offsets, 0, 1))
        effect = combine(w0, w1)
        cells = np.clip(np.stack([effect, 1 - effect, w0, 1 - w0], axis=-1), 0, 1)
        place = np.where(effect <= 1 + 1e-12, xlogy(counts, cells).sum(axis=-1), -np.inf).argmax()
        best = np.array([w0.flat[place], w1.flat[place]])
    return float(best[1])


def weak_causes() -> pd.DataFrame:
    """Groups of 1,000, three base rates, and ΔP from 0.005 to 0.08."""
    tables = [(c + k, 1000 - c - k, c, 1000 - c) for c in (200, 500, 800) for k in range(5, 81, 5)]
    return predictions(pd.DataFrame(tables, columns=CELLS))


def superlead() -> pd.DataFrame:
    """Beliefs that B and C are causes, when the detector fires if any cause is present."""
    worlds, rows = np.array(list(itertools.product((0, 1), repeat=2))), []
    fired = {"before": True, "B and C fire it": worlds.any(axis=1), "B fires it": worlds[:, 0]}
    for name, prior in SUPERLEAD_PRIORS.items():
        weights = np.prod(np.where(worlds, prior, 1 - prior), axis=1)
        for stage, likelihood in fired.items():
            weights = weights * likelihood
            b, c = weights @ worlds / weights.sum()
            rows.append({"superlead": name, "prior": prior, "stage": stage, "B": b, "C": c})
    return pd.DataFrame(rows)
