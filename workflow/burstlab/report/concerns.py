"""What is wrong, the worst first: each thing with its cost and what to do next."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from burstlab.base.units import capitalised, counted, percent, some_of
from burstlab.report.cards import on_a_card
from burstlab.report.parts import KINDS, Parts, Row, rows_of, severity_of
from burstlab.results.findings import Severity
from burstlab.results.topic import Question
from burstlab.topics.variation.evidence import AFTERWARDS

_CLAIMS = {
    "fails": "fail{s}",
    "slow": "{be} slow",
    "slow reads": "{be} slow to read",
    "slow lately": "{be} slow lately",
    "slow now": "{be} slow now",
    "failover": "took over a partner's targets",
    "stalls": "stall{s}",
    "intermittent": "{be} slow on and off",
    "episode": "{was} slow for a while",
    "confounded": "look{s} slow",
}
_TOLD_BY_EVIDENCE = ("fails", "stalls", "failover", "confounded")
_DIRECTIONS = {"write": " in writes", "read": " in reads"}
_AFTER_AN_OUTAGE = "See who is using it, read its logs, and run `burstlab triage`"


@dataclass(frozen=True)
class Concern:
    severity: Severity
    title: str
    cost: str
    next_step: str
    anchor: str
    """Where the page says more."""
    loss: str = ""
    """The cost as one number."""
    part: str = ""
    """The kind and name of the part that it is about, as `target:OST0011`."""


def _title(suspect: Row) -> str:
    kind, several, problem = suspect["kind"], bool(suspect["members"]), suspect["problem"]
    who = (
        f"{kind}{'s' if several else ''} {suspect['name']}" if kind in KINDS else "the file system"
    )
    be, was, s = ("are", "were", "") if several else ("is", "was", "s")
    if suspect["severity"] != "act" and problem != "slow now":
        be = "may be"
    if suspect["next_step"] == AFTERWARDS and problem != "failover":
        problem = "episode"
    return capitalised(f"{who} {_CLAIMS[problem].format(be=be, was=was, s=s)}")


def _cost(suspect: Row, targets_of: Counter[str]) -> tuple[str, str]:
    """Return it as a sentence, and as a number if one says it."""
    effect, kind = suspect["effect"], suspect["kind"]
    if suspect["problem"] in _TOLD_BY_EVIDENCE or not (effect or 0) < 0:
        return on_a_card(capitalised(suspect["evidence"])), ""
    peers = "usual" if kind not in KINDS else "the rest" if suspect["members"] else "its peers"
    words = f"{percent(-effect)} slower than {peers}{_DIRECTIONS.get(suspect['direction'], '')}"
    if suspect["problem"] == "intermittent":
        words += " while it lasts"
    names = (suspect["members"] or suspect["name"]).split(";")
    if kind == "server" and (behind := sum(targets_of[name] for name in names)):
        words += f", on {behind:,} of {counted(targets_of.total(), 'target')}"
    first, last = suspect["first_seen"][:10], suspect["last_seen"][:10]
    when = f"on {first}" if first == last else f"from {first} to {last}"
    return f"{words}; seen {when}", percent(effect)


def _of_suspect(suspect: Row, targets_of: Counter[str], anchor: str) -> Concern:
    cost, loss = _cost(suspect, targets_of)
    part = f"{suspect['kind']}:{suspect['name']}" if suspect["kind"] in KINDS else ""
    title, step = _title(suspect), suspect["next_step"]
    return Concern(severity_of(suspect), title, cost, step, anchor, loss, part)


def _of_outage(rows: list[Row], summary: str) -> Concern:
    whole = [row for row in rows if row["kind"] == "filesystem"]
    first, names = (whole or rows)[0], list(dict.fromkeys(row["name"] for row in whole or rows))
    kind = f"{first['kind']} " if len(names) == 1 and not whole else ""
    ratio = None if first["problem"] == "fails" else first["ratio"]
    return Concern(
        Severity.PROBLEM,
        f"Outage of {kind}{some_of(names, 3)}",
        on_a_card((summary if whole else capitalised(summary)).removesuffix(".")),
        _AFTER_AN_OUTAGE,
        "outages",
        percent(ratio - 1) if ratio and len(names) == 1 else "",
        f"{first['kind']}:{first['name']}" if kind and first["kind"] in KINDS else "",
    )


def _named(suspects: list[Row]) -> set[tuple[str, str]]:
    return {
        (row["kind"], n) for row in suspects for n in (row["members"] or row["name"]).split(";")
    }


def _of_findings(
    findings: Mapping[str, Row], questions: Mapping[str, Question], covered: set[str]
) -> Iterator[Concern]:
    """`covered` are the tables whose rows are listed one by one."""
    for key, finding in findings.items():
        tables = {Path(path).stem for path in finding["evidence"]}
        if finding["severity"] in (Severity.PROBLEM, Severity.WATCH) and not tables & covered:
            cost = on_a_card(
                finding["statement"].removesuffix(".").partition("; to settle it, ")[0]
            )
            step = capitalised(finding["needs"]) or questions[key].next_step
            yield Concern(finding["severity"], finding["headline"], cost, step, f"finding-{key}")


def concerns(
    tables: Mapping[str, pd.DataFrame],
    parts: Parts,
    findings: Mapping[str, Row],
    questions: Mapping[str, Question],
    suspects_anchor: str,
) -> list[Concern]:
    """Among problems, outages come first, and then what is about the whole file system."""
    suspects, outages = rows_of(tables, "suspects"), rows_of(tables, "outages")
    lists = (name for name in tables if name.endswith("suspects") and len(tables[name]))
    covered = {name for name in lists if _named(rows_of(tables, name)) <= _named(suspects)}
    answers = list(_of_findings(findings, questions, covered))
    certain = _named([row for row in suspects if row["severity"] == "act"])
    lasting: dict[int, list[Row]] = {}
    for row in outages:
        is_new = (row["kind"], row["name"]) not in certain
        if row["state"] == "open" and not row["side_effect"] and is_new:
            lasting.setdefault(row["outage"], []).append(row)
    summaries = {row["outage"]: row["summary"] for row in outages if row["summary"]}
    out = {(row["kind"], row["name"]) for rows in lasting.values() for row in rows}
    targets_of = Counter(target.server for target in parts.of_kind("target"))
    listed = [
        *(_of_outage(rows, summaries[number]) for number, rows in reversed(lasting.items())),
        *(concern for concern in answers if concern.severity == Severity.PROBLEM),
        *(_of_suspect(r, targets_of, suspects_anchor) for r in suspects if not _named([r]) <= out),
        *(concern for concern in answers if concern.severity == Severity.WATCH),
    ]
    return sorted(listed, key=lambda concern: concern.severity != Severity.PROBLEM)
