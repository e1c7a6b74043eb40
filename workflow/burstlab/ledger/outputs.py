"""Turning an application's traces into a run file. Each of its outputs is an instance."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import Any

from burstlab.base.units import counted
from burstlab.formats import runfile, trace
from burstlab.formats.documents import read_document
from burstlab.formats.journal import Event
from burstlab.formats.plan import APPLICATION, Instance, Layout, Plan, Program, Writer
from burstlab.formats.sample import AT_LEAST, FAILED, OK, Sample
from burstlab.formats.seal import assemble
from burstlab.formats.trace import Written
from burstlab.ledger.half_seen import half_seen
from burstlab.ledger.openings import as_one, overlaps_joined, watched
from burstlab.machine.filesystems.base import Backend
from burstlab.machine.filesystems.registry import open_backend

_NS = 1e-9


def _reopenings_joined(of_rank: list[list[Written]]) -> list[list[Written]]:
    """One rank may open a shared file more often than the others, as to write a header first."""
    paths = [file.path for file in min(of_rank, key=len)]
    joined = []
    for own in of_rank:
        times = len(own) // len(paths)
        if [file.path for file in own] != [path for path in paths for _ in range(times)]:
            return of_rank
        joined.append([as_one(own[at : at + times]) for at in range(0, len(own), times)])
    return joined


def outputs_of(files: Sequence[Written]) -> list[list[Written]]:
    """Group the files of one pattern. Each rank's first belong together, then its second, which no
    clock can upset. Only where ranks take turns does it go by time."""
    of_rank = defaultdict(list)
    for file in sorted(files, key=lambda file: file.began_ns):
        of_rank[file.rank].append(file)
    each = _reopenings_joined(list(of_rank.values())) if files else []
    if len(set(map(len, each))) == 1:
        return [list(output) for output in zip(*each, strict=True)]
    outputs: list[dict[int, Written]] = []
    for file in sorted(files, key=lambda file: file.start_ns):
        if not outputs or file.rank in outputs[-1]:
            outputs.append({})
        outputs[-1][file.rank] = file
    return [list(output.values()) for output in outputs]


def _samples(output: list[Written], whole: bool) -> Iterator[Sample]:
    """As in the probe, `seconds` starts when the first of the host's writers did."""
    first = {file.host: file for file in sorted(output, key=lambda file: -file.began_ns)}
    for file in output:
        yield Sample(
            rank=file.rank,
            status=FAILED if file.errno else OK if whole else AT_LEAST,
            errno=file.errno,
            bytes=file.bytes,
            start=first[file.host].start_ns * _NS,
            seconds=(file.ended_ns - first[file.host].began_ns) * _NS,
            open_s=file.open_ns * _NS,
            write_s=(file.ended_ns - file.began_ns - file.fsync_ns) * _NS,
            fsync_s=file.fsync_ns * _NS,
            close_s=file.close_ns * _NS,
            cached=not file.synced,
            calls=file.calls,
        )


def _measured(
    name: str, output: list[Written], whole: bool, clients: dict[int, int], backend: Backend
) -> tuple[Instance, Event]:
    output = sorted(output, key=lambda file: file.rank)
    last = {file.path: file for file in sorted(output, key=lambda file: len(file.layout))}
    numbers = {path: number for number, path in enumerate(last)}
    before: Counter[str] = Counter()
    writers = []
    for file in output:
        # Where in a shared file a rank wrote is not known. Regions in turn stand in for that.
        offset = before[file.path]
        writers.append(Writer(clients[file.rank], 0, numbers[file.path], file.bytes, offset))
        before[file.path] += file.bytes
    size = math.ceil(before.total() / len(writers))
    instance = Instance(name, size, (Layout(),) * len(numbers), tuple(writers), 1, role=APPLICATION)
    layouts = [backend.layout_of(Path(f.path), bytes.fromhex(f.layout)) for f in last.values()]
    samples = [vars(sample) for sample in _samples(output, whole)]
    return instance, {"samples": samples, "layouts": [asdict(layout) for layout in layouts]}


