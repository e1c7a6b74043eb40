"""One start of IOR, given in parts by separate commands, must not count as two jobs.

A per-rank file has no date, and nothing else that names its start, so only the times can tell.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from burstlab.base.errors import UserError
from burstlab.bursts.importing.ior import misfit
from burstlab.bursts.importing.ior_files import NAMELESS_MISFIT, rank_names
from burstlab.bursts.importing.rows import Source
from burstlab.design.study import Study
from burstlab.formats import runfile
from burstlab.formats.sample import OK
from burstlab.ledger.scan import take_inventory


@dataclass(frozen=True)
class _Start:
    file: str
    run: str
    command: str | None
    """None for a per-rank file alone, and empty for a summary CSV."""
    by_rank: bool
    phases: list[tuple[str, int]]
    """Each write's or read's direction and ranks."""
    seconds: list[float]

    @classmethod
    def of(cls, origin: dict[str, str], run: str, rows: pd.DataFrame) -> "_Start":
        rows = rows[rows["status"] == OK]
        groups, by_rank = rows.groupby("instance"), bool((rows["rank"] >= 0).all())
        ranks = groups["writers"].first() if "writers" in rows else groups.size()
        phases = list(zip(groups["direction"].first(), ranks, strict=True))
        seconds = groups["seconds"].max().astype("f4").tolist()
        return cls(origin["file"], run, origin.get("command"), by_rank, phases, seconds)

    @property
    def may_have_ranks(self) -> bool:
        return not self.command or bool(rank_names(self.command))


def _are_twins(one: _Start, other: _Start) -> bool:
    if (one.command is None) == (other.command is None) or one.phases != other.phases:
        return False
    alone, summary = (one, other) if one.command is None else (other, one)
    if summary.by_rank:
        return summary.seconds == alone.seconds
    return summary.may_have_ranks and misfit(summary.seconds, alone.seconds) <= NAMELESS_MISFIT


def _kept(run: runfile.RunFile) -> Iterator[_Start]:
    instances = pd.DataFrame(run.tables["instances"])[["direction", "writers"]]
    rows = pd.DataFrame(run.tables["pairs"]).join(instances, on="instance")
    for origin in run.provenance.get("imported", [])[:1]:
        if origin.get("tool", "").startswith("IOR"):
            yield _Start.of(origin, str(run.header.key.run), rows)


def are_twins(one: runfile.RunFile, other: runfile.RunFile) -> bool:
    return any(map(_are_twins, _kept(one), _kept(other)))


def _filed(folder: Path, campaign: str, experiment: str, known: set[str]) -> Iterator[_Start]:
    for attempt in take_inventory(folder).attempts:
        key = attempt.key
        if key.imported and (key.campaign, key.experiment) == (campaign, experiment):
            known.add(str(key.run))
            yield from _kept(runfile.read(folder / attempt.path))


def refuse_twins(
    folder: Path, sources: Sequence[Source], campaign: str | None, experiment: str
) -> None:
    new = [_Start.of(file.provenance(), file.rows["run"].iloc[0], file.rows) for file in sources]
    if not (study := Study.find(folder)) or not any(start.may_have_ranks for start in new):
        return
    known: set[str] = set()
    filed = list(_filed(folder, campaign or study.config.campaign, experiment, known))
    for source, start in zip(sources, new, strict=True):
        for old in filed if start.run not in known else ():
            if _are_twins(start, old):
                raise UserError(
                    f"{source.path} has the times of run {old.run}, which came from {old.file}, "
                    "and one start of IOR would count as two jobs; leave it out, or if it is "
                    "another start, give it another --experiment. A summary and its per-rank file "
                    "go into one command"
                )
