"""What was measured, by the runs themselves and by the configs that their plans froze."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from burstlab.base.units import counted, format_duration, format_size, listed, parse_duration
from burstlab.formats.aggregation import COLLECTIVE
from burstlab.formats.plan import APPLICATION, HDF5, MPI_IO, POSIX, SYNTHETIC
from burstlab.report.methods.evidence import Evidence, markdown_table, period, sentences
from burstlab.report.methods.references import CARNS, LOCKWOOD, XIE

_DESIGNS = {
    "single_pipeline": "One client to one target",
    "target_saturation": "Several clients to one target",
    "server_saturation": "Several clients to the targets of one server",
    "striping": "One client's processes to striped files",
    "fan_out": "One client's processes, each to a target of its own",
    "many_pairs": "Each client to a target of its own",
    "write_sharing": "Several clients to one file, and to a file each, on one target",
    "time_series": "A few clients to a few targets in turn, at a set interval",
    "locality": "Each of a job's nodes to a target of its own",
    "target_survey": "A few clients to every target, a handful at a time",
    "daily": "All processes in each of several I/O motifs, once a day",
    "daily_targets": "Visits to every target, each day",
    "layouts": "The same output in each of several file layouts",
    "file_creation": "Small new files, all in one directory",
    "hacc_io": "A kernel with the pattern of HACC's checkpoint",
    "xgc_io": "A kernel with the pattern of XGC's output",
    "lammps": "LAMMPS, writing restart files",
}
_AFTER = {
    XIE: {
        *("single_pipeline", "target_saturation", "server_saturation", "striping", "fan_out"),
        *("many_pairs", "write_sharing", "time_series", "locality", "hacc_io", "xgc_io"),
    },
    LOCKWOOD: {"daily"},
    CARNS: {"file_creation"},
}
_MOTIFS = {
    "fpp": "a file per process in small transfers",
    "hacc": "nine arrays to a file per process, as in HACC",
    "shared": "one shared file in small transfers",
    "vpic": "eight datasets of one HDF5 file, as in VPIC",
}
_INTERFACES = {POSIX: "POSIX", MPI_IO: "MPI-IO", HDF5: "HDF5"}
_MOST_VALUES, _MOST_ROWS = 6, 40


def _values(values: pd.Series, show: Callable[[Any], str] = "{:,.0f}".format) -> str:
    own = list(dict.fromkeys(map(show, sorted(values.dropna().unique()))))
    return ", ".join(own) if len(own) <= _MOST_VALUES else f"{own[0]} to {own[-1]}"


def _how(rows: pd.DataFrame, imported: bool) -> str:
    """Return the directions and interfaces, such as `write; POSIX, collective MPI-IO`."""
    ways = rows[["interface", "aggregation", "direct"]].fillna("").drop_duplicates()
    names = [
        sentences(kind == COLLECTIVE and kind, _INTERFACES.get(interface), direct and "(direct)")
        for interface, kind, direct in ways.itertuples(index=False)
    ]
    directions = listed(sorted(rows["direction"].unique())[::-1])
    if imported and set(names) == {_INTERFACES[POSIX]}:  # Also where the file named none.
        return directions
    return f"{directions}; {', '.join(sorted(set(names)))}"


def _designs(study: Evidence, imported: bool) -> str:
    instances, runs = (rows[rows["imported"] == imported] for rows in (study.instances, study.runs))
    run_counts, rows = runs.groupby("experiment")["run"].nunique(), []
    groups = list(instances.groupby("experiment"))
    for name, own in groups[:_MOST_ROWS]:
        other = "An application" if (own["role"] == APPLICATION).any() else "A custom design"
        counts = run_counts[name], own["job"].nunique(), len(own)
        rows.append(
            [
                study.plain(name),
                *([] if imported else [_DESIGNS.get(str(name), other)]),
                *(f"{count:,}" for count in counts),
                *(_values(own[column]) for column in ("clients", "writers")),
                _values(own["burst_bytes"], format_size),
                _how(own, imported),
            ]
        )
    header = ["Runs", "Jobs", "Instances", "Clients", "Processes", "Burst size", "I/O"]
    table = markdown_table(["Experiment", *([] if imported else ["Design"]), *header], rows)
    more = len(groups) - len(rows)
    return f"{table}\n\nAnd {counted(more, 'more experiment')}." if more else table


def _amount(study: Evidence, imported: bool) -> str:
    instances, runs = (rows[rows["imported"] == imported] for rows in (study.instances, study.runs))
    return (
        f"{counted(int(instances['writers'].sum()), 'burst')} "
        f"({format_size(instances['bytes'].sum())}) in {counted(len(instances), 'instance')} and "
        f"{counted(runs['job'].nunique(), 'job')}, {period(runs['start'], runs['end'])}"
    )


def _parts(study: Evidence, own: pd.DataFrame) -> str:
    targets = study.table("targets", "target", "server", "unusable")
    targets = targets[targets["unusable"].isna()]
    if targets.empty:
        return "The placement of files on storage targets was not known."
    servers = targets["server"].nunique()
    return sentences(
        f"The analysis covers {counted(targets['target'].nunique(), 'storage target')}"
        + (f" behind {counted(servers, 'server')}." if servers else "."),
        (own["backend"] == "directories").any() and "Directories stood for the targets.",
        own["shared_device"].any() and "Several of them lay on one device.",
    )


def _frozen(study: Evidence) -> Iterator[str]:
    """Say what the plans fixed. Today's config may differ."""
    jobs, configs = study.provenance["jobs"].values(), study.provenance["configs"]
    seeds = sorted({str(job["seed"]) for job in jobs if "seed" in job})
    yield (
        "Unless a design sets them, the order of instances and the pairing of clients with "
        "targets were drawn at random "
        + (f"(seed{'s' * (len(seeds) > 1)} {study.some(seeds)}) " if seeds else "")
        + "and fixed before each job began."
    )
    queued = (job for job in jobs if job.get("scheduler") not in (None, "", "none"))
    batch = [configs[job["config"]].get("scheduler", {}) for job in queued]
    if batch and all(own.get("exclusive") for own in batch):
        yield "Batch jobs asked for whole nodes."
    spacings = (own.get("scheduler", {}).get("spacing") or "0" for own in configs)
    if spacing_s := min(map(parse_duration, spacings), default=0):
        yield f"Jobs were set to be at least {format_duration(spacing_s)} apart."
    for name in sorted({name for job in jobs for name in job.get("adaptive", ())}):
        yield (
            f"{study.plain(name)} was adaptive: after its first job it returned only to the "
            "targets that were not yet settled, beside controls that had passed."
        )