def _objections(
    program: Program,
    started: list[dict[str, Any]],
    files: list[Written],
    outputs: dict[str, list[list[Written]]],
) -> Iterator[str]:
    """Yield why what was seen is not what was asked for."""
    devices = {facts["host"]: facts["devices"] for facts in started}
    for path in (file.path for file in files if file.device not in devices[file.host]):
        fix = "have it write to {output}"
        yield f"wrote {path}, which is not on the file system under test; {fix}"
    wanted, ranks = program.nodes * program.ranks_per_node, [facts["rank"] for facts in started]
    if sorted(ranks) != list(range(wanted)):
        told = f"its launcher started {len(set(ranks))} that can be told apart"
        yield f"needs {counted(wanted, 'rank')}, and {told}; correct its `launcher`"
    for output in chain(*outputs.values()):
        shared = len(output) > 1 and len({file.path for file in output}) == 1
        if shared and all(file.bytes >= file.file_bytes for file in output):
            yield (
                f"had every rank write the whole of {output[0].path}, as when each takes itself "
                "for the only one; set its `launcher` to one that fits its MPI library"
            )


def _clients(program: Program, ranks: list[dict[str, Any]]) -> tuple[list[str], dict[int, int]]:
    """Return the clients' hosts and each rank's client. On too few hosts, groups stand in."""
    hosts = list(dict.fromkeys(facts["host"] for facts in ranks))
    if len(hosts) >= program.nodes:
        return hosts, {facts["rank"]: hosts.index(facts["host"]) for facts in ranks}
    size = program.ranks_per_node
    clients = {facts["rank"]: facts["rank"] // size for facts in ranks}
    return [facts["host"] for facts in ranks[::size]], clients


def assemble_application(
    plan: Plan, index: int, job_folder: Path, interruption: str
) -> tuple[runfile.RunFile | None, str]:
    """Return the run as far as it got, and why it is not complete. `interruption` is that reason
    if the launch has left none."""
    run, folder = plan.runs[index], trace.trace_folder(job_folder, index)
    name, program = run.key.experiment, run.program
    launch, outcome = (read_document(folder / note) for note in (trace.LAUNCH, trace.OUTCOME))
    failure: str = outcome.get("failure", interruption)
    traces = trace.read_ranks(folder)
    if not (program and launch and traces):
        return None, failure or f"{name} was not started by its launcher"

    ranks = [facts for facts, _ in traces]
    records = watched([file for _, own in traces for file in own], launch["patterns"])
    files = overlaps_joined([file for file in records if file.bytes or file.errno])
    outputs = {
        kind: outputs_of([file for file in files if file.pattern == number])
        for number, kind in enumerate(program.watch)
    }
    if objection := next(_objections(program, ranks, files, outputs), ""):
        return None, failure or f"{name} {objection}"
    ended_early = bool(failure)
    missed = half_seen(records, list(chain(*outputs.values())), launch["folders"])
    if missed and not failure:
        path, why = min((path, why) for (path, _), why in missed.items())
        failure = (
            f"{name} wrote {path} in a way that cannot be timed: {why}. That output does not "
            "count; leave it out of `watch`, or have it written through write or stdio"
        )
    if unseen := [program.watch[kind] for kind in outputs if not outputs[kind]]:
        failure = failure or (
            f"{name} was not seen to write any file like {unseen[0]!r}; correct `watch` (a program "
            "that is linked statically cannot be watched)"
        )

    client_hosts, clients = _clients(program, ranks)
    backend, measured = open_backend(plan.storage), []
    for kind, series in outputs.items():
        for output in series:
            # When the application died, the slowest ranks of its last output left no record.
            whole = not ended_early or output is not series[-1] or len(output) == len(ranks)
            whole = whole or (len(series) > 1 and len(output) >= len(series[0]))
            instance, event = _measured(kind, output, whole, clients, backend)
            event["half_seen"] = any((file.path, file.start_ns) in missed for file in output)
            measured.append((instance, event))
    measured.sort(key=lambda pair: pair[1]["samples"][0]["start"])

    busy_ns = sum(file.calls_ns + file.fsync_ns for file in files if file.calls)
    spans_ns = sum(file.ended_ns - file.began_ns for file in files if file.calls)
    provenance = {
        **launch["provenance"],
        "nodes": {facts["host"]: facts["node"] for facts in ranks},
        "application": {**asdict(program), "share_in_calls": spans_ns and busy_ns / spans_ns},
    }
    begin = {"client_hosts": client_hosts, "targets": launch["targets"], "provenance": provenance}
    each = {"event": "instance", "run": 0, "cut_short": bool(failure)}
    each["rival_probe"] = outcome.get("rival_probe", False)
    events = [
        {"event": "begin", **begin},
        *({**each, **event, "instance": number} for number, (_, event) in enumerate(measured)),
        {"event": "stopped", "reason": failure},
    ]
    as_seen = replace(run, instances=tuple(instance for instance, _ in measured))
    filed = assemble(replace(plan, runs=(as_seen,), clients=len(client_hosts)), 0, events)
    return filed, filed.header.stopped_because if filed else failure
