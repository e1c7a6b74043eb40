"""The results of other tools that the other study has and we lack."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from burstlab.base.units import format_time
from burstlab.packing.joining.join import Addition, Join, changed, is_zone_apart
from burstlab.topics.tools import kept as tools
from burstlab.topics.tools import store as tool_store

_RESULT = ("source", "system", "job", "workload", "operation", "setting", "start")


def _detail(row: dict[str, Any]) -> int:
    return sum(value is not None for value in row.values()) + str(row["setting"]).count("=")


def _check_results(join: Join, name: str, rows: dict[str, Any], known: dict[str, Any]) -> None:
    """A result's key holds its rate, so one with another rate is known by all the rest."""
    only_ours = {
        tuple(row[column] for column in _RESULT)
        for key, row in known.items()
        if key not in rows and row["start"]
    }
    for key, row in rows.items():
        start, then = row["start"], known.get(key, row)["start"]
        if start and then and is_zone_apart(start - then):
            problem = "has other times in each, as if read in two zones"
        elif key not in known and tuple(row[column] for column in _RESULT) in only_ours:
            problem = "has another rate in each"
        else:
            continue
        what = f"{row['source']}'s {row['workload']} {row['operation']} of {format_time(start)}"
        raise join.contradiction(f"{what} {problem}", name)


def new_tool_results(join: Join) -> Iterator[Addition]:
    def results(study: Path, files: list[str]) -> dict[str, Any]:
        own = tool_store.read_kept(study, files).results.items()
        return {k: r | {"system": join.systems.get(r["system"], r["system"])} for k, r in own}

    ours, theirs, files = join.ours.folder, join.theirs.folder, tools.kept_files(join.theirs.folder)
    known, latest = results(ours, tools.kept_files(ours)), results(theirs, files)
    barred = results(ours, [str(path) for path in join.barred(tools.FOLDER)])
    for name in files:
        stored = tool_store.read_kept(theirs, [name])
        if "problem" in stored.files[0]:
            join.damaged.append(name)
            continue
        rows = {key: row for key, row in results(theirs, [name]).items() if row == latest[key]}
        others = {key: row for key, row in known.items() if key in rows or key not in latest}
        _check_results(join, name, rows, others)
        new = {k: r for k, r in rows.items() if k not in known or _detail(r) > _detail(known[k])}
        if not join.brings(name, new, [key for key in new if barred.get(key) == new[key]]):
            continue
        if new == stored.results:
            yield join.as_it_is(name)
        else:
            head = tool_store.unpacked(theirs / name)[0]
            yield changed(
                name, name, tool_store.encode(head["tool"], head["sources"], [*new.values()])
            )
