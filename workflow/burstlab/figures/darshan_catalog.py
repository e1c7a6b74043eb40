"""The figures, tables and findings of a study with Darshan logs. The Snakefile reads this."""

from burstlab.figures.stage import CarnsEntry, Stage
from burstlab.topics.darshan.kept import analysed_files

FINDINGS = ("job_harms", "job_targets")
INTERFACE_NAMES = {
    "posix": "POSIX",
    "stdio": "STDIO",
    "mpiio": "MPI-IO",
    "hdf5": "HDF5",
    "pnetcdf": "PnetCDF",
}
TABLES = {
    "harms": "The harms that jobs meet, by the hours at stake",
    "job_harms": "Each log's harms",
    "job_targets": "Each OST's speed in the logs, against its peers in the same jobs",
    "projects": "Each project's data, and the spread and averages of its large jobs",
    "job_coverage": "The share of the scheduler's jobs and core-hours that have logs",
    "similar_jobs": "The spread of I/O time among jobs that did the same",
    "job_sizes": "Interfaces and sharing by job size",
    "access_sizes": "Each project's POSIX calls by size",
    "jobs": "Every Darshan log",
    "job_files": "The files under measurements/ that hold the logs, sacct's jobs and the maps",
}


FIGURES = (
    CarnsEntry(
        "darshan_harms",
        "darshan",
        ("harms", "jobs"),
        "",
        "The wide bar is the time that jobs spent in I/O of that kind. The dark one is what the "
        "better way would save of it, going by this study's probes, with their 95 % interval.",
    ),
    CarnsEntry(
        "darshan_targets",
        "darshan",
        ("job_targets", "jobs"),
        "",
        "Each OST's median file against that of the typical OST in the same job, averaged over "
        "jobs. A cross marks the worst job of an OST that held one back.",
    ),
    CarnsEntry(
        "darshan_sizes",
        "darshan",
        ("job_sizes", "jobs"),
        "figure 3",
        "A file counts under the highest interface that opened it, and a job may use several. A "
        "unique file has one rank, a shared file all of them, and a partially shared one some.",
    ),
    CarnsEntry(
        "darshan_projects",
        "darshan",
        ("projects", "jobs"),
        "figure 4",
        "POSIX and STDIO bytes of the projects that moved the most. Only logged jobs count.",
    ),
    CarnsEntry(
        "darshan_files",
        "darshan",
        ("projects", "jobs"),
        "figure 5",
        "Each dot is a log. Those on the line have one file for each process.",
    ),
    CarnsEntry(
        "darshan_rates",
        "darshan",
        ("projects", "jobs"),
        "figure 11",
        "Bytes over the slowest rank's time in I/O, for each project's large jobs. Boxes span the "
        "quartiles, with a line at the median, and whiskers reach the extremes.",
    ),
    CarnsEntry(
        "darshan_accesses",
        "darshan",
        ("access_sizes", "projects", "jobs"),
        "figures 10 and 12",
        "The share of POSIX calls in each range of sizes, in percent. One project with very many "
        "small calls can decide the row for all.",
    ),
)
DARSHAN = Stage("darshan", "Jobs", analysed_files, TABLES, FIGURES, FINDINGS)
