# What limits writes on a real system, and how users should lay out files, in eight jobs.
# Set the path, the account, the queue and the node count. Then:
#   burstlab check STUDY --profile slurm      (or pbs)
#   burstlab run STUDY --profile slurm
# docs/config.md lists every key. Sizes are binary: 64M, 64MB and 64MiB are the same.

filesystem:
  path: /path/to/your/scratch

clients:
  nodes: 8
  processes_per_node: 8

scheduler:
  account: # Leave these two blank for your defaults.
  queue:
  spacing: 7h # Other users' load lasts for hours, so jobs closer together tell less.

runs: 8
rounds: 1
seed: 1

container: auto # auto, required or never

launch:
  walltime: 1h

budget:
  node_hours: 10
  assumed_bandwidth: 300MiB/s

experiments:
  single_pipeline:
    burst_sizes: [1MiB, 16MiB, 256MiB, 1GiB]
    processes: 1
  target_saturation:
    clients: [1, 2, 4, 8]
    burst_sizes: 128MiB
    rounds: 3
  server_saturation:
    clients: [1, 2, 4, 8]
    total_sizes: 8GiB
  striping:
    processes: 8
    total_sizes: 2GiB
    stripe_counts: [1, 4, 16]
    other_stripe_sizes: []
  fan_out:
    processes: [1, 2, 4, 8]
    total_sizes: 2GiB
  many_pairs:
    pairs: [4, 8]
    burst_size: 256MiB
    rounds: 3
  write_sharing:
    clients: [2, 8]
    burst_sizes: [1MiB, 64MiB]
    rounds: 3
  layouts: # This and the next are what `burstlab advise` rests on.
    clients: [2, 8]
    burst_sizes: [4MiB, 256MiB]
    files_per_node: [1, 8]
    stripe_counts: [1, 4, 16]
  file_creation:
    clients: [2, 8]
    files_per_process: [1, 8, 64]
    rounds: 3
