# Workloads shaped like the IO500's easy and hard phases. They give no official score, and must not
# be quoted as one: there is no find phase, and a write ends at its duration, with no wear-out.
# Set the path, the account, the queue and the node count. Then:
#   burstlab plan STUDY
#   burstlab run STUDY --profile slurm      (or pbs)
# docs/acceptance.md describes workloads. Sizes are binary, and for each process.

filesystem:
  path: /path/to/your/scratch

clients:
  nodes: 10
  processes_per_node: 8

scheduler:
  account: # Leave these two blank for your defaults.
  queue:

runs: 5
rounds: 1
seed: 1

container: auto # auto, required or never

launch:
  walltime: 2h

budget:
  node_hours: 100
  assumed_bandwidth: 1GiB/s

workloads:
  ior-easy-like:
    operation: [write, read]
    transfer_size: 2MiB
    file_size: 256GiB
    duration: 300s
  ior-hard-like:
    operation: [write, read]
    file: shared
    access: strided
    transfer_size: 47008
    file_size: 16GiB
    duration: 300s
  mdtest-easy-like:
    operation: [create, stat, delete]
    files_per_process: 200000
    duration: 300s
  mdtest-hard-like:
    operation: [create, stat, open, delete]
    directory: shared
    files_per_process: 50000
    file_size: 3901
    duration: 300s
