"""A figure's downloadable values, against its SYNTHETIC tables."""

import base64
import gzip
import re

import numpy as np
import pandas as pd
import pytest

from burstlab.base.units import MIB
from burstlab.design.creation import create_bare
from burstlab.plotting.boxes import draw_boxes
from burstlab.plotting.canvas import new_figure
from burstlab.plotting.values import plotted_values
from burstlab.report.attachments import attach_values
from burstlab.results.pseudonyms import Names
from burstlab.topics.census.take import Options, take_census
from support import iostat
from support.darshan_logs import use, write_log
from support.pair_tables import import_table, pair_table
from support.user_files import run_import, saved
from support.workflow import run_rules, table_of

pytestmark = pytest.mark.usefixtures("blank_figures")


def values_of(study, *figures):
    run_rules(study, *(f"figure-{name}" for name in figures))
    return [pd.read_csv(study / f"results/figures/{name}.csv") for name in figures]


def test_points_intervals_and_a_heat_map_of_more_targets_than_ticks(tmp_path):
    table = pair_table(jobs=6, nodes=60, targets=60, rounds=1).assign(experiment="many_pairs")
    import_table(tmp_path, table)
    figures = "components", "heat_map", "many_pairs", "stragglers"
    points, cells, boxes, curves = values_of(tmp_path, *figures)
    targets = table_of(tmp_path, "components").query("kind == 'target'").set_index("name")
    drawn = points[points["panel"] == "60 targets"].set_index("x").loc[targets.index]
    expected = 100 * targets[["effect", "effect_low", "effect_high"]].to_numpy()
    assert drawn[["y", "y_low", "y_high"]].to_numpy() == pytest.approx(expected)
    assert set(drawn["y_axis"]) == {"Bandwidth against peers (%)"}

    history = table_of(tmp_path, "target_history")
    effects = history.set_index([history["start"].str[:19], "target"])["effect"] * 100
    assert cells.set_index(["x", "y"])["value"].to_dict() == pytest.approx(effects.to_dict())

    instances = table_of(tmp_path, "instances")
    (box,) = boxes.query("mark == 'box'").itertuples()
    assert (box.x, box.y_axis) == (60, "Aggregate bandwidth (GiB/s)")
    rates = instances["aggregate_bytes_per_s"].quantile([0.25, 0.5, 0.75]) / 2**30
    assert [box.y_q1, box.y, box.y_q3] == pytest.approx(list(rates))

    curve = curves.query("series == 'The slowest'")[1:]
    assert list(curve["x"]) == pytest.approx(sorted(100 * instances["gain_drop_1"]))
    assert list(curve["y"]) == pytest.approx(100 * np.arange(1, 7) / 6)


def test_boxes_have_their_whiskers_outliers_and_series():
    rows = pd.DataFrame(
        {"x": 4, "y": [1.0, 2, 3, 4, 99, 5, 6, 7, 8, 9], "series": [0] * 5 + [1] * 5}
    )
    figure, (axes,) = new_figure("?", rows, footer="Made up.")
    draw_boxes(axes, rows["x"], rows["y"], rows["series"], {0: "a", 1: "b"})
    columns = ["series", "mark", "x", "y_low", "y_q1", "y", "y_q3", "y_high"]
    assert plotted_values(figure)[columns].fillna(0).to_numpy().tolist() == [
        ["a", "box", "4", 1, 2, 3, 4, 4],
        ["a", "outlier", "4", 0, 0, 99, 0, 0],
        ["b", "box", "4", 5, 6, 7, 8, 9],
    ]


def test_dates_and_lying_boxes(tmp_path):
    rates = {f"2026-03-{day:02}T06:30:00Z": 100 + day for day in range(1, 21) if day != 7}
    rows = "".join(f"{start},{rate},={'probe' * 9}\n" for start, rate in rates.items())
    run_import("observations", tmp_path / "s", saved(tmp_path, f"start,mib_per_s,probe\n{rows}"))
    shifts, days, boxes = values_of(
        tmp_path / "s", "year_shifts", "year_heat_map", "year_distributions"
    )
    results = shifts.query("series == 'Result'")
    assert dict(zip(results["x"], results["y"], strict=True)) == pytest.approx(rates)
    assert set(results["y_axis"]) == {"Bandwidth (MiB/s)"}
    shares = {f"{start[:10]}T00:00:00Z": rate / 120 for start, rate in rates.items()}
    assert dict(zip(days["x"], days["value"], strict=True)) == pytest.approx(shares)
    (box,) = boxes.itertuples()
    assert [box.x_q1, box.x, box.x_q3] == pytest.approx(
        np.quantile([*shares.values()], [0.25, 0.5, 0.75])
    )
    assert box.y == f"'={'probe' * 9}"  # Whole, and no formula for a spreadsheet.


def test_bars_and_steps_are_in_the_report(tmp_path):
    iostat.add(study := tmp_path / "s", iostat.recording([4096, 0, 0, 8192]))
    steps, parts = values_of(study, "device_throughput", "device_distribution")
    written, table = steps.query("series == 'Written'"), table_of(study, "device_throughput")
    assert list(written["y"] * MIB) == list(table["write_bytes_per_s"])
    assert list(pd.to_datetime(written["x_low"])) == list(pd.to_datetime(table["start"]))
    idle = 100 * table_of(study, "idle_lengths")["share_of_time"]
    assert list(parts.query("mark == 'bar'")["x"]) == pytest.approx(list(idle))
    run_rules(study, "report")
    page = (study / "results/report.html").read_text()
    files = {"figure-device_throughput.csv": "figures/device_throughput.csv"}
    for name, file in (files | {"methods.md": "methods.md"}).items():
        (attached,) = re.findall(f'base64,([^"]*)" download="{name}"', page)
        assert base64.b64decode(attached) == (study / "results" / file).read_bytes()


def test_pseudonyms_are_the_figure_s(tmp_path):
    log = write_log(tmp_path / "alice_sim_id1-1.darshan", [use("/fs/a", 0, MIB, 1)], 1)
    run_import("darshan", study := tmp_path / "s", log)
    (values,) = values_of(study, "darshan_projects")
    assert list(values["x"]) == [MIB]
    assert values["x_axis"][0].endswith("(bytes)")
    assert "alice" in table_of(study, "projects").to_csv()
    assert "alice" not in values.to_csv()


def test_directories_have_their_whole_pseudonyms(tmp_path):
    (folder := tmp_path / "root/alice").mkdir(parents=True)
    create_bare(study := tmp_path / "s")
    for name in ("one", "two"):
        saved(folder, "12345", name)
        take_census(study, [folder.parent], Options(1, rate=1e9, back_off=False), print)
    (bars,) = values_of(study, "census_growth")
    assert list(bars["x"]) == [1, 5]
    assert set(bars["y"]) == {Names.of_study(study).path(str(folder))}
    assert "alice" not in bars.to_csv()


def test_large_values_are_compressed_or_only_linked(tmp_path):
    numbers = np.random.default_rng(0).bytes(MIB).hex().encode()
    small, large = (attach_values(saved(tmp_path, numbers[:size])) for size in (MIB // 8, MIB))
    assert gzip.decompress(base64.b64decode(small.url.partition(",")[2])) == numbers[: MIB // 8]
    assert (large.url, large.path) == ("", "figures/file.csv")
