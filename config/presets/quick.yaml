# A first study on any machine: nine experiments and two kernels, small, in a few minutes.
# docs/config.md lists every key. Sizes are binary: 64M, 64MB and 64MiB are the same.

filesystem:
  # Point this at the storage that you want to measure. A relative path starts at the study folder.
  path: scratch
  # Each directory stands for one target. Remove `directories` and `servers` to measure `path` as
  # it is, with placement unknown.
  directories: [target0, target1, target2, target3]
  servers:
    server0: [target0, target2]
    server1: [target1, target3]

# On one host, groups of processes stand in for the nodes, and the report says so.
clients:
  nodes: 4
  processes_per_node: 2

runs: 6 # Raise it for tighter intervals: only the new runs are measured. Verdicts need five.
rounds: 3
seed: 1

container: auto # auto, required or never

launch:
  walltime: 10m

budget:
  bytes_written: 100GiB
  peak_space: 1GiB

experiments:
  single_pipeline:
    burst_sizes: [128KiB, 512KiB, 2MiB, 8MiB]
    processes: [1, 2]
    directions: [write, read]
  target_saturation:
    clients: [1, 2, 4]
    burst_sizes: [1MiB, 4MiB]
  server_saturation:
    clients: [1, 2, 4]
    total_sizes: [4MiB, 12MiB]
  striping:
    processes: 2
    total_sizes: [4MiB, 12MiB]
    stripe_counts: [1, 2, 4]
    stripe_size: 512KiB
    other_stripe_sizes: [64KiB]
    count_for_sizes: 4
  fan_out:
    processes: [1, 2]
    total_sizes: [4MiB, 12MiB]
  many_pairs:
    pairs: [2, 3, 4]
    burst_size: 4MiB
  write_sharing:
    clients: [2, 4]
    burst_sizes: [256KiB, 2MiB]
  file_creation:
    clients: 4
    files_per_process: [1, 8]
    rounds: 2
  layouts:
    clients: 4
    burst_sizes: [48KiB, 440KiB, 4MiB]
    files_per_node: [1, 2]
    stripe_counts: [1, 4]
    stripe_sizes: 256KiB
    collective: false # On one host it would only measure ranks waiting for a core.
    rounds: 2
  hacc_io: # Kernels: they write as those applications do, and are held against the probes.
    clients: 4
    particles: [12000, 100000]
    stripe_counts: [1, 4]
    stripe_size: 256KiB
    rounds: 2
  xgc_io:
    clients: [2, 4]
    burst_sizes: [48KiB, 440KiB, 4MiB]
    compute: 0.02s
    rounds: 2
  lammps: false # true runs LAMMPS too, and first installs it from conda-forge (1.7 GB).

analysis:
  practical_size: 0.1 # Effects under 10 % do not count as findings.
