"""Which reader a file needs, told by its content."""

import re

from burstlab.base.errors import UserError
from burstlab.base.textfiles.text import decode
from burstlab.telemetry.readers import (
    job_stats,
    lctl_dl,
    lfs_df,
    lmt,
    lustre_stats,
    mmperfmon,
    table,
)
from burstlab.telemetry.readers.reading import Reading
from burstlab.telemetry.series import Series
from burstlab.telemetry.snapshots import Snapshots

_TOOLS = (lustre_stats, mmperfmon, lfs_df, lctl_dl)
_TIME_HEADING = re.compile(r"\b(date.?)?time(stamp)?\b|\bepoch\b", re.IGNORECASE)


def read_telemetry(reading: Reading, content: bytes) -> list[Series | Snapshots]:
    """Return a file's series. One log may hold the output of several tools."""
    if content.startswith(lmt.MARK):
        return [*lmt.read(reading, content)]
    text = decode(reading.path, job_stats.thinned(content))
    tools = [tool for tool in _TOOLS if tool.MARK.search(text)]
    if tools := [*tools, job_stats] if job_stats.MARK in text else tools:
        return [series for tool in tools for series in tool.read(reading, text)]
    if "job_id:" in text and "snapshot_time" in text:
        fix = "record `lctl get_param obdfilter.*.job_stats mdt.*.job_stats`, without -n"
        raise UserError(f"{reading.path} has job_stats that name no target; {fix}")
    if "snapshot_time" in text:
        fix = "record `lctl get_param obdfilter.*.stats mdt.*.md_stats` on the servers, without -n"
        raise UserError(f"{reading.path} has no statistics that name a server's target; {fix}")
    if text.strip() and not _TIME_HEADING.search(text[:100_000]):
        raise UserError(
            f"{reading.path} is no telemetry that burstlab knows: LMT's tables in SQLite, the "
            "output of `mmperfmon query`, `lctl get_param`, `lfs df` or `lctl dl -t`, or a table "
            "with a column `time`"
        )
    return [*table.read(reading, text)]
