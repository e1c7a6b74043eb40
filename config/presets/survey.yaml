# Which targets of a real system are slow? One job visits them all, and short ones return to the
# leads until each is settled, usually within two days. The preset `limits` asks what limits writes.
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
  spacing: 7h # Other users' load lasts for hours. Jobs closer together give leads, not verdicts.

runs: 20 # At most. Many slow targets at once, or long spells of load, take over four days.
rounds: 1
seed: 1

container: auto # auto, required or never

launch:
  walltime: 1h

budget:
  node_hours: 10 # It stops here at the latest. 400 targets usually take about 2.
  assumed_bandwidth: 300MiB/s

experiments:
  target_survey:
    adaptive: true
    loss: 0.2 # What to look for. To clear targets to within 10 %, set 0.1 and `least_runs: 5`.
    clients: 8
    burst_size: 512MiB
    processes: [1, 8] # Eight load each target, since one seldom fills it.
    clients_per_target: [1, 2] # If two clients get more than one, no target is cleared: set [2, 4].
    directions: [write, read] # A degraded RAID set shows in reads first.
    past_server_cache: true
