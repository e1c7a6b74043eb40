"""What the servers' block devices moved, as `iostat` recorded it (Carns et al. 2011, section 4)."""

from burstlab.results.topic import CARNS, Figure, Table, Topic
from burstlab.topics.iostat.kept import kept_files
from burstlab.topics.iostat.settings import Devices

TOPIC = Topic(
    __name__,
    kept=lambda study: kept_files(study.folder),
    optional=True,
    settings={"devices": Devices},
    tables={
        "device_summary": Table(
            "The devices' bytes, throughput and idle time over the whole recording",
            "start:text end:text servers:int step_s unrecorded_s counted_s partial_s "
            "read_bytes:int written_bytes:int read_share mean_bytes_per_s median_bytes_per_s "
            "highest_bytes_per_s peak_bytes_per_s idle_below_bytes_per_s "
            "share_under_third_of_peak idle_share still_share longest_idle_s",
        ),
        "device_throughput": Table(
            "What all servers' devices read and wrote in each step",
            "start:text seconds servers:int counted:bool read_bytes_per_s write_bytes_per_s "
            "read_bytes:int written_bytes:int",
        ),
        "device_distribution": Table(
            "The throughput that is not exceeded for each share of the time",
            "share_of_time read_bytes_per_s write_bytes_per_s total_bytes_per_s",
        ),
        "idle_lengths": Table(
            "Idle periods by length",
            "over_s up_to_s periods:int at_least:int seconds share_of_time",
        ),
        "idle_periods": Table("Every idle period", "start:text seconds at_least:bool"),
        "device_gaps": Table(
            "When some or all servers were not recorded", "start:text seconds kind:text"
        ),
        "device_servers": Table(
            "What each server recorded",
            "server:text start:text end:text interval_s recorded_s share_of_steps read_bytes:int "
            "written_bytes:int",
        ),
        "devices": Table(
            "Every device, and whether it is counted",
            "server:text name:text layer:text counted:bool reason:text read_bytes:int "
            "written_bytes:int",
        ),
        "device_files": Table(
            "The recordings that were imported",
            "path:text server:text name:text assumed_utc:bool left_out:text import_again:bool",
        ),
    },
    figures={
        "device_throughput": Figure(
            ("device_throughput", "device_summary"),
            "Reads and writes of all servers' block devices together. Nothing was recorded in the "
            "grey stretches. In the hatched ones some servers were not, so the true throughput "
            "may be higher.",
            counterpart="figure 6",
            over_time=True,
        ),
        "device_distribution": Figure(
            ("device_distribution", "idle_lengths", "device_summary"),
            "On the left, the share of the time in which throughput was at most this high. On the "
            "right, the share of the time that idle periods of each length took.",
            counterpart="figure 7 and table III",
        ),
    },
    paper=CARNS,
    order=60,
)
