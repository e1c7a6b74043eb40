"""`import`: other people's files into a study."""

from collections.abc import Callable, Sequence
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.base.terminal import note, out, progress_bar
from burstlab.base.textfiles.text import MOST_MAP_BYTES, decode, read_bytes
from burstlab.base.units import counted
from burstlab.bursts.importing import filing
from burstlab.bursts.importing.ior import read_ior
from burstlab.bursts.importing.ior_twins import refuse_twins
from burstlab.bursts.importing.pairs import read_pairs
from burstlab.bursts.importing.rows import LONGEST_NAME, Source
from burstlab.config.model import check_campaign
from burstlab.design.command_checks import checked_timezone
from burstlab.design.creation import create_bare
from burstlab.design.study import Study
from burstlab.ledger import topologies
from burstlab.ledger.zone import keeping_zone
from burstlab.machine.topology.model import parse_topology


def _import(
    folder: Path,
    read: Callable[[str], list[Source]],
    campaign: str | None,
    timezone: str | None,
) -> None:
    """`read` takes the zone of times that have none."""
    try:
        campaign = campaign and check_campaign(campaign)
    except ValueError as error:
        raise UserError(str(error)) from None
    timezone = checked_timezone(timezone)
    study = Study.find(folder)
    sources = read(timezone or (study and study.config.analysis.timezone) or "UTC")
    with keeping_zone(folder, timezone, note), progress_bar() as bar:
        outcome = filing.import_sources(
            folder, sources, campaign, timezone, lambda it: bar.track(it, description="Importing")
        )
    if not outcome.added:
        out.print(f"Nothing is new: {folder} has all of this already.")
        return
    pairs = sum(len(run.tables["pairs"]["rank"]) for run in outcome.added)
    keys = {run.header.key for run in outcome.added}
    known = f" ({outcome.known_pairs:,} more were there already)" if outcome.known_pairs else ""
    out.print(f"Imported {counted(pairs, 'row')} in {counted(len(keys), 'run')}{known}.")
    for name in sorted({key.campaign for key in keys}):
        option = f" --campaign {name}" * (name != outcome.study.config.campaign)
        out.print(f"Next: burstlab analyse {folder}{option}")


def import_pairs(
    folder: Path, files: Sequence[Path], campaign: str | None, timezone: str | None
) -> None:
    _import(folder, lambda zone: [read_pairs(it, zone, note) for it in files], campaign, timezone)


def import_ior(
    folder: Path, files: Sequence[Path], experiment: str, campaign: str | None, timezone: str | None
) -> None:
    if not 0 < len(experiment.encode(errors="replace")) <= LONGEST_NAME:
        raise UserError(f"--experiment needs a name of 1 to {LONGEST_NAME} bytes")

    def read(zone: str) -> list[Source]:
        sources = read_ior(files, experiment, zone, note)
        refuse_twins(folder, sources, campaign, experiment)
        return sources

    _import(folder, read, campaign, timezone)


def import_topology(folder: Path, files: Sequence[Path]) -> None:
    study = Study.find(folder)
    settings = study.config.analysis.topology.model_dump(exclude={"file"}) if study else {}
    contents = [read_bytes(path, MOST_MAP_BYTES) for path in files]
    found = [
        parse_topology(path, decode(path, content), **settings)
        for path, content in zip(files, contents, strict=True)
    ]
    study = study or create_bare(folder)
    for path, content, topology in zip(files, contents, found, strict=True):
        said = []
        if network := topology.network:
            said.append(f"{counted(len(network.positions), 'node')} on a {network.shape}")
        if topology.routers:
            said.append(f"the routers of {counted(len(topology.routers), 'node')}")
        new = topologies.keep(study.folder, topologies.GIVEN, content)
        out.print(f"{'Imported' if new else 'Already there:'} {path}: {' and '.join(said)}.")
