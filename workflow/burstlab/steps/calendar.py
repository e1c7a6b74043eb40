"""Judge whether speed follows the hour or the weekday."""

import pandas as pd

from burstlab.results.finding_files import write_finding
from burstlab.results.provenance import read_provenance
from burstlab.results.tables import read_table, write_table
from burstlab.topics.variation.calendar import (
    CYCLES,
    INSTANCE_COLUMNS,
    finding,
    local_times,
    study_cycle,
)
from burstlab.topics.variation.score_file import read_scores


def run(practical_size: float, timezone: str | None) -> None:
    zone = timezone or read_provenance()["timezone"] or "UTC"
    instances = read_table("instances", INSTANCE_COLUMNS)
    times = local_times(instances["start"], zone)
    pairs = read_scores("instance", "peb", "write").pairs
    tables = [study_cycle(instances, times, pairs[pairs["write"]], it, zone) for it in CYCLES]
    for cycle, (_, windows) in zip(CYCLES, tables, strict=True):
        write_finding(cycle.key, vars(finding(windows, cycle, zone, practical_size)))
    for name, parts in zip(("calendar", "calendar_tests"), zip(*tables, strict=True), strict=True):
        write_table(name, pd.concat(parts))
