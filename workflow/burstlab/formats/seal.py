"""Turning journalled instances into a published run file.

Rank 0 does this after each run, and the ledger does it for a job that was killed.
"""

import contextlib
import itertools
import json
import os
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from burstlab.base.publish import publish
from burstlab.base.units import some_of
from burstlab.formats import runfile
from burstlab.formats.aggregation import PLAIN
from burstlab.formats.journal import Event, of_kind
from burstlab.formats.phase_tables import phase_tables
from burstlab.formats.plan import Instance, Layout, Plan, Run, Target
from burstlab.formats.sample import OK, Sample


def _as_run(run: Run, event: Event) -> Instance:
    detour = event.get("detour")
    instance = Instance.from_dict(detour) if detour else run.instances[event["instance"]]
    if not (phase := event.get("phase")):
        return instance
    moved = zip(instance.writers, phase["clients"], strict=True)
    writers = tuple(replace(writer, client=client) for writer, client in moved)
    return replace(instance, direction=phase["operation"], writers=writers)


def _tables(
    run: Run, measured: list[Event], known: dict[str, Target], client_hosts: list[str]
) -> dict[str, runfile.Table]:
    nodes = {host: row for row, host in enumerate(dict.fromkeys(client_hosts))}
    row_of = {name: row for row, name in enumerate(known)}
    instances, pairs, placed = [], [], []
    for number, event in enumerate(measured):
        instance = _as_run(run, event)
        actual = [Layout.from_dict(fields) for fields in event["layouts"]]
        bursts, together = [], event["samples"][0].get("together") or {}
        moved = together.get("io_bytes") or [0] * len(instance.writers)
        for writer, sample, io_bytes in zip(instance.writers, event["samples"], moved, strict=True):
            layout = actual[writer.file]
            stripes = tuple(row_of.setdefault(name, len(row_of)) for name in layout.targets)
            reached = layout.targets_holding(writer.offset, writer.bytes)
            bursts.append((writer.client, stripes, [row_of[name] for name in reached]))
            planned = {"instance": number, "client": writer.client, "burst_bytes": writer.bytes}
            node = nodes[client_hosts[writer.client]]
            pairs.append({**vars(Sample(**sample)), **planned, "node": node, "io_bytes": io_bytes})
        placed.append(bursts)
        described = {
            "instance": event["instance"],
            "writers": len(instance.writers),
            "shared": instance.shared,
            "default_layout": not any(asked.targets for asked in instance.files),
            "placed_as_asked": all(map(_honoured, instance.files, actual)),
            "stripe_count": max(len(layout.targets) for layout in actual),
            "stripe_bytes": max(layout.stripe_bytes for layout in actual),
            "rival_probe": event["rival_probe"],
            "files": instance.file_count,
            "device_bytes": event.get("device_bytes", 0),  # Applications have none.
            "aggregation": together.get("aggregation", ""),
            "half_seen": event.get("half_seen", False),
            "io_ranks": sum(size > 0 for size in moved),
        }
        instances.append(vars(instance) | described)
    targets = [known.get(name, Target(name)) for name in row_of]
    spread, places, layouts = runfile.placement(placed, [target.server for target in targets])
    described_instances = runfile.table_from_rows("instances", instances, **spread)
    tables = {
        "nodes": {"name": np.array(list(nodes), str)},
        "targets": runfile.table_of_targets(targets),
        "instances": described_instances,
        "pairs": runfile.table_from_rows("pairs", pairs, **places),
        "layouts": layouts,
    }
    if timed := [event["phase"] for event in measured if event.get("phase")]:
        return tables | phase_tables(timed, [pair["rank"] for pair in pairs])
    # Only the journals of method 1 do not say.
    return tables | {"instances": runfile.with_true_names(described_instances, PLAIN)}


def _mpi_io(run: Run, measured: list[Event]) -> list[dict[str, Any]]:
    """List each way in which MPI-IO was set up, with the instances that it was used for."""
    ways = defaultdict(list)
    for event in measured:
        if together := event["samples"][0].get("together"):
            planned = run.instances[event["instance"]]
            way = {"interface": planned.interface, "direction": planned.direction, **together}
            del way["io_bytes"]
            ways[json.dumps(way)].append(event["instance"])
    return [{**json.loads(way), "instances": instances} for way, instances in ways.items()]


def _honoured(asked: Layout, actual: Layout) -> bool:
    same_chunks = len(asked.targets) == 1 or asked.stripe_bytes == actual.stripe_bytes
    return not asked.targets or (asked.targets == actual.targets and same_chunks)


def _strays(plan: Plan, measured: list[Event]) -> list[str]:
    """Return a sentence on files that lay on targets which the plan left out, if any did."""
    used = {name for event in measured for layout in event["layouts"] for name in layout["targets"]}
    out = [t.name for t in plan.targets if t.name in used and t.unusable and not t.for_default]
    return [f"Files lay on {some_of(out)}, which the plan left out"] if out else []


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
    passed_over = [event for event in of_kind(events, "passed_over") if event["run"] == index]
    cut_short = any(event["cut_short"] for event in measured)
    ended = [event for event in measured if not event.get("phase") or event["phase"]["is_last"]]
    finished = len(ended) + len(passed_over) == len(run.instances) and not cut_short
    finished |= bool(searched := of_kind(events, "searched"))
    usable = any(all(s["status"] == OK for s in event["samples"]) for event in measured)
    reason = "" if finished else of_kind(events, "stopped")[0]["reason"]
    if finished and not usable:
        errors = {os.strerror(s["errno"]) for e in measured for s in e["samples"] if s["errno"]}
        reason = f"every instance had a failed burst ({', '.join(sorted(errors))})"
    system, backend, complete = plan.storage.system, plan.storage.backend, finished and usable
    size = len(run.instances) or len(measured), plan.clients, len(set(begin["client_hosts"]))
    header = runfile.Header(run.key, plan.job, system, backend, complete, *size, reason)
    provenance = {**plan.provenance, **begin["provenance"], "run_seed": run.seed}
    if run.policy:
        provenance["search"] = {
            **{key: value for event in searched for key, value in event.items() if key != "event"},
            "policy": asdict(run.policy),
            "decisions": [[e["left_s"], e["why"]] for e in of_kind(events, "decision")],
            "hosts": begin["client_hosts"],
            "degraded": [name for name, target in targets.items() if target.degraded],
        }
    if ways := _mpi_io(run, measured):
        provenance["mpi_io"] = ways
    for event in passed_over:
        instance = run.instances[event["instance"]]
        skipped = {"setting": instance.setting, "direction": instance.direction}
        provenance.setdefault("skipped", []).append({**skipped, "reason": event["reason"]})
    tables = _tables(run, measured, targets, begin["client_hosts"])
    until = events[: events.index(measured[-1])]
    cautions = [e["text"] for e in of_kind(until, "caution") if e.get("run", index) == index]
    if cautions := [*dict.fromkeys(cautions), *_strays(plan, measured)]:
        provenance["cautions"] = cautions
    return runfile.RunFile(header, tables, provenance)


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
    """Publish a job's attempt. Doing so again adds nothing.

    A job that was taken for dead and went on has more to file than was saved from its journal."""

    def covers(path: Path) -> bool:
        try:
            there = runfile.read(path)
        except runfile.UnreadableRunFile:
            return False
        has_all = len(there.tables["pairs"]["rank"]) >= len(run.tables["pairs"]["rank"])
        return there.header.job == run.header.job and has_all

    return file_attempt(measurements, run, covers)
