# What does the training of a model get: samples read at random, and checkpoints?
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
  samples: # From large shards.
    operation: read
    access: random
    transfer_size: [4KiB, 128KiB]
    file_size: 4GiB
    direct: true
    duration: 30s
  sample_files: # A file for each sample.
    operation: [stat, open]
    files_per_process: 2000
    file_size: 128KiB
    duration: 30s
  checkpoint: # Saved, and then restored on another node.
    operation: [write, read]
    file: [own, shared]
    transfer_size: 16MiB
    file_size: 4GiB
