"""Turning journalled instances into a published run file.

Rank 0 does this after each run, and the ledger does it for a job that was killed.
"""

import contextlib
import itertools
import operator
import os
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from burstlab.base.publish import publish
from burstlab.formats import runfile
from burstlab.formats.journal import Event, of_kind
from burstlab.formats.plan import Instance, Layout, Plan, Run, Target
from burstlab.formats.sample import OK, Sample


class _Rows:
    """A run file's tables, row by row."""

    def __init__(self, targets: list[Target], client_hosts: list[str]) -> None:
        self.known = {target.name: target for target in targets}
        self.client_hosts = client_hosts
        self.nodes = {host: row for row, host in enumerate(dict.fromkeys(client_hosts))}
        self.targets = {name: row for row, name in enumerate(self.known)}
        self.layouts: dict[tuple[str, ...], int] = {}
        self.instances: list[dict[str, Any]] = []
        self.pairs: list[dict[str, Any]] = []

    def target_row(self, name: str) -> int:
        self.known.setdefault(name, Target(name))
        return self.targets.setdefault(name, len(self.targets))

    def add(self, instance: Instance, event: Event) -> None:
        actual = [Layout.from_dict(fields) for fields in event["layouts"]]
        used_by: dict[int, set[str]] = defaultdict(set)
        for writer in instance.writers:
            used_by[writer.client] |= actual[writer.file].targets_holding(
                writer.offset, writer.bytes
            )
        for writer, sample in zip(instance.writers, event["samples"], strict=True):
            targets = actual[writer.file].targets
            rows = [self.target_row(name) for name in targets]
            striped = len(targets) > 1
            self.pairs.append(
                {
                    **vars(Sample(**sample)),
                    "instance": len(self.instances),
                    "client": writer.client,
                    "node": self.nodes[self.client_hosts[writer.client]],
                    "target": rows[0] if len(rows) == 1 else runfile.NONE,
                    "layout": (
                        self.layouts.setdefault(targets, len(self.layouts))
                        if striped
                        else runfile.NONE
                    ),
                    "client_targets": len(used_by[writer.client]),
                    "burst_bytes": writer.bytes,
                }
            )
        used = set().union(*used_by.values())
        self.instances.append(
            {
                **vars(instance),
                "instance": event["instance"],
                "writers": len(instance.writers),
                "shared": instance.shared,
                "default_layout": not any(asked.targets for asked in instance.files),
                "placed_as_asked": all(map(_honoured, instance.files, actual)),
                "stripe_count": max(len(layout.targets) for layout in actual),
                "stripe_bytes": max(layout.stripe_bytes for layout in actual),
                **runfile.spread_over([self.known[name].server for name in used]),
                "rival_probe": event["rival_probe"],
                "files": instance.file_count,
                "device_bytes": event.get("device_bytes", 0),  # Applications have none.
            }
        )

    def tables(self) -> dict[str, runfile.Table]:
        rows: dict[str, list[dict[str, Any]]] = {
            "nodes": [{"name": name} for name in self.nodes],
            "targets": [vars(self.known[name]) for name in self.targets],
            "instances": self.instances,
            "pairs": self.pairs,
            "layouts": [
                {"layout": number, "target": self.targets[name]}
                for names, number in self.layouts.items()
                for name in names
            ],
        }
        return {name: runfile.table_from_rows(name, rows[name]) for name in rows}


def _honoured(asked: Layout, actual: Layout) -> bool:
    if not asked.targets:
        return True
    same_chunks = len(asked.targets) == 1 or asked.stripe_bytes == actual.stripe_bytes
    return asked.targets == actual.targets and same_chunks


def _skipped(run: Run, passed_over: list[Event]) -> list[dict[str, str]]:
    return [
        {"setting": it.setting, "direction": it.direction, "reason": event["reason"]}
        for event in passed_over
        for it in [run.instances[event["instance"]]]
    ]


def assemble(plan: Plan, index: int, events: list[Event]) -> runfile.RunFile | None:
    """Run `index` of the plan as far as it got, or None if no instance of it finished."""
    run = plan.runs[index]
    measured = [event for event in of_kind(events, "instance") if event["run"] == index]
    if not measured:
        return None
    (begin,) = of_kind(events, "begin")
    targets = {fields["name"]: Target(**fields) for fields in begin["targets"]}
    for refusal in of_kind(events[: events.index(measured[-1])], "refused"):
        for name, reason in refusal["targets"].items():
            targets[name] = replace(targets.get(name, Target(name)), unusable=reason)
    rows = _Rows(list(targets.values()), begin["client_hosts"])
    for event in measured:
        detour = event.get("detour")
        rows.add(Instance.from_dict(detour) if detour else run.instances[event["instance"]], event)

    passed_over = [event for event in of_kind(events, "passed_over") if event["run"] == index]
    cut_short = any(event["cut_short"] for event in measured)
    finished = len(measured) + len(passed_over) == len(run.instances) and not cut_short
    usable = any(all(s["status"] == OK for s in event["samples"]) for event in measured)
    if not finished:
        reason = of_kind(events, "stopped")[0]["reason"]
    else:
        errors = {os.strerror(s["errno"]) for e in measured for s in e["samples"] if s["errno"]}
        reason = (
            "" if usable else f"every instance had a failed burst ({', '.join(sorted(errors))})"
        )
    header = runfile.Header(
        key=run.key,
        job=plan.job,
        system=plan.storage.system,
        backend=plan.storage.backend,
        complete=finished and usable,
        planned_instances=len(run.instances),
        clients=plan.clients,
        hosts=len(rows.nodes),
        stopped_because=reason,
    )
    provenance = {**plan.provenance, **begin["provenance"], "run_seed": run.seed}
    if skipped := _skipped(run, passed_over):
        provenance["skipped"] = skipped
    return runfile.RunFile(header, rows.tables(), provenance)


def file_attempt(measurements: Path, run: runfile.RunFile, covers: Callable[[Path], bool]) -> Path:
    """Publish under the first free attempt number, unless an earlier attempt `covers` this one."""
    content = runfile.to_bytes(run)
    attempts = itertools.count(1)
    while True:
        path = run.header.key.path(measurements, next(attempts))
        with contextlib.suppress(FileExistsError):
            if not path.exists():
                publish(path, content)
                return path
        if covers(path):
            return path


def file_run(measurements: Path, run: runfile.RunFile) -> Path:
    """Filing a job's attempt again adds nothing.

    A job that was taken for dead and went on has more to file than was saved from its journal.
    """

    def covers(path: Path) -> bool:
        try:
            there = runfile.read(path)
        except runfile.UnreadableRunFile:
            return False
        pairs = (len(it.tables["pairs"]["rank"]) for it in (there, run))
        return there.header.job == run.header.job and bool(operator.ge(*pairs))

    return file_attempt(measurements, run, covers)
