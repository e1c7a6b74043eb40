# Polaris, at ALCF. Made from the site's guide as of August 2026, and not tried there.
profile: pbs

filesystem:
  path: /eagle/PROJECT/USER

scheduler:
  account: # Your project.
  cores_per_node: 64 # PBS counts hardware threads.
  flags:
    - -l select=:system=polaris
    - -l filesystems=home:eagle # All that the job touches.
  queues:
    - {name: prod, min_nodes: 10, max_nodes: 24, min_walltime: 5m, max_walltime: 3h}
    - {name: prod, min_nodes: 25, max_nodes: 99, min_walltime: 5m, max_walltime: 6h}
    - {name: prod, min_nodes: 100, max_nodes: 496, min_walltime: 5m, max_walltime: 24h}
    - {name: debug-scaling, max_nodes: 10, min_walltime: 5m, max_walltime: 1h}
    - {name: capacity, max_nodes: 4, min_walltime: 5m, max_walltime: 168h}
  inherit_environment: false
  setup: [module use /soft/modulefiles]
  modules: [spack-pe-base, apptainer]

launch:
  launcher: mpiexec -n {ranks} --ppn {ranks_per_node}
  mpi: site
  runtime_on: nodes
