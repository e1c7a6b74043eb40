"""One state for every target, server and node, from all the tables that speak of them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from burstlab.base.units import capitalised, counted, format_rate, percent
from burstlab.machine.topology.numbering import in_order
from burstlab.pages.render import records
from burstlab.results.findings import Severity
from burstlab.stats.workload_rates import heaviest

KINDS = ("target", "server", "node")
UNKNOWN = "unknown"
"""In place of a severity: neither suspect nor cleared."""
URGENCY = (Severity.PROBLEM, Severity.WATCH, UNKNOWN, Severity.FINE)
_VERDICTS = {
    "normal": "cleared",
    "slow": "slow",
    "inherited": "slow through its server",
    "confounded": "looks slow, but may not be the cause",
    "untested": "not loaded enough to tell",
    "too_few": "not settled",
}
_OPERATIONS = {"write": "writes", "read": "reads", "small": "small files"}

Row = dict[str, Any]


@dataclass
class Part:
    kind: str
    name: str
    server: str = ""
    severity: str = UNKNOWN
    state: str = "Not measured"
    write: float | None = None
    read: float | None = None
    """Its bandwidth over its peers', minus 1."""
    jobs: int | None = None
    fullness: float | None = None
    facts: dict[str, str] = field(default_factory=dict)
    """Its evidence in words, by subject."""
    next_step: str = ""
    members: list[str] = field(default_factory=list)
    """Of a group of parts that are slow together."""

    def flag(self, severity: str, state: str) -> None:
        """Take this state, unless the part has one as urgent."""
        if self.severity in URGENCY[2:] or URGENCY.index(severity) < URGENCY.index(self.severity):
            self.severity, self.state = severity, capitalised(state)


class Parts(dict[tuple[str, str], Part]):
    """By kind and name."""

    def __missing__(self, key: tuple[str, str]) -> Part:
        return self.setdefault(key, Part(*key))

    def of_kind(self, kind: str) -> list[Part]:
        return [part for part in self.values() if part.kind == kind and not part.members]


def rows_of(tables: Mapping[str, pd.DataFrame], name: str) -> list[Row]:
    """There are none in the table of an optional topic that has no data."""
    return records(tables[name]) if name in tables else []


def severity_of(suspect: Row) -> Severity:
    return Severity.PROBLEM if suspect["severity"] == "act" else Severity.WATCH


def _against_peers(row: Row, prefix: str) -> str:
    effect, low, high = (row[f"{prefix}effect{end}"] for end in ("", "_low", "_high"))
    if effect is None:
        return "not compared with any peer"
    ends = (
        ""
        if None in (low, high)
        else f"95 % interval {percent(low, '+')} to {percent(high, '+')}, "
    )
    jobs, verdict = counted(row[f"{prefix}jobs"], "job"), row[f"{prefix}verdict"]
    words = f"{percent(effect, '+')} against its peers ({ends}{jobs}): {_VERDICTS[verdict]}"
    if (load := row[f"{prefix}tested_bytes_per_s"]) and verdict in ("normal", "untested"):
        words += f"; it kept up to {format_rate(load)}"
    return words


def _judged(part: Part, row: Row) -> None:
    part.server, part.fullness = row["server"] or part.server, row["fullness"]
    part.write, part.read = row["effect"], row["read_effect"]
    part.jobs = max(row["jobs"], row["read_jobs"])
    part.facts |= {"Writes": _against_peers(row, ""), "Reads": _against_peers(row, "read_")}
    if failed := row["failed_pairs"] + row["timed_out_pairs"]:
        part.facts["Failures"] = f"{counted(failed, 'burst')} failed or timed out"
    if row["confounded_with"]:
        part.facts["Confounded with"] = row["confounded_with"]
    if row["class"]:
        part.facts["Class"] = row["class"]
    verdict = row["verdict"] if row["jobs"] else row["read_verdict"]
    part.state = capitalised(_VERDICTS[verdict]) if part.jobs else "Never met a peer"
    if verdict == "normal":
        part.severity = Severity.FINE
        if row["verdict"] != row["read_verdict"]:
            part.state += " for writes" if row["jobs"] else " for reads"


def _by_part(rows: list[Row]) -> dict[tuple[str, str], list[Row]]:
    grouped: dict[tuple[str, str], list[Row]] = {}
    for row in (row for row in rows if row["kind"] in KINDS):
        grouped.setdefault((row["kind"], row["name"]), []).append(row)
    return grouped


