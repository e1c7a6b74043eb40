"""What each target gave in the survey. This describes; it passes no verdict."""

from pathlib import Path

import pandas as pd

from burstlab.bursts.pairs import pairs_of, read_frame
from burstlab.formats.decisions import OTHER_STEPS
from burstlab.results.tables import read_table, write_table

PAIR_COLUMNS = ["instance", "target", "burst_bytes", "seconds"]
INSTANCE_COLUMNS = ["experiment", "direction", "counted", "job", "setting"]


def target_speeds(
    pairs: pd.DataFrame, instances: pd.DataFrame, targets: pd.DataFrame
) -> pd.DataFrame:
    """For each target, the median and the range of its jobs' median write bandwidths, at the
    heaviest load. A visit's bandwidth is all its bytes over its slowest writer's time."""
    surveyed = (instances["experiment"] == "target_survey") & (instances["direction"] == "write")
    # An adaptive survey gives its other steps of load to only a few targets.
    surveyed &= ~instances["setting"].astype("str").str.contains(OTHER_STEPS, regex=False, na=False)
    pairs = pairs[(surveyed & instances["counted"]).to_numpy(bool)[pairs["instance"]]]
    pairs = pairs.assign(
        target=pairs["target"].map(targets["name"]),
        job=pairs["instance"].map(instances["job"]),
    )
    visits = pairs.groupby(["target", "job", "instance"]).agg(
        writers=("seconds", "size"), bytes=("burst_bytes", "sum"), seconds=("seconds", "max")
    )
    visits = visits[visits["writers"] == visits.groupby("target")["writers"].transform("max")]
    rates = visits["bytes"] / visits["seconds"].astype(float)
    by_job = rates.groupby(["target", "job"]).agg(["size", "median"])
    table = by_job.groupby("target").agg(
        pairs=("size", "sum"),
        jobs=("size", "size"),
        bytes_per_s=("median", "median"),
        lowest_job_bytes_per_s=("median", "min"),
        highest_job_bytes_per_s=("median", "max"),
    )
    return table.reset_index().sort_values("bytes_per_s")


def run(pairs: Path, instances: Path, table: Path) -> None:
    rows = read_table(instances, INSTANCE_COLUMNS)
    bursts = pairs_of(pairs, PAIR_COLUMNS, rows.index[rows["experiment"] == "target_survey"])
    targets = read_frame(pairs, "targets", ["name"])
    write_table(table, target_speeds(bursts, rows, targets))
