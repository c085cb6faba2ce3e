"""The numbers in a figure are those that its labels promise."""

import numpy as np
import pandas as pd
import pytest

from induce import function

DISPLAY = {"x_range": (0, 100), "y_range": (0, 100)}


def trials(participant, group, training, tests, answer=lambda x: x):
    """One person's rows. `training` maps each x to its feedback, and they guess 50 there."""
    rows = [(x, y, 50) for x, y in training.items()] + [(x, np.nan, answer(x)) for x in tests]
    table = pd.DataFrame(rows, columns=["x", "y", "response"])
    return table.assign(participant=participant, group=group)


def line(axes, label):
    return next(each.get_xydata() for each in axes.lines if each.get_label() == label)


@pytest.fixture
def predicted(figures, tmp_path):
    def draw(people, model="last_y", **options):
        table = pd.concat(people, ignore_index=True)
        function.predict(table, model, plot=tmp_path / "p.png", **DISPLAY, **options)
        return figures[-1].axes

    return draw


def test_a_condition_is_drawn_at_its_own_stimuli_beside_one_that_needs_bins(predicted):
    dense, sparse = np.linspace(30, 70, 80), [0, 15, 50, 85, 100]
    people = [trials(1, "dense", {50: 50}, dense), trials(2, "sparse", {50: 50}, sparse)]
    binned, plain = (line(axes, "People") for axes in predicted(people, by="group"))
    np.testing.assert_allclose(binned.T, [dense.reshape(10, 8).mean(axis=1)] * 2)
    np.testing.assert_allclose(plain.T, [sparse] * 2)


def test_guesses_in_training_stay_out_of_the_means_of_the_test(predicted):
    people = [trials(each, "a", {10: 10, 90: 90}, [10, 90]) for each in (1, 2)]
    (axes,) = predicted(people, by="group", rows="all")
    np.testing.assert_allclose(line(axes, "People"), [[10, 10], [90, 90]])


def test_a_model_is_averaged_over_the_rows_that_people_answered(predicted):
    low = trials(1, "a", {10: 20}, [40, 60, 80], {40: 20, 60: 20, 80: np.nan}.get)
    high = trials(2, "a", {10: 80}, [40, 60, 80], {40: 80, 60: np.nan, 80: np.nan}.get)
    (axes,) = predicted([low, high], by="group")
    np.testing.assert_allclose(line(axes, "People"), [[40, 50], [60, 20]])
    np.testing.assert_allclose(line(axes, "Model"), [[40, 50], [60, 20], [80, 50]])


def test_predict_notes_means_over_different_trainings(predicted, caplog):
    people = [trials(each, each % 2, {10: 20 + 60 * (each % 2)}, [40]) for each in range(4)]
    predicted(people, by="group")
    assert "different trainings" not in caplog.text
    predicted([each.assign(group="a") for each in people], by="group")
    assert "2 different trainings" in caplog.text


def test_only_the_feedback_behind_a_curve_is_drawn(predicted):
    (axes,) = predicted([trials(1, "a", {10: 10}, [40, 60]), trials(1, "a", {90: 5}, [])])
    np.testing.assert_allclose(line(axes, "Feedback"), [[10, 10]])


def test_a_fits_expected_response_is_drawn_where_it_is_not_the_learners_mean(predicted):
    people = [trials(each, "a", {10: 90}, [40, 60]) for each in (1, 2)]
    options = {"settings": {"lapse": 0.5}, **DISPLAY}
    fit = function.fit(pd.concat(people, ignore_index=True), "last_y", **options)
    axes = predicted(people, None, fit=fit)[0]
    np.testing.assert_allclose(line(axes, "Model's mean")[:, 1], 90)
    np.testing.assert_allclose(line(axes, "Expected response")[:, 1], 70)


def test_panels_are_named_by_their_conditions_and_ordered_by_size(figures, tmp_path):
    doses = [100, 5, 20] * 2
    people = [trials(n, dose, {10: dose}, [40 + n % 2, 60]) for n, dose in enumerate(doses)]
    table, plot = pd.concat(people, ignore_index=True), tmp_path / "p.png"
    fit = function.fit(table, "last_y", response="least_squares", plot=plot, **DISPLAY)
    titles = {axes.get_title() for axes in figures[0].axes[1:]}
    assert titles == {f"group {dose}, 2 episodes" for dose in doses}

    function.check(table, fit, by="group", plot=plot)
    first, *_, last = figures[1].axes
    assert first.get_title().endswith(" overall\ngroup=5") and last.get_xlabel() == "group"
    assert [each.get_text() for each in last.get_xticklabels()] == ["5", "20", "100"]
