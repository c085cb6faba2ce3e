"""The figures on the leaderboard's page are what its script finds."""

import re

import pytest

from scripts import leaderboard
from scripts.examples import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.longest]


def printed(heading, column):
    """By model, the figures in one column of the table under a heading."""
    section = (ROOT / "docs/leaderboard.md").read_text("utf-8").partition(heading)[2]
    rows = re.findall(r"(?m)^\| `(.*)` \|(.*)\|$", section.partition("\n## ")[0])
    cells = {name: rest.split("|")[column].strip(" *") for name, rest in rows}
    return {name: float(cell) for name, cell in cells.items() if cell}


def test_the_causal_figures():
    found = leaderboard.perales(None, None, starts=32).table.set_index("model")["rmse"]
    assert found.to_dict() == pytest.approx(printed("## Causal induction", 0), abs=0.02)


def test_the_figures_of_two_causes(participant_data):
    file, models = participant_data / "benton_two_causes.csv", leaderboard.MODELS["benton"]
    found = leaderboard.benton(str(file), models).table.set_index("model")["rmse"]
    assert found.to_dict() == pytest.approx(printed("## Two causes", 0), abs=0.02)


@pytest.mark.parametrize(
    ("study", "file", "column", "models"),
    [
        ("preda", "preda2017.csv", 0, ["gp:noise,recency", "gp:none", "exam"]),
        ("little", "little2024.csv.gz", 2, ["gp:none"]),
    ],
)
def test_the_figures_of_function_learning(participant_data, study, file, column, models):
    """With the baselines and the benchmark. The other models take minutes more."""
    found = getattr(leaderboard, study)(str(participant_data / file), models).table
    figures = printed("## Function learning", column)
    assert len(found) == len(models) + 6
    assert list(found["rmse"]) == pytest.approx([figures[n] for n in found["model"]], abs=2e-4)
