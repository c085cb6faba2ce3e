import io

import numpy as np
import pandas as pd
import pytest

import induce


def run(command, line):
    code, out, err = command(*line.split())
    assert code == 0, err
    return pd.read_csv(io.StringIO(out)) if out else None


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, bend, tables):
    monkeypatch.chdir(tmp_path)
    bend.to_csv("bend.csv", index=False)
    tables.to_csv("tables.csv", index=False)


def test_a_function_study(command):
    # With more noise, six people cannot tell ALM from the baselines that join the dots.
    people = "--model alm --set response_sd=0.02 --participants 6"
    run(command, f"function simulate bend.csv {people} --out people.csv")
    run(command, "function fit people.csv --model alm:input_gamma --starts 2 --out fit.json")
    fit = induce.Fit.load("fit.json")
    new = run(command, "function predict bend.csv --fit fit.json")
    lapse = fit.estimates["lapse"]
    np.testing.assert_allclose(new["fitted"], (1 - lapse) * new["mean"] + 50 * lapse)
    summary = run(command, "function simulate bend.csv --fit fit.json --participants 6 --summary")
    assert list(summary["participants"]) == [6] * 8
    run(command, "function compare people.csv --model alm:none --folds 2 --out ranks.csv")
    assert pd.read_csv("ranks.csv")["model"][0] == "alm:none"
    assert len(pd.read_csv("ranks_participants.csv")) == 6


def test_a_causal_study(command):
    people = "--model power --participants 6 --vary slope=uniform:0.5,0.9"
    run(command, f"causal simulate tables.csv {people} --plot a.svg --out people.parquet")
    fitted = run(command, "causal fit people.parquet --model power --individual slope --plot b.pdf")
    true = pd.read_parquet("people.parquet").groupby("participant")["true_slope"].first()
    np.testing.assert_allclose(fitted.query("parameter == 'slope'")["estimate"], true, atol=0.2)
    run(command, "causal recover tables.csv --models power,pci --repeats 4 --out found.csv")
    assert pd.read_csv("found_confusion.csv", index_col=0).loc["power", "power"] == 1


def test_a_bad_destination_is_refused_before_fitting(command):
    code, _, err = command("causal", "fit", "missing.csv", "--out", "fit.pkl")
    assert code == 2 and ".json" in err


def test_a_repeated_flag_of_one_value_gets_a_note(command):
    words = "causal simulate tables.csv --set slope=0.5 --set intercept=0 --summary --summary"
    _, once, quiet = command(*words.split(), "--model", "power")
    _, twice, noted = command(*words.split(), "--model", "delta_p", "--model", "power")
    assert once == twice != ""
    assert "only the last" not in quiet
    assert "--model is given 2 times, and only the last is used" in noted


def test_an_effect_may_name_a_level_with_an_equals_sign(command):
    run = ["causal", "simulate", "buehner2003", "--model", "delta_p", "--participants", 2]
    run += ["--groups", "age=<30,>=30", "--formula", "slope ~ age", "--effect", "age[>=30]=0.2"]
    status, table, _ = command(*run)
    assert status == 0 and ">=30" in table
