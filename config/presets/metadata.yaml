# How many files and directories a second, and does one metadata target fall behind?
# Set the path, the account, the queue and the node count. Then:
#   burstlab plan STUDY
#   burstlab run STUDY --profile slurm      (or pbs)
# docs/acceptance.md describes workloads. Sizes are binary, and for each process.

filesystem:
  path: /path/to/your/scratch

clients:
  nodes: 4
  processes_per_node: 8

scheduler:
  account: # Leave these two blank for your defaults.
  queue:

runs: 5
rounds: 1
seed: 1

container: auto # auto, required or never

launch:
  walltime: 1h

budget:
  node_hours: 10
  assumed_bandwidth: 1GiB/s

workloads: # Any list is a sweep.
  empty:
    operation: [create, stat, open, delete]
    files_per_process: 10000
    directory: [own, shared]
    kind: [file, directory]
    duration: 30s
  small:
    operation: [create, stat, open, delete] # Here `create` also writes, and `open` reads.
    files_per_process: 5000
    file_size: [4KiB, 64KiB]
    duration: 30s
