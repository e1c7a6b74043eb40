"""Labels that would collide, and the check that finds those that do."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.cbook import boxplot_stats

from burstlab.plotting.axes import in_rate_unit
from burstlab.plotting.boxes import draw_boxes
from burstlab.plotting.canvas import arrange, finish, new_figure
from burstlab.plotting.names import name_points, server_ticks
from burstlab.plotting.style import styled
from support.overlaps import flaws_of

ROWS = pd.DataFrame({"row": [1]})
LONG = "Aggregate bandwidth of every client that wrote at that time (GiB/s)"
NAMES = [f"/projects/a_rather_long_name_{number}" for number in range(24)]


def crowded():
    figure, (left, right) = new_figure(f"{LONG}, or more?", ROWS, 2, footer=f"{LONG}. " * 3)
    left.barh(NAMES, range(1, 25), label=NAMES[0])
    left.set(title=LONG, xlabel=LONG)
    right.plot([f"setting {number}" for number in range(9)], range(9), label=NAMES[1])
    right.set_ylabel(LONG)
    name_points(right, [(f"OST{number:04x}", 4, 4) for number in range(12)])
    return finish(figure, "Directory")


def shown(labels):
    return [label.get_text() for label in labels if label.get_visible()]


@pytest.mark.parametrize(("width_in", "looks"), [(7, {}), (3.33, {}), (7, {"font.size": "12"})])
def test_a_crowded_figure_is_legible_and_names_every_bar(width_in, looks):
    with styled(width_in, looks):
        arrange(figure := crowded(), 100, synthetic=True)
        assert flaws_of(figure) == []
    bars, line = figure.axes
    assert figure.get_figwidth() == width_in
    assert [name.replace("\n", "") for name in shown(bars.get_yticklabels())] == NAMES
    assert bars.get_xlabel().split() == LONG.split()
    assert shown(line.texts)[:2] == ["OST0000", "OST0001"]


def test_the_check_finds_what_matplotlib_alone_leaves():
    figure = crowded()
    figure.axes[1].set_xlabel("EAB")
    figure.draw_without_rendering()
    flaws = "\n".join(flaws_of(figure))
    for flaw in ("'setting 0' runs into 'setting 1'", "is cut off", "'EAB' is not in words"):
        assert flaw in flaws


def test_a_slow_server_is_named_however_many_there_are():
    figure, (axes,) = new_figure("?", ROWS, footer="-")
    server_ticks(axes.yaxis, [f"oss{place // 7}" for place in range(1008)], 16, {"oss91"})
    arrange(figure, 100)
    assert "▸ oss91" in shown(axes.get_yticklabels())
    assert flaws_of(figure) == []


def test_boxes_stand_at_their_quartiles_and_their_category():
    y = pd.Series([*np.random.default_rng(0).lognormal(size=60), 99])
    x, series = pd.Series([8, 2] * 30, name="clients"), pd.Series(["a"] * 30 + ["b"] * 30)
    _, (axes,) = new_figure("?", ROWS, footer="-")
    draw_boxes(axes, x, y, series, {"a": "A", "b": "B"})
    (boxes,) = (drawn for drawn in axes.collections if drawn.get_label() == "B")
    for path, place, clients in zip(boxes.get_paths(), (0.2, 1.2), (2, 8), strict=True):
        (wanted,), box = boxplot_stats(y[30:60][x == clients]), path.get_extents()
        assert [box.intervalx.mean(), box.y0, box.y1] == pytest.approx(
            [place, wanted["q1"], wanted["q3"]]
        )
    assert axes.get_ylim()[0] == 0
    assert y[:60].max() < axes.get_ylim()[1] < 99


@pytest.mark.parametrize(
    ("bytes_per_s", "value", "unit"),
    [(300 << 20, 300, "MiB"), (40 << 30, 40, "GiB"), (0, 0, "KiB")],
)
def test_a_bandwidth_and_its_label_have_the_same_unit(bytes_per_s, value, unit):
    rates = in_rate_unit(pd.Series([bytes_per_s, None]), "Bandwidth")
    assert (rates.values[0], rates.label) == (value, f"Bandwidth ({unit}/s)")
