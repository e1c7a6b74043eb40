"""What the study's own workloads, and other tools, got from the file system."""

from burstlab.results.topic import (
    CRITERIA,
    WORKLOADS,
    YES_IS_TO_WATCH,
    Figure,
    Question,
    Table,
    Topic,
)
from burstlab.results.workload_results import RESULT_COLUMNS

TOPIC = Topic(
    __name__,
    when=(WORKLOADS, CRITERIA, "kept by tools"),
    optional=True,
    tables={
        "workloads": Table(
            "Each workload, operation and setting: its rate for all processes together, over jobs",
            "workload:text operation:text setting:text jobs:int bytes_per_s bytes_per_s_low "
            "bytes_per_s_high ops_per_s ops_per_s_low ops_per_s_high latency_p50_s latency_p99_s "
            "latency_p999_s longest_call_s cached:bool seconds late_ratio nodes:int processes:int "
            "failed:int unfinished:int system:text source:text",
        ),
        "workload_results": Table(
            "Each timed phase, and each imported result. Over the rate credited, `late_ratio` is "
            "that of its second half, and `whole_ratio` that of all its calls in all its time",
            f"{RESULT_COLUMNS} run:text ended:text longest_call_s late_ratio whole_ratio "
            "targets:int metadata_targets:int placed_as_asked:bool servers_evicted:bool",
        ),
        "workload_progress": Table(
            "The rate within the phases of each setting's last five jobs",
            "workload:text operation:text setting:text job:text phase:int from_s to_s "
            "bytes_per_s ops_per_s",
        ),
        "workload_targets": Table(
            "Each target or metadata target against the median one, under equal load",
            "workload:text operation:text setting:text kind:text name:text server:text jobs:int "
            "bytes_per_s ops_per_s effect effect_low effect_high verdict:text cached:bool "
            "unusable:text log_error",
        ),
    },
    findings={
        "workload_targets": Question(
            "Did a target or metadata target fall behind the others in a workload?",
            tables=("workload_targets",),
            figures=("workload_targets",),
            headlines=(
                "Some targets fell behind in the workloads",
                "No target fell behind in the workloads",
                "Whether a target fell behind in the workloads is not settled",
            ),
            severities=YES_IS_TO_WATCH,
            next_step="See who else used it then, and run `burstlab triage`",
        )
    },
    figures={
        "workload_progress": Figure(
            ("workload_progress",),
            "The rate of all processes together within each operation's fastest setting, one line "
            "for each phase. A high start is a cache that fills, a gap is a stall, and a tail at "
            "zero is the fsync.",
            when=(WORKLOADS,),
        ),
        "workload_targets": Figure(
            ("workload_targets",),
            "Each target against the median one, in the setting that loaded them most, with 95 % "
            "intervals that hold together.",
            when=(WORKLOADS,),
        ),
    },
    order=8,
)
