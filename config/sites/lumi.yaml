# LUMI-C. Made from the site's guide as of October 2024, and not tried there.
profile: slurm

filesystem:
  path: /scratch/PROJECT/USER

scheduler:
  account: # Such as project_465000000.
  cores_per_node: 128
  queues:
    - {name: standard, max_nodes: 512, max_walltime: 48h} # `small` shares its nodes.

launch:
  launcher: srun --kill-on-bad-exit -N {nodes} -n {ranks} --ntasks-per-node {ranks_per_node}
  mpi: site
  runtime: singularity
