# The account, the queue and further flags go in the study's config, under `scheduler`.
executor: cluster-generic
cluster-generic-submit-cmd: burstlab-submit slurm
cluster-generic-status-cmd: burstlab-status
cluster-generic-cancel-cmd: burstlab-cancel
config: [scheduler=slurm]
seconds-between-status-checks: 5
# For analysis jobs. Probes go one at a time, whatever this says.
jobs: 8
local-cores: 2
latency-wait: 60
scheduler: greedy
