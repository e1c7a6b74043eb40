# Frontier, at OLCF. Made from the site's guide as of July 2026, and not tried there.
# Ask OLCF before you run: burstlab sets layouts itself, and not through the site's `lfs` wrapper.
profile: slurm

filesystem:
  path: /lustre/orion/PROJECT/scratch/USER
  pools: [capacity] # OLCF asks users to keep to this pool, and to 450 stripes.
  max_stripes: 450

scheduler:
  account: # Your project.
  cores_per_node: 56 # The system keeps 8 of the 64.
  memory: default
  queues:
    - {name: batch, max_nodes: 91, max_walltime: 2h}
    - {name: batch, min_nodes: 92, max_nodes: 183, max_walltime: 6h}
    - {name: batch, min_nodes: 184, max_nodes: 9472, max_walltime: 12h}
    - {name: extended, max_nodes: 64, max_walltime: 24h}

launch:
  launcher: srun --kill-on-bad-exit -N {nodes} -n {ranks} --ntasks-per-node {ranks_per_node}
  mpi: site