def _motifs(own: pd.DataFrame) -> str:
    """A motif that the config asks for may have been skipped."""
    settings = own.loc[own["experiment"] == "daily", "setting"].unique()
    measured = {setting.partition(";")[0].removeprefix("motif=") for setting in settings}
    motifs = [words for name, words in _MOTIFS.items() if name in measured]
    return f"The daily motifs were {'; '.join(motifs)}." if motifs else ""


def _timing(own: pd.DataFrame) -> str:
    probes, reads = own[own["role"] != APPLICATION], own[own["direction"] == "read"]
    cached = int(reads["cached"].astype(bool).sum())
    return sentences(
        len(probes)
        and "The processes of an instance met at an MPI barrier, and each was timed from there to "
        "the end of its `fsync` or its last read. The data was random, and so incompressible.",
        (probes["interface"] != POSIX).any()
        and "Through MPI-IO or HDF5, a burst lasted until every rank had synced the file.",
        len(reads) and "Reads were of files that had been written just before and then evicted.",
        cached
        and f"For {cached:,} of {counted(len(reads), 'reading instance')} the eviction could not "
        "be confirmed; these are marked as cached, and were never pooled with the others.",
        len(own) > len(probes)
        and "Applications ran unchanged, and a preloaded library timed each of their output files "
        "from its opening to its last closing.",
    )


def own_runs(study: Evidence) -> Iterator[str]:
    if (own := study.instances[~study.instances["imported"]]).empty:
        return
    simulated, names = (own["backend"] == SYNTHETIC).all(), set(own["experiment"])
    after = [paper for paper, designs in _AFTER.items() if names & designs]
    yield sentences(
        f"We {'generated synthetic data for' if simulated else 'measured'} "
        f"{study.systems(own['system'].unique())} with burstlab: {_amount(study, False)}.",
        "A *burst* is one process's write or read, and an *instance* one synchronised set of "
        "bursts. A *run* goes through an experiment's settings in one or more rounds, and a *job* "
        "is one MPI launch, with one run each of one or more experiments.",
        _parts(study, own),
        own["shared_hosts"].any() and "In some or all jobs, several clients shared a host.",
        after and f"The designs follow, in part, those of earlier studies ({'; '.join(after)}).",
    )
    yield _designs(study, False)
    yield sentences(not simulated and _timing(own), *_frozen(study), _motifs(own))


def imported_runs(study: Evidence) -> Iterator[str]:
    if (own := study.instances[study.instances["imported"]]).empty:
        return
    sources = (source for run in study.provenance["runs"] for source in run.get("imported", ()))
    files = {source.get("sha256"): source.get("tool", "") for source in sources}
    kinds = [
        f"{counted(count, 'file')} of {study.plain(tool)}" if tool else counted(count, "table")
        for tool, count in sorted(Counter(files.values()).items())
    ]
    yield (
        f"From {listed(kinds)} we imported results on {study.systems(own['system'].unique())}: "
        f"{_amount(study, True)}. An *instance* is one synchronised set of processes' writes or "
        "reads (*bursts*). They were timed by whatever produced those files, and the software of "
        "their nodes is not recorded."
    )
    yield _designs(study, True)


def workloads(study: Evidence) -> Iterator[str]:
    columns = "system", "workload", "operation", "setting", "job", "start", "nodes", "processes"
    rows = study.table("workload_results", *columns, "source")
    for source, own in rows.groupby("source"):
        amount = f"{counted(len(own), 'result')} in {counted(own['job'].nunique(), 'job')}"
        where = f"{study.systems(own['system'].unique())}: {amount}, {period(own['start'])}"
        if source == "burstlab":
            yield (
                f"We ran workloads with burstlab on {where}. Each operation began at an MPI "
                "barrier, and writes were timed to the end of their `fsync`. Where some processes "
                "ended before others, only the calls made while all were running were credited."
            )
        else:
            yield f"We imported the output of {study.plain(source)} on {where}."
        described = [
            [
                study.plain(name),
                study.some(each["operation"]),
                each["setting"].nunique(),
                *(_values(each[column]) or "unknown" for column in ("nodes", "processes")),
            ]
            for name, each in list(own.groupby("workload"))[:_MOST_ROWS]
        ]
        yield markdown_table(
            ["Workload", "Operations", "Settings", "Nodes", "Processes"], described
        )


def triages(study: Evidence) -> Iterator[str]:
    if len(rows := study.table("triages", "start", "nodes")):
        yield (
            f"{counted(len(rows), 'triage job')} of up to "
            f"{counted(int(rows['nodes'].max()), 'node')} ran {period(rows['start'])}. Such a job "
            "loads every target, returns to those that looked slow, and holds each against peers "
            "that were measured at about the same time. Since it chooses what it measures, its "
            "results were pooled with no others."
        )
