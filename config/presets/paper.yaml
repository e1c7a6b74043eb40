# The sweeps of Xie et al. 2020, sections 4 to 6: mostly 200 runs of 3 rounds each. Where the
# paper gives only a sweep's range, the steps are ours. Sweeps are cut to your nodes and targets.
#
# In full this is a year's campaign. Run `burstlab plan`, then lower `runs` or raise the budget.
# docs/config.md lists every key. Sizes are binary: 64M, 64MB and 64MiB are the same.

filesystem:
  path: /path/to/your/scratch

clients:
  nodes: 336
  processes_per_node: 16

scheduler:
  account: # Leave these two blank for your defaults.
  queue:
  spacing: 2h # Between jobs, so that the study sees the system's good and bad days.
  idle_node_hours: 10 # A run may leave this much idle to share a job. Lower it to save node-hours.

runs: 200
rounds: 3
seed: 1

container: auto # auto, required or never

launch:
  walltime: 6h

budget:
  node_hours: 1000
  assumed_bandwidth: 300MiB/s

experiments:
  single_pipeline: # 4.1
    burst_sizes: [1MiB, 4MiB, 16MiB, 64MiB, 256MiB, 1GiB, 2GiB, 4GiB]
    processes: [1, 4]
  target_saturation: # 4.2
    clients: [1, 2, 4, 8, 16, 32, 64]
    burst_sizes: [64MiB, 256MiB, 1GiB]
  server_saturation: # 4.3. Titan had 7 targets on a server; use multiples of your own number.
    clients: [1, 2, 4, 7, 14, 28, 56]
    total_sizes: [7GiB, 14GiB, 28GiB]
  striping: # 4.4
    processes: 16
    total_sizes: [960MiB, 3.75GiB, 15GiB]
    stripe_counts: [1, 2, 4, 8, 16, 32, 64]
    stripe_size: 1MiB
    other_stripe_sizes: [4MiB, 32MiB, 128MiB]
    count_for_sizes: 16
  fan_out: # 4.4
    processes: [1, 2, 4, 8, 12, 16]
    total_sizes: [960MiB, 3.75GiB, 15GiB]
  many_pairs: # 4.5
    pairs: [50, 100, 200, 300, 336]
    burst_size: 64MiB
  write_sharing: # 4.6
    clients: [2, 4, 8, 16, 32, 64, 128]
    burst_sizes: [1MiB, 16MiB, 256MiB]
  time_series: # 5.4. A run follows four targets, so 336 targets need 84 runs and 1,008 need 252.
    runs: 84
    clients: 4
    targets: 4
    burst_size: 16MiB
    interval: 20s
  locality: # 5.5
    runs: 100
    rounds: 15
    pairs: 336
    burst_sizes: [16MiB, 256MiB]
  xgc_io: # 6.1, as a kernel
    runs: 20
    clients: [128, 256, 512]
    burst_sizes: [48KiB, 440KiB, 480KiB, 4300KiB, 4400KiB, 43MiB]
    compute: 1s
  hacc_io: # 6.2, as a kernel
    runs: 25
    rounds: 1
    clients: [8, 32, 128]
    particles: [100000, 1000000, 10000000]
    stripe_counts: [1, 4, 8, 16, 32]
  # The rest are not the paper's. This one loads each target fully, and reads it back.
  target_survey:
    runs: 10
    rounds: 1
    clients: 32
    burst_size: 1GiB
    processes: [1, 16]
    clients_per_target: [1, 2]
    pool_by_pool: true
    directions: [write, read]
    past_server_cache: true
  # Advice rests on these two, and so do most predictions of the kernels.
  layouts:
    runs: 25
    rounds: 1
    clients: [8, 32, 128, 256, 512]
    burst_sizes: [48KiB, 512KiB, 4MiB, 40MiB, 384MiB]
    files_per_node: [1, 16]
    stripe_counts: [1, 4, 8, 16, 32]
  file_creation:
    runs: 25
    clients: [8, 32, 128, 256, 512]
    files_per_process: [1, 4, 16, 64]
  lammps: false # true runs LAMMPS too, and first installs it from conda-forge (1.7 GB).

analysis:
  practical_size: 0.1
  conditions:
    count_shifted: false # The paper discards runs whose conditions changed midway.
