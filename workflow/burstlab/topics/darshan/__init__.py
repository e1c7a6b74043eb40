"""What a site's jobs do with its storage, from Darshan logs (Carns et al. 2011)."""

from burstlab.results.topic import (
    CARNS,
    YES_IS_A_PROBLEM,
    YES_IS_TO_WATCH,
    Figure,
    Question,
    Table,
    Topic,
)
from burstlab.topics.darshan.format import (
    CALL_COLUMNS,
    INTERFACES,
    LATER_COUNTS,
    OVERWRITES,
    SHARING,
)
from burstlab.topics.darshan.kept import LOGS, kept_files
from burstlab.topics.darshan.settings import Darshan

_JOB_COUNTS = [
    f"{count}_{kind}:int"
    for kind in (*SHARING, *INTERFACES)
    for count in ("files", "bytes_read", "bytes_written")
] + [f"{name}:int" for name in (*CALL_COLUMNS, "files_written", *LATER_COUNTS)]

TOPIC = Topic(
    __name__,
    kept=lambda study: kept_files(study.folder, LOGS) and kept_files(study.folder),
    optional=True,
    settings={"darshan": Darshan},
    tables={
        "call_list": Table(
            "Jobs by user and program, ranked by the hours that a change could save, with advice",
            "rank:int user:text executable:text project:text saving unit:text rests_on:text "
            "saving_measured saving_measured_low saving_measured_high io_hours harm:text jobs:int "
            "logs:int nodes_from:text job_ids:text advice:text",
        ),
        "harms": Table(
            "The harms that jobs meet, by the hours that a change could save",
            "rank:int harm:text logs:int logs_costed:int hours_met hours_costed at_stake "
            "at_stake_low at_stake_high unit:text top_project:text basis:text "
            "not_costed_because:text could_save logs_minor:int",
        ),
        "job_harms": Table(
            "Each log's harms",
            "log:text project:text harm:text run_s seconds hours_met hours_costed at_stake "
            "at_stake_low at_stake_high basis:text not_costed_because:text unit:text minor:bool "
            "could_save job:text user:text executable:text",
        ),
        "job_mounts": Table(
            "The logs' mount points, and whether each counts as the probed file system",
            "mount:text type:text included:bool jobs:int logs:int read_bytes:int written_bytes:int "
            "io_hours unit:text logs_reads_unknown:int",
        ),
        "job_targets": Table(
            "Each OST's speed in the logs, against its peers in the same jobs",
            "mount:text index:int target:text verdict:text jobs:int files:int median_bytes_per_s "
            "relative relative_low relative_high incidents:int worst_relative worst_bytes_per_s "
            "worst_peers_bytes_per_s worst_log:text worst_start:text",
        ),
        "projects": Table(
            "Each project's data, and the spread and averages of its large jobs",
            "project:text logs:int read_bytes:int written_bytes:int interfaces:text "
            "large_logs:int per:text bytes_per_s_mean bytes_per_s_min bytes_per_s_q1 "
            "bytes_per_s_median bytes_per_s_q3 bytes_per_s_max io_share metadata_share "
            "files_per_process creates_per_process sequential_share aligned_share "
            "bytes_per_process",
        ),
        "job_coverage": Table(
            "The share of the scheduler's jobs and core-hours that have logs",
            "project:text scheduler_jobs:int jobs_with_logs:int core_hours core_hours_with_logs "
            "job_coverage core_hour_coverage",
        ),
        "similar_jobs": Table(
            "The spread of I/O time among jobs that did the same",
            "project:text user:text executable:text logs:int nprocs:int files:int read_bytes:int "
            "written_bytes:int mean_s min_s max_s stddev_s cv",
        ),
        "programs": Table(
            "Each program's ways of doing I/O, with the medians of their logs",
            "project:text executable:text nprocs:int interface:text sharing:text logs:int "
            "first_start:text files:int files_written:int bytes_read:int bytes_written:int "
            "time_slowest_s io_share metadata_share aligned_share posix_writes:int "
            "posix_write_bytes mpiio_write_bytes per:text bytes_per_s bytes_per_s_min "
            "bytes_per_s_max io_hours speedup speedup_low speedup_high",
        ),
        "overwrites": Table(
            "The files written that are known to have been overwritten, in all and by project",
            "project:text logs:int files_written:int "
            f"{' '.join(f'{name}:int' for name in OVERWRITES)} overwritten_share",
        ),
        "job_estimates": Table(
            "A log's bandwidth against what the same job timed itself",
            "log:text experiment:text run:text direction:text shared:bool nprocs:int "
            "measured_bytes_per_s estimated_bytes_per_s error bytes_per_s_per_node",
        ),
        "job_sizes": Table(
            "Interfaces and sharing by job size",
            "processes_from:int processes_to:int logs_of_size:int aspect:text kind:text logs:int "
            "read_bytes:int written_bytes:int",
        ),
        "access_sizes": Table(
            "Each project's POSIX calls by size", "project:text size:text reads:int writes:int"
        ),
        "jobs": Table(
            "Every Darshan log",
            "log:text nprocs:int posix_bytes_read:int posix_bytes_written:int "
            "posix_time_slowest_s posix_bytes_per_s status:text copy_of:text job:text user:text "
            "executable:text project:text project_from:text nodes:int nodes_from:text start:text "
            "run_s bytes_read:int bytes_written:int time_slowest_s bytes_per_s "
            "bytes_per_s_per_node bytes_per_s_per_process io_share metadata_share files:int "
            "files_per_process creates_per_process bytes_per_process sequential_share "
            "aligned_share busiest_rank_share interfaces:text partial:text node_share "
            "stdio_bytes_read:int stdio_bytes_written:int stdio_time_slowest_s "
            "mpiio_bytes_read:int mpiio_bytes_written:int mpiio_time_slowest_s "
            "daos_bytes_read:int daos_bytes_written:int daos_time_slowest_s doubts:text "
            "import_again:bool " + " ".join(_JOB_COUNTS),
        ),
        "job_files": Table(
            "The files under measurements/ that hold the logs, sacct's jobs and the maps",
            "path:text readable:bool import_again:bool",
        ),
    },
    findings={
        "job_harms": Question(
            "Do the site's jobs lose much of their I/O time to harms that the probes measured?",
            tables=("call_list", "harms", "job_harms"),
            figures=("darshan_harms",),
            headlines=(
                "Jobs lose much I/O time to their own patterns",
                "Jobs lose little I/O time to known harms",
                "What the jobs' patterns cost is not settled",
            ),
            severities=YES_IS_TO_WATCH,
            next_step="Send the first mails of the call list, which is under Jobs",
        ),
        "job_targets": Question(
            "Did any OST hold the site's jobs back?",
            tables=("job_targets",),
            figures=("darshan_targets",),
            headlines=(
                "An OST held jobs back",
                "No OST held jobs back",
                "Whether an OST held jobs back is not settled",
            ),
            severities=YES_IS_A_PROBLEM,
            next_step="Read its server's log for those times, and run `burstlab triage`",
        ),
    },
    figures={
        "darshan_harms": Figure(
            ("harms", "jobs"),
            "The wide bar is the time that jobs spent in I/O of that kind. The dark one is what "
            "the better way would save of it, going by this study's probes, with their 95 % "
            "interval. Grey time has no probe within reach, and is an upper bound.",
        ),
        "darshan_targets": Figure(
            ("job_targets", "jobs"),
            "Each OST's median file against that of the typical OST in the same job, averaged "
            "over jobs. A cross marks the worst job of an OST that held one back.",
        ),
        "darshan_sizes": Figure(
            ("job_sizes", "jobs"),
            "A file counts under the highest interface that opened it, and a job may use several. "
            "A unique file has one rank, a shared file all of them, and a partially shared one "
            "some.",
            counterpart="figure 3",
        ),
        "darshan_projects": Figure(
            ("projects", "jobs"),
            "POSIX and STDIO bytes of the projects that moved the most. Only logged jobs count.",
            counterpart="figure 4",
        ),
        "darshan_files": Figure(
            ("projects", "jobs"),
            "Each dot is a log. Those on the line have one file for each process.",
            counterpart="figure 5",
        ),
        "darshan_rates": Figure(
            ("projects", "jobs"),
            "Bytes over the slowest rank's time in I/O, for each project's large jobs. Boxes span "
            "the quartiles, with a line at the median, and whiskers reach the extremes.",
            counterpart="figure 11",
        ),
        "darshan_programs": Figure(
            ("programs", "jobs"),
            "Of programs that ran in several ways, those with the most time in I/O. A bar is the "
            "median of the logs that moved as much in the same way, and its line reaches their "
            "extremes.",
            counterpart="figure 14",
        ),
        "darshan_accesses": Figure(
            ("access_sizes", "projects", "jobs"),
            "The share of POSIX calls in each range of sizes, in percent. One project with very "
            "many small calls can decide the row for all.",
            counterpart="figures 10 and 12",
        ),
    },
    paper=CARNS,
    order=50,
)
