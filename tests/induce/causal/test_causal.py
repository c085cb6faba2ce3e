import numpy as np
import pandas as pd
import pytest

import induce
from benchmarks.peers.oracles import exact_support, exact_support_with_beta_priors
from induce.causal import predict
from induce.datasets.tables import published

OUTPUTS = ["delta_p", "power", "chi_square", "support", "p_link", "strength", "status"]


def test_reference_cases(reference):
    cases = reference("support_expected")
    table = pd.concat([cases.assign(direction=each) for each in ("generative", "preventive")])
    result = predict(table)
    expected = np.concatenate([cases["expected_generative"], cases["expected_preventive"]])
    assert list(result.columns) == [*table.columns, *OUTPUTS]
    assert set(result["status"]) == {"ok"}
    assert np.all(np.abs(result["support"] - expected) <= 1e-7 * np.maximum(1, np.abs(expected)))


def test_perales2007():
    table = published("perales2007")
    result = predict(table.assign(direction="generative"))
    expected = [exact_support(*row) for row in table[list("abcd")].to_numpy()]
    np.testing.assert_allclose(result["support"], expected, atol=1e-7)
    assert set(predict(table)["status"]) == {"ok"}


def test_directions_and_undefined_values(write):
    text = "a,b,c,d,direction\n8,0,8,0,generative\n2,6,4,4,\n"
    result = predict(write(text), direction="preventive")
    np.testing.assert_allclose(result["power"], [np.nan, 0.5])
    expected = [exact_support(8, 0, 8, 0), exact_support(6, 2, 4, 4)]
    np.testing.assert_allclose(result["support"], expected)


@pytest.mark.parametrize(
    ("stated", "given", "is_noted"),
    [("preventive", None, True), ("preventive", "generative", False), ("generative", None, False)],
)
def test_a_direction_that_is_empty_beside_others_is_noted(stated, given, is_noted, write, caplog):
    text = f"a,b,c,d,direction\n2,6,6,2,{stated}\n2,6,6,2,\n"
    assert predict(write(text), "delta_p", direction=given)["mean"][1] == -0.5
    assert ("taken as generative" in caplog.text) == is_noted


def test_trial_rows_are_counted_per_episode(write, caplog):
    text = (
        "participant,trial,cause,effect,rating\n01,1,1,1,\n02,1,no,yes,5\n01,2,1,1,\n01,3,0,0,70\n"
    )
    result = predict(write(text))
    assert list(result["participant"]) == ["01", "02"]
    assert result[[*"abcd", "rating"]].to_numpy().tolist() == [[2, 0, 0, 1, 70], [0, 0, 1, 0, 5]]
    assert "left out: 'trial'" in caplog.text


def test_priors(write):
    settings = {"cause_alpha": "5", "background_beta": "2", "link_probability": "0.2"}
    result = predict(write("a,b,c,d\n6,2,2,6\n"), settings=settings)
    support, strength = exact_support_with_beta_priors(6, 2, 2, 6, (1, 2), (5, 1))
    np.testing.assert_allclose(result[["support", "strength"]], [[support - np.log(4), strength]])


def test_a_users_own_model(write):
    class Hits(induce.causal.Model):
        weight: float = induce.parameter(2, 0, 10)

        def predict(self, cache, episode, key):
            return induce.Prediction(self.weight * episode.counts[0])

    result = predict(write("a,b,c,d\n6,2,2,6\n,1,1,1\n"), Hits())
    np.testing.assert_allclose(result["mean"], [12, np.nan])
    assert list(result["status"]) == ["ok", "invalid_input"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,c\n1,2,3\n", "no column 'd'"),
        ("a,b,c,d\n1,2,3,4\n1,-2,3,4\n", "row 3, column 'b': '-2' is negative"),
        ("a,b,c,d\n1,2,many,4\n", "row 2, column 'c': 'many' is not a number"),
        ("a,b,c,d\n1,2,1e13,4\n", "past the limit"),
        ("a,b,c,d,direction\n1,2,3,4,up\n", "'up' is not one of: generative"),
        ("cause,effect\n1,2\n", "column 'effect': '2' is not one of"),
        ("cause,effect\n1,\n", "half a trial"),
    ],
)
def test_mistakes_name_the_place_and_the_cure(write, text, message):
    with pytest.raises(induce.InputError, match=message):
        predict(write(text))
