"""The names of telemetry's metrics, and of the features that are derived from them."""

TRAFFIC = ("bytes_read", "bytes_written", "read_ops", "write_ops", "opens", "stats")
CPU = ("mds_cpu", "oss_cpu")
STATES = ("fullness", "overloaded_servers")
FACTORS = {
    "coverage_bandwidth": ("bytes", ("bytes_read", "bytes_written")),
    "coverage_iops": ("operations", ("read_ops", "write_ops")),
    "coverage_opens": ("opens", ("opens",)),
    "coverage_stats": ("stats", ("stats",)),
}
"""For each, the job's own count and the file system's metrics that it is a share of."""
REDUCTIONS = ("sum", "min", "max", "mean")
ATTRIBUTES = [*FACTORS, *CPU, *STATES]
COLUMNS = [*ATTRIBUTES, *(f"fs_{name}_{how}" for name in TRAFFIC + CPU for how in REDUCTIONS)]
