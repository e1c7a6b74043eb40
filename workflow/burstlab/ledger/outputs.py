"""Turning an application's traces into a run file. Each of its outputs is an instance."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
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
from burstlab.machine.filesystems.base import Backend
from burstlab.machine.filesystems.registry import open_backend

_NS = 1e-9


def _as_one(openings: Sequence[Written]) -> Written:
    added = ("open_ns", "calls_ns", "fsync_ns", "close_ns", "calls", "bytes")
    sums: dict[str, Any] = {name: sum(getattr(it, name) for it in openings) for name in added}
    return replace(
        openings[-1],
        start_ns=openings[0].start_ns,
        began_ns=openings[0].began_ns,
        errno=max(it.errno for it in openings),
        **sums,
    )


def _reopenings_joined(of_rank: list[list[Written]]) -> list[list[Written]]:
    """One rank may open a shared file more often than the others, as to write a header first."""
    paths = [it.path for it in min(of_rank, key=len)]
    joined = []
    for own in of_rank:
        times = len(own) // len(paths)
        if [it.path for it in own] != [path for path in paths for _ in range(times)]:
            return of_rank
        joined.append([_as_one(own[at : at + times]) for at in range(0, len(own), times)])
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
    first = {it.host: it for it in sorted(output, key=lambda it: -it.began_ns)}
    for it in output:
        yield Sample(
            rank=it.rank,
            status=FAILED if it.errno else OK if whole else AT_LEAST,
            errno=it.errno,
            bytes=it.bytes,
            start=first[it.host].start_ns * _NS,
            seconds=(it.ended_ns - first[it.host].began_ns) * _NS,
            open_s=it.open_ns * _NS,
            write_s=(it.ended_ns - it.began_ns - it.fsync_ns) * _NS,
            fsync_s=it.fsync_ns * _NS,
            close_s=it.close_ns * _NS,
            cached=not it.synced,
            calls=it.calls,
        )


def _measured(
    name: str, output: list[Written], whole: bool, clients: dict[int, int], backend: Backend
) -> tuple[Instance, Event]:
    output = sorted(output, key=lambda it: it.rank)
    last = {it.path: it for it in sorted(output, key=lambda it: len(it.layout))}
    files = {path: number for number, path in enumerate(last)}
    before: Counter[str] = Counter()
    writers = []
    for it in output:
        # Where in a shared file a rank wrote is not known. Regions in turn stand in for that.
        writers.append(Writer(clients[it.rank], 0, files[it.path], it.bytes, before[it.path]))
        before[it.path] += it.bytes
    size = math.ceil(before.total() / len(writers))
    instance = Instance(name, size, (Layout(),) * len(files), tuple(writers), 1, role=APPLICATION)
    layouts = [backend.layout_of(Path(it.path), bytes.fromhex(it.layout)) for it in last.values()]
    samples = [vars(sample) for sample in _samples(output, whole)]
    return instance, {"samples": samples, "layouts": [asdict(it) for it in layouts]}


def _objections(
    program: Program, ranks: list[dict[str, Any]], outputs: dict[str, list[list[Written]]]
) -> Iterator[str]:
    """Why what was seen is not what was asked for."""
    wanted = program.nodes * program.ranks_per_node
    if sorted(facts["rank"] for facts in ranks) != list(range(wanted)):
        yield (
            f"needs {counted(wanted, 'rank')}, and its launcher started "
            f"{len({it['rank'] for it in ranks})} that can be told apart; correct its `launcher`"
        )
    for output in (output for found in outputs.values() for output in found):
        shared = len(output) > 1 and len({it.path for it in output}) == 1
        if shared and all(it.bytes >= it.file_bytes for it in output):
            yield (
                f"had every rank write the whole of {output[0].path}, as when each takes itself "
                "for the only one; set its `launcher` to one that fits its MPI library"
            )


def _begin(program: Program, ranks: list[dict[str, Any]]) -> tuple[list[str], dict[int, int]]:
    """The clients' hosts, and each rank's client. On too few hosts, groups of ranks stand in."""
    hosts = list(dict.fromkeys(facts["host"] for facts in ranks))
    if len(hosts) >= program.nodes:
        return hosts, {facts["rank"]: hosts.index(facts["host"]) for facts in ranks}
    size = program.ranks_per_node
    return [it["host"] for it in ranks[::size]], {it["rank"]: it["rank"] // size for it in ranks}


def assemble_application(
    plan: Plan, index: int, job_folder: Path, interruption: str
) -> tuple[runfile.RunFile | None, str]:
    """The run as far as it got, and why it is not complete. `interruption` is that reason if the
    launch has left none."""
    run, folder = plan.runs[index], trace.trace_folder(job_folder, index)
    name, program = run.key.experiment, run.program
    launch, outcome = (read_document(folder / it) for it in (trace.LAUNCH, trace.OUTCOME))
    failure: str = outcome.get("failure", interruption)
    found = trace.read_ranks(folder)
    if not (program and launch and found):
        return None, failure or f"{name} was not started by its launcher"

    ranks = [facts for facts, _ in found]
    files = [it for _, own in found for it in own if it.bytes or it.errno]
    stray = [it for facts, own in found for it in own if it.device not in facts["devices"]]
    outputs = {
        kind: outputs_of([it for it in files if it.pattern == number])
        for number, kind in enumerate(program.watch)
    }
    objections = [
        f"wrote {it.path}, which is not on the file system under test; have it write to {{output}}"
        for it in stray
    ]
    if objection := next(iter([*objections, *_objections(program, ranks, outputs)]), ""):
        return None, failure or f"{name} {objection}"
    ended_early = bool(failure)
    if unseen := [program.watch[kind] for kind in outputs if not outputs[kind]]:
        failure = failure or (
            f"{name} was not seen to write any file like {unseen[0]!r}; correct `watch` (a program "
            "that is linked statically, or writes through mmap or aio, cannot be watched)"
        )

    client_hosts, clients = _begin(program, ranks)
    backend, measured = open_backend(plan.storage), []
    for kind, series in outputs.items():
        for output in series:
            # When the application died, the slowest ranks of its last output left no record.
            whole = not ended_early or output is not series[-1] or len(output) == len(ranks)
            whole = whole or (len(series) > 1 and len(output) >= len(series[0]))
            measured.append(_measured(kind, output, whole, clients, backend))
    measured.sort(key=lambda it: it[1]["samples"][0]["start"])

    busy_ns = sum(it.calls_ns + it.fsync_ns for it in files if it.calls)
    spans_ns = sum(it.ended_ns - it.began_ns for it in files if it.calls)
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
