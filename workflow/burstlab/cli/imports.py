"""`import`: other tools' files into a study. Each kind loads what it needs when it runs."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from burstlab.base.batch import Batch
from burstlab.base.errors import UserError
from burstlab.base.options import Campaign, Files, FilesOrFolders, Folder, SiteZone, System, Zone
from burstlab.base.progress import track_files
from burstlab.base.terminal import note, out
from burstlab.base.units import counted, format_time
from burstlab.ledger.import_lock import import_lock

if TYPE_CHECKING:
    from burstlab.bursts.importing.rows import Sources
    from burstlab.telemetry.importing import Read

imports = typer.Typer(no_args_is_help=True, help="Add other tools' files to a study, new or not.")


def _import_runs(
    folder: Path,
    batch: Batch,
    read: Callable[[str], "Sources"],
    campaign: str | None,
    timezone: str | None,
) -> None:
    """File the runs that `read` returns, given the zone of times that have none."""
    from burstlab.bursts.importing.filing import import_sources
    from burstlab.config.model import check_campaign
    from burstlab.design.command_checks import checked_timezone
    from burstlab.design.study import Study
    from burstlab.ledger.zone import keeping_zone

    try:
        campaign = campaign and check_campaign(campaign)
    except ValueError as error:
        raise UserError(str(error)) from None
    timezone = checked_timezone(timezone)
    with import_lock(folder, note):
        study = Study.find(folder)
        sources = read(timezone or (study and study.config.analysis.timezone) or "UTC")
        with keeping_zone(folder, timezone, note):
            filed = import_sources(folder, sources, campaign, timezone)
    if not filed.added:
        return out.print(f"Nothing is new: {folder} has all of this already.{batch.counts()}")
    pairs = sum(run.pairs for run in filed.added)
    keys = {run.key for run in filed.added}
    known = f" ({filed.known_pairs:,} more were there already)" if filed.known_pairs else ""
    added = f"Imported {counted(pairs, 'row')} in {counted(len(keys), 'run')}{known}."
    if filed.replaced:
        added += f" They replace {counted(filed.replaced, 'run')} of an earlier reading."
    out.print(added + batch.counts())
    for name in sorted({key.campaign for key in keys}):
        option = "" if name == filed.study.config.campaign else f" --campaign {name}"
        out.print(f"Next: burstlab analyse {folder}{option}")


@imports.command("pairs")
def import_pairs(
    study: Folder, files: FilesOrFolders, campaign: Campaign = None, timezone: Zone = None
) -> None:
    """Import pair tables: CSV with one row for every burst, as `export pairs` writes."""
    from burstlab.bursts.importing.pairs import read_pair_tables

    batch = Batch("pairs", note)

    def read(zone: str) -> "Sources":
        return read_pair_tables(files, zone, note, batch)

    _import_runs(study, batch, read, campaign, timezone)


@imports.command("ior")
def import_ior(
    study: Folder,
    files: FilesOrFolders,
    experiment: Annotated[str, typer.Option(help="The name to file the runs under.")] = "ior",
    campaign: Campaign = None,
    timezone: Zone = None,
) -> None:
    """Import IOR's text, JSON, CSV and per-rank CSV output."""
    from burstlab.bursts.importing.ior import read_ior
    from burstlab.bursts.importing.ior_twins import refuse_twins
    from burstlab.bursts.importing.rows import LONGEST_NAME

    if not 0 < len(experiment.encode(errors="replace")) <= LONGEST_NAME:
        raise UserError(f"--experiment needs a name of 1 to {LONGEST_NAME} bytes")

    batch = Batch("ior", note)

    def read(zone: str) -> "Sources":
        sources = read_ior(files, experiment, zone, note, batch)
        refuse_twins(study, sources, campaign, experiment)
        return sources

    _import_runs(study, batch, read, campaign, timezone)


