"""The report's part on Tenenbaum & Griffiths (2000)."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from induce.datasets.tables import TENENBAUM, published
from induce.papers.document import Block, Exhibit, Finding, Heading, Mark, Picture
from induce.papers.tenenbaum2000 import figures, tables
from induce.papers.tenenbaum2000.tables import MODELS

_HALVES = {
    "generative": ("figure2", "Rating", "Figure 2: support fits people’s ratings best."),
    "preventive": (
        "figure2_preventive",
        "Prevention",
        "Beyond the paper: support also fits the preventive half best.",
    ),
}


def blocks() -> Iterator[Block]:
    """This part of the report, which computes what it shows."""
    values = tables.predictions(published("tenenbaum2000_contingencies"))
    yield Heading(f"Causal induction: {TENENBAUM}", 2)
    yield Heading("Figure 2: four models against ratings")
    yield (
        "Each model’s value v becomes sign(v)|v|^γ, with the γ in 0.1 to 10 that correlates best. "
        "Undefined power counts as 0. The ratings are those of Buehner, Cheng & Clifford (2003), "
        "Experiment 1, on the same 15 tables. That they are the very ratings which the paper "
        "plotted is likely but unconfirmed, and no published R² is shown."
    )
    for direction in _HALVES:
        yield from _ratings(direction)
    yield from _unrated(values)
    yield from _trends(values)
    yield from _theory(values)
    yield from _superlead()


def _ratings(direction: str) -> Iterator[Block]:
    """How well each model fits people's ratings, for questions in one direction."""
    name, label, claim = _HALVES[direction]
    values = tables.rated_predictions(direction)
    fits = tables.rating_fits(values)
    ranked = fits.set_index("model")["r_squared"].sort_values(ascending=False)
    marks = (Mark.replicated_if(ranked.index[0] == "support"),)
    scores = ", ".join(f"{MODELS[str(model)]} {value:.3f}" for model, value in ranked.items())
    yield Finding(marks, claim, f"R²: {scores}.")
    yield Picture.of(
        name,
        marks,
        f"The {direction} tables. Each model’s range is aligned with that of the ratings.",
        partial(figures.against_ratings, values, fits, label),
    )
    yield Exhibit(name, marks, f"The fits to the {direction} ratings.", fits)
    caption = f"The {direction} tables, the ratings’ sizes, and the models before the transform."
    yield Exhibit(f"{name}_values", marks, caption, values, folded=True)


def _unrated(values: pd.DataFrame) -> Iterator[Block]:
    yield Heading("Figures 3 and 4: predictions only")
    yield Finding(
        (Mark.NOT_CHECKABLE,),
        "Support and χ² fit the ratings of Figures 3 and 4 better than ΔP and power.",
        "The ratings behind these two figures are not available. Only the models’ predictions are "
        "shown, with no transform.",
    )
    for figure, marks, about in (
        (3, (Mark.NOT_CHECKABLE, Mark.RECONSTRUCTED), "Lober & Shanks; group sizes are assumed"),
        (4, (Mark.NOT_CHECKABLE,), "the paper’s own experiment"),
    ):
        own, caption = values[values["figure"] == figure], f"Figure {figure}: {about}."
        own = own.reset_index(drop=True)
        yield Picture.of(f"figure{figure}", marks, caption, partial(figures.predictions, own))
        yield Exhibit(f"figure{figure}", marks, "Its values.", own, folded=True)


def _trends(values: pd.DataFrame) -> Iterator[Block]:
    """Whether support shows each trend that the paper states."""
    trends = tables.trends(values)
    yield Heading("The trends that the paper states for support")
    for trend in trends.to_dict("records"):
        marks: tuple[Mark, ...] = (Mark.replicated_if(trend["support"]),)
        marks += (Mark.RECONSTRUCTED,) if trend["where"].startswith("Figure 3") else ()
        showing = ", ".join(name for model, name in MODELS.items() if trend[model])
        verb = "is U-shaped" if trend["trend"] == "U-shaped" else trend["trend"]
        yield Finding(
            marks,
            f"{trend['where']}: support {verb}.",
            ("" if trend["support"] else "Contrary to the paper, it does not show this trend. ")
            + f"Its values are {trend['support_values'].replace('-', '−')}. "
            + f"Models that show the trend: {showing or 'none'}.",
        )
    marks = tuple(dict.fromkeys(map(Mark.replicated_if, trends["support"])))
    yield Exhibit("trends", marks, "Which models show each trend.", trends, folded=True)


def _theory(values: pd.DataFrame) -> Iterator[Block]:
    """The paper's claims on how the measures relate, checked by computing them."""
    fitted = tables.maximum_likelihood(values)
    gap = np.abs(fitted[["linear", "noisy_or"]].to_numpy() - fitted[["delta_p", "power"]]).max(
        axis=None
    )
    marks = (Mark.replicated_if(gap < 1e-5),)
    yield Heading("Strength against structure")
    yield Finding(
        marks,
        "ΔP and power are maximum-likelihood strengths.",
        f"On the {len(fitted)} tables of Figures 2–4 with ΔP ≥ 0 and a base rate below 1, a "
        f"numerical search under the linear and noisy-OR models finds them to within {gap:.0e}.",
    )
    yield Exhibit("maximum_likelihood", marks, "The strengths found.", fitted, folded=True)

    weak = tables.weak_causes()
    groups = [rows for _, rows in weak.groupby("c")]
    least = min(rows["support"].corr(rows["chi_square"]) ** 2 for rows in groups)
    slopes = [np.polyfit(rows["chi_square"], rows["support"], 1)[0] for rows in groups]
    marks = (Mark.replicated_if(least > 0.99),)
    yield Finding(
        marks,
        "For a weak cause and a large sample, χ² approximates support.",
        f"At each base rate, support is close to linear in χ²: R² is at least {least:.3f}, and the "
        f"slope is {min(slopes):.2f} to {max(slopes):.2f}, where theory gives ½. The intercept "
        "depends on the base rate, which χ² ignores.",
    )
    caption = "Groups of 1,000, with ΔP from 0.005 to 0.08."
    draw = partial(figures.support_against_chi_square, weak)
    yield Picture.of("weak_causes", marks, caption, draw)
    yield Exhibit("weak_causes", marks, "Its values.", weak, folded=True)


def _superlead() -> Iterator[Block]:
    """The example with two causes, and whether its beliefs move as the paper says."""
    beliefs = tables.superlead()
    prior, together, alone = beliefs[["B", "C"]].to_numpy().reshape(2, 3, 2).swapaxes(0, 1)
    holds = (together > prior).all() and np.allclose(alone, np.where([True, False], 1, prior))
    marks = (Mark.replicated_if(holds),)
    yield Heading("Superlead")
    yield Finding(
        marks,
        "Belief in both pencils rises; then B goes to ceiling and C returns to its prior.",
        f"For the rare and the common prior, both pencils reach {together[0, 0]:.2f} and "
        f"{together[1, 0]:.2f} after firing the detector together. Once B fires it alone, B is at "
        f"{alone[:, 0].min():.2f} and C at {alone[0, 1]:.2f} and {alone[1, 1]:.2f}. The two priors "
        "are illustrations.",
    )
    yield Finding(
        (Mark.NOT_CHECKABLE,),
        "People’s superlead ratings follow that sequence.",
        "Their ratings are not available.",
    )
    caption = "The model’s beliefs, where the detector fires if any pencil on it has superlead."
    yield Picture.of("superlead", marks, caption, partial(figures.superlead, beliefs))
    yield Exhibit("superlead", marks, "Its values.", beliefs, folded=True)