def _telling_workloads(tables: Mapping[str, pd.DataFrame]) -> list[Row]:
    """Return the rows on which the finding `workload_targets` rests."""
    if not len(table := tables.get("workload_targets", pd.DataFrame())):
        return []
    return records(pd.concat([heaviest(table), table[table["verdict"] == "slow"]]))


def _in_workloads(part: Part, rows: list[Row]) -> None:
    part.server = part.server or rows[0]["server"] or ""
    timed = [row for row in rows if row["effect"] is not None]
    timed.sort(key=lambda row: (row["verdict"] == "slow", row["jobs"], -row["effect"]))
    worst = {row["operation"]: row for row in timed}
    for operation, row in worst.items():
        words = _against_peers(row | {"tested_bytes_per_s": None}, "")
        part.facts[f"Workloads, {operation}"] = f"in {row['workload']}, {words}"
    if part.jobs is None:
        part.write, part.read = (worst.get(own, {}).get("effect") for own in ("write", "read"))
        part.jobs = max(row["jobs"] for row in rows)
        well = {row["verdict"] for row in rows if not row["cached"]} == {"normal"}
        part.severity, part.state = (Severity.FINE, "Cleared") if well else (UNKNOWN, "Not settled")
    if any(row["verdict"] == "slow" for row in rows):
        part.flag(Severity.WATCH, "slow in a workload")


def _triaged(part: Part, rows: list[Row]) -> None:
    part.server = part.server or rows[0]["server"] or ""
    part.fullness = rows[0]["fullness"] if rows[0]["fullness"] is not None else part.fullness
    timed = sorted((row for row in rows if row["ratio"] is not None), key=lambda row: -row["ratio"])
    effects = {row["operation"]: row["ratio"] - 1 for row in timed}
    clauses = [f"{_OPERATIONS[key]} {percent(effect, '+')}" for key, effect in effects.items()]
    against = f"{', '.join(clauses)} against its peers" if clauses else rows[0]["verdict"]
    part.facts["Latest triage"] = against
    if part.jobs is None:
        part.write, part.read = effects.get("write"), effects.get("read")
        loaded = {"write", "read"} & effects.keys()
        well = loaded and all(row["verdict"] == "like its peers" for row in rows)
        part.severity = Severity.FINE if well else UNKNOWN
        part.state = "Like its peers" if well else "Not settled"


def _suspected(parts: Parts, suspect: Row) -> Iterator[Part]:
    named = parts[suspect["kind"], suspect["name"]]
    named.members = suspect["members"].split(";") if suspect["members"] else []
    yield named
    yield from (parts[suspect["kind"], name] for name in named.members)


def parts_in(tables: Mapping[str, pd.DataFrame]) -> Parts:
    """Return the parts in the order of their kinds and numbers."""
    parts = Parts()
    for row in rows_of(tables, "targets"):
        part = parts["target", row["target"]]
        part.server = row["server"] or part.server
        if row["unusable"]:
            part.facts["Left out of runs"] = row["unusable"]
    for row in rows_of(tables, "components"):
        _judged(parts[row["kind"], row["name"]], row)
    for key, rows in _by_part(_telling_workloads(tables)).items():
        _in_workloads(parts[key], rows)
    for key, rows in _by_part(rows_of(tables, "triage_parts")).items():
        _triaged(parts[key], rows)
    for suspect in (row for row in rows_of(tables, "suspects") if row["kind"] in KINDS):
        for part in _suspected(parts, suspect):
            part.flag(severity_of(suspect), suspect["problem"])
            days = dict.fromkeys(suspect[end][:10] for end in ("first_seen", "last_seen"))
            seen = f"{' to '.join(days)} (UTC)"
            part.facts = {"Evidence": suspect["evidence"], "Seen": seen} | part.facts
            part.next_step = part.next_step or suspect["next_step"]
    outages = rows_of(tables, "outages")
    summaries = {row["outage"]: row["summary"] for row in outages if row["summary"]}
    for row in (row for row in outages if row["kind"] in KINDS and row["state"] == "open"):
        parts[row["kind"], row["name"]].flag(Severity.PROBLEM, row["problem"])
        parts[row["kind"], row["name"]].facts["Outage"] = summaries[row["outage"]]
    for target in (part for part in parts.of_kind("target") if part.server):
        if (server := parts["server", target.server]).severity in URGENCY[:2]:
            target.flag(server.severity, f"its server: {server.state.lower()}")
    ordered = Parts()
    for kind in KINDS:
        names = in_order([name for own, name in parts if own == kind])
        ordered.update({(kind, name): parts[kind, name] for name in names})
    return ordered
