"""What the figures of targets show, on SYNTHETIC tables."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.dates import num2date

from burstlab.plotting.canvas import arrange
from burstlab.topics import triage
from burstlab.topics.triage import tables
from burstlab.topics.variation.figures import heat_map, time_series
from support.overlaps import flaws_of
from support.triage_machine import BAD
from support.triage_runs import add_triage

INSTANCES = pd.DataFrame(
    {"job": ["1"], "system": "fs", "backend": "lustre", "status": "ok", "counted": True}
    | {"direction": "write", "shared": False, "stripe_count": 1, "burst_bytes": 1, "clients": 2}
    | {"targets": 2, "shared_hosts": False, "shared_device": False, "role": "probe"}
    | {"experiment": "time_series", "cached": False}
)


def heat_map_of(targets, servers):
    """Neighbouring targets have different servers, and oss1's are slow."""
    names = [f"OST{number:04x}" for number in range(targets)]
    own = [f"oss{number % servers}" if servers else None for number in range(targets)]
    parts = pd.DataFrame({"kind": "target", "name": names, "server": own, "verdict": "normal"})
    parts.loc[targets] = ["server", "oss1", None, "slow"]
    effects = {"target": names, "effect": [-0.3 * (server == "oss1") for server in own]}
    jobs = [{"job": str(day), "start": f"2026-01-0{day}T00:00:00Z"} for day in (1, 2, 3)]
    history = pd.concat([pd.DataFrame(effects | job) for job in jobs], ignore_index=True)
    arrange(figure := heat_map.draw(history, parts, INSTANCES), 100)
    assert flaws_of(figure) == []
    return [axes for axes in figure.axes if axes.images]


@pytest.mark.parametrize(("targets", "servers"), [(4, 2), (1008, 144)])
def test_a_slow_server_is_one_band_of_the_heat_map_beside_its_name(targets, servers):
    panels = heat_map_of(targets, servers)
    assert sum(len(axes.images[0].get_array()) for axes in panels) == targets
    each, first = targets // servers, panels[0]
    red = np.flatnonzero(first.images[0].get_array()[:, 0] < -10)
    assert list(red) == list(range(each, 2 * each))
    beside = [it for it in first.get_yticklabels() if red[0] <= it.get_position()[1] <= red[-1]]
    assert beside and all("oss1" in label.get_text() for label in beside)


def test_without_servers_the_heat_map_names_targets():
    (axes,) = heat_map_of(4, 0)
    assert [label.get_text() for label in axes.get_yticklabels()][::3] == ["OST0000", "OST0003"]


@pytest.mark.parametrize("seconds", [0.01, 600])
def test_the_time_series_stands_at_the_times_of_its_samples(seconds):
    starts = pd.date_range("2026-03-02T06:00Z", periods=4, freq=pd.Timedelta(seconds=seconds))
    samples = pd.DataFrame(
        {"series": 1, "job": "1", "run": "1", "target": "_t0", "eab": np.nan, "lasts_s": seconds}
        | {"start": starts.strftime("%FT%T.%fZ"), "bytes_per_s": np.array([9, 9, 2, 9]) << 20}
        | {"last": [False, False, False, True]}
    )
    arrange(figure := time_series.draw(samples, INSTANCES), 100)
    (line,), axes = figure.axes[0].lines, figure.axes[0]
    dip = num2date(line.get_xdata()[np.argmin(line.get_ydata())])
    assert dip.timestamp() == pytest.approx(starts[2].timestamp(), abs=1e-3)
    assert axes.get_xlabel() == "Time (UTC), from 2026-03-02 06:00"
    assert (axes.get_ylabel().split(), min(line.get_ydata())) == (["Bandwidth", "(MiB/s)"], 2)
    assert flaws_of(figure) == []


def test_no_target_far_below_its_peers_is_drawn_as_like_them(tmp_path):
    given = add_triage(tmp_path, targets=64, minutes=3, slow={BAD: 0.5})
    parts = pd.DataFrame(tables._parts(given))
    triages = pd.DataFrame(tables._totals(given))
    draw = triage.TOPIC.module("figures.triage").draw
    arrange(figure := draw(parts, triages), 100)
    assert flaws_of(figure) == []
    writes = {line.get_label(): line.get_ydata() for line in figure.axes[0].lines}
    assert min(writes["Like its peers"]) > 80
    assert min(writes["Recovered"]) < 70
    assert BAD in [text.get_text() for text in figure.axes[0].texts]
