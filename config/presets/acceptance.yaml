# Does a new file system meet its contract? Set the path, the account, the nodes and the contract's
# figures. docs/acceptance.md goes from its wording to the verdict.
#   burstlab plan STUDY
#   burstlab run STUDY --profile slurm      (or pbs)
#   burstlab accept STUDY

filesystem:
  path: /path/to/your/scratch
  name: new # For the vendor's page, which hides the path.

clients: # Enough to fill the file system, and at least one process for each target.
  nodes: 8
  processes_per_node: 8

scheduler:
  account: # Leave these two blank for your defaults.
  queue:

runs: 5 # A verdict takes five jobs. If one is undecided, raise this and run again.
rounds: 1
seed: 1

container: auto # auto, required or never

launch:
  walltime: 1h

budget:
  node_hours: 20
  assumed_bandwidth: 1GiB/s

workloads: # Any list is a sweep. Sizes here are binary, and for each process.
  stream:
    operation: [write, read]
    transfer_size: [1MiB, 16MiB]
    file_size: 64GiB
    duration: 60s
  random:
    operation: read
    access: random
    transfer_size: 4KiB
    file_size: 4GiB # In all, more than the servers' memory, unless they can be told to drop it.
    direct: true
    duration: 30s
  meta:
    operation: [create, stat, delete]
    files_per_process: 10000
    directory: [own, shared]
    duration: 60s

acceptance: # Put your contract's figures here. GB/s is 10^9 bytes a second, and GiB/s is 2^30.
  - {workload: stream, operation: write, bandwidth: 20GB/s, lasting: 60s}
  - {workload: stream, operation: read, bandwidth: 20GB/s}
  - {workload: random, rate: 100000}
  - {workload: meta, operation: create, rate: 20000}
  - {workload: meta, operation: stat, rate: 50000}
  - {workload: meta, operation: delete, rate: 20000}
  - {workload: stream, targets_within: 10%}
