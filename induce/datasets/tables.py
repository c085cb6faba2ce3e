"""The published figures that ship with the package, each with its citation and caveat."""

from importlib import resources

import pandas as pd

GRIFFITHS = "Griffiths, Lucas, Williams & Kalish (2008)"
TENENBAUM = "Tenenbaum & Griffiths (2000)"
_DELOSH = "DeLosh, Busemeyer & McDaniel (1997)"
_COMPILATION = (
    "Transcribed from the compilation by Meder, Osman, Stephan & Waldmann (2026; repository "
    "bmeder/causal_strength_structure_uncertainty), which asks to be cited."
)

CITATIONS = {
    "griffiths2008_table1": f"{GRIFFITHS}, Table 1. Its rows are from Byun (1995) and {_DELOSH}.",
    "griffiths2008_table1_correlations": (
        f"{GRIFFITHS}, Table 1. Correlations recomputed from its rounded cells differ from these "
        "by up to 0.05."
    ),
    "griffiths2008_figure1c": f"{GRIFFITHS}, Figure 1c.",
    "delosh1997_training": f"{_DELOSH}, as listed in the repository tegorman13/htw (MIT).",
    "delosh1997_transfer_means": (
        f"{_DELOSH}, Figure 3, as digitised in the repository tegorman13/htw (MIT): 42 of 45 "
        "points per function, with jitter in x."
    ),
    "tenenbaum2000_contingencies": (
        f"{TENENBAUM}, Figures 2–4, without ratings. The group sizes of Figure 3 are assumed."
    ),
    "buehner2003_exp1": (
        "Buehner, Cheng & Clifford (2003), Experiment 1. Its 15 generative tables are those of "
        f"Figure 2; that its ratings are those plotted is likely but unconfirmed. {_COMPILATION}"
    ),
    "perales2007": (
        "Perales & Shanks (2007): 114 condition means. They include the Buehner rows, rounded, so "
        "do not pool the two. Their Lober & Shanks rows are not the ratings of Figure 3. "
        f"{_COMPILATION}"
    ),
}


def published(name: str) -> pd.DataFrame:
    """One of the tables in `CITATIONS`."""
    with (resources.files(__package__) / "published" / f"{name}.csv").open("rb") as file:
        return pd.read_csv(file)
