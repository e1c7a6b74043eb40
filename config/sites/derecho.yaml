# Derecho's CPU nodes, at NCAR. Made from the site's guide as of May 2026, and not tried there.
profile: pbs

filesystem:
  path: /glade/derecho/scratch/USER

scheduler:
  account: # Your project.
  cores_per_node: 128
  memory: 235GB # All that a node has for jobs.
  queues:
    - {name: main, max_nodes: 2488, max_walltime: 12h}
  inherit_environment: false
  modules: [apptainer]

launch:
  launcher: mpiexec -n {ranks} --ppn {ranks_per_node}
  mpi: site
  runtime_on: nodes
