# Aurora, at ALCF. Made from the site's guide as of August 2026, and not tried there.
# Keep the study in your project's directory: ALCF asks that no job be submitted from a home.
profile: pbs

filesystem:
  path: /lus/flare/projects/PROJECT/USER

scheduler:
  account: # Your project.
  flags:
    - -l filesystems=home:flare # All that the job touches.
  queues:
    - {name: prod, min_nodes: 256, max_nodes: 1024, min_walltime: 5m, max_walltime: 12h}
    - {name: prod, min_nodes: 1025, max_nodes: 1999, min_walltime: 5m, max_walltime: 18h}
    - {name: prod, min_nodes: 2000, max_nodes: 10624, min_walltime: 5m, max_walltime: 24h}
    - {name: capacity, max_nodes: 16, min_walltime: 5m, max_walltime: 168h}
    - {name: debug-scaling, min_nodes: 2, max_nodes: 256, min_walltime: 5m, max_walltime: 1h}
  inherit_environment: false # With `qsub -V`, a job may fail to start.
  modules: [apptainer]

launch:
  launcher: mpiexec -n {ranks} --ppn {ranks_per_node}
  mpi: site
  runtime_on: nodes
