# Four I/O motifs, written and read once a day (Lockwood et al. 2018), and a visit to every
# target. From cron or scrontab:
#   burstlab run STUDY [--profile slurm]
# That measures today's probes if they are missing, and does nothing more when it is repeated.
# docs/monitoring.md has the details, and docs/config.md lists every key.

filesystem:
  path: scratch # The storage to watch. A relative path starts at the study folder.

# Settle these on the first day: changing them, or the probes below, starts a new series.
# The paper used enough nodes for a good part of the file system's peak, 128 to 1,024.
clients:
  nodes: 2
  processes_per_node: 2

scheduler:
  account: # Leave these two blank for your defaults.
  queue:
  max_wait: 20h # A job that has queued this long is given up.
  retries: 0

container: auto # The container has the parallel HDF5 that the vpic motif needs.

launch:
  walltime: 2h # A job asks for less if it needs less. This allows for some 2,500 targets.

experiments:
  daily:
    burst_size: 128MiB # For each process.
    small_transfer: 4MiB
    pause: 0s # With imported telemetry, its sampling interval.
  # Every target, for the alerts. Adding or changing this leaves the series above as they are.
  daily_targets:
    burst_size: 64MiB # For each visit: four writes and four reads of each target.
    spacing: 2m # Between a target's visits, so the job takes six minutes at least.

analysis:
  practical_size: 0.1 # Shifts under 10 % do not count as findings.
  timezone: # The site's, such as Europe/Berlin. It says when a day begins; by default this machine's.
