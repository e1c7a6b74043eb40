"""The tables of the study's iostat recordings."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from burstlab.base.times import iso_times
from burstlab.base.units import parse_duration
from burstlab.ledger.kept import DamagedFile, from_study
from burstlab.results.catalog import columns_of
from burstlab.results.tables import write_table
from burstlab.topics.iostat import idleness, store
from burstlab.topics.iostat.choice import Choice, choose, layer_of
from burstlab.topics.iostat.samples import Samples
from burstlab.topics.iostat.throughput import Server, aggregate

_LAYER_NAMES = ("disk", "stacked", "loop", "other")


def _device_rows(samples: Samples, choice: Choice) -> Iterator[tuple[object, ...]]:
    for name, moved in zip(samples.devices, samples.moved.sum(axis=0), strict=True):
        use = name in choice.counted, choice.reasons.get(name, "")
        yield samples.server, name, _LAYER_NAMES[layer_of(name)], *use, *map(round, moved)


def _read(
    paths: list[Path], include: list[str], exclude: list[str]
) -> tuple[list[Server], dict[str, pd.DataFrame]]:
    """Read a server at a time, since only the sum of its devices is needed afterwards."""
    headers, unreadable = store.in_force(paths)
    by_server = defaultdict(list)
    for path, header in headers.items():
        by_server[header.server].append(path)
    servers, devices = [], list[tuple[object, ...]]()
    for name in sorted(by_server):
        recordings = []
        for path in by_server[name]:
            try:
                samples = store.read_samples(path)
            except DamagedFile as error:
                unreadable[path] = str(error)
                continue
            choice = choose(name, samples.devices, include, exclude)
            devices += _device_rows(samples, choice)
            if choice.counted:
                recordings.append((samples, choice))
        if recordings:
            servers.append(Server.of(name, recordings))
    sound = {path: header for path, header in headers.items() if path not in unreadable}
    rows = [
        (path, h.server, h.source, h.assumed_utc, "", h.import_again) for path, h in sound.items()
    ]
    rows += [(path, "", "", False, reason, False) for path, reason in unreadable.items()]
    files = pd.DataFrame(rows, columns=columns_of("device_files"))
    listed = pd.DataFrame(devices, columns=columns_of("devices"))
    return servers, {
        "devices": listed.groupby(list(listed)[:-2], as_index=False).sum(),
        "device_files": files.assign(path=from_study(files["path"])),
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
    kept: list[Path],
    tables: list[Path],
    include: list[str],
    exclude: list[str],
    step_length: str | None,
    peak: int | None,
    idle_share: float,
    least_servers: float,
) -> None:
    servers, frames = _read(kept, include, exclude)
    if servers:
        longest_s = max(server.interval_s for server in servers)
        step_s = parse_duration(step_length) if step_length else longest_s
        frames |= _analyse(servers, step_s, peak, idle_share, least_servers)
    for path in tables:
        table = frames.get(path.stem, pd.DataFrame(columns=columns_of(path.stem)))
        times = {name: iso_times(table[name]) for name in ("start", "end") if name in table}
        write_table(path, table.assign(**times))