@imports.command("study")
def import_study(
    study: Folder,
    other: Annotated[Path, typer.Argument(metavar="OTHER", help="A study, which is only read.")],
    same_system: Annotated[
        bool,
        typer.Option(
            "--same-system", help="Both are of one file system, though names or mounts differ."
        ),
    ] = False,
) -> None:
    """Add another study's measurements, and count nothing twice."""
    from burstlab.cli.import_contents import amount_in_words, contents_of
    from burstlab.packing.joining.command import join_study

    joined = join_study(study, other, note, same_system)
    if amount := amount_in_words(contents_of(study, file) for file in joined.files):
        out.print(f"Added {amount} from {other}.")
    if joined.withdrawn:
        out.print(f"Added {counted(joined.withdrawn, 'withdrawn file')}, which no analysis reads.")
    if not (amount or joined.withdrawn):
        out.print(f"Nothing is new: {study} has all of this already.")
    for paragraph in joined.advice:
        out.print(paragraph)
    if joined.campaign:
        out.print(
            f"Its runs are of the campaign {joined.campaign}, and campaigns are never pooled."
        )
    if amount:
        option = f" --campaign {joined.campaign}" if joined.campaign else ""
        out.print(f"Next: burstlab analyse {study}{option}")


@imports.command("topology")
def import_topology(study: Folder, files: Files) -> None:
    """Import where the nodes are: from Slurm, xtdb2proc, or a table of coordinates and routers."""
    from burstlab.base.textfiles.text import MOST_MAP_BYTES, decode, read_bytes
    from burstlab.design.creation import create_bare
    from burstlab.design.study import Study
    from burstlab.ledger import topologies
    from burstlab.machine.topology.model import Topology, parse_topology

    with import_lock(study, note):
        opened = Study.find(study)
        settings = opened.config.analysis.topology.model_dump(exclude={"file"}) if opened else {}
        batch = Batch("topology", note)

        def read(path: Path) -> tuple[Path, bytes, Topology]:
            content = read_bytes(path, MOST_MAP_BYTES)
            return path, content, parse_topology(path, decode(path, content), **settings)

        parsed = batch.read(files, read)
        opened = opened or create_bare(study)
        for path, content, topology in parsed:
            parts = []
            if network := topology.network:
                parts.append(f"{counted(len(network.positions), 'node')} on a {network.shape}")
            if topology.routers:
                parts.append(f"the routers of {counted(len(topology.routers), 'node')}")
            new = topologies.keep(opened.folder, topologies.GIVEN, content)
            out.print(f"{'Imported' if new else 'Already there:'} {path}: {' and '.join(parts)}.")
    if counts := batch.counts():
        out.print(counts.strip())


def _telemetry_summary(path: Path, system: str, added: list["Read"]) -> str:
    from burstlab.telemetry.series import Series

    if not added:
        return f"Already there: {path}"
    every, times, contents = [own for own in added if isinstance(own, Series)], [], []
    if every:
        metrics = ", ".join(dict.fromkeys(series.metric for series in every))
        samples = counted(sum(len(series.samples) for series in every), "sample")
        times += [series.samples["time"][place] for series in every for place in (0, -1)]
        contents.append(f"{samples} of {metrics}")
    for own in added:
        if not isinstance(own, Series):
            repeats = Counter(own.listings["target"].tolist())
            what = f"{counted(len(own.jobs), 'job')} on {counted(len(repeats), 'target')}"
            times += own.listings["time"].tolist()
            contents.append(f"{counted(max(repeats.values()), 'snapshot')} of {what}")
    period = " to ".join(dict.fromkeys(map(format_time, (min(times), max(times)))))
    sources = ", ".join(dict.fromkeys(own.source for own in added))
    return f"Imported {path} ({sources}) for {system}: {' and '.join(contents)}, {period}"


@imports.command("telemetry")
def import_telemetry(
    study: Folder,
    files: Files,
    filesystem: Annotated[
        str | None,
        typer.Option(help="Of several in a file, the study's: its name there, or its mount point."),
    ] = None,
    time: Annotated[str | None, typer.Option(help="When a capture with no time was taken.")] = None,
    timezone: SiteZone = None,
    system: System = None,
) -> None:
    """Import monitoring: LMT, mmperfmon, Lustre's stats or job_stats, lfs df, lctl dl -t, CSV."""
    from burstlab.design.command_checks import checked_timezone
    from burstlab.ledger.zone import keeping_zone
    from burstlab.telemetry import importing

    checked_timezone(timezone)
    options, batch = importing.Options(timezone, time, filesystem, system), Batch("telemetry", note)
    with import_lock(study, note), keeping_zone(study, timezone, note):
        track = partial(track_files, what="Importing")
        imported = importing.import_telemetry(study, files, options, note, track, batch)
        lines = [_telemetry_summary(*of_file) for of_file in imported]
    out.print("\n".join([*lines, batch.counts().strip()]).rstrip())
