"""The step that writes the latest triage's tables and finding."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

import pandas as pd

from burstlab.base.spans import Span
from burstlab.base.units import format_time
from burstlab.results.catalog import columns_of
from burstlab.results.findings import Verdict, answer
from burstlab.results.tables import write_table
from burstlab.search.parts import SERVER, TARGET
from burstlab.search.results import READ, SMALL, View
from burstlab.topics.triage.answer import Answer, answer_of
from burstlab.topics.triage.history import comparisons
from burstlab.topics.triage.standing import standing_of
from burstlab.topics.triage.suspect import SLOW_NOW
from burstlab.topics.triage.suspects import state_of

Row = dict[str, object]


def _totals(given: Answer) -> Iterator[Row]:
    for triage, own in zip(given.triages, comparisons(given.triages), strict=True):
        tables = triage.run.tables
        written = tables["instances"]["direction"][tables["pairs"]["instance"]] == "write"
        row: Row = {
            "run": triage.run.header.key.run,
            "start": format_time(triage.start),
            "seconds": triage.end - triage.start,
            "nodes": triage.run.header.hosts,
            "streams": triage.policy.streams,
            "write_bytes_per_s": triage.rate(View.TOTAL),
            "read_bytes_per_s": triage.rate(View.TOTAL, READ),
            "small_files_per_s": triage.small_files_per_s,
            "bytes_written": tables["pairs"]["bytes"][written].sum(),
            "ended": triage.ended,
        }
        for compared in own[:1]:
            row |= {"compared_bytes_per_s": compared.now, "usual_bytes_per_s": compared.usual}
        yield row


def _parts(given: Answer) -> Iterator[Row]:
    triage, failing = given.latest, dict[str, str]()
    for suspect in given.suspects:
        if suspect.problem != SLOW_NOW and suspect.kind in (TARGET, SERVER):
            behind = (t for t in triage.targets.values() if suspect.name in (t.name, t.server))
            failing |= {target.name: suspect.problem for target in behind}
    for name, problem in failing.items():
        target = triage.targets[name]
        described = {"server": target.server, "state": state_of(triage, target)}
        yield {
            "kind": TARGET,
            "name": name,
            "verdict": problem,
            "fullness": target.fullness,
            **described,
        }
    for part in (part for part in triage.parts if part.name not in failing):
        row = vars(part) | {
            "looks": len(part.looks),
            "low_looks": sum(part.low),
            "ratio": math.exp(part.level),
            "verdict": standing_of(part),
        }
        if part.kind == TARGET:
            target = triage.targets[part.name]
            row |= {"server": target.server, "fullness": target.fullness}
            row["state"] = state_of(triage, target)
            if part.operation != SMALL:
                row["bytes_per_s"] = median(math.exp(look.log_rate) for look in part.looks)
        yield row


def _suspects(given: Answer) -> Iterator[Row]:
    for rank, suspect in enumerate(given.suspects, 1):
        first, last = map(format_time, suspect.seen)
        yield vars(suspect) | {"rank": rank, "first_seen": first, "last_seen": last}


def run(
    study: Path,
    kept: list[Path],
    triages: Path,
    parts: Path,
    suspects: Path,
    finding: Path,
    renamed: dict[str, str],
    without: Sequence[Span] = (),
) -> None:
    given = answer_of(study, kept, renamed, without)
    rows = (_totals(given), _parts(given), _suspects(given)) if given else ((), (), ())
    for path, own in zip((triages, parts, suspects), rows, strict=True):
        write_table(path, pd.DataFrame(list(own), columns=columns_of(path.stem)))
    why = "no triage's file can be read"
    if not given and without and answer_of(study, kept, renamed):
        why = "notes leave out every triage"
    unreadable = answer(Verdict.UNKNOWN, why, "triage again")
    (given.finding() if given else unreadable).write(finding)
