"""The tables that the report carries, each with what it holds."""

TABLES = {
    "bottleneck": "Each stage against what the stages around it could carry",
    "plateaus": "Whether each saturation sweep levels off",
    "peak": "The peak bandwidth of a target",
    "outliers": "Low outliers by client count",
    "stragglers": "Bandwidth without the slowest pairs over that with them",
    "write_sharing": "Bandwidth of a shared file over that of a file per client",
    "striping": "Bandwidth of each striped layout over that of one stripe",
    "target_survey": "What each target gave in the survey, slowest first",
    "instances": "Every instance",
    "client_bandwidth": "The distribution of single clients' bandwidth on one target",
    "completion_times": "When the pairs of each many-pairs instance finished",
    "targets": "The targets, with each server and state that they had",
    "runs": "Every attempt at a run, with its flags",
    "coverage": "The state of every run that the config asks for",
    "failures": "Failed bursts by target, host and error",
    "left_out": "What is kept in measurements/ but not analysed",
    "provenance": "What each node of each job was running",
}
