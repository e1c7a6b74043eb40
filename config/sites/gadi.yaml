# Gadi, at NCI. Made from parts of the site's guide, and not tried there.
# It lists no limits of time; `burstlab check` asks PBS about your largest job.
profile: pbs

filesystem:
  path: /scratch/PROJECT/USER

scheduler:
  account: # Your project.
  cores_per_node: 48
  memory: 190GB
  flags:
    - -P {account}
    - -l ncpus={cores} # Gadi takes no `select`.
    - -l mem={memory_mb}mb
    - -l storage=scratch/{account} # Add all that the job touches, as in +gdata/ab12.
  queues:
    - {name: normal, max_nodes: 432}
  inherit_environment: false
  modules: [openmpi, singularity]

launch:
  launcher: mpirun -n {ranks} --map-by ppr:{ranks_per_node}:node --bind-to none
  mpi: site
  runtime: singularity
  runtime_on: nodes
