"""Users' labels and data stay readable in a plot."""

import numpy as np

from induce.io.plotting import draw_intervals, panels, shortened, wrapped


def test_a_label_that_starts_with_an_underscore_is_in_the_legend(tmp_path):
    with panels(tmp_path / "p.png", 1, "Title") as (axes,):
        axes.plot([0, 1], label=wrapped("_mine", 24))
    assert [each.get_text().strip() for each in axes.figure.legends[0].texts] == ["_mine"]


def test_long_labels_that_differ_at_the_end_stay_apart():
    first, second = (shortened("x" * 200 + end, 40) for end in "12")
    assert first != second and len(first) == 40 and "…" in first


def test_one_huge_interval_does_not_flatten_the_rest(tmp_path):
    reach = np.array([0.1, 0.1, 0.2, 7, np.nan])
    with panels(tmp_path / "p.png", 1, "Title") as (axes,):
        draw_intervals(axes, np.arange(5.0), -reach, reach)
        axes.autoscale(axis="y")
    assert 0.2 <= axes.get_ylim()[1] < 0.3


def test_a_legend_of_long_labels_stays_within_the_figure(tmp_path):
    with panels(tmp_path / "p.png", 2, "Title") as (axes, _):
        for number in range(7):
            axes.plot([0, number], label=wrapped(f"support {number}, intercept ~ prior", 24))
    legend, page = axes.figure.legends[0].get_window_extent(), axes.figure.bbox
    assert page.x0 <= legend.x0 and legend.x1 <= page.x1
