"""The tables of the study's iostat recordings."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from burstlab.base.times import iso_times
from burstlab.base.units import parse_duration
from burstlab.ledger.kept import from_study
from burstlab.results.catalog import columns_of
from burstlab.results.tables import write_table
from burstlab.topics.iostat import idleness
from burstlab.topics.iostat import store as archive
from burstlab.topics.iostat.choice import Choice, choose, layer_of
from burstlab.topics.iostat.samples import Samples
from burstlab.topics.iostat.throughput import Server, aggregate

Row = dict[str, object]


def _device_rows(samples: Samples, choice: Choice) -> Iterator[Row]:
    for name, (read, written) in zip(samples.devices, samples.moved.sum(axis=0), strict=True):
        yield {
            "server": samples.server,
            "name": name,
            "layer": ("disk", "stacked", "loop", "other")[layer_of(name)],
            "counted": name in choice.counted,
            "reason": choice.reasons.get(name, ""),
            "read_bytes": round(read),
            "written_bytes": round(written),
        }


def _read(
    study: Path, paths: list[Path], include: list[str], exclude: list[str]
) -> tuple[list[Server], dict[str, pd.DataFrame]]:
    """A server at a time, since only the sum of its devices is needed afterwards."""
    headers, unreadable = archive.in_force(paths)
    by_server = defaultdict(list)
    for path, header in headers.items():
        by_server[header.server].append(path)
    servers, devices = [], list[Row]()
    for name in sorted(by_server):
        recordings = []
        for path in by_server[name]:
            try:
                samples = archive.read_samples(path)
            except archive.UnreadableRecording as error:
                unreadable[path] = str(error)
                continue
            choice = choose(name, samples.devices, include, exclude)
            devices += _device_rows(samples, choice)
            recordings += [(samples, choice)] * bool(choice.counted)
        servers += [Server.of(name, recordings)] if recordings else []
    files = [
        (str(path.relative_to(study)), it.server, it.source, it.assumed_utc, "")
        for path, it in headers.items()
        if path not in unreadable
    ]
    files += [
        (str(path.relative_to(study)), "", "", False, reason) for path, reason in unreadable.items()
    ]
    keys = ["server", "name", "layer", "counted", "reason"]
    listed = pd.DataFrame(devices, columns=[*keys, "read_bytes", "written_bytes"])
    return servers, {
        "devices": listed.groupby(keys, as_index=False).sum(),
        "device_files": pd.DataFrame(
            files, columns=["path", "server", "name", "assumed_utc", "left_out"]
        ),
    }


def _analyse(
    servers: list[Server], step_s: float, peak: int | None, idle_share: float, least_servers: float
) -> dict[str, pd.DataFrame]:
    series, by_server = aggregate(servers, step_s, least_servers)
    counted = series[series["counted"]]
    reference = peak or idleness.total_rate(counted).max()
    periods = idleness.idle_periods(counted, idle_share * reference)
    gaps = idleness.gaps(series)
    overall = {
        "start": by_server["start"].min(),
        "end": by_server["end"].max(),
        "servers": len(servers),
        "step_s": step_s,
        "unrecorded_s": gaps.loc[gaps["kind"] == "unrecorded", "seconds"].sum(),
        **idleness.summary(series, periods, reference, idle_share * reference),
    }
    return {
        "device_summary": pd.DataFrame([overall]),
        "device_throughput": series,
        "device_distribution": idleness.distribution(counted),
        "idle_lengths": idleness.idle_lengths(periods, step_s, counted["seconds"].sum()),
        "idle_periods": periods,
        "device_gaps": gaps,
        "device_servers": by_server,
    }


def run(
    study: Path,
    kept: list[Path],
    tables: list[Path],
    include: list[str],
    exclude: list[str],
    step_length: str | None,
    peak: int | None,
    idle_share: float,
    least_servers: float,
) -> None:
    servers, frames = _read(study, [study / name for name in from_study(kept)], include, exclude)
    if servers:
        step_s = (
            parse_duration(step_length) if step_length else max(it.interval_s for it in servers)
        )
        frames |= _analyse(servers, step_s, peak, idle_share, least_servers)
    for path in tables:
        table = frames.get(path.stem, pd.DataFrame(columns=columns_of(path.stem)))
        times = {it: iso_times(table[it]) for it in ("start", "end") if it in table and len(table)}
        write_table(path, table.assign(**times))
