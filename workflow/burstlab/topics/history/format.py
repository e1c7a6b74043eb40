"""The columns of an observation: one result of one benchmark at one time."""

from dataclasses import dataclass

SERIES = ["system", "probe"]
POOLED = "all"
"""In place of a probe's name, where a file system's probes are taken together."""
REPEAT = "repeat"
"""A file's column that tells several results of one probe and time apart. It is not kept."""
ANALYSED_AS = "analysed_as"
"""In an export: the row's probe in observations.csv, if it is there. It is not kept either."""
NO_HISTORY = (
    "there are no observations over time",
    "run the daily preset or repeat an experiment, on 14 days to find a fall and on 56 or more to "
    "rule one out, or import a benchmark's history with `burstlab import observations`",
)
"""The answer without data, and what would settle it."""


@dataclass(frozen=True)
class Attribute:
    label: str
    low_is_bad: bool = False
    most: float = 1e12


ATTRIBUTES = {
    "coverage_bandwidth": Attribute("Bandwidth coverage factor", low_is_bad=True),
    "coverage_iops": Attribute("IOPS coverage factor", low_is_bad=True),
    "coverage_opens": Attribute("Open coverage factor", low_is_bad=True),
    "coverage_stats": Attribute("Stat coverage factor", low_is_bad=True),
    "mds_cpu": Attribute("Metadata server CPU (%)", most=100),
    "oss_cpu": Attribute("Data server CPU (%)", most=100),
    "fullness": Attribute("Fullest target", most=1),
    "overloaded_servers": Attribute("Overloaded servers"),
    "job_radius": Attribute("Job radius"),
}
"""What else was going on during an observation (Lockwood et al. 2018, section III-A)."""

COUNTS = ("bytes", "operations", "opens", "stats", "processes")
NUMBERS = ("start", "end", "bytes_per_s", *COUNTS, *ATTRIBUTES, "empty_cells")
"""Times are epoch seconds. Every other column is text."""
