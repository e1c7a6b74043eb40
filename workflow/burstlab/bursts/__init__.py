"""From run files to one row for each instance, and ways to get runs without measuring."""

from burstlab.bursts.facts import FACT_COLUMNS
from burstlab.results.topic import Table, Topic

TOPIC = Topic(
    __name__,
    tables={
        "instances": Table(
            "Every instance",
            "experiment:text run:text instance:int writers:int bytes:int seconds "
            "aggregate_bytes_per_s eab gain_drop_1 gain_drop_2 gain_drop_all node_bytes_per_s eb "
            "median_pair_bytes_per_s status:text counted:bool campaign:text job:text attempt:int "
            "round:int start:text system:text backend:text setting:text direction:text "
            "size_bytes:int burst_bytes:int clients:int targets:int servers:int stripe_count:int "
            "stripe_bytes:int shared:bool default_layout:bool placed_as_asked:bool direct:bool "
            "transfer_bytes:int cached:bool shared_hosts:bool shared_device:bool "
            "most_on_a_server:int fewest_on_a_server:int pool:text role:text interface:text "
            "files:int unsynced_s open_s create_s calls:int device_bytes:int stagger_s gain_proven "
            "aggregation:text io_ranks:int half_seen:bool",
        ),
        "targets": Table(
            "The targets, with each server and state that they had. `tier` is blank for the "
            "hardware that holds the most",
            "target:text server:text pool:text device:text unusable:text tier:text",
        ),
        "runs": Table(
            "Every attempt at a run, with its flags",
            "experiment:text run:text attempt:int job:text campaign:text design:text start:text "
            "end:text complete:bool planned_instances:int instances:int failed_instances:int "
            "unfinished_instances:int misplaced_instances:int clients:int hosts:int shift "
            "shifted:bool overlapped:bool stand_in:bool counted:bool target_set:int path:text "
            "half_seen_instances:int",
        ),
        "coverage": Table(
            "The state of every run that the config asks for",
            "experiment:text run:text state:text reason:text log:text campaign:text design:text",
        ),
        "failures": Table("Failed bursts by target, host and error", "where:text bursts:int"),
        "left_out": Table(
            "What is kept in measurements/ but not analysed", "path:text reason:text"
        ),
        "provenance": Table(
            "What the nodes of each job were running",
            f"job:text application:text scheduler_job:text nodes:int {FACT_COLUMNS} "
            "architecture:text cpus:int memory_bytes:int clock_ahead_s names:text",
        ),
    },
    order=90,
)
