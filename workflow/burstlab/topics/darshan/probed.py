"""The logs' mount points, and which of them are the file system that the study probed."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path

import pandas as pd

from burstlab.base.units import some_of
from burstlab.topics.darshan.format import TIMERS
from burstlab.topics.darshan.jobs import hours_unit, widths
from burstlab.topics.darshan.settings import Darshan
from burstlab.topics.darshan.store import probed_mounts


def of_system(instances: pd.DataFrame, system: str) -> pd.DataFrame:
    """Leave out what was imported from other file systems beside the study's own."""
    several = instances["system"].nunique() > 1
    return instances[instances["system"] == system] if several else instances


def of_another_type(groups: pd.DataFrame, provenance: Path) -> set[str]:
    """Return the mount points whose type the probes never met. Many machines have a `/home`, so a
    path alone does not show that logs and probes had the same one."""
    facts = json.loads(provenance.read_text())["facts"].get("filesystem_type", ())
    if not (
        probed := {kind for fact in facts for kind in fact["value"].split(" | ")} - {"unknown"}
    ):
        return set()
    typed = groups[groups["mount_type"].fillna("") != ""]
    return {*typed["mount"]} - {*typed.loc[typed["mount_type"].isin(probed), "mount"]}


def included_mounts(
    study: Path, groups: pd.DataFrame, settings: Darshan, path: str | None, provenance: Path
) -> set[str]:
    mounts = set(probed_mounts(study, list(groups["mount"].unique()), settings.mounts, path))
    return mounts if settings.mounts else mounts - of_another_type(groups, provenance)


def by_mount(
    groups: pd.DataFrame, jobs: pd.DataFrame, included: Collection[str], shown: Mapping[str, str]
) -> pd.DataFrame:
    """Return a row for each mount point, the one with the most time in I/O first."""
    job = jobs[["job", "bytes_read"]].assign(width=widths(jobs)).loc[groups["row"]]
    job = job.set_axis(groups.index)
    # An earlier release kept only a whole log's bytes read.
    whole = groups.groupby("row")["mount"].transform("nunique") == 1
    older = (job["bytes_read"] * ~groups["row"].duplicated()).where(
        whole | (job["bytes_read"] == 0)
    )
    read = groups["bytes_read"].mask(groups["from_means"], older)
    hours = groups[TIMERS].sum(axis=1) * job["width"] / 3600
    rows = groups.assign(job=job["job"], read=read, unread=groups["row"].where(read.isna()))
    of_mount = rows.assign(hours=hours).groupby("mount")
    types = groups[groups["mount_type"].fillna("") != ""].groupby("mount")["mount_type"].unique()
    table = pd.DataFrame(
        {
            "type": types.map(lambda kinds: ";".join(sorted(kinds))),
            "jobs": of_mount["job"].nunique(),
            "logs": of_mount["row"].nunique(),
            "read_bytes": of_mount["read"].sum(min_count=1),
            "written_bytes": of_mount["bytes"].sum(),
            "io_hours": of_mount["hours"].sum(min_count=1),
            "unit": hours_unit(jobs),
            "logs_reads_unknown": of_mount["unread"].nunique(),
        }
    )
    table = table.sort_values(["io_hours", "logs"], ascending=False).reset_index(names="mount")
    return table.assign(included=table["mount"].isin(included), mount=table["mount"].map(shown))


def mounts_note(study: Path, seen: Collection[str], settings: Darshan, mounts: pd.DataFrame) -> str:
    """Say which mount points there are, if one that the config names is not among them."""
    lacking = [own for own in settings.mounts if not probed_mounts(study, list(seen), [own], None)]
    if not lacking:
        return ""
    named = "some entries" if settings.anonymise else some_of(lacking)
    return f"No log has {named} of `analysis.darshan.mounts`. They have {mounts_in_words(mounts)}."


def mounts_in_words(mounts: pd.DataFrame) -> str:
    return some_of([mount for mount in mounts["mount"] if mount], 12) or "no known mount point"
