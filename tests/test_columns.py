"""The columns that scripts may rely on. A column can be added, but never renamed or removed.

After adding one: python -m tests.test_columns > tests/data/columns.txt
"""

from pathlib import Path

import pandas as pd
import pytest

import induce
from induce import causal, choice, function

TWO_CAUSES = pd.DataFrame({"cause_A": [1, 1], "cause_B": [1, 0], "effect": 1})


def results_of(field, design, model, rival, **sizes):
    people = field.simulate(design, model, participants=3)
    yield "simulate", people
    yield "simulate --summary", field.simulate(design, model, participants=3, summary=True)
    fit = field.fit(people, model, starts=2)
    yield "fit", fit.parameters
    yield "fit statistics", pd.DataFrame([fit.statistics])
    yield "predict --fit", field.predict(people, fit=fit)
    ranked = field.compare(people, model, starts=2)
    yield from {"compare": ranked.table, "compare participants": ranked.participants}.items()
    found = field.recover(design, model, participants=2, repeats=4, starts=2)
    yield from {"recover": found.parameters, "recover estimates": found.estimates}.items()
    checked = field.check(people, fit)
    yield from {"check": checked.table, "check cells": checked.cells}.items()
    formula = {"formulas": "response_sd ~ group"}
    study = formula | {"groups": {"group": "a,b"}, "effects": {"group[b]": 0.5}, "participants": 6}
    yield "power", field.power(design, model, repeats=10, **study)
    fit = field.fit(field.simulate(design, model, **study), model, starts=2, **formula)
    yield "fit --formula", fit.parameters
    yield from {"fit conditions": fit.conditions, "fit contrasts": fit.contrasts}.items()
    yield "design", field.design(design, [model, rival], draws=16, **sizes)


def results():
    sizes = {"trials": 10, "stimuli": 4, "starts": 2}
    for verb, table in results_of(
        function, "delosh1997:linear:8", "last_y", "joined_dots", **sizes
    ):
        yield f"function {verb}", table
    for verb, table in results_of(causal, "buehner2003", "delta_p", "power", tables=3):
        yield f"causal {verb}", table
    picks = choice.simulate("grid:3", participants=2, picks=3)
    ranked = choice.compare(picks, "no_learning:lapse=0")
    yield from {"choice simulate": picks, "choice compare": ranked.table}.items()
    yield "choice predict", choice.predict(picks[["participant", "task", "x", "y"]])
    trials, chains = pd.DataFrame({"x": [1, 2], "y": [1, None]}), {"chains": 2, "generations": 1}
    sampling = {"method": "nuts", "chains": 1, "warmup": 10, "draws": 10, "starts": 2}
    yield from {
        "function predict": function.predict(trials, "gp:mixture=L"),
        "function iterate": function.iterate("linear", "gp:mixture=L", **chains),
        "function iterate --summary": function.iterate("linear", "last_y", summary=True, **chains),
        "causal predict": causal.predict("buehner2003"),
        "causal predict, several causes": causal.predict(TWO_CAUSES),
        "causal predict --graphs": causal.predict(TWO_CAUSES, "superlead", graphs=True),
        "causal fit --method nuts": causal.fit("buehner2003", "delta_p", **sampling).parameters,
        "causal predict, sequences": causal.predict(
            pd.DataFrame({"sequence": ["? AB+ ?"]}), "kalman_filter"
        ),
        "models": induce.models(),
        "responses": induce.responses(),
    }.items()


def lines():
    return [f"{name}: {column}" for name, table in results() for column in table.columns]


@pytest.mark.slow
def test_the_output_columns_are_the_recorded_ones_in_order():
    assert lines() == (Path(__file__).parent / "data/columns.txt").read_text("utf-8").splitlines()


if __name__ == "__main__":
    print("\n".join(lines()))
