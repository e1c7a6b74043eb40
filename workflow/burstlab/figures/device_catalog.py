"""The tables and figures of iostat recordings. The Snakefile reads this."""

from burstlab.figures.stage import CarnsEntry, Stage
from burstlab.topics.iostat.kept import kept_files

TABLES = {
    "device_summary": "The devices' bytes, throughput and idle time over the whole recording",
    "device_throughput": "What all servers' devices read and wrote in each step",
    "device_distribution": "The throughput that is not exceeded for each share of the time",
    "idle_lengths": "Idle periods by length",
    "idle_periods": "Every idle period",
    "device_gaps": "When some or all servers were not recorded",
    "device_servers": "What each server recorded",
    "devices": "Every device, and whether it is counted",
    "device_files": "The recordings that were imported",
}
FIGURES = (
    CarnsEntry(
        "device_throughput",
        "devices",
        ("device_throughput", "device_summary"),
        "figure 6",
        "Reads and writes of all servers' block devices together. Nothing was recorded in the "
        "grey stretches. In the hatched ones some servers were not, so the true throughput may be "
        "higher.",
    ),
    CarnsEntry(
        "device_distribution",
        "devices",
        ("device_distribution", "idle_lengths", "device_summary"),
        "figure 7 and table III",
        "On the left, the share of the time in which throughput was at most this high. On the "
        "right, the share of the time that idle periods of each length took.",
    ),
)
DEVICES = Stage("devices", "Devices", kept_files, TABLES, FIGURES)
