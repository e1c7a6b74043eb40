filesystem:
  name: fs
  path: /srv/scratch
  directories: [a, b]
  servers: {s: [a, b]}
clients: {nodes: 2}
container: never
runs: 1
rounds: 2
experiments:
  server_saturation: {clients: 2, total_sizes: 128K}
  target_saturation: {clients: [1, 2], burst_sizes: 64K, runs: 2}
applications:
  own:
    command: /srv/burstlab/.venv/bin/python /srv/apps/writer.py out.{rank}.{number} 65536 2
    watch: out.*
    launcher: /srv/burstlab/.venv/bin/mpiexec -n {ranks}
analysis:
  timezone: UTC
  topology: {file: topology.csv}
