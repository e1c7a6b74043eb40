"""What the report says about the iostat recordings."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from burstlab.base.units import (
    DAY_S,
    counted,
    format_duration,
    format_rate,
    format_size,
    percent,
    some_of,
    to_the_minute,
)
from burstlab.pages.plots import bandwidth_over_time
from burstlab.topics.iostat.figures.shared import length_label

_MISSED = 1.1
"""A device that is not counted and moved this much more than all that are cannot be built on
them."""


def _volume(whole: pd.Series) -> str:
    if pd.isna(whole["read_share"]):
        return "The counted devices read and wrote nothing."
    return (
        f"The devices read {format_size(whole['read_bytes'])} and wrote "
        f"{format_size(whole['written_bytes'])}: reads are {percent(whole['read_share'])} of the "
        "bytes."
    )


def _activity(whole: pd.Series, series: pd.DataFrame, periods: pd.DataFrame) -> Iterator[str]:
    if not whole["counted_s"]:
        yield (
            "In no step were enough servers recorded together, so throughput and idle time are "
            "unknown."
        )
        return
    step = format_duration(whole["step_s"])
    highest, peak = whole["highest_bytes_per_s"], whole["peak_bytes_per_s"]
    if not peak:
        return
    if whole["counted_s"] >= DAY_S:
        daily = series.loc[series["counted"], ["read_bytes_per_s", "write_bytes_per_s"]].mean()
        read, written = map(format_size, daily * DAY_S)
        yield f"On an average day they read {read} and wrote {written}."
    against = "that" if peak == highest else f"the configured peak of {format_rate(peak)}"
    yield (
        f"Throughput averaged {format_rate(whole['mean_bytes_per_s'])}, and reached "
        f"{format_rate(highest)} over {step}. It was under a third of {against} for "
        f"{percent(whole['share_under_third_of_peak'])} of the time."
    )
    below = f"under {format_rate(whole['idle_below_bytes_per_s'])}"
    if periods.empty:
        yield f"They were never idle ({below}) for a whole step."
        return
    longest = periods.loc[periods["seconds"].idxmax()]
    yield (
        f"They were idle ({below}) for {percent(whole['idle_share'])} of the time, in "
        f"{counted(len(periods), 'period')}; the longest lasted "
        f"{'at least ' if longest['at_least'] else ''}{format_duration(longest['seconds'])}. For "
        f"{percent(whole['still_share'])} of the time they moved nothing at all."
    )


def _coverage(whole: pd.Series, tables: dict[str, pd.DataFrame]) -> Iterator[str]:
    if whole["unrecorded_s"]:
        yield (
            f"Nothing was recorded for {format_duration(whole['unrecorded_s'])} of the period, "
            "which counts as neither busy nor idle."
        )
    servers, series = tables["device_servers"], tables["device_throughput"]
    # All of them lack the step in which the recording ends.
    least = servers[servers["share_of_steps"] < (series["servers"] > 0).mean() - 1e-6]
    least = least.sort_values("share_of_steps")
    names = [f"{row.server} ({percent(row.share_of_steps)})" for row in least.itertuples()]
    if whole["partial_s"]:
        fix = "To do without a server, see analysis.devices.exclude and least_servers."
        which = f" Recorded least: {some_of(names, 4)}. {fix}" if names else ""
        yield (
            f"For {format_duration(whole['partial_s'])} the recordings are incomplete. Those bytes "
            f"are in the totals, but the time is in no other figure.{which}"
        )
    if lacking := int((series["counted"] & (series["servers"] < whole["servers"])).sum()):
        yield (
            f"In {counted(lacking, 'step')} that count, servers are missing, so throughput may be "
            "understated and idle time overstated."
        )
    if coarse := list(servers.loc[servers["interval_s"] > whole["step_s"], "server"]):
        yield f"The step is shorter than the interval of {some_of(coarse, 4)}, which hides bursts."


def _choices(devices: pd.DataFrame) -> Iterator[str]:
    devices = devices.assign(moved=devices["read_bytes"] + devices["written_bytes"])
    used = devices[devices["counted"].astype(bool)]
    if len(used):
        yield (
            f"Counted: {some_of(list(used['name'].unique()))}. A system disk among them adds "
            "traffic of its own; analysis.devices.exclude leaves it out."
        )
    stacked = used[used["layer"] == "stacked"].groupby("server").size()
    if several := list(stacked.index[stacked > 1]):
        yield (
            f"On {some_of(several, 4)} the counted devices are not plain disks. If one is built on "
            "another, their bytes count twice: name one layer in analysis.devices.include."
        )
    above = devices[(devices["reason"] == "built on other devices") & (devices["layer"] != "loop")]
    below = devices[devices["counted"].astype(bool) | (devices["reason"] == "excluded")]
    carried = above["server"].map(below.groupby("server")["moved"].sum()).fillna(0)
    if len(missed := above[above["moved"] > _MISSED * carried]):
        names = some_of(list(missed["server"] + ":" + missed["name"]), 4)
        yield (
            f"Not counted, yet busier than all the disks recorded on its server: {names}. The "
            "totals are too low unless analysis.devices.include names the right devices."
        )


def _files(files: pd.DataFrame) -> Iterator[str]:
    for file in files.dropna(subset="left_out").itertuples():
        yield f"Left out: {file.path}: {file.left_out}."
    if files["assumed_utc"].any():
        yield "Times that name no zone were taken for UTC."
    if names := list(files.loc[files["import_again"].astype(bool), "name"].unique()):
        yield (
            f"Import {some_of(names)} again; nothing will count twice. An earlier release read the "
            "JSON of sysstat 12.1.2 to 12.2.0 as 2 or 2,048 times too much."
        )


def _bandwidth(throughput: pd.DataFrame) -> dict[str, Any]:
    """The first screen's numbers, and the plot."""
    steps = throughput[throughput["counted"].astype(bool)]
    rates = {name: steps[f"{name.lower()}_bytes_per_s"] for name in ("Write", "Read")}
    if steps.empty:
        return {"tiles": [], "plot": None}
    tiles = [
        (f"{name} traffic at its highest", format_rate(own.max()), "Of all recorded devices")
        for name, own in rates.items()
    ]
    rows = pd.concat(steps.assign(direction=name, bytes_per_s=own) for name, own in rates.items())
    plot = bandwidth_over_time(rows, "direction", "Throughput")
    plot["layout"]["meta"] = {"keeps_noted_days": True}
    return {"tiles": tiles, "plot": plot}


def describe(tables: dict[str, pd.DataFrame]) -> dict[str, Any]:
    remarks = [*_choices(tables["devices"]), *_files(tables["device_files"])]
    summary = "Recordings of iostat, with nothing to count."
    statements = ["No device is counted; see analysis.devices, and the table of devices."]
    for _, whole in tables["device_summary"].iterrows():  # It has one row at most.
        first, last = map(to_the_minute, whole[["start", "end"]])
        summary = f"Devices of {counted(whole['servers'], 'server')}, from {first} to {last} UTC."
        activity = _activity(whole, tables["device_throughput"], tables["idle_periods"])
        statements, remarks = [_volume(whole), *activity], [*_coverage(whole, tables), *remarks]
    lengths = [
        (length_label(row.over_s, row.up_to_s), format_duration(row.seconds), row)
        for row in tables["idle_lengths"].itertuples()
        if row.periods
    ]
    words = {"summary": summary, "statements": statements, "remarks": remarks}
    return words | {"lengths": lengths} | _bandwidth(tables["device_throughput"])
